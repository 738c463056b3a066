#include "module.h"

#include <ndops/ndops.h>

#include <string>

#include "interpreter.h"

NB_MODULE(_native, module) {
  using namespace ndops_python;
  if (ndops_abi_version() < NDOPS_ABI_VERSION) {
    const std::string message = "ndops needs version " + std::to_string(NDOPS_ABI_VERSION) +
                                " of its C API, but the libndops that was loaded has version " +
                                std::to_string(ndops_abi_version());
    throw nb::import_error(message.c_str());
  }
  // What a daemon thread still holds at exit is no leak, and a library doesn't print. This affects our domain only.
  nb::set_leak_warnings(false);
  watch_exit();

  module.doc() = "The bridge to the C API. Use the package ndops, not this module.";
  define_array(module);
  define_array_functions(module);
  define_dlpack(module);
  define_schemas(module);
  define_named_calls(module);
  define_positional_calls(module);
  define_tape(module);
  define_graph(module);
  define_control_flow(module);
  define_run_control(module);
  define_data(module);
  define_layers(module);
  define_training(module);
  define_files(module);
  define_runtime(module);
}
