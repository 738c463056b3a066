// ndops.Array. It is a plain Python type rather than a nanobind class, so that making one is a single allocation and an
// operator is a slot with nothing to resolve. Its less urgent methods are added by ndops/_methods.py.
#pragma once

#include <ndops/ndops.h>

#include <span>

#include "errors.h"
#include "interpreter.h"
#include "module.h"

namespace ndops_python {

struct ArrayObject {
  enum class Size : uint8_t { kNotAsked, kTiny, kLarge };

  PyObject base;
  ndops_array* handle;
  PyObject* weak_references;
  PyObject* root;
  Size size;
};

extern PyTypeObject* array_type;

inline bool is_array(nb::handle value) { return Py_TYPE(value.ptr()) == array_type; }

/// A reference to an ndops.Array.
class Array : public nb::object {
  NB_OBJECT_DEFAULT(Array, nb::object, "ndops.Array", is_array)

  /// Takes the handle over.
  static Array adopt(ndops_array* handle);

  const ndops_array* get() const { return fields().handle; }
  ndops_array_info info() const;
  /// Whether it is on the host, and so small that work on it needn't release the GIL.
  bool is_tiny() const {
    if (fields().size == ArrayObject::Size::kNotAsked) measure();
    return fields().size == ArrayObject::Size::kTiny;
  }
  /// The array whose memory this one borrowed when it came back from an export, or a null one.
  Array root() const { return nb::borrow<Array>(fields().root); }
  void set_root(const Array& root) const { Py_XSETREF(fields().root, Py_NewRef(root.ptr())); }

 private:
  ArrayObject& fields() const { return *reinterpret_cast<ArrayObject*>(ptr()); }
  void measure() const;
};

/// Ops run on the thread's current device even when their inputs are on the host.
inline bool computes_on_host() { return ndops_current_device().kind == NDOPS_DEVICE_CPU; }

/// The array that a call of the C API leaves in its last parameter.
template <class Call>
Array result_of(bool is_tiny, const Call& call, Also also = Also::kNothing) {
  ndops_array* result = nullptr;
  check(without_gil_unless(is_tiny, [&] { return call(&result); }), also);
  return Array::adopt(result);
}

/// ndops.asarray.
Array to_array(nb::handle value);
Array scalar_array(const ndops_value& number, ndops_dtype dtype);
Array converted_copy(const Array& array, ndops_dtype dtype);

/// An array or a number, as operators and assignments take them.
class Operand {
 public:
  /// `other` is the ndops.Array that it meets.
  Operand(nb::handle value, nb::handle other);

  const ndops_value* get() const { return &value_; }
  bool is_tiny() const { return !array_.is_valid() || array_.is_tiny(); }

 private:
  Array array_;
  ndops_value value_{};
};

/// The type's slots, from the files that implement them.
std::span<const PyType_Slot> operator_slots();
std::span<const PyType_Slot> indexing_slots();
std::span<const PyType_Slot> buffer_slots();

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

}  // namespace ndops_python
