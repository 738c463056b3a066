#include "graph/planned_function.h"

#include <numeric>

#include "array/unknown_values.h"
#include "graph/interpreter.h"
#include "graph/run_checks.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

constinit thread_local Profiler* current_profiler = nullptr;

std::string layouts_of(const std::vector<Place>& places) {
  std::string all;
  for (const Place& place : places) {
    if (place.base < 0) continue;
    all += text(all.empty() ? "" : " ", place.info.spec());
    if (!place.info.is_contiguous()) all += text("/", place.info.strides());
  }
  return all;
}

/// A function has no nodes, so its steps are named by their arrays.
Arrays run_profiled(const Plan& plan, ArraySpan inputs, Profiler& profiler) {
  profiler.device = plan.device;
  Arrays results = plan.run(inputs, &profiler);
  StepTime* time = std::span(profiler.times).last(plan.steps.size()).data();
  for (const Step& step : plan.steps) (time++)->node = text(layouts_of(step.inputs), " -> ", layouts_of(step.outputs));
  return results;
}

/// Puts before each stateful step only the steps that it, or an earlier one, needs. What it starts elsewhere then goes
/// on beside as much of the rest as can be. The planner works out the last uses anew.
void hasten_stateful_steps(CallList& list) {
  const std::size_t count = list.steps.size();
  // For each slot and each step, the first stateful step that needs it.
  std::vector<std::size_t> slot_due(list.slots.size(), count);
  std::vector<std::size_t> due(count, count);
  for (std::size_t k = count; k-- > 0;) {
    const CallList::Step& step = list.steps[k];
    if (step.op->rules().stateful) due[k] = k;
    for (std::size_t out = 0; out < step.specs.size(); ++out)
      due[k] = std::min(due[k], slot_due[step.first_output + out]);
    for (const int slot : step.inputs) {
      if (slot != CallList::kAbsent) slot_due[slot] = std::min(slot_due[slot], due[k]);
    }
  }
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t k) { return due[k]; });
  std::vector<CallList::Step> steps;
  steps.reserve(count);
  for (const std::size_t k : order) steps.push_back(std::move(list.steps[k]));
  list.steps = std::move(steps);
}

}  // namespace

PlannedFunction::Profiling::Profiling(Profiler& profiler) : outer_(std::exchange(current_profiler, &profiler)) {}
PlannedFunction::Profiling::~Profiling() { current_profiler = outer_; }

std::shared_ptr<const PlannedFunction::Entry> PlannedFunction::make_entry(const Function& function, ArraySpan inputs,
                                                                          Device device) {
  const auto entry = std::make_shared<Entry>();
  Expander expander(device, {options_.merge_repeats, true, narrows_products_});
  Arrays traced;
  std::vector<PlanSource> sources;
  for (const NDArray& input : inputs) traced.push_back(expander.add_input(sources.emplace_back(input).array));
  CallList list;
  try {
    const Tracer::Scope scope(&expander);
    PlannedRounds rounds;  // NOLINT(misc-const-correctness): loops count in it
    list = expander.finish(function(traced));
    entry->rounds = rounds.count;
  } catch (const UnknownValues&) {
    return entry;
  }
  const PlanContext context{device, options_, weight_results_};
  fuse_for_plan(list, sources, context);
  hasten_stateful_steps(list);
  for (CallList::Step& step : list.steps) {
    if (entry->nodes.empty() || entry->nodes.back().op != step.part_of) entry->nodes.push_back({step.part_of, {}, {}});
    step.part = static_cast<int>(entry->nodes.size()) - 1;
  }
  entry->plan.emplace(make_plan(list, sources, entry->nodes, context));
  return entry;
}

Arrays PlannedFunction::run(const Function& function, int64_t variant, ArraySpan inputs, Device device) {
  require(Tracer::current() == nullptr, "this can't be done inside a trace");
  const ControlledRun run;
  const DeviceScope scope(device);
  const NanCheck check(options_.check_nan);
  if (options_.check_nan) return function(inputs);
  CallKey key;
  key.add(variant);
  key.add(device);
  key.add(static_cast<int64_t>(detail::kernel_generation()));
  Arrays defined;
  for (const NDArray& input : inputs) {
    key.add(input.defined() ? defined.emplace_back(input).shape_info().buffer() : IntSpan());
  }
  std::shared_ptr<const Entry> entry = entries_.find(key);
  if (!entry) entries_.insert(key, entry = make_entry(function, inputs, device));
  if (!entry->plan) return function(inputs);
  if (entry->rounds > 0) begin_rounds(entry->rounds);
  return current_profiler != nullptr ? run_profiled(*entry->plan, defined, *current_profiler)
                                     : entry->plan->run(defined);
}

}  // namespace ndops
