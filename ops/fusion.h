#pragma once

#include "ops/call_list.h"

// Passes that replace runs of a call list's steps by steps that a back end computes faster. A list's inputs and
// results keep their order, types and shapes.

namespace ndops {

struct FusionOptions {
  Device device;
  bool fuses_elementwise = true;
  bool fuses_layers = true;
  bool allows_winograd = false;
  /// Whether the list is for a plan, which runs often and knows its layouts, and not for one eager op.
  bool is_for_plan = false;
  /// For each of the list's inputs, or empty for none: whether a plan keeps what is computed from such inputs and
  /// constants alone. Those steps cost nothing in a run, so they mustn't be joined to others.
  std::vector<bool> is_weight = {};
};

void fuse(CallList& list, const FusionOptions& options);

}  // namespace ndops
