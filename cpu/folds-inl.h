// What the folds along rows and down columns share. Included once for each instruction set.

#if defined(NDOPS_CPU_FOLDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NDOPS_CPU_FOLDS_INL_H
#undef NDOPS_CPU_FOLDS_INL_H
#else
#define NDOPS_CPU_FOLDS_INL_H
#endif

#include "cpu/vector_rows-inl.h"
#include "ops/functors.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {

template <class F>
constexpr bool kIsExtreme = std::is_same_v<F, functors::Maximum> || std::is_same_v<F, functors::Minimum>;

template <class F, class V>
HWY_INLINE V joined(V a, V b) {
  if constexpr (!kIsExtreme<F>) {
    return std::is_same_v<F, functors::Add> ? hn::Add(a, b) : hn::Mul(a, b);
  } else {
    const V extreme = std::is_same_v<F, functors::Maximum> ? hn::Max(a, b) : hn::Min(a, b);
    if constexpr (!std::is_floating_point_v<hn::TFromV<V>>) {
      return extreme;
    } else if constexpr (HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128) {
      return hn::IfThenElse(hn::IsNaN(a), a, extreme);  // these instructions give b if either is NaN
    } else {
      return hn::IfThenElse(hn::IsNaN(a), a, hn::IfThenElse(hn::IsNaN(b), b, extreme));
    }
  }
}

template <class F, class T>
void fold_columns(T* totals, const T* x, int64_t row_stride, int64_t rows, int64_t columns);

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
