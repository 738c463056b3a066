// What the package's factories and the methods of ndops.Array are made of.
#include "array.h"
#include "buffers.h"
#include "origins.h"
#include "values.h"

namespace ndops_python {
namespace {

nb::object share(nb::handle owner) {
  if (Array shared = share_buffer(owner); shared.is_valid()) return shared;
  return nb::none();
}

Array create(nb::handle shape, nb::handle dtype, nb::handle fill) {
  const std::vector<int64_t> extents = to_integers(shape, "an extent");
  const ndops_dtype type = to_dtype(dtype);
  ndops_value number{};
  if (!fill.is_none()) {
    if (!is_number(fill)) refuse_type("the value to fill with", "a number", fill);
    number = to_element(fill, type);
  }
  const ndops_value* const value = fill.is_none() ? nullptr : &number;
  return result_of(false, [&](ndops_array** result) {
    return ndops_array_create(type, extents.data(), extents.size(), value, result);
  });
}

Array placeholder(nb::handle shape, nb::handle dtype) {
  const std::vector<int64_t> extents = to_integers(shape, "an extent");
  const ndops_dtype type = to_dtype(dtype);
  return result_of(true, [&](ndops_array** result) {
    return ndops_array_placeholder(type, extents.data(), extents.size(), result);
  });
}

template <auto View>
Array view_by(const Array& array, nb::handle integers) {
  const std::vector<int64_t> values = to_integers(integers, "an extent or axis");
  Array view = result_of(array.is_tiny(),
                         [&](ndops_array** result) { return View(array.get(), values.data(), values.size(), result); });
  inherit_root(view, array);
  return view;
}

nb::object item(const Array& array) {
  ndops_value element{};
  check(without_gil_unless(array.is_tiny(), [&] { return ndops_array_get(array.get(), nullptr, 0, &element); }));
  return python_number(element);
}

void read_into(const Array& array, nb::handle destination, nb::handle dtype) {
  const ndops_dtype type = to_dtype(dtype);
  const Owned<Loan, end_loan> loan(new Loan);
  Py_buffer& view = loan->view;
  if (PyObject_GetBuffer(destination.ptr(), &view, PyBUF_CONTIG) != 0) throw nb::python_error();
  check(without_gil_unless(array.is_tiny(), [&] { return ndops_array_read(array.get(), type, view.buf, view.len); }));
}

Array move(const Array& array, nb::handle name) {
  const ndops_device device = to_device(name);
  return result_of(false, [&](ndops_array** result) { return ndops_array_to_device(array.get(), device, result); });
}

}  // namespace

void define_array_functions(nb::module_& module) {
  using nb::arg;
  module.def("share", share, arg("owner"));
  module.def("is_from_ndops", [](nb::handle value) { return origin_of(value).is_valid(); }, arg("value").none());
  module.def("check_exportable", check_exportable, arg("array"));
  module.def("create", create, arg("shape"), arg("dtype"), arg("fill").none());
  module.def("placeholder", placeholder, arg("shape"), arg("dtype"));
  module.def("reshape", view_by<ndops_array_reshape>, arg("array"), arg("shape"));
  module.def("permute", view_by<ndops_array_permute>, arg("array"), arg("axes"));
  module.def(
      "copy", [](const Array& array, nb::handle dtype) { return converted_copy(array, to_dtype(dtype)); }, arg("array"),
      arg("dtype"));
  module.def("item", item, arg("array"));
  module.def("read_into", read_into, arg("array"), arg("destination"), arg("dtype"));
  module.def("to_device", move, arg("array"), arg("device"));
  module.def("freeze", [](const Array& array) { check(ndops_array_freeze(array.get())); }, arg("array"));
  module.def("dtype_name_of", [](const Array& array) { return dtype_name(array.info().dtype); }, arg("array"));
  module.def("dtype_name_of_code", dtype_name, arg("code"));
}

}  // namespace ndops_python
