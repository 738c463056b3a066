#pragma once

#include "ndops/array/ndarray.h"

// Norms, and scaling by them. No axes means all of them, and integers give float32.

namespace NDOPS_API ndops {

NDArray reduce_norm1(const NDArray& x, IntSpan axes = {}, bool keep_dims = false);
NDArray reduce_norm2(const NDArray& x, IntSpan axes = {}, bool keep_dims = false);
NDArray reduce_norm_max(const NDArray& x, IntSpan axes = {}, bool keep_dims = false);
/// The sum of the squares.
NDArray reduce_sqnorm(const NDArray& x, IntSpan axes = {}, bool keep_dims = false);

/// x scaled down wherever its Euclidean norm over the axes exceeds `clip_norm`.
NDArray clipbynorm(const NDArray& x, double clip_norm, IntSpan axes = {});
/// The arrays scaled by one factor so that their joint norm is at most `clip_norm`, and then that norm as it was.
Arrays clip_by_global_norm(ArraySpan arrays, double clip_norm);

}  // namespace ndops
