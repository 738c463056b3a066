#pragma once

#include "ops/extents.h"
#include "ops/primitives.h"

namespace ndops {

/// Some of an array's axes, or all if none are named, to be treated as one in row-major order.
class AxisGroup {
 public:
  AxisGroup(const NDArray& x, IntSpan asked)
      : shape_(x.shape()), axes_(asked.empty() ? axis_range(0, x.rank()) : normalize_axes(asked, x.rank())) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (std::find(axes_.begin(), axes_.end(), axis) == axes_.end()) others_.push_back(axis);
    }
  }

  /// x with the other axes first, and the group joined into a last one.
  NDArray to_rows(const NDArray& x) const {
    return reshaped(permuted(x, join({others_, axes_})), join({other_extents(), {element_count(extents_of(axes_))}}));
  }
  /// The inverse of `to_rows`.
  NDArray from_rows(const NDArray& rows) const {
    const Dims order = join({others_, axes_});
    return permuted(reshaped(rows, extents_of(order)), inverse_order(order));
  }

  Dims other_extents() const { return extents_of(others_); }
  /// The array's shape with 1 for each axis of the group.
  Dims collapsed_shape() const {
    Dims shape = shape_;
    for (const int64_t axis : axes_) shape[axis] = 1;
    return shape;
  }

 private:
  Dims extents_of(IntSpan axes) const {
    Dims extents;
    for (const int64_t axis : axes) extents.push_back(shape_[axis]);
    return extents;
  }

  Dims shape_;
  Dims axes_;
  Dims others_;
};

}  // namespace ndops
