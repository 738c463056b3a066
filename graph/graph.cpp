#include "ndops/graph/graph.h"

#include "array/array_access.h"
#include "array/file_error.h"
#include "array/fork_guard.h"
#include "array/mapped_file.h"
#include "graph/plan.h"
#include "ops/dispatch.h"
#include "ops/lru_cache.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

void check_has(std::span<const ValueInfo> ports, const std::string& name, const char* noun, const char* verb) {
  if (std::ranges::any_of(ports, [&](const ValueInfo& port) { return port.name == name; })) return;
  std::string known;
  for (const ValueInfo& port : ports) known += text(known.empty() ? "'" : ", '", port.name, "'");
  fail_with(ErrorCode::kNotFound, "the graph has no ", noun, " '", name, "'; it ", verb, " ",
            known.empty() ? "none" : known);
}

}  // namespace

struct Graph::State {
  static constexpr std::size_t kCachedPlans = 32;

  explicit State(Program what) : program(std::move(what)), weights_device(device_of(program.weights)) {}

  std::shared_ptr<const Plan> plan_for(ArraySpan inputs, Device device) {
    device = where_to_run(device);
    CallKey key;
    key.add(device);
    key.add(static_cast<int64_t>(detail::kernel_generation()));
    for (const NDArray& input : inputs) key.add(input.shape_info().buffer());
    std::unique_lock lock(mutex);
    std::shared_ptr<const Plan> plan = plans.find(key);
    if (plan) return plan;
    lock.unlock();  // other shapes needn't wait for this one
    plan = std::make_shared<const Plan>(make_plan(program, inputs, device, prepared));
    lock.lock();
    plans.insert(key, plan);
    return plan;
  }

  Program program;
  Device weights_device;
  PreparedWeights prepared;
  ForkSafeMutex mutex;
  LruCache<const Plan> plans{kCachedPlans};
};

Graph Graph::trace(const std::vector<ValueInfo>& inputs, const std::vector<std::string>& output_names,
                   const std::function<Arrays(ArraySpan)>& function, const NamedArrays& weight_names) {
  return trace_named(inputs, [&](ArraySpan in) { return NamedResults{output_names, function(in)}; }, weight_names);
}

Graph Graph::trace_named(const std::vector<ValueInfo>& inputs, const std::function<NamedResults(ArraySpan)>& function,
                         const NamedArrays& weight_names) {
  return Graph(std::make_shared<State>(trace_program(inputs, function, weight_names)));
}

Graph Graph::load(const std::filesystem::path& path) {
  // Copying a new model over a mapped one kills the process, so only what would be costly to read is mapped.
  constexpr std::size_t kLargestCopied = std::size_t{1} << 30U;
  const auto file = std::make_shared<const MappedFile>(path, kLargestCopied);
  try {
    return Graph(std::make_shared<State>(read_ndg(file->bytes(), file)));
  } catch (const Error& error) {
    rethrow_on_file("load", path, error);
  }
}

Graph Graph::load_bytes(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<const Scratch>(bytes.size());
  std::copy(bytes.begin(), bytes.end(), copy->as<std::byte>());
  return Graph(std::make_shared<State>(read_ndg({copy->as<std::byte>(), bytes.size()}, copy)));
}

void Graph::save(const std::filesystem::path& path) const { write_ndg(state_->program, path); }

Arrays Graph::run(ArraySpan inputs) const {
  const Program& program = state_->program;
  program.check_inputs(inputs);
  if (Tracer::current() == nullptr && std::none_of(inputs.begin(), inputs.end(), detail::is_on_open_tape)) {
    return state_->plan_for(inputs, device_of(inputs, state_->weights_device))->run(inputs);
  }
  Arrays sources(inputs);
  sources.append(program.weights);
  Arrays outputs = program.interpret(sources);
  for (NDArray& output : outputs) {
    if (!output.is_traced()) output = output.dup();
  }
  return outputs;
}

NamedArrays Graph::run_named(const NamedArrays& named_inputs, const std::vector<std::string>& output_names) const {
  for (const auto& given : named_inputs) check_has(inputs(), given.first, "input", "takes");
  for (const std::string& name : output_names) check_has(outputs(), name, "output", "gives");
  Arrays ordered;
  for (const ValueInfo& input : inputs()) {
    const auto found = named_inputs.find(input.name);
    ordered.push_back(found != named_inputs.end() ? found->second : NDArray());
  }
  const Arrays results = run(ordered);
  NamedArrays named;
  for (std::size_t k = 0; k < results.size(); ++k) {
    const std::string& name = outputs()[k].name;
    if (output_names.empty() || std::ranges::count(output_names, name) > 0) named.emplace(name, results[k]);
  }
  return named;
}

PlanSummary Graph::prepare(ArraySpan inputs) const {
  state_->program.check_inputs(inputs);
  Device device = state_->weights_device;
  for (const NDArray& input : inputs) {
    if (!input.is_traced()) device = device_of({&input, 1}, device);
  }
  const std::shared_ptr<const Plan> plan = state_->plan_for(inputs, device);
  return {static_cast<int>(plan->steps.size()), plan->arena_bytes, plan->prepare_weights()};
}

std::span<const ValueInfo> Graph::inputs() const { return state_->program.inputs(); }
std::span<const ValueInfo> Graph::outputs() const { return state_->program.outputs; }
std::span<const GraphNode> Graph::nodes() const { return state_->program.nodes; }

NamedArrays Graph::weights() const {
  const Program& program = state_->program;
  NamedArrays named;
  for (std::size_t k = 0; k < program.weights.size(); ++k) {
    named.emplace(program.values[program.input_count + k].name, program.weights[k]);
  }
  return named;
}

}  // namespace ndops
