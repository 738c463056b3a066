#pragma once

#include "ndops/array/parallel.h"
#include "ops/strided.h"

namespace ndops::cpu {

/// Elements that a thread must have, of work as cheap as an addition, before sharing it pays. From the threshold
/// rows of `make bench-kernels`.
inline constexpr int64_t kElementsPerThread = 32768;

/// The grain for parallel_for when each item is that many elements' worth of work.
inline int64_t grain_for(int64_t elements_per_item) {
  return std::max<int64_t>(kElementsPerThread / std::max<int64_t>(elements_per_item, 1), 1);
}

}  // namespace ndops::cpu
