// Convolution as matrix products: the windows of a few positions are laid out as the rows of a cache-sized tile.

#include "cpu/convolution.h"
#include "cpu/packed_matrix.h"
#include "cpu/thread_rooms.h"
#include "cpu/threshold.h"
#include "ops/compute_type.h"

namespace ndops::cpu {
namespace {

void multiply(const blas::Matrix<const double>& a, const blas::Matrix<const double>& b, const blas::Matrix<double>& c,
              const Finish& /*none*/, bool accumulates) {
  blas::multiply(a, b, c, accumulates);
}
using cpu::multiply;

template <class T>
class Patches {
 public:
  explicit Patches(const Convolution& job)
      : job_(job),
        windows_(job.windows()),
        group_channels_(job.channels() / job.groups),
        group_outputs_(job.outputs() / job.groups),
        depth_(job.depth()),
        tile_rows_(std::min(std::clamp<int64_t>(kTileValues / depth_ / 48, 1, 10) * 48, job.positions())) {}

  void forward() const {
    const int64_t positions = job_.positions();
    share(ceil_div(positions, tile_rows_), grain_for(work_per_row() * tile_rows_),
          [&](int64_t begin, int64_t end, T* tile) {
            for_each_tile(begin * tile_rows_, std::min(end * tile_rows_, positions), [&](const Rows& rows) {
              multiply(gather(rows, tile), weights_of(rows.group), outputs_of<T>(rows), {}, false);
            });
          });
  }

  /// Windows overlap, so each thread takes whole images.
  void input_gradient() const {
    const int64_t image_size = windows_.pixels_per_image() * job_.channels();
    const int64_t per_image = windows_.positions_per_image();
    share(job_.images(), grain_for(work_per_row() * per_image), [&](int64_t begin, int64_t end, T* tile) {
      std::fill(job_.x.as<T>() + (begin * image_size), job_.x.as<T>() + (end * image_size), 0);
      for_each_tile(begin * per_image, end * per_image, [&](const Rows& rows) {
        multiply(outputs_of<const T>(rows), weights_of(rows.group).transposed(), {tile, rows.count, depth_, depth_}, {},
                 false);
        for_each_span(rows, tile, [](T* row, T* pixels, int64_t count) {
          for (int64_t k = 0; k < count; ++k) pixels[k] += row[k];
        });
      });
    });
  }

  /// The positions are cut into parts, by the shape alone, whose sums are added in order.
  void weight_gradient() const {
    constexpr int64_t kMostParts = 16;
    constexpr int64_t kMostPartialValues = int64_t{1} << 20;
    const int64_t size = job_.w.size();
    const int64_t positions = job_.positions();
    const int64_t parts =
        std::clamp<int64_t>(std::min(positions / tile_rows_, kMostPartialValues / size), 1, kMostParts);
    const Scratch partial = Scratch::of<T>((parts - 1) * size);
    const auto sums_of = [&](int64_t part) {
      return part == 0 ? job_.w.as<T>() : partial.as<T>() + ((part - 1) * size);
    };
    share(parts, grain_for(work_per_row() * (positions / parts)), [&](int64_t begin, int64_t end, T* tile) {
      for (int64_t part = begin; part < end; ++part) {
        std::fill_n(sums_of(part), size, 0);
        for_each_tile(part * positions / parts, (part + 1) * positions / parts, [&](const Rows& rows) {
          multiply(gather(rows, tile).transposed(), outputs_of<const T>(rows),
                   {sums_of(part) + (rows.group * group_outputs_), depth_, group_outputs_, job_.outputs()}, {}, true);
        });
      }
    });
    T* const total = sums_of(0);
    for (int64_t part = 1; part < parts; ++part) std::transform(total, total + size, sums_of(part), total, std::plus());
  }

 private:
  static constexpr int64_t kTileValues = 49152;

  /// Some positions' windows in one group.
  struct Rows {
    int64_t group;
    int64_t first;
    int64_t count;
  };

  int64_t work_per_row() const { return depth_ * ceil_div(job_.outputs(), 8); }
  template <class Body>
  void share(int64_t count, int64_t grain, const Body& body) const {
    parallel_for_with_room<T>(count, grain, checked_multiply(tile_rows_, depth_), body);
  }

  blas::Matrix<const T> weights_of(int64_t group) const {
    return {job_.w.as<T>() + (group * group_outputs_), depth_, group_outputs_, job_.outputs()};
  }
  template <class Element>
  blas::Matrix<Element> outputs_of(const Rows& rows) const {
    return {job_.y.as<T>() + (rows.first * job_.outputs()) + (rows.group * group_outputs_), rows.count, group_outputs_,
            job_.outputs()};
  }

  template <class Visit>
  void for_each_tile(int64_t begin, int64_t end, const Visit& visit) const {
    for (int64_t first = begin; first < end; first += tile_rows_) {
      for (int64_t group = 0; group < job_.groups; ++group) visit({group, first, std::min(tile_rows_, end - first)});
    }
  }

  /// Calls `visit(in the tile, in x, count)` for each contiguous span that the two have in common.
  template <class Visit>
  void for_each_span(const Rows& rows, T* tile, const Visit& visit) const {
    const bool taps_touch = job_.groups == 1 && windows_.tap_step() == 1;
    const int64_t channels = job_.channels();
    T* const x = job_.x.as<T>() + (rows.group * group_channels_);
    Windows::Walker window(windows_, rows.first);
    for (T* row = tile; row < tile + (rows.count * depth_); row += depth_, window.next()) {
      window.for_each_run([&](int64_t tap, int64_t pixel, int64_t count) {
        for (int64_t k = 0; k < (taps_touch ? 1 : count); ++k) {
          visit(row + ((tap + k) * group_channels_), x + ((pixel + (k * windows_.tap_step())) * channels),
                group_channels_ * (taps_touch ? count : 1));
        }
      });
    }
  }

  blas::Matrix<const T> gather(const Rows& rows, T* tile) const {
    std::fill_n(tile, rows.count * depth_, 0);
    for_each_span(rows, tile, [](T* row, T* pixels, int64_t count) { std::copy_n(pixels, count, row); });
    return {tile, rows.count, depth_, depth_};
  }

  const Convolution& job_;
  Windows windows_;
  int64_t group_channels_;
  int64_t group_outputs_;
  int64_t depth_;
  int64_t tile_rows_;
};

}  // namespace

void convolve_by_patches(ConvMode mode, const Convolution& job) {
  visit_real_type(job.y.dtype(), [&]<class T>() {
    const Patches<T> patches(job);
    if (mode == ConvMode::kForward) {
      patches.forward();
    } else if (mode == ConvMode::kInputGradient) {
      patches.input_gradient();
    } else {
      patches.weight_gradient();
    }
  });
}

}  // namespace ndops::cpu
