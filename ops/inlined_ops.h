#pragma once

#include "ndops/ops/rule.h"

// Ops that only graphs use. Their names have a dot, which keeps them out of the list of ops. They take any arrays, and
// their bodies run once shapes are known, and values too if they ask for those.

namespace ndops {

/// Declares one under its name. An op that takes or gives lists must say so.
const DeclarableOp& declare_inlined_op(std::string name, std::vector<ArgSchema> args, Rule<Arrays> body,
                                       bool uses_lists = false);

inline constexpr std::string_view kPositionalPrefix = "libnd4j.";

/// `libnd4j.<op>`: the op in the form of an OpArgsHolder, whose arrays may stand for arguments.
const DeclarableOp& positional_op(const DeclarableOp& op);
/// Its arguments: the holder's lists, and types that the leading results are converted to, lists excepted.
Args positional_args(const OpArgsHolder& holder, std::span<const DataType> result_types = {});

}  // namespace ndops
