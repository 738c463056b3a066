#include "cpu/gathering.h"

#include <atomic>

#include "cpu/isa.h"
#include "cpu/streaming.h"
#include "cpu/threshold.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gathering.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/runs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

bool are_in_range(std::span<const int64_t> indices, int64_t lowest, int64_t limit) {
  int64_t outside = 0;
  for (const int64_t index : indices) outside |= (index < lowest ? -1 : 0) | (index >= limit ? -1 : 0);
  return outside == 0;
}

HWY_INLINE int64_t from_front(int64_t index, int64_t extent) { return index + ((index >> 63) & extent); }

/// By value, so that the stores can't be taken to change the layouts.
template <int64_t kBytes, bool kIsDense>
void copy_words(std::byte* to, const Runs runs, const IndexRows indices) {
  const int64_t step = kIsDense ? kBytes : runs.step;
  const int64_t count = indices.count;
  for (int64_t row = 0; row < indices.rows; ++row, to += count * kBytes) {
    const std::byte* const first = runs.first + (row * indices.byte_step);
    const int64_t* const own = indices.first + (row * indices.index_step);
#pragma GCC unroll 4
    for (int64_t k = 0; k < count; ++k)
      std::memcpy(to + (k * kBytes), first + (from_front(own[k], runs.extent) * step), kBytes);
  }
}

template <int64_t kBytes>
void gather_words(std::byte* to, const Runs& from, const IndexRows& indices, bool /*streams*/) {
  (from.step == kBytes ? copy_words<kBytes, true> : copy_words<kBytes, false>)(to, from, indices);
}

void gather_runs(std::byte* to, const Runs& from, const IndexRows& indices, bool streams) {
  // The processor can't foresee where a run starts, but takes over after its first lines.
  constexpr int64_t kLine = kCacheLine;
  const Runs runs = from;
  const int64_t count = indices.count;
  const int64_t foreseen = std::min(runs.bytes, 4 * kLine);
  const int64_t ahead = runs.bytes > 16 * kLine ? 1 : 12;
  for (int64_t row = 0; row < indices.rows; ++row) {
    const auto run_at = [&, first = runs.first + (row * indices.byte_step),
                         own = indices.first + (row * indices.index_step)](int64_t k) {
      return first + (from_front(own[k], runs.extent) * runs.step);
    };
    for (int64_t k = 0; k < count; ++k, to += runs.bytes) {
      const std::byte* const later = run_at(std::min(k + ahead, count - 1));
      for (int64_t at = 0; at < foreseen - 1; at += kLine) hwy::Prefetch(later + at);
      hwy::Prefetch(later + foreseen - 1);
      streams ? stream_run(to, run_at(k), runs.bytes) : copy_run(to, run_at(k), runs.bytes);
    }
  }
}

/// The bytes from `begin` to `end` of the result.
void join_range(std::byte* to, std::span<const Runs> parts, int64_t row_bytes, int64_t begin, int64_t end,
                bool streams) {
  int64_t skipped = begin % row_bytes;
  for (int64_t row = begin / row_bytes; begin < end; ++row) {
    for (const Runs& part : parts) {
      const int64_t bytes = std::min(part.bytes - skipped, end - begin);
      if (bytes > 0) {
        const std::byte* const from = part.first + (row * part.step) + skipped;
        streams ? stream_run(to + begin, from, bytes) : copy_run(to + begin, from, bytes);
        begin += bytes;
      }
      skipped = std::max<int64_t>(skipped - part.bytes, 0);
    }
  }
  if (streams) hwy::FlushStream();
}

GatherRuns find_gatherer(int64_t bytes) {
  if (bytes == 1) return gather_words<1>;
  if (bytes == 2) return gather_words<2>;
  if (bytes == 4) return gather_words<4>;
  return bytes == 8 ? gather_words<8> : gather_runs;
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(are_in_range);
HWY_EXPORT(find_gatherer);
HWY_EXPORT(join_range);

int64_t first_out_of_range(std::span<const int64_t> indices, int64_t lowest, int64_t limit) {
  std::atomic<bool> has_failed = false;
  parallel_for(std::ssize(indices), kElementsPerThread, [&](int64_t begin, int64_t end) {
    if (!NDOPS_DISPATCH(are_in_range)(indices.subspan(begin, end - begin), lowest, limit)) has_failed = true;
  });
  if (!has_failed) return std::ssize(indices);
  return std::ranges::find_if(indices, [&](int64_t index) { return index < lowest || index >= limit; }) -
         indices.begin();
}

void join_runs(std::byte* to, std::span<const Runs> parts) {
  int64_t row_bytes = 0;
  for (const Runs& part : parts) row_bytes += part.bytes;
  const int64_t bytes = row_bytes * parts.front().extent;
  const bool streams = row_bytes >= kShortestStreamedBytes * std::ssize(parts) && outgrows_cache(bytes);
  constexpr int64_t kPiece = 4096;
  parallel_for(ceil_div(bytes, kPiece), grain_for(kPiece / sizeof(float)), [&](int64_t begin, int64_t end) {
    NDOPS_DISPATCH(join_range)(to, parts, row_bytes, begin * kPiece, std::min(end * kPiece, bytes), streams);
  });
}

GatherRuns run_gatherer(int64_t bytes) { return NDOPS_DISPATCH(find_gatherer)(bytes); }

}  // namespace ndops::cpu
#endif
