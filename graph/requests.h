#pragma once

#include "graph/program.h"

// From what a caller names and gives to what a program takes.

namespace ndops {

/// The value that has the name: one of `named_values`, or else an input or a weight.
int value_named(const Program& program, const std::string& name);
std::vector<int> values_named(const Program& program, std::span<const std::string> names);

/// The arrays in the order of the program's inputs, undefined where they are left out.
Arrays inputs_in_order(const Program& program, const NamedArrays& named);

/// Checks the inputs that the program uses. If some are left to their defaults, returns them all with those filled in.
std::optional<Arrays> checked_inputs(const Program& program, ArraySpan inputs);

/// If the program's input shapes are only hints, adds to the error which inputs don't follow them.
void note_unusual_shapes(const Program& program, ArraySpan inputs, Error& error);

}  // namespace ndops
