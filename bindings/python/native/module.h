#pragma once

#include <nanobind/nanobind.h>

namespace ndops_python {

namespace nb = nanobind;

/// Each adds one file's part of `ndops._native`.
void define_array(nb::module_& module);
void define_array_functions(nb::module_& module);
void define_dlpack(nb::module_& module);
void define_schemas(nb::module_& module);
void define_named_calls(nb::module_& module);
void define_positional_calls(nb::module_& module);
void define_tape(nb::module_& module);
void define_graph(nb::module_& module);
void define_control_flow(nb::module_& module);
void define_run_control(nb::module_& module);
void define_data(nb::module_& module);
void define_layers(nb::module_& module);
void define_training(nb::module_& module);
void define_files(nb::module_& module);
void define_runtime(nb::module_& module);

}  // namespace ndops_python
