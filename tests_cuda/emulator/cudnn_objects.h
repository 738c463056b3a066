#pragma once

#include <cudnn.h>

#include <array>
#include <vector>

#include "tests_cuda/emulator/machine.h"

namespace ndops::emulator {

inline constexpr cudnnStatus_t kBadParam = CUDNN_STATUS_BAD_PARAM;
inline constexpr cudnnStatus_t kNotSupported = CUDNN_STATUS_NOT_SUPPORTED;
inline constexpr cudnnStatus_t kExecutionFailed = CUDNN_STATUS_EXECUTION_FAILED;

using Triple = std::array<int64_t, 3>;

struct Session {
  int device;
  cudaStream_t stream = nullptr;
  /// The last capture that the handle's inner streams joined. They are of no use outside it until it ends.
  cudaStream_t joined_stream = nullptr;
  std::uint64_t joined_capture = 0;
};

/// A tensor or a filter, as [N, C, D, H, W]. One of rank 4 has a depth of 1.
struct Tensor {
  DataType dtype = kFloat32;
  int rank = 0;
  std::array<int64_t, 5> extents = {1, 1, 1, 1, 1};
  std::array<int64_t, 5> strides = {};
  bool is_nhwc_filter = false;

  Triple spatial() const { return {extents[2], extents[3], extents[4]}; }
  int64_t size() const { return extents[0] * extents[1] * extents[2] * extents[3] * extents[4]; }
  int64_t span() const;
  int64_t offset(int64_t n, int64_t c, const Triple& at) const {
    return (n * strides[0]) + (c * strides[1]) + (at[0] * strides[2]) + (at[1] * strides[3]) + (at[2] * strides[4]);
  }
  std::array<int64_t, 5> packed_strides(bool channels_last) const;
  bool is_packed(bool channels_last) const;
  bool lies_at(const void* data) const;
  /// The elements, at their offsets.
  std::vector<double> read(const void* data) const;

  friend bool operator==(const Tensor&, const Tensor&) = default;
};

/// How windows slide. A missing depth axis is neutral.
struct Sliding {
  int rank = 0;
  Triple pad = {0, 0, 0};
  Triple stride = {1, 1, 1};
  Triple dilation = {1, 1, 1};

  /// Whether windows of that size on x give exactly y's extents.
  bool leads(const Tensor& x, const Triple& window, const Tensor& y) const;
  /// Calls `visit(position in y, tap, position in x)` wherever the last is inside x.
  void for_each_tap(const Tensor& x, const Triple& window, const Tensor& y,
                    const std::function<void(const Triple&, const Triple&, const Triple&)>& visit) const;
};

/// Copies a descriptor's list of two or three values to the end of the triple.
void assign(Triple& to, const int* values, int count);
void for_each_position(const Triple& extents, const std::function<void(const Triple&)>& visit);

/// Queues out = alpha * compute() + beta * out, where `compute` gives the elements at their offsets.
cudnnStatus_t queue_result(cudnnHandle_t handle, const void* alpha, const void* beta, const Tensor& layout, void* out,
                           std::function<std::vector<double>()> compute);

template <class Object, class Handle>
Object& object_of(Handle handle) {
  return *reinterpret_cast<Object*>(handle);
}

template <class Handle, class Object>
cudnnStatus_t create_object(Handle* handle, const Object& object) {
  *handle = reinterpret_cast<Handle>(new Object(object));
  return CUDNN_STATUS_SUCCESS;
}

template <class Object, class Handle>
cudnnStatus_t destroy_object(Handle handle) {
  delete reinterpret_cast<Object*>(handle);
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace ndops::emulator
