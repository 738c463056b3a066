// The ranges of types, and rounding to fewer bits.

#include "ndops/ops/math.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

void quantizer(OpBuilder& op) {
  op.int_arg("num_bits", 8).within(2, 16).bool_arg("narrow_range").in_float32().not_differentiable();
}

NDArray fake_quantized(const NDArray& x, const NDArray& min, const NDArray& max, int num_bits, bool narrow_range) {
  const int first = narrow_range ? 1 : 0;
  const int last = (1 << num_bits) - 1;
  const NDArray step = (max - min) / (last - first);
  const NDArray zero_level = round(clipbyvalue(first - divide_no_nan(min, step), first, last));
  const NDArray least = (first - zero_level) * step;
  const NDArray limited = minimum(maximum(x, least), (last - zero_level) * step);
  return (floor(((limited - least) / where(step == 0, 1, step)) + 0.5) * step) + least;
}

NDOPS_OP(fake_quant_with_min_max_vars)
    .doc(
        "x, rounded to the nearest of 2^num_bits evenly spaced levels (one fewer with narrow_range). They span max - "
        "min, and are moved so that 0 is one of them. Rounding has no gradient: to train through it, use x + "
        "stop_gradient(result - x).")
    .aliases({"fake_quant_with_min_max_args"})
    .input("x", kFloating)
    .float_operand("min")
    .float_operand("max")
    .with(quantizer)
    .composite([](const NDArray& x, const NDArray& min, const NDArray& max, int num_bits, bool narrow_range) {
      return fake_quantized(x, operand_as(min, x.dtype()), operand_as(max, x.dtype()), num_bits, narrow_range);
    })
    .sample("[2,3] t=-1,1.5")
    .sample("[2,3] []=-1.5 [1]=1 i=3 b=1");

NDOPS_OP(fake_quant_with_min_max_vars_per_channel)
    .doc("fake_quant_with_min_max_vars with a min and a max for each place along the last axis.")
    .aliases({"fake_quant_with_min_max_args_per_channel"})
    .input("x", kFloating)
    .input("min", kNumeric)
    .input("max", kNumeric)
    .with(quantizer)
    .composite([](const NDArray& x, const NDArray& min, const NDArray& max, int num_bits, bool narrow_range) {
      require(x.rank() > 0 && min.rank() == 1 && min.shape() == max.shape() && min.size() == x.extent(-1),
              "min and max must be vectors as long as the last axis of x, but the shapes are ", min.shape(), ", ",
              max.shape(), " and ", x.shape());
      return fake_quantized(x, min.as_type(x.dtype()), max.as_type(x.dtype()), num_bits, narrow_range);
    })
    .sample("[2,3] [3]:-2..-0.5 [3]:1..2 i=4");

Scalar extreme_of(DataType dtype, bool is_largest) {
  if (dtype == kFloat16) return is_largest ? 65504.0 : 0x1p-14;
  if (dtype == kBFloat16) return is_largest ? 0x1.fep127 : 0x1p-126;
  return visit_type(dtype, [&]<class T>() {
    return Scalar(is_largest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min());
  });
}

NDOPS_OP(min_max_datatype)
    .doc(
        "The least or greatest value of a type, at rank 0. As in C++, the min of a floating type is its smallest "
        "positive normal number.")
    .dtype_arg("dtype")
    .in_list(ArgList::kI)
    .choice_arg("end", {"min", "max"})
    .not_differentiable()
    .composite([](DataType dtype, int end) { return NDArray::scalar(extreme_of(dtype, end == 1), dtype); })
    .sample("i=9,0")
    .sample("i=3,1");

}  // namespace
}  // namespace ndops
