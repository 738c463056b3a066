// The arithmetic and comparison operators of ndops.Array.
#include "array.h"
#include "buffers.h"
#include "schemas.h"
#include "values.h"

namespace ndops_python {
namespace {

/// Anything else gets its own turn, so that `array == None` is False.
bool is_operand(PyObject* value) {
  return is_array(value) || PyFloat_Check(value) || PyLong_Check(value) || PyList_Check(value) ||
         PyTuple_Check(value) || is_numpy_value(value);
}

PyObject* apply(ndops_operator operation, PyObject* left, PyObject* right) {
  if (!is_operand(left) || !is_operand(right)) Py_RETURN_NOTIMPLEMENTED;
  return object_slot([&] {
    const Operand x(left, right);
    const Operand y(right, left);
    return result_of(x.is_tiny() && y.is_tiny() && computes_on_host(),
                     [&](ndops_array** result) { return ndops_apply(operation, x.get(), y.get(), result); });
  });
}

template <ndops_operator kOperation>
PyObject* binary(PyObject* left, PyObject* right) {
  return apply(kOperation, left, right);
}

PyObject* apply_in_place(ndops_operator operation, PyObject* self, PyObject* right) {
  if (!is_operand(right)) Py_RETURN_NOTIMPLEMENTED;
  return object_slot([&] {
    auto x = nb::borrow<Array>(self);
    const Operand y(right, self);
    check(without_gil_unless(x.is_tiny() && y.is_tiny() && computes_on_host(),
                             [&] { return ndops_apply_in_place(operation, x.get(), y.get()); }));
    return x;
  });
}

template <ndops_operator kOperation>
PyObject* in_place(PyObject* self, PyObject* right) {
  return apply_in_place(kOperation, self, right);
}

template <binaryfunc Power>
PyObject* without_modulus(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return Power(base, exponent);
}

PyObject* compare(PyObject* self, PyObject* other, int comparison) {
  static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
  static constexpr ndops_operator kOperations[] = {NDOPS_LESS,      NDOPS_LESS_EQUAL, NDOPS_EQUAL,
                                                   NDOPS_NOT_EQUAL, NDOPS_GREATER,    NDOPS_GREATER_EQUAL};
  return apply(kOperations[comparison], self, other);
}

template <class... Arrays>
Array call(const ndops_op* op, const Arrays&... arrays) {
  const ndops_array* const inputs[] = {arrays.get()...};
  return result_of((arrays.is_tiny() && ...) && computes_on_host(), [&](ndops_array** result) {
    return ndops_op_call_single(op, inputs, sizeof...(arrays), nullptr, 0, result);
  });
}

PyObject* negative(PyObject* self) {
  return object_slot([&] {
    static const ndops_op* const op = find_op(nb::str("neg"));
    return call(op, nb::borrow<Array>(self));
  });
}

PyObject* absolute(PyObject* self) {
  return object_slot([&] {
    static const ndops_op* const op = find_op(nb::str("abs"));
    return call(op, nb::borrow<Array>(self));
  });
}

PyObject* positive(PyObject* self) {
  return object_slot([&] {
    const auto array = nb::borrow<Array>(self);
    return converted_copy(array, array.info().dtype);
  });
}

PyObject* matrix_product(PyObject* left, PyObject* right) {
  if (!is_operand(left) || !is_operand(right)) Py_RETURN_NOTIMPLEMENTED;
  return object_slot([&] {
    static const ndops_op* const op = find_op(nb::str("matmul"));
    return call(op, to_array(left), to_array(right));
  });
}

}  // namespace

std::span<const PyType_Slot> operator_slots() {
  static const PyType_Slot slots[] = {
      slot(Py_nb_add, binary<NDOPS_ADD>),
      slot(Py_nb_subtract, binary<NDOPS_SUBTRACT>),
      slot(Py_nb_multiply, binary<NDOPS_MULTIPLY>),
      slot(Py_nb_true_divide, binary<NDOPS_TRUE_DIVIDE>),
      slot(Py_nb_floor_divide, binary<NDOPS_FLOOR_DIVIDE>),
      slot(Py_nb_remainder, binary<NDOPS_MODULO>),
      slot(Py_nb_power, without_modulus<binary<NDOPS_POWER>>),
      slot(Py_nb_inplace_add, in_place<NDOPS_ADD>),
      slot(Py_nb_inplace_subtract, in_place<NDOPS_SUBTRACT>),
      slot(Py_nb_inplace_multiply, in_place<NDOPS_MULTIPLY>),
      slot(Py_nb_inplace_true_divide, in_place<NDOPS_TRUE_DIVIDE>),
      slot(Py_nb_inplace_floor_divide, in_place<NDOPS_FLOOR_DIVIDE>),
      slot(Py_nb_inplace_remainder, in_place<NDOPS_MODULO>),
      slot(Py_nb_inplace_power, without_modulus<in_place<NDOPS_POWER>>),
      slot(Py_nb_matrix_multiply, matrix_product),
      slot(Py_nb_negative, negative),
      slot(Py_nb_positive, positive),
      slot(Py_nb_absolute, absolute),
      slot(Py_tp_richcompare, compare),
  };
  return slots;
}

}  // namespace ndops_python
