// Checks results that aren't unique by what they must rebuild. It does its own arithmetic, so that it trusts no op.

#include <algorithm>
#include <cmath>
#include <complex>

#include "registry/cases.h"

namespace ndops::test {
namespace {

using Complex = std::complex<double>;
using Fault = std::optional<std::string>;

struct Matrix {
  Complex& at(int64_t row, int64_t column) { return elements[(row * columns) + column]; }
  Complex at(int64_t row, int64_t column) const { return elements[(row * columns) + column]; }

  int64_t rows;
  int64_t columns;
  std::vector<Complex> elements = std::vector<Complex>(rows * columns);
};

/// One of the array's batch. A complex array has a last axis for the two parts.
Matrix matrix_in(const NDArray& array, int64_t index, int64_t rows, int64_t columns, bool is_complex = false) {
  const std::vector<double> all = array.to_vector<double>();
  Matrix result{rows, columns};
  int64_t next = index * rows * columns;
  for (Complex& element : result.elements) {
    element = is_complex ? Complex(all[2 * next], all[(2 * next) + 1]) : all[next];
    ++next;
  }
  return result;
}

Matrix matrix_in(const NDArray& array, int64_t index) {
  return matrix_in(array, index, array.extent(-2), array.extent(-1));
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix product{a.rows, b.columns};
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < b.columns; ++j) {
      for (int64_t k = 0; k < a.columns; ++k) product.at(i, j) += a.at(i, k) * b.at(k, j);
    }
  }
  return product;
}

Matrix adjoint(const Matrix& a) {
  Matrix result{a.columns, a.rows};
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < a.columns; ++j) result.at(j, i) = std::conj(a.at(i, j));
  }
  return result;
}

Matrix diagonal(const std::vector<Complex>& values, int64_t rows, int64_t columns) {
  Matrix result{rows, columns};
  for (int64_t k = 0; k < std::ssize(values); ++k) result.at(k, k) = values[k];
  return result;
}

NDArray as_array(const Matrix& a) {
  std::vector<double> parts;
  for (const Complex& element : a.elements) parts.insert(parts.end(), {element.real(), element.imag()});
  return NDArray::of<double>({a.rows, a.columns, 2}, parts);
}

/// Keeps the first fault.
class Checks {
 public:
  explicit Checks(double tolerance) : tolerance_(tolerance) {}

  const Fault& fault() const { return fault_; }

  void equal(const char* what, const NDArray& got, const NDArray& want) {
    if (const Fault found = difference(got, want, tolerance_); found && !fault_) fault_ = text(what, " ", *found);
  }
  void equal(const char* what, const Matrix& got, const Matrix& want) { equal(what, as_array(got), as_array(want)); }
  void orthonormal(const char* what, const Matrix& q) {
    equal(what, adjoint(q) * q, diagonal(std::vector<Complex>(q.columns, 1), q.columns, q.columns));
  }

 private:
  double tolerance_;
  Fault fault_;
};

void check_qr(Checks& checks, const Matrix& a, const Matrix& q, const Matrix& r) {
  Matrix upper = r;
  for (int64_t i = 0; i < r.rows; ++i) {
    for (int64_t j = 0; j < std::min(i, r.columns); ++j) upper.at(i, j) = 0;
  }
  checks.equal("r", r, upper);
  checks.orthonormal("q^T q", q);
  checks.equal("q r", q * r, a);
}

void check_svd(Checks& checks, const Matrix& a, const Matrix& s, const Matrix& u, const Matrix& v) {
  checks.orthonormal("u^T u", u);
  checks.orthonormal("v^T v", v);
  checks.equal("u s v^T", u * diagonal(s.elements, u.columns, v.columns) * adjoint(v), a);
}

/// The values may come in any order, and each vector at any angle.
void check_eig(Checks& checks, const Matrix& a, Matrix values, const Matrix& vectors, const Matrix& recorded_values) {
  checks.equal("a v", a * vectors, vectors * diagonal(values.elements, a.rows, a.rows));
  const Matrix overlaps = adjoint(vectors) * vectors;
  Matrix lengths{1, a.rows};
  for (int64_t k = 0; k < a.rows; ++k) {
    lengths.at(0, k) = overlaps.at(k, k);
    const auto distance = [&](const Complex& value) { return std::abs(value - recorded_values.at(0, k)); };
    std::swap(values.at(0, k),
              *std::ranges::min_element(values.elements.begin() + k, values.elements.end(), {}, distance));
  }
  checks.equal("the vectors' lengths", lengths, {1, a.rows, std::vector<Complex>(a.rows, 1)});
  checks.equal("the set of values", values, recorded_values);
}

}  // namespace

std::optional<std::string> fault_in_factors(const Case& recorded, ArraySpan results) {
  const std::string& op = recorded.op;
  if (op != "qr" && op != "svd" && op != "eig") return text("there is no rule for the factors of ", op);
  const NDArray& input = recorded.call.getInArrs()[0];
  Checks checks(recorded.tolerance);
  if (op == "svd") checks.equal("s", results[0], recorded.results[0]);
  for (int64_t k = 0; k < element_count(input.shape().first(input.rank() - 2)) && results.size() > 1; ++k) {
    const Matrix a = matrix_in(input, k);
    const int64_t n = std::min(a.rows, a.columns);
    if (op == "qr") {
      check_qr(checks, a, matrix_in(results[0], k), matrix_in(results[1], k));
    } else if (op == "svd") {
      check_svd(checks, a, matrix_in(results[0], k, 1, n), matrix_in(results[1], k), matrix_in(results[2], k));
    } else {
      check_eig(checks, a, matrix_in(results[0], k, 1, n, true), matrix_in(results[1], k, n, n, true),
                matrix_in(recorded.results[0], k, 1, n, true));
    }
  }
  return checks.fault();
}

}  // namespace ndops::test
