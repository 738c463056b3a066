#include "ops/tidying.h"

#include <numeric>
#include <ranges>

namespace ndops {
namespace {

/// Walks backwards, so the first sight of a slot is its last use. Returns which slots are used.
std::vector<bool> find_last_uses(CallList& list, bool drops_dead_steps) {
  std::vector<bool> used(list.slots.size(), false);
  for (const int slot : list.results) used[slot] = true;
  for (CallList::Step& step : std::views::reverse(list.steps)) {
    if (drops_dead_steps && !is_any_output_in(used, step)) {
      step.op = nullptr;
      continue;
    }
    step.last_uses.clear();
    const auto use = [&](int slot) {
      if (slot == CallList::kAbsent || used[slot]) return;
      used[slot] = true;
      step.last_uses.push_back(slot);
    };
    for (int k = 0; k < std::ssize(step.specs); ++k) use(step.first_output + k);
    for (const int slot : step.inputs) use(slot);
  }
  std::erase_if(list.steps, [](const CallList::Step& step) { return step.op == nullptr; });
  return used;
}

}  // namespace

void tidy(CallList& list) {
  std::vector<int> inputs(list.input_count);
  std::iota(inputs.begin(), inputs.end(), 0);
  tidy(list, inputs, true);
}

void tidy(CallList& list, std::span<const int> input_slots, bool drops_dead_steps) {
  const std::vector<bool> used = find_last_uses(list, drops_dead_steps);
  std::vector<int> numbers(list.slots.size(), CallList::kAbsent);
  std::vector<CallList::Slot> kept;
  kept.reserve(input_slots.size() + std::ranges::count(used, true));
  const auto keep = [&](int slot) {
    numbers[slot] = static_cast<int>(kept.size());
    kept.push_back(std::move(list.slots[slot]));
  };
  for (const int slot : input_slots) keep(slot);
  list.input_count = static_cast<int>(kept.size());
  for (int slot = 0; slot < std::ssize(list.slots); ++slot) {
    if (used[slot] && numbers[slot] == CallList::kAbsent) keep(slot);
  }
  list.slots = std::move(kept);
  const auto renumber = [&](auto& slots) {
    for (int& slot : slots) slot = slot == CallList::kAbsent ? slot : numbers[slot];
  };
  for (CallList::Step& step : list.steps) {
    step.first_output = numbers[step.first_output];
    renumber(step.inputs);
    renumber(step.last_uses);
  }
  renumber(list.results);
  // Lists are cached, and most of one may have been dead.
  if (list.steps.size() < list.steps.capacity() / 2) list.steps.shrink_to_fit();
}

}  // namespace ndops
