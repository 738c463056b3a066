#pragma once

#include "ndops/ops/declare.h"
#include "ndops/ops/elementwise.h"

// How C++ numbers enter elementwise ops: they take the other operand's type, unless their kind is higher.

namespace ndops {

/// Calls an op whose result has the common type of x and y. `leading` goes before them.
NDArray call_arithmetic(const RegisteredOp& op, const Operand& x, const Operand& y);
NDArray call_arithmetic(const RegisteredOp& op, const Operand& x, const Operand& y, const NDArray& leading);
NDArray call_comparison(const RegisteredOp& op, const Operand& x, const Operand& y);
/// x = op(x, y).
const NDArray& call_in_place(const RegisteredOp& op, const NDArray& x, const Operand& y);

/// The inputs x and y of any type, and samples that broadcast.
void binary_op(OpBuilder& op);
/// An elementwise primitive of one input x, which gives float32 for integers.
void real_function(OpBuilder& op);

}  // namespace ndops
