// Finds under which predicates, and in which loops, each step is live.

#include "graph/samediff/dataflow.h"

namespace ndops::samediff {
namespace {

using enum StepKind;

constexpr int kRoot = Dataflow::kRoot;
constexpr int kNever = Dataflow::kNever;
/// A free merge needs one more level than its scope.
constexpr int kDeepest = Program::kDeepest - 1;

class ScopeFinder {
 public:
  explicit ScopeFinder(Dataflow& flow) : flow_(flow), scopes_(flow.scopes), variables_(flow.variables) {}

  void run() {
    scopes_ = {{}, {.parent = kRoot, .depth = 1}};
    find_loop_switches();
    for (const int step : flow_.order) {
      current_ = step;
      place(flow_.steps[step]);
      trace_values(flow_.steps[step]);
    }
    for (const int index : flow_.order) {
      const Step& step = flow_.steps[index];
      if (step.kind != kLoopMerge || step.scope == kNever) continue;
      require(holds(scopes_[variables_[step.next].scope].loop, step.scope), flow_.label(index),
              " takes its next value from another loop");
    }
  }

 private:
  /// Java's loops have no loop_cond, so a loop's predicate is known by the switches that lead to its exits.
  void find_loop_switches() {
    std::vector<int> first_hand(variables_.size());  // each variable, followed back through identities
    for (std::size_t k = 0; k < first_hand.size(); ++k) first_hand[k] = static_cast<int>(k);
    std::set<int> predicates;
    for (const int index : flow_.order) {
      const Step& step = flow_.steps[index];
      if (step.kind == kPass) first_hand[step.outputs[0]] = first_hand[step.inputs[0]];
      if (step.kind != kExit) continue;
      const int leaving = first_hand[step.inputs[0]];
      const int maker = variables_[leaving].step;
      require(maker != kNone && flow_.steps[maker].kind == kSwitch && flow_.steps[maker].outputs[0] == leaving,
              flow_.label(index), " is an exit whose input isn't the false output of a switch");
      exit_predicates_[index] = flow_.steps[maker].inputs[1];
      predicates.insert(flow_.steps[maker].inputs[1]);
    }
    for (Step& step : flow_.steps) step.drives_loop = step.kind == kSwitch && predicates.contains(step.inputs[1]);
  }

  bool holds(int outer, int inner) const { return flow_.ancestor(inner, scopes_[outer].depth) == outer; }

  int add_scope(int parent, int predicate, bool side) {
    require(scopes_[parent].depth < kDeepest, flow_.label(current_), " is inside more than ", kDeepest,
            " branches and loops");
    scopes_.push_back({parent, scopes_[parent].depth + 1, scopes_[parent].loop, predicate, side});
    return static_cast<int>(scopes_.size()) - 1;
  }

  /// The part of the scope in which the predicate has that value.
  int narrowed(int scope, int predicate, bool side) {
    if (scope == kNever) return kNever;
    for (int outer = scope; outer != kRoot; outer = scopes_[outer].parent) {
      if (flow_.is_loop(outer) || scopes_[outer].predicate != predicate) continue;
      return scopes_[outer].side == side ? scope : kNever;
    }
    const auto [found, is_new] = branches_.emplace(std::tuple(scope, predicate, side), kNone);
    if (is_new) found->second = add_scope(scope, predicate, side);
    return found->second;
  }

  /// Where both are live.
  int common_part(int a, int b) {
    if (a == kNever || b == kNever) return kNever;
    if (holds(a, b)) return b;
    if (holds(b, a)) return a;
    if (!holds(scopes_[b].loop, a)) std::swap(a, b);
    require(holds(scopes_[b].loop, a), flow_.label(current_), " uses values of two loops, neither inside the other");
    const auto [found, is_new] = common_parts_.emplace(std::pair(a, b), kNone);
    if (!is_new) return found->second;
    std::vector<int> branches;
    for (; !holds(b, a); b = scopes_[b].parent) branches.push_back(b);
    for (; !branches.empty(); branches.pop_back()) {
      a = narrowed(a, scopes_[branches.back()].predicate, scopes_[branches.back()].side);
    }
    return found->second = a;
  }

  void place(Step& step) {
    if (step.kind == kMerge) {
      const auto is_dead = [&](int input) { return variables_[input].scope == kNever; };
      if (std::ranges::none_of(step.inputs, is_dead)) return place_merge(step);
      step.inputs = {step.inputs[is_dead(step.inputs[0]) ? 1 : 0]};
      step.kind = kPass;
    }
    flow_.for_each_need(step, [&](int need) { step.scope = common_part(step.scope, variables_[need].scope); });
    int result = step.scope;
    if (step.kind == kFrame && step.scope != kNever) {
      result = step.scope = add_scope(step.scope, kNone, true);
      scopes_[result].loop = result;
    } else if (step.kind == kExit && step.scope != kNever) {
      result = place_exit(step);
    }
    for (std::size_t k = 0; k < step.outputs.size(); ++k) {
      const bool is_branch = step.kind == kSwitch && !step.drives_loop;
      variables_[step.outputs[k]].scope =
          is_branch ? narrowed(result, variables_[step.inputs[1]].origin, k == 1) : result;
    }
  }

  int place_exit(Step& step) {
    step.scope = scopes_[step.scope].loop;
    require(step.scope != kRoot, flow_.label(current_), " is an exit outside any loop");
    Scope& loop = scopes_[step.scope];
    const int predicate = exit_predicates_.at(current_);
    require(loop.predicate == kNone || variables_[loop.predicate].origin == variables_[predicate].origin,
            flow_.label(current_), " leaves its loop on another condition than the loop's other exits");
    loop.predicate = predicate;
    return loop.parent;
  }

  void place_merge(Step& step) {
    int first = variables_[step.inputs[0]].scope;
    int second = variables_[step.inputs[1]].scope;
    if (scopes_[first].loop != scopes_[second].loop) {
      // A branch of a loop may give a constant, which is in no loop.
      const bool is_first_inner = holds(scopes_[second].loop, scopes_[first].loop);
      int& outer = is_first_inner ? second : first;
      const int inner_loop = scopes_[is_first_inner ? first : second].loop;
      require(holds(outer, inner_loop), flow_.label(current_), " merges values of different loops");
      outer = inner_loop;
    }
    for (step.scope = first; !holds(step.scope, second);) step.scope = scopes_[step.scope].parent;
    int result = step.scope;
    const bool are_two_sides = first != second && scopes_[first].parent == step.scope &&
                               scopes_[second].parent == step.scope && first != step.scope && second != step.scope &&
                               scopes_[first].predicate == scopes_[second].predicate;
    if (!are_two_sides) {
      step.kind = kFreeMerge;
      // Where both are live the second counts, as in Java. But a file without control dependencies shows a branch of
      // constants as always live, and then the other input tells which was meant.
      if (second == step.scope && first != step.scope) std::swap(step.inputs[0], step.inputs[1]);
      if (first != step.scope && second != step.scope) {
        const int is_live = step.outputs.emplace_back(flow_.add_variable(kBool, current_));
        variables_[is_live].scope = step.scope;
        result = narrowed(step.scope, is_live, true);
      }
    }
    variables_[step.outputs[0]].scope = result;
  }

  /// Finds the outputs' origins, and whether they can fire assertions.
  void trace_values(const Step& step) {
    const auto asserts = [&](int variable) { return variables_[variable].asserts; };
    const bool is_gated = std::ranges::any_of(step.waits, asserts);
    // What waits for a switch, or for a loop's variable, only wants to know that it is live.
    const bool is_pivot = step.kind == kSwitch || step.kind == kFrame || step.kind == kEnter || step.kind == kLoopMerge;
    const bool is_check =
        step.kind == kAssert || step.kind == kExit || (step.op != nullptr && step.op->getOpName() == "check_numerics");
    const bool is_alias =
        step.kind == kSwitch || step.kind == kEnter || step.kind == kNextIteration || (step.kind == kPass && !is_gated);
    const bool can_fail = is_check || is_gated || (!is_pivot && std::ranges::any_of(step.inputs, asserts));
    for (const int output : step.outputs) {
      variables_[output].asserts = can_fail;
      if (is_alias) variables_[output].origin = variables_[step.inputs[0]].origin;
      if (is_alias || step.kind == kPass) variables_[output].dtype = variables_[step.inputs[0]].dtype;
    }
  }

  Dataflow& flow_;
  std::vector<Scope>& scopes_;
  std::vector<Variable>& variables_;
  int current_ = kNone;
  std::map<int, int> exit_predicates_;
  std::map<std::tuple<int, int, bool>, int> branches_;
  std::map<std::pair<int, int>, int> common_parts_;
};

}  // namespace

void find_scopes(Dataflow& flow) { ScopeFinder(flow).run(); }

}  // namespace ndops::samediff
