#pragma once

#include <cstddef>

// GCC defines the first macro, and Clang has only the feature.
#if defined(__SANITIZE_ADDRESS__)
#define NDOPS_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define NDOPS_ADDRESS_SANITIZER
#endif
#endif

#if defined(NDOPS_ADDRESS_SANITIZER)
#include <sanitizer/asan_interface.h>
#endif

namespace ndops {

#if defined(NDOPS_ADDRESS_SANITIZER)
constexpr bool kHasAddressSanitizer = true;
#else
constexpr bool kHasAddressSanitizer = false;
#endif

/// Has AddressSanitizer report, or no longer report, any use of what follows the first `used` bytes of a block.
/// Without it, rounding a size up would hide most overruns.
inline void guard_slack([[maybe_unused]] void* block, [[maybe_unused]] std::size_t used,
                        [[maybe_unused]] std::size_t size, [[maybe_unused]] bool is_guarded) {
#if defined(NDOPS_ADDRESS_SANITIZER)
  const auto mark = is_guarded ? __asan_poison_memory_region : __asan_unpoison_memory_region;
  mark(static_cast<std::byte*>(block) + used, size - used);
#endif
}

}  // namespace ndops
