#include "graph/graph_state.h"

#include "array/array_access.h"
#include "graph/interpreter.h"
#include "graph/prune.h"
#include "graph/requests.h"
#include "graph/run_checks.h"
#include "graph/trace.h"
#include "graph/training_mode.h"
#include "ndops/ops/lists.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

constexpr std::size_t kCachedSelections = 16;

template <class Visit>
void for_each_used_weight(const Program& program, const Visit& visit) {
  int value = static_cast<int>(program.inputs.size());
  for (const Program::Weight& weight : program.weights) {
    if (program.uses(value++)) visit(weight);
  }
}

/// Callers get arrays that are theirs alone.
void make_own(Arrays& outputs, Device device) {
  for (NDArray& output : outputs) {
    if (output.is_traced() || is_list(output)) continue;
    const bool is_own = ArrayAccess::is_only_handle(output) && ArrayAccess::fills_buffer(output) &&
                        output.is_contiguous() && output.device() == device && !output.is_read_only();
    if (!is_own) output = output.dup();
  }
}

}  // namespace

Graph::State::State(Program what, const GraphOptions& how)
    : program(std::move(what)), options(how), plans_(program), selections_(kCachedSelections) {
  for (std::size_t k = 0; k < program.outputs.size(); ++k) {
    program.named_values.insert_or_assign(program.outputs[k].name, program.output_values[k]);
  }
  for (const Program::Weight& weight : program.weights) {
    has_followed_weights_ = has_followed_weights_ || ArrayAccess::origin(weight.array) != nullptr;
    if (!weight.array.is_traced()) weights_device_ = device_of({&weight.array, 1}, weights_device_);
  }
}

const Graph::State::Selection& Graph::State::whole() {
  if (!has_whole_.load(std::memory_order_acquire)) {
    const std::lock_guard lock(mutex_);
    if (!whole_)
      whole_ = std::make_shared<const Selection>(pruned(program, program.output_values, !options.drop_unused));
    has_whole_.store(true, std::memory_order_release);
  }
  return *whole_;
}

std::shared_ptr<const Graph::State::Selection> Graph::State::select(const Names& names) {
  std::vector<int> values = values_named(program, names);
  CallKey key;
  for (const int value : values) key.add(int64_t{value});
  if (names.empty() || values == program.output_values) {
    whole();
    return whole_;
  }
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Selection> selection = selections_.find(key);
  if (!selection) {
    selection = std::make_shared<const Selection>(pruned(program, std::move(values), !options.drop_unused));
    selections_.insert(key, selection);
  }
  return selection;
}

/// Plans depend on which weights are volatile, and on the elements of those that they have computed with.
CallKey Graph::State::key_for(const Selection& selection, Device device) const {
  std::uint64_t weights = 0;
  for_each_used_weight(selection.program, [&](const Program::Weight& weight) {
    const Stability stability = stability_of_weight(weight.array, options);
    const std::uint64_t state =
        stability == Stability::kElements ? weight.array.version() + 2 : static_cast<std::uint64_t>(stability);
    weights = (std::rotl(weights, 29) + state + 1) * 0x9E3779B97F4A7C15ULL;
  });
  CallKey key;
  key.add(static_cast<int64_t>(selection.serial));
  key.add(device);
  key.add(static_cast<int64_t>(detail::kernel_generation()));
  key.add(static_cast<int64_t>(weights));
  return key;
}

Device Graph::State::device_for(ArraySpan inputs) const {
  Device device = weights_device_;
  for (const NDArray& input : inputs) {
    if (!input.is_traced()) device = device_of({&input, 1}, device);
  }
  return where_to_run(device);
}

std::shared_ptr<const Stretch> Graph::State::first_stretch(const Selection& selection, ArraySpan inputs) {
  const std::optional<Arrays> completed = checked_inputs(selection.program, inputs);
  if (completed) inputs = *completed;
  const Device device = device_for(inputs);
  const Tracer::Scope eager(nullptr);
  return Runner(plans_, options, device).first_stretch(selection.program, key_for(selection, device), inputs);
}

Arrays Graph::State::run(const Selection& selection, ArraySpan inputs, Profiler* profiler) {
  const std::optional<Arrays> completed = checked_inputs(selection.program, inputs);
  const ControlledRun run;
  try {
    return run_checked(selection, completed ? ArraySpan(*completed) : inputs, profiler);
  } catch (Error& error) {
    note_unusual_shapes(program, inputs, error);
    throw;
  }
}

Arrays Graph::State::run_checked(const Selection& selection, ArraySpan inputs, Profiler* profiler) {
  const Program& needed = selection.program;
  bool is_followed = Tracer::current() != nullptr || TrainingMode::current() != nullptr ||
                     std::ranges::any_of(inputs, detail::is_on_open_tape);
  if (has_followed_weights_) {
    for_each_used_weight(needed, [&](const Program::Weight& weight) {
      is_followed = is_followed || detail::is_on_open_tape(weight.array);
    });
  }
  const Device device = device_for(inputs);
  std::optional<DeviceScope> scope;
  if (!device.is_cpu()) scope.emplace(device);

  Arrays outputs;
  if (is_followed || options.check_nan) {
    for_each_used_weight(needed, [](const Program::Weight& weight) { weight.checked(); });
    Arrays sources(inputs);
    for (const Program::Weight& weight : needed.weights) sources.push_back(weight.array);
    if (Tracer::is_making_a_graph()) {
      for_each_used_weight(needed, [](const Program::Weight& weight) {
        GraphTracer::active().describe_weight(weight.array, weight.name, weight.role);
      });
    }
    const NanCheck check(options.check_nan);
    outputs = interpret(needed, sources);
  } else {
    for (const NDArray& input : inputs) {
      if (input.is_traced()) ArrayAccess::buffer(input);  // throws
    }
    if (profiler != nullptr) profiler->device = device;
    outputs = Runner(plans_, options, device, profiler).run(needed, key_for(selection, device), inputs);
  }
  make_own(outputs, device);
  return outputs;
}

}  // namespace ndops
