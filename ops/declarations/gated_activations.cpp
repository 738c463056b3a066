// Smooth activations that are built on a sigmoid-shaped gate.

#include <numbers>

#include "ndops/ops/math.h"
#include "ops/built_in_ops.h"
#include "ops/functors.h"
#include "ops/operands.h"

namespace ndops {
namespace {

void one_pass(OpBuilder& op) { op.with(real_function).sample("[3,4]:-3..3"); }

/// The derivative of x * sigmoid(u), given u and x times the derivative of u.
NDArray slope_of_gated(const NDArray& u, const NDArray& stretched) {
  const NDArray gate = sigmoid(u);
  return gate * (1 + (stretched * (1 - gate)));
}

/// Halves would lose too much between the steps of these derivatives, and a cube would overflow.
NDArray widened(const NDArray& x) { return x.as_type(promote(x.dtype(), kFloat32)); }

NDOPS_OP(silu)
    .doc("x * sigmoid(x).")
    .aliases({"swish", "Swish"})
    .with(one_pass)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad * slope_of_gated(widened(x), x); });

NDOPS_OP(gelu_erf)
    .doc("x * (1 + erf(x / sqrt(2))) / 2, which is the exact form of gelu.")
    .with(one_pass)
    .derivative([](const Backward& d, const NDArray& input) {
      constexpr double kRootOfHalf = std::numbers::sqrt2 / 2;
      const NDArray u = widened(input) * -kRootOfHalf;
      return d.grad * ((0.5 * erfc(u)) - (std::numbers::inv_sqrtpi * u * exp(-square(u))));
    });

NDOPS_OP(gelu_tanh)
    .doc("x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2, which is the tanh form of gelu.")
    .aliases({"precise_gelu", "PreciseGELU"})
    .with(one_pass)
    .derivative([](const Backward& d, const NDArray& input) {
      const NDArray x = widened(input);
      const NDArray cubic = functors::kGeluCubic * square(x) * x;
      const NDArray u = (functors::kGeluLinear * x) + cubic;
      return d.grad * slope_of_gated(u, u + (2 * cubic));
    });

NDOPS_OP(gelu_sigmoid)
    .doc("x * sigmoid(1.702 * x), a rough form of gelu. It is what ND4J calls GELU.")
    .aliases({"GELU"})
    .input("x", kFloating)
    .in_float32()
    .composite([](const NDArray& x) { return silu(1.702 * x) / 1.702; })
    .sample("[3,4]");

NDOPS_OP(gelu)
    .doc(
        "x times the standard normal distribution function at x; see gelu_erf and gelu_tanh for the two forms. ND4J's "
        "op of this name is gelu_sigmoid.")
    .input("x", kFloating)
    .choice_arg("form", {"exact", "tanh"})
    .composite([](const NDArray& x, GeluForm form) {
      return (form == GeluForm::kExact ? gelu_erf_op : gelu_tanh_op)({x});
    })
    .sample("[3,4]")
    .sample("[3,4] i=1");

NDOPS_OP(mish)
    .doc("x * tanh(softplus(x)).")
    .aliases({"Mish"})
    .input("x", kFloating)
    .in_float32()
    .composite([](const NDArray& x) {
      // Down there the gate is 0, which -infinity would turn into NaN.
      return maximum(x, -1000) * tanh(softplus(x));
    })
    .sample("[3,4]");

NDOPS_OP(logsigmoid)
    .doc("log(sigmoid(x)), accurate at both ends.")
    .aliases({"LogSigmoid", "log_sigmoid"})
    .input("x", kFloating)
    .composite([](const NDArray& x) { return -softplus(-x); })
    .sample("[3,4]");

}  // namespace

NDArray gelu(const NDArray& x, GeluForm form) { return gelu_op({&x, 1}, {form}); }
NDArray silu(const NDArray& x) { return silu_op({&x, 1}); }
NDArray mish(const NDArray& x) { return mish_op({&x, 1}); }
NDArray logsigmoid(const NDArray& x) { return logsigmoid_op({&x, 1}); }

}  // namespace ndops
