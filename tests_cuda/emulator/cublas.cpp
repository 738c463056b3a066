// cuBLASLt, on column-major CBLAS. The algorithm that the heuristic returns needs all that the preference allowed it.

#include <cblas.h>
#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "tests_cuda/emulator/machine.h"

namespace ndops::emulator {
namespace {

constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr cublasStatus_t kFailed = CUBLAS_STATUS_EXECUTION_FAILED;
constexpr std::uint32_t kFullAlignment = 256;

struct Context {
  int device;
};

struct Matrix {
  DataType dtype;
  int64_t rows;
  int64_t columns;
  int64_t pitch;
  std::int32_t batch = 1;
  int64_t batch_stride = 0;

  int64_t span() const { return ((columns - 1) * pitch) + rows; }
  bool lies_at(const void* data) const {
    return is_on_device(data, (((batch - 1) * batch_stride) + span()) * size_of(dtype));
  }
  bool allows(const void* data, std::uint32_t alignment) const {
    return is_aligned(data, std::max<std::size_t>(alignment, size_of(dtype)));
  }
};

struct Operation {
  cublasComputeType_t compute;
  cudaDataType_t scale;
  std::int32_t transform_a = CUBLAS_OP_N;
  std::int32_t transform_b = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;

  bool has_bias() const { return (epilogue & CUBLASLT_EPILOGUE_BIAS) != 0; }
  bool has_relu() const { return (epilogue & CUBLASLT_EPILOGUE_RELU) != 0; }
};

struct Preference {
  std::uint64_t workspace = 0;
  std::uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<std::uint32_t, 4> alignments = {kFullAlignment, kFullAlignment, kFullAlignment, kFullAlignment};
};

struct Algorithm {
  Preference needs;
  std::uint32_t bias_alignment;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

template <class Object, class Handle>
Object& as(Handle handle) {
  return *reinterpret_cast<Object*>(handle);
}

template <class Handle, class Object>
cublasStatus_t create(Handle* handle, const Object& object) {
  *handle = reinterpret_cast<Handle>(new Object(object));
  return CUBLAS_STATUS_SUCCESS;
}

template <class Object, class Handle>
cublasStatus_t destroy(Handle handle) {
  delete reinterpret_cast<Object*>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

/// Each field has the type that the header gives for its attribute.
template <class Field>
cublasStatus_t set_attribute(Field& field, const void* value, std::size_t bytes) {
  NDOPS_DEMAND(kInvalid, value != nullptr && bytes == sizeof(Field));
  std::memcpy(static_cast<void*>(&field), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

struct Product {
  Operation operation;
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix d;

  bool transposes_a() const { return operation.transform_a != CUBLAS_OP_N; }
  bool transposes_b() const { return operation.transform_b != CUBLAS_OP_N; }
  int64_t depth() const { return transposes_a() ? a.rows : a.columns; }

  cublasStatus_t validate() const {
    NDOPS_DEMAND(kInvalid, d.rows == (transposes_a() ? a.columns : a.rows));
    NDOPS_DEMAND(kInvalid, d.columns == (transposes_b() ? b.rows : b.columns));
    NDOPS_DEMAND(kInvalid, depth() == (transposes_b() ? b.columns : b.rows));
    NDOPS_DEMAND(kInvalid, c.rows == d.rows && c.columns == d.columns);
    NDOPS_DEMAND(kInvalid, d.batch == 1 || d.batch_stride >= d.span());
    NDOPS_DEMAND(kInvalid, (operation.epilogue & ~(CUBLASLT_EPILOGUE_DEFAULT | CUBLASLT_EPILOGUE_RELU_BIAS)) == 0);
    for (const Matrix& m : {a, b, c, d}) {
      NDOPS_DEMAND(kInvalid, m.rows > 0 && m.columns > 0 && m.pitch >= m.rows);
      NDOPS_DEMAND(kInvalid, m.batch == d.batch && m.batch > 0 && m.batch_stride >= 0 && m.dtype == d.dtype);
    }
    const bool is_double = d.dtype == kFloat64;
    NDOPS_DEMAND(kInvalid, operation.scale == (is_double ? CUDA_R_64F : CUDA_R_32F));
    NDOPS_DEMAND(kInvalid, operation.compute == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
                               (operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32 && d.dtype == kFloat32));
    return refuses() ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
  }

  /// One matrix of the batch, gaps and all, where CBLAS's threads can read it.
  template <class T>
  std::vector<T> fetch(const Matrix& m, const void* data, int64_t index) const {
    std::vector<T> result(m.span());
    for (int64_t k = 0; k < m.span(); ++k) {
      const double value = read_element(data, m.dtype, (index * m.batch_stride) + k);
      result[k] = static_cast<T>(operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? as_tf32(value) : value);
    }
    return result;
  }

  template <class T, class Gemm>
  void run(Gemm gemm, T alpha, const void* a_data, const void* b_data, T beta, const void* c_data, void* d_data) const {
    std::vector<T> sums(d.rows * d.columns);
    for (int64_t index = 0; index < d.batch; ++index) {
      gemm(CblasColMajor, transposes_a() ? CblasTrans : CblasNoTrans, transposes_b() ? CblasTrans : CblasNoTrans,
           d.rows, d.columns, depth(), alpha, fetch<T>(a, a_data, index).data(), a.pitch,
           fetch<T>(b, b_data, index).data(), b.pitch, 0, sums.data(), d.rows);
      for (int64_t column = 0; column < d.columns; ++column) {
        for (int64_t row = 0; row < d.rows; ++row) {
          T value = sums[(column * d.rows) + row];
          if (beta != 0)
            value += beta * read_element(c_data, c.dtype, (index * c.batch_stride) + (column * c.pitch) + row);
          if (operation.has_bias()) value += read_element(operation.bias, d.dtype, row);
          // The real epilogue is reported to turn NaN into 0 too.
          if (operation.has_relu()) value = std::fmax(value, T(0));
          write_element(d_data, d.dtype, (index * d.batch_stride) + (column * d.pitch) + row, value);
        }
      }
    }
  }
};

}  // namespace
}  // namespace ndops::emulator

using namespace ndops;
using namespace ndops::emulator;

const char* cublasLtGetStatusString(cublasStatus_t status) {
  return status == kInvalid ? "emulated bad argument" : "emulated failure";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  NDOPS_MAY_FAIL(CUBLAS_STATUS_NOT_INITIALIZED);
  return create(handle, Context{current_device()});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t pitch) {
  NDOPS_MAY_FAIL(kFailed);
  NDOPS_DEMAND(kInvalid, type == CUDA_R_16F || type == CUDA_R_16BF || type == CUDA_R_32F || type == CUDA_R_64F);
  DataType dtype = type == CUDA_R_64F ? kFloat64 : kFloat32;
  if (type == CUDA_R_16F) dtype = kFloat16;
  if (type == CUDA_R_16BF) dtype = kBFloat16;
  return create(layout, Matrix{dtype, static_cast<int64_t>(rows), static_cast<int64_t>(columns), pitch});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy<Matrix>(layout); }

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t bytes) {
  NDOPS_MAY_FAIL(kFailed);
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return set_attribute(as<Matrix>(layout).batch, value, bytes);
  NDOPS_DEMAND(kInvalid, attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  return set_attribute(as<Matrix>(layout).batch_stride, value, bytes);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  NDOPS_MAY_FAIL(kFailed);
  return create(operation, Operation{compute, scale});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return destroy<Operation>(operation); }

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  NDOPS_MAY_FAIL(kFailed);
  auto& operation = as<Operation>(handle);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return set_attribute(operation.transform_a, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return set_attribute(operation.transform_b, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return set_attribute(operation.epilogue, value, bytes);
  NDOPS_DEMAND(kInvalid, attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  return set_attribute(operation.bias, value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  NDOPS_MAY_FAIL(kFailed);
  return create(preference, Preference());
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy<Preference>(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t bytes) {
  NDOPS_MAY_FAIL(kFailed);
  auto& preference = as<Preference>(handle);
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return set_attribute(preference.workspace, value, bytes);
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return set_attribute(preference.schemes, value, bytes);
  const int operand = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  NDOPS_DEMAND(kInvalid, operand >= 0 && operand < 4);
  return set_attribute(preference.alignments[operand], value, bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  NDOPS_MAY_FAIL(kFailed);
  NDOPS_DEMAND(kInvalid, wanted > 0 && handle != nullptr && as<Context>(handle).device == current_device());
  const Product product{as<Operation>(operation), as<Matrix>(a), as<Matrix>(b), as<Matrix>(c), as<Matrix>(d)};
  *found = 0;
  if (const cublasStatus_t status = product.validate(); status != CUBLAS_STATUS_SUCCESS) return status;
  // The bias has no preference of its own: the heuristic goes by the address that it sees.
  const auto bias = reinterpret_cast<std::uintptr_t>(product.operation.bias);
  Algorithm algorithm{as<Preference>(preference), 1U << std::countr_zero(bias | kFullAlignment)};
  for (const std::uint32_t alignment : algorithm.needs.alignments)
    NDOPS_DEMAND(kInvalid, std::has_single_bit(alignment));
  // Some products need no workspace.
  algorithm.needs.workspace = std::min<std::uint64_t>(algorithm.needs.workspace, product.depth() % 2 * 1000);
  results[0] = {};
  std::memcpy(&results[0].algo, &algorithm, sizeof(algorithm));
  results[0].workspaceSize = algorithm.needs.workspace;
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* choice, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  NDOPS_MAY_FAIL(kFailed);
  NDOPS_DEMAND(kInvalid, choice != nullptr && handle != nullptr && as<Context>(handle).device == current_device());
  const Product p{as<Operation>(operation), as<Matrix>(a_layout), as<Matrix>(b_layout), as<Matrix>(c_layout),
                  as<Matrix>(d_layout)};
  if (const cublasStatus_t status = p.validate(); status != CUBLAS_STATUS_SUCCESS) return status;
  Algorithm algorithm{};
  std::memcpy(static_cast<void*>(&algorithm), choice, sizeof(algorithm));
  const auto& alignments = algorithm.needs.alignments;
  NDOPS_DEMAND(kInvalid, p.a.lies_at(a) && p.b.lies_at(b) && p.c.lies_at(c) && p.d.lies_at(d));
  NDOPS_DEMAND(kInvalid, p.a.allows(a, alignments[0]) && p.b.allows(b, alignments[1]) && p.c.allows(c, alignments[2]) &&
                             p.d.allows(d, alignments[3]));
  NDOPS_DEMAND(kInvalid, d != a && d != b && (c != d || c_layout == d_layout));
  NDOPS_DEMAND(kInvalid, workspace_bytes >= algorithm.needs.workspace && is_aligned(workspace, kFullAlignment));
  NDOPS_DEMAND(kInvalid, workspace_bytes == 0 || is_on_device(workspace, workspace_bytes));
  if (p.operation.has_bias()) {
    NDOPS_DEMAND(kInvalid, is_on_device(p.operation.bias, p.d.rows * size_of(p.d.dtype)));
    NDOPS_DEMAND(kInvalid, is_aligned(p.operation.bias, algorithm.bias_alignment));
  }
  const DataType scale_type = p.d.dtype == kFloat64 ? kFloat64 : kFloat32;
  const auto work = [=, x = read_element(alpha, scale_type, 0), y = read_element(beta, scale_type, 0)] {
    if (workspace_bytes != 0) std::memset(workspace, kPoison, workspace_bytes);
    if (scale_type == kFloat64) {
      p.run<double>(cblas_dgemm, x, a, b, y, c, d);
    } else {
      p.run<float>(cblas_sgemm, static_cast<float>(x), a, b, static_cast<float>(y), c, d);
    }
  };
  if (!survives_quirk(stream, d)) return CUBLAS_STATUS_NOT_SUPPORTED;
  return enqueue(stream, work) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : kFailed;
}
