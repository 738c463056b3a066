#include "graph/stretch.h"

#include <unordered_map>

#include "array/array_access.h"
#include "array/unknown_values.h"
#include "graph/interpreter.h"
#include "graph/run_checks.h"
#include "ndops/ops/lists.h"

namespace ndops {
namespace {

class StretchPlanner {
 public:
  StretchPlanner(const Program& program, const Frame& frame, const PlanContext& context)
      : program_(program),
        frame_(frame),
        context_(context),
        expander_(context.device, {.merges_repeats = context.options.merge_repeats,
                                   .drops_dead_steps = context.options.drop_unused,
                                   .keeps_checks = true}) {}

  Stretch plan(std::size_t begin) {
    std::size_t end = begin;
    {
      const Tracer::Scope scope(&expander_);
      while (end < program_.nodes.size() && try_to_expand(end)) ++end;
    }
    std::vector<int> result_values;
    std::vector<std::pair<int, NDArray>> constants;
    Arrays results;
    for (const GraphNode& node : std::span(program_.nodes).subspan(begin, end - begin)) {
      for (int value = node.first_output; value < node.first_output + node.output_count; ++value) {
        if (program_.last_use[value] < static_cast<int>(end)) continue;
        if (const NDArray& array = known_.at(value); array.is_traced()) {
          result_values.push_back(value);
          results.push_back(array);
        } else {
          constants.emplace_back(value, detail::ArrayAccess::view(array, array.shape_info()));
        }
      }
    }
    std::erase_if(from_frame_, [&](int value) { return program_.last_use[value] >= static_cast<int>(end); });
    known_.clear();
    CallList list = expander_.finish(results);
    fuse_for_plan(list, sources_, context_);
    return {next_serial(),
            end,
            make_plan(list, sources_, program_.nodes, context_),
            std::move(inputs_),
            std::move(result_values),
            std::move(constants),
            std::move(from_frame_),
            rounds_.count};
  }

 private:
  NDArray operand(int value) {
    if (value == Program::kAbsent) return {};
    const auto [entry, is_new] = known_.try_emplace(value);
    if (!is_new) return entry->second;
    from_frame_.push_back(value);
    const NDArray& array = frame_.array(value);
    const Stability stability = frame_.stability(value);
    if (!array.defined() || is_list(array) || stability == Stability::kElements) return entry->second = array;
    const Program::Weight* const weight = program_.weight_at(value);
    sources_.push_back({array, stability == Stability::kBuffer, weight != nullptr ? weight->deferred : nullptr});
    if (stability == Stability::kLayout) inputs_.push_back(value);
    return entry->second = expander_.add_input(array);
  }

  bool try_to_expand(std::size_t position) {
    const GraphNode& node = program_.nodes[position];
    if (node.op->schema().uses_lists) return false;
    Arrays operands;
    for (const int input : node.inputs) operands.push_back(operand(input));
    if (std::ranges::any_of(operands, is_list)) return false;
    expander_.begin_part(static_cast<int>(position));
    const int64_t rounds_before = rounds_.count;
    Arrays results;
    try {
      results = call_node(program_, node, operands);
    } catch (const UnknownValues&) {
      results.clear();
    }
    if (results.empty() || std::ranges::any_of(results, is_list)) {
      expander_.abandon_part();
      rounds_.count = rounds_before;
      return false;
    }
    for (int k = 0; k < node.output_count; ++k) {
      const bool is_hidden = !context_.options.fold_constants && !results[k].is_traced();
      known_.emplace(node.first_output + k, is_hidden ? expander_.hide_values(results[k]) : std::move(results[k]));
    }
    return true;
  }

  const Program& program_;
  const Frame& frame_;
  const PlanContext& context_;
  Expander expander_;
  PlannedRounds rounds_;
  std::unordered_map<int, NDArray> known_;
  std::vector<int> from_frame_;
  std::vector<PlanSource> sources_;
  std::vector<int> inputs_;
};

}  // namespace

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> count{0};
  return ++count;
}

Stretch plan_stretch(const Program& program, std::size_t begin, const Frame& frame, const PlanContext& context) {
  return StretchPlanner(program, frame, context).plan(begin);
}

void Stretch::run(Frame& frame, Profiler* profiler) const {
  if (rounds > 0) begin_rounds(rounds);
  if (!plan.steps.empty() || !plan.results.empty()) {
    Arrays arrays;
    for (const int value : inputs) arrays.push_back(frame.array(value));
    arrays = plan.run(arrays, profiler);
    for (std::size_t k = 0; k < results.size(); ++k) {
      frame.set(results[k], std::move(arrays[k]),
                plan.results[k].is_view_of_weight ? Stability::kBuffer : Stability::kLayout);
    }
  }
  for (const auto& [value, array] : constants) frame.set(value, array, Stability::kElements);
  for (const int value : last_uses) frame.release(value);
}

}  // namespace ndops
