#pragma once

#include "blas/blas.h"

// c = a * b, or c += a * b, on the calling thread, for an a of few rows. Both read b once, where and as it lies.

namespace ndops::cpu {

/// The rows of a and the columns of b are contiguous. c may have any strides.
void dot_products(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
                  bool accumulates);

inline constexpr std::int64_t kMostCombinations = 5;

/// The rows of b and c are contiguous. a has at most `kMostCombinations` rows, at least one column, and any strides.
void combine_rows(const blas::Matrix<const float>& a, const blas::Matrix<const float>& b, const blas::Matrix<float>& c,
                  bool accumulates);

}  // namespace ndops::cpu
