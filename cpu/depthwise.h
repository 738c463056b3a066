#pragma once

#include "ndops/ops/kernel.h"
#include "ops/window.h"

namespace ndops::cpu {

/// The `convolution` primitive where each input channel is a group, on float32 or float64 arrays that aren't empty.
void convolve_depthwise(ConvMode mode, const ArrayView& a, const ArrayView& b, const ArrayView& out,
                        const Sliding& sliding);

}  // namespace ndops::cpu
