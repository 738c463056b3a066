#pragma once

#include <filesystem>

#include "ndops/ops/declarable_op.h"

namespace NDOPS_API ndops {

/// Every op of the process. Ops are never removed, so pointers to them stay valid.
class OpRegistrator {
 public:
  static OpRegistrator& getInstance();

  /// The op with that name, alias or libnd4j hash, or null. Throws if its declaration is faulty or not unique.
  const DeclarableOp* getOperation(std::string_view name) const;
  const DeclarableOp* getOperation(int64_t hash) const;
  /// Sorted by name, with the derived `_bp` and `_grad` ops. Those that only graphs use, such as `onnx.Conv`, are left
  /// out.
  std::vector<const DeclarableOp*> getAllOperations() const;

 private:
  OpRegistrator() = default;
};

/// libnd4j's hash of an op's name.
int64_t op_hash(std::string_view name);

/// As getOperation, but an unknown name throws and suggests the nearest one.
const DeclarableOp& find_op(std::string_view name);

/// Loads a shared library that declares ops, for good; loading it again does nothing. Throws if it isn't linked to this
/// copy of libndops.so, or if it declares a faulty op or a name that is taken. Such an op is left out.
void load_ops_library(const std::filesystem::path& path);

/// Runs any op by name: `call_op("reduce_sum", {x}, {{"axes", Dims{0}}, {"keep_dims", true}})`.
Arrays call_op(std::string_view name, ArraySpan inputs, std::initializer_list<Keyword> keywords = {});

}  // namespace ndops
