#include "train/losses.h"

#include "ndops/ops/elementwise.h"
#include "ndops/ops/math.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ops/extents.h"
#include "ops/primitives.h"
#include "ops/selection.h"

namespace ndops {
namespace {

bool has_shape(const NDArray& target, IntSpan shape) {
  return without_unit_axes(target.shape()) == without_unit_axes(shape);
}

/// Broadcasting [n] against [n,1] would compare every row with every other.
NDArray like_output(const NDArray& output, const NDArray& target) {
  require(has_shape(target, output.shape()), "the output has shape ", output.shape(), " but the target has ",
          target.shape());
  return reshaped(target, output.shape()).as_type(output.dtype());
}

/// The target as a class's number for each row of scores, if it has that form.
NDArray class_numbers(const NDArray& scores, const NDArray& target) {
  if (scores.rank() == 0 || scores.extent(-1) < 2) return {};
  const IntSpan rows = scores.shape().first(scores.rank() - 1);
  return has_shape(target, rows) ? as_indices(reshaped(target, rows)).as_type(kInt64) : NDArray();
}

/// A negative class marks padding, which doesn't count.
NDArray mean_of_counted(const NDArray& values, const NDArray& classes) {
  const NDArray counts = classes >= 0;
  return reduce_sum(where(counts, values, 0)) / maximum(reduce_sum(counts.as_type(values.dtype())), 1);
}

void check_scores(const NDArray& scores) {
  require(scores.rank() > 0 && scores.extent(-1) > 1,
          "the loss needs a score for each of two or more classes along the ", "last axis, but the output has shape ",
          scores.shape(), "; binary_cross_entropy takes one score");
}

NDArray cross_entropy(const NDArray& logits, const NDArray& target) {
  check_scores(logits);
  const NDArray classes = class_numbers(logits, target);
  if (!classes.defined())
    return reduce_mean(softmax_cross_entropy_loss_with_logits(logits, like_output(logits, target)));
  return mean_of_counted(sparse_softmax_cross_entropy_loss_with_logits(maximum(classes, 0), logits), classes);
}

NDArray log_loss(const NDArray& probabilities, const NDArray& target) {
  constexpr double kLeast = 1e-12;
  check_scores(probabilities);
  const NDArray surprise = -log(probabilities + kLeast);
  const NDArray classes = class_numbers(probabilities, target);
  if (!classes.defined()) return reduce_mean(reduce_sum(surprise * like_output(probabilities, target), {-1}));
  return mean_of_counted(take(surprise, maximum(classes, 0), classes.rank(), classes.rank()), classes);
}

NDArray binary_cross_entropy(const NDArray& logits, const NDArray& target) {
  const NDArray wanted = like_output(logits, target);
  const NDArray share =
      checked(wanted, wanted >= 0 && wanted <= 1, "the target of binary_cross_entropy must be from 0 to 1");
  return reduce_mean(softplus(logits) - (logits * share));
}

NDArray binary_accuracy(const NDArray& logits, const NDArray& target) {
  return reduce_mean(((logits > 0) == (like_output(logits, target) > 0.5)).as_type(kFloat32));
}

NDArray mse(const NDArray& output, const NDArray& target) {
  return reduce_mean(square(output - like_output(output, target)));
}
NDArray mae(const NDArray& output, const NDArray& target) {
  return reduce_mean(abs(output - like_output(output, target)));
}

NDArray huber(const NDArray& output, const NDArray& target) {
  const NDArray error = abs(output - like_output(output, target));
  return reduce_mean(where(error < 1, square(error) / 2, error - 0.5));
}

constexpr std::array<NamedLoss, 6> kLosses = {{{"cross_entropy", cross_entropy, class_accuracy},
                                               {"binary_cross_entropy", binary_cross_entropy, binary_accuracy},
                                               {"log_loss", log_loss, class_accuracy},
                                               {"mse", mse, nullptr},
                                               {"mae", mae, nullptr},
                                               {"huber", huber, nullptr}}};

}  // namespace

const NamedLoss* find_loss(std::string_view name) {
  const auto* const found = std::ranges::find(kLosses, name, &NamedLoss::name);
  return found != kLosses.end() ? found : nullptr;
}

std::string loss_names() {
  std::string names;
  for (const NamedLoss& loss : kLosses) names += text(names.empty() ? "" : ", ", loss.name);
  return names;
}

NDArray class_accuracy(const NDArray& scores, const NDArray& target) {
  NDArray classes = class_numbers(scores, target);
  if (!classes.defined() && scores.rank() > 1 && scores.extent(-1) > 1 && scores.shape() == target.shape()) {
    classes = argmax(target, {-1});
  }
  if (!classes.defined()) return {};
  return mean_of_counted((argmax(scores, {-1}) == classes).as_type(kFloat32), classes);
}

}  // namespace ndops
