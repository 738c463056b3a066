#include "cpu/folds.h"

#include <limits>

#include "cpu/blocks.h"
#include "cpu/isa.h"
#include "ops/functors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/folds-inl.h"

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

/// Memory delivers more when it is read in several places at once.
constexpr int kStreams = 4;

/// Folds each of kRuns runs that lie `stride` apart. They have at least a vector of elements, and their last vector may
/// overlap the one before.
template <class F, int kRuns, class D, class T>
HWY_INLINE std::array<T, kRuns> fold_runs(D d, const T* x, int64_t stride, int64_t count) {
  constexpr int64_t kLanes = hn::MaxLanes(d);
  // Many parts keep a floating sum accurate on a target of one lane. Other folds would only be slow to compile.
  constexpr int kMostParts = std::is_same_v<F, functors::Add> && std::is_floating_point_v<T> ? 32 : 4;
  constexpr int kParts = std::clamp<int>((kRuns == 1 ? 128 : 64) / sizeof(T) / kLanes, 1, kMostParts);
  constexpr int64_t kStep = kParts * kLanes;
  const auto at = [&](int run, int64_t k) HWY_ATTR { return hn::LoadU(d, x + (run * stride) + k); };
  hn::Vec<D> totals[kRuns];
  int64_t k = kLanes;
  if (count >= kStep) {
    hn::Vec<D> parts[kRuns * kParts];
#pragma GCC unroll 64
    for (int part = 0; part < kRuns * kParts; ++part) parts[part] = at(part / kParts, part % kParts * kLanes);
    for (k = kStep; k + (2 * kStep) <= count; k += 2 * kStep) {
#pragma GCC unroll 64
      for (int part = 0; part < kRuns * kParts; ++part) {
        const int64_t first = k + (part % kParts * kLanes);
        parts[part] = joined<F>(parts[part], joined<F>(at(part / kParts, first), at(part / kParts, first + kStep)));
      }
    }
#pragma GCC unroll 64
    for (int part = 0; part < kRuns * kParts; ++part) {
      totals[part / kParts] = part % kParts == 0 ? parts[part] : joined<F>(totals[part / kParts], parts[part]);
    }
  } else {
#pragma GCC unroll 4
    for (int run = 0; run < kRuns; ++run) totals[run] = at(run, 0);
  }
  for (; k + kLanes <= count; k += kLanes) {
#pragma GCC unroll 4
    for (int run = 0; run < kRuns; ++run) totals[run] = joined<F>(totals[run], at(run, k));
  }
  std::array<T, kRuns> results;
#pragma GCC unroll 4
  for (int run = 0; run < kRuns; ++run) {
    const auto more = joined<F>(totals[run], at(run, count - kLanes));
    results[run] =
        fold_lanes<F>(d, kIsExtreme<F> ? more : hn::IfThenElse(hn::FirstN(d, k + kLanes - count), totals[run], more));
  }
  return results;
}

template <class F, class T>
HWY_INLINE Wide<T> wide_joined(Wide<T> total, T more) {
  const hn::CappedTag<Wide<T>, 1> one;
  return hn::GetLane(joined<F>(hn::Set(one, total), hn::Set(one, more)));
}

template <class F, class T>
Wide<T> fold_row(const T* x, int64_t count) {
  const hn::ScalableTag<T> d;
  Wide<T> total = identity<F, T>();
  const int64_t share = count / kStreams / kFoldedRun * kFoldedRun;
  for (int64_t k = 0; k < share; k += kFoldedRun) {
    for (const T result : fold_runs<F, kStreams>(d, x + k, share, kFoldedRun)) total = wide_joined<F>(total, result);
  }
  int64_t k = kStreams * share;
  for (; count - k >= lanes_of(d); k = std::min(k + kFoldedRun, count)) {
    total = wide_joined<F>(total, fold_runs<F, 1>(d, x + k, 0, std::min(kFoldedRun, count - k))[0]);
  }
  for (; k < count; ++k) total = wide_joined<F>(total, x[k]);
  return total;
}

template <class F, class T>
void fold_rows(Wide<T>* totals, const T* x, int64_t row_stride, int64_t rows, int64_t count) {
  const hn::ScalableTag<T> d;
  const int64_t share = count >= lanes_of(d) && count <= kFoldedRun ? rows / kStreams : 0;
  for (int64_t row = 0; row < share; ++row) {
    const auto results = fold_runs<F, kStreams>(d, x + (row * row_stride), share * row_stride, count);
    for (int run = 0; run < kStreams; ++run) {
      totals[row + (run * share)] = wide_joined<F>(totals[row + (run * share)], results[run]);
    }
  }
  for (int64_t row = kStreams * share; row < rows; ++row) {
    totals[row] = F::apply(totals[row], fold_row<F>(x + (row * row_stride), count));
  }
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
