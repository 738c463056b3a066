// Operators that work along axes: reductions, running totals, rankings, softmax and the losses made from it.

#include "ndops/ops/reductions.h"

#include "graph/onnx/operator.h"
#include "graph/onnx/operators/numbers.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/norms.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ndops/ops/sorting.h"
#include "ops/primitives.h"
#include "ops/reducing.h"

namespace ndops::onnx {
namespace {

using Reduction = NDArray (*)(const NDArray&, IntSpan, bool);

NDArray unchanged(const NDArray& x) { return x; }

/// `of_one_element` is what the reduction does where it has no axes to reduce.
Row reduction_row(const char* name, Reduction function, NDArray (*of_one_element)(const NDArray&) = unchanged) {
  const auto lower = [=](const Node& node) {
    const NDArray& x = node[0];
    const Dims axes = node.has_input(1) && node[1].size() > 0 ? node.ints_in(1) : node.integers("axes");
    const bool reduces = !axes.empty() || !node.flag("noop_with_empty_axes");
    for (const int64_t axis : axes) normalize_axis(axis, std::max(x.rank(), 1));
    return (reduces ? function(x, axes, node.flag("keepdims", true)) : of_one_element(x)).as_type(x.dtype());
  };
  return {name, 1, "axes:I keepdims:i noop_with_empty_axes:i", lower};
}

NDArray mean(const NDArray& x, IntSpan axes, bool keep_dims) {
  if (is_floating(x.dtype())) return reduce_mean(x, axes, keep_dims);
  const NDArray sums = reduce_sum(x.as_type(is_unsigned(x.dtype()) ? kUInt64 : kInt64), axes, keep_dims);
  return sums / reduced_count(x, chosen_axes(x.rank(), axes));
}

NDArray sum_of_magnitudes(const NDArray& x, IntSpan axes, bool keep_dims) {
  return is_floating(x.dtype()) ? reduce_norm1(x, axes, keep_dims) : reduce_sum(abs(x), axes, keep_dims);
}

NDArray sum_of_squares(const NDArray& x, IntSpan axes, bool keep_dims) {
  return is_floating(x.dtype()) ? reduce_sqnorm(x, axes, keep_dims) : reduce_sum(square(x), axes, keep_dims);
}

NDArray length(const NDArray& x, IntSpan axes, bool keep_dims) { return reduce_norm2(as_reals(x), axes, keep_dims); }

NDArray log_sum(const NDArray& x, IntSpan axes, bool keep_dims) {
  return log(reduce_sum(as_working_reals(x), axes, keep_dims));
}

NDArray log_sum_exp(const NDArray& x, IntSpan axes, bool keep_dims) {
  return reduce_logsumexp(as_reals(x), axes, keep_dims);
}

Row position_row(const char* name, Reduction first_extreme) {
  const auto lower = [=](const Node& node) {
    const NDArray& x = node[0];
    const int axis = normalize_axis(node.integer("axis", 0), x.rank());
    const bool keep_dims = node.flag("keepdims", true);
    if (!node.flag("select_last_index")) return first_extreme(x, {axis}, keep_dims);
    return x.extent(axis) - 1 - first_extreme(reverse(x, {axis}), {axis}, keep_dims);
  };
  return {name, 1, "axis:i keepdims:i select_last_index:i", lower};
}

Row running_row(const char* name, int since, NDArray (*totals)(const NDArray&, int64_t, bool, bool)) {
  const auto lower = [=](const Node& node) {
    const int axis = normalize_axis(only_integer(node, 1, "the axis"), node[0].rank());
    return totals(node[0], axis, node.flag("exclusive"), node.flag("reverse"));
  };
  return {name, since, "exclusive:i reverse:i", lower};
}

/// Without `sorted` any order will do, so it is ignored.
Arrays lower_top_k(const Node& node) {
  const int64_t axis = node.integer("axis", -1);
  const int64_t k = node.opset() < 10 ? node.integer("k") : only_integer(node, 1, "K");
  const NDArray rows = move_axis(node[0], axis, -1);
  require(k >= 0 && k <= rows.extent(-1), "K is ", k, ", but axis ", axis, " of shape ", node[0].shape(), " has ",
          rows.extent(-1), " elements");
  const NDArray positions =
      call_op("ranked_positions", {rows}, {{"first", 0}, {"count", k}, {"descending", node.flag("largest", true)}})[0];
  return {move_axis(take(rows, positions, -1, rows.rank() - 1), -1, axis), move_axis(positions, -1, axis)};
}

NDArray hardmax(const NDArray& x, int64_t axis) {
  if (x.size() == 0) return x;
  const NDArray places = reshaped(iota(x.extent(axis)), join({{x.extent(axis)}, Dims::filled(x.rank() - 1 - axis, 1)}));
  return (places == argmax(x, {axis}, true)).as_type(x.dtype());
}

/// Before opset 13, the axis and all that follow it count as one.
Row softmax_row(const char* name, NDArray (*function)(const NDArray&, int64_t)) {
  const auto lower = [=](const Node& node) {
    const NDArray& x = node[0];
    const bool joins_axes = node.opset() < 13;
    const int axis = normalize_axis(node.integer("axis", joins_axes ? 1 : -1), x.rank());
    if (!joins_axes) return function(x, axis);
    const NDArray rows = reshaped(x, join({x.shape().first(axis), {element_count(x.shape().subspan(axis))}}));
    return reshaped(function(rows, axis), x.shape());
  };
  return {name, 1, "axis:i", lower};
}

NDArray negative_log_likelihood(const Node& node, const NDArray& log_probabilities) {
  const IntSpan shape = log_probabilities.shape();
  NDArray labels = node[1];
  require(shape.size() >= 2 && labels.shape() == reduced_shape(shape, {1}, false), "the labels have shape ",
          labels.shape(), ", but must have that of the scores, ", shape, ", without axis 1");
  const NDArray counts = node.has("ignore_index") ? labels != node.integer("ignore_index") : NDArray();
  if (counts.defined()) labels = where(counts, labels, 0);

  NDArray losses = -reshaped(take_along_axis(log_probabilities, expand_dims(labels, 1), 1), labels.shape());
  NDArray weights = constant_view(1, losses.dtype(), labels.shape());
  if (node.has_input(2)) {
    require(node[2].shape() == IntSpan{shape[1]}, "the weights have shape ", node[2].shape(), ", but there are ",
            shape[1], " classes");
    weights = gather(node[2].as_type(losses.dtype()), labels);
  }
  if (counts.defined()) {
    losses = where(counts, losses, 0);
    weights = where(counts, weights, 0);
  }
  if (node.has_input(2)) losses = losses * weights;

  const std::string reduction = node.string("reduction", "mean");
  if (reduction != "none") losses = reduce_sum(losses);
  if (reduction == "mean") losses = losses / reduce_sum(weights);
  return losses.as_type(node[0].dtype());
}

Arrays lower_cross_entropy(const Node& node) {
  const NDArray log_probabilities = log_softmax(as_working_reals(node[0]), 1);
  return {negative_log_likelihood(node, log_probabilities), log_probabilities.as_type(node[0].dtype())};
}

constexpr const char* kLossAttributes = "ignore_index:i reduction:s=none|sum|mean";

[[maybe_unused]] const bool kIsDeclared = declare({
    reduction_row("ReduceSum", reduce_sum),
    reduction_row("ReduceProd", reduce_prod),
    reduction_row("ReduceMax", reduce_max),
    reduction_row("ReduceMin", reduce_min),
    reduction_row("ReduceMean", mean),
    reduction_row("ReduceL1", sum_of_magnitudes, abs),
    reduction_row("ReduceL2", length, abs),
    reduction_row("ReduceSumSquare", sum_of_squares, square),
    reduction_row("ReduceLogSum", log_sum, [](const NDArray& x) { return log(as_reals(x)); }),
    reduction_row("ReduceLogSumExp", log_sum_exp),
    position_row("ArgMax", argmax),
    position_row("ArgMin", argmin),
    running_row("CumSum", 11, cumsum),
    running_row("CumProd", 26, cumprod),
    {"TopK", 1, "axis:i k:i largest:i sorted:i", lower_top_k},
    softmax_row("Softmax", softmax),
    softmax_row("LogSoftmax", log_softmax),
    softmax_row("Hardmax", hardmax),
    {"NegativeLogLikelihoodLoss", 12, kLossAttributes,
     [](const Node& node) { return negative_log_likelihood(node, as_working_reals(node[0])); }},
    {"SoftmaxCrossEntropyLoss", 12, kLossAttributes, lower_cross_entropy},
});

}  // namespace
}  // namespace ndops::onnx
