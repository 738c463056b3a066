#include "ops/built_in_ops.h"
#include "ops/window.h"

namespace ndops {
namespace {

ArraySpec convolution_spec(const Call& call, const NDArray& a, const NDArray& b, ConvMode mode, int64_t groups,
                           IntSpan extents) {
  if (a.rank() < 3 || a.rank() != b.rank() || a.dtype() != b.dtype()) {
    fail("needs two arrays of one type and one rank of at least 3, not ", a.spec(), " and ", b.spec());
  }
  const IntSpan window = mode == ConvMode::kWeightGradient ? extents : IntSpan(b.shape().first(b.rank() - 2));
  const IntSpan input = mode == ConvMode::kInputGradient ? extents : spatial_extents(a.shape());
  require(std::ssize(input) == a.rank() - 2, "extents ", extents, " don't suit rank ", a.rank());
  const int64_t in_channels = mode == ConvMode::kInputGradient ? checked_multiply(b.extent(-2), groups) : a.extent(-1);
  const int64_t out_channels = b.extent(-1);
  require(in_channels % groups == 0 && out_channels % groups == 0, in_channels, " input and ", out_channels,
          " output channels can't be split into ", groups, " groups");

  const Dims x = join({{a.extent(0)}, input, {in_channels}});
  const Dims w = join({window, {in_channels / groups, out_channels}});
  const Dims y = join({{a.extent(0)}, Sliding::from(call.args).output_extents(input, window), {out_channels}});
  const Dims& first = mode == ConvMode::kInputGradient ? y : x;
  const Dims& second = mode == ConvMode::kWeightGradient ? y : w;
  require(a.shape() == first && b.shape() == second, "got shapes ", a.shape(), " and ", b.shape(), " where ",
          IntSpan(first), " and ", IntSpan(second), " would fit");
  if (mode == ConvMode::kForward) return {a.dtype(), y};
  return {a.dtype(), mode == ConvMode::kInputGradient ? x : w};
}

Arrays convolution_derivative(const Call& call, const Backward& d, const NDArray& a, const NDArray& b, ConvMode mode,
                              int64_t groups) {
  // The gradient stands in for the result, and each input is what the other two give.
  const NDArray& x = mode == ConvMode::kInputGradient ? d.grad : a;
  const NDArray& w = mode == ConvMode::kWeightGradient ? d.grad : b;
  const NDArray& other = mode == ConvMode::kInputGradient ? a : b;
  const NDArray& y = mode == ConvMode::kForward ? d.grad : other;
  const auto run = [&](ConvMode how, const NDArray& first, const NDArray& second, IntSpan extents) {
    return call.op.call({first, second}, Sliding::from(call.args).after({how, groups, extents})).front();
  };
  return {mode == ConvMode::kInputGradient ? run(ConvMode::kForward, x, w, {})
                                           : run(ConvMode::kInputGradient, y, w, spatial_extents(x.shape())),
          mode == ConvMode::kWeightGradient ? run(ConvMode::kForward, x, w, {})
                                            : run(ConvMode::kWeightGradient, x, y, w.shape().first(w.rank() - 2))};
}

NDOPS_OP(convolution)
    .doc(
        "Cross-correlation in any number of dimensions, or one of its two transposes. x is [batch, spatial..., "
        "channels], w is [window..., channels / groups, outputs] and y is [batch, spatial..., outputs]. The modes take "
        "(x, w) to y, (y, w) to x, and (x, y) to w; the last two need their result's spatial extents.")
    .input("a", kFloating)
    .input("b", kFloating)
    .choice_arg("mode", {"forward", "input_gradient", "weight_gradient"})
    .int_arg("groups", 1)
    .within(1)
    .ints_arg("extents")
    .within(0)
    .with(Sliding::declare)
    .shapes(&convolution_spec)
    .derivative(&convolution_derivative)
    .sample("[2,6,4] [3,2,6] i=0,2,0,1,2,1,1,1,1,0")
    .sample("[2,3,6] [3,2,6] i=1,2,1,6,1,2,1,1,1,1,0")
    .sample("[2,6,4] [2,3,6] i=2,2,1,3,1,2,1,1,1,1,0")
    .sample("[1,3,4,3,2] [2,2,2,2,2] i=0,1,0,3,1,2,1,3,1,1,2,3,0,1,0,1,0,0");

}  // namespace

NDArray convolve(ConvMode mode, const NDArray& a, const NDArray& b, const Sliding& sliding, int64_t groups,
                 IntSpan extents) {
  return convolution_op({a, b}, sliding.after({mode, groups, extents}));
}

}  // namespace ndops
