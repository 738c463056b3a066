#pragma once

#include "ndops/array/dims.h"
#include "ops/compute_type.h"

// What the kernels of `scan` share on every device.

namespace ndops {

enum class ScanMode : std::uint8_t { kSum, kProduct, kRecurrence };

/// A scan's arrays seen as [outer, length, inner].
struct ScanShape {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

inline ScanShape scan_shape(IntSpan shape, int64_t asked) {
  const int axis = normalize_axis(asked, static_cast<int>(shape.size()));
  return {element_count(shape.first(axis)), shape[axis], element_count(shape.subspan(axis + 1))};
}

/// Running totals of floats are kept in float64, so a long float32 row is rounded only once.
template <class T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

/// Calls `body.operator()<T>()` for a compute type. Integers are unsigned, which wraps to the same bits.
template <class Body>
void visit_total_type(DataType dtype, const Body& body) {
  if (is_floating(dtype)) return visit_real_type(dtype, body);
  if (size_of(dtype) == 4) return body.template operator()<std::uint32_t>();
  body.template operator()<std::uint64_t>();
}

/// Calls `body.operator()<T, kMode>()`. A recurrence is floating.
template <class Body>
void visit_scan(DataType dtype, ScanMode mode, const Body& body) {
  visit_total_type(dtype, [&]<class T>() {
    if (mode == ScanMode::kSum) return body.template operator()<T, ScanMode::kSum>();
    if (mode == ScanMode::kProduct) return body.template operator()<T, ScanMode::kProduct>();
    if constexpr (std::is_floating_point_v<T>) body.template operator()<T, ScanMode::kRecurrence>();
  });
}

/// The total after the element at `offset`.
template <ScanMode kMode, class T>
NDOPS_HOST_DEVICE Total<T> advanced(Total<T> total, const T* x, const T* factors, int64_t offset) {
  if constexpr (kMode == ScanMode::kSum) {
    return total + x[offset];
  } else if constexpr (kMode == ScanMode::kProduct) {
    return total * x[offset];
  } else {
    return (total * factors[offset]) + x[offset];
  }
}

}  // namespace ndops
