// Shape rules only ever see known extents. To trace with unknown ones, each call's shapes are inferred several times,
// with different numbers standing in for them: an extent that comes out the same every time is known. A plan checks
// that again on the real shapes.

#include <ranges>
#include <unordered_map>

#include "array/array_access.h"
#include "graph/program.h"
#include "ops/call_key.h"
#include "ops/dispatch.h"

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
      if (!extent.is_known() && extent.most() < kProbes.back()) probes.push_back(extent.most());
    }
  }
  return probes;
}

Dims probe_shape(const PartialShape& shape, int64_t probe) {
  Dims result;
  for (const Extent& extent : shape.extents()) {
    // The smallest numbers are counted up from the lower bound, and the others kept apart from those.
    const int64_t least = extent.most() <= 1 ? extent.least() : std::max<int64_t>(extent.least(), 1);
    const int64_t wanted = probe > least + 1 ? probe : checked_add(least, probe - 1);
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

class GraphTracer final : public Tracer {
 public:
  explicit GraphTracer(const std::vector<ValueInfo>& inputs) : input_count_(inputs.size()) {
    std::vector<std::vector<Dims>> probes;
    for (const int64_t probe : probes_for(inputs)) {
      std::vector<Dims> shapes;
      shapes.reserve(inputs.size());
      for (const ValueInfo& input : inputs) shapes.push_back(probe_shape(input.shape, probe));
      if (std::find(probes.begin(), probes.end(), shapes) != probes.end()) continue;
      live_probes_.push_back(probes.size());
      probes.push_back(shapes);
    }
    probe_count_ = probes.size();
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      Value& value = values_.emplace_back(Value{inputs[k], {}, {}});
      for (const std::vector<Dims>& shapes : probes) value.probed.push_back(shapes[k]);
    }
  }

  Arrays traced_inputs() const { return traced_values(0, input_count_); }

  Arrays record(const DeclarableOp& op, ArraySpan inputs, const Args& args) override {
    GraphNode node{&op, {}, args};
    for (const NDArray& input : inputs) node.inputs.push_back(number_of(input));
    const std::vector<ArraySpecs> results = infer_for_each_probe(node);
    node.first_output = static_cast<int>(values_.size());
    node.output_count = static_cast<int>(results[live_probes_[0]].size());
    for (int k = 0; k < node.output_count; ++k) {
      Value& value = values_.emplace_back();
      value.probed.resize(probe_count_);
      for (const std::size_t probe : live_probes_) {
        require(std::ssize(results[probe]) == node.output_count, "its number of results depends on an unknown extent");
        value.probed[probe] = results[probe][k].shape;
        value.info.dtype = results[probe][k].dtype;
      }
      value.info.shape = common_shape(value.probed);
    }
    nodes_.push_back(std::move(node));
    return traced_values(nodes_.back().first_output, nodes_.back().output_count);
  }

  /// Keeps what the results need, and numbers it as a Program does.
  Program finish(ArraySpan results, const std::vector<std::string>& names, const NamedArrays& weight_names) {
    require(results.size() == names.size(), "the traced function returned ", results.size(), " array(s) for ",
            names.size(), " output name(s)");
    Program program;
    for (const NDArray& result : results) {
      require(result.defined(), "the traced function returned an undefined array");
      program.output_values.push_back(number_of(result));
    }
    const std::vector<bool> is_needed = drop_dead_nodes(program.output_values);
    name_weights(weight_names, is_needed);

    std::vector<int> numbers(values_.size());
    const auto keep = [&](std::size_t value) {
      numbers[value] = static_cast<int>(program.values.size());
      program.values.push_back(values_[value].info);
    };
    program.input_count = input_count_;
    for (std::size_t value = 0; value < values_.size(); ++value) {
      const bool is_weight = is_needed[value] && values_[value].weight.defined();
      if (value < input_count_ || is_weight) keep(value);
      if (is_weight) program.weights.push_back(values_[value].weight);
    }
    for (GraphNode& node : nodes_) {
      for (int k = 0; k < node.output_count; ++k) keep(node.first_output + k);
      for (int& input : node.inputs) input = input == Program::kAbsent ? input : numbers[input];
      node.first_output = numbers[node.first_output];
    }
    program.nodes = std::move(nodes_);
    for (std::size_t k = 0; k < names.size(); ++k) {
      const ValueInfo& value = program.values[program.output_values[k] = numbers[program.output_values[k]]];
      program.outputs.push_back({names[k], value.dtype, value.shape});
    }
    return program;
  }

 private:
  struct Value {
    ValueInfo info;
    std::vector<Dims> probed;
    NDArray weight;
  };

  Arrays traced_values(std::size_t first, std::size_t count) const {
    Arrays arrays;
    for (std::size_t k = first; k < first + count; ++k) {
      arrays.push_back(
          ArrayAccess::traced(serial(), static_cast<int>(k), values_[k].info.dtype, values_[k].info.shape));
    }
    return arrays;
  }

  int number_of(const NDArray& array) {
    if (!array.defined()) return Program::kAbsent;
    if (array.is_traced()) return value_of(array);
    const auto [entry, is_new] = weights_.try_emplace(identity_of(array), static_cast<int>(values_.size()));
    if (is_new) {
      values_.push_back({{"", array.dtype(), array.partial_shape()},
                         std::vector<Dims>(probe_count_, array.shape()),
                         ArrayAccess::view(array, array.shape_info())});
    }
    return entry->second;
  }

  /// A probe for which the call fails is given up, as long as two are left to tell known extents from unknown.
  std::vector<ArraySpecs> infer_for_each_probe(const GraphNode& node) {
    std::vector<ArraySpecs> results(probe_count_);
    std::vector<std::size_t> survivors;
    std::exception_ptr first_failure;
    for (const std::size_t probe : live_probes_) {
      try {
        Arrays inputs;
        for (const int k : node.inputs) {
          inputs.push_back(k == Program::kAbsent ? NDArray()
                                                 : placeholder(values_[k].info.dtype, values_[k].probed[probe]));
        }
        results[probe] = infer(*node.op, inputs, node.args);
        for (const ArraySpec& spec : results[probe]) element_count(spec.shape);
        survivors.push_back(probe);
      } catch (const Error& error) {
        if (probe_count_ == 1) throw;
        if (first_failure) continue;
        first_failure = std::make_exception_ptr(
            Error(error.code(), text(error.cause(), " (in a trace, with example numbers for the unknown extents)")));
      }
    }
    if (survivors.size() < std::min<std::size_t>(probe_count_, 2)) std::rethrow_exception(first_failure);
    live_probes_ = std::move(survivors);
    return results;
  }

  PartialShape common_shape(const std::vector<Dims>& probed) const {
    Dims common = probed[live_probes_[0]];
    for (const std::size_t probe : live_probes_) {
      if (probed[probe].size() != common.size()) return PartialShape::unknown_rank();
      for (std::size_t axis = 0; axis < common.size(); ++axis) {
        if (probed[probe][axis] != common[axis]) common[axis] = -1;
      }
    }
    return PartialShape(IntSpan(common));
  }

  std::vector<bool> drop_dead_nodes(const std::vector<int>& outputs) {
    std::vector<bool> is_needed(values_.size());
    for (const int value : outputs) is_needed[value] = true;
    const auto is_dead = [&](const GraphNode& node) {
      const auto first = is_needed.begin() + node.first_output;
      return std::find(first, first + node.output_count, true) == first + node.output_count;
    };
    for (const GraphNode& node : std::views::reverse(nodes_)) {
      if (is_dead(node)) continue;
      for (const int input : node.inputs) {
        if (input != Program::kAbsent) is_needed[input] = true;
      }
    }
    std::erase_if(nodes_, is_dead);
    return is_needed;
  }

  void name_weights(const NamedArrays& names, const std::vector<bool>& is_needed) {
    for (const auto& [name, array] : names) {
      const auto found = weights_.find(identity_of(array));
      if (found != weights_.end()) values_[found->second].info.name = name;
    }
    int serial_number = 0;
    for (std::size_t k = 0; k < values_.size(); ++k) {
      std::string& name = values_[k].info.name;
      if (!is_needed[k] || !values_[k].weight.defined() || !name.empty()) continue;
      do {
        name = text("weight_", serial_number++);
      } while (names.contains(name));
    }
  }

  std::size_t input_count_;
  std::size_t probe_count_ = 0;
  std::vector<std::size_t> live_probes_;
  std::vector<Value> values_;
  std::vector<GraphNode> nodes_;
  std::unordered_map<CallKey, int, CallKey::Hash> weights_;
};

}  // namespace

Program trace_program(const std::vector<ValueInfo>& inputs, const std::function<NamedResults(ArraySpan)>& function,
                      const NamedArrays& weight_names) {
  GraphTracer tracer(inputs);
  const Tracer::Scope scope(&tracer);
  const NamedResults results = function(tracer.traced_inputs());
  Program program = tracer.finish(results.arrays, results.names, weight_names);
  program.check();
  return program;
}

}  // namespace ndops
