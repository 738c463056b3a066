#pragma once

#include "ndops/ops/declarable_op.h"

// What the back ends' kernels for norms ask of a call, since they work on rows.

namespace ndops {

/// For `layer_norm`, `rms_norm` and their gradients, whose first argument is the axes.
inline bool norms_last_axis(const NDArray& x, const Args& args) {
  const IntSpan axes = args[0].as_ints();
  return x.rank() > 0 && (axes.empty() || (axes.size() == 1 && normalize_axis(axes[0], x.rank()) == x.rank() - 1));
}

/// Whether the gain and bias of `layer_norm` lie along that axis too.
inline bool is_layer_norm_of_rows(const NDArray& x, const Args& args) {
  return norms_last_axis(x, args) && (!args[1].as_bool() || x.rank() == 2);
}

}  // namespace ndops
