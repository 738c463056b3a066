#pragma once

#include "ndops/train/table.h"

namespace ndops::table {

/// Encoded samples, whose labels or standardised responses the readers have.
struct Rows {
  ReaderPtr training;
  ReaderPtr validation;  ///< Null for none.
};

/// Trains with settings that suit the number of rows. With `tunes`, trial models choose the penalty for a table that
/// has no validation rows.
TableResult fit_rows(const Graph& model, const Rows& rows, const std::map<std::string, std::string>& settings,
                     bool tunes, const ProgressFunction& progress);

/// Positions in a seeded random order, and then sorted by class, so that every k-th of them is a fair sample.
std::vector<int64_t> dealing_order(const std::vector<int64_t>& classes, std::uint64_t seed);

}  // namespace ndops::table
