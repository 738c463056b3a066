#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "ndops/array/allocator.h"

// An .ndg file is a FlatBuffer (ndg.fbs), the weights from the next multiple of 64 bytes on, and this trailer.

namespace ndops::ndg {

static_assert(std::endian::native == std::endian::little, "weights are used where they lie in the file");

inline constexpr std::uint32_t kFormatVersion = 1;
inline constexpr std::array<char, 8> kEndMark = {'N', 'D', 'G', '1', 'E', 'N', 'D', '\n'};

struct Trailer {
  std::uint64_t description_bytes;
  std::uint64_t checksum;  ///< XXH3, 64 bits, of the description and its padding, seeded with its length.
  std::array<char, 8> end_mark;
};

constexpr std::uint64_t aligned(std::uint64_t offset) { return (offset + kAlignment - 1) / kAlignment * kAlignment; }

}  // namespace ndops::ndg
