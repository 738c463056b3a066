#pragma once

#include <cstdint>

// The memory layout of DLPack 1.0's tensors. Debian's header is of version 0.6, which lacks the versioned form.

namespace ndops::dlpack {

enum : std::int32_t { kCpu = 1, kCuda = 2, kCudaPinned = 3 };
enum : std::uint8_t { kSigned = 0, kUnsigned = 1, kFloat = 2, kBrainFloat = 4, kBoolean = 6 };
enum : std::uint64_t { kReadOnly = 1, kIsCopy = 2 };

struct Tensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t rank;
  std::uint8_t type_code;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t* shape;
  std::int64_t* strides;  ///< In elements; null means row-major.
  std::uint64_t byte_offset;
};

}  // namespace ndops::dlpack

struct DLManagedTensor {
  ndops::dlpack::Tensor tensor;
  void* context;
  void (*deleter)(DLManagedTensor*);
};

struct DLManagedTensorVersioned {
  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  ndops::dlpack::Tensor tensor;
};
