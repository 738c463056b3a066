#pragma once

#include "graph/profiler.h"
#include "graph/weight_work.h"
#include "ops/call_list.h"

namespace ndops {

class Replay;

/// A call list for one set of input layouts: kernel calls on fixed places in memory. Views have been worked out, so
/// they cost nothing. The bases of its places are the inputs, then what `weight_work` holds, then `fresh`, then the
/// arena. A plan is never changed by running it.
struct Plan {
  struct Result {
    Place place;
    bool is_view_of_weight = false;
  };

  /// The results may be views of the inputs, of weights, and of each other's memory.
  Arrays run(ArraySpan inputs, Profiler* profiler = nullptr) const;

  Device device;
  WeightWork weight_work;
  int input_count = 0;
  std::vector<ShapeInfo> fresh = {};  ///< The arrays that hold results, which every run allocates.
  int64_t arena_bytes = 0;
  std::vector<Step> steps = {};
  std::vector<Result> results = {};
  /// The one part that runs change, behind a lock of its own. Null if the plan is always launched kernel by kernel.
  std::shared_ptr<Replay> replay = nullptr;
};

/// One of a call list's inputs.
struct PlanSource {
  NDArray array;
  /// A weight is part of the plan. Of the others it takes only the layouts, and they are its inputs.
  bool is_weight = false;
  std::shared_ptr<const DeferredWeight> deferred = nullptr;
};

/// What the plans of one run are made with.
struct PlanContext {
  Device device;
  const GraphOptions& options;
  WeightResults& weight_results;
};

/// Runs the fusions that the options ask for.
void fuse_for_plan(CallList& list, std::span<const PlanSource> sources, const PlanContext& context);

/// The list's parts are positions in `nodes`, which must outlive every run of the plan.
Plan make_plan(const CallList& list, std::span<const PlanSource> sources, std::span<const GraphNode> nodes,
               const PlanContext& context);

}  // namespace ndops
