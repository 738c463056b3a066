#include "graph/prune.h"

#include <numeric>
#include <ranges>

#include "graph/control.h"

namespace ndops {
namespace {

Subgraph pruned_subgraph(const Program& subgraph, const std::vector<bool>& is_wanted) {
  std::vector<int> values = subgraph.output_values;
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (!is_wanted[k]) values[k] = Program::kAbsent;
  }
  Program result = pruned(subgraph, std::move(values));
  result.outputs = subgraph.outputs;
  return as_subgraph(std::move(result));
}

/// Adds the parts of a loop's state that its condition or its wanted outputs depend on, in any later round. An inner
/// subgraph is taken to need all its inputs, or the time would grow exponentially with their depth.
void add_needed_state(const Program& condition, const Program& body, int state_count, std::vector<bool>& is_wanted) {
  std::vector<int> pending;
  for (int k = 0; k < std::ssize(is_wanted); ++k) {
    if (k < state_count && condition.uses(k)) is_wanted[k] = true;
    if (is_wanted[k]) pending.push_back(body.output_values[k]);
  }
  std::vector<bool> is_seen(body.nodes.size());
  while (!pending.empty()) {
    const int value = pending.back();
    pending.pop_back();
    if (value >= body.source_count()) {
      const auto node = std::ranges::upper_bound(body.nodes, value, {}, &GraphNode::first_output) - 1;
      if (is_seen[node - body.nodes.begin()]) continue;
      is_seen[node - body.nodes.begin()] = true;
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    } else if (value != Program::kAbsent && value < state_count && !is_wanted[value]) {
      is_wanted[value] = true;
      pending.push_back(body.output_values[value]);
    }
  }
}

void prune_subgraphs(GraphNode& node, std::vector<bool> is_wanted) {
  const bool is_loop = node.op == &while_op();
  const int state_count = is_loop ? static_cast<int>(node.args[2].as_int()) : 0;
  const Subgraph first = pruned_subgraph(*node.args[0].as_subgraph(), is_loop ? std::vector{true} : is_wanted);
  if (is_loop) add_needed_state(*first, *node.args[1].as_subgraph(), state_count, is_wanted);
  const Subgraph second = pruned_subgraph(*node.args[1].as_subgraph(), is_wanted);
  node.args[0] = first;
  node.args[1] = second;
  for (int k = 0; k < first->source_count(); ++k) {
    const bool is_needed = first->uses(k) || second->uses(k) || (k < state_count && is_wanted[k]);
    if (!is_needed) node.inputs[is_loop ? k : k + 1] = Program::kAbsent;
  }
}

}  // namespace

Program pruned(const Program& program, std::vector<int> values, bool keeps_unused) {
  std::vector<bool> is_needed(program.last_use.size());
  const auto need = [&](int value) {
    if (value != Program::kAbsent) is_needed[value] = true;
  };
  std::ranges::for_each(values, need);
  Program result;
  result.nodes.reserve(program.nodes.size());
  for (const GraphNode& node : std::views::reverse(program.nodes)) {
    const auto first = is_needed.begin() + node.first_output;
    const auto last = first + node.output_count;
    const bool has_branches = node.op == &if_op() || node.op == &while_op();
    if (std::find(first, last, true) == last && (has_branches || !keeps_unused)) continue;
    GraphNode& kept = result.nodes.emplace_back(node);
    if (has_branches) prune_subgraphs(kept, {first, last});
    std::ranges::for_each(kept.inputs, need);
  }
  if (result.nodes.size() < program.nodes.size() / 2) result.nodes.shrink_to_fit();
  std::ranges::reverse(result.nodes);
  result.inputs = program.inputs;
  result.defaults = program.defaults;
  result.input_shapes = program.input_shapes;
  result.weights = program.weights;
  result.outputs.resize(values.size());
  result.output_values = std::move(values);
  result.finish();
  return result;
}

Subgraph as_subgraph(Program program) {
  std::vector<int> sources(program.source_count());
  std::iota(sources.begin(), sources.end(), 0);
  program.inputs.assign(sources.size(), {});
  program.defaults.clear();
  program.weights.clear();
  renumber(program, sources);
  return std::make_shared<const Program>(std::move(program));
}

}  // namespace ndops
