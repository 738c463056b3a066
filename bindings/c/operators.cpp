#include "bindings/c/values.h"

using namespace ndops;
using namespace ndops::c;

namespace {

DataType type_of(const Operand& x) { return x.array() != nullptr ? x.array()->dtype() : x.number().dtype(); }

NDArray true_divide(const Operand& x, const Operand& y) {
  if (is_floating(type_of(x)) || is_floating(type_of(y))) return divide(x, y);
  if (x.array() == nullptr) return divide(x.number().as<double>(), y);
  if (y.array() == nullptr) return divide(x, y.number().as<double>());
  return divide(cast(*x.array(), kFloat32), y);
}

using Function = NDArray (*)(const Operand&, const Operand&);

Function function_of(ndops_operator operation) {
  static constexpr std::array<Function, NDOPS_GREATER_EQUAL + 1> kFunctions = {
      add,     subtract, multiply, divide,     true_divide, floordiv,   mod,     ndops::pow,
      maximum, minimum,  equals,   not_equals, less,        less_equal, greater, greater_equal};
  require(operation >= 0 && operation < std::ssize(kFunctions), operation, " is not an operator");
  return kFunctions[operation];
}

void apply_in_place(ndops_operator operation, const NDArray& x, const Operand& y) {
  if (operation == NDOPS_ADD) {
    x += y;
  } else if (operation == NDOPS_SUBTRACT) {
    x -= y;
  } else if (operation == NDOPS_MULTIPLY) {
    x *= y;
  } else if (operation == NDOPS_DIVIDE || (operation == NDOPS_TRUE_DIVIDE && is_floating(x.dtype()))) {
    x /= y;
  } else {
    const NDArray result = function_of(operation)(x, y);
    const bool fits = is_floating(result.dtype()) == is_floating(x.dtype()) &&
                      is_integer(result.dtype()) == is_integer(x.dtype()) && result.shape() == x.shape();
    require(fits, "a result of ", result.spec(), " can't be written in place into ", x.spec());
    x.assign(result);
  }
}

}  // namespace

ndops_status ndops_apply(ndops_operator operation, const ndops_value* x, const ndops_value* y, ndops_array** result) {
  return make_array(result,
                    [&] { return function_of(operation)(operand_of(given(x, "x")), operand_of(given(y, "y"))); });
}

ndops_status ndops_apply_in_place(ndops_operator operation, const ndops_array* x, const ndops_value* y) {
  return guarded([&] { apply_in_place(operation, array_of(x, "x"), operand_of(given(y, "y"))); });
}
