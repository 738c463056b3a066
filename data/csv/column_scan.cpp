#include "data/csv/column_scan.h"

#include <algorithm>

#include "data/csv/cell_text.h"
#include "data/csv/text_file.h"
#include "ndops/array/parallel.h"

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
    std::string key = folded(entry->first);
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

struct Statistics {
  double sum = 0;
  double minimum = std::numeric_limits<double>::infinity();
  double maximum = -std::numeric_limits<double>::infinity();
};

template <class T>
void add_row(std::vector<Statistics>& columns, const void* row) {
  const auto* cell = static_cast<const T*>(row);
  for (Statistics& column : columns) {
    const double value = *cell++;
    if (std::isnan(value)) continue;
    column = {column.sum + value, std::min(column.minimum, value), std::max(column.maximum, value)};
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
  if (read && unit.empty()) unit = read.unit;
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
  if (std::abs(value) <= largest) return value;
  first_too_large.note(row, field);
  return kNan;
}

double ColumnScan::category(std::string_view field, int64_t row) {
  if (is_missing(field, options->missing_values)) {
    ++missing;
    return kNan;
  }
  Category& found = categories.try_emplace(composed(field), Category{std::ssize(categories), row}).first->second;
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

void add_statistics(Table& table) {
  // The parts don't depend on the thread count, so neither do the sums.
  const int64_t count = std::clamp<int64_t>(table.row_count / 1024, 1, 16);
  std::vector<std::vector<Statistics>> parts(count);
  parallel_for(count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      parts[part].resize(table.columns.size());
      for (int64_t row = table.row_count * part / count; row < table.row_count * (part + 1) / count; ++row) {
        (table.cells.dtype() == kFloat32 ? add_row<float> : add_row<double>)(parts[part], table.cells.row(row));
      }
    }
  });
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    CsvColumn& column = table.columns[index];
    if (column.kind != CsvColumn::Kind::kNumber || !column.problem.empty()) continue;
    Statistics all;
    for (const std::vector<Statistics>& part : parts) {
      all = {all.sum + part[index].sum, std::min(all.minimum, part[index].minimum),
             std::max(all.maximum, part[index].maximum)};
    }
    column.mean = all.sum / static_cast<double>(table.row_count - column.missing);
    column.minimum = all.minimum;
    column.maximum = all.maximum;
  }
}

void describe_numbers(Table& table, int64_t column, const ColumnScan& scan) {
  CsvColumn& result = table.columns[column];
  result.missing = scan.missing;
  if (scan.missing == table.row_count) return;
  result.kind = CsvColumn::Kind::kNumber;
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
