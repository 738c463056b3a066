#pragma once

#include "ndops/array/ndarray.h"

namespace ndops {

struct NormalizedBatch {
  NDArray y;
  /// Vectors with an entry for each channel. The variance divides by n.
  NDArray mean;
  NDArray variance;
};

/// `batchnorm` by x's own moments over all axes but one. x has at least two, and is float32 or float64. The gradient
/// takes two sums and one more pass, where the chain rule would go back through each moment.
NormalizedBatch normalized_by_own_moments(const NDArray& x, const NDArray& gain, const NDArray& bias, int axis,
                                          double epsilon);

}  // namespace ndops
