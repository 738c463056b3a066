#include "graph/arena_layout.h"
#include "graph/plan.h"
#include "ops/call_list.h"
#include "ops/execution.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

/// Lays a call list out in memory. Until `assign_memory`, each kernel result is a block with a base of its own.
class Planner {
 public:
  Planner(const Program& program, ArraySpan inputs, Device device, PreparedWeights& prepared)
      : prepared_(prepared), weight_count_(static_cast<int>(program.weights.size())) {
    Arrays sources(inputs);
    sources.append(program.weights);
    list_ = expand(sources, device, [&](ArraySpan traced) { return program.interpret(traced); });
    plan_.device = device;
    plan_.input_count = static_cast<int>(inputs.size());
    places_.resize(list_.slots.size());
    for (int slot = 0; slot < std::ssize(places_); ++slot) {
      const NDArray& array = slot < list_.input_count ? sources[slot] : list_.slots[slot].constant;
      if (!array.defined()) continue;
      places_[slot] = {array.shape_info(), first_block_++};
      if (slot >= plan_.input_count) plan_.held.push_back(array);
    }
  }

  Plan finish() {
    for (const CallList::Step& step : list_.steps) {
      if (step.op->rules().view) {
        places_[step.first_output] = view_of(step, places_[step.inputs[0]]);
        continue;
      }
      std::vector<Plan::Place> inputs;
      for (const int slot : step.inputs) inputs.push_back(slot == CallList::kAbsent ? Plan::Place() : places_[slot]);
      Plan::Step& call = add_call(*step.op, step.args, std::move(inputs), step.specs);
      call.part_of = step.part_of;
      std::copy(call.outputs.begin(), call.outputs.end(), places_.begin() + step.first_output);
    }
    for (const int slot : list_.results) claim_as_output(places_[slot]);
    assign_memory();
    return std::move(plan_);
  }

 private:
  struct Block {
    int64_t bytes = 0;
    std::size_t last_step = 0;
    int output = -1;
    int64_t offset = 0;
  };

  Block* block_of(const Plan::Place& place) {
    return place.base >= first_block_ ? &blocks_[place.base - first_block_] : nullptr;
  }

  Plan::Step& add_call(const DeclarableOp& op, const Args& args, std::vector<Plan::Place> inputs,
                       std::span<const ArraySpec> specs) {
    const Device device = op.rules().on_host ? Device{} : plan_.device;
    Plan::Step step{&op, &op, &kernel_of(op, device), args, std::move(inputs), {}, nullptr};
    ArrayViews layouts;
    for (const Plan::Place& input : step.inputs) {
      layouts.push_back({nullptr, input.base >= 0 ? &input.info : nullptr});
      if (Block* const block = block_of(input)) block->last_step = plan_.steps.size();
    }
    for (const ArraySpec& spec : specs) {
      step.outputs.push_back({result_layout(op, spec, layouts), first_block_ + static_cast<int>(blocks_.size())});
      blocks_.push_back({step.outputs.back().info.byte_size(), plan_.steps.size()});
    }
    step.detours_to_host = device != plan_.device;
    if (!step.detours_to_host) step.prepared = prepared_weight_for(step);
    return plan_.steps.emplace_back(std::move(step));
  }

  std::shared_ptr<PreparedWeight> prepared_weight_for(const Plan::Step& step) {
    const int input = step.kernel->prepared_input;
    if (!step.kernel->prepare || input < 0 || input >= std::ssize(step.inputs)) return nullptr;
    const Plan::Place& place = step.inputs[input];
    if (place.base < plan_.input_count || place.base >= plan_.input_count + weight_count_) return nullptr;
    CallKey key;
    key.add(step.kernel);
    key.add(plan_.device);
    key.add(IntSpan{place.base, place.offset});
    key.add(place.info.buffer());
    key.add(step.args);
    return prepared_.share(key);
  }

  Plan::Place copy_of(const Plan::Place& place) {
    const ArraySpec spec = place.info.spec();
    return add_call(find_op("dup"), {}, {place}, {&spec, 1}).outputs[0];
  }

  Plan::Place view_of(const CallList::Step& step, const Plan::Place& source) {
    const std::optional<ViewLayout> layout = view_layout(*step.op, source.info, step.args);
    if (!layout) return view_of(step, copy_of(source));  // expanding has shown that C order works
    const int64_t moved = layout->info.size() == 0 ? 0 : layout->offset * size_of(layout->info.dtype());
    return {layout->info, source.base, source.offset + moved};
  }

  /// A result that is all of a block, in C order, is computed straight into its output array; any other is copied.
  void claim_as_output(const Plan::Place& result) {
    const Block* const block = block_of(result);
    const bool is_usable =
        block != nullptr && block->output < 0 && result.info.is_contiguous() && result.info.byte_size() == block->bytes;
    block_of(is_usable ? result : copy_of(result))->output = static_cast<int>(plan_.fresh.size());
    plan_.fresh.emplace_back(result.info.dtype(), result.info.shape());
  }

  void assign_memory() {
    std::vector<std::vector<const Block*>> released_after(plan_.steps.size());
    ArenaLayout arena;
    for (std::size_t k = 0; k < plan_.steps.size(); ++k) {
      for (const Plan::Place& output : plan_.steps[k].outputs) {
        Block& block = *block_of(output);
        if (block.output >= 0) continue;
        block.offset = arena.allocate(block.bytes);
        released_after[block.last_step].push_back(&block);
      }
      for (const Block* const block : released_after[k]) arena.release(block->offset, block->bytes);
    }
    plan_.arena_bytes = arena.size();

    const auto settle = [&](Plan::Place& place) {
      const Block* const block = block_of(place);
      if (block == nullptr) return;
      place.offset += block->offset;
      place.base = first_block_ + (block->output >= 0 ? block->output : static_cast<int>(plan_.fresh.size()));
    };
    for (Plan::Step& step : plan_.steps) {
      std::for_each(step.inputs.begin(), step.inputs.end(), settle);
      std::for_each(step.outputs.begin(), step.outputs.end(), settle);
    }
  }

  PreparedWeights& prepared_;
  int weight_count_;
  int first_block_ = 0;
  CallList list_;
  Plan plan_;
  std::vector<Plan::Place> places_;  // for each slot of the list
  std::vector<Block> blocks_;
};

}  // namespace

Plan make_plan(const Program& program, ArraySpan inputs, Device device, PreparedWeights& prepared) {
  return Planner(program, inputs, device, prepared).finish();
}

}  // namespace ndops
