#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ops/compute_type.h"

// What each elementwise primitive does to one element, for every back end. T is a compute type: float, double,
// int32, int64 or uint64. Integers wrap and never trap.

namespace ndops::functors {

template <class T>
inline constexpr bool kIsReal = std::is_floating_point_v<T>;

/// The type in which T's arithmetic is free of undefined overflow.
template <class T>
using Wrapping = typename std::conditional_t<kIsReal<T>, std::type_identity<T>, std::make_unsigned<T>>::type;

template <class T>
NDOPS_HOST_DEVICE bool is_negative(T x) {
  if constexpr (std::is_unsigned_v<T>) {
    return false;
  } else {
    return x < 0;
  }
}

template <class T>
NDOPS_HOST_DEVICE bool is_nan(T x) {
  return kIsReal<T> && x != x;  // NOLINT(misc-redundant-expression)
}

/// The C library's `lgamma` also writes the sign to a global, which threads would race for.
NDOPS_HOST_DEVICE inline double log_gamma(double x) {
#ifdef __CUDA_ARCH__
  return ::lgamma(x);
#else
  int sign = 0;
  return ::lgamma_r(x, &sign);
#endif
}

template <class T>
NDOPS_HOST_DEVICE bool is_shift_within_width(T count) {
  return static_cast<Wrapping<T>>(count) < 8 * sizeof(T);
}

/// x times a weight between 0 and 1 that vanishes faster than x grows, so that -infinity gives 0.
template <class T>
NDOPS_HOST_DEVICE T gated(T x, T weight) {
  return weight == 0 ? std::copysign(T(0), x) : x * weight;
}

/// The tanh form of GELU is x * sigmoid(x * (kGeluLinear + kGeluCubic * x * x)).
inline constexpr double kGeluLinear = 1.5957691216057308;  // 2 * sqrt(2 / pi)
inline constexpr double kGeluCubic = 0.044715 * kGeluLinear;

/// What a functor computes on. For one of reals, integers are converted to float first.
enum class Domain : std::uint8_t { kAll, kReals, kIntegers };

/// `op` is the primitive's name.
#define NDOPS_FUNCTOR(Name, op, arity, domain, parameters, ...)               \
  struct Name {                                                               \
    static constexpr const char* kOp = op;                                    \
    static constexpr int kArity = arity;                                      \
    static constexpr bool kRealOnly = Domain::domain == Domain::kReals;       \
    static constexpr bool kIntegerOnly = Domain::domain == Domain::kIntegers; \
    template <class T>                                                        \
    NDOPS_HOST_DEVICE static auto apply parameters {                          \
      __VA_ARGS__                                                             \
    }                                                                         \
  }
#define NDOPS_UNARY(Name, op, ...) NDOPS_FUNCTOR(Name, op, 1, kAll, (T x), __VA_ARGS__)
#define NDOPS_REAL_UNARY(Name, op, ...) NDOPS_FUNCTOR(Name, op, 1, kReals, (T x), __VA_ARGS__)
#define NDOPS_BINARY(Name, op, ...) NDOPS_FUNCTOR(Name, op, 2, kAll, (T x, T y), __VA_ARGS__)
#define NDOPS_BITWISE(Name, op, ...) NDOPS_FUNCTOR(Name, op, 2, kIntegers, (T x, T y), __VA_ARGS__)

// clang-format off
NDOPS_UNARY(Neg, "neg", return static_cast<T>(-static_cast<Wrapping<T>>(x)););
NDOPS_UNARY(Abs, "abs",
  if constexpr (kIsReal<T>) return std::fabs(x);
  else return is_negative(x) ? Neg::apply(x) : x;);
NDOPS_UNARY(Sign, "sign", return x > 0 ? T(1) : (is_negative(x) ? static_cast<T>(-1) : x););
NDOPS_UNARY(Floor, "Floor", if constexpr (kIsReal<T>) return std::floor(x); else return x;);
NDOPS_UNARY(Ceil, "ceil", if constexpr (kIsReal<T>) return std::ceil(x); else return x;);
NDOPS_UNARY(Rint, "rint", if constexpr (kIsReal<T>) return std::nearbyint(x); else return x;);
NDOPS_UNARY(Round, "round", if constexpr (kIsReal<T>) return std::round(x); else return x;);
NDOPS_REAL_UNARY(Sqrt, "sqrt", return std::sqrt(x););
NDOPS_REAL_UNARY(Exp, "exp", return std::exp(x););
NDOPS_REAL_UNARY(Expm1, "expm1", return std::expm1(x););
NDOPS_REAL_UNARY(Log, "log", return std::log(x););
NDOPS_REAL_UNARY(Log1p, "Log1p", return std::log1p(x););
NDOPS_REAL_UNARY(Tanh, "tanh", return std::tanh(x););
NDOPS_REAL_UNARY(Sigmoid, "sigmoid",
  const T small = std::exp(-std::fabs(x));
  return (x < 0 ? small : T(1)) / (1 + small););
NDOPS_REAL_UNARY(Sin, "sin", return std::sin(x););
NDOPS_REAL_UNARY(Cos, "cos", return std::cos(x););
NDOPS_REAL_UNARY(Erf, "erf", return std::erf(x););
NDOPS_REAL_UNARY(Erfc, "erfc", return std::erfc(x););
NDOPS_REAL_UNARY(Silu, "silu", return gated(x, Sigmoid::apply(x)););
NDOPS_REAL_UNARY(GeluErf, "gelu_erf", return gated(x, std::erfc(x * T(-0.7071067811865476)) / 2););
NDOPS_REAL_UNARY(GeluTanh, "gelu_tanh",
  return gated(x, Sigmoid::apply(x * (T(kGeluLinear) + (T(kGeluCubic) * x * x)))););
NDOPS_REAL_UNARY(Tan, "tan", return std::tan(x););
NDOPS_REAL_UNARY(Asin, "asin", return std::asin(x););
NDOPS_REAL_UNARY(Acos, "acos", return std::acos(x););
NDOPS_REAL_UNARY(Atan, "atan", return std::atan(x););
NDOPS_REAL_UNARY(Sinh, "sinh", return std::sinh(x););
NDOPS_REAL_UNARY(Cosh, "cosh", return std::cosh(x););
NDOPS_REAL_UNARY(Asinh, "asinh", return std::asinh(x););
NDOPS_REAL_UNARY(Acosh, "acosh", return std::acosh(x););
NDOPS_REAL_UNARY(Atanh, "atanh", return std::atanh(x););
NDOPS_REAL_UNARY(Lgamma, "lgamma", return static_cast<T>(log_gamma(x)););

NDOPS_BINARY(Add, "add", return static_cast<T>(static_cast<Wrapping<T>>(x) + static_cast<Wrapping<T>>(y)););
NDOPS_BINARY(Subtract, "subtract", return static_cast<T>(static_cast<Wrapping<T>>(x) - static_cast<Wrapping<T>>(y)););
NDOPS_BINARY(Multiply, "multiply", return static_cast<T>(static_cast<Wrapping<T>>(x) * static_cast<Wrapping<T>>(y)););
NDOPS_BINARY(Divide, "divide",
  if constexpr (!kIsReal<T>) {
    if (y == 0) return T(0);
    if (std::is_signed_v<T> && y == static_cast<T>(-1)) return Neg::apply(x);
  }
  return static_cast<T>(x / y););
NDOPS_BINARY(Mod, "mod",
  T rest = 0;
  if constexpr (kIsReal<T>) {
    rest = std::fmod(x, y);
    if (rest == 0) return std::copysign(T(0), y);
  } else if (y != 0 && !(std::is_signed_v<T> && y == static_cast<T>(-1))) {
    rest = x % y;
  }
  return rest != 0 && is_negative(rest) != is_negative(y) ? static_cast<T>(rest + y) : rest;);
NDOPS_BINARY(FloorDiv, "floordiv",
  if constexpr (kIsReal<T>) {
    // floor(x / y) is one too high where the quotient rounds up to a whole number, as 1 / 0.1 does.
    if (y == 0) return x / y;
    const T rest = std::fmod(x, y);
    const T whole = std::nearbyint((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0) ? T(1) : T(0));
    return whole == 0 ? std::copysign(T(0), x / y) : whole;
  } else {
    const T quotient = Divide::apply(x, y);
    return static_cast<T>(quotient - (Mod::apply(x, y) != 0 && is_negative(x) != is_negative(y) ? 1 : 0));
  });
NDOPS_BINARY(Fmod, "fmod",
  if constexpr (kIsReal<T>) return std::fmod(x, y);
  else return y == 0 ? T(0) : Subtract::apply(x, Multiply::apply(Divide::apply(x, y), y)););
NDOPS_BINARY(Remainder, "remainder",
  if constexpr (kIsReal<T>) {
    return std::remainder(x, y);
  } else {
    const T rest = Fmod::apply(x, y);
    const auto below = static_cast<Wrapping<T>>(Abs::apply(rest));
    const Wrapping<T> above = static_cast<Wrapping<T>>(Abs::apply(y)) - below;
    if (below < above || (below == above && Divide::apply(x, y) % 2 == 0)) return rest;
    return static_cast<T>(is_negative(rest) ? above : -above);
  });
NDOPS_FUNCTOR(Atan2, "tf_atan2", 2, kReals, (T y, T x), return std::atan2(y, x););
NDOPS_BINARY(Pow, "Pow",
  if constexpr (kIsReal<T>) {
    return static_cast<T>(std::pow(x, y));
  } else {
    // A negative power of an integer truncates to 0, unless that is 1 or -1.
    if (is_negative(y) && Abs::apply(x) != 1) return T(0);
    T result = 1;
    for (auto bits = static_cast<Wrapping<T>>(y); bits != 0; bits >>= 1U) {
      if ((bits & 1U) != 0) result = Multiply::apply(result, x);
      x = Multiply::apply(x, x);
    }
    return result;
  });
NDOPS_BINARY(Maximum, "maximum", return x > y || is_nan(x) ? x : y;);
NDOPS_BINARY(Minimum, "minimum", return x < y || is_nan(x) ? x : y;);
NDOPS_BINARY(Equals, "equals", return x == y;);
NDOPS_BINARY(NotEquals, "not_equals", return x != y;);
NDOPS_BINARY(Less, "less", return x < y;);
NDOPS_BINARY(LessEqual, "less_equal", return x <= y;);

// A narrow integer arrives extended by its sign or by zeros, and is cut down again, so these suit every width.
NDOPS_BITWISE(BitAnd, "bitwise_and", return x & y;);
NDOPS_BITWISE(BitOr, "bitwise_or", return x | y;);
NDOPS_BITWISE(BitXor, "bitwise_xor", return x ^ y;);
NDOPS_BITWISE(ShiftLeft, "shift_bits",
  return is_shift_within_width(y) ? static_cast<T>(static_cast<Wrapping<T>>(x) << y) : T(0););
NDOPS_BITWISE(ShiftRight, "rshift_bits",
  return is_shift_within_width(y) ? x >> y : static_cast<T>(is_negative(x) ? -1 : 0););
NDOPS_FUNCTOR(BitCount, "bitwise_count", 1, kIntegers, (T x),
  // Sums of ever wider fields, which vectorise where a processor's own instruction doesn't.
  constexpr auto kOnes = ~Wrapping<T>(0);
  auto bits = static_cast<Wrapping<T>>(Abs::apply(x));
  bits -= (bits >> 1U) & (kOnes / 3);
  bits = (bits & (kOnes / 5)) + ((bits >> 2U) & (kOnes / 5));
  bits = (bits + (bits >> 4U)) & (kOnes / 17);
  return static_cast<T>((bits * (kOnes / 255)) >> (8 * (sizeof(T) - 1))););
// clang-format on

#undef NDOPS_FUNCTOR
#undef NDOPS_UNARY
#undef NDOPS_REAL_UNARY
#undef NDOPS_BINARY
#undef NDOPS_BITWISE

}  // namespace ndops::functors

namespace ndops {

// clang-format off
// X(name) for each functor of a group. The CUDA kernels of each group are in a file of their own.
#define NDOPS_FOR_EACH_SIMPLE_UNARY(X) X(Neg) X(Abs) X(Sign) X(Floor) X(Ceil) X(Rint) X(Round)
#define NDOPS_FOR_EACH_COMMON_FUNCTION(X) \
  X(Sqrt) X(Exp) X(Expm1) X(Log) X(Log1p) X(Tanh) X(Sigmoid) X(Sin) X(Cos) X(Erf) X(Erfc) X(Silu) X(GeluErf) X(GeluTanh)
#define NDOPS_FOR_EACH_ARITHMETIC(X) X(Add) X(Subtract) X(Multiply) X(Divide) X(Maximum) X(Minimum)
#define NDOPS_FOR_EACH_COMPARISON(X) X(Equals) X(NotEquals) X(Less) X(LessEqual)
#define NDOPS_FOR_EACH_BITWISE(X) X(BitAnd) X(BitOr) X(BitXor) X(ShiftLeft) X(ShiftRight) X(BitCount)
#define NDOPS_FOR_EACH_SLOW_FUNCTOR(X)                                                 \
  X(Tan) X(Asin) X(Acos) X(Atan) X(Sinh) X(Cosh) X(Asinh) X(Acosh) X(Atanh) X(Lgamma) \
  X(Mod) X(FloorDiv) X(Fmod) X(Remainder) X(Atan2) X(Pow)

/// X(name) for every functor that is the whole of a primitive.
#define NDOPS_FOR_EACH_FUNCTOR(X)                                                               \
  NDOPS_FOR_EACH_SIMPLE_UNARY(X) NDOPS_FOR_EACH_COMMON_FUNCTION(X) NDOPS_FOR_EACH_ARITHMETIC(X) \
  NDOPS_FOR_EACH_COMPARISON(X) NDOPS_FOR_EACH_BITWISE(X) NDOPS_FOR_EACH_SLOW_FUNCTOR(X)
// clang-format on

enum class Functor : std::uint8_t {
#define NDOPS_ENUMERATE(Name) k##Name,
  NDOPS_FOR_EACH_FUNCTOR(NDOPS_ENUMERATE)
#undef NDOPS_ENUMERATE
};

/// Whether a functor takes so long that how its elements are loaded doesn't matter.
template <class F>
inline constexpr bool kIsSlow = false;
#define NDOPS_MARK_SLOW(Name) \
  template <>                 \
  inline constexpr bool kIsSlow<functors::Name> = true;
NDOPS_FOR_EACH_SLOW_FUNCTOR(NDOPS_MARK_SLOW)
#undef NDOPS_MARK_SLOW

/// Calls `body.operator()<T>()` with the compute type in which the functor works on operands of that common type.
template <class F, class Body>
decltype(auto) visit_functor_type(DataType dtype, const Body& body) {
  if constexpr (F::kRealOnly) {
    return visit_real_type(dtype, body);
  } else if constexpr (F::kIntegerOnly) {
    if (compute_type(dtype) == kInt32) return body.template operator()<std::int32_t>();
    return dtype == kUInt64 ? body.template operator()<std::uint64_t>() : body.template operator()<std::int64_t>();
  } else {
    return visit_compute_type(compute_type(dtype), body);
  }
}

}  // namespace ndops
