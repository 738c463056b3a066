// Makes a Program of a dataflow graph's steps.

#include "graph/samediff/own_ops.h"
#include "graph/samediff/schedule.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/strings.h"

namespace ndops::samediff {
namespace {

using enum StepKind;

ValueInfo input_info(const SourceVariable& stored, DataType dtype) {
  if (!stored.shape || std::ssize(*stored.shape) >= kMaxRank) return {stored.name, dtype, PartialShape::unknown_rank()};
  std::vector<Extent> extents;
  for (const int64_t extent : *stored.shape) extents.emplace_back(std::max<int64_t>(extent, -1));
  if (stored.type == kUtf8) extents.emplace_back();
  return {stored.name, dtype, PartialShape(std::move(extents))};
}

/// A value that is made in a branch is also a result of it, for which the other branch gives a stand-in. So it can be
/// used again in later branches on the same predicate, and be requested.
class Emitter {
 public:
  Emitter(const Source& source, const Dataflow& flow)
      : source_(source),
        flow_(flow),
        values_(flow.variables.size(), Value::kAbsent),
        steps_left_((kMostRepeats * flow.steps.size()) + 1024) {}

  Program run() {
    add_sources();
    std::vector<int> steps;
    std::ranges::copy_if(flow_.order, std::back_inserter(steps),
                         [&](int step) { return flow_.steps[step].scope != Dataflow::kNever; });
    emit(Dataflow::kRoot, steps);

    std::vector<Value> named(flow_.variables.size(), Value::kAbsent);
    for (const auto& [name, variable] : flow_.variables_by_name) {
      if (loop_of(variable) != Dataflow::kRoot) continue;
      named[variable] = required(variable, Dataflow::kRoot);
      builder_.name(named[variable], name);
    }
    for (const int output : choose_outputs(flow_, source_)) {
      const Variable& variable = flow_.variables[output];
      builder_.output(named[output], {variable.name, variable.dtype, PartialShape::unknown_rank()});
    }

    Program program = builder_.finish();
    program.input_shapes = Program::Shapes::kHints;
    std::ranges::copy_if(source_.losses, std::back_inserter(program.loss_names),
                         [&](const std::string& name) { return program.named_values.contains(name); });
    program.metadata = source_.metadata;
    if (!source_.training_config.empty()) program.metadata["training_config"] = source_.training_config;
    return program;
  }

 private:
  /// A step of a loop is emitted again for each of its condition, its body and its exits that needs it.
  static constexpr std::size_t kMostRepeats = 9;

  void add_sources() {
    for (std::size_t k = 0; k < flow_.variables.size(); ++k) {
      const SourceVariable* stored = flow_.variables[k].source;
      if (stored == nullptr) continue;
      const DataType dtype = flow_.variables[k].dtype;
      // A variable that was saved without its values has to be fed, if anything needs it.
      if (stored->kind == VariableKind::kPlaceholder || !stored->array.defined()) {
        values_[k] = builder_.input(input_info(*stored, dtype), stored->array);
      } else {
        const bool is_trained = stored->kind == VariableKind::kTrainable && is_floating(dtype);
        values_[k] =
            builder_.weight(stored->name, stored->array, is_trained ? WeightRole::kParameter : WeightRole::kConstant);
      }
    }
    for (const auto& [name, array] : source_.updater_state) builder_.weight(name, array, WeightRole::kState);
    for (const List& list : flow_.lists) {
      if (list.contents != kNone) values_[list.contents] = zero(kInt64);
    }
  }

  // ---- Values

  int loop_of(int variable) const { return flow_.scopes[flow_.variables[variable].scope].loop; }

  Value zero(DataType dtype) {
    const auto [found, is_new] = zeros_.emplace(dtype, Value::kAbsent);
    if (is_new) found->second = builder_.constant(NDArray::scalar(0, dtype));
    return found->second;
  }

  /// A stand-in where the variable is dead.
  Value value_of(int variable) {
    const Variable& wanted = flow_.variables[variable];
    if (wanted.scope == Dataflow::kNever) return zero(wanted.dtype);
    const Value value = values_[wanted.origin];
    require(value != Value::kAbsent, "'", wanted.name, "' is used outside its loop");
    return value;
  }

  Values values_of(const std::vector<int>& variables) {
    Values values;
    for (const int variable : variables) values.push_back(value_of(variable));
    return values;
  }

  /// Whether the variable is live, as seen from a scope. Absent if it always is.
  Value liveness(int variable, int seen_from) {
    int scope = flow_.variables[variable].scope;
    if (scope == Dataflow::kNever) return zero(kBool);
    Values predicates;
    Dims sides;
    for (; flow_.ancestor(seen_from, flow_.scopes[scope].depth) != scope; scope = flow_.scopes[scope].parent) {
      predicates.push_back(value_of(flow_.scopes[scope].predicate));
      sides.push_back(flow_.scopes[scope].side ? 1 : 0);
    }
    return sides.empty() ? Value::kAbsent : builder_.call(taken_op, predicates, {sides})[0];
  }

  /// The variable's value, or an error where it is dead.
  Value required(int variable, int seen_from) {
    const Value is_live = flow_.holds_list(variable) ? Value::kAbsent : liveness(variable, seen_from);
    if (is_live == Value::kAbsent) return value_of(variable);
    const std::string& name = flow_.variables[variable].name;
    return builder_.call(find_op("checked"), {value_of(variable), is_live},
                         {text("'", name, "' has no value, because it is in a branch that wasn't taken")}, 1, name)[0];
  }

  /// Makes the value wait for the assertions among the step's control dependencies.
  Value gated(Value value, const Step& step, bool is_list) {
    Values inputs = {value};
    const auto add = [&](int wait) {
      if (!flow_.variables[wait].asserts) return;
      inputs.push_back(value_of(wait));
      is_list = is_list || flow_.holds_list(wait);
    };
    std::ranges::for_each(step.waits, add);
    if (step.kind == kNoop) std::ranges::for_each(step.inputs, add);
    return inputs.size() == 1 ? value : builder_.call(is_list ? after_lists_op : after_op, inputs)[0];
  }

  /// The variable for the contents of the list that the step works on, if that changes in place.
  int contents_of(const Step& step) const {
    if (step.kind != kList) return kNone;
    return flow_.lists[flow_.variables[changes_list(step) ? step.outputs[0] : step.inputs[0]].list].contents;
  }

  std::vector<int> changed_in_place_by(const std::vector<int>& steps) const {
    std::set<int> contents;
    for (const int step : steps) {
      if (changes_list(flow_.steps[step])) contents.insert(contents_of(flow_.steps[step]));
    }
    contents.erase(kNone);
    return {contents.begin(), contents.end()};
  }

  // ---- Single steps

  void emit_step(int index) {
    const Step& step = flow_.steps[index];
    require(steps_left_-- > 0, flow_.label(index), " is in too many loops' conditions, one inside the other");
    if (flow_.variables[step.outputs[0]].origin != step.outputs[0]) return;
    Values results = results_of(step);
    if (step.kind == kCustom || step.kind == kLegacy) prepare_for_training(step, results);
    for (std::size_t k = 0; k < step.outputs.size(); ++k) {
      values_[step.outputs[k]] = gated(results[k], step, flow_.holds_list(step.outputs[k]));
    }
  }

  /// Keeps gradients from batch normalisation's statistics, which ND4J stores as trainable, and dropout from a
  /// Trainer's evaluation.
  void prepare_for_training(const Step& step, Values& results) {
    if (step.inputs.empty()) return;
    const std::string& op = step.op->getOpName();
    const auto stored_as = [&](std::size_t position) {
      const Value value = value_of(step.inputs[position]);
      const auto found = stored_as_.find(value);
      return found != stored_as_.end() ? found->second : value;
    };
    if (op == "identity" || op == "cast" || op == "reshape" || op == "squeeze" || op == "expand_dims") {
      stored_as_.emplace(results[0], stored_as(0));
    } else if (op == "batchnorm" || op == "fused_batch_norm") {
      const std::size_t mean = op == "batchnorm" ? 1 : 3;
      for (std::size_t k = mean; k < std::min(mean + 2, step.inputs.size()); ++k)
        builder_.set_role(stored_as(k), WeightRole::kConstant);
    } else if (op == "dropout" || op == "alpha_dropout") {
      results[0] = builder_.call(unless_evaluating_op, {results[0], value_of(step.inputs[0])})[0];
    }
  }

  Values results_of(const Step& step) {
    switch (step.kind) {
      case kCustom:
        return call_custom_op(builder_, flow_, step, values_of(step.inputs));
      case kLegacy:
        return {call_legacy_op(builder_, flow_, step, values_of(step.inputs))};
      case kList:
        return list_results(step);
      case kAssert:
        return call_positional(builder_, *step.op, *step.node, {value_of(step.inputs[0])},
                               OpArgsHolder({}, {}, {}, {}, {}, {message_of(step)}), std::array{kBool});
      case kFreeMerge:
        return free_merge_results(step);
      case kPass:
        return values_of(step.inputs);
      default: {
        Values stand_ins;
        for (const int output : step.outputs) stand_ins.push_back(zero(flow_.variables[output].dtype));
        return stand_ins;
      }
    }
  }

  std::string message_of(const Step& assertion) const {
    constexpr int64_t kLongest = 200;
    for (const int input : assertion.inputs) {
      const SourceVariable* stored = flow_.variables[flow_.variables[input].origin].source;
      if (stored == nullptr || stored->type != kUtf8 || !stored->array.defined()) continue;
      if (stored->array.size() > 0 && stored->array.size() <= kLongest) {
        return text("the assertion failed: ", array_to_strings(stored->array)[0]);
      }
    }
    return "the assertion failed";
  }

  Values list_results(const Step& step) {
    Values inputs = values_of(step.inputs);
    const int contents = contents_of(step);
    if (step.op->getOpName() != "create_list") inputs[0] = contents == kNone ? inputs.back() : values_[contents];
    Value result = call_list_op(builder_, step, std::move(inputs), flow_.variables[step.outputs[0]].dtype);
    if (contents != kNone && changes_list(step)) {
      values_[contents] = gated(result, step, true);
      result = zero(flow_.variables[step.outputs[0]].dtype);
    }
    return {step.outputs.size(), result};
  }

  Values free_merge_results(const Step& step) {
    const Value takes_second = liveness(step.inputs[1], step.scope);
    if (takes_second == Value::kAbsent) return {value_of(step.inputs[1])};
    Values results = builder_.cond(
        takes_second, [&] { return Values{value_of(step.inputs[1])}; },
        [&] { return Values{value_of(step.inputs[0])}; }, step.node->name);
    if (step.outputs.size() > 1) {
      results.push_back(builder_.call("bool_or", {liveness(step.inputs[0], step.scope), takes_second}));
    }
    return results;
  }

  // ---- Scopes

  void emit(int scope, const std::vector<int>& steps) {
    for (const Piece& piece : schedule(flow_, scope, steps)) {
      if (piece.kind == Piece::Kind::kStep) emit_step(piece.steps[0]);
      if (piece.kind == Piece::Kind::kBranches) emit_branches(scope, piece.key, piece.steps);
      if (piece.kind == Piece::Kind::kLoop) emit_loop(piece.key, piece.steps);
    }
  }

  struct Side {
    int scope = kNone;
    std::vector<int> steps;
    /// What the steps compute, apart from the inside of loops.
    std::vector<int> variables;
  };

  void emit_branches(int scope, int predicate, const std::vector<int>& steps) {
    std::array<Side, 2> sides;
    std::vector<const Step*> merges;
    for (const int index : steps) {
      const Step& step = flow_.steps[index];
      if (step.scope == scope) {
        merges.push_back(&step);
        continue;
      }
      const int branch = flow_.ancestor(step.scope, flow_.scopes[scope].depth + 1);
      Side& side = sides[flow_.scopes[branch].side ? 1 : 0];
      side.scope = branch;
      side.steps.push_back(index);
      std::ranges::copy_if(step.outputs, std::back_inserter(side.variables), [&](int output) {
        return flow_.variables[output].origin == output && loop_of(output) == flow_.scopes[scope].loop;
      });
    }

    const std::vector<int> lists = changed_in_place_by(steps);
    const Values lists_before = values_of(lists);
    std::vector<int> results = lists;
    for (const Side& side : sides) results.insert(results.end(), side.variables.begin(), side.variables.end());
    for (const Step* merge : merges) results.push_back(merge->outputs[0]);
    if (results.empty()) return;

    const auto branch = [&](bool taken) {
      const Side& side = sides[taken ? 1 : 0];
      bind(lists, lists_before);
      if (!side.steps.empty()) emit(side.scope, side.steps);
      Values values = values_of(lists);
      for (const Side& other : sides) {
        for (const int variable : other.variables) {
          values.push_back(&other == &side ? value_of(variable) : zero(flow_.variables[variable].dtype));
        }
      }
      for (const Step* merge : merges) {
        const bool is_first = flow_.scopes[flow_.variables[merge->inputs[0]].scope].side == taken;
        values.push_back(value_of(merge->inputs[is_first ? 0 : 1]));
      }
      return values;
    };
    bind(results, builder_.cond(
                      value_of(predicate), [&] { return branch(true); }, [&] { return branch(false); },
                      merges.empty() ? flow_.variables[predicate].name : merges[0]->node->name));
  }

  void emit_loop(int loop, const std::vector<int>& steps) {
    const int predicate = flow_.scopes[loop].predicate;
    if (predicate == kNone) return;
    const std::vector<int> lists = changed_in_place_by(steps);
    std::vector<int> state = lists;
    std::vector<int> next = lists;
    ProgramBuilder::Loop parts;
    parts.initial = values_of(lists);
    std::vector<int> exits;
    std::vector<int> leaving;
    std::vector<int> body_results;
    for (const int index : steps) {
      const Step& step = flow_.steps[index];
      if (changes_list(step) && contents_of(step) != kNone) body_results.push_back(step.outputs[0]);
      if (step.kind == kLoopMerge && step.scope == loop) {
        state.push_back(step.outputs[0]);
        parts.initial.push_back(value_of(step.inputs[0]));
        next.push_back(step.next);
        body_results.push_back(step.next);
      } else if (step.kind == kExit && step.scope == loop) {
        exits.push_back(step.outputs[0]);
        leaving.push_back(step.inputs[0]);
      }
    }

    const auto part = [&](const Values& current, const std::vector<int>& needed, const std::vector<int>& results) {
      bind(state, current);
      emit(loop, steps_behind(flow_, loop, steps, needed));
      Values values;
      for (const int result : results) values.push_back(required(result, loop));
      return values;
    };
    parts.condition = [&](const Values& current) { return part(current, {predicate}, {predicate})[0]; };
    parts.body = [&](const Values& current) { return part(current, body_results, next); };
    const Values last = builder_.while_loop(parts, flow_.steps[steps[0]].node->name);
    bind(exits, part(last, leaving, leaving));
  }

  void bind(const std::vector<int>& variables, const Values& values) {
    for (std::size_t k = 0; k < variables.size(); ++k) values_[variables[k]] = values[k];
  }

  const Source& source_;
  const Dataflow& flow_;
  ProgramBuilder builder_;
  /// For each variable that is its own origin.
  Values values_;
  std::map<DataType, Value> zeros_;
  /// For a value that only rearranges or converts another, the first of that chain.
  std::map<Value, Value> stored_as_;
  std::size_t steps_left_;
};

}  // namespace
}  // namespace ndops::samediff

namespace ndops {

Program import_samediff(const ModelFile& file) {
  samediff::Source source = samediff::read_source(file);
  if (source.losses.empty()) source.losses = samediff::configured_names(source, {"lossVariables"});
  samediff::Dataflow flow = samediff::wire_up(source);
  samediff::find_scopes(flow);
  samediff::find_lists(flow, source.lacks);
  source.lacks.throw_if_any();
  return samediff::Emitter(source, flow).run();
}

}  // namespace ndops
