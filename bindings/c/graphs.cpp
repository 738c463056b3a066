#include "bindings/c/values.h"
#include "ndops/graph/graph.h"

using namespace ndops;
using namespace ndops::c;

namespace {

/// A graph's inputs or outputs in C's form. The names stay in the graph.
class Ports {
 public:
  explicit Ports(std::span<const ValueInfo> values) : shapes_(values.size()) {
    for (const ValueInfo& value : values) {
      Dims& shape = shapes_[ports_.size()];
      if (value.shape.has_rank()) shape = extents_of(value.shape);
      ports_.push_back({value.name.c_str(), static_cast<ndops_dtype>(value.dtype),
                        value.shape.has_rank() ? value.shape.rank() : -1, shape.data()});
    }
  }

  void show(const ndops_port** ports, size_t* count) const {
    std::tie(given(ports, "ports"), given(count, "count")) = std::pair(ports_.data(), ports_.size());
  }

 private:
  std::vector<Dims> shapes_;
  std::vector<ndops_port> ports_;
};

}  // namespace

struct ndops_graph : Handle<Tag::kGraph> {  // NOLINT(readability-identifier-naming)
  explicit ndops_graph(Graph source) : graph(std::move(source)), inputs(graph.inputs()), outputs(graph.outputs()) {}

  Graph graph;
  Ports inputs;
  Ports outputs;
};

namespace {

template <class Make>
ndops_status make_graph(ndops_graph** result, const Make& make) {
  return guarded([&] {
    ndops_graph*& out = given(result, "result");
    out = new ndops_graph(make());
  });
}

ValueInfo value_info_of(const ndops_port& port) {
  ValueInfo info{std::string(given_text(port.name, "an input's name")), data_type_from_code(port.dtype), {}};
  require(port.rank >= -1, "input '", info.name, "' has the rank ", port.rank);
  info.shape =
      port.rank == -1 ? PartialShape::unknown_rank() : PartialShape(given_dims(port.shape, port.rank, "shape"));
  return info;
}

NamedResults call_traced(ndops_trace_function function, void* context, ArraySpan traced_inputs,
                         std::span<const ValueInfo> ports) {
  ndops_list inputs;
  for (std::size_t k = 0; k < ports.size(); ++k) inputs.append(ports[k].name, traced_inputs[k]);
  ndops_list outputs;
  forget_error();
  if (const ndops_status status = function(context, &inputs, &outputs); status != NDOPS_OK) {
    throw CallbackFailure{status};
  }
  outputs.names.resize(outputs.arrays.size());
  for (std::size_t k = 0; k < outputs.names.size(); ++k) {
    if (outputs.names[k].empty()) outputs.names[k] = k == 0 ? "output" : text("output_", k);
  }
  return {std::move(outputs.names), std::move(outputs.arrays)};
}

NamedArrays named_inputs(const Graph& graph, const ndops_list& inputs) {
  if (!inputs.names.empty() || inputs.arrays.empty()) return inputs.by_name();
  require(inputs.arrays.size() == graph.inputs().size(), "the graph takes ", graph.inputs().size(),
          " input(s) but got ", inputs.arrays.size());
  NamedArrays named;
  for (std::size_t k = 0; k < inputs.arrays.size(); ++k) named.emplace(graph.inputs()[k].name, inputs.arrays[k]);
  return named;
}

}  // namespace

ndops_status ndops_graph_trace(const ndops_port* inputs, size_t input_count, ndops_trace_function function,
                               void* context, const ndops_list* weight_names, ndops_graph** result) {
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
  return guarded([&] { checked(graph, "graph").graph.save(given_text(path, "path")); });
}

void ndops_graph_release(ndops_graph* graph) { release(graph); }

ndops_status ndops_graph_inputs(const ndops_graph* graph, const ndops_port** ports, size_t* count) {
  return guarded([&] { checked(graph, "graph").inputs.show(ports, count); });
}

ndops_status ndops_graph_outputs(const ndops_graph* graph, const ndops_port** ports, size_t* count) {
  return guarded([&] { checked(graph, "graph").outputs.show(ports, count); });
}

ndops_status ndops_graph_weights(const ndops_graph* graph, ndops_list** weights) {
  return make_list(weights, [&] { return checked(graph, "graph").graph.weights(); });
}

ndops_status ndops_graph_run(const ndops_graph* graph, const ndops_list* inputs, const char* const* output_names,
                             size_t output_count, ndops_list** results) {
  return guarded([&] {
    ndops_list*& out = given(results, "results");
    const Graph& runnable = checked(graph, "graph").graph;
    std::vector<std::string> names;
    for (const char* const name : given_items(output_names, output_count, "output_names")) {
      names.emplace_back(given_text(name, "output_names"));
    }
    const NamedArrays computed = runnable.run_named(named_inputs(runnable, checked(inputs, "inputs")), names);
    if (names.empty()) {
      for (const ValueInfo& output : runnable.outputs()) names.push_back(output.name);
    }
    auto list = std::make_unique<ndops_list>();
    for (const std::string& name : names) list->append(name, computed.at(name));
    out = list.release();
  });
}
