#pragma once

#include "cuda/kernels/queue.h"
#include "ndops/array/data_type.h"
#include "ops/difference_terms.h"

namespace ndops::cuda {

/// `dtype` is float32 or float64.
void sum_differences(const Queue& queue, DataType dtype, const DifferenceSum& job);

}  // namespace ndops::cuda
