#include "cpu/map_axes.h"

#include <cstdlib>

namespace ndops::cpu {

MapAxes::MapAxes(IntSpan shape, std::span<const ArrayView> operands, std::size_t model) {
  // An operand that is broadcast along either axis has no say.
  const auto lies_inside = [&](const MapAxis& a, const MapAxis& b) {
    for (std::size_t turn = 0; turn <= operands.size(); ++turn) {
      const std::size_t k = turn == 0 ? model : turn - 1;
      if (a.strides[k] != 0 && b.strides[k] != 0) return std::abs(a.strides[k]) < std::abs(b.strides[k]);
    }
    return false;
  };
  MapAxes& axes = *this;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) continue;
    MapAxis& added = emplace_back();
    added.extent = shape[axis];
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const int own = axis - static_cast<int>(shape.size()) + operands[k].rank();
      if (own >= 0 && operands[k].shape()[own] != 1) added.strides[k] = operands[k].strides()[own];
    }
    for (std::size_t at = size() - 1; at > 0 && lies_inside(axes[at - 1], axes[at]); --at) {
      std::swap(axes[at - 1], axes[at]);
    }
  }
  for (std::size_t at = size(); at-- > 1;) {
    bool continues = true;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      continues = continues && axes[at - 1].strides[k] == axes[at].strides[k] * axes[at].extent;
    }
    if (!continues) continue;
    axes[at].extent *= axes[at - 1].extent;
    erase_at(at - 1);
  }
}

MapAxis MapAxes::pop() {
  if (empty()) return {};
  const MapAxis last = back();
  pop_back();
  return last;
}

int64_t MapAxes::position_count() const {
  int64_t count = 1;
  for (const MapAxis& axis : *this) count *= axis.extent;
  return count;
}

void MapAxes::advance(std::span<int64_t> offsets, int64_t position) const {
  for (const MapAxis* axis = end(); position != 0 && axis != begin();) {
    --axis;
    const int64_t index = position % axis->extent;
    position /= axis->extent;
    for (std::size_t k = 0; k < offsets.size(); ++k) offsets[k] += index * axis->strides[k];
  }
}

}  // namespace ndops::cpu
