#include "ndops/train/profile.h"

#include "graph/planned_function.h"

namespace ndops {

std::vector<StepTime> profile_training(const std::function<void()>& work) {
  Profiler profiler;
  const PlannedFunction::Profiling profiling(profiler);
  work();
  return std::move(profiler.times);
}

}  // namespace ndops
