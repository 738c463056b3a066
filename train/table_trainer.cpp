#include <algorithm>
#include <cmath>

#include "data/csv/classes.h"
#include "data/csv/text_file.h"
#include "ndops/data/readers.h"
#include "ndops/ops/elementwise.h"
#include "ndops/train/layers.h"
#include "train/table_description.h"
#include "train/table_fit.h"

namespace ndops {
namespace {

using csv::shown;
using table::Description;
using table::MatchedTable;
using RowList = std::vector<int64_t>;

/// From here on a tenth of the rows is no loss, and is enough to judge by.
constexpr std::size_t kLargeTable = 5000;
constexpr std::size_t kFewClasses = 20;

std::uint64_t seed_of(const TableOptions& options) {
  TrainOptions training;
  for (const auto& [name, value] : options.training) training.set(name, value);
  return training.seed;
}

void check_options(const TableOptions& options) {
  for (const int64_t width : options.hidden) require(width > 0, "a hidden layer's width must be above 0, not ", width);
  require(options.dropout >= 0 && options.dropout < 1, "the dropout must be from 0 to below 1, not ", options.dropout);
  const double share = options.validation_share.value_or(0);
  require(share >= 0 && share < 1, "the validation share must be from 0 to below 1, not ", share);
  require(!options.validation_share || options.validation_file.empty(), "give a validation share or a file, not both");
  require(options.csv.label.empty() && options.csv.responses.empty(),
          "a table has a target, in place of 'label' and 'responses'");
  require(options.csv.missing == MissingPolicy::kRefuse,
          "a table's missing values are always filled in, so 'missing' doesn't apply");
}

Graph perceptron(const Description& description, const TableOptions& options) {
  const table::Encoding& target = description.target;
  const auto function = [&](Layers& layers, ArraySpan inputs) {
    NDArray x = inputs[0];
    for (std::size_t at = 0; at < options.hidden.size(); ++at) {
      x = relu(layers.dense(text("hidden", at + 1), x, options.hidden[at]));
      if (options.dropout > 0) x = Layers::dropout(x, options.dropout);
    }
    return Arrays{layers.dense("output", x, target.is_text() ? std::ssize(target.categories) : 1)};
  };
  return build_model({{table::kInput, kFloat32, {-1, description.width()}}}, {table::kScores}, function,
                     seed_of(options))
      .with_metadata({{table::kMetadataKey, to_json(description)}});
}

/// Each row's class, or its number, or NaN.
std::vector<double> targets_of(const CsvTable& table, int64_t column, const std::vector<std::string>& classes) {
  std::vector<double> values = table.values(column);
  if (classes.empty()) return values;
  const CsvColumn& labels = table.columns()[column];
  const std::vector<int64_t> numbers = csv::find_classes(labels, table.format().decimal, classes).of_category;
  for (int64_t row = 0; row < table.row_count(); ++row) {
    if (std::isnan(values[row])) continue;
    const auto code = static_cast<std::size_t>(values[row]);
    if (numbers[code] < 0) {
      csv::refuse(table.path(), text(table.place(row, column), ": ", shown(labels.categories[code]),
                                     " is none of the model's ", classes.size(), " classes"));
    }
    values[row] = static_cast<double>(numbers[code]);
  }
  return values;
}

}  // namespace

TableTask likely_task(const CsvTable& table, int64_t column) {
  constexpr std::size_t kManyClasses = 200;
  const std::vector<double> values = table.values(column);
  if (table.columns()[column].kind == CsvColumn::Kind::kText) return TableTask::kClasses;
  std::map<double, int64_t> counts;
  for (const double value : values) {
    if (!std::isnan(value)) ++counts[value];
    if (counts.size() > kManyClasses) return TableTask::kRegression;
  }
  if (counts.size() <= 2) return TableTask::kClasses;
  int64_t rarest = table.row_count();
  int64_t commonest = 0;
  for (const auto& [value, count] : counts) {
    if (value != std::floor(value)) return TableTask::kRegression;
    rarest = std::min(rarest, count);
    commonest = std::max(commonest, count);
  }
  const bool come_often = std::ssize(counts) * 3 <= table.row_count() - table.columns()[column].missing;
  // Many classes show by being numbered through, and about equally common.
  const bool are_numbered = counts.begin()->first >= 0 && counts.rbegin()->first <= static_cast<double>(counts.size());
  const bool are_classes = counts.size() <= kFewClasses || (are_numbered && commonest <= 2 * rarest);
  return come_often && are_classes ? TableTask::kClasses : TableTask::kRegression;
}

struct TableTrainer::State {
  /// The rows that have a target.
  RowList known_rows(const CsvTable& table, const std::vector<double>& targets) {
    RowList known;
    for (int64_t row = 0; row < table.row_count(); ++row) {
      if (!std::isnan(targets[row])) known.push_back(row);
    }
    const std::string target = shown(description.target.name);
    require(!known.empty(), "no row of '", table.path().string(), "' has a value for ", target);
    if (const int64_t lost = table.row_count() - std::ssize(known); lost > 0) {
      notes.push_back(
          text(lost, " row(s) of '", table.path().string(), "' were left out, since ", target, " is missing"));
    }
    return known;
  }

  /// The training rows and the validation rows. Each class keeps its first row for training.
  std::pair<RowList, RowList> split(const CsvTable& table, const std::vector<double>& targets) {
    const RowList known = known_rows(table, targets);
    const bool holds_out = known.size() >= kLargeTable && options.validation_file.empty();
    const double share = options.validation_share.value_or(holds_out ? 0.1 : 0);
    std::vector<int64_t> classes(known.size());
    for (std::size_t at = 0; at < known.size() && description.target.is_text(); ++at) {
      classes[at] = static_cast<int64_t>(targets[known[at]]);
    }
    RowList training;
    RowList validation;
    int64_t last_class = -1;
    double owed = 0;
    for (const int64_t at : table::dealing_order(classes, seed_of(options))) {
      owed += share;
      const bool is_held_out = std::exchange(last_class, classes[at]) == classes[at] && owed >= 0.5;
      if (is_held_out) --owed;
      (is_held_out ? validation : training).push_back(known[at]);
    }
    require(share == 0 || !validation.empty(), "a validation share of ", share, " is no row of the ", known.size());
    std::ranges::sort(training);
    std::ranges::sort(validation);
    return {training, validation};
  }

  ReaderPtr reader_of(const table::Encoder& encoder, const std::vector<double>& targets, const RowList& chosen) const {
    if (chosen.empty()) return nullptr;
    const table::Encoding& target = description.target;
    std::vector<double> values;
    for (const int64_t row : chosen) values.push_back((targets[row] - target.mean) / target.deviation);
    const NDArray wanted = NDArray::vector(values);
    const ReaderPtr reader = memory_reader(
        encoder.encode(chosen),
        target.is_text() ? MemoryReaderOptions{.labels = wanted, .class_count = std::ssize(target.categories)}
                         : MemoryReaderOptions{.responses = wanted.as_type(kFloat32)});
    reader->load();
    return reader;
  }

  void encode(const MatchedTable& matched, const std::vector<double>& targets,
              const std::pair<RowList, RowList>& parts) {
    const table::Encoder encoder(description, matched, notes);
    rows = {reader_of(encoder, targets, parts.first), reader_of(encoder, targets, parts.second)};
    if (options.validation_file.empty()) return;
    const MatchedTable other = table::read_as_described(description, options.validation_file, options.csv, true);
    std::vector<std::string> own_notes = other.table.notes();
    const std::vector<double> wanted = targets_of(other.table, other.target, description.target.categories);
    rows.validation = reader_of({description, other, own_notes}, wanted, known_rows(other.table, wanted));
    for (const std::string& note : own_notes) notes.push_back(text("in the validation file, ", note));
  }

  /// Reads the table, and settles the target's name and classes.
  MatchedTable read(const std::filesystem::path& path) {
    CsvOptions reading = options.csv;
    reading.dtype = kFloat64;
    // A name among the responses shows which row is the header.
    reading.responses = {options.target};
    CsvTable table = CsvTable::read(path, reading);
    const std::vector<int64_t> found = table.select(reading.responses);
    require(found.size() == 1, "the target ", shown(options.target), " is ", found.size(), " columns, not one");
    const int64_t target = found[0];
    const std::string name = table.columns()[target].name;
    const bool is_text = table.columns()[target].kind == CsvColumn::Kind::kText;
    const bool is_told = options.task || !options.csv.classes.empty();
    const bool has_classes =
        (is_told ? options.task.value_or(TableTask::kClasses) : likely_task(table, target)) == TableTask::kClasses;
    // Labels keep their spelling, and a regression names the cell that isn't a number.
    if (has_classes != is_text || !table.columns()[target].problem.empty()) {
      (has_classes ? reading.text_columns : reading.number_columns).push_back(name);
      table = CsvTable::read(path, reading);
    }
    notes = table.notes();
    description.target = {name, target};
    if (has_classes) describe_classes(table, is_told);
    if (has_classes && !is_text && !is_told) {
      notes.push_back(
          text("the numbers in ", shown(name), " were taken as classes; to predict amounts, set task=regression"));
    }
    return {std::move(table), {}, target};
  }

  void describe_classes(const CsvTable& table, bool is_told) {
    table::Encoding& target = description.target;
    const CsvColumn& column = table.columns()[target.position];
    const csv::Classes classes = csv::find_classes(column, table.format().decimal, options.csv.classes);
    target.categories = classes.names;
    for (std::size_t code = 0; code < column.categories.size(); ++code) {
      const int64_t number = classes.of_category[code];
      if (number < 0 || classes.names[number] == column.categories[code]) continue;
      notes.push_back(text("labels that are the same number are one class, such as ", shown(classes.names[number]),
                           " and ", shown(column.categories[code])));
      break;
    }
    const int64_t count = std::ssize(target.categories);
    require(count >= 2, "the target ", shown(target.name), " has ", count == 0 ? "no values" : "only one value",
            ", so there is nothing to learn");
    require(is_told || target.categories.size() <= kFewClasses || count * 2 <= table.row_count(), "the target ",
            shown(target.name), " has ", count, " different texts in ", table.row_count(), " rows, such as ",
            shown(target.categories[0]), "; if they are meant as classes, set task=classes");
  }

  TableOptions options;
  Description description = {};
  std::vector<std::string> notes = {};
  table::Rows rows = {};
  std::optional<Graph> model = std::nullopt;
  bool is_new = true;
};

TableTrainer::TableTrainer(const std::filesystem::path& table, const TableOptions& options)
    : state_(std::make_unique<State>(State{options})) {
  check_options(options);
  require(!options.target.empty(), "there is no target: name the column to predict");
  Description& description = state_->description;
  MatchedTable matched = state_->read(table);
  const CsvTable& cells = matched.table;
  const std::vector<double> targets = targets_of(cells, matched.target, description.target.categories);
  const auto parts = state_->split(cells, targets);
  const RowList& training = parts.first;
  if (description.target.is_text()) {
    std::vector<double>& shares = description.target.shares;
    shares.resize(description.target.categories.size());
    for (const int64_t row : training)
      shares[static_cast<std::size_t>(targets[row])] += 1.0 / static_cast<double>(training.size());
  } else {
    description.target = table::fit_numbers(cells, matched.target, training);
  }
  description.features = table::fit_features(cells, options.csv, matched.target, training, state_->notes);
  description.has_header = cells.format().header_line != 0;
  description.column_count = std::ssize(cells.columns());
  description.missing_values = options.csv.missing_values;
  for (const table::Encoding& feature : description.features) matched.features.push_back(feature.position);
  state_->encode(matched, targets, parts);
  state_->model = perceptron(description, options);
}

TableTrainer::TableTrainer(const Graph& model, const std::filesystem::path& table, const TableOptions& options)
    : state_(std::make_unique<State>(State{options, table::description_of(model)})) {
  check_options(options);
  const MatchedTable matched = table::read_as_described(state_->description, table, options.csv, true);
  require(options.target.empty() || matched.table.select({options.target}) == RowList{matched.target},
          "the model predicts ", shown(state_->description.target.name), ", not ", shown(options.target));
  state_->notes = matched.table.notes();
  const std::vector<double> targets = targets_of(matched.table, matched.target, state_->description.target.categories);
  state_->encode(matched, targets, state_->split(matched.table, targets));
  state_->model = model;
  state_->is_new = false;
}

TableTrainer::TableTrainer(TableTrainer&&) noexcept = default;
TableTrainer& TableTrainer::operator=(TableTrainer&&) noexcept = default;
TableTrainer::~TableTrainer() = default;

TableTask TableTrainer::task() const {
  return state_->description.target.is_text() ? TableTask::kClasses : TableTask::kRegression;
}

const std::vector<std::string>& TableTrainer::notes() const { return state_->notes; }

std::string TableTrainer::summary() const {
  const Description& description = state_->description;
  const table::Encoding& target = description.target;
  const table::Rows& rows = state_->rows;
  return text(target.is_text() ? text(target.categories.size(), " classes") : "regression", " of ", shown(target.name),
              " from ", description.features.size(), " column(s), with ", rows.training->sample_count(), " training",
              rows.validation ? text(" and ", rows.validation->sample_count(), " validation") : "", " rows");
}

TableResult TableTrainer::fit(const ProgressFunction& progress) const {
  // A trained model may have seen the rows that its trials would be judged on.
  return table::fit_rows(*state_->model, state_->rows, state_->options.training, state_->is_new, progress);
}

}  // namespace ndops
