#pragma once

#include "graph/onnx/operator.h"
#include "ndops/ops/elementwise.h"
#include "ops/extents.h"
#include "ops/primitives.h"
#include "ops/window.h"

// What the operators on [batch, channels, spatial...] share. They compute on channels-last views, and give their
// results as views too, so that memory stays channels-last from one layer to the next.

namespace ndops::onnx {

/// Row::attributes of an operator with a sliding window. Some exporters write an empty auto_pad.
inline std::string with_window_attributes(std::string_view others) {
  return text("kernel_shape:I strides:I dilations:I pads:I auto_pad:s=|NOTSET|VALID|SAME_UPPER|SAME_LOWER ", others);
}

inline NDArray channels_last(const NDArray& x) {
  require(x.rank() >= 3, "the input must be [batch, channels, spatial...], not ", x.shape());
  return move_axis(x, 1, -1);
}
inline NDArray channels_first(const NDArray& x) { return move_axis(x, -1, 1); }

/// An attribute with `count` entries of at least `least`, which is also their default.
inline Dims window_attribute(const Node& node, std::string_view name, std::size_t count, int64_t least) {
  Dims values = node.integers(name);
  if (values.empty()) return Dims::filled(count, least);
  const auto is_valid = [&](int64_t value) { return value >= least && value <= kLargestWindowArg; };
  require(values.size() == count && std::ranges::all_of(values, is_valid), "'", name, "' must hold ", count,
          " numbers from ", least, " to ", kLargestWindowArg, ", not ", IntSpan(values));
  return values;
}

/// The strides, dilations and pads of a node with `rank` spatial axes.
inline Sliding stated_sliding(const Node& node, std::size_t rank) {
  const Dims pads = window_attribute(node, "pads", 2 * rank, 0);
  return {window_attribute(node, "strides", rank, 1), window_attribute(node, "dilations", rank, 1),
          IntSpan(IntSpan(pads).first(rank)), IntSpan(IntSpan(pads).last(rank))};
}

/// The same, but with the padding that auto_pad asks for.
inline Sliding padded_sliding(const Node& node, IntSpan input, IntSpan window) {
  Sliding sliding = stated_sliding(node, input.size());
  const std::string rule = node.string("auto_pad", "");
  if (rule.empty() || rule == "NOTSET") return sliding;
  sliding = make_sliding(input, window, sliding.strides, Dims::filled(input.size(), 0), sliding.dilations,
                         rule == "VALID" ? Padding::kValid : Padding::kSame);
  if (rule == "SAME_LOWER") std::swap(sliding.pad_before, sliding.pad_after);
  return sliding;
}

/// The extents of filters [outputs, channels / group, window...] for the channels-last x, after the first two.
inline Dims filter_window(const Node& node, const NDArray& x, const NDArray& filters) {
  require(filters.rank() == x.rank(), "the weights must have the input's rank ", x.rank(), ", not shape ",
          filters.shape());
  const IntSpan window = filters.shape().subspan(2);
  const Dims stated = node.integers("kernel_shape");
  require(stated.empty() || window == stated, "kernel_shape is ", IntSpan(stated), " but the weights have shape ",
          filters.shape());
  return window;
}

/// A view of filters as the `convolution` primitive takes them.
inline NDArray window_first(const NDArray& filters) {
  return permuted(filters, join({axis_range(2, filters.rank()), {1, 0}}));
}

/// Adds a bias, if it is defined, to a channels-last array.
inline NDArray with_channel_bias(const NDArray& y, const NDArray& bias) {
  if (!bias.defined()) return y;
  require(bias.rank() == 1 && bias.size() == y.extent(-1), "the bias has shape ", bias.shape(), " but there are ",
          y.extent(-1), " output channels");
  return y + bias.as_type(y.dtype());
}

}  // namespace ndops::onnx
