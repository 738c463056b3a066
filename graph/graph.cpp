#include "ndops/graph/graph.h"

#include <set>

#include "graph/deferred_weight.h"
#include "graph/formats.h"
#include "graph/gradients.h"
#include "graph/graph_state.h"
#include "graph/requests.h"
#include "graph/trace.h"

namespace ndops {
namespace {

PlanSummary summary_of(const Stretch& stretch, const Program& program) {
  const Plan& plan = stretch.plan;
  return {static_cast<int>(plan.steps.size()), plan.arena_bytes, plan.weight_work.preparation_count(),
          plan.weight_work.step_count(), stretch.end == program.nodes.size()};
}

void count_ops(const Program& program, std::map<std::string, int>& counts) {
  for (const GraphNode& node : program.nodes) {
    ++counts[node.op->getOpName()];
    for (const ArgValue& arg : node.args) {
      if (arg.kind() == ArgKind::kSubgraph) count_ops(*arg.as_subgraph(), counts);
    }
  }
}

class WeightsByName {
 public:
  explicit WeightsByName(Program& program) {
    for (Program::Weight& weight : program.weights) weights_.emplace(weight.name, &weight);
  }
  Program::Weight& at(const std::string& name) const {
    const auto found = weights_.find(name);
    if (found == weights_.end()) fail_with(ErrorCode::kNotFound, "the graph has no weight '", name, "'");
    return *found->second;
  }

 private:
  std::map<std::string_view, Program::Weight*> weights_;
};

}  // namespace

const Program& detail::GraphAccess::program(const Graph& graph) { return graph.state_->program; }
Graph detail::GraphAccess::graph(Program program, const GraphOptions& options) {
  return Graph(std::move(program), options);
}

Graph::Graph(Program program, const GraphOptions& options)
    : state_(std::make_shared<State>(std::move(program), options)) {}

Graph Graph::trace(const std::vector<ValueInfo>& inputs, const Names& output_names,
                   const std::function<Arrays(ArraySpan)>& function, const NamedArrays& weight_names) {
  return trace_named(inputs, [&](ArraySpan in) { return NamedResults{output_names, function(in)}; }, weight_names);
}

Graph Graph::trace_named(const std::vector<ValueInfo>& inputs, const std::function<NamedResults(ArraySpan)>& function,
                         const NamedArrays& weight_names) {
  GraphTracer tracer(inputs);
  Names names;
  std::vector<int> results = tracer.trace([&](ArraySpan in) {
    NamedResults named = function(in);
    names = std::move(named.names);
    return std::move(named.arrays);
  });
  return Graph(tracer.finish(std::move(results), names, weight_names));
}

Graph Graph::load(const std::filesystem::path& path) { return Graph(load_model(path)); }
Graph Graph::load_bytes(std::span<const std::byte> bytes) { return Graph(load_model(bytes)); }
void Graph::save(const std::filesystem::path& path) const { write_ndg(state_->program, path); }

Arrays Graph::run(ArraySpan inputs) const { return state_->run(state_->whole(), inputs); }

NamedArrays Graph::run_named(const NamedArrays& named_inputs, const Names& output_names) const {
  const Arrays ordered = inputs_in_order(state_->program, named_inputs);
  Arrays results = state_->run(*state_->select(output_names), ordered);
  NamedArrays named;
  for (std::size_t k = 0; k < results.size(); ++k) {
    named.emplace(output_names.empty() ? outputs()[k].name : output_names[k], std::move(results[k]));
  }
  return named;
}

PlanSummary Graph::plan(ArraySpan inputs) const {
  const State::Selection& whole = state_->whole();
  return summary_of(*state_->first_stretch(whole, inputs), whole.program);
}

PlanSummary Graph::prepare(ArraySpan inputs) const {
  const State::Selection& whole = state_->whole();
  const std::shared_ptr<const Stretch> stretch = state_->first_stretch(whole, inputs);
  PlanSummary summary = summary_of(*stretch, whole.program);
  summary.prepared_weights -=
      static_cast<int>(std::ranges::count(stretch->plan.weight_work.current().prepared, nullptr));
  // Later stretches are planned only as a run reaches them, but what would be wrong with their weights shows now.
  const Program& program = whole.program;
  for (int value = 0; value < program.source_count(); ++value) {
    const Program::Weight* const weight = program.weight_at(value);
    if (weight != nullptr && weight->deferred && std::cmp_greater_equal(program.last_use[value], stretch->end))
      weight->deferred->borrow(weight->array);
  }
  return summary;
}

std::vector<StepTime> Graph::profile(const NamedArrays& named_inputs, const Names& output_names) const {
  const Arrays ordered = inputs_in_order(state_->program, named_inputs);
  const std::shared_ptr<const State::Selection> selection = state_->select(output_names);
  Profiler profiler;
  state_->run(*selection, ordered, &profiler);
  return std::move(profiler.times);
}

Graph Graph::with_options(const GraphOptions& options) const { return Graph(state_->program, options); }

Graph Graph::with_weights(const NamedArrays& weights) const {
  Program program = state_->program;
  const WeightsByName by_name(program);
  for (const auto& [name, array] : weights) {
    Program::Weight& weight = by_name.at(name);
    require(array.defined(), "the new weight '", name, "' is undefined");
    require(array.spec() == weight.array.spec(), "weight '", name, "' must be ", weight.array.spec(), ", not ",
            array.spec());
    weight.array = array;
    weight.deferred = nullptr;
  }
  return Graph(std::move(program), state_->options);
}

Graph Graph::with_roles(const std::map<std::string, WeightRole>& roles) const {
  Program program = state_->program;
  const WeightsByName by_name(program);
  for (const auto& [name, role] : roles) {
    Program::Weight& weight = by_name.at(name);
    const bool is_trained = role == WeightRole::kParameter || role == WeightRole::kStatistic;
    require(!is_trained || is_floating(weight.array.dtype()), "weight '", name, "' is of type ", weight.array.dtype(),
            ", which can't be trained");
    weight.role = role;
  }
  return Graph(std::move(program), state_->options);
}

Graph Graph::with_metadata(const std::map<std::string, std::string>& texts) const {
  Program program = state_->program;
  for (const auto& [key, value] : texts) program.metadata.insert_or_assign(key, value);
  return Graph(std::move(program), state_->options);
}

Graph Graph::gradients(const std::string& target, const Names& sources) const {
  return Graph(gradient_program(state_->program, target, sources), state_->options);
}

std::span<const ValueInfo> Graph::inputs() const { return state_->program.inputs; }
std::span<const ValueInfo> Graph::outputs() const { return state_->program.outputs; }
const Graph::Names& Graph::loss_names() const { return state_->program.loss_names; }
const std::map<std::string, std::string>& Graph::metadata() const { return state_->program.metadata; }
const GraphOptions& Graph::options() const { return state_->options; }
std::span<const GraphNode> Graph::nodes() const { return state_->program.nodes; }

Graph::Names Graph::required_inputs(const Names& output_names) const {
  const std::shared_ptr<const State::Selection> selection = state_->select(output_names);
  const Program& needed = selection->program;
  Names names;
  for (int k = 0; k < std::ssize(needed.inputs); ++k) {
    if (needed.uses(k) && !needed.defaults.contains(k)) names.push_back(needed.inputs[k].name);
  }
  return names;
}

Graph::Names Graph::value_names() const {
  std::set<std::string> names;
  for (const auto& entry : state_->program.named_values) names.insert(entry.first);
  for (const ValueInfo& input : inputs()) names.insert(input.name);
  for (const Program::Weight& weight : state_->program.weights) names.insert(weight.name);
  return {names.begin(), names.end()};
}

NamedArrays Graph::weights() const {
  NamedArrays named;
  for (const Program::Weight& weight : state_->program.weights) named.emplace(weight.name, weight.checked());
  return named;
}

std::vector<WeightInfo> Graph::weight_infos() const {
  std::vector<WeightInfo> infos;
  for (const Program::Weight& weight : state_->program.weights)
    infos.push_back({weight.name, weight.array.spec(), weight.role});
  return infos;
}

std::map<std::string, int> Graph::op_counts() const {
  std::map<std::string, int> counts;
  count_ops(state_->program, counts);
  return counts;
}

}  // namespace ndops
