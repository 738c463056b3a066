#pragma once

// Loading and storing elements in device code.

#include "cuda/kernels/launch.cuh"
#include "ops/compute_type.h"

namespace ndops::cuda {

/// Elements that move in one access.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  T values[kCount];
};

template <class T>
inline constexpr int kPerVector = kVectorBytes / static_cast<int>(sizeof(T));

template <int kCount, class T>
NDOPS_DEVICE Pack<T, kCount> load_pack(const T* first) {
  return *reinterpret_cast<const Pack<T, kCount>*>(first);
}

template <class T, int kCount>
NDOPS_DEVICE void store_pack(T* first, const Pack<T, kCount>& pack) {
  *reinterpret_cast<Pack<T, kCount>*>(first) = pack;
}

/// `convert`, by one instruction where the card has one for bfloat16.
template <class T, class From>
NDOPS_DEVICE T rounded(From value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, BFloat16> && std::is_same_v<From, float>) {
    BFloat16 result;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
    return result;
  }
#endif
  return convert<T>(value);
}

// clang-format off
#define NDOPS_FOR_EACH_ELEMENT_TYPE(X)                                                                         \
  X(kBool, bool) X(kInt8, std::int8_t) X(kInt16, std::int16_t) X(kInt32, std::int32_t) X(kInt64, std::int64_t) \
  X(kUInt8, std::uint8_t) X(kUInt16, std::uint16_t) X(kUInt32, std::uint32_t) X(kUInt64, std::uint64_t)        \
  X(kFloat16, Float16) X(kBFloat16, BFloat16) X(kFloat32, float) X(kFloat64, double)
// clang-format on

/// For a type that is known only at run time. Not inlined, which keeps every kernel that uses them small.
template <class T>
NDOPS_NOINLINE NDOPS_DEVICE T load_converted(const void* data, DataType dtype, std::int64_t offset) {
  switch (dtype) {
#define NDOPS_CASE(code, Stored) \
  case DataType::code:           \
    return convert<T>(static_cast<const Stored*>(data)[offset]);
    NDOPS_FOR_EACH_ELEMENT_TYPE(NDOPS_CASE)
#undef NDOPS_CASE
  }
  return T();
}

template <class T>
NDOPS_NOINLINE NDOPS_DEVICE void store_converted(void* data, DataType dtype, std::int64_t offset, T value) {
  switch (dtype) {
#define NDOPS_CASE(code, Stored)                                 \
  case DataType::code:                                           \
    static_cast<Stored*>(data)[offset] = convert<Stored>(value); \
    return;
    NDOPS_FOR_EACH_ELEMENT_TYPE(NDOPS_CASE)
#undef NDOPS_CASE
  }
}

template <class T>
inline constexpr DataType kTypeOf = data_type_of<T>();

template <class T>
NDOPS_DEVICE T load(const void* data, DataType dtype, std::int64_t offset) {
  return dtype == kTypeOf<T> ? static_cast<const T*>(data)[offset] : load_converted<T>(data, dtype, offset);
}

template <class T>
NDOPS_DEVICE void store(void* data, DataType dtype, std::int64_t offset, T value) {
  if (dtype == kTypeOf<T>) {
    static_cast<T*>(data)[offset] = value;
  } else {
    store_converted(data, dtype, offset, value);
  }
}

/// Calls `visit(position, value)`, in the compute type, for this thread's share of a contiguous row. `is_aligned`
/// says that the row starts on a vector.
template <class T, class Visit>
NDOPS_DEVICE void for_each_in_row(const T* row, std::int64_t length, bool is_aligned, Group group, const Visit& visit) {
  constexpr int kCount = kPerVector<T>;
  const std::int64_t whole = is_aligned ? length - (length % kCount) : 0;
#pragma unroll 4
  for (std::int64_t k = group.rank * kCount; k < whole; k += group.size * kCount) {
    const Pack<T, kCount> pack = load_pack<kCount>(row + k);
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) visit(k + lane, convert<Compute<T>>(pack.values[lane]));
  }
  for (std::int64_t k = whole + group.rank; k < length; k += group.size) visit(k, convert<Compute<T>>(row[k]));
}

template <class T>
NDOPS_HOST_DEVICE bool is_vector_aligned(const T* first) {
  return reinterpret_cast<std::uintptr_t>(first) % kVectorBytes == 0;
}

template <class Body>
void visit_floating_type(DataType dtype, const Body& body) {
  if (dtype == kFloat16) return body.template operator()<Float16>();
  if (dtype == kBFloat16) return body.template operator()<BFloat16>();
  visit_real_type(dtype, body);
}

}  // namespace ndops::cuda
