#pragma once

#include "ndops/array/ndarray.h"

// Resizes [batch, height, width, channels] one axis at a time: each new pixel is a weighted sum of a few old ones.

namespace ndops {

/// Where new pixel i lies among the old ones, whose centres are the whole numbers.
enum class PixelGrid : std::uint8_t {
  kAsymmetric,   ///< i * step
  kHalfPixel,    ///< (i + 0.5) * step - 0.5
  kHalfPixelNn,  ///< (i + 0.5) * step
};

/// In the order of the ops' `method`.
enum class ResizeMethod : std::uint8_t {
  kBilinear,
  kNearest,
  kBicubic,
  kArea,
  kGaussian,
  kLanczos3,
  kLanczos5,
  kMitchellCubic,
};

enum class PixelRounding : std::uint8_t { kFloor, kHalfDown, kHalfUp, kCeil };

struct Resampling {
  ResizeMethod method = ResizeMethod::kBilinear;
  PixelGrid grid = PixelGrid::kHalfPixel;
  /// The step is (old - 1) / (new - 1) instead of old / new.
  bool align_corners = false;
  /// Stretches the filter by the step where that exceeds 1.
  bool antialias = false;
  /// Pixels beyond the edge have no weight, instead of repeating the edge.
  bool exclude_outside = false;
  double cubic_coefficient = -0.5;
  PixelRounding rounding = PixelRounding::kFloor;
};

/// kNearest keeps the type. Other methods give float64 for float64, and float32 for the rest.
NDArray resample(const NDArray& images, int64_t height, int64_t width, const Resampling& how);

}  // namespace ndops
