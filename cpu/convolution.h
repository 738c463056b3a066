#pragma once

#include "cpu/epilogue.h"
#include "cpu/windows.h"

// The ways of computing a convolution. cpu/convolution.cpp chooses among them.

namespace ndops::cpu {

/// The arrays of y = conv(x, w), whichever of them is to be computed. None is empty, and y is C-contiguous.
struct Convolution {
  ArrayView x;
  ArrayView w;
  ArrayView y;
  int64_t groups;
  const Sliding& sliding;

  IntSpan input() const { return spatial_extents(x.shape()); }
  IntSpan window() const { return w.shape().first(w.rank() - 2); }
  IntSpan output() const { return spatial_extents(y.shape()); }
  Windows windows() const { return {input(), window(), output(), sliding}; }
  int64_t images() const { return x.shape()[0]; }
  int64_t channels() const { return x.shape().back(); }
  int64_t outputs() const { return y.shape().back(); }
  int64_t positions() const { return y.size() / outputs(); }
  /// The terms of one output's sum.
  int64_t depth() const { return w.size() / outputs(); }
  /// Whether each pixel gives one position, by one matrix.
  bool is_pointwise() const;
};

/// Applies an epilogue to the whole of a float32 result.
void finish_all(const ArrayView& y, const Finish& finish);

/// Float32 filters in panels of `panel_width()` outputs of one group. A panel has a row for each tap of each channel,
/// with a channel's taps together.
class PackedFilters {
 public:
  /// w may have any strides.
  PackedFilters(const ArrayView& w, int64_t groups);

  int64_t panel_size() const { return panel_size_; }
  const float* panel(int64_t group, int64_t index) const {
    return memory_.as<float>() + (((group * panels_per_group_) + index) * panel_size_);
  }
  /// Writes the filters back, into a C-contiguous array.
  void unpack(const ArrayView& w, int64_t groups) const;

 private:
  int64_t panel_size_;
  int64_t panels_per_group_;
  Scratch memory_;
};

/// For float32, where x has any strides and `Bands::suit` holds.
void convolve_directly(const Convolution& job, const PackedFilters& filters, const Finish& finish);
void find_weight_gradient_directly(const Convolution& job);

/// Whether Winograd's method can do a float32 forward job, and with less work.
bool suits_winograd(const Convolution& job);
/// x is C-contiguous. Returns false, leaving y unusable, if a sum isn't finite.
bool convolve_by_winograd(const Convolution& job, const PackedFilters& filters, const Finish& finish);

/// For C-contiguous float32 arrays with one filter for each channel, and at least a vector of channels.
void convolve_depthwise(const Convolution& job, const Finish& finish);
/// For C-contiguous arrays with a group for each channel.
void convolve_across_groups(ConvMode mode, const Convolution& job);

/// For C-contiguous float32 arrays.
void find_input_gradient(const Convolution& job);

/// For any C-contiguous arrays.
void convolve_by_patches(ConvMode mode, const Convolution& job);

}  // namespace ndops::cpu
