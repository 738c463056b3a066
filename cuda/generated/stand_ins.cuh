#pragma once

// NVRTC has no standard library. This is as much of it, and of error.h, as the functors and element types use.

namespace std {

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;

template <class T>
struct type_identity {
  using type = T;
};

template <bool kCondition, class Then, class Else>
struct conditional : type_identity<Then> {};
template <class Then, class Else>
struct conditional<false, Then, Else> : type_identity<Else> {};
template <bool kCondition, class Then, class Else>
using conditional_t = typename conditional<kCondition, Then, Else>::type;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;

// These are asked about element types only.
template <class T>
inline constexpr bool is_class_v = __is_class(T);
template <class T>
inline constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;
template <class T>
inline constexpr bool is_integral_v = !is_class_v<T> && !is_floating_point_v<T>;
template <class T>
inline constexpr bool is_unsigned_v = is_same_v<T, bool> || is_same_v<T, uint8_t> || is_same_v<T, uint16_t> ||
                                      is_same_v<T, uint32_t> || is_same_v<T, uint64_t>;
template <class T>
inline constexpr bool is_signed_v = !is_class_v<T> && !is_unsigned_v<T>;
template <class T>
struct make_unsigned : conditional<sizeof(T) == 8, uint64_t, uint32_t> {
  static_assert(sizeof(T) >= 4, "only compute types are made unsigned");
};

template <class T, int kSize>
struct array {
  T elements[kSize];
};
template <class T, class... Others>
array(T, Others...) -> array<T, 1 + sizeof...(Others)>;

class string_view;

using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::ceil, ::copysign, ::cos, ::cosh, ::erf, ::erfc,
    ::exp, ::expm1, ::fabs, ::floor, ::fmod, ::log, ::log1p, ::nearbyint, ::pow, ::remainder, ::round, ::sin, ::sinh,
    ::sqrt, ::tan, ::tanh;

}  // namespace std

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts);
