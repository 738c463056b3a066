#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace ndops::checks {

/// Draws that depend on the seed alone, whatever the standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  /// From 0 to `count - 1`.
  std::int64_t below(std::uint64_t count) { return static_cast<std::int64_t>(bits() % count); }
  bool one_in(std::uint64_t count) { return below(count) == 0; }

  template <class Items>
  auto pick(const Items& items) {
    return std::data(items)[below(std::size(items))];
  }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace ndops::checks
