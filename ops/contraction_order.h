#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "ndops/array/dims.h"

namespace ndops {

/// Einsum has two alphabets, and the axes under an ellipsis.
inline constexpr std::size_t kMostLabels = 52 + kMaxRank;
using LabelSet = std::bitset<kMostLabels>;

/// One product of two terms. It takes the place of the first.
struct Contraction {
  std::size_t first;
  std::size_t second;
  LabelSet kept;  ///< The product's labels. It is summed over the others.
};

/// An order in which to multiply the terms until only the first is left. Each label of a term must be in another or in
/// the output.
std::vector<Contraction> contraction_order(std::vector<LabelSet> terms, LabelSet output,
                                           std::span<const int64_t> extents);

}  // namespace ndops
