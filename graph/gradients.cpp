#include "graph/gradients.h"

#include "graph/control.h"
#include "graph/prune.h"
#include "graph/requests.h"
#include "ndops/ops/registry.h"
#include "ops/binding.h"

namespace ndops {
namespace {

/// The inputs and weights by name. An input hides a weight of its name.
std::map<std::string_view, int> sources_by_name(const Program& program) {
  std::map<std::string_view, int> values;
  int value = 0;
  for (const ValueInfo& input : program.inputs) values.emplace(input.name, value++);
  for (const Program::Weight& weight : program.weights) values.emplace(weight.name, value++);
  return values;
}

ValueInfo info_of_source(const Program& program, std::size_t value) {
  if (value < program.inputs.size()) {
    ValueInfo info = program.inputs[value];
    if (program.input_shapes == Program::Shapes::kHints) info.shape = PartialShape::unknown_rank();
    return info;
  }
  const Program::Weight& weight = program.weights[value - program.inputs.size()];
  return {weight.name, weight.array.dtype(), weight.array.partial_shape()};
}

Dims values_of_sources(const Program& program, const std::vector<std::string>& names) {
  Dims values;
  for (std::size_t k = 0; k < program.weights.size() && names.empty(); ++k) {
    if (program.weights[k].role == WeightRole::kParameter)
      values.push_back(static_cast<int64_t>(program.inputs.size() + k));
  }
  const std::map<std::string_view, int> known = sources_by_name(program);
  for (const std::string& name : names) {
    const auto found = known.find(name);
    if (found == known.end()) fail_with(ErrorCode::kNotFound, "the graph has no input or weight '", name, "'");
    values.push_back(found->second);
  }
  require(!values.empty(), "the graph has no parameters; name the inputs or weights whose gradients are wanted");
  return values;
}

}  // namespace

Program gradient_program(const Program& program, const std::string& target, const std::vector<std::string>& sources) {
  const Dims wanted = values_of_sources(program, sources);
  const Subgraph function = as_subgraph(pruned(program, {value_named(program, target)}));

  Program result;
  result.inputs = program.inputs;
  result.defaults = program.defaults;
  result.input_shapes = program.input_shapes;
  result.weights = program.weights;
  result.metadata = program.metadata;
  const int first = program.source_count();
  GraphNode node{&gradient_op(), {}, {function, wanted}, first, static_cast<int>(wanted.size()) + 1};
  for (int value = 0; value < first; ++value) node.inputs.push_back(function->uses(value) ? value : Program::kAbsent);
  result.outputs.emplace_back();
  result.output_values.push_back(first);
  for (const int64_t value : wanted) {
    node.inputs[value] = static_cast<int>(value);
    ValueInfo& gradient = result.outputs.emplace_back(info_of_source(program, value));
    require(is_floating(gradient.dtype), "'", gradient.name, "' is of type ", gradient.dtype,
            ", which has no gradient");
    gradient.name += ".grad";
    result.output_values.push_back(first + static_cast<int>(result.output_values.size()));
  }
  const int end = first + node.output_count;
  result.nodes.push_back(std::move(node));

  if (const auto output = std::ranges::find(program.outputs, target, &ValueInfo::name);
      output != program.outputs.end()) {
    result.outputs[0] = *output;
  } else {  // only outputs have declared types
    result.outputs[0] = {target, result.outputs[1].dtype, PartialShape::unknown_rank()};
    GraphNode& cast = result.nodes.emplace_back(GraphNode{&find_op("cast"), {first}, {result.outputs[0].dtype}, end});
    complete_args(cast.op->schema(), cast.args);
    result.output_values[0] = end;
  }
  result.finish();
  result.check_names();
  return result;
}

}  // namespace ndops
