// Folds rows into one row. It is apart from folds.cpp because together they take too long to compile.

#include "cpu/folds.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/column_folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/folds-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

template <class F, class D, class T>
HWY_INLINE void fold_wide_columns(D d, T* totals, const T* x, int64_t row_stride, int64_t rows, int64_t columns) {
  const auto at = [&](int64_t row, int64_t k) HWY_ATTR { return hn::LoadU(d, x + (row * row_stride) + k); };
  const auto four = [&](int64_t row, int64_t k) HWY_ATTR {
    return joined<F>(joined<F>(at(row, k), at(row + 1, k)), joined<F>(at(row + 2, k), at(row + 3, k)));
  };
  const auto add = [&](const auto& more) HWY_ATTR {
    write_row(d, totals, columns, false,
              [&](int64_t k) HWY_ATTR { return joined<F>(hn::LoadU(d, totals + k), more(k)); });
  };
  for (; rows >= 8; rows -= 8, x += 8 * row_stride)
    add([&](int64_t k) HWY_ATTR { return joined<F>(four(0, k), four(4, k)); });
  for (; rows >= 2; rows -= 2, x += 2 * row_stride)
    add([&](int64_t k) HWY_ATTR { return joined<F>(at(0, k), at(1, k)); });
  if (rows > 0) add([&](int64_t k) HWY_ATTR { return at(0, k); });
}

}  // namespace

template <class F, class T>
void fold_columns(T* totals, const T* x, int64_t row_stride, int64_t rows, int64_t columns) {
  const hn::ScalableTag<T> d;
  if (columns >= lanes_of(d)) return fold_wide_columns<F>(d, totals, x, row_stride, rows, columns);
  fold_wide_columns<F>(hn::CappedTag<T, 1>(), totals, x, row_stride, rows, columns);
}

#define NDOPS_FOLD(F, T) template void fold_columns<functors::F, T>(T*, const T*, int64_t, int64_t, int64_t);
#define NDOPS_FOLDS(T) NDOPS_FOLD(Add, T) NDOPS_FOLD(Multiply, T) NDOPS_FOLD(Maximum, T) NDOPS_FOLD(Minimum, T)
NDOPS_FOLDS(float)
NDOPS_FOLDS(double)
NDOPS_FOLDS(std::int32_t)
NDOPS_FOLDS(std::int64_t)
NDOPS_FOLDS(std::uint64_t)
#undef NDOPS_FOLDS
#undef NDOPS_FOLD

}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
