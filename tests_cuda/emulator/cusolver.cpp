// cuSOLVER's dense routines, and the batched factorisations and triangular solves of cuBLAS, on LAPACK. Whatever the
// documentation lets a routine destroy is poisoned.

#include <cusolverDn.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "blas/by_type.h"
#include "blas/lapack_routines.h"
#include "tests_cuda/emulator/machine.h"

namespace ndops::emulator {
namespace {

using blas::by_type;

constexpr cusolverStatus_t kInvalid = CUSOLVER_STATUS_INVALID_VALUE;
constexpr cusolverStatus_t kFailed = CUSOLVER_STATUS_EXECUTION_FAILED;
constexpr cublasStatus_t kBlasInvalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr cublasStatus_t kBlasFailed = CUBLAS_STATUS_EXECUTION_FAILED;
constexpr int kLargestJacobiSide = 32;

struct Context {
  int device;
  cudaStream_t stream = nullptr;
};

template <class Handle>
Context& context_of(Handle handle) {
  return *reinterpret_cast<Context*>(handle);
}

template <class Status, class Handle>
Status create(Handle* handle) {
  *handle = reinterpret_cast<Handle>(new Context{current_device()});
  return Status{};
}

/// Success is 0 in both libraries.
template <class Status, class Handle>
Status submit(Status failure, Handle handle, std::function<void()> work) {
  NDOPS_DEMAND(failure, handle != nullptr && context_of(handle).device == current_device());
  return enqueue(context_of(handle).stream, std::move(work)) == cudaSuccess ? Status{} : failure;
}

template <class T>
bool lies_at(const T* data, int64_t count) {
  return is_on_device(static_cast<const void*>(data), count * sizeof(T[1]));
}

template <class T>
bool lies_at(const T* data, int rows, int columns, int pitch, int64_t batch = 1) {
  return rows > 0 && columns > 0 && batch > 0 && pitch >= rows && lies_at(data, ((batch * columns - 1) * pitch) + rows);
}

template <class T>
void poison(T* data, int64_t count) {
  std::memset(data, kPoison, count * sizeof(T));
}

int workspace_for(int rows, int columns, int batch = 1) { return (rows + columns) * batch; }

cusolverStatus_t ask(int* size, int rows, int columns, int batch = 1) {
  NDOPS_DEMAND(kInvalid, rows > 0 && columns > 0 && batch > 0);
  *size = workspace_for(rows, columns, batch);
  return CUSOLVER_STATUS_SUCCESS;
}

template <class T>
struct Workspace {
  T* data;
  int size;

  bool suits(int rows, int columns, int batch = 1) const {
    return size >= workspace_for(rows, columns, batch) && lies_at(data, size);
  }
};

/// Enough for any of the routines that are used here.
template <class T>
struct HostWorkspace {
  HostWorkspace(int rows, int columns)
      : size((8 * columns * columns) + (64 * (rows + columns))), reals(size), integers(size) {}

  int size;
  std::vector<T> reals;
  std::vector<int> integers;
};

template <class T>
void demand_finite(const T* a, int rows, int columns, int pitch) {
  for (int64_t j = 0; j < columns; ++j) {
    if (!std::all_of(a + (j * pitch), a + (j * pitch) + rows, [](T x) { return std::isfinite(x); })) {
      crash("an iteration was started on a matrix that isn't finite");
    }
  }
}

template <class T>
void run_potrf(int n, T* a, int lda, int* info) {
  by_type<T>(spotrf_, dpotrf_)("L", &n, a, &lda, info, 1);
  for (int64_t j = 0; j < n; ++j) poison(a + (j * lda), j);
}

template <class T>
void run_geqrf(int m, int n, T* a, int lda, T* tau, int* info) {
  HostWorkspace<T> host(n, 1);
  by_type<T>(sgeqrf_, dgeqrf_)(&m, &n, a, &lda, tau, host.reals.data(), &host.size, info);
}

template <class T>
void run_gesvd(char job, int m, int n, T* a, int lda, T* s, T* u, int ldu, T* vt, int ldvt, int* info) {
  demand_finite(a, m, n, lda);
  HostWorkspace<T> host(m, n);
  by_type<T>(sgesdd_, dgesdd_)(&job, &m, &n, a, &lda, s, u, &ldu, vt, &ldvt, host.reals.data(), &host.size,
                               host.integers.data(), info, 1);
  for (int64_t j = 0; j < n; ++j) poison(a + (j * lda), m);
  // The signs aren't specified.
  if (job == 'N') return;
  std::transform(u, u + m, u, std::negate());
  for (int64_t j = 0; j < n; ++j) vt[j * ldvt] = -vt[j * ldvt];
}

template <class T>
void run_syevd(int n, T* a, int lda, T* w, int* info) {
  demand_finite(a, n, n, lda);
  HostWorkspace<T> host(n, n);
  by_type<T>(ssyevd_, dsyevd_)("V", "L", &n, a, &lda, w, host.reals.data(), &host.size, host.integers.data(),
                               &host.size, info, 1, 1);
  std::transform(a, a + n, a, std::negate());
}

template <class T>
cusolverStatus_t potrf(cusolverDnHandle_t handle, cublasFillMode_t part, int n, T* a, int lda, Workspace<T> work,
                       int* info) {
  NDOPS_MAY_FAIL(kFailed);
  NDOPS_DEMAND(kInvalid,
               part == CUBLAS_FILL_MODE_LOWER && lies_at(a, n, n, lda) && work.suits(n, n) && lies_at(info, 1));
  return submit(kFailed, handle, [=] {
    poison(work.data, work.size);
    run_potrf(n, a, lda, info);
  });
}

template <class T>
cusolverStatus_t potrf_batched(cusolverDnHandle_t handle, cublasFillMode_t part, int n, T** a, int lda, int* info,
                               int batch) {
  NDOPS_DEMAND(kInvalid, part == CUBLAS_FILL_MODE_LOWER && n > 0 && lda >= n && batch > 0 && lies_at(a, batch) &&
                             lies_at(info, batch));
  return submit(kFailed, handle, [=] {
    for (int k = 0; k < batch; ++k) run_potrf(n, a[k], lda, info + k);
  });
}

template <class T>
cusolverStatus_t getrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* work, int* pivots, int* info) {
  NDOPS_DEMAND(kInvalid, lies_at(a, m, n, lda) && lies_at(work, workspace_for(m, n)) &&
                             lies_at(pivots, std::min(m, n)) && lies_at(info, 1));
  return submit(kFailed, handle, [=] {
    poison(work, workspace_for(m, n));
    by_type<T>(sgetrf_, dgetrf_)(&m, &n, a, &lda, pivots, info);
  });
}

template <class T>
cublasStatus_t getrf_batched(cublasHandle_t handle, int n, T* const* a, int lda, int* pivots, int* info, int batch) {
  NDOPS_DEMAND(kBlasInvalid,
               n > 0 && lda >= n && lies_at(a, batch) && lies_at(pivots, n, batch, n) && lies_at(info, batch));
  return submit(kBlasFailed, handle, [=] {
    for (int64_t k = 0; k < batch; ++k) by_type<T>(sgetrf_, dgetrf_)(&n, &n, a[k], &lda, pivots + (k * n), info + k);
  });
}

template <class T>
cusolverStatus_t geqrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* tau, Workspace<T> work, int* info) {
  NDOPS_DEMAND(kInvalid, lies_at(a, m, n, lda) && lies_at(tau, std::min(m, n)) && work.suits(m, n) && lies_at(info, 1));
  return submit(kFailed, handle, [=] {
    poison(work.data, work.size);
    run_geqrf(m, n, a, lda, tau, info);
  });
}

template <class T>
cublasStatus_t geqrf_batched(cublasHandle_t handle, int m, int n, T* const* a, int lda, T* const* tau, int* info,
                             int batch) {
  NDOPS_DEMAND(kBlasInvalid,
               m > 0 && n > 0 && lda >= m && lies_at(a, batch) && lies_at(tau, batch) && !lies_at(info, 1));
  *info = 0;
  return submit(kBlasFailed, handle, [=] {
    int status = 0;
    for (int k = 0; k < batch; ++k) run_geqrf(m, n, a[k], lda, tau[k], &status);
  });
}

template <class T>
cusolverStatus_t orgqr(cusolverDnHandle_t handle, int m, int n, int k, T* a, int lda, const T* tau, Workspace<T> work,
                       int* info) {
  NDOPS_DEMAND(kInvalid,
               m >= n && n >= k && lies_at(a, m, n, lda) && lies_at(tau, k) && work.suits(m, n) && lies_at(info, 1));
  return submit(kFailed, handle, [=] {
    poison(work.data, work.size);
    HostWorkspace<T> host(n, 1);
    by_type<T>(sorgqr_, dorgqr_)(&m, &n, &k, a, &lda, tau, host.reals.data(), &host.size, info);
  });
}

template <class T>
cusolverStatus_t gesvd(cusolverDnHandle_t handle, signed char job, signed char job_vt, int m, int n, T* a, int lda,
                       T* s, T* u, int ldu, T* vt, int ldvt, Workspace<T> work, T* rwork, int* info) {
  NDOPS_DEMAND(kInvalid, m >= n && ldu >= m && ldvt >= n && job == job_vt && (job == 'A' || job == 'S' || job == 'N'));
  NDOPS_DEMAND(kInvalid,
               lies_at(a, m, n, lda) && lies_at(s, n) && work.suits(m, n) && lies_at(rwork, n - 1) && lies_at(info, 1));
  NDOPS_DEMAND(kInvalid, job == 'N' || (lies_at(u, m, job == 'A' ? m : n, ldu) && lies_at(vt, n, n, ldvt)));
  return submit(kFailed, handle, [=] {
    poison(work.data, work.size);
    poison(rwork, n - 1);
    run_gesvd(static_cast<char>(job), m, n, a, lda, s, u, ldu, vt, ldvt, info);
  });
}

/// Unlike gesvd, it gives all of U, and V in place of its transpose.
template <class T>
cusolverStatus_t gesvdj_batched(cusolverDnHandle_t handle, cusolverEigMode_t job, int m, int n, T* a, int lda, T* s,
                                T* u, int ldu, T* v, int ldv, Workspace<T> work, int* info, gesvdjInfo_t settings,
                                int batch) {
  NDOPS_DEMAND(kInvalid, m <= kLargestJacobiSide && n <= m && settings != nullptr && work.suits(m, n, batch) &&
                             lies_at(info, batch));
  NDOPS_DEMAND(kInvalid, lies_at(a, m, n, lda, batch) && lies_at(s, n, batch, n) && lies_at(u, m, m, ldu, batch) &&
                             lies_at(v, n, n, ldv, batch));
  return submit(kFailed, handle, [=] {
    poison(work.data, work.size);
    for (int64_t k = 0; k < batch; ++k) {
      T* const right = v + (k * ldv * n);
      run_gesvd(job == CUSOLVER_EIG_MODE_VECTOR ? 'A' : 'N', m, n, a + (k * lda * n), lda, s + (k * n),
                u + (k * ldu * m), ldu, right, ldv, info + k);
      for (int j = 0; j < n; ++j) {
        for (int i = 0; i < j; ++i) std::swap(right[i + (j * ldv)], right[j + (i * ldv)]);
      }
    }
  });
}

template <class T>
cusolverStatus_t syevd(cusolverDnHandle_t handle, cusolverEigMode_t job, cublasFillMode_t part, int n, T* a, int lda,
                       T* w, Workspace<T> work, int* info, int batch = 1) {
  NDOPS_DEMAND(kInvalid, job == CUSOLVER_EIG_MODE_VECTOR && part == CUBLAS_FILL_MODE_LOWER);
  NDOPS_DEMAND(kInvalid, lies_at(a, n, n, lda, batch) && lies_at(w, n, batch, n) && work.suits(n, n, batch) &&
                             lies_at(info, batch));
  return submit(kFailed, handle, [=] {
    poison(work.data, work.size);
    for (int64_t k = 0; k < batch; ++k) run_syevd(n, a + (k * lda * n), lda, w + (k * n), info + k);
  });
}

struct Substitution {
  cublasSideMode_t side;
  cublasFillMode_t part;
  cublasOperation_t operation;
  cublasDiagType_t diagonal;
  int m;
  int n;
  int lda;
  int ldb;

  int order() const { return side == CUBLAS_SIDE_LEFT ? m : n; }
  template <class T>
  void run(T alpha, const T* a, T* b) const {
    by_type<T>(cblas_strsm, cblas_dtrsm)(
        CblasColMajor, side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight,
        part == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper, operation == CUBLAS_OP_N ? CblasNoTrans : CblasTrans,
        diagonal == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit, m, n, alpha, a, lda, b, ldb);
  }
};

template <class T>
cublasStatus_t trsm(cublasHandle_t handle, const Substitution& how, T alpha, const T* a, T* b) {
  NDOPS_DEMAND(kBlasInvalid, lies_at(a, how.order(), how.order(), how.lda) && lies_at(b, how.m, how.n, how.ldb));
  return submit(kBlasFailed, handle, [=] { how.run(alpha, a, b); });
}

template <class T>
cublasStatus_t trsm_batched(cublasHandle_t handle, const Substitution& how, T alpha, const T* const* a, T* const* b,
                            int batch) {
  NDOPS_DEMAND(kBlasInvalid, how.m > 0 && how.n > 0 && how.lda >= how.order() && how.ldb >= how.m &&
                                 lies_at(a, batch) && lies_at(b, batch));
  return submit(kBlasFailed, handle, [=] {
    for (int k = 0; k < batch; ++k) how.run(alpha, a[k], b[k]);
  });
}

}  // namespace
}  // namespace ndops::emulator

using namespace ndops::emulator;

// NOLINTBEGIN(readability-named-parameter,readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
const char* cublasGetStatusString(cublasStatus_t status) {
  return status == kBlasInvalid ? "emulated bad argument" : "emulated failure";
}
cublasStatus_t cublasCreate(cublasHandle_t* handle) { return create<cublasStatus_t>(handle); }
cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) { return create<cusolverStatus_t>(handle); }
cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t* settings) { return create<cusolverStatus_t>(settings); }
cusolverStatus_t cusolverDnCreateSyevjInfo(syevjInfo_t* settings) { return create<cusolverStatus_t>(settings); }

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  context_of(handle).stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  context_of(handle).stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

#define NDOPS_DEFINE_ROUTINES(P, T)                                                                                    \
  cusolverStatus_t cusolverDn##P##potrf_bufferSize(cusolverDnHandle_t, cublasFillMode_t, int n, T*, int, int* size) {  \
    return ask(size, n, n);                                                                                            \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##potrf(cusolverDnHandle_t handle, cublasFillMode_t part, int n, T* a, int lda,        \
                                        T* work, int size, int* info) {                                                \
    return potrf(handle, part, n, a, lda, {work, size}, info);                                                         \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##potrfBatched(cusolverDnHandle_t handle, cublasFillMode_t part, int n, T** a,         \
                                               int lda, int* info, int batch) {                                        \
    return potrf_batched(handle, part, n, a, lda, info, batch);                                                        \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##getrf_bufferSize(cusolverDnHandle_t, int m, int n, T*, int, int* size) {             \
    return ask(size, m, n);                                                                                            \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##getrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* work, int* pivots,  \
                                        int* info) {                                                                   \
    return getrf(handle, m, n, a, lda, work, pivots, info);                                                            \
  }                                                                                                                    \
  cublasStatus_t cublas##P##getrfBatched(cublasHandle_t handle, int n, T* const* a, int lda, int* pivots, int* info,   \
                                         int batch) {                                                                  \
    return getrf_batched(handle, n, a, lda, pivots, info, batch);                                                      \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##geqrf_bufferSize(cusolverDnHandle_t, int m, int n, T*, int, int* size) {             \
    return ask(size, m, n);                                                                                            \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##geqrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* tau, T* work,       \
                                        int size, int* info) {                                                         \
    return geqrf(handle, m, n, a, lda, tau, {work, size}, info);                                                       \
  }                                                                                                                    \
  cublasStatus_t cublas##P##geqrfBatched(cublasHandle_t handle, int m, int n, T* const* a, int lda, T* const* tau,     \
                                         int* info, int batch) {                                                       \
    return geqrf_batched(handle, m, n, a, lda, tau, info, batch);                                                      \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##orgqr_bufferSize(cusolverDnHandle_t, int m, int n, int, const T*, int, const T*,     \
                                                   int* size) {                                                        \
    return ask(size, m, n);                                                                                            \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##orgqr(cusolverDnHandle_t handle, int m, int n, int k, T* a, int lda, const T* tau,   \
                                        T* work, int size, int* info) {                                                \
    return orgqr(handle, m, n, k, a, lda, tau, {work, size}, info);                                                    \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##gesvd_bufferSize(cusolverDnHandle_t, int m, int n, int* size) {                      \
    return ask(size, m, n);                                                                                            \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##gesvd(cusolverDnHandle_t handle, signed char job_u, signed char job_vt, int m,       \
                                        int n, T* a, int lda, T* s, T* u, int ldu, T* vt, int ldvt, T* work, int size, \
                                        T* rwork, int* info) {                                                         \
    return gesvd(handle, job_u, job_vt, m, n, a, lda, s, u, ldu, vt, ldvt, {work, size}, rwork, info);                 \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##gesvdjBatched_bufferSize(cusolverDnHandle_t, cusolverEigMode_t, int m, int n,        \
                                                           const T*, int, const T*, const T*, int, const T*, int,      \
                                                           int* size, gesvdjInfo_t, int batch) {                       \
    return ask(size, m, n, batch);                                                                                     \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##gesvdjBatched(cusolverDnHandle_t handle, cusolverEigMode_t job, int m, int n, T* a,  \
                                                int lda, T* s, T* u, int ldu, T* v, int ldv, T* work, int size,        \
                                                int* info, gesvdjInfo_t settings, int batch) {                         \
    return gesvdj_batched(handle, job, m, n, a, lda, s, u, ldu, v, ldv, {work, size}, info, settings, batch);          \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##syevd_bufferSize(cusolverDnHandle_t, cusolverEigMode_t, cublasFillMode_t, int n,     \
                                                   const T*, int, const T*, int* size) {                               \
    return ask(size, n, n);                                                                                            \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##syevd(cusolverDnHandle_t handle, cusolverEigMode_t job, cublasFillMode_t part,       \
                                        int n, T* a, int lda, T* w, T* work, int size, int* info) {                    \
    return syevd(handle, job, part, n, a, lda, w, {work, size}, info);                                                 \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##syevjBatched_bufferSize(cusolverDnHandle_t, cusolverEigMode_t, cublasFillMode_t,     \
                                                          int n, const T*, int, const T*, int* size, syevjInfo_t,      \
                                                          int batch) {                                                 \
    return ask(size, n, n, batch);                                                                                     \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##P##syevjBatched(cusolverDnHandle_t handle, cusolverEigMode_t job,                       \
                                               cublasFillMode_t part, int n, T* a, int lda, T* w, T* work, int size,   \
                                               int* info, syevjInfo_t settings, int batch) {                           \
    NDOPS_DEMAND(kInvalid, n <= kLargestJacobiSide && settings != nullptr);                                            \
    return syevd(handle, job, part, n, a, lda, w, {work, size}, info, batch);                                          \
  }                                                                                                                    \
  cublasStatus_t cublas##P##trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t part,                  \
                                 cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n, const T* alpha, \
                                 const T* a, int lda, T* b, int ldb) {                                                 \
    return trsm(handle, {side, part, operation, diagonal, m, n, lda, ldb}, *alpha, a, b);                              \
  }                                                                                                                    \
  cublasStatus_t cublas##P##trsmBatched(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t part,           \
                                        cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,          \
                                        const T* alpha, const T* const* a, int lda, T* const* b, int ldb, int batch) { \
    return trsm_batched(handle, {side, part, operation, diagonal, m, n, lda, ldb}, *alpha, a, b, batch);               \
  }

NDOPS_DEFINE_ROUTINES(S, float)
NDOPS_DEFINE_ROUTINES(D, double)
// NOLINTEND(readability-named-parameter,readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
