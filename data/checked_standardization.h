#pragma once

#include "ndops/data/standardization.h"

namespace ndops {

/// A copy of a Standardization's numbers, which are all usable.
struct CheckedStandardization {
  explicit CheckedStandardization(const Standardization& given);

  Dims shape;
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// A negative extent of `whole` is unknown.
bool broadcasts_to(IntSpan shape, IntSpan whole);

}  // namespace ndops
