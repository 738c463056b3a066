#pragma once

#include <cstdint>

namespace ndops {

/// On a thread that is doing its part of a `parallel_for`, a number that all parts of that call have, and no other
/// call. Elsewhere 0.
inline constinit thread_local std::uint64_t shared_work = 0;

}  // namespace ndops
