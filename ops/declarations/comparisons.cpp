#include "ndops/ops/math.h"
#include "ops/built_in_ops.h"
#include "ops/operands.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

void comparison(OpBuilder& op) { op.with(binary_op).not_differentiable().sample("[4]=1,2,3,4 [4]=1,3,2,4"); }

void logical(OpBuilder& op) {
  op.input("x").input("y").not_differentiable().sample("bool[2,3] bool[3]").sample("[4]=0,0,2,-1 [4]=0,3,0,1");
}

void predicate(OpBuilder& op) { op.input("x").not_differentiable().sample("[2,3]"); }

/// Compares two arrays of one element each.
template <NDArray (*kCompare)(const Operand&, const Operand&)>
void scalar_comparison(OpBuilder& op) {
  op.input("x")
      .input("y")
      .not_differentiable()
      .composite([](const NDArray& x, const NDArray& y) {
        return kCompare(operand_as(x, x.dtype()), operand_as(y, y.dtype()));
      })
      .sample("[]=1 []=2")
      .sample("[1]=2 [1,1]=2");
}

/// Applies an op to the operands' truth values. As in libnd4j, numbers give numbers.
NDArray on_truth_values(NDArray (*op)(const Operand&, const Operand&), const NDArray& x, const NDArray& y) {
  return op(x.as_type(kBool), y.as_type(kBool)).as_type(promote(x.dtype(), y.dtype()));
}

NDOPS_OP(equals)
    .doc("x == y.")
    .aliases({"equal", "EqualTo", "equals_scalar"})
    .with(comparison)
    .elementwise(ResultType::kBool);
NDOPS_OP(not_equals)
    .doc("x != y.")
    .aliases({"NotEqualTo", "notequals_scalar"})
    .with(comparison)
    .elementwise(ResultType::kBool);
NDOPS_OP(less).doc("x < y.").aliases({"LessThan", "lessthan_scalar"}).with(comparison).elementwise(ResultType::kBool);
NDOPS_OP(less_equal)
    .doc("x <= y.")
    .aliases({"LessThanOrEqual", "lessthanorequal_scalar"})
    .with(comparison)
    .elementwise(ResultType::kBool);

NDOPS_OP(greater)
    .doc("x > y.")
    .aliases({"GreaterThan", "greaterthan_scalar"})
    .with(comparison)
    .composite([](const NDArray& x, const NDArray& y) { return y < x; });

NDOPS_OP(greater_equal)
    .doc("x >= y.")
    .aliases({"GreaterThanOrEqual", "greaterthanorequal_scalar"})
    .with(comparison)
    .composite([](const NDArray& x, const NDArray& y) { return y <= x; });

NDOPS_OP(boolean_and)
    .doc("1 where both are non-zero, else 0, in the operands' type.")
    .with(logical)
    .composite([](const NDArray& x, const NDArray& y) { return on_truth_values(minimum, x, y); });

NDOPS_OP(boolean_or)
    .doc("1 where either is non-zero, else 0, in the operands' type.")
    .with(logical)
    .composite([](const NDArray& x, const NDArray& y) { return on_truth_values(maximum, x, y); });

NDOPS_OP(boolean_xor)
    .doc("1 where exactly one is non-zero, else 0, in the operands' type.")
    .with(logical)
    .composite([](const NDArray& x, const NDArray& y) { return on_truth_values(not_equals, x, y); });

NDOPS_OP(boolean_not)
    .doc("Whether x is zero.")
    .input("x")
    .not_differentiable()
    .adapter([](OpArgsHolder& call) {
      if (call.getNumInArrs() == 2) call.getInArrs().pop_back();  // libnd4j's callers pass a second, unused array
    })
    .composite([](const NDArray& x) { return x == false; })
    .sample("bool[2,3]");

NDOPS_OP(is_finite)
    .doc("Whether x is neither infinite nor NaN.")
    .aliases({"isfinite", "IsFinite"})
    .with(predicate)
    .composite([](const NDArray& x) { return abs(x) < std::numeric_limits<double>::infinity(); });

NDOPS_OP(isinf)
    .doc("Whether x is infinite.")
    .aliases({"is_inf", "IsInf"})
    .with(predicate)
    .composite([](const NDArray& x) { return abs(x) == std::numeric_limits<double>::infinity(); });

NDOPS_OP(isnan).doc("Whether x is NaN.").aliases({"is_nan", "IsNan"}).with(predicate).composite([](const NDArray& x) {
  return not_equals(x, x);
});

NDOPS_OP(is_inf_or_nan)
    .doc("Whether x is infinite or NaN.")
    .aliases({"IsInfOrNan"})
    .with(predicate)
    .composite([](const NDArray& x) { return !is_finite(x); });

NDOPS_OP(is_positive).doc("x > 0.").aliases({"IsPositive"}).with(predicate).composite([](const NDArray& x) {
  return x > 0;
});

NDOPS_OP(is_negative).doc("x < 0.").aliases({"IsNegative"}).with(predicate).composite([](const NDArray& x) {
  return x < 0;
});

NDOPS_OP(is_numeric_tensor)
    .doc("Whether x has an integer or floating type, as a bool of rank 0.")
    .input("x")
    .not_differentiable()
    .composite([](const NDArray& x) { return NDArray::scalar(x.dtype() != kBool, kBool); })
    .sample("float32[2,3]")
    .sample("bool[2]");

NDOPS_OP(eq_scalar)
    .doc("x == y for two single elements, at rank 0.")
    .aliases({"Equals"})
    .with(scalar_comparison<equals>);

NDOPS_OP(neq_scalar)
    .doc("x != y for two single elements, at rank 0.")
    .aliases({"NotEquals", "notequals"})
    .with(scalar_comparison<not_equals>);

NDOPS_OP(lt_scalar).doc("x < y for two single elements, at rank 0.").with(scalar_comparison<less>);

NDOPS_OP(lte_scalar)
    .doc("x <= y for two single elements, at rank 0.")
    .aliases({"LessOrEquals", "lessorequals"})
    .with(scalar_comparison<less_equal>);

NDOPS_OP(gt_scalar).doc("x > y for two single elements, at rank 0.").with(scalar_comparison<greater>);

NDOPS_OP(gte_scalar)
    .doc("x >= y for two single elements, at rank 0.")
    .aliases({"GreaterOrEquals", "greaterOrEquals"})
    .with(scalar_comparison<greater_equal>);

NDOPS_OP(blend)
    .doc("x where the condition holds and y elsewhere. All three broadcast.")
    .input("condition", kBoolean)
    .input("x")
    .input("y")
    .elementwise(ResultType::kPromoted)
    .derivative([](const Backward& d, const NDArray& condition) {
      return Arrays{{}, where(condition, d.grad, 0), where(condition, 0, d.grad)};
    })
    .sample("bool[2,3] [2,3] [2,3]")
    .sample("bool[3] [2,1] []");

NDOPS_OP(select)
    .doc("As blend, but a condition of any shape with one element for each row of x and y chooses whole rows.")
    .input("condition")
    .input("x")
    .input("y")
    .composite([](const NDArray& condition, const NDArray& x, const NDArray& y) {
      Dims one_for_each_row = Dims::filled(x.rank(), 1);
      if (x.rank() > 0) one_for_each_row[0] = x.extent(0);
      const bool picks_rows = x.shape() == y.shape() && condition.shape() != x.shape() &&
                              condition.size() == element_count(one_for_each_row);
      return where((picks_rows ? reshaped(condition, one_for_each_row) : condition).as_type(kBool), x, y);
    })
    .sample("bool[2,3] [2,3] [2,3]")
    .sample("bool[3]=1,0,1 [3,2] [3,2]");

}  // namespace

NDArray equals(const Operand& x, const Operand& y) { return call_comparison(equals_op, x, y); }
NDArray not_equals(const Operand& x, const Operand& y) { return call_comparison(not_equals_op, x, y); }
NDArray less(const Operand& x, const Operand& y) { return call_comparison(less_op, x, y); }
NDArray less_equal(const Operand& x, const Operand& y) { return call_comparison(less_equal_op, x, y); }
NDArray greater(const Operand& x, const Operand& y) { return call_comparison(greater_op, x, y); }
NDArray greater_equal(const Operand& x, const Operand& y) { return call_comparison(greater_equal_op, x, y); }
NDArray boolean_and(const NDArray& x, const NDArray& y) { return boolean_and_op({x, y}); }
NDArray boolean_or(const NDArray& x, const NDArray& y) { return boolean_or_op({x, y}); }
NDArray boolean_xor(const NDArray& x, const NDArray& y) { return boolean_xor_op({x, y}); }
NDArray boolean_not(const NDArray& x) { return boolean_not_op({x}); }
NDArray is_finite(const NDArray& x) { return is_finite_op({x}); }
NDArray is_inf(const NDArray& x) { return isinf_op({&x, 1}); }
NDArray is_nan(const NDArray& x) { return isnan_op({&x, 1}); }

NDArray where(const NDArray& condition, const Operand& x, const Operand& y) {
  require(condition.defined(), "blend: input 'condition' is missing");
  return call_arithmetic(blend_op, x, y, condition);
}

}  // namespace ndops
