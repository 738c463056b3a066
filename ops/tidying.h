#pragma once

#include "ops/call_list.h"

namespace ndops {

/// Drops the steps and slots that no result needs, numbers the other slots anew, and works out the last uses. The
/// steps must be in an order in which they can run.
void tidy(CallList& list);
/// For a list whose inputs aren't yet its first slots.
void tidy(CallList& list, std::span<const int> input_slots, bool drops_dead_steps);

inline bool is_any_output_in(const std::vector<bool>& slots, const CallList::Step& step) {
  const auto first = slots.begin() + step.first_output;
  return std::find(first, first + std::ssize(step.specs), true) != first + std::ssize(step.specs);
}

}  // namespace ndops
