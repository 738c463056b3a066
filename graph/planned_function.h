#pragma once

#include "graph/plan.h"
#include "ops/expansion.h"
#include "ops/lru_cache.h"

namespace ndops {

/// Code made of ops that runs as one plan for each set of input layouts, or op by op if it reads elements. Unlike a
/// traced function it sees every shape, and can't be saved. Other arrays that it uses must never change.
/// Stateful ops run in the order of their calls, each as soon as it can. One thread at a time may call it.
class PlannedFunction {
 public:
  using Function = std::function<Arrays(ArraySpan)>;

  /// While one lives, the plans that its thread runs report to the profiler.
  class Profiling {
   public:
    explicit Profiling(Profiler& profiler);
    Profiling(const Profiling&) = delete;
    Profiling& operator=(const Profiling&) = delete;
    ~Profiling();

   private:
    Profiler* outer_;
  };

  PlannedFunction(const GraphOptions& options, bool narrows_products)
      : options_(options), narrows_products_(narrows_products) {}

  /// Calls with the same `variant` must be of the same function. Inputs may be undefined, and results may be views of
  /// anything.
  Arrays run(const Function& function, int64_t variant, ArraySpan inputs, Device device);

 private:
  static constexpr std::size_t kCachedPlans = 32;
  struct Entry {
    std::vector<GraphNode> nodes;  ///< Only for their ops, which errors name.
    std::optional<Plan> plan;
    int64_t rounds = 0;  ///< Of the loops that the plan has unrolled.
  };

  std::shared_ptr<const Entry> make_entry(const Function& function, ArraySpan inputs, Device device);

  GraphOptions options_;
  bool narrows_products_;
  WeightResults weight_results_;
  LruCache<const Entry> entries_{kCachedPlans};
};

}  // namespace ndops
