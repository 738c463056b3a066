#include "ndops/ops/math.h"
#include "ops/built_in_ops.h"
#include "ops/operands.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// The gradients of an op that picks x where `x_wins` and y elsewhere; a tie shares evenly.
Arrays share_between(const NDArray& grad, const NDArray& x_wins, const NDArray& y_wins) {
  const NDArray half = grad * 0.5;
  return {where(x_wins, grad, where(y_wins, 0, half)), where(y_wins, grad, where(x_wins, 0, half))};
}

/// The gradients of x - n * y, for the whole number n that leaves the op's result.
Arrays remainder_gradients(const Backward& d, const NDArray& x, const NDArray& y) {
  return {d.grad, d.grad * rint((d.out - x) / y)};
}

NDOPS_OP(add)
    .doc("x + y.")
    .aliases({"Add", "add_scalar"})
    .with(binary_op)
    .elementwise(ResultType::kPromoted)
    .derivative([](const Backward& d) { return Arrays{d.grad, d.grad}; });

NDOPS_OP(subtract)
    .doc("x - y.")
    .aliases({"Sub", "sub", "Subtract", "sub_scalar"})
    .with(binary_op)
    .elementwise(ResultType::kPromoted)
    .derivative([](const Backward& d) { return Arrays{d.grad, -d.grad}; });

NDOPS_OP(multiply)
    .doc("x * y.")
    .aliases({"Mul", "Multiply", "mul_scalar"})
    .with(binary_op)
    .elementwise(ResultType::kPromoted)
    .derivative([](const Backward& d, const NDArray& x, const NDArray& y) { return Arrays{d.grad * y, d.grad * x}; });

NDOPS_OP(divide)
    .doc("x / y. Integers truncate, and give 0 when divided by 0.")
    .aliases({"Div", "Divide", "div_scalar"})
    .with(binary_op)
    .elementwise(ResultType::kPromoted)
    .derivative([](const Backward& d, const NDArray& /*x*/, const NDArray& y) {
      const NDArray scaled = d.grad / y;
      return Arrays{scaled, -(scaled * d.out)};
    });

NDOPS_OP(floordiv)
    .doc("x / y rounded down. Integers give 0 when divided by 0.")
    .aliases({"FloorDiv"})
    .with(binary_op)
    .elementwise(ResultType::kPromoted)
    .derivative([] { return Arrays(); });

NDOPS_OP(mod)
    .doc("The remainder of floordiv, which has the sign of y.")
    .aliases({"Mod"})
    .with(binary_op)
    .elementwise(ResultType::kPromoted)
    .derivative([](const Backward& d, const NDArray& x, const NDArray& y) {
      return Arrays{d.grad, -(d.grad * floordiv(x, y))};
    });

NDOPS_OP(Pow)
    .doc(
        "x to the power y. A negative power of an integer truncates. Where x is negative there is no derivative by y, "
        "and as in libnd4j its gradient is 0.")
    .aliases({"pow", "pow_pairwise"})
    .input("x")
    .input("y")
    .elementwise(ResultType::kPromoted)
    .derivative([](const Backward& d, const NDArray& base, const NDArray& exponent) {
      // At x = 0 the formulas give 0 * inf where the limit is 0.
      const NDArray x = base.as_type(d.out.dtype());
      const NDArray y = exponent.as_type(d.out.dtype());
      return Arrays{d.grad * y * pow(x, where(x == 0 && y == 0, 1, y - 1)), d.grad * d.out * log(where(x > 0, x, 1))};
    })
    .sample("[2,3]:0.3..3 [3]")
    .sample("[2,1]:0.3..3 [2,3]");

NDOPS_OP(maximum)
    .doc("The larger of x and y; NaN if either is.")
    .aliases({"MaxPairwise", "max_pairwise", "max_scalar"})
    .with(binary_op)
    .elementwise(ResultType::kPromoted)
    .derivative([](const Backward& d, const NDArray& x, const NDArray& y) {
      return share_between(d.grad, x > y, x < y);
    });

NDOPS_OP(minimum)
    .doc("The smaller of x and y; NaN if either is.")
    .aliases({"MinPairwise", "min_pairwise", "scalar_min"})
    .with(binary_op)
    .elementwise(ResultType::kPromoted)
    .derivative([](const Backward& d, const NDArray& x, const NDArray& y) { return share_between(d.grad, x<y, x> y); });

NDOPS_OP(realdiv)
    .doc("x / y in floating point, for integers too.")
    .aliases({"RealDiv"})
    .with(binary_op)
    .composite([](const NDArray& x, const NDArray& y) { return (is_floating(y.dtype()) ? x : as_floating(x)) / y; });

NDOPS_OP(floormod)
    .doc("The same as mod.")
    .aliases({"FloorMod"})
    .with(binary_op)
    .composite([](const NDArray& x, const NDArray& y) { return mod(x, y); });

NDOPS_OP(reversesubtract)
    .doc("y - x.")
    .aliases({"RSub", "ReverseSubtract", "rsub_scalar"})
    .with(binary_op)
    .composite([](const NDArray& x, const NDArray& y) { return y - x; });

NDOPS_OP(reversedivide)
    .doc("y / x.")
    .aliases({"RDiv", "ReverseDivide", "rdiv_scalar"})
    .input("x")
    .input("y")
    .composite([](const NDArray& x, const NDArray& y) { return y / x; })
    .sample("[2,3]:0.3..2 [3]");

NDOPS_OP(squaredsubtract)
    .doc("(x - y) squared.")
    .aliases({"squareddifference", "SquaredSubtract", "SquaredReverseSubtract"})
    .with(binary_op)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& y) { return square(x - y); });

/// A bound in x's type and shape. An integer that the type can't hold saturates, as a float does, and doesn't wrap.
NDArray bound_for(const NDArray& x, const NDArray& given) {
  const NDArray bound = given.size() == 1 ? reshaped(given, {}) : given;
  NDArray converted = bound.as_type(x.dtype());
  if (is_integer(x.dtype()) && is_integer(bound.dtype()) && bound.dtype() != x.dtype()) {
    converted = where(converted == bound, converted, bound.as_type(kFloat64).as_type(x.dtype()));
  }
  return broadcast(converted, x.shape());
}

NDOPS_OP(clipbyvalue)
    .doc("x, limited to the interval from min to max. The gradient passes at the ends too.")
    .aliases({"ClipByValue"})
    .input("x", kNumeric)
    .float_operand("min")
    .float_operand("max")
    .composite([](const NDArray& x, const NDArray& min, const NDArray& max) {
      const NDArray least = bound_for(x, min);
      const NDArray most = bound_for(x, max);
      const NDArray raised = where(x < least, least, x);
      return where(raised > most, most, raised);
    })
    .sample("[3,4] t=-1,0.5")
    .sample("[3,4] []=-1 []=1");

NDOPS_OP(fmod)
    .doc("The remainder of truncatediv, which has the sign of x. Integers give 0 when divided by 0.")
    .aliases({"FMod", "TruncateMod", "truncatemod", "fmod_scalar"})
    .with(binary_op)
    .elementwise(ResultType::kPromoted)
    .derivative(remainder_gradients);

NDOPS_OP(remainder)
    .doc(
        "x less the nearest multiple of y, the even one in a tie, as in IEEE 754. NumPy's remainder is mod. Integers "
        "give 0 when divided by 0, and unsigned ones wrap.")
    .aliases({"Remainder", "remainder_scalar"})
    .input("x")
    .input("y")
    .elementwise(ResultType::kPromoted)
    .derivative(remainder_gradients)
    .sample("[2,3]=3.2,6.3,7.1,9.2,13.3,0.2 [2,1]=3.1,4.1")
    .sample("[3]=-7.3,6.8,-1.1 []=-3.3");

NDOPS_OP(truncatediv)
    .doc("x / y rounded towards zero. Integers give 0 when divided by 0.")
    .aliases({"TruncateDiv"})
    .with(binary_op)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& y) { return trunc(x / y); })
    .derivative([] { return Arrays(); });

NDOPS_OP(reversemod)
    .doc("mod(y, x).")
    .aliases({"ReverseMod"})
    .input("x")
    .input("y")
    .composite([](const NDArray& x, const NDArray& y) { return mod(y, x); })
    .sample("[3]:0.3..1.7 [2,3]");

NDOPS_OP(divide_no_nan)
    .doc("x / y, but 0 where y is 0. The gradients are 0 there too.")
    .aliases({"DivideNoNan", "SafeDivide"})
    .with(binary_op)
    .composite([](const NDArray& x, const NDArray& y) {
      const NDArray is_zero = y == false;
      return where(is_zero, false, x / where(is_zero, true, y));
    });

NDOPS_OP(axpy)
    .doc("alpha * x + y.")
    .aliases({"Axpy"})
    .input("x", kFloating)
    .input("y", kFloating)
    .float_operand("alpha", 1)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& y, const NDArray& alpha) {
      return (operand_as(alpha, promote(x.dtype(), y.dtype())) * x) + y;
    })
    .sample("[2,3] [2,3] t=1.5")
    .sample("[2,3] [3] []");

}  // namespace

NDArray add(const Operand& x, const Operand& y) { return call_arithmetic(add_op, x, y); }
NDArray subtract(const Operand& x, const Operand& y) { return call_arithmetic(subtract_op, x, y); }
NDArray multiply(const Operand& x, const Operand& y) { return call_arithmetic(multiply_op, x, y); }
NDArray divide(const Operand& x, const Operand& y) { return call_arithmetic(divide_op, x, y); }
NDArray floordiv(const Operand& x, const Operand& y) { return call_arithmetic(floordiv_op, x, y); }
NDArray mod(const Operand& x, const Operand& y) { return call_arithmetic(mod_op, x, y); }
NDArray pow(const Operand& x, const Operand& y) { return call_arithmetic(Pow_op, x, y); }
NDArray maximum(const Operand& x, const Operand& y) { return call_arithmetic(maximum_op, x, y); }
NDArray minimum(const Operand& x, const Operand& y) { return call_arithmetic(minimum_op, x, y); }

NDArray clipbyvalue(const NDArray& x, double least, double most) {
  return clipbyvalue_op({x, NDArray::scalar(least), NDArray::scalar(most)});
}

const NDArray& operator+=(const NDArray& x, const Operand& y) { return call_in_place(add_op, x, y); }
const NDArray& operator-=(const NDArray& x, const Operand& y) { return call_in_place(subtract_op, x, y); }
const NDArray& operator*=(const NDArray& x, const Operand& y) { return call_in_place(multiply_op, x, y); }
const NDArray& operator/=(const NDArray& x, const Operand& y) { return call_in_place(divide_op, x, y); }

NDArray fmod(const Operand& x, const Operand& y) { return call_arithmetic(fmod_op, x, y); }
NDArray divide_no_nan(const NDArray& x, const NDArray& y) { return divide_no_nan_op({x, y}); }

}  // namespace ndops
