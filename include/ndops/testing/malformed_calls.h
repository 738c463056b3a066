#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "ndops/ops/declarable_op.h"

namespace ndops::checks {

struct Verdict {
  bool was_refused = false;
  std::string problem;  ///< Empty if the op answered as it should.
};

/// Spoils a valid call in several ways that the seed picks, and makes it in one of the ways that an op can be called:
/// into new arrays, into good or bad outputs, in place, with keywords, under a tape, or as the op's `_bp` or `_grad`.
///
/// The answer must be results of the inferred shapes, or an Error that names the op and changes no output. A crash or a
/// hang can't be reported, so `announce` is first given the call as text. Like the checks of op_checks.h, this changes
/// the process's seed and memory limit.
Verdict check_malformed_call(const DeclarableOp& op, const OpArgsHolder& valid, std::uint64_t seed,
                             const std::function<void(const std::string&)>& announce);

}  // namespace ndops::checks
