// Indices that give views. ndops/_indexing.py has those with arrays in them, and the errors for the rest.
#include <algorithm>
#include <array>

#include "array.h"
#include "buffers.h"
#include "origins.h"
#include "values.h"

namespace ndops_python {
namespace {

constinit PackageFunction get_with_arrays("ndops._indexing", "get_item");
constinit PackageFunction set_with_arrays("ndops._indexing", "set_item");
constinit PackageFunction value_to_assign("ndops._indexing", "value_to_assign");

// Each of 32 axes removed and as many added, and an ellipsis.
constexpr Py_ssize_t kMostEntries = 65;

/// Beyond int64 it saturates, which is as far out of range.
int64_t saturated(PyObject* integer) {
  const Py_ssize_t value = convert_with(PyNumber_AsSsize_t, integer, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max<int64_t>(value, NDOPS_OMITTED + 1);
}

int64_t slice_part(PyObject* part) {
  if (part == Py_None) return NDOPS_OMITTED;
  if (PyIndex_Check(part) == 0) refuse_type("the bounds and step of a slice", "integers or None", part);
  return saturated(part);
}

bool read_entry(PyObject* item, ndops_index& entry) {
  entry = {NDOPS_INDEX_SLICE, NDOPS_OMITTED, NDOPS_OMITTED, NDOPS_OMITTED};
  if (PySlice_Check(item)) {
    const auto* const slice = reinterpret_cast<PySliceObject*>(item);
    entry = {NDOPS_INDEX_SLICE, slice_part(slice->start), slice_part(slice->stop), slice_part(slice->step)};
  } else if (item == Py_None) {
    entry.kind = NDOPS_INDEX_NEW_AXIS;
  } else if (item == Py_Ellipsis) {
    entry.kind = NDOPS_INDEX_ELLIPSIS;
  } else if (PyIndex_Check(item) != 0 && !PyBool_Check(item) && !is_array(item) && PySequence_Check(item) == 0) {
    entry.kind = NDOPS_INDEX_POSITION;
    entry.start = saturated(item);
  } else {
    return false;
  }
  return true;
}

/// A null array if the key needs more than a view.
Array view_of(const Array& array, PyObject* key) {
  const bool is_tuple = PyTuple_Check(key);
  const Py_ssize_t count = is_tuple ? PyTuple_GET_SIZE(key) : 1;
  if (count > kMostEntries) refuse("an index of " + std::to_string(count) + " entries is too long", Also::kIndexError);
  std::array<ndops_index, kMostEntries> entries;
  for (Py_ssize_t k = 0; k < count; ++k) {
    if (!read_entry(is_tuple ? PyTuple_GET_ITEM(key, k) : key, entries[k])) return {};
  }
  // A tape copies the volatile arrays that it records.
  const bool is_quick = array.is_tiny() || (array.info().flags & NDOPS_ARRAY_TAPED) == 0;
  Array result = result_of(
      is_quick, [&](ndops_array** view) { return ndops_array_index(array.get(), entries.data(), count, view); },
      Also::kIndexError);
  inherit_root(result, array);
  return result;
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return object_slot([&]() -> nb::object {
    const auto array = nb::borrow<Array>(self);
    if (Array view = view_of(array, key); view.is_valid()) return view;
    return get_with_arrays(array, nb::handle(key));
  });
}

/// What assigning the value to the view stores. The usual kinds need no work.
nb::object assignable(nb::handle value, const Array& view) {
  const ndops_array_info target = view.info();
  if (is_number(value)) {
    const bool is_truncated = to_element(value, target.dtype).kind == NDOPS_KIND_FLOAT && !is_floating(target.dtype);
    return is_truncated ? value_to_assign(value, view) : nb::borrow(value);
  }
  if (is_array(value) || is_plain_numpy_array(value)) {
    if (Array source = to_array(value); source.info().rank <= target.rank) return source;
  }
  return value_to_assign(value, view);
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  return number_slot([&] {
    if (value == nullptr) refuse("an array's elements can't be deleted", Also::kTypeError);
    const auto array = nb::borrow<Array>(self);
    const Array view = view_of(array, key);
    if (!view.is_valid()) {
      set_with_arrays(array, nb::handle(key), nb::handle(value));
      return 0;
    }
    const Operand source(assignable(value, view), array);
    check(without_gil_unless(view.is_tiny() && computes_on_host(),
                             [&] { return ndops_array_assign(view.get(), source.get()); }));
    return 0;
  });
}

Py_ssize_t length(PyObject* self) {
  return number_slot([&]() -> Py_ssize_t {
    const ndops_array_info info = nb::borrow<Array>(self).info();
    if (info.rank == 0) refuse("an array of rank 0 has no length", Also::kTypeError);
    if (info.shape[0] < 0) refuse("the length of this traced array is unknown until the graph runs; use ops.size_at");
    return info.shape[0];
  });
}

}  // namespace

std::span<const PyType_Slot> indexing_slots() {
  static const PyType_Slot slots[] = {slot(Py_mp_subscript, get_item), slot(Py_mp_ass_subscript, set_item),
                                      slot(Py_mp_length, length)};
  return slots;
}

}  // namespace ndops_python
