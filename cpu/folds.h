#pragma once

#include <type_traits>

#include "ops/primitives.h"

namespace ndops::cpu {

/// The type in which the results of blocks are combined.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, float>, double, T>;

/// The longest run that is folded in T itself. No running total of floats takes more than 128 terms, or pairs of them.
inline constexpr int64_t kFoldedRun = 4096;
/// The rows that are folded in T before the wider totals take them over.
inline constexpr int64_t kFoldedRows = 128;
/// Reductions shorter than this run side by side, as columns, even if each lies contiguous.
inline constexpr int64_t kShortReduction = 8;
/// With fewer blocks of outputs than this, each is split into parts for the threads to share.
inline constexpr int64_t kEnoughBlocks = 64;

/// The inner loops of one reduction on a compute type. The order of their arithmetic depends on the counts alone.
template <class T>
struct Folds {
  T identity;
  /// Folds `count` dense elements, kFoldedRun at a time.
  Wide<T> (*row)(const T* x, int64_t count);
  /// Folds each row of a block into its entry of `totals`.
  void (*rows)(Wide<T>* totals, const T* x, int64_t row_stride, int64_t rows, int64_t count);
  /// Folds each column of a block into its entry of `totals`.
  void (*columns)(T* totals, const T* x, int64_t row_stride, int64_t rows, int64_t columns);
  Wide<T> (*combine)(Wide<T> a, Wide<T> b);
  /// Combines each entry of `more` into that of `totals`.
  void (*merge)(Wide<T>* totals, const T* more, int64_t count);
};

/// A mean folds as a sum.
template <class T>
const Folds<T>& folds_for(ReduceMode mode);

}  // namespace ndops::cpu
