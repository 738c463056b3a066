#pragma once

#include <deque>
#include <optional>

#include "ops/dispatch.h"
#include "ops/fusion.h"
#include "ops/modes.h"

namespace ndops::fusion {

using Step = CallList::Step;
using Slots = SmallVector<int, 8>;

/// The ops that patterns are made of.
struct KnownOps {
  const DeclarableOp *add, *subtract, *multiply, *divide, *maximum, *minimum, *pow, *sqrt, *exp, *erf, *tanh, *sigmoid;
  const DeclarableOp *silu, *gelu_erf, *gelu_tanh, *less, *not_equals, *blend, *reduce, *permute, *reshape, *broadcast;
  const DeclarableOp *product, *convolution, *cast, *softmax, *layer_norm, *batchnorm;
};
const KnownOps& known();

/// A value as a chain of permutes and reshapes of another.
struct Viewed {
  int source = 0;
  SmallVector<const Step*, 4> views = {};  ///< In the order in which they are applied.
};

/// A step that combines an array with a number, and keeps its type and shape.
struct WithNumber {
  int slot = 0;
  double number = 0;
};

/// Replaces a call list's values by others. A rule looks back from one step, and says in ordinary ops what else its
/// result is; as a tracer, the editor turns those into steps at that place. Steps go as soon as nothing reads them.
class ListEditor final : public Tracer {
 public:
  /// Returns an undefined array to leave the step alone.
  using Rule = NDArray (*)(ListEditor&, const Step&);

  ListEditor(CallList& list, const FusionOptions& options);

  /// Tries the rules in turn on each step that has one floating result with elements, and isn't fixed.
  void rewrite(std::initializer_list<Rule> rules);
  /// Puts the steps back, with their last uses yet to be worked out.
  void finish();

  const FusionOptions& options() const { return options_; }
  const ArraySpec& spec(int slot) const { return entry(slot).spec; }
  const NDArray& constant(int slot) const { return entry(slot).constant; }
  int reader_count(int slot) const { return values_[slot].readers; }
  /// Whether it depends on weights and constants alone.
  bool is_fixed(int slot) const { return values_[slot].is_fixed; }

  /// Null for an input or a constant, and in the second form for the result of another op.
  const Step* maker(int slot) const { return values_[slot].maker; }
  const Step* maker(int slot, const DeclarableOp* op) const;
  /// The `reduce` of that mode that made it, if it kept its axes.
  const Step* reduction(int slot, ReduceMode mode) const;
  int behind_broadcasts(int slot) const;
  Viewed behind_views(int slot) const;
  /// The one value that all its elements are known to have.
  std::optional<double> number(int slot) const;
  /// If that op made it of an array and a number. The number comes second, unless the op commutes.
  std::optional<WithNumber> with_number(int slot, const DeclarableOp* op) const;
  /// If it is an array multiplied or divided by a number, that array and the factor.
  std::optional<WithNumber> scaled(int slot) const;
  /// Whether all that lies between the step and the leaves, fixed values apart, serves that step alone.
  bool is_private(const Step& root, const Slots& leaves) const;

  /// Undefined for kAbsent.
  NDArray array(int slot) const;
  NDArray apply(const Viewed& viewed, NDArray source);
  NDArray undo(const Viewed& viewed, NDArray result) const;
  /// A vector of the slot's elements, if they differ only along the axis that has `later_axes` after it.
  NDArray as_vector(int slot, int later_axes, int64_t extent) const;
  /// A step of the op's own kernel, which errors and profiles put down to `origin`. Undefined if the device has no such
  /// kernel, or that turns the call down.
  NDArray try_kernel(const DeclarableOp& op, ArraySpan inputs, const Args& args, const ArraySpec& spec,
                     const Step& origin);

  Arrays record(const DeclarableOp& op, ArraySpan inputs, const Args& args) override;
  bool is_in_composite() const override { return true; }

 private:
  struct Value {
    Step* maker = nullptr;
    int readers = 0;  ///< Being a result counts as one.
    int replacement = CallList::kAbsent;
    bool is_fixed = false;
  };

  const CallList::Slot& entry(int slot) const;
  int add_slot(const ArraySpec& spec, const NDArray& constant);
  int slot_of(const NDArray& array);
  Arrays add_step(const DeclarableOp& op, ArraySpan inputs, const Args& args, const ArraySpecs& specs,
                  const Step& origin);
  void enter(Step& step);
  void follow_replacement(int& slot) const;
  bool try_rule(Rule rule, const Step& root);
  void drop_if_unread(int slot);

  CallList& list_;
  const FusionOptions& options_;
  // Rules hold references while they add to these two.
  std::deque<CallList::Slot> new_slots_;
  std::deque<Step> new_steps_;
  std::vector<Value> values_;
  std::vector<Step*> order_;
  const Step* root_ = nullptr;
  bool is_changed_ = false;
};

/// A `permute` step's axes, spelt out.
Dims permutation_of(const Step& permute);

}  // namespace ndops::fusion
