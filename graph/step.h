#pragma once

#include "graph/program.h"
#include "ndops/ops/kernel.h"
#include "ops/dispatch.h"

namespace ndops {

/// An array inside one of a list of bases.
struct Place {
  ShapeInfo info;
  int base = -1;       ///< -1 for an optional input that is left out.
  int64_t offset = 0;  ///< In bytes from the base's first element.
};

/// One kernel call on fixed places.
struct Step {
  const DeclarableOp* op = nullptr;
  const GraphNode* node = nullptr;  ///< What it is part of; errors name that.
  const Kernel* kernel = nullptr;
  Args args;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  int prepared = -1;             ///< Which of the plan's prepared weights the kernel gets.
  bool detours_to_host = false;  ///< For an op that runs on the host, in a plan for an accelerator.
};

/// Runs `body`, and names the step's node and op in an Error that it throws.
template <class Body>
void naming_step(const Step& step, const Body& body) {
  naming_node(*step.node, [&] { naming_errors(*step.node->op, [&] { naming_errors(*step.op, body); }); });
}

/// The array at a place, given its base.
NDArray array_at(const Place& place, const NDArray& base);

}  // namespace ndops
