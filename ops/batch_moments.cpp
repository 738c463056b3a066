#include "ops/batch_moments.h"

#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/reductions.h"
#include "ops/inner_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

Dims other_axes(const NDArray& x, int64_t axis) { return join({axis_range(0, axis), axis_range(axis + 1, x.rank())}); }

Arrays body(const NDArray& x, const NDArray& gain, const NDArray& bias, int64_t axis, double epsilon) {
  const Dims others = other_axes(x, axis);
  const NDArray mean = reduce_mean(x, others, true);
  const NDArray variance = reduce_variance(x, others, true);
  return {batchnorm(x, mean, variance, gain, bias, axis, epsilon), mean, variance};
}

Arrays derivative(const Backward& d, const NDArray& x, const NDArray& gain, const NDArray& bias, int64_t axis,
                  double epsilon) {
  const Dims others = other_axes(x, axis);
  const NDArray& mean = d.outs[1];
  const NDArray centred = x - mean;
  const NDArray inverse = 1 / sqrt(d.outs[2] + epsilon);
  const NDArray scale = gain.defined() ? inverse * reshaped(gain, mean.shape()) : inverse;
  const NDArray of_bias = reduce_sum(d.grad, others, true);
  const NDArray of_gain = reduce_sum(d.grad * centred, others, true) * inverse;

  const NDArray of_mean = d.grads[1] - (of_bias * scale);
  const NDArray twice_of_variance = (2 * d.grads[2]) - (of_gain * scale * inverse);
  const int64_t count = x.size() / std::max<int64_t>(x.extent(axis), 1);
  const auto shaped_as = [](const NDArray& gradient, const NDArray& input) {
    return input.defined() ? reshaped(gradient, input.shape()) : NDArray();
  };
  return {(d.grad * scale) + (centred * (twice_of_variance / count)) + (of_mean / count), shaped_as(of_gain, gain),
          shaped_as(of_bias, bias)};
}

}  // namespace

NormalizedBatch normalized_by_own_moments(const NDArray& x, const NDArray& gain, const NDArray& bias, int axis,
                                          double epsilon) {
  static const DeclarableOp& op = make_inner_op(
      {"batchnorm.training", {{"axis", ArgKind::kInt}, {"epsilon", ArgKind::kFloat}}, &body, &derivative});
  const Arrays results = op.call({x, gain, bias}, {axis, epsilon});
  return {results[0], results[1].reshape({x.extent(axis)}), results[2].reshape({x.extent(axis)})};
}

}  // namespace ndops
