#pragma once

#include <cstdint>

namespace ndops {

/// What may end an epilogue. The hard swish is x * clamp(x / 6 + 1 / 2, 0, 1).
enum class Activation : std::uint8_t { kNone, kClamp, kGeluErf, kGeluTanh, kSilu, kSigmoid, kTanh, kHardSwish };

}  // namespace ndops
