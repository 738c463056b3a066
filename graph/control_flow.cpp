#include "ndops/graph/control_flow.h"

#include "graph/control.h"
#include "graph/run_checks.h"
#include "graph/trace.h"

namespace ndops {
namespace {

void check_count(std::size_t given, std::size_t state) {
  require(given == state, "the loop's body gives ", given, " array(s) for a state of ", state);
}

}  // namespace

Arrays cond(const NDArray& predicate, const ArrayFunction& if_true, const ArrayFunction& if_false, ArraySpan operands) {
  if (!Tracer::is_making_a_graph()) return is_true(predicate) ? if_true(operands) : if_false(operands);
  GraphTracer tracer(GraphTracer::active(), operands, false);
  const std::vector<int> first = tracer.trace(if_true);
  const std::vector<int> second = tracer.trace(if_false);
  require(first.size() == second.size(), "one branch gives ", first.size(), " array(s) and the other ", second.size());
  if (first.empty()) return {};
  Arrays inputs = {predicate};
  inputs.append(operands);
  inputs.append(tracer.captured());
  return if_op().call(inputs, {tracer.subgraph(first), tracer.subgraph(second)});
}

Arrays while_loop(const std::function<NDArray(ArraySpan)>& condition, const ArrayFunction& body, ArraySpan state) {
  require(!state.empty(), "a loop needs a state");
  Arrays arrays(state);
  if (!Tracer::is_making_a_graph()) {
    const ControlledRun run;
    while (is_true(condition(arrays))) {
      begin_rounds(1);
      arrays = body(arrays);
      check_count(arrays.size(), state.size());
    }
    return arrays;
  }
  // The body is traced again, knowing no extents, if it turns out to change them.
  for (bool shapes_vary = false;; shapes_vary = true) {
    GraphTracer tracer(GraphTracer::active(), state, shapes_vary);
    const std::vector<int> next = tracer.trace(body);
    check_count(next.size(), state.size());
    if (!shapes_vary && !tracer.have_input_shapes(next)) continue;
    const std::vector<int> test = tracer.trace([&](ArraySpan current) { return Arrays{condition(current)}; });
    arrays.append(tracer.captured());
    return while_op().call(arrays, {tracer.subgraph(test), tracer.subgraph(next), state.size()});
  }
}

}  // namespace ndops
