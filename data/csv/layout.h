#pragma once

#include <limits>

#include "ndops/data/csv.h"

namespace ndops::csv {

/// Where in a file the table is, and how its rows are split.
struct Layout {
  CsvFormat format;
  /// One for each column, and empty where the file has none.
  std::vector<std::string> names;
  int64_t lines_above_rows = 0;
  int64_t last_line = std::numeric_limits<int64_t>::max();
  std::vector<std::string> notes;
};

/// Decides from the start of the file.
Layout find_layout(const std::filesystem::path& path, const CsvOptions& options);

}  // namespace ndops::csv
