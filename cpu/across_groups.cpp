// A group of one channel makes too thin a matrix to multiply, so these loops run across the groups instead.

#include "cpu/convolution.h"
#include "cpu/isa.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/across_groups.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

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

template <class T>
void add_products_of(ConvMode mode, const Windows& windows, const ArrayView& x_view, const ArrayView& w_view,
                     const ArrayView& y_view, double* sums, int64_t begin, int64_t end) {
  T* const x = x_view.as<T>();
  const T* const w = w_view.as<T>();
  T* const y = y_view.as<T>();
  const auto run = [&](const auto& visit) {
    for_each_product(windows, x_view.shape().back(), y_view.shape().back(), begin, end, visit);
  };
  if (mode == ConvMode::kForward) {
    run([x, w, y](int64_t in_x, int64_t in_w, int64_t in_y) { y[in_y] += x[in_x] * w[in_w]; });
  } else if (mode == ConvMode::kInputGradient) {
    run([x, w, y](int64_t in_x, int64_t in_w, int64_t in_y) { x[in_x] += y[in_y] * w[in_w]; });
  } else {
    // Blocks of positions are summed in T, and their sums in double.
    constexpr int64_t kBlock = 64;
    T* const block = reinterpret_cast<T*>(sums + w_view.size());
    const int64_t size = w_view.size();
    for (const int64_t last = end; begin < last; begin = end) {
      end = std::min(begin + kBlock, last);
      std::fill_n(block, size, 0);
      run([x, y, block](int64_t in_x, int64_t in_w, int64_t in_y) { block[in_w] += x[in_x] * y[in_y]; });
      for (int64_t k = 0; k < size; ++k) sums[k] += static_cast<double>(block[k]);
    }
  }
}

/// Adds to y, to x, or to `sums` in place of w. As much room again must follow the sums.
void add_products(ConvMode mode, const Windows& windows, const ArrayView& x, const ArrayView& w, const ArrayView& y,
                  double* sums, int64_t begin, int64_t end) {
  (x.dtype() == kFloat64 ? add_products_of<double> : add_products_of<float>)(mode, windows, x, w, y, sums, begin, end);
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(add_products);

namespace {

/// The positions are cut into parts, by the shape alone, whose sums are added in order.
void weight_gradient(const Windows& windows, const ArrayView& x, const ArrayView& w, const ArrayView& y) {
  constexpr int64_t kMostParts = 16;
  const int64_t size = w.size();
  const int64_t stride = 2 * size;
  const int64_t positions = y.size() / y.shape().back();
  const int64_t parts = std::clamp<int64_t>(positions / std::max(grain_for(size), kMostParts), 1, kMostParts);
  const Scratch memory = Scratch::of<double>(checked_multiply(parts, stride));
  auto* const sums = memory.as<double>();
  parallel_for(parts, 1, [&](int64_t begin, int64_t end) {
    std::fill(sums + (begin * stride), sums + (end * stride), 0);
    for (int64_t part = begin; part < end; ++part) {
      NDOPS_DISPATCH(add_products)(ConvMode::kWeightGradient, windows, x, w, y, sums + (part * stride),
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
  const ArrayView& x = job.x;
  const ArrayView& w = job.w;
  const ArrayView& y = job.y;
  const ArrayView& out = is_forward ? y : x;
  const Windows windows = job.windows();
  if (mode == ConvMode::kWeightGradient) {
    weight_gradient(windows, x, w, y);
    return;
  }
  // Going back, overlapping windows add to the same pixels, so each thread takes whole images.
  const int64_t unit = is_forward ? 1 : windows.positions_per_image();
  const int64_t count = y.size() / y.shape().back() / unit;
  const int64_t bytes = out.info->byte_size() / count;
  parallel_for(count, grain_for(unit * w.size()), [&](int64_t begin, int64_t end) {
    std::fill(out.as<std::byte>() + (begin * bytes), out.as<std::byte>() + (end * bytes), std::byte{0});
    NDOPS_DISPATCH(add_products)(mode, windows, x, w, y, nullptr, begin * unit, end * unit);
  });
}

}  // namespace ndops::cpu
#endif
