// The float32 input gradient: a product gives the gradients of a few windows, which are then added to their pixels.
// Unlike a convolution with reversed filters, this does no work for strides or padding.

#include "cpu/block_product.h"
#include "cpu/convolution.h"
#include "cpu/isa.h"
#include "cpu/thread_rooms.h"
#include "cpu/threshold.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/input_gradient.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE void add_vectors(D d, float* to, const float* from, int64_t count) {
  constexpr int64_t kStep = hn::MaxLanes(D());
  const auto sum_at = [&](int64_t k) NDOPS_INLINED { return hn::Add(hn::LoadU(d, to + k), hn::LoadU(d, from + k)); };
  const auto last = sum_at(count - kStep);  // first, since it may overlap the one before
  for (int64_t k = 0; k < count - kStep; k += kStep) hn::StoreU(sum_at(k), d, to + k);
  hn::StoreU(last, d, to + count - kStep);
}

HWY_INLINE void add_to(float* to, const float* from, int64_t count) {
  if (count >= kLanes) {
    add_vectors(Tag(), to, from, count);
  } else if (count >= 4) {
    add_vectors(hn::CappedTag<float, 4>(), to, from, count);
  } else {
    add_vectors(hn::CappedTag<float, 1>(), to, from, count);
  }
}

/// Some of a group's channels. Windows overlap, so threads take different slices or different images.
class Slice {
 public:
  /// Wide groups are cut into whole panels, about this many columns to a window.
  static int64_t most_channels(const Convolution& job) {
    constexpr int64_t kColumns = 256;
    constexpr int64_t kStep = 32;
    const int64_t channels = job.channels() / job.groups;
    if (channels % kStep != 0) return channels;
    return std::min(channels, ceil_div(ceil_div(kColumns, job.depth() / channels), kStep) * kStep);
  }
  static int64_t per_group(const Convolution& job) { return ceil_div(job.channels() / job.groups, most_channels(job)); }

  static int64_t room_size(const Convolution& job) {
    const int64_t columns = columns_for(job, most_channels(job));
    return packed_size(job.outputs() / job.groups, columns) + (tile_rows(job) * (columns + kFloatsInALine));
  }

  Slice(const Convolution& job, const Windows& windows, int64_t number, float* room)
      : job_(job),
        windows_(windows),
        group_(number / per_group(job)),
        first_(number % per_group(job) * most_channels(job)),
        channels_(std::min(most_channels(job), (job.channels() / job.groups) - first_)),
        outputs_(job.outputs() / job.groups),
        columns_(columns_for(job, channels_)),
        filters_(room),
        panels_(pack()) {}

  void run(int64_t first_image, int64_t end_image) const {
    const int64_t per_image = windows_.positions_per_image();
    const Cuts cuts((end_image - first_image) * per_image, tile_rows(job_));
    const int64_t stride = columns_ + kFloatsInALine;
    float* const tile = filters_ + packed_size(outputs_, columns_);
    int64_t position = first_image * per_image;
    Windows::Walker window(windows_, position);
    for (int64_t k = 0, cleared = first_image; k < cuts.count; position += cuts.size(k++)) {
      const int64_t rows = cuts.size(k);
      for (; cleared * per_image < position + rows; ++cleared) clear(cleared);
      const float* const y = job_.y.as<float>() + (position * job_.outputs()) + (group_ * outputs_);
      multiply_block({y, rows, outputs_, job_.outputs()}, panels_, {tile, rows, columns_, stride});
      add_windows(tile, rows, stride, window);
    }
  }

 private:
  /// A window's values, rounded up to whole vectors.
  static int64_t columns_for(const Convolution& job, int64_t channels) {
    return ceil_div(element_count(job.window()) * channels, kLanes) * kLanes;
  }
  /// A tile should stay in the L1 cache, unless fetching the filters for so few rows costs more.
  static int64_t tile_rows(const Convolution& job) {
    constexpr int64_t kL1Values = 4608;
    const int64_t columns = columns_for(job, most_channels(job));
    const bool are_filters_small = columns * (job.outputs() / job.groups) <= kL1Values;
    return std::clamp<int64_t>((are_filters_small ? 1 : 7) * kL1Values / columns / kRowStep, 2, 9) * kRowStep;
  }

  float* x() const { return job_.x.as<float>() + (group_ * (job_.channels() / job_.groups)) + first_; }

  Panels pack() const {
    const int64_t stride = job_.outputs();
    const int64_t tap_rows = job_.channels() / job_.groups;
    const float* const w = job_.w.as<float>() + (first_ * stride) + (group_ * outputs_);
    if (channels_ == tap_rows) return pack_panels({w, outputs_, job_.depth(), 1, stride}, filters_);
    Panels panels{};
    for (int64_t tap = job_.depth() / tap_rows; tap-- > 0;) {
      panels = pack_panels({w + (tap * tap_rows * stride), outputs_, channels_, 1, stride},
                           filters_ + packed_size(outputs_, tap * channels_));
    }
    return panels;
  }

  void clear(int64_t image) const {
    const int64_t size = windows_.pixels_per_image() * job_.channels();
    const int64_t run = channels_ == job_.channels() ? size : channels_;
    const int64_t step = std::max(run, job_.channels());
    float* const pixels = x() + (image * size);
    for (int64_t at = 0; at < size; at += step) std::fill_n(pixels + at, run, 0.0F);
  }

  void add_windows(const float* row, int64_t rows, int64_t stride, Windows::Walker& window) const {
    const int64_t pixel_size = job_.channels();
    const int64_t step = windows_.tap_step() * pixel_size;
    const int64_t channels = channels_;
    float* const pixels = x();
    for (; rows > 0; --rows, row += stride, window.next()) {
      window.for_each_run([=](int64_t tap, int64_t pixel, int64_t count) HWY_ATTR {
        const int64_t runs = step == channels ? 1 : count;
        const int64_t length = step == channels ? count * channels : channels;
        for (int64_t k = 0; k < runs; ++k) {
          add_to(pixels + (pixel * pixel_size) + (k * step), row + ((tap + k) * channels), length);
        }
      });
    }
  }

  const Convolution& job_;
  const Windows& windows_;
  int64_t group_;
  int64_t first_;
  int64_t channels_;
  int64_t outputs_;
  int64_t columns_;
  float* filters_;
  Panels panels_;
};

void input_gradient(const Convolution& job) {
  const Windows windows = job.windows();
  const int64_t slices = job.groups * Slice::per_group(job);
  const int64_t work = windows.positions_per_image() * ceil_div(job.w.size() / slices, kLanes);
  const auto run = [&](int64_t begin, int64_t end, float* room) {
    for_each_row_part(begin, end, job.images(), [&](int64_t slice, int64_t first_image, int64_t end_image) {
      Slice(job, windows, slice, room).run(first_image, end_image);
    });
  };
  parallel_for_with_room<float>(slices * job.images(), grain_for(work), Slice::room_size(job), run);
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(input_gradient);

void find_input_gradient(const Convolution& job) { NDOPS_DISPATCH(input_gradient)(job); }

}  // namespace ndops::cpu
#endif
