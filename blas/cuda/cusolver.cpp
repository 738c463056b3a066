#include "blas/cuda/cusolver.h"

#include <cusolverDn.h>

#include <mutex>

#include "blas/by_type.h"
#include "blas/cuda/status.h"
#include "ndops/ops/kernel.h"

namespace ndops::blas {
namespace {

constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER;
constexpr cusolverEigMode_t kWithVectors = CUSOLVER_EIG_MODE_VECTOR;

void check(cublasStatus_t status, const std::source_location& where = std::source_location::current()) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail_in("cuBLAS", cublasGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED, where);
}

/// cuSOLVER has no texts for its statuses.
void check(cusolverStatus_t status, const std::source_location& where = std::source_location::current()) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  fail_in("cuSOLVER", text("cusolverStatus_t ", static_cast<int>(status)), status == CUSOLVER_STATUS_ALLOC_FAILED,
          where);
}

int narrow(int64_t value) { return static_cast<int>(value); }

/// A device's handles, made on first use. They hold state, so one thread has them at a time.
class Handles {
 public:
  explicit Handles(Device device) : device_(device), state_(state_of(device)), lock_(state_.mutex) {}

  cusolverDnHandle_t solver() const { return on_stream(state_.solver, cusolverDnCreate, cusolverDnSetStream); }
  cublasHandle_t blas() const { return on_stream(state_.blas, cublasCreate, cublasSetStream); }
  /// By default these iterate to the type's precision, and sort the values.
  gesvdjInfo_t svd_settings() const { return made(state_.svd_settings, cusolverDnCreateGesvdjInfo); }
  syevjInfo_t eigh_settings() const { return made(state_.eigh_settings, cusolverDnCreateSyevjInfo); }

 private:
  struct State {
    std::mutex mutex;
    cusolverDnHandle_t solver = nullptr;
    cublasHandle_t blas = nullptr;
    gesvdjInfo_t svd_settings = nullptr;
    syevjInfo_t eigh_settings = nullptr;
  };

  static State& state_of(Device device) {
    // Never destroyed: at exit the driver may have gone first.
    static auto* const states = new State[backend_of(device).device_count()];
    return states[device.index];
  }

  template <class Handle, class Create>
  Handle made(Handle& kept, Create create) const {
    if (kept != nullptr) return kept;
    allocator_of(device_).release_cached();  // the libraries allocate for themselves
    Handle fresh = nullptr;
    check(create(&fresh));
    return kept = fresh;
  }

  template <class Handle, class Create, class SetStream>
  Handle on_stream(Handle& kept, Create create, SetStream set_stream) const {
    check(set_stream(made(kept, create), static_cast<cudaStream_t>(backend_of(device_).native_queue(device_.index))));
    return kept;
  }

  Device device_;
  State& state_;
  std::lock_guard<std::mutex> lock_;
};

/// Row-major matrices read as column-major ones are transposed, so cuBLAS solves x' a' = b' with the other triangle.
struct TriangleFlags {
  explicit TriangleFlags(Triangle triangle)
      : part(triangle.lower ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER),
        operation(triangle.transposed ? CUBLAS_OP_T : CUBLAS_OP_N),
        diagonal(triangle.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT) {}

  cublasFillMode_t part;
  cublasOperation_t operation;
  cublasDiagType_t diagonal;
};

}  // namespace

#define NDOPS_SOLVER(name) by_type<T>(cusolverDnS##name, cusolverDnD##name)
#define NDOPS_CUBLAS(name) by_type<T>(cublasS##name, cublasD##name)

template <class T>
void DeviceSolver<T>::cholesky(const Matrices<T>& a, int* status) const {
  const Handles handles(device_);
  auto* const solver = handles.solver();
  const int n = narrow(a.rows);
  int size = 0;
  check(NDOPS_SOLVER(potrf_bufferSize)(solver, kLower, n, a.data, n, &size));
  const Scratch workspace = Scratch::of<T>(size, device_);
  for (int64_t k = 0; k < a.count; ++k) {
    check(NDOPS_SOLVER(potrf)(solver, kLower, n, a.first_of(k), n, workspace.as<T>(), size, status + k));
  }
}

template <class T>
void DeviceSolver<T>::cholesky_batch(const Matrices<T>& a, T** addresses, int* status) const {
  const int n = narrow(a.rows);
  check(NDOPS_SOLVER(potrfBatched)(Handles(device_).solver(), kLower, n, addresses, n, status, narrow(a.count)));
}

template <class T>
void DeviceSolver<T>::lu(const Matrices<T>& a, int* swaps) const {
  const Handles handles(device_);
  auto* const solver = handles.solver();
  const int n = narrow(a.rows);
  int size = 0;
  check(NDOPS_SOLVER(getrf_bufferSize)(solver, n, n, a.data, n, &size));
  const Scratch workspace = Scratch::of<T>(size, device_);
  const Scratch first_zero_pivot = Scratch::of<int>(1, device_);
  for (int64_t k = 0; k < a.count; ++k) {
    check(NDOPS_SOLVER(getrf)(solver, n, n, a.first_of(k), n, workspace.as<T>(), swaps + (k * n),
                              first_zero_pivot.as<int>()));
  }
}

template <class T>
void DeviceSolver<T>::lu_batch(const Matrices<T>& a, T** addresses, int* swaps) const {
  const int n = narrow(a.rows);
  const Scratch first_zero_pivots = Scratch::of<int>(a.count, device_);
  check(NDOPS_CUBLAS(getrfBatched)(Handles(device_).blas(), n, addresses, n, swaps, first_zero_pivots.as<int>(),
                                   narrow(a.count)));
}

template <class T>
void DeviceSolver<T>::reflect(const Matrices<T>& a, const Matrices<T>& scales) const {
  const Handles handles(device_);
  auto* const solver = handles.solver();
  const int m = narrow(a.rows);
  const int n = narrow(a.columns);
  int size = 0;
  check(NDOPS_SOLVER(geqrf_bufferSize)(solver, m, n, a.data, m, &size));
  const Scratch workspace = Scratch::of<T>(size, device_);
  const Scratch status = Scratch::of<int>(1, device_);
  for (int64_t k = 0; k < a.count; ++k) {
    check(NDOPS_SOLVER(geqrf)(solver, m, n, a.first_of(k), m, scales.first_of(k), workspace.as<T>(), size,
                              status.as<int>()));
  }
}

template <class T>
void DeviceSolver<T>::reflect_batch(const Matrices<T>& a, T** addresses, T** scale_addresses) const {
  const int m = narrow(a.rows);
  int bad_argument = 0;  // unlike the other routines' statuses, it is on the host
  check(NDOPS_CUBLAS(geqrfBatched)(Handles(device_).blas(), m, narrow(a.columns), addresses, m, scale_addresses,
                                   &bad_argument, narrow(a.count)));
  check(bad_argument == 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE);
}

template <class T>
void DeviceSolver<T>::multiply_reflections(const Matrices<T>& q, const Matrices<T>& scales) const {
  const Handles handles(device_);
  auto* const solver = handles.solver();
  const int m = narrow(q.rows);
  const int n = narrow(q.columns);
  const int rank = narrow(scales.columns);
  int size = 0;
  check(NDOPS_SOLVER(orgqr_bufferSize)(solver, m, n, rank, q.data, m, scales.data, &size));
  const Scratch workspace = Scratch::of<T>(size, device_);
  const Scratch status = Scratch::of<int>(1, device_);
  for (int64_t k = 0; k < q.count; ++k) {
    check(NDOPS_SOLVER(orgqr)(solver, m, n, rank, q.first_of(k), m, scales.first_of(k), workspace.as<T>(), size,
                              status.as<int>()));
  }
}

template <class T>
void DeviceSolver<T>::svd(const Matrices<T>& a, const Matrices<T>& values, const Matrices<T>& left,
                          const Matrices<T>& right_transposed, int* status) const {
  const Handles handles(device_);
  auto* const solver = handles.solver();
  const int m = narrow(a.rows);
  const int n = narrow(a.columns);
  signed char job = left.columns > n ? 'A' : 'S';
  if (left.columns == 0) job = 'N';
  int size = 0;
  check(NDOPS_SOLVER(gesvd_bufferSize)(solver, m, n, &size));
  const Scratch workspace = Scratch::of<T>(size, device_);
  const Scratch unconverged = Scratch::of<T>(n, device_);
  for (int64_t k = 0; k < a.count; ++k) {
    check(NDOPS_SOLVER(gesvd)(solver, job, job, m, n, a.first_of(k), m, values.first_of(k), left.first_of(k), m,
                              right_transposed.first_of(k), n, workspace.as<T>(), size, unconverged.as<T>(),
                              status + k));
  }
}

template <class T>
void DeviceSolver<T>::svd_batch(const Matrices<T>& a, const Matrices<T>& values, const Matrices<T>& left,
                                const Matrices<T>& right, bool wants_vectors, int* status) const {
  const Handles handles(device_);
  auto* const solver = handles.solver();
  const int m = narrow(a.rows);
  const int n = narrow(a.columns);
  const cusolverEigMode_t job = wants_vectors ? kWithVectors : CUSOLVER_EIG_MODE_NOVECTOR;
  int size = 0;
  check(NDOPS_SOLVER(gesvdjBatched_bufferSize)(solver, job, m, n, a.data, m, values.data, left.data, m, right.data, n,
                                               &size, handles.svd_settings(), narrow(a.count)));
  const Scratch workspace = Scratch::of<T>(size, device_);
  check(NDOPS_SOLVER(gesvdjBatched)(solver, job, m, n, a.data, m, values.data, left.data, m, right.data, n,
                                    workspace.as<T>(), size, status, handles.svd_settings(), narrow(a.count)));
}

template <class T>
void DeviceSolver<T>::eigh(const Matrices<T>& a, const Matrices<T>& values, int* status) const {
  const Handles handles(device_);
  auto* const solver = handles.solver();
  const int n = narrow(a.rows);
  int size = 0;
  check(NDOPS_SOLVER(syevd_bufferSize)(solver, kWithVectors, kLower, n, a.data, n, values.data, &size));
  const Scratch workspace = Scratch::of<T>(size, device_);
  for (int64_t k = 0; k < a.count; ++k) {
    check(NDOPS_SOLVER(syevd)(solver, kWithVectors, kLower, n, a.first_of(k), n, values.first_of(k), workspace.as<T>(),
                              size, status + k));
  }
}

template <class T>
void DeviceSolver<T>::eigh_batch(const Matrices<T>& a, const Matrices<T>& values, int* status) const {
  const Handles handles(device_);
  auto* const solver = handles.solver();
  const int n = narrow(a.rows);
  int size = 0;
  check(NDOPS_SOLVER(syevjBatched_bufferSize)(solver, kWithVectors, kLower, n, a.data, n, values.data, &size,
                                              handles.eigh_settings(), narrow(a.count)));
  const Scratch workspace = Scratch::of<T>(size, device_);
  check(NDOPS_SOLVER(syevjBatched)(solver, kWithVectors, kLower, n, a.data, n, values.data, workspace.as<T>(), size,
                                   status, handles.eigh_settings(), narrow(a.count)));
}

template <class T>
void DeviceSolver<T>::substitute(const Matrices<T>& a, Triangle triangle, const Matrices<T>& x) const {
  const Handles handles(device_);
  auto* const blas = handles.blas();
  const TriangleFlags flags(triangle);
  const int n = narrow(x.rows);
  const int sides = narrow(x.columns);
  const T one = 1;
  for (int64_t k = 0; k < a.count; ++k) {
    check(NDOPS_CUBLAS(trsm)(blas, CUBLAS_SIDE_RIGHT, flags.part, flags.operation, flags.diagonal, sides, n, &one,
                             a.first_of(k), n, x.first_of(k), sides));
  }
}

template <class T>
void DeviceSolver<T>::substitute_batch(T** addresses, Triangle triangle, const Matrices<T>& x, T** x_addresses) const {
  const TriangleFlags flags(triangle);
  const int n = narrow(x.rows);
  const int sides = narrow(x.columns);
  const T one = 1;
  check(NDOPS_CUBLAS(trsmBatched)(Handles(device_).blas(), CUBLAS_SIDE_RIGHT, flags.part, flags.operation,
                                  flags.diagonal, sides, n, &one, addresses, n, x_addresses, sides, narrow(x.count)));
}

template class DeviceSolver<float>;
template class DeviceSolver<double>;

}  // namespace ndops::blas
