#include "cuda/kernels/special_function.h"

#include "cuda/kernels/launch.cuh"

namespace ndops::cuda {

template <class T>
void special_function(const Queue& queue, const special::Job<T>& job, std::int64_t count) {
  launch_each(queue, count, job);
}

template void special_function(const Queue&, const special::Job<float>&, std::int64_t);
template void special_function(const Queue&, const special::Job<double>&, std::int64_t);

}  // namespace ndops::cuda
