#pragma once

#include "ndops/data/csv.h"

namespace ndops::csv {

/// The first rows of a file that aren't blank, as one separator splits them.
struct Sample {
  enum class Cell : std::uint8_t { kEmpty, kMissing, kNumber, kText };

  struct Row {
    std::vector<std::string> fields;
    std::vector<Cell> cells;
    int64_t line = 0;
    int64_t next_line = 0;   ///< Where the record after it starts.
    std::size_t filled = 0;  ///< The fields that aren't empty.
    std::size_t extent = 0;  ///< The fields up to the last of those.
  };

  /// The later half of the rows, which is taken to be data whatever stands above the table.
  std::span<const Row> body() const { return std::span(rows).subspan(rows.size() / 2); }

  std::string encoding;
  char separator = ',';
  std::vector<Row> rows;
  /// The usual number of fields.
  std::size_t width = 1;
};

/// With the separator that the options or the file name, or else the one that makes the most regular table.
Sample take_sample(const std::filesystem::path& path, const CsvOptions& options);

}  // namespace ndops::csv
