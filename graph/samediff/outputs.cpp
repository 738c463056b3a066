// A SameDiff file seldom says what its outputs are. They are taken to be the last values that aren't there for
// training.

#include <ranges>

#include "graph/json.h"
#include "graph/samediff/dataflow.h"

namespace ndops::samediff {
namespace {

using enum StepKind;

/// A flag for each variable.
using Marks = std::vector<bool>;

bool is_op(const Step& step, std::string_view name) { return step.op != nullptr && step.op->getOpName() == name; }

bool is_loss_op(const Step& step) {
  return step.op != nullptr &&
         (step.op->getOpName().ends_with("_loss") || step.op->getOpName().ends_with("_with_logits"));
}

class OutputChooser {
 public:
  OutputChooser(const Dataflow& flow, const Source& source)
      : flow_(flow), source_(source), users_(flow.variables.size()) {
    for (const Step& step : flow.steps) {
      if (step.kind == kFrame) continue;
      for (const int input : step.inputs) users_[input].push_back(&step);
      if (step.next != kNone) users_[step.next].push_back(&step);
    }
    fed_ = downstream_of(sources_of_kind(VariableKind::kPlaceholder));
  }

  std::vector<int> run() const {
    std::vector<int> outputs = named(source_.outputs);
    if (!outputs.empty()) return outputs;

    const Marks dummies = find_dummies();
    const Marks training = find_training();
    const auto is_used = [&](int variable) {
      return std::ranges::any_of(users_[variable], [&](const Step* user) { return !training[user->outputs[0]]; });
    };
    std::vector<int> last;
    int latest = kNone;
    for (const int index : flow_.order) {
      const Step& step = flow_.steps[index];
      // The spare outputs of an op, such as an LSTM's last state, count only if it is the last op.
      const bool is_last = std::ranges::none_of(step.outputs, is_used);
      for (const int output : step.outputs) {
        if (!is_requestable(output) || dummies[output] || training[output]) continue;
        // What only a loss uses is a prediction if it depends on an input, and otherwise a penalty.
        if (is_last && (users_[output].empty() || fed_[output])) last.push_back(output);
        if (is_always_live(output) && flow_.variables[output].dtype != kBool) latest = output;
      }
    }
    std::ranges::copy_if(last, std::back_inserter(outputs), [&](int output) { return is_always_live(output); });
    if (outputs.empty()) outputs = last;
    if (outputs.empty()) outputs = named(source_.losses);
    if (outputs.empty() && latest != kNone) outputs = {latest};
    // All that it computes are assertions, or it computes nothing.
    for (int variable = static_cast<int>(users_.size()) - 1; outputs.empty() && variable >= 0; --variable) {
      if (is_requestable(variable) && is_always_live(variable) && users_[variable].empty()) outputs = {variable};
    }
    for (int variable = 0; outputs.empty() && variable < std::ssize(users_); ++variable) {
      if (is_requestable(variable)) outputs = {variable};
    }
    require(!outputs.empty(), "the graph has no variables");
    return outputs;
  }

 private:
  bool is_always_live(int variable) const { return flow_.variables[variable].scope == Dataflow::kRoot; }
  bool is_requestable(int variable) const {
    const Variable& found = flow_.variables[variable];
    return !found.name.empty() && flow_.scopes[found.scope].loop == Dataflow::kRoot;
  }

  /// Those that can be requested, each once.
  std::vector<int> named(const Names& names) const {
    std::vector<int> variables;
    std::set<int> seen;
    for (const std::string& name : names) {
      const auto found = flow_.variables_by_name.find(name);
      if (found != flow_.variables_by_name.end() && is_requestable(found->second) &&
          seen.insert(found->second).second) {
        variables.push_back(found->second);
      }
    }
    return variables;
  }

  std::vector<int> sources_of_kind(VariableKind kind) const {
    std::vector<int> variables;
    for (int variable = 0; variable < std::ssize(flow_.variables); ++variable) {
      const SourceVariable* stored = flow_.variables[variable].source;
      if (stored != nullptr && stored->kind == kind) variables.push_back(variable);
    }
    return variables;
  }

  /// The variables, and all that is computed from them; or against the flow, all that they are computed from.
  Marks reached_from(std::vector<int> pending, bool goes_down) const {
    Marks marks(flow_.variables.size());
    Marks is_visited(flow_.steps.size());
    const auto visit = [&](const Step& step) {
      if (is_visited[&step - flow_.steps.data()]) return;
      is_visited[&step - flow_.steps.data()] = true;
      const std::vector<int>& further = goes_down ? step.outputs : step.inputs;
      pending.insert(pending.end(), further.begin(), further.end());
      if (!goes_down && step.next != kNone) pending.push_back(step.next);
    };
    while (!pending.empty()) {
      const int variable = pending.back();
      pending.pop_back();
      if (marks[variable]) continue;
      marks[variable] = true;
      if (goes_down) {
        for (const Step* user : users_[variable]) visit(*user);
      } else if (flow_.variables[variable].step != kNone) {
        visit(flow_.steps[flow_.variables[variable].step]);
      }
    }
    return marks;
  }
  Marks downstream_of(std::vector<int> variables) const { return reached_from(std::move(variables), true); }

  /// What only orders or steers: the results of assertions, lists' handles, a branch's pivots, Java's loop counters.
  Marks find_dummies() const {
    Marks dummies(flow_.variables.size());
    const auto is_dummy = [&](int variable) -> bool { return dummies[variable]; };
    for (const int index : flow_.order) {
      const Step& step = flow_.steps[index];
      const bool is_pivot = step.kind == kSwitch && flow_.variables[step.inputs[0]].dtype == kBool &&
                            flow_.variables[step.inputs[0]].origin == flow_.variables[step.inputs[1]].origin;
      const bool is_counter = step.kind == kPass && step.node != nullptr && step.node->op_name == "merge" &&
                              flow_.variables[step.inputs[0]].source != nullptr;
      const bool is_derived = step.kind != kList && !step.inputs.empty() && std::ranges::all_of(step.inputs, is_dummy);
      for (const int output : step.outputs) {
        dummies[output] = step.kind == kAssert || step.kind == kNoop || is_pivot || is_counter || is_derived ||
                          flow_.variables[output].list != kNone;
      }
    }
    return dummies;
  }

  /// Without a training configuration: the inputs that never meet a weight before the loss does.
  std::vector<int> likely_labels(const Marks& is_loss) const {
    const Marks trained = downstream_of(sources_of_kind(VariableKind::kTrainable));
    const auto is_weight = [&](int variable) { return trained[variable] && !fed_[variable]; };
    std::vector<int> layers;
    for (const Step& step : flow_.steps) {
      if (step.kind > kLegacy || is_loss[step.outputs[0]] || std::ranges::none_of(step.inputs, is_weight)) continue;
      if (fed_[step.outputs[0]]) layers.push_back(step.outputs[0]);
    }
    if (layers.empty()) return {};
    const Marks features = reached_from(layers, false);
    std::vector<int> labels = sources_of_kind(VariableKind::kPlaceholder);
    const Marks reaches_loss = reached_from(named(source_.losses), false);
    std::erase_if(labels, [&](int variable) { return features[variable] || !reaches_loss[variable]; });
    return labels;
  }

  /// The labels, the losses, and all that is computed from them or only for them.
  Marks find_training() const {
    std::vector<int> starts = named(source_.losses);
    std::vector<int> labels = named(configured_names(source_, {"dataSetLabelMapping", "dataSetLabelMaskMapping"}));
    if (starts.empty() && labels.empty()) return Marks(flow_.variables.size());
    for (const Step& step : flow_.steps) {
      if (is_loss_op(step)) starts.push_back(step.outputs[0]);
    }
    if (labels.empty()) labels = likely_labels(downstream_of(starts));
    // Java also marks a model's plain output as the loss, once it is asked for gradients.
    if (labels.empty() && std::ranges::none_of(flow_.steps, is_loss_op)) return Marks(flow_.variables.size());
    starts.insert(starts.end(), labels.begin(), labels.end());
    Marks training = downstream_of(std::move(starts));
    // A cross-entropy that is written out starts with these.
    for (const int index : std::views::reverse(flow_.order)) {
      const Step& step = flow_.steps[index];
      const std::vector<const Step*>& users = users_[step.outputs[0]];
      if ((is_op(step, "log") || is_op(step, "clipbyvalue")) && !users.empty() &&
          std::ranges::all_of(users, [&](const Step* user) -> bool {
            return training[user->outputs[0]] && (is_op(step, "log") || is_op(*user, "log"));
          })) {
        training[step.outputs[0]] = true;
      }
    }
    return training;
  }

  const Dataflow& flow_;
  const Source& source_;
  std::vector<std::vector<const Step*>> users_;
  /// What depends on a placeholder.
  Marks fed_;
};

}  // namespace

Names configured_names(const Source& source, std::initializer_list<const char*> keys) {
  const Json config = parse_json_or_null(source.training_config);
  Names found;
  for (const char* key : keys) {
    const auto names = config.find(key);
    if (names == config.end() || !names->is_array()) continue;
    for (const Json& name : *names) {
      if (name.is_string()) found.push_back(name.get<std::string>());
    }
  }
  return found;
}

std::vector<int> choose_outputs(const Dataflow& flow, const Source& source) {
  return OutputChooser(flow, source).run();
}

}  // namespace ndops::samediff
