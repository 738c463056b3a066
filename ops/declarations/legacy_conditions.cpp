// The tests of libnd4j's numbered tables, and the replacements that rest on them.

#include "ndops/ops/math.h"
#include "ops/built_in_ops.h"
#include "ops/conditions.h"

namespace ndops {
namespace {

constexpr double kDefaultEpsilon = 1e-5;

void on_two(OpBuilder& op) {
  op.input("x").input("y").not_differentiable().sample("[4]=0,0,1,1 [4]=0,1,0,1").sample("bool[2,1] bool[2]");
}
void on_truth(OpBuilder& op) { op.with(on_two).float_arg("false_value", 0).sample("[3]=0,1,2 []=2 t=1"); }

NDArray truth(const NDArray& x, double false_value) { return matches(x, Condition::kNotEqual, false_value, 0); }

using Combine = NDArray (*)(const Operand&, const Operand&);

/// Integers meet bit by bit, and other types as truth values.
NDArray logical(const NDArray& x, const NDArray& y, Combine on_bits, Combine on_bools) {
  const DataType common = promote(x.dtype(), y.dtype());
  if (is_integer(common)) return on_bits(x.as_type(common), y.as_type(common));
  return on_bools(x.as_type(kBool), y.as_type(kBool)).as_type(common);
}

NDOPS_OP(bool_and)
    .doc("Whether both x and y differ from false_value, as bools.")
    .aliases({"And", "and", "and_scalar"})
    .with(on_truth)
    .composite([](const NDArray& x, const NDArray& y, double no) { return truth(x, no) && truth(y, no); });

NDOPS_OP(bool_or)
    .doc("Whether x or y differs from false_value, as bools.")
    .aliases({"Or", "or", "or_scalar"})
    .with(on_truth)
    .composite([](const NDArray& x, const NDArray& y, double no) { return truth(x, no) || truth(y, no); });

NDOPS_OP(bool_xor)
    .doc("Whether exactly one of x and y differs from false_value, as bools.")
    .aliases({"Xor", "xor", "xor_scalar"})
    .with(on_truth)
    .composite([](const NDArray& x, const NDArray& y, double no) { return truth(x, no) != truth(y, no); });

NDOPS_OP(bool_not)
    .doc("Whether x is zero; or, if y is given, whether x differs from it.")
    .aliases({"Not", "not", "not_scalar"})
    .input("x")
    .optional_input("y")
    .not_differentiable()
    .composite([](const NDArray& x, const NDArray& y) { return y.defined() ? x != y : !x; })
    .sample("bool[2,3]")
    .sample("[3]=0,1,2 []=1");

NDOPS_OP(legacy_and)
    .doc("bitwise_and for integers, and boolean_and for other types.")
    .aliases({"LogicalAnd"})
    .with(on_two)
    .composite([](const NDArray& x, const NDArray& y) { return logical(x, y, bitwise_and, minimum); });

NDOPS_OP(legacy_or)
    .doc("bitwise_or for integers, and boolean_or for other types.")
    .aliases({"LogicalOr"})
    .with(on_two)
    .composite([](const NDArray& x, const NDArray& y) { return logical(x, y, bitwise_or, maximum); });

NDOPS_OP(legacy_xor)
    .doc("bitwise_xor for integers, and boolean_xor for other types.")
    .aliases({"LogicalXor"})
    .with(on_two)
    .composite([](const NDArray& x, const NDArray& y) { return logical(x, y, bitwise_xor, not_equals); });

NDOPS_OP(boolean_nand)
    .doc("0 where both are non-zero, else 1, in the operands' type.")
    .aliases({"LogicalNot"})
    .with(on_two)
    .composite([](const NDArray& x, const NDArray& y) { return (!x || !y).as_type(promote(x.dtype(), y.dtype())); });

NDOPS_OP(eps)
    .doc("Whether |x - y| is at most 1e-12.")
    .aliases({"Epsilon", "eps_scalar"})
    .with(on_two)
    .composite([](const NDArray& x, const NDArray& y) { return matches(x, Condition::kNear, y, 1e-12); });

NDOPS_OP(match_condition_transform)
    .doc(
        "Whether each element of x meets the condition, such as being less than the value; near means within epsilon "
        "of it. An array of values, which broadcasts, replaces the one value.")
    .aliases({"MatchConditionBool"})
    .input("x")
    .optional_input("values")
    .float_arg("value", 0)
    .float_arg("epsilon", kDefaultEpsilon)
    .with(condition_arg)
    .not_differentiable()
    .composite([](const NDArray& x, const NDArray& values, double value, double epsilon, Condition condition) {
      return matches(x, condition, values.defined() ? Operand(values) : Operand(value), epsilon);
    })
    .sample("[2,3] t=0,1,0")
    .sample("[2,3] t=1,0,7")
    .sample("[2,3] [3] t=0,0,2");

/// libnd4j gives all three ops these four arguments.
void replacement(OpBuilder& op) {
  op.float_arg("value", 0).float_arg("replacement", 0).float_arg("epsilon", kDefaultEpsilon).with(condition_arg);
}

NDOPS_OP(compare_and_set)
    .doc(
        "x, with the replacement wherever it meets the condition (see match_condition_transform). If y is given, it is "
        "y that is tested, and that takes x's place where it passes.")
    .aliases({"CompareAndSet", "CompareAndSetTransform", "cas"})
    .input("x")
    .optional_input("y")
    .with(replacement)
    .composite([](const NDArray& x, const NDArray& y, double value, double other, double epsilon, Condition condition) {
      if (y.defined()) return where(matches(y, condition, value, epsilon), y, x);
      return where(matches(x, condition, value, epsilon), NDArray::scalar(other, x.dtype()), x);
    })
    .sample("[2,3] t=0,1,0,3")
    .sample("[2,3] [3] t=0,0,0,2");

NDOPS_OP(compare_and_replace)
    .doc(
        "x, with y wherever x meets the condition (see match_condition_transform). The argument replacement only keeps "
        "the others in libnd4j's places.")
    .aliases({"CompareAndReplace", "car"})
    .input("x")
    .input("y")
    .with(replacement)
    .composite([](const NDArray& x, const NDArray& y, double value, double /*replacement*/, double epsilon,
                  Condition condition) { return where(matches(x, condition, value, epsilon), y, x); })
    .sample("[2,3] [3] t=0,0,0,2");

}  // namespace
}  // namespace ndops
