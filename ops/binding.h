#pragma once

#include "ndops/ops/declarable_op.h"

// From the forms in which callers give a call to the one that the rest of the library sees: an array (perhaps
// undefined) for every declared input, and a checked value for every declared argument.

namespace ndops {

struct BoundCall {
  Arrays inputs;
  Args args;
};

BoundCall bind_positional(const DeclarableOp& op, const OpArgsHolder& holder);
BoundCall bind_keywords(const OpSchema& schema, ArraySpan inputs, std::span<const Keyword> keywords);

bool has_many_inputs(const OpSchema& schema);
/// For the `_bp` of an op with many outputs: how many of its `total` arrays are the forward op's inputs. That is the
/// number whose results, as `count_results` gives them, are as many as the arrays that remain.
std::size_t count_before_gradients(const DeclarableOp& forward, std::size_t total,
                                   const std::function<std::size_t(std::size_t)>& count_results);

/// Fills in defaults, converts each value to its declared kind and checks its bounds.
void complete_args(const OpSchema& schema, Args& args);
/// Whether inputs at the end, or operands, have been left out; and the list with those filled in.
bool lacks_inputs(const OpSchema& schema, ArraySpan inputs);
Arrays complete_inputs(const OpSchema& schema, ArraySpan inputs);
/// Checks the number and types of completed inputs.
void check_inputs(const OpSchema& schema, ArraySpan inputs);

/// The declaration of the input at that position among `count` completed inputs.
const InputSchema& input_schema(const OpSchema& schema, std::size_t position, std::size_t count);
const ArgValue& named_arg(const OpSchema& schema, const Args& args, std::string_view name);

/// The elements of an array that stands for an argument, as integers. Whole floats are accepted.
Dims integers_in(const NDArray& array, std::string_view what);

}  // namespace ndops
