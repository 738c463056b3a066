// The fastest that OpenMP's threads can multiply and add, and copy. limits.py times these. They don't use ndops.

#include <omp.h>

#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/peers/limits.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ndops::bench::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

float multiply_add_alone(int64_t count) {
  // Enough independent sums to hide the latency of two or three pipes, and few enough for 16 registers.
  constexpr int kSums = 12;
  const hn::ScalableTag<float> tag;
  // The compiler can't know these, and the sums stay far from overflow and from subnormal numbers.
  const auto factor = hn::Set(tag, 1 / static_cast<float>(count + 2));
  const auto term = hn::Set(tag, static_cast<float>(count % 7 + 1));
  hn::Vec<decltype(tag)> sums[kSums];
#pragma GCC unroll 12
  for (int k = 0; k < kSums; ++k) sums[k] = hn::Set(tag, static_cast<float>(k));
  for (int64_t left = count; left > 0; left -= kSums * static_cast<int64_t>(hn::Lanes(tag))) {
#pragma GCC unroll 12
    for (auto& sum : sums) sum = hn::MulAdd(sum, factor, term);
  }
  auto total = hn::Zero(tag);
#pragma GCC unroll 12
  for (const auto& sum : sums) total = hn::Add(total, sum);
  return hn::GetLane(hn::SumOfLanes(tag, total));
}

void stream_alone(float* to, const float* from, int64_t count) {
  const hn::ScalableTag<float> tag;
  for (int64_t k = 0; k < count; k += static_cast<int64_t>(hn::Lanes(tag))) {
    hn::Stream(hn::Load(tag, from + k), tag, to + k);
  }
  hwy::FlushStream();
}

}  // namespace ndops::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::bench {

HWY_EXPORT(multiply_add_alone);
HWY_EXPORT(stream_alone);

extern "C" [[gnu::visibility("default")]] float multiply_add(int64_t count) {
  float total = 0;
#pragma omp parallel reduction(+ : total)
  total += HWY_DYNAMIC_DISPATCH(multiply_add_alone)(count / omp_get_num_threads());
  return total;
}

/// Both addresses are multiples of 64. Each thread's part is rounded down to whole cache lines.
extern "C" [[gnu::visibility("default")]] void copy_bytes(float* to, const float* from, int64_t size, bool streams) {
#pragma omp parallel
  {
    const int64_t count = size / omp_get_num_threads() / 64 * 16;
    const int64_t first = count * omp_get_thread_num();
    if (streams) {
      HWY_DYNAMIC_DISPATCH(stream_alone)(to + first, from + first, count);
    } else {
      std::memcpy(to + first, from + first, count * sizeof(float));
    }
  }
}

}  // namespace ndops::bench
#endif
