#pragma once

#include "graph/onnx/operator.h"

// How the numeric operators take their inputs. ONNX never promotes: operands have one type, and so has the result.

namespace ndops::onnx {

/// Undefined arrays are passed over.
inline void require_one_type(ArraySpan operands) {
  for (const NDArray& operand : operands) {
    if (!operand.defined() || operand.dtype() == operands.front().dtype()) continue;
    fail("the operands must have one type, but are ", operands.front().spec(), " and ", operand.spec());
  }
}

/// x in the type in which a real formula of several steps is worked out, so that only its result is rounded.
inline NDArray as_working_reals(const NDArray& x) {
  return x.as_type(is_floating(x.dtype()) ? promote(x.dtype(), kFloat32) : kFloat64);
}

/// The registry's real functions would take integers to float32, which loses their low bits.
inline NDArray as_reals(const NDArray& x) { return is_floating(x.dtype()) ? x : as_working_reals(x); }

inline int64_t only_integer(const Node& node, std::size_t position, const char* name) {
  require(node[position].size() == 1, name, " must be one number, but has shape ", node[position].shape());
  return node.ints_in(position).front();
}

}  // namespace ndops::onnx
