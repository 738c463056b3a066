#pragma once

#include <algorithm>
#include <cstdlib>

namespace ndops::cpu {

/// If an operand from `first` up to `end` lies across the columns, makes its fastest axis the last of `axes` and
/// returns true.
template <class AxisList, class OneAxis>
bool bring_crossing_axis_last(AxisList& axes, const OneAxis& columns, std::size_t first, std::size_t end) {
  for (std::size_t k = first; k < end; ++k) {
    if (std::abs(columns.strides[k]) <= 1) continue;
    OneAxis* const fastest = std::ranges::find_if(axes, [&](const OneAxis& axis) { return axis.strides[k] == 1; });
    if (fastest == axes.end()) continue;
    std::rotate(fastest, fastest + 1, axes.end());
    return true;
  }
  return false;
}

}  // namespace ndops::cpu
