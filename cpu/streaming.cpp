#include "cpu/streaming.h"

#include <unistd.h>

#include <algorithm>

namespace ndops::cpu {

bool outgrows_cache(std::int64_t bytes) {
  constexpr std::int64_t kLeast = std::int64_t{4} << 20;
  // A server's last cache is shared by many cores, and often with other machines, so its full size is never to be had.
  constexpr std::int64_t kMost = std::int64_t{24} << 20;
  if (bytes < kLeast) return false;
  static const std::int64_t limit = [] {
#if defined(_SC_LEVEL3_CACHE_SIZE)
    const std::int64_t cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    if (cache > 0) return std::clamp(cache / 4 * 3, +kLeast, +kMost);  // the rest is for the inputs
#endif
    return kMost;
  }();
  return bytes >= limit;
}

}  // namespace ndops::cpu
