// Exponentials and logarithms. float32 has forms of its own, with about half the instructions of Highway's. float64
// takes Highway's, mended at the edges of their range: overflow, infinities, NaN and negative logarithms. Included once
// for each instruction set.

#if defined(NDOPS_CPU_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_VECTOR_MATH_INL_H
#undef NDOPS_CPU_VECTOR_MATH_INL_H
#else
#define NDOPS_CPU_VECTOR_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <array>
#include <limits>
#include <numbers>

#include "ops/functors.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE auto splat(D d, double value) {
  return hn::Set(d, static_cast<hn::TFromD<D>>(value));
}

template <class V>
HWY_INLINE V keep_nan(V x, V result) {
  return hn::IfThenElse(hn::Eq(x, x), result, x);
}

/// Highway's emulated vectors cast an exponent to an integer, which is undefined for NaN.
template <class V>
HWY_INLINE V castable(V x) {
  if constexpr (HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SCALAR) {
    return hn::IfThenElseZero(hn::Eq(x, x), x);
  } else {
    return x;
  }
}

/// These two keep a NaN in x, as x86's instructions do with their second operand.
template <class D, class V>
HWY_INLINE V at_most(D d, V x, double limit) {
  if constexpr (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3) return hn::Min(splat(d, limit), x);
  return hn::IfThenElse(hn::Gt(x, splat(d, limit)), splat(d, limit), x);
}

template <class D, class V>
HWY_INLINE V at_least(D d, V x, double limit) {
  if constexpr (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3) return hn::Max(splat(d, limit), x);
  return hn::IfThenElse(hn::Lt(x, splat(d, limit)), splat(d, limit), x);
}

/// The highest power comes first.
template <class D, class V, std::size_t kCount>
HWY_INLINE V polynomial(D d, const std::array<double, kCount>& coefficients, V x) {
  V total = splat(d, coefficients[0]);
#pragma GCC unroll 32
  for (std::size_t k = 1; k < kCount; ++k) total = hn::MulAdd(total, x, splat(d, coefficients[k]));
  return total;
}

namespace single {

/// Minimax fits of (exp(r) - 1 - r) / r^2 for |r| <= log(2) / 2, and of (log1p(r) - r) / r^2 from -1/4 to 1/2.
inline constexpr std::array kExpTail = {0.00138706749, 0.00836626533, 0.0416674353, 0.166665465, 0.49999997};
inline constexpr std::array kLogTail = {-0.0451180562, 0.104693331,  -0.131638438, 0.144782528, -0.166469976,
                                        0.199908227,   -0.250001043, 0.333334506,  -0.5};
inline constexpr int kFractionBits = 23;
inline constexpr int kExponentBias = 127;
/// Adding this to a number leaves the nearest whole number in the lowest bits.
inline constexpr double kRounder = 0x1.8p23;

template <int kBits, class D, class V>
HWY_INLINE V shifted_left(D d, V x) {
  return hn::BitCast(d, hn::ShiftLeft<kBits>(hn::BitCast(hn::RebindToUnsigned<D>(), x)));
}

/// exp(kSign * x) is `fraction` * 2^n, where the lowest bits of `exponent` hold n + kBias.
template <int kSign, int kBias, class D, class V>
HWY_INLINE void split_exp(D d, V x, V& fraction, V& exponent) {
  constexpr double kShortLn2 = 0x1.62ep-1;  // its products with n are exact
  const V one = splat(d, 1);
  exponent = hn::MulAdd(x, splat(d, kSign * std::numbers::log2e), splat(d, kRounder + kBias));
  const V n = hn::Sub(exponent, splat(d, kRounder + kBias));
  const V rough = kSign > 0 ? hn::MulAdd(n, splat(d, -kShortLn2), x) : hn::MulSub(n, splat(d, -kShortLn2), x);
  const V r = hn::MulAdd(n, splat(d, kShortLn2 - std::numbers::ln2), rough);
  fraction = hn::MulAdd(hn::MulAdd(polynomial(d, kExpTail, r), r, one), r, one);
}

template <class D, class V>
HWY_INLINE V exp(D d, V x) {
  const hn::RebindToUnsigned<D> du;
  V fraction;
  V exponent;
  split_exp<1, 2 * kExponentBias>(d, at_least(d, at_most(d, x, 89), -105), fraction, exponent);
  // 2^n may be beyond the normal numbers, but each half of it isn't.
  const V first = hn::And(shifted_left<kFractionBits - 1>(d, exponent), hn::BitCast(d, hn::Set(du, 0x7f800000U)));
  const auto second = hn::Sub(hn::BitCast(du, shifted_left<kFractionBits>(d, exponent)), hn::BitCast(du, first));
  return hn::Mul(hn::Mul(fraction, first), hn::BitCast(d, second));
}

/// 1 / (1 + exp(-x)), with both parts scaled down so that the exponential can't overflow before the result vanishes.
template <class D, class V>
HWY_INLINE V sigmoid(D d, V x) {
  const V unit = splat(d, 0x1p-32);
  V fraction;
  V exponent;
  split_exp<-1, kExponentBias - 32>(d, at_least(d, at_most(d, x, 30), -105), fraction, exponent);
  return hn::Div(unit, hn::MulAdd(fraction, shifted_left<kFractionBits>(d, exponent), unit));
}

/// e / (e + 2), where e is expm1(2 |x|). The larger that is, the less its error matters.
template <class D, class V>
HWY_INLINE V tanh(D d, V x) {
  const V size = at_most(d, hn::Abs(x), 10);
  const V exponent = hn::MulAdd(size, splat(d, 2 * std::numbers::log2e), splat(d, kRounder + kExponentBias));
  const V n = hn::Sub(exponent, splat(d, kRounder + kExponentBias));
  const V r = hn::MulAdd(n, splat(d, -std::numbers::ln2), hn::Add(size, size));
  const V scale = shifted_left<kFractionBits>(d, exponent);
  const V e = hn::MulAdd(hn::MulAdd(polynomial(d, kExpTail, r), hn::Mul(r, r), r), scale, hn::Sub(scale, splat(d, 1)));
  return hn::CopySignToAbs(hn::Div(e, hn::Add(e, splat(d, 2))), x);
}

/// What must be added to the bits of a normal number to scale it to between 3/4 and 3/2.
template <class D, class V>
HWY_INLINE auto scaling_of(D /*d*/, V x) {
  const hn::RebindToSigned<D> di;
  return hn::And(hn::Sub(hn::Set(di, 0x3fbfffff), hn::BitCast(di, x)), hn::Set(di, -(1 << kFractionBits)));
}

template <class D, class V, class Bits>
HWY_INLINE V scaled(D d, V x, Bits scaling) {
  return hn::BitCast(d, hn::Add(hn::BitCast(hn::RebindToSigned<D>(), x), scaling));
}

/// The logarithm of the number that `scaling` has turned into 1 + r.
template <class D, class V>
HWY_INLINE V unscaled_log(D d, V r, V scaling) {
  const V near_one = hn::MulAdd(polynomial(d, kLogTail, r), hn::Mul(r, r), r);
  return hn::MulAdd(scaling, splat(d, -std::numbers::ln2 / (1 << kFractionBits)), near_one);
}

/// For positive, finite numbers.
template <class D, class V>
HWY_INLINE V log(D d, V x) {
  const auto is_subnormal = hn::Lt(x, splat(d, std::numeric_limits<float>::min()));
  const V normal = hn::IfThenElse(is_subnormal, hn::Mul(x, splat(d, 0x1p24)), x);
  const auto scaling = scaling_of(d, normal);
  const V in_all = hn::Add(hn::ConvertTo(d, scaling), hn::IfThenElseZero(is_subnormal, splat(d, 24 << kFractionBits)));
  return unscaled_log(d, hn::Sub(scaled(d, normal, scaling), splat(d, 1)), in_all);
}

/// For finite numbers above -1. The rounded 1 + x only chooses the scale, which x and 1 then get separately.
template <class D, class V>
HWY_INLINE V log1p(D d, V x) {
  const auto scaling = scaling_of(d, hn::Add(x, splat(d, 1)));
  // A scaled 1 might be subnormal.
  const V rest = hn::NegMulAdd(scaled(d, splat(d, 4), scaling), splat(d, 0.25), splat(d, 1));
  return unscaled_log(d, hn::Sub(scaled(d, x, scaling), rest), hn::ConvertTo(d, scaling));
}

}  // namespace single

template <class D>
inline constexpr bool kIsSingle = sizeof(hn::TFromD<D>) == 4;

/// Just past the logarithm of the largest number, so that it gives infinity.
template <class D>
inline constexpr double kOverflowingExponent = kIsSingle<D> ? 89 : 710;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class D, class V>
HWY_INLINE V vector_form(functors::Exp /*tag*/, D d, V x) {
  if constexpr (kIsSingle<D>) {
    return single::exp(d, x);
  } else {
    return keep_nan(x, hn::Exp(d, hn::Min(x, splat(d, kOverflowingExponent<D>))));
  }
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Expm1 /*tag*/, D d, V x) {
  const V limited = hn::Max(hn::Min(x, splat(d, kOverflowingExponent<D>)), splat(d, -60));
  // From log(2) / 2 Highway subtracts 1 from exp(x), and at first that cancellation costs over 4 ulp. So there the
  // result comes from e = expm1(x / 2), as e * e + 2 * e.
  const auto is_halved = hn::And(hn::Gt(x, splat(d, 0.34)), hn::Lt(x, splat(d, 0.68)));
  const V e = hn::Expm1(d, hn::IfThenElse(is_halved, hn::Mul(x, splat(d, 0.5)), limited));
  return keep_nan(x, hn::CopySign(hn::IfThenElse(is_halved, hn::MulAdd(e, e, hn::Add(e, e)), e), x));
}

/// `result` where the argument `y` of a logarithm is positive and finite, and the limit or NaN elsewhere.
template <class D, class V>
HWY_INLINE V with_logarithm_edges(D d, V y, V result) {
  const V low = hn::IfThenElse(hn::Eq(y, hn::Zero(d)), splat(d, -kInfinity), hn::NaN(d));
  return hn::IfThenElse(hn::Gt(y, hn::Zero(d)), hn::IfThenElse(hn::Eq(y, splat(d, kInfinity)), y, result), low);
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Log /*tag*/, D d, V x) {
  if constexpr (kIsSingle<D>) {
    return with_logarithm_edges(d, x, single::log(d, x));
  } else {
    return with_logarithm_edges(d, x, hn::Log(d, x));
  }
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Log1p /*tag*/, D d, V x) {
  if constexpr (kIsSingle<D>) {
    return with_logarithm_edges(d, hn::Add(x, splat(d, 1)), single::log1p(d, x));
  } else {
    return with_logarithm_edges(d, hn::Add(x, splat(d, 1)), hn::Log1p(d, x));
  }
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Tanh /*tag*/, D d, V x) {
  if constexpr (kIsSingle<D>) {
    return single::tanh(d, x);
  } else {
    return keep_nan(x, hn::Tanh(d, castable(x)));
  }
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Sigmoid /*tag*/, D d, V x) {
  if constexpr (kIsSingle<D>) {
    return single::sigmoid(d, x);
  } else {
    const V one = splat(d, 1);
    const V small = hn::Exp(d, hn::Neg(hn::Abs(castable(x))));
    return keep_nan(x, hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), small, one), hn::Add(one, small)));
  }
}

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
