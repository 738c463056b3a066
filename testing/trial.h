#pragma once

#include <functional>
#include <optional>

#include "ndops/testing/layouts.h"
#include "ndops/testing/op_checks.h"
#include "values.h"

namespace ndops::checks {

/// The results of a call, or the Error with which the op refused it.
struct Outcome {
  Arrays results;
  std::optional<Error> error;
};

/// Results in the caller's memory.
class GuardedOutputs {
 public:
  GuardedOutputs(const ArraySpecs& specs, Layout layout);

  const Arrays& arrays() const { return arrays_; }
  void expect_guards_intact() const;
  void expect_unwritten() const;

 private:
  std::vector<GuardedArray> guarded_;
  Arrays arrays_;
};

/// One sample of one op, and the report that its variations go into.
class Trial {
 public:
  Trial(const DeclarableOp& op, std::string sample, Report& report);

  const DeclarableOp& op() const { return op_; }
  /// The op that declares the sample: this one, or the one that it is derived from.
  const DeclarableOp& forward_op() const { return forward_; }

  /// The sample as a call of the forward op.
  OpArgsHolder forward_call(DataType real) const;
  /// A call of the forward op as one of this op; a `_bp` gets random gradients. Throws if the forward op refuses it.
  OpArgsHolder completed(const OpArgsHolder& forward) const;
  OpArgsHolder call(DataType real) const { return completed(forward_call(real)); }

  // ---- The arrays of a call, by position

  /// The declared input; null for an argument given as an array, an array left out, and an incoming gradient.
  const InputSchema* input(std::size_t position) const;
  bool is_gradient(std::size_t position) const { return position >= inputs_.size(); }
  /// Whether it is an input or gradient that may have any shape, unlike an operand or a key.
  bool is_data(std::size_t position) const;
  /// Whether it is an input that the sample gives in the type `real`.
  bool is_real(std::size_t position) const { return !is_gradient(position) && is_real_[position]; }

  /// The forward call with new values in each data array whose shape `reshape` changes.
  OpArgsHolder reshaped(OpArgsHolder forward, const std::function<Dims(IntSpan)>& reshape) const;
  /// The extents that occur in the data arrays, each once.
  Dims distinct_extents(const OpArgsHolder& forward) const;

  // ---- Running. Each run starts from the same seed, so that random ops repeat themselves.

  Arrays evaluate(const OpArgsHolder& call) const;
  void execute(const OpArgsHolder& call, ArraySpan outputs) const;
  Outcome attempt(const std::function<Arrays()>& run) const;
  Outcome attempt(const OpArgsHolder& call) const;
  /// For a call that may be refused: evaluating it, executing it and inferring its shapes must agree, and a refusal
  /// must leave the outputs alone. Where no shapes can be inferred, the outputs are `fallback`.
  Outcome expect_consistent(const OpArgsHolder& call, const ArraySpecs& fallback) const;

  /// Counts a variation, and reports anything that `body` throws.
  void vary(const std::string& variation, const std::function<void()>& body) const;

 private:
  const DeclarableOp& op_;
  const DeclarableOp& forward_;
  std::string sample_;
  Report& report_;
  std::vector<const InputSchema*> inputs_;
  std::vector<bool> is_real_;
};

/// Catches an Error, which must name the op.
Outcome attempt_call(const DeclarableOp& op, const std::function<Arrays()>& run);

const DeclarableOp& forward_op_of(const DeclarableOp& op);
Report for_each_sample(const DeclarableOp& op, const std::function<void(const Trial&)>& check);
/// For a check that copies or rearranges the sample's arrays, which a list can't be. It passes over ops on lists.
Report for_each_plain_sample(const DeclarableOp& op, const std::function<void(const Trial&)>& check);

/// The least precise floating type among the arrays.
DataType coarsest_type(ArraySpan arrays);
void restart_random_stream();
/// The call on C-contiguous copies of its arrays.
OpArgsHolder with_own_arrays(OpArgsHolder call);
ArraySpecs specs_of(ArraySpan arrays);
void expect_specs(const ArraySpecs& inferred, ArraySpan results);
/// The shape with `to` in place of each `from`.
Dims with_extent(IntSpan shape, int64_t from, int64_t to);

}  // namespace ndops::checks
