// Singular values, eigenvalues, and the square root that is made from them.

#include "ops/built_in_ops.h"
#include "ops/matrix_algebra.h"

namespace ndops {
namespace {

using namespace algebra;

/// Which columns of a gradient are all zero, as a row.
NDArray unused_columns(const NDArray& grad) { return reduce_sum(abs(grad), {-2}, true) == 0; }

/// x / gap, but 0 on the diagonal. Where two values tie their vectors have no derivative, which mustn't spoil the
/// gradient of a function that uses neither.
NDArray across_gap(const NDArray& x, const NDArray& gap, const NDArray& unused) {
  const NDArray skipped = on_diagonal(gap.extent(-1)) || (gap == 0 && unused && transposed(unused));
  return where(skipped, 0, x / where(skipped, 1, gap));
}

/// Rounding to a half type spoils the gaps between values, or closes them, so such results are computed again.
template <NDArray (*kDerivative)(const Backward&, const NDArray&)>
NDArray from_unrounded(const Call& call, const Backward& d, const NDArray& a) {
  if (!is_half(a.dtype())) return kDerivative(d, a);
  const NDArray wide = a.as_type(kFloat32);
  const Arrays outs = call.op.call({wide}, call.args);
  Arrays grads;
  for (const NDArray& grad : d.grads) grads.push_back(grad.as_type(kFloat32));
  return kDerivative({outs[0], grads[0], outs, grads}, wide);
}

NDArray svd_derivative(const Backward& d, const NDArray& a) {
  if (d.outs.size() == 1) {
    const SvdFactors factors = svd(a);
    return matmul(factors.u * as_row(d.grad), transposed(factors.v));
  }
  const int64_t rank = d.out.extent(-1);
  const NDArray s = as_row(d.out);
  const NDArray u = columns_of(d.outs[1], 0, rank);
  const NDArray v = columns_of(d.outs[2], 0, rank);
  const NDArray grad_u = gradient_of_leading(d.outs[1], d.grads[1], rank);
  const NDArray grad_v = gradient_of_leading(d.outs[2], d.grads[2], rank);
  const NDArray within_u = matmul(transposed(u), grad_u);
  const NDArray within_v = matmul(transposed(v), grad_v);
  const NDArray turn_u = (within_u - transposed(within_u)) / 2;
  const NDArray turn_v = (within_v - transposed(within_v)) / 2;
  const NDArray unused = unused_columns(grad_u) && unused_columns(grad_v);
  const NDArray middle = across_gap(turn_u + turn_v, s - transposed(s), unused) +
                         across_gap(turn_u - turn_v, s + transposed(s), unused) + matrix_diag(d.grad);
  // The longer vectors can also leave the space that they span.
  const NDArray divisor = where(s == 0 && unused, 1, s);
  if (a.extent(-1) > rank) {
    return matmul(u, transposed(matmul(v, transposed(middle)) + (grad_v - matmul(v, within_v)) / divisor));
  }
  NDArray left = matmul(u, middle);
  if (a.extent(-2) > rank) left = left + (grad_u - matmul(u, within_u)) / divisor;
  return matmul(left, transposed(v));
}

NDOPS_OP(svd)
    .doc(
        "a = u @ diag(s) @ v^T for matrices [..., M, N]. With K = min(M, N), the singular values s [..., K] descend. "
        "With compute_uv, u [..., M, K] and v [..., N, K] follow, or with full_matrices too, u [..., M, M] and v [..., "
        "N, N]. The largest element of each column of v is positive, or of u if M < N. switch_num has no effect. A "
        "matrix that isn't finite gives NaN throughout. Vectors whose values are equal have no gradient, and that of "
        "the columns beyond K holds for functions that don't depend on which basis they are.")
    .input("a", kFloating)
    .bool_arg("full_matrices")
    .in_list(ArgList::kI)
    .bool_arg("compute_uv", true)
    .in_list(ArgList::kI)
    .int_arg("switch_num", 16)
    .outputs({"s", "u", "v"})
    .many_outputs()
    .shapes([](const NDArray& a, bool full_matrices, bool compute_uv) {
      require_matrices(a);
      const int64_t rank = std::min(a.extent(-2), a.extent(-1));
      require_addressable(a.extent(-2), a.extent(-1));
      require_workspace_addressable(rank);
      ArraySpecs specs{{a.dtype(), join({batch_of(a), {rank}})}};
      if (!compute_uv) return specs;
      for (const int64_t side : a.shape().last(2)) {
        const int64_t kept = full_matrices ? side : rank;
        require_addressable(side, kept);
        specs.push_back({a.dtype(), join({batch_of(a), {side, kept}})});
      }
      return specs;
    })
    .derivative(&from_unrounded<svd_derivative>)
    .sample(kTallSample)
    .sample(kWideSample)
    .sample(text(kBatchSample, " i=0,0,16").c_str())
    .sample(text(kBatchSample, " i=1,1,16").c_str())
    .sample("[1,2]=0.5,-1.25 i=1,1");

NDArray eigh_derivative(const Backward& d, const NDArray& /*a*/) {
  const NDArray& v = d.outs[1];
  const NDArray within = matmul(transposed(v), d.grads[1]);
  const NDArray turn =
      across_gap((within - transposed(within)) / 2, as_row(d.out) - as_column(d.out), unused_columns(d.grads[1]));
  return matmul(matmul(v, turn + matrix_diag(d.grad)), transposed(v));
}

NDOPS_OP(eigh)
    .doc(
        "The eigenvalues [..., N], ascending, and the orthonormal eigenvectors, as the columns of [..., N, N], of (a + "
        "a^T) / 2. The largest element of each vector is positive. A matrix that isn't finite gives NaN throughout. "
        "Vectors whose values are equal have no gradient.")
    .input("a", kFloating)
    .outputs({"values", "vectors"})
    .shapes([](const NDArray& a) {
      require_square(a);
      require_workspace_addressable(a.extent(-1));
      return ArraySpecs{{a.dtype(), IntSpan(a.shape().first(a.rank() - 1))}, a.spec()};
    })
    .derivative(&from_unrounded<eigh_derivative>)
    .sample(kPositiveSample)
    .sample(kPositiveBatchSample);

struct Complex {
  NDArray re;
  NDArray im;
};

Complex parts_of(const NDArray& x) {
  const auto part = [&](int64_t k) { return reshaped(columns_of(x, k, k + 1), x.shape().first(x.rank() - 1)); };
  return {part(0), part(1)};
}
Complex adjoint_of(const Complex& a) { return {transposed(a.re), -transposed(a.im)}; }
Complex product(const Complex& a, const Complex& b) {
  return {matmul(a.re, b.re) - matmul(a.im, b.im), matmul(a.re, b.im) + matmul(a.im, b.re)};
}

/// The part of the eigenvectors' gradient that survives scaling each to length 1 and turning its largest element real.
Complex before_normalising(const Complex& v, const Complex& grad) {
  const int64_t size = v.re.extent(-1);
  if (size == 0) return grad;
  const NDArray stretch = reduce_sum(v.re * grad.re + v.im * grad.im, {-2}, true);
  const NDArray turn = reduce_sum(v.re * grad.im - v.im * grad.re, {-2}, true);
  const NDArray is_real = as_column(iota(size)) == argmax(v.re - abs(v.im), {-2}, true);
  return {grad.re - v.re * stretch, grad.im - v.im * stretch - where(is_real, turn / where(is_real, v.re, 1), 0)};
}

/// The real part of v^-H (diag(grad_values) + (v^H grad_v) / conj(gaps)) v^H.
NDArray eig_derivative(const Backward& d, const NDArray& a) {
  const Complex values = parts_of(d.out);
  const Complex v = parts_of(d.outs[1]);
  const Complex grad_values = parts_of(d.grad);
  const Complex grad_v = parts_of(d.grads[1]);
  const Complex adjoint = adjoint_of(v);
  const Complex within = product(adjoint, before_normalising(v, grad_v));
  const Complex gap{as_row(values.re) - as_column(values.re), as_row(values.im) - as_column(values.im)};
  const NDArray unit = scale_of(a);  // keeps the squares in range
  const Complex ratio{gap.re / unit, gap.im / unit};
  const NDArray divisor = ratio.re * gap.re + ratio.im * gap.im;
  const NDArray unused = unused_columns(grad_v.re) && unused_columns(grad_v.im);
  const Complex middle{
      across_gap(within.re * ratio.re - within.im * ratio.im, divisor, unused) + matrix_diag(grad_values.re),
      across_gap(within.re * ratio.im + within.im * ratio.re, divisor, unused) + matrix_diag(grad_values.im)};
  const Complex right = product(middle, adjoint);
  const NDArray as_real = concat({concat({adjoint.re, -adjoint.im}, -1), concat({adjoint.im, adjoint.re}, -1)}, -2);
  return rows_of(solve(as_real, concat({right.re, right.im}, -2)), 0, a.extent(-1));
}

NDOPS_OP(eig)
    .doc(
        "The eigenvalues [..., N, 2] and right eigenvectors [..., N, N, 2] of any matrices [..., N, N]; the last axis "
        "holds the real and imaginary parts. The values descend in magnitude, and of a conjugate pair the one above "
        "the real axis is first. Each vector is a column of length 1 whose largest element is real and positive. A "
        "matrix that isn't finite gives NaN throughout. Vectors whose values are equal have no gradient.")
    .input("a", kFloating)
    .outputs({"values", "vectors"})
    .shapes([](const NDArray& a) {
      require_square(a);
      require_workspace_addressable(a.extent(-1));
      return ArraySpecs{{a.dtype(), join({batch_of(a), {a.extent(-1), 2}})}, {a.dtype(), join({a.shape(), {2}})}};
    })
    .on_host()
    .derivative(&from_unrounded<eig_derivative>)
    .sample(kGeneralSample)
    .sample("[2,2,2]=1.75,0.5,0.25,-1,0.25,-0.875,1.5,0.375");

NDOPS_OP(sqrtm)
    .doc(
        "The principal square root of matrices [..., N, N]: the x with x @ x = a whose eigenvalues have no negative "
        "real part. A matrix with no real root of that kind, as when it has a negative eigenvalue, gives NaN "
        "throughout.")
    .input("a", kFloating)
    .shapes([](const NDArray& a) {
      require_square(a);
      require_workspace_addressable(a.extent(-1));
      return a.spec();
    })
    .on_host()
    .in_float32()
    .derivative([](const Backward& d, const NDArray& a) {
      // Any function of [b e; 0 b] has its derivative at b, in the direction e, as its upper right block.
      const int64_t size = a.extent(-1);
      const NDArray b = transposed(a);
      const NDArray scale = scale_of(d.grad) / scale_of(a);
      const NDArray blocks = concat({concat({b, d.grad / scale}, -1), concat({zeros_view(b), b}, -1)}, -2);
      return columns_of(rows_of(sqrtm(blocks), 0, size), size, 2 * size) * scale;
    })
    .sample("[2,2,2]=1.1,-1.5,1.3,0.9,1.9,0.5,0.25,0.8");

}  // namespace

NDArray singular_values(const NDArray& a) { return svd_op({a}, {false, false}); }
NDArray sqrtm(const NDArray& a) { return sqrtm_op({a}); }

SvdFactors svd(const NDArray& a, bool full_matrices) {
  const Arrays results = svd_op->call({a}, {full_matrices});
  return {results[0], results[1], results[2]};
}

Eigenpairs eigh(const NDArray& a) {
  const Arrays results = eigh_op->call({a});
  return {results[0], results[1]};
}

Eigenpairs eig(const NDArray& a) {
  const Arrays results = eig_op->call({a});
  return {results[0], results[1]};
}

}  // namespace ndops
