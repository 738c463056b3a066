#include "bindings/c/graphs.h"

using namespace ndops;
using namespace ndops::c;

struct ndops_profile : Handle<Tag::kProfile> {  // NOLINT(readability-identifier-naming)
  explicit ndops_profile(std::vector<StepTime> times) : source(std::move(times)) {
    for (const StepTime& step : source) {
      steps.push_back({step.node.c_str(), step.op.c_str(), step.kernel.c_str(), step.start, step.seconds});
    }
    addresses = addresses_of(steps);
  }

  std::vector<StepTime> source;
  std::vector<ndops_step_time> steps;
  std::vector<const ndops_step_time*> addresses;
};

namespace {

constinit thread_local ndops_plan_summary last_summary{};

ndops_status summarise(PlanSummary (Graph::*make)(ArraySpan) const, const ndops_graph* handle, const ndops_list* inputs,
                       const ndops_plan_summary** summary) {
  return guarded([&] {
    const ndops_plan_summary*& out = given(summary, "summary");
    const Graph& graph = graph_of(handle);
    NamedArrays named = named_inputs(graph, inputs);
    Arrays ordered;
    for (const ValueInfo& input : graph.inputs()) {
      const auto entry = named.extract(input.name);
      ordered.push_back(entry.empty() ? NDArray() : entry.mapped());
    }
    if (!named.empty()) fail_with(ErrorCode::kNotFound, "the graph has no input '", named.begin()->first, "'");
    const PlanSummary plan = (graph.*make)(ordered);
    last_summary = {plan.kernel_calls, plan.arena_bytes, plan.prepared_weights, plan.weight_calls,
                    plan.is_complete ? 1 : 0};
    out = &last_summary;
  });
}

}  // namespace

ndops_status ndops_graph_prepare(const ndops_graph* graph, const ndops_list* inputs,
                                 const ndops_plan_summary** summary) {
  return summarise(&Graph::prepare, graph, inputs, summary);
}

ndops_status ndops_graph_plan(const ndops_graph* graph, const ndops_list* inputs, const ndops_plan_summary** summary) {
  return summarise(&Graph::plan, graph, inputs, summary);
}

ndops_status ndops_graph_profile(const ndops_graph* graph, const ndops_list* inputs, const char* const* output_names,
                                 size_t output_count, ndops_profile** result) {
  return guarded([&] {
    ndops_profile*& out = given(result, "result");
    const Graph& runnable = graph_of(graph);
    out = new ndops_profile(
        runnable.profile(named_inputs(runnable, inputs), names_of(output_names, output_count, "output_names")));
  });
}

ndops_status ndops_profile_steps(const ndops_profile* profile, const ndops_step_time* const** steps, size_t* count) {
  return guarded([&] { show(checked(profile, "profile").addresses, steps, count, "steps"); });
}

void ndops_profile_release(ndops_profile* profile) { release(profile); }
