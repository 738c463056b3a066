// Joins what follows a product or a convolution to it, one step at a time.

#include <cmath>

#include "ndops/ops/elementwise.h"
#include "ops/fusion/layers.h"
#include "ops/primitives.h"

namespace ndops::fusion {
namespace {

constexpr int kAbsent = CallList::kAbsent;
constexpr int kWeights = 1;
constexpr int kNoAxis = -1;

bool is_forward_convolution(const Step& step) {
  return step.op == known().convolution && static_cast<ConvMode>(step.args[0].as_int()) == ConvMode::kForward;
}

/// The axis of `after` that is the same as one of `before`, if a reshape leaves it whole.
int axis_after_reshape(IntSpan before, int axis, IntSpan after) {
  const int64_t stride = element_count(before.subspan(axis + 1));
  for (int k = static_cast<int>(after.size()); k-- > 0;) {
    if (after[k] == before[axis] && element_count(after.subspan(k + 1)) == stride) return k;
  }
  return kNoAxis;
}

/// A product or a convolution with its epilogue so far, seen through views. The methods that return a bool take on
/// another step, or say that they can't.
class Layer {
 public:
  /// If the slot is one, and nothing but `root` needs it. `operands` are the other values that `root` reads.
  static std::optional<Layer> behind(ListEditor& editor, const Step& root, int slot, Slots operands) {
    if (editor.spec(slot) != root.specs[0] || editor.is_fixed(slot)) return std::nullopt;
    Viewed viewed = editor.behind_views(slot);
    const Step* const step = editor.maker(viewed.source);
    if (step == nullptr || std::ranges::count(operands, slot) + std::ranges::count(operands, viewed.source) > 0)
      return std::nullopt;
    const bool is_fused = step->op == &fused_product_op() || step->op == &fused_convolution_op();
    if (!is_fused && step->op != known().product && !is_forward_convolution(*step)) return std::nullopt;
    operands.append(step->inputs);
    if (element_count(editor.spec(step->inputs[0]).shape) == 0 || !editor.is_private(root, operands))
      return std::nullopt;
    return Layer(editor, *step, std::move(viewed));
  }

  bool activate(const Epilogue& next) {
    if (epilogue_.activation == Activation::kNone) {
      epilogue_ = next;
      return true;
    }
    if (epilogue_.activation != Activation::kClamp || next.activation != Activation::kClamp) return false;
    epilogue_.low = std::max(epilogue_.low, next.low);
    epilogue_.high = std::min(epilogue_.high, next.high);
    return epilogue_.low <= epilogue_.high;
  }

  bool add(int slot) {
    if (epilogue_.activation != Activation::kNone || editor_.spec(slot).dtype != spec().dtype) return false;
    return shift(slot, false) || add_residual(slot);
  }

  /// By a number for each channel.
  bool shift(int slot, bool subtracts) {
    NDArray& bias = inputs_[Epilogue::kBias];
    // Anything else would need a step of its own in every run.
    const bool is_free = bias.defined() || subtracts ? is_kept(slot) && has_kept_bias() : true;
    if (epilogue_.activation != Activation::kNone || !is_free) return false;
    const NDArray amounts = per_channel(slot);
    if (!amounts.defined()) return false;
    if (bias.defined()) {
      bias = subtracts ? bias - amounts : bias + amounts;
    } else {
      bias = subtracts ? -amounts : amounts;
    }
    return true;
  }

  bool scale(int slot, bool divides) {
    const double number = editor_.number(slot).value_or(1);
    if (!can_scale_weights() || !is_kept(slot) || !std::isnormal(number)) return false;
    const NDArray factors = per_channel(slot);
    if (!factors.defined()) return false;
    for (NDArray* const x : {&inputs_[kWeights], &inputs_[Epilogue::kBias]}) {
      if (x->defined()) *x = divides ? *x / factors : *x * factors;
    }
    return true;
  }

  /// For a `batchnorm` that a device's own kernel has kept in one piece.
  bool normalise(const Step& norm) {
    constexpr int kMean = 1;
    constexpr int kBeta = 4;
    constexpr int kAxes = 2;
    const int rank = static_cast<int>(norm.specs[0].shape.size());
    const IntSpan axes = norm.args[kAxes].as_ints();
    if (!can_scale_weights() || axes.size() > 1 || normalize_axis(axes.empty() ? -1 : axes[0], rank) != channel_axis())
      return false;
    NDArray& bias = inputs_[Epilogue::kBias];
    const NDArray zeros = constant_view(0, spec().dtype, {channels()});
    Arrays operands = {bias.defined() ? bias : zeros};
    for (const int slot : std::span(norm.inputs).subspan(1)) {
      if (slot != kAbsent && (!is_kept(slot) || editor_.spec(slot).dtype != spec().dtype)) return false;
      operands.push_back(slot == kAbsent ? NDArray() : reshaped(editor_.array(slot), {channels()}));
    }
    Args args = norm.args;
    args[kAxes] = Dims{0};
    bias = editor_.record(*norm.op, operands, args)[0];
    // Without its two shifts, it takes 1 to its factor.
    operands[0] = constant_view(1, spec().dtype, {channels()});
    operands[kMean] = zeros;
    operands[kBeta] = NDArray();
    inputs_[kWeights] = inputs_[kWeights] * editor_.record(*norm.op, operands, args)[0];
    return true;
  }

  /// The fused step, seen through the same views. Undefined if the device can't run it.
  NDArray emit() const {
    const bool allows_winograd = editor_.options().allows_winograd && !sums_integers();
    const Args args =
        is_product() ? fused_product_args(epilogue_) : fused_convolution_args(step_.args, epilogue_, allows_winograd);
    const NDArray result =
        editor_.try_kernel(is_product() ? fused_product_op() : fused_convolution_op(), inputs_, args, spec(), step_);
    return result.defined() ? editor_.apply(viewed_, result) : result;
  }

  Layer(ListEditor& editor, const Step& step, Viewed viewed)
      : editor_(editor), step_(step), viewed_(std::move(viewed)) {
    for (const int slot : step.inputs) inputs_.push_back(editor.array(slot));
    if (inputs_.size() > Epilogue::kBias) epilogue_ = Epilogue::from(step.args);
    inputs_.resize(Epilogue::kResidual + 1);
  }

 private:
  const ArraySpec& spec() const { return step_.specs[0]; }
  int64_t channels() const { return spec().shape.back(); }
  bool is_product() const { return step_.op == known().product || step_.op == &fused_product_op(); }
  const Dims& viewed_shape() const {
    return viewed_.views.empty() ? spec().shape : viewed_.views.back()->specs[0].shape;
  }

  /// ONNX's integer convolutions are done in floats, and rely on exact sums. Their input comes straight from integers.
  bool sums_integers() const {
    const Step* const maker = editor_.maker(editor_.behind_views(step_.inputs[0]).source);
    if (maker == nullptr || (maker->op != known().cast && maker->op != known().subtract)) return false;
    return is_integer(editor_.spec(maker->inputs[0]).dtype);
  }

  /// Whether what is computed from it costs a run nothing.
  bool is_kept(int slot) const { return editor_.options().is_for_plan && editor_.is_fixed(slot); }
  bool has_kept_bias() const { return !inputs_[Epilogue::kBias].defined() || is_kept(step_.inputs[Epilogue::kBias]); }

  /// Where the views take the result's last axis.
  int channel_axis() const {
    int axis = static_cast<int>(spec().shape.size()) - 1;
    for (const Step* const view : viewed_.views) {
      if (axis == kNoAxis) break;
      if (view->op == known().reshape) {
        axis = axis_after_reshape(editor_.spec(view->inputs[0]).shape, axis, view->specs[0].shape);
      } else {
        const Dims axes = permutation_of(*view);
        axis = static_cast<int>(std::ranges::find(axes, axis) - axes.begin());
      }
    }
    return axis;
  }

  NDArray per_channel(int slot) const {
    if (editor_.spec(slot).dtype != spec().dtype) return {};
    const int axis = channel_axis();
    return editor_.as_vector(slot, axis == kNoAxis ? kNoAxis : static_cast<int>(viewed_shape().size()) - 1 - axis,
                             channels());
  }

  bool add_residual(int slot) {
    const int stored = editor_.behind_broadcasts(slot);
    if (inputs_[Epilogue::kResidual].defined() ||
        element_count(editor_.spec(stored).shape) != element_count(spec().shape))
      return false;
    inputs_[Epilogue::kResidual] = editor_.undo(viewed_, reshaped(editor_.array(stored), viewed_shape()));
    return true;
  }

  /// Halves would lose too much. Weights that other steps share, as in an unrolled loop, could be copied for each.
  bool can_scale_weights() const {
    const int weights = step_.inputs[kWeights];
    if (epilogue_.activation != Activation::kNone || inputs_[Epilogue::kResidual].defined() || is_half(spec().dtype) ||
        !is_kept(weights) || !has_kept_bias()) {
      return false;
    }
    const Viewed stored = editor_.behind_views(weights);
    const auto is_unshared = [&](const Step* view) { return editor_.reader_count(view->first_output) == 1; };
    return editor_.reader_count(stored.source) == 1 && std::ranges::all_of(stored.views, is_unshared) &&
           editor_.maker(stored.source, known().broadcast) == nullptr;
  }

  ListEditor& editor_;
  const Step& step_;
  Viewed viewed_;
  Arrays inputs_;
  Epilogue epilogue_;
};

NDArray join_arithmetic(ListEditor& editor, const Step& root) {
  const KnownOps& ops = known();
  const bool shifts = root.op == ops.add || root.op == ops.subtract;
  const bool is_inverse = root.op == ops.subtract || root.op == ops.divide;
  if (!shifts && !is_inverse && root.op != ops.multiply) return {};
  for (int side = 0; side < (is_inverse ? 1 : 2); ++side) {
    const int other = root.inputs[1 - side];
    std::optional<Layer> layer = Layer::behind(editor, root, root.inputs[side], {other});
    if (!layer) continue;
    const bool is_joined =
        shifts ? (is_inverse ? layer->shift(other, true) : layer->add(other)) : layer->scale(other, is_inverse);
    if (NDArray result = is_joined ? layer->emit() : NDArray(); result.defined()) return result;
  }
  return {};
}

}  // namespace

NDArray join_epilogue(ListEditor& editor, const Step& root) {
  if (is_forward_convolution(root)) {
    // Only the fused op can be told that Winograd's method is allowed.
    const bool is_wanted = editor.options().is_for_plan && element_count(editor.spec(root.inputs[0]).shape) > 0;
    return is_wanted ? Layer(editor, root, {root.first_output}).emit() : NDArray();
  }
  if (root.op == known().batchnorm) {
    std::optional<Layer> layer = Layer::behind(editor, root, root.inputs[0], {});
    return layer && layer->normalise(root) ? layer->emit() : NDArray();
  }
  if (const std::optional<Activated> activated = as_activation(editor, root)) {
    std::optional<Layer> layer = Layer::behind(editor, root, activated->input, {});
    return layer && layer->activate(activated->activation) ? layer->emit() : NDArray();
  }
  return join_arithmetic(editor, root);
}

}  // namespace ndops::fusion
