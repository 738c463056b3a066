#pragma once

#include "ndops/ops/declarable_op.h"

// The inlined ops that the importer adds to those of a file.

namespace ndops::samediff {

/// Gives its first input once the others have been computed. The second is for inputs among which is a list.
extern const DeclarableOp& after_op;
extern const DeclarableOp& after_lists_op;
/// Whether every predicate is on its side, which the argument `sides` gives.
extern const DeclarableOp& taken_op;
/// Takes the result and the input of a dropout, and gives the input in a Trainer's evaluation.
extern const DeclarableOp& unless_evaluating_op;

}  // namespace ndops::samediff
