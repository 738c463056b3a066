// Reductions of magnitudes, and clipping by them.

#include "ndops/ops/norms.h"

#include <cmath>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"
#include "ops/built_in_ops.h"
#include "ops/compute_type.h"
#include "ops/primitives.h"
#include "ops/reducing.h"

namespace ndops {
namespace {

/// The max of nothing is the type's lowest value, but no magnitude is below 0.
NDArray largest_magnitude(const NDArray& x, IntSpan axes, bool keep_dims) {
  return x.size() == 0 ? reduce_sum(x, axes, keep_dims) : reduce_max(abs(x), axes, keep_dims);
}

/// A positive power, with a gradient of 0 at 0.
NDArray power_of(const NDArray& magnitudes, double exponent) {
  const NDArray is_zero = magnitudes == 0;
  return where(is_zero, 0, pow(where(is_zero, 1, magnitudes), exponent));
}

NDArray p_norm(const NDArray& given, IntSpan axes, bool keep_dims, double p) {
  require(!std::isnan(p), "p is NaN");
  const NDArray x = as_floating(given);
  if (p == 0) return reduce_sum(x != 0, axes, keep_dims).as_type(x.dtype());
  if (p == 1) return reduce_norm1(x, axes, keep_dims);
  const NDArray extreme = p > 0 ? largest_magnitude(x, axes, true) : reduce_min(abs(x), axes, true);
  const Dims shape = reduced_shape(x.shape(), chosen_axes(x.rank(), axes), keep_dims);
  if (std::isinf(p)) return reshaped(extreme, shape);
  // Relative to the element that matters most, no power overflows.
  const NDArray scale = stop_gradient(where(is_finite(extreme) && extreme != 0, extreme, 1));
  const auto power = [&](const NDArray& base, double exponent) {
    return p > 0 ? power_of(base, exponent) : pow(base, exponent);
  };
  return reshaped(scale * power(reduce_sum(power(abs(x) / scale, p), axes, true), 1 / p), shape);
}

void real_reduction(OpBuilder& op) { op.with(reduction).in_float32(); }

NDOPS_OP(reduce_norm1)
    .doc("sum(|x|) over the axes, or over all.")
    .aliases({"Norm1"})
    .with(real_reduction)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      return reduce_sum(abs(as_floating(x)), axes, keep_dims);
    });

NDOPS_OP(reduce_sqnorm)
    .doc("sum(x * x) over the axes, or over all.")
    .aliases({"SquaredNorm"})
    .with(real_reduction)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      return reduce_sum(square(as_floating(x)), axes, keep_dims);
    });

NDOPS_OP(reduce_norm2)
    .doc("sqrt(sum(x * x)) over the axes, or over all. Its gradient is 0 where it is 0.")
    .aliases({"Norm2", "NormFrobenius"})
    .with(real_reduction)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      return root_of(reduce_sqnorm(x, axes, keep_dims));
    });

NDOPS_OP(reduce_norm_max)
    .doc("max(|x|) over the axes, or over all, as a float. Ties share the gradient evenly.")
    .aliases({"NormMax", "reduce_normmax"})
    .with(reduction)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      return largest_magnitude(as_floating(x), axes, keep_dims);
    });

NDOPS_OP(reduce_norm_p)
    .doc(
        "sum(|x|^p)^(1/p) over the axes, or over all. p = 0 counts the elements that aren't 0, and p = inf and -inf "
        "give the largest and the least magnitude.")
    .aliases({"NormP"})
    .input("x")
    .with(reduced_axes)
    .float_arg("p", 2)
    .in_float32()
    .composite(&p_norm)
    .sample("[3,4] t=3 i=1")
    .sample("[2,3] t=0.5 b=1")
    .sample("[2,3]:1..3 int32[1]=0 t=-2");

enum class NormKind : std::uint8_t { kFrobenius, kEuclidean, kL1, kL2, kMax, kP };

NDOPS_OP(norm)
    .doc(
        "A norm over the axes, or over all: sqrt(sum(x * x)) (frobenius, euclidean and l2), sum(|x|) (l1), max(|x|) "
        "(max), or reduce_norm_p (p).")
    .input("x")
    .with(reduced_axes)
    .choice_arg("kind", {"frobenius", "euclidean", "l1", "l2", "max", "p"})
    .in_list(ArgList::kT)
    .float_arg("p", 2)
    .in_float32()
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims, NormKind kind, double p) {
      if (kind == NormKind::kP) return p_norm(x, axes, keep_dims, p);
      if (kind == NormKind::kL1) return reduce_norm1(x, axes, keep_dims);
      return kind == NormKind::kMax ? reduce_norm_max(x, axes, keep_dims) : reduce_norm2(x, axes, keep_dims);
    })
    .sample("[3,4] t=0")
    .sample("[3,4] t=2 i=0")
    .sample("[3,4] int32[1]=1 t=4 b=1")
    .sample("[3,4] t=5,3 i=1");

NDOPS_OP(amean)
    .doc("mean(|x|) over the axes, or over all.")
    .aliases({"AMean"})
    .with(reduction)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      return reduce_mean(abs(as_floating(x)), axes, keep_dims);
    });

/// Bools are their own magnitudes.
NDArray magnitude(const NDArray& x) { return x.dtype() == kBool ? x : abs(x); }

NDOPS_OP(asum)
    .doc("sum(|x|) over the axes, or over all, in x's type. Bools are counted in int64.")
    .aliases({"ASum"})
    .with(reduction)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      return reduce_sum(magnitude(x), axes, keep_dims);
    });

NDOPS_OP(amax)
    .doc("max(|x|) over the axes, or over all, in x's type. Ties share the gradient evenly.")
    .aliases({"AMax"})
    .with(reduction)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      return x.dtype() == kBool ? reduce_max(x, axes, keep_dims) : largest_magnitude(x, axes, keep_dims);
    });

NDOPS_OP(amin)
    .doc("min(|x|) over the axes, or over all, in x's type. Ties share the gradient evenly.")
    .aliases({"AMin"})
    .with(reduction)
    .composite([](const NDArray& x, IntSpan axes, bool keep_dims) {
      return reduce_min(magnitude(x), axes, keep_dims);
    });

/// min(1, limit / norm), which never divides by a norm of 0. NaN stays NaN.
NDArray clipping_factor(const NDArray& norm, const NDArray& limit) {
  const NDArray is_within = norm <= limit;
  return where(is_within, 1, limit / where(is_within, 1, norm));
}

/// libnd4j gives a limit that is an array after the gradient. The usual order is recognised too.
void limit_before_gradient(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (call.isForBP() || arrays.size() != 3 || !arrays[2].defined() || arrays[2].size() != 1) return;
  std::swap(arrays[1], arrays[2]);
}

template <bool kAverage>
void clipping(OpBuilder& op) {
  op.input("x", kFloating).float_operand("clip_norm").ints_arg("axes").or_input();
  op.in_float32().bp_adapter(limit_before_gradient);
  op.composite([](const NDArray& x, const NDArray& clip_norm, IntSpan axes) {
    const NDArray norm = reduce_norm2(x, axes, true);
    const auto count = static_cast<double>(reduced_count(x, chosen_axes(x.rank(), axes)));
    return x * clipping_factor(kAverage ? norm / count : norm, operand_as(clip_norm, x.dtype()));
  });
  op.sample("[2,3] t=0.2").sample("[3,4] []=0.1 i=-1").sample("[2,3] t=20 i=0");
}

NDOPS_OP(clipbynorm)
    .doc("x * min(1, clip_norm / norm), where the Euclidean norm is taken over the axes, or over all.")
    .with(clipping<false>);
NDOPS_OP(clipbyavgnorm)
    .doc("clipbynorm with the norm divided by the number of elements that it is taken over.")
    .with(clipping<true>);

NDOPS_OP(clip_by_global_norm)
    .doc(
        "Each array times min(1, clip_norm / norm), where the Euclidean norm is that of all their elements together. "
        "That norm is a last result.")
    .inputs("arrays", kFloating)
    .float_arg("clip_norm")
    .many_outputs()
    .composite([](ArraySpan arrays, double clip_norm) {
      DataType common = arrays[0].dtype();
      for (const NDArray& array : arrays) common = promote(common, array.dtype());
      const DataType wide = compute_type(common);
      NDArray squares = NDArray::scalar(0, wide);
      for (const NDArray& array : arrays) squares = squares + reduce_sqnorm(array.as_type(wide));
      const NDArray norm = root_of(squares);
      const NDArray factor = clipping_factor(norm, NDArray::scalar(clip_norm, wide));
      Arrays results;
      for (const NDArray& array : arrays) results.push_back((array.as_type(wide) * factor).as_type(array.dtype()));
      results.push_back(norm.as_type(common));
      return results;
    })
    .sample("[2,3] [4] t=1.5")
    .sample("[3] t=20");

}  // namespace

#define NDOPS_NORM(name) \
  NDArray name(const NDArray& x, IntSpan axes, bool keep_dims) { return name##_op({&x, 1}, {axes, keep_dims}); }
NDOPS_NORM(reduce_norm1)
NDOPS_NORM(reduce_norm2)
NDOPS_NORM(reduce_norm_max)
NDOPS_NORM(reduce_sqnorm)
#undef NDOPS_NORM

NDArray clipbynorm(const NDArray& x, double clip_norm, IntSpan axes) {
  return clipbynorm_op({x, NDArray::scalar(clip_norm)}, {axes});
}

Arrays clip_by_global_norm(ArraySpan arrays, double clip_norm) {
  return clip_by_global_norm_op->call(arrays, {clip_norm});
}

}  // namespace ndops
