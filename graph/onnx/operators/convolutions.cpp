#include "graph/onnx/operators/spatial.h"
#include "ndops/ops/rearrange.h"

namespace ndops::onnx {
namespace {

/// The channels-last result, without a bias.
NDArray correlated(const Node& node, const NDArray& input, const NDArray& filters) {
  const NDArray x = channels_last(input);
  const Dims window = filter_window(node, x, filters);
  const int64_t groups = node.integer("group", 1);
  require(groups > 0 && x.extent(-1) == checked_multiply(filters.extent(1), groups), "the input has ", x.extent(-1),
          " channels (shape ", input.shape(), ") but the weights expect ", groups, " group(s) of ", filters.extent(1),
          " (shape ", filters.shape(), ")");
  const Sliding sliding = padded_sliding(node, spatial_extents(x.shape()), window);
  return convolve(ConvMode::kForward, x, window_first(filters), sliding, groups, {});
}

NDArray conv(const Node& node) {
  return channels_first(with_channel_bias(correlated(node, node[0], node[1]), node.optional(2)));
}

/// How much ConvTranspose cuts from the ends of all that its windows cover. A negative amount adds zeros at the end.
Sliding transposed_sliding(const Node& node, IntSpan input, IntSpan covered) {
  const std::size_t rank = input.size();
  Sliding sliding = stated_sliding(node, rank);
  const Dims added = window_attribute(node, "output_padding", rank, 0);
  const std::string rule = node.string("auto_pad", "");
  // Some exporters put the batch and the channels in front.
  const std::size_t listed = node.integers("output_shape").size();
  const Dims asked = window_attribute(node, "output_shape", listed == rank + 2 ? listed : rank, 0);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    int64_t& before = sliding.pad_before[axis];
    int64_t& after = sliding.pad_after[axis];
    if (listed > 0 || rule.starts_with("SAME")) {
      const int64_t extent =
          listed == 0 ? checked_multiply(input[axis], sliding.strides[axis]) : asked[asked.size() - rank + axis];
      const int64_t total = checked_add(checked_add(covered[axis], added[axis]), -extent);
      before = std::max<int64_t>(rule == "SAME_UPPER" ? total / 2 : total - (total / 2), 0);
      after = total - before;
    } else if (rule == "VALID") {
      before = after = 0;
    }
    after -= added[axis];
  }
  return sliding;
}

NDArray conv_transpose(const Node& node) {
  const NDArray x = channels_last(node[0]);
  const Dims window = filter_window(node, x, node[1]);
  require(x.extent(-1) == node[1].extent(0), "the input has ", x.extent(-1), " channels (shape ", node[0].shape(),
          ") but the weights expect ", node[1].extent(0), " (shape ", node[1].shape(), ")");
  const IntSpan input = spatial_extents(x.shape());
  Sliding sliding = stated_sliding(node, input.size());
  Dims extents;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    extents.push_back(checked_add(checked_multiply(input[axis] - 1, sliding.strides[axis]),
                                  dilated_extent(window[axis], sliding.dilations[axis])));
  }
  sliding = transposed_sliding(node, input, extents);

  // The primitive leaves up to stride - 1 zeros at the end by itself. More would make room for another window.
  Dims zeros = Dims::filled(2 * x.rank(), 0);
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t after = std::max(sliding.pad_after[axis], 1 - sliding.strides[axis]);
    zeros[(2 * axis) + 3] = after - sliding.pad_after[axis];
    sliding.pad_after[axis] = std::max<int64_t>(after, 0);
    extents[axis] -= sliding.pad_before[axis] + after;
    require(extents[axis] >= 0, "the padding cuts off more than an input of ", input, " pixels and the window ",
            IntSpan(window), " give");
  }
  NDArray y = convolve(ConvMode::kInputGradient, x, window_first(node[1]), sliding, node.integer("group", 1), extents);
  if (std::ranges::max(zeros) > 0) y = pad(y, zeros);
  return channels_first(with_channel_bias(y, node.optional(2)));
}

/// A scale or zero point: one number, or one for each of `count` channels, along the first of `rank` axes.
NDArray per_channel(const NDArray& values, std::string_view name, int64_t count, int rank) {
  require(values.rank() <= 1 && (values.size() == 1 || values.size() == count), "'", name, "' must be one number",
          count > 1 ? " or one for each output channel" : "", ", but has shape ", values.shape());
  return reshaped(values, join({{values.size()}, Dims::filled(rank - 1, 1)}));
}

/// The channels-last int32 sums. They are found in the narrowest floating type that holds them all exactly.
NDArray integer_sums(const Node& node, const NDArray& x, const NDArray& x_zero, const NDArray& w,
                     const NDArray& w_zero) {
  constexpr int64_t kMostTermsInFloat32 = (int64_t{1} << 24) / (255 * 255);
  const auto is_byte = [](const NDArray& array) { return array.dtype() == kInt8 || array.dtype() == kUInt8; };
  require(is_byte(x) && is_byte(w) && w.rank() >= 3, "needs int8 or uint8 arrays of rank 3 or more, not ", x.spec(),
          " and ", w.spec());
  const DataType exact = element_count(w.shape().subspan(1)) <= kMostTermsInFloat32 ? kFloat32 : kFloat64;
  const auto centred = [&](const NDArray& values, const NDArray& zero, std::string_view name, int64_t count) {
    return zero.defined() ? values - per_channel(zero, name, count, w.rank()).as_type(exact) : values.as_type(exact);
  };
  return correlated(node, centred(x, x_zero, "x_zero_point", 1), centred(w, w_zero, "w_zero_point", w.extent(0)))
      .as_type(kInt32);
}

NDArray conv_integer(const Node& node) {
  return channels_first(integer_sums(node, node[0], node.optional(2), node[1], node.optional(3)));
}

NDArray quantized_conv(const Node& node) {
  const NDArray sums = with_channel_bias(integer_sums(node, node[0], node[2], node[3], node[5]), node.optional(8));
  const NDArray factor = per_channel(node[1], "x_scale", 1, 1) * per_channel(node[4], "w_scale", sums.extent(-1), 1) /
                         per_channel(node[6], "y_scale", 1, 1);
  const NDArray y = rint(sums * factor) + per_channel(node[7], "y_zero_point", 1, 1);
  return channels_first(y.as_type(node[7].dtype()));
}

NDArray columns_to_image(const Node& node) {
  const NDArray& columns = node[0];
  const Dims image = node.ints_in(1);
  const Dims window = node.ints_in(2);
  require(!image.empty(), "image_shape is empty");
  const int64_t count = element_count(image);
  const Sliding sliding = stated_sliding(node, image.size());
  const Dims blocks = sliding.output_extents(image, window);
  const int64_t taps = element_count(window);
  require(columns.rank() == 3 && columns.extent(1) % taps == 0 && columns.extent(2) == element_count(blocks),
          "the input must be [batch, channels * ", taps, ", ", element_count(blocks), "] for blocks of ",
          IntSpan(window), " in an image of ", IntSpan(image), ", not ", columns.shape());
  const int64_t batch = columns.extent(0);
  const int64_t channels = columns.extent(1) / taps;
  const NDArray pixels = reshaped(window_pixels(image, window, blocks, sliding), {taps, columns.extent(2)});
  const NDArray values = channels_last(reshaped(columns, {batch, channels, taps, columns.extent(2)}));
  // One more pixel collects what falls into the padding.
  const NDArray zeros = constant_view(0, columns.dtype(), {batch, checked_add(count, 1), channels});
  const NDArray sums = narrow(put(zeros, pixels, values, PutMode::kAdd, 1), 1, 0, count);
  return channels_first(reshaped(sums, join({{batch}, image, {channels}})));
}

const bool kDeclared = declare({
    {"Conv", 1, with_window_attributes("group:i").c_str(), conv},
    {"ConvTranspose", 1, with_window_attributes("group:i output_padding:I output_shape:I").c_str(), conv_transpose},
    {"ConvInteger", 10, with_window_attributes("group:i").c_str(), conv_integer},
    {"QLinearConv", 10, with_window_attributes("group:i").c_str(), quantized_conv},
    {"Col2Im", 18, "strides:I dilations:I pads:I", columns_to_image},
});

}  // namespace
}  // namespace ndops::onnx
