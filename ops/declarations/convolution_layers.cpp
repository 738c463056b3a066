// libnd4j's convolution layers, in all their layouts, on the `convolution` primitive.

#include "ndops/ops/elementwise.h"
#include "ops/adapters.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/window.h"

namespace ndops {
namespace {

template <int kRank>
void format_args(OpBuilder& op) {
  data_format_arg(op, kRank);
  if (kRank == 1) op.choice_arg("weight_format", {"WIO", "OIW", "OWI"});
  if (kRank == 2) op.choice_arg("weight_format", {"HWIO", "OIHW", "OHWI"});
  if (kRank == 3) op.choice_arg("weight_format", {"DHWIO", "OIDHW", "ODHWI"});
}

template <int kRank>
void layer_args(OpBuilder& op) {
  window_args(op, kRank);
  format_args<kRank>(op);
}

void layer_inputs(OpBuilder& op) {
  op.input("x", kNumeric).input("weights", kFloating).optional_input("bias", kFloating);
}

IntSpan window_of(const NDArray& w) { return w.shape().first(w.rank() - 2); }

/// A view of the weights as [window..., I, O], whose window must be as `given` wherever that is positive.
NDArray window_first(const Call& call, const NDArray& weights, IntSpan given) {
  const auto rank = std::ssize(given);
  require(weights.rank() == rank + 2, "the weights must have rank ", rank + 2, ", not shape ", weights.shape());
  const std::array<Dims, 3> orders = {axis_range(0, rank + 2), join({axis_range(2, rank + 2), {1, 0}}),
                                      join({axis_range(1, rank + 2), {0}})};
  NDArray w = permuted(weights, orders.at(call.arg("weight_format").as_int()));
  const auto agrees = [](int64_t asked, int64_t actual) { return asked <= 0 || asked == actual; };
  require(std::ranges::equal(given, window_of(w), agrees), "the window must be ", given, " but the weights have ",
          window_of(w), " (shape ", weights.shape(), ")");
  return w;
}

/// The input and weights of a layer as the primitive takes them.
struct Layer {
  /// `channel_axis` is the axis of [window..., I, O] that runs over the input's channels.
  Layer(const Call& call, const NDArray& input, const NDArray& weights, IntSpan window, int channel_axis = -2) {
    const DataType dtype = promote(input.dtype(), weights.dtype());
    x = channels_last_input(call, input, static_cast<int>(window.size())).as_type(dtype);
    w = window_first(call, weights, window).as_type(dtype);
    const std::array<std::array<const char*, 2>, 3> formats = {{{"NCW", "NWC"}, {"NCHW", "NHWC"}, {"NCDHW", "NDHWC"}}};
    require(x.extent(-1) == w.extent(channel_axis), "input has ", x.extent(-1), " channels (shape ", input.shape(),
            ", ", formats.at(window.size() - 1).at(static_cast<int>(data_format_of(call))), ") but the weights expect ",
            w.extent(channel_axis), " (shape ", weights.shape(), ")");
  }

  NDArray x;
  NDArray w;
};

NDArray forward(const Call& call, const NDArray& x, const NDArray& w, int64_t groups) {
  const Sliding sliding = sliding_of(call, spatial_extents(x.shape()), window_of(w));
  return convolve(ConvMode::kForward, x, w, sliding, groups, {});
}

NDArray pointwise(const NDArray& x, const NDArray& w) {
  return convolve(ConvMode::kForward, x, w, Sliding{{1, 1}, {1, 1}, {0, 0}, {0, 0}}, 1, {});
}

/// Adds the bias, if there is one, to a channels-last result, and goes back to the call's data format.
NDArray finished(const Call& call, NDArray y, const NDArray& bias) {
  if (bias.defined()) {
    require(bias.size() == y.extent(-1) && bias.rank() <= 2, "the bias has shape ", bias.shape(), " but there are ",
            y.extent(-1), " output channels");
    y = y + reshaped(bias, {bias.size()});
  }
  return from_channels_last(y, data_format_of(call));
}

template <int kRank>
void plain_layer(OpBuilder& op) {
  op.with(layer_inputs).with(layer_args<kRank>);
  op.composite([](const Call& call, const NDArray& input, const NDArray& weights, const NDArray& bias) {
    const auto [x, w] = Layer(call, input, weights, per_axis(call, "window", kRank));
    return finished(call, forward(call, x, w, 1), bias);
  });
}

NDOPS_OP(conv1d)
    .doc(
        "conv2d along one spatial axis: y[n, t, o] = bias[o] + the sum of x[n, t * stride + k * dilation - pad, i] * "
        "weights[k, i, o]. With causal padding no result depends on a later step.")
    .with(plain_layer<1>)
    .sample("[2,2,5] [3,2,3] [3] i=3,1,1,1,0,0")
    .sample("[1,6,2] [3,2,2] i=-1,2,0,2,2,1,1")
    .sample("[1,2,5] [3,2,2] [1,3] i=2,2,0,1,1,0,2");

NDOPS_OP(conv2d)
    .doc(
        "2-D cross-correlation, plus a bias for each output channel. In the weight formats I is the input channels "
        "and O the output channels; a window of -1 is taken from the weights. Valid padding adds `pad` zeros at both "
        "ends. Same padding adds enough for ceil(extent / stride) results, with an odd one at the end, and causal "
        "padding puts all of the window's overhang in front.")
    .with(plain_layer<2>)
    .sample("[2,2,5,4] [3,2,2,3] [3] i=3,2,1,1,0,0,1,1,0,0")
    .sample("[1,5,6,2] [3,2,3,3] i=3,3,2,2,0,0,1,1,1,1,1")
    .sample("[1,2,5,5] [2,2,2,2] [2] i=-1,-1,1,2,1,2,2,1,0,0,2")
    .sample("[2,4,5,1] [2,2,1,3] i=2,2,1,2,0,0,2,1,2,1")
    .sample("[2,3,3,3] [1,1,3,2] i=1,1,1,1,0,0,1,1,0,1");

NDOPS_OP(conv3dnew)
    .doc("conv2d along three spatial axes: depth, height and width.")
    .with(plain_layer<3>)
    .sample("[1,2,3,3,2] [2,2,1,2,3] [3] i=2,2,1,1,1,1,0,1,0,1,1,1,0,0")
    .sample("[1,3,3,2,2] [2,2,2,2,2] i=-1,-1,-1,2,1,1,0,0,0,1,1,2,1,1,1");

NDOPS_OP(pointwise_conv2d)
    .doc("conv2d with a 1 by 1 window: one linear map of each pixel's channels, plus a bias.")
    .with(layer_inputs)
    .with(format_args<2>)
    .composite([](const Call& call, const NDArray& input, const NDArray& weights, const NDArray& bias) {
      const auto [x, w] = Layer(call, input, weights, {1, 1});
      return finished(call, pointwise(x, w), bias);
    })
    .sample("[2,3,2,2] [1,1,3,2] [2]")
    .sample("[1,2,2,3] [2,3,1,1] i=1,1");

/// A convolution with a group for each channel.
NDArray depthwise(const Call& call, const NDArray& input, const NDArray& weights) {
  const auto [x, w] = Layer(call, input, weights, per_axis(call, "window", 2));
  const int64_t groups = std::max<int64_t>(x.extent(-1), 1);
  const Dims grouped = join({window_of(w), {x.extent(-1) / groups, checked_multiply(w.extent(-2), w.extent(-1))}});
  return forward(call, x, reshaped(w, grouped), groups);
}

NDOPS_OP(depthwise_conv2d)
    .doc(
        "conv2d of each channel by itself. The weights' O is the number of filters for each channel, and filter m of "
        "channel c gives output channel c * O + m.")
    .with(layer_inputs)
    .with(layer_args<2>)
    .composite([](const Call& call, const NDArray& input, const NDArray& weights, const NDArray& bias) {
      return finished(call, depthwise(call, input, weights), bias);
    })
    .sample("[1,2,4,3] [3,2,2,2] [4] i=3,2,1,1,1,0,1,1,0,0")
    .sample("[2,4,4,3] [1,3,2,2] i=2,2,2,1,0,0,1,2,1,1,1");

NDOPS_OP(sconv2d)
    .doc(
        "Separable convolution: depthwise_conv2d, then pointwise_conv2d if its weights are given, then the bias. A "
        "third array that hasn't rank 4 is the bias. sconv2d_bp also takes libnd4j's order, with the gradient second.")
    .input("x", kNumeric)
    .input("depthwise_weights", kFloating)
    .optional_input("pointwise_weights", kFloating)
    .optional_input("bias", kFloating)
    .with(layer_args<2>)
    .adapter([](OpArgsHolder& call) {
      Arrays& arrays = call.getInArrs();
      if (arrays.size() == 3 && arrays[2].defined() && arrays[2].rank() != 4) arrays.insert_at(2, NDArray());
    })
    .bp_adapter(gradient_comes_second)
    .in_float32()
    .composite([](const Call& call, const NDArray& input, const NDArray& depthwise_weights,
                  const NDArray& pointwise_weights, const NDArray& bias) {
      const NDArray y = depthwise(call, input, depthwise_weights);
      if (!pointwise_weights.defined()) return finished(call, y, bias);
      const NDArray w = window_first(call, pointwise_weights, {1, 1});
      require(w.extent(-2) == y.extent(-1), "the depthwise step gives ", y.extent(-1),
              " channels but the pointwise weights expect ", w.extent(-2), " (shape ", pointwise_weights.shape(), ")");
      const DataType dtype = promote(y.dtype(), w.dtype());
      return finished(call, pointwise(y.as_type(dtype), w.as_type(dtype)), bias);
    })
    .sample("[1,2,3,3] [2,2,2,2] [1,1,4,3] [3] i=2,2,1,1,0,0,1,1,0,0")
    .sample("[1,3,4,2] [1,2,2,2] _ [2] i=2,2,1,2,0,0,1,1,1,1,2");

/// Undoes the shape of a convolution: from x, shaped like its result, to an array with these spatial extents.
NDArray transposed(const Call& call, const NDArray& x, const NDArray& w, IntSpan extents) {
  const Sliding sliding = sliding_of(call, extents, window_of(w));
  const Dims convolved = sliding.output_extents(extents, window_of(w));
  require(spatial_extents(x.shape()) == convolved, "convolving a result of ", extents, " pixels would give ",
          IntSpan(convolved), ", but the input has ", spatial_extents(x.shape()));
  return convolve(ConvMode::kInputGradient, x, w, sliding, 1, extents);
}

Dims deconvolved_extents(const Call& call, IntSpan input, IntSpan window) {
  const auto rank = static_cast<int>(input.size());
  const Dims strides = per_axis(call, "stride", rank);
  const Dims pads = per_axis(call, "pad", rank);
  const Dims dilations = per_axis(call, "dilation", rank);
  const bool is_valid = static_cast<Padding>(call.arg("padding").as_int()) == Padding::kValid;
  Dims extents;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t overhang = checked_multiply(window[axis] - 1, dilations[axis]);
    const int64_t extra = is_valid ? checked_add(overhang, 1 - strides[axis] - (2 * pads[axis])) : 0;
    extents.push_back(checked_add(checked_multiply(input[axis], strides[axis]), extra));
    require(extents.back() > 0, "an input of ", input, " pixels, the window ", window, " and padding ", IntSpan(pads),
            " leave no result");
  }
  return extents;
}

template <int kRank>
void transposed_layer(OpBuilder& op) {
  op.with(layer_inputs).with(layer_args<kRank>);
  op.composite([](const Call& call, const NDArray& input, const NDArray& weights, const NDArray& bias) {
    const auto [x, w] = Layer(call, input, weights, per_axis(call, "window", kRank), -1);
    const Dims extents = deconvolved_extents(call, spatial_extents(x.shape()), window_of(w));
    return finished(call, transposed(call, x, w, extents), bias);
  });
}

NDOPS_OP(deconv2d)
    .doc(
        "The transpose of conv2d with the same weights and arguments, plus a bias. So the weights' O is x's channels "
        "and their I the result's. An extent n becomes (n - 1) * stride + (window - 1) * dilation + 1 - 2 * pad with "
        "valid padding, and n * stride with the others.")
    .with(transposed_layer<2>)
    .sample("[1,2,2,3] [3,2,3,2] [3] i=3,2,2,1,1,0,1,2,0,0")
    .sample("[2,2,2,2] [2,1,3,2] i=-1,-1,2,3,0,0,1,1,1,1,1");

NDOPS_OP(deconv3d)
    .doc("deconv2d along three spatial axes: the transpose of conv3dnew, plus a bias.")
    .with(transposed_layer<3>)
    .sample("[1,2,2,1,2] [2,2,1,3,2] [3] i=2,2,1,1,1,2,0,0,0,1,2,1,0,0")
    .sample("[1,2,1,2,2] [2,3,1,2,1] i=3,1,2,2,1,1,0,0,0,1,1,1,1,1,2");

void transposed_to_shape(OpBuilder& op) {
  op.ints_arg("shape").within(0).in_list(ArgList::kNone).or_input();
  op.input("weights", kFloating).input("x", kNumeric).with(layer_args<2>);
  op.composite([](const Call& call, const NDArray& weights, const NDArray& input, IntSpan shape) {
    const auto [x, w] = Layer(call, input, weights, per_axis(call, "window", 2), -1);
    const bool channels_first = data_format_of(call) == DataFormat::kNCHW;
    require(shape.size() == 4 && shape[0] == x.extent(0) && shape[channels_first ? 1 : 3] == w.extent(-2),
            "the shape must have 4 extents, with ", x.extent(0), " images and ", w.extent(-2), " channels, not ",
            shape);
    return finished(call, transposed(call, x, w, shape.subspan(channels_first ? 2 : 1, 2)), {});
  });
  op.sample("int32[4]=1,6,4,3 [3,2,3,2] [1,2,2,2] i=3,2,2,2,0,0,1,1,0,1");
  op.sample("int64[4]=1,3,3,4 [2,3,2,2] [1,2,2,4] i=2,2,2,1,0,0,1,2,1,0,1");
}

NDOPS_OP(deconv2d_tf)
    .doc(
        "deconv2d without a bias, to a given shape, as in TensorFlow's conv2d_transpose. It may be any shape, in the "
        "data format, that conv2d would take to x's.")
    .with(transposed_to_shape);

NDOPS_OP(conv2d_input_bp)
    .doc(
        "The gradient of conv2d's input, which has `shape`, given the gradient x of its result. It equals deconv2d_tf.")
    .with(transposed_to_shape);

}  // namespace

NDArray conv2d(const NDArray& x, const NDArray& weights, const Conv2dOptions& options) {
  return conv2d(x, weights, NDArray(), options);
}

NDArray conv2d(const NDArray& x, const NDArray& weights, const NDArray& bias, const Conv2dOptions& options) {
  const auto& [stride, pad, dilation, padding, data_format, weight_format] = options;
  return conv2d_op({x, weights, bias}, {-1, -1, stride[0], stride[1], pad[0], pad[1], dilation[0], dilation[1], padding,
                                        data_format, weight_format});
}

}  // namespace ndops
