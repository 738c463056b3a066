#include "graph/samediff/schedule.h"

#include <ranges>
#include <unordered_map>

#include "graph/ordering.h"

namespace ndops::samediff {
namespace {

/// What is scheduled as a whole: a step, or a loop with all that is in it.
struct Item {
  std::vector<int> steps;
  std::vector<int> needs;
  /// Of the branch of the scope that it is in or merges.
  int predicate = kNone;
  int loop = kNone;
  /// How many branches must run after it, one after another.
  int lead = 0;
};

std::vector<Item> items_of(const Dataflow& flow, int scope, const std::vector<int>& steps) {
  std::vector<Item> items;
  std::unordered_map<int, int> items_by_step;
  std::unordered_map<int, int> items_by_loop;
  for (const int index : steps) {
    const Step& step = flow.steps[index];
    Item item;
    for (int inner = step.scope; inner != scope; inner = flow.scopes[inner].parent) {
      if (flow.is_loop(inner)) item.loop = inner;
      item.predicate = flow.is_loop(inner) ? kNone : flow.scopes[inner].predicate;
    }
    if (step.kind == StepKind::kMerge && step.scope == scope) {
      item.predicate = flow.scopes[flow.variables[step.inputs[0]].scope].predicate;
    }
    int place = static_cast<int>(items.size());
    if (item.loop != kNone) place = items_by_loop.emplace(item.loop, place).first->second;
    if (place == std::ssize(items)) items.push_back(std::move(item));
    items[place].steps.push_back(index);
    items_by_step.emplace(index, place);
  }

  for (const int index : steps) {
    const Step& step = flow.steps[index];
    const int place = items_by_step.at(index);
    const auto need = [&](int variable) {
      const auto maker = variable == kNone ? items_by_step.end() : items_by_step.find(flow.variables[variable].step);
      if (maker == items_by_step.end()) return;
      // A loop needs itself only if it uses what has left it, and that is then reported as a cycle.
      const bool has_left = flow.steps[maker->first].kind == StepKind::kExit && variable != step.follows &&
                            flow.steps[maker->first].scope == items[place].loop;
      if (maker->second != place || has_left) items[place].needs.push_back(maker->second);
    };
    flow.for_each_need(step, need);
    need(step.follows);
    need(step.next);
  }
  return items;
}

}  // namespace

std::vector<Piece> schedule(const Dataflow& flow, int scope, const std::vector<int>& steps) {
  std::vector<Item> items = items_of(flow, scope, steps);
  std::vector<int> order = order_by_needs(
      static_cast<int>(items.size()), [&](int item) { return items[item].needs; },
      [&](int item) { return std::string(flow.label(items[item].steps[0]).name); });

  // Everything runs as late as it can, which keeps what a merge needs in one piece with it.
  for (const int user : std::views::reverse(order)) {
    for (const int index : items[user].needs) {
      Item& needed = items[index];
      const Step& step = flow.steps[needed.steps[0]];
      const bool is_result = step.kind == StepKind::kMerge && step.scope == scope;
      const bool ends_piece = needed.predicate != kNone && (is_result || needed.predicate != items[user].predicate);
      needed.lead = std::max(needed.lead, items[user].lead + (ends_piece ? 1 : 0));
    }
  }
  const auto place_of = [&](int item) { return std::pair(-items[item].lead, items[item].predicate); };
  std::ranges::stable_sort(order, {}, place_of);

  std::vector<Piece> pieces;
  for (std::size_t k = 0; k < order.size(); ++k) {
    const Item& item = items[order[k]];
    if (item.predicate == kNone) {
      pieces.push_back({item.loop == kNone ? Piece::Kind::kStep : Piece::Kind::kLoop, item.loop, {}});
    } else if (k == 0 || place_of(order[k - 1]) != place_of(order[k])) {
      pieces.push_back({Piece::Kind::kBranches, item.predicate, {}});
    }
    pieces.back().steps.insert(pieces.back().steps.end(), item.steps.begin(), item.steps.end());
  }
  return pieces;
}

std::vector<int> steps_behind(const Dataflow& flow, int loop, const std::vector<int>& steps,
                              std::vector<int> variables) {
  std::unordered_map<int, bool> is_needed;
  for (const int index : steps) {
    const Step& step = flow.steps[index];
    const bool is_structure = step.kind == StepKind::kLoopMerge || step.kind == StepKind::kFrame;
    if (!is_structure || step.scope != loop) is_needed.emplace(index, false);
  }
  while (!variables.empty()) {
    const int variable = variables.back();
    variables.pop_back();
    const auto maker = variable == kNone ? is_needed.end() : is_needed.find(flow.variables[variable].step);
    if (maker == is_needed.end() || std::exchange(maker->second, true)) continue;
    const Step& step = flow.steps[maker->first];
    const int own_loop = flow.scopes[step.scope].loop;
    if (own_loop == loop && step.drives_loop) {
      variables.push_back(step.inputs[0]);
      continue;
    }
    flow.for_each_need(step, [&](int need) { variables.push_back(need); });
    if (own_loop != loop) variables.insert(variables.end(), {step.next, flow.scopes[own_loop].predicate});
  }
  std::vector<int> needed;
  std::ranges::copy_if(steps, std::back_inserter(needed), [&](int index) {
    const auto found = is_needed.find(index);
    return found != is_needed.end() && found->second;
  });
  return needed;
}

}  // namespace ndops::samediff
