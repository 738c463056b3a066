#include "graph.h"

#include <span>

#include "callbacks.h"
#include "run_control.h"

namespace ndops_python {
namespace {

/// A sequence of str, which it keeps alive.
class Texts {
 public:
  Texts(nb::handle texts, const char* what) : objects_(items_of(texts)) {
    for (const nb::handle text : objects_) texts_.push_back(to_text(text, what));
  }

  const char* const* data() const { return texts_.data(); }
  size_t size() const { return texts_.size(); }

 private:
  nb::tuple objects_;
  std::vector<const char*> texts_;
};

class Graph {
 public:
  explicit Graph(ndops_graph* graph) : graph_(graph) {}

  const ndops_graph* handle() const { return graph_.get(); }

  /// The graph that a call of the C API leaves in its last parameter.
  template <class Call>
  static Graph from(const Call& call) {
    ndops_graph* graph = nullptr;
    check(without_gil([&] { return call(&graph); }));
    return Graph(graph);
  }

  /// Each is (name, dtype, shape, axis names), with a shape of None if its rank is unknown.
  template <auto Ports>
  nb::list ports() const {
    nb::list result;
    for (const ndops_port& port : table(Ports)) {
      nb::object shape = nb::none();
      if (port.rank >= 0) shape = python_shape(port.shape, port.rank);
      const nb::list axis_names = python_texts(std::span(port.axis_names, port.axis_names != nullptr ? port.rank : 0));
      result.append(nb::make_tuple(python_text(port.name), dtype_name(port.dtype), shape, axis_names));
    }
    return result;
  }

  template <auto Names>
  nb::list names() const {
    return python_texts(table(Names));
  }

  template <auto Entries>
  nb::dict entries() const {
    nb::dict result;
    for (const auto& [name, value] : table(Entries)) {
      const nb::str key = python_text(name);
      result[key] =
          value.kind == NDOPS_KIND_STRING ? python_text(static_cast<const char*>(value.data)) : python_number(value);
    }
    return result;
  }

  nb::list required_inputs(nb::handle outputs) const {
    const Texts names(outputs, "an output's name");
    const std::span<const ndops_port> inputs = table(ndops_graph_inputs);
    std::vector<uint8_t> is_required(inputs.size());
    check(ndops_graph_required_inputs(graph_.get(), names.data(), names.size(), is_required.data(), inputs.size()));
    nb::list result;
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (is_required[k] != 0) result.append(python_text(inputs[k].name));
    }
    return result;
  }

  /// Each is (name, dtype, shape, role).
  nb::list weight_infos() const {
    nb::list result;
    for (const ndops_weight_info* const info : table(ndops_graph_weight_infos)) {
      result.append(nb::make_tuple(python_text(info->name), dtype_name(info->dtype),
                                   python_shape(info->shape, info->rank), info->role));
    }
    return result;
  }

  nb::dict weights() const {
    const auto get = [&](ndops_list** weights) { return ndops_graph_weights(graph_.get(), weights); };
    return python_dict(list_from(false, get).get());
  }

  nb::str to_dot() const {
    const char* text = nullptr;
    check(without_gil([&] { return ndops_graph_to_dot(graph_.get(), &text); }));
    return python_text(text);
  }

  nb::dict run(nb::handle feeds, nb::handle outputs) const {
    const List inputs = to_list(feeds);
    const Texts names(outputs, "an output's name");
    allow_interrupts();
    const List results = list_from(false, [&](ndops_list** list) {
      return ndops_graph_run(graph_.get(), inputs.get(), names.data(), names.size(), list);
    });
    return python_dict(results.get());
  }

  template <auto Make>
  nb::tuple summary(nb::handle feeds) const {
    const List inputs = to_list(feeds);
    ndops_plan_summary plan{};
    check(without_gil([&] {
      const ndops_plan_summary* made = nullptr;
      const ndops_status status = Make(graph_.get(), inputs.get(), &made);
      if (status == NDOPS_OK) plan = *made;
      return status;
    }));
    return nb::make_tuple(plan.kernel_calls, plan.arena_bytes, plan.prepared_weights, plan.weight_calls,
                          plan.is_complete != 0);
  }

  nb::list profile(nb::handle feeds, nb::handle outputs) const {
    const List inputs = to_list(feeds);
    const Texts names(outputs, "an output's name");
    ndops_profile* made = nullptr;
    allow_interrupts();
    check(without_gil(
        [&] { return ndops_graph_profile(graph_.get(), inputs.get(), names.data(), names.size(), &made); }));
    const Owned<ndops_profile, ndops_profile_release> times(made);
    const ndops_step_time* const* steps = nullptr;
    size_t count = 0;
    check(ndops_profile_steps(times.get(), &steps, &count));
    nb::list result;
    for (const ndops_step_time* const step : std::span(steps, count)) {
      result.append(nb::make_tuple(python_text(step->node), python_text(step->op), python_text(step->kernel),
                                   step->start, step->seconds));
    }
    return result;
  }

  template <auto Change>
  Graph with(nb::handle entries) const {
    const NamedValues keywords(entries);
    return from([&](ndops_graph** result) { return Change(graph_.get(), keywords.data(), keywords.size(), result); });
  }

  Graph with_weights(nb::handle weights) const {
    const List arrays = to_list(weights);
    return from([&](ndops_graph** result) { return ndops_graph_with_weights(graph_.get(), arrays.get(), result); });
  }

  Graph gradients(nb::handle target, nb::handle sources) const {
    const char* const value = to_text(target, "the target");
    const Texts names(sources, "a source");
    return from([&](ndops_graph** result) {
      return ndops_graph_gradients(graph_.get(), value, names.data(), names.size(), result);
    });
  }

  void save(nb::handle path) const {
    const std::string file = to_path(path);
    check(without_gil([&] { return ndops_graph_save(graph_.get(), file.c_str()); }));
  }

 private:
  template <class Item>
  std::span<const Item> table(ndops_status (*get)(const ndops_graph*, const Item**, size_t*)) const {
    const Item* first = nullptr;
    size_t count = 0;
    check(get(graph_.get(), &first, &count));
    return {first, count};
  }

  Owned<ndops_graph, ndops_graph_release> graph_;
};

Graph load_file(nb::handle path) {
  const std::string file = to_path(path);
  return Graph::from([&](ndops_graph** result) { return ndops_graph_load(file.c_str(), result); });
}

Graph load_bytes(nb::handle bytes) {
  const Owned<Loan, end_loan> loan(new Loan);
  Py_buffer& view = loan->view;
  if (PyObject_GetBuffer(bytes.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
  return Graph::from([&](ndops_graph** result) { return ndops_graph_load_bytes(view.buf, view.len, result); });
}

/// `inputs` holds (name, dtype, shape, axis names), with -1 for an unknown extent.
Graph trace(nb::handle function, nb::handle inputs, nb::handle weights) {
  const nb::tuple descriptions = items_of(inputs);
  std::vector<std::vector<int64_t>> shapes;
  std::vector<Texts> axis_names;
  std::vector<ndops_port> ports;
  for (const nb::handle item : descriptions) {
    const auto input = nb::cast<nb::tuple>(item);
    const std::vector<int64_t>& shape = shapes.emplace_back(to_integers(input[2], "an extent"));
    const Texts& axes = axis_names.emplace_back(input[3], "an axis's name");
    ports.push_back({to_text(input[0], "an input's name"), to_dtype(input[1]), static_cast<int32_t>(shape.size()),
                     shape.data(), axes.size() == shape.size() ? axes.data() : nullptr});
  }
  const List weight_names = to_list(weights);
  Callbacks callbacks(function);
  ndops_graph* graph = nullptr;
  // The GIL stays held: the time goes into the function, and nothing is computed.
  callbacks.finish(
      ndops_graph_trace(ports.data(), ports.size(), Callbacks::call<0>, &callbacks, weight_names.get(), &graph));
  return Graph(graph);
}

}  // namespace

const ndops_graph* graph_of(nb::handle graph) { return nb::cast<const Graph&>(graph).handle(); }
nb::object python_graph(ndops_graph* graph) { return nb::cast(Graph(graph)); }

void define_graph(nb::module_& module) {
  using nb::arg;
  nb::class_<Graph>(module, "Graph", nb::is_final())
      .def("inputs", &Graph::ports<ndops_graph_inputs>)
      .def("outputs", &Graph::ports<ndops_graph_outputs>)
      .def("required_inputs", &Graph::required_inputs, arg("outputs").none())
      .def("value_names", &Graph::names<ndops_graph_value_names>)
      .def("loss_names", &Graph::names<ndops_graph_loss_names>)
      .def("metadata", &Graph::entries<ndops_graph_metadata>)
      .def("op_counts", &Graph::entries<ndops_graph_op_counts>)
      .def("options", &Graph::entries<ndops_graph_options>)
      .def("weight_infos", &Graph::weight_infos)
      .def("weights", &Graph::weights)
      .def("to_dot", &Graph::to_dot)
      .def("run", &Graph::run, arg("feeds"), arg("outputs").none())
      .def("prepare", &Graph::summary<ndops_graph_prepare>, arg("feeds"))
      .def("plan", &Graph::summary<ndops_graph_plan>, arg("feeds"))
      .def("profile", &Graph::profile, arg("feeds"), arg("outputs").none())
      .def("with_options", &Graph::with<ndops_graph_with_options>, arg("options"))
      .def("with_roles", &Graph::with<ndops_graph_with_roles>, arg("roles"))
      .def("with_metadata", &Graph::with<ndops_graph_with_metadata>, arg("texts"))
      .def("with_weights", &Graph::with_weights, arg("weights"))
      .def("gradients", &Graph::gradients, arg("target").none(), arg("sources").none())
      .def("save", &Graph::save, arg("path"));
  module.def("load_graph", load_file, arg("path"));
  module.def("load_graph_bytes", load_bytes, arg("data"));
  module.def("trace", trace, arg("function"), arg("inputs"), arg("weights"));
}

}  // namespace ndops_python
