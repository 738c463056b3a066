#pragma once

#include "ndops/ops/kernel.h"
#include "ops/window.h"

namespace ndops::cpu {

/// The windows of a convolution or pooling over C-contiguous [batch, spatial..., channels] arrays. Pixels, output
/// positions and the taps of a window are each numbered in row-major order, the first two across the whole batch.
/// Taps in the padding are never visited, so they cost nothing.
class Windows {
 public:
  Windows(IntSpan input, IntSpan window, IntSpan output, const Sliding& sliding);

  int64_t pixels_per_image() const { return pixels_per_image_; }
  int64_t positions_per_image() const { return positions_per_image_; }
  /// The distance in pixels between the taps of a run.
  int64_t tap_step() const { return axes_.back().dilation; }

  /// The most taps of one window that can lie inside the input.
  int64_t most_taps() const;

  /// Calls `visit(position, origin, offsets)` for a range of positions. The window's pixels, in the order of their
  /// taps, are at origin plus each offset, in units of which a pixel has `pixel_size`. It is inlined to take on its
  /// caller's instruction set.
  template <class Visit>
  [[gnu::always_inline]] inline void for_each_window(int64_t begin, int64_t end, int64_t pixel_size,
                                                     const Visit& visit) const;

  /// Steps through output positions.
  class Walker {
   public:
    Walker(const Windows& windows, int64_t position);

    void next() {
      for (std::size_t axis = at_.size(); axis-- > 0;) {
        if (++at_[axis] < windows_.axes_[axis].output) return;
        at_[axis] = 0;
      }
      ++image_;
    }
    /// Whether no tap lies in the padding.
    bool is_whole() const {
      for (std::size_t axis = 0; axis < at_.size(); ++axis) {
        if (windows_.axes_[axis].reaches[at_[axis]].count != windows_.axes_[axis].window) return false;
      }
      return true;
    }
    /// Calls `visit(tap, pixel, count)` for each run of taps along the last axis.
    template <class Visit>
    [[gnu::always_inline]] void for_each_run(const Visit& visit) const {
      if (at_.size() == 1) {
        visit_last_axis(0, image_, visit);
      } else if (at_.size() == 2) {  // inlined, so that `visit` can be too, in a caller of any instruction set
        const SpatialAxis& axis = windows_.axes_[0];
        const Reach run = axis.reaches[at_[0]];
        for (int64_t k = 0; k < run.count; ++k) {
          visit_last_axis(run.first_tap + k, (image_ * axis.input) + run.first_pixel + (k * axis.dilation), visit);
        }
      } else {
        descend(0, 0, image_, visit);
      }
    }

   private:
    friend Windows;

    template <class Visit>
    [[gnu::always_inline]] void visit_last_axis(int64_t tap, int64_t pixel, const Visit& visit) const {
      const SpatialAxis& axis = windows_.axes_.back();
      const Reach& run = axis.reaches[at_.back()];
      if (run.count > 0) visit((tap * axis.window) + run.first_tap, (pixel * axis.input) + run.first_pixel, run.count);
    }
    template <class Visit>
    void descend(std::size_t level, int64_t tap, int64_t pixel, const Visit& visit) const {
      const SpatialAxis& axis = windows_.axes_[level];
      const Reach& run = axis.reaches[at_[level]];
      for (int64_t k = 0; k < run.count; ++k) {
        const int64_t inner_tap = (tap * axis.window) + run.first_tap + k;
        const int64_t inner_pixel = (pixel * axis.input) + run.first_pixel + (k * axis.dilation);
        if (level + 2 == at_.size()) {
          visit_last_axis(inner_tap, inner_pixel, visit);
        } else {
          descend(level + 1, inner_tap, inner_pixel, visit);
        }
      }
    }

    const Windows& windows_;
    Dims at_;
    int64_t image_;
  };

 private:
  /// The part of one window, along one axis, that lies inside the input.
  struct Reach {
    int64_t first_tap;
    int64_t first_pixel;
    int64_t count;
  };
  struct SpatialAxis {
    int64_t input;
    int64_t window;
    int64_t output;
    int64_t dilation;
    const Reach* reaches;  // one for each output
  };

  Scratch reaches_;
  SmallVector<SpatialAxis, 3> axes_;
  int64_t pixels_per_image_;
  int64_t positions_per_image_;
};

template <class Visit>
void Windows::for_each_window(int64_t begin, int64_t end, int64_t pixel_size, const Visit& visit) const {
  const Scratch memory = Scratch::of<int64_t>(most_taps());
  auto* const offsets = memory.as<int64_t>();
  const SpatialAxis& axis = axes_.back();
  int64_t taps = 0;
  int64_t listed = -1;  // the length of the runs in `offsets`, which serve until it changes or the row ends
  int64_t listed_pixel = 0;
  Walker window(*this, begin);
  for (int64_t position = begin; position < end; listed = -1) {
    const int64_t first = window.at_.back();
    const int64_t last = std::min(axis.output, first + end - position);
    for (int64_t at = first; at < last; ++at, ++position) {
      const Reach& run = axis.reaches[at];
      if (run.count != listed) {
        listed = run.count;
        listed_pixel = run.first_pixel;
        taps = 0;
        window.at_.back() = at;
        window.for_each_run([&](int64_t /*tap*/, int64_t pixel, int64_t count) {
          for (int64_t k = 0; k < count; ++k) offsets[taps++] = (pixel + (k * axis.dilation)) * pixel_size;
        });
      }
      visit(position, (run.first_pixel - listed_pixel) * pixel_size, IntSpan(offsets, taps));
    }
    window.at_.back() = last - 1;
    window.next();
  }
}

}  // namespace ndops::cpu
