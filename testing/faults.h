#pragma once

#include <array>
#include <limits>

#include "ndops/array/allocator.h"
#include "ndops/ops/op_args_holder.h"
#include "ndops/testing/dice.h"

// What can be wrong with a call.

namespace ndops::checks {

inline constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline constexpr std::array<int64_t, 11> kBadIntegers = {
    0, -1, -2, -50, 50, (int64_t{1} << 31) - 1, int64_t{1} << 31, int64_t{1} << 40, -(int64_t{1} << 40), kMost, kLeast};
inline constexpr std::array kBadFloats = {0.0,   -1.5,   0x1p31, 0x1p40,    0x1p63,    -0x1p63,
                                          1e300, 1e-300, kNan,   kInfinity, -kInfinity};

/// Makes a huge result fail at once, instead of filling the machine's memory.
class LowMemoryLimit {
 public:
  explicit LowMemoryLimit(std::size_t room) { host_allocator().set_limit(host_allocator().stats().live_bytes + room); }
  LowMemoryLimit(const LowMemoryLimit&) = delete;
  LowMemoryLimit& operator=(const LowMemoryLimit&) = delete;
  ~LowMemoryLimit() { host_allocator().set_limit(0); }
};

/// A spoiled call can take or give a broadcast view with more elements than could ever be visited.
bool is_small(IntSpan shape);
/// Whether the array has elements, few enough to copy, and isn't a list.
bool is_plain(const NDArray& array);

/// Of any kind, or of none.
ArgValue draw_argument(Dice& dice);
/// Values like the model's in any shape, as a broadcast view along the axes that are too long to store. A size on which
/// an op would be right to work for minutes gives way to a larger one.
NDArray stretched(const NDArray& model, IntSpan shape, Dice& dice);

/// Changes one thing about the call. It replaces arrays, and never writes to them.
void add_fault(OpArgsHolder& call, Dice& dice);

std::string describe(ArraySpan arrays);
std::string describe(const OpArgsHolder& call);

}  // namespace ndops::checks
