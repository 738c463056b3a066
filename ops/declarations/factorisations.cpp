// Factorisations with a triangular factor.

#include "ops/built_in_ops.h"
#include "ops/matrix_algebra.h"

namespace ndops {
namespace {

using namespace algebra;

constexpr TriangularOptions kUpper{.lower = false};

/// The symmetric matrix that has a's lower triangle.
NDArray mirrored(const NDArray& a) { return where(below_diagonal(a.extent(-1)), a, transposed(a)); }

NDOPS_OP(cholesky)
    .doc(
        "The lower triangular l with l @ l^T = (a + a^T) / 2, for matrices [..., N, N]. A matrix that isn't positive "
        "definite or isn't finite gives NaN throughout.")
    .input("a", kFloating)
    .shapes([](const NDArray& a) {
      require_square(a);
      require_addressable(a.extent(-1), a.extent(-1));
      return a.spec();
    })
    .in_float32()
    .derivative([](const Backward& d) {
      const NDArray middle = mirrored(matmul(transposed(d.out), d.grad)) / 2;
      const NDArray half_way = triangular_solve(d.out, middle, {.adjoint = true});
      return triangular_solve(d.out, transposed(half_way), {.adjoint = true});
    })
    .sample(kPositiveSample)
    .sample(kPositiveBatchSample);

NDOPS_OP(lu)
    .doc(
        "Factorises matrices [..., N, N] with row pivoting, so that row i of l @ u is row permutation[i] of a. "
        "`factors` holds u on and above the diagonal and l, whose diagonal is ones, below it. A singular matrix has a "
        "zero on u's diagonal; one that isn't finite gives NaN throughout.")
    .input("a", kFloating)
    .dtype_arg("index_type", kInt32)
    .in_list(ArgList::kI)
    .outputs({"factors", "permutation"})
    .shapes([](const NDArray& a, DataType index_type) {
      require_square(a);
      require_addressable(a.extent(-1), a.extent(-1));
      require(index_type == kInt32 || index_type == kInt64, "index_type must be int32 or int64, not ", index_type);
      return ArraySpecs{a.spec(), {index_type, IntSpan(a.shape().first(a.rank() - 1))}};
    })
    .in_float32()
    .derivative([](const Backward& d) {
      const NDArray below = below_diagonal(d.out.extent(-1));
      const NDArray from_l = d.grad + matmul(transposed(where(below, d.out, 0)), d.grad);
      const NDArray from_u = matmul(d.grad, transposed(where(below, 0, d.out)));
      const NDArray half_way =
          triangular_solve(d.out, where(below, from_l, from_u), {.adjoint = true, .unit_diagonal = true});
      return unpermuted_rows(transposed(triangular_solve(d.out, transposed(half_way), kUpper)), d.outs[1]);
    })
    .sample(kGeneralSample)
    .sample(text(kBatchSample, " i=10").c_str());

NDArray qr_derivative(const Backward& d, const NDArray& a) {
  const int64_t columns = a.extent(-1);
  const int64_t rank = std::min(a.extent(-2), columns);
  const NDArray q = columns_of(d.out, 0, rank);
  const NDArray r = columns_of(rows_of(d.outs[1], 0, rank), 0, rank);
  const NDArray grad_r = rows_of(d.grads[1], 0, rank);
  NDArray grad_q = gradient_of_leading(d.out, d.grad, rank);
  // The first columns of a wide matrix decide q, and the rest of r is q^T times the others.
  const NDArray grad_rest = columns_of(grad_r, rank, columns);
  if (columns > rank) grad_q = grad_q + matmul(columns_of(a, rank, columns), transposed(grad_rest));
  const NDArray middle = matmul(r, transposed(columns_of(grad_r, 0, rank))) - matmul(transposed(grad_q), q);
  const NDArray first = transposed(triangular_solve(r, transposed(grad_q + matmul(q, mirrored(middle))), kUpper));
  return columns > rank ? concat({first, matmul(q, grad_rest)}, -1) : first;
}

NDOPS_OP(qr)
    .doc(
        "a = q @ r for matrices [..., M, N], where q [..., M, K] has orthonormal columns and r [..., K, N] is upper "
        "triangular with no negative number on its diagonal. K is min(M, N), or M with full_matrices. A matrix that "
        "isn't finite gives NaN throughout. The gradient needs the first min(M, N) columns to be independent, and "
        "holds for functions that don't depend on which basis q's further columns are.")
    .input("a", kFloating)
    .bool_arg("full_matrices")
    .outputs({"q", "r"})
    .shapes([](const NDArray& a, bool full_matrices) {
      require_matrices(a);
      const int64_t rows = a.extent(-2);
      const int64_t inner = full_matrices ? rows : std::min(rows, a.extent(-1));
      require_addressable(rows, std::max(inner, a.extent(-1)));
      return ArraySpecs{{a.dtype(), join({batch_of(a), {rows, inner}})},
                        {a.dtype(), join({batch_of(a), {inner, a.extent(-1)}})}};
    })
    .in_float32()
    .derivative(&qr_derivative)
    .sample(kTallSample)
    .sample(kWideSample)
    .sample(kBatchSample)
    .sample("[2,1]=0.5,-1.25 b=1");

}  // namespace

NDArray cholesky(const NDArray& a) { return cholesky_op({a}); }

LuFactors lu(const NDArray& a) {
  const Arrays results = lu_op->call({a});
  return {results[0], results[1]};
}

QrFactors qr(const NDArray& a, bool full_matrices) {
  const Arrays results = qr_op->call({a}, {full_matrices});
  return {results[0], results[1]};
}

}  // namespace ndops
