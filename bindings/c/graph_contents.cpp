#include <atomic>
#include <set>

#include "bindings/c/graphs.h"
#include "ndops/graph/option_names.h"

using namespace ndops;
using namespace ndops::c;

static_assert(static_cast<int>(WeightRole::kConstant) == NDOPS_WEIGHT_CONSTANT &&
              static_cast<int>(WeightRole::kParameter) == NDOPS_WEIGHT_PARAMETER &&
              static_cast<int>(WeightRole::kState) == NDOPS_WEIGHT_STATE &&
              static_cast<int>(WeightRole::kStatistic) == NDOPS_WEIGHT_STATISTIC);

namespace {

/// Made when it is first asked for. Threads that race each make one and all keep the first, so there is no lock that a
/// forked child could find held.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete kept_.load(); }

  template <class Source>
  const T& get(const Source& source) {
    const T* kept = kept_.load();
    if (kept != nullptr) return *kept;
    auto made = std::make_unique<const T>(source());
    return kept_.compare_exchange_strong(kept, made.get()) ? *made.release() : *kept;
  }

 private:
  std::atomic<const T*> kept_{nullptr};
};

/// The names stay in the graph.
struct Ports {
  explicit Ports(std::span<const ValueInfo> values) : shapes(values.size()), axis_names(values.size()) {
    for (std::size_t k = 0; k < values.size(); ++k) {
      const ValueInfo& value = values[k];
      const int rank = value.shape.has_rank() ? value.shape.rank() : -1;
      if (rank > 0) shapes[k] = extents_of(value.shape);
      if (std::ssize(value.axis_names) == rank) axis_names[k] = texts_of(value.axis_names);
      items.push_back({value.name.c_str(), static_cast<ndops_dtype>(value.dtype), rank, shapes[k].data(),
                       axis_names[k].empty() ? nullptr : axis_names[k].data()});
    }
  }

  std::vector<Dims> shapes;
  std::vector<std::vector<const char*>> axis_names;
  std::vector<ndops_port> items;
};

struct Names {
  explicit Names(Graph::Names names) : source(std::move(names)), items(texts_of(source)) {}

  Graph::Names source;
  std::vector<const char*> items;
};

ndops_value entry_value(const std::string& value) { return {NDOPS_KIND_STRING, 0, 0, value.c_str()}; }
ndops_value entry_value(Scalar value) { return to_c(value); }

template <class Map>
struct Entries {
  explicit Entries(Map map) : source(std::move(map)) {
    for (const auto& [name, value] : source) items.push_back({name.c_str(), entry_value(value)});
  }

  Map source;
  std::vector<ndops_keyword> items;
};

struct Weights {
  explicit Weights(std::vector<WeightInfo> weights) : source(std::move(weights)) {
    for (const auto& [name, spec, role] : source) {
      infos.push_back({name.c_str(), static_cast<ndops_dtype>(spec.dtype), static_cast<int32_t>(role),
                       spec.shape.size(), spec.shape.data()});
    }
    items = addresses_of(infos);
  }

  std::vector<WeightInfo> source;
  std::vector<ndops_weight_info> infos;
  std::vector<const ndops_weight_info*> items;
};

}  // namespace

struct c::GraphTables {
  Lazy<Ports> inputs;
  Lazy<Ports> outputs;
  Lazy<Names> value_names;
  Lazy<Names> loss_names;
  Lazy<Entries<std::map<std::string, std::string>>> metadata;
  Lazy<Entries<std::map<std::string, int>>> op_counts;
  Lazy<Entries<std::vector<std::pair<std::string, bool>>>> options;
  Lazy<Weights> weights;
  Lazy<std::string> dot;
};

ndops_graph::ndops_graph(Graph source) : graph(std::move(source)), tables(std::make_unique<GraphTables>()) {}
ndops_graph::~ndops_graph() = default;

namespace {

/// The whole of a function that hands out one of the tables, which is made from what `source` says of the graph.
template <class Table, class Source, class Item>
ndops_status show_table(const ndops_graph* handle, Lazy<Table> GraphTables::* table, const Source& source,
                        const Item** first, size_t* count, const char* name) {
  return guarded([&] {
    const Graph& graph = graph_of(handle);
    show((*handle->tables.*table).get([&] { return std::invoke(source, graph); }).items, first, count, name);
  });
}

std::vector<std::pair<std::string, bool>> options_of(const Graph& graph) {
  std::vector<std::pair<std::string, bool>> options;
  options.reserve(kGraphOptionNames.size());
  for (const auto& [name, field] : kGraphOptionNames) options.emplace_back(name, graph.options().*field);
  return options;
}

}  // namespace

ndops_status ndops_graph_inputs(const ndops_graph* graph, const ndops_port** ports, size_t* count) {
  return show_table(graph, &GraphTables::inputs, &Graph::inputs, ports, count, "ports");
}

ndops_status ndops_graph_outputs(const ndops_graph* graph, const ndops_port** ports, size_t* count) {
  return show_table(graph, &GraphTables::outputs, &Graph::outputs, ports, count, "ports");
}

ndops_status ndops_graph_required_inputs(const ndops_graph* graph, const char* const* output_names, size_t output_count,
                                         uint8_t* is_required, size_t input_count) {
  return guarded([&] {
    const std::span<const ValueInfo> inputs = graph_of(graph).inputs();
    require(given_items(is_required, input_count, "is_required").size() == inputs.size(), "the graph has ",
            inputs.size(), " input(s), not ", input_count);
    const Graph::Names names = graph_of(graph).required_inputs(names_of(output_names, output_count, "output_names"));
    const std::set<std::string_view> required(names.begin(), names.end());
    for (std::size_t k = 0; k < inputs.size(); ++k) is_required[k] = required.contains(inputs[k].name) ? 1 : 0;
  });
}

ndops_status ndops_graph_value_names(const ndops_graph* graph, const char* const** names, size_t* count) {
  return show_table(graph, &GraphTables::value_names, &Graph::value_names, names, count, "names");
}

ndops_status ndops_graph_loss_names(const ndops_graph* graph, const char* const** names, size_t* count) {
  return show_table(graph, &GraphTables::loss_names, &Graph::loss_names, names, count, "names");
}

ndops_status ndops_graph_metadata(const ndops_graph* graph, const ndops_keyword** entries, size_t* count) {
  return show_table(graph, &GraphTables::metadata, &Graph::metadata, entries, count, "entries");
}

ndops_status ndops_graph_op_counts(const ndops_graph* graph, const ndops_keyword** entries, size_t* count) {
  return show_table(graph, &GraphTables::op_counts, &Graph::op_counts, entries, count, "entries");
}

ndops_status ndops_graph_options(const ndops_graph* graph, const ndops_keyword** entries, size_t* count) {
  return show_table(graph, &GraphTables::options, options_of, entries, count, "entries");
}

ndops_status ndops_graph_to_dot(const ndops_graph* graph, const char** text) {
  return guarded([&] {
    const char*& out = given(text, "text");
    const Graph& pictured = graph_of(graph);
    out = graph->tables->dot.get([&] { return pictured.to_dot(); }).c_str();
  });
}

ndops_status ndops_graph_weight_infos(const ndops_graph* graph, const ndops_weight_info* const** infos, size_t* count) {
  return show_table(graph, &GraphTables::weights, &Graph::weight_infos, infos, count, "infos");
}

ndops_status ndops_graph_weights(const ndops_graph* graph, ndops_list** weights) {
  return make_list(weights, [&] { return graph_of(graph).weights(); });
}
