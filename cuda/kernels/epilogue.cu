#include "cuda/kernels/epilogue.cuh"

namespace ndops::cuda {
namespace {

template <class T, int kCount>
struct Finish {
  NDOPS_DEVICE void operator()(int64_t position) const {
    const int64_t element = position * kCount;
    Pack<Compute<T>, kCount> total = {};
#pragma unroll 4
    for (int part = 0; part < parts; ++part) {
      const Pack<T, kCount> pack = load_pack<kCount>(sums + (part * job.rows * job.columns) + element);
#pragma unroll
      for (int lane = 0; lane < kCount; ++lane) {
        const auto term = convert<Compute<T>>(pack.values[lane]);
        total.values[lane] = part == 0 ? term : total.values[lane] + term;
      }
    }
    store_finished<T, kCount>(job, total, element, split_off(position, job.columns / kCount) * kCount);
  }

  FinishJob job;
  const T* sums;
  int parts;
};

}  // namespace

void finish(const Queue& queue, const FinishJob& job, const void* sums, int parts) {
  visit_floating_type(job.dtype, [&]<class T>() {
    constexpr int kCount = kPerVector<T>;
    const int64_t size = job.rows * job.columns;
    if (job.columns % kCount == 0 && is_vector_aligned(sums) && is_vector_aligned(job.out) &&
        is_vector_aligned(job.bias) && is_vector_aligned(job.residual)) {
      launch_each(queue, size / kCount, Finish<T, kCount>{job, static_cast<const T*>(sums), parts});
    } else {
      launch_each(queue, size, Finish<T, 1>{job, static_cast<const T*>(sums), parts});
    }
  });
}

}  // namespace ndops::cuda
