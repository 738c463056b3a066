#pragma once

#include "ndops/ops/elementwise.h"
#include "ndops/ops/linalg.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ops/primitives.h"

// The notation in which the linear algebra ops and their derivatives are written. It reads shapes, so it belongs in
// a declaration's rules.

namespace ndops::algebra {

inline IntSpan batch_of(const NDArray& a) { return a.shape().first(a.rank() - 2); }
inline NDArray transposed(const NDArray& a) { return move_axis(a, -1, -2); }
inline NDArray rows_of(const NDArray& a, int64_t begin, int64_t end) {
  return narrow(a, a.rank() - 2, begin, end - begin);
}
inline NDArray columns_of(const NDArray& a, int64_t begin, int64_t end) {
  return narrow(a, a.rank() - 1, begin, end - begin);
}
/// Vectors as matrices, so that they scale the columns or the rows of others.
inline NDArray as_row(const NDArray& v) { return expand_dims(v, v.rank() - 1); }
inline NDArray as_column(const NDArray& v) { return expand_dims(v, v.rank()); }
inline NDArray below_diagonal(int64_t size) { return as_column(iota(size)) > iota(size); }
inline NDArray on_diagonal(int64_t size) { return as_column(iota(size)) == iota(size); }
/// The largest absolute value of each matrix as a constant [..., 1, 1], or 1 where that is 0.
inline NDArray scale_of(const NDArray& a) {
  const NDArray largest = reduce_max(abs(stop_gradient(a)), {-2, -1}, true);
  return where(largest > 0, largest, 1);
}
inline double epsilon_of(const NDArray& a) { return a.dtype() == kFloat64 ? 0x1p-52 : 0x1p-23; }

inline void require_matrices(const NDArray& a) { require(a.rank() >= 2, "needs matrices, but got shape ", a.shape()); }
inline void require_square(const NDArray& a) {
  require(a.rank() >= 2 && a.extent(-1) == a.extent(-2), "needs square matrices, but got shape ", a.shape());
}

/// LAPACK and cuSOLVER count a matrix's elements, and their workspace, in 32 bits.
inline void require_addressable(int64_t rows, int64_t columns) {
  constexpr int64_t kMost = std::numeric_limits<std::int32_t>::max();
  require(columns == 0 || rows <= kMost / columns, "a matrix of ", rows, " by ", columns, " is beyond the limit of ",
          kMost, " elements");
}
/// Eigenvectors and singular vectors take a workspace of up to five such squares.
inline void require_workspace_addressable(int64_t side) {
  constexpr int64_t kMost = 20'000;
  require(side <= kMost, "can find at most ", kMost, " eigenvalues or singular values of a matrix, not ", side);
}

/// Puts row i where `permutation` says that it came from.
inline NDArray unpermuted_rows(const NDArray& a, const NDArray& permutation) {
  return put(zeros_view(a), permutation, a, PutMode::kAdd, a.rank() - 2, a.rank() - 2);
}

/// The gradient of the first `rank` columns of an orthogonal factor. Any further ones only have to stay orthogonal to
/// those, and are taken not to turn among themselves.
inline NDArray gradient_of_leading(const NDArray& q, const NDArray& grad, int64_t rank) {
  const int64_t all = q.extent(-1);
  if (all == rank) return grad;
  const NDArray overlap = matmul(transposed(columns_of(grad, rank, all)), columns_of(q, 0, rank));
  return columns_of(grad, 0, rank) - matmul(columns_of(q, rank, all), overlap);
}

// Samples. Random matrices are too often close to singular for results in float32 to be compared with float64.
inline constexpr const char* kGeneralSample = "[3,3]=0.3,1.5,-0.2,-0.4,0.25,1.1,1.9,-0.5,0.35";
inline constexpr const char* kBatchSample = "[2,2,2]=1.75,0.5,-0.25,1,0.25,-0.875,1.5,0.375";
inline constexpr const char* kPositiveSample = "[3,3]=2.9,0.5,-0.2,0.3,1.8,0.35,-0.4,0.15,0.9";
inline constexpr const char* kPositiveBatchSample = "[2,2,2]=1.9,0.5,0.25,0.8,1.1,-0.4,-0.2,2.3";
inline constexpr const char* kTallSample = "[4,3]=0.3,1.7,-0.2,-0.4,0.25,0.9,2.6,-0.5,0.35,0.5,0.6,-0.3";
inline constexpr const char* kWideSample = "[2,3]=1.9,-0.4,0.6,0.3,0.9,-0.25";

}  // namespace ndops::algebra
