#include "graph/runner.h"

#include <mutex>

#include "array/stack_room.h"
#include "graph/control.h"
#include "graph/interpreter.h"
#include "ndops/ops/lists.h"

namespace ndops {
namespace {

/// Adds the layouts of the arrays that are used. They are the values from `first` on.
void add_layouts(CallKey& key, const Program& program, int first, ArraySpan arrays) {
  for (const NDArray& array : arrays) {
    if (!program.uses(first++)) continue;
    if (array.defined() && !is_list(array)) {
      key.add(array.shape_info().buffer());
    } else {
      key.add(int64_t{array.defined() ? -1 : -2});
    }
  }
}

/// A value for use outside a plan. Plans fetch the weights that they need themselves.
const NDArray& with_elements(const Program& program, const Frame& frame, int value) {
  const Program::Weight* const weight = program.weight_at(value);
  return weight != nullptr ? weight->checked() : frame.array(value);
}

/// Runs the subgraphs of one node by their own plans.
class PlannedSubgraphs final : public SubgraphRunner {
 public:
  PlannedSubgraphs(const Runner& runner, std::uint64_t after, std::span<const Stability> stabilities)
      : runner_(runner), after_(after), stabilities_(stabilities) {}

  Arrays run_subgraph(const Program& subgraph, ArraySpan inputs) override {
    CallKey key;
    key.add(static_cast<int64_t>(after_));
    key.add(&subgraph);
    return runner_.run(subgraph, key, inputs, stabilities_);
  }

 private:
  const Runner& runner_;
  std::uint64_t after_;
  std::span<const Stability> stabilities_;
};

}  // namespace

std::shared_ptr<const Stretch> PlanCache::find_or_plan(const CallKey& key, const Program& program, std::size_t begin,
                                                       const Frame& frame, Device device, const GraphOptions& options) {
  LruCache<const Stretch>& stretches = frame.is_of_subgraph() ? nested_ : outermost_;
  std::unique_lock lock(mutex_);
  if (std::shared_ptr<const Stretch> found = stretches.find(key)) return found;
  lock.unlock();  // other shapes needn't wait for this one
  const auto made =
      std::make_shared<const Stretch>(plan_stretch(program, begin, frame, {device, options, weight_results_}));
  lock.lock();
  stretches.insert(key, made, made->end - begin + 1);
  return stretches.find(key);  // another thread's, if that came first
}

std::shared_ptr<const Stretch> Runner::first_stretch(const Program& program, CallKey key, ArraySpan inputs) const {
  add_layouts(key, program, 0, inputs);
  return cache_.find_or_plan(key, program, 0, Frame(program, inputs, {}, options_), device_, options_);
}

Arrays Runner::run(const Program& program, CallKey key, ArraySpan inputs,
                   std::span<const Stability> stabilities) const {
  Frame frame(program, inputs, stabilities, options_);
  add_layouts(key, program, 0, inputs);
  for (std::size_t begin = 0;;) {
    const std::shared_ptr<const Stretch> stretch = cache_.find_or_plan(key, program, begin, frame, device_, options_);
    stretch->run(frame, profiler_);
    if (stretch->end == program.nodes.size()) break;

    const GraphNode& node = program.nodes[stretch->end];
    Arrays results = run_alone(program, node, frame, stretch->serial);
    key = {};
    key.add(static_cast<int64_t>(stretch->serial));
    key.add(int64_t{0});  // where a subgraph's key has its address
    add_layouts(key, program, node.first_output, results);
    for (const int input : node.inputs) {
      if (input != Program::kAbsent && program.last_use[input] == static_cast<int>(stretch->end)) frame.release(input);
    }
    for (int k = 0; k < node.output_count; ++k) {
      if (program.uses(node.first_output + k))
        frame.set(node.first_output + k, std::move(results[k]), Stability::kLayout);
    }
    begin = stretch->end + 1;
    if (begin == program.nodes.size()) break;
  }
  Arrays results;
  for (const int value : program.output_values)
    results.push_back(value == Program::kAbsent ? unneeded_output() : with_elements(program, frame, value));
  return results;
}

Arrays Runner::run_alone(const Program& program, const GraphNode& node, const Frame& frame, std::uint64_t after) const {
  Arrays operands;
  SmallVector<Stability, 16> stabilities;
  for (const int input : node.inputs) {
    operands.push_back(input == Program::kAbsent ? NDArray() : with_elements(program, frame, input));
    stabilities.push_back(operands.back().defined() ? frame.stability(input) : Stability::kLayout);
  }
  const bool is_loop = node.op == &while_op();
  if (!is_loop && node.op != &if_op()) {
    const Profiler::Span span(profiler_, node, node.op->getOpName());
    Arrays results = call_node(program, node, operands);
    span.finish();
    return results;
  }
  require_stack_room();
  if (is_loop) std::fill_n(stabilities.begin(), node.args[2].as_int(), Stability::kLayout);
  PlannedSubgraphs subgraphs(*this, after, std::span(stabilities).subspan(is_loop ? 0 : 1));
  return naming_node(node, [&] {
    return checked_outputs(program, node, (is_loop ? run_while : run_if)(node.args, operands, subgraphs));
  });
}

}  // namespace ndops
