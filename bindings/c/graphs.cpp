#include "bindings/c/graphs.h"
#include "ndops/graph/option_names.h"

using namespace ndops;
using namespace ndops::c;

Graph::Names c::names_of(const char* const* names, std::size_t count, const char* what) {
  Graph::Names result;
  for (const char* const name : given_items(names, count, what)) result.emplace_back(given_text(name, what));
  return result;
}

NamedArrays c::named_inputs(const Graph& graph, const ndops_list* inputs) {
  const ndops_list& list = checked(inputs, "inputs");
  if (!list.names.empty()) return list.by_name();
  require(list.arrays.size() <= graph.inputs().size(), "the graph takes ", graph.inputs().size(), " input(s) but got ",
          list.arrays.size());
  NamedArrays named;
  for (std::size_t k = 0; k < list.arrays.size(); ++k) named.emplace(graph.inputs()[k].name, list.arrays[k]);
  return named;
}

namespace {

ValueInfo value_info_of(const ndops_port& port) {
  ValueInfo info{std::string(given_text(port.name, "an input's name")), data_type_from_code(port.dtype),
                 PartialShape::unknown_rank()};
  require(port.rank >= -1, "input '", info.name, "' has the rank ", port.rank);
  if (port.rank == -1) return info;
  info.shape = PartialShape(given_dims(port.shape, port.rank, "shape"));
  if (port.axis_names != nullptr) info.axis_names = names_of(port.axis_names, port.rank, "axis_names");
  return info;
}

NamedResults call_traced(ndops_function function, void* context, ArraySpan traced_inputs,
                         std::span<const ValueInfo> ports) {
  ndops_list inputs;
  for (std::size_t k = 0; k < ports.size(); ++k) inputs.append(ports[k].name, traced_inputs[k]);
  ndops_list outputs;
  call_back([&] { return function(context, &inputs, &outputs); });
  outputs.names.resize(outputs.arrays.size());
  for (std::size_t k = 0; k < outputs.names.size(); ++k) {
    if (outputs.names[k].empty()) outputs.names[k] = k == 0 ? "output" : text("output_", k);
  }
  return {std::move(outputs.names), std::move(outputs.arrays)};
}

void set_option(GraphOptions& options, const ndops_keyword& option) {
  const std::string_view name = given_text(option.name, "an option's name");
  const auto* const found =
      std::ranges::find_if(kGraphOptionNames, [&](const GraphOptionName& known) { return known.name == name; });
  if (found == kGraphOptionNames.end()) {
    std::string names;
    for (const GraphOptionName& known : kGraphOptionNames) names += text(names.empty() ? "" : ", ", known.name);
    fail_with(ErrorCode::kNotFound, "a graph has no option '", name, "'; it has ", names);
  }
  const ndops_value& value = option.value;
  const bool is_bit = value.kind == NDOPS_KIND_INT && (value.integer == 0 || value.integer == 1);
  require(value.kind == NDOPS_KIND_BOOL || is_bit, "the option '", name, "' must be true or false");
  options.*found->field = value.integer != 0;
}

}  // namespace

ndops_status ndops_graph_trace(const ndops_port* inputs, size_t input_count, ndops_function function, void* context,
                               const ndops_list* weight_names, ndops_graph** result) {
  return make_graph(result, [&] {
    require(function != nullptr, "'function' is null");
    std::vector<ValueInfo> ports;
    for (const ndops_port& port : given_items(inputs, input_count, "inputs")) ports.push_back(value_info_of(port));
    return Graph::trace_named(
        ports, [&](ArraySpan traced) { return call_traced(function, context, traced, ports); },
        weight_names != nullptr ? checked(weight_names, "weight_names").by_name() : NamedArrays());
  });
}

ndops_status ndops_graph_load(const char* path, ndops_graph** result) {
  return make_graph(result, [&] { return Graph::load(given_text(path, "path")); });
}

ndops_status ndops_graph_load_bytes(const void* bytes, size_t count, ndops_graph** result) {
  return make_graph(
      result, [&] { return Graph::load_bytes(given_items(static_cast<const std::byte*>(bytes), count, "bytes")); });
}

ndops_status ndops_graph_save(const ndops_graph* graph, const char* path) {
  return guarded([&] { graph_of(graph).save(given_text(path, "path")); });
}

void ndops_graph_release(ndops_graph* graph) { release(graph); }

ndops_status ndops_graph_run(const ndops_graph* graph, const ndops_list* inputs, const char* const* output_names,
                             size_t output_count, ndops_list** results) {
  return guarded([&] {
    ndops_list*& out = given(results, "results");
    const Graph& runnable = graph_of(graph);
    Graph::Names names = names_of(output_names, output_count, "output_names");
    const NamedArrays computed = runnable.run_named(named_inputs(runnable, inputs), names);
    if (names.empty()) {
      for (const ValueInfo& output : runnable.outputs()) names.push_back(output.name);
    }
    auto list = std::make_unique<ndops_list>();
    for (const std::string& name : names) list->append(name, computed.at(name));
    out = list.release();
  });
}

ndops_status ndops_graph_with_options(const ndops_graph* graph, const ndops_keyword* options, size_t count,
                                      ndops_graph** result) {
  return make_graph(result, [&] {
    GraphOptions changed = graph_of(graph).options();
    for (const ndops_keyword& option : given_items(options, count, "options")) set_option(changed, option);
    return graph_of(graph).with_options(changed);
  });
}

ndops_status ndops_graph_with_weights(const ndops_graph* graph, const ndops_list* weights, ndops_graph** result) {
  return make_graph(result, [&] { return graph_of(graph).with_weights(checked(weights, "weights").by_name()); });
}

ndops_status ndops_graph_with_roles(const ndops_graph* graph, const ndops_keyword* roles, size_t count,
                                    ndops_graph** result) {
  return make_graph(result, [&] {
    std::map<std::string, WeightRole> changed;
    for (const auto& [key, role] : given_items(roles, count, "roles")) {
      const std::string name(given_text(key, "a weight's name"));
      require(role.kind == NDOPS_KIND_INT && role.integer >= 0 && role.integer <= NDOPS_WEIGHT_STATISTIC,
              "the role of '", name, "' must be an integer from 0 to ", int{NDOPS_WEIGHT_STATISTIC});
      changed[name] = static_cast<WeightRole>(role.integer);
    }
    return graph_of(graph).with_roles(changed);
  });
}

ndops_status ndops_graph_with_metadata(const ndops_graph* graph, const ndops_keyword* texts, size_t count,
                                       ndops_graph** result) {
  return make_graph(result, [&] {
    std::map<std::string, std::string> changed;
    for (const auto& [key, value] : given_items(texts, count, "texts")) {
      const std::string name(given_text(key, "a text's name"));
      require(value.kind == NDOPS_KIND_STRING, "the metadata '", name, "' must be text");
      changed[name] = given_text(static_cast<const char*>(value.data), "a text");
    }
    return graph_of(graph).with_metadata(changed);
  });
}

ndops_status ndops_graph_gradients(const ndops_graph* graph, const char* target, const char* const* sources,
                                   size_t source_count, ndops_graph** result) {
  return make_graph(result, [&] {
    return graph_of(graph).gradients(std::string(given_text(target, "target")),
                                     names_of(sources, source_count, "sources"));
  });
}
