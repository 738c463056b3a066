#pragma once

#include "graph/program.h"

// The three ops that hold subgraphs. An operand that their subgraphs don't use may be undefined.

namespace ndops {

/// `graph.if`. Inputs: the predicate, then the operands of both branches. Arguments: `if_true` and `if_false`.
const DeclarableOp& if_op();

/// `graph.while`. Inputs: the state, then what stays the same; `condition` and `body` take all of those. The argument
/// `state_count` says how many are the state. The body gives the next state, and then values that are stacked.
const DeclarableOp& while_op();

/// `graph.gradient`. It gives the one output of `function`, and the gradients of its sum with respect to the inputs
/// that `sources` lists.
const DeclarableOp& gradient_op();

/// If the node is one of the three, throws unless it agrees with its subgraphs.
void check_if_control(const GraphNode& node);

/// Runs a subgraph on its inputs.
class SubgraphRunner {
 public:
  virtual Arrays run_subgraph(const Program& subgraph, ArraySpan inputs) = 0;

 protected:
  ~SubgraphRunner() = default;
};

Arrays run_if(const Args& args, ArraySpan inputs, SubgraphRunner& runner);
Arrays run_while(const Args& args, ArraySpan inputs, SubgraphRunner& runner);

/// The one element of a predicate.
bool is_true(const NDArray& predicate);

}  // namespace ndops
