#pragma once

#include "graph/program.h"

namespace ndops {

/// Arrays that stand for a call's inputs or results while it is traced: placeholders, or small ones with elements.
struct Examples {
  Arrays arrays;
  /// False if their extents depend on data, and are only one possibility.
  bool are_exact = true;
};

/// What the call would give. One whose shapes depend on data runs on arrays of ones, and the subgraphs of a branch or a
/// loop are gone through once.
Examples example_results(const DeclarableOp& op, ArraySpan inputs, const Args& args);

/// For each output, the type that planning finds without any data, if it gets that far.
std::vector<std::optional<DataType>> planned_output_types(const Program& program);

}  // namespace ndops
