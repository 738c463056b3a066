#pragma once

#include <memory>

#include "ndops/ops/op_args_holder.h"
#include "ndops/ops/schema.h"

namespace NDOPS_API ndops {

namespace detail {
struct OpRules;
}

using ArraySpecs = SmallVector<ArraySpec, 2>;

/// How an op runs on a kind of device.
enum class Support : std::uint8_t {
  kNone,
  kKernel,     ///< It has a kernel there, or is a view and needs none.
  kComposite,  ///< It runs as other ops.
  kHost,       ///< It runs on the host, whatever the device.
};

std::string_view to_string(Support support);

/// A registered op, for use from any thread. A method that throws has changed no array, unless memory ran out.
class DeclarableOp {
 public:
  DeclarableOp(OpSchema schema, std::unique_ptr<detail::OpRules> rules);
  DeclarableOp(const DeclarableOp&) = delete;
  DeclarableOp& operator=(const DeclarableOp&) = delete;
  ~DeclarableOp();

  const std::string& getOpName() const { return schema_.name; }
  /// libnd4j's number for the op.
  int64_t getOpHash() const;
  const OpSchema& schema() const { return schema_; }
  /// Asking about CUDA loads the plug-in, if there is one. The answer doesn't depend on whether a GPU is there.
  Support support(DeviceKind kind) const;

  /// Runs the op into new arrays. They are dense, but their axes may lie in memory in the order of the inputs'.
  Arrays evaluate(const OpArgsHolder& holder) const;
  /// Runs the op into the caller's arrays, which must have the results' types and shapes. They may have any
  /// strides and may overlap the inputs.
  void execute(const OpArgsHolder& holder, ArraySpan outputs) const;
  /// Runs the op with output k written over input k.
  void execute_in_place(const OpArgsHolder& holder) const;
  /// The results' types and shapes, without computing them. Inputs may be placeholders.
  ArraySpecs calculateOutputShape(const OpArgsHolder& holder) const;

  /// Runs the op on inputs and arguments in the order of its declaration; those left out take their defaults.
  /// With `outputs` it writes there, as `execute` does, and returns nothing.
  Arrays call(ArraySpan inputs, Args args = {}, ArraySpan outputs = {}) const;
  /// The same with arguments by name. A choice may be given by its name.
  Arrays call_with(ArraySpan inputs, std::span<const Keyword> keywords, ArraySpan outputs = {}) const;

  const detail::OpRules& rules() const { return *rules_; }

 private:
  OpSchema schema_;
  std::unique_ptr<detail::OpRules> rules_;
};

/// An array with a type and shape but no elements, for `calculateOutputShape`.
NDArray placeholder(DataType dtype, IntSpan shape);

}  // namespace ndops
