#include <cmath>
#include <numbers>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// Weights the losses of the samples and reduces them. A mean over no weight at all is 0.
NDArray weighted_loss(const NDArray& losses, const NDArray& given, LossReduction reduction) {
  const NDArray weights =
      broadcast(given.size() == 1 ? reshaped(given, {}) : given, losses.shape()).as_type(losses.dtype());
  NDArray weighted = losses * weights;
  if (reduction == LossReduction::kNone) return weighted;
  NDArray total = reduce_sum(weighted);
  if (reduction == LossReduction::kSum) return total;
  const NDArray divisor = reduce_sum(reduction == LossReduction::kMeanByWeight ? weights : weights != 0);
  const NDArray is_zero = divisor == 0;
  return where(is_zero, 0, total / where(is_zero, 1, divisor));
}

void reduced(OpBuilder& op) {
  op.choice_arg("reduction", {"none", "sum", "mean_by_weight", "mean_by_nonzero_weight_count"});
}

NDOPS_OP(softmax_cross_entropy_loss_with_logits)
    .doc("For each sample, the cross-entropy of softmax(logits) against class probabilities.")
    .input("logits", kFloating)
    .input("labels")
    .int_arg("axis", -1)
    .in_float32()
    .composite([](const NDArray& logits, const NDArray& given, int64_t axis) {
      require(given.shape() == logits.shape(), "the labels have shape ", given.shape(), " but the logits have ",
              logits.shape());
      const NDArray labels = given.as_type(logits.dtype());
      // A class that is masked with a logit of -inf, and has no probability, adds nothing rather than 0 * inf.
      const NDArray logs = log_softmax(logits, axis);
      const NDArray is_masked = labels == 0 && logs == -std::numeric_limits<double>::infinity();
      return 0 - reduce_sum(labels * where(is_masked, 0, logs), {axis});
    })
    .loss_grad({"logits", "labels"})
    .sample("[3,4] [3,4]:0..1")
    .sample("[2,3,2] [2,3,2]:0..1 i=1");

NDOPS_OP(softmax_cross_entropy_loss)
    .doc(
        "The weighted cross-entropy of softmax(logits) against class probabilities along the last axis. Smoothing "
        "moves that share of each label to all classes evenly. The losses of [samples, classes] are a vector if the "
        "weights are one, and otherwise a column, as in libnd4j; the weights may then be a number, a column or a row.")
    .input("logits", kFloating)
    .input("weights")
    .input("labels")
    .with(reduced)
    .float_arg("label_smoothing", 0)
    .in_float32()
    .composite([](const NDArray& logits, const NDArray& weights, const NDArray& labels, LossReduction reduction,
                  double smoothing) {
      NDArray targets = labels.as_type(logits.dtype());
      if (smoothing != 0) targets = targets * (1 - smoothing) + smoothing / static_cast<double>(logits.extent(-1));
      const NDArray losses = softmax_cross_entropy_loss_with_logits(logits, targets);
      if (losses.rank() != 1 || weights.rank() == 1) return weighted_loss(losses, weights, reduction);
      const bool is_row = weights.rank() == 2 && weights.extent(0) == 1;
      return weighted_loss(expand_dims(losses, 1), is_row ? weights.transpose() : weights, reduction);
    })
    .loss_grad({"logits", "weights", "labels"})
    .sample("[3,4] [3]:0.5..2 [3,4]:0..1 i=0")
    .sample("[3,4] []:0.5..2 [3,4]:0..1 i=1 t=0.1")
    .sample("[2,3,4] [2,1]:0.5..2 [2,3,4]:0..1 i=2")
    .sample("[3,4] [3,1]:0.5..2 [3,4]:0..1 i=3");

NDOPS_OP(sparse_softmax_cross_entropy_loss_with_logits)
    .doc("For each sample, the cross-entropy of softmax(logits), along the last axis, against a class number.")
    .input("labels", kInteger)
    .input("logits", kFloating)
    .in_float32()
    .composite([](const NDArray& labels, const NDArray& logits) {
      require(logits.rank() == labels.rank() + 1 && labels.shape() == logits.shape().first(labels.rank()),
              "the labels have shape ", labels.shape(), ", which isn't the logits' ", logits.shape(),
              " without its last axis");
      return 0 - take(log_softmax(logits), labels, -1, labels.rank());
    })
    .loss_grad({"logits"})
    .sample("int64[3]:0..4 [3,4]")
    .sample("int32[2,2]:0..3 [2,2,3]");

void compares(OpBuilder& op, const char* predictions) {
  op.input(predictions, kNumeric).input("weights").input("labels").with(reduced).in_float32();
  op.loss_grad({predictions, "weights", "labels"});
}

void of_predictions(OpBuilder& op) { compares(op, "predictions"); }
void of_logits(OpBuilder& op) { compares(op, "logits"); }
void of_log_predictions(OpBuilder& op) { compares(op, "log_predictions"); }

/// The body of a loss whose inputs are (predictions, weights, labels). `losses` sees the first and last in one type.
NDArray compared(const Call& call, const std::function<NDArray(const NDArray&, const NDArray&)>& losses) {
  const NDArray& given = call.input(0);
  const NDArray& weights = call.input(1);
  const NDArray& labels = call.input(2);
  require(labels.shape() == given.shape(), "the labels have shape ", labels.shape(), " but the ",
          call.op.schema().inputs[0].name, " have ", given.shape());
  const NDArray predictions = as_floating(given);
  return weighted_loss(losses(predictions, labels.as_type(predictions.dtype())), weights,
                       static_cast<LossReduction>(call.arg("reduction").as_int()));
}

NDOPS_OP(absolute_difference_loss)
    .doc(
        "|predictions - labels|, times the weights, which broadcast to it. The reduction keeps that shape, or sums, "
        "or divides the sum by that of the broadcast weights or by how many of them aren't 0. A mean over no weight "
        "is 0.")
    .with(of_predictions)
    .composite([](const Call& call) {
      return compared(call,
                      [](const NDArray& predictions, const NDArray& labels) { return abs(predictions - labels); });
    })
    .sample("[2,3] [2,3]:0.5..2 [2,3] i=0")
    .sample("[2,3] [2,1]:0.5..2 [2,3] i=2");

NDOPS_OP(mean_sqerr_loss)
    .doc("(predictions - labels)^2, weighted and reduced as in absolute_difference_loss.")
    .with(of_predictions)
    .composite([](const Call& call) {
      return compared(call,
                      [](const NDArray& predictions, const NDArray& labels) { return square(predictions - labels); });
    })
    .sample("[2,3] []:0.5..2 [2,3] i=1")
    .sample("[2,3] [1,3]:0.5..2 [2,3] i=3");

NDOPS_OP(huber_loss)
    .doc(
        "With e = predictions - labels: e^2 / 2 where |e| is at most delta, and delta * (|e| - delta / 2) elsewhere. "
        "It is weighted and reduced as in absolute_difference_loss.")
    .with(of_predictions)
    .float_arg("delta", 1)
    .composite([](const Call& call, LossReduction /*reduction*/, double delta) {
      require(delta >= 0, "delta must be at least 0, not ", delta);
      return compared(call, [&](const NDArray& predictions, const NDArray& labels) {
        const NDArray error = predictions - labels;
        const NDArray slope = clipbyvalue(error, -delta, delta);
        return slope * (error - 0.5 * slope);
      });
    })
    .sample("[2,3] [2,3]:0.5..2 [2,3] i=0 t=0.9")
    .sample("[4] []:0.5..2 [4] i=2");

NDOPS_OP(hinge_loss)
    .doc(
        "max(0, 1 - (2 * labels - 1) * logits) for labels of 0 and 1, weighted and reduced as in "
        "absolute_difference_loss.")
    .with(of_logits)
    .composite([](const Call& call) {
      return compared(call,
                      [](const NDArray& logits, const NDArray& labels) { return relu(1 - (2 * labels - 1) * logits); });
    })
    .sample("[2,3] [2,3]:0.5..2 [2,3]=0,1,1,0,1,0 i=0")
    .sample("[4] []:0.5..2 bool[4] i=3");

NDOPS_OP(log_loss)
    .doc(
        "For predicted probabilities p: -labels * log(p + epsilon) - (1 - labels) * log(1 - p + epsilon), weighted "
        "and reduced as in absolute_difference_loss.")
    .with(of_predictions)
    .float_arg("epsilon", 1e-7)
    .composite([](const Call& call, LossReduction /*reduction*/, double epsilon) {
      return compared(call, [&](const NDArray& predictions, const NDArray& labels) {
        return (labels - 1) * log(1 - predictions + epsilon) - labels * log(predictions + epsilon);
      });
    })
    .sample("[2,3]:0.1..0.7 [2,3]:0.5..2 [2,3]:0..1 i=0 t=0.25")
    .sample("[4]:0.1..0.7 []:0.5..2 [4]:0..1 i=2 t=0.5");

/// Stirling's approximation of log(n!), which diverges at 0, where the true value is 0.
NDArray stirling(const NDArray& counts) {
  const NDArray is_zero = counts == 0;
  const NDArray n = where(is_zero, 1, counts);
  return where(is_zero, 0, (n + 0.5) * log(n) - n + 0.5 * std::log(2 * std::numbers::pi));
}

NDOPS_OP(log_poisson_loss)
    .doc(
        "The negative log-likelihood of counts under Poisson distributions: exp(log_predictions) - labels * "
        "log_predictions, weighted and reduced as in absolute_difference_loss. `full` adds Stirling's approximation "
        "of log(labels!), or 0 for a label of 0.")
    .with(of_log_predictions)
    .bool_arg("full")
    .in_list(ArgList::kI)
    .composite([](const Call& call, LossReduction /*reduction*/, bool full) {
      return compared(call, [&](const NDArray& logs, const NDArray& labels) {
        const NDArray losses = exp(logs) - labels * logs;
        return full ? losses + stirling(labels) : losses;
      });
    })
    .sample("[2,3] [2,3]:0.5..2 [2,3]:0.5..3 i=0")
    .sample("[4] []:0.5..2 [4]:0.5..3 i=2,1");

NDOPS_OP(sigm_cross_entropy_loss)
    .doc(
        "The cross-entropy of sigmoid(logits) against probabilities, without overflow, weighted and reduced as in "
        "absolute_difference_loss. Smoothing moves the labels that share of the way to 1/2.")
    .with(of_logits)
    .float_arg("label_smoothing", 0)
    .composite([](const Call& call, LossReduction /*reduction*/, double smoothing) {
      return compared(call, [&](const NDArray& logits, const NDArray& labels) {
        const NDArray targets = smoothing == 0 ? labels : labels * (1 - smoothing) + 0.5 * smoothing;
        // Each branch is the whole function, so there is no false kink at 0.
        const NDArray is_positive = logits > 0;
        return logits * (is_positive.as_type(logits.dtype()) - targets) +
               log1p(exp(where(is_positive, -logits, logits)));
      });
    })
    .sample("[2,3] [2,3]:0.5..2 [2,3]:0..1 i=0")
    .sample("[3]=0,-1,2 []:0.5..2 [3]:0..1 i=3 t=0.25");

NDOPS_OP(cosine_distance_loss)
    .doc(
        "1 - sum(predictions * labels) along an axis, which stays with extent 1. That is the cosine distance if both "
        "have unit length. It is weighted and reduced as in absolute_difference_loss.")
    .with(of_predictions)
    .int_arg("axis", -1)
    .composite([](const Call& call, LossReduction /*reduction*/, int64_t axis) {
      return compared(call, [&](const NDArray& predictions, const NDArray& labels) {
        return 1 - reduce_sum(predictions * labels, {normalize_axis(axis, labels.rank())}, true);
      });
    })
    .sample("[2,3] [2,1]:0.5..2 [2,3] i=0")
    .sample("[2,3] [1,3]:0.5..2 [2,3] i=2,0");

NDOPS_OP(mean_pairwssqerr_loss)
    .doc(
        "For each sample along the first axis, with e = predictions - labels: twice the mean of (e[i] - e[j])^2 over "
        "all pairs of its elements, or 0 if it has no pair. The other axes stay with extent 1. It is weighted and "
        "reduced as in absolute_difference_loss.")
    .with(of_predictions)
    .composite([](const Call& call) {
      return compared(call, [](const NDArray& predictions, const NDArray& labels) {
        require(labels.rank() > 0, "the predictions need an axis of samples, but have rank 0");
        const Dims axes = axis_range(1, labels.rank());
        const int64_t count = element_count(labels.shape().subspan(1));
        // The mean over pairs is twice the sample variance, which takes linear time and doesn't cancel.
        const NDArray errors = predictions - labels;
        const NDArray centred = errors - reduce(errors, ReduceMode::kMean, axes, true);
        return reduce(square(centred), ReduceMode::kSum, axes, true) *
               (4 / static_cast<double>(std::max<int64_t>(count - 1, 1)));
      });
    })
    .sample("[2,3] [2,1]:0.5..2 [2,3] i=0")
    .sample("[2,3,2] []:0.5..2 [2,3,2] i=3");

NDOPS_OP(weighted_cross_entropy_with_logits)
    .doc(
        "-positive_weights * targets * log(sigmoid(logits)) - (1 - targets) * log(1 - sigmoid(logits)), without "
        "overflow. There is one weight, or one for each class along the last axis.")
    .input("targets")
    .input("logits", kFloating)
    .input("positive_weights")
    .in_float32()
    .composite([](const NDArray& targets, const NDArray& logits, const NDArray& weights) {
      require(targets.shape() == logits.shape(), "the targets have shape ", targets.shape(), " but the logits have ",
              logits.shape());
      require(weights.size() == 1 || (logits.rank() > 0 && weights.size() == logits.extent(-1)), "logits of shape ",
              logits.shape(), " need one weight, or one for each class along the last axis, not ", weights.shape());
      const NDArray positive = targets.as_type(promote(targets.dtype(), logits.dtype()));
      const NDArray factors = reshaped(weights, weights.size() == 1 ? Dims{} : Dims{weights.size()});
      return (1 - positive) * softplus(logits) + factors.as_type(positive.dtype()) * positive * softplus(-logits);
    })
    .sample("[2,3]:0..1 [2,3] [3]:0.5..2")
    .sample("[4]:0..1 [4] []:0.5..2");

NDOPS_OP(l2_loss)
    .doc("Half the sum of the squares of all elements.")
    .input("x", kNumeric)
    .in_float32()
    .composite([](const NDArray& x) { return 0.5 * reduce_sum(square(as_floating(x))); })
    .sample("[2,3]");

}  // namespace

NDArray softmax_cross_entropy_loss(const NDArray& logits, const NDArray& labels, const LossOptions& options) {
  NDArray weights = options.weights.defined() ? options.weights : NDArray::scalar(1, logits.dtype());
  // A number would make the losses of a matrix a column.
  if (weights.rank() == 0) weights = reshaped(weights, {1});
  return softmax_cross_entropy_loss_op({logits, weights, labels}, {options.reduction, options.label_smoothing});
}

NDArray softmax_cross_entropy_loss_with_logits(const NDArray& logits, const NDArray& labels, int64_t axis) {
  return softmax_cross_entropy_loss_with_logits_op({logits, labels}, {axis});
}

NDArray sparse_softmax_cross_entropy_loss_with_logits(const NDArray& labels, const NDArray& logits) {
  return sparse_softmax_cross_entropy_loss_with_logits_op({labels, logits});
}

}  // namespace ndops
