#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "ndops/array/api.h"

// What a factorisation does before and after the vendor's routine, for every back end. A job is called with each
// (matrix, row, column) of a range, in any order.

namespace ndops {

/// Equally spaced matrices, with strides in elements.
template <class T>
struct Matrices {
  T* data;
  std::int64_t count;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_stride;
  std::int64_t column_stride;
  std::int64_t step;

  NDOPS_HOST_DEVICE T* first_of(std::int64_t matrix) const { return data + (matrix * step); }
  NDOPS_HOST_DEVICE T& operator()(std::int64_t matrix, std::int64_t row, std::int64_t column) const {
    return first_of(matrix)[(row * row_stride) + (column * column_stride)];
  }
  Matrices transposed() const { return {data, count, columns, rows, column_stride, row_stride, step}; }
  Matrices first_columns(std::int64_t kept) const { return {data, count, rows, kept, row_stride, column_stride, step}; }
};

/// How a triangular solve reads its row-major matrix.
struct Triangle {
  bool lower;
  bool transposed;
  bool unit_diagonal;
};

}  // namespace ndops

namespace ndops::jobs {

using std::int64_t;

/// For each matrix, two reasons to have no answer: its elements, and the status from the vendor's routine.
struct Failures {
  int* bad_input = nullptr;
  int* status = nullptr;

  NDOPS_HOST_DEVICE bool has(int64_t k) const { return bad_input != nullptr && (bad_input[k] | status[k]) != 0; }
};

struct ClearFailures {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t /*row*/, int64_t /*column*/) const {
    failures.bad_input[k] = 0;
    failures.status[k] = 0;
  }
  Failures failures;
};

template <class T>
struct FindNonFinite {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t i, int64_t j) const {
    if (!std::isfinite(a(k, i, j))) failures.bad_input[k] = 1;
  }
  Matrices<T> a;
  Failures failures;
};

template <class T>
struct FindZeroOnDiagonal {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t i, int64_t /*column*/) const {
    if (a(k, i, i) == 0) failures.bad_input[k] = 1;
  }
  Matrices<T> a;
  Failures failures;
};

/// Copies matrices or their symmetric parts. The identity stands in for one that has failed, since NaN can make the
/// vendors' iterations print or never end.
template <class T>
struct Load {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t i, int64_t j) const {
    T value = from(k, i, j);
    if (symmetric && value != from(k, j, i)) value = (value / 2) + (from(k, j, i) / 2);
    to(k, i, j) = failures.has(k) ? T(i == j) : value;
  }
  Matrices<T> from;
  Matrices<T> to;
  Failures failures = {};
  bool symmetric = false;
};

/// Copies results out, with NaN throughout a matrix that has failed.
template <class T>
struct Store {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t i, int64_t j) const {
    if (failures.has(k)) {
      to(k, i, j) = std::numeric_limits<T>::quiet_NaN();
    } else if (lower_only && j > i) {
      to(k, i, j) = 0;
    } else {
      to(k, i, j) = column_signs.data != nullptr ? from(k, i, j) * column_signs(k, 0, j) : from(k, i, j);
    }
  }
  Matrices<T> from;
  Matrices<T> to;
  Failures failures;
  Matrices<T> column_signs = {};
  bool lower_only = false;
};

/// The sign of each column's largest element. Ties are common and rounding breaks them differently on each device, so
/// the first element that comes close to the largest counts.
template <class T>
struct SignOfLargest {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t /*row*/, int64_t j) const {
    T largest = 0;
    for (int64_t i = 0; i < a.rows; ++i) largest = std::fmax(largest, std::fabs(a(k, i, j)));
    int64_t i = 0;
    while (i + 1 < a.rows && std::fabs(a(k, i, j)) < T(0.999) * largest) ++i;
    signs(k, 0, j) = a(k, i, j) < 0 ? -1 : 1;
  }
  Matrices<T> a;
  Matrices<T> signs;
};

template <class T>
struct SignOfDiagonal {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t /*row*/, int64_t j) const {
    signs(k, 0, j) = a(k, j, j) < 0 ? -1 : 1;
  }
  Matrices<T> a;
  Matrices<T> signs;
};

template <class T>
struct SetIdentity {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t i, int64_t j) const { a(k, i, j) = T(i == j); }
  Matrices<T> a;
};

/// One column of the product of the Householder reflections that geqrf leaves below the diagonal.
template <class T>
struct MultiplyReflections {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t /*row*/, int64_t j) const {
    for (int64_t i = 0; i < q.rows; ++i) q(k, i, j) = T(i == j);
    for (int64_t r = j < scales.columns ? j : scales.columns - 1; r >= 0; --r) {
      T overlap = q(k, r, j);
      for (int64_t i = r + 1; i < q.rows; ++i) overlap += reflections(k, i, r) * q(k, i, j);
      overlap *= scales(k, 0, r);
      q(k, r, j) -= overlap;
      for (int64_t i = r + 1; i < q.rows; ++i) q(k, i, j) -= overlap * reflections(k, i, r);
    }
  }
  Matrices<T> reflections;
  Matrices<T> scales;
  Matrices<T> q;
};

/// Turns getrf's swaps, which count from 1, into the order of the rows that they lead to.
template <class Index>
struct ApplySwaps {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t /*row*/, int64_t /*column*/) const {
    Index* const rows = order + (k * size);
    for (int64_t i = 0; i < size; ++i) rows[i] = static_cast<Index>(i);
    for (int64_t i = 0; i < size; ++i) {
      const int64_t other = swaps[(k * size) + i] - 1;
      if (other <= i || other >= size) continue;
      const Index moved = rows[i];
      rows[i] = rows[other];
      rows[other] = moved;
    }
  }
  const int* swaps;
  Index* order;
  int64_t size;
};

template <class T>
struct ListAddresses {
  NDOPS_HOST_DEVICE void operator()(int64_t k, int64_t /*row*/, int64_t /*column*/) const {
    addresses[k] = a.first_of(k);
  }
  Matrices<T> a;
  T** addresses;
};

}  // namespace ndops::jobs
