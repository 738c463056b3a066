#include "values.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "buffers.h"
#include "errors.h"
#include "interpreter.h"

namespace ndops_python {
namespace {

constinit PackageFunction name_of_dtype("ndops._dtypes", "dtype_name");

[[noreturn]] void refuse_value(const char* what, const char* expected, nb::handle value) {
  const auto shown = checked<nb::str>(convert_with(PyObject_Repr, value.ptr()));
  refuse(std::string(what) + " must be " + expected + ", not " + shown.c_str());
}

}  // namespace

bool is_number(nb::handle value) {
  PyObject* const object = value.ptr();
  if (PyFloat_CheckExact(object) || PyLong_Check(object)) return true;
  return PyFloat_Check(object) && !is_numpy_value(value);
}

ndops_value to_number(nb::handle value, bool may_round) {
  PyObject* const object = value.ptr();
  if (PyFloat_Check(object)) return {NDOPS_KIND_FLOAT, 0, PyFloat_AS_DOUBLE(object), nullptr};
  if (PyBool_Check(object)) return {NDOPS_KIND_BOOL, object == Py_True ? 1 : 0, 0, nullptr};
  int overflow = 0;
  const int64_t integer = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return {NDOPS_KIND_INT, integer, 0, nullptr};
  const uint64_t bits = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return {NDOPS_KIND_UINT, static_cast<int64_t>(bits), 0, nullptr};
  PyErr_Clear();
  if (!may_round) refuse("an integer that doesn't fit in 64 bits can be used only with a floating array");
  return {NDOPS_KIND_FLOAT, 0, to_real(value, "a number"), nullptr};
}

bool holds(ndops_dtype dtype, int64_t value) {
  switch (dtype) {
    case NDOPS_INT8:
      return std::in_range<int8_t>(value);
    case NDOPS_INT16:
      return std::in_range<int16_t>(value);
    case NDOPS_INT32:
      return std::in_range<int32_t>(value);
    case NDOPS_UINT8:
      return std::in_range<uint8_t>(value);
    case NDOPS_UINT16:
      return std::in_range<uint16_t>(value);
    case NDOPS_UINT32:
      return std::in_range<uint32_t>(value);
    case NDOPS_UINT64:
      return value >= 0;
    default:
      return dtype == NDOPS_INT64;
  }
}

ndops_value to_element(nb::handle value, ndops_dtype dtype) {
  const ndops_value number = to_number(value, is_floating(dtype));
  if (number.kind == NDOPS_KIND_FLOAT || dtype == NDOPS_BOOL || is_floating(dtype)) return number;
  if (number.kind == NDOPS_KIND_UINT ? dtype == NDOPS_UINT64 : holds(dtype, number.integer)) return number;
  refuse(std::string("the number ") + nb::repr(value).c_str() + " doesn't fit the array's type, " +
         dtype_name(dtype).c_str());
}

nb::object python_number(const ndops_value& value) {
  switch (value.kind) {
    case NDOPS_KIND_BOOL:
      return nb::bool_(value.integer != 0);
    case NDOPS_KIND_FLOAT:
      return nb::float_(value.real);
    case NDOPS_KIND_UINT:
      return nb::int_(static_cast<uint64_t>(value.integer));
    default:
      return nb::int_(value.integer);
  }
}

int64_t to_integer(nb::handle value, const char* what) {
  if (PyIndex_Check(value.ptr()) != 0) {
    int overflow = 0;
    const int64_t integer = convert_with(PyLong_AsLongLongAndOverflow, value.ptr(), &overflow);
    if (overflow != 0) refuse_value(what, "an integer that fits in int64", value);
    if (PyErr_Occurred() == nullptr) return integer;
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  if (PyNumber_Check(value.ptr()) == 0) refuse_type(what, "an integer", value);
  const double real = to_real(value, what);
  if (std::trunc(real) != real || std::abs(real) >= 0x1p63) refuse_value(what, "an integer", value);
  return static_cast<int64_t>(real);
}

double to_real(nb::handle value, const char* what) {
  if (is_array(value) && (nb::borrow<Array>(value).info().flags & NDOPS_ARRAY_TAPED) != 0) {
    refuse(std::string(what) + " has no gradient, but a tape follows the array given; use its detach()");
  }
  const double real = convert_with(PyFloat_AsDouble, value.ptr());
  if (PyErr_Occurred() == nullptr) return real;
  const bool is_too_large = PyErr_ExceptionMatches(PyExc_OverflowError) != 0;
  if (!is_too_large && PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  if (is_too_large) refuse(std::string(what) + " is too large for a float");
  refuse_type(what, "a number", value);
}

nb::tuple items_of(nb::handle values) {
  PyObject* const object = values.ptr();
  if (PyTuple_Check(object) || PyList_Check(object)) return checked<nb::tuple>(convert_with(PySequence_Tuple, object));
  if (values.is_none()) return checked<nb::tuple>(PyTuple_New(0));
  if (!PyUnicode_Check(object) && !PyLong_Check(object) && !PyFloat_Check(object)) {
    const nb::object iterator = nb::steal(convert_with(PyObject_GetIter, object));
    if (iterator.is_valid()) return checked<nb::tuple>(convert_with(PySequence_Tuple, iterator.ptr()));
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  return nb::make_tuple(values);
}

std::vector<int64_t> to_integers(nb::handle values, const char* what) {
  std::vector<int64_t> integers;
  for (const nb::handle item : items_of(values)) integers.push_back(to_integer(item, what));
  return integers;
}

std::vector<double> to_reals(nb::handle values, const char* what) {
  std::vector<double> reals;
  for (const nb::handle item : items_of(values)) reals.push_back(to_real(item, what));
  return reals;
}

nb::tuple python_shape(const int64_t* extents, size_t rank) {
  auto shape = checked<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(rank)));
  for (size_t k = 0; k < rank; ++k) {
    nb::object extent = nb::none();
    if (extents[k] >= 0) extent = nb::int_(extents[k]);
    PyTuple_SET_ITEM(shape.ptr(), k, extent.release().ptr());
  }
  return shape;
}

const char* to_text(nb::handle value, const char* what) {
  if (!PyUnicode_Check(value.ptr())) refuse_type(what, "a str", value);
  Py_ssize_t size = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  if (std::strlen(text) != static_cast<size_t>(size)) refuse_value(what, "text without a zero byte", value);
  return text;
}

nb::str python_text(const char* text) {
  // A path, or a name in a damaged file, needn't be UTF-8.
  return checked<nb::str>(PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "backslashreplace"));
}

nb::list python_texts(std::span<const char* const> texts) {
  nb::list result;
  for (const char* const text : texts) result.append(python_text(text));
  return result;
}

std::string to_path(nb::handle path) {
  PyObject* encoded = nullptr;
  if (convert_with(PyUnicode_FSConverter, path.ptr(), &encoded) == 0) throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

ndops_dtype to_dtype(nb::handle value) {
  ndops_dtype dtype = 0;
  if (PyUnicode_Check(value.ptr()) && ndops_dtype_parse(to_text(value, "a type"), &dtype) == NDOPS_OK) return dtype;
  check(ndops_dtype_parse(to_text(name_of_dtype(value), "a type"), &dtype));
  return dtype;
}

nb::str dtype_name(ndops_dtype dtype) {
  const char* name = nullptr;
  check(ndops_dtype_name(dtype, &name));
  return nb::str(name);
}

size_t dtype_size(ndops_dtype dtype) {
  size_t bytes = 0;
  check(ndops_dtype_size(dtype, &bytes));
  return bytes;
}

NamedValues::NamedValues(nb::handle entries) : copy_(checked<nb::dict>(PyDict_Copy(entries.ptr()))) {
  for (const auto [key, value] : copy_) {
    const char* const name = to_text(key, "a name");
    keywords_.push_back({name, converted(name, value)});
  }
}

ndops_value NamedValues::converted(const char* name, nb::handle value) {
  const std::string label = std::string("'") + name + "'";
  if (is_number(value)) return to_number(value, false);
  if (PyUnicode_Check(value.ptr())) return {NDOPS_KIND_STRING, 0, 0, to_text(value, label.c_str())};
  if (PySequence_Check(value.ptr()) != 0) {
    const std::vector<int64_t>& list = lists_.emplace_back(to_integers(value, label.c_str()));
    return {NDOPS_KIND_INTS, std::ssize(list), 0, list.data()};
  }
  if (PyIndex_Check(value.ptr()) != 0) return {NDOPS_KIND_INT, to_integer(value, label.c_str()), 0, nullptr};
  return {NDOPS_KIND_FLOAT, 0, to_real(value, label.c_str()), nullptr};
}

ndops_device to_device(nb::handle name) {
  ndops_device device{};
  check(ndops_device_parse(to_text(name, "a device"), &device));
  return device;
}

nb::str device_name(ndops_device device) {
  const char* name = nullptr;
  check(ndops_device_name(device, &name));
  return nb::str(name);
}

}  // namespace ndops_python
