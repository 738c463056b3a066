// Recognises attention, looking back from the product of the softmax and the values, and joins the products that
// feed it.

#include <cmath>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/shapes.h"
#include "ops/fusion/layers.h"
#include "ops/primitives.h"

namespace ndops::fusion {
namespace {

constexpr int kAbsent = CallList::kAbsent;
constexpr int kDeepest = 4;
constexpr std::size_t kMostMasks = 2;

NDArray transposed(const NDArray& x) { return move_axis(x, -1, -2); }
IntSpan leading(IntSpan shape, std::size_t dropped = 2) { return shape.first(shape.size() - dropped); }
int64_t row_count(const Dims& shape) { return shape.size() < 2 ? 1 : shape[shape.size() - 2]; }

/// Looks through reshapes that leave the rows whole.
int behind_regrouping(const ListEditor& editor, int slot) {
  for (int depth = 0; depth < kDeepest; ++depth) {
    const Step* const step = editor.maker(slot, known().reshape);
    if (step == nullptr) break;
    const Dims& before = editor.spec(step->inputs[0]).shape;
    const Dims& after = step->specs[0].shape;
    if (before.empty() || after.empty() || before.back() != after.back()) break;
    slot = step->inputs[0];
  }
  return slot;
}

/// p, if the slot is where(isnan(p), 0, p).
int behind_nan_guard(const ListEditor& editor, int slot) {
  const Step* const blend = editor.maker(slot, known().blend);
  if (blend == nullptr) return kAbsent;
  const int p = blend->inputs[2];
  const Step* const test = editor.maker(blend->inputs[0], known().not_equals);
  const bool fits = test != nullptr && test->inputs[0] == p && test->inputs[1] == p &&
                    editor.number(blend->inputs[1]) == 0.0 && editor.spec(p) == editor.spec(slot);
  return fits ? p : kAbsent;
}

/// x, if the slot is softmax(x) along the last axis: the op, or its definition.
int behind_softmax(const ListEditor& editor, int slot) {
  const KnownOps& ops = known();
  const int rank = static_cast<int>(editor.spec(slot).shape.size());
  const auto is_last = [&](int64_t axis) { return axis == -1 || axis == rank - 1; };
  if (const Step* const softmax = editor.maker(slot, ops.softmax))
    return is_last(softmax->args[0].as_int()) ? softmax->inputs[0] : kAbsent;
  const auto is_against_its_rows = [&](const Step* step, ReduceMode mode) {
    const Step* const reduction = step != nullptr ? editor.reduction(step->inputs[1], mode) : nullptr;
    if (reduction == nullptr || reduction->inputs[0] != step->inputs[0]) return false;
    const IntSpan axes = reduction->args[1].as_ints();
    return axes.size() == 1 && is_last(axes[0]);
  };
  const Step* const quotient = editor.maker(slot, ops.divide);
  const Step* const power =
      is_against_its_rows(quotient, ReduceMode::kSum) ? editor.maker(quotient->inputs[0], ops.exp) : nullptr;
  const Step* const shift = power != nullptr ? editor.maker(power->inputs[0], ops.subtract) : nullptr;
  return is_against_its_rows(shift, ReduceMode::kMax) ? shift->inputs[0] : kAbsent;
}

/// What the softmax is of: a scaled product, to which masks are added or of which a condition replaces some.
struct Scores {
  const Step* product = nullptr;
  double scale = 1;
  Dims masked_shape = {};  ///< The scores' shape when they are masked.
  Slots added = {};
  const Step* selection = nullptr;
  int fill_position = 0;  ///< Among the inputs of `selection`.

  bool is_masked() const { return !added.empty() || selection != nullptr; }
  bool take_factor(double factor) {
    const bool is_usable = factor > 0 && std::isnormal(static_cast<float>(scale * factor));
    if (is_usable) scale *= factor;
    return is_usable;
  }
};

std::optional<Scores> scores_in(const ListEditor& editor, int slot, Scores found = {}) {
  const KnownOps& ops = known();
  slot = behind_regrouping(editor, slot);
  const ArraySpec& spec = editor.spec(slot);
  const Step* const add = editor.maker(slot, ops.add);
  if (add != nullptr && found.added.size() < kMostMasks && (found.added.empty() || found.masked_shape == spec.shape)) {
    found.masked_shape = spec.shape;
    found.added.push_back(kAbsent);
    for (const int side : {0, 1}) {
      const int mask = found.added.back() = add->inputs[1 - side];
      if (editor.spec(add->inputs[side]) != spec || editor.spec(mask).dtype != spec.dtype) continue;
      if (std::optional<Scores> scores = scores_in(editor, add->inputs[side], found)) return scores;
    }
    return std::nullopt;
  }
  if (const Step* const blend = editor.maker(slot, ops.blend); blend != nullptr && found.added.empty()) {
    found.masked_shape = spec.shape;
    found.selection = blend;
    found.fill_position = editor.number(blend->inputs[1]) ? 1 : 2;
    const int kept = blend->inputs[3 - found.fill_position];
    // The kernel takes 0 to mean that a score is kept.
    const double fill = editor.number(blend->inputs[found.fill_position]).value_or(0);
    if (!(fill <= -1) || editor.spec(kept) != spec) return std::nullopt;
    slot = behind_regrouping(editor, kept);
  }
  for (int depth = 0; depth < kDeepest; ++depth) {
    const std::optional<WithNumber> scaled = editor.scaled(slot);
    if (!scaled || !found.take_factor(scaled->number)) break;
    slot = behind_regrouping(editor, scaled->slot);
  }
  found.product = editor.maker(slot, ops.product);
  if (found.product == nullptr || editor.is_fixed(slot)) return std::nullopt;
  return found;
}

/// The queries or keys, without a factor that the scale can take over.
NDArray unscaled(ListEditor& editor, int slot, Scores& scores) {
  const Viewed viewed = editor.behind_views(slot);
  const std::optional<WithNumber> scaled = editor.scaled(viewed.source);
  const bool is_spared = scaled && !editor.is_fixed(slot) && editor.reader_count(viewed.source) == 1;
  return is_spared && scores.take_factor(scaled->number) ? editor.apply(viewed, editor.array(scaled->slot))
                                                         : editor.array(slot);
}

NDArray mask_of(const ListEditor& editor, const Scores& scores, DataType dtype) {
  const auto compact = [&](int slot) { return editor.array(editor.behind_broadcasts(slot)); };
  if (const Step* const blend = scores.selection) {
    const NDArray fill = NDArray::scalar(*editor.number(blend->inputs[scores.fill_position]), dtype);
    const NDArray zero = NDArray::scalar(0, dtype);
    return scores.fill_position == 1 ? where(compact(blend->inputs[0]), fill, zero)
                                     : where(compact(blend->inputs[0]), zero, fill);
  }
  return scores.added.size() == 1 ? compact(scores.added[0]) : compact(scores.added[0]) + compact(scores.added[1]);
}

/// Gives the operands equal leading extents, in such a way that a broadcast mask needn't be copied.
bool align(NDArray& q, NDArray& k, NDArray& v, NDArray& mask) {
  const int64_t rows = row_count(mask.shape());
  const auto regroup = [](NDArray& x, IntSpan batch) { x = reshaped(x, join({batch, x.shape().last(2)})); };
  if (mask.rank() < 2 || q.extent(-2) % rows != 0 || q.rank() == kMaxRank) return false;
  if (q.extent(-2) == rows) {
    const Dims batch = leading((mask.rank() > q.rank() ? mask : q).shape());
    for (NDArray* const x : {&q, &k, &v, &mask}) regroup(*x, batch);
    return true;
  }
  // Several heads' queries are stacked, to share the keys and values.
  const Dims batch = join({leading(q.shape()), {q.extent(-2) / rows}});
  for (NDArray* const x : {&k, &v}) {
    regroup(*x, join({leading(batch, 1), {1}}));
    *x = broadcast(*x, join({batch, x->shape().last(2)}));
  }
  q = reshaped(q, join({batch, {rows, q.extent(-1)}}));
  regroup(mask, batch);
  return true;
}

/// `root` is weights @ values, or with `is_transposed` the transpose of that.
NDArray attention(ListEditor& editor, const Step& root, int weights, int values, bool is_transposed) {
  const int grouped = behind_regrouping(editor, weights);
  const int guarded = behind_nan_guard(editor, grouped);
  const int logits = behind_softmax(editor, guarded == kAbsent ? grouped : behind_regrouping(editor, guarded));
  std::optional<Scores> scores = logits == kAbsent ? std::nullopt : scores_in(editor, logits);
  if (!scores) return {};
  const Step& product = *scores->product;
  const auto [dtype, shape] = product.specs[0];
  Slots leaves = {product.inputs[0], product.inputs[1], values};
  leaves.append(scores->added);
  if (scores->selection != nullptr) leaves.push_back(scores->selection->inputs[0]);
  const Dims& weights_shape = editor.spec(weights).shape;
  if (dtype != root.specs[0].dtype || row_count(weights_shape) != row_count(shape) ||
      element_count(editor.spec(product.inputs[1]).shape) == 0 || element_count(shape) == 0 ||
      !editor.is_private(root, leaves)) {
    return {};
  }

  NDArray q = unscaled(editor, product.inputs[0], *scores);
  NDArray k = transposed(unscaled(editor, product.inputs[1], *scores));
  const NDArray given = is_transposed ? transposed(editor.array(values)) : editor.array(values);
  NDArray v = reshaped(given, join({leading(shape), given.shape().last(2)}));
  NDArray mask;
  if (scores->is_masked()) {
    mask = broadcast(mask_of(editor, *scores, dtype), scores->masked_shape);
    if (!align(q, k, v, mask)) return {};
  }
  const DeclarableOp& op = scores->selection != nullptr ? fused_select_attention_op() : fused_attention_op();
  NDArray result = editor.try_kernel(op, {q, k, v, mask}, {scores->scale},
                                     {dtype, join({leading(q.shape(), 1), {v.extent(-1)}})}, root);
  if (!result.defined()) return {};
  result = reshaped(result, join({leading(weights_shape, 1), {v.extent(-1)}}));
  if (guarded != kAbsent) {
    // A softmax's row is NaN as a whole, so the guard gives it weights of 0, and it sums 0 * values. That sum is also
    // NaN wherever the values are what made the result NaN.
    result = where(not_equals(result, result), reduce(given * 0, ReduceMode::kSum, {given.rank() - 2}, true), result);
  }
  return is_transposed ? transposed(result) : result;
}

/// The product of a matrix and weights, with at most a bias, that only attention reads through these views.
const Step* projection(const ListEditor& editor, const Viewed& viewed) {
  const Step* const step = editor.maker(viewed.source);
  const auto is_unshared = [&](const Step* part) { return editor.reader_count(part->first_output) == 1; };
  if (step == nullptr || step->specs[0].shape.size() != 2 || !is_unshared(step) ||
      !std::ranges::all_of(viewed.views, is_unshared))
    return nullptr;
  if (step->op == &fused_product_op()) {
    const int bias = step->inputs[Epilogue::kBias];
    if (Epilogue::from(step->args).activation != Activation::kNone || bias == kAbsent ||
        step->inputs[Epilogue::kResidual] != kAbsent || !editor.is_fixed(bias))
      return nullptr;
  } else if (step->op != known().product) {
    return nullptr;
  }
  return editor.is_fixed(step->inputs[1]) && !editor.is_fixed(step->inputs[0]) ? step : nullptr;
}

}  // namespace

NDArray join_projections(ListEditor& editor, const Step& root) {
  // A step costs a CPU so little that copying larger weights, before the first run, wouldn't pay.
  constexpr int64_t kMostJoinedOnCpu = int64_t{1} << 19;
  if (!is_attention(*root.op) || !editor.options().is_for_plan) return {};
  const Step* const of_keys = projection(editor, editor.behind_views(root.inputs[1]));
  if (of_keys == nullptr) return {};
  const auto [dtype, shape] = of_keys->specs[0];
  SmallVector<std::pair<int, Viewed>, 3> parts;
  Arrays weights;
  Arrays biases;
  for (int input = 0; input < 3; ++input) {
    Viewed viewed = editor.behind_views(root.inputs[input]);
    const Step* const step = projection(editor, viewed);
    if (step == nullptr || step->inputs[0] != of_keys->inputs[0]) continue;
    parts.emplace_back(input, std::move(viewed));
    weights.push_back(editor.array(step->inputs[1]));
    biases.push_back(step->op == known().product ? constant_view(0, dtype, {weights.back().extent(1)})
                                                 : editor.array(step->inputs[Epilogue::kBias]));
  }
  const NDArray joined = concat(weights, 1);
  if (parts.size() < 2 || (editor.options().device.is_cpu() && joined.size() > kMostJoinedOnCpu)) return {};
  const NDArray all =
      editor.try_kernel(fused_product_op(), {editor.array(of_keys->inputs[0]), joined, concat(biases, 0), {}},
                        fused_product_args({}), {dtype, {shape[0], joined.extent(1)}}, *of_keys);
  if (!all.defined()) return {};
  Arrays inputs;
  for (const int slot : root.inputs) inputs.push_back(editor.array(slot));
  int64_t first = 0;
  for (const auto& [input, viewed] : parts) {
    const int64_t width = editor.spec(viewed.source).shape[1];
    inputs[input] = editor.apply(viewed, narrow(all, 1, std::exchange(first, first + width), width));
  }
  return editor.try_kernel(*root.op, inputs, root.args, root.specs[0], root);
}

NDArray recognise_attention(ListEditor& editor, const Step& root) {
  if (root.op != known().product) return {};
  NDArray result = attention(editor, root, root.inputs[0], root.inputs[1], false);
  const Step* const permute = editor.maker(root.inputs[1], known().permute);
  if (result.defined() || permute == nullptr) return result;
  const int64_t rank = std::ssize(root.specs[0].shape);
  if (permutation_of(*permute) != join({axis_range(0, rank - 2), {rank - 1, rank - 2}})) return {};
  return attention(editor, root, permute->inputs[0], root.inputs[0], true);
}

}  // namespace ndops::fusion
