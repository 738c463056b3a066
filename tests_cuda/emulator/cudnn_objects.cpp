// cuDNN's handle, tensors and filters.

#include "tests_cuda/emulator/cudnn_objects.h"

#include <algorithm>
#include <limits>

namespace ndops::emulator {
namespace {

/// Where an axis of a descriptor goes among the five.
int slot_of(int axis, int rank) { return axis < 2 ? axis : axis + 5 - rank; }

cudnnStatus_t describe(Tensor& tensor, cudnnDataType_t type, int rank, const int* extents) {
  NDOPS_DEMAND(kBadParam, rank == 4 || rank == 5);
  NDOPS_DEMAND(kBadParam, type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE || type == CUDNN_DATA_HALF ||
                              type == CUDNN_DATA_BFLOAT16);
  tensor = {type == CUDNN_DATA_DOUBLE ? kFloat64 : kFloat32, rank};
  if (type == CUDNN_DATA_HALF) tensor.dtype = kFloat16;
  if (type == CUDNN_DATA_BFLOAT16) tensor.dtype = kBFloat16;
  for (int axis = 0; axis < rank; ++axis) {
    NDOPS_DEMAND(kBadParam, extents[axis] > 0);
    tensor.extents[slot_of(axis, rank)] = extents[axis];
    NDOPS_DEMAND(kNotSupported, tensor.size() <= std::numeric_limits<int>::max());
  }
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

int64_t Tensor::span() const {
  return offset(extents[0] - 1, extents[1] - 1, {extents[2] - 1, extents[3] - 1, extents[4] - 1}) + 1;
}

std::array<int64_t, 5> Tensor::packed_strides(bool channels_last) const {
  std::array<int64_t, 5> result{};
  int64_t stride = 1;
  for (const int axis : channels_last ? std::array{1, 4, 3, 2, 0} : std::array{4, 3, 2, 1, 0}) {
    result[axis] = stride;
    stride *= extents[axis];
  }
  return result;
}

bool Tensor::is_packed(bool channels_last) const {
  const auto packed = packed_strides(channels_last);
  for (int axis = 0; axis < 5; ++axis) {
    if (extents[axis] > 1 && strides[axis] != packed[axis]) return false;
  }
  return true;
}

bool Tensor::lies_at(const void* data) const {
  return rank != 0 && is_aligned(data, size_of(dtype)) && is_on_device(data, span() * size_of(dtype));
}

std::vector<double> Tensor::read(const void* data) const {
  std::vector<double> values(span());
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = read_element(data, dtype, static_cast<int64_t>(k));
  return values;
}

bool Sliding::leads(const Tensor& x, const Triple& window, const Tensor& y) const {
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t room = x.spatial()[axis] + (2 * pad[axis]) - (((window[axis] - 1) * dilation[axis]) + 1);
    if (room < 0 || y.spatial()[axis] != 1 + (room / stride[axis])) return false;
  }
  return x.rank == rank + 2 && y.rank == x.rank && x.extents[0] == y.extents[0];
}

void Sliding::for_each_tap(const Tensor& x, const Triple& window, const Tensor& y,
                           const std::function<void(const Triple&, const Triple&, const Triple&)>& visit) const {
  for_each_position(y.spatial(), [&](const Triple& out) {
    for_each_position(window, [&](const Triple& tap) {
      Triple in{};
      for (int axis = 0; axis < 3; ++axis) {
        in[axis] = (out[axis] * stride[axis]) + (tap[axis] * dilation[axis]) - pad[axis];
        if (in[axis] < 0 || in[axis] >= x.extents[axis + 2]) return;
      }
      visit(out, tap, in);
    });
  });
}

void assign(Triple& to, const int* values, int count) { std::copy_n(values, count, to.end() - count); }

void for_each_position(const Triple& extents, const std::function<void(const Triple&)>& visit) {
  for (int64_t d = 0; d < extents[0]; ++d) {
    for (int64_t h = 0; h < extents[1]; ++h) {
      for (int64_t w = 0; w < extents[2]; ++w) visit({d, h, w});
    }
  }
}

cudnnStatus_t queue_result(cudnnHandle_t handle, const void* alpha, const void* beta, const Tensor& layout, void* out,
                           std::function<std::vector<double>()> compute) {
  NDOPS_DEMAND(kBadParam, handle != nullptr && object_of<Session>(handle).device == current_device());
  NDOPS_DEMAND(kBadParam, alpha != nullptr && beta != nullptr && layout.lies_at(out));
  const DataType factor_type = layout.dtype == kFloat64 ? kFloat64 : kFloat32;
  const auto work = [layout, out, compute = std::move(compute), scale = read_element(alpha, factor_type, 0),
                     kept = read_element(beta, factor_type, 0)] {
    const std::vector<double> values = compute();
    for_each_position(layout.spatial(), [&](const Triple& at) {
      for (int64_t n = 0; n < layout.extents[0]; ++n) {
        for (int64_t c = 0; c < layout.extents[1]; ++c) {
          const int64_t k = layout.offset(n, c, at);
          const double value = scale * values[k];
          write_element(out, layout.dtype, k, kept == 0 ? value : value + (kept * read_element(out, layout.dtype, k)));
        }
      }
    });
  };
  auto& session = object_of<Session>(handle);
  const bool is_tied = session.joined_capture != 0 && capture_of(session.joined_stream) == session.joined_capture;
  NDOPS_DEMAND(kExecutionFailed, !is_tied || session.stream == session.joined_stream);
  session.joined_stream = session.stream;
  session.joined_capture = capture_of(session.stream);
  if (!survives_quirk(session.stream, out)) return kNotSupported;
  return enqueue(session.stream, work) == cudaSuccess ? CUDNN_STATUS_SUCCESS : kExecutionFailed;
}

}  // namespace ndops::emulator

using namespace ndops::emulator;

const char* cudnnGetErrorString(cudnnStatus_t status) {
  if (status == kBadParam) return "CUDNN_STATUS_BAD_PARAM (emulated)";
  return status == kNotSupported ? "CUDNN_STATUS_NOT_SUPPORTED (emulated)" : "CUDNN_STATUS_EXECUTION_FAILED (emulated)";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  NDOPS_MAY_FAIL(kExecutionFailed);
  return create_object(handle, Session{current_device()});
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return destroy_object<Session>(handle); }

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  NDOPS_MAY_FAIL(kExecutionFailed);
  NDOPS_DEMAND(kBadParam, handle != nullptr && object_of<Session>(handle).device == current_device());
  object_of<Session>(handle).stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensor) {
  NDOPS_MAY_FAIL(kExecutionFailed);
  return create_object(tensor, Tensor());
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) { return destroy_object<Tensor>(tensor); }

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t handle, cudnnDataType_t type, int rank,
                                         const int extents[], const int strides[]) {
  NDOPS_MAY_FAIL(kExecutionFailed);
  auto& tensor = object_of<Tensor>(handle);
  if (const cudnnStatus_t status = describe(tensor, type, rank, extents); status != CUDNN_STATUS_SUCCESS) return status;
  for (int axis = 0; axis < rank; ++axis) {
    NDOPS_DEMAND(kBadParam, strides[axis] > 0);
    tensor.strides[slot_of(axis, rank)] = strides[axis];
  }
  NDOPS_DEMAND(kNotSupported, tensor.span() <= std::numeric_limits<int>::max());
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* filter) {
  NDOPS_MAY_FAIL(kExecutionFailed);
  return create_object(filter, Tensor());
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filter) { return destroy_object<Tensor>(filter); }

// The extents are outputs, inputs, then the window, whatever the format.
cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t handle, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int extents[]) {
  NDOPS_MAY_FAIL(kExecutionFailed);
  NDOPS_DEMAND(kBadParam, format == CUDNN_TENSOR_NCHW || format == CUDNN_TENSOR_NHWC);
  auto& filter = object_of<Tensor>(handle);
  const cudnnStatus_t status = describe(filter, type, rank, extents);
  filter.is_nhwc_filter = format == CUDNN_TENSOR_NHWC;
  filter.strides = filter.packed_strides(filter.is_nhwc_filter);
  return status;
}
