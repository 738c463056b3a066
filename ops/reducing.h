#pragma once

#include "ndops/ops/declare.h"

// What the ops that reduce axes share. The functions on arrays read shapes, so they belong in a composite's body.

namespace ndops {

/// The axes that a caller means, sorted. None, or libnd4j's marker for all, means all, and repeats count once. A rank-0
/// array has axis 0 and -1, as in PyTorch.
Dims chosen_axes(int rank, IntSpan axes);
Dims reduced_shape(IntSpan shape, IntSpan axes, bool keep_dims);
int64_t reduced_count(const NDArray& x, IntSpan axes);
/// The kept axes in order, then the reduced ones.
Dims reduced_last(const NDArray& x, IntSpan axes);
/// x with the reduced axes joined into a last one.
NDArray as_rows(const NDArray& x, IntSpan axes);

/// The square root, with a gradient of 0 at 0.
NDArray root_of(const NDArray& squares);

/// Declares "axes" and "keep_dims".
void reduced_axes(OpBuilder& op);
/// Declares those after an input "x", with libnd4j's other ways of giving them, and samples.
void reduction(OpBuilder& op);

}  // namespace ndops
