#include "ops/taps.h"

#include "ndops/ops/elementwise.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// Taps are gathered in at most this many groups, which bounds both the calls and the size of what is gathered.
constexpr int64_t kMostGroups = 8;
/// Pixels with fewer channels are too short to copy and weight one at a time.
constexpr int64_t kWidePixel = 16;

/// [outer, old extent, inner] to [outer, new extent, inner].
NDArray weighted_sum(const NDArray& x, const Taps& taps) {
  const int64_t count = taps.pixels.extent(0);
  const int64_t group = (count + kMostGroups - 1) / kMostGroups;
  NDArray sum;
  for (int64_t first = 0; first < count; first += group) {
    const int64_t size = std::min(group, count - first);
    const NDArray weights = reshaped(narrow(taps.weights, 0, first, size), {size, taps.pixels.extent(1), 1});
    const NDArray terms = take(x, narrow(taps.pixels, 0, first, size), 1).as_type(weights.dtype()) * weights;
    const NDArray part = size == 1 ? terms(Slice{}, 0) : reduce(terms, ReduceMode::kSum, {1}, false);
    sum = sum.defined() ? sum + part : part;
  }
  return sum;
}

/// The same taps for each element of a pixel, in a row whose pixels lie end to end.
Taps for_each_element(const Taps& taps, int64_t pixel_size) {
  const Dims column = join({taps.pixels.shape(), {1}});
  const Dims flat = {column[0], column[1] * pixel_size};
  const NDArray elements = (reshaped(taps.pixels, column) * pixel_size) + iota(pixel_size);
  if (!taps.weights.defined()) return {reshaped(elements, flat), {}};
  return {reshaped(elements, flat), reshaped(broadcast(reshaped(taps.weights, column), elements.shape()), flat)};
}

}  // namespace

NDArray apply_taps(const NDArray& x, int axis, Taps taps) {
  int64_t from = x.extent(axis);
  Dims shape = x.shape();
  shape[axis] = taps.pixels.extent(1);
  int64_t inner = element_count(x.shape().subspan(axis + 1));
  if (inner > 1 && inner < kWidePixel) {
    taps = for_each_element(taps, inner);
    from *= inner;
    inner = 1;
  }
  const NDArray lines = reshaped(x, {element_count(x.shape().first(axis)), from, inner});
  return reshaped(taps.weights.defined() ? weighted_sum(lines, taps) : take(lines, taps.pixels, 1), shape);
}

NDArray clamped_pixels(const NDArray& positions, int64_t extent) {
  return minimum(maximum(positions.as_type(kInt64), 0), extent - 1);
}

NDArray cubic_filter(const NDArray& distance, double b, double c) {
  const NDArray inner =
      (square(distance) * ((distance * (12 - (9 * b) - (6 * c))) + ((12 * b) + (6 * c) - 18))) + (6 - (2 * b));
  const NDArray outer = square(2 - distance) * (((2 - distance) * b) + ((1 - distance) * (6 * c)));
  return where(distance < 1, inner, outer);
}

}  // namespace ndops
