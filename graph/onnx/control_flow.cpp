#include "graph/onnx/importer.h"
#include "ndops/ops/lists.h"
#include "ops/array_list.h"
#include "ops/inlined_ops.h"
#include "ops/primitives.h"

namespace ndops::onnx {
namespace {

constexpr Slice kBackwards{.step = -1};

/// Gives each input with its steps in order along the first axis, and then the number of steps.
const DeclarableOp& scan_inputs_op = declare_inlined_op(
    "onnx.Scan.inputs", {{.name = "axes", .kind = ArgKind::kInts}, {.name = "directions", .kind = ArgKind::kInts}},
    [](ArraySpan inputs, IntSpan axes, IntSpan directions) {
      require(!inputs.empty() && axes.size() == inputs.size() && directions.size() == inputs.size(),
              "it needs an axis and a direction for each input");
      Arrays results;
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        const NDArray steps = move_axis(inputs[k], axes[k], 0);
        results.push_back((directions[k] != 0 ? steps(kBackwards) : steps).contiguous());
        require(steps.extent(0) == results[0].extent(0), "the scanned inputs must have the same length, not ",
                results[0].extent(0), " and ", steps.extent(0));
      }
      results.push_back(NDArray::scalar(results[0].extent(0)));
      return results;
    });

const DeclarableOp& scan_output_op = declare_inlined_op(
    "onnx.Scan.output", {{.name = "axis", .kind = ArgKind::kInt}, {.name = "direction", .kind = ArgKind::kInt}},
    [](const NDArray& steps, int64_t axis, int64_t direction) {
      return move_axis(direction != 0 ? steps(kBackwards) : steps, 0, axis);
    });

/// Gives an empty list, and the length that all the lists among the inputs have.
const DeclarableOp& map_start_op = declare_inlined_op(
    "onnx.SequenceMap.start", {},
    [](const NDArray& first, ArraySpan others) {
      const int64_t length = ArrayList::of(first).size();
      for (const NDArray& other : others) {
        const int64_t other_length = is_list(other) ? ArrayList::of(other).size() : length;
        require(other_length == length, "the sequences must have the same length, not ", length, " and ", other_length);
      }
      return Arrays{ArrayList().to_array(), NDArray::scalar(length)};
    },
    true);

const DeclarableOp& map_item_op = declare_inlined_op(
    "onnx.SequenceMap.item", {},
    [](const NDArray& x, const NDArray& step) { return is_list(x) ? ArrayList::of(x).at(step.item<int64_t>()) : x; },
    true);

Values part(const Values& values, std::size_t first, std::size_t last) {
  return {values.begin() + first, values.begin() + last};
}

Values joined(Values front, const Values& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

void require_given(const Site& site, std::size_t first) {
  for (std::size_t k = first; k < site.inputs.size(); ++k) {
    site.require(site.inputs[k] != Value::kAbsent, "lacks its input ", k);
  }
}

/// A list of axes or directions, which is all zeros if it is left out.
Dims one_for_each(const Site& site, std::string_view name, std::size_t count) {
  const AttributeProto* const given = site.find(name, 'I');
  if (given == nullptr) return Dims::filled(count, 0);
  site.require(std::cmp_equal(given->ints_size(), count), "needs ", count, " ", name, ", not ", given->ints_size());
  return IntSpan(given->ints().data(), count);
}

}  // namespace

struct Importer::ScanLayout {
  Dims input_axes;
  Dims input_directions;
  std::vector<ValueInfo> outputs;
};

Value Importer::count(int64_t number) {
  const auto [entry, is_new] = counts_.try_emplace(number);
  if (is_new) entry->second = builder_.constant(NDArray::scalar(number));
  return entry->second;
}

std::vector<ValueInfo> Importer::collected(const Site& site, int first) {
  const GraphProto& body = site.get("body", 'g').g();
  site.require(body.output_size() >= first, "has a body with ", body.output_size(), " outputs, but needs at least ",
               first);
  const int is_loop = site.node.op_type() == "Loop" ? 1 : 0;  // its body gives a condition, and it doesn't
  std::vector<ValueInfo> infos;
  for (int k = first; k < body.output_size(); ++k) {
    spend(body.output(k).ByteSizeLong());
    infos.push_back(info_of(body.output(k)));
    if (body.output(k).type().tensor_type().has_elem_type() || k - is_loop >= site.node.output_size()) continue;
    if (const ValueInfoProto* const whole = declared(site.scope, site.node.output(k - is_loop))) {
      infos.back().dtype = element_type(whole->type().tensor_type().elem_type()).value_or(kFloat32);
    }
  }
  return infos;
}

Values Importer::add_if(const Site& site) {
  allow_only(site, {"then_branch", "else_branch"});
  site.require(site.inputs.size() == 1, "takes one input, not ", site.inputs.size());
  require_given(site, 0);
  const auto branch = [&](std::string_view name) {
    return [&, name] {
      Values results = call_graph(site, name, {});
      site.require(!results.empty() && std::ssize(results) == site.node.output_size(), "lists ",
                   site.node.output_size(), " outputs, but its ", name, " gives ", results.size());
      return results;
    };
  };
  return builder_.cond(site.inputs[0], branch("then_branch"), branch("else_branch"), site.label);
}

// The state is the step's number, whether to go on, and then what the node carries. As in ONNX's own runtimes, the
// body's condition counts even if the node has no first one: exporters write `break` that way.
Values Importer::add_loop(const Site& site) {
  allow_only(site, {"body"});
  require_given(site, 2);
  Values inputs = site.inputs;
  inputs.resize(std::max<std::size_t>(inputs.size(), 2), Value::kAbsent);
  const auto reshaped = [&](Value value, const Dims& shape) { return builder_.call("reshape_c", {value}, {shape}); };
  const Value limit = inputs[0] != Value::kAbsent ? reshaped(inputs[0], {}) : Value::kAbsent;
  const Value go_on = inputs[1] != Value::kAbsent ? reshaped(inputs[1], {}) : builder_.constant(NDArray::scalar(true));
  const GraphProto& body = site.get("body", 'g').g();

  ProgramBuilder::Loop loop;
  loop.initial = joined({count(0), go_on}, part(inputs, 2, inputs.size()));
  loop.stacked = collected(site, static_cast<int>(inputs.size()) - 1);
  loop.condition = [&](const Values& state) {
    if (limit == Value::kAbsent) return state[1];
    return builder_.call("boolean_and", {builder_.call("less", {state[0], limit}), state[1]});
  };
  loop.body = [&](const Values& state) {
    Values arguments = state;
    for (int k = 0; k < std::min(2, body.input_size()); ++k) {
      if (body.input(k).type().tensor_type().shape().dim_size() == 1) arguments[k] = reshaped(state[k], {1});
    }
    Values results = call_graph(site, "body", arguments);
    results[0] = results[0] == arguments[1] ? state[1] : reshaped(results[0], {});
    return joined({builder_.call("add", {state[0], count(1)})}, results);
  };
  const Values results = builder_.while_loop(loop, site.label);
  return part(results, 2, results.size());
}

/// The operands are the states and then what is scanned. Gives the last states, and the rest along a new first axis.
Values Importer::scan(const Site& site, const Values& operands, const ScanLayout& layout, const ScanBody& body) {
  const std::size_t scanned = layout.input_axes.size();
  const std::size_t states = operands.size() - scanned;
  const Values sequences = builder_.call(scan_inputs_op, part(operands, states, operands.size()),
                                         {layout.input_axes, layout.input_directions}, scanned + 1, site.label);
  ProgramBuilder::Loop loop;
  loop.initial = joined({count(0)}, part(operands, 0, states));
  loop.stacked = layout.outputs;
  loop.condition = [&](const Values& state) { return builder_.call("less", {state[0], sequences.back()}); };
  loop.body = [&](const Values& state) {
    Values arguments = part(state, 1, state.size());
    for (std::size_t k = 0; k < scanned; ++k) arguments.push_back(builder_.call("gather", {sequences[k], state[0]}));
    const Values results = body(arguments);
    return joined({builder_.call("add", {state[0], count(1)})}, results);
  };
  const Values results = builder_.while_loop(loop, site.label);
  return part(results, 1, results.size());
}

Values Importer::add_scan(const Site& site) {
  // In opset 8 every input has a batch axis, and the first is the sequences' lengths.
  const bool has_batches = site.scope.frame.opset < 9;
  const std::size_t first = has_batches ? 1 : 0;
  require_given(site, first);
  const int64_t scanned = site.get("num_scan_inputs", 'i').i();
  site.require(scanned >= 1 && scanned <= std::ssize(site.inputs) - static_cast<int64_t>(first), "can't scan ", scanned,
               " of its ", site.inputs.size(), " inputs");
  const Values operands = part(site.inputs, first, site.inputs.size());
  const int states = static_cast<int>(std::ssize(operands) - scanned);
  const ScanLayout layout{one_for_each(site, "scan_input_axes", scanned),
                          one_for_each(site, has_batches ? "directions" : "scan_input_directions", scanned),
                          collected(site, states)};
  const auto step = [&](const Values& arguments) { return call_graph(site, "body", arguments); };

  if (has_batches) {
    allow_only(site, {"body", "num_scan_inputs", "directions"});
    if (site.inputs[0] != Value::kAbsent) refusals_.add(Group::kVersions, "Scan of opset 8 with sequence_lens", site);
    const Dims zeros = Dims::filled(operands.size(), 0);
    return scan(site, operands, {zeros, zeros, collected(site, 0)},
                [&](const Values& example) { return scan(site, example, layout, step); });
  }
  allow_only(site, {"body", "num_scan_inputs", "scan_input_axes", "scan_input_directions", "scan_output_axes",
                    "scan_output_directions"});
  const Dims axes = one_for_each(site, "scan_output_axes", layout.outputs.size());
  const Dims directions = one_for_each(site, "scan_output_directions", layout.outputs.size());
  Values results = scan(site, operands, layout, step);
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (axes[k] == 0 && directions[k] == 0) continue;
    results[states + k] =
        builder_.call(scan_output_op, {results[states + k]}, {axes[k], directions[k]}, 1, site.label)[0];
  }
  return results;
}

Values Importer::add_sequence_map(const Site& site) {
  allow_only(site, {"body"});
  site.require(!site.inputs.empty(), "has no input");
  require_given(site, 0);
  const Values start = builder_.call(map_start_op, site.inputs, {}, 2, site.label);
  ProgramBuilder::Loop loop;
  loop.initial = joined({count(0)}, Values(site.get("body", 'g').g().output_size(), start[0]));
  loop.condition = [&](const Values& state) { return builder_.call("less", {state[0], start[1]}); };
  loop.body = [&](const Values& state) {
    Values items;
    for (const Value input : site.inputs) items.push_back(builder_.call(map_item_op, {input, state[0]})[0]);
    Values next = {builder_.call("add", {state[0], count(1)})};
    for (const Value item : call_graph(site, "body", items)) {
      next.push_back(builder_.call("libnd4j.write_list", {state[next.size()], item, state[0]}));
    }
    return next;
  };
  const Values results = builder_.while_loop(loop, site.label);
  return part(results, 1, results.size());
}

}  // namespace ndops::onnx
