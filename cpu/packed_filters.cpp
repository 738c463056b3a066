#include <cstring>

#include "cpu/block_product.h"
#include "cpu/convolution.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

namespace ndops::cpu {
namespace {

void pack_rows(const float* from, std::span<const int64_t> rows, int64_t stride, int64_t columns, int64_t width,
               float* to) {
  constexpr int64_t kRun = 8;  // copied inline
  for (const int64_t row : rows) {
    int64_t k = 0;
    for (; stride == 1 && k + kRun <= columns; k += kRun) std::memcpy(to + k, from + row + k, kRun * sizeof(float));
    for (; k < width; ++k) to[k] = k < columns ? from[row + (k * stride)] : 0;
    to += width;
  }
}

}  // namespace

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
  const auto columns_of = [&](int64_t panel) {
    return std::min(width, group_outputs - (panel % panels_per_group_ * width));
  };
  const auto source_of = [&](int64_t panel) {
    const int64_t output = (panel / panels_per_group_ * group_outputs) + (panel % panels_per_group_ * width);
    return w.as<const float>() + (output * output_stride);
  };
  const int64_t depth = count_of(rows);
  parallel_for(groups * panels_per_group_, grain_for(panel_size_), [&](int64_t begin, int64_t end) {
    if (rows.size() == 1) {
      for (int64_t panel = begin; panel < end; ++panel) {
        pack_panels({source_of(panel), depth, columns_of(panel), rows[0].strides[0], output_stride},
                    memory_.as<float>() + (panel * panel_size_));
      }
      return;
    }
    // A few rows at a time, for all panels, so that both sides are visited in long runs.
    std::array<int64_t, 32> offsets{};
    Cursor cursor(rows, 0);
    for (int64_t first = 0; first < depth; first += std::ssize(offsets)) {
      const auto some = std::span(offsets).first(std::min<int64_t>(std::ssize(offsets), depth - first));
      for (int64_t& offset : some) {
        offset = cursor[0];
        cursor.next();
      }
      for (int64_t panel = begin; panel < end; ++panel) {
        pack_rows(source_of(panel), some, output_stride, columns_of(panel), width,
                  memory_.as<float>() + (panel * panel_size_) + (first * width));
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
