#include "data/csv/sample.h"

#include <algorithm>
#include <map>

#include "data/csv/cell_text.h"
#include "data/csv/records.h"

namespace ndops::csv {
namespace {

constexpr std::size_t kMostRows = 1000;
constexpr std::size_t kFewestRows = 20;
constexpr std::size_t kEnoughBytes = std::size_t{1} << 17U;

Sample::Row row_of(const Records& records, const CsvOptions& options) {
  using enum Sample::Cell;
  Sample::Row row;
  row.line = records.line();
  row.next_line = row.line + 1;
  for (const std::string_view field : records.fields()) {
    row.fields.emplace_back(field);
    row.next_line += std::ranges::count(field, '\n');
    if (field.empty()) {
      row.cells.push_back(kEmpty);
      continue;
    }
    row.cells.push_back(is_missing(field, options.missing_values) ? kMissing : read_number(field) ? kNumber : kText);
    row.extent = row.fields.size();
    ++row.filled;
  }
  return row;
}

Sample sample_with(const std::filesystem::path& path, const CsvOptions& options, char separator, int64_t skipped) {
  Records records(path, options.encoding, separator, skipped);
  Sample sample{records.encoding(), separator, {}};
  std::size_t bytes = 0;
  bool follows_row = false;
  while (records.next()) {
    if (follows_row) sample.rows.back().next_line = records.line();
    if (sample.rows.size() >= (bytes < kEnoughBytes ? kMostRows : kFewestRows)) break;
    follows_row = !records.is_blank();
    if (!follows_row) continue;
    sample.rows.push_back(row_of(records, options));
    for (const std::string_view field : records.fields()) bytes += field.size() + 1;
  }

  // Lines without the separator may be titles or footnotes, so they decide only if they are the rule.
  std::map<std::size_t, std::size_t> counts;
  for (const Sample::Row& row : sample.body()) ++counts[row.fields.size()];
  if (counts[1] * 3 > sample.body().size() * 2) return sample;
  counts.clear();
  for (const Sample::Row& row : sample.rows) {
    const std::size_t width = row.fields.size();
    if (width > 1 && ++counts[width] > counts[sample.width]) sample.width = width;
  }
  return sample;
}

double share_of_numbers(const Sample& sample) {
  double numbers = 0;
  double cells = 0;
  for (const Sample::Row& row : sample.body()) {
    numbers += static_cast<double>(std::ranges::count(row.cells, Sample::Cell::kNumber));
    cells += static_cast<double>(row.filled);
  }
  return numbers / std::max(cells, 1.0);
}

double share_of_usual_rows(const Sample& sample) {
  if (sample.width == 1) return 0;
  const auto usual = std::ranges::count(sample.rows, sample.width, [](const auto& row) { return row.fields.size(); });
  return static_cast<double>(usual) / static_cast<double>(sample.rows.size());
}

/// A wrong separator gives ragged rows, or fields that join parts of numbers.
double regularity(const Sample& sample) {
  return sample.width == 1 ? 0 : share_of_usual_rows(sample) + share_of_numbers(sample);
}

/// What a first line like "sep=;" tells a spreadsheet.
std::optional<char> announced_separator(const std::filesystem::path& path, const CsvOptions& options) {
  for (const char separator : {'\n', '\t'}) {
    Records records(path, options.encoding, separator, 0);
    if (!records.next()) break;
    const std::string first = lower_case(records.fields()[0]);
    if (!first.starts_with("sep=")) break;
    if (first.size() == 5 && first[4] != '"') return records.fields()[0][4];
    if (first.size() == 4 && records.fields().size() > 1) return separator;
  }
  return std::nullopt;
}

}  // namespace

Sample take_sample(const std::filesystem::path& path, const CsvOptions& options) {
  const std::optional<char> announced = announced_separator(path, options);
  const int64_t skipped = std::max<int64_t>(options.skip_lines.value_or(0), announced ? 1 : 0);
  const auto with = [&](char separator) { return sample_with(path, options, separator, skipped); };
  if (options.separator || announced) return with(options.separator ? *options.separator : *announced);

  // The comma comes last and so loses a tie, since it is the likeliest to stand inside a field.
  Sample best = with('\t');
  for (const char separator : {';', '|', ','}) {
    Sample next = with(separator);
    if (best.width == 1 || regularity(next) > regularity(best)) best = std::move(next);
  }
  if (share_of_usual_rows(best) < 0.5) {
    Sample spaced = with(' ');
    if (share_of_numbers(spaced) > 0.5 && regularity(spaced) > regularity(best)) return spaced;
  }
  // With decimal commas, commas seem to part two columns where there is only one.
  if (options.decimal == ',' && best.separator == ',' && best.width <= 2) {
    if (Sample single = with(';'); single.width == 1 && share_of_numbers(single) > 0.5) return single;
  }
  return best;
}

}  // namespace ndops::csv
