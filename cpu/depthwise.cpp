// The forward pass of a filter for each channel. A vector holds neighbouring channels, and a few neighbouring positions
// are summed in registers, so that they share the filter and the pixels. Pixels are found through a table of pointers,
// in which the padding points at zeros.

#include "cpu/convolution.h"
#include "cpu/isa.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/depthwise.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

constexpr int kPositions = 8;

/// Consecutive positions. The pixel under tap k of a row of position p is at pixels[row * row_size + p * stride + k].
struct Line {
  const float* const* pixels;
  int64_t row_size;
  int64_t rows;
  const float* filters;
  int64_t channels;
  int64_t count;
  float* y;
  Finish finish;
};

template <int kWidth, int kStride, int kCount>
HWY_INLINE void convolve_positions(const Line& line, int64_t first) {
  const Tag d;
  const int64_t channels = line.channels;
  const int64_t count = line.count - first;
  const int64_t row_size = line.row_size;
  const float* const* const begin = line.pixels + (first * kStride);
  const float* const* const end = begin + (line.rows * row_size);
  const float* const filters = line.filters;
  const float* const bias = line.finish.bias;
  const float* const residual = line.finish.at(first, 0).residual;
  float* const y = line.y + (first * channels);
  const Clamp clamp{Bounds(line.finish.epilogue)};
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);  // the last vector may overlap the one before
    Vector sums[kCount];
    const Vector start = bias != nullptr ? hn::LoadU(d, bias + channel) : hn::Zero(d);
    unrolled<kCount>([&](int p) NDOPS_INLINED { sums[p] = start; });
    const float* filter = filters + channel;
#pragma GCC unroll 1
    for (const float* const* row = begin; row != end; row += row_size, filter += kWidth * channels) {
      Vector taps[kWidth];
      unrolled<kWidth>([&](int k) NDOPS_INLINED { taps[k] = hn::LoadU(d, filter + (k * channels)); });
      unrolled<((kCount - 1) * kStride) + kWidth>([&](int column) NDOPS_INLINED {
        const Vector pixel = hn::LoadU(d, row[column] + channel);
        unrolled<kCount>([&](int p) NDOPS_INLINED {
          const int k = column - (p * kStride);
          if (k >= 0 && k < kWidth) sums[p] = hn::MulAdd(pixel, taps[k], sums[p]);
        });
      });
    }
    int64_t at = channel;
    unrolled<kCount>([&](int p) NDOPS_INLINED {
      if (p >= count) return;
      hn::StoreU(clamp(residual != nullptr ? hn::Add(sums[p], hn::LoadU(d, residual + at)) : sums[p]), d, y + at);
      at += channels;
    });
  }
}

template <int kWidth, int kStride>
void convolve_line(const Line& line) {
  int64_t first = 0;
  for (; line.count - first > kPositions / 2; first += kPositions) {
    convolve_positions<kWidth, kStride, kPositions>(line, first);
  }
  if (first < line.count) convolve_positions<kWidth, kStride, kPositions / 2>(line, first);
  activate_unless_clamped({line.y, line.count, line.channels, line.channels}, line.finish);
}

using LineFunction = void (*)(const Line&);

/// Null unless the windows are of a kind whose neighbours share pixels in registers.
LineFunction sharing_function(const Convolution& job) {
  if (job.window().size() != 2 || job.sliding.dilations[1] != 1) return nullptr;
  const int64_t width = job.window()[1];
  const int64_t stride = job.sliding.strides[1];
  if (stride == 1 && width == 2) return convolve_line<2, 1>;  // for the phases of strided input gradients
  if (stride == 1 && width == 7) return convolve_line<7, 1>;
  if (stride > 2) return nullptr;
  if (width == 3) return stride == 1 ? convolve_line<3, 1> : convolve_line<3, 2>;
  if (width == 5) return stride == 1 ? convolve_line<5, 1> : convolve_line<5, 2>;
  return nullptr;
}

/// One thread's table of pixels.
class Table {
 public:
  Table(const Convolution& job, const Finish& finish, int64_t rows, int64_t row_size)
      : job_(job),
        finish_(finish),
        rows_(rows),
        row_size_(row_size),
        pixels_(Scratch::of<const float*>(checked_multiply(rows, row_size))),
        zeros_(Scratch::of<float>(job.channels())) {
    std::fill_n(zeros_.as<float>(), job.channels(), 0.0F);
  }

  void clear() const { std::fill_n(pixels_.as<const float*>(), rows_ * row_size_, zeros_.as<float>()); }
  const float** row(int64_t number) const { return pixels_.as<const float*>() + (number * row_size_); }
  Line line(int64_t position, int64_t count) const {
    return {row(0),
            row_size_,
            rows_,
            job_.w.as<float>(),
            job_.channels(),
            count,
            job_.y.as<float>() + (position * job_.channels()),
            finish_.at(position, 0)};
  }

 private:
  const Convolution& job_;
  const Finish& finish_;
  int64_t rows_;
  int64_t row_size_;
  Scratch pixels_;
  Scratch zeros_;
};

void convolve_rows(const Convolution& job, const Finish& finish, LineFunction function) {
  const Sliding& sliding = job.sliding;
  const int64_t channels = job.channels();
  const int64_t height = job.input()[0];
  const int64_t width = job.input()[1];
  const int64_t across = job.output()[1];
  const int64_t row_size = (ceil_div(across, kPositions) * kPositions * sliding.strides[1]) + job.window()[1];
  const int64_t inside = std::min(width, row_size - sliding.pad_before[1]);
  parallel_for(job.positions() / across, grain_for(across * channels * 2), [&](int64_t begin, int64_t end) {
    const Table table(job, finish, job.window()[0], row_size);
    for (int64_t line = begin; line < end; ++line) {
      table.clear();
      for (int64_t tap = 0; tap < job.window()[0]; ++tap) {
        const int64_t row =
            (line % job.output()[0] * sliding.strides[0]) + (tap * sliding.dilations[0]) - sliding.pad_before[0];
        if (row < 0 || row >= height || inside <= 0) continue;
        const float* const pixel = job.x.as<float>() + (((line / job.output()[0] * height) + row) * width * channels);
        const float** const to = table.row(tap) + sliding.pad_before[1];
        for (int64_t k = 0; k < inside; ++k) to[k] = pixel + (k * channels);
      }
      function(table.line(line * across, across));
    }
  });
}

/// For any windows: each tap is a row of the table.
void convolve_taps(const Convolution& job, const Finish& finish) {
  const Windows windows = job.windows();
  const int64_t channels = job.channels();
  const int64_t positions = job.positions();
  parallel_for(ceil_div(positions, kPositions), grain_for(job.w.size() * 2), [&](int64_t begin, int64_t end) {
    const Table table(job, finish, job.depth(), kPositions);
    Windows::Walker window(windows, begin * kPositions);
    for (int64_t first = begin * kPositions; first < end * kPositions; first += kPositions) {
      const int64_t count = std::min<int64_t>(kPositions, positions - first);
      table.clear();
      for (int64_t p = 0; p < count; ++p, window.next()) {
        window.for_each_run([&](int64_t tap, int64_t pixel, int64_t taps) {
          for (int64_t k = 0; k < taps; ++k) {
            table.row(tap + k)[p] = job.x.as<float>() + ((pixel + (k * windows.tap_step())) * channels);
          }
        });
      }
      convolve_line<1, 1>(table.line(first, count));
    }
  });
}

void convolve(const Convolution& job, const Finish& finish) {
  if (const LineFunction function = sharing_function(job)) {
    convolve_rows(job, finish, function);
  } else {
    convolve_taps(job, finish);
  }
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(convolve);

void convolve_depthwise(const Convolution& job, const Finish& finish) { NDOPS_DISPATCH(convolve)(job, finish); }

}  // namespace ndops::cpu
#endif
