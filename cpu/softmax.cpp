// Fused kernels for softmax and log_softmax: each line goes through all its steps while it is in the cache. They let
// maxima drop NaN, because it reaches every result through the sum.

#include <cmath>

#include "cpu/blocks.h"
#include "cpu/isa.h"
#include "cpu/registration.h"
#include "cpu/thread_rooms.h"
#include "cpu/threshold.h"
#include "ops/scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/softmax_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// What an element costs, in additions.
constexpr int64_t kCost = 6;
/// Short rows take each step in groups, so that one's sum and division needn't end before the next one's start.
constexpr int64_t kMostRowsInGroup = 16;

template <class T>
struct Job : ScanShape {
  const T* x;
  T* out;
  bool logarithm;
  bool streams;
};

int64_t group_of(int64_t length) { return std::clamp<int64_t>(kTileElements / length, 1, kMostRowsInGroup); }

/// The room holds a group of rows.
template <class T>
void softmax_of_rows(const Job<T>& job, int64_t begin, int64_t end, T* room) {
  const hn::ScalableTag<T> d;
  const int64_t length = job.length;
  const int64_t group = group_of(length);
  std::array<T, kMostRowsInGroup> maxima;
  std::array<double, kMostRowsInGroup> sums;
  for (int64_t first = begin; first < end; first += group) {
    const int64_t rows = std::min(group, end - first);
    const int64_t ahead = std::min(group, end - first - rows) * length;
    const T* const x = job.x + (first * length);
    for (int64_t row = 0; row < rows; ++row) maxima[row] = greatest_of(d, x + (row * length), length);
    for (int64_t row = 0; row < rows; ++row) {
      const T* const from = x + (row * length);
      T* const powers = room + (row * length);
      const T* const to = job.streams ? powers : job.out + (from - job.x);
      sums[row] = sum_over(d, length, [=, most = hn::Set(d, maxima[row])](int64_t k) HWY_ATTR {
        // This step is bound by arithmetic, so the memory of the other two comes for nothing.
        hwy::Prefetch(from + ahead + k);
        hwy::Prefetch(to + k);
        const auto power = excessive_exp(d, hn::Sub(hn::LoadU(d, from + k), most));
        hn::StoreU(power, d, powers + k);
        return power;
      });
    }
    for (int64_t row = 0; row < rows; ++row) {
      T* const out = job.out + ((first + row) * length);
      const T* const from = (job.logarithm ? x : room) + (row * length);
      if (job.logarithm) {
        const auto most = hn::Set(d, maxima[row]);
        const auto excess = splat(d, std::log(sums[row] / kExcess<T>));
        write_row(d, out, length, job.streams,
                  [=](int64_t k) HWY_ATTR { return hn::Sub(hn::Sub(hn::LoadU(d, from + k), most), excess); });
      } else {
        const auto scale = splat(d, 1 / sums[row]);
        write_row(d, out, length, job.streams,
                  [=](int64_t k) HWY_ATTR { return hn::Mul(hn::LoadU(d, from + k), scale); });
      }
    }
  }
  if (job.streams) end_streaming();
}

/// In place, on a dense block of whole vectors that is followed by three spare rows.
template <class T>
void softmax_of_columns(T* block, int64_t rows, int64_t width, bool logarithm) {
  using V = hn::Vec<hn::ScalableTag<T>>;
  const hn::ScalableTag<T> d;
  T* const maxima = block + (rows * width);
  T* const sums = maxima + width;
  T* const recent = sums + width;
  const auto update = [=](T* row, const auto& change) HWY_ATTR {
    for (int64_t k = 0; k < width; k += lanes_of(d)) hn::Store(change(hn::Load(d, row + k), k), d, row + k);
  };
  std::copy_n(block, width, maxima);
  for (const T* row = block + width; row < maxima; row += width) {
    update(maxima, [=](V most, int64_t k) HWY_ATTR { return hn::Max(most, hn::Load(d, row + k)); });
  }
  constexpr int64_t kSummedRows = 32;
  std::fill_n(sums, width, 0);
  for (T* row = block; row < maxima;) {
    std::fill_n(recent, width, 0);
    for (int64_t left = kSummedRows; left > 0 && row < maxima; --left, row += width) {
      update(recent, [=](V sum, int64_t k) HWY_ATTR {
        const V lowered = hn::Sub(hn::Load(d, row + k), hn::Load(d, maxima + k));
        const V power = excessive_exp(d, lowered);
        hn::Store(logarithm ? lowered : power, d, row + k);
        return hn::Add(sum, power);
      });
    }
    update(sums, [=](V sum, int64_t k) HWY_ATTR { return hn::Add(sum, hn::Load(d, recent + k)); });
  }
  update(sums, [=](V sum, int64_t /*k*/) HWY_ATTR {
    if (!logarithm) return hn::Div(splat(d, 1), sum);
    return vector_form(functors::Log(), d, hn::Mul(sum, splat(d, 1 / kExcess<T>)));
  });
  for (T* row = block; row < maxima; row += width) {
    update(row, [=](V value, int64_t k) HWY_ATTR {
      return logarithm ? hn::Sub(value, hn::Load(d, sums + k)) : hn::Mul(value, hn::Load(d, sums + k));
    });
  }
}

/// Lines that lie across the memory, and rows shorter than a vector, are copied side by side into blocks.
template <class T>
void softmax_in_blocks(const Job<T>& job) {
  const int64_t lanes = lanes_of(hn::ScalableTag<T>());
  const bool has_rows = job.inner == 1;
  const Pitch pitch = has_rows ? Pitch{1, job.length} : Pitch{job.inner, 1};
  const int64_t lines = has_rows ? job.outer : job.inner;
  // Wide enough to read whole runs of cache lines, and otherwise small enough for the first cache.
  const int64_t widest = std::min(lines, std::max<int64_t>(4 * kTileElements / job.length / 64, 2) * 64);
  const int64_t strips = ceil_div(lines, widest);
  const CopyBlock copy_block = block_copier(sizeof(T));
  const auto run = [&](int64_t begin, int64_t end, T* block) HWY_ATTR {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % strips * widest;
      const int64_t count = std::min(widest, lines - first);
      const int64_t width = ceil_div(count, lanes) * lanes;
      const int64_t offset = (task / strips * job.length * job.inner) + (first * pitch.column);
      for (int64_t row = 1; count < width && row <= job.length; ++row)
        std::fill_n(block + (row * width) - lanes, lanes, 0);
      copy_block(block, {width, 1}, job.x + offset, pitch, job.length, count);
      softmax_of_columns(block, job.length, width, job.logarithm);
      if (job.streams && !has_rows && count * int64_t{sizeof(T)} >= kShortestStreamedBytes) {
        for (int64_t row = 0; row < job.length; ++row) {
          stream_bytes(job.out + offset + (row * pitch.row), block + (row * width), count * sizeof(T));
        }
      } else {
        copy_block(job.out + offset, pitch, block, {width, 1}, job.length, count);
      }
    }
    if (job.streams) end_streaming();
  };
  parallel_for_with_room<T>((has_rows ? 1 : job.outer) * strips, grain_for(kCost * job.length * widest),
                            (job.length + 3) * (widest + lanes), run);
}

template <class T>
void softmax_as(const KernelCall& call, bool logarithm) {
  const ArrayView& x = call.inputs[0];
  const ArrayView& out = call.outputs[0];
  const Job<T> job{scan_shape(x.shape(), call.args[0].as_int()), x.as<T>(), out.as<T>(), logarithm,
                   out.data != x.data && outgrows_cache(out.info->byte_size())};
  if (job.inner > 1 || job.length < lanes_of(hn::ScalableTag<T>())) return softmax_in_blocks(job);
  parallel_for_with_room<T>(job.outer, grain_for(kCost * (job.length + 16)), group_of(job.length) * job.length,
                            [&](int64_t begin, int64_t end, T* room) { softmax_of_rows(job, begin, end, room); });
}

void any_softmax(const KernelCall& call, bool logarithm) {
  (call.inputs[0].dtype() == kFloat64 ? softmax_as<double> : softmax_as<float>)(call, logarithm);
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(any_softmax);

/// Longer lines wouldn't stay in the cache, and the composite can share each of them between threads.
bool has_lines_that_fit(ArraySpan inputs, const Args& args) {
  constexpr int64_t kLongestRow = int64_t{1} << 19;
  constexpr int64_t kLongestColumn = int64_t{1} << 13;
  if (inputs[0].rank() == 0) return false;
  const ScanShape shape = scan_shape(inputs[0].shape(), args[0].as_int());
  return shape.length <= (shape.inner == 1 ? kLongestRow : kLongestColumn);
}

template <bool kLogarithm>
void softmax(const KernelCall& call) {
  NDOPS_DISPATCH(any_softmax)(call, kLogarithm);
}

NDOPS_CPU_KERNEL(softmax, {.run = softmax<false>, .in_place_inputs = 1, .accepts = has_lines_that_fit});
NDOPS_CPU_KERNEL(log_softmax, {.run = softmax<true>, .in_place_inputs = 1, .accepts = has_lines_that_fit});

}  // namespace
}  // namespace ndops::cpu
#endif
