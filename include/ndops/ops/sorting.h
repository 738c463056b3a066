#pragma once

#include <utility>

#include "ndops/array/ndarray.h"

// Running totals and order along an axis. In every order NaN is the greatest value, and -0 equals 0.

namespace NDOPS_API ndops {

/// `exclusive` leaves each element out of its own total, and `reverse` runs from the end. Bools count in int64.
NDArray cumsum(const NDArray& x, int64_t axis, bool exclusive = false, bool reverse = false);
NDArray cumprod(const NDArray& x, int64_t axis, bool exclusive = false, bool reverse = false);

/// Equal elements keep their order, in both directions.
NDArray sort(const NDArray& x, int64_t axis = -1, bool descending = false);
/// The int64 positions that `sort` takes its elements from.
NDArray argsort(const NDArray& x, int64_t axis = -1, bool descending = false);
/// The k greatest elements along the last axis and their int64 positions: greatest first, or else in x's order.
std::pair<NDArray, NDArray> top_k(const NDArray& x, int64_t k, bool sorted = true);

/// x[i..., indices[i..., j, k...], k...], with j at `axis`. The other axes broadcast.
NDArray take_along_axis(const NDArray& x, const NDArray& indices, int64_t axis = -1);

}  // namespace ndops
