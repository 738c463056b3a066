#include "callbacks.h"

// The GIL stays held here: the time goes into the functions, whose ops release it themselves.

namespace ndops_python {
namespace {

nb::list cond(nb::handle predicate, nb::handle if_true, nb::handle if_false, nb::handle operands) {
  Callbacks callbacks(if_true, if_false);
  ndops_list* results = nullptr;
  callbacks.finish(ndops_cond(to_array(predicate).get(), Callbacks::call<0>, Callbacks::call<1>, &callbacks,
                              to_list(operands).get(), &results));
  return python_list(List(results).get());
}

nb::list while_loop(nb::handle condition, nb::handle body, nb::handle state) {
  Callbacks callbacks(condition, body);
  ndops_list* results = nullptr;
  callbacks.finish(
      ndops_while_loop(Callbacks::call<0>, Callbacks::call<1>, &callbacks, to_list(state).get(), &results));
  return python_list(List(results).get());
}

}  // namespace

void define_control_flow(nb::module_& module) {
  using nb::arg;
  module.def("cond", cond, arg("predicate").none(), arg("if_true"), arg("if_false"), arg("operands"));
  module.def("while_loop", while_loop, arg("condition"), arg("body"), arg("state"));
}

}  // namespace ndops_python
