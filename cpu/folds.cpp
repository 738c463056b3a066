#include "cpu/folds.h"

#include <limits>

#include "cpu/blocks.h"
#include "cpu/isa.h"
#include "ops/functors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vector_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

template <class F, class T>
constexpr T identity() {
  using Limits = std::numeric_limits<T>;
  if (std::is_same_v<F, functors::Maximum>) return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  if (std::is_same_v<F, functors::Minimum>) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return std::is_same_v<F, functors::Multiply> ? 1 : 0;
}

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

template <class F, class D, class V>
HWY_INLINE hn::TFromD<D> fold_lanes(D /*d*/, V v) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::GetLane(v);
  } else {
    const hn::Half<D> half;
    return fold_lanes<F>(half,
                         joined<F>(hn::LowerHalf(half, v), UpperHalf(half, v)));  // one-lane targets lack the name
  }
}

/// For at least a vector of elements. The last one may overlap the one before.
template <class F, class D, class T>
HWY_INLINE T fold_run(D d, const T* x, int64_t count) {
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int64_t kParts = std::max<int64_t>(32 / kLanes, 4);
  constexpr int64_t kStep = kParts * kLanes;
  auto total = hn::LoadU(d, x);
  int64_t k = kLanes;
  if (count >= kStep) {
    decltype(total) parts[kParts];
#pragma GCC unroll 32
    for (int64_t part = 0; part < kParts; ++part) parts[part] = hn::LoadU(d, x + (part * kLanes));
    for (k = kStep; k + (2 * kStep) <= count; k += 2 * kStep) {
#pragma GCC unroll 32
      for (int64_t part = 0; part < kParts; ++part) {
        const T* const from = x + k + (part * kLanes);
        parts[part] = joined<F>(parts[part], joined<F>(hn::LoadU(d, from), hn::LoadU(d, from + kStep)));
      }
    }
#pragma GCC unroll 32
    for (int64_t part = kParts - 1; part > 0; --part) parts[part / 2] = joined<F>(parts[part / 2], parts[part]);
    total = parts[0];
  }
  for (; k + kLanes <= count; k += kLanes) total = joined<F>(total, hn::LoadU(d, x + k));
  if (k < count) {
    const auto more = joined<F>(total, hn::LoadU(d, x + count - kLanes));
    total = kIsExtreme<F> ? more : hn::IfThenElse(hn::FirstN(d, k + kLanes - count), total, more);
  }
  return fold_lanes<F>(d, total);
}

template <class F, class T>
HWY_INLINE Wide<T> wide_joined(Wide<T> total, T more) {
  const hn::CappedTag<Wide<T>, 1> one;
  return hn::GetLane(joined<F>(hn::Set(one, total), hn::Set(one, more)));
}

template <class F, class T>
void fold_rows(Wide<T>* totals, const T* x, int64_t row_stride, int64_t rows, int64_t count) {
  const hn::ScalableTag<T> d;
  if (count >= lanes_of(d) && count <= kFoldedRun) {
    for (int64_t row = 0; row < rows; ++row) {
      totals[row] = wide_joined<F>(totals[row], fold_run<F>(d, x + (row * row_stride), count));
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row, x += row_stride) {
    int64_t k = 0;
    for (; count - k >= lanes_of(d); k = std::min(k + kFoldedRun, count)) {
      totals[row] = wide_joined<F>(totals[row], fold_run<F>(d, x + k, std::min(kFoldedRun, count - k)));
    }
    for (; k < count; ++k) totals[row] = wide_joined<F>(totals[row], x[k]);
  }
}

template <class F, class T>
Wide<T> fold_row(const T* x, int64_t count) {
  Wide<T> total = identity<F, T>();
  fold_rows<F>(&total, x, 0, 1, count);
  return total;
}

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

template <class F, class T>
void fold_columns(T* totals, const T* x, int64_t row_stride, int64_t rows, int64_t columns) {
  const hn::ScalableTag<T> d;
  if (columns >= lanes_of(d)) return fold_wide_columns<F>(d, totals, x, row_stride, rows, columns);
  fold_wide_columns<F>(hn::CappedTag<T, 1>(), totals, x, row_stride, rows, columns);
}

template <class F, class T>
Wide<T> combine(Wide<T> a, Wide<T> b) {
  return F::apply(a, b);
}

template <class F, class T>
void merge(Wide<T>* totals, const T* more, int64_t count) {
#pragma omp simd
  for (int64_t k = 0; k < count; ++k) totals[k] = F::template apply<Wide<T>>(totals[k], more[k]);
}

template <class F, class T>
constexpr Folds<T> kFolds = {identity<F, T>(),   fold_row<F, T>, fold_rows<F, T>,
                             fold_columns<F, T>, combine<F, T>,  merge<F, T>};

const void* find_folds(ReduceMode mode, DataType dtype) {
  return visit_compute_type(dtype, [&]<class T>() -> const void* {
    if (mode == ReduceMode::kMax) return &kFolds<functors::Maximum, T>;
    if (mode == ReduceMode::kMin) return &kFolds<functors::Minimum, T>;
    return mode == ReduceMode::kProduct ? &kFolds<functors::Multiply, T> : &kFolds<functors::Add, T>;
  });
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(find_folds);

template <class T>
const Folds<T>& folds_for(ReduceMode mode) {
  return *static_cast<const Folds<T>*>(NDOPS_DISPATCH(find_folds)(mode, data_type_of<T>()));
}

template const Folds<float>& folds_for(ReduceMode);
template const Folds<double>& folds_for(ReduceMode);
template const Folds<std::int32_t>& folds_for(ReduceMode);
template const Folds<std::int64_t>& folds_for(ReduceMode);
template const Folds<std::uint64_t>& folds_for(ReduceMode);

}  // namespace ndops::cpu
#endif
