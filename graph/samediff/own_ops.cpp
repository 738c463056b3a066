#include "graph/samediff/own_ops.h"

#include "graph/training_mode.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/registry.h"
#include "ops/inlined_ops.h"

namespace ndops::samediff {
namespace {

/// Plans drop whatever a result's elements don't depend on, so this takes a check, which always passes.
Arrays after(const NDArray& x, ArraySpan others) {
  NDArray result = x;
  for (const NDArray& other : others) {
    const NDArray truth = other.as_type(kBool);
    result = call_op("checked", {result, truth || !truth})[0];
  }
  return {result};
}

Arrays all_taken(ArraySpan predicates, IntSpan sides) {
  require(predicates.size() == sides.size(), "got ", predicates.size(), " predicates for ", sides.size(), " sides");
  NDArray result;
  for (std::size_t k = 0; k < sides.size(); ++k) {
    const NDArray truth = predicates[k].reshape({}).as_type(kBool);
    const NDArray is_taken = sides[k] != 0 ? truth : !truth;
    result = k == 0 ? is_taken : result && is_taken;
  }
  return {result};
}

NDArray unless_evaluating(const NDArray& dropped, const NDArray& x) {
  return TrainingMode::current() == nullptr || TrainingMode::is_in_step() ? dropped : x.as_type(dropped.dtype());
}

}  // namespace

const DeclarableOp& unless_evaluating_op = declare_inlined_op("samediff.unless_evaluating", {}, &unless_evaluating);
const DeclarableOp& after_op = declare_inlined_op("samediff.after", {}, &after);
// A node that touches lists runs outside plans, and so only once all its inputs are there.
const DeclarableOp& after_lists_op =
    declare_inlined_op("samediff.after_lists", {}, [](const NDArray& x) { return Arrays{x}; }, true);
const DeclarableOp& taken_op =
    declare_inlined_op("samediff.taken", {{.name = "sides", .kind = ArgKind::kInts}}, &all_taken);

}  // namespace ndops::samediff
