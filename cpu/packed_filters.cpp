#include "cpu/block_product.h"
#include "cpu/blocks.h"
#include "cpu/convolution.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

namespace ndops::cpu {

PackedFilters::PackedFilters(const ArrayView& w, int64_t groups)
    : panel_size_(checked_multiply(w.size() / w.shape().back(), panel_width())),
      panels_per_group_(ceil_div(w.shape().back() / groups, panel_width())),
      memory_(Scratch::of<float>(checked_multiply(groups * panels_per_group_, panel_size_))) {
  const int64_t width = panel_width();
  const int64_t group_outputs = w.shape().back() / groups;
  const int64_t output_stride = w.strides().back();
  Axes rows = merged_axes(w, 0, w.rank() - 2);
  rows.insert_at(0, Axis{w.shape()[w.rank() - 2], {w.strides()[w.rank() - 2]}});
  merge_axes(rows);
  // The outermost axis is usually the longest, so each block runs along it.
  const Axis outer = rows.empty() ? Axis{} : rows.front();
  const Axes inner(std::span<const Axis>(rows).subspan(rows.empty() ? 0 : 1));
  const int64_t blocks = count_of(inner);
  const CopyBlock copy_block = block_copier(sizeof(float));
  parallel_for(groups * panels_per_group_, grain_for(panel_size_), [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) {
      const int64_t first = panel % panels_per_group_ * width;
      const int64_t columns = std::min(width, group_outputs - first);
      const float* const from = w.as<float>() + (((panel / panels_per_group_ * group_outputs) + first) * output_stride);
      float* const to = memory_.as<float>() + (panel * panel_size_);
      if (blocks == 1) {
        pack_panels({from, outer.extent, columns, outer.strides[0], output_stride}, to);
        continue;
      }
      if (columns < width) std::fill_n(to, panel_size_, 0.0F);
      Cursor cursor(inner, 0);
      for (int64_t block = 0; block < blocks; ++block, cursor.next()) {
        copy_block(to + (block * width), {blocks * width, 1}, from + cursor[0], {outer.strides[0], output_stride},
                   outer.extent, columns);
      }
    }
  });
}

void PackedFilters::unpack(const ArrayView& w, int64_t groups) const {
  const int64_t width = panel_width();
  const int64_t outputs = w.shape().back();
  const int64_t channels = w.shape()[w.rank() - 2];
  const int64_t taps = w.size() / outputs / channels;
  for (int64_t output = 0; output < outputs; ++output) {
    const int64_t column = output % (outputs / groups);
    const float* const from = panel(output / (outputs / groups), column / width) + (column % width);
    for (int64_t row = 0; row < taps * channels; ++row) {
      w.as<float>()[(row * outputs) + output] = from[((row % channels * taps) + (row / channels)) * width];
    }
  }
}

}  // namespace ndops::cpu
