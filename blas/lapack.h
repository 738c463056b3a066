#pragma once

#include "ops/matrix_jobs.h"

// Factorisations on the host. Unless it says otherwise, a routine overwrites `a`, whose matrices are dense,
// column-major, finite, not empty, and within the limits that the ops' shape rules set. Each `status` is 0 on success.

namespace ndops::blas {

template <class T>
struct Lapack {
  /// Leaves the factor in the lower triangle.
  static void cholesky(const Matrices<T>& a, int* status);
  /// Leaves both factors in `a`, and for each row the one that it was swapped with, counted from 1.
  static void lu(const Matrices<T>& a, int* swaps);
  /// Leaves R in the upper triangle, and fills all the columns of q. `scales` is room for min(rows, columns) numbers.
  static void qr(const Matrices<T>& a, const Matrices<T>& scales, const Matrices<T>& q);
  /// For rows >= columns. `left` has no columns if the vectors aren't wanted.
  static void svd(const Matrices<T>& a, const Matrices<T>& values, const Matrices<T>& left,
                  const Matrices<T>& right_transposed, int* status);
  /// Leaves the eigenvectors in `a`.
  static void eigh(const Matrices<T>& a, const Matrices<T>& values, int* status);
  /// Overwrites x with the solution of a * solution = x. Both are row-major, and may hold any values.
  static void substitute(const Matrices<T>& a, Triangle triangle, const Matrices<T>& x);
};

// These take one n by n matrix, and return false if they fail.

/// A complex pair's vectors are v[:, j] + i v[:, j + 1] and its conjugate.
bool find_eigenvectors(int n, double* a, double* real, double* imaginary, double* v);
/// Leaves t in a, where a = q t q' and t is upper triangular but for 2 by 2 blocks with equal diagonal elements.
bool find_schur_form(int n, double* a, double* q);
/// Overwrites c [m, n] with the x of a x + x b = c, for a and b in Schur form. If that has no single solution, it
/// solves a nearby equation and returns false.
bool solve_sylvester(int m, int n, const double* a, const double* b, double* c, int pitch);

}  // namespace ndops::blas
