#pragma once

#include <cstdint>

namespace ndops {

/// Deflate can't shrink anything by more than this, so a file that claims more is damaged.
inline constexpr std::uint64_t kBestDeflateRatio = 1032;

}  // namespace ndops
