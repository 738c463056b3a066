#pragma once

#include "cuda/kernels/queue.h"
#include "ops/special_function.h"

namespace ndops::cuda {

/// For float and double.
template <class T>
void special_function(const Queue& queue, const special::Job<T>& job, std::int64_t count);

}  // namespace ndops::cuda
