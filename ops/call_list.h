#pragma once

#include <functional>
#include <vector>

#include "ndops/ops/declarable_op.h"

namespace ndops {

/// Code made of ops, expanded for given input types and shapes into views and kernel calls, without dead or
/// repeated ones. Values live in numbered slots, the inputs first.
struct CallList {
  struct Slot {
    ArraySpec spec;
    NDArray constant;  ///< Defined if the value was known while expanding.
  };
  struct Step {
    const DeclarableOp* op = nullptr;
    const DeclarableOp* part_of = nullptr;  ///< The op that the expanded code called; errors name it.
    Args args;
    SmallVector<int, 4> inputs;  ///< kAbsent for an optional input that is left out.
    int first_output = 0;        ///< The outputs' slots follow each other.
    ArraySpecs specs;
    SmallVector<int, 4> last_uses;  ///< The slots that nothing needs after this step.
    int part = 0;                   ///< What Expander::begin_part was last given.
  };
  static constexpr int kAbsent = -1;

  ArraySpecs result_specs() const;

  int input_count = 0;
  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<int> results;
};

/// Runs `body` on arrays without elements that have the examples' types and shapes, and records what it does.
CallList expand(ArraySpan examples, Device device, const std::function<Arrays(ArraySpan)>& body);

/// The expansion of one composite call, from the thread's bounded cache.
std::shared_ptr<const CallList> cached_expansion(const DeclarableOp& op, ArraySpan inputs, const Args& args,
                                                 Device device);

/// Runs the list. Results may be views of inputs, of constants or of each other. With `outputs`, which must have
/// been checked, it writes there once nothing can fail any more, and returns nothing.
Arrays replay(const CallList& list, ArraySpan inputs, Device device, ArraySpan outputs = {});

}  // namespace ndops
