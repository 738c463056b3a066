#pragma once

#include "cpu/threshold.h"
#include "ops/factoriser.h"

namespace ndops::cpu {

/// Calls `body(begin, end)` on runs of a call's matrices that are short enough for their copies to stay in the cache.
template <class Body>
void for_each_run_of_matrices(const KernelCall& call, const Body& body) {
  constexpr int64_t kElementsPerRun = 4096;
  constexpr int64_t kCostOfACall = 512;
  const int64_t count = matrix_count(call);
  const int64_t elements = std::max<int64_t>(std::max(call.inputs[0].size(), call.outputs[0].size()) / count, 1);
  const int64_t run = std::max<int64_t>(kElementsPerRun / elements, 1);
  const auto work_through = [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += run) body(begin, std::min(begin + run, end));
  };
  // Threads gain less from sharing a factorisation than from having one each.
  if (2 * count > thread_count()) {
    parallel_for(count, grain_for(kCostOfACall + (16 * elements)), work_through);
  } else {
    work_through(0, count);
  }
}

}  // namespace ndops::cpu
