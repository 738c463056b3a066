#pragma once

#include "ndops/ops/declare.h"
#include "ndops/ops/nn.h"
#include "ops/modes.h"

// A window that slides over the spatial axes of [batch, spatial..., channels]: what convolution and pooling share.

namespace NDOPS_API ndops {

/// Keeps every sum and product of window arguments well inside 64 bits.
inline constexpr int64_t kLargestWindowArg = (int64_t{1} << 30) - 1;

/// How the window moves. These are the last arguments of both primitives.
struct Sliding {
  Dims strides;
  Dims dilations;
  Dims pad_before;
  Dims pad_after;

  static void declare(OpBuilder& op);
  static Sliding from(const Args& args);
  /// `leading`, then these.
  Args after(Args leading) const;

  /// The spatial extents of the result. Throws unless the window fits the padded input.
  Dims output_extents(IntSpan input, IntSpan window) const;
};

/// The `convolution` primitive. Its gradient modes need their result's spatial `extents`.
NDArray convolve(ConvMode mode, const NDArray& a, const NDArray& b, const Sliding& sliding, int64_t groups,
                 IntSpan extents);
/// The `pool` primitive's sums.
NDArray window_sums(const NDArray& x, IntSpan window, const Sliding& sliding);

/// Resolves a padding rule into explicit padding.
Sliding make_sliding(IntSpan input, IntSpan window, IntSpan strides, IntSpan pads, IntSpan dilations, Padding padding);

/// The axes between the first and the last.
inline IntSpan spatial_extents(IntSpan shape) { return shape.subspan(1, shape.size() - 2); }

/// Declares an integer for each of 1, 2 or 3 spatial axes: `name`; `name_h`, `name_w`; or `name_d` and those two.
void per_axis_args(OpBuilder& op, const char* name, int rank, int64_t fallback, int64_t least);
Dims per_axis(const Call& call, const char* name, int rank);

/// libnd4j's first arguments of a window op: window, stride, pad and dilation for each axis, then the padding rule.
void window_args(OpBuilder& op, int rank);
Sliding sliding_of(const Call& call, IntSpan input, IntSpan window);

void data_format_arg(OpBuilder& op, int rank);
DataFormat data_format_of(const Call& call);
/// A channels-last view of the input of a call that has that argument and `rank` spatial axes.
NDArray channels_last_input(const Call& call, const NDArray& x, int rank);

/// In int64 [window..., output...], the row-major number of the pixel under each tap of each window. Taps in the
/// padding get the number of pixels.
NDArray window_pixels(IntSpan input, IntSpan window, IntSpan output, const Sliding& sliding);

/// Views between a data format and channels-last.
NDArray to_channels_last(const NDArray& x, DataFormat format);
NDArray from_channels_last(const NDArray& x, DataFormat format);

}  // namespace ndops
