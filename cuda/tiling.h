#pragma once

#include "cuda/kernels/layer_jobs.h"
#include "ndops/array/device.h"

namespace ndops::cuda {

/// Runs an ungrouped forward convolution with the project's own kernel, on contiguous x and on w with its outputs
/// first. Returns false if the kernel is switched off or can't take it, or if tensor cores may.
bool try_tiles(const Geometry& geometry, const void* x, const void* w, const FinishJob& finish, Device device);

}  // namespace ndops::cuda
