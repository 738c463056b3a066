#pragma once

#include "ndops/ops/declare.h"

// Tells the library's own ops from a program's, in whatever order their initialisers run. Every file of
// ops/declarations/ includes this in place of ndops/ops/declare.h.

namespace ndops {

/// Whether the library declares the op. One that is derived from another doesn't count.
bool is_built_in(const DeclarableOp& op);
/// Returns the name, which must be a literal.
std::string_view note_built_in(std::string_view name);

}  // namespace ndops

#undef NDOPS_OP
#define NDOPS_OP(name) [[maybe_unused]] static const RegisteredOp name##_op = OpBuilder(note_built_in(#name))
