#include <numbers>

#include "ndops/ops/math.h"
#include "ops/built_in_ops.h"
#include "ops/operands.h"
#include "ops/primitives.h"
#include "ops/special_function.h"

namespace ndops {
namespace {

using special::Function;
using special::Orders;

NDArray special_function(Function function, const NDArray& a, const NDArray& x, const NDArray& b, Orders orders);

ArraySpec special_spec(const NDArray& a, const NDArray& x, const NDArray& b, Function function, int order_a,
                       int order_b) {
  const bool is_beta = function == Function::kLowerBeta || function == Function::kBetaDensity;
  require(b.defined() == is_beta, "input 'b' must be given for the beta functions, and only for them");
  require(a.spec() == x.spec(), "a is ", a.spec(), " but x is ", x.spec());
  if (is_beta) require(b.spec() == x.spec(), "b is ", b.spec(), " but x is ", x.spec());
  require(is_beta || order_b == 0, "order_b must be 0 for a function without b, not ", order_b);
  require(function != Function::kPolygamma || order_a == 0, "order_a must be 0 for polygamma, not ", order_a);
  return x.spec();
}

/// Where a function's derivative by x is a multiple of itself, Leibniz's rule carries that over to its derivatives
/// by the parameters.
NDArray slope_by_x(const NDArray& out, Function function, const NDArray& a, const NDArray& x, const NDArray& b,
                   Orders orders) {
  const auto lowered = [&](const NDArray& at, int by_a, int by_b) {
    const int order = by_a != 0 ? orders.a : orders.b;
    return order == 0 ? zeros_view(x)
                      : order * special_function(function, at, x, b, {orders.a - by_a, orders.b - by_b});
  };
  switch (function) {
    case Function::kPolygamma:
      return special_function(function, where(a < 0, a, a + 1), x, b, orders);
    case Function::kZeta:
      return -((a * special_function(function, a + 1, x, b, orders)) + lowered(a + 1, 1, 0));
    case Function::kLowerGamma:
      return special_function(Function::kGammaDensity, a, x, b, orders);
    case Function::kUpperGamma:
      return -special_function(Function::kGammaDensity, a, x, b, orders);
    case Function::kLowerBeta:
      return special_function(Function::kBetaDensity, a, x, b, orders);
    case Function::kGammaDensity:
      return ((((a - 1) * out) + lowered(a, 1, 0)) / x) - out;
    default:
      return ((((a - 1) * out) + lowered(a, 1, 0)) / x) - ((((b - 1) * out) + lowered(a, 0, 1)) / (1 - x));
  }
}

NDOPS_OP(special_function)
    .doc(
        "polygamma(a, x), zeta(a, x), or a tail or the density at x of the gamma distribution with shape a or the beta "
        "distribution with shapes a and b; differentiated order_a times by a and order_b times by b. The arrays have "
        "one type and shape, and the work is done in float64.")
    .input("a", kFloating)
    .input("x", kFloating)
    .optional_input("b", kFloating)
    .choice_arg("function",
                {"polygamma", "zeta", "lower_gamma", "upper_gamma", "gamma_density", "lower_beta", "beta_density"})
    .int_arg("order_a", 0)
    .within(0, special::kMostOrder)
    .int_arg("order_b", 0)
    .within(0, special::kMostOrder)
    .shapes(special_spec)
    .derivative([](const Backward& d, const NDArray& a, const NDArray& x, const NDArray& b, Function function,
                   int order_a, int order_b) {
      Arrays gradients{{}, d.grad * slope_by_x(d.out, function, a, x, b, {order_a, order_b}), {}};
      if (function != Function::kPolygamma)
        gradients[0] = d.grad * special_function(function, a, x, b, {order_a + 1, order_b});
      if (b.defined()) gradients[2] = d.grad * special_function(function, a, x, b, {order_a, order_b + 1});
      return gradients;
    })
    .sample("[2]=0.5,1.5 [2]:1..3 i=0")
    .sample("[]:2..4 []:1..3 i=1,1")
    .sample("[]:1..4 []:1..3 i=3,1")
    .sample("[]:1..4 []:1..3 i=4,1")
    .sample("[]:1..4 []:0.2..0.8 []:1..3 i=5,0,1")
    .sample("[]:1..4 []:0.2..0.8 []:1..3 i=6,1,1");

NDArray special_function(Function function, const NDArray& a, const NDArray& x, const NDArray& b, Orders orders) {
  return special_function_op({a, x, b}, {function, orders.a, orders.b});
}

/// The function on operands of any types, which broadcast.
NDArray on_operands(Function function, const NDArray& a, const NDArray& x, const NDArray& b = {}) {
  const NDArray& last = b.defined() ? b : x;
  const DataType common = promote(promote(a.dtype(), x.dtype()), last.dtype());
  const Dims shape = broadcast_shapes(broadcast_shapes(a.shape(), x.shape()), last.shape());
  const auto conformed = [&](const NDArray& operand) {
    return operand.defined() ? broadcast(operand.as_type(is_floating(common) ? common : kFloat32), shape) : operand;
  };
  return special_function(function, conformed(a), conformed(x), conformed(b), {});
}

void error_function(OpBuilder& op) { op.with(real_function).sample("[2,3]"); }
NDArray slope_of_erf(const NDArray& x) { return 2 * std::numbers::inv_sqrtpi * exp(-square(x)); }

NDOPS_OP(erf)
    .doc("The error function: the integral of 2 / sqrt(pi) * exp(-t * t) from 0 to x.")
    .aliases({"Erf"})
    .with(error_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad * slope_of_erf(x); });

NDOPS_OP(erfc)
    .doc("1 - erf(x), accurate where it is small.")
    .aliases({"Erfc"})
    .with(error_function)
    .derivative([](const Backward& d, const NDArray& x) { return -(d.grad * slope_of_erf(x)); });

NDOPS_OP(lgamma)
    .doc("The logarithm of the gamma function's magnitude; infinite at 0 and the negative whole numbers.")
    .input("x")
    .elementwise(ResultType::kReal)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad * digamma(x); })
    .sample("[4]:0.4..5")
    .sample("[]=-2.4");

NDOPS_OP(digamma)
    .doc("The derivative of lgamma. It is -infinity at 0, and NaN at the negative whole numbers.")
    .input("x")
    .composite([](const NDArray& x) { return polygamma(NDArray::scalar(0, x.dtype()), x); })
    .sample("[4]:0.4..5")
    .sample("[]=-2.4");

NDOPS_OP(polygamma)
    .doc("The n-th derivative of digamma at x. n is rounded down, and gives NaN if it is negative.")
    .aliases({"PolyGamma", "polyGamma"})
    .input("n")
    .input("x")
    .in_float32()
    .composite([](const NDArray& n, const NDArray& x) { return on_operands(Function::kPolygamma, n, x); })
    .sample("int32[3]=0,1,2 [3]:1..4")
    .sample("[]=1.5 []=-0.6");

NDOPS_OP(zeta)
    .doc(
        "The Hurwitz zeta function: the sum of (q + k) to the power -x over k = 0, 1, ... It is NaN for x < 1, and "
        "for a negative q unless x is a whole number.")
    .aliases({"Zeta"})
    .input("x")
    .input("q")
    .in_float32()
    .composite([](const NDArray& x, const NDArray& q) { return on_operands(Function::kZeta, x, q); })
    .sample("[3]:2..5 [3]:1..3");

void incomplete_gamma(OpBuilder& op) { op.input("a").input("x").in_float32().sample("[3]:0.5..5 [3]:0.5..5"); }

NDOPS_OP(igamma)
    .doc(
        "The regularised lower incomplete gamma function: the integral of t^(a - 1) * exp(-t) / gamma(a) from 0 to x. "
        "It is NaN if a or x is negative.")
    .aliases({"IGamma"})
    .with(incomplete_gamma)
    .composite([](const NDArray& a, const NDArray& x) { return on_operands(Function::kLowerGamma, a, x); });

NDOPS_OP(igammac)
    .doc("1 - igamma(a, x), accurate where it is small.")
    .aliases({"IGammac"})
    .with(incomplete_gamma)
    .composite([](const NDArray& a, const NDArray& x) { return on_operands(Function::kUpperGamma, a, x); });

NDOPS_OP(betainc)
    .doc(
        "The regularised incomplete beta function: the integral of t^(a - 1) * (1 - t)^(b - 1) / beta(a, b) from 0 to "
        "x. It is NaN unless a and b are positive and x is between 0 and 1.")
    .aliases({"BetaInc", "betaInc"})
    .input("a")
    .input("b")
    .input("x")
    .in_float32()
    .composite([](const NDArray& a, const NDArray& b, const NDArray& x) {
      return on_operands(Function::kLowerBeta, a, x, b);
    })
    .sample("[3]:0.5..4 []:0.5..4 [3]:0.1..0.9");

}  // namespace

NDArray erf(const NDArray& x) { return erf_op({&x, 1}); }
NDArray erfc(const NDArray& x) { return erfc_op({&x, 1}); }
NDArray lgamma(const NDArray& x) { return lgamma_op({&x, 1}); }
NDArray digamma(const NDArray& x) { return digamma_op({&x, 1}); }
NDArray polygamma(const NDArray& n, const NDArray& x) { return polygamma_op({n, x}); }
NDArray zeta(const NDArray& x, const NDArray& q) { return zeta_op({x, q}); }
NDArray igamma(const NDArray& a, const NDArray& x) { return igamma_op({a, x}); }
NDArray igammac(const NDArray& a, const NDArray& x) { return igammac_op({a, x}); }
NDArray betainc(const NDArray& a, const NDArray& b, const NDArray& x) { return betainc_op({a, b, x}); }

}  // namespace ndops
