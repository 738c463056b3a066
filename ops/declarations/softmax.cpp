#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/reductions.h"
#include "ops/built_in_ops.h"

namespace ndops {
namespace {

void along_an_axis(OpBuilder& op) {
  op.input("x", kFloating).int_arg("axis", -1).in_float32().sample("[3,4]").sample("[2,3,2] i=1");
}

/// x less its maximum, which keeps exp from overflowing.
NDArray shifted(const NDArray& x, int64_t axis) {
  normalize_axis(axis, std::max(x.rank(), 1));
  return x - reduce_max(x, {axis}, true);
}

NDOPS_OP(softmax)
    .doc("exp(x), scaled to sum to 1 along the axis.")
    .with(along_an_axis)
    .composite([](const NDArray& x, int64_t axis) {
      const NDArray powers = exp(shifted(x, axis));
      return powers / reduce_sum(powers, {axis}, true);
    })
    .derivative([](const Backward& d, int64_t axis) {
      return d.out * (d.grad - reduce_sum(d.grad * d.out, {axis}, true));
    });

NDOPS_OP(log_softmax)
    .doc("log(softmax(x)), without underflow.")
    .with(along_an_axis)
    .composite([](const NDArray& x, int64_t axis) {
      const NDArray lowered = shifted(x, axis);
      return lowered - log(reduce_sum(exp(lowered), {axis}, true));
    })
    .derivative([](const Backward& d, int64_t axis) { return d.grad - exp(d.out) * reduce_sum(d.grad, {axis}, true); });

}  // namespace

NDArray softmax(const NDArray& x, int64_t axis) { return softmax_op({&x, 1}, {axis}); }
NDArray log_softmax(const NDArray& x, int64_t axis) { return log_softmax_op({&x, 1}, {axis}); }

}  // namespace ndops
