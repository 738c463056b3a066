#pragma once

#include "ndops/array/ndarray.h"

// Interpolation along one axis: each new pixel is a weighted sum of a few old ones.

namespace ndops {

/// The old pixels that make each new one, and their weights: both [taps, new extent].
struct Taps {
  NDArray pixels;
  NDArray weights;
};

/// The result has the weights' type. Without weights there is one tap, which is copied.
NDArray apply_taps(const NDArray& x, int axis, Taps taps);

/// Whole positions as int64 pixels, where the edge stands for those beyond it.
NDArray clamped_pixels(const NDArray& positions, int64_t extent);

/// Six times the cubic of Mitchell and Netravali with parameters B and C, at distances up to 2. Keys's has B = 0.
NDArray cubic_filter(const NDArray& distance, double b, double c);

}  // namespace ndops
