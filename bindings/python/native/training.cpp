#include <tuple>

#include "data.h"
#include "graph.h"
#include "run_control.h"

namespace ndops_python {
namespace {

nb::tuple python_metrics(const ndops_metrics& metrics) { return nb::make_tuple(metrics.loss, metrics.accuracy); }

nb::tuple python_result(const ndops_epoch_result& result) {
  nb::object validation = nb::none();
  if (result.has_validation != 0) validation = python_metrics(result.validation);
  return nb::make_tuple(result.epoch, python_metrics(result.training), validation, result.learning_rate, result.seconds,
                        result.seconds_waiting_for_data);
}

ndops_status call_rate(void* hook, int64_t step, int64_t epoch, double* rate) {
  return run_hook([&] {
    const nb::object function = object_of(hook).attr("rate");
    *rate = to_real(call_hook(function, nb::int_(step), nb::int_(epoch)), "the learning rate");
  });
}

ndops_status call_loss(void* hook, const ndops_list* inputs, ndops_list* outputs) {
  return run_hook([&] {
    const nb::object function = object_of(hook).attr("loss");
    append_all(outputs, call_hook(function, python_list(inputs)));
  });
}

/// Unless the model has a loop, this is Python's only chance to handle signals such as Ctrl-C's.
ndops_status call_progress(void* function, const ndops_progress* progress, int32_t* stop) {
  return run_hook([&] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const nb::tuple fields = nb::make_tuple(python_result(*progress->result), progress->epochs, progress->batches_done,
                                            progress->batches, progress->ends_epoch != 0, python_text(progress->text));
    *stop = call_hook(static_cast<PyObject*>(function), fields).ptr() == Py_False ? 1 : 0;
  });
}

class Trainer {
 public:
  /// `hooks` has the methods `rate` and `loss`.
  Trainer(nb::handle model, nb::handle options, nb::handle hooks, bool has_rate, bool has_loss) {
    const ndops_graph* const graph = graph_of(model);
    const Options chosen(options);
    Hook hook = hook_of(hooks);
    ndops_trainer* trainer = nullptr;
    check(without_gil([&] {
      return ndops_trainer_create(graph, chosen.data(), chosen.size(), has_rate ? call_rate : nullptr,
                                  has_loss ? call_loss : nullptr, hook.get(), end_loan, &trainer);
    }));
    std::ignore = hook.release();
    trainer_.reset(trainer);
  }

  template <auto Measure>
  nb::tuple on_batch(nb::handle batch) const {
    const List arrays = to_list(batch);
    ndops_metrics metrics{};
    allow_interrupts();
    check(without_gil([&] { return Measure(trainer_.get(), arrays.get(), &metrics); }));
    return python_metrics(metrics);
  }

  nb::tuple evaluate(const Reader& reader, const nb::tuple& layout) const {
    const Layout slots = to_layout(layout);
    ndops_metrics metrics{};
    allow_interrupts();
    check(
        without_gil([&] { return ndops_trainer_evaluate(trainer_.get(), handle_of(&reader), slots.get(), &metrics); }));
    return python_metrics(metrics);
  }

  nb::list fit(const Reader& training, const Reader* validation, const nb::tuple& layout, nb::handle progress) const {
    const Layout slots = to_layout(layout);
    std::vector<ndops_epoch_result> epochs;
    const ndops_epoch_result* const* results = nullptr;
    size_t count = 0;
    allow_interrupts();
    check(without_gil([&] {
      return ndops_trainer_fit(trainer_.get(), handle_of(&training), handle_of(validation), slots.get(), call_progress,
                               progress.ptr(), &results, &count);
    }));
    // Making Python's objects may run a finaliser, which could call fit on this thread.
    for (const ndops_epoch_result* const result : std::span(results, count)) epochs.push_back(*result);
    nb::list list;
    for (const ndops_epoch_result& result : epochs) list.append(python_result(result));
    return list;
  }

  nb::object model() const {
    ndops_graph* graph = nullptr;
    check(without_gil([&] { return ndops_trainer_model(trainer_.get(), &graph); }));
    return python_graph(graph);
  }

  int64_t steps_done() const {
    int64_t steps = 0;
    check(ndops_trainer_steps_done(trainer_.get(), &steps));
    return steps;
  }

  template <auto Use>
  void on_file(nb::handle path) const {
    const std::string file = to_path(path);
    check(without_gil([&] { return Use(trainer_.get(), file.c_str()); }));
  }

 private:
  Owned<ndops_trainer, ndops_trainer_release> trainer_;
};

template <auto Get>
int32_t process_number() {
  int32_t number = 0;
  check(Get(&number));
  return number;
}

}  // namespace

void define_training(nb::module_& module) {
  using nb::arg;
  nb::class_<Trainer>(module, "Trainer", nb::is_final())
      .def(nb::init<nb::handle, nb::handle, nb::handle, bool, bool>(), arg("model"), arg("options"), arg("hooks"),
           arg("has_rate"), arg("has_loss"))
      .def("step", &Trainer::on_batch<ndops_trainer_step>, arg("batch"))
      .def("evaluate_batch", &Trainer::on_batch<ndops_trainer_evaluate_batch>, arg("batch"))
      .def("evaluate", &Trainer::evaluate, arg("reader"), arg("layout"))
      .def("fit", &Trainer::fit, arg("training"), arg("validation").none(), arg("layout"), arg("progress"))
      .def("model", &Trainer::model)
      .def("steps_done", &Trainer::steps_done)
      .def("save_checkpoint", &Trainer::on_file<ndops_trainer_save_checkpoint>, arg("path"))
      .def("load_checkpoint", &Trainer::on_file<ndops_trainer_load_checkpoint>, arg("path"));
  module.def("trainer_options", [] { return described_options(ndops_trainer_options); });
  module.def("process_rank", process_number<ndops_process_rank>);
  module.def("process_count", process_number<ndops_process_count>);
}

}  // namespace ndops_python
