// Recognises layer norm: first the normalisation itself, and then, step by step, a gain and a bias.

#include <cmath>

#include "ops/fusion/layers.h"
#include "ops/primitives.h"

namespace ndops::fusion {
namespace {

constexpr int kGain = 1;
constexpr int kBias = 2;

bool is_square(const ListEditor& editor, int slot, int of) {
  const Step* const product = editor.maker(slot, known().multiply);
  if (product != nullptr) return product->inputs[0] == of && product->inputs[1] == of;
  const std::optional<WithNumber> power = editor.with_number(slot, known().pow);
  return power && power->slot == of && power->number == 2;
}

/// `root` is centred / deviation.
NDArray normalisation(ListEditor& editor, const Step& root, int centred, int deviation) {
  const KnownOps& ops = known();
  const Step* const difference = editor.maker(centred, ops.subtract);
  const Step* const square_root = editor.maker(deviation, ops.sqrt);
  if (difference == nullptr || square_root == nullptr) return {};
  const int x = difference->inputs[0];
  const Step* const mean = editor.reduction(difference->inputs[1], ReduceMode::kMean);
  const std::optional<WithNumber> padded = editor.with_number(square_root->inputs[0], ops.add);
  // With a divisor of 0, the op would give 0 where the formula gives NaN.
  if (mean == nullptr || mean->inputs[0] != x || !padded || !(padded->number > 0) || std::isinf(padded->number))
    return {};
  const Step* const variance = editor.reduction(padded->slot, ReduceMode::kMean);
  if (variance == nullptr || !is_square(editor, variance->inputs[0], centred)) return {};
  const ArraySpec& spec = editor.spec(x);
  const auto axes_of = [&](const Step* step) {
    return normalize_axes(step->args[1].as_ints(), static_cast<int>(spec.shape.size()));
  };
  const Dims axes = axes_of(mean);
  if (spec != root.specs[0] || axes.empty() || axes != axes_of(variance) || !editor.is_private(root, {x})) return {};
  const NDArray ones = constant_view(1, spec.dtype, {spec.shape.back()});
  return editor.try_kernel(*ops.layer_norm, {editor.array(x), ones, {}}, {axes, false, padded->number}, spec, root);
}

/// `root` multiplies or adds the two.
NDArray with_parameter(ListEditor& editor, const Step& root, int normalised, int parameter, int position) {
  const Step* const norm = editor.maker(normalised, known().layer_norm);
  const ArraySpec& spec = root.specs[0];
  if (norm == nullptr || editor.reader_count(normalised) > 1 || norm->specs[0] != spec) return {};
  const bool is_channels_first = norm->args[1].as_bool();
  if (is_channels_first || norm->inputs[kBias] != CallList::kAbsent || editor.spec(parameter).dtype != spec.dtype)
    return {};
  if (position == kGain && editor.number(norm->inputs[kGain]) != 1.0) return {};
  Arrays inputs = {editor.array(norm->inputs[0]), editor.array(norm->inputs[kGain]), {}};
  inputs[position] = editor.as_vector(parameter, 0, spec.shape.back());
  return inputs[position].defined() ? editor.try_kernel(*norm->op, inputs, norm->args, spec, *norm) : NDArray();
}

}  // namespace

NDArray recognise_layer_norm(ListEditor& editor, const Step& root) {
  const KnownOps& ops = known();
  if (root.op == ops.divide) return normalisation(editor, root, root.inputs[0], root.inputs[1]);
  if (root.op != ops.multiply && root.op != ops.add) return {};
  for (const int side : {0, 1}) {
    const int other = root.inputs[1 - side];
    const Step* const quotient = editor.maker(other, ops.divide);
    const bool divides = root.op == ops.multiply && quotient != nullptr && editor.number(quotient->inputs[0]) == 1.0;
    NDArray result = with_parameter(editor, root, root.inputs[side], other, root.op == ops.add ? kBias : kGain);
    if (!result.defined() && divides) result = normalisation(editor, root, root.inputs[side], quotient->inputs[1]);
    if (result.defined()) return result;
  }
  return {};
}

}  // namespace ndops::fusion
