#pragma once

#include "graph/stretch.h"
#include "ops/lru_cache.h"

namespace ndops {

/// The stretches that a graph's runs have planned, and what those share. It is safe to use from any thread.
class PlanCache {
 public:
  /// There is room for this many plans of the whole graph.
  static constexpr std::size_t kWholePlans = 32;

  explicit PlanCache(const Program& program)
      : outermost_(kWholePlans * (program.nodes.size() + 1)), nested_(kWholePlans * (program.total_nodes + 1)) {}

  std::shared_ptr<const Stretch> find_or_plan(const CallKey& key, const Program& program, std::size_t begin,
                                              const Frame& frame, Device device, const GraphOptions& options);

 private:
  WeightResults weight_results_;
  ForkSafeMutex mutex_;
  // Apart, or a long loop whose shapes grow would push out the plans around it, and their packed weights.
  LruCache<const Stretch> outermost_;
  LruCache<const Stretch> nested_;
};

/// One run of a program: planned stretches, and between them the nodes that need data, which run on their own.
///
/// A stretch is cached under the serial number of the one before it and the layouts that the node between them gave,
/// since those two settle everything that it was planned for.
class Runner {
 public:
  Runner(PlanCache& cache, const GraphOptions& options, Device device, Profiler* profiler = nullptr)
      : cache_(cache), options_(options), device_(device), profiler_(profiler) {}

  /// `key` must settle everything but the inputs' layouts. The results may be views of anything.
  Arrays run(const Program& program, CallKey key, ArraySpan inputs, std::span<const Stability> stabilities = {}) const;
  std::shared_ptr<const Stretch> first_stretch(const Program& program, CallKey key, ArraySpan inputs) const;

 private:
  Arrays run_alone(const Program& program, const GraphNode& node, const Frame& frame, std::uint64_t after) const;

  PlanCache& cache_;
  const GraphOptions& options_;
  Device device_;
  Profiler* profiler_;
};

}  // namespace ndops
