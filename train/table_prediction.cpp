#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "data/csv/cell_text.h"
#include "ndops/array/save_text.h"
#include "train/table_description.h"

namespace ndops {
namespace {

/// Spreadsheets skip leading space, and some take the full-width signs for the plain ones.
bool starts_a_formula(std::string_view cell) {
  constexpr std::array<std::string_view, 8> kSigns = {"=", "+", "-", "@", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  cell.remove_prefix(std::min(cell.find_first_not_of(" \t\r\n\""), cell.size()));
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return cell.starts_with(sign); });
}

/// For a field that isn't its line's first. A spreadsheet that splits at another sign than the comma doesn't see its
/// quotes, so a cell may start inside it.
std::string without_inner_formulas(std::string_view value) {
  std::string result;
  bool may_start_a_cell = false;
  for (std::size_t at = 0; at < value.size(); ++at) {
    const bool is_separator = std::string_view(";\t|\r\n").find(value[at]) != std::string_view::npos;
    const bool is_skipped = value[at] == ' ' || value[at] == '"';
    if (may_start_a_cell && !is_separator && !is_skipped && starts_a_formula(value.substr(at))) result += '\'';
    may_start_a_cell = is_separator || (may_start_a_cell && is_skipped);
    result += value[at];
  }
  return result;
}

/// A field that reads back as that text, and that no spreadsheet would compute.
std::string field_of(std::string value) {
  if (value.size() > 1 && starts_a_formula(value) && !csv::read_number(value).is_bare()) value.insert(0, "'");
  // Where a spreadsheet splits at semicolons or tabs, a formula could start after one.
  if (value.find_first_of(",;\t|\"\r\n") == std::string::npos && !value.starts_with('#')) return value;
  std::string quoted = "\"";
  for (const char byte : value) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + '"';
}

void softmax_in_place(std::span<double> scores) {
  const double greatest = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - greatest);
  for (double& score : scores) score /= sum;
}

}  // namespace

TablePredictions predict_table(const Graph& model, const std::filesystem::path& table, const CsvOptions& options) {
  constexpr int64_t kInputsAtOnce = int64_t{1} << 20;
  const table::Description description = table::description_of(model);
  const table::Encoding& target = description.target;
  const table::MatchedTable matched = table::read_as_described(description, table, options, false);
  TablePredictions result{target.name, target.categories, {}, matched.table.notes()};
  const table::Encoder encoder(description, matched, result.notes);

  const int64_t count = matched.table.row_count();
  const int64_t width = target.is_text() ? std::ssize(target.categories) : 1;
  result.values = NDArray::empty(target.is_text() ? Dims{count, width} : Dims{count}, kFloat64);
  const int64_t step = std::clamp<int64_t>(kInputsAtOnce / description.width(), 1, 4096);
  for (int64_t first = 0; first < count; first += step) {
    std::vector<int64_t> rows(std::min(step, count - first));
    std::iota(rows.begin(), rows.end(), first);
    const NDArray scores =
        model.run_named({{table::kInput, encoder.encode(rows)}}, {table::kScores}).at(table::kScores);
    require(scores.size() == std::ssize(rows) * width, "the model gives scores of shape ", scores.shape(),
            ", but its description needs ", width, " for each row");
    double* const values = result.values.mutable_data<double>() + (first * width);
    std::ranges::copy(scores.to_vector<double>(), values);
    for (int64_t at = 0; at < std::ssize(rows); ++at) {
      const std::span<double> row(values + (at * width), width);
      if (target.is_text()) {
        softmax_in_place(row);
      } else {
        row[0] = (row[0] * target.deviation) + target.mean;
      }
      require(std::isfinite(row[0]), "the model gives no number for row ", first + at + 1, " of '", table.string(),
              "', whose values may be far too large");
    }
  }
  result.values.freeze();
  return result;
}

std::string TablePredictions::to_csv() const {
  const std::vector<double> numbers = values.to_vector<double>();
  const std::size_t width = std::max<std::size_t>(class_names.size(), 1);
  require(numbers.size() % width == 0, "there are ", numbers.size(), " probabilities for ", width, " classes");
  std::string result = field_of(target);
  std::vector<std::string> labels;
  for (const std::string& name : class_names) {
    result += "," + field_of("probability_" + without_inner_formulas(name));
    labels.push_back(field_of(name));
  }
  result += '\n';
  for (std::size_t first = 0; first < numbers.size(); first += width) {
    const std::span row = std::span(numbers).subspan(first, width);
    if (labels.empty()) {
      // More digits than float32's, for a target with a large offset such as a time.
      fmt::format_to(std::back_inserter(result), "{:.12g}", row[0]);
    } else {
      result += labels[std::ranges::max_element(row) - row.begin()];
      for (const double probability : row) fmt::format_to(std::back_inserter(result), ",{:.7g}", probability);
    }
    result += '\n';
  }
  return result;
}

void TablePredictions::save(const std::filesystem::path& path) const { save_text(path, to_csv()); }

}  // namespace ndops
