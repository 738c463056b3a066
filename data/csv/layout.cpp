#include "data/csv/layout.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "data/csv/cell_text.h"
#include "data/csv/records.h"
#include "data/csv/sample.h"

namespace ndops::csv {
namespace {

using Row = Sample::Row;
using enum Sample::Cell;

constexpr std::string_view kHeaderAdvice = "; set header=true or header=false";

/// Tells titles, the header and data apart, mostly by where there is text in a column of numbers.
class LayoutFinder {
 public:
  LayoutFinder(const std::filesystem::path& path, const CsvOptions& options)
      : path_(path), options_(options), sample_(take_sample(path, options)), rows_(sample_.rows) {
    if (rows_.empty())
      refuse(path, options.skip_lines > 0 ? "there is nothing below the skipped lines" : "it is empty");
    std::vector<int64_t> numbers(sample_.width);
    std::vector<int64_t> texts(sample_.width);
    for (const Row& row : sample_.body()) {
      if (row.fields.size() != sample_.width) continue;
      extent_ = std::max(extent_, row.extent);
      for (std::size_t column = 0; column < sample_.width; ++column) {
        numbers[column] += row.cells[column] == kNumber ? 1 : 0;
        texts[column] += row.cells[column] == kText ? 1 : 0;
      }
    }
    for (std::size_t column = 0; column < sample_.width; ++column) {
      if (numbers[column] > 0 && numbers[column] >= texts[column]) number_columns_.push_back(column);
    }
  }

  Layout find() {
    const Row* const first = options_.skip_lines ? rows_.data() : first_of_table();
    const bool has_header = options_.header ? *options_.header : is_header(*first);
    if (!has_header && !options_.skip_lines && first != rows_.data()) check_title(first[-1], *first);
    if (first != rows_.data()) {
      layout_.notes.push_back(text("the table starts on line ", first->line, "; what is above it was skipped"));
    }
    layout_.format = {sample_.encoding, sample_.separator, '.', has_header ? first->line : 0};
    layout_.lines_above_rows = (has_header ? first->next_line : first->line) - 1;
    if (has_header) {
      layout_.names = first->fields;
      // A separator that ends each line makes no column.
      layout_.names.resize(std::max(first->extent, std::min(extent_, first->fields.size())));
      if (!layout_.names.empty() && layout_.names[0].starts_with("# ")) layout_.names[0].erase(0, 2);
    } else {
      layout_.names.resize(extent_ < sample_.width ? filled_width() : extent_);
    }
    return std::move(layout_);
  }

 private:
  /// Only the whole file shows whether the fields that end the first rows are always empty.
  std::size_t filled_width() const {
    std::size_t width = extent_;
    Records records(path_, options_.encoding, sample_.separator, layout_.lines_above_rows);
    while (width < sample_.width && records.next()) {
      const Fields fields = records.fields();
      for (std::size_t column = width; column < std::min(fields.size(), sample_.width); ++column) {
        if (!fields[column].empty()) width = column + 1;
      }
    }
    return width;
  }

  bool fits(const Row& row) const { return row.fields.size() >= extent_ && row.extent <= sample_.width; }
  /// A table's index often has no name, so one of two fields is enough if it is the second.
  bool is_full(const Row& row) const { return fits(row) && (row.filled * 2 > extent_ || row.extent == extent_); }
  static bool is_remark(const Row& row) { return row.fields[0].starts_with("# ") || row.fields[0].ends_with(':'); }

  std::size_t count(const Row& row, Sample::Cell cell) const {
    return std::ranges::count_if(
        number_columns_, [&](std::size_t column) { return column < row.cells.size() && row.cells[column] == cell; });
  }
  bool has_names(const Row& row) const { return is_full(row) && count(row, kText) > count(row, kNumber); }
  bool is_data(const Row& row) const {
    return is_full(row) && !is_remark(row) && count(row, kNumber) > 0 && count(row, kText) == 0;
  }

  const Row* first_of_table() const {
    const Row* const begin = rows_.data();
    const Row* const end = begin + rows_.size();
    const Row* const data = std::find_if(begin, end, [&](const Row& row) { return is_data(row); });
    if (data != end && options_.header != false) {
      for (const Row* row = data; row != begin;) {
        if (has_names(*--row)) return topmost_header(row);
      }
    }
    const Row* const first = std::find_if(begin, end, [&](const Row& row) {
      return fits(row) && !is_remark(row) && (is_full(row) || count(row, kNumber) > 0);
    });
    return first == end ? begin : first;
  }

  /// The lowest row of names may have group names or a title above it, or hold the units of the names above it.
  const Row* topmost_header(const Row* lowest) const {
    const Row* const begin = rows_.data();
    if (options_.skip_first) {
      for (int64_t left = *options_.skip_first; left > 0 && lowest != begin && has_names(lowest[-1]); --left) --lowest;
      return lowest;
    }
    if (lowest == begin) return lowest;
    const Row& above = lowest[-1];
    if (above.next_line != lowest->line || !has_names(above) || is_remark(above) || above.filled < lowest->filled ||
        names_a_column(*lowest)) {
      return lowest;
    }
    refuse(path_, text("lines ", above.line, " and ", lowest->line, ", column 1: both ", shown(above.fields[0]),
                       " and ", shown(lowest->fields[0]), " could start the header; set skip_lines=", lowest->line - 1,
                       " if the upper is a title, or skip_first=1 if the lower holds units"));
  }

  bool names_a_column(const Row& row) const {
    std::set<std::string_view> asked = {options_.label};
    for (const auto* list : {&options_.features, &options_.responses, &options_.ignore, &options_.text_columns,
                             &options_.number_columns}) {
      asked.insert(list->begin(), list->end());
    }
    for (std::size_t column = 0; column < row.fields.size(); ++column) {
      if (row.cells[column] == kText && asked.contains(row.fields[column])) return true;
    }
    return false;
  }

  /// The row's numbers, if they count up by one as years or a program's default names do.
  static std::vector<double> counting_numbers(const Row& row) {
    std::vector<double> numbers;
    for (std::size_t column = 0; column < row.fields.size(); ++column) {
      if (row.cells[column] != kNumber) continue;
      if (row.fields[column].find_first_not_of("0123456789") != std::string::npos) return {};
      numbers.push_back(read_number(row.fields[column]).value('.'));
      if (numbers.back() != numbers[0] + static_cast<double>(numbers.size() - 1)) return {};
    }
    return numbers;
  }

  bool has_fractions() const {
    return std::ranges::any_of(sample_.body(), [&](const Row& row) {
      return fits(row) && std::ranges::any_of(number_columns_, [&](std::size_t column) {
               return row.cells[column] == kNumber && row.fields[column].find_first_of(".,") != std::string::npos;
             });
    });
  }

  bool is_header(const Row& row) {
    if (names_a_column(row)) return true;
    if (number_columns_.empty()) return is_header_of_text(row);
    const std::vector<double> counting = counting_numbers(row);
    const std::size_t texts = count(row, kText);
    if (texts > count(row, kNumber) || (texts > 0 && counting.size() >= 2)) return true;
    if (texts > 0) {
      const std::size_t column = *std::ranges::find_if(
          number_columns_, [&](std::size_t at) { return at < row.cells.size() && row.cells[at] == kText; });
      refuse(path_, text("line ", row.line, ", column ", column + 1, ": ", shown(row.fields[column]),
                         " is text above numbers, but the line has numbers too, so it may be a header or data",
                         kHeaderAdvice));
    }
    constexpr double kFirstYear = 1800;
    constexpr double kLastYear = 2100;
    if (counting.size() >= 3 && (counting[0] == 0 || (counting[0] >= kFirstYear && counting[0] <= kLastYear)) &&
        has_fractions()) {
      refuse(path_, text("line ", row.line, ", column ", std::ranges::find(row.cells, kNumber) - row.cells.begin() + 1,
                         ": the numbers count up from here, so they may be names or data", kHeaderAdvice));
    }
    return false;
  }

  /// In a table of categories, a name doesn't come again in its column, and values do.
  bool is_header_of_text(const Row& row) {
    const std::span<const Row> below(&row + 1, rows_.data() + rows_.size());
    if (below.empty()) return true;
    bool has_repeats = false;
    for (std::size_t column = 0; column < row.extent; ++column) {
      std::set<std::string_view> values;
      for (const Row& other : below) {
        if (column >= other.extent || other.cells[column] != kText) continue;
        if (other.fields[column] == row.fields[column]) return false;
        has_repeats |= !values.insert(other.fields[column]).second;
      }
    }
    if (!has_repeats) {
      refuse(path_, text("line ", row.line, ", column 1: the table has only text, so ", shown(row.fields[0]),
                         " may be a name or a value", kHeaderAdvice));
    }
    layout_.notes.push_back(text("line ", row.line, " was taken as the header, since none of its values comes again"));
    return true;
  }

  /// A line just above the rows that doesn't fit them may be a header that shows them to be wrongly split.
  void check_title(const Row& title, const Row& first) const {
    if (title.next_line != first.line || is_remark(title) || fits(title)) return;
    const bool may_be_one_column =
        sample_.separator == ',' && sample_.width == 2 && std::ranges::all_of(sample_.body(), [](const Row& row) {
          return row.fields.size() != 2 || read_number(row.fields[0] + "," + row.fields[1]);
        });
    if (title.filled < 2 && title.cells[0] != kNumber && !may_be_one_column) return;
    refuse(path_, text("line ", first.line, ", column ", std::min(title.fields.size(), first.fields.size()) + 1,
                       ": the line has ", first.fields.size(), " fields, but line ", title.line, " has ",
                       title.fields.size(), "; if that is a title, set skip_lines=", first.line - 1,
                       may_be_one_column ? ", and if these are decimal commas, set decimal=comma" : ""));
  }

  const std::filesystem::path& path_;
  const CsvOptions& options_;
  const Sample sample_;
  const std::vector<Row>& rows_;
  /// The fields of a row up to the last that is ever filled.
  std::size_t extent_ = 1;
  std::vector<std::size_t> number_columns_;
  Layout layout_;
};

}  // namespace

Layout find_layout(const std::filesystem::path& path, const CsvOptions& options) {
  return LayoutFinder(path, options).find();
}

}  // namespace ndops::csv
