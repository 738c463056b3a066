#include <exception>
#include <span>

#include "lists.h"

namespace ndops_python {
namespace {

class Graph {
 public:
  explicit Graph(ndops_graph* graph) : graph_(graph) {}

  /// Each is (name, dtype, shape), with a shape of None if its rank is unknown.
  template <auto Ports>
  nb::list ports() const {
    const ndops_port* first = nullptr;
    size_t count = 0;
    check(Ports(graph_.get(), &first, &count));
    nb::list result;
    for (const ndops_port& port : std::span(first, count)) {
      nb::object shape = nb::none();
      if (port.rank >= 0) shape = python_shape(port.shape, port.rank);
      result.append(nb::make_tuple(python_text(port.name), dtype_name(port.dtype), shape));
    }
    return result;
  }

  nb::dict weights() const {
    const auto get = [&](ndops_list** weights) { return ndops_graph_weights(graph_.get(), weights); };
    return python_dict(list_from(true, get).get());
  }

  nb::dict run(nb::handle feeds, nb::handle outputs) const {
    const List inputs = to_list(feeds);
    const nb::tuple name_objects = items_of(outputs);
    std::vector<const char*> names;
    for (const nb::handle name : name_objects) names.push_back(to_text(name, "an output's name"));
    const List results = list_from(false, [&](ndops_list** list) {
      return ndops_graph_run(graph_.get(), inputs.get(), names.data(), names.size(), list);
    });
    return python_dict(results.get());
  }

  void save(nb::handle path) const {
    const std::string file = to_path(path);
    check(without_gil([&] { return ndops_graph_save(graph_.get(), file.c_str()); }));
  }

 private:
  Owned<ndops_graph, ndops_graph_release> graph_;
};

Graph load_file(nb::handle path) {
  const std::string file = to_path(path);
  ndops_graph* graph = nullptr;
  check(without_gil([&] { return ndops_graph_load(file.c_str(), &graph); }));
  return Graph(graph);
}

Graph load_bytes(nb::handle bytes) {
  const Owned<Loan, end_loan> loan(new Loan);
  Py_buffer& view = loan->view;
  if (PyObject_GetBuffer(bytes.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
  ndops_graph* graph = nullptr;
  check(without_gil([&] { return ndops_graph_load_bytes(view.buf, view.len, &graph); }));
  return Graph(graph);
}

struct Tracing {
  nb::handle function;
  std::exception_ptr failure;
};

ndops_status call_traced_function(void* context, const ndops_list* inputs, ndops_list* outputs) {
  auto& tracing = *static_cast<Tracing*>(context);
  try {
    append_all(outputs, checked(call_python(tracing.function, {python_list(inputs).ptr()})));
    return NDOPS_OK;
  } catch (const std::exception&) {
    tracing.failure = std::current_exception();
    return NDOPS_OTHER_ERROR;
  }
}

/// `inputs` holds (name, dtype, shape), with -1 for an unknown extent. The function takes a list of arrays, and returns
/// a list or a dict.
Graph trace(nb::handle function, nb::handle inputs, nb::handle weights) {
  const nb::tuple descriptions = items_of(inputs);
  std::vector<std::vector<int64_t>> shapes;
  std::vector<ndops_port> ports;
  for (const nb::handle item : descriptions) {
    const auto input = nb::cast<nb::tuple>(item);
    const std::vector<int64_t>& shape = shapes.emplace_back(to_integers(input[2], "an extent"));
    ports.push_back(
        {to_text(input[0], "an input's name"), to_dtype(input[1]), static_cast<int32_t>(shape.size()), shape.data()});
  }
  const List weight_names = to_list(weights);
  Tracing tracing{function, nullptr};
  ndops_graph* graph = nullptr;
  // The GIL stays held: the time goes into the function, and nothing is computed.
  const ndops_status status =
      ndops_graph_trace(ports.data(), ports.size(), call_traced_function, &tracing, weight_names.get(), &graph);
  if (tracing.failure) std::rethrow_exception(tracing.failure);
  check(status);
  return Graph(graph);
}

}  // namespace

void define_graph(nb::module_& module) {
  using nb::arg;
  nb::class_<Graph>(module, "Graph", nb::is_final())
      .def("inputs", &Graph::ports<ndops_graph_inputs>)
      .def("outputs", &Graph::ports<ndops_graph_outputs>)
      .def("weights", &Graph::weights)
      .def("run", &Graph::run, arg("feeds"), arg("outputs").none())
      .def("save", &Graph::save, arg("path"));
  module.def("load_graph", load_file, arg("path"));
  module.def("load_graph_bytes", load_bytes, arg("data"));
  module.def("trace", trace, arg("function"), arg("inputs"), arg("weights"));
}

}  // namespace ndops_python
