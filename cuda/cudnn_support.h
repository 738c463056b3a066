#pragma once

#include <cudnn.h>

#include <mutex>

#include "blas/cuda/status.h"
#include "cuda/kernels/jobs.h"
#include "ndops/ops/kernel.h"

namespace ndops::cuda::cudnn {

void check(cudnnStatus_t status, const std::source_location& where = std::source_location::current());
/// False if cuDNN says that it has no way to do this; throws on any other failure.
bool is_supported(cudnnStatus_t status, const std::source_location& where = std::source_location::current());

/// The device's handle, bound to the stream that this thread's work goes on, for one thread at a time. The device must
/// be current.
class Handle {
 public:
  explicit Handle(Device device);
  operator cudnnHandle_t() const { return handle_; }

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  cudnnHandle_t handle_;
};

template <class Descriptor>
using Owned = std::unique_ptr<std::remove_pointer_t<Descriptor>, cudnnStatus_t (*)(Descriptor)>;

template <class Descriptor>
Owned<Descriptor> make(cudnnStatus_t (*create)(Descriptor*), cudnnStatus_t (*destroy)(Descriptor)) {
  Descriptor descriptor = nullptr;
  check(create(&descriptor));
  return {descriptor, destroy};
}

cudnnDataType_t type_of(DataType dtype);

/// cuDNN counts elements in an int.
bool fits(std::initializer_list<int64_t> counts);
bool fits(const Geometry& g);

/// cuDNN's fast kernels move whole vectors, and it can't be asked whether one that doesn't would be chosen.
inline bool is_aligned(const void* data) { return reinterpret_cast<std::uintptr_t>(data) % kVectorBytes == 0; }

using Ints = SmallVector<int, 5>;
/// A Geometry's list for the axes that cuDNN is told of: two, unless the first of the three does something.
Ints spatial(const Geometry& g, const int64_t (&values)[Geometry::kRank]);

/// Describes a packed tensor. The extents are in cuDNN's order: batch, channels, then spatial.
Owned<cudnnTensorDescriptor_t> tensor(DataType dtype, int64_t images, int64_t channels, const Ints& extents,
                                      bool channels_last = true);

/// A blending factor, which is a double for doubles and a float for everything else.
class Factor {
 public:
  Factor(double value, DataType dtype)
      : wide_(value), narrow_(static_cast<float>(value)), is_wide_(dtype == kFloat64) {}
  operator const void*() const { return is_wide_ ? static_cast<const void*>(&wide_) : &narrow_; }

 private:
  double wide_;
  float narrow_;
  bool is_wide_;
};

}  // namespace ndops::cuda::cudnn
