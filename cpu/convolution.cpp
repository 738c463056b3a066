// Convolution as matrix products: the windows of a few positions are laid out as the rows of a cache-sized tile.

#include "cpu/blocks.h"
#include "cpu/depthwise.h"
#include "cpu/packed_matrix.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "cpu/windows.h"
#include "ndops/array/parallel.h"

namespace ndops::cpu {
namespace {

/// A matrix that many tiles are multiplied by.
template <class T>
class SharedFactor {
 public:
  explicit SharedFactor(const blas::Matrix<const T>& matrix) : matrix_(matrix) {}
  void multiply(const blas::Matrix<const T>& a, const blas::Matrix<T>& c) const { blas::multiply(a, matrix_, c); }

 private:
  blas::Matrix<const T> matrix_;
};

template <class T>
using Factor = std::conditional_t<std::is_same_v<T, float>, PackedMatrix, SharedFactor<T>>;

/// One for each group.
template <class T>
using Factors = std::vector<Factor<T>>;

template <class T>
blas::Matrix<const T> weights_of_group(const ArrayView& w, int64_t group, int64_t groups) {
  const int64_t outputs = w.shape().back();
  return {w.as<T>() + (group * (outputs / groups)), w.size() / outputs, outputs / groups, outputs};
}

template <class T>
class Convolution {
 public:
  Convolution(const ArrayView& x, const ArrayView& w, const ArrayView& y, int64_t groups, const Sliding& sliding)
      : x_(x.as<T>()),
        w_(w),
        y_(y.as<T>()),
        windows_(spatial_extents(x.shape()), w.shape().first(w.rank() - 2), spatial_extents(y.shape()), sliding),
        images_(x.shape()[0]),
        channels_(x.shape().back()),
        outputs_(y.shape().back()),
        groups_(groups),
        group_channels_(channels_ / groups),
        group_outputs_(outputs_ / groups),
        depth_(w.size() / outputs_),
        positions_(y.size() / outputs_),
        tile_rows_(std::min(std::clamp<int64_t>(kTileValues / depth_ / 48, 1, 10) * 48, positions_)),
        is_pointwise_(depth_ == group_channels_ && spatial_extents(x.shape()) == spatial_extents(y.shape()) &&
                      std::ranges::count(join({sliding.pad_before, sliding.pad_after}), 0) == 2 * (x.rank() - 2)) {}

  void forward(const Factors<T>* prepared) const {
    for (int64_t group = 0; group < groups_; ++group) {
      std::optional<Factor<T>> own;
      const Factor<T>& weights = prepared != nullptr ? (*prepared)[group] : own.emplace(weights_of(group));
      parallel_for(
          ceil_div(positions_, tile_rows_), grain_for(work_per_row() * tile_rows_), [&](int64_t begin, int64_t end) {
            const Scratch tile = make_tile();
            for_each_tile(begin * tile_rows_, std::min(end * tile_rows_, positions_), [&](int64_t first, int64_t rows) {
              weights.multiply(gather(group, first, rows, tile.as<T>()), outputs_of<T>(group, first, rows));
            });
          });
    }
  }

  /// Windows overlap, so each thread takes whole images.
  void input_gradient() const {
    const int64_t image_size = windows_.pixels_per_image() * channels_;
    const int64_t per_image = windows_.positions_per_image();
    for (int64_t group = 0; group < groups_; ++group) {
      const Factor<T> weights(weights_of(group).transposed());
      parallel_for(images_, grain_for(work_per_row() * per_image), [&](int64_t begin, int64_t end) {
        if (group == 0) std::fill(x_ + (begin * image_size), x_ + (end * image_size), 0);
        const Scratch tile = make_tile();
        for_each_tile(begin * per_image, end * per_image, [&](int64_t first, int64_t rows) {
          weights.multiply(outputs_of<const T>(group, first, rows), {tile.as<T>(), rows, depth_, depth_});
          for_each_span(group, first, rows, tile.as<T>(), false, [](T* row, T* pixels, int64_t count) {
            for (int64_t k = 0; k < count; ++k) pixels[k] += row[k];
          });
        });
      });
    }
  }

  /// The positions are cut into parts, by the shape alone, whose sums are added in order.
  void weight_gradient() const {
    constexpr int64_t kMostParts = 16;
    constexpr int64_t kMostPartialValues = int64_t{1} << 20;
    const int64_t size = depth_ * outputs_;
    const int64_t parts =
        std::clamp<int64_t>(std::min(positions_ / tile_rows_, kMostPartialValues / size), 1, kMostParts);
    const Scratch partial = Scratch::of<T>((parts - 1) * size);
    const auto sums_of = [&](int64_t part) { return part == 0 ? w_.as<T>() : partial.as<T>() + ((part - 1) * size); };
    parallel_for(parts, grain_for(work_per_row() * (positions_ / parts)), [&](int64_t begin, int64_t end) {
      const Scratch tile = make_tile();
      for (int64_t part = begin; part < end; ++part) {
        std::fill_n(sums_of(part), size, 0);
        for_each_tile(part * positions_ / parts, (part + 1) * positions_ / parts, [&](int64_t first, int64_t rows) {
          for (int64_t group = 0; group < groups_; ++group) {
            blas::multiply(gather(group, first, rows, tile.as<T>()).transposed(),
                           outputs_of<const T>(group, first, rows),
                           {sums_of(part) + (group * group_outputs_), depth_, group_outputs_, outputs_}, true);
          }
        });
      }
    });
    T* const total = sums_of(0);
    for (int64_t part = 1; part < parts; ++part) std::transform(total, total + size, sums_of(part), total, std::plus());
  }

 private:
  static constexpr int64_t kTileValues = 49152;

  int64_t work_per_row() const { return depth_ * ceil_div(group_outputs_, 8); }
  Scratch make_tile() const { return Scratch::of<T>(checked_multiply(tile_rows_, depth_)); }

  blas::Matrix<const T> weights_of(int64_t group) const { return weights_of_group<T>(w_, group, groups_); }
  template <class Element>
  blas::Matrix<Element> outputs_of(int64_t group, int64_t first, int64_t rows) const {
    return {y_ + (first * outputs_) + (group * group_outputs_), rows, group_outputs_, outputs_};
  }

  template <class Visit>
  void for_each_tile(int64_t begin, int64_t end, const Visit& visit) const {
    for (int64_t first = begin; first < end; first += tile_rows_) visit(first, std::min(tile_rows_, end - first));
  }

  /// Calls `visit(in the tile, in x, count)` for each contiguous span that the two have in common.
  template <class Visit>
  void for_each_span(int64_t group, int64_t first, int64_t rows, T* tile, bool zeroes_padding,
                     const Visit& visit) const {
    const bool taps_touch = groups_ == 1 && windows_.tap_step() == 1;
    T* const x = x_ + (group * group_channels_);
    Windows::Walker window(windows_, first);
    for (T* row = tile; row < tile + (rows * depth_); row += depth_, window.next()) {
      if (zeroes_padding && !window.is_whole()) std::fill_n(row, depth_, 0);
      window.for_each_run([&](int64_t tap, int64_t pixel, int64_t count) {
        for (int64_t k = 0; k < (taps_touch ? 1 : count); ++k) {
          visit(row + ((tap + k) * group_channels_), x + ((pixel + (k * windows_.tap_step())) * channels_),
                group_channels_ * (taps_touch ? count : 1));
        }
      });
    }
  }

  blas::Matrix<const T> gather(int64_t group, int64_t first, int64_t rows, T* tile) const {
    if (is_pointwise_) return {x_ + (first * channels_) + (group * group_channels_), rows, depth_, channels_};
    for_each_span(group, first, rows, tile, true,
                  [](T* row, T* pixels, int64_t count) { std::copy_n(pixels, count, row); });
    return {tile, rows, depth_, depth_};
  }

  T* x_;
  ArrayView w_;
  T* y_;
  Windows windows_;
  int64_t images_;
  int64_t channels_;
  int64_t outputs_;
  int64_t groups_;
  int64_t group_channels_;
  int64_t group_outputs_;
  int64_t depth_;  // values in one window of one group
  int64_t positions_;
  int64_t tile_rows_;
  bool is_pointwise_;
};

void convolution(const KernelCall& call) {
  const auto mode = static_cast<ConvMode>(call.arg("mode").as_int());
  const ArrayView& a = call.inputs[0];
  const ArrayView& b = call.inputs[1];
  const ArrayView& out = call.outputs[0];
  const int64_t groups = call.arg("groups").as_int();
  const Sliding sliding = Sliding::from(call.args);
  visit_real_type(out.dtype(), [&]<class T>() {
    if (a.size() == 0 || b.size() == 0) {
      std::fill_n(out.as<T>(), out.size(), 0);
    } else if (groups > 1 && (mode == ConvMode::kInputGradient ? out : a).shape().back() == groups) {
      convolve_depthwise(mode, a, b, out, sliding);
    } else if (mode == ConvMode::kForward) {
      Convolution<T>(a, b, out, groups, sliding)
          .forward(std::is_same_v<T, float> ? static_cast<const Factors<T>*>(call.prepared) : nullptr);
    } else if (mode == ConvMode::kInputGradient) {
      Convolution<T>(out, b, a, groups, sliding).input_gradient();
    } else {
      Convolution<T>(a, out, b, groups, sliding).weight_gradient();
    }
  });
}

std::shared_ptr<const void> pack_filters(const ArrayView& w, const Args& args) {
  const int64_t groups = args[1].as_int();
  const bool is_depthwise = groups > 1 && w.shape()[w.rank() - 2] == 1;
  if (static_cast<ConvMode>(args[0].as_int()) != ConvMode::kForward || is_depthwise || w.dtype() != kFloat32 ||
      !w.info->is_contiguous() || w.size() == 0) {
    return nullptr;
  }
  auto packed = std::make_shared<Factors<float>>();
  for (int64_t group = 0; group < groups; ++group) packed->emplace_back(weights_of_group<float>(w, group, groups));
  return packed;
}

NDOPS_CPU_KERNEL(convolution, {.run = convolution, .prepare = pack_filters, .prepared_input = 1});

}  // namespace
}  // namespace ndops::cpu
