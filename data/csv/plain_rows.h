#pragma once

#include "data/csv/column_scan.h"

namespace ndops::csv {

struct PlainRows {
  int64_t count = 0;
  std::size_t bytes = 0;
  /// Without its line end.
  std::string_view last_line = {};
};

/// Reads the lines at the start of the text that are a row each and have no quotes, on all threads, into the rows from
/// `first_row` on. It leaves the cells and the scans as reading the lines one by one would. Columns without a scan are
/// passed over.
PlainRows read_plain_rows(std::string_view text, char separator, std::span<ColumnScan* const> scans, Cells& cells,
                          int64_t first_row, int64_t most_rows);

}  // namespace ndops::csv
