#include <cmath>

#include "ops/built_in_ops.h"
#include "ops/matrix_algebra.h"

namespace ndops {
namespace {

using namespace algebra;

constexpr TriangularOptions kUpper{.lower = false};
constexpr TriangularOptions kUpperAdjoint{.lower = false, .adjoint = true};
constexpr TriangularOptions kUnitLower{.unit_diagonal = true};
constexpr TriangularOptions kUnitLowerAdjoint{.adjoint = true, .unit_diagonal = true};

/// Matrices a and right-hand sides b, brought to one type and one batch. Sides that share a matrix become further
/// columns, so that no matrix is copied or factorised twice.
class Systems {
 public:
  Systems(const NDArray& a, const NDArray& b) : is_vector_(b.rank() == 1) {
    require_matrices(a);
    require(b.rank() > 0 && b.extent(is_vector_ ? 0 : -2) == a.extent(-2), "a has ", a.extent(-2), " rows (shape ",
            a.shape(), "), so b needs as many, but it has shape ", b.shape());
    batch_ = broadcast_shapes(batch_of(a), is_vector_ ? IntSpan() : batch_of(b));
    const auto rank = std::ssize(batch_);
    const Dims own = join({Dims::filled(rank + 2 - a.rank(), 1), batch_of(a)});
    Dims shared;
    for (int64_t axis = 0; axis < rank; ++axis) {
      (own[axis] == batch_[axis] ? order_ : shared).push_back(axis);
      (own[axis] == batch_[axis] ? own_batch_ : columns_).push_back(batch_[axis]);
    }
    order_.append(join({{rank}, shared, {rank + 1}}));
    columns_.push_back(is_vector_ ? 1 : b.extent(-1));
    a_ = reshaped(a.as_type(promote(a.dtype(), b.dtype())), join({own_batch_, a.shape().last(2)}));
    b_ = folded(is_vector_ ? as_column(b) : b);
  }

  const NDArray& a() const { return a_; }
  const NDArray& b() const { return b_; }

  /// Solutions for `a()` and `b()`, in the caller's layout.
  NDArray unfolded(const NDArray& x) const {
    Dims inverse = order_;
    for (int64_t k = 0; k < std::ssize(order_); ++k) inverse[order_[k]] = k;
    const NDArray result = permuted(reshaped(x, join({own_batch_, {x.extent(-2)}, columns_})), inverse);
    return is_vector_ ? reshaped(result, join({batch_, {x.extent(-2)}})) : result;
  }

  /// The reverse of that.
  NDArray refolded(const NDArray& x) const { return folded(is_vector_ ? as_column(x) : x); }

 private:
  NDArray folded(const NDArray& sides) const {
    const NDArray all = broadcast(sides.as_type(a_.dtype()), join({batch_, sides.shape().last(2)}));
    return reshaped(permuted(all, order_), join({own_batch_, {sides.extent(-2), element_count(columns_)}}));
  }

  bool is_vector_;
  Dims batch_;
  Dims own_batch_;
  Dims columns_;
  Dims order_;
  NDArray a_;
  NDArray b_;
};

/// The gradient of a in a x = b, from the solution and the gradient of b.
NDArray matrix_gradient(const NDArray& x, const NDArray& grad_b, bool adjoint) {
  return adjoint ? matmul(-x, transposed(grad_b)) : matmul(-grad_b, transposed(x));
}

void triangular_system(OpBuilder& op) {
  op.input("a", kFloating).input("b", kFloating).in_float32();
  op.bool_arg("lower", true).bool_arg("adjoint").bool_arg("unit_diagonal");
  op.sample(text(kPositiveSample, " [3,2]").c_str()).sample(text(kPositiveSample, " [3,1] b=0,1").c_str());
  op.sample(text(kPositiveBatchSample, " [2,2,2] b=1,1,1").c_str());
}

NDOPS_OP(triangular_substitution)
    .doc("triangular_solve for a [..., N, N] and b [..., N, K] with equal types and leading axes.")
    .with(triangular_system)
    .shapes([](const NDArray& a, const NDArray& b) {
      require_square(a);
      const bool fit =
          a.dtype() == b.dtype() && a.rank() == b.rank() && batch_of(a) == batch_of(b) && a.extent(-1) == b.extent(-2);
      if (!fit) fail("can't solve ", a.spec(), " for ", b.spec());
      require_addressable(a.extent(-1), std::max(a.extent(-1), b.extent(-1)));
      return b.spec();
    })
    .derivative([](const Call& call, const Backward& d, const NDArray& a, bool lower, bool adjoint,
                   bool unit_diagonal) {
      const NDArray grad_b = call.op.call({a, d.grad}, {lower, !adjoint, unit_diagonal}).front();
      const NDArray whole = matrix_gradient(d.out, grad_b, adjoint);
      const int64_t offset = unit_diagonal ? 1 : 0;
      return Arrays{lower ? tril(whole, -offset) : triu(whole, offset), grad_b};
    });

NDOPS_OP(triangular_solve)
    .doc(
        "The x with t @ x = b, or with t^T @ x = b if adjoint, where t is the lower or upper triangle of a [..., N, "
        "N], with ones in place of its diagonal if unit_diagonal. b is [..., N, K] or [N], and leading axes broadcast. "
        "A zero on the diagonal gives NaN throughout.")
    .with(triangular_system)
    .composite([](const NDArray& a, const NDArray& b, bool lower, bool adjoint, bool unit_diagonal) {
      require_square(a);
      const Systems systems(a, b);
      return systems.unfolded(triangular_substitution_op({systems.a(), systems.b()}, {lower, adjoint, unit_diagonal}));
    })
    .sample(text(kPositiveSample, " [2,3,1] b=0").c_str());

NDArray solve_factored(const LuFactors& factored, const NDArray& b, bool adjoint) {
  const auto& [factors, permutation] = factored;
  if (adjoint) {
    return unpermuted_rows(triangular_solve(factors, triangular_solve(factors, b, kUpperAdjoint), kUnitLowerAdjoint),
                           permutation);
  }
  const NDArray reordered = take(b, permutation, b.rank() - 2, b.rank() - 2);
  return triangular_solve(factors, triangular_solve(factors, reordered, kUnitLower), kUpper);
}

NDArray inverse_factored(const LuFactors& factored) {
  const NDArray& factors = factored.factors;
  const NDArray reordered_identity =
      (as_column(factored.permutation) == iota(factors.extent(-1))).as_type(factors.dtype());
  return triangular_solve(factors, triangular_solve(factors, reordered_identity, kUnitLower), kUpper);
}

NDOPS_OP(solve)
    .doc(
        "The x with a @ x = b, or with a^T @ x = b if adjoint, by LU factorisation. a is [..., N, N], b is [..., N, K] "
        "or [N], and leading axes broadcast. A matrix that meets a zero pivot or isn't finite gives NaN throughout; "
        "rounding can hide that one is singular, and x is then huge.")
    .input("a", kFloating)
    .input("b", kFloating)
    .bool_arg("adjoint")
    .in_float32()
    .composite([](const NDArray& a, const NDArray& b, bool adjoint) {
      require_square(a);
      const Systems systems(a, b);
      return systems.unfolded(solve_factored(lu(systems.a()), systems.b(), adjoint));
    })
    .derivative([](const Backward& d, const NDArray& a, const NDArray& b, bool adjoint) {
      const Systems systems(a, b);
      const NDArray grad_b = solve(systems.a(), systems.refolded(d.grad), !adjoint);
      return Arrays{reshaped(matrix_gradient(systems.refolded(d.out), grad_b, adjoint), a.shape()),
                    systems.unfolded(grad_b)};
    })
    .sample(text(kGeneralSample, " [3,2]").c_str())
    .sample(text(kGeneralSample, " [2,3,1] b=1").c_str())
    .sample(text(kBatchSample, " [2]").c_str());

void of_square_matrices(OpBuilder& op) {
  op.input("a", kFloating).in_float32().sample(kGeneralSample).sample(kBatchSample);
}

NDOPS_OP(matrix_inverse)
    .doc(
        "The inverses of matrices [..., N, N], by LU factorisation. A matrix that meets a zero pivot or isn't finite "
        "gives NaN throughout.")
    .with(of_square_matrices)
    .composite([](const NDArray& a) { return inverse_factored(lu(a)); })
    .derivative([](const Backward& d) { return -matmul(matmul(transposed(d.out), d.grad), transposed(d.out)); });

/// In float64, where the partial products have more room.
NDArray determinant_factored(const LuFactors& factored) {
  const NDArray& order = factored.permutation;
  const NDArray is_inverted = below_diagonal(order.extent(-1)) && as_column(order) < as_row(order);
  const NDArray size = reduce_prod(matrix_diag_part(factored.factors).as_type(kFloat64), {-1});
  return where(reduce_sum(is_inverted, {-2, -1}) % 2 == 0, size, 0 - size).as_type(factored.factors.dtype());
}

NDOPS_OP(matrix_determinant)
    .doc("The determinants [...] of matrices [..., N, N]. A matrix that isn't finite gives NaN.")
    .with(of_square_matrices)
    .composite([](const NDArray& a) { return determinant_factored(lu(a)); })
    .derivative([](const Backward& d, const NDArray& a) {
      // The cofactors are determinant times inverse. For a singular matrix that is 0 times infinity, but the product is
      // accurate for a neighbour within rounding of it.
      LuFactors factored = lu(a);
      const NDArray is_zero_pivot = on_diagonal(a.extent(-1)) && factored.factors == 0;
      const NDArray largest = reduce_max(abs(stop_gradient(a)), {-2, -1}, true);
      const NDArray nudge = where(largest > 0, largest, epsilon_of(a)) * epsilon_of(a);
      factored.factors = factored.factors + where(is_zero_pivot, nudge, 0);
      return as_column(as_column(d.grad * determinant_factored(factored))) * transposed(inverse_factored(factored));
    });

NDOPS_OP(log_matrix_determinant)
    .doc(
        "log(abs(determinant)) [...] of matrices [..., N, N], without overflow. A singular matrix gives -inf, and one "
        "that isn't finite gives NaN.")
    .with(of_square_matrices)
    .composite([](const NDArray& a) { return reduce_sum(log(abs(matrix_diag_part(lu(a).factors))), {-1}); })
    .derivative([](const Backward& d, const NDArray& a) {
      return as_column(as_column(d.grad)) * transposed(matrix_inverse(a));
    });

NDOPS_OP(logdet)
    .doc(
        "log(determinant) [...] of (a + a^T) / 2 for matrices [..., N, N], by Cholesky factorisation. A matrix that "
        "isn't positive definite or isn't finite gives NaN.")
    .input("a", kFloating)
    .in_float32()
    .composite([](const NDArray& a) { return 2 * reduce_sum(log(matrix_diag_part(cholesky(a))), {-1}); })
    .sample(kPositiveSample)
    .sample(kPositiveBatchSample);

/// For a tall a, in an order that makes no square of its longer side.
NDArray pinv_gradient(const NDArray& a, const NDArray& inverse, const NDArray& grad) {
  const NDArray back = transposed(inverse);
  const NDArray from_rows = matmul(transposed(grad), matmul(inverse, back));
  const NDArray from_columns = matmul(back, matmul(inverse, transposed(grad)));
  return (from_rows - matmul(a, matmul(inverse, from_rows))) +
         (from_columns - matmul(from_columns, matmul(inverse, a))) - matmul(back, matmul(grad, back));
}

NDOPS_OP(pinv)
    .doc(
        "The Moore-Penrose inverses [..., N, M] of matrices [..., M, N]. Singular values up to rcond times the largest "
        "count as zero; the default is max(M, N) times the epsilon of float64, or of float32 for other types. The "
        "gradient is that among matrices of the same rank.")
    .input("a", kFloating)
    .float_arg("rcond")
    .optional()
    .in_float32()
    .composite([](const NDArray& a, std::optional<double> rcond) {
      const auto [s, u, v] = svd(a);
      const double least = rcond.value_or(static_cast<double>(std::max(a.extent(-2), a.extent(-1))) * epsilon_of(a));
      require(least >= 0, "rcond must be at least 0, not ", least);
      const NDArray reciprocals = where(s <= reduce_max(s, {-1}, true) * least, 0, 1 / s);
      return matmul(v * as_row(reciprocals), transposed(u));
    })
    .derivative([](const Backward& d, const NDArray& a) {
      if (a.extent(-2) >= a.extent(-1)) return pinv_gradient(a, d.out, d.grad);
      return transposed(pinv_gradient(transposed(a), transposed(d.out), transposed(d.grad)));
    })
    .sample(kTallSample)
    .sample(kWideSample)
    .sample(text(kBatchSample, " t=0.01").c_str());

/// Regularising is the same as having further equations, each of which wants one unknown to be 0.
NDArray least_squares_by_qr(const NDArray& a, const NDArray& b, double l2_regularizer) {
  const bool is_wide = a.extent(-2) < a.extent(-1);
  NDArray tall = is_wide ? transposed(a) : a;
  const int64_t length = tall.extent(-2);
  const int64_t rank = tall.extent(-1);
  if (l2_regularizer > 0) {
    const NDArray ridge = on_diagonal(rank).as_type(a.dtype()) * std::sqrt(l2_regularizer);
    tall = concat({tall, broadcast(ridge, join({batch_of(a), {rank, rank}}))}, -2);
  }
  const QrFactors factors = qr(tall);
  const NDArray q = rows_of(factors.q, 0, length);
  // Of a column that depends on those before it, only rounding errors are left on the diagonal.
  const NDArray noise = reduce_max(abs(factors.r), {-2}, true) * (4 * epsilon_of(a));
  const NDArray r = where(on_diagonal(rank) && factors.r <= noise, 0, factors.r);
  return is_wide ? matmul(q, triangular_solve(r, b, kUpperAdjoint))
                 : triangular_solve(r, matmul(transposed(q), b), kUpper);
}

void least_squares(OpBuilder& op) {
  op.input("a", kFloating).input("b", kFloating).float_arg("l2_regularizer", 0).bool_arg("fast", true).in_float32();
  op.composite([](const NDArray& a, const NDArray& b, double l2_regularizer, bool fast) {
    require(l2_regularizer >= 0, "l2_regularizer must be at least 0, not ", l2_regularizer);
    const Systems systems(a, b);
    return systems.unfolded(fast ? least_squares_by_qr(systems.a(), systems.b(), l2_regularizer)
                                 : matmul(pinv(systems.a()), systems.b()));
  });
  op.sample(text(kTallSample, " [4,2]").c_str());
}

NDOPS_OP(lstsq)
    .doc(
        "The shortest x [..., N, K] that minimises |a @ x - b|^2 + l2_regularizer * |x|^2, for a [..., M, N] and b "
        "[..., M, K] or [M]; leading axes broadcast. `fast` uses a QR factorisation, and needs a regularizer or a of "
        "full rank: otherwise x is NaN, or huge if rounding hides the fault. Without it, x is pinv(a) @ b for a of any "
        "rank, and the regularizer is ignored.")
    .aliases({"MatrixSolveLs"})
    .with(least_squares)
    .sample(text(kWideSample, " [2,1] t=0.5").c_str())
    .sample(text(kBatchSample, " [2,2,1] t=0.25").c_str())
    .sample(text(kWideSample, " [2] b=0").c_str());

NDOPS_OP(solve_ls).doc("The same as lstsq.").with(least_squares);

}  // namespace

NDArray solve(const NDArray& a, const NDArray& b, bool adjoint) { return solve_op({a, b}, {adjoint}); }
NDArray triangular_solve(const NDArray& a, const NDArray& b, const TriangularOptions& options) {
  return triangular_solve_op({a, b}, {options.lower, options.adjoint, options.unit_diagonal});
}
NDArray lstsq(const NDArray& a, const NDArray& b, double l2_regularizer, bool fast) {
  return lstsq_op({a, b}, {l2_regularizer, fast});
}
NDArray matrix_inverse(const NDArray& a) { return matrix_inverse_op({a}); }
NDArray pinv(const NDArray& a) { return pinv_op({a}); }
NDArray matrix_determinant(const NDArray& a) { return matrix_determinant_op({a}); }
NDArray log_matrix_determinant(const NDArray& a) { return log_matrix_determinant_op({a}); }
NDArray logdet(const NDArray& a) { return logdet_op({a}); }

}  // namespace ndops
