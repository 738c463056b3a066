#include "blas/lapack.h"

#include <algorithm>

#include "blas/by_type.h"
#include "blas/guard.h"
#include "blas/lapack_routines.h"
#include "blas/layout.h"
#include "ndops/ops/kernel.h"

namespace ndops::blas {
namespace {

/// A factorisation is many small steps, each of which would wake the team, so it has to be larger than a product to
/// gain: about 400 a side.
constexpr double kSmallestSharedWork = 1 << 26;
/// Asks a routine for the size of its workspace.
constexpr int kQuery = -1;

int narrow(int64_t value) { return static_cast<int>(value); }

double work_of(int64_t rows, int64_t columns) {
  return static_cast<double>(rows) * static_cast<double>(columns) * static_cast<double>(std::min(rows, columns));
}

template <class Body>
void for_each_matrix(int64_t count, double work, const Body& body) {
  call_blas(work, kSmallestSharedWork, [&] {
    for (int64_t k = 0; k < count; ++k) body(k);
  });
}

/// Runs `routine(k, workspace, &size)` on each matrix, with as much workspace as it asks for.
template <class T, class Routine>
void with_workspace(int64_t count, double work, const Routine& routine) {
  T wanted = 0;
  routine(0, &wanted, &kQuery);
  // The answer is a T, so it may have been rounded down, and LAPACK prints if it gets too little.
  const double enough = std::ceil(static_cast<double>(wanted) * (1 + 0x1p-22));
  require(enough >= 1 && enough <= kLargestSide, "the matrix needs more workspace than LAPACK can address");
  const int size = static_cast<int>(enough);
  const Scratch workspace = Scratch::of<T>(size);
  for_each_matrix(count, work, [&](int64_t k) { routine(k, workspace.as<T>(), &size); });
}

}  // namespace

template <class T>
void Lapack<T>::cholesky(const Matrices<T>& a, int* status) {
  const int n = narrow(a.rows);
  for_each_matrix(a.count, work_of(n, n),
                  [&](int64_t k) { by_type<T>(spotrf_, dpotrf_)("L", &n, a.first_of(k), &n, status + k, 1); });
}

template <class T>
void Lapack<T>::lu(const Matrices<T>& a, int* swaps) {
  const int n = narrow(a.rows);
  for_each_matrix(a.count, work_of(n, n), [&](int64_t k) {
    int first_zero_pivot = 0;
    by_type<T>(sgetrf_, dgetrf_)(&n, &n, a.first_of(k), &n, swaps + (k * n), &first_zero_pivot);
  });
}

template <class T>
void Lapack<T>::qr(const Matrices<T>& a, const Matrices<T>& scales, const Matrices<T>& q) {
  constexpr int kWidestPanel = 64;
  const int m = narrow(a.rows);
  const int n = narrow(a.columns);
  const int rank = std::min(m, n);
  const int kept = narrow(q.columns);
  // LAPACK's own suggestion ignores the rank, and overflows for a long row.
  const int size = std::max(n, kept) * std::min(rank, kWidestPanel);
  const Scratch workspace = Scratch::of<T>(size);
  for_each_matrix(a.count, work_of(m, std::max(n, kept)), [&](int64_t k) {
    int status = 0;
    by_type<T>(sgeqrf_, dgeqrf_)(&m, &n, a.first_of(k), &m, scales.first_of(k), workspace.as<T>(), &size, &status);
    std::copy_n(a.first_of(k), a.rows * rank, q.first_of(k));
    by_type<T>(sorgqr_, dorgqr_)(&m, &kept, &rank, q.first_of(k), &m, scales.first_of(k), workspace.as<T>(), &size,
                                 &status);
  });
}

template <class T>
void Lapack<T>::svd(const Matrices<T>& a, const Matrices<T>& values, const Matrices<T>& left,
                    const Matrices<T>& right_transposed, int* status) {
  const int m = narrow(a.rows);
  const int n = narrow(a.columns);
  const char* job = left.columns > n ? "A" : "S";
  if (left.columns == 0) job = "N";
  const Scratch integers = Scratch::of<int>(8 * a.columns);
  with_workspace<T>(a.count, work_of(m, n), [&](int64_t k, T* workspace, const int* size) {
    by_type<T>(sgesdd_, dgesdd_)(job, &m, &n, a.first_of(k), &m, values.first_of(k), left.first_of(k), &m,
                                 right_transposed.first_of(k), &n, workspace, size, integers.as<int>(), status + k, 1);
  });
}

template <class T>
void Lapack<T>::eigh(const Matrices<T>& a, const Matrices<T>& values, int* status) {
  const int n = narrow(a.rows);
  const int integer_count = 3 + (5 * n);
  const Scratch integers = Scratch::of<int>(integer_count);
  with_workspace<T>(a.count, work_of(n, n), [&](int64_t k, T* workspace, const int* size) {
    by_type<T>(ssyevd_, dsyevd_)("V", "L", &n, a.first_of(k), &n, values.first_of(k), workspace, size,
                                 integers.as<int>(), &integer_count, status + k, 1, 1);
  });
}

template <class T>
void Lapack<T>::substitute(const Matrices<T>& a, Triangle triangle, const Matrices<T>& x) {
  const int n = narrow(a.rows);
  const int columns = narrow(x.columns);
  const CBLAS_UPLO part = triangle.lower ? CblasLower : CblasUpper;
  const CBLAS_TRANSPOSE transpose = triangle.transposed ? CblasTrans : CblasNoTrans;
  const CBLAS_DIAG diagonal = triangle.unit_diagonal ? CblasUnit : CblasNonUnit;
  for_each_matrix(a.count, static_cast<double>(n) * n * columns, [&](int64_t k) {
    if (columns == 1) {
      by_type<T>(cblas_strsv, cblas_dtrsv)(CblasRowMajor, part, transpose, diagonal, n, a.first_of(k), n, x.first_of(k),
                                           1);
    } else {
      by_type<T>(cblas_strsm, cblas_dtrsm)(CblasRowMajor, CblasLeft, part, transpose, diagonal, n, columns, 1,
                                           a.first_of(k), n, x.first_of(k), columns);
    }
  });
}

template struct Lapack<float>;
template struct Lapack<double>;

bool find_eigenvectors(int n, double* a, double* real, double* imaginary, double* v) {
  int status = 0;
  with_workspace<double>(1, work_of(n, n), [&](int64_t /*matrix*/, double* workspace, const int* size) {
    dgeev_("N", "V", &n, a, &n, real, imaginary, nullptr, &n, v, &n, workspace, size, &status, 1, 1);
  });
  return status == 0;
}

bool find_schur_form(int n, double* a, double* q) {
  int status = 0;
  int selected = 0;
  const Scratch values = Scratch::of<double>(int64_t{2} * n);
  with_workspace<double>(1, work_of(n, n), [&](int64_t /*matrix*/, double* workspace, const int* size) {
    dgees_("V", "N", nullptr, &n, a, &n, &selected, values.as<double>(), values.as<double>() + n, q, &n, workspace,
           size, nullptr, &status, 1, 1);
  });
  return status == 0;
}

bool solve_sylvester(int m, int n, const double* a, const double* b, double* c, int pitch) {
  const int sign = 1;
  int status = 0;
  double scale = 1;
  // It works an element at a time, which threads can't share.
  for_each_matrix(1, 0, [&](int64_t /*matrix*/) {
    dtrsyl_("N", "N", &sign, &m, &n, a, &pitch, b, &pitch, c, &pitch, &scale, &status, 1, 1);
  });
  return status == 0 && scale == 1;
}

}  // namespace ndops::blas
