#include "graph/program.h"

#include <set>
#include <unordered_map>

#include "graph/control.h"
#include "graph/limits.h"

namespace ndops {
namespace {

template <class Items>
void check_distinct(const Items& items, std::string_view kind) {
  std::set<std::string_view> seen;
  for (const auto& item : items) {
    require(!item.name.empty(), "one of the ", kind, " has no name");
    require(seen.insert(item.name).second, "two ", kind, " are named '", item.name, "'");
  }
}

}  // namespace

void Program::finish() {
  last_use.assign(source_count(), kUnused);
  total_nodes = nodes.size();
  depth = 0;
  for (int k = 0; k < std::ssize(nodes); ++k) {
    const GraphNode& node = nodes[k];
    for (const int input : node.inputs) {
      if (input == kAbsent) continue;
      require(static_cast<std::size_t>(input) < last_use.size(), "node '", label_of(node), "' uses value ", input,
              ", which isn't made before it");
      last_use[input] = k;
    }
    require(node.output_count > 0 && (node.traced.empty() || std::ssize(node.traced) == node.output_count), "node '",
            label_of(node), "' claims ", node.output_count, " outputs");
    last_use.resize(node.first_output + node.output_count, kUnused);
    check_if_control(node);
    for (const ArgValue& arg : node.args) {
      if (arg.kind() != ArgKind::kSubgraph) continue;
      total_nodes += arg.as_subgraph()->total_nodes + 1;
      depth = std::max(depth, arg.as_subgraph()->depth + 1);
    }
  }
  check_depth(depth);
  check_node_count(total_nodes);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (output_values[k] == kAbsent) continue;
    require(static_cast<std::size_t>(output_values[k]) < last_use.size(), "output '", outputs[k].name,
            "' refers to no value");
    last_use[output_values[k]] = kIsOutput;
  }
}

void Program::check_names() const {
  check_distinct(inputs, "inputs");
  check_distinct(weights, "weights");
  check_distinct(outputs, "outputs");
  require(!outputs.empty(), "a graph needs an output");
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    require(output_values[k] != kAbsent, "output '", outputs[k].name, "' refers to no value");
  }
  for (const auto& [name, value] : named_values) {
    require(static_cast<std::size_t>(value) < last_use.size(), "the name '", name, "' refers to no value");
  }
  for (const auto& [input, weight] : defaults) {
    require(static_cast<std::size_t>(weight) < weights.size(), "the default of input '", inputs[input].name,
            "' is no weight");
  }
}

void renumber(Program& program, std::span<const int> sources) {
  std::unordered_map<int, int> numbers;
  int count = 0;
  for (const int source : sources) numbers.emplace(source, count++);
  const auto translate = [&](int& value, const auto& describe_user) {
    if (value == Program::kAbsent) return;
    const auto found = numbers.find(value);
    if (found == numbers.end()) fail(describe_user(), " uses a value that isn't made before it, or only in a subgraph");
    value = found->second;
  };
  for (GraphNode& node : program.nodes) {
    for (int& input : node.inputs) translate(input, [&] { return text("node '", label_of(node), "'"); });
    const int first = std::exchange(node.first_output, count);
    for (int k = 0; k < node.output_count; ++k) numbers.emplace(first + k, count++);
  }
  for (int& value : program.output_values) translate(value, [] { return "an output"; });
  std::erase_if(program.named_values, [&](const auto& entry) { return !numbers.contains(entry.second); });
  for (auto& entry : program.named_values) entry.second = numbers.at(entry.second);
  program.finish();
}

std::string label_of(const GraphNode& node) {
  return node.name.empty() ? text(node.op->getOpName(), "#", node.first_output) : node.name;
}

NDArray as_constant(const NDArray& array) {
  if (array.is_read_only() && !array.is_volatile()) return array;
  NDArray constant = NDArray::wrap_read_only(array.strided_data(), array.shape_info(), [array] {});
  constant.freeze();
  return constant;
}

}  // namespace ndops
