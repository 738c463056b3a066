#pragma once

#include <cstdint>
#include <string>

#include "blas/layout.h"

namespace ndops::blas {

/// A matrix in memory, with strides in elements.
template <class T>
struct Matrix {
  T* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;

  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

/// c = a * b, or c += a * b. a and b must pass `can_read`, and c's rows must be contiguous. Uses the thread team if
/// it is free and the product is large enough.
void multiply(const Matrix<const double>& a, const Matrix<const double>& b, const Matrix<double>& c,
              bool accumulate = false);

std::string description();

}  // namespace ndops::blas
