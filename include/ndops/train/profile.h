#pragma once

#include "ndops/graph/graph.h"

namespace NDOPS_API ndops {

/// Calls `work`, and says how long each kernel took in the steps and evaluations that Trainers ran on this thread
/// meanwhile. It waits for each kernel. `node` gives the types and shapes of the kernel's arrays, with their strides
/// unless they are in C order. A model that trains op by op gives nothing.
///
///     const std::vector<StepTime> times = profile_training([&] { trainer.step(batch); });
std::vector<StepTime> profile_training(const std::function<void()>& work);

}  // namespace ndops
