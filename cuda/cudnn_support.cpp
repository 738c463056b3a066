#include "cuda/cudnn_support.h"

#include <limits>

#include "cuda/capture.h"

namespace ndops::cuda::cudnn {
namespace {

struct DeviceState {
  std::recursive_mutex mutex;
  cudnnHandle_t handle = nullptr;
  cudaStream_t stream = nullptr;
};

DeviceState& state_of(Device device) {
  // Never destroyed: at exit the driver may have gone first.
  static auto* const states = new DeviceState[backend_of(device).device_count()];
  return states[device.index];
}

}  // namespace

void check(cudnnStatus_t status, const std::source_location& where) {
  if (status == CUDNN_STATUS_SUCCESS) return;
#if CUDNN_MAJOR >= 9
  const bool is_full = status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
                       status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
#else
  const bool is_full = status == CUDNN_STATUS_ALLOC_FAILED;
#endif
  fail_in("cuDNN", cudnnGetErrorString(status), is_full, where);
}

bool is_supported(cudnnStatus_t status, const std::source_location& where) {
#if CUDNN_MAJOR >= 9
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
#else
  if (status == CUDNN_STATUS_NOT_SUPPORTED || status == CUDNN_STATUS_ARCH_MISMATCH) return false;
#endif
  check(status, where);
  return true;
}

Handle::Handle(Device device) : lock_(state_of(device).mutex), handle_(state_of(device).handle) {
  DeviceState& state = state_of(device);
  if (handle_ == nullptr) {
    Capture::forbid(device.index, "start cuDNN");
    allocator_of(device).release_cached();  // cuDNN allocates for itself
    handle_ = state.handle = make(cudnnCreate, cudnnDestroy).release();
  }
  // A handle has inner streams, and one that has joined a capture stays in it to the end.
  if (Capture* const capture = Capture::on(device.index)) capture->hold(state.mutex);
  auto* const stream = static_cast<cudaStream_t>(backend_of(device).native_queue(device.index));
  if (stream == state.stream) return;
  state.stream = nullptr;
  check(cudnnSetStream(handle_, stream));
  state.stream = stream;
}

cudnnDataType_t type_of(DataType dtype) {
  if (is_half(dtype)) return dtype == kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  return dtype == kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

bool fits(std::initializer_list<int64_t> counts) {
  return std::min(counts) > 0 && std::max(counts) <= std::numeric_limits<int>::max();
}

bool fits(const Geometry& g) {
  for (int axis = 0; axis < Geometry::kRank; ++axis) {
    if (!fits({g.window[axis], g.stride[axis], g.dilation[axis], g.pad[axis] + 1})) return false;
    if (!fits({g.input[axis] + (2 * g.pad[axis])})) return false;
  }
  return true;
}

Ints spatial(const Geometry& g, const int64_t (&values)[Geometry::kRank]) {
  const bool is_flat = g.input[0] == 1 && g.window[0] == 1 && g.output[0] == 1 && g.pad[0] == 0;
  Ints result;
  for (int axis = is_flat ? 1 : 0; axis < Geometry::kRank; ++axis) result.push_back(static_cast<int>(values[axis]));
  return result;
}

Owned<cudnnTensorDescriptor_t> tensor(DataType dtype, int64_t images, int64_t channels, const Ints& extents,
                                      bool channels_last) {
  Ints all{static_cast<int>(images), static_cast<int>(channels)};
  all.append(extents);
  Ints strides = all;
  int stride = channels_last ? all[1] : 1;
  for (std::size_t axis = all.size() - 1; axis >= 2; --axis) strides[axis] = std::exchange(stride, stride * all[axis]);
  strides[1] = channels_last ? 1 : stride;
  strides[0] = channels_last ? stride : stride * all[1];
  auto result = make(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  check(cudnnSetTensorNdDescriptor(result.get(), type_of(dtype), static_cast<int>(all.size()), all.data(),
                                   strides.data()));
  return result;
}

}  // namespace ndops::cuda::cudnn
