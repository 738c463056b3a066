#include "run_control.h"

#include "hooks.h"

namespace ndops_python {
namespace {

class RunControl {
 public:
  explicit RunControl(nb::handle max_rounds) {
    ndops_run_control* control = nullptr;
    check(ndops_run_control_create(max_rounds.is_none() ? NDOPS_UNBOUNDED : to_integer(max_rounds, "max_rounds"),
                                   &control));
    control_.reset(control);
  }

  template <auto Function>
  void call() const {
    check(Function(control_.get()));
  }

  bool is_cancelled() const {
    int32_t is_cancelled = 0;
    check(ndops_run_control_is_cancelled(control_.get(), &is_cancelled));
    return is_cancelled != 0;
  }

 private:
  Owned<ndops_run_control, ndops_run_control_release> control_;
};

ndops_status check_signals(void* /*context*/) {
  return run_hook([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

}  // namespace

void allow_interrupts() { ndops_set_loop_poll(check_signals, nullptr); }

void define_run_control(nb::module_& module) {
  nb::class_<RunControl>(module, "RunControl", nb::is_final())
      .def(nb::init<nb::handle>(), nb::arg("max_rounds").none())
      .def("cancel", &RunControl::call<ndops_run_control_cancel>)
      .def("enter", &RunControl::call<ndops_run_control_enter>)
      .def("leave", &RunControl::call<ndops_run_control_leave>)
      .def("is_cancelled", &RunControl::is_cancelled);
}

}  // namespace ndops_python
