#pragma once

#include "graph/program.h"

namespace ndops {

/// The part of a program that gives these values, which are its outputs; some may be kAbsent. Branches and loops lose
/// what only their unused outputs need. Values keep their numbers, and names and texts are left out.
/// With `keeps_unused` every node that has no subgraph stays.
Program pruned(const Program& program, std::vector<int> values, bool keeps_unused = false);

/// A pruned program as a subgraph: its weights become further inputs, and its numbers have no gaps.
Subgraph as_subgraph(Program program);

}  // namespace ndops
