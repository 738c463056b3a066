#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <mutex>

#include "data/csv/cell_text.h"
#include "data/csv/classes.h"
#include "data/csv/table.h"
#include "data/csv/text_file.h"
#include "data/reader_parts.h"

namespace ndops {
namespace {

/// Columns of numbers that make a vector.
struct Selection {
  std::vector<int64_t> columns;
  /// What each gives for a missing value.
  std::vector<double> fills;
  /// Whether they lie side by side, with nothing to fill in.
  bool is_block = false;
};

int64_t first_row_where(const csv::Table& table, int64_t column, const auto& test) {
  int64_t row = 0;
  while (row + 1 < table.row_count && !test(table.cells.at(row, column))) ++row;
  return row;
}

void refuse_missing(const csv::Table& table, int64_t column, std::string_view policies) {
  const int64_t count = table.columns[column].missing;
  if (count == 0) return;
  const int64_t row = first_row_where(table, column, [](double cell) { return std::isnan(cell); });
  csv::refuse(table.path, text(table.place(row, column), ": the value is missing (", count, " of the column's ",
                               table.row_count, count == 1 ? " is" : " are", "); set missing to ", policies));
}

Selection select_numbers(const csv::Table& table, std::vector<int64_t> columns, MissingPolicy policy, bool is_feature) {
  Selection selection{std::move(columns), {}, true};
  for (const int64_t index : selection.columns) {
    const CsvColumn& column = table.usable(index);
    if (column.kind == CsvColumn::Kind::kText) {
      const auto word = std::ranges::find_if_not(column.categories, &csv::Number::is_bare, csv::read_number);
      const auto code = static_cast<double>(word == column.categories.end() ? 0 : word - column.categories.begin());
      const int64_t row = first_row_where(table, index, [&](double cell) { return cell == code; });
      csv::refuse(table.path,
                  text(table.place(row, index), ": ", csv::shown(column.categories[static_cast<std::size_t>(code)]),
                       " is text, but a ",
                       is_feature ? "feature must be a number; make the column the label, or put it in ignore"
                                  : "response must be a number; make the column the label"));
    }
    const bool has_mean = is_feature && column.kind == CsvColumn::Kind::kNumber;
    if (policy == MissingPolicy::kRefuse || (policy == MissingPolicy::kMean && !has_mean)) {
      refuse_missing(table, index, has_mean ? "drop, mean or nan" : "drop or nan");
    }
    const bool fills = policy == MissingPolicy::kMean && column.missing > 0;
    selection.is_block &= !fills && index == selection.columns[0] + std::ssize(selection.fills);
    selection.fills.push_back(fills ? column.mean : std::nan(""));
  }
  return selection;
}

}  // namespace

struct CsvReader::Samples {
  Samples(const std::filesystem::path& path, const CsvOptions& options)
      : owner(CsvTable::read(path, options)), table(*owner.state_) {
    if (table.row_count == 0) csv::refuse(path, "it has a header but no rows");
    if (!options.label.empty()) choose_label(options);
    responses = select_numbers(table, table.select(options.responses), options.missing, false);
    features = select_numbers(table, feature_columns(options), options.missing, true);
    if (options.missing == MissingPolicy::kDrop) drop_incomplete_rows();
  }

  void choose_label(const CsvOptions& options) {
    label = table.select_one(options.label);
    const CsvColumn& column = table.usable(label);
    if (options.missing != MissingPolicy::kDrop) refuse_missing(table, label, "drop");
    const char decimal = table.format.decimal;
    classes = csv::find_classes(column, decimal,
                                options.classes.empty() ? csv::numbered_classes(column, decimal) : options.classes);
    const auto unknown = std::ranges::find(classes.of_category, -1);
    if (unknown == classes.of_category.end()) return;
    const auto code = unknown - classes.of_category.begin();
    const int64_t row = first_row_where(table, label, [&](double cell) { return cell == static_cast<double>(code); });
    csv::refuse(table.path, text(table.place(row, label), ": ", csv::shown(column.categories[code]), " is none of the ",
                                 classes.names.size(), " labels in classes"));
  }

  std::vector<int64_t> feature_columns(const CsvOptions& options) const {
    std::vector<bool> is_left_out(table.columns.size());
    for (const int64_t column : table.select(options.ignore)) is_left_out[column] = true;
    std::vector<int64_t> columns = table.select(options.features);
    if (columns.empty()) {
      for (int64_t column = 0; column < std::ssize(table.columns); ++column) columns.push_back(column);
      for (const int64_t column : responses.columns) is_left_out[column] = true;
      if (label >= 0) is_left_out[label] = true;
    }
    std::erase_if(columns, [&](int64_t column) { return is_left_out[column]; });
    return columns;
  }

  void drop_incomplete_rows() {
    std::vector<int64_t> gappy = features.columns;
    gappy.insert(gappy.end(), responses.columns.begin(), responses.columns.end());
    if (label >= 0) gappy.push_back(label);
    std::erase_if(gappy, [&](int64_t column) { return table.columns[column].missing == 0; });
    if (gappy.empty()) return;
    for (int64_t row = 0; row < table.row_count; ++row) {
      if (std::ranges::none_of(gappy, [&](int64_t column) { return std::isnan(table.cells.at(row, column)); })) {
        kept_rows.push_back(row);
      }
    }
    if (kept_rows.empty()) csv::refuse(table.path, "every row has a missing value, so missing=drop leaves none");
  }

  int64_t count() const { return kept_rows.empty() ? table.row_count : std::ssize(kept_rows); }

  int64_t row_of(int64_t index) const {
    check_sample_index(index, count());
    return kept_rows.empty() ? index : kept_rows[index];
  }

  void fetch(const Selection& selection, int64_t index, DataType dtype, void* destination) const {
    const int64_t row = row_of(index);
    const std::vector<int64_t>& columns = selection.columns;
    if (columns.empty()) return;
    if (selection.is_block && dtype == table.cells.dtype()) {
      std::memcpy(destination, table.cells.row(row) + (columns[0] * size_of(dtype)), columns.size() * size_of(dtype));
      return;
    }
    visit_type(dtype, [&]<class T>() {
      for (std::size_t at = 0; at < columns.size(); ++at) {
        double value = table.cells.at(row, columns[at]);
        if (std::isnan(value)) value = selection.fills[at];
        if (std::is_integral_v<T> && std::isnan(value)) {
          csv::refuse(table.path,
                      text(table.place(row, columns[at]), ": the value is missing, and ", dtype, " has no NaN"));
        }
        static_cast<T*>(destination)[at] = convert<T>(value);
      }
    });
  }

  CsvTable owner;
  const csv::Table& table;
  Selection features;
  Selection responses;
  int64_t label = -1;
  csv::Classes classes;
  /// None stands for all.
  std::vector<int64_t> kept_rows;
};

/// What clones share.
struct CsvReader::Source {
  std::filesystem::path path;
  CsvOptions options;
  std::mutex loading;
  std::optional<Samples> samples;
  std::atomic<bool> is_loaded = false;
};

CsvReader::CsvReader(std::filesystem::path path, CsvOptions options) : source_(std::make_shared<Source>()) {
  csv::check_options(options);
  source_->path = std::move(path);
  source_->options = std::move(options);
}

const CsvReader::Samples& CsvReader::samples() const {
  Source& source = *source_;
  if (!source.is_loaded) {
    const std::scoped_lock lock(source.loading);
    if (!source.samples) source.samples.emplace(source.path, source.options);
    source.is_loaded = true;
  }
  return *source.samples;
}

void CsvReader::load() { samples(); }
ReaderPtr CsvReader::clone() const { return std::make_shared<CsvReader>(*this); }
int64_t CsvReader::sample_count() const { return samples().count(); }
ArraySpec CsvReader::sample_spec() const { return {source_->options.dtype, {std::ssize(samples().features.columns)}}; }
int64_t CsvReader::class_count() const { return std::ssize(samples().classes.names); }
const CsvTable& CsvReader::table() const { return samples().owner; }
std::vector<std::string> CsvReader::class_names() const { return samples().classes.names; }

std::optional<Dims> CsvReader::response_shape() const {
  const int64_t count = std::ssize(samples().responses.columns);
  return count == 0 ? std::nullopt : std::optional(Dims{count});
}

void CsvReader::fetch_datum(int64_t index, DataType dtype, void* destination) const {
  samples().fetch(samples().features, index, dtype, destination);
}

int64_t CsvReader::fetch_label(int64_t index) const {
  const Samples& all = samples();
  if (all.label < 0) fail("the reader of '", source_->path.string(), "' has no labels; set label to their column");
  return all.classes.of_category[static_cast<std::size_t>(all.table.cells.at(all.row_of(index), all.label))];
}

void CsvReader::fetch_response(int64_t index, DataType dtype, void* destination) const {
  if (!response_shape())
    fail("the reader of '", source_->path.string(), "' has no responses; set responses to their columns");
  samples().fetch(samples().responses, index, dtype, destination);
}

std::vector<std::string> CsvReader::feature_names() const {
  std::vector<std::string> names;
  for (const int64_t column : samples().features.columns) names.push_back(samples().table.columns[column].name);
  return names;
}

}  // namespace ndops
