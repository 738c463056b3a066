// Each thread computes one element from everything that feeds it, so nothing needs an atomic. Pixels, positions and
// taps are numbered in row-major order, the first two through the whole batch.

#include "cuda/kernels/folds.cuh"

namespace ndops::cuda {
namespace {

constexpr int kRank = Geometry::kRank;

NDOPS_HOST_DEVICE int64_t product_of(const int64_t (&extents)[kRank]) { return extents[0] * extents[1] * extents[2]; }

/// a / b rounded up, or 0 if a is negative.
NDOPS_DEVICE int64_t steps_to_cover(int64_t a, int64_t b) { return a <= 0 ? 0 : quotient(a + b - 1, b); }

/// Calls `visit(tap, pixel)` for each tap of a position's window that lies inside the input.
template <class Visit>
NDOPS_DEVICE void for_each_tap(const Geometry& g, int64_t position, const Visit& visit) {
  int64_t start[kRank];
  int64_t first[kRank];
  int64_t end[kRank];
#pragma unroll
  for (int axis = kRank - 1; axis >= 0; --axis) {
    start[axis] = (split_off(position, g.output[axis]) * g.stride[axis]) - g.pad[axis];
    first[axis] = steps_to_cover(-start[axis], g.dilation[axis]);
    end[axis] = std::min(g.window[axis], steps_to_cover(g.input[axis] - start[axis], g.dilation[axis]));
  }
  for (int64_t d = first[0]; d < end[0]; ++d) {
    const int64_t plane = (position * g.input[0]) + start[0] + (d * g.dilation[0]);
    for (int64_t h = first[1]; h < end[1]; ++h) {
      const int64_t line = (plane * g.input[1]) + start[1] + (h * g.dilation[1]);
      for (int64_t w = first[2]; w < end[2]; ++w) {
        visit((((d * g.window[1]) + h) * g.window[2]) + w, (line * g.input[2]) + start[2] + (w * g.dilation[2]));
      }
    }
  }
}

/// Calls `visit(tap, position)` for each window that covers a pixel.
template <class Visit>
NDOPS_DEVICE void for_each_window(const Geometry& g, int64_t pixel, const Visit& visit) {
  int64_t padded[kRank];
  int64_t first[kRank];
  int64_t end[kRank];
#pragma unroll
  for (int axis = kRank - 1; axis >= 0; --axis) {
    padded[axis] = split_off(pixel, g.input[axis]) + g.pad[axis];
    first[axis] = steps_to_cover(padded[axis] - ((g.window[axis] - 1) * g.dilation[axis]), g.stride[axis]);
    end[axis] = std::min(g.output[axis], quotient(padded[axis], g.stride[axis]) + 1);
  }
  // Negative if the pixel falls between the taps of that window.
  const auto tap_of = [&](int axis, int64_t output) {
    int64_t distance = padded[axis] - (output * g.stride[axis]);
    return g.dilation[axis] == 1 || split_off(distance, g.dilation[axis]) == 0 ? distance : -1;
  };
  for (int64_t d = first[0]; d < end[0]; ++d) {
    const int64_t tap_d = tap_of(0, d);
    for (int64_t h = first[1]; tap_d >= 0 && h < end[1]; ++h) {
      const int64_t tap_h = tap_of(1, h);
      for (int64_t w = first[2]; tap_h >= 0 && w < end[2]; ++w) {
        const int64_t tap_w = tap_of(2, w);
        if (tap_w < 0) continue;
        visit((((tap_d * g.window[1]) + tap_h) * g.window[2]) + tap_w,
              (((((pixel * g.output[0]) + d) * g.output[1]) + h) * g.output[2]) + w);
      }
    }
  }
}

template <class T>
struct Convolution {
  NDOPS_DEVICE void forward(int64_t element) const {
    int64_t position = element;
    const int64_t output = split_off(position, outputs);
    const T* const pixels = x + (quotient(output, group_outputs) * group_channels);
    double total = 0;
    for_each_tap(g, position, [&](int64_t tap, int64_t pixel) {
      for (int64_t k = 0; k < group_channels; ++k) {
        total += pixels[(pixel * g.channels) + k] * w[(((tap * group_channels) + k) * outputs) + output];
      }
    });
    y[element] = static_cast<T>(total);
  }

  NDOPS_DEVICE void input_gradient(int64_t element) const {
    int64_t pixel = element;
    int64_t group = split_off(pixel, g.channels);
    const int64_t channel = split_off(group, group_channels);
    double total = 0;
    for_each_window(g, pixel, [&](int64_t tap, int64_t position) {
      for (int64_t k = group * group_outputs; k < (group + 1) * group_outputs; ++k) {
        total += y[(position * outputs) + k] * w[(((tap * group_channels) + channel) * outputs) + k];
      }
    });
    x[element] = static_cast<T>(total);
  }

  NDOPS_DEVICE void operator()(int64_t element) const {
    if (mode == ConvMode::kForward) {
      forward(element);
    } else {
      input_gradient(element);
    }
  }

  /// The weight gradient: a group of threads shares the positions.
  NDOPS_DEVICE void operator()(int64_t element, Group threads) const {
    int64_t tap = element;
    const int64_t output = split_off(tap, outputs);
    const int64_t channel = split_off(tap, group_channels) + (quotient(output, group_outputs) * group_channels);
    int64_t shift[kRank];
    for (int axis = kRank - 1; axis >= 0; --axis)
      shift[axis] = (split_off(tap, g.window[axis]) * g.dilation[axis]) - g.pad[axis];
    double total = 0;
    for (int64_t position = threads.rank; position < g.images * product_of(g.output); position += threads.size) {
      int64_t rest = position;
      int64_t pixel = 0;
      int64_t step = 1;
      bool is_inside = true;
      for (int axis = kRank - 1; axis >= 0; --axis) {
        const int64_t at = (split_off(rest, g.output[axis]) * g.stride[axis]) + shift[axis];
        is_inside = is_inside && at >= 0 && at < g.input[axis];
        pixel += is_inside ? at * step : 0;
        step *= g.input[axis];
      }
      if (is_inside) total += x[(((rest * step) + pixel) * g.channels) + channel] * y[(position * outputs) + output];
    }
    total = threads.reduce(total, Combining<functors::Add>());
    if (threads.rank == 0) w[element] = static_cast<T>(total);
  }

  Geometry g;
  ConvMode mode;
  int64_t outputs;
  int64_t group_channels;
  int64_t group_outputs;
  T* x;
  T* w;
  T* y;
};

/// Computes an element of y. For kRouteBack that is only which element of x wins.
template <class T>
struct PoolForward {
  NDOPS_DEVICE void operator()(int64_t element) const {
    using C = Compute<T>;
    int64_t position = element;
    const int64_t channel = split_off(position, g.channels);
    if (mode == PoolMode::kSum) {
      double total = 0;
      for_each_tap(g, position,
                   [&](int64_t /*tap*/, int64_t pixel) { total += convert<C>(a[(pixel * g.channels) + channel]); });
      out[element] = convert<T>(total);
      return;
    }
    C best = kLowest<C>;
    int64_t winner = -1;
    for_each_tap(g, position, [&](int64_t /*tap*/, int64_t pixel) {
      const C value = convert<C>(a[(pixel * g.channels) + channel]);
      if (winner >= 0 && (value <= best || functors::is_nan(best))) return;
      best = value;
      winner = (pixel * g.channels) + channel;
    });
    if (mode == PoolMode::kRouteBack) {
      winners[element] = winner;
    } else if (mode == PoolMode::kRoute) {
      out[element] = winner >= 0 ? b[winner] : convert<T>(C(0));
    } else {
      out[element] = convert<T>(best);
    }
  }

  Geometry g;
  PoolMode mode;
  const T* a;
  const T* b;
  T* out;
  int64_t* winners;
};

/// The maxima of a vector of neighbouring channels, which share the work of finding their window.
template <class T>
struct PoolMaxima {
  NDOPS_DEVICE void operator()(int64_t vector) const {
    constexpr int kCount = kPerVector<T>;
    int64_t position = vector;
    const T* const first = a + (split_off(position, g.channels / kCount) * kCount);
    Pack<Compute<T>, kCount> best;
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) best.values[lane] = kLowest<Compute<T>>;
    for_each_tap(g, position, [&](int64_t /*tap*/, int64_t pixel) {
      const Pack<T, kCount> pack = load_pack<kCount>(first + (pixel * g.channels));
#pragma unroll
      for (int lane = 0; lane < kCount; ++lane) {
        best.values[lane] = functors::Maximum::apply(convert<Compute<T>>(pack.values[lane]), best.values[lane]);
      }
    });
    Pack<T, kCount> result;
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) result.values[lane] = rounded<T>(best.values[lane]);
    store_pack(out + (vector * kCount), result);
  }

  Geometry g;
  const T* a;
  T* out;
};

/// Computes an element of x from the windows that cover it: all of them, or those that it wins.
template <class T>
struct PoolBackward {
  NDOPS_DEVICE void operator()(int64_t element) const {
    int64_t pixel = element;
    const int64_t channel = split_off(pixel, g.channels);
    Compute<T> total = 0;
    for_each_window(g, pixel, [&](int64_t /*tap*/, int64_t position) {
      const int64_t source = (position * g.channels) + channel;
      if (winners == nullptr || winners[source] == element) total += convert<Compute<T>>(y[source]);
    });
    out[element] = convert<T>(total);
  }

  Geometry g;
  const T* y;
  T* out;
  const int64_t* winners;
};

}  // namespace

void convolve(const Queue& queue, const Geometry& geometry, ConvMode mode, int64_t groups, int64_t outputs,
              DataType dtype, void* x, void* w, void* y) {
  visit_real_type(dtype, [&]<class T>() {
    const Convolution<T> body{geometry,
                              mode,
                              outputs,
                              geometry.channels / groups,
                              outputs / groups,
                              static_cast<T*>(x),
                              static_cast<T*>(w),
                              static_cast<T*>(y)};
    const int64_t positions = geometry.images * product_of(geometry.output);
    if (mode == ConvMode::kWeightGradient) {
      launch_groups(queue, product_of(geometry.window) * body.group_channels * outputs,
                    group_size_for(positions, sizeof(T)), body);
    } else {
      const int64_t pixels = geometry.images * product_of(geometry.input);
      launch_each(queue, mode == ConvMode::kForward ? positions * outputs : pixels * geometry.channels, body);
    }
  });
}

void pool(const Queue& queue, const Geometry& geometry, PoolMode mode, DataType dtype, const void* a, const void* b,
          void* out, int64_t* winners) {
  const int64_t planes = geometry.images * geometry.channels;
  visit_floating_type(dtype, [&]<class T>() {
    if (mode == PoolMode::kMax && geometry.channels % kPerVector<T> == 0 && is_vector_aligned(a) &&
        is_vector_aligned(out)) {
      launch_each(queue, planes / kPerVector<T> * product_of(geometry.output),
                  PoolMaxima<T>{geometry, static_cast<const T*>(a), static_cast<T*>(out)});
    } else if (mode != PoolMode::kSpread) {
      launch_each(queue, planes * product_of(geometry.output),
                  PoolForward<T>{geometry, mode, static_cast<const T*>(a), static_cast<const T*>(b),
                                 static_cast<T*>(out), winners});
    }
    if (mode == PoolMode::kSpread || mode == PoolMode::kRouteBack) {
      const bool spreads = mode == PoolMode::kSpread;
      launch_each(queue, planes * product_of(geometry.input),
                  PoolBackward<T>{geometry, static_cast<const T*>(spreads ? a : b), static_cast<T*>(out),
                                  spreads ? nullptr : winners});
    }
  });
}

}  // namespace ndops::cuda
