// A group of one channel makes too thin a matrix to multiply, so these loops run across the groups instead.

#include "cpu/convolution.h"
#include "cpu/isa.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/across_groups.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// Calls `visit(in x, in w, in y)` with the offsets of each product that a range of output positions has.
template <class Visit>
void for_each_product(const Windows& windows, int64_t channels, int64_t outputs, int64_t begin, int64_t end,
                      const Visit& visit) {
  const int64_t filters = outputs / channels;
  Windows::Walker window(windows, begin);
  for (int64_t position = begin; position < end; ++position, window.next()) {
    window.for_each_run([&](int64_t tap, int64_t pixel, int64_t count) {
      const Visit local = visit;  // so that stores can't seem to change its pointers
      const int64_t width = channels;
      const int64_t y = position * outputs;
      for (int64_t step = 0; step < count; ++step) {
        const int64_t x = (pixel + (step * windows.tap_step())) * width;
        const int64_t w = (tap + step) * outputs;
        if (filters == 1) {
#pragma omp simd
          for (int64_t c = 0; c < width; ++c) local(x + c, w + c, y + c);
          continue;
        }
        for (int64_t c = 0; c < width; ++c) {
          for (int64_t o = c * filters; o < (c + 1) * filters; ++o) local(x + c, w + o, y + o);
        }
      }
    });
  }
}

/// Neighbouring taps, whose sums stay in registers while a line's positions pass.
constexpr int kTaps = 3;

/// Consecutive positions, and one line of pixels that their windows meet. Tap k of position p is at column
/// `column + p * stride + k * dilation`, which may be in the padding.
template <class T>
struct Line {
  const T* pixels;
  const T* y;
  T* sums;
  int64_t positions;
  int64_t taps;
  int64_t column;
  int64_t width;
  int64_t stride;
  int64_t dilation;
  int64_t channels;
};

/// For as many whole strips of kVectors as there are from `channel` on. Returns the first channel that is left.
template <int kVectors, class D, class T>
HWY_INLINE int64_t add_strips(D d, const Line<T>& line, int64_t channel) {
  constexpr int64_t kStep = hn::MaxLanes(D());
  const int64_t channels = line.channels;
  const auto width = static_cast<std::uint64_t>(line.width);
  for (; channel + (kVectors * kStep) <= channels; channel += kVectors * kStep) {
    hn::Vec<D> sums[kTaps][kVectors];
    unrolled<kTaps * kVectors>([&](int k) NDOPS_INLINED { sums[k / kVectors][k % kVectors] = hn::Zero(d); });
    const T* const pixels = line.pixels + channel;
    for (int64_t p = 0; p < line.positions; ++p) {
      hn::Vec<D> y[kVectors];
      unrolled<kVectors>([&](int v)
                             NDOPS_INLINED { y[v] = hn::LoadU(d, line.y + (p * channels) + channel + (v * kStep)); });
      unrolled<kTaps>([&](int k) NDOPS_INLINED {
        const int64_t column = line.column + (p * line.stride) + (k * line.dilation);
        if (static_cast<std::uint64_t>(column) >= width) return;
        unrolled<kVectors>([&](int v) NDOPS_INLINED {
          sums[k][v] = hn::MulAdd(hn::LoadU(d, pixels + (column * channels) + (v * kStep)), y[v], sums[k][v]);
        });
      });
    }
    unrolled<kTaps * kVectors>([&](int k) NDOPS_INLINED {
      if (k / kVectors >= line.taps) return;
      T* const to = line.sums + (k / kVectors * channels) + channel + (k % kVectors * kStep);
      hn::StoreU(hn::Add(hn::LoadU(d, to), sums[k / kVectors][k % kVectors]), d, to);
    });
  }
  return channel;
}

template <class T>
HWY_NOINLINE void add_line(const Line<T>& line) {
  const hn::CappedTag<T, (HWY_ARCH_X86 ? 64 : 16) / sizeof(T)> d;
  add_strips<1>(hn::CappedTag<T, 1>(), line, add_strips<1>(d, line, add_strips<2>(d, line, 0)));
}

/// Adds a range of positions to the weight gradient of one filter for each channel, over two spatial axes.
template <class T>
void add_lines(const Convolution& job, T* sums, int64_t begin, int64_t end) {
  const Sliding& sliding = job.sliding;
  const int64_t channels = job.channels();
  const int64_t height = job.input()[0];
  const int64_t width = job.input()[1];
  const int64_t down = job.output()[0];
  const int64_t taps = job.window()[1];
  for_each_row_part(begin, end, job.output()[1], [&](int64_t line, int64_t first, int64_t last) {
    const T* const image = job.x.as<T>() + (line / down * height * width * channels);
    const T* const y = job.y.as<T>() + (((line * job.output()[1]) + first) * channels);
    for (int64_t tap_row = 0; tap_row < job.window()[0]; ++tap_row) {
      const int64_t row = (line % down * sliding.strides[0]) + (tap_row * sliding.dilations[0]) - sliding.pad_before[0];
      if (row < 0 || row >= height) continue;
      for (int64_t tap = 0; tap < taps; tap += kTaps) {
        add_line<T>({.pixels = image + (row * width * channels),
                     .y = y,
                     .sums = sums + (((tap_row * taps) + tap) * channels),
                     .positions = last - first,
                     .taps = taps - tap,
                     .column = (first * sliding.strides[1]) + (tap * sliding.dilations[1]) - sliding.pad_before[1],
                     .width = width,
                     .stride = sliding.strides[1],
                     .dilation = sliding.dilations[1],
                     .channels = channels});
      }
    }
  });
}

template <class T>
void add_products_of(ConvMode mode, const Windows& windows, const Convolution& job, double* sums, int64_t begin,
                     int64_t end) {
  T* const x = job.x.as<T>();
  const T* const w = job.w.as<T>();
  T* const y = job.y.as<T>();
  const auto run = [&](const auto& visit) {
    for_each_product(windows, job.channels(), job.outputs(), begin, end, visit);
  };
  if (mode == ConvMode::kForward) {
    run([x, w, y](int64_t in_x, int64_t in_w, int64_t in_y) { y[in_y] += x[in_x] * w[in_w]; });
  } else if (mode == ConvMode::kInputGradient) {
    run([x, w, y](int64_t in_x, int64_t in_w, int64_t in_y) { x[in_x] += y[in_y] * w[in_w]; });
  } else {
    // Blocks of positions are summed in T, and their sums in double.
    constexpr int64_t kBlock = 64;
    const int64_t size = job.w.size();
    T* const block = reinterpret_cast<T*>(sums + size);
    const bool goes_by_lines = job.window().size() == 2 && job.outputs() == job.channels();
    for (const int64_t last = end; begin < last; begin = end) {
      end = std::min(begin + kBlock, last);
      std::fill_n(block, size, 0);
      if (goes_by_lines) {
        add_lines(job, block, begin, end);
      } else {
        run([x, y, block](int64_t in_x, int64_t in_w, int64_t in_y) { block[in_w] += x[in_x] * y[in_y]; });
      }
      for (int64_t k = 0; k < size; ++k) sums[k] += static_cast<double>(block[k]);
    }
  }
}

/// Adds to y, to x, or to `sums` in place of w. As much room again must follow the sums.
void add_products(ConvMode mode, const Windows& windows, const Convolution& job, double* sums, int64_t begin,
                  int64_t end) {
  (job.x.dtype() == kFloat64 ? add_products_of<double> : add_products_of<float>)(mode, windows, job, sums, begin, end);
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(add_products);

namespace {

/// The positions are cut into parts, by the shape alone, whose sums are added in order.
void weight_gradient(const Windows& windows, const Convolution& job) {
  const ArrayView& w = job.w;
  constexpr int64_t kMostParts = 16;
  const int64_t size = w.size();
  const int64_t stride = 2 * size;
  const int64_t positions = job.positions();
  const int64_t parts = std::clamp<int64_t>(positions / std::max(grain_for(size), kMostParts), 1, kMostParts);
  const Scratch memory = Scratch::of<double>(checked_multiply(parts, stride));
  auto* const sums = memory.as<double>();
  parallel_for(parts, 1, [&](int64_t begin, int64_t end) {
    std::fill(sums + (begin * stride), sums + (end * stride), 0);
    for (int64_t part = begin; part < end; ++part) {
      NDOPS_DISPATCH(add_products)(ConvMode::kWeightGradient, windows, job, sums + (part * stride),
                                   part * positions / parts, (part + 1) * positions / parts);
    }
  });
  for (int64_t part = 1; part < parts; ++part)
    std::transform(sums, sums + size, sums + (part * stride), sums, std::plus());
  if (w.dtype() == kFloat64) {
    std::copy_n(sums, size, w.as<double>());
  } else {
    std::transform(sums, sums + size, w.as<float>(), [](double sum) { return static_cast<float>(sum); });
  }
}

}  // namespace

void convolve_across_groups(ConvMode mode, const Convolution& job) {
  const bool is_forward = mode == ConvMode::kForward;
  const ArrayView& out = is_forward ? job.y : job.x;
  const Windows windows = job.windows();
  if (mode == ConvMode::kWeightGradient) {
    weight_gradient(windows, job);
    return;
  }
  // Going back, overlapping windows add to the same pixels, so each thread takes whole images.
  const int64_t unit = is_forward ? 1 : windows.positions_per_image();
  const int64_t count = job.positions() / unit;
  const int64_t bytes = out.info->byte_size() / count;
  parallel_for(count, grain_for(unit * job.w.size()), [&](int64_t begin, int64_t end) {
    std::fill(out.as<std::byte>() + (begin * bytes), out.as<std::byte>() + (end * bytes), std::byte{0});
    NDOPS_DISPATCH(add_products)(mode, windows, job, nullptr, begin * unit, end * unit);
  });
}

}  // namespace ndops::cpu
#endif
