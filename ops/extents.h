#pragma once

#include "ndops/array/dims.h"

// Arithmetic on shapes and lists of axes.

namespace ndops {

inline Dims without_unit_axes(IntSpan shape) {
  Dims kept;
  for (const int64_t extent : shape) {
    if (extent != 1) kept.push_back(extent);
  }
  return kept;
}

/// The permutation of axes that undoes another.
inline Dims inverse_order(IntSpan order) {
  Dims inverse = order;
  for (int64_t k = 0; k < std::ssize(order); ++k) inverse[order[k]] = k;
  return inverse;
}

/// From the first tap of a window to just after its last.
inline int64_t dilated_extent(int64_t window, int64_t dilation) {
  return checked_add(checked_multiply(window - 1, dilation), 1);
}

}  // namespace ndops
