// What the kernels that compute a softmax share. Included once for each instruction set.

#if defined(NDOPS_CPU_SOFTMAX_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_SOFTMAX_MATH_INL_H
#undef NDOPS_CPU_SOFTMAX_MATH_INL_H
#else
#define NDOPS_CPU_SOFTMAX_MATH_INL_H
#endif

#include <numbers>

#include "cpu/vector_math-inl.h"
#include "cpu/vector_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

/// In float32, powers are kept 2^40 times too large. Those that matter are then never subnormal, which spares them
/// most of a general exp's steps.
template <class T>
constexpr int kExcessBits = sizeof(T) == 4 ? 40 : 0;
template <class T>
constexpr T kExcess = static_cast<T>(int64_t{1} << kExcessBits<T>);

/// kExcess * exp(x), for x that is at most 0, or NaN. Without the excess, a float32 result that would be subnormal is
/// 0.
template <bool kHasExcess = true, class D, class V>
HWY_INLINE V excessive_exp(D d, V x) {
  if constexpr (sizeof(hn::TFromD<D>) == 8) {
    return vector_form(functors::Exp(), d, x);
  } else {
    // Adding this leaves the nearest whole number, as a biased exponent, in the lowest bits.
    const V rounder = splat(d, 0x1.8p23 + 127 + (kHasExcess ? kExcessBits<float> : 0));
    const V rounded = hn::MulAdd(x, splat(d, std::numbers::log2e), rounder);
    const V n = hn::Sub(rounded, rounder);
    constexpr double kShortLn2 = 0x1.62ep-1;  // its products with n are exact
    const V r = hn::NegMulAdd(n, splat(d, std::numbers::ln2 - kShortLn2), hn::NegMulAdd(n, splat(d, kShortLn2), x));
    V series = splat(d, 0.00831247773);  // a minimax fit for |r| <= ln(2) / 2
#pragma GCC unroll 5
    for (const double factor : {0.0418905504, 0.166671157, 0.499992281, 1.0, 1.0}) {
      series = hn::MulAdd(series, r, splat(d, factor));
    }
    const V scale = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
    return hn::IfThenZeroElse(hn::Lt(x, splat(d, kHasExcess ? -105 : -87)), hn::Mul(series, scale));
  }
}

template <class D, class T>
HWY_INLINE T greatest_of(D d, const T* x, int64_t count) {
  const int64_t lanes = lanes_of(d);
  auto a = hn::LoadU(d, x + count - lanes);
  auto b = a;
  int64_t k = 0;
  for (; k + (4 * lanes) <= count; k += 4 * lanes) {
    a = hn::Max(a, hn::Max(hn::LoadU(d, x + k), hn::LoadU(d, x + k + lanes)));
    b = hn::Max(b, hn::Max(hn::LoadU(d, x + k + (2 * lanes)), hn::LoadU(d, x + k + (3 * lanes))));
  }
  for (; k + lanes < count; k += lanes) a = hn::Max(a, hn::LoadU(d, x + k));
  return hn::GetLane(hn::MaxOfLanes(d, hn::Max(a, b)));
}

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
