// One pass reads every column as numbers. A second is made only for those that turn out to be text, or to have the
// other decimal mark.

#include <algorithm>
#include <numeric>

#include "data/csv/cell_text.h"
#include "data/csv/column_scan.h"
#include "data/csv/layout.h"
#include "data/csv/plain_rows.h"
#include "data/csv/records.h"

namespace ndops::csv {
namespace {

enum class Declared : std::uint8_t { kNothing, kNumbers, kText };

constexpr std::array<std::string_view, 8> kWordsForTotals = {"total", "totals", "grandtotal", "sum",
                                                             "summe", "gesamt", "totale",     "totaal"};

class TableReading {
 public:
  TableReading(const std::filesystem::path& path, const CsvOptions& options, const Layout& layout)
      : options_(options), layout_(layout), width_(std::ssize(layout.names)), declared_(width_) {
    table_.path = path;
    table_.format = layout.format;
    table_.notes = layout.notes;
    table_.name_columns(layout.names);
    table_.cells = Cells(options.dtype, width_);
    for (const int64_t column : table_.select(options.number_columns)) declared_[column] = Declared::kNumbers;
    for (const int64_t column : table_.select(options.text_columns)) declared_[column] = Declared::kText;
    // A label keeps its spelling.
    const int64_t label = options.label.empty() ? -1 : table_.select_one(options.label);
    for (int64_t column = 0; column < width_; ++column) {
      scans_.emplace_back(options, declared_[column] == Declared::kText || column == label,
                          options.decimal.value_or('.'));
    }
  }

  void read_first() {
    if (options_.skip_last > 0) most_rows_ = count_rows() - *options_.skip_last;
    std::vector<int64_t> all(width_);
    std::iota(all.begin(), all.end(), 0);
    table_.row_count = scan(all, true);
  }

  /// The line of a last row that calls itself the total, and holds the sum of some column.
  std::optional<int64_t> line_of_totals() const {
    const int64_t last = table_.row_count - 1;
    if (last < 2 || std::ranges::count(kWordsForTotals, loose_name(last_row_start_)) == 0) return std::nullopt;
    for (int64_t column = 0; column < width_; ++column) {
      const double total = table_.cells.at(last, column);
      if (scans_[column].is_text) continue;
      double sum = 0;
      for (int64_t row = 0; row < last; ++row) {
        if (const double cell = table_.cells.at(row, column); !std::isnan(cell)) sum += cell;
      }
      if (std::abs(sum - total) < 1e-3 * std::abs(total)) return table_.line_of(last);
    }
    refuse(table_.path, text(table_.place(last, 0), ": the last row starts with ", shown(last_row_start_),
                             ", but doesn't hold sums; set skip_last=1 to leave it out, or skip_last=0 to keep it"));
  }

  Table finish() && {
    std::vector<int64_t> again;
    for (int64_t column = 0; column < width_; ++column) {
      ColumnScan& scan = scans_[column];
      const bool lacks_units = !scan.unit.empty() && scan.with_unit + scan.missing < table_.row_count;
      if (declared_[column] == Declared::kNumbers || !(scan.first_text || lacks_units)) continue;
      if (scan.first_text && options_.decimal && read_number(scan.first_text.field).is_bare()) continue;
      scan = ColumnScan(options_, true, '.');
      again.push_back(column);
    }
    if (options_.decimal) {
      table_.format.decimal = *options_.decimal;
    } else {
      settle_decimal_marks(again);
    }
    if (!again.empty() && scan(again, false) != table_.row_count) refuse(table_.path, "it changed while it was read");

    for (int64_t column = 0; column < width_; ++column) {
      if (scans_[column].is_text) {
        describe_text(table_, column, scans_[column], declared_[column] == Declared::kText);
      } else {
        describe_numbers(table_, column, scans_[column]);
      }
    }
    add_statistics(table_);
    return std::move(table_);
  }

 private:
  Records open() const { return {table_.path, options_.encoding, layout_.format.separator, layout_.lines_above_rows}; }

  int64_t count_rows() const {
    int64_t rows = -options_.skip_first.value_or(0);
    for (Records records = open(); records.next();) rows += records.is_blank() ? 0 : 1;
    return rows;
  }

  /// Why the record isn't a row of the table, or nothing.
  std::string misfit(const Records& records) const {
    const Fields fields = records.fields();
    if (const int64_t column = records.badly_quoted_column()) {
      return text(table_.place_on_line(records.line(), column - 1), ": ", shown(fields[column - 1]),
                  " starts with a quote but doesn't end with one; a quote inside quotes is written twice");
    }
    const bool is_short = std::ssize(fields) < width_;
    const Fields extra = fields.subspan(std::min<std::size_t>(width_, fields.size()));
    if (!is_short && std::ranges::all_of(extra, &std::string_view::empty)) return {};
    return text(table_.place_on_line(records.line(), std::min(std::ssize(fields), width_)), ": the line has ",
                fields.size(), fields.size() == 1 ? " field" : " fields", ", but the table has ", width_,
                is_short ? "; a missing value needs its separator too"
                         : "; a field that holds the separator needs quotes, or else set separator");
  }

  /// Reads those columns of every row, and returns the number of rows.
  int64_t scan(const std::vector<int64_t>& columns, bool is_first) {
    std::vector<ColumnScan*> scans(width_);
    for (const int64_t column : columns) scans[column] = &scans_[column];
    int64_t row = 0;
    int64_t to_skip = options_.skip_first.value_or(0);
    int64_t expected_line = 0;
    // Skipped lines that the user should hear of, and the fault of a footnote if a row follows it.
    int64_t first_remark = 0;
    int64_t blank_line = 0;
    int64_t first_gap = 0;
    std::string footnote_fault;
    for (Records records = open(); row < most_rows_ && records.next() && records.line() <= layout_.last_line;) {
      const Fields fields = records.fields();
      if (records.is_blank()) {
        if (blank_line == 0 && row > 0 && std::ssize(fields) >= width_) blank_line = records.line();
        continue;
      }
      if (to_skip > 0) {
        --to_skip;
        continue;
      }
      if (const std::string fault = misfit(records); !fault.empty()) {
        const bool is_comment = fields[0].starts_with('#') && !is_missing(fields[0], options_.missing_values);
        const bool is_footnote = row > 0 && fields.size() == 1 && !read_number(fields[0]);
        if (!is_footnote && !(is_comment && fields.size() == 1)) refuse(table_.path, fault);
        if (!is_comment && footnote_fault.empty()) footnote_fault = fault;
        if (first_remark == 0) first_remark = records.line();
        continue;
      }
      if (!footnote_fault.empty()) refuse(table_.path, footnote_fault);
      if (is_first) {
        if (records.line() != expected_line) table_.line_jumps.emplace_back(row, records.line());
        expected_line = records.line() + 1;
        first_gap = blank_line;
        const auto start = std::ranges::find_if_not(fields, &std::string_view::empty);
        last_row_start_ = start == fields.end() ? "" : *start;
      } else if (row == table_.row_count) {
        return row + 1;
      }
      table_.cells.reserve(row + 1);
      for (const int64_t column : columns) table_.cells.set(row, column, scans_[column].cell(fields[column], row));
      ++row;
      // After a row of several lines, the next row's line must be noted.
      if (records.next_line() == records.line() + 1) {
        const int64_t plain = continue_plainly(records, scans, row, is_first ? most_rows_ : table_.row_count);
        row += plain;
        expected_line += plain;
      }
    }
    if (is_first && first_remark != 0) {
      table_.notes.push_back(text("line ", first_remark, " was skipped as a remark, like any other such line"));
    }
    if (first_gap != 0) {
      table_.notes.push_back(
          text("line ", first_gap, " has only empty fields; such rows were skipped, not counted as missing"));
    }
    return row;
  }

  /// Goes on quickly from the row that was just read, as far as the lines are plain, and returns how many that were.
  int64_t continue_plainly(Records& records, std::span<ColumnScan* const> scans, int64_t row, int64_t end_row) {
    const std::string_view unsplit = records.offer_text();
    if (unsplit.empty()) return 0;
    const char separator = layout_.format.separator;
    const int64_t most = std::min(end_row - row, layout_.last_line - records.next_line() + 1);
    const PlainRows plain = read_plain_rows(unsplit, separator, scans, table_.cells, row, most);
    records.skip(plain.bytes, plain.count);
    std::string_view rest = plain.last_line;
    for (std::string_view start; start.empty() && !rest.empty(); last_row_start_ = start) {
      const std::size_t length = std::min(rest.find(separator), rest.size());
      start = trimmed(rest.substr(0, length));
      rest.remove_prefix(std::min(length + 1, rest.size()));
    }
    return plain.count;
  }

  /// A column's own numbers decide its mark. If they are all like "1.234", the other columns do.
  void settle_decimal_marks(std::vector<int64_t>& again) {
    const auto any = [&](Example ColumnScan::* example) {
      return std::ranges::any_of(scans_, [&](const ColumnScan& scan) { return static_cast<bool>(scan.*example); });
    };
    const bool has_points = any(&ColumnScan::first_with_point);
    const bool has_commas = any(&ColumnScan::first_with_comma);
    if (has_commas && !has_points) table_.format.decimal = ',';
    for (int64_t column = 0; column < width_; ++column) {
      ColumnScan& scan = scans_[column];
      std::string& problem = table_.columns[column].problem;
      if (scan.first_with_point && scan.first_with_comma) {
        const auto [early, late] = std::minmax({scan.first_with_point, scan.first_with_comma},
                                               [](const Example& a, const Example& b) { return a.row < b.row; });
        problem = text(table_.place(late.row, column), ": ", shown(late.field), " has another decimal mark than ",
                       shown(early.field), " on line ", table_.line_of(early.row),
                       "; correct one, or put the column in text_columns");
        continue;
      }
      const Example& ambiguous = scan.first_ambiguous;
      if (!ambiguous) continue;
      const char mark = scan.first_with_comma ? ',' : scan.first_with_point ? '.' : table_.format.decimal;
      // Semicolons come from places that group thousands by points.
      const bool is_usual = !has_commas && layout_.format.separator != ';' && !scan.has_ambiguous_comma;
      if (!scan.first_with_point && !scan.first_with_comma && has_points == has_commas && !is_usual) {
        const Number number = read_number(ambiguous.field);
        problem = text(table_.place(ambiguous.row, column), ": ", shown(ambiguous.field), " is ", *number.with_point,
                       " with a decimal point and ", *number.with_comma,
                       " with a decimal comma; set decimal=point or decimal=comma");
      } else if (mark != scan.decimal && !scan.first_text) {
        scan = ColumnScan(options_, false, mark);
        scan.is_decimal_proved = true;
        again.push_back(column);
      }
    }
  }

  const CsvOptions& options_;
  const Layout& layout_;
  int64_t width_;
  std::vector<Declared> declared_;
  std::vector<ColumnScan> scans_;
  Table table_;
  int64_t most_rows_ = std::numeric_limits<int64_t>::max();
  std::string last_row_start_;
};

}  // namespace

Table read_table(const std::filesystem::path& path, const CsvOptions& options) {
  Layout layout = find_layout(path, options);
  {
    TableReading reading(path, options, layout);
    reading.read_first();
    const std::optional<int64_t> totals = options.skip_last ? std::nullopt : reading.line_of_totals();
    if (!totals) return std::move(reading).finish();
    layout.notes.push_back(text("line ", *totals, " holds totals, and was skipped"));
    layout.last_line = *totals - 1;
  }
  TableReading reading(path, options, layout);
  reading.read_first();
  return std::move(reading).finish();
}

}  // namespace ndops::csv
