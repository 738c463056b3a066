// Each thread sums up a short chunk of a line. Those summaries are scanned in the same way, which gives the total that
// enters each chunk, and the chunks are then run again from there.

#include <cmath>

#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/ordering_jobs.h"

namespace ndops::cuda {
namespace {

constexpr int64_t kChunk = 16;
/// With this many columns side by side, the device is busy without cutting the lines.
constexpr int64_t kManyColumns = 1 << 16;

/// What a stretch of a line does to the total: total * scale * 2^exponent + offset. The exponent is kept apart
/// because the product of a stretch can overflow where the running one doesn't.
template <ScanMode kMode, class Value>
struct Stretch {
  /// Adding it changes nothing, not even -0.
  static constexpr Value kNothing = static_cast<Value>(-0.0);

  NDOPS_DEVICE Value operator()(Value total) const {
    if constexpr (kMode != ScanMode::kSum) total *= scale;
    if constexpr (kMode != ScanMode::kSum && std::is_floating_point_v<Value>) {
      constexpr int64_t kBeyondRange = 4096;
      const int64_t bounded =
          exponent > kBeyondRange ? kBeyondRange : (exponent < -kBeyondRange ? -kBeyondRange : exponent);
      total = std::ldexp(total, static_cast<int>(bounded));
    }
    return kMode == ScanMode::kProduct ? total : total + offset;
  }

  NDOPS_DEVICE void append(const Stretch& next) {
    if constexpr (kMode != ScanMode::kProduct) offset = next(offset);
    if constexpr (kMode != ScanMode::kSum) scale *= next.scale;
    if constexpr (kMode != ScanMode::kSum && std::is_floating_point_v<Value>) {
      int gained = 0;
      scale = std::frexp(scale, &gained);
      exponent += next.exponent + gained;
    }
  }

  Value offset;
  Value scale;
  int64_t exponent;
};
constexpr int64_t kStretchBytes = sizeof(Stretch<ScanMode::kRecurrence, double>);

/// The arrays of the call, as the lowest level.
template <ScanMode kMode, class T>
struct Elements {
  using Value = Total<T>;
  using Summary = Stretch<kMode, Value>;
  static constexpr bool kMultiplies = kMode == ScanMode::kProduct;
  static constexpr Value kStart = kMultiplies ? 1 : Summary::kNothing;

  NDOPS_DEVICE Summary summary(int64_t at, bool is_first) const {
    if constexpr (kMode == ScanMode::kProduct) return {0, x[at], 0};
    return {x[at], kMode == ScanMode::kSum || is_first ? Value{1} : factors[at], 0};
  }
  NDOPS_DEVICE Value run(Value total, int64_t at, bool is_first) const {
    const Value next = is_first ? x[at] : advanced<kMode>(total, x, factors, at);
    const Value before = is_first ? static_cast<Value>(kMultiplies ? 1 : 0) : total;
    out[at] = static_cast<T>(exclusive ? before : next);
    return next;
  }

  const T* x;
  const T* factors;
  T* out;
  bool exclusive;
};

/// A higher level. Running it leaves, in each summary's offset, the total that enters its chunk.
template <class Lowest>
struct Summaries {
  using Value = typename Lowest::Value;
  using Summary = typename Lowest::Summary;
  static constexpr Value kStart = Lowest::kStart;

  NDOPS_DEVICE Summary summary(int64_t at, bool /*is_first*/) const { return items[at]; }
  NDOPS_DEVICE Value run(Value total, int64_t at, bool is_first) const {
    // Nothing enters the first chunk of a recurrence, whose scale may be infinite.
    const Value next = is_first && !Lowest::kMultiplies ? items[at].offset : items[at](total);
    items[at].offset = total;
    return next;
  }

  Summary* items;
};

/// How one level is cut up. Tasks are [outer, chunks, inner], so neighbouring threads take neighbouring columns.
struct Chunks {
  Chunks(const ScanShape& lines, bool from_end)
      : shape(lines),
        length(lines.inner >= kWarpSize && lines.outer * lines.inner >= kManyColumns ? lines.length : kChunk),
        count((lines.length + length - 1) / length),
        reverse(from_end) {}

  int64_t tasks() const { return shape.outer * count * shape.inner; }
  ScanShape above() const { return {shape.outer, count, shape.inner}; }

  /// Calls `visit(offset, is_first_of_line)` for the elements of a task in order.
  template <class Visit>
  NDOPS_DEVICE void walk(int64_t task, const Visit& visit) const {
    const int64_t column = split_off(task, shape.inner);
    const int64_t begin = split_off(task, count) * length;
    const int64_t end = begin + length < shape.length ? begin + length : shape.length;
    const int64_t step = reverse ? -shape.inner : shape.inner;
    const int64_t first = (((task * shape.length) + (reverse ? shape.length - 1 : 0)) * shape.inner) + column;
#pragma unroll 4
    for (int64_t t = begin; t < end; ++t) visit(first + (t * step), t == 0);
  }

  ScanShape shape;
  int64_t length;
  int64_t count;
  bool reverse;
};

template <class Level>
struct Summarise {
  NDOPS_DEVICE void operator()(int64_t task) const {
    typename Level::Summary whole{Level::Summary::kNothing, 1, 0};
    bool is_empty = true;
    chunks.walk(task, [&](int64_t at, bool is_first) {
      const typename Level::Summary next = level.summary(at, is_first);
      whole.append(next);
      if (is_empty) whole.offset = next.offset;  // not 0 * scale + offset, since the scale may be infinite
      is_empty = false;
    });
    out[task] = whole;
  }

  Level level;
  Chunks chunks;
  typename Level::Summary* out;
};

template <class Level>
struct RunChunks {
  NDOPS_DEVICE void operator()(int64_t task) const {
    typename Level::Value total = Level::kStart;
    if (entering != nullptr) total = entering[task].offset;
    chunks.walk(task, [&](int64_t at, bool is_first) { total = level.run(total, at, is_first); });
  }

  Level level;
  Chunks chunks;
  const typename Level::Summary* entering;
};

template <class Upper, class Level>
void scan_level(const Queue& queue, const Level& level, const Chunks& chunks, typename Level::Summary* workspace) {
  if (chunks.count > 1) {
    launch_each(queue, chunks.tasks(), Summarise<Level>{level, chunks, workspace});
    scan_level<Upper>(queue, Upper{workspace}, Chunks(chunks.above(), false), workspace + chunks.tasks());
  }
  launch_each(queue, chunks.tasks(), RunChunks<Level>{level, chunks, chunks.count > 1 ? workspace : nullptr});
}

}  // namespace

std::size_t scan_workspace_bytes(const ScanShape& shape) {
  const Chunks chunks(shape, false);
  return chunks.count > 1 ? (chunks.tasks() * kStretchBytes) + scan_workspace_bytes(chunks.above()) : 0;
}

void scan(const Queue& queue, const ScanJob& job, void* workspace) {
  visit_scan(job.dtype, job.mode, [&]<class T, ScanMode kMode>() {
    using Lowest = Elements<kMode, T>;
    const Lowest elements{static_cast<const T*>(job.x), static_cast<const T*>(job.factors), static_cast<T*>(job.out),
                          job.exclusive};
    scan_level<Summaries<Lowest>>(queue, elements, Chunks(job.shape, job.reverse),
                                  static_cast<typename Lowest::Summary*>(workspace));
  });
}

}  // namespace ndops::cuda
