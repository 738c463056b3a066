// Vector forms of the sine, cosine and error functions, and of the activations built on gates. Highway lacks erf,
// and its sine is wrong for large angles. Included once for each instruction set.

#if defined(NDOPS_CPU_VECTOR_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_VECTOR_FUNCTIONS_INL_H
#undef NDOPS_CPU_VECTOR_FUNCTIONS_INL_H
#else
#define NDOPS_CPU_VECTOR_FUNCTIONS_INL_H
#endif

#include <array>
#include <numbers>

#include "cpu/normal_tail.h"
#include "cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

template <class D, class V>
HWY_INLINE V gated(D d, V x, V weight) {
  return hn::IfThenElse(hn::Eq(weight, hn::Zero(d)), hn::CopySignToAbs(weight, x), hn::Mul(x, weight));
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Silu /*tag*/, D d, V x) {
  return gated(d, x, vector_form(functors::Sigmoid(), d, x));
}

template <class D, class V>
HWY_INLINE V vector_form(functors::GeluTanh /*tag*/, D d, V x) {
  const V factor = hn::MulAdd(hn::Mul(x, x), splat(d, functors::kGeluCubic), splat(d, functors::kGeluLinear));
  return gated(d, x, vector_form(functors::Sigmoid(), d, hn::Mul(x, factor)));
}

// The rest needs products that aren't rounded.
#if HWY_NATIVE_FMA

/// Polynomials have their highest power first. The two for the error function interpolate at Chebyshev nodes.
template <class T>
struct Constants;

template <>
struct Constants<float> {
  static constexpr std::array kHalfPi = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
  static constexpr double kLargestAngle = 0x1p20;
  static constexpr int kTaylorTerms = 5;
  /// erf(x) / x - 1 in x * x, from 0 to 1.
  static constexpr std::array kErf = {7.875875e-05, -0.00080168643, 0.0051890872, -0.026854211,
                                      0.11283594,   -0.37612626,    0.12837917};
  /// (1 + 2x) * exp(x * x) * erfc(x) - 1 in x / (x + kPivot) - 1 / 2, from x = 0 to kErfcVanishes.
  static constexpr std::array kErfc = {0.02878597,  -0.18418941, -0.31992555, 0.16272078,  0.5526343, -0.25743854,
                                       -0.86726815, 1.3124269,   -0.66412574, -0.18552782, 0.2769784};
  static constexpr double kPivot = 2;
  static constexpr double kErfcVanishes = 10.6;
  static constexpr double kErfSaturates = 4;
};

template <>
struct Constants<double> {
  static constexpr std::array kHalfPi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
  static constexpr double kLargestAngle = 0x1p30;
  static constexpr int kTaylorTerms = 8;
  static constexpr std::array kErf = {-7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07,
                                      1.6447424703317362e-06, -1.492473690741966e-05, 0.00012055294904839707,
                                      -0.0008548325975389692, 0.0052239776071164225,  -0.02686617064323777,
                                      0.11283791670945006,    -0.37612638903183543,   0.12837916709551256};
  static constexpr std::array kErfc = {
      -0.00789475040968826, -0.029088826653152947, -0.008148329336530435, 0.06071016746814143, 0.016541107859090635,
      -0.10951594607520096, 0.019714716281121734,  0.18736806069628545,   -0.1839011712647454, -0.1999107307079853,
      0.6169481508887702,   -0.4080753176477897,   -0.7759598685572436,   2.576368518289785,   -4.146619920309874,
      4.757441991869832,    -4.245143411913886,    2.9994507198999263,    -1.6166250565818836, 0.5447764340378775,
      0.06151860841048398,  -0.2792422336811257,   0.2329951186255525};
  static constexpr double kPivot = 4;
  static constexpr double kErfcVanishes = 27.5;
  static constexpr double kErfSaturates = 6;
};

template <class D>
using ConstantsOf = Constants<hn::TFromD<D>>;

/// -1 / first!, 1 / (first + 2)!, ..., in the order of a polynomial.
template <int kCount>
constexpr std::array<double, kCount> taylor_series(int first) {
  std::array<double, kCount> coefficients{};
  double term = 1;
  for (int k = 0; k < kCount; ++k) {
    term /= -(first + (2 * k)) * (first + (2 * k) - 1);
    coefficients[kCount - 1 - k] = term;
  }
  return coefficients;
}

template <class F, class T>
HWY_NOINLINE void mend_large_angles(const T* angles, T* results, std::size_t count) {
  for (std::size_t k = 0; k < count; ++k) {
    if (std::fabs(angles[k]) > Constants<T>::kLargestAngle) results[k] = F::apply(angles[k]);
  }
}

/// F is Sin or Cos.
template <class F, class D, class V>
HWY_INLINE V sinusoid(D d, V x) {
  using T = hn::TFromD<D>;
  constexpr auto kSine = taylor_series<Constants<T>::kTaylorTerms>(3);
  constexpr auto kCosine = taylor_series<Constants<T>::kTaylorTerms>(2);
  constexpr bool kIsSine = std::is_same_v<F, functors::Sin>;
  const hn::RebindToUnsigned<D> du;
  const V size = hn::Abs(x);
  // Adding this leaves the nearest whole number in the lowest bits.
  const V rounder = splat(d, 1.5 / std::numeric_limits<T>::epsilon());
  const V shifted = hn::MulAdd(size, splat(d, 2 / std::numbers::pi), rounder);
  const V quarters = hn::Sub(shifted, rounder);
  V r = size;
#pragma GCC unroll 3
  for (const double part : Constants<T>::kHalfPi) r = hn::NegMulAdd(quarters, splat(d, part), r);
  const V r2 = hn::Mul(r, r);
  const V sine = hn::MulAdd(hn::Mul(r, r2), polynomial(d, kSine, r2), r);
  const V cosine = hn::MulAdd(r2, polynomial(d, kCosine, r2), splat(d, 1));

  const auto quadrant = hn::Add(hn::BitCast(du, shifted), hn::Set(du, kIsSine ? 0 : 1));
  const V flip = hn::BitCast(d, hn::ShiftLeft<(8 * sizeof(T)) - 2>(quadrant));
  const V value = hn::IfThenElse(hn::RebindMask(d, hn::TestBit(quadrant, hn::Set(du, 1))), cosine, sine);
  const V result = hn::Xor(value, hn::And(hn::SignBit(d), kIsSine ? hn::Xor(flip, x) : flip));
  if (HWY_LIKELY(hn::AllFalse(d, hn::Gt(size, splat(d, Constants<T>::kLargestAngle))))) return result;

  HWY_ALIGN T angles[hn::MaxLanes(d)];
  HWY_ALIGN T results[hn::MaxLanes(d)];
  hn::Store(x, d, angles);
  hn::Store(result, d, results);
  mend_large_angles<F>(angles, results, hn::Lanes(d));
  return hn::Load(d, results);
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Sin /*tag*/, D d, V x) {
  return sinusoid<functors::Sin>(d, x);
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Cos /*tag*/, D d, V x) {
  return sinusoid<functors::Cos>(d, x);
}

/// factor * erfc(x), for x from 0 to kErfcVanishes. Any error in the square of x is magnified, so the caller gives
/// that as the exact product a * b.
template <class D, class V>
HWY_INLINE V scaled_erfc(D d, V x, V a, V b, V factor) {
  const V mapped = hn::Sub(hn::Div(x, hn::Add(x, splat(d, ConstantsOf<D>::kPivot))), splat(d, 0.5));
  const V excess = polynomial(d, ConstantsOf<D>::kErfc, mapped);
  const V square = hn::Mul(a, b);
  const V lost = hn::NegMulAdd(a, b, square);
  const V mended = hn::MulAdd(lost, excess, hn::Add(excess, lost));
  // (1 + mended) / (1 + 2x), corrected by its residual so that neither sum's rounding counts.
  const V one = splat(d, 1);
  const V twice = hn::Add(x, x);
  const V inverse = hn::Div(one, hn::Add(twice, one));
  const V rough = hn::MulAdd(mended, inverse, inverse);
  const V residual = hn::Add(hn::Sub(hn::NegMulAdd(twice, rough, one), rough), mended);
  return hn::Mul(hn::Mul(hn::MulAdd(residual, inverse, rough), factor),
                 vector_form(functors::Exp(), d, hn::Neg(square)));
}

template <class D, class V>
HWY_INLINE V erf_near_zero(D d, V x) {
  return hn::MulAdd(polynomial(d, ConstantsOf<D>::kErf, hn::Mul(x, x)), x, x);
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Erf /*tag*/, D d, V x) {
  const V one = splat(d, 1);
  const V size = hn::Min(hn::Abs(x), splat(d, ConstantsOf<D>::kErfSaturates));
  V far;
  if constexpr (kIsSingle<D>) {
    // Beside 1, erfc needs few digits. These are minimax fits of its binary logarithm from 1 to 4, weighted by erfc,
    // and of 2^r for |r| <= 1/2.
    constexpr std::array kLogErfc = {0.00023287849, -0.00391000276, 0.0301765464,   -0.146057546,
                                     -0.923659801,  -1.62428427,    -0.000914526929};
    constexpr std::array kPowerOfTwo = {0.0013269406, 0.00967129413, 0.0555071123, 0.240222469, 0.693147004, 1.0};
    const V power = polynomial(d, kLogErfc, size);
    const V rounder = splat(d, single::kRounder + single::kExponentBias);
    const V exponent = hn::Add(power, rounder);
    far = hn::NegMulAdd(polynomial(d, kPowerOfTwo, hn::Sub(power, hn::Sub(exponent, rounder))),
                        single::shifted_left<single::kFractionBits>(d, exponent), one);
  } else {
    far = hn::Sub(one, scaled_erfc(d, size, size, size, one));
  }
  return hn::IfThenElse(hn::Gt(hn::Abs(x), one), hn::CopySignToAbs(far, x), erf_near_zero(d, x));
}

template <class D, class V>
HWY_INLINE V vector_form(functors::Erfc /*tag*/, D d, V x) {
  const V one = splat(d, 1);
  const V size = hn::Min(hn::Abs(x), splat(d, ConstantsOf<D>::kErfcVanishes));
  const V tail = scaled_erfc(d, size, size, size, one);
  const V far = hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Sub(splat(d, 2), tail), tail);
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(d, 0.625)), far, hn::Sub(one, erf_near_zero(d, x)));
}

/// 2^64 * s * Phi(-s) for a float32 s from 0 to 14.5, where the rest vanishes. Transformers spend enough of their time
/// here for a form with one division and a bare exponential. The factor keeps the power of two normal.
template <class D, class V>
HWY_INLINE V magnified_gelu_tail(D d, V s) {
  // (s + 2.5) * Phi(-s) * exp(s * s / 2) in s / (s + 2.5) - 1 / 2, and (exp(r) - 1 - r) / r^2, both of least error.
  constexpr std::array kRatio = {-0.08836632, -0.08346683, 0.09027228, 0.16273591,  -0.051553834,
                                 -0.2623039,  0.07390305,  0.5279522,  -0.86738425, 0.70665663};
  constexpr std::array kExp = {0.0013819825, 0.008368687, 0.041668277, 0.16666521, 0.49999994};
  constexpr double kShortLn2 = 0x1.62ep-1;  // its products with n are exact
  const V mapped = hn::Div(s, hn::Add(s, splat(d, 2.5)));
  const V ratio = hn::Mul(mapped, polynomial(d, kRatio, hn::Sub(mapped, splat(d, 0.5))));
  const V half = hn::Mul(s, splat(d, -0.5));
  // Adding this leaves the nearest whole number, as a biased exponent, in the lowest bits.
  const V rounder = splat(d, 0x1.8p23 + 127 + 64);
  const V rounded = hn::MulAdd(hn::Mul(half, s), splat(d, std::numbers::log2e), rounder);
  const V n = hn::Sub(rounded, rounder);
  // The square isn't rounded before its large part has cancelled.
  const V rough = hn::MulAdd(half, s, hn::Mul(n, splat(d, -kShortLn2)));
  const V r = hn::MulAdd(n, splat(d, kShortLn2 - std::numbers::ln2), rough);
  const V excess = hn::MulAdd(hn::Mul(polynomial(d, kExp, r), r), r, r);
  const V scale = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
  return hn::Mul(hn::MulAdd(ratio, excess, ratio), scale);
}

/// x * Phi(x) is max(x, 0) - |x| * Phi(-|x|).
template <class D, class V>
HWY_INLINE V gelu_by_exponential(D d, V x) {
  const V positive = hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x);
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    const V tail = magnified_gelu_tail(d, hn::Min(hn::Abs(x), splat(d, 14.5)));
    return hn::CopySign(hn::NegMulAdd(tail, splat(d, 0x1p-64), positive), x);
  } else {
    const V size = hn::Min(hn::Abs(x), splat(d, ConstantsOf<D>::kErfcVanishes * std::numbers::sqrt2));
    const V half = hn::Mul(size, splat(d, 0.5));
    const V tail = scaled_erfc(d, hn::Mul(half, splat(d, std::numbers::sqrt2)), size, half, half);
    return hn::CopySign(hn::Sub(positive, tail), x);
  }
}

#if HWY_TARGET == HWY_AVX3
/// AVX-512 looks up 32 coefficients in one instruction, which spares all but far negative numbers the exponential.
HWY_INLINE hn::Vec512<float> gelu_by_pieces(hn::Full512<float> d, hn::Vec512<float> x) {
  using V = hn::Vec512<float>;
  const V size = hn::Min(hn::Abs(x), splat(d, kNormalTailEnd));
  const V rounder = splat(d, single::kRounder / 4);
  const V piece = hn::Add(size, rounder);
  const auto coefficient = [&](const float* row) HWY_ATTR {
    return V{_mm512_permutex2var_ps(hn::Load(d, row).raw, _mm512_castps_si512(piece.raw), hn::Load(d, row + 16).raw)};
  };
  const V offset = hn::Sub(hn::Sub(size, hn::Sub(piece, rounder)), splat(d, 0.125));
  V tail = coefficient(kNormalTail[0]);
#pragma GCC unroll 8
  for (std::size_t k = 1; k < std::size(kNormalTail); ++k) tail = hn::MulAdd(tail, offset, coefficient(kNormalTail[k]));
  const V near = hn::Mul(x, hn::IfThenElse(hn::Gt(x, hn::Zero(d)), hn::Sub(splat(d, 1), tail), tail));
  const auto is_far = hn::Lt(x, splat(d, -kNormalTailEnd));
  return HWY_LIKELY(hn::AllFalse(d, is_far)) ? near : hn::IfThenElse(is_far, gelu_by_exponential(d, x), near);
}
#endif

template <class D, class V>
HWY_INLINE V vector_form(functors::GeluErf /*tag*/, D d, V x) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kIsSingle<D>) return gelu_by_pieces(d, x);
#endif
  return gelu_by_exponential(d, x);
}

#endif

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
