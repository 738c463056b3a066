#pragma once

#include "ops/fusion.h"

namespace ndops {

/// Replaces chains of elementwise steps, and the reductions that end them, by `fused.map` and `fused.map_reduce`. The
/// list must be tidy, and stays so.
void fuse_elementwise(CallList& list, const FusionOptions& options);

}  // namespace ndops
