#include "ops/fusion.h"

#include "ops/fusion/elementwise.h"
#include "ops/fusion/layers.h"
#include "ops/tidying.h"

namespace ndops {

void fuse(CallList& list, const FusionOptions& options) {
  if (options.fuses_layers) fusion::fuse_layers(list, options);
  if (options.fuses_layers || options.fuses_elementwise) tidy(list);
  if (options.fuses_elementwise) fuse_elementwise(list, options);
}

}  // namespace ndops
