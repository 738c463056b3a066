#pragma once

#include "graph/program.h"

// Running a program node by node, through dispatch, so that tapes and tracers see every call.

namespace ndops {

/// `sources` are the inputs and then the weights. The results may be views, or the sources themselves.
Arrays interpret(const Program& program, ArraySpan sources);

/// A node's outputs among its op's results, checked against what tracing found.
Arrays checked_outputs(const Program& program, const GraphNode& node, Arrays results);
Arrays call_node(const Program& program, const GraphNode& node, ArraySpan operands);

/// What stands for a subgraph's output that nothing needs.
const NDArray& unneeded_output();

/// Whether the array has that type and one of those shapes.
bool fits(const NDArray& array, const ValueInfo& info);

/// While one lives, `interpret` throws at the first node on this thread that gives a NaN.
class NanCheck {
 public:
  explicit NanCheck(bool is_on);
  NanCheck(const NanCheck&) = delete;
  NanCheck& operator=(const NanCheck&) = delete;
  ~NanCheck();

 private:
  bool outer_;
};

}  // namespace ndops
