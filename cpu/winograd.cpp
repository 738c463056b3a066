// Winograd's F(4x4, 3x3): a tile of 4x4 outputs from 36 products for each channel, where the definition takes 144.
//
// Filters and 6x6 patches are evaluated at the points 0, ±kNear, ±kFar and infinity along both axes, multiplied point
// by point, and interpolated. The filters are transformed on every use, a little at a time, into the L1 cache. Stored,
// they would be four times as large, and fetching that from memory takes as long as computing it.

#include <atomic>

#include "cpu/block_product.h"
#include "cpu/convolution.h"
#include "cpu/isa.h"
#include "cpu/thread_rooms.h"
#include "cpu/threshold.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/winograd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

constexpr int kOutputs = 4;
constexpr int kPoints = 6;
constexpr int kTaps = 9;
/// Nearly reciprocal points lose several times less precision than 1 and 2 do, and the powers of these are exact.
constexpr double kNear = 0.625;
constexpr double kFar = 1.5;
constexpr double kNear2 = kNear * kNear;
constexpr double kFar2 = kFar * kFar;

/// Channels whose filters are transformed together: one row of points for a panel then fills most of the L1 cache.
constexpr int64_t kBlock = std::min<int64_t>(1024 / kPanelWidth, 64);
/// Tiles that share each transform of the filters. Their sums for a panel stay in the L2 cache.
constexpr int64_t kMostTiles = 54;
constexpr int kMostRows = 6;

using Points = std::array<Vector, kPoints>;

HWY_INLINE Vector times(double factor, Vector x) { return hn::Mul(hn::Set(Tag(), static_cast<float>(factor)), x); }
HWY_INLINE Vector plus_times(Vector sum, double factor, Vector x) {
  return hn::MulAdd(hn::Set(Tag(), static_cast<float>(factor)), x, sum);
}
HWY_INLINE Vector minus_times(Vector sum, double factor, Vector x) {
  return hn::NegMulAdd(hn::Set(Tag(), static_cast<float>(factor)), x, sum);
}

HWY_INLINE Points transform_taps(Vector g0, Vector g1, Vector g2) {
  const Vector near = plus_times(g0, kNear2, g2);
  const Vector far = plus_times(g0, kFar2, g2);
  return {g0,
          plus_times(near, kNear, g1),
          minus_times(near, kNear, g1),
          plus_times(far, kFar, g1),
          minus_times(far, kFar, g1),
          g2};
}

/// Each point's coefficients are those of the polynomial whose roots are the other points.
HWY_INLINE Points transform_pixels(const Points& x) {
  const Vector near_even = minus_times(x[4], kFar2, x[2]);
  const Vector near_odd = minus_times(x[3], kFar2, x[1]);
  const Vector far_even = minus_times(x[4], kNear2, x[2]);
  const Vector far_odd = minus_times(x[3], kNear2, x[1]);
  return {minus_times(near_even, kNear2, minus_times(x[2], kFar2, x[0])),
          plus_times(near_even, kNear, near_odd),
          minus_times(near_even, kNear, near_odd),
          plus_times(far_even, kFar, far_odd),
          minus_times(far_even, kFar, far_odd),
          minus_times(minus_times(x[5], kFar2, x[3]), kNear2, near_odd)};
}

/// Output k weighs each point by its k-th power, over the value there of that point's polynomial.
HWY_INLINE std::array<Vector, kOutputs> interpolate(const Points& m) {
  constexpr double kNearWeight = 1 / (2 * kNear2 * (kNear2 - kFar2));
  constexpr double kFarWeight = 1 / (2 * kFar2 * (kFar2 - kNear2));
  const Vector near_even = times(kNearWeight, hn::Add(m[1], m[2]));
  const Vector near_odd = times(kNearWeight * kNear, hn::Sub(m[1], m[2]));
  const Vector far_even = times(kFarWeight, hn::Add(m[3], m[4]));
  const Vector far_odd = times(kFarWeight * kFar, hn::Sub(m[3], m[4]));
  return {plus_times(hn::Add(near_even, far_even), 1 / (kNear2 * kFar2), m[0]), hn::Add(near_odd, far_odd),
          plus_times(times(kNear2, near_even), kFar2, far_even),
          plus_times(plus_times(m[5], kNear2, near_odd), kFar2, far_odd)};
}

/// One row of points of a panel's filters, as [point][channel][output]. `column(g)` evaluates a column of taps.
template <class Column>
HWY_INLINE void transform_filters_by(const float* filters, int64_t channels, float* to, const Column& column) {
  for (; channels > 0; --channels, filters += kTaps * kPanelWidth, to += kPanelWidth) {
    unrolled<2>([&](int v) NDOPS_INLINED {
      const float* const g = filters + (v * kLanes);
      const Points points = transform_taps(column(g), column(g + kPanelWidth), column(g + (2 * kPanelWidth)));
      unrolled<kPoints>([&](int k) NDOPS_INLINED {
        hn::Store(points[k], Tag(), to + (k * (kBlock + 1) * kPanelWidth) + (v * kLanes));
      });
    });
  }
}

HWY_NOINLINE void transform_filters(int row, const float* filters, int64_t channels, float* to) {
  const auto tap = [](const float* g, int k) NDOPS_INLINED { return hn::Load(Tag(), g + (3 * kPanelWidth * k)); };
  if (row == 0 || row == kPoints - 1) {
    transform_filters_by(filters + (row == 0 ? 0 : 6 * kPanelWidth), channels, to,
                         [&](const float* g) NDOPS_INLINED { return tap(g, 0); });
    return;
  }
  const double point = std::array{kNear, -kNear, kFar, -kFar}[row - 1];
  transform_filters_by(filters, channels, to, [&](const float* g) NDOPS_INLINED {
    return plus_times(plus_times(tap(g, 0), point * point, tap(g, 2)), point, tap(g, 1));
  });
}

/// Sets or adds to a few tiles' sums at one point. Prefetches the next tiles, and a line from `ahead` on for every 4
/// channels.
template <int kRows>
HWY_NOINLINE void multiply(const float* patches, const float* filters, int64_t channels, float* out, bool adds,
                           const float* ahead) {
  const Tag d;
  Vector sums[2 * kRows];
  unrolled<2 * kRows>([&](int k) NDOPS_INLINED { sums[k] = hn::Zero(d); });
  const float* next = patches + (kRows * kBlock);
  for (const float* const end = patches + channels; patches != end; patches += 4, filters += 4 * kPanelWidth) {
    hwy::Prefetch(ahead);
    hwy::Prefetch(next);
    if constexpr (kRows > 4) hwy::Prefetch(next + kFloatsInALine);
    ahead += kFloatsInALine;
    next += 4 * kRows;
    unrolled<4>([&](int k) NDOPS_INLINED {
      const Vector left = hn::Load(d, filters + (k * kPanelWidth));
      const Vector right = hn::Load(d, filters + (k * kPanelWidth) + kLanes);
      unrolled<kRows>([&](int64_t row) NDOPS_INLINED {
        const Vector value = hn::Set(d, patches[(row * kBlock) + k]);
        sums[2 * row] = hn::MulAdd(value, left, sums[2 * row]);
        sums[(2 * row) + 1] = hn::MulAdd(value, right, sums[(2 * row) + 1]);
      });
    });
  }
  if (adds) {
    unrolled<2 * kRows>([&](int k) NDOPS_INLINED { sums[k] = hn::Add(sums[k], hn::Load(d, out + (k * kLanes))); });
  }
  unrolled<2 * kRows>([&](int k) NDOPS_INLINED { hn::Store(sums[k], d, out + (k * kLanes)); });
}

constexpr std::array kMultiply = {multiply<1>, multiply<2>, multiply<3>, multiply<4>, multiply<5>, multiply<6>};

/// One thread's work on a block of tiles.
class Tiles {
 public:
  /// The floats that a block of `most` tiles needs.
  static int64_t room_size(const Convolution& job, int64_t most) {
    return patches_size(job, most) + (stride_for(most * kPanelWidth) * kPoints * kPoints) + job.channels();
  }

  Tiles(const Convolution& job, int64_t most, float* room)
      : job_(job),
        patch_stride_(stride_for(most * kBlock)),
        sum_stride_(stride_for(most * kPanelWidth)),
        patches_(room),
        sums_(patches_ + patches_size(job, most)),
        zeros_(sums_ + (sum_stride_ * kPoints * kPoints)) {
    std::fill_n(zeros_, job.channels(), 0.0F);
  }

  /// Transforms the tiles' patches, to [block of channels][point][tile][channel].
  void load(int64_t first, int64_t count) {
    const int64_t down = ceil_div(job_.output()[0], kOutputs);
    const int64_t across = ceil_div(job_.output()[1], kOutputs);
    count_ = count;
    for (int64_t k = 0, tile = first; k < count; ++k, ++tile) {
      corners_[k] = {tile / across / down, tile / across % down * kOutputs, tile % across * kOutputs};
      load_tile(corners_[k], patches_ + (k * kBlock));
    }
  }

  void multiply_by(const float* panel) {
    alignas(64) float filters[kPoints * (kBlock + 1) * kPanelWidth];
    const Cuts cuts(count_, kMostRows);
    const float* patches = patches_;
    for (int64_t first = 0, total = job_.channels(); first < total; first += kBlock) {
      const int64_t channels = std::min(kBlock, total - first);
      const float* const taps = panel + (first * kTaps * kPanelWidth);
      // The 36 points fetch the next block of filters between them.
      const float* ahead = taps + (channels * kTaps * kPanelWidth);
      float* sums = sums_;
      for (int row = 0; row < kPoints; ++row) {
        transform_filters(row, taps, channels, filters);
        for (int column = 0; column < kPoints; ++column) {
          for (int64_t k = 0, tile = 0; k < cuts.count; tile += cuts.size(k++)) {
            kMultiply[cuts.size(k) - 1](patches + (tile * kBlock), filters + (column * (kBlock + 1) * kPanelWidth),
                                        channels, sums + (tile * kPanelWidth), first > 0, ahead);
          }
          patches += patch_stride_;
          sums += sum_stride_;
          ahead += channels * kPanelWidth / 4;
        }
      }
    }
  }

  /// Writes the outputs of the panel that starts at `first`. Returns whether all their sums are finite.
  bool store(int64_t first, const Finish& finish) const {
    const Tag d;
    const int64_t height = job_.output()[0];
    const int64_t width = job_.output()[1];
    const int64_t outputs = job_.outputs();
    const int64_t vectors = std::min(kPanelWidth, outputs - first) / kLanes;
    const int64_t stride = sum_stride_;
    const float* const residual = finish.residual;
    auto* const y = job_.y.as<float>();
    const Clamp clamp{Bounds(finish.epilogue)};
    Vector total = hn::Zero(d);
    for (int64_t tile = 0; tile < count_; ++tile) {
      const auto [image, top, left] = corners_[tile];
      const int64_t rows = std::min<int64_t>(kOutputs, height - top);
      const int64_t columns = width - left;
      for (int64_t v = 0; v < vectors; ++v) {
        const float* sums = sums_ + (tile * kPanelWidth) + (v * kLanes);
        Points halfway[kOutputs];
#pragma GCC unroll 1
        for (int column = 0; column < kPoints; ++column, sums += stride) {
          Points points;
          unrolled<kPoints>([&](int k) NDOPS_INLINED { points[k] = hn::Load(d, sums + (stride * k * kPoints)); });
          const auto values = interpolate(points);
          unrolled<kOutputs>([&](int k) NDOPS_INLINED { halfway[k][column] = values[k]; });
        }
        const int64_t output = first + (v * kLanes);
        const Vector bias = finish.bias != nullptr ? hn::LoadU(d, finish.bias + output) : hn::Zero(d);
        int64_t at = (((((image * height) + top) * width) + left) * outputs) + output;
#pragma GCC unroll 1
        for (int64_t row = 0; row < rows; ++row, at += width * outputs) {
          const auto values = interpolate(halfway[row]);
          total = plus_times(total, 0, hn::Add(hn::Add(values[0], values[1]), hn::Add(values[2], values[3])));
          unrolled<kOutputs>([&](int k) NDOPS_INLINED {
            if (k >= columns) return;
            Vector value = hn::Add(values[k], bias);
            if (residual != nullptr) value = hn::Add(value, hn::LoadU(d, residual + at + (k * outputs)));
            hn::StoreU(clamp(value), d, y + at + (k * outputs));
          });
        }
      }
    }
    return hn::AllTrue(d, hn::Eq(total, hn::Zero(d)));
  }

 private:
  struct Corner {
    int64_t image;
    int64_t top;
    int64_t left;
  };

  /// The extra line keeps the points from sharing the cache's sets.
  static int64_t stride_for(int64_t point_size) { return point_size + kFloatsInALine; }
  static int64_t patches_size(const Convolution& job, int64_t most) {
    return ceil_div(job.channels(), kBlock) * kPoints * kPoints * stride_for(most * kBlock);
  }

  void load_tile(const Corner& corner, float* to) const {
    const Tag d;
    const int64_t height = job_.input()[0];
    const int64_t width = job_.input()[1];
    const int64_t channels = job_.channels();
    const int64_t stride = patch_stride_;
    const float* const image = job_.x.as<float>() + (corner.image * height * width * channels);
    const int64_t top = corner.top - job_.sliding.pad_before[0];
    const int64_t left = corner.left - job_.sliding.pad_before[1];
    const float* pixels[kPoints][kPoints];
    for (int64_t column = left; column < left + kPoints; ++column) {
      for (int64_t row = top; row < top + kPoints; ++row) {
        const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
        pixels[column - left][row - top] = is_inside ? image + (((row * width) + column) * channels) : zeros_;
      }
    }
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      Points halfway[kPoints];
#pragma GCC unroll 1
      for (int column = 0; column < kPoints; ++column) {
        Points values;
        unrolled<kPoints>([&](int k) NDOPS_INLINED { values[k] = hn::LoadU(d, pixels[column][k] + channel); });
        const Points points = transform_pixels(values);
        unrolled<kPoints>([&](int k) NDOPS_INLINED { halfway[k][column] = points[k]; });
      }
      float* out = to + (channel / kBlock * kPoints * kPoints * stride) + (channel % kBlock);
#pragma GCC unroll 1
      for (const Points& row : halfway) {
        const Points points = transform_pixels(row);
        unrolled<kPoints>([&](int k) NDOPS_INLINED { hn::Store(points[k], d, out + (k * stride)); });
        out += kPoints * stride;
      }
    }
  }

  const Convolution& job_;
  int64_t patch_stride_;
  int64_t sum_stride_;
  float* patches_;
  float* sums_;
  float* zeros_;
  std::array<Corner, kMostTiles> corners_{};
  int64_t count_ = 0;
};

int64_t tiles_of(const Convolution& job) {
  return job.images() * ceil_div(job.output()[0], kOutputs) * ceil_div(job.output()[1], kOutputs);
}

bool is_suited(const Convolution& job) {
  const auto are_ones = [](const Dims& steps) { return IntSpan{1, 1} == steps; };
  if (job.groups != 1 || job.window() != IntSpan{3, 3} || !are_ones(job.sliding.strides) ||
      !are_ones(job.sliding.dilations) || job.channels() % std::max<int64_t>(kLanes, 4) != 0 ||
      job.outputs() % kLanes != 0) {
    return false;
  }
  // In FMAs for each channel and vector of outputs. Fewer than 4 tiles can't hide an FMA's latency.
  constexpr int64_t kTransform = 200;
  const int64_t tiles = tiles_of(job);
  const int64_t products = std::max<int64_t>(tiles, 4) * kPoints * kPoints;
  const int64_t transforms = (kTransform / 2 * ceil_div(tiles, kMostTiles)) + (kTransform * tiles / job.channels()) +
                             (kTransform * tiles / job.outputs());
  return products + transforms < job.positions() * kTaps;
}

bool convolve(const Convolution& job, const PackedFilters& filters, const Finish& finish) {
  const Cuts blocks(tiles_of(job), kMostTiles);
  const int64_t panels = ceil_div(job.outputs(), kPanelWidth);
  std::atomic<bool> is_finite = true;
  // Threads that share a block each transform its patches, which costs less than passing them between caches.
  const int64_t work = blocks.least * job.channels() * kPoints * kPoints;
  const auto run = [&](int64_t begin, int64_t end, float* room) {
    Tiles tiles(job, blocks.size(0), room);
    for_each_row_part(begin, end, panels, [&](int64_t block, int64_t first_panel, int64_t end_panel) {
      tiles.load(blocks.start(block), blocks.size(block));
      for (int64_t panel = first_panel; panel < end_panel && is_finite; ++panel) {
        tiles.multiply_by(filters.panel(0, panel));
        if (!tiles.store(panel * kPanelWidth, finish)) is_finite = false;
      }
    });
  };
  parallel_for_with_room<float>(blocks.count * panels, grain_for(work), Tiles::room_size(job, blocks.size(0)), run);
  if (is_finite && is_beyond_clamping(finish)) finish_all(job.y, {finish.epilogue});
  return is_finite;
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(is_suited);
HWY_EXPORT(convolve);

bool suits_winograd(const Convolution& job) { return NDOPS_DISPATCH(is_suited)(job); }

bool convolve_by_winograd(const Convolution& job, const PackedFilters& filters, const Finish& finish) {
  return NDOPS_DISPATCH(convolve)(job, filters, finish);
}

}  // namespace ndops::cpu
#endif
