#include "ndops/ops/reductions.h"

#include "ndops/ops/elementwise.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/extents.h"
#include "ops/primitives.h"
#include "ops/reducing.h"

namespace ndops {
namespace {

/// For each element, the product of the others in its row. It multiplies the two halves of the row and recurses, so
/// it never divides, and is right to any order where elements are zero.
NDArray product_of_others(const NDArray& rows) {
  const int last = rows.rank() - 1;
  const int64_t length = rows.extent(last);
  if (length <= 1) return constant_view(1, rows.dtype(), rows.shape());
  const int64_t half = (length + 1) / 2;
  const NDArray ones = constant_view(1, rows.dtype(), narrow(rows, last, 0, length % 2).shape());
  const NDArray front = narrow(rows, last, 0, half);
  const NDArray back = concat({narrow(rows, last, half, length - half), ones}, last);
  const NDArray other_pairs = product_of_others(front * back);
  return narrow(concat({other_pairs * back, other_pairs * front}, last), last, 0, length);
}

NDArray reduce_derivative(const Backward& d, const NDArray& x, ReduceMode mode, IntSpan axes) {
  const Dims kept = reduced_shape(x.shape(), axes, true);
  NDArray grad = reshaped(d.grad, kept);
  if (mode == ReduceMode::kSum) return grad;
  if (mode == ReduceMode::kMean) return grad / static_cast<double>(reduced_count(x, axes));
  if (mode == ReduceMode::kProduct) {
    const Dims order = reduced_last(x, axes);
    return grad *
           permuted(reshaped(product_of_others(as_rows(x, axes)), permuted(x, order).shape()), inverse_order(order));
  }
  const NDArray is_extreme = x == reshaped(d.out, kept) || not_equals(x, x);
  return where(is_extreme, grad / reduce(is_extreme.as_type(kInt64), ReduceMode::kSum, axes, true), 0);
}

NDOPS_OP(reduce)
    .doc("Reduces exactly the given axes. The max and min of nothing are the type's lowest and highest values.")
    .input("x")
    .choice_arg("mode", {"sum", "mean", "product", "max", "min"})
    .ints_arg("axes")
    .bool_arg("keep_dims")
    .shapes([](const NDArray& x, ReduceMode mode, IntSpan axes, bool keep_dims) {
      require(mode != ReduceMode::kMean || is_floating(x.dtype()), "a mean needs a floating input, not ", x.dtype());
      return ArraySpec{x.dtype(), reduced_shape(x.shape(), axes, keep_dims)};
    })
    .in_float32()
    .derivative(&reduce_derivative)
    .sample("[2,3,4] i=0,0,2")
    .sample("[2,3,4] i=3,1 b=1")
    .sample("[2,3] i=2")
    .sample("[3,4] i=1,-1")
    .sample("[3,4] i=4,0");

NDOPS_OP(arg_reduce)
    .doc("The int64 position of the first maximum or minimum along an axis. NaN counts as both.")
    .input("x")
    .int_arg("axis", -1)
    .bool_arg("minimum")
    .shapes([](const NDArray& x, int64_t axis) {
      require(x.extent(axis) > 0, "there is no extreme of nothing: shape ", x.shape(), ", axis ", axis);
      return ArraySpec{kInt64, reduced_shape(x.shape(), {axis}, false)};
    })
    .not_differentiable()
    .sample("[2,3,4] i=1")
    .sample("[2,5] b=1");

template <ReduceMode kMode>
NDArray plain_reduction(const NDArray& x, IntSpan axes, bool keep_dims) {
  const bool counts = x.dtype() == kBool && (kMode == ReduceMode::kSum || kMode == ReduceMode::kProduct);
  const NDArray values = kMode == ReduceMode::kMean ? as_floating(x) : x.as_type(counts ? kInt64 : x.dtype());
  return reduce(values, kMode, chosen_axes(x.rank(), axes), keep_dims);
}

/// Something in the order of |x|. The magnitude of the lowest integer doesn't fit its type, but that less 1 does.
NDArray magnitude_order(const NDArray& x) {
  if (is_floating(x.dtype())) return abs(x);
  return is_integer(x.dtype()) && !is_unsigned(x.dtype()) ? where(x < 0, -1 - x, x - 1) : x;
}

template <bool kMinimum, bool kOfMagnitudes = false>
void arg_reduction(OpBuilder& op) {
  op.with(reduction).dtype_arg("dtype", kInt64).not_differentiable();
  op.composite([](const NDArray& given, IntSpan asked, bool keep_dims, DataType dtype) {
    const NDArray x = kOfMagnitudes ? magnitude_order(given) : given;
    require(dtype == kInt32 || dtype == kInt64, "positions are int32 or int64, not ", dtype);
    const Dims axes = chosen_axes(x.rank(), asked);
    require(dtype == kInt64 || std::in_range<std::int32_t>(reduced_count(x, axes)), "the positions don't fit int32");
    const NDArray positions =
        axes.size() == 1 ? arg_reduce_op({x}, {axes[0], kMinimum}) : arg_reduce_op({as_rows(x, axes)}, {-1, kMinimum});
    return reshaped(positions, reduced_shape(x.shape(), axes, keep_dims)).as_type(dtype);
  });
}

void spread(OpBuilder& op) { op.with(reduction).bool_arg("bias_corrected").in_float32().sample("[3,4] i=0 b=0,1"); }

NDOPS_OP(reduce_sum)
    .doc("The sum over the axes, or over all. Bools are counted in int64.")
    .aliases({"Sum"})
    .with(reduction)
    .composite(&plain_reduction<ReduceMode::kSum>);
NDOPS_OP(reduce_mean)
    .doc("The mean over the axes, or over all.")
    .aliases({"Mean"})
    .with(reduction)
    .composite(&plain_reduction<ReduceMode::kMean>);
NDOPS_OP(reduce_prod)
    .doc("The product over the axes, or over all.")
    .aliases({"Prod"})
    .with(reduction)
    .composite(&plain_reduction<ReduceMode::kProduct>);
NDOPS_OP(reduce_max)
    .doc("The maximum over the axes, or over all. Ties share the gradient evenly.")
    .aliases({"Max"})
    .with(reduction)
    .composite(&plain_reduction<ReduceMode::kMax>);
NDOPS_OP(reduce_min)
    .doc("The minimum over the axes, or over all. Ties share the gradient evenly.")
    .aliases({"Min"})
    .with(reduction)
    .composite(&plain_reduction<ReduceMode::kMin>);
NDOPS_OP(argmax)
    .doc("The position of the first maximum, in row-major order over the axes.")
    .aliases({"IndexMax"})
    .with(arg_reduction<false>);
NDOPS_OP(argmin)
    .doc("The position of the first minimum, in row-major order over the axes.")
    .aliases({"IndexMin"})
    .with(arg_reduction<true>);
NDOPS_OP(argamax).doc("argmax of |x|.").aliases({"IndexAbsoluteMax"}).with(arg_reduction<false, true>);
NDOPS_OP(argamin).doc("argmin of |x|.").aliases({"IndexAbsoluteMin"}).with(arg_reduction<true, true>);

NDOPS_OP(reduce_logsumexp)
    .doc("log(sum(exp(x))) over the axes, or over all, without overflow.")
    .with(reduction)
    .in_float32()
    .composite([](const NDArray& given, IntSpan axes, bool keep_dims) {
      const NDArray x = as_floating(given);
      const NDArray top = stop_gradient(reduce_max(x, axes, true));
      const NDArray shift = where(is_finite(top), top, 0);
      const NDArray logs = log(reduce_sum(exp(x - shift), axes, keep_dims));
      return logs + reshaped(shift, logs.shape());
    });

NDOPS_OP(reduce_variance)
    .doc("The variance over the axes, or over all; bias_corrected divides by n - 1.")
    .aliases({"SummaryStatsVariance", "var"})
    .with(spread)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims, bool bias_corrected) {
      const int64_t count = reduced_count(x, chosen_axes(x.rank(), axes)) - (bias_corrected ? 1 : 0);
      const NDArray squares = reduce_sum(square(x - reduce_mean(x, axes, true)), axes, keep_dims);
      return squares / static_cast<double>(std::max<int64_t>(count, 0));
    });

NDOPS_OP(reduce_stdev)
    .doc("The square root of reduce_variance. Its gradient is 0 where it is 0.")
    .aliases({"SummaryStatsStandardDeviation", "std"})
    .with(spread)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims, bool bias_corrected) {
      return root_of(reduce_variance(x, axes, keep_dims, bias_corrected));
    });

}  // namespace

NDArray reduce(const NDArray& x, ReduceMode mode, IntSpan axes, bool keep_dims) {
  return reduce_op({&x, 1}, {mode, axes, keep_dims});
}

#define NDOPS_REDUCTION(name) \
  NDArray name(const NDArray& x, IntSpan axes, bool keep_dims) { return name##_op({&x, 1}, {axes, keep_dims}); }
NDOPS_REDUCTION(reduce_sum)
NDOPS_REDUCTION(reduce_mean)
NDOPS_REDUCTION(reduce_prod)
NDOPS_REDUCTION(reduce_max)
NDOPS_REDUCTION(reduce_min)
NDOPS_REDUCTION(reduce_logsumexp)
NDOPS_REDUCTION(argmax)
NDOPS_REDUCTION(argmin)
#undef NDOPS_REDUCTION

NDArray reduce_variance(const NDArray& x, IntSpan axes, bool keep_dims, bool bias_corrected) {
  return reduce_variance_op({&x, 1}, {axes, keep_dims, bias_corrected});
}

NDArray reduce_stdev(const NDArray& x, IntSpan axes, bool keep_dims, bool bias_corrected) {
  return reduce_stdev_op({&x, 1}, {axes, keep_dims, bias_corrected});
}

}  // namespace ndops
