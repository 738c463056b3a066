// cuBLAS is column-major, and a row-major matrix read that way is its transpose. So it is asked for c' = b' * a'.

#include "blas/cuda/cublas.h"

#include <cublasLt.h>
#include <cuda_runtime_api.h>

#include <bit>
#include <mutex>

#include "blas/cuda/status.h"
#include "blas/layout.h"
#include "ndops/ops/kernel.h"
#include "ops/lru_cache.h"

namespace ndops::blas {
namespace {

/// What NVIDIA recommends for Hopper; older cards ask for less.
constexpr std::uint64_t kLargestWorkspace = std::uint64_t{32} << 20U;
constexpr std::size_t kCachedPlans = 1024;

void check(cublasStatus_t status, const std::source_location& where = std::source_location::current()) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail_in("cuBLAS", cublasLtGetStatusString(status), status == CUBLAS_STATUS_ALLOC_FAILED, where);
}

/// False if cuBLASLt has no way to do this on this card; throws on any other failure.
bool is_supported(cublasStatus_t status, const std::source_location& where = std::source_location::current()) {
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) return false;
  check(status, where);
  return true;
}

bool may_be_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  return cudaStreamIsCapturing(stream, &status) != cudaSuccess || status != cudaStreamCaptureStatusNone;
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <class Handle, class Create, class... Parts>
Owned<Handle> make(Create create, cublasStatus_t (*destroy)(Handle), Parts... parts) {
  Handle handle = nullptr;
  check(create(&handle, parts...));
  return {handle, destroy};
}

cudaDataType_t cuda_type(DataType dtype) {
  if (is_half(dtype)) return dtype == kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
  return dtype == kFloat64 ? CUDA_R_64F : CUDA_R_32F;
}

/// One operand as cuBLAS sees it.
struct Operand {
  Operand(const DeviceMatrices& m, int64_t rows, int64_t columns, const DeviceProduct& product)
      : layout(layout_of(rows, columns, m.row_stride, m.column_stride).value_or(Layout{false, 0})),
        stored_rows(layout.transposed ? rows : columns),
        stored_columns(layout.transposed ? columns : rows),
        batch_stride(product.batch > 1 ? m.batch_stride : 0),
        alignment(alignment_of(m.data, (layout.pitch | batch_stride) * size_of(product.dtype))) {}

  /// The largest power of two, up to 256, that divides both the address and the step.
  static std::uint32_t alignment_of(const void* address, int64_t step_bytes = 0) {
    return 1U << std::countr_zero(reinterpret_cast<std::uintptr_t>(address) | static_cast<std::uintptr_t>(step_bytes) |
                                  256U);
  }

  Owned<cublasLtMatrixLayout_t> describe(const DeviceProduct& product) const {
    auto result =
        make(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, cuda_type(product.dtype),
             static_cast<std::uint64_t>(stored_rows), static_cast<std::uint64_t>(stored_columns), layout.pitch);
    const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      check(cublasLtMatrixLayoutSetAttribute(result.get(), attribute, &value, sizeof(value)));
    };
    if (product.batch > 1) {
      set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(product.batch));
      set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batch_stride);
    }
    return result;
  }

  Layout layout;
  int64_t stored_rows;
  int64_t stored_columns;
  int64_t batch_stride;
  std::uint32_t alignment;
};

struct Operands {
  explicit Operands(const DeviceProduct& p)
      : left(p.b, p.depth, p.columns, p),
        right(p.a, p.rows, p.depth, p),
        out({p.c, p.columns, 1, p.rows * p.columns}, p.rows, p.columns, p) {
    out.alignment = std::min(out.alignment, Operand::alignment_of(p.bias));
  }

  Operand left;
  Operand right;
  Operand out;
};

Owned<cublasLtMatmulDesc_t> describe_operation(const DeviceProduct& product, const Operands& operands, bool tf32) {
  const bool is_double = product.dtype == kFloat64;
  const cublasComputeType_t single = tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  auto result = make(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy, is_double ? CUBLAS_COMPUTE_64F : single,
                     is_double ? CUDA_R_64F : CUDA_R_32F);
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    check(cublasLtMatmulDescSetAttribute(result.get(), attribute, static_cast<const void*>(&value), sizeof(value)));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, operands.left.layout.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, operands.right.layout.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (product.bias != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, product.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);
  }
  return result;
}

class Plan {
 public:
  Plan(cublasLtHandle_t handle, const DeviceProduct& product, const Operands& operands, bool tf32)
      : handle_(handle),
        operation_(describe_operation(product, operands, tf32)),
        left_(operands.left.describe(product)),
        right_(operands.right.describe(product)),
        out_(operands.out.describe(product)) {
    const auto preference = make(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
    const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof(value)));
    };
    set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kLargestWorkspace);
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, operands.left.alignment);
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, operands.right.alignment);
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, operands.out.alignment);
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, operands.out.alignment);
    // The other schemes add up the parts of a split sum in the output's type.
    if (is_half(product.dtype)) {
      set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    }
    int found = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle, operation_.get(), left_.get(), right_.get(), out_.get(), out_.get(),
                                       preference.get(), 1, &choice_, &found);
    is_usable_ = is_supported(status) && found > 0 && choice_.state == CUBLAS_STATUS_SUCCESS;
  }

  bool run(const DeviceProduct& product, Device device) {
    if (!is_usable_) return false;
    if (product.bias != nullptr) {
      check(cublasLtMatmulDescSetAttribute(operation_.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                           static_cast<const void*>(&product.bias), sizeof(product.bias)));
    }
    static constexpr std::array<float, 2> kFloats = {0, 1};
    static constexpr std::array<double, 2> kDoubles = {0, 1};
    const auto scalar = [&](int value) -> const void* {
      return product.dtype == kFloat64 ? static_cast<const void*>(&kDoubles[value]) : &kFloats[value];
    };
    const Scratch workspace(choice_.workspaceSize, device);
    auto* const stream = static_cast<cudaStream_t>(backend_of(device).native_queue(device.index));
    const cublasStatus_t status =
        cublasLtMatmul(handle_, operation_.get(), scalar(1), product.b.data, left_.get(), product.a.data, right_.get(),
                       scalar(0), product.c, out_.get(), product.c, out_.get(), &choice_.algo, workspace.as<void>(),
                       choice_.workspaceSize, stream);
    // The capture may be the only reason for a refusal, and then the plan is still good outside it.
    if (status != CUBLAS_STATUS_SUCCESS && may_be_capturing(stream)) check(status);
    is_usable_ = is_supported(status);
    return is_usable_;
  }

 private:
  cublasLtHandle_t handle_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> left_;
  Owned<cublasLtMatrixLayout_t> right_;
  Owned<cublasLtMatrixLayout_t> out_;
  cublasLtMatmulHeuristicResult_t choice_{};
  bool is_usable_ = false;
};

struct DeviceState {
  std::mutex mutex;  // a plan holds the bias's address while it is queued
  cublasLtHandle_t handle = nullptr;
  LruCache<Plan> plans{kCachedPlans};
};

DeviceState& state_of(Device device) {
  // Never destroyed: at exit the driver may have gone first.
  static auto* const states = new DeviceState[backend_of(device).device_count()];
  return states[device.index];
}

}  // namespace

bool multiply(const DeviceProduct& product, Device device) {
  if (std::max({product.batch, product.rows, product.depth, product.columns}) > kLargestSide) return false;
  const Operands operands(product);
  if (operands.left.batch_stride < 0 || operands.right.batch_stride < 0) return false;
  const bool tf32 = product.dtype == kFloat32 && allows_tf32();
  // The heuristic takes the bias's alignment from the address that it sees.
  const int64_t bias_alignment = product.bias != nullptr ? Operand::alignment_of(product.bias) : 0;
  CallKey key;
  key.add(
      IntSpan{static_cast<int64_t>(product.dtype), bias_alignment, product.relu ? 1 : 0, tf32 ? 1 : 0, product.batch});
  for (const Operand* const m : {&operands.left, &operands.right, &operands.out}) {
    key.add(IntSpan{m->layout.transposed ? 1 : 0, m->layout.pitch, m->stored_rows, m->stored_columns, m->batch_stride,
                    m->alignment});
  }
  DeviceState& state = state_of(device);
  const std::lock_guard lock(state.mutex);
  if (state.handle == nullptr) {
    allocator_of(device).release_cached();  // cuBLAS allocates for itself
    check(cublasLtCreate(&state.handle));
  }
  std::shared_ptr<Plan> plan = state.plans.find(key);
  if (!plan) state.plans.insert(key, plan = std::make_shared<Plan>(state.handle, product, operands, tf32));
  return plan->run(product, device);
}

}  // namespace ndops::blas
