// Ops that pick among given elements at random.

#include <bit>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/shapes.h"
#include "ndops/ops/sorting.h"
#include "ops/adapters.h"
#include "ops/built_in_ops.h"
#include "ops/drawing.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// For each row of float64 weights, `count` positions drawn in proportion to them, by bisecting the running totals.
NDArray weighted_positions(const NDArray& key, const NDArray& weights, int64_t count) {
  const int64_t classes = weights.extent(1);
  require(classes > 0, "there is nothing to choose from");
  const NDArray totals = cumsum(weights, 1);
  const NDArray marks =
      draw(key, Distribution::kUniform, {weights.extent(0), count}, kFloat64) * narrow(totals, 1, classes - 1, 1);
  NDArray passed = constant_view(0, kInt64, marks.shape());
  for (auto stride = static_cast<int64_t>(std::bit_floor<std::uint64_t>(classes - 1)); stride > 0; stride /= 2) {
    const NDArray further = minimum(passed + stride, classes - 1);
    passed = where(take(totals, further - 1, 1, 1) <= marks, further, passed);
  }
  return passed;
}

NDOPS_OP(random_multinomial)
    .doc(
        "For each distribution in a matrix of logits, `count` classes drawn from it. The distributions lie along "
        "batch_axis, so a [batch, classes] matrix needs 0; the samples take the place of the other axis. A seed of 0 "
        "draws from the process's stream.")
    .input("logits", kNumeric)
    .int_arg("count")
    .within(0)
    .in_list(ArgList::kNone)
    .or_input()
    .int_arg("batch_axis", 1)
    .dtype_arg("dtype", kInt64)
    .in_list(ArgList::kI)
    .int_arg("seed", 0)
    .adapter([](OpArgsHolder& call) {
      if (call.getNumIArgs() > 1 && call.getIArgs()[1] < 0) call.getIArgs()[1] = static_cast<int64_t>(kInt64);
    })
    .random()
    .not_differentiable()
    .composite([](const NDArray& logits, const NDArray& key, int64_t count, int64_t batch_axis, DataType dtype) {
      require(logits.rank() == 2, "the logits must be a matrix, not of shape ", logits.shape());
      require(dtype == kInt32 || dtype == kInt64, "gives int32 or int64, not ", dtype);
      const NDArray weights = softmax(move_axis(logits, batch_axis, 0).as_type(kFloat64));
      return move_axis(weighted_positions(key, weights, count), 0, batch_axis).as_type(dtype);
    })
    .sample("[2,3] int32[]=5 i=0,9,11");

NDOPS_OP(random_choice)
    .doc(
        "An array of that shape whose elements are drawn from `values`, in proportion to their weights. A seed of 0 "
        "draws from the process's stream.")
    .aliases({"Choice", "choice"})
    .input("values")
    .input("weights", kFloating)
    .with(from_a_shape)
    .int_arg("seed", 0)
    .composite([](const NDArray& values, const NDArray& weights, const NDArray& key, IntSpan shape) {
      require(values.size() == weights.size(), "got ", values.size(), " values but ", weights.size(), " weights");
      const NDArray row = reshaped(weights, {1, weights.size()}).as_type(kFloat64);
      const NDArray positions = weighted_positions(key, row, element_count(shape));
      return take(reshaped(values, {values.size()}), reshaped(positions, shape), 0);
    })
    .sample("[3] [3]=0.25,0.5,0.25 int32[2]=2,3 i=11");

NDOPS_OP(random_shuffle)
    .doc("x with its rows, or a row vector's elements, in a random order. A seed of 0 draws from the process's stream.")
    .input("x")
    .int_arg("seed", 0)
    .random()
    .composite([](const NDArray& x, const NDArray& key) {
      if (x.size() <= 1) return x;
      const auto long_axis = std::find(x.shape().begin(), x.shape().end(), x.size()) - x.shape().begin();
      const int64_t axis = long_axis < x.rank() ? long_axis : 0;
      return take(x, argsort(draw(key, Distribution::kUniform, {x.extent(axis)}, kFloat64)), axis);
    })
    .sample("[5,2] i=11")
    .sample("[1,5] i=11");

NDOPS_OP(random_crop)
    .doc("A block of x of that shape, from a random place. A seed of 0 draws from the process's stream.")
    .input("x")
    .with(from_a_shape)
    .int_arg("seed", 0)
    .composite([](const NDArray& x, const NDArray& key, IntSpan shape) {
      require(std::ssize(shape) == x.rank(), "the shape ", shape, " doesn't have the rank of x's, ", x.shape());
      const NDArray places = draw(key, Distribution::kUniform, {x.rank()}, kFloat64);
      NDArray block = x;
      for (int axis = 0; axis < x.rank(); ++axis) {
        require(shape[axis] >= 0 && shape[axis] <= x.extent(axis), "the shape ", shape, " doesn't fit in ", x.shape());
        const int64_t slack = x.extent(axis) - shape[axis];
        if (slack > 0) block = take(block, cast(places[axis] * (slack + 1), kInt64) + iota(shape[axis]), axis);
      }
      return block;
    })
    .sample("[4,5] int32[2]=2,3 i=11");

NDArray with_probability(const NDArray& key, IntSpan shape, double probability) {
  require(probability >= 0 && probability <= 1, "the probability must be from 0 to 1, not ", probability);
  return draw(key, Distribution::kUniform, shape, kFloat32) < probability;
}

NDOPS_OP(dropout_unscaled)
    .doc("Keeps each element with the probability and zeroes the rest. Unlike dropout, it doesn't divide by it.")
    .aliases({"DropOut"})
    .input("x", kFloating)
    .float_arg("probability")
    .int_arg("seed", 0)
    .random()
    .composite([](const NDArray& x, const NDArray& key, double probability) {
      return where(with_probability(key, x.shape(), probability), x, 0);
    })
    .sample("[3,4] t=0.5 i=11");

NDOPS_OP(alpha_dropout)
    .doc(
        "scale * x + shift, where x is kept with the probability and otherwise replaced by `dropped`. One draw serves "
        "all elements that noise_shape broadcasts over.")
    .aliases({"AlphaDropOut"})
    .input("x", kFloating)
    .ints_arg("noise_shape")
    .in_list(ArgList::kNone)
    .or_input()
    .float_arg("probability")
    .float_arg("scale")
    .float_arg("shift")
    .float_arg("dropped")
    .int_arg("seed", 0)
    .random()
    .in_float32()
    .bp_adapter(gradient_comes_second)
    .composite([](const NDArray& x, const NDArray& key, IntSpan noise_shape, double probability, double scale,
                  double shift, double dropped) {
      const NDArray is_kept = with_probability(key, noise_shape.empty() ? x.shape() : noise_shape, probability);
      return scale * where(broadcast(is_kept, x.shape()), x, dropped) + shift;
    })
    .sample("[3,4] t=0.5,0.9,0.8,-1.75 i=11");

NDOPS_OP(probablistic_merge)
    .doc("Each element from y with the probability, and otherwise from x. The name is spelled as in libnd4j.")
    .aliases({"ProbablisticMerge"})
    .input("x")
    .input("y")
    .float_arg("probability")
    .int_arg("seed", 0)
    .random()
    .composite([](const NDArray& x, const NDArray& y, const NDArray& key, double probability) {
      return where(with_probability(key, broadcast_shapes(x.shape(), y.shape()), probability), y, x);
    })
    .sample("[3,4] [3,4] t=0.5 i=11");

}  // namespace
}  // namespace ndops
