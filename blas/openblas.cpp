#include <cblas.h>

#include <algorithm>
#include <cstring>

#include "blas/blas.h"
#include "blas/guard.h"
#include "ndops/array/error.h"

namespace ndops::blas {
namespace {

using std::int64_t;

/// Below this many multiplications, waking the team costs more than it saves.
constexpr double kSmallestSharedProduct = 1 << 19;

struct CblasLayout {
  CBLAS_TRANSPOSE transpose;
  blasint pitch;
};

CblasLayout cblas_layout(const Matrix<const double>& m) {
  const std::optional<Layout> layout = layout_of(m.rows, m.columns, m.row_stride, m.column_stride);
  if (!layout) fail("BLAS can't read a matrix with strides ", m.row_stride, " and ", m.column_stride);
  return {layout->transposed ? CblasTrans : CblasNoTrans, static_cast<blasint>(layout->pitch)};
}

/// The matrix routine would pack all of `m` to use it once.
void multiply_by_column(const Matrix<const double>& m, const Matrix<const double>& x, const Matrix<double>& y,
                        double beta) {
  const CblasLayout layout = cblas_layout(m);
  const Matrix<const double> stored = layout.transpose == CblasTrans ? m.transposed() : m;
  const auto step = [](const auto& column) { return static_cast<blasint>(column.rows > 1 ? column.row_stride : 1); };
  // Some versions scale y by 0 where they should overwrite it, which would keep a NaN that happened to be there.
  for (int64_t row = 0; beta == 0 && row < y.rows; ++row) y.data[row * y.row_stride] = 0;
  cblas_dgemv(CblasRowMajor, layout.transpose, static_cast<blasint>(stored.rows), static_cast<blasint>(stored.columns),
              1, m.data, layout.pitch, x.data, step(x), 1, y.data, step(y));
}

}  // namespace

// OpenBLAS has a table of two buffers for each thread that it was built for, half of which its own team may hold. With
// more callers than the rest at once, it prints, and in the end exits.
Semaphore& free_buffers() {
  static Semaphore semaphore([] {
    const std::string label = "MAX_THREADS=";
    const char* const found = std::strstr(openblas_get_config(), label.c_str());
    return std::max<unsigned>(found != nullptr ? std::strtoul(found + label.size(), nullptr, 10) : 0, 16);
  }());
  return semaphore;
}

void multiply(const Matrix<const double>& a, const Matrix<const double>& b, const Matrix<double>& c, bool accumulate) {
  require(std::max({a.rows, a.columns, b.columns, c.row_stride}) <= kLargestSide, "a matrix of ", a.rows, " by ",
          a.columns, " times one of ", b.rows, " by ", b.columns, " is beyond BLAS's limit of ", kLargestSide,
          " a side");
  if (c.rows == 0 || c.columns == 0) return;
  if (a.columns == 0) {
    for (int64_t row = 0; !accumulate && row < c.rows; ++row) std::fill_n(c.data + (row * c.row_stride), c.columns, 0);
    return;
  }
  const double work = static_cast<double>(a.rows) * static_cast<double>(a.columns) * static_cast<double>(b.columns);
  const double beta = accumulate ? 1 : 0;
  call_blas(work, kSmallestSharedProduct, [&] {
    if (c.columns == 1) {
      multiply_by_column(a, b, c, beta);
    } else if (c.rows == 1) {
      multiply_by_column(b.transposed(), a.transposed(), c.transposed(), beta);
    } else {
      const CblasLayout left = cblas_layout(a);
      const CblasLayout right = cblas_layout(b);
      cblas_dgemm(CblasRowMajor, left.transpose, right.transpose, static_cast<blasint>(c.rows),
                  static_cast<blasint>(c.columns), static_cast<blasint>(a.columns), 1, a.data, left.pitch, b.data,
                  right.pitch, beta, c.data, static_cast<blasint>(c.row_stride));
    }
  });
}

std::string description() {
  const bool shares_threads = openblas_get_parallel() == OPENBLAS_OPENMP;
  return text(openblas_get_config(), shares_threads ? "" : " (not the OpenMP build, so outside the thread budget)");
}

}  // namespace ndops::blas
