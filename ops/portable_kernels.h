#pragma once

#include "ndops/ops/kernel.h"
#include "ops/modes.h"
#include "ops/strided.h"

// The parts of kernels that are the same on every device.

namespace NDOPS_API ndops {

/// A kernel that takes every stride and type, and by default every input in place.
Kernel on_any_layout(std::function<void(const KernelCall&)> run, int in_place_inputs = kMostOperands);

/// The kernel of `concat_exact` for any layouts: a copy for each part.
void concatenate(const KernelCall& call);

/// Registers the primitives that are nothing but copies, for a device that has `dup`. Returns true.
bool register_copying_kernels(DeviceKind kind);

/// The value that, converted to the type, is the reduction of no elements.
double reduction_of_nothing(ReduceMode mode, DataType dtype);

/// A call of take or put seen as x[outer, extent, inner], with `count` indices for each outer position. Runs of
/// `outer_per_batch` outer positions share their indices.
struct IndexedShape {
  int axis;
  int64_t outer;
  int64_t extent;
  int64_t inner;
  int64_t count;
  int64_t outer_per_batch;
};
IndexedShape indexed_shape(const KernelCall& call);

}  // namespace ndops
