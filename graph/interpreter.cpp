#include "graph/interpreter.h"

#include "array/stack_room.h"
#include "graph/run_checks.h"
#include "ndops/ops/registry.h"

namespace ndops {
namespace {

constinit thread_local bool checks_nan = false;

bool has_nan(const NDArray& array) {
  if (!array.defined() || array.is_traced() || !is_floating(array.dtype())) return false;
  return call_op("reduce_is_nan", {array})[0].item<bool>();
}

void check_for_nan(const Program& program, const GraphNode& node, ArraySpan operands, ArraySpan results) {
  for (int k = 0; k < node.output_count; ++k) {
    if (!program.uses(node.first_output + k) || !has_nan(results[k])) continue;
    const auto given = std::ranges::find_if(operands, has_nan);
    std::string origin;
    if (given != operands.end()) {
      const auto value = static_cast<std::size_t>(node.inputs[given - operands.begin()]);
      const bool is_input = value < program.inputs.size();
      std::string name = is_input ? program.inputs[value].name : "";
      if (!is_input && value - program.inputs.size() < program.weights.size())
        name = program.weights[value - program.inputs.size()].name;
      origin = name.empty() ? "; it was given one" : text("; ", is_input ? "input '" : "weight '", name, "' holds one");
    }
    fail("the first NaN is in output ", k, " of node '", label_of(node), "' (", node.op->getOpName(), ")", origin);
  }
}

}  // namespace

NanCheck::NanCheck(bool is_on) : outer_(std::exchange(checks_nan, checks_nan || is_on)) {}
NanCheck::~NanCheck() { checks_nan = outer_; }

const NDArray& unneeded_output() {
  static const auto* const instance = new NDArray(as_constant(NDArray::scalar(false)));
  return *instance;
}

bool fits(const NDArray& array, const ValueInfo& info) {
  if (array.dtype() != info.dtype) return false;
  if (array.is_traced()) return array.partial_shape().compatible(info.shape);
  if (!info.shape.has_rank()) return true;
  return std::ranges::equal(info.shape.extents(), array.shape(),
                            [](const Extent& allowed, int64_t extent) { return allowed.admits(extent); });
}

Arrays checked_outputs(const Program& program, const GraphNode& node, Arrays results) {
  const bool is_enough =
      node.traced.empty() ? std::ssize(results) >= node.output_count : results.size() == node.traced.size();
  require(is_enough, node.op->getOpName(), " gives ", results.size(), " result(s) where the graph expects ",
          node.output_count);
  results.resize(node.output_count);
  for (int k = 0; k < std::ssize(node.traced); ++k) {
    // The traced code may have relied on an extent that looked fixed.
    if (const ValueInfo& info = node.traced[k]; program.uses(node.first_output + k) && !fits(results[k], info)) {
      fail("the graph doesn't hold for these inputs: ", node.op->getOpName(), " gives ", results[k].dtype(),
           results[k].partial_shape(), " where it was traced with ", info.dtype, info.shape);
    }
  }
  return results;
}

Arrays call_node(const Program& program, const GraphNode& node, ArraySpan operands) {
  throw_if_cancelled();
  return naming_node(node, [&] { return checked_outputs(program, node, node.op->call(operands, node.args)); });
}

Arrays interpret(const Program& program, ArraySpan sources) {
  require(std::ssize(sources) == program.source_count(), "a subgraph takes ", program.source_count(), " array(s), not ",
          sources.size());
  require_stack_room();
  Arrays made(sources);
  made.resize(program.last_use.size());
  for (int k = 0; k < std::ssize(program.nodes); ++k) {
    const GraphNode& node = program.nodes[k];
    Arrays operands;
    for (const int input : node.inputs) operands.push_back(input == Program::kAbsent ? NDArray() : made[input]);
    Arrays results = call_node(program, node, operands);
    if (checks_nan) check_for_nan(program, node, operands, results);
    for (const int input : node.inputs) {
      if (input != Program::kAbsent && program.last_use[input] == k) made[input] = NDArray();
    }
    for (int output = 0; output < node.output_count; ++output) {
      if (program.uses(node.first_output + output)) made[node.first_output + output] = std::move(results[output]);
    }
  }
  Arrays results;
  for (const int value : program.output_values)
    results.push_back(value == Program::kAbsent ? unneeded_output() : made[value]);
  return results;
}

}  // namespace ndops
