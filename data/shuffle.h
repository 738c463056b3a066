#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace ndops {

/// SplitMix64's output function.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

/// One of many unrelated keys that follow from a key.
constexpr std::uint64_t derive_key(std::uint64_t key, std::uint64_t number) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;
  return scramble(scramble(key + kGoldenRatio) + ((number + 1) * kGoldenRatio));
}

/// A random order of 0 to count - 1 that takes no memory, and can be entered anywhere. It is a Feistel network on the
/// next power of two, applied until the result is in range. Checkpoints rely on its never changing.
class Shuffle {
 public:
  Shuffle(std::int64_t count, std::uint64_t key) : count_(static_cast<std::uint64_t>(count)) {
    // Halves of a bit or two would reach only a few of the orders.
    const unsigned bits = std::max<unsigned>(std::bit_width(std::max<std::uint64_t>(count_, 1) - 1), 8);
    low_bits_ = bits / 2;
    high_mask_ = (std::uint64_t{1} << (bits - low_bits_)) - 1;
    for (std::size_t round = 0; round < keys_.size(); ++round) keys_[round] = derive_key(key, round);
  }

  /// The position must be below the count.
  std::int64_t operator[](std::int64_t position) const {
    auto value = static_cast<std::uint64_t>(position);
    const std::uint64_t low_mask = (std::uint64_t{1} << low_bits_) - 1;
    std::uint64_t high = value >> low_bits_;
    std::uint64_t low = value & low_mask;
    do {
      for (std::size_t round = 0; round < keys_.size(); round += 2) {
        high = (high + scramble(low ^ keys_[round])) & high_mask_;
        low = (low + scramble(high ^ keys_[round + 1])) & low_mask;
      }
      value = (high << low_bits_) | low;
    } while (value >= count_);
    return static_cast<std::int64_t>(value);
  }

 private:
  std::uint64_t count_;
  unsigned low_bits_;
  std::uint64_t high_mask_;
  std::array<std::uint64_t, 8> keys_{};
};

}  // namespace ndops
