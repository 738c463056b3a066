#include "ops/conditions.h"

#include "ndops/ops/math.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// A number or array in a type whose differences and magnitudes can't wrap.
NDArray as_real(const NDArray& x) { return is_floating(x.dtype()) ? x : x.as_type(kFloat64); }

/// Equal infinities are near each other, although their difference is NaN.
NDArray distance(const NDArray& x, const Operand& value) {
  const NDArray other = value.array() != nullptr ? as_real(*value.array()) : NDArray::scalar(value.number(), x.dtype());
  return where(x == other, 0, abs(x - other));
}

NDArray compared(const NDArray& x, Condition condition, const Operand& value, double epsilon) {
  // clang-format off
  switch (condition) {
    case Condition::kNear: return distance(as_real(x), value) <= epsilon;
    case Condition::kNotNear: return distance(as_real(x), value) > epsilon;
    case Condition::kLess: return less(x, value);
    case Condition::kGreater: return greater(x, value);
    case Condition::kLessEqual: return less_equal(x, value);
    case Condition::kGreaterEqual: return greater_equal(x, value);
    case Condition::kAbsLess: return less(abs(as_real(x)), value);
    case Condition::kAbsGreater: return greater(abs(as_real(x)), value);
    case Condition::kInfinite: return is_inf(x);
    case Condition::kNan: return is_nan(x);
    case Condition::kEqual: return equals(x, value);
    case Condition::kNotEqual: return not_equals(x, value);
    case Condition::kAbsGreaterEqual: return greater_equal(abs(as_real(x)), value);
    case Condition::kAbsLessEqual: return less_equal(abs(as_real(x)), value);
    case Condition::kFinite: return is_finite(x);
    case Condition::kNotFinite: return !is_finite(x);
  }
  // clang-format on
  fail(static_cast<int>(condition), " is not the number of a condition");
}

}  // namespace

void condition_arg(OpBuilder& op) {
  op.choice_arg("condition", {"near", "not_near", "less", "greater", "less_equal", "greater_equal", "abs_less",
                              "abs_greater", "infinite", "nan", "equal", "not_equal", "abs_greater_equal",
                              "abs_less_equal", "finite", "not_finite"})
      .in_list(ArgList::kT);
}

NDArray matches(const NDArray& x, Condition condition, const Operand& value, double epsilon) {
  if (value.array() != nullptr) {
    return broadcast(compared(x, condition, value, epsilon), broadcast_shapes(x.shape(), value.array()->shape()));
  }
  // Beside a fractional number an integer would be compared in float32, which doesn't hold it.
  return compared(value.number().dtype() == kFloat64 ? as_real(x) : x, condition, value, epsilon);
}

}  // namespace ndops
