#include "graph/trace.h"

#include <numeric>
#include <set>

#include "array/array_access.h"
#include "array/stack_room.h"
#include "graph/examples.h"
#include "graph/limits.h"
#include "graph/prune.h"
#include "ndops/ops/lists.h"
#include "ops/expansion.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

/// Rich in factors, for reshapes, and far apart. An error is reported for the first.
constexpr std::array<int64_t, 5> kProbes = {12, 96, 2, 1, 6720};

/// The upper bounds join in. Extents with different bounds could otherwise agree only at 1 and 2, and those two
/// alone make an extent look known once it has been halved.
std::vector<int64_t> probes_for(const std::vector<ValueInfo>& inputs) {
  std::vector<int64_t> probes(kProbes.begin(), kProbes.end());
  for (const ValueInfo& input : inputs) {
    require(input.shape.has_rank(), "input '", input.name, "' needs a rank to be traced");
    for (const Extent& extent : input.shape.extents()) {
      if (!extent.is_known() && extent.most() < kProbes.back() && std::ranges::count(probes, extent.most()) == 0)
        probes.push_back(extent.most());
    }
  }
  return probes;
}

Dims probe_shape(const PartialShape& shape, int64_t probe) {
  Dims result;
  for (const Extent& extent : shape.extents()) {
    // The smallest numbers are counted up from the lower bound, and the others kept apart from those.
    const int64_t least = extent.most() <= 1 ? extent.least() : std::max<int64_t>(extent.least(), 1);
    const int64_t wanted = probe - 1 > least ? probe : checked_add(least, probe - 1);
    result.push_back(std::min(probe == 1 ? least : wanted, extent.most()));
  }
  return result;
}

CallKey identity_of(const NDArray& array) {
  CallKey key;
  key.add(&ArrayAccess::buffer(array));
  key.add(ArrayAccess::byte_offset(array));
  key.add(array.shape_info().buffer());
  return key;
}

}  // namespace

GraphTracer::GraphTracer(const std::vector<ValueInfo>& inputs)
    : probes_(std::make_shared<Probes>()), input_count_(inputs.size()) {
  std::vector<std::vector<Dims>> probes;
  for (const int64_t probe : probes_for(inputs)) {
    std::vector<Dims> shapes;
    shapes.reserve(inputs.size());
    for (const ValueInfo& input : inputs) shapes.push_back(probe_shape(input.shape, probe));
    if (std::find(probes.begin(), probes.end(), shapes) != probes.end()) continue;
    probes_->live.push_back(probes.size());
    probes.push_back(shapes);
  }
  probes_->count = probes.size();
  for (const ValueInfo& input : inputs) values_.push_back({input, std::vector<NDArray>(probes.size())});
  // Many unknown extents of 6720 can be too many elements to count.
  std::erase_if(probes_->live, [&](std::size_t probe) {
    try {
      for (std::size_t k = 0; k < inputs.size(); ++k)
        values_[k].examples[probe] = placeholder(inputs[k].dtype, probes[probe][k]);
      return false;
    } catch (const Error&) {
      if (probe == 0) throw;
      return true;
    }
  });
}

GraphTracer::GraphTracer(GraphTracer& outer, ArraySpan operands, bool shapes_vary)
    : outer_(&outer), depth_(outer.depth_ + 1), probes_(outer.probes_), input_count_(operands.size()) {
  check_depth(depth_);
  require_stack_room();
  for (const NDArray& operand : operands) {
    require(operand.defined(), "an operand of a branch or a loop is undefined");
    const int number = outer.number_of(operand);
    Value& value = values_.emplace_back(outer.values_[number]);
    value.outside = NDArray();
    value.is_exact = value.is_exact && !shapes_vary;
    for (const std::size_t probe : probes_->live) {
      value.examples[probe] = placeholder(value.info.dtype, value.examples[probe].shape());
    }
    if (shapes_vary) value.info.shape = common_shape(value);
  }
}

std::vector<int> GraphTracer::trace(const std::function<Arrays(ArraySpan)>& function) {
  const Scope scope(this);
  std::vector<int> numbers;
  for (const NDArray& result : function(inputs())) {
    require(result.defined(), "the traced function returned an undefined array");
    numbers.push_back(number_of(result));
  }
  return numbers;
}

bool GraphTracer::have_input_shapes(const std::vector<int>& results) const {
  for (std::size_t k = 0; k < results.size(); ++k) {
    const Value& result = values_[results[k]];
    const auto agrees = [&](std::size_t probe) {
      return result.examples[probe].shape() == values_[k].examples[probe].shape();
    };
    if (!result.is_exact || !std::ranges::all_of(probes_->live, agrees)) return false;
  }
  return true;
}

Arrays GraphTracer::record(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  check_node_count(nodes_.size() + 1);
  GraphNode node{&op, {}, args};
  for (const NDArray& input : inputs) node.inputs.push_back(number_of(input));
  node.first_output = static_cast<int>(values_.size());
  for (Value& value : infer_results(node)) node.traced.push_back(values_.emplace_back(std::move(value)).info);
  node.output_count = static_cast<int>(node.traced.size());
  nodes_.push_back(std::move(node));
  return traced_values(nodes_.back().first_output, nodes_.back().output_count);
}

Arrays GraphTracer::traced_values(std::size_t first, std::size_t count) const {
  Arrays arrays;
  for (std::size_t k = first; k < first + count; ++k) {
    arrays.push_back(ArrayAccess::traced(serial(), static_cast<int>(k), values_[k].info.dtype, values_[k].info.shape));
  }
  return arrays;
}

int GraphTracer::number_of(const NDArray& array) {
  if (!array.defined()) return Program::kAbsent;
  require(!is_list(array), "a list can't go into or out of a traced graph, branch or loop");
  if (!array.is_traced()) return add_outside(identity_of(array), array);
  const detail::Origin* const origin = ArrayAccess::origin(array);
  if (outer_ == nullptr || origin == nullptr || origin->tracer == serial()) return value_of(array);
  CallKey key;
  key.add(int64_t{outer_->number_of(array)});
  return add_outside(key, array);
}

int GraphTracer::add_outside(const CallKey& key, const NDArray& array) {
  const auto [entry, is_new] = outside_numbers_.try_emplace(key, static_cast<int>(values_.size()));
  if (!is_new) return entry->second;
  outside_values_.push_back(entry->second);
  if (array.is_traced()) {
    const int number = outer_->number_of(array);
    values_.push_back(outer_->values_[number]);
    values_.back().outside = outer_->traced_values(number, 1)[0];
  } else {
    const NDArray weight = ArrayAccess::view(array, array.shape_info());
    const bool is_small = weight.size() <= kLargestFolded && weight.device().is_cpu();
    const NDArray example = is_small ? weight : placeholder(weight.dtype(), weight.shape());
    values_.push_back(
        {{"", weight.dtype(), weight.partial_shape()}, std::vector(probes_->count, example), true, weight});
  }
  return entry->second;
}

/// A probe for which the call fails is given up, as long as two are left to tell known extents from unknown.
std::vector<GraphTracer::Value> GraphTracer::infer_results(const GraphNode& node) {
  std::vector<Examples> results(probes_->count);
  std::vector<std::size_t> survivors;
  std::exception_ptr first_failure;
  for (const std::size_t probe : probes_->live) {
    try {
      Arrays inputs;
      for (const int k : node.inputs) inputs.push_back(k == Program::kAbsent ? NDArray() : values_[k].examples[probe]);
      results[probe] = example_results(*node.op, inputs, node.args);
      survivors.push_back(probe);
    } catch (Error& error) {
      if (probes_->count == 1) throw;
      if (first_failure) continue;
      error.add_note(" (in a trace, with example numbers for the unknown extents)");
      first_failure = std::current_exception();
    }
  }
  if (survivors.size() < std::min<std::size_t>(probes_->count, 2)) {
    if (first_failure) std::rethrow_exception(first_failure);
    fail("the inputs have too many unknown extents to be traced");
  }
  probes_->live = std::move(survivors);

  bool is_exact = std::ranges::all_of(node.inputs, [&](int k) { return k == Program::kAbsent || values_[k].is_exact; });
  std::vector<Value> values(results[probes_->live[0]].arrays.size());
  for (const std::size_t probe : probes_->live) {
    require(results[probe].arrays.size() == values.size(), "its number of results depends on an unknown extent");
    is_exact = is_exact && results[probe].are_exact;
  }
  for (std::size_t k = 0; k < values.size(); ++k) {
    Value& value = values[k];
    value.examples.resize(probes_->count);
    for (const std::size_t probe : probes_->live) value.examples[probe] = std::move(results[probe].arrays[k]);
    value.is_exact = is_exact;
    value.info = {"", value.examples[probes_->live[0]].dtype(), common_shape(value)};
  }
  return values;
}

PartialShape GraphTracer::common_shape(const Value& value) const {
  Dims common = value.examples[probes_->live[0]].shape();
  for (const std::size_t probe : probes_->live) {
    const IntSpan shape = value.examples[probe].shape();
    if (shape.size() != common.size()) return PartialShape::unknown_rank();
    for (std::size_t axis = 0; axis < common.size(); ++axis) {
      if (shape[axis] != common[axis] || !value.is_exact) common[axis] = -1;
    }
  }
  return PartialShape(IntSpan(common));
}

Arrays GraphTracer::captured() const {
  Arrays arrays;
  for (const int value : outside_values_) arrays.push_back(values_[value].outside);
  return arrays;
}

Program GraphTracer::needed_part(std::vector<int> results) const {
  Program program;
  std::vector<int> sources(input_count_);
  std::iota(sources.begin(), sources.end(), 0);
  for (const int value : sources) program.inputs.push_back(values_[value].info);
  for (const int value : outside_values_) program.weights.push_back({"", values_[sources.emplace_back(value)].outside});
  program.nodes = nodes_;
  program.outputs.resize(results.size());
  program.output_values = std::move(results);
  renumber(program, sources);
  return pruned(program, program.output_values);
}

Subgraph GraphTracer::subgraph(std::vector<int> results) const { return as_subgraph(needed_part(std::move(results))); }

void GraphTracer::describe_weight(const NDArray& array, const std::string& name, WeightRole role) {
  if (outer_ != nullptr) {
    outer_->describe_weight(array, name, role);
  } else if (!array.is_traced()) {
    described_.insert_or_assign(identity_of(array), Program::Weight{name, array, role});
  }
}

void GraphTracer::name_weights(std::vector<Program::Weight>& weights, const NamedArrays& names) {
  std::set<std::string, std::less<>> taken;
  std::unordered_map<CallKey, std::string, CallKey::Hash> given;
  for (const auto& [name, array] : names) given.insert_or_assign(identity_of(array), *taken.insert(name).first);
  const auto free_name = [&](const std::string& stem, int& number) {
    while (!taken.insert(text(stem, number)).second) ++number;
    return text(stem, number++);
  };
  std::map<std::string_view, int> next_numbers;
  for (Program::Weight& weight : weights) {
    const CallKey identity = identity_of(weight.array);
    const auto described = described_.find(identity);
    if (described != described_.end()) weight.role = described->second.role;
    if (const auto name = given.find(identity); name != given.end()) {
      weight.name = name->second;
      if (described == described_.end() && is_floating(weight.array.dtype())) weight.role = WeightRole::kParameter;
    } else if (described != described_.end()) {
      const std::string& wanted = described->second.name;
      int& number = next_numbers.try_emplace(wanted, 2).first->second;
      weight.name = taken.insert(wanted).second ? wanted : free_name(wanted + "_", number);
    }
  }
  int serial_number = 0;
  for (Program::Weight& weight : weights) {
    if (!weight.name.empty()) continue;
    weight.name = free_name("weight_", serial_number);
    // Nothing else can reach a C++ number, or another array that the traced code made and let go of.
    const bool is_private = ArrayAccess::is_only_handle(weight.array) && !weight.array.is_volatile();
    if (is_private && weight.array.size() <= kLargestFolded && weight.array.device().is_cpu()) {
      weight.array = as_constant(weight.array);
    }
  }
}

Program GraphTracer::finish(std::vector<int> results, const std::vector<std::string>& names,
                            const NamedArrays& weight_names) {
  require(results.size() == names.size(), "the traced function returned ", results.size(), " array(s) for ",
          names.size(), " output name(s)");
  Program program = needed_part(results);
  for (std::size_t k = 0; k < names.size(); ++k) {
    program.outputs[k] = values_[results[k]].info;
    program.outputs[k].name = names[k];
  }
  values_.clear();  // they hold the weights too

  std::vector<int> sources;
  std::vector<Program::Weight> used;
  for (int value = 0; value < program.source_count(); ++value) {
    const bool is_weight = value >= static_cast<int>(input_count_);
    if (is_weight && !program.uses(value)) continue;
    sources.push_back(value);
    if (is_weight) used.push_back(std::move(program.weights[value - input_count_]));
  }
  program.weights = std::move(used);
  name_weights(program.weights, weight_names);
  renumber(program, sources);
  program.check_names();
  return program;
}

}  // namespace ndops
