#pragma once

#include "ndops/array/device.h"
#include "ops/matrix_jobs.h"

namespace ndops::blas {

/// The largest side that the batched Jacobi routines take.
inline constexpr int64_t kLargestJacobiSide = 32;

/// Queues factorisations with cuSOLVER and cuBLAS on a device, which must be current. The matrices are as blas::Lapack
/// wants them, and all pointers are to device memory. A `_batch` routine is one call for all the matrices, of which
/// `addresses` lists the first elements; the others make a call for each.
template <class T>
class DeviceSolver {
 public:
  explicit DeviceSolver(Device device) : device_(device) {}

  /// These may overwrite the upper triangle.
  void cholesky(const Matrices<T>& a, int* status) const;
  void cholesky_batch(const Matrices<T>& a, T** addresses, int* status) const;

  void lu(const Matrices<T>& a, int* swaps) const;
  void lu_batch(const Matrices<T>& a, T** addresses, int* swaps) const;

  /// These leave R in the upper triangle, and Householder reflections below it and in `scales`.
  void reflect(const Matrices<T>& a, const Matrices<T>& scales) const;
  void reflect_batch(const Matrices<T>& a, T** addresses, T** scale_addresses) const;
  /// Turns the reflections in q's first columns into their product.
  void multiply_reflections(const Matrices<T>& q, const Matrices<T>& scales) const;

  void svd(const Matrices<T>& a, const Matrices<T>& values, const Matrices<T>& left,
           const Matrices<T>& right_transposed, int* status) const;
  /// `left` and `right` are square, even if the vectors aren't wanted.
  void svd_batch(const Matrices<T>& a, const Matrices<T>& values, const Matrices<T>& left, const Matrices<T>& right,
                 bool wants_vectors, int* status) const;

  void eigh(const Matrices<T>& a, const Matrices<T>& values, int* status) const;
  void eigh_batch(const Matrices<T>& a, const Matrices<T>& values, int* status) const;

  void substitute(const Matrices<T>& a, Triangle triangle, const Matrices<T>& x) const;
  void substitute_batch(T** addresses, Triangle triangle, const Matrices<T>& x, T** x_addresses) const;

 private:
  Device device_;
};

}  // namespace ndops::blas
