#pragma once

#include <algorithm>

#include "ndops/ops/kernel.h"

// A call of `<op>_vjp` for an op with one result has the op's inputs, that result, and its gradient. Its last argument
// says for each input whether its gradient is wanted, and those gradients are its outputs.

namespace ndops::cpu {

inline bool is_wanted(const Args& args, std::size_t input) { return args.back().as_ints()[input] != 0; }

/// Whether the result isn't empty, its gradient has its very type and shape, and both are float32.
inline bool has_plain_gradient(ArraySpan arrays) {
  const NDArray& result = arrays[arrays.size() - 2];
  return arrays.back().defined() && arrays.back().spec() == result.spec() && result.dtype() == kFloat32 &&
         result.size() > 0;
}

/// Null if that input's gradient isn't wanted.
inline float* gradient_of(const KernelCall& call, std::size_t input) {
  const IntSpan earlier = call.args.back().as_ints().first(input);
  return is_wanted(call.args, input) ? call.outputs[std::ranges::count(earlier, 1)].as<float>() : nullptr;
}

}  // namespace ndops::cpu
