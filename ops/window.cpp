#include "ops/window.h"

#include "ndops/ops/elementwise.h"
#include "ops/extents.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

std::string name_for_axis(const char* name, int axis, int rank) {
  return rank == 1 ? std::string(name) : text(name, std::array{"_d", "_h", "_w"}.at(axis + 3 - rank));
}

}  // namespace

void Sliding::declare(OpBuilder& op) {
  op.ints_arg("strides").within(1, kLargestWindowArg).ints_arg("dilations").within(1, kLargestWindowArg);
  op.ints_arg("pad_before").within(0, kLargestWindowArg).ints_arg("pad_after").within(0, kLargestWindowArg);
}

Sliding Sliding::from(const Args& args) {
  const ArgValue* const last = args.end() - 4;
  return {last[0].as_ints(), last[1].as_ints(), last[2].as_ints(), last[3].as_ints()};
}

Args Sliding::after(Args leading) const {
  for (const Dims* const list : {&strides, &dilations, &pad_before, &pad_after}) leading.emplace_back(*list);
  return leading;
}

Dims Sliding::output_extents(IntSpan input, IntSpan window) const {
  for (const IntSpan list : {window, IntSpan(strides), IntSpan(dilations), IntSpan(pad_before), IntSpan(pad_after)}) {
    require(list.size() == input.size(), "the input has ", input.size(), " spatial axes, but ", list,
            " is given for the window, strides, dilations or padding");
  }
  Dims output;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    require(window[axis] > 0, "the window ", window, " is empty");
    const int64_t padded = checked_add(input[axis], pad_before[axis] + pad_after[axis]);
    const int64_t reach = dilated_extent(window[axis], dilations[axis]);
    require(reach <= padded, "the window ", window, " with dilation ", dilations, " doesn't fit the input's ", input,
            " with padding ", pad_before, " and ", pad_after);
    output.push_back(((padded - reach) / strides[axis]) + 1);
  }
  return output;
}

Sliding make_sliding(IntSpan input, IntSpan window, IntSpan strides, IntSpan pads, IntSpan dilations, Padding padding) {
  Sliding sliding{strides, dilations, pads, pads};
  for (std::size_t axis = 0; axis < input.size() && padding != Padding::kValid; ++axis) {
    const int64_t reach = dilated_extent(std::max<int64_t>(window[axis], 1), dilations[axis]);
    const int64_t last_start = input[axis] > 0 ? (input[axis] - 1) / strides[axis] * strides[axis] : -1;
    const int64_t total =
        padding == Padding::kSame ? std::max<int64_t>(checked_add(last_start, reach) - input[axis], 0) : reach - 1;
    sliding.pad_before[axis] = padding == Padding::kSame ? total / 2 : total;
    sliding.pad_after[axis] = total - sliding.pad_before[axis];
  }
  return sliding;
}

void per_axis_args(OpBuilder& op, const char* name, int rank, int64_t fallback, int64_t least) {
  for (int axis = 0; axis < rank; ++axis) {
    op.int_arg(name_for_axis(name, axis, rank).c_str(), fallback).within(least, kLargestWindowArg);
  }
}

Dims per_axis(const Call& call, const char* name, int rank) {
  Dims values;
  for (int axis = 0; axis < rank; ++axis) values.push_back(call.arg(name_for_axis(name, axis, rank)).as_int());
  return values;
}

void window_args(OpBuilder& op, int rank) {
  per_axis_args(op, "window", rank, -1, -1);
  per_axis_args(op, "stride", rank, 1, 1);
  per_axis_args(op, "pad", rank, 0, 0);
  per_axis_args(op, "dilation", rank, 1, 1);
  op.choice_arg("padding", {"valid", "same", "causal"});
}

Sliding sliding_of(const Call& call, IntSpan input, IntSpan window) {
  const auto rank = static_cast<int>(input.size());
  return make_sliding(input, window, per_axis(call, "stride", rank), per_axis(call, "pad", rank),
                      per_axis(call, "dilation", rank), static_cast<Padding>(call.arg("padding").as_int()));
}

void data_format_arg(OpBuilder& op, int rank) {
  if (rank == 1) op.choice_arg("data_format", {"NCW", "NWC"});
  if (rank == 2) op.choice_arg("data_format", {"NCHW", "NHWC"});
  if (rank == 3) op.choice_arg("data_format", {"NCDHW", "NDHWC"});
}

DataFormat data_format_of(const Call& call) { return static_cast<DataFormat>(call.arg("data_format").as_int()); }

NDArray channels_last_input(const Call& call, const NDArray& x, int rank) {
  require(x.rank() == rank + 2, "the input must have rank ", rank + 2, ", not shape ", x.shape());
  return to_channels_last(x, data_format_of(call));
}

NDArray window_pixels(IntSpan input, IntSpan window, IntSpan output, const Sliding& sliding) {
  const std::size_t rank = input.size();
  const auto steps = [&](std::size_t axis, int64_t count, int64_t step) {
    Dims shape = Dims::filled(2 * rank, 1);
    shape[axis] = count;
    return reshaped(iota(count) * step, shape);
  };
  NDArray pixel;
  NDArray is_inside;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const NDArray at = steps(axis, window[axis], sliding.dilations[axis]) - sliding.pad_before[axis] +
                       steps(rank + axis, output[axis], sliding.strides[axis]);
    const NDArray fits = at >= 0 && at < input[axis];
    pixel = axis == 0 ? at : (pixel * input[axis]) + at;
    is_inside = axis == 0 ? fits : is_inside && fits;
  }
  return where(is_inside, pixel, element_count(input));
}

NDArray to_channels_last(const NDArray& x, DataFormat format) {
  return format == DataFormat::kNCHW ? move_axis(x, 1, -1) : x;
}

NDArray from_channels_last(const NDArray& x, DataFormat format) {
  return format == DataFormat::kNCHW ? move_axis(x, -1, 1) : x;
}

}  // namespace ndops
