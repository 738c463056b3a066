#pragma once

#include "ndops/ops/declare.h"
#include "ndops/ops/elementwise.h"

// ND4J's numbered conditions on an element, which its matching, counting and replacing ops share.

namespace ndops {

enum class Condition : std::uint8_t {
  kNear,     ///< |x - value| <= epsilon
  kNotNear,  ///< |x - value| > epsilon
  kLess,
  kGreater,
  kLessEqual,
  kGreaterEqual,
  kAbsLess,
  kAbsGreater,
  kInfinite,
  kNan,
  kEqual,
  kNotEqual,
  kAbsGreaterEqual,
  kAbsLessEqual,
  kFinite,
  kNotFinite,
};

/// Declares the choice "condition". libnd4j carries it among the float arguments.
void condition_arg(OpBuilder& op);

/// Whether each element meets the condition, as bools. `value` is a number, or an array that broadcasts against x.
NDArray matches(const NDArray& x, Condition condition, const Operand& value, double epsilon);

}  // namespace ndops
