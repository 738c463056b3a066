#pragma once

#include <cstdint>

namespace ndops::cpu {

/// Whether a result of this size will have left the cache before anyone reads it, and so is best written past it.
bool outgrows_cache(std::int64_t bytes);

/// Streaming pays only for runs of many whole cache lines.
inline constexpr std::int64_t kShortestStreamedBytes = 256;

}  // namespace ndops::cpu
