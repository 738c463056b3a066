#pragma once

#include "cuda/kernels/queue.h"
#include "ops/variates.h"

namespace ndops::cuda {

void variates(const Queue& queue, const int64_t* key, Law law, Parameter a, Parameter b, double* out, int64_t count);

}  // namespace ndops::cuda
