// Turns a file's ids and names into steps and variables.

#include "graph/samediff/dataflow.h"

#include "graph/ordering.h"

namespace ndops::samediff {
namespace {

using enum StepKind;

StepKind kind_of_custom(const DeclarableOp& op) {
  static const std::map<std::string_view, StepKind> kSpecial = {
      {"identity", kPass},   {"Assert", kAssert},   {"noop", kNoop},        {"create_list", kList},
      {"write_list", kList}, {"read_list", kList},  {"size_list", kList},   {"gather_list", kList},
      {"stack_list", kList}, {"split_list", kList}, {"delete_list", kList}, {"scatter_list", kList}};
  const auto found = kSpecial.find(op.getOpName());
  return found == kSpecial.end() ? kCustom : found->second;
}

std::optional<StepKind> kind_of_logic(const SourceNode& node) {
  // It marks where gradients from outside enter, and computes nothing.
  if (node.op_name == "ExternalErrorsFn") return kNoop;
  static const std::map<int64_t, StepKind> kByNumber = {{30, kSwitch},        {60, kMerge}, {70, kPass},
                                                        {80, kNextIteration}, {90, kExit},  {100, kEnter}};
  const auto found = kByNumber.find(node.number);
  return found == kByNumber.end() ? std::nullopt : std::optional(found->second);
}

Step step_for(const SourceNode& node, Lacks& lacks) {
  Step step{.kind = kCustom, .node = &node, .inputs = {}, .outputs = {}, .waits = {}};
  const auto lack = [&](std::string_view what) {
    const std::string op = node.op_name.empty() ? text("number ", node.number) : text("'", node.op_name, "'");
    lacks.add(text(what, " ", op), text("node '", node.name, "'"));
  };
  if (node.family == Family::kUserCode) {
    lack("the Java code of the user-defined op");
  } else if (node.family == Family::kLogic) {
    step.kind = kind_of_logic(node).value_or(kCustom);
    if (step.kind == kCustom) lack("the control-flow op");
  } else if (node.family == Family::kCustom) {
    step.op = find_custom_op(node);
    if (step.op == nullptr) lack(node.op_name == "invoke" ? "calls of sub-graphs, by the op" : "the op");
    if (step.op != nullptr) step.kind = kind_of_custom(*step.op);
  } else {
    step.kind = kLegacy;
    step.op = find_legacy_op(node);
    if (step.op == nullptr) lack(text("of family ", static_cast<int>(node.family), ", the op"));
  }
  return step;
}

std::string frame_of(const SourceNode& enter) {
  for (const Names* names : {&enter.property("frameName").strings, &enter.arguments.getSArgs()}) {
    if (!names->empty()) return text("name ", names->front());
  }
  require(enter.arguments.getNumIArgs() > 0, "node '", enter.name, "' enters a frame that it doesn't name");
  return text("number ", enter.arguments.getIArgs()[0]);
}

class Wiring {
 public:
  explicit Wiring(Source& source) : source_(source) {}

  Dataflow run() {
    for (const SourceVariable& variable : source_.variables) add_file_variable(variable);
    for (const SourceNode& node : source_.nodes) add_step(node);
    const int node_count = static_cast<int>(flow_.steps.size());
    for (int step = 0; step < node_count; ++step) add_inputs(step);
    for (int step = 0; step < node_count; ++step) add_waits(step);
    delay_sources();
    for (int step = 0; step < node_count; ++step) move_waits_off_logic(step);
    for (int step = 0; step < node_count; ++step) join_loop(step);
    put_in_order();
    // What is left of an op that was removed from the graph.
    std::erase_if(flow_.variables_by_name, [&](const auto& entry) {
      Variable& variable = flow_.variables[entry.second];
      if (variable.step == kNone && variable.source == nullptr) variable.name.clear();
      return variable.name.empty();
    });
    return std::move(flow_);
  }

 private:
  void add_file_variable(const SourceVariable& stored) {
    const int index =
        flow_.add_variable(stored.array.defined() ? stored.array.dtype() : held_as(stored.type).value_or(kFloat32));
    flow_.variables[index].name = stored.name;
    if (stored.kind != VariableKind::kComputed) flow_.variables[index].source = &stored;
    require(flow_.variables_by_name.emplace(stored.name, index).second, "two variables are named '", stored.name, "'");
    require(variables_by_id_.emplace(stored.id, index).second, "variable '", stored.name, "' has the id of another");
  }

  void add_step(const SourceNode& node) {
    const int index = static_cast<int>(flow_.steps.size());
    Step& step = flow_.steps.emplace_back(step_for(node, source_.lacks));
    require(node_ids_.insert(node.id).second, "node '", node.name, "' has the id of another");
    steps_by_name_.emplace(node.name, index);

    const std::size_t least = std::max<std::size_t>(node.output_names.size(), step.kind == kSwitch ? 2 : 1);
    for (std::size_t k = 0; k < least || variables_by_id_.contains({node.id, k}); ++k) {
      const auto [entry, is_new] = variables_by_id_.emplace(Id(node.id, k), flow_.variables.size());
      // A variable that was given stored values no longer comes from its node.
      const bool is_listed = !is_new && flow_.variables[entry->second].source == nullptr;
      Variable& output =
          flow_.variables[step.outputs.emplace_back(is_listed ? entry->second : flow_.add_variable(kBool))];
      output.step = index;
      if (k < node.output_types.size()) output.dtype = held_as(node.output_types[k]).value_or(kFloat32);
      if (is_new && k < node.output_names.size() && !node.output_names[k].empty() &&
          flow_.variables_by_name.emplace(node.output_names[k], entry->second).second) {
        output.name = node.output_names[k];
      }
    }
  }

  void add_inputs(int index) {
    Step& step = flow_.steps[index];
    for (const Id& id : step.node->inputs) {
      const auto found = variables_by_id_.find(id);
      require(found != variables_by_id_.end(), flow_.label(index), " takes ", id.first, ":", id.second,
              ", which is no variable's id");
      step.inputs.push_back(made(found->second, flow_.label(index)));
    }
    if (step.kind == kMerge && step.inputs.size() == 2) {
      // Java adds a counter to each loop that it never finishes wiring: a merge of a scalar and itself.
      std::erase(step.inputs, step.outputs[0]);
      if (step.inputs.size() == 1) step.kind = kPass;
    }
    if (step.kind < kAssert || step.kind == kNoop) return;
    const std::size_t count = step.kind == kSwitch || step.kind == kMerge ? 2 : 1;
    require(step.inputs.size() == count || (step.kind == kAssert && !step.inputs.empty()), flow_.label(index), " has ",
            step.inputs.size(), " input(s), but '", step.node->op_name, "' takes ", count);
    require(step.outputs.size() == (step.kind == kSwitch ? 2 : 1), flow_.label(index), " has ", step.outputs.size(),
            " outputs, which '", step.node->op_name, "' doesn't give");
  }

  int made(int variable, const Label& user) const {
    const Variable& used = flow_.variables[variable];
    require(used.step != kNone || used.source != nullptr, user, " needs '", used.name, "', which no node makes");
    return variable;
  }

  /// Java's lists of names mix nodes and variables, which mostly have the same names.
  std::vector<int> waits_named(const Names& names, bool prefers_nodes, const Label& who) const {
    std::vector<int> waits;
    for (std::string_view name : names) {
      if (name.starts_with('^')) name.remove_prefix(1);
      const auto variable = flow_.variables_by_name.find(name);
      const auto step = steps_by_name_.find(name);
      const bool is_variable = variable != flow_.variables_by_name.end();
      if (step == steps_by_name_.end() || (is_variable && !prefers_nodes)) {
        require(is_variable, who, " waits for '", name, "', which is neither a node nor a variable");
        waits.push_back(made(variable->second, who));
      } else if (const Step& awaited = flow_.steps[step->second]; awaited.kind == kSwitch) {
        waits.insert(waits.end(), awaited.inputs.begin(), awaited.inputs.end());  // It runs whichever output is live.
      } else {
        waits.push_back(awaited.outputs[0]);
      }
    }
    return waits;
  }

  void add_waits(int index) {
    Step& step = flow_.steps[index];
    if (!step.node->waits_for.empty()) step.waits = waits_named(step.node->waits_for, false, flow_.label(index));
    for (const int output : step.outputs) {
      if (output >= std::ssize(source_.variables) || source_.variables[output].waits_for.empty()) continue;
      const std::vector<int> more = waits_named(source_.variables[output].waits_for, true, flow_.label(index));
      step.waits.insert(step.waits.end(), more.begin(), more.end());
    }
  }

  void add_pass(const SourceNode* node, int input, int output, std::vector<int> waits) {
    flow_.variables[output].step = static_cast<int>(flow_.steps.size());
    flow_.steps.push_back({.node = node, .inputs = {input}, .outputs = {output}, .waits = std::move(waits)});
  }

  /// A constant that waits for something is used through a step that does.
  void delay_sources() {
    std::map<int, int> delayed;
    for (int index = 0; index < std::ssize(source_.variables); ++index) {
      const SourceVariable* stored = flow_.variables[index].source;
      if (stored != nullptr && !stored->waits_for.empty())
        delayed[index] = flow_.add_variable(flow_.variables[index].dtype);
    }
    const auto redirect = [&](std::vector<int>& variables) {
      for (int& variable : variables) {
        if (const auto found = delayed.find(variable); found != delayed.end()) variable = found->second;
      }
    };
    std::vector<std::vector<int>> waits;
    for (const auto& [variable, use] : delayed) {
      const SourceVariable& stored = source_.variables[variable];
      redirect(waits.emplace_back(waits_named(stored.waits_for, true, {"variable", stored.name})));
    }
    for (Step& step : flow_.steps) {
      redirect(step.inputs);
      redirect(step.waits);
    }
    auto next = waits.begin();
    for (const auto& [variable, use] : delayed) add_pass(nullptr, variable, use, std::move(*next++));
  }

  /// Later stages then meet control dependencies only on steps that compute or pass on a value.
  void move_waits_off_logic(int index) {
    Step& step = flow_.steps[index];
    if (step.kind < kSwitch || step.waits.empty()) return;
    std::vector<int> waits = std::exchange(step.waits, {});
    if (step.kind == kMerge) {
      const int named = step.outputs[0];
      step.outputs[0] = flow_.add_variable(flow_.variables[named].dtype, index);
      add_pass(step.node, step.outputs[0], named, std::move(waits));
    } else {
      const int given = step.inputs[0];
      step.inputs[0] = flow_.add_variable(flow_.variables[given].dtype);
      add_pass(step.node, given, step.inputs[0], std::move(waits));
    }
  }

  bool comes_from(int variable, StepKind kind) const {
    return flow_.variables[variable].step != kNone && flow_.steps[flow_.variables[variable].step].kind == kind;
  }

  void join_loop(int index) {
    if (flow_.steps[index].kind == kEnter) {
      const SourceNode* node = flow_.steps[index].node;
      const auto [frame, is_new] = frames_.emplace(frame_of(*node), flow_.steps.size());
      if (is_new) {
        const int output = flow_.add_variable(kBool, frame->second);
        flow_.steps.push_back({.kind = kFrame, .node = node, .inputs = {}, .outputs = {output}, .waits = {}});
      }
      flow_.steps[frame->second].inputs.push_back(flow_.steps[index].inputs[0]);
      flow_.steps[index].waits = flow_.steps[frame->second].outputs;
    }
    Step& step = flow_.steps[index];
    if (step.kind != kMerge) return;
    if (comes_from(step.inputs[0], kNextIteration)) std::swap(step.inputs[0], step.inputs[1]);
    if (!comes_from(step.inputs[1], kNextIteration)) return;
    require(comes_from(step.inputs[0], kEnter), flow_.label(index), " merges a next_iteration, but not with an enter");
    step.kind = kLoopMerge;
    step.next = step.inputs[1];
    step.inputs.pop_back();
  }

  void put_in_order() {
    const auto needs_of = [&](int index) {
      std::vector<int> needs;
      flow_.for_each_need(flow_.steps[index], [&](int variable) {
        if (comes_from(variable, kNextIteration)) fail(flow_.label(index), " uses a next_iteration, but isn't a merge");
        if (flow_.variables[variable].step != kNone) needs.push_back(flow_.variables[variable].step);
      });
      return needs;
    };
    const auto name_of = [&](int index) { return std::string(flow_.label(index).name); };
    flow_.order = order_by_needs(static_cast<int>(flow_.steps.size()), needs_of, name_of);
  }

  Source& source_;
  Dataflow flow_;
  std::map<Id, int> variables_by_id_;
  std::set<std::int32_t> node_ids_;
  std::map<std::string_view, int> steps_by_name_;
  std::map<std::string, int> frames_;
};

}  // namespace

int Dataflow::add_variable(DataType dtype, int step) {
  const int index = static_cast<int>(variables.size());
  variables.push_back({.name = {}, .dtype = dtype, .step = step, .origin = index});
  return index;
}

Label Dataflow::label(int step) const {
  if (steps[step].node != nullptr) return {"node", steps[step].node->name};
  return {"variable", variables[steps[step].inputs[0]].name};
}

int Dataflow::ancestor(int scope, int depth) const {
  while (scopes[scope].depth > depth) scope = scopes[scope].parent;
  return scope;
}

bool Dataflow::holds_list(int variable) const {
  const int list = variables[variable].list;
  return list != kNone && (lists[list].contents == kNone || lists[list].contents == variable);
}

Dataflow wire_up(Source& source) { return Wiring(source).run(); }

}  // namespace ndops::samediff
