#pragma once

#include <string>

#include "ndops/array/ndarray.h"

// Linear algebra on the last two axes; any others are a batch. A matrix that has no answer, because it is singular, not
// positive definite or not finite, gets NaN throughout its results and leaves the rest of the batch alone.

namespace NDOPS_API ndops {

/// Row i of l * u is row permutation[i] of the matrix. `factors` holds u, and l without its diagonal of ones.
struct LuFactors {
  NDArray factors;
  NDArray permutation;
};

struct QrFactors {
  NDArray q;
  NDArray r;
};

/// The matrix is u * diag(s) * transpose(v).
struct SvdFactors {
  NDArray s;
  NDArray u;
  NDArray v;
};

/// The vectors are columns.
struct Eigenpairs {
  NDArray values;
  NDArray vectors;
};

struct TriangularOptions {
  bool lower = true;
  bool adjoint = false;  ///< Solves with the transpose of that triangle.
  bool unit_diagonal = false;
};

/// The lower triangular factor of a's symmetric part.
NDArray cholesky(const NDArray& a);
LuFactors lu(const NDArray& a);
QrFactors qr(const NDArray& a, bool full_matrices = false);
/// The singular values descend.
SvdFactors svd(const NDArray& a, bool full_matrices = false);
NDArray singular_values(const NDArray& a);
/// For a's symmetric part. The values ascend.
Eigenpairs eigh(const NDArray& a);
/// For any square matrix. Both results have a last axis for the real and imaginary parts.
Eigenpairs eig(const NDArray& a);
NDArray sqrtm(const NDArray& a);

/// The x of a * x = b. Leading axes broadcast, and a b of rank 1 is a column.
NDArray solve(const NDArray& a, const NDArray& b, bool adjoint = false);
NDArray triangular_solve(const NDArray& a, const NDArray& b, const TriangularOptions& options = {});
/// The shortest x that minimises |a * x - b|^2 + l2_regularizer * |x|^2. Without `fast`, a may have any rank, and the
/// regularizer is ignored.
NDArray lstsq(const NDArray& a, const NDArray& b, double l2_regularizer = 0, bool fast = true);
NDArray matrix_inverse(const NDArray& a);
NDArray pinv(const NDArray& a);
NDArray matrix_determinant(const NDArray& a);
/// The logarithm of the determinant's absolute value.
NDArray log_matrix_determinant(const NDArray& a);
/// The same for a positive definite matrix.
NDArray logdet(const NDArray& a);

/// NumPy's einsum: `einsum("bij,bjk->bik", {x, y})`.
NDArray einsum(const std::string& equation, ArraySpan operands);
/// NumPy's tensordot.
NDArray tensormmul(const NDArray& x, const NDArray& y, IntSpan x_axes, IntSpan y_axes);
/// Along the last axis.
NDArray cross(const NDArray& x, const NDArray& y);

}  // namespace ndops
