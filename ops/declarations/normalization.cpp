#include "ndops/ops/elementwise.h"
#include "ndops/ops/layers.h"
#include "ndops/ops/reductions.h"
#include "ops/batch_moments.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/window.h"

namespace ndops {
namespace {

/// A parameter with an entry for each position along the axes, shaped to broadcast against x. It may come with or
/// without unit extents for the other axes.
NDArray along_axes(const NDArray& parameter, const char* name, const NDArray& x, IntSpan axes) {
  Dims shape = Dims::filled(x.rank(), 1);
  Dims compact;
  for (const int64_t axis : normalize_axes(axes, x.rank())) compact.push_back(shape[axis] = x.extent(axis));
  require(parameter.shape() == compact || parameter.shape() == shape, "'", name, "' has shape ", parameter.shape(),
          " but x ", x.shape(), " with axes ", axes, " needs ", IntSpan(compact));
  return reshaped(parameter, shape);
}

Dims last_by_default(IntSpan axes, const NDArray& x) {
  return normalize_axes(axes.empty() ? IntSpan(Dims{-1}) : axes, x.rank());
}

/// x / sqrt(mean(x^2) + epsilon), or 0 where that divisor is.
NDArray with_unit_rms(const NDArray& x, IntSpan axes, double epsilon) {
  const NDArray power = reduce_mean(square(x), axes, true) + epsilon;
  const NDArray is_flat = power == 0;
  return x * where(is_flat, 0, 1 / sqrt(where(is_flat, 1, power)));
}

NDArray standardized(const NDArray& x, IntSpan axes, double epsilon) {
  // Measuring from the first element makes equal elements centre to exactly 0, whatever the mean rounds to.
  NDArray first = stop_gradient(x);
  for (const int64_t axis : axes)
    first = narrow(first, static_cast<int>(axis), 0, std::min<int64_t>(x.extent(axis), 1));
  const NDArray shifted = x - first;
  return with_unit_rms(shifted - reduce_mean(shifted, axes, true), axes, epsilon);
}

NDArray with_gain_and_bias(NDArray y, const NDArray& gain, const NDArray& bias, IntSpan axes) {
  if (gain.defined()) y = y * along_axes(gain, "gain", y, axes);
  if (bias.defined()) y = y + along_axes(bias, "bias", y, axes);
  return y;
}

/// In libnd4j the third input is beta if there is no gamma.
void place_gamma_and_beta(OpArgsHolder& call) {
  const Dims& flags = call.getIArgs();
  if (flags.size() >= 2 && flags[0] == 0 && flags[1] != 0 && call.getNumInArrs() == 4) {
    call.getInArrs().insert_at(3, NDArray());
  }
}

NDOPS_OP(batchnorm)
    .doc(
        "gamma * (x - mean) / sqrt(variance + epsilon) + beta, where the parameters run along the axes (by default "
        "the last). Mean and variance are inputs like any other; in training, compute them from x.")
    .input("x", kFloating)
    .input("mean", kFloating)
    .input("variance", kFloating)
    .optional_input("gamma", kFloating)
    .optional_input("beta", kFloating)
    .bool_arg("applies_gamma", true)
    .in_list(ArgList::kI)
    .bool_arg("applies_beta", true)
    .in_list(ArgList::kI)
    .ints_arg("axes")
    .float_arg("epsilon", 1e-5)
    .adapter(place_gamma_and_beta)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& mean, const NDArray& variance, const NDArray& gamma,
                  const NDArray& beta, bool applies_gamma, bool applies_beta, IntSpan asked, double epsilon) {
      const Dims axes = asked.empty() ? Dims{-1} : Dims(asked);
      NDArray scale = 1 / sqrt(along_axes(variance, "variance", x, axes) + epsilon);
      if (applies_gamma && gamma.defined()) scale = scale * along_axes(gamma, "gamma", x, axes);
      NDArray y = (x - along_axes(mean, "mean", x, axes)) * scale;
      if (applies_beta && beta.defined()) y = y + along_axes(beta, "beta", x, axes);
      return y;
    })
    .sample("[2,3,4] [4] [4]:0.5..2 [4] [4] t=1e-3 i=1,1")
    .sample("[2,3,2,2] [3] [3]:0.5..2 [3] t=1e-5 i=0,1,1")
    .sample("[2,3,2] [2,1,2] [2,1,2]:0.5..2 i=0,0,0,2");

Arrays fused_batch_norm_body(const NDArray& input, const NDArray& scale, const NDArray& offset, const NDArray& mean,
                             const NDArray& variance, bool channels_first, bool is_training, double epsilon) {
  constexpr double kLeastEpsilon = 1.001e-5;
  require(input.rank() >= 2, "x must have a batch axis and a channel axis, not shape ", input.shape());
  const int axis = channels_first ? 1 : input.rank() - 1;
  const DataType dtype = promote(promote(input.dtype(), scale.dtype()), kFloat32);
  const NDArray x = input.as_type(dtype);
  const auto per_channel = [&](const NDArray& parameter, const char* name) {
    require(parameter.defined(), "outside training it needs '", name, "'");
    return along_axes(parameter, name, x, {axis}).as_type(dtype);
  };
  const NDArray gain = per_channel(scale, "scale");
  const NDArray bias = per_channel(offset, "offset");
  epsilon = std::max(epsilon, kLeastEpsilon);
  if (!is_training) {
    const NDArray centred = x - per_channel(mean, "mean");
    const NDArray y = (centred * (gain / sqrt(per_channel(variance, "variance") + epsilon))) + bias;
    return {y.as_type(input.dtype()), zeros_view(scale), zeros_view(scale)};
  }
  const NormalizedBatch own = normalized_by_own_moments(x, gain, bias, axis, epsilon);
  const auto statistic = [&](const NDArray& values) { return reshaped(values, scale.shape()).as_type(scale.dtype()); };
  const int64_t count = x.size() / std::max<int64_t>(x.extent(axis), 1);
  const double correction = count > 1 ? static_cast<double>(count) / static_cast<double>(count - 1) : 1;
  return {own.y.as_type(input.dtype()), statistic(own.mean), statistic(own.variance * correction)};
}

NDOPS_OP(fused_batch_norm)
    .doc(
        "TensorFlow's batch normalisation: scale * (x - mean) / sqrt(variance + epsilon) + offset for each channel, "
        "with an epsilon of at least 1.001e-5. In training it uses the batch's own mean and variance and returns "
        "them, the variance corrected by n / (n - 1). Otherwise it uses the given ones, and returns zeros for both.")
    .input("x", kFloating)
    .input("scale", kFloating)
    .input("offset", kFloating)
    .optional_input("mean", kFloating)
    .optional_input("variance", kFloating)
    .bool_arg("channels_first")
    .in_list(ArgList::kI)
    .bool_arg("is_training", true)
    .in_list(ArgList::kI)
    .float_arg("epsilon", 1e-3)
    .outputs({"y", "batch_mean", "batch_variance"})
    .composite(&fused_batch_norm_body)
    .sample("[2,2,2,3] [3] [3] i=0,1")
    .sample("[2,3,1,2] [3] [3] [3] [3]:0.5..2 i=1,0 t=0.01");

NDOPS_OP(layer_norm)
    .doc(
        "(x - mean) / sqrt(variance + epsilon) over the axes (by default the last), times a gain and plus a bias "
        "along the last axis, or along axis 1 if channels_first. Where the divisor is 0, so is the quotient. As in "
        "libnd4j, positional lists that give the axes and no flag mean channels_first.")
    .input("x", kFloating)
    .input("gain", kFloating)
    .optional_input("bias", kFloating)
    .ints_arg("axes")
    .bool_arg("channels_first")
    .float_arg("epsilon", 0)
    .adapter([](OpArgsHolder& call) {
      const Arrays& arrays = call.getInArrs();
      const bool has_axis_1 = !arrays.empty() && arrays[0].defined() && arrays[0].rank() > 1;
      if (has_axis_1 && call.getNumIArgs() > 0 && call.getNumBArgs() == 0) call.getBArgs().push_back(true);
    })
    .in_float32()
    .composite([](const NDArray& x, const NDArray& gain, const NDArray& bias, IntSpan axes, bool channels_first,
                  double epsilon) {
      return with_gain_and_bias(standardized(x, last_by_default(axes, x), epsilon), gain, bias,
                                {channels_first ? 1 : -1});
    })
    .sample("[3,5] [5] [5] i=1 t=1e-3")
    .sample("[2,3,2,2] [3] i=1,2,3 b=1");

NDOPS_OP(group_norm)
    .doc(
        "Cuts each sample's channels into equal groups, gives each group mean 0 and variance 1 as layer_norm does, and "
        "applies a gain and a bias for each channel. x has any number of spatial axes. With a group for each channel "
        "this is instance normalisation.")
    .input("x", kFloating)
    .optional_input("gain", kFloating)
    .optional_input("bias", kFloating)
    .int_arg("groups")
    .within(1)
    .choice_arg("data_format", {"NCHW", "NHWC"})
    .float_arg("epsilon", 1e-5)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& gain, const NDArray& bias, int64_t groups, DataFormat format,
                  double epsilon) {
      require(x.rank() >= 2, "x must have a batch axis and a channel axis, not shape ", x.shape());
      const int axis = format == DataFormat::kNCHW ? 1 : x.rank() - 1;
      require(x.extent(axis) % groups == 0, x.extent(axis), " channels (shape ", x.shape(), ") can't be split into ",
              groups, " groups");
      const Dims grouped =
          join({x.shape().first(axis), {groups, x.extent(axis) / groups}, x.shape().subspan(axis + 1)});
      const Dims within = join({axis_range(1, axis), axis_range(axis + 1, x.rank() + 1)});
      const NDArray y = standardized(reshaped(x, grouped), within, epsilon);
      return with_gain_and_bias(reshaped(y, x.shape()), gain, bias, {axis});
    })
    .sample("[2,4,3] [4] [4] i=2")
    .sample("[1,2,2,6] i=3,1 t=0.01");

NDOPS_OP(rms_norm)
    .doc(
        "x / sqrt(mean(x^2) + epsilon) over the axes (by default the last), times a gain that has their extents. Where "
        "the divisor is 0, so is the quotient.")
    .input("x", kFloating)
    .optional_input("gain", kFloating)
    .ints_arg("axes")
    .float_arg("epsilon", 1e-6)
    .in_float32()
    .composite([](const NDArray& x, const NDArray& gain, IntSpan asked, double epsilon) {
      const Dims axes = last_by_default(asked, x);
      return with_gain_and_bias(with_unit_rms(x, axes, epsilon), gain, {}, axes);
    })
    .sample("[3,4] [4]")
    .sample("[2,3,2] [3,2] i=1,2 t=0.1")
    .sample("[3,2] i=0");

NDOPS_OP(lrn)
    .doc(
        "Local response normalisation: x / (bias + alpha * s)^beta, where s is the sum of x^2 over the positions "
        "within `radius` along the last axis.")
    .aliases({"local_response_normalization"})
    .input("x", kFloating)
    .int_arg("radius", 5)
    .within(0)
    .float_arg("bias", 1)
    .float_arg("alpha", 1)
    .float_arg("beta", 0.5)
    .in_float32()
    .composite([](const NDArray& x, int64_t radius, double bias, double alpha, double beta) {
      require(x.rank() > 0, "x must have a channel axis, but has rank 0");
      if (x.size() == 0) return x;
      const int64_t channels = x.extent(-1);
      const int64_t reach = std::min(radius, channels - 1);
      // The channels are pooled as a spatial axis, and all the pixels side by side, which fills the vectors.
      const NDArray squares = move_axis(reshaped(square(x), {1, x.size() / channels, channels}), 2, 1);
      const NDArray sums = window_sums(squares, {(2 * reach) + 1}, {{1}, {1}, {reach}, {reach}});
      const NDArray base = (reshaped(move_axis(sums, 1, 2), x.shape()) * alpha) + bias;
      return x / (beta == 0.5 ? sqrt(base) : pow(base, beta));
    })
    .sample("[1,2,2,5] i=1 t=1,0.5,0.75")
    .sample("[2,1,1,3] i=4 t=0.5,2,0.5");

}  // namespace

NDArray group_norm(const NDArray& x, int64_t groups, const NDArray& gain, const NDArray& bias, double epsilon,
                   DataFormat data_format) {
  return group_norm_op({x, gain, bias}, {groups, data_format, epsilon});
}

NDArray rms_norm(const NDArray& x, const NDArray& gain, double epsilon) {
  return rms_norm_op({x, gain}, {Dims{}, epsilon});
}

NDArray batchnorm(const NDArray& x, const NDArray& mean, const NDArray& variance, const NDArray& gamma,
                  const NDArray& beta, int64_t axis, double epsilon) {
  return batchnorm_op({x, mean, variance, gamma, beta}, {true, true, Dims{axis}, epsilon});
}

NDArray layer_norm(const NDArray& x, const NDArray& gain, const NDArray& bias, double epsilon) {
  return layer_norm_op({x, gain, bias}, {Dims{}, false, epsilon});
}

}  // namespace ndops
