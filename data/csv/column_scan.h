#pragma once

#include <fast_float/fast_float.h>

#include <cmath>
#include <limits>

#include "data/csv/table.h"

namespace ndops::csv {

/// The first cell of some sort in a column.
struct Example {
  void note(int64_t at, std::string_view seen) {
    if (row < 0) *this = {at, std::string(seen)};
  }
  explicit operator bool() const { return row >= 0; }

  int64_t row = -1;
  std::string field;
};

/// Turns the fields of one column into cells, as numbers or as categories, and keeps what it learns on the way.
struct ColumnScan {
  /// NaN for what is missing, and for text among numbers.
  double cell(std::string_view field, int64_t row) {
    if (takes_shortcut) {
      double value = 0;
      const char* const first = field.data();
      const char* const end = first + field.size();
      const auto result = fast_float::from_chars_advanced(first, end, value, notation());
      if (result.ptr == end && result.ec == std::errc() && takes(field, value)) return value;
    }
    return is_text ? category(field, row) : number(field, row);
  }

  fast_float::parse_options notation() const { return fast_float::parse_options(fast_float::general, decimal); }
  /// Whether a plain number is a cell from which there is nothing to learn.
  bool takes(std::string_view field, double value) const {
    return std::abs(value) <= largest && (is_decimal_proved || tells_nothing_new(field));
  }

  ColumnScan(const CsvOptions& reading, bool as_text, char decimal_mark);

  const CsvOptions* options;
  bool is_text;
  char decimal;
  bool takes_shortcut;
  bool is_decimal_proved;
  double largest;

  int64_t missing = 0;
  /// Numbers with the first unit that was seen. Those with another count as text.
  int64_t with_unit = 0;
  std::string unit;
  Example first_text, first_too_large, first_with_point, first_with_comma, first_ambiguous;
  bool has_ambiguous_comma = false;

  struct Category {
    int64_t code = 0;  ///< In the order of appearance.
    int64_t first_row = 0;
    int64_t count = 0;
  };
  std::unordered_map<std::string, Category> categories;

 private:
  /// Of a plain number: that it has no decimal mark, or is like "1.234" and not the first.
  bool tells_nothing_new(std::string_view field) const {
    const std::size_t mark = std::find(field.begin(), field.end(), decimal) - field.begin();
    if (mark == field.size()) return true;
    const std::size_t start = field[0] == '-' ? 1 : 0;
    return first_ambiguous && field.size() == mark + 4 && mark > start && mark <= start + 3 && field[start] != '0';
  }
  double number(std::string_view field, int64_t row);
  double category(std::string_view field, int64_t row);
};

/// Fills in the mean, minimum and maximum of every column of numbers, once all are described.
void add_statistics(Table& table);
/// Fills in the table's column from a scan of numbers, whose decimal mark is settled.
void describe_numbers(Table& table, int64_t column, const ColumnScan& scan);
/// The same for text. It renumbers the cells in the categories' sorted order. Unless `is_declared`, text among numbers
/// is the column's problem.
void describe_text(Table& table, int64_t column, const ColumnScan& scan, bool is_declared);
/// What is wrong with a field in a column of numbers, and what to do.
std::string not_a_number(const Table& table, int64_t column, const Example& example);

}  // namespace ndops::csv
