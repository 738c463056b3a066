// Arithmetic, comparisons, logic, bits, activations and conversions.

#include "graph/onnx/operator.h"
#include "graph/onnx/operators/numbers.h"
#include "ndops/ops/math.h"
#include "ops/primitives.h"
#include "ops/tape.h"

namespace ndops::onnx {
namespace {

using Unary = NDArray (*)(const NDArray&);
using Binary = NDArray (*)(const Operand&, const Operand&);

Lowering unary(Unary function) {
  return [function](const Node& node) { return function(node[0]); };
}

/// Erf took integers at first.
Lowering real(Unary function) {
  return [function](const Node& node) { return function(as_reals(node[0])).as_type(node[0].dtype()); };
}

Lowering formula(NDArray (*function)(const Node&, const NDArray&)) {
  return [function](const Node& node) { return function(node, as_working_reals(node[0])).as_type(node[0].dtype()); };
}

NDArray combined(const Node& node, Binary function) {
  require_one_type(node.inputs());
  return function(node[0], node[1]);
}

Lowering binary(Binary function) {
  return [function](const Node& node) { return combined(node, function); };
}

Lowering logical(NDArray (*function)(const NDArray&, const NDArray&)) {
  return [function](const Node& node) { return function(node[0], node[1]); };
}

NDArray folded(const Node& node, NDArray first, Binary function) {
  const ArraySpan operands = node.inputs();
  require_one_type(operands);
  for (std::size_t k = 1; k < operands.size(); ++k) first = function(first, node[k]);
  return first;
}

NDArray lower_sum(const Node& node) {
  const bool has_steps = is_half(node[0].dtype()) && node.inputs().size() > 2;
  return folded(node, has_steps ? as_working_reals(node[0]) : node[0], add).as_type(node[0].dtype());
}

NDArray lower_pow(const Node& node) {
  const NDArray& x = node[0];
  const NDArray& y = node[1];
  // Exported norms and GELUs square and cube like this, and a general power is many times slower than a product.
  if (!y.is_traced() && !Tape::has_marks(y) && y.size() == 1 && y.rank() <= x.rank()) {
    const auto exponent = y.item<double>();
    if (exponent == 1) return x;
    if (exponent == 2) return square(x);
    if (exponent == 3) return (square(is_half(x.dtype()) ? as_working_reals(x) : x) * x).as_type(x.dtype());
  }
  DataType working = promote(x.dtype(), y.dtype());
  if (is_floating(x.dtype()) != is_floating(y.dtype())) working = kFloat64;
  if (is_integer(x.dtype()) && is_integer(y.dtype()) && !is_integer(working)) working = kInt64;
  return pow(x.as_type(working), y.as_type(working)).as_type(x.dtype());
}

NDArray lower_clip(const Node& node) {
  require_one_type(node.inputs());
  NDArray x = node[0];
  const auto limit = [&](const char* name, std::size_t position, Binary function) {
    if (node.has(name)) x = function(x, NDArray::scalar(node.real(name), x.dtype()));
    if (node.has_input(position)) x = function(x, operand_as(node[position], x.dtype()));
  };
  limit("min", 1, maximum);
  limit("max", 2, minimum);
  return x;
}

NDArray lower_is_inf(const Node& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  if (negative != positive) return node[0] == (positive ? kInfinity : -kInfinity);
  return positive ? is_inf(node[0]) : constant_view(false, kBool, node[0].shape());
}

NDArray lower_where(const Node& node) {
  require_one_type({node[1], node[2]});
  return where(node[0], node[1], node[2]);
}

NDArray lower_prelu(const Node& node) {
  require_one_type(node.inputs());
  const NDArray& x = node[0];
  return where(x < 0, x * broadcast(node[1], x.shape()), x);
}

NDArray scaled_elu(const Node& node, const NDArray& x) {
  return node.real("gamma", 1.0507009873554805F) * elu(x, node.real("alpha", 1.6732632423543772F));
}

NDArray continuous_elu(const Node& node, const NDArray& x) {
  const double alpha = node.real("alpha", 1);
  // The branch that isn't taken must stay finite, or its zero gradient would become NaN.
  const NDArray positive = x > 0;
  return where(positive, x, alpha * expm1(where(positive, 0, x) / alpha));
}

NDArray ramp(const NDArray& x, double slope, double offset) { return minimum(maximum((slope * x) + offset, 0), 1); }

NDArray hard_sigmoid(const Node& node, const NDArray& x) {
  return ramp(x, node.real("alpha", 0.2F), node.real("beta", 0.5));
}

NDArray hard_swish(const Node& /*node*/, const NDArray& x) { return x * ramp(x, 1.0 / 6, 0.5); }

NDArray swish(const Node& node, const NDArray& x) {
  const double alpha = node.real("alpha", 1);
  return alpha == 1 ? silu(x) : x * sigmoid(alpha * x);
}

NDArray shrink(const Node& node, const NDArray& x) {
  const double threshold = node.real("lambd", 0.5);
  const double bias = node.real("bias", 0);
  return where(x < -threshold, x + bias, where(x > threshold, x - bias, 0));
}

NDArray lower_gelu(const Node& node) {
  return gelu(node[0], node.string("approximate", "none") == "tanh" ? GeluForm::kTanh : GeluForm::kExact);
}

NDArray lower_bit_cast(const Node& node) {
  const NDArray& x = node[0];
  const DataType to = node.type("to");
  require(size_of(to) == size_of(x.dtype()), x.dtype(), " and ", to, " differ in width");
  return to == kBool || to == x.dtype() ? x.as_type(to) : bitcast(x, to);
}

[[maybe_unused]] const bool kIsDeclared = declare({
    {"Abs", 6, "", unary(abs)},
    {"Neg", 6, "", unary(neg)},
    {"Sign", 9, "", unary(sign)},
    {"Floor", 6, "", unary(floor)},
    {"Ceil", 6, "", unary(ceil)},
    {"Round", 11, "", unary(rint)},
    {"Reciprocal", 6, "", real(reciprocal)},
    {"Sqrt", 6, "", real(sqrt)},
    {"Exp", 6, "", real(exp)},
    {"Log", 6, "", real(log)},
    {"Erf", 9, "", real(erf)},
    {"Sin", 7, "", real(sin)},
    {"Cos", 7, "", real(cos)},
    {"Tan", 7, "", real(tan)},
    {"Asin", 7, "", real(asin)},
    {"Acos", 7, "", real(acos)},
    {"Atan", 7, "", real(atan)},
    {"Sinh", 9, "", real(sinh)},
    {"Cosh", 9, "", real(cosh)},
    {"Tanh", 6, "", real(tanh)},
    {"Asinh", 9, "", real(asinh)},
    {"Acosh", 9, "", real(acosh)},
    {"Atanh", 9, "", real(atanh)},

    {"Add", 7, "", binary(add)},
    {"Sub", 7, "", binary(subtract)},
    {"Mul", 7, "", binary(multiply)},
    {"Div", 7, "", binary(divide)},
    {"Mod", 10, "fmod:i", [](const Node& node) { return combined(node, node.flag("fmod") ? fmod : mod); }},
    {"Pow", 7, "", lower_pow},
    {"Max", 6, "", [](const Node& node) { return folded(node, node[0], maximum); }},
    {"Min", 6, "", [](const Node& node) { return folded(node, node[0], minimum); }},
    {"Sum", 6, "", lower_sum},
    {"Mean", 6, "",
     formula([](const Node& node, const NDArray& x) { return folded(node, x, add) / node.inputs().size(); })},
    {"Clip", 6, "min:f max:f", lower_clip},

    {"Equal", 7, "", binary(equals)},
    {"Less", 7, "", binary(less)},
    {"Greater", 7, "", binary(greater)},
    {"LessOrEqual", 12, "", binary(less_equal)},
    {"GreaterOrEqual", 12, "", binary(greater_equal)},
    {"IsNaN", 9, "", unary(is_nan)},
    {"IsInf", 10, "detect_negative:i detect_positive:i", lower_is_inf},
    {"Not", 1, "", unary(boolean_not)},
    {"And", 7, "", logical(boolean_and)},
    {"Or", 7, "", logical(boolean_or)},
    {"Xor", 7, "", logical(boolean_xor)},
    {"Where", 9, "", lower_where},

    {"BitwiseNot", 18, "", unary(toggle_bits)},
    {"BitwiseAnd", 18, "", binary(bitwise_and)},
    {"BitwiseOr", 18, "", binary(bitwise_or)},
    {"BitwiseXor", 18, "", binary(bitwise_xor)},
    {"BitShift", 11, "direction:s=LEFT|RIGHT",
     [](const Node& node) { return combined(node, node.string("direction") == "LEFT" ? shift_bits : rshift_bits); }},

    {"Relu", 6, "", [](const Node& node) { return relu(node[0]); }},
    {"LeakyRelu", 6, "alpha:f", [](const Node& node) { return lrelu(node[0], node.real("alpha", 0.01F)); }},
    {"PRelu", 7, "", lower_prelu},
    {"ThresholdedRelu", 10, "alpha:f",
     formula([](const Node& node, const NDArray& x) { return where(x > node.real("alpha", 1), x, 0); })},
    {"Elu", 6, "alpha:f", [](const Node& node) { return elu(node[0], node.real("alpha", 1)); }},
    {"Selu", 6, "alpha:f gamma:f", formula(scaled_elu)},
    {"Celu", 12, "alpha:f", formula(continuous_elu)},
    {"Gelu", 20, "approximate:s=none|tanh", lower_gelu},
    {"Sigmoid", 6, "", real(sigmoid)},
    {"HardSigmoid", 6, "alpha:f beta:f", formula(hard_sigmoid)},
    {"Swish", 24, "alpha:f", formula(swish)},
    {"HardSwish", 14, "", formula(hard_swish)},
    {"Mish", 18, "", unary(mish)},
    {"Softplus", 1, "", unary(softplus)},
    {"Softsign", 1, "", unary(softsign)},
    {"Shrink", 9, "bias:f lambd:f", formula(shrink)},

    // `saturate` and `round_mode` concern only the 8-bit floats.
    {"Cast", 6, "to:d saturate:i round_mode:s", [](const Node& node) { return node[0].as_type(node.type("to")); }},
    {"CastLike", 15, "saturate:i round_mode:s", [](const Node& node) { return node[0].as_type(node[1].dtype()); }},
    {"BitCast", 26, "to:d", lower_bit_cast},
});

}  // namespace
}  // namespace ndops::onnx
