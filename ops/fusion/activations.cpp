// Recognises activations. The gated ones are all x * (a + b * f(p(x))) for a polynomial p, so they are known by those
// numbers, in whatever order a model multiplies.

#include <cmath>
#include <numbers>

#include "ops/functors.h"
#include "ops/fusion/layers.h"

namespace ndops::fusion {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kDeepest = 6;

/// The coefficients, from the constant up.
using Cubic = std::array<double, 4>;

Cubic times(Cubic p, double factor) {
  for (double& coefficient : p) coefficient *= factor;
  return p;
}

std::optional<Cubic> times(const Cubic& p, const Cubic& q) {
  Cubic result = {};
  for (std::size_t i = 0; i < p.size(); ++i) {
    for (std::size_t j = 0; j < q.size(); ++j) {
      if (p[i] == 0 || q[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += p[i] * q[j];
    }
  }
  return result;
}

std::optional<Cubic> polynomial(const ListEditor& editor, int slot, int x, int depth = kDeepest) {
  if (slot == x) return Cubic{0, 1};
  if (const std::optional<double> number = editor.number(slot)) return Cubic{*number};
  const KnownOps& ops = known();
  const Step* const step = editor.maker(slot);
  if (step == nullptr || depth == 0 || editor.spec(slot) != editor.spec(x)) return std::nullopt;
  if (const auto scaled = editor.scaled(slot)) {
    const std::optional<Cubic> p = polynomial(editor, scaled->slot, x, depth - 1);
    return p ? std::optional(times(*p, scaled->number)) : std::nullopt;
  }
  if (const auto power = editor.with_number(slot, ops.pow)) {
    if (power->slot != x || (power->number != 2 && power->number != 3)) return std::nullopt;
    return power->number == 2 ? Cubic{0, 0, 1} : Cubic{0, 0, 0, 1};
  }
  if (step->op != ops.add && step->op != ops.multiply) return std::nullopt;
  std::optional<Cubic> p = polynomial(editor, step->inputs[0], x, depth - 1);
  const std::optional<Cubic> q = p ? polynomial(editor, step->inputs[1], x, depth - 1) : std::nullopt;
  if (!q) return std::nullopt;
  if (step->op == ops.multiply) return times(*p, *q);
  std::ranges::transform(*p, *q, p->begin(), std::plus());
  return p;
}

/// Whether the numbers differ by no more than rounding a formula's constants to that type explains.
bool agree(const Cubic& actual, const Cubic& expected, DataType dtype) {
  double tolerance = dtype == kFloat64 ? 0x1p-50 : 0x1p-21;
  if (is_half(dtype)) tolerance = dtype == kFloat16 ? 0x1p-10 : 0x1p-7;
  return std::ranges::equal(actual, expected,
                            [&](double a, double e) { return std::abs(a - e) <= tolerance * std::abs(e); });
}

/// `maximum` or `minimum` with a number, or the same as a comparison and a `blend`.
std::optional<Activated> as_bound(const ListEditor& editor, int slot) {
  const KnownOps& ops = known();
  const auto bounded = [](int x, double bound, bool is_lower) -> std::optional<Activated> {
    if (std::isnan(bound)) return std::nullopt;
    return Activated{x, {Activation::kClamp, is_lower ? bound : -kInfinity, is_lower ? kInfinity : bound}};
  };
  if (const auto raised = editor.with_number(slot, ops.maximum)) return bounded(raised->slot, raised->number, true);
  if (const auto lowered = editor.with_number(slot, ops.minimum)) return bounded(lowered->slot, lowered->number, false);
  const Step* const blend = editor.maker(slot, ops.blend);
  const Step* const less = blend != nullptr ? editor.maker(blend->inputs[0], ops.less) : nullptr;
  if (less == nullptr) return std::nullopt;
  const int x = blend->inputs[2];
  const bool is_lower = less->inputs[0] == x;
  const std::optional<double> bound = editor.number(blend->inputs[1]);
  if (!bound || (!is_lower && less->inputs[1] != x) || editor.number(less->inputs[is_lower ? 1 : 0]) != bound ||
      editor.spec(x) != editor.spec(slot)) {
    return std::nullopt;
  }
  return bounded(x, *bound, is_lower);
}

/// What factor * x * gate is, if anything.
Activation gated_by(const ListEditor& editor, int x, int gate, double factor) {
  const KnownOps& ops = known();
  double offset = 0;
  for (int depth = 0; depth < kDeepest; ++depth) {
    if (const auto scaled = editor.scaled(gate)) {
      factor *= scaled->number;
      gate = scaled->slot;
    } else if (const auto shifted = editor.with_number(gate, ops.add)) {
      offset += factor * shifted->number;
      gate = shifted->slot;
    }
  }
  const Step* const step = editor.maker(gate);
  if (step == nullptr || editor.spec(gate) != editor.spec(x)) return Activation::kNone;
  const auto are = [&](const Cubic& actual, const Cubic& expected) {
    return agree(actual, expected, editor.spec(x).dtype);
  };
  const auto is = [&](int slot, const Cubic& expected) {
    const std::optional<Cubic> p = polynomial(editor, slot, x);
    return p && are(*p, expected);
  };
  if (step->op == ops.sigmoid && are({offset, factor}, {0, 1}) && is(step->inputs[0], {0, 1})) return Activation::kSilu;
  if (are({offset, factor}, {0.5, 0.5})) {
    if (step->op == ops.erf && is(step->inputs[0], {0, std::numbers::sqrt2 / 2})) return Activation::kGeluErf;
    if (step->op == ops.tanh && is(step->inputs[0], {0, functors::kGeluLinear / 2, 0, functors::kGeluCubic / 2})) {
      return Activation::kGeluTanh;
    }
  }
  const std::optional<Activated> upper = as_bound(editor, gate);
  const std::optional<Activated> lower = upper ? as_bound(editor, upper->input) : std::nullopt;
  const bool is_hard_swish = lower && factor > 0 &&
                             are({offset, lower->activation.low, factor * upper->activation.high}, {0, 0, 1}) &&
                             is(lower->input, times({0.5, 1.0 / 6}, 1 / factor));
  return is_hard_swish ? Activation::kHardSwish : Activation::kNone;
}

std::optional<Activated> as_gated(const ListEditor& editor, const Step& root) {
  // x is read by the gate too, which tells it from a factor on the way.
  const auto without_factors = [&](WithNumber part) {
    for (int depth = 0; depth < kDeepest; ++depth) {
      const bool is_on_the_way = part.slot == root.first_output || editor.reader_count(part.slot) == 1;
      const std::optional<WithNumber> inner = is_on_the_way ? editor.scaled(part.slot) : std::nullopt;
      if (!inner) break;
      part = {inner->slot, part.number * inner->number};
    }
    return part;
  };
  const WithNumber whole = without_factors({root.first_output, 1});
  const Step* const product = editor.maker(whole.slot, known().multiply);
  if (product == nullptr) return std::nullopt;
  for (const int side : {0, 1}) {
    const auto [x, factor] = without_factors({product->inputs[side], whole.number});
    if (editor.spec(x) != root.specs[0]) continue;
    const Activation activation = gated_by(editor, x, product->inputs[1 - side], factor);
    if (activation != Activation::kNone) return Activated{x, {activation}};
  }
  return std::nullopt;
}

using ActivationOps = std::array<std::pair<Activation, const DeclarableOp*>, 5>;

ActivationOps activation_ops() {
  const KnownOps& ops = known();
  return {{{Activation::kGeluErf, ops.gelu_erf},
           {Activation::kGeluTanh, ops.gelu_tanh},
           {Activation::kSilu, ops.silu},
           {Activation::kSigmoid, ops.sigmoid},
           {Activation::kTanh, ops.tanh}}};
}

}  // namespace

std::optional<Activated> as_activation(const ListEditor& editor, const Step& root) {
  for (const auto& [activation, op] : activation_ops()) {
    if (root.op == op && editor.spec(root.inputs[0]) == root.specs[0]) return Activated{root.inputs[0], {activation}};
  }
  const std::optional<Activated> bound = as_bound(editor, root.first_output);
  return bound ? bound : as_gated(editor, root);
}

NDArray recognise_activation(ListEditor& editor, const Step& root) {
  const std::optional<Activated> gated = as_gated(editor, root);
  if (!gated || !editor.is_private(root, {gated->input})) return {};
  for (const auto& [activation, op] : activation_ops()) {
    if (activation == gated->activation.activation)
      return editor.try_kernel(*op, {editor.array(gated->input)}, {}, root.specs[0], root);
  }
  return {};
}

}  // namespace ndops::fusion
