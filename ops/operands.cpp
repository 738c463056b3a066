#include "ops/operands.h"

#include <cmath>

#include "ops/shortcut.h"

namespace ndops {
namespace {

int kind_of(DataType type) { return (type != kBool ? 1 : 0) + (is_floating(type) ? 1 : 0); }

DataType default_type(Scalar number) { return number.dtype() == kFloat64 ? kFloat32 : number.dtype(); }

DataType type_beside(Scalar number, const Operand& other) {
  const DataType type = other.array() != nullptr ? other.array()->dtype() : default_type(other.number());
  return kind_of(number.dtype()) > kind_of(type) ? default_type(number) : type;
}

bool holds_exactly(DataType type, Scalar number) {
  return visit_type(type,
                    [&]<class T>() { return Scalar(number.as<T>()).template as<double>() == number.as<double>(); });
}

/// A half would round the number, or turn 1e-8 into 0 and 1e5 into infinity, so float32 stands in for it.
NDArray arithmetic_operand(const Operand& operand, const Operand& other) {
  if (operand.array() != nullptr) return *operand.array();
  const Scalar number = operand.number();
  const DataType type = type_beside(number, other);
  if (type == kFloat32 || type == kFloat64 || holds_exactly(type, number)) return NDArray::scalar(number, type);
  require(is_half(type), "the number ", number.as<double>(), " doesn't fit the array's type, ", type);
  return NDArray::scalar(number, kFloat32);
}

NDArray compared_operand(const Operand& operand, const Operand& other) {
  if (operand.array() != nullptr) return *operand.array();
  const Scalar number = operand.number();
  const DataType type = type_beside(number, other);
  if (is_floating(type) || holds_exactly(type, number)) return NDArray::scalar(number, type);
  // It lies beyond every element, as an infinity does; no type holds both int64 and uint64 exactly.
  return NDArray::scalar(std::copysign(std::numeric_limits<double>::infinity(), number.as<double>()), kFloat32);
}

/// Spares a call on two arrays the copies of their handles.
NDArray call_on_arrays(const RegisteredOp& op, const NDArray& x, const NDArray& y) {
  const std::array inputs = {&x, &y};
  NDArray result = try_shortcut(*op, inputs);
  if (!result.defined()) result = op({x, y});
  return result;
}

}  // namespace

NDArray call_arithmetic(const RegisteredOp& op, const Operand& x, const Operand& y) {
  if (x.array() != nullptr && y.array() != nullptr) return call_on_arrays(op, *x.array(), *y.array());
  return call_arithmetic(op, x, y, {});
}

NDArray call_arithmetic(const RegisteredOp& op, const Operand& x, const Operand& y, const NDArray& leading) {
  const NDArray inputs[] = {leading, arithmetic_operand(x, y), arithmetic_operand(y, x)};
  NDArray result = op(ArraySpan(inputs).subspan(leading.defined() ? 0 : 1));
  if ((x.array() == nullptr) == (y.array() == nullptr)) return result;
  const DataType type = (x.array() != nullptr ? x : y).array()->dtype();
  if (is_half(type)) result = result.as_type(type);
  return result;
}

NDArray call_comparison(const RegisteredOp& op, const Operand& x, const Operand& y) {
  if (x.array() != nullptr && y.array() != nullptr) return call_on_arrays(op, *x.array(), *y.array());
  return op({compared_operand(x, y), compared_operand(y, x)});
}

const NDArray& call_in_place(const RegisteredOp& op, const NDArray& x, const Operand& y) {
  const NDArray operands[] = {x, arithmetic_operand(y, x)};
  const DataType common = promote(x.dtype(), operands[1].dtype());
  if (common == x.dtype()) {
    op->call(operands, {}, {&x, 1});
  } else {
    require(kind_of(common) == kind_of(x.dtype()), op->getOpName(), ": a result of ", common,
            " can't be written in place into ", x.dtype());
    x.assign(op(operands));
  }
  return x;  // NOLINT(bugprone-return-const-ref-from-parameter): `+=` returns its left side, even a temporary view
}

void binary_op(OpBuilder& op) {
  op.input("x").input("y").sample("[2,3] [3]:0.3..1.7").sample("[3,1,2] [4,1]:-2..-0.3").sample("[] [2,3]:0.3..2");
}

void real_function(OpBuilder& op) { op.input("x").elementwise(ResultType::kReal); }

}  // namespace ndops
