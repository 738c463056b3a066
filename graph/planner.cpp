#include "graph/arena_layout.h"
#include "graph/plan.h"
#include "graph/replay.h"
#include "graph/wanted_layouts.h"
#include "ops/execution.h"
#include "ops/fusion.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

int64_t stored_bytes(const ShapeInfo& info) {
  const auto [low, high] = info.reach();
  return std::min(high - low, info.size()) * size_of(info.dtype());
}

/// Lays a call list out in memory. Until `assign_memory`, the base of a place is a block.
class Planner {
 public:
  Planner(const CallList& list, std::span<const PlanSource> sources, const PlanContext& context)
      : list_(list), options_(context.options), plan_{context.device, {context.weight_results, context.device}} {
    places_.resize(list.slots.size());
    for (int slot = 0; slot < std::ssize(places_); ++slot) {
      const bool is_source = slot < list.input_count;
      const NDArray& array = is_source ? sources[slot].array : list.slots[slot].constant;
      if (!array.defined()) continue;
      if (is_source && !sources[slot].is_weight) {
        places_[slot] = add_block(array.shape_info(), Kind::kInput, plan_.input_count++);
      } else {
        const int value = plan_.weight_work.add_source(array, is_source, is_source ? sources[slot].deferred : nullptr);
        places_[slot] = add_block(array.shape_info(), Kind::kFixed, value);
      }
    }
  }

  Plan finish(std::span<const GraphNode> nodes) {
    const WantedLayouts wanted = wanted_layouts(list_, plan_.device);
    for (const CallList::Step& step : list_.steps) {
      node_ = &nodes[step.part];
      if (step.op->rules().view) {
        places_[step.first_output] = view_of(step, places_[step.inputs[0]]);
        continue;
      }
      std::vector<Place> inputs;
      for (const int slot : step.inputs) inputs.push_back(slot == CallList::kAbsent ? Place() : places_[slot]);
      const auto layout = wanted.find(step.first_output);
      std::ranges::copy(add_call(*step.op, step.args, std::move(inputs), step.specs,
                                 layout == wanted.end() ? nullptr : &layout->second),
                        places_.begin() + step.first_output);
    }
    for (const int slot : list_.results) {
      Block& block = blocks_[places_[slot].base];
      block.is_result = true;
      plan_.results.push_back({places_[slot], block.kind == Kind::kFixed && plan_.weight_work.is_source(block.number)});
    }
    if (options_.run_in_place) overwrite_dying_inputs();
    assign_memory();
    if (options_.replay_on_device) plan_.replay = Replay::of(plan_);
    return std::move(plan_);
  }

 private:
  enum class Kind : std::uint8_t {
    kInput,
    kFixed,  ///< A value of the weight work.
    kComputed,
  };
  struct Block {
    ShapeInfo layout;
    Kind kind;
    int number;  ///< Of the input or the fixed value; for a computed block, of the one whose memory it has.
    std::size_t last_step = 0;
    bool is_result = false;
    int fresh = -1;
    int64_t offset = 0;
  };

  Place add_block(const ShapeInfo& layout, Kind kind, int number) {
    blocks_.push_back({layout, kind, number, plan_.steps.size()});
    return {layout, static_cast<int>(blocks_.size()) - 1};
  }

  bool is_of_kind(const Place& place, Kind kind) const { return place.base >= 0 && blocks_[place.base].kind == kind; }

  Place in_weight_work(Place place) const {
    if (place.base >= 0) place.base = blocks_[place.base].number;
    return place;
  }

  /// Keeping a result mustn't take much more memory than what it is made from, or a mask would be kept for every
  /// length.
  bool is_worth_keeping(const DeclarableOp& op, std::span<const Place> inputs, std::span<const ArraySpec> specs) const {
    constexpr int64_t kAlwaysSmall = int64_t{1} << 16U;
    constexpr int64_t kMostGrowth = 4;
    if (!options_.keep_weight_results || op.rules().stateful) return false;
    int64_t read = 0;
    for (const Place& input : inputs) {
      if (input.base < 0) continue;
      if (!is_of_kind(input, Kind::kFixed)) return false;
      read = checked_add(read, stored_bytes(input.info));
    }
    int64_t written = 0;
    for (const ArraySpec& spec : specs) written = checked_add(written, ShapeInfo(spec.dtype, spec.shape).byte_size());
    return written <= kAlwaysSmall || written / kMostGrowth <= read;
  }

  /// A launch would copy a weight that the kernel can't take, on every run.
  void stage_once(const Kernel& kernel, Place& input) {
    if (!is_of_kind(input, Kind::kFixed)) return;
    const bool is_widened = is_half(input.info.dtype()) && !kernel.takes_halves;
    if (!is_widened && (kernel.strided_inputs || input.info.is_contiguous())) return;
    const ArraySpec spec{is_widened ? kFloat32 : input.info.dtype(), input.info.shape()};
    if (is_worth_keeping(find_op("dup"), {&input, 1}, {&spec, 1})) input = copy_of(input, spec);
  }

  std::vector<Place> add_call(const DeclarableOp& op, const Args& args, std::vector<Place> inputs,
                              std::span<const ArraySpec> specs, const ShapeInfo* layout = nullptr) {
    const Device device = op.rules().on_host ? Device{} : plan_.device;
    Step step{&op, node_, &kernel_of(op, device), args, std::move(inputs), {}};
    step.detours_to_host = device != plan_.device;
    const bool is_fixed = is_worth_keeping(op, step.inputs, specs);
    ArrayViews layouts;
    for (Place& input : step.inputs) {
      if (!is_fixed) stage_once(*step.kernel, input);
      layouts.push_back({nullptr, input.base >= 0 ? &input.info : nullptr});
    }
    for (const ArraySpec& spec : specs)
      step.outputs.push_back({layout != nullptr ? *layout : result_layout(op, spec, layouts)});
    return is_fixed ? add_to_weight_work(std::move(step)) : add_to_run(std::move(step));
  }

  std::vector<Place> add_to_weight_work(Step step) {
    std::vector<Place> outputs = step.outputs;
    for (Place& input : step.inputs) input = in_weight_work(input);
    int value = plan_.weight_work.add_step(std::move(step));
    for (Place& output : outputs) output = add_block(output.info, Kind::kFixed, value++);
    return outputs;
  }

  std::vector<Place> add_to_run(Step step) {
    for (const Place& input : step.inputs) {
      if (input.base >= 0) blocks_[input.base].last_step = plan_.steps.size();
    }
    for (Place& output : step.outputs)
      output = add_block(output.info, Kind::kComputed, static_cast<int>(blocks_.size()));
    const auto input = static_cast<std::size_t>(step.kernel->prepared_input);
    if (options_.prepare_weights && step.kernel->prepare && !step.detours_to_host && input < step.inputs.size() &&
        is_of_kind(step.inputs[input], Kind::kFixed)) {
      step.prepared = plan_.weight_work.prepare(step, in_weight_work(step.inputs[input]));
      if (const int value = plan_.weight_work.stand_in(step.prepared); value >= 0) {
        step.inputs[input] = add_block(step.inputs[input].info, Kind::kFixed, value);
      }
    }
    return plan_.steps.emplace_back(std::move(step)).outputs;
  }

  Place copy_of(const Place& place, const ArraySpec& spec) {
    return add_call(find_op("dup"), {}, {place}, {&spec, 1})[0];
  }

  Place view_of(const CallList::Step& step, const Place& source) {
    const std::optional<ViewLayout> layout = view_layout(*step.op, source.info, step.args);
    if (!layout) return view_of(step, copy_of(source, source.info.spec()));  // expanding has shown that C order works
    const int64_t moved = layout->info.size() == 0 ? 0 : layout->offset * size_of(layout->info.dtype());
    return {layout->info, source.base, source.offset + moved};
  }

  /// Whether an output of the step can have the memory of that input: it is the last to read it, and reads each
  /// element only to compute the one that replaces it.
  bool can_overwrite(std::size_t position, const Place& candidate, const ShapeInfo& output) const {
    const Step& step = plan_.steps[position];
    if (!is_of_kind(candidate, Kind::kComputed)) return false;
    const Block& block = blocks_[candidate.base];
    if (block.is_result || block.last_step != position || block.layout.byte_size() != output.byte_size()) return false;
    for (int k = 0; k < std::ssize(step.inputs); ++k) {
      const Place& input = step.inputs[k];
      if (input.base != candidate.base) continue;
      if (k >= step.kernel->in_place_inputs || input.offset != 0 || !(input.info == output)) return false;
    }
    return true;
  }

  void overwrite_dying_inputs() {
    for (std::size_t k = 0; k < plan_.steps.size(); ++k) {
      const Step& step = plan_.steps[k];
      if (step.kernel->in_place_inputs == 0 || (step.outputs.size() != 1 && !step.op->rules().elementwise)) continue;
      SmallVector<int, 4> taken;
      for (const Place& output : step.outputs) {
        const auto input = std::ranges::find_if(step.inputs, [&](const Place& place) {
          return std::ranges::count(taken, place.base) == 0 && can_overwrite(k, place, output.info);
        });
        if (input != step.inputs.end()) blocks_[output.base].number = blocks_[taken.emplace_back(input->base)].number;
      }
    }
    // The first block of a chain stands for all of it.
    for (const Block& block : blocks_) {
      if (block.kind != Kind::kComputed) continue;
      Block& first = blocks_[block.number];
      first.last_step = std::max(first.last_step, block.last_step);
      first.is_result = first.is_result || block.is_result;
    }
  }

  void assign_memory() {
    std::vector<SmallVector<const Block*, 2>> released_after(plan_.steps.size());
    ArenaLayout arena;
    for (std::size_t k = 0; k < plan_.steps.size(); ++k) {
      for (const Place& output : plan_.steps[k].outputs) {
        Block& block = blocks_[output.base];
        if (block.number != output.base) continue;
        if (block.is_result) {
          block.fresh = static_cast<int>(plan_.fresh.size());
          plan_.fresh.push_back(block.layout);
        } else {
          block.offset = arena.allocate(block.layout.byte_size());
          if (options_.reuse_memory) released_after[block.last_step].push_back(&block);
        }
      }
      for (const Block* const block : released_after[k]) arena.release(block->offset, block->layout.byte_size());
    }
    plan_.arena_bytes = arena.size();

    // The fresh arrays are counted from the end of the held ones, so those must all be known first.
    for_each_place([&](const Place& place) {
      if (is_of_kind(place, Kind::kFixed)) plan_.weight_work.hold(blocks_[place.base].number);
    });
    for_each_place([&](Place& place) { settle(place); });
  }

  template <class Visit>
  void for_each_place(const Visit& visit) {
    for (Step& step : plan_.steps) {
      std::ranges::for_each(step.inputs, visit);
      std::ranges::for_each(step.outputs, visit);
    }
    for (Plan::Result& result : plan_.results) visit(result.place);
  }

  void settle(Place& place) {
    if (place.base < 0) return;
    const Block& block = blocks_[place.base];
    if (block.kind == Kind::kInput) {
      place.base = block.number;
    } else if (block.kind == Kind::kFixed) {
      place.base = plan_.input_count + plan_.weight_work.hold(block.number);
    } else {
      const Block& first = blocks_[block.number];
      place.offset += first.offset;
      place.base = plan_.input_count + plan_.weight_work.held_count() +
                   (first.fresh >= 0 ? first.fresh : static_cast<int>(plan_.fresh.size()));
    }
  }

  const CallList& list_;
  const GraphOptions& options_;
  Plan plan_;
  const GraphNode* node_ = nullptr;
  std::vector<Place> places_;  // for each slot of the list
  std::vector<Block> blocks_;
};

}  // namespace

void fuse_for_plan(CallList& list, std::span<const PlanSource> sources, const PlanContext& context) {
  const GraphOptions& options = context.options;
  if (!options.drop_unused) return;  // the passes leave what they have replaced to be dropped as unused
  FusionOptions fusion{context.device, options.fuse_elementwise, options.fuse_layers, options.use_winograd, true};
  for (const PlanSource& source : sources) fusion.is_weight.push_back(source.is_weight && options.keep_weight_results);
  fuse(list, fusion);
}

Plan make_plan(const CallList& list, std::span<const PlanSource> sources, std::span<const GraphNode> nodes,
               const PlanContext& context) {
  return Planner(list, sources, context).finish(nodes);
}

}  // namespace ndops
