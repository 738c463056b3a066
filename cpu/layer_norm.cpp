// The fused kernel for layer_norm along the last axis. It takes the composite's steps while a row is in the cache.

#include <cmath>

#include "cpu/blocks.h"
#include "cpu/isa.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ops/last_axis.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vector_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// Short rows take each step in groups, so that one's sum and square root needn't end before the next one's start.
constexpr int64_t kMostRowsInGroup = 16;

template <class D>
void normalize_rows(D d, const KernelCall& call, double epsilon, int64_t begin, int64_t end) {
  using T = hn::TFromD<D>;
  const int64_t length = call.inputs[0].shape().back();
  const T* const gain = call.inputs[1].as<T>();
  const T* const bias = call.inputs[2].as<T>();
  const bool streams = call.outputs[0].data != call.inputs[0].data && outgrows_cache(call.outputs[0].info->byte_size());
  const int64_t group = std::clamp<int64_t>(2 * kTileElements / length, 1, kMostRowsInGroup);
  const double share = 1 / static_cast<double>(length);
  std::array<T, kMostRowsInGroup> means;
  std::array<T, kMostRowsInGroup> scales;
  for (int64_t first = begin; first < end; first += group) {
    const int64_t rows = std::min(group, end - first);
    const int64_t ahead = std::min(group, end - first - rows) * length;
    const T* const x = call.inputs[0].as<T>() + (first * length);
    // Measuring from the first element makes equal elements centre to exactly 0, whatever the mean rounds to.
    const auto centred = [&](int64_t row, T mean) HWY_ATTR {
      const T* const from = x + (row * length);
      return [=, origin = hn::Set(d, *from), middle = hn::Set(d, mean)](int64_t k)
                 HWY_ATTR { return hn::Sub(hn::Sub(hn::LoadU(d, from + k), origin), middle); };
    };
    // The two sums are bound by arithmetic, so they fetch what the last step writes and what the next group reads.
    T* const results = call.outputs[0].as<T>() + (first * length);
    for (int64_t row = 0; row < rows; ++row) {
      const auto shifted = centred(row, 0);
      const T* const written = (streams ? x : results) + (row * length);
      const double sum = sum_over(d, length, [&](int64_t k) HWY_ATTR {
        hwy::Prefetch(written + k);
        return shifted(k);
      });
      means[row] = static_cast<T>(sum * share);
    }
    for (int64_t row = 0; row < rows; ++row) {
      const auto deviation = centred(row, means[row]);
      const T* const next = x + (row * length) + ahead;
      const double squares = sum_over(d, length, [&](int64_t k) HWY_ATTR {
        hwy::Prefetch(next + k);
        return hn::Mul(deviation(k), deviation(k));
      });
      const T power = static_cast<T>(squares * share) + static_cast<T>(epsilon);
      scales[row] = power == 0 ? 0 : 1 / std::sqrt(power);
    }
    for (int64_t row = 0; row < rows; ++row) {
      T* const out = results + (row * length);
      const auto standard = [deviation = centred(row, means[row]), scale = hn::Set(d, scales[row])](int64_t k)
                                HWY_ATTR { return hn::Mul(deviation(k), scale); };
      if (bias != nullptr) {
        write_row(d, out, length, streams, [=](int64_t k) HWY_ATTR {
          return hn::MulAdd(standard(k), hn::LoadU(d, gain + k), hn::LoadU(d, bias + k));
        });
      } else {
        write_row(d, out, length, streams,
                  [=](int64_t k) HWY_ATTR { return hn::Mul(standard(k), hn::LoadU(d, gain + k)); });
      }
    }
  }
  if (streams) end_streaming();
}

template <class T>
void normalize_as(const KernelCall& call, double epsilon, int64_t begin, int64_t end) {
  const hn::ScalableTag<T> d;
  if (call.inputs[0].shape().back() >= lanes_of(d)) return normalize_rows(d, call, epsilon, begin, end);
  normalize_rows(hn::CappedTag<T, 1>(), call, epsilon, begin, end);
}

void normalize(const KernelCall& call, double epsilon, int64_t begin, int64_t end) {
  (call.inputs[0].dtype() == kFloat64 ? normalize_as<double> : normalize_as<float>)(call, epsilon, begin, end);
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(normalize);

bool is_along_last_axis(ArraySpan inputs, const Args& args) {
  const NDArray& x = inputs[0];
  const auto is_like_x = [&](const NDArray& input) { return !input.defined() || input.dtype() == x.dtype(); };
  return std::ranges::all_of(inputs, is_like_x) && is_layer_norm_of_rows(x, args);
}

void layer_norm(const KernelCall& call) {
  const int64_t length = call.inputs[0].shape().back();
  const double epsilon = call.arg("epsilon").as_float();
  parallel_for(call.inputs[0].size() / length, grain_for(4 * (length + 32)),
               [&](int64_t begin, int64_t end) { NDOPS_DISPATCH(normalize)(call, epsilon, begin, end); });
}

NDOPS_CPU_KERNEL(layer_norm, {.run = layer_norm, .in_place_inputs = 1, .accepts = is_along_last_axis});

}  // namespace
}  // namespace ndops::cpu
#endif
