#include "array.h"

#include <structmember.h>

#include <cstddef>
#include <vector>

#include "buffers.h"
#include "values.h"

namespace ndops_python {

PyTypeObject* array_type = nullptr;

namespace {

// Two of these broadcast to 65,536 elements at most, which is some microseconds of work.
constexpr int64_t kMostTinyElements = 256;

constinit PackageFunction convert("ndops._convert", "to_array");
constinit PackageFunction dtype_named("ndops._dtypes", "dtype_named");

constexpr char kDoc[] =
    "An n-dimensional array: a handle to elements that its views share. Make one with ndops.asarray or a factory.";

void deallocate(PyObject* self) {
  const auto* const array = reinterpret_cast<ArrayObject*>(self);
  if (array->weak_references != nullptr) PyObject_ClearWeakRefs(self);
  // The handle's loan holds the root too, and lets go of it without recursing.
  Py_XDECREF(array->root);
  ndops_array_release(array->handle);
  PyTypeObject* const type = Py_TYPE(self);
  PyObject_Free(self);
  Py_DECREF(type);
}

PyObject* format(PyObject* self) {
  return object_slot([&] {
    const auto array = nb::borrow<Array>(self);
    const char* text = nullptr;
    check(without_gil_unless(array.is_tiny(), [&] { return ndops_array_format(array.get(), &text); }));
    return python_text(text);
  });
}

nb::object shape(const ndops_array_info& info) { return python_shape(info.shape, info.rank); }
nb::object rank(const ndops_array_info& info) { return nb::int_(info.rank); }
nb::object dtype(const ndops_array_info& info) { return dtype_named(dtype_name(info.dtype)); }
nb::object device(const ndops_array_info& info) { return device_name(info.device); }

nb::object size(const ndops_array_info& info) {
  if (info.size < 0) return nb::none();
  return nb::int_(info.size);
}

nb::object strides(const ndops_array_info& info) {
  if (info.size < 0) return nb::none();
  const auto item_size = static_cast<int64_t>(dtype_size(info.dtype));
  nb::list bytes;
  for (size_t k = 0; k < info.rank; ++k) bytes.append(info.strides[k] * item_size);
  return nb::tuple(bytes);
}

template <uint32_t kFlag>
nb::object flag(const ndops_array_info& info) {
  return nb::bool_((info.flags & kFlag) != 0);
}

template <nb::object (*Read)(const ndops_array_info&)>
PyGetSetDef property(const char* name, const char* doc) {
  const getter get = [](PyObject* self, void* /*closure*/) {
    return object_slot([&] { return Read(nb::borrow<Array>(self).info()); });
  };
  return {name, get, nullptr, doc, nullptr};
}

PyGetSetDef properties[] = {
    property<shape>("shape", "The extents, with None for one that is unknown until a traced graph runs."),
    property<rank>("ndim", "The number of axes."),
    property<size>("size", "The number of elements, or None if an extent is unknown."),
    property<strides>("strides", "The step along each axis in bytes, or None if an extent is unknown."),
    property<dtype>("dtype", "A numpy.dtype, or ndops.bfloat16."),
    property<device>("device", "Where the elements are: 'cpu' or 'cuda:0', say."),
    property<flag<NDOPS_ARRAY_CONTIGUOUS>>("is_contiguous", "Whether it is row-major without gaps."),
    property<flag<NDOPS_ARRAY_WRITABLE>>("is_writable", "Not read-only, traced, taped, or overlapping itself."),
    property<flag<NDOPS_ARRAY_VOLATILE>>("is_volatile", "Whether its memory may change unseen; see freeze()."),
    property<flag<NDOPS_ARRAY_TRACED>>("is_traced", "Whether it stands for a value of a graph, and has no elements."),
    property<flag<NDOPS_ARRAY_TAPED>>("is_taped", "Whether an open gradient tape follows it."),
    {},
};

PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(ArrayObject, weak_references), READONLY, nullptr},
    {},
};

}  // namespace

Array Array::adopt(ndops_array* handle) {
  ArrayObject* const array = PyObject_New(ArrayObject, array_type);
  if (array == nullptr) {
    ndops_array_release(handle);
    throw nb::python_error();
  }
  array->handle = handle;
  array->weak_references = nullptr;
  array->root = nullptr;
  array->size = ArrayObject::Size::kNotAsked;
  return nb::steal<Array>(&array->base);
}

ndops_array_info Array::info() const {
  ndops_array_info result;
  check(ndops_array_describe(get(), &result));
  return result;
}

void Array::measure() const {
  const ndops_array_info about = info();
  // An empty array may have long axes, and so may a product or a sum of it.
  const bool is_small = about.size > 0 && about.size <= kMostTinyElements && about.device.kind == NDOPS_DEVICE_CPU;
  fields().size = is_small ? ArrayObject::Size::kTiny : ArrayObject::Size::kLarge;
}

Array to_array(nb::handle value) {
  if (is_array(value)) return nb::borrow<Array>(value);
  if (is_plain_numpy_array(value)) {
    if (Array shared = share_buffer(value); shared.is_valid()) return shared;
  }
  const nb::object converted = convert(value);
  if (!is_array(converted)) refuse_type("a converted array", "an ndops.Array", converted);
  return nb::borrow<Array>(converted);
}

Array scalar_array(const ndops_value& number, ndops_dtype dtype) {
  return result_of(true, [&](ndops_array** result) { return ndops_array_create(dtype, nullptr, 0, &number, result); });
}

Array converted_copy(const Array& array, ndops_dtype dtype) {
  return result_of(array.is_tiny() && computes_on_host(),
                   [&](ndops_array** result) { return ndops_array_copy(array.get(), dtype, result); });
}

Operand::Operand(nb::handle value, nb::handle other) {
  if (!is_array(value) && is_number(value)) {
    value_ = to_number(value, true);
    const bool was_rounded = value_.kind == NDOPS_KIND_FLOAT && PyLong_Check(value.ptr());
    if (was_rounded) value_ = to_number(value, is_floating(nb::borrow<Array>(other).info().dtype));
    return;
  }
  array_ = to_array(value);
  value_.kind = NDOPS_KIND_ARRAY;
  value_.data = array_.get();
}

void define_array(nb::module_& module) {
  std::vector<PyType_Slot> slots = {
      slot(Py_tp_dealloc, deallocate), slot(Py_tp_repr, format), slot(Py_tp_hash, PyObject_HashNotImplemented),
      {Py_tp_getset, properties},      {Py_tp_members, members}, {Py_tp_doc, const_cast<char*>(kDoc)},
  };
  for (const auto more : {operator_slots(), indexing_slots(), buffer_slots()}) {
    slots.insert(slots.end(), more.begin(), more.end());
  }
  slots.push_back({0, nullptr});
  PyType_Spec spec{"ndops.Array", sizeof(ArrayObject), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots.data()};
  nb::object type = checked(PyType_FromSpec(&spec));
  module.attr("Array") = type;
  array_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
  find_numpy_types();
}

}  // namespace ndops_python
