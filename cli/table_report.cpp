#include "table_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "wording.h"

namespace ndops::cli {
namespace {

std::string mark_name(char mark) {
  constexpr std::string_view kMarks = ",;\t .";
  constexpr std::array kNames = {"comma", "semicolon", "tab", "space", "point"};
  return kMarks.find(mark) == std::string_view::npos ? std::string(1, mark) : kNames[kMarks.find(mark)];
}

std::string commonest(const CsvColumn& column) {
  constexpr std::size_t kMostShown = 5;
  std::vector<std::size_t> order(column.categories.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t at) { return column.category_counts[at]; });
  std::string result = counted(std::ssize(order), "value") + ":";
  for (std::size_t rank = 0; rank < std::min(order.size(), kMostShown); ++rank) {
    result += fmt::format("{} {} ({})", rank == 0 ? "" : ",", printable(column.categories[order[rank]]),
                          column.category_counts[order[rank]]);
  }
  return order.size() > kMostShown ? result + ", ..." : result;
}

void show_columns(const CsvTable& table) {
  constexpr std::size_t kWidestName = 32;
  std::size_t width = 4;
  for (const CsvColumn& column : table.columns()) width = std::clamp(column.name.size(), width, kWidestName);
  const auto row = [&](auto number, std::string_view name, const char* type, auto count, auto missing, auto rest) {
    fmt::print("{:>4}  {:<{}}  {:<7} {:>8} {:>8}{}\n", number, name, width, type, count, missing, rest);
  };
  constexpr const char* kStatistics = " {:>12} {:>12} {:>12}";
  row("#", "name", "type", "count", "missing", fmt::format(kStatistics, "mean", "min", "max"));
  int64_t number = 0;
  for (const CsvColumn& column : table.columns()) {
    const char* type = "empty";
    std::string rest;
    if (!column.problem.empty()) {
      type = "unclear";
    } else if (column.kind == CsvColumn::Kind::kNumber) {
      type = "number";
      rest = fmt::format(" {:>12.7g} {:>12.7g} {:>12.7g}", column.mean, column.minimum, column.maximum);
    } else if (column.kind == CsvColumn::Kind::kText) {
      type = "text";
      rest = "  " + commonest(column);
    }
    row(++number, printable(column.name), type, table.row_count() - column.missing, column.missing, rest);
  }
}

void show_samples(const CsvReader& reader) {
  fmt::print("\n{} of {}", counted(reader.sample_count(), "sample"), counted(reader.sample_spec().shape[0], "feature"));
  if (reader.class_count() > 0) fmt::print(", with labels of {} classes", reader.class_count());
  if (const std::optional<Dims> shape = reader.response_shape())
    fmt::print(", with {}", counted((*shape)[0], "response"));
  fmt::print("\n");
}

}  // namespace

void show_table(const std::string& path, const CsvOptions& options) {
  CsvReader reader(path, options);
  const bool makes_samples = !options.label.empty() || !options.responses.empty() || !options.features.empty() ||
                             options.missing != MissingPolicy::kRefuse;
  if (makes_samples) reader.load();
  const CsvTable table = makes_samples ? reader.table() : CsvTable::read(path, options);
  for (const std::string& line : table.notes()) note(line);

  const CsvFormat& format = table.format();
  fmt::print("{}, {}\n", counted(table.row_count(), "row"), counted(std::ssize(table.columns()), "column"));
  fmt::print("encoding: {}, separator: {}, decimal: {}, header: {}\n\n", printable(format.encoding),
             mark_name(format.separator), mark_name(format.decimal),
             format.header_line == 0 ? "none" : text("line ", format.header_line));
  show_columns(table);
  if (makes_samples) return show_samples(reader);

  const std::vector<int64_t> selected = table.select(options.ignore);
  const std::set<int64_t> ignored(selected.begin(), selected.end());
  std::string problems;
  for (int64_t column = 0; column < std::ssize(table.columns()); ++column) {
    const std::string& problem = table.columns()[column].problem;
    if (!problem.empty() && !ignored.contains(column)) problems += "\n  " + problem;
  }
  require(problems.empty(), "can't use all of '", path, "':", problems);
}

}  // namespace ndops::cli
