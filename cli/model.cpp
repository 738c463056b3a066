#include "model.h"

#include <algorithm>

#include "ndops/graph/option_names.h"

namespace ndops::cli {
namespace {

bool is_pass(const GraphOptionName& option) { return option.field != &GraphOptions::check_nan; }

}  // namespace

Texts pass_names() {
  Texts names;
  for (const GraphOptionName& option : kGraphOptionNames) {
    if (is_pass(option)) names.emplace_back(option.name);
  }
  names.emplace_back("all");
  return names;
}

Graph open_model(const ModelOptions& options) {
  Graph graph = Graph::load(options.path);
  if (options.disabled_passes.empty() && !options.check_nan) return graph;
  GraphOptions settings;
  settings.check_nan = options.check_nan;
  for (const std::string& disabled : options.disabled_passes) {
    for (const GraphOptionName& option : kGraphOptionNames) {
      if (is_pass(option) && (disabled == option.name || disabled == "all")) settings.*option.field = false;
    }
  }
  return graph.with_options(settings);
}

const ValueInfo* find_input(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.inputs(), name, &ValueInfo::name);
  return found != graph.inputs().end() ? &*found : nullptr;
}

const ValueInfo& input_named(const Graph& graph, std::string_view name) {
  if (const ValueInfo* const input = find_input(graph, name)) return *input;
  constexpr std::size_t kMostListed = 20;
  const std::span<const ValueInfo> inputs = graph.inputs();
  std::string known;
  for (const ValueInfo& input : inputs.first(std::min(inputs.size(), kMostListed))) {
    known += text(known.empty() ? "'" : ", '", input.name, "'");
  }
  if (inputs.size() > kMostListed) known += text(" and ", inputs.size() - kMostListed, " more");
  fail_with(ErrorCode::kNotFound, "the model has no input '", name, "'; it takes ", known.empty() ? "none" : known);
}

std::pair<const ValueInfo&, std::string> input_and_value(const Graph& graph, const ModelOptions& options,
                                                         const std::string& argument, std::string_view usage) {
  const std::size_t first = argument.find('=');
  for (std::size_t at = first; at != std::string::npos; at = argument.find('=', at + 1)) {
    if (const ValueInfo* const input = find_input(graph, argument.substr(0, at))) {
      return {*input, argument.substr(at + 1)};
    }
  }
  std::error_code ignored;
  if (first != std::string::npos && !std::filesystem::exists(argument, ignored)) {
    return {input_named(graph, argument.substr(0, first)), argument.substr(first + 1)};
  }
  if (graph.inputs().size() == 1) return {graph.inputs()[0], argument};
  const Graph::Names required = graph.required_inputs(options.outputs);
  require(required.size() == 1, usage, ", not '", argument, "', unless the model needs exactly one input");
  return {input_named(graph, required[0]), argument};
}

Arrays in_order(const Graph& graph, const NamedArrays& inputs) {
  Arrays ordered;
  for (const ValueInfo& input : graph.inputs()) {
    const auto found = inputs.find(input.name);
    ordered.push_back(found != inputs.end() ? found->second : NDArray());
  }
  return ordered;
}

}  // namespace ndops::cli
