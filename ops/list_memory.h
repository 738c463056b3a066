#pragma once

#include "ops/call_list.h"

namespace ndops {

/// `cached_expansion` for a call that is about to run. Throws if the host could never hold the list's results, which
/// running it would show only after the steps before the one that fails.
std::shared_ptr<const CallList> expansion_that_fits(const DeclarableOp& op, ArraySpan inputs, const Args& args,
                                                    Device device, bool has_outputs);

}  // namespace ndops
