#pragma once

#include <optional>

#include "blas/blas.h"
#include "ndops/ops/kernel.h"

// The layouts in which the float32 product reads its operands.

namespace ndops::cpu {

/// The columns in a panel: two vectors.
int64_t panel_width();

/// A right operand, as strips of `panel_width()` columns. The last is padded to that width.
struct Panels {
  const float* data;
  int64_t depth;
  int64_t column_stride;  ///< From one panel to the next, divided by their width.
  int64_t row_stride;     ///< Within a panel.

  /// From that column on, which must start a panel.
  Panels from(int64_t column) const { return {data + (column * column_stride), depth, column_stride, row_stride}; }
};

/// The floats that `pack_panels` writes.
int64_t packed_size(int64_t depth, int64_t columns);
/// Lays out b, which may have any strides, panel after panel. `to` should be aligned as Scratch is.
Panels pack_panels(const blas::Matrix<const float>& b, float* to);

/// Copies a matrix of any strides into contiguous rows.
blas::Matrix<const float> copy_rows(const blas::Matrix<const float>& from, float* to, int64_t to_stride);

/// A stride for rows of that length which spreads them over a cache's sets: an odd number of lines.
inline int64_t spread_stride(int64_t columns) { return (((columns + 15) / 16) | 1) * 16; }

template <class T>
blas::Matrix<T> part_of(const blas::Matrix<T>& m, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  return {m.data + (row * m.row_stride) + (column * m.column_stride), std::min(rows, m.rows - row),
          std::min(columns, m.columns - column), m.row_stride, m.column_stride};
}

template <class T>
bool has_contiguous_rows(const blas::Matrix<T>& m) {
  return m.column_stride == 1 || m.columns <= 1;
}

/// Room for a copy of an operand. A small product gets it on the stack, and so never waits for the allocator.
class OperandRoom {
 public:
  static constexpr int64_t kOnStack = 6400;

  explicit OperandRoom(int64_t floats) {
    if (floats > kOnStack) far_.emplace(Scratch::of<float>(floats));
  }
  float* data() { return far_ ? far_->as<float>() : near_; }

 private:
  alignas(64) float near_[kOnStack];
  std::optional<Scratch> far_;
};

}  // namespace ndops::cpu
