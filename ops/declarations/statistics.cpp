// Moments and entropies, and reductions that test or count elements.

#include <numbers>

#include "ndops/ops/math.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/reductions.h"
#include "ops/built_in_ops.h"
#include "ops/conditions.h"
#include "ops/primitives.h"
#include "ops/reducing.h"

namespace ndops {
namespace {

NDOPS_OP(moments)
    .doc("The mean and the variance, which divides by n, over the axes or over all.")
    .with(reduction)
    .outputs({"mean", "variance"})
    .bp_adapter({})
    .in_float32()
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      const NDArray variance = reduce_variance(x, axes, keep_dims);
      return Arrays{reshaped(reduce_mean(x, axes, true), variance.shape()), variance};
    });

NDOPS_OP(sufficient_statistics)
    .doc(
        "What normalize_moments needs: the number of elements over the axes (or over all), and the sums of x - shift "
        "and of its square. A shift near the mean keeps the variance accurate; if given, it is a fourth result.")
    .input("x", kNumeric)
    .ints_arg("axes")
    .or_input()
    .float_arg("shift")
    .optional()
    .many_outputs()
    .in_float32()
    .composite([](const NDArray& x, IntSpan axes, std::optional<double> shift) {
      const NDArray offset = NDArray::scalar(shift.value_or(0), x.dtype());
      const NDArray shifted = shift ? x - offset : x;
      Arrays results = {NDArray::scalar(reduced_count(x, chosen_axes(x.rank(), axes)), x.dtype()),
                        reduce_sum(shifted, axes), reduce_sum(square(shifted), axes)};
      if (shift) results.push_back(offset);
      return results;
    })
    .sample("[2,3] int32[1]=0")
    .sample("[2,3] int64[1]=-1 t=0.5");

NDOPS_OP(normalize_moments)
    .doc(
        "The mean, sum / count + shift, and the variance, sum_of_squares / count - (sum / count)^2, from the results "
        "of sufficient_statistics.")
    .input("count", kNumeric)
    .input("sum", kNumeric)
    .input("sum_of_squares", kNumeric)
    .float_operand("shift", 0)
    .outputs({"mean", "variance"})
    .in_float32()
    .composite([](const NDArray& count, const NDArray& sum, const NDArray& squares, const NDArray& shift) {
      require(sum.shape() == squares.shape(), "the sum has shape ", sum.shape(), " but the sum of squares has ",
              squares.shape());
      const DataType real = as_floating(sum).dtype();
      const NDArray divisor = count.size() == 1 ? reshaped(count, {}) : broadcast(count, sum.shape());
      const NDArray mean = sum.as_type(real) / divisor.as_type(real);
      return Arrays{mean + operand_as(shift, real), squares.as_type(real) / divisor.as_type(real) - square(mean)};
    })
    .sample("[]:2..5 [2,3] [2,3]:5..9 t=0.5");

NDOPS_OP(standardize)
    .doc("(x - mean) / standard deviation over the axes, or over all; 0 where all those elements are equal.")
    .input("x")
    .ints_arg("axes")
    .or_input()
    .in_float32()
    .composite([](const NDArray& given, IntSpan axes) {
      const NDArray x = as_floating(given);
      // The rounded mean of equal elements can differ from them, but their differences from the first are exactly 0.
      NDArray first = x;
      for (const int64_t axis : chosen_axes(x.rank(), axes)) {
        first = narrow(first, static_cast<int>(axis), 0, std::min<int64_t>(x.extent(axis), 1));
      }
      const NDArray shifted = x - stop_gradient(first);
      const NDArray centred = shifted - reduce_mean(shifted, axes, true);
      const NDArray variance = reduce_mean(square(centred), axes, true);
      const NDArray is_constant = variance == 0;
      return centred * where(is_constant, 0, rsqrt(where(is_constant, 1, variance)));
    })
    .sample("[2,4] i=1")
    .sample("[2,3,2] int32[2]=0,1");

NDArray entropy_of(const NDArray& given, IntSpan axes, bool keep_dims) {
  const NDArray x = as_floating(given);
  return 0 - reduce_sum(x * log(where(x == 0, 1, x)), axes, keep_dims);
}

void of_probabilities(OpBuilder& op) {
  op.input("x").with(reduced_axes).in_float32().sample("[2,3]:0.1..0.7").sample("[3,4]:0.1..0.7 i=1 b=1");
}

NDOPS_OP(entropy)
    .doc("-sum(x * log(x)) over the axes, or over all. An element that is 0 adds nothing, and has no gradient.")
    .aliases({"Entropy"})
    .with(of_probabilities)
    .composite(&entropy_of);
NDOPS_OP(logentropy)
    .doc("The logarithm of entropy.")
    .aliases({"LogEntropy"})
    .with(of_probabilities)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) { return log(entropy_of(x, axes, keep_dims)); });
NDOPS_OP(shannonentropy)
    .doc("entropy in bits: -sum(x * log2(x)).")
    .aliases({"ShannonEntropy"})
    .with(of_probabilities)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      return entropy_of(x, axes, keep_dims) * std::numbers::log2e;
    });

NDArray is_true(const NDArray& x) { return x.dtype() == kBool ? x : x != 0; }
NDArray is_false(const NDArray& x) { return x.dtype() == kBool ? !x : x == 0; }
NDArray is_not_finite(const NDArray& x) { return !is_finite(x); }
NDArray is_above_zero(const NDArray& x) { return x > 0; }
NDArray is_below_zero(const NDArray& x) { return x < 0; }

using Test = NDArray (*)(const NDArray&);
using Fold = NDArray (*)(const NDArray&, IntSpan, bool);

template <Test kTest, Fold kFold>
void tested(OpBuilder& op) {
  op.input("x").with(reduced_axes).not_differentiable().sample("[2,3]=1,0,-2,0,0,0 i=1").sample("[2,3] int32[1]=0 b=1");
  op.composite([](const NDArray& x, IntSpan axes, bool keep_dims) { return kFold(kTest(x), axes, keep_dims); });
}

NDOPS_OP(any)
    .doc("Whether any element over the axes, or over all, isn't 0.")
    .aliases({"Any", "reduce_any"})
    .with(tested<is_true, reduce_max>);
NDOPS_OP(all)
    .doc("Whether no element over the axes, or over all, is 0.")
    .aliases({"All", "reduce_all"})
    .with(tested<is_true, reduce_min>);
NDOPS_OP(reduce_is_finite)
    .doc("Whether every element over the axes, or over all, is finite.")
    .with(tested<is_finite, reduce_min>);
NDOPS_OP(reduce_is_inf_or_nan)
    .doc("Whether any element over the axes, or over all, is infinite or NaN.")
    .with(tested<is_not_finite, reduce_max>);
NDOPS_OP(reduce_is_nan)
    .doc("Whether any element over the axes, or over all, is NaN.")
    .aliases({"hasnan"})
    .with(tested<is_nan, reduce_max>);
NDOPS_OP(reduce_is_inf)
    .doc("Whether any element over the axes, or over all, is infinite.")
    .aliases({"hasinf"})
    .with(tested<is_inf, reduce_max>);
NDOPS_OP(reduce_is_positive)
    .doc("Whether any element over the axes, or over all, is above 0.")
    .with(tested<is_above_zero, reduce_max>);
NDOPS_OP(reduce_is_negative)
    .doc("Whether any element over the axes, or over all, is below 0.")
    .with(tested<is_below_zero, reduce_max>);
NDOPS_OP(countNonZero)
    .doc("How many elements over the axes, or over all, aren't 0, in int64.")
    .aliases({"CountNonZero", "count_nonzero"})
    .with(tested<is_true, reduce_sum>);
NDOPS_OP(countZero)
    .doc("How many elements over the axes, or over all, are 0, in int64.")
    .aliases({"CountZero"})
    .with(tested<is_false, reduce_sum>);

NDOPS_OP(zero_fraction)
    .doc("The share of the elements that are 0, in float64; NaN if there are none.")
    .input("x")
    .not_differentiable()
    .composite([](const NDArray& x) {
      return reduce_sum(is_false(x)).as_type(kFloat64) / static_cast<double>(x.size());
    })
    .sample("[2,2]=1,0,0,3");

void conditional(OpBuilder& op) {
  op.input("x").with(reduced_axes).float_arg("value", 0).float_arg("epsilon", 1e-5).with(condition_arg);
  op.not_differentiable().sample("[3,4] t=0,0,3 i=1").sample("[2,3]=1,2,3,2,0,0 t=2,0.1,0 b=1");
}

NDOPS_OP(match_condition)
    .doc("How many elements over the axes, or over all, meet the condition against `value`, in int64.")
    .aliases({"MatchCondition", "reduce_match_condition"})
    .with(conditional)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims, double value, double epsilon, Condition condition) {
      return reduce_sum(matches(x, condition, value, epsilon), axes, keep_dims);
    });

template <bool kLast>
NDArray matching_position(const NDArray& x, IntSpan asked, bool keep_dims, double value, double epsilon,
                          Condition condition) {
  const Dims axes = chosen_axes(x.rank(), asked);
  const Dims shape = reduced_shape(x.shape(), axes, keep_dims);
  if (x.size() == 0) return constant_view(-1, kInt64, shape);
  const NDArray rows = as_rows(matches(x, condition, value, epsilon), axes);
  const NDArray position = kLast ? (rows.extent(-1) - 1) - argmax(reverse(rows, {-1}), {-1}) : argmax(rows, {-1});
  return reshaped(where(reduce_max(rows, {-1}), position, -1), shape);
}

NDOPS_OP(first_index)
    .doc(
        "The int64 position of the first element that meets the condition against `value`, in row-major order over "
        "the axes or over all; -1 if none does.")
    .aliases({"FirstIndex"})
    .with(conditional)
    .composite(&matching_position<false>);
NDOPS_OP(last_index)
    .doc("As first_index, but the last such element.")
    .aliases({"LastIndex"})
    .with(conditional)
    .composite(&matching_position<true>);

}  // namespace
}  // namespace ndops
