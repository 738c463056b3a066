#pragma once

#include "graph/frame.h"
#include "graph/plan.h"

namespace ndops {

/// A plan for as many of a program's nodes as can be planned at once. It ends before a node that needs elements which
/// only a run has, or that takes or gives a list.
struct Stretch {
  /// Runs the plan on the frame's values, and leaves there those that later nodes need.
  void run(Frame& frame, Profiler* profiler) const;

  /// Never the same for two stretches. It stands for the layouts, weights and constants that this one leaves.
  std::uint64_t serial;
  std::size_t end;  ///< The position of the node that it stops before, or the number of nodes.
  Plan plan;
  std::vector<int> inputs;   ///< The plan's, as values.
  std::vector<int> results;  ///< Likewise, but without the checks that nothing reads, which come last.
  std::vector<std::pair<int, NDArray>> constants;
  std::vector<int> last_uses;
  int64_t rounds;  ///< Of the loops that it has unrolled.
};

Stretch plan_stretch(const Program& program, std::size_t begin, const Frame& frame, const PlanContext& context);

/// A number that no stretch has.
std::uint64_t next_serial();

}  // namespace ndops
