// The functions of libnd4j's numbered tables that have no modern counterpart, and its stand-alone derivatives.

#include <cmath>
#include <numbers>

#include "ndops/ops/math.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/operands.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

void of_numbers(OpBuilder& op) { op.input("x", kNumeric).in_float32().sample("[2,3]"); }
void of_reals(OpBuilder& op) { op.input("x", kFloating).in_float32(); }
void of_two_reals(OpBuilder& op) { op.input("x", kFloating).input("y", kFloating).in_float32(); }

/// |x| in a type that holds it, which a signed type doesn't for its least value.
NDArray magnitude(const NDArray& x) {
  if (is_floating(x.dtype())) return abs(x);
  return x.dtype() == kUInt64 ? x : abs(x.as_type(kInt64)).as_type(kUInt64);
}

NDArray relative_error(const NDArray& x, const NDArray& y) { return divide_no_nan(abs(x - y), abs(x) + abs(y)); }
NDArray as_number(const NDArray& flags, const NDArray& x, const NDArray& y) {
  return flags.as_type(promote(x.dtype(), y.dtype()));
}

NDOPS_OP(oneminus).doc("1 - x.").aliases({"OneMinus"}).with(of_numbers).composite([](const NDArray& x) {
  return 1 - x;
});

NDOPS_OP(timesoneminus)
    .doc("x * (1 - x).")
    .aliases({"TimesOneMinus", "SpecialDerivative"})
    .input("x", kNumeric)
    .in_float32()
    .composite([](const NDArray& x) { return x * (1 - x); })
    .sample("[2,3]:0..1.5");

NDOPS_OP(set_to_one)
    .doc("The same as ones_as.")
    .aliases({"Ones"})
    .input("x")
    .not_differentiable()
    .composite([](const NDArray& x) { return ones_as(x); })
    .sample("[2,3]");

NDOPS_OP(affine)
    .doc("scale * x + offset.")
    .aliases({"Affine"})
    .with(of_reals)
    .float_arg("scale", 1)
    .float_arg("offset", 0)
    .composite([](const NDArray& x, double scale, double offset) { return (scale * x) + offset; })
    .sample("[2,3] t=1.5,-1");

NDOPS_OP(scaled_tanh)
    .doc("alpha * tanh(beta * x).")
    .aliases({"ScaledTanh"})
    .with(of_reals)
    .float_arg("alpha", 1)
    .float_arg("beta", 1)
    .composite([](const NDArray& x, double alpha, double beta) { return alpha * tanh(beta * x); })
    .sample("[2,3] t=1.5,0.5");

NDOPS_OP(stabilize)
    .doc("x, limited so that |k * x| is at most 3.79297773665.")
    .aliases({"Stabilize"})
    .with(of_reals)
    .float_arg("k", 1)
    .composite([](const NDArray& x, double k) {
      const double limit = 3.79297773665 / std::abs(k);
      return clipbyvalue(x, -limit, limit);
    })
    .sample("[2,3] t=4");

NDOPS_OP(stabilize_fp16)
    .doc("x where it is positive, and the smallest normal float16, 2^-14, elsewhere.")
    .aliases({"StabilizeFP16"})
    .with(of_reals)
    .composite([](const NDArray& x) { return where(x <= 0, 0x1p-14, x); })
    .sample("[2,3]");

NDOPS_OP(setrange)
    .doc(
        "x where it is between min and max. Elsewhere floor(x * (max - min)) + min, with sigmoid(x) for x if the range "
        "is from 0 to 1. This is ND4J's formula; to limit x, use clipbyvalue.")
    .aliases({"SetRange"})
    .with(of_reals)
    .float_arg("min", 0)
    .float_arg("max", 1)
    .composite([](const NDArray& x, double min, double max) {
      const NDArray unit = min == 0 && max == 1 ? sigmoid(x) : x;
      return where(x >= min && x <= max, x, floor(unit * (max - min)) + min);
    })
    .sample("[2,3]")
    .sample("[2,3] t=-1,1");

NDOPS_OP(step)
    .doc("1 where x is above the cutoff and 0 elsewhere, in x's type.")
    .aliases({"Step"})
    .input("x", kNumeric)
    .float_arg("cutoff", 0)
    .or_input()
    .not_differentiable()
    .composite([](const NDArray& x, double cutoff) { return (x > cutoff).as_type(x.dtype()); })
    .sample("[2,3]")
    .sample("[2,3] []=1");

NDOPS_OP(log_x)
    .doc("The logarithm of x to a base.")
    .aliases({"LogX"})
    .input("x", kFloating)
    .float_operand("base")
    .in_float32()
    .composite([](const NDArray& x, const NDArray& base) { return log(x) / log(operand_as(base, x.dtype())); })
    .sample("[2,3]:0.3..9 t=2")
    .sample("[3]:0.3..9 []=10");

NDOPS_OP(lstm_clip)
    .doc("x, limited to the interval from -limit to limit.")
    .aliases({"LstmClip"})
    .input("x", kFloating)
    .float_operand("limit")
    .composite([](const NDArray& x, const NDArray& limit) {
      const NDArray most = operand_as(limit, x.dtype());
      return where(x > most, most, where(x < -most, -most, x));
    })
    .sample("[2,3] t=1")
    .sample("[2,3] []=1");

NDOPS_OP(smooth_binary_labels)
    .doc("labels * (1 - smoothing) + smoothing / 2.")
    .aliases({"SXELogitsSmoother"})
    .input("labels", kFloating)
    .float_operand("smoothing")
    .in_float32()
    .composite([](const NDArray& labels, const NDArray& smoothing) {
      return labels + (operand_as(smoothing, labels.dtype()) * (0.5 - labels));
    })
    .sample("[2,3]:0..1 t=0.1")
    .sample("[3]:0..1 []=0.2");

NDOPS_OP(replace_nans)
    .doc("x, with the replacement where it is NaN. The replacement broadcasts, and takes x's type.")
    .aliases({"ReplaceNans"})
    .input("x")
    .float_operand("replacement", 0)
    .composite([](const NDArray& x, const NDArray& replacement) {
      return where(is_nan(x), replacement.as_type(x.dtype()), x);
    })
    .sample("[3]=1,nan,2 t=5")
    .sample("[2,3] [3]");

NDOPS_OP(reversepow)
    .doc("y to the power x.")
    .aliases({"ReversePow"})
    .input("x")
    .input("y")
    .composite([](const NDArray& x, const NDArray& y) { return pow(y, x); })
    .sample("[3] [2,3]:0.3..3");

NDOPS_OP(amax_pairwise)
    .doc("Whichever of x and y has the larger magnitude; y in a tie, and NaN if either is.")
    .aliases({"AMaxPairwise"})
    .with(binary_op)
    .composite([](const NDArray& x, const NDArray& y) {
      return where(magnitude(x) > magnitude(y) || is_nan(x), x, y);
    });

NDOPS_OP(amin_pairwise)
    .doc("Whichever of x and y has the smaller magnitude; y in a tie, and NaN if either is.")
    .aliases({"AMinPairwise"})
    .with(binary_op)
    .composite([](const NDArray& x, const NDArray& y) {
      return where(magnitude(x) < magnitude(y) || is_nan(x), x, y);
    });

NDOPS_OP(relative_error)
    .doc("|x - y| / (|x| + |y|), and 0 where both are 0.")
    .aliases({"RelativeError"})
    .with(of_two_reals)
    .composite(relative_error)
    .sample("[2,3] [3]");

NDOPS_OP(binary_relative_error)
    .doc("1 where relative_error(x, y) is above the threshold, and 0 elsewhere.")
    .aliases({"BinaryRelativeError"})
    .with(of_two_reals)
    .float_arg("threshold", 0)
    .not_differentiable()
    .composite([](const NDArray& x, const NDArray& y, double threshold) {
      return as_number(relative_error(x, y) > threshold, x, y);
    })
    .sample("[2,3] [3] t=0.5");

NDOPS_OP(binary_minimal_relative_error)
    .doc("1 where relative_error(x, y) is above one threshold and |x - y| is at least the other, and 0 elsewhere.")
    .aliases({"BinaryMinimumAbsoluteRelativeError", "BinaryMinimalRelativeError"})
    .with(of_two_reals)
    .float_arg("relative_threshold", 0)
    .float_arg("absolute_threshold", 0)
    .not_differentiable()
    .composite([](const NDArray& x, const NDArray& y, double relative, double absolute) {
      return as_number(relative_error(x, y) > relative && abs(x - y) >= absolute, x, y);
    })
    .sample("[2,3] [3] t=0.5,1");

void poisson(OpBuilder& op) {
  op.input("targets", kFloating).input("log_rates", kFloating).in_float32().sample("[2,3]:1.2..5 [3]");
}

NDOPS_OP(poisson_nll)
    .doc("exp(log_rates) - targets * log_rates: the Poisson negative log-likelihood without its term log(targets!).")
    .aliases({"LogPoissonLoss"})
    .with(poisson)
    .composite([](const NDArray& targets, const NDArray& log_rates) { return exp(log_rates) - (targets * log_rates); });

NDOPS_OP(poisson_nll_full)
    .doc("poisson_nll plus Stirling's approximation of log(targets!), or plus 0 where a target is 0.")
    .aliases({"LogPoissonLossFull"})
    .with(poisson)
    .composite([](const NDArray& targets, const NDArray& log_rates) {
      const NDArray is_zero = targets == 0;
      const NDArray n = where(is_zero, 1, targets);
      const NDArray stirling = ((n + 0.5) * log(n)) - n + (std::log(2 * std::numbers::pi) / 2);
      return poisson_nll_op({targets, log_rates}) + where(is_zero, 0, stirling);
    });

/// The slope at x of an elementwise op, by its first input.
NDArray slope_of(const char* op, ArraySpan inputs, const Args& args = {}) {
  Arrays arrays(inputs);
  arrays.push_back(NDArray::scalar(1, inputs[0].dtype()));
  return find_op(text(op, "_bp")).call(arrays, args)[0];
}

/// `name` is the derivative of `forward`, with the same arguments.
#define NDOPS_DERIVATIVE(name, forward, ...)      \
  NDOPS_OP(name)                                  \
      .doc("The derivative of " forward " at x.") \
      .aliases({__VA_ARGS__})                     \
      .input("x", kFloating)                      \
      .composite([](const Call& call) { return slope_of(forward, call.inputs, call.args); })

NDOPS_DERIVATIVE(acosh_derivative, "acosh", "ACoshDerivative").sample("[3]:1.2..4");
NDOPS_DERIVATIVE(asinh_derivative, "asinh", "ASinhDerivative").sample("[3]");
NDOPS_DERIVATIVE(cube_derivative, "cube", "CubeDerivative", "cubederivative").sample("[3]");
NDOPS_DERIVATIVE(gelu_sigmoid_derivative, "gelu_sigmoid", "GELUDerivative", "_geluderivative").sample("[3]");
NDOPS_DERIVATIVE(gelu_tanh_derivative, "gelu_tanh", "PreciseGELUDerivative", "_precise_geluderivative").sample("[3]");
NDOPS_DERIVATIVE(hardsigmoid_derivative, "hardsigmoid", "HardSigmoidDerivative", "hard_sigmoidderivative")
    .sample("[4]:-5..5");
NDOPS_DERIVATIVE(hardtanh_derivative, "hardtanh", "HardTanhDerivative", "hardtanhderivative").sample("[4]");
NDOPS_DERIVATIVE(logsigmoid_derivative, "logsigmoid", "LogSigmoidDerivative").sample("[3]");
NDOPS_DERIVATIVE(mish_derivative, "mish", "MishDerivative", "_mishderivative").sample("[3]");
NDOPS_DERIVATIVE(rationaltanh_derivative, "rationaltanh", "RationalTanhDerivative", "rational_tanh_derivative")
    .sample("[3]");
NDOPS_DERIVATIVE(rectifiedtanh_derivative, "rectifiedtanh", "RectifiedTanhDerivative", "rectified_tanh_derivative")
    .sample("[3]");
NDOPS_DERIVATIVE(selu_derivative, "selu", "SELUDerivative", "seluderivative").sample("[3]");
NDOPS_DERIVATIVE(sigmoid_derivative, "sigmoid", "SigmoidDerivative", "_sigmoidderivative").sample("[3]");
NDOPS_DERIVATIVE(silu_derivative, "silu", "SwishDerivative", "_swishderivative").sample("[3]");
NDOPS_DERIVATIVE(sinh_derivative, "sinh", "SinhDerivative").sample("[3]");
NDOPS_DERIVATIVE(softsign_derivative, "softsign", "SoftSignDerivative", "softsignderivative").sample("[3]");
NDOPS_DERIVATIVE(tan_derivative, "tan", "TanDerivative", "tanderivative").sample("[3]:-1..1");
NDOPS_DERIVATIVE(tanh_derivative, "tanh", "TanhDerivative", "_tanhderivative").sample("[3]");
NDOPS_DERIVATIVE(elu_derivative, "elu", "ELUDerivative").float_arg("alpha", 1).or_input().sample("[3] []=0.5");
NDOPS_DERIVATIVE(lrelu_derivative, "lrelu", "LeakyRELUDerivative", "leakyreluderivative")
    .float_arg("alpha", 0.01)
    .or_input()
    .sample("[3] t=0.5");
NDOPS_DERIVATIVE(relu_derivative, "relu", "RELUDerivative").float_arg("cutoff", 0).or_input().sample("[4] []=1");
#undef NDOPS_DERIVATIVE

NDOPS_OP(pow_derivative)
    .doc("The derivative of x to the power y, by x.")
    .aliases({"PowDerivative", "_powderivative"})
    .input("x", kFloating)
    .input("y", kNumeric)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& y) {
      const NDArray base = broadcast(x.as_type(promote(x.dtype(), y.dtype())), broadcast_shapes(x.shape(), y.shape()));
      return slope_of("Pow", {base, y});
    })
    .sample("[3]:0.3..3 [2,1]");

}  // namespace
}  // namespace ndops
