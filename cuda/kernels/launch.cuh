#pragma once

// All that kernels know of CUDA. They are written against these few functions and are otherwise plain C++, so a test
// build compiles them for the host with its own version of this file.

#include <cub/block/block_reduce.cuh>
#include <cub/util_ptx.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "cuda/kernels/queue.h"
#include "cuda/status.h"

#define NDOPS_DEVICE __device__
#define NDOPS_NOINLINE __noinline__

namespace ndops::cuda {

/// The threads that share one task: a warp, or a whole block. All of them must make the same calls of its methods.
struct Group {
  int rank;
  int size;

  /// Combines the values of all threads, and gives the result to each.
  template <class T, class Combine>
  __device__ T reduce(T value, Combine combine) const {
    if (size == kWarpSize) {
      using WarpReduce = cub::WarpReduce<T>;
      __shared__ typename WarpReduce::TempStorage storage[kBlockSize / kWarpSize];
      const T total = WarpReduce(storage[threadIdx.x / kWarpSize]).Reduce(value, combine);
      __syncwarp();
      return cub::ShuffleIndex<kWarpSize>(total, 0, 0xffffffffU);
    }
    using BlockReduce = cub::BlockReduce<T, kBlockSize>;
    __shared__ typename BlockReduce::TempStorage storage;
    __shared__ T result;
    const T total = BlockReduce(storage).Reduce(value, combine);
    if (rank == 0) result = total;
    __syncthreads();
    value = result;
    __syncthreads();
    return value;
  }

  /// The value of the thread whose rank differs in the bits of `mask`, which is below kWarpSize.
  __device__ float exchange(float value, int mask) const { return __shfl_xor_sync(0xffffffffU, value, mask); }

  /// For a whole block only: memory that its threads share, and a barrier.
  template <class T>
  __device__ T& shared() const {
    __shared__ T memory;
    return memory;
  }
  __device__ void sync() const { __syncthreads(); }
};

template <class Body>
__global__ void __launch_bounds__(kBlockSize) each_kernel(std::int64_t count, const __grid_constant__ Body body) {
  const std::int64_t step = std::int64_t{gridDim.x} * kBlockSize;
  for (std::int64_t k = (std::int64_t{blockIdx.x} * kBlockSize) + threadIdx.x; k < count; k += step) body(k);
}

/// The body states in `kResidentBlocks` how many blocks a multiprocessor must have the registers for.
template <class Body>
__global__ void __launch_bounds__(kBlockSize, Body::kResidentBlocks) block_kernel(const __grid_constant__ Body body) {
  body(static_cast<int>(blockIdx.x), Group{static_cast<int>(threadIdx.x), kBlockSize});
}

template <class Body>
__global__ void __launch_bounds__(kBlockSize)
    group_kernel(std::int64_t count, int size, const __grid_constant__ Body body) {
  const int per_block = kBlockSize / size;
  const int thread = static_cast<int>(threadIdx.x);
  const std::int64_t step = std::int64_t{gridDim.x} * per_block;
  for (std::int64_t k = (std::int64_t{blockIdx.x} * per_block) + (thread / size); k < count; k += step) {
    body(k, Group{thread % size, size});
  }
}

inline unsigned blocks_for(std::int64_t count, int per_block) {
  return static_cast<unsigned>(std::min<std::int64_t>((count + per_block - 1) / per_block, std::int64_t{1} << 30));
}

/// Queues `body(k)` for each k below `count`, one thread each.
template <class Body>
void launch_each(const Queue& queue, std::int64_t count, const Body& body,
                 const std::source_location& where = std::source_location::current()) {
  if (count == 0) return;
  each_kernel<<<blocks_for(count, kBlockSize), kBlockSize, 0, static_cast<cudaStream_t>(queue.stream)>>>(count, body);
  check(cudaGetLastError(), where);
}

/// Queues `body(k, group)` for each k below `count`, with `size` threads each: kWarpSize or kBlockSize.
template <class Body>
void launch_groups(const Queue& queue, std::int64_t count, int size, const Body& body,
                   const std::source_location& where = std::source_location::current()) {
  if (count == 0) return;
  group_kernel<<<blocks_for(count, kBlockSize / size), kBlockSize, 0, static_cast<cudaStream_t>(queue.stream)>>>(
      count, size, body);
  check(cudaGetLastError(), where);
}

/// Queues `body(k, group)` with a block of its own for each k, which spares a body that is short of registers a loop.
template <class Body>
void launch_blocks(const Queue& queue, int count, const Body& body,
                   const std::source_location& where = std::source_location::current()) {
  if (count == 0) return;
  block_kernel<<<count, kBlockSize, 0, static_cast<cudaStream_t>(queue.stream)>>>(body);
  check(cudaGetLastError(), where);
}

}  // namespace ndops::cuda
