#pragma once

#include <chrono>

#include "graph/program.h"

namespace ndops {

/// Collects how long each step of one run takes.
class Profiler {
 public:
  using Clock = std::chrono::steady_clock;

  /// One step. It does nothing without a profiler.
  class Span {
   public:
    Span(Profiler* profiler, const GraphNode& node, const std::string& kernel)
        : profiler_(profiler),
          node_(node),
          kernel_(kernel),
          start_(profiler != nullptr ? Clock::now() : Clock::time_point()) {}
    void finish() const {
      if (profiler_ == nullptr) return;
      if (!profiler_->device.is_cpu()) synchronize(profiler_->device);
      using Seconds = std::chrono::duration<double>;
      const Seconds length = Clock::now() - start_;
      profiler_->times.push_back({label_of(node_), node_.op->getOpName(), kernel_,
                                  Seconds(start_ - profiler_->start).count(), length.count()});
    }

   private:
    Profiler* profiler_;
    const GraphNode& node_;
    const std::string& kernel_;
    Clock::time_point start_;
  };

  Device device;
  Clock::time_point start = Clock::now();
  std::vector<StepTime> times;
};

}  // namespace ndops
