#pragma once

#include "ndops/data/csv.h"

namespace ndops::csv {

struct Classes {
  std::vector<std::string> names;
  /// For each of the column's categories its class, or -1 if it is none of the names that were given.
  std::vector<int64_t> of_category;
};

/// The given names, or else the column's categories in sorted order. If they are all numbers they are compared as
/// numbers, so "1" and "1.0" are one class.
Classes find_classes(const CsvColumn& column, char decimal, const std::vector<std::string>& given);
/// "0", "1", ... up to the greatest label, if all are such numbers. Files then agree, whichever labels each has.
std::vector<std::string> numbered_classes(const CsvColumn& column, char decimal);

}  // namespace ndops::csv
