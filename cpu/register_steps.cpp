#include "cpu/register_steps.h"

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/register_steps.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef NDOPS_FOR_EACH_BINARY_KIND
#define NDOPS_FOR_EACH_BINARY_KIND(X) NDOPS_FOR_EACH_ARITHMETIC(X) NDOPS_FOR_EACH_COMPARISON(X)
#define NDOPS_FOR_EACH_UNARY_KIND(X) X(Neg) X(Abs) X(Sqrt)
#endif

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

// Without vectors of Highway's of a known size, the compiler's own in the row functions are faster.
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128 && !HWY_HAVE_SCALABLE

namespace hn = hwy::HWY_NAMESPACE;
using Kind = RegisterStep::Kind;

/// Of the operand in the registers, x, and the others.
template <Kind kKind, class D, class V>
HWY_INLINE V result_of(D d, V x, V y, V z) {
  if constexpr (kKind == Kind::kAdd) return hn::Add(x, y);
  if constexpr (kKind == Kind::kSubtract) return hn::Sub(x, y);
  if constexpr (kKind == Kind::kMultiply) return hn::Mul(x, y);
  if constexpr (kKind == Kind::kDivide) return hn::Div(x, y);
  if constexpr (kKind == Kind::kMaximum) return hn::IfThenElse(hn::Or(hn::Gt(x, y), hn::IsNaN(x)), x, y);
  if constexpr (kKind == Kind::kMinimum) return hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::IsNaN(x)), x, y);
  if constexpr (kKind == Kind::kEquals) return hn::VecFromMask(d, hn::Eq(x, y));
  if constexpr (kKind == Kind::kNotEquals) return hn::VecFromMask(d, hn::Not(hn::Eq(x, y)));
  if constexpr (kKind == Kind::kLess) return hn::VecFromMask(d, hn::Lt(x, y));
  if constexpr (kKind == Kind::kLessEqual) return hn::VecFromMask(d, hn::Le(x, y));
  if constexpr (kKind == Kind::kNeg) return hn::Neg(x);
  if constexpr (kKind == Kind::kAbs) return hn::Abs(x);
  if constexpr (kKind == Kind::kSqrt) return hn::Sqrt(x);
  if constexpr (kKind == Kind::kSquare) return hn::Mul(x, x);
  if constexpr (kKind == Kind::kBlend) return hn::IfThenElse(hn::MaskFromVec(x), y, z);
}

/// kCount vectors that start at one place in every row.
template <class D, int kCount>
struct Strip {
  using T = hn::TFromD<D>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(D());

  template <bool kIsNumber>
  HWY_INLINE auto read(int place, int part) const {
    const T* const row = static_cast<const T*>(rows[place]);
    return kIsNumber ? hn::Set(D(), *row) : hn::LoadU(D(), row + at + (part * kLanes));
  }

  template <Kind kKind, int kOthers, unsigned kForm>
  HWY_INLINE void apply(const RegisterStep& step) {
#pragma GCC unroll 8
    for (int part = 0; part < kCount; ++part) {
      auto x = held[part];
      auto y = x;
      auto z = x;
      if constexpr (kOthers > 0) y = read < (kForm & 1U) != 0 > (step.others[0], part);
      if constexpr (kOthers > 1) z = read < (kForm & 2U) != 0 > (step.others[1], part);
      constexpr bool kIsSwapped = kOthers == 1 && (kForm & 2U) != 0;
      held[part] = result_of<kKind>(D(), kIsSwapped ? y : x, kIsSwapped ? x : y, z);
    }
  }

  template <bool kStreams>
  HWY_INLINE void write(T* out) const {
#pragma GCC unroll 8
    for (int part = 0; part < kCount; ++part) {
      if constexpr (kStreams) {
        hn::Stream(held[part], D(), out + (part * kLanes));
      } else {
        hn::StoreU(held[part], D(), out + (part * kLanes));
      }
    }
  }

  HWY_INLINE void take(const RegisterStep& step) {
    if (step.loaded != RegisterStep::kNone) {
#pragma GCC unroll 8
      for (int part = 0; part < kCount; ++part) held[part] = read<false>(step.loaded, part);
    }
#define NDOPS_CASE(Name, others, form)             \
  case RegisterStep::code_of(Kind::k##Name, form): \
    apply<Kind::k##Name, others, form>(step);      \
    break;
#define NDOPS_CASES(Name, others) \
  NDOPS_CASE(Name, others, 0) NDOPS_CASE(Name, others, 1) NDOPS_CASE(Name, others, 2) NDOPS_CASE(Name, others, 3)
#define NDOPS_BINARY_CASES(Name) NDOPS_CASES(Name, 1)
#define NDOPS_UNARY_CASE(Name) NDOPS_CASE(Name, 0, 0)
    switch (step.code) {
      NDOPS_FOR_EACH_BINARY_KIND(NDOPS_BINARY_CASES)
      NDOPS_FOR_EACH_UNARY_KIND(NDOPS_UNARY_CASE)
      NDOPS_UNARY_CASE(Square)
      NDOPS_CASES(Blend, 2)
      default:
        __builtin_unreachable();
    }
#undef NDOPS_CASE
#undef NDOPS_CASES
#undef NDOPS_BINARY_CASES
#undef NDOPS_UNARY_CASE
    if (step.stored != RegisterStep::kNone) write<false>(static_cast<T*>(rows[step.stored]) + at);
    if (HWY_LIKELY(step.streamed == RegisterStep::kNone)) return;
    T* const out = static_cast<T*>(rows[step.streamed]) + at;
    // Streaming a part of a cache line costs more than it saves.
    if (reinterpret_cast<std::uintptr_t>(out) % 64 == 0) {
      write<(kCount > 1)>(out);
    } else {
      write<false>(out);
    }
  }

  void* const* rows;
  std::int64_t at;
  hn::Vec<D> held[kCount];
};

/// Takes whole strips from `at`, and returns where the rest begins.
template <class D, int kCount>
HWY_NOINLINE std::int64_t run_strips(std::span<const RegisterStep> steps, void* const* rows, std::int64_t at,
                                     std::int64_t count) {
  constexpr std::int64_t kWidth = kCount * Strip<D, kCount>::kLanes;
  Strip<D, kCount> strip{rows, at, {}};
  for (; strip.at + kWidth <= count; strip.at += kWidth) {
    for (const RegisterStep& step : steps) strip.take(step);
  }
  return strip.at;
}

template <class T>
void run_steps(std::span<const RegisterStep> steps, void* const* rows, std::int64_t count) {
  std::int64_t at = run_strips<hn::ScalableTag<T>, 8>(steps, rows, 0, count);
  if (at < count) at = run_strips<hn::ScalableTag<T>, 1>(steps, rows, at, count);
  if (at < count) run_strips<hn::CappedTag<T, 1>, 1>(steps, rows, at, count);
}

RegisterFunction find_function(DataType dtype) { return dtype == kFloat32 ? run_steps<float> : run_steps<double>; }

#else

RegisterFunction find_function(DataType /*dtype*/) { return nullptr; }

#endif

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(find_function);

std::optional<RegisterStep::Kind> RegisterStep::kind_of(Functor functor) {
#define NDOPS_CASE(Name) \
  case Functor::k##Name: \
    return Kind::k##Name;
  switch (functor) {
    NDOPS_FOR_EACH_BINARY_KIND(NDOPS_CASE)
    NDOPS_FOR_EACH_UNARY_KIND(NDOPS_CASE)
    default:
      return std::nullopt;
  }
#undef NDOPS_CASE
}

RegisterFunction register_function(DataType dtype) {
  static const std::array functions = {NDOPS_DISPATCH(find_function)(kFloat32),
                                       NDOPS_DISPATCH(find_function)(kFloat64)};
  return dtype == kFloat32 || dtype == kFloat64 ? functions[dtype == kFloat64 ? 1 : 0] : nullptr;
}

}  // namespace ndops::cpu
#endif
