#pragma once

#include "ndops/ops/op_args_holder.h"

// What the ops that only move elements share.

namespace ndops {

/// A copy of x in which `update` replaces the elements from `begin`, `step` apart.
NDArray overwrite_subarray(const NDArray& x, const NDArray& update, IntSpan begin, IntSpan step);

/// The layout of the same elements in row-major order under a shape of the same size, if the strides allow one.
std::optional<ShapeInfo> reshaped_layout(const ShapeInfo& input, IntSpan shape);

/// The op of that name, with its arguments.
NDArray strided_slice(const NDArray& x, int64_t begin_mask, int64_t ellipsis_mask, int64_t end_mask,
                      int64_t new_axis_mask, int64_t shrink_mask, IntSpan begin, IntSpan end, IntSpan strides);

/// An array of (before, after) pairs is read as a flat list, which would hide that it is transposed.
void check_pairs(const OpArgsHolder& call, int position);

/// Turns the letter 'c' or 'f' that libnd4j takes as the first integer into the choice 0 or 1.
void order_from_letter(OpArgsHolder& call);

}  // namespace ndops
