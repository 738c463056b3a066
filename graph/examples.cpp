#include "graph/examples.h"

#include "array/stack_room.h"
#include "array/unknown_values.h"
#include "graph/control.h"
#include "graph/interpreter.h"
#include "ndops/ops/lists.h"
#include "ops/derived_ops.h"
#include "ops/expansion.h"

namespace ndops {
namespace {

constexpr int64_t kLargestMadeUp = int64_t{1} << 22U;

NDArray without_elements(const NDArray& array) {
  return array.defined() ? placeholder(array.dtype(), array.shape()) : NDArray();
}

Arrays by_expanding(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  Expander expander(Device{});
  Arrays operands(inputs);
  for (NDArray& operand : operands) {
    if (operand.is_traced()) operand = expander.add_input(operand);
  }
  const Tracer::Scope scope(&expander);
  Arrays results = op.call(operands, args);
  for (NDArray& result : results) {
    require(!is_list(result), "a list can't leave a branch or a loop inside a trace");
    if (result.is_traced() || result.size() > kLargestFolded) result = without_elements(result);
  }
  return results;
}

/// Nothing if the arrays would be large, or if the op refuses them.
std::optional<Examples> by_running_on_ones(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  const Tracer::Scope eager(nullptr);
  const DeviceScope host(Device{});
  Arrays operands(inputs);
  for (NDArray& operand : operands) {
    if (!operand.is_traced()) continue;
    if (operand.size() > kLargestMadeUp) return std::nullopt;
    operand = NDArray::ones(operand.shape(), operand.dtype());
  }
  try {
    Arrays results = op.call(operands, args);
    for (NDArray& result : results) result = without_elements(result);
    return Examples{results, false};
  } catch (const Error&) {
    return std::nullopt;
  }
}

Examples through(const Program& subgraph, ArraySpan inputs) {
  require_stack_room();
  Arrays made(inputs);
  made.resize(subgraph.last_use.size());
  Examples outputs;
  for (const GraphNode& node : subgraph.nodes) {
    Arrays operands;
    for (const int input : node.inputs) operands.push_back(input == Program::kAbsent ? NDArray() : made[input]);
    const Examples results = naming_node(node, [&] { return example_results(*node.op, operands, node.args); });
    outputs.are_exact = outputs.are_exact && results.are_exact;
    std::copy_n(results.arrays.begin(), std::min<std::size_t>(node.output_count, results.arrays.size()),
                made.begin() + node.first_output);
  }
  for (const int value : subgraph.output_values) {
    outputs.arrays.push_back(without_elements(value == Program::kAbsent ? unneeded_output() : made[value]));
  }
  return outputs;
}

/// Notes whether a value has the same shape on two ways to it, which must give the same type and rank.
void compare(Examples& results, std::size_t k, const NDArray& other, std::string_view what) {
  const NDArray& result = results.arrays[k];
  require(result.dtype() == other.dtype() && result.rank() == other.rank(), what, " differ in type or rank at value ",
          k, ": ", other.spec(), " and ", result.spec());
  results.are_exact = results.are_exact && result.shape() == other.shape();
}

Examples of_branches(ArraySpan inputs, const Args& args) {
  if (!inputs[0].is_traced()) return through(*args[is_true(inputs[0]) ? 0 : 1].as_subgraph(), inputs.subspan(1));
  require(inputs[0].size() == 1, "a condition must have one element, not shape ", inputs[0].shape());
  const Examples first = through(*args[0].as_subgraph(), inputs.subspan(1));
  Examples results = through(*args[1].as_subgraph(), inputs.subspan(1));
  results.are_exact = results.are_exact && first.are_exact;
  for (std::size_t k = 0; k < results.arrays.size(); ++k) compare(results, k, first.arrays[k], "the branches");
  return results;
}

Examples of_loop(ArraySpan inputs, const Args& args) {
  const Program& body = *args[1].as_subgraph();
  const auto state_count = static_cast<std::size_t>(args[2].as_int());
  Arrays state(inputs.first(body.inputs.size()));
  for (std::size_t k = 0; k < state_count; ++k) state[k] = without_elements(state[k]);
  Examples results = through(body, state);
  for (std::size_t k = 0; k < results.arrays.size(); ++k) {
    if (body.output_values[k] == Program::kAbsent) continue;
    if (k < state_count) {
      compare(results, k, state[k], "the loop's states");
      continue;
    }
    Dims shape = results.arrays[k].shape();
    shape.insert_at(0, 1);
    results.arrays[k] = placeholder(results.arrays[k].dtype(), shape);
    results.are_exact = false;
  }
  return results;
}

/// An example of each value, with `extent` for the inputs' unknown ones. It is undefined where planning fails.
Arrays planned_values(const Program& program, int64_t extent) {
  Arrays made = Arrays::filled(program.last_use.size());
  const auto attempt = [](const auto& step) {
    try {
      step();
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  std::size_t value = 0;
  for (const ValueInfo& input : program.inputs) {
    NDArray& example = made[value++];
    if (!input.shape.has_rank()) continue;
    Dims shape;
    for (const Extent& axis : input.shape.extents()) shape.push_back(axis.is_known() ? axis.least() : extent);
    attempt([&] { example = placeholder(input.dtype, shape); });
  }
  for (const Program::Weight& weight : program.weights)
    made[value++] = weight.array.size() <= kLargestFolded ? weight.array : without_elements(weight.array);

  // A recurrent layer takes as long to expand as its axis is, and a file can claim any length.
  constexpr int64_t kLongestAxis = int64_t{1} << 16U;
  const auto is_usable = [&](int input) {
    return input == Program::kAbsent ||
           (made[input].defined() &&
            std::ranges::all_of(made[input].shape(), [](int64_t n) { return n <= kLongestAxis; }));
  };
  for (const GraphNode& node : program.nodes) {
    if (node.op->schema().uses_lists || !std::ranges::all_of(node.inputs, is_usable)) continue;
    Arrays operands;
    for (const int input : node.inputs) operands.push_back(input == Program::kAbsent ? NDArray() : made[input]);
    attempt([&] {
      std::ranges::copy(checked_outputs(program, node, by_expanding(*node.op, operands, node.args)),
                        made.begin() + node.first_output);
    });
  }
  return made;
}

}  // namespace

std::vector<std::optional<DataType>> planned_output_types(const Program& program) {
  std::vector<std::optional<DataType>> types(program.outputs.size());
  for (const int64_t extent : {1, 96}) {  // the first suits any broadcast, and the second most windows
    const Arrays made = planned_values(program, extent);
    for (std::size_t k = 0; k < types.size(); ++k) {
      if (const NDArray& output = made[program.output_values[k]]; output.defined()) types[k] = output.dtype();
    }
    if (std::ranges::all_of(types, &std::optional<DataType>::has_value)) break;
  }
  return types;
}

Examples example_results(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  require(!op.schema().uses_lists, "a branch or a loop that keeps lists can't be called inside a trace");
  try {
    return {by_expanding(op, inputs, args)};
  } catch (const UnknownValues&) {
    if (&op == &if_op()) return naming_errors(op, [&] { return of_branches(inputs, args); });
    if (&op == &while_op()) return naming_errors(op, [&] { return of_loop(inputs, args); });
    Examples results;
    if (&op == &gradient_op()) {
      results = through(*args[0].as_subgraph(), inputs);
      for (const int64_t source : args[1].as_ints()) results.arrays.push_back(without_elements(inputs[source]));
      return results;
    }
    if (op.getOpName() == text(op.schema().derived_from, kVjpSuffix)) {
      const IntSpan wanted = args.back().as_ints();
      for (std::size_t k = 0; k < wanted.size(); ++k) {
        if (wanted[k] != 0) results.arrays.push_back(without_elements(inputs[k]));
      }
      return results;
    }
    if (std::optional<Examples> made_up = by_running_on_ones(op, inputs, args)) return *made_up;
    throw;
  }
}

}  // namespace ndops
