#include "ops/expansion.h"

#include <ranges>

#include "array/array_access.h"
#include "array/memory_ceiling.h"
#include "array/stack_room.h"
#include "ops/execution.h"
#include "ops/fusion.h"
#include "ops/op_rules.h"
#include "ops/tidying.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

constexpr int kDeepestNesting = 256;
constexpr int kMostCalls = 10'000'000;

/// The composites that the thread is inside, of any expander, and the calls made since it entered the outermost.
constinit thread_local int open_bodies = 0;
constinit thread_local int calls_in_bodies = 0;

void count_call() {
  calls_in_bodies = open_bodies == 0 ? 0 : std::min(calls_in_bodies, kMostCalls) + 1;
  require(calls_in_bodies <= kMostCalls, "it unrolls into more than ", kMostCalls, " calls");
}

/// A list's memory doesn't come from the allocator, and a model of a few bytes can declare a sequence that unrolls into
/// gigabytes. The key that finds a step again takes about as much as the step.
void check_room_for(std::size_t steps) {
  constexpr std::size_t kStepsBetweenChecks = 4096;
  if (steps % kStepsBetweenChecks == 0) require_host_memory(2.0 * sizeof(CallList::Step) * static_cast<double>(steps));
}

class Nesting {
 public:
  explicit Nesting(int& depth) : depth_(++depth) { ++open_bodies; }
  ~Nesting() {
    --depth_;
    --open_bodies;
  }

 private:
  int& depth_;
};

Arrays fold(const DeclarableOp& op, ArraySpan inputs, const Args& args, const ArraySpecs& specs) {
  const Tracer::Scope eager(nullptr);
  if (op.rules().view) return {make_view(op, inputs[0], args)};
  ArrayPointers pointers;
  for (const NDArray& input : inputs) pointers.push_back(&input);
  return run_kernel(op, pointers, args, specs, Device{});
}

}  // namespace

NDArray Expander::add_input(const NDArray& example) {
  input_slots_.push_back(static_cast<int>(list_.slots.size()));
  if (example.defined()) return add_value(example.spec());
  list_.slots.emplace_back();
  return {};
}

NDArray Expander::hide_values(const NDArray& constant) {
  return ArrayAccess::traced(serial(), slot_of(constant), constant.spec());
}

void Expander::begin_part(int part) {
  part_ = part;
  steps_before_part_ = list_.steps.size();
}

void Expander::abandon_part() {
  list_.steps.resize(steps_before_part_);
  calls_.clear();
}

Arrays Expander::record(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  count_call();
  if (depth_ == 0) outermost_ = &op;
  if (std::optional<Arrays> results = narrowed(op, inputs, args)) return std::move(*results);
  const auto has_fused_kernel = [&] {
    const Kernel* const fused = op.rules().kernel(device_.kind);
    return fused != nullptr && (!fused->accepts || fused->accepts(inputs, args));
  };
  // A recurrence has a shape rule beside its body, which takes long to unroll.
  if (!op.rules().body || (op.rules().shapes && !options_.narrows_products && has_fused_kernel()))
    return add_call(op, inputs, args, infer(op, inputs, args));
  // The body is the definition, so it checks the call and gives the shapes even if a fused kernel runs instead.
  require(depth_ < kDeepestNesting, "composites are nested more than ", kDeepestNesting, " deep");
  require_stack_room();
  const Nesting nesting(depth_);
  const int narrowed_before = narrowed_count_;
  Arrays results = run_body(op, inputs, args);
  if (narrowed_count_ != narrowed_before || !has_fused_kernel()) return results;
  ArraySpecs specs;
  for (const NDArray& result : results) specs.push_back(result.spec());
  return add_call(op, inputs, args, specs);
}

std::optional<Arrays> Expander::narrowed(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  if (!options_.narrows_products || (op.getOpName() != "matrix_product" && op.getOpName() != "convolution") ||
      inputs[0].dtype() != kFloat32 || inputs[1].dtype() != kFloat32) {
    return std::nullopt;
  }
  ++narrowed_count_;
  const Nesting nesting(depth_);
  return Arrays{record(op, {inputs[0].as_type(kBFloat16), inputs[1].as_type(kBFloat16)}, args)[0].as_type(kFloat32)};
}

CallList Expander::finish(ArraySpan results) {
  for (const NDArray& result : results) {
    require(result.defined(), "a result is an undefined array");
    list_.results.push_back(slot_of(result));
  }
  if (!check_slots_.empty()) keep_unread_checks();
  calls_.clear();  // it takes as much memory as the list
  tidy(list_, input_slots_, options_.drops_dead_steps);
  return std::move(list_);
}

NDArray Expander::add_value(const ArraySpec& spec) {
  list_.slots.push_back({spec, {}});
  return ArrayAccess::traced(serial(), static_cast<int>(list_.slots.size()) - 1, spec);
}

/// Equal numbers share a slot, which lets the calls that use them be recognised as repeats.
int Expander::slot_of(const NDArray& array) {
  if (!array.defined()) return CallList::kAbsent;
  if (array.is_traced()) return value_of(array);
  CallKey key;
  key.add(array.shape_info().buffer());
  if (array.size() == 1) {
    int64_t bits = 0;
    array.read(&bits, array.byte_size());
    key.add(bits);
  } else {
    key.add(&ArrayAccess::buffer(array));
    key.add(ArrayAccess::byte_offset(array));
  }
  const auto [entry, is_new] = constants_.try_emplace(key, static_cast<int>(list_.slots.size()));
  if (is_new) list_.slots.push_back({array.spec(), ArrayAccess::view(array, array.shape_info())});
  return entry->second;
}

bool Expander::can_fold(const DeclarableOp& op, ArraySpan inputs, const Args& args, const ArraySpecs& specs) const {
  const auto is_constant = [](const NDArray& x) { return !x.defined() || (!x.is_traced() && x.device().is_cpu()); };
  if (op.rules().stateful || !std::all_of(inputs.begin(), inputs.end(), is_constant)) return false;
  if (op.rules().body && !device_.is_cpu()) return false;  // only that device's fused kernel has accepted the call
  if (op.rules().view && op.rules().view({op, inputs, args}).has_value()) return true;
  if (!op.rules().view && op.rules().kernel(DeviceKind::kCpu) == nullptr) return false;
  const auto is_small = [](const ArraySpec& spec) { return element_count(spec.shape) <= kLargestFolded; };
  return std::all_of(specs.begin(), specs.end(), is_small);
}

Arrays Expander::add_call(const DeclarableOp& op, ArraySpan inputs, const Args& args, const ArraySpecs& specs) {
  CallList::Step step{
      .op = &op, .part_of = outermost_, .args = args, .inputs = {}, .specs = specs, .last_uses = {}, .part = part_};
  CallKey key;
  key.add(&op);
  key.add(args);
  for (const NDArray& input : inputs) key.add(int64_t{step.inputs.emplace_back(slot_of(input))});
  if (const auto repeat = calls_.find(key); repeat != calls_.end()) return repeat->second;

  Arrays results;
  if (can_fold(op, inputs, args, specs)) {
    results = fold(op, inputs, args, specs);
  } else {
    step.first_output = static_cast<int>(list_.slots.size());
    for (const ArraySpec& spec : specs) results.push_back(add_value(spec));
    if (options_.keeps_checks && depth_ == 0 && op.getOpName() == "checked") check_slots_.insert(step.first_output);
    check_room_for(list_.steps.size() + 1);
    list_.steps.push_back(std::move(step));
  }
  if (options_.merges_repeats && !op.rules().stateful) calls_.emplace(key, results);
  return results;
}

/// Walks backwards, since a check that only another one reads needn't be a result.
void Expander::keep_unread_checks() {
  std::vector<bool> used(list_.slots.size(), false);
  for (const int slot : list_.results) used[slot] = true;
  for (const CallList::Step& step : std::views::reverse(list_.steps)) {
    if (!used[step.first_output] && check_slots_.contains(step.first_output)) {
      list_.results.push_back(step.first_output);
      used[step.first_output] = true;
    }
    if (options_.drops_dead_steps && !is_any_output_in(used, step)) continue;
    for (const int slot : step.inputs) {
      if (slot != CallList::kAbsent) used[slot] = true;
    }
  }
}

CallList expand(ArraySpan examples, Device device, const std::function<Arrays(ArraySpan)>& body) {
  Expander expander(device);
  Arrays inputs;
  for (const NDArray& example : examples) inputs.push_back(expander.add_input(example));
  const Tracer::Scope scope(&expander);
  CallList list = expander.finish(body(inputs));
  fuse(list, {.device = device});
  return list;
}

}  // namespace ndops
