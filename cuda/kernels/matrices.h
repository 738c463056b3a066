#pragma once

#include "cuda/kernels/queue.h"
#include "ops/matrix_jobs.h"

namespace ndops::cuda {

/// Queues one of the jobs of ops/matrix_jobs.h, with a thread for each (matrix, row, column).
template <class Job>
void for_each_element(const Queue& queue, std::int64_t count, std::int64_t rows, std::int64_t columns, const Job& job);

}  // namespace ndops::cuda
