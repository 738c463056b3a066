#pragma once

#include <string>

#include "ops/primitives.h"

// What composites use to check, pick and group elements by their values.

namespace ndops {

inline NDArray flattened(const NDArray& x) { return reshaped(x, {x.size()}); }

/// A copy of x, or an error with the message unless every element of the bool `condition` is true. A GPU reports it
/// at the next wait. The check is dropped with the result if nothing uses that, so pass on what it returns.
NDArray checked(const NDArray& x, const NDArray& condition, const std::string& message);
/// The same for a condition of x's shape. The message goes on ", but one is <a failing element>".
NDArray checked_elements(const NDArray& x, const NDArray& condition, const std::string& message);

/// The row-major int64 positions of the elements that aren't zero. It reads their count, so its caller must be
/// declared with `reads_values`.
NDArray true_positions(const NDArray& mask);

/// Whole numbers of any type as int64. What int64 can't hold, or isn't whole, becomes one of its limits.
NDArray as_int64_indices(const NDArray& indices);

/// The ids, checked to be at least 0 and below `count`. The error calls them `name`.
NDArray ids_below(const NDArray& ids, int64_t count, std::string_view name);
/// The greatest id plus 1, or 0 if there are none; a negative one is an error. It reads values.
int64_t read_id_count(const NDArray& ids, std::string_view name);

/// `count` rows, of which row s is the sum of the rows k of x with ids[k] == s.
NDArray sum_by_id(const NDArray& x, const NDArray& ids, int64_t count);
/// How often each of 0, ..., count - 1 occurs in a vector of ids, in int64.
NDArray count_by_id(const NDArray& ids, int64_t count);

/// y[t] = factors[t] * y[t - 1] + x[t] along the axis, from y[0] = x[0]; `exclusive` gives y[t - 1] at t, and 0 first.
NDArray linear_recurrence(const NDArray& x, const NDArray& factors, int64_t axis, bool exclusive = false,
                          bool reverse = false);

}  // namespace ndops
