#pragma once

#include "ndops/data/csv.h"

namespace ndops::cli {

/// Prints what was understood of a CSV file, and then throws if a column has a problem.
void show_table(const std::string& path, const CsvOptions& options);

}  // namespace ndops::cli
