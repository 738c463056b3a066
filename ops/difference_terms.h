#pragma once

#include <cmath>
#include <cstdint>

#include "ndops/array/api.h"

// What the kernels of `difference_sum` share.

namespace ndops {

enum class DifferenceTerm : std::uint8_t { kPlain, kAbsolute, kSquare, kSign, kUnequal };

template <class T>
NDOPS_HOST_DEVICE T difference_term(DifferenceTerm term, T x, T y) {
  const T difference = x - y;
  if (term == DifferenceTerm::kPlain) return difference;
  if (term == DifferenceTerm::kAbsolute) return std::abs(difference);
  if (term == DifferenceTerm::kSquare) return difference * difference;
  if (term == DifferenceTerm::kSign) return (x > y ? T(1) : T(0)) - (x < y ? T(1) : T(0));
  return x != y ? T(1) : T(0);
}

/// So many terms are added in their own type before they join a total in double.
inline constexpr std::int64_t kTermsPerPartialSum = 64;

/// out[row, column] is the sum over the depth of weights * term(x, y).
struct DifferenceSum {
  struct Operand {
    const void* data;
    std::int64_t row_stride;
    std::int64_t depth_stride;
    std::int64_t column_stride;  ///< 0 or 1.
  };

  DifferenceTerm term;
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
  Operand operands[3];  ///< x, y and the weights.
  void* out;
};

}  // namespace ndops
