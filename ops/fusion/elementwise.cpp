#include "ops/fusion/elementwise.h"

#include <numeric>

#include "ndops/ops/registry.h"
#include "ops/fusion/chains.h"
#include "ops/map_program.h"
#include "ops/op_rules.h"
#include "ops/tidying.h"

namespace ndops {
namespace {

using chains::Chain;
using chains::kNoStep;
using chains::Role;

/// An accelerator compiles each distinct program, which an eager op on a smaller array would hardly ever earn back.
constexpr int64_t kSmallestEagerOnAccelerator = int64_t{1} << 18U;

/// Without its operands. Nothing for a step that no instruction stands for.
std::optional<MapProgram::Instruction> instruction_for(const CallList::Step& step) {
#define NDOPS_OP_OF(Name) &find_op(functors::Name::kOp),
  static const std::array functor_ops = {NDOPS_FOR_EACH_FUNCTOR(NDOPS_OP_OF)};
#undef NDOPS_OP_OF
  if (!step.op->rules().elementwise) return std::nullopt;
  MapProgram::Instruction instruction{.dtype = step.specs[0].dtype};
  if (const auto* const found = std::ranges::find(functor_ops, step.op); found != functor_ops.end()) {
    instruction.functor = static_cast<Functor>(found - functor_ops.begin());
  } else if (step.op->getOpName() == "blend") {
    instruction.kind = MapProgram::Kind::kBlend;
  } else if (step.op->getOpName() == "cast") {
    instruction.kind = MapProgram::Kind::kCast;
  } else {
    return std::nullopt;
  }
  return instruction;
}

std::vector<Role> roles_in(const CallList& list, const FusionOptions& options) {
  const int64_t smallest = options.is_for_plan || options.device.is_cpu() ? 1 : kSmallestEagerOnAccelerator;
  const bool reduces = fused_map_reduce_op().rules().kernel(options.device.kind) != nullptr;
  std::vector<bool> is_kept = options.is_weight;
  is_kept.resize(list.slots.size(), false);
  const auto is_kept_or_constant = [&](int slot) {
    return slot == CallList::kAbsent || is_kept[slot] || list.slots[slot].constant.defined();
  };
  std::vector<Role> roles;
  for (const CallList::Step& step : list.steps) {
    Role& role = roles.emplace_back(Role::kOther);
    if (options.is_for_plan && !step.op->rules().stateful && std::ranges::all_of(step.inputs, is_kept_or_constant)) {
      std::fill_n(is_kept.begin() + step.first_output, step.specs.size(), true);
    } else if (instruction_for(step)) {
      if (element_count(step.specs[0].shape) >= smallest) role = Role::kMap;
    } else if (reduces && step.op->getOpName() == "reduce") {
      role = Role::kReduce;
    }
  }
  return roles;
}

/// Puts a chain's step in the place of its last one, and empties the others.
class Rewriter {
 public:
  Rewriter(CallList& list, Device device)
      : list_(list), device_(device), makers_(chains::makers_of(list)), renamed_(list.slots.size()) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
  }

  void replace(const Chain& chain) {
    const CallList::Step& last = list_.steps[chain.reduction != kNoStep ? chain.reduction : chain.steps.back()];
    CallList::Step fused{&fused_map_op(), last.part_of, {}, inputs_of(chain), 0, {}, {}, last.part};
    MapProgram program = program_of(chain, fused.inputs);
    for (const int slot : chain.outputs) fused.specs.push_back(list_.slots[slot].spec);
    skip_broadcasts(fused.inputs, fused.specs[0].shape);
    if (chain.reduction != kNoStep) {
      Dims& shape = fused.specs[0].shape;
      const Dims axes = normalize_axes(last.args[1].as_ints(), static_cast<int>(shape.size()));
      for (std::size_t k = axes.size(); k-- > 0;) shape.erase_at(axes[k]);
      program.reduction = {static_cast<ReduceMode>(last.args[0].as_int()), axes};
      fused.op = &fused_map_reduce_op();
    }
    fused.args = program.to_args();
    if (!is_accepted(fused)) {
      Chain without_reduction = chain;
      without_reduction.reduction = kNoStep;
      if (chain.reduction != kNoStep && chain.steps.size() > 1) replace(without_reduction);
      return;
    }

    fused.first_output = static_cast<int>(list_.slots.size());
    for (const ArraySpec& spec : fused.specs) list_.slots.push_back({spec, {}});
    for (int k = 0; k < std::ssize(chain.outputs); ++k) renamed_[chain.outputs[k]] = fused.first_output + k;
    if (chain.reduction != kNoStep) {
      CallList::Step& reduction = list_.steps[chain.reduction];
      if (reduction.specs[0] == fused.specs[0]) {
        renamed_[reduction.first_output] = fused.first_output;
        reduction.op = nullptr;
      } else {
        reduction.op = &find_op("reshape_c");
        reduction.args = {reduction.specs[0].shape};
      }
    }
    for (const int step : chain.steps) list_.steps[step].op = nullptr;
    list_.steps[chain.steps.back()] = std::move(fused);
  }

  void finish() {
    std::erase_if(list_.steps, [](const CallList::Step& step) { return step.op == nullptr; });
    const auto rename = [&](int& slot) { slot = slot == CallList::kAbsent ? slot : renamed_[slot]; };
    for (CallList::Step& step : list_.steps) std::ranges::for_each(step.inputs, rename);
    std::ranges::for_each(list_.results, rename);
  }

 private:
  using Slots = decltype(CallList::Step::inputs);

  /// The number of the chain's instruction that makes a slot, or -1.
  int place_in(const Chain& chain, int slot) const {
    const int* const found = std::ranges::lower_bound(chain.steps, makers_[slot]);
    return found != chain.steps.end() && *found == makers_[slot] ? static_cast<int>(found - chain.steps.begin()) : -1;
  }

  Slots inputs_of(const Chain& chain) const {
    Slots inputs;
    for (const int step : chain.steps) {
      for (const int slot : list_.steps[step].inputs) {
        if (place_in(chain, slot) < 0 && std::ranges::count(inputs, slot) == 0) inputs.push_back(slot);
      }
    }
    return inputs;
  }

  MapProgram program_of(const Chain& chain, const Slots& inputs) const {
    MapProgram program;
    program.input_count = static_cast<int>(inputs.size());
    const auto value_of = [&](int slot) {
      const int place = place_in(chain, slot);
      return place >= 0 ? program.input_count + place
                        : static_cast<int>(std::ranges::find(inputs, slot) - inputs.begin());
    };
    for (const int step : chain.steps) {
      program.instructions.push_back(*instruction_for(list_.steps[step]));
      std::ranges::transform(list_.steps[step].inputs, program.instructions.back().operands.begin(), value_of);
    }
    for (const int slot : chain.outputs) program.outputs.push_back(value_of(slot));
    return program;
  }

  /// A program broadcasts its inputs itself, as long as they still span its shape.
  void skip_broadcasts(Slots& inputs, const Dims& shape) const {
    for (int& slot : inputs) {
      const CallList::Step* const maker = makers_[slot] == kNoStep ? nullptr : &list_.steps[makers_[slot]];
      if (maker == nullptr || maker->op == nullptr || maker->op->getOpName() != "broadcast_to") continue;
      const int view = std::exchange(slot, maker->inputs[0]);
      Dims spanned;
      for (const int input : inputs) spanned = broadcast_shapes(spanned, list_.slots[input].spec.shape);
      if (!(spanned == shape)) slot = view;
    }
  }

  bool is_accepted(const CallList::Step& step) const {
    const Kernel& kernel = *step.op->rules().kernel(device_.kind);
    if (!kernel.accepts) return true;
    Arrays inputs;
    for (const int slot : step.inputs) {
      inputs.push_back(placeholder(list_.slots[slot].spec.dtype, list_.slots[slot].spec.shape));
    }
    return kernel.accepts(inputs, step.args);
  }

  CallList& list_;
  Device device_;
  std::vector<int> makers_;
  std::vector<int> renamed_;
};

/// Keeps the steps' order, but brings forward those that an earlier one needs.
void restore_order(CallList& list) {
  const std::vector<int> makers = chains::makers_of(list);
  const auto count = static_cast<int>(list.steps.size());
  std::vector<int> stateful_before(count, kNoStep);
  for (int step = 0, latest = kNoStep; step < count; ++step) {
    if (list.steps[step].op->rules().stateful) stateful_before[step] = std::exchange(latest, step);
  }
  std::vector<bool> is_placed(count, false);
  std::vector<CallList::Step> ordered;
  ordered.reserve(count);
  std::vector<int> waiting;
  const auto wait_for = [&](int step) {
    if (step != kNoStep && !is_placed[step]) waiting.push_back(step);
  };
  for (int next = 0; next < count; ++next) {
    for (wait_for(next); !waiting.empty();) {
      const int step = waiting.back();
      if (!is_placed[step]) {
        wait_for(stateful_before[step]);
        for (const int slot : list.steps[step].inputs) wait_for(slot == CallList::kAbsent ? kNoStep : makers[slot]);
        if (waiting.back() != step) continue;
        is_placed[step] = true;
        ordered.push_back(std::move(list.steps[step]));
      }
      waiting.pop_back();
    }
  }
  list.steps = std::move(ordered);
}

}  // namespace

void fuse_elementwise(CallList& list, const FusionOptions& options) {
  if (list.steps.size() < 2 || fused_map_op().rules().kernel(options.device.kind) == nullptr) return;
  std::vector<Role> roles = roles_in(list, options);
  if (chains::sink_views(list, roles)) {
    tidy(list);
    roles = roles_in(list, options);
  }
  const std::vector<Chain> found = chains::find_chains(list, roles);
  if (found.empty()) return;
  Rewriter rewriter(list, options.device);
  for (const Chain& chain : found) rewriter.replace(chain);
  rewriter.finish();
  restore_order(list);
  tidy(list);
}

}  // namespace ndops
