#pragma once

#include "ops/fused_ops.h"
#include "ops/fusion/list_editor.h"

// The pass that FusionOptions::fuses_layers asks for, and its rules.

namespace ndops::fusion {

void fuse_layers(CallList& list, const FusionOptions& options);

inline bool is_attention(const DeclarableOp& op) {
  return &op == &fused_attention_op() || &op == &fused_select_attention_op();
}

/// A step's result as an activation of another value.
struct Activated {
  int input = 0;
  Epilogue activation;
};
/// Knows the activations' own ops, and the formulas that exporters write for them.
std::optional<Activated> as_activation(const ListEditor& editor, const Step& root);

NDArray recognise_activation(ListEditor& editor, const Step& root);
NDArray recognise_layer_norm(ListEditor& editor, const Step& root);
NDArray recognise_attention(ListEditor& editor, const Step& root);
NDArray join_epilogue(ListEditor& editor, const Step& root);
NDArray join_projections(ListEditor& editor, const Step& root);

}  // namespace ndops::fusion
