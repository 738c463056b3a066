#pragma once

#include <optional>
#include <span>

#include "ops/functors.h"

// A row function of plain arithmetic spends its time loading and storing. These steps instead take a few vectors
// through a whole run of such arithmetic, and keep the latest result in registers. They round as the row functions do.

namespace ndops::cpu {

struct RegisterStep {
  static constexpr int kNone = -1;

  /// A comparison gives a mask as wide as its operands, which only kBlend can read. Those before kNeg have
  /// two operands.
  enum class Kind : std::uint8_t {
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kMaximum,
    kMinimum,
    kEquals,
    kNotEquals,
    kLess,
    kLessEqual,
    kNeg,
    kAbs,
    kSqrt,
    kSquare,
    kBlend,
  };
  static std::optional<Kind> kind_of(Functor functor);

  /// Bit 0 of `form` says that the first of `others` is one number. Bit 1 says so of the second, or, if there is only
  /// one, that it comes before the operand in the registers.
  static constexpr int code_of(Kind kind, unsigned form) {
    return (static_cast<int>(kind) * 4) + static_cast<int>(form);
  }

  int code = 0;
  // These are places in the table of rows.
  int loaded = kNone;  ///< Into the registers, in place of the last step's result.
  std::array<int, 2> others = {kNone, kNone};
  int stored = kNone;
  int streamed = kNone;  ///< Stored past the cache.
};

/// A row that is written must be apart from one that is read, or the very same elements.
using RegisterFunction = void (*)(std::span<const RegisterStep> steps, void* const* rows, std::int64_t count);

/// Null unless the type is float32 or float64, and the processor has vectors.
RegisterFunction register_function(DataType dtype);

}  // namespace ndops::cpu
