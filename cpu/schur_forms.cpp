// General eigenvectors and square roots. Both are sensitive to rounding, so they are computed in float64.

#include <complex>
#include <tuple>

#include "blas/blas.h"
#include "blas/lapack.h"
#include "cpu/matrix_batches.h"
#include "cpu/registration.h"
#include "ops/compute_type.h"

namespace ndops::cpu {
namespace {

using Complex = std::complex<double>;

/// A temporary column-major matrix.
class Square {
 public:
  explicit Square(int64_t size) : size_(size), memory_(Scratch::of<double>(size * size)) {}

  int size() const { return static_cast<int>(size_); }
  double* data() const { return memory_.as<double>(); }
  std::span<double> elements() const { return {data(), static_cast<std::size_t>(size_ * size_)}; }
  double& operator()(int64_t row, int64_t column) const { return data()[row + (column * size_)]; }
  blas::Matrix<const double> matrix() const { return {data(), size_, size_, 1, size_}; }
  void set_to_product(const blas::Matrix<const double>& left, const blas::Matrix<const double>& right) const {
    blas::multiply(right.transposed(), left.transposed(), blas::Matrix<double>{data(), size_, size_, size_});
  }

  /// False if an element isn't finite.
  template <class T>
  bool load(const T* rows) const {
    for (int64_t i = 0; i < size_; ++i) {
      for (int64_t j = 0; j < size_; ++j) (*this)(i, j) = rows[(i * size_) + j];
    }
    return std::ranges::all_of(elements(), [](double value) { return std::isfinite(value); });
  }

 private:
  int64_t size_;
  Scratch memory_;
};

/// The factor that makes a unit vector's largest element real and positive; near ties go to the first.
Complex phase_for(std::span<const Complex> vector) {
  double largest = 0;
  for (const Complex& value : vector) largest = std::max(largest, std::abs(value));
  for (const Complex& value : vector) {
    if (std::abs(value) >= 0.999 * largest) return std::conj(value) / std::abs(value);
  }
  return 1;
}

template <class T>
bool find_eigenpairs(const T* a, int64_t n, T* values, T* vectors) {
  const Square work(n);
  const Square packed(n);
  SmallVector<double, 16> real = SmallVector<double, 16>::filled(n);
  SmallVector<double, 16> imaginary = real;
  if (!work.load(a) ||
      !blas::find_eigenvectors(work.size(), work.data(), real.data(), imaginary.data(), packed.data())) {
    return false;
  }
  Dims order = axis_range(0, n);
  const auto rank_of = [&](int64_t k) { return std::tuple(-std::hypot(real[k], imaginary[k]), -real[k], k); };
  std::ranges::sort(order, {}, rank_of);
  SmallVector<Complex, 16> vector = SmallVector<Complex, 16>::filled(n);
  for (int64_t j = 0; j < n; ++j) {
    const int64_t from = order[j];
    values[2 * j] = static_cast<T>(real[from]);
    values[(2 * j) + 1] = static_cast<T>(imaginary[from]);
    for (int64_t i = 0; i < n; ++i) {
      vector[i] = packed(i, from);
      if (imaginary[from] > 0) vector[i] = {packed(i, from), packed(i, from + 1)};
      if (imaginary[from] < 0) vector[i] = {packed(i, from - 1), -packed(i, from)};
    }
    const Complex phase = phase_for(vector);
    for (int64_t i = 0; i < n; ++i) {
      const Complex element = vector[i] * phase;
      vectors[2 * ((i * n) + j)] = static_cast<T>(element.real());
      vectors[(2 * ((i * n) + j)) + 1] = static_cast<T>(element.imag());
    }
  }
  return true;
}

/// Turns a matrix in Schur form into its principal square root.
class SchurRoot {
 public:
  /// Numbers up to `noise` can't be told from zero.
  SchurRoot(const Square& t, double noise) : t_(t), noise_(noise) {
    // Rounding couples a repeated zero eigenvalue to itself, and such a block would have no root.
    for (int j = 0; j < t.size(); ++j) {
      for (int i = 0; i < j && std::abs(t(j, j)) <= noise; ++i) {
        if (std::max({std::abs(t(i, i)), std::abs(t(i, j)), std::abs(t(j, i))}) <= noise) t(i, j) = t(j, i) = 0;
      }
    }
    take_root(0, t.size());
  }

  bool is_real() const { return is_real_; }
  /// Whether the matrix is singular in a way that may leave it without a root.
  bool is_doubtful() const { return is_doubtful_; }

 private:
  /// The root of [a c; 0 b] is [root(a) x; 0 root(b)], where root(a) x + x root(b) = c.
  void take_root(int first, int end) {
    double& corner = t_(first, first);
    if (end - first == 1) {
      is_real_ = is_real_ && corner >= -noise_;
      corner = std::sqrt(std::max(corner, 0.0));
      return;
    }
    int middle = (first + end) / 2;
    if (t_(middle, middle - 1) != 0) ++middle;  // not through a 2 by 2 block
    if (middle == end) return take_root_of_pair(first, end);
    take_root(first, middle);
    take_root(middle, end);
    if (!blas::solve_sylvester(middle - first, end - middle, &corner, &t_(middle, middle), &t_(first, middle),
                               t_.size())) {
      is_doubtful_ = true;
    }
  }

  /// A 2 by 2 block acts as the complex number that is its eigenvalue.
  void take_root_of_pair(int first, int end) {
    double& above = t_(first, end - 1);
    double& below = t_(end - 1, first);
    const Complex eigenvalue(t_(first, first), std::sqrt(std::abs(above)) * std::sqrt(std::abs(below)));
    const double diagonal = std::sqrt(eigenvalue).real();
    t_(first, first) = t_(end - 1, end - 1) = diagonal;
    above /= 2 * diagonal;
    below /= 2 * diagonal;
  }

  const Square& t_;
  double noise_;
  bool is_real_ = true;
  bool is_doubtful_ = false;
};

template <class T>
bool find_square_root(const T* a, int64_t n, T* root) {
  constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
  const Square t(n);
  const Square q(n);
  const Square half_way(n);
  if (!t.load(a) || !blas::find_schur_form(t.size(), t.data(), q.data())) return false;
  double largest = 0;
  for (const double value : t.elements()) largest = std::max(largest, std::abs(value));
  const SchurRoot found(t, 4 * std::sqrt(static_cast<double>(n)) * kEpsilon * largest);
  if (!found.is_real()) return false;
  half_way.set_to_product(q.matrix(), t.matrix());
  t.set_to_product(half_way.matrix(), q.matrix().transposed());
  if (found.is_doubtful()) {
    half_way.set_to_product(t.matrix(), t.matrix());
    q.load(a);
    const auto is_close = [&](double x, double y) { return std::abs(x - y) <= std::sqrt(kEpsilon) * largest; };
    if (!std::ranges::equal(half_way.elements(), q.elements(), is_close)) return false;
  }
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < n; ++j) root[(i * n) + j] = static_cast<T>(t(i, j));
  }
  return true;
}

/// `compute(a, n, outputs)` returns false for a matrix without an answer.
template <class Compute>
void for_each_square(const KernelCall& call, const Compute& compute) {
  const int64_t n = call.inputs[0].shape().back();
  const int64_t count = matrix_count(call);
  visit_real_type(call.inputs[0].dtype(), [&]<class T>() {
    for_each_run_of_matrices(call, [&](int64_t begin, int64_t end) {
      for (int64_t k = begin; k < end; ++k) {
        const auto part_of = [&](const ArrayView& view) {
          return std::span(view.as<T>() + (k * (view.size() / count)), view.size() / count);
        };
        const std::array outputs = {part_of(call.outputs.front()).data(), part_of(call.outputs.back()).data()};
        if (compute(part_of(call.inputs[0]).data(), n, outputs)) continue;
        for (const ArrayView& output : call.outputs)
          std::ranges::fill(part_of(output), std::numeric_limits<T>::quiet_NaN());
      }
    });
  });
}

void eig(const KernelCall& call) {
  for_each_square(call,
                  [](const auto* a, int64_t n, const auto& out) { return find_eigenpairs(a, n, out[0], out[1]); });
}

void sqrtm(const KernelCall& call) {
  for_each_square(call, [](const auto* a, int64_t n, const auto& out) { return find_square_root(a, n, out[0]); });
}

NDOPS_CPU_KERNEL(eig, {.run = eig});
NDOPS_CPU_KERNEL(sqrtm, {.run = sqrtm});

}  // namespace
}  // namespace ndops::cpu
