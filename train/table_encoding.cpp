#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "data/csv/cell_text.h"
#include "data/csv/text_file.h"
#include "train/table_description.h"

namespace ndops::table {
namespace {

using csv::shown;

constexpr std::size_t kMostCategories = 256;
/// Up to this many, a category that comes only once still gets an input.
constexpr int64_t kFewCategories = 20;
constexpr float kUnseen = -1;

Encoding fit_categories(const CsvTable& table, int64_t index, const std::vector<int64_t>& rows) {
  const CsvColumn& column = table.columns()[index];
  const std::vector<double> cells = table.values(index);
  Encoding encoding{column.name, index};
  std::vector<int64_t> counts(column.categories.size());
  for (const int64_t row : rows) {
    if (std::isnan(cells[row])) {
      encoding.marks_missing = true;
    } else {
      ++counts[static_cast<std::size_t>(cells[row])];
    }
  }
  std::vector<std::size_t> kept(counts.size());
  std::iota(kept.begin(), kept.end(), 0);
  std::erase_if(kept, [&](std::size_t code) { return counts[code] == 0; });
  if (std::ssize(kept) > kFewCategories) std::erase_if(kept, [&](std::size_t code) { return counts[code] == 1; });
  std::ranges::stable_sort(kept, std::greater(), [&](std::size_t code) { return counts[code]; });
  kept.resize(std::min(kept.size(), kMostCategories));
  for (const std::size_t code : kept) {
    encoding.categories.push_back(column.categories[code]);
    encoding.shares.push_back(static_cast<double>(counts[code]) / static_cast<double>(rows.size()));
  }
  return encoding;
}

/// A model would learn from these only the order of the file, which is often that of the target.
bool names_the_rows(const CsvTable& table, int64_t index) {
  const CsvColumn& column = table.columns()[index];
  if (column.kind == CsvColumn::Kind::kText) {
    const int64_t count = std::ssize(column.categories);
    return count > kFewCategories && count * 4 > (table.row_count() - column.missing) * 3;
  }
  const std::string name = csv::lower_case(column.name);
  const bool is_index = index == 0 && !column.is_named && table.format().header_line != 0;
  if (!is_index && name != "id" && name != "index" && name != "rownames" && name != "unnamed: 0" &&
      !name.ends_with("_id") && !name.ends_with(" id") && !column.name.ends_with("Id") &&
      !column.name.ends_with("ID")) {
    return false;
  }
  std::set<double> seen;
  return std::ranges::all_of(table.values(index),
                             [&](double cell) { return cell == std::floor(cell) && seen.insert(cell).second; });
}

bool is_constant(const std::vector<double>& cells, const std::vector<int64_t>& rows) {
  const double first = cells[rows[0]];
  return std::ranges::all_of(
      rows, [&](int64_t row) { return cells[row] == first || (std::isnan(first) && std::isnan(cells[row])); });
}

void note_left_out(const std::vector<std::string>& names, std::string_view reason, std::vector<std::string>& notes) {
  constexpr std::size_t kMostListed = 10;
  std::string list;
  for (std::size_t at = 0; at < std::min(names.size(), kMostListed); ++at)
    list += (at == 0 ? "" : ", ") + shown(names[at]);
  if (names.size() > kMostListed) list += text(" and ", names.size() - kMostListed, " more");
  if (!names.empty()) notes.push_back(text("left out for ", reason, ": ", list));
}

/// Where each of the description's columns is, with the target last. A file without a header may lack the target.
std::vector<int64_t> locate(const Description& description, const CsvTable& table, bool needs_target) {
  std::vector<const Encoding*> wanted;
  wanted.reserve(description.features.size() + 1);
  for (const Encoding& feature : description.features) wanted.push_back(&feature);
  if (needs_target) wanted.push_back(&description.target);
  const int64_t width = std::ssize(table.columns());
  std::vector<int64_t> columns;
  if (!description.has_header || table.format().header_line == 0) {
    const bool lacks_target = !needs_target && width == description.column_count - 1;
    require(lacks_target || width == description.column_count, "'", table.path().string(), "' has ", width,
            " columns; without names, they must be the ", description.column_count, " that the model was trained on",
            needs_target ? "" : ", with or without the target");
    for (const Encoding* encoding : wanted) {
      columns.push_back(encoding->position -
                        (lacks_target && encoding->position > description.target.position ? 1 : 0));
      require(columns.back() < width, "the model's column ", shown(encoding->name), " lies outside its table");
    }
    return columns;
  }

  std::set<std::string_view> own_names = {description.target.name};
  for (const Encoding* encoding : wanted) own_names.insert(encoding->name);
  std::string absent;
  for (const Encoding* encoding : wanted) {
    const std::optional<int64_t> found = table.find(encoding->name);
    const std::string* const name = found ? &table.columns()[*found].name : nullptr;
    if (found && (*name == encoding->name || own_names.insert(*name).second)) {
      columns.push_back(*found);
    } else {
      absent += (absent.empty() ? "" : ", ") + shown(encoding->name);
    }
  }
  if (!absent.empty()) {
    fail_with(ErrorCode::kNotFound, "'", table.path().string(), "' has no column ", absent,
              ", which the model needs; its header, on line ", table.format().header_line, ", starts with ",
              shown(table.columns()[0].name));
  }
  return columns;
}

/// For each of the column's categories, the encoding's. One that it lacks may differ from one of them in case.
std::vector<float> matched_categories(const Encoding& encoding, const CsvColumn& column) {
  std::map<std::string, float> exact;
  std::map<std::string, float> loose;
  for (std::size_t at = 0; at < encoding.categories.size(); ++at) {
    exact.emplace(encoding.categories[at], static_cast<float>(at));
    const auto [entry, is_new] = loose.emplace(csv::folded(encoding.categories[at]), static_cast<float>(at));
    if (!is_new) entry->second = kUnseen;
  }
  std::vector<float> positions;
  for (const std::string& category : column.categories) {
    if (const auto same = exact.find(category); same != exact.end()) {
      positions.push_back(same->second);
    } else {
      const auto alike = loose.find(csv::folded(category));
      positions.push_back(alike == loose.end() ? kUnseen : alike->second);
    }
  }
  return positions;
}

}  // namespace

Encoding fit_numbers(const CsvTable& table, int64_t column, const std::vector<int64_t>& rows) {
  const std::vector<double> cells = table.values(column);
  Encoding encoding{table.columns()[column].name, column};
  double count = 0;
  double squares = 0;
  for (const int64_t row : rows) {
    encoding.marks_missing |= std::isnan(cells[row]);
    if (std::isnan(cells[row])) continue;
    const double step = cells[row] - encoding.mean;
    encoding.mean += step / ++count;
    squares += step * (cells[row] - encoding.mean);
  }
  require(std::isfinite(squares), "the numbers in ", shown(encoding.name), " are too large to be scaled");
  if (squares / count > 0) encoding.deviation = std::sqrt(squares / count);
  return encoding;
}

std::vector<Encoding> fit_features(const CsvTable& table, const CsvOptions& options, int64_t target,
                                   const std::vector<int64_t>& rows, std::vector<std::string>& notes) {
  std::vector<bool> is_feature(table.columns().size(), options.features.empty());
  for (const int64_t column : table.select(options.features)) is_feature[column] = true;
  for (const int64_t column : table.select(options.ignore)) is_feature[column] = false;
  is_feature[target] = false;

  std::vector<Encoding> features;
  std::vector<std::string> constant;
  std::vector<std::string> naming;
  for (int64_t index = 0; index < std::ssize(is_feature); ++index) {
    const CsvColumn& column = table.columns()[index];
    if (!is_feature[index]) continue;
    if (is_constant(table.values(index), rows)) {
      constant.push_back(column.name);
    } else if (options.features.empty() && names_the_rows(table, index)) {
      naming.push_back(column.name);
    } else if (column.kind == CsvColumn::Kind::kNumber) {
      features.push_back(fit_numbers(table, index, rows));
    } else if (Encoding encoding = fit_categories(table, index, rows); encoding.is_text()) {
      features.push_back(std::move(encoding));
    } else {
      naming.push_back(column.name);
    }
  }
  note_left_out(constant, "being the same in every training row", notes);
  note_left_out(naming, "naming the rows rather than describing them", notes);
  require(!features.empty(), "'", table.path().string(),
          "' has no column to learn from, besides the target and those that are constant or only name the rows");
  return features;
}

MatchedTable read_as_described(const Description& description, const std::filesystem::path& path, CsvOptions options,
                               bool needs_target) {
  if (!options.header) options.header = description.has_header;
  if (options.missing_values == CsvOptions().missing_values) options.missing_values = description.missing_values;
  options.dtype = kFloat64;
  options.label.clear();
  options.text_columns = options.number_columns = options.features = {};
  for (const Encoding& feature : description.features) options.features.push_back(feature.name);
  CsvTable table = CsvTable::read(path, options);
  std::vector<int64_t> columns = locate(description, table, needs_target);

  // A few rows may look like another type than the whole column did.
  bool is_as_described = true;
  for (std::size_t at = 0; at < columns.size(); ++at) {
    const bool is_text = (at < description.features.size() ? description.features[at] : description.target).is_text();
    const CsvColumn& column = table.columns()[columns[at]];
    (is_text ? options.text_columns : options.number_columns).push_back(column.name);
    is_as_described &=
        column.problem.empty() && column.kind != (is_text ? CsvColumn::Kind::kNumber : CsvColumn::Kind::kText);
  }
  if (!is_as_described) table = CsvTable::read(path, options);
  const int64_t target = needs_target ? columns.back() : -1;
  columns.resize(description.features.size());
  return {std::move(table), std::move(columns), target};
}

Encoder::Encoder(const Description& description, const MatchedTable& matched, std::vector<std::string>& notes)
    : description_(description) {
  const CsvTable& table = matched.table;
  // A last column without a value looks like a separator at each line's end, and the others would then be shifted.
  if (!description.has_header && std::ssize(table.columns()) < description.column_count &&
      description.target.position + 1 < description.column_count) {
    notes.push_back(text("the table was taken to lack the target, column ", description.target.position + 1,
                         "; if it is the last column that is empty, write NA there"));
  }
  for (std::size_t at = 0; at < description.features.size(); ++at) {
    const Encoding& encoding = description.features[at];
    const int64_t index = matched.features[at];
    const std::vector<double> values = table.values(index);
    const CsvColumn& column = table.columns()[index];
    if (description.has_header && column.is_named && csv::folded(column.name) != csv::folded(encoding.name)) {
      notes.push_back(text("the column ", shown(column.name), " was taken as the model's ", shown(encoding.name)));
    }
    const std::vector<float> positions = matched_categories(encoding, column);
    std::vector<float>& cells = cells_.emplace_back(values.size());
    for (std::size_t row = 0; row < values.size(); ++row) {
      const bool is_category = encoding.is_text() && !std::isnan(values[row]);
      cells[row] = is_category ? positions[static_cast<std::size_t>(values[row])]
                               : static_cast<float>((values[row] - encoding.mean) / encoding.deviation);
    }
    if (const auto far = std::ranges::find_if(cells, [](float cell) { return std::isinf(cell); }); far != cells.end()) {
      csv::refuse(table.path(), table.place(far - cells.begin(), index) + ": the number is too large for the model");
    }
    if (column.missing > 0) {
      notes.push_back(text(shown(column.name), " is missing in ", column.missing, " of ", table.row_count(),
                           " rows, which get ",
                           encoding.is_text() ? "the average of its categories"
                                              : fmt::format("its training mean, {:.6g}", encoding.mean)));
    }
    if (const auto unseen = std::ranges::find(cells, kUnseen); encoding.is_text() && unseen != cells.end()) {
      const int64_t row = unseen - cells.begin();
      notes.push_back(text(table.place(row, index), ": ",
                           shown(column.categories[static_cast<std::size_t>(values[row])]),
                           " was rare or unseen in training; ", std::ranges::count(cells, kUnseen),
                           " such row(s) get the average of the categories"));
    }
  }
}

NDArray Encoder::encode(std::span<const int64_t> rows) const {
  const NDArray result = NDArray::empty({std::ssize(rows), description_.width()}, kFloat32);
  auto* next = result.mutable_data<float>();
  for (const int64_t row : rows) {
    for (std::size_t at = 0; at < cells_.size(); ++at) {
      const Encoding& encoding = description_.features[at];
      const float cell = cells_[at][row];
      if (!encoding.is_text()) *next++ = std::isnan(cell) ? 0 : cell;
      for (std::size_t category = 0; category < encoding.shares.size(); ++category) {
        const float is_this = cell == static_cast<float>(category) ? 1 : 0;
        *next++ = cell >= 0 ? is_this - static_cast<float>(encoding.shares[category]) : 0;
      }
      if (encoding.marks_missing) *next++ = std::isnan(cell) ? 1 : 0;
    }
  }
  result.freeze();
  return result;
}

}  // namespace ndops::table
