#include "data/csv/table.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "data/csv/cell_text.h"
#include "data/csv/text_file.h"

namespace ndops {
namespace csv {
namespace {

constexpr int64_t kBlockBytes = int64_t{1} << 20;

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

[[noreturn]] void fail_to_find(const Table& table, std::string_view wanted) {
  constexpr std::size_t kMostListed = 30;
  std::string known = text("it has no header, and its columns are numbered from 1 to ", table.columns.size());
  if (table.format.header_line != 0) {
    known = text("its columns, from 1 to ", table.columns.size(), ", are ");
    for (std::size_t at = 0; at < std::min(table.columns.size(), kMostListed); ++at) {
      known += (at == 0 ? "" : ", ") + shown(table.columns[at].name);
    }
    if (table.columns.size() > kMostListed) known += ", ...";
  }
  fail_with(ErrorCode::kNotFound, "'", table.path.string(), "' has no column ", shown(wanted), "; ", known);
}

}  // namespace

Cells::Cells(DataType dtype, int64_t width) : dtype_(dtype), width_(width) {
  const auto rows = static_cast<std::uint64_t>(kBlockBytes / std::max<int64_t>(width * size_of(dtype), 1));
  shift_ = static_cast<int>(std::bit_width(rows / 2));
}

void Cells::reserve(int64_t rows) {
  while (std::ssize(blocks_) << shift_ < rows) {
    blocks_.push_back(NDArray::empty({int64_t{1} << shift_, width_}, dtype_));
    starts_.push_back(static_cast<std::byte*>(blocks_.back().mutable_strided_data()));
  }
}

void Table::name_columns(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const int64_t position = std::ssize(columns);
    if (!is_utf8(name)) {
      refuse(path, text("line ", format.header_line, ", column ", position + 1, ": ", shown(name),
                        " isn't UTF-8; set encoding to what the file was saved in, such as encoding=windows-1252"));
    }
    CsvColumn& column = columns.emplace_back();
    column.is_named = !name.empty();
    column.name = column.is_named ? name : text("column ", position + 1);
    while (!positions.emplace(column.name, position).second) column.name += text(" (column ", position + 1, ")");
    if (column.is_named && column.name != name) {
      notes.push_back(text("two columns are called ", shown(name), ", so the later is ", shown(column.name)));
    }
    const auto [entry, is_new] = loose_positions.emplace(loose_name(column.name), position);
    if (!is_new || entry->first.empty()) entry->second = -1;
  }
}

std::optional<int64_t> Table::find(std::string_view name) const {
  int64_t position = -1;
  if (const auto exact = positions.find(std::string(name)); exact != positions.end()) {
    position = exact->second;
  } else if (const auto loose = loose_positions.find(loose_name(name)); loose != loose_positions.end()) {
    // A number's punctuation matters: "-1" isn't the column called "1".
    if (name.find_first_not_of("0123456789-.") != std::string_view::npos) position = loose->second;
  }
  return position >= 0 ? std::optional(position) : std::nullopt;
}

std::vector<int64_t> Table::select(const std::vector<std::string>& wanted) const {
  const int64_t width = std::ssize(columns);
  std::vector<int64_t> result;
  for (const std::string_view item : wanted) {
    if (const std::optional<int64_t> named = find(item)) {
      result.push_back(*named);
      continue;
    }
    const std::size_t dash = item.find('-', 1);
    int64_t first = whole_number(item.substr(0, dash)).value_or(0);
    if (first < 0) first += width + 1;
    const int64_t last = dash == std::string_view::npos ? first : whole_number(item.substr(dash + 1)).value_or(0);
    if (first < 1 || last < first || last > width) fail_to_find(*this, item);
    for (int64_t number = first; number <= last; ++number) result.push_back(number - 1);
  }
  return result;
}

int64_t Table::select_one(const std::string& wanted) const {
  const std::vector<int64_t> found = select({wanted});
  require(found.size() == 1, shown(wanted), " is ", found.size(), " columns, where one is needed");
  return found[0];
}

std::string Table::place_on_line(int64_t line, int64_t column) const {
  const bool is_named = column < std::ssize(columns) && columns[column].is_named;
  return text("line ", line, ", column ", column + 1, is_named ? " (" + shown(columns[column].name) + ")" : "");
}

int64_t Table::line_of(int64_t row) const {
  const auto& [first_row, line] =
      std::ranges::upper_bound(line_jumps, row, {}, [](auto jump) { return jump.first; })[-1];
  return line + row - first_row;
}

const CsvColumn& Table::usable(int64_t column) const {
  require(column >= 0 && column < std::ssize(columns), "column ", column, " isn't among the table's ", columns.size());
  if (!columns[column].problem.empty()) refuse(path, columns[column].problem);
  return columns[column];
}

}  // namespace csv

CsvTable CsvTable::read(const std::filesystem::path& path, const CsvOptions& options) {
  csv::check_options(options);
  return CsvTable(std::make_shared<const State>(State{csv::read_table(path, options)}));
}

const std::filesystem::path& CsvTable::path() const { return state_->path; }
const CsvFormat& CsvTable::format() const { return state_->format; }
const std::vector<CsvColumn>& CsvTable::columns() const { return state_->columns; }
int64_t CsvTable::row_count() const { return state_->row_count; }
const std::vector<std::string>& CsvTable::notes() const { return state_->notes; }
std::optional<int64_t> CsvTable::find(std::string_view name) const { return state_->find(name); }
std::vector<int64_t> CsvTable::select(const std::vector<std::string>& columns) const { return state_->select(columns); }

std::vector<double> CsvTable::values(int64_t column) const {
  state_->usable(column);
  std::vector<double> result(row_count());
  for (int64_t row = 0; row < row_count(); ++row) result[row] = state_->cells.at(row, column);
  return result;
}

std::string CsvTable::place(int64_t row, int64_t column) const {
  require(row >= 0 && row < row_count() && column >= 0 && column < std::ssize(columns()), "row ", row, ", column ",
          column, " is outside a table of ", row_count(), " rows and ", columns().size(), " columns");
  return state_->place(row, column);
}

}  // namespace ndops
