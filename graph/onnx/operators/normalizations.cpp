// The layers that rescale their input: normalisations, and dropout.

#include "graph/onnx/operator.h"
#include "graph/onnx/operators/numbers.h"
#include "graph/training_mode.h"
#include "ndops/ops/layers.h"
#include "ndops/ops/math.h"
#include "ndops/ops/norms.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ops/reducing.h"
#include "ops/selection.h"
#include "ops/window.h"

namespace ndops::onnx {
namespace {

double epsilon_of(const Node& node) { return node.real("epsilon", 1e-5F); }

/// The input in the precision that stash_type asks for. The ops themselves never compute in less than float32.
NDArray stashed(const Node& node) {
  return node.type("stash_type", kFloat32) == kFloat64 ? node[0].as_type(kFloat64) : node[0];
}

int64_t channel_count(const NDArray& x) {
  require(x.rank() >= 2, "the input must be [batch, channels, spatial...], not ", x.shape());
  return x.extent(1);
}

Arrays batch_normalization(const Node& node) {
  const NDArray& input = node[0];
  // A vector has one channel, and without `spatial` each element of a sample is one.
  const bool is_spatial = node.flag("spatial", true);
  const NDArray x = input.rank() == 1 || !is_spatial ? flatten_2d(input) : input;
  const int64_t channels = channel_count(x);
  const auto parameter = [&](std::size_t position) { return is_spatial ? node[position] : flattened(node[position]); };
  const auto normalized = [&](const NDArray& mean, const NDArray& variance) {
    const NDArray y = batchnorm(x, mean, variance, parameter(1), parameter(2), 1, epsilon_of(node));
    return reshaped(y, input.shape()).as_type(input.dtype());
  };
  const bool is_training = node.opset() >= 14 ? node.flag("training_mode") : node.output_count() > 1;
  require(is_training || node.output_count() == 1, "it has more than one output only in training_mode");
  const double momentum = node.real("momentum", 0.9F);
  const auto as_the_mode_says = [&] {
    const NDArray y = TrainingMode::normalized_in_step(
        x, 1, {parameter(1), parameter(2), node[3], node[4], 1 - momentum, epsilon_of(node)});
    return y.defined() ? reshaped(y, input.shape()) : normalized(parameter(3), parameter(4));
  };
  if (!is_training) return {as_the_mode_says()};

  const Dims others = join({{0}, axis_range(2, x.rank())});
  const NDArray mean = reduce_mean(as_working_reals(x), others);
  const NDArray variance = reduce_variance(as_working_reals(x), others);
  const auto running = [&](std::size_t position, const NDArray& current) {
    const NDArray& old = node[position];
    require(old.size() == channels, "input ", position, " has shape ", old.shape(), " but there are ", channels,
            " channels");
    return ((as_working_reals(old) * momentum) + (reshaped(current, old.shape()) * (1 - momentum)))
        .as_type(old.dtype());
  };
  return {TrainingMode::current() != nullptr ? as_the_mode_says() : normalized(mean, variance), running(3, mean),
          running(4, variance), reshaped(mean, node[3].shape()).as_type(input.dtype()),
          reshaped(variance, node[4].shape()).as_type(input.dtype())};
}

NDArray instance_normalization(const Node& node) {
  const int64_t groups = std::max<int64_t>(channel_count(node[0]), 1);
  return group_norm(node[0], groups, node[1], node[2], epsilon_of(node)).as_type(node[0].dtype());
}

NDArray group_normalization(const Node& node) {
  const int64_t channels = channel_count(node[0]);
  const int64_t groups = node.integer("num_groups");
  require(groups > 0 && channels % groups == 0, channels, " channels can't be split into ", groups, " groups");
  const auto per_channel = [&](const NDArray& values) {
    if (node.opset() >= 21) return values;
    require(values.size() == groups, "before opset 21 the scale and the bias have an entry for each of the ", groups,
            " groups, not shape ", values.shape());
    return flattened(broadcast(reshaped(values, {groups, 1}), {groups, channels / groups}));
  };
  return group_norm(stashed(node), groups, per_channel(node[1]), per_channel(node[2]), epsilon_of(node))
      .as_type(node[0].dtype());
}

/// An input whose axes from `axis` on are normalised together.
struct Rows {
  explicit Rows(const Node& node)
      : shape(node[0].shape()),
        axis(normalize_axis(node.integer("axis", -1), node[0].rank())),
        length(element_count(IntSpan(shape).subspan(axis))),
        x(reshaped(stashed(node), join({IntSpan(shape).first(axis), {length}}))) {}

  /// A scale or a bias as one row. It is undefined if the parameter is, or differs between rows.
  NDArray as_row(const NDArray& parameter) const {
    if (!parameter.defined()) return {};
    require(broadcast_shapes(shape, parameter.shape()) == shape, "a scale or bias of shape ", parameter.shape(),
            " doesn't broadcast to the input's ", IntSpan(shape));
    const IntSpan row = IntSpan(shape).subspan(axis);
    const IntSpan own = parameter.shape().last(std::min<std::size_t>(parameter.rank(), row.size()));
    if (element_count(own) != parameter.size()) return {};
    return flattened(broadcast(reshaped(parameter, own), row));
  }

  Dims shape;
  int axis;
  int64_t length;
  NDArray x;
};

Arrays layer_normalization(const Node& node) {
  const Rows rows(node);
  const NDArray gain = rows.as_row(node[1]);
  const NDArray bias = rows.as_row(node.optional(2));
  NDArray y;
  if (gain.defined() && bias.defined() == node.has_input(2)) {
    y = reshaped(layer_norm(rows.x, gain, bias, epsilon_of(node)), rows.shape);
  } else {
    const NDArray x = as_working_reals(rows.x);
    y = reshaped(layer_norm(x, constant_view(1, x.dtype(), {rows.length}), {}, epsilon_of(node)), rows.shape) * node[1];
    if (node.has_input(2)) y = y + node[2];
  }
  Arrays results = {y.as_type(node[0].dtype())};
  if (node.output_count() == 1) return results;

  const Dims shape = reduced_shape(rows.shape, axis_range(rows.axis, node[0].rank()), true);
  const NDArray x = as_working_reals(rows.x);
  for (const NDArray& statistic : {reduce_mean(x, {-1}), rsqrt(reduce_variance(x, {-1}) + epsilon_of(node))}) {
    results.push_back(reshaped(statistic, shape).as_type(node.type("stash_type", kFloat32)));
  }
  return results;
}

NDArray rms_normalization(const Node& node) {
  const Rows rows(node);
  const NDArray gain = rows.as_row(node[1]);
  const NDArray y = reshaped(rms_norm(rows.x, gain, epsilon_of(node)), rows.shape);
  return (gain.defined() ? y : y * node[1]).as_type(node[1].dtype());
}

NDArray lp_normalization(const Node& node) {
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, not ", p);
  const NDArray x = as_working_reals(node[0]);
  const Dims axes = {normalize_axis(node.integer("axis", -1), x.rank())};
  return divide_no_nan(x, p == 1 ? reduce_norm1(x, axes, true) : reduce_norm2(x, axes, true)).as_type(node[0].dtype());
}

NDArray mean_variance_normalization(const Node& node) {
  constexpr double kEpsilon = 1e-9;  // from the operator's definition as a function
  const NDArray x = as_working_reals(node[0]);
  const Dims axes = node.has("axes") ? node.integers("axes") : Dims{0, 2, 3};
  const NDArray centred = x - reduce_mean(x, axes, true);
  return (centred / (root_of(reduce_mean(square(centred), axes, true)) + kEpsilon)).as_type(node[0].dtype());
}

NDArray local_response_normalization(const Node& node) {
  const int64_t channels = channel_count(node[0]);
  const int64_t size = node.integer("size");
  require(size > 0, "size must be positive, not ", size);
  const double alpha = node.real("alpha", 1e-4F) / static_cast<double>(size);
  const double beta = node.real("beta", 0.75);
  const double bias = node.real("bias", 1);
  if (size % 2 == 1 || channels == 0) {
    return move_axis(find_op("lrn").call({move_axis(node[0], 1, -1)}, {size / 2, bias, alpha, beta}).front(), -1, 1);
  }
  // An even window reaches one channel further forward than back.
  const int64_t forward = std::min(size / 2, channels);
  const NDArray x = as_working_reals(node[0]);
  const NDArray squares = reshaped(square(x), {x.extent(0), channels, element_count(x.shape().subspan(2))});
  const NDArray sums = reshaped(window_sums(squares, {2 * forward}, {{1}, {1}, {forward - 1}, {forward}}), x.shape());
  return (x / pow((sums * alpha) + bias, beta)).as_type(node[0].dtype());
}

Arrays dropout_layer(const Node& node) {
  const NDArray& x = node[0];
  const DataType mask_type = node.opset() >= 10 ? kBool : x.dtype();
  const bool is_in_step = TrainingMode::is_in_step();
  const NDArray training = TrainingMode::current() != nullptr ? NDArray() : node.optional(2);
  // Looking at a flag that is known costs nothing, and spares inference the random numbers.
  if (!is_in_step && (!training.defined() || (!training.is_traced() && !training.item<bool>()))) {
    return {x, constant_view(1, mask_type, x.shape())};
  }
  const NDArray given =
      node.has_input(1) ? reshaped(stop_gradient(node[1]), {}) : NDArray::scalar(node.real("ratio", 0.5), kFloat32);
  const NDArray asked =
      is_in_step ? as_working_reals(given) : where(reshaped(training, {}), as_working_reals(given), 0);
  const NDArray ratio = checked_elements(asked, asked >= 0 && asked < 1, "the ratio must be at least 0 and below 1");
  // To the registry's ops a seed of 0 means none. The node's own would drop the same elements in every step.
  const int64_t seed = node.has("seed") && !is_in_step ? node.integer("seed") | std::numeric_limits<int64_t>::min() : 0;
  const NDArray noise = call_op("randomuniform", {}, {{"shape", x.shape()}, {"dtype", kFloat32}, {"seed", seed}})[0];
  const NDArray is_kept = noise >= ratio.as_type(kFloat32);
  const NDArray scaled = x / (1 - ratio).as_type(promote(x.dtype(), kFloat32));
  return {where(is_kept, scaled.as_type(x.dtype()), 0), is_kept.as_type(mask_type)};
}

const bool kDeclared = declare({
    {"BatchNormalization", 7, "epsilon:f momentum:f spatial:i training_mode:i", batch_normalization},
    {"InstanceNormalization", 6, "epsilon:f", instance_normalization},
    {"GroupNormalization", 18, "epsilon:f num_groups:i stash_type:d", group_normalization},
    {"LayerNormalization", 17, "axis:i epsilon:f stash_type:d", layer_normalization},
    {"RMSNormalization", 23, "axis:i epsilon:f stash_type:d", rms_normalization},
    {"LpNormalization", 1, "axis:i p:i", lp_normalization},
    {"MeanVarianceNormalization", 9, "axes:I", mean_variance_normalization},
    {"LRN", 1, "alpha:f beta:f bias:f size:i", local_response_normalization},
    {"Dropout", 7, "ratio:f seed:i", dropout_layer},
});

}  // namespace
}  // namespace ndops::onnx
