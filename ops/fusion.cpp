#include "ops/fusion.h"

#include "ops/tidying.h"

namespace ndops {

void fuse(CallList& list, const FusionOptions& options) {
  if (options.fuses_layers || options.fuses_elementwise) tidy(list);
}

}  // namespace ndops
