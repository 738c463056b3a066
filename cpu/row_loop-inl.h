// Included once for each instruction set, so this guard is Highway's toggling one.
#if defined(NDOPS_CPU_ROW_LOOP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_ROW_LOOP_INL_H
#undef NDOPS_CPU_ROW_LOOP_INL_H
#else
#define NDOPS_CPU_ROW_LOOP_INL_H
#endif

#include <hwy/highway.h>

#include "ops/functors.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

template <class F>
inline constexpr int kCostOf = kIsSlow<F> ? 32 : (F::kRealOnly ? 4 : 1);

/// An output is either apart from an input or the very same elements, so no iteration depends on another.
template <class Out, class ValueAt>
HWY_INLINE void fill_row(void* out, int64_t count, const ValueAt& value_at) {
  auto* const results = static_cast<Out*>(out);
#pragma omp simd
  for (int64_t k = 0; k < count; ++k) results[k] = value_at(k);
}

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
