// TensorArrays, which a SameDiff graph changes in place, as ndops's immutable lists.

#include "ndops/ops/lists.h"

#include "graph/samediff/dataflow.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ops/array_list.h"
#include "ops/inlined_ops.h"

namespace ndops::samediff {
namespace {

using enum StepKind;

/// Java counts a negative index from past the end, so -1 appends.
Arrays write(const NDArray& list, const NDArray& index, const NDArray& x) {
  auto position = index.item<int64_t>();
  if (position < 0) position = std::max<int64_t>(position + ArrayList::of(list).size() + 1, 0);
  return call_op("write_list", {list, x}, {{"index", position}});
}

/// The one index -1 stands for all rows.
Arrays scatter(const NDArray& list, const NDArray& indices, const NDArray& x) {
  const Dims positions(indices.to_vector<int64_t>());
  if (positions == IntSpan{-1}) return call_op("unstack_list", {list, x});
  return call_op("scatter_list", {list, x}, {{"indices", positions}});
}

Arrays written_elements(const NDArray& list) {
  Arrays elements;
  ArrayList::of(list).for_each([&](int64_t /*position*/, const NDArray& element) { elements.push_back(element); });
  require(!elements.empty(), "no element of the list has been written, so their type and shape aren't known");
  return elements;
}

Arrays concatenate(const NDArray& list) { return {concat(written_elements(list))}; }

/// The one index -1 stands for all that have been written. A loop that never ran gathers none.
Arrays gather(const NDArray& list, const NDArray& indices, DataType dtype_if_none) {
  const Dims positions(indices.to_vector<int64_t>());
  if (positions.empty()) return {NDArray::empty({0}, dtype_if_none)};
  if (positions == IntSpan{-1}) return {stack(written_elements(list))};
  return call_op("gather_list", {list}, {{"indices", positions}});
}

const DeclarableOp& write_op = declare_inlined_op("samediff.write_list", {}, &write, true);
const DeclarableOp& scatter_op = declare_inlined_op("samediff.scatter_list", {}, &scatter, true);
const DeclarableOp& gather_op =
    declare_inlined_op("samediff.gather_list", {{.name = "dtype", .kind = ArgKind::kDataType}}, &gather, true);
const DeclarableOp& concatenate_op = declare_inlined_op("samediff.concatenate_list", {}, &concatenate, true);

bool is(const Step& step, std::string_view op) { return step.op->getOpName() == op; }

/// How many inputs the op has before its flow, the handle included.
std::size_t operand_count(const Step& step) {
  if (is(step, "size_list") || is(step, "stack_list")) return 1;
  return is(step, "read_list") || is(step, "gather_list") || is(step, "delete_list") ? 2 : 3;
}

class ListFinder {
 public:
  explicit ListFinder(Dataflow& flow) : flow_(flow), roles_(flow.variables.size()), is_spent_(flow.variables.size()) {}

  void run(Lacks& lacks) {
    for (const int index : flow_.order) {
      const Step& step = flow_.steps[index];
      if (step.kind == kList) {
        follow_op(index, lacks);
      } else if (step.kind >= kPass && step.kind != kFrame) {
        follow_logic(index, lacks);
      }
    }
    for (const int index : flow_.order) {
      const Step& step = flow_.steps[index];
      if (step.kind != kLoopMerge || list_of(step.next) == list_of(step.outputs[0])) continue;
      for (const int end : {step.next, step.outputs[0]}) {
        if (list_of(end) != kNone) change_in_place(list_of(end));
      }
      if (list_of(step.next) != kNone && list_of(step.outputs[0]) != kNone) lack_choice(index, lacks);
    }
    keep_file_order();
  }

 private:
  enum class Role : std::uint8_t { kHandle, kFlow, kSharedFlow };

  int list_of(int variable) const { return flow_.variables[variable].list; }

  void change_in_place(int list) {
    if (flow_.lists[list].contents != kNone) return;
    flow_.lists[list].contents = flow_.add_variable(kInt64);
    flow_.variables.back().list = list;
  }

  void lack_choice(int index, Lacks& lacks) const {
    lacks.add("a choice between different lists", text(flow_.label(index)));
  }

  void follow_logic(int index, Lacks& lacks) {
    const Step& step = flow_.steps[index];
    int given = step.inputs[0];
    if (step.kind == kMerge || step.kind == kFreeMerge) {
      const int other = list_of(given) == kNone ? std::exchange(given, step.inputs[1]) : step.inputs[1];
      if (list_of(other) != list_of(given)) change_in_place(list_of(given));
      if (list_of(other) != list_of(given) && list_of(other) != kNone) lack_choice(index, lacks);
    }
    if (list_of(given) == kNone) return;
    Role role = roles_[given];
    // Every iteration starts from a flow that enters a loop without being one of its variables.
    if (step.kind == kEnter && role == Role::kFlow) role = Role::kSharedFlow;
    if (step.kind == kLoopMerge && role == Role::kSharedFlow) role = Role::kFlow;
    for (const int output : std::span(step.outputs).first(step.kind == kSwitch ? 2 : 1)) {
      flow_.variables[output].list = list_of(given);
      roles_[output] = role;
    }
  }

  void follow_op(int index, Lacks& lacks) {
    const Step& step = flow_.steps[index];
    int list = static_cast<int>(flow_.lists.size());
    if (is(step, "create_list")) {
      flow_.lists.emplace_back();
    } else {
      require(step.inputs.size() >= operand_count(step), flow_.label(index), " has ", step.inputs.size(),
              " input(s), but '", step.node->op_name, "' takes ", operand_count(step));
      list = list_of(step.inputs[0]);
      if (list == kNone) return lacks.add("a list that the graph doesn't create", text(flow_.label(index)));
      if (!has_true_flow(step, list)) change_in_place(list);
    }
    ops_.emplace_back(index, list);
    if (!changes_list(step)) {
      require(step.outputs.size() == 1, flow_.label(index), " has ", step.outputs.size(), " outputs, but gives 1");
      return;
    }
    for (const int output : step.outputs) {
      flow_.variables[output].list = list;
      roles_[output] = is(step, "create_list") && output == step.outputs[0] ? Role::kHandle : Role::kFlow;
    }
  }

  /// Whether the op's flow has seen every change that the op must see, as in TensorFlow's graphs.
  bool has_true_flow(const Step& step, int list) {
    if (step.inputs.size() != operand_count(step) + 1) return false;
    const int given = step.inputs.back();
    if (list_of(given) != list || roles_[given] == Role::kHandle) return false;
    const auto is_a_writer = [&](int wait) {
      return wait != given && list_of(wait) == list && flow_.steps[flow_.variables[wait].step].kind == kList;
    };
    if (std::ranges::any_of(step.waits, is_a_writer)) return false;
    if (!changes_list(step)) return true;
    const bool is_first_writer = roles_[given] == Role::kFlow && !is_spent_[given];
    is_spent_[given] = true;
    return is_first_writer;
  }

  /// The ops on a list that changes in place run in the order in which they were made.
  void keep_file_order() {
    std::vector<int> latest(flow_.lists.size(), kNone);
    for (const auto& [index, list] : ops_) {
      Step& step = flow_.steps[index];
      if (flow_.lists[list].contents == kNone || step.scope == Dataflow::kNever) continue;
      step.follows = std::exchange(latest[list], step.outputs[0]);
    }
    for (int variable = 0; variable < std::ssize(flow_.variables); ++variable) {
      if (list_of(variable) != kNone) flow_.variables[variable].dtype = flow_.holds_list(variable) ? kInt64 : kFloat32;
    }
  }

  Dataflow& flow_;
  std::vector<Role> roles_;
  std::vector<bool> is_spent_;
  std::vector<std::pair<int, int>> ops_;  // each list op, and its list
};

}  // namespace

void find_lists(Dataflow& flow, Lacks& lacks) { ListFinder(flow).run(lacks); }

bool changes_list(const Step& step) {
  return step.kind == kList && (is(step, "create_list") || is(step, "delete_list") || operand_count(step) == 3);
}

Value call_list_op(ProgramBuilder& builder, const Step& step, Values inputs, DataType declared) {
  const SourceNode& node = *step.node;
  // The integer arguments only repeat constant inputs, and a list's second input is the shape of its elements.
  inputs.resize(is(step, "create_list") ? std::min<std::size_t>(inputs.size(), 1) : operand_count(step));
  if (is(step, "write_list")) return builder.call(write_op, inputs, {}, 1, node.name)[0];
  if (is(step, "scatter_list")) return builder.call(scatter_op, inputs, {}, 1, node.name)[0];
  if (is(step, "stack_list")) return builder.call(concatenate_op, inputs, {}, 1, node.name)[0];
  // Java gives elements as they are, whatever type it declared.
  if (is(step, "gather_list")) return builder.call(gather_op, inputs, {declared}, 1, node.name)[0];
  return call_positional(builder, *step.op, node, inputs, {}, {&declared, is(step, "size_list") ? 1U : 0U})[0];
}

}  // namespace ndops::samediff
