#include "ops/fusion/layers.h"

namespace ndops::fusion {

void fuse_layers(CallList& list, const FusionOptions& options) {
  const KnownOps& ops = known();
  const std::array anchors = {ops.product, ops.convolution, ops.erf, ops.tanh, ops.sigmoid, ops.sqrt, ops.layer_norm};
  const auto is_anchor = [&](const Step& step) { return std::ranges::count(anchors, step.op) > 0; };
  if (std::ranges::none_of(list.steps, is_anchor)) return;
  ListEditor editor(list, options);
  // Epilogues come last, or they would take attention's mask for a residual.
  editor.rewrite({recognise_activation, recognise_layer_norm, recognise_attention});
  editor.rewrite({join_epilogue, join_projections});
  editor.finish();
}

}  // namespace ndops::fusion
