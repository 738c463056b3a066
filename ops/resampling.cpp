#include "ops/resampling.h"

#include <cmath>
#include <numbers>

#include "ndops/ops/math.h"
#include "ops/primitives.h"
#include "ops/taps.h"

namespace ndops {
namespace {

constexpr int kRowAxis = 1;
constexpr int kColumnAxis = 2;
/// TensorFlow and libnd4j read bicubic weights from a table of this many steps per pixel, which shows in their results.
constexpr double kCubicSteps = 1024;

double step_between(int64_t from, int64_t to, bool align_corners) {
  const int64_t ends = align_corners && from > 1 && to > 1 ? 1 : 0;
  return static_cast<double>(from - ends) / static_cast<double>(to - ends);
}

NDArray positions_on(PixelGrid grid, int64_t count, double step, DataType dtype) {
  const NDArray serials = iota(count).as_type(dtype);
  if (grid == PixelGrid::kAsymmetric) return serials * step;
  const NDArray centres = (serials + 0.5) * step;
  return grid == PixelGrid::kHalfPixel ? centres - 0.5 : centres;
}

NDArray nearest_pixels(int64_t from, int64_t to, const Resampling& how) {
  // Ties fall as they do in TensorFlow, PyTorch and libnd4j only in float32.
  const NDArray at = positions_on(how.grid, to, step_between(from, to, how.align_corners), kFloat32);
  const NDArray below = floor(at);
  switch (how.rounding) {
    case PixelRounding::kHalfDown:
      return clamped_pixels(where(at - below > 0.5, below + 1, below), from);
    case PixelRounding::kHalfUp:
      return clamped_pixels(where(at - below >= 0.5, below + 1, below), from);
    case PixelRounding::kCeil:
      return clamped_pixels(ceil(at), from);
    case PixelRounding::kFloor:
      break;
  }
  return clamped_pixels(below, from);
}

/// The distance from which the filter is 0.
double radius_of(ResizeMethod method, double step) {
  switch (method) {
    case ResizeMethod::kArea:
      return (step + 1) / 2;
    case ResizeMethod::kGaussian:
      return 1.5;
    case ResizeMethod::kBicubic:
    case ResizeMethod::kMitchellCubic:
      return 2;
    case ResizeMethod::kLanczos3:
      return 3;
    case ResizeMethod::kLanczos5:
      return 5;
    default:
      return 1;
  }
}

NDArray sinc(const NDArray& x) { return where(x == 0, 1, sin(x * std::numbers::pi) / (x * std::numbers::pi)); }

/// The filter at distances within its radius, up to a factor.
NDArray filter_at(const NDArray& distance, double step, const Resampling& how) {
  const double radius = radius_of(how.method, step);
  switch (how.method) {
    case ResizeMethod::kArea:
      return minimum(radius - distance, std::min(step, 1.0));
    case ResizeMethod::kGaussian:
      return exp(square(distance) * -2);
    case ResizeMethod::kBicubic:
      return cubic_filter(distance, 0, -how.cubic_coefficient);
    case ResizeMethod::kMitchellCubic:
      return cubic_filter(distance, 1.0 / 3, 1.0 / 3);
    case ResizeMethod::kLanczos3:
    case ResizeMethod::kLanczos5:
      return sinc(distance) * sinc(distance / radius);
    default:
      return 1 - distance;
  }
}

Taps taps_between(int64_t from, int64_t to, const Resampling& how, DataType dtype) {
  const double step = step_between(from, to, how.align_corners);
  const bool is_area = how.method == ResizeMethod::kArea;
  const double stretch = how.antialias && !is_area ? std::max(step, 1.0) : 1;
  const double radius = radius_of(how.method, step);
  const bool has_whole_blocks = is_area && step == std::floor(step);
  const auto count = static_cast<int64_t>(has_whole_blocks ? step : std::ceil(2 * radius * stretch));

  NDArray at = positions_on(how.grid, to, step, kFloat64);
  if (how.method == ResizeMethod::kBicubic && !how.antialias) {
    // A whole pixel beyond the edge, no weight would be left inside.
    at = minimum(rint(at * kCubicSteps), (static_cast<double>(from) * kCubicSteps) - 1) / kCubicSteps;
  }
  const NDArray pixels = floor(at - (radius * stretch)) + reshaped((iota(count) + 1).as_type(kFloat64), {count, 1});
  const NDArray distance = abs(pixels - at) / stretch;
  // The Gaussian jumps at its radius, so rounding mustn't decide about a pixel that lies there.
  NDArray counts = distance < radius * (1 - 1e-12);
  if (how.exclude_outside) counts = counts && pixels >= 0 && pixels < from;
  const NDArray weights = where(counts, filter_at(distance, step, how), 0);
  // A tap without weight reads the closest pixel, or a NaN would spread to results that it has no part in.
  return {clamped_pixels(where(weights == 0, rint(at), pixels), from),
          (weights / reduce(weights, ReduceMode::kSum, {0}, true)).as_type(dtype)};
}

bool changes_nothing(int64_t from, int64_t to, const Resampling& how) {
  const bool blurs = how.method == ResizeMethod::kGaussian || how.method == ResizeMethod::kMitchellCubic;
  return from == to && !blurs && how.grid != PixelGrid::kHalfPixelNn;
}

NDArray along_axis(const NDArray& x, int axis, int64_t to, const Resampling& how, DataType dtype) {
  const int64_t from = x.extent(axis);
  if (changes_nothing(from, to, how)) return x;
  const bool is_nearest = how.method == ResizeMethod::kNearest;
  return apply_taps(
      x, axis,
      is_nearest ? Taps{reshaped(nearest_pixels(from, to, how), {1, to}), {}} : taps_between(from, to, how, dtype));
}

}  // namespace

NDArray resample(const NDArray& images, int64_t height, int64_t width, const Resampling& how) {
  const bool is_nearest = how.method == ResizeMethod::kNearest;
  if (is_nearest && height == images.extent(kRowAxis) && width == images.extent(kColumnAxis)) return images;
  const DataType dtype = is_nearest || images.dtype() == kFloat64 ? images.dtype() : kFloat32;
  // Integers are converted once they are gathered. Halves are widened first, for their gradient's sums.
  const NDArray x = is_floating(images.dtype()) ? images.as_type(dtype) : images;
  // Gathering columns costs more than gathering rows, so it is done while there are the fewest rows.
  if (height < x.extent(kRowAxis)) {
    return along_axis(along_axis(x, kRowAxis, height, how, dtype), kColumnAxis, width, how, dtype).as_type(dtype);
  }
  return along_axis(along_axis(x, kColumnAxis, width, how, dtype), kRowAxis, height, how, dtype).as_type(dtype);
}

}  // namespace ndops
