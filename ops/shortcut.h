#pragma once

#include "ndops/ops/declarable_op.h"

namespace ndops {

/// Dispatch's shortcut for the commonest small call, whose checks, shape rule and layout come down to "all alike": an
/// elementwise primitive without arguments, on contiguous host arrays of one type and shape (or rank 0), which no tape
/// or tracer follows. For any other call it returns an undefined array.
NDArray try_shortcut(const DeclarableOp& op, std::span<const NDArray* const> inputs);

inline constexpr std::size_t kMostShortcutInputs = 2;

}  // namespace ndops
