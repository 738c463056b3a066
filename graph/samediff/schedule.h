#pragma once

#include "graph/samediff/dataflow.h"

// Cuts the steps of one scope into single steps, branches and loops. Every list of steps is in the dataflow's order.

namespace ndops::samediff {

struct Piece {
  enum class Kind : std::uint8_t { kStep, kBranches, kLoop };

  Kind kind = Kind::kStep;
  /// The predicate of branches, or the scope of a loop.
  int key = kNone;
  /// For branches, those of both sides and their merges.
  std::vector<int> steps;
};

/// In an order in which they can run. The steps are in the scope or in scopes inside it. One predicate makes several
/// pieces if something outside its branches lies between them.
std::vector<Piece> schedule(const Dataflow& flow, int scope, const std::vector<int>& steps);

/// Those of a loop's steps that the variables need within one iteration, without the loop's own merges.
std::vector<int> steps_behind(const Dataflow& flow, int loop, const std::vector<int>& steps,
                              std::vector<int> variables);

}  // namespace ndops::samediff
