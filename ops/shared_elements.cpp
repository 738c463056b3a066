#include "ops/shared_elements.h"

#include "array/array_access.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

/// The bytes from an array's lowest to its highest.
struct Range {
  const DataBuffer* buffer;  ///< What they count from. Null for addresses: two buffers can borrow the same memory.
  int64_t first;
  int64_t last;
  std::size_t position;
};

Range range_of(const NDArray& array, std::size_t position) {
  DataBuffer& buffer = ArrayAccess::buffer(array);
  const bool has_address = buffer.is_volatile() || !buffer.has_device_copy();
  int64_t start = ArrayAccess::byte_offset(array);
  if (has_address) start += reinterpret_cast<std::intptr_t>(buffer.acquire(Device{}, Access::kRead));
  const auto [low, high] = array.shape_info().reach();
  const int width = size_of(array.dtype());
  return {has_address ? nullptr : &buffer, start + (low * width), start + (high * width) - 1, position};
}

/// A step of that many bytes, which may be taken from 0 to `most` times.
struct Step {
  int64_t bytes;
  int64_t most;
};

/// Whether the steps, longest first, can add up to the distance. Only a count that leaves the rest within reach is
/// tried, so this takes a few tries for views of one array, and never many more than the arrays have elements.
bool can_cover(std::span<const Step> steps, int64_t distance) {
  if (steps.empty()) return distance == 0;
  const Step step = steps.front();
  int64_t rest = 0;
  for (const Step& shorter : steps.subspan(1)) rest += shorter.bytes * shorter.most;
  const int64_t least = (std::max<int64_t>(distance - rest, 0) + step.bytes - 1) / step.bytes;
  for (int64_t count = least; count <= std::min(step.most, distance / step.bytes); ++count) {
    if (can_cover(steps.subspan(1), distance - (count * step.bytes))) return true;
  }
  return false;
}

/// They meet if walking up from the one's lowest byte and down from the other's highest covers what lies between.
bool meet(const NDArray& lower, const NDArray& upper, int64_t distance) {
  SmallVector<Step, 8> steps;
  const auto add = [&](int64_t bytes, int64_t most) {
    if (most == 0) return;
    Step* const same = std::ranges::find(steps, bytes, &Step::bytes);
    if (same == steps.end()) return steps.push_back({bytes, most});
    same->most += most;
  };
  for (const NDArray* const array : {&lower, &upper}) {
    const int width = size_of(array->dtype());
    add(1, width - 1);
    for (int axis = 0; axis < array->rank(); ++axis)
      add(std::abs(array->strides()[axis]) * width, array->shape()[axis] - 1);
  }
  std::ranges::sort(steps, std::greater(), &Step::bytes);
  return can_cover(steps, distance);
}

}  // namespace

std::optional<std::pair<std::size_t, std::size_t>> find_shared_elements(ArraySpan arrays) {
  SmallVector<Range, 4> ranges;
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    if (arrays[k].size() > 0) ranges.push_back(range_of(arrays[k], k));
  }
  std::ranges::sort(ranges, [](const Range& a, const Range& b) {
    return a.buffer == b.buffer ? a.first < b.first : std::less()(a.buffer, b.buffer);
  });
  for (const Range* a = ranges.begin(); a != ranges.end(); ++a) {
    for (const Range* b = a + 1; b != ranges.end() && b->buffer == a->buffer && b->first <= a->last; ++b) {
      if (meet(arrays[a->position], arrays[b->position], b->last - a->first))
        return std::minmax(a->position, b->position);
    }
  }
  return std::nullopt;
}

}  // namespace ndops
