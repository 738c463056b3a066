#pragma once

#include "blas/blas.h"

namespace ndops::cpu {

/// c = a * b, or c += a * b, on the calling thread, where the rows of a and the columns of b are contiguous. It reads b
/// once and where it lies, so it suits an a of few rows. c may have any strides.
void dot_products(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
                  bool accumulates);

}  // namespace ndops::cpu
