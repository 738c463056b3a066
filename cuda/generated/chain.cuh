#pragma once

// The part of a generated kernel that is the same for every program. The generated part, a Chain, has
//
//   Index, kOperands, kRank   the type of an offset, and the counts of operands and axes
//   kWalkedRank               the axes, innermost first, that a walk covers; a reduction keeps the others
//   kLanes, kLaneAxis         the elements of an item, and the axis that they lie along
//   kUnroll                   the items that a thread loads before it computes any
//   load, compute, store      an item's inputs, from these its outputs, and their way to memory

#include "cuda/generated/job.h"
#include "ops/functors.h"

namespace ndops::cuda::generated {

// ---- Elements

template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Lanes {
  T of[kCount];
};

template <Access kAccess, class T, int kCount, class Index>
__device__ Lanes<T, kCount> read(const void* data, Index offset, Index stride) {
  const T* const first = static_cast<const T*>(data) + (kAccess == Access::kNumber ? 0 : offset);
  if constexpr (kAccess == Access::kVector) {
    return *reinterpret_cast<const Lanes<T, kCount>*>(first);
  } else {
    Lanes<T, kCount> lanes;
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) lanes.of[lane] = first[kAccess == Access::kStrided ? lane * stride : 0];
    return lanes;
  }
}

template <class T, int kCount, class Index>
__device__ void write(void* data, Index offset, const Lanes<T, kCount>& lanes) {
  *reinterpret_cast<Lanes<T, kCount>*>(static_cast<T*>(data) + offset) = lanes;
}

/// `convert`, but with the card's own rounding to bfloat16: a chain rounds so often that it would wait for the other.
template <class To, class From>
__device__ To rounded(From value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<To, BFloat16> && std::is_same_v<From, float>) {
    std::uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(value), "f"(0.0F));
    BFloat16 result;
    result.bits = static_cast<std::uint16_t>(pair >> 16U);
    return result;
  }
#endif
  return convert<To>(value);
}

/// A copy of a slow functor for each lane would take long to compile, and gain nothing.
template <class F, class... T>
__noinline__ __device__ auto apply_out_of_line(T... operands) {
  return F::apply(operands...);
}

/// Computes in the type T.
template <class F, class T, class... Operands>
__device__ auto apply(Operands... operands) {
  if constexpr (kIsSlow<F>) {
    return apply_out_of_line<F>(convert<T>(operands)...);
  } else {
    return F::apply(convert<T>(operands)...);
  }
}

// ---- Positions

template <class Index, int kOperands, int kRank>
struct Job {
  using Count = typename std::make_unsigned<Index>::type;
  struct Axis {
    Divisor<Count> extent;  ///< In items.
    Index strides[kOperands];
  };
  struct Offsets {
    Index of[kOperands];
  };

  void* data[kOperands];
  Work<Count> work;
  Axis axes[kRank];
};

/// Returns position % divisor, and leaves position / divisor.
template <class Count>
__device__ Count split_off(Count& position, const Divisor<Count>& divisor) {
  Count rest = position;
  if constexpr (sizeof(Count) == 4) {
    rest += __umulhi(position, divisor.multiplier);
  } else {
    rest += __umul64hi(position, divisor.multiplier);
  }
  rest >>= divisor.shift;
  const Count index = position - (rest * divisor.value);
  position = rest;
  return index;
}

template <class Job>
__device__ void advance(const Job& job, int axis, typename Job::Count index, typename Job::Offsets& offsets) {
#pragma unroll
  for (int k = 0; k < static_cast<int>(sizeof(offsets) / sizeof(index)); ++k) {
    offsets.of[k] += index * job.axes[axis].strides[k];
  }
}

/// Adds the offsets of a position among the axes from kFirst up to kEnd.
template <class Chain, int kFirst, int kEnd, class Job>
__device__ auto locate(const Job& job, typename Job::Count position, typename Job::Offsets offsets) {
#pragma unroll
  for (int axis = kFirst; axis < kEnd; ++axis) {
    const auto index = axis + 1 < kEnd ? split_off(position, job.axes[axis].extent) : position;
    advance(job, axis, axis == Chain::kLaneAxis ? index * Chain::kLanes : index, offsets);
  }
  return offsets;
}

/// Calls `use(offsets, inputs, counts)` for one thread's share of a walk. Past the end it repeats an item, with
/// `counts` false, so that no load has to wait for a branch.
template <class Chain, class Job, class Use>
__device__ void walk(const Job& job, const typename Job::Offsets& start, typename Job::Count thread, const Use& use) {
  const auto& work = job.work;
#pragma unroll 1
  for (auto first = thread; first < work.items; first += Chain::kUnroll * work.step) {
    typename Job::Offsets offsets[Chain::kUnroll];
    typename Chain::template Inputs<Chain::kLanes> inputs[Chain::kUnroll];
#pragma unroll
    for (int k = 0; k < Chain::kUnroll; ++k) {
      const auto item = first + (k * work.step);
      offsets[k] = locate<Chain, 0, Chain::kWalkedRank>(job, item < work.items ? item : first, start);
      inputs[k] = Chain::template load<Chain::kLanes>(job, offsets[k]);
    }
#pragma unroll
    for (int k = 0; k < Chain::kUnroll; ++k) use(offsets[k], inputs[k], first + (k * work.step) < work.items);
  }
  if constexpr (Chain::kWalkedRank == 1 && Chain::kLaneAxis == 0 && Chain::kLanes > 1) {
#pragma unroll 1
    for (auto k = thread; k < work.tail; k += work.step) {
      auto offsets = start;
      advance(job, 0, (work.items * Chain::kLanes) + k, offsets);
      use(offsets, Chain::template load<1>(job, offsets), true);
    }
  }
}

// ---- The kernels

template <class Chain, class Job>
__device__ void map(const Job& job) {
  const auto thread = (static_cast<typename Job::Count>(blockIdx.x) * kBlockSize) + threadIdx.x;
  walk<Chain>(job, {}, thread, [&](const auto& offsets, const auto& inputs, bool counts) {
    if (counts) Chain::store(job, offsets, Chain::compute(inputs));
  });
}

/// What leaves every value as it is when F combines them.
template <class F, class T>
__device__ T neutral() {
  if constexpr (std::is_same_v<F, functors::Add> || std::is_same_v<F, functors::Multiply>) {
    return std::is_same_v<F, functors::Add> ? 0 : 1;
  } else {
    const auto infinity = detail::same_bits<float>(0x7f800000U);  // which saturates an integer
    return convert<T>(std::is_same_v<F, functors::Minimum> ? infinity : -infinity);
  }
}

template <class F, class T, int kMost, class Value, int kCount>
__device__ void accumulate(T (&totals)[kMost], const Lanes<Value, kCount>& terms, bool counts) {
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) {
    const T term = convert<T>(terms.of[lane]);
    totals[lane] = F::apply(totals[lane], counts ? term : neutral<F, T>());
  }
}

/// Gives the first thread of each group the total of them all. Every thread of the block must call it.
template <class F, class T>
__device__ T total_of_group(T total, unsigned size) {
  for (unsigned distance = 1; distance < size && distance < kWarpSize; distance *= 2) {
    total = F::apply(total, __shfl_xor_sync(0xffffffffU, total, distance));
  }
  if (size <= kWarpSize) return total;
  __shared__ T of_warp[kBlockSize / kWarpSize];
  const unsigned warp = threadIdx.x / kWarpSize;
  if (threadIdx.x % kWarpSize == 0) of_warp[warp] = total;
  __syncthreads();
  if ((threadIdx.x & (size - 1)) != 0) return total;
  for (unsigned k = 1; k < size / kWarpSize; ++k) total = F::apply(total, of_warp[warp + k]);
  return total;
}

/// The output is the last operand. If the lanes lie along a kept axis, each has an output, and a group is one thread.
template <class Chain, class F, class Out, class Job>
__device__ void map_reduce(const Job& job) {
  using Count = typename Job::Count;
  using T = Compute<Out>;
  constexpr int kOutputs = Chain::kLaneAxis == 0 ? 1 : Chain::kLanes;
  constexpr int kOut = Chain::kOperands - 1;
  const auto& work = job.work;
  const unsigned size = 1U << work.group_shift;
  const unsigned rank = threadIdx.x & (size - 1);
  Count part = (static_cast<Count>(blockIdx.x) * (kBlockSize >> work.group_shift)) + (threadIdx.x >> work.group_shift);
  const Count position = split_off(part, work.walks);
  const auto start = locate<Chain, Chain::kWalkedRank, Chain::kRank>(job, position, {});

  T totals[Chain::kLanes];
#pragma unroll
  for (int lane = 0; lane < Chain::kLanes; ++lane) totals[lane] = neutral<F, T>();
  if (part < work.parts) {
    walk<Chain>(job, start, (part * size) + rank, [&](const auto& /*offsets*/, const auto& inputs, bool counts) {
      accumulate<F>(totals, Chain::compute(inputs).out0, counts);
    });
  }
  if constexpr (Chain::kLaneAxis == 0) {
#pragma unroll
    for (int lane = 1; lane < Chain::kLanes; ++lane) totals[0] = F::apply(totals[0], totals[lane]);
    totals[0] = total_of_group<F>(totals[0], size);
  }
  if (part >= work.parts || rank != 0) return;

#pragma unroll
  for (int lane = 0; lane < kOutputs; ++lane) {
    if (work.parts > 1) {
      static_cast<T*>(work.partial)[(((position * kOutputs) + lane) * work.parts) + part] = totals[lane];
    } else {
      if constexpr (std::is_floating_point_v<T>) totals[lane] /= static_cast<T>(work.mean_of);
      static_cast<Out*>(job.data[kOut])[start.of[kOut] + (lane * job.axes[Chain::kLaneAxis].strides[kOut])] =
          rounded<Out>(totals[lane]);
    }
  }
}

}  // namespace ndops::cuda::generated
