#include "ops/scan.h"

#include "cpu/isa.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ops/dense.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// The running sums of `count` dense elements, a multiple of four, each with `before` added; `out` may be null.
/// Returns the last without it. Sums never fall where no element is negative.
double sum_groups(const float* x, float* out, int64_t count, double before) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::Full256<double> d;
  const hn::Full128<float> narrow;
  const auto nothing = hn::Set(d, -0.0);
  auto total = nothing;
  for (int64_t k = 0; k < count; k += 4) {
    const auto terms = hn::PromoteTo(d, hn::LoadU(narrow, x + k));
    const auto pairs = hn::Add(terms, hn::InterleaveLower(d, nothing, terms));
    const auto part = hn::Add(pairs, hn::ConcatLowerLower(d, hn::Broadcast<1>(pairs), nothing));
    if (out != nullptr)
      hn::StoreU(hn::DemoteTo(narrow, hn::Add(hn::Set(d, before), hn::Add(total, part))), narrow, out + k);
    total = hn::Add(total, hn::Broadcast<1>(hn::ConcatUpperUpper(d, part, part)));
  }
  return hn::GetLane(total);
#else
  double total = -0.0;
  for (int64_t k = 0; k < count; ++k) {
    total += x[k];
    if (out != nullptr) out[k] = static_cast<float>(before + total);
  }
  return total;
#endif
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(sum_groups);

/// An inclusive scan of `length` elements that lie `step` apart.
template <class T>
struct Line {
  const T* x;
  const T* factors;
  T* out;
  int64_t length;
  int64_t step;
};

constexpr int64_t kColumns = 512;
constexpr int64_t kChunk = 8192;
/// Sums of shorter rows are quickest one element at a time.
constexpr int64_t kShortRow = 32;

/// Scans `width` neighbouring lines at once.
template <ScanMode kMode, class T>
void scan_columns(const Line<T>& line, int64_t width) {
  std::array<Total<T>, kColumns> totals;
  std::copy_n(line.x, width, totals.begin());
  std::copy_n(line.x, width, line.out);
  for (int64_t t = 1; t < line.length; ++t) {
    const int64_t row = t * line.step;
#pragma omp simd
    for (int64_t k = 0; k < width; ++k) {
      totals[k] = advanced<kMode>(totals[k], line.x, line.factors, row + k);
      line.out[row + k] = static_cast<T>(totals[k]);
    }
  }
}

/// Products aren't cut into chunks, because that of a chunk can overflow where the running one doesn't.
template <ScanMode kMode, class T>
void scan_in_order(const Line<T>& line) {
  Total<T> total = line.out[0] = line.x[0];
  for (int64_t t = 1; t < line.length; ++t) {
    total = advanced<kMode>(total, line.x, line.factors, t * line.step);
    line.out[t * line.step] = static_cast<T>(total);
  }
}

/// The running sums of dense rows that are too short to bear any work of setting up.
template <class T>
void sum_short_rows(const T* x, T* out, int64_t rows, int64_t length) {
  for (; rows > 0; --rows, x += length, out += length) {
    Total<T> total = out[0] = x[0];
#pragma GCC unroll 32
    for (int64_t t = 1; t < kShortRow; ++t) {
      if (t == length) break;
      total += x[t];
      out[t] = static_cast<T>(total);
    }
  }
}

/// Adding it changes nothing, not even -0.
template <class T>
constexpr auto kNothing = static_cast<Total<T>>(-0.0);

/// Returns the sum of one chunk. Only one addition in four waits for the one before.
template <bool kWrites, class T>
Total<T> sum_chunk(const Line<T>& line, int64_t chunk, Total<T> before) {
  const int64_t end = std::min((chunk + 1) * kChunk, line.length);
  Total<T> total = kNothing<T>;
  const auto add_group = [&](int64_t first, int count) {
    Total<T> part = kNothing<T>;
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) {
      part += line.x[(first + k) * line.step];
      if (kWrites) line.out[(first + k) * line.step] = static_cast<T>(before + (total + part));
    }
    total += part;
  };
  int64_t t = chunk * kChunk;
  if constexpr (std::is_same_v<T, float>) {
    if (line.step == 1) {
      const int64_t count = (end - t) / 4 * 4;
      total = NDOPS_DISPATCH(sum_groups)(line.x + t, kWrites ? line.out + t : nullptr, count, before);
      t += count;
    }
  }
  for (; t + 4 <= end; t += 4) add_group(t, 4);
  for (; t < end; ++t) add_group(t, 1);
  return total;
}

/// Both ways add the same numbers in the same order, so the bits don't depend on which is taken.
template <class T>
void sum_line(const Line<T>& line, bool shares_work) {
  const int64_t chunks = ceil_div(line.length, kChunk);
  Total<T> total = kNothing<T>;
  if (!shares_work || chunks < 4 * grain_for(kChunk)) {
    for (int64_t chunk = 0; chunk < chunks; ++chunk) total += sum_chunk<true>(line, chunk, total);
    return;
  }
  const Scratch memory = Scratch::of<Total<T>>(chunks);
  auto* const sums = memory.as<Total<T>>();
  parallel_for(chunks, grain_for(kChunk), [&](int64_t begin, int64_t end) {
    for (int64_t chunk = begin; chunk < end; ++chunk) sums[chunk] = sum_chunk<false>(line, chunk, 0);
  });
  for (int64_t chunk = 0; chunk < chunks; ++chunk) total += std::exchange(sums[chunk], total);
  parallel_for(chunks, grain_for(kChunk), [&](int64_t begin, int64_t end) {
    for (int64_t chunk = begin; chunk < end; ++chunk) sum_chunk<true>(line, chunk, sums[chunk]);
  });
}

template <ScanMode kMode, class T>
void scan_all(const ScanShape& shape, const T* x, const T* factors, T* out, bool exclusive, bool reverse) {
  if (kMode == ScanMode::kSum && shape.inner == 1 && shape.length < kShortRow && !exclusive && !reverse) {
    return parallel_for(shape.outer, grain_for(3 * shape.length), [&](int64_t begin, int64_t end) {
      sum_short_rows(x + (begin * shape.length), out + (begin * shape.length), end - begin, shape.length);
    });
  }
  const int64_t strips = ceil_div(shape.inner, kColumns);
  const int64_t step = reverse ? -shape.inner : shape.inner;
  const bool shares_lines = 2 * shape.outer <= thread_count();
  const auto run = [&](int64_t begin, int64_t end) {
    int64_t outer = begin / strips;
    int64_t next_column = begin % strips * kColumns;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t width = std::min(kColumns, shape.inner - next_column);
      const int64_t first = (((outer * shape.length) + (reverse ? shape.length - 1 : 0)) * shape.inner) + next_column;
      if ((next_column += kColumns) >= shape.inner) {
        next_column = 0;
        ++outer;
      }
      Line<T> line{x + first, factors == nullptr ? nullptr : factors + first, out + first, shape.length, step};
      if (exclusive) {
        std::fill_n(line.out, width, static_cast<T>(kMode == ScanMode::kProduct ? 1 : 0));
        if (--line.length == 0) continue;
        line.out += step;
      }
      if (shape.inner > 1) {
        scan_columns<kMode>(line, width);
      } else if (kMode == ScanMode::kSum && line.length >= kShortRow) {
        sum_line(line, shares_lines);
      } else {
        scan_in_order<kMode>(line);
      }
    }
  };
  if (kMode == ScanMode::kSum && shape.inner == 1 && shares_lines) return run(0, shape.outer);
  parallel_for(shape.outer * strips, grain_for(3 * shape.length * std::min(shape.inner, kColumns)), run);
}

void scan(const KernelCall& call) {
  const DataType dtype = compute_type(call.inputs[0].dtype());
  const Dense x(call.inputs[0], dtype);
  const Dense out(call.outputs[0], dtype, call.device, Dense::Start::kUninitialised);
  const ScanShape shape = scan_shape(x.view().shape(), call.arg("axis").as_int());
  visit_scan(dtype, static_cast<ScanMode>(call.arg("mode").as_int()), [&]<class T, ScanMode kMode>() {
    scan_all<kMode, T>(shape, x.as<T>(), call.inputs[1].as<T>(), out.as<T>(), call.arg("exclusive").as_bool(),
                       call.arg("reverse").as_bool());
  });
  out.copy_back();
}

NDOPS_CPU_KERNEL(scan, {.run = scan});

}  // namespace
}  // namespace ndops::cpu
#endif
