#include "data/csv/column_scan.h"

#include <algorithm>

#include "data/csv/cell_text.h"
#include "data/csv/text_file.h"

namespace ndops::csv {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
/// float32 holds every position up to this.
constexpr std::size_t kMostCategories = std::size_t{1} << 24U;

using Entry = std::pair<const std::string, ColumnScan::Category>;

/// A few words among many numbers are likely to be mistakes. Many, as in ticket codes, or one grade among a few, as
/// in 0, 1, 2 and "3+", are likely to be meant.
void judge_mixture(Table& table, int64_t index, const ColumnScan& scan) {
  constexpr int64_t kFewGrades = 10;
  constexpr int64_t kManyWords = 5;
  int64_t numbers = 0;
  int64_t texts = 0;
  int64_t words = 0;
  Example first;
  for (const auto& [field, category] : scan.categories) {
    const bool is_number = read_number(field).is_bare();
    (is_number ? numbers : texts) += category.count;
    if (is_number) continue;
    ++words;
    if (!first || category.first_row < first.row) first = {category.first_row, field};
  }
  if (texts == 0 || texts > numbers) return;
  const bool is_graded = std::ssize(scan.categories) <= kFewGrades && texts >= kManyWords * words;
  if (is_graded || (words > kManyWords && texts * 10 > numbers)) {
    table.notes.push_back(text(table.place(first.row, index), ": ", shown(first.field),
                               " isn't a number, nor are many others, so the column was taken as text"));
  } else {
    table.columns[index].problem = not_a_number(table, index, first);
  }
}

void note_near_twins(Table& table, int64_t index, const std::vector<const Entry*>& sorted) {
  std::unordered_map<std::string, const Entry*> seen;
  for (const Entry* entry : sorted) {
    std::string key = lower_case(entry->first);
    if (key.ends_with('.')) key.pop_back();
    const auto [twin, is_new] = seen.emplace(key, entry);
    if (is_new) continue;
    const auto [rare, common] = std::minmax(
        {entry, twin->second}, [](const Entry* a, const Entry* b) { return a->second.count < b->second.count; });
    table.notes.push_back(text(table.place(rare->second.first_row, index), ": ", shown(rare->first), " and ",
                               shown(common->first), " count as different values"));
    return;
  }
}

}  // namespace

ColumnScan::ColumnScan(const CsvOptions& reading, bool as_text, char decimal_mark)
    : options(&reading),
      is_text(as_text),
      decimal(decimal_mark),
      takes_shortcut(!as_text &&
                     std::ranges::none_of(reading.missing_values,
                                          [](const std::string& value) { return read_number(value).is_bare(); })),
      is_decimal_proved(reading.decimal.has_value()),
      largest(reading.dtype == kFloat32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max()) {}

double ColumnScan::number(std::string_view field, int64_t row) {
  if (is_missing(field, options->missing_values)) {
    ++missing;
    return kNan;
  }
  // Such a column will be scanned again, as text.
  if (first_text) return kNan;
  const Number read = read_number(field);
  if (read && numbers == 0) unit = read.unit;
  const bool has_other_mark = options->decimal && !(decimal == '.' ? read.with_point : read.with_comma);
  if (!read || has_other_mark || (!read.unit.empty() && read.unit != unit)) {
    first_text.note(row, field);
    return kNan;
  }
  if (!read.unit.empty()) ++with_unit;
  if (read.with_point && read.with_comma) {
    if (*read.with_point != *read.with_comma) first_ambiguous.note(row, field);
    has_ambiguous_comma |= field.find(',') != std::string_view::npos;
  } else {
    (read.with_point ? first_with_point : first_with_comma).note(row, field);
    if (!is_decimal_proved && !first_ambiguous) decimal = read.with_point ? '.' : ',';
    is_decimal_proved |= static_cast<bool>(decimal == '.' ? first_with_point : first_with_comma);
  }
  const double value = read.value(decimal);
  if (std::abs(value) <= largest) return counted(value);
  first_too_large.note(row, field);
  return kNan;
}

double ColumnScan::category(std::string_view field, int64_t row) {
  if (is_missing(field, options->missing_values)) {
    ++missing;
    return kNan;
  }
  Category& found = categories.try_emplace(std::string(field), Category{std::ssize(categories), row}).first->second;
  ++found.count;
  return static_cast<double>(found.code);
}

std::string not_a_number(const Table& table, int64_t column, const Example& example) {
  std::string advice = "correct it, add it to missing_values, or put the column in text_columns";
  if (example.row == 0) advice += "; if the row holds units, set skip_first=1";
  if (example.row == table.row_count - 1) advice += "; if the row isn't data, set skip_last=1";
  return text(table.place(example.row, column), ": ", shown(example.field), " isn't a number like the others; ",
              advice);
}

void describe_numbers(Table& table, int64_t column, const ColumnScan& scan) {
  CsvColumn& result = table.columns[column];
  result.missing = scan.missing;
  if (scan.missing == table.row_count) return;
  result.kind = CsvColumn::Kind::kNumber;
  if (scan.numbers > 0) {
    result.mean = scan.sum / static_cast<double>(scan.numbers);
    result.minimum = scan.minimum;
    result.maximum = scan.maximum;
  }
  if (scan.first_text) {
    result.problem = not_a_number(table, column, scan.first_text);
  } else if (const Example& large = scan.first_too_large) {
    result.problem = text(table.place(large.row, column), ": ", shown(large.field), " isn't a finite ",
                          table.cells.dtype(), " number; correct it, or add it to missing_values");
  } else if (!scan.unit.empty()) {
    table.notes.push_back(text("the numbers in ", shown(result.name), " were read without their ", shown(scan.unit)));
  }
}

void describe_text(Table& table, int64_t column, const ColumnScan& scan, bool is_declared) {
  CsvColumn& result = table.columns[column];
  result.missing = scan.missing;
  if (scan.categories.empty()) return;
  result.kind = CsvColumn::Kind::kText;
  if (table.cells.dtype() == kFloat32 && scan.categories.size() > kMostCategories) {
    result.problem = text("column ", column + 1, " has more than ", kMostCategories, " values; set dtype=float64");
    return;
  }
  std::vector<const Entry*> sorted;
  sorted.reserve(scan.categories.size());
  for (const Entry& entry : scan.categories) sorted.push_back(&entry);
  std::ranges::sort(sorted, {}, [](const Entry* entry) -> const std::string& { return entry->first; });

  std::vector<double> positions(sorted.size());
  Example undecodable;
  for (const Entry* entry : sorted) {
    const auto& [field, category] = *entry;
    positions[category.code] = static_cast<double>(result.categories.size());
    result.categories.push_back(field);
    result.category_counts.push_back(category.count);
    if ((!undecodable || category.first_row < undecodable.row) && !is_utf8(field)) {
      undecodable = {category.first_row, field};
    }
  }
  for (int64_t row = 0; row < table.row_count; ++row) {
    const double code = table.cells.at(row, column);
    if (!std::isnan(code)) table.cells.set(row, column, positions[static_cast<std::size_t>(code)]);
  }

  if (undecodable) {
    result.problem = text(table.place(undecodable.row, column), ": ", shown(undecodable.field),
                          " isn't UTF-8; set encoding to what the file was saved in, such as encoding=windows-1252");
    return;
  }
  if (!is_declared) judge_mixture(table, column, scan);
  note_near_twins(table, column, sorted);
}

}  // namespace ndops::csv
