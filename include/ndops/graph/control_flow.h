#pragma once

#include <functional>

#include "ndops/array/ndarray.h"

// Branches and loops that a graph can hold. Outside a trace they are C++'s own `if` and `while`. Inside one, the
// functions are traced, perhaps more than once. They may use any array around them, except that one which a gradient
// tape follows must come in as an operand.

namespace NDOPS_API ndops {

using ArrayFunction = std::function<Arrays(ArraySpan)>;

/// `if_true(operands)` if the predicate's one element is true or not 0, else `if_false(operands)`. The two give arrays
/// of the same types.
Arrays cond(const NDArray& predicate, const ArrayFunction& if_true, const ArrayFunction& if_false,
            ArraySpan operands = {});

/// Replaces the state by `body(state)` for as long as `condition(state)` holds. The types must stay, and the shapes may
/// change.
Arrays while_loop(const std::function<NDArray(ArraySpan)>& condition, const ArrayFunction& body, ArraySpan state);

}  // namespace ndops
