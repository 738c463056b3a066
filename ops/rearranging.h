#pragma once

#include "ndops/ops/op_args_holder.h"

// What the ops that only move elements share.

namespace ndops {

/// A copy of x in which `update` replaces the elements from `begin`, `step` apart.
NDArray overwrite_subarray(const NDArray& x, const NDArray& update, IntSpan begin, IntSpan step);

/// An array of (before, after) pairs is read as a flat list, which would hide that it is transposed.
void check_pairs(const OpArgsHolder& call, int position);

/// Turns the letter 'c' or 'f' that libnd4j takes as the first integer into the choice 0 or 1.
void order_from_letter(OpArgsHolder& call);

}  // namespace ndops
