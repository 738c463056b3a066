#pragma once

#include "graph/prepared_weights.h"
#include "graph/program.h"

namespace ndops {

/// A graph for one set of input layouts: kernel calls on fixed places in memory. Views have been worked out, so they
/// cost nothing. A plan is never changed by running it.
struct Plan {
  /// A place is counted from one of the run's bases: the inputs, then `held`, then `fresh`, then the arena.
  struct Place {
    ShapeInfo info;
    int base = -1;  ///< -1 for an optional input that is left out.
    int64_t offset = 0;
  };
  struct Step {
    const DeclarableOp* op = nullptr;
    const DeclarableOp* part_of = nullptr;  ///< The op of the graph's node; errors name it.
    const Kernel* kernel = nullptr;
    Args args;
    std::vector<Place> inputs;
    std::vector<Place> outputs;
    std::shared_ptr<PreparedWeight> prepared;
    bool detours_to_host = false;  ///< For an op that runs on the host, in a plan for an accelerator.
  };

  Arrays run(ArraySpan inputs) const;
  /// Prepares the weights now, and returns how many the back end took.
  int prepare_weights() const;

  Device device;
  int input_count = 0;
  std::vector<NDArray> held;     ///< Weights and constants.
  std::vector<ShapeInfo> fresh;  ///< The outputs, which every run allocates.
  int64_t arena_bytes = 0;
  std::vector<Step> steps;
};

Plan make_plan(const Program& program, ArraySpan inputs, Device device, PreparedWeights& prepared);

}  // namespace ndops
