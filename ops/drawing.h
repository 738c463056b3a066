#pragma once

#include "ndops/ops/declare.h"
#include "ops/modes.h"

// What the random ops share.

namespace ndops {

/// Random numbers with enough bits for a result of that type.
NDArray draw(const NDArray& key, Distribution distribution, IntSpan shape, DataType result);

/// Declares a random op whose first array is its result's shape.
void from_a_shape(OpBuilder& op);

}  // namespace ndops
