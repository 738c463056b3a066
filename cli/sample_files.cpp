#include <algorithm>
#include <cmath>
#include <fstream>

#include "train_command.h"

namespace ndops::cli {
namespace {

using namespace std::string_view_literals;

/// By the starts of .npy, .npz, gzip and IDX files.
bool holds_arrays(const std::string& path) {
  std::array<char, 4> bytes{};
  if (!std::filesystem::is_regular_file(path) ||
      !std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size())) {
    return false;
  }
  const std::string_view start(bytes.data(), bytes.size());
  return start == "\x93NUM" || start.starts_with("PK\3") || start.starts_with("\x1F\x8B") ||
         (start.starts_with("\0\0"sv) && start != "\0\0\xFE\xFF"sv);
}

/// What the flags say, by the task or by the loss.
std::optional<TableTask> stated_task(const TableOptions& options) {
  if (options.task) return options.task;
  const auto loss = options.training.find("loss");
  if (loss == options.training.end()) return std::nullopt;
  if (loss->second == "mse" || loss->second == "mae" || loss->second == "huber") return TableTask::kRegression;
  if (loss->second == "cross_entropy" || loss->second == "log_loss") return TableTask::kClasses;
  return std::nullopt;
}

bool holds_class_numbers(const Reader& reader) {
  for (int64_t index = 0; index < reader.sample_count(); ++index) {
    double value = 0;
    reader.fetch_datum(index, kFloat64, &value);
    if (value < 0 || value != std::floor(value)) return false;
  }
  return true;
}

/// Makes the file's array the labels or the responses. Rows of several numbers, one-hot ones too, are responses.
void take_targets(ArrayFileOptions& options, const std::string& path, const TableOptions& flags) {
  const ReaderPtr targets = array_file_reader(path, {.key = options.label_key});
  targets->load();
  const std::optional<TableTask> task = stated_task(flags);
  if (element_count(targets->sample_spec().shape) == 1 &&
      (task ? task == TableTask::kClasses : holds_class_numbers(*targets))) {
    options.labels = path;
  } else {
    options.responses = path;
    options.response_key = std::exchange(options.label_key, {});
  }
}

/// Makes the columns the label or the responses.
void take_targets(CsvOptions& options, const std::string& path, const std::string& columns, const TableOptions& flags) {
  CsvOptions probing = options;
  if (!columns.empty()) probing.responses = {columns};
  const CsvTable table = CsvTable::read(path, probing);
  const std::string all = columns.empty() ? text("1-", table.columns().size()) : columns;
  const std::vector<int64_t> chosen = table.select({all});
  const std::optional<TableTask> task = stated_task(flags);
  const CsvColumn& first = table.columns()[chosen[0]];
  const bool is_label = chosen.size() == 1 && (task ? *task : likely_task(table, chosen[0])) == TableTask::kClasses;
  if (is_label && (task || first.minimum >= 0)) {
    options.label = all;
  } else {
    options.responses = {all};
  }
}

/// For a CSV file of samples, which also holds the targets unless `labels` does.
CsvOptions sample_options(CsvOptions options, const std::string& data, const std::string& labels,
                          const TableOptions& flags) {
  if (!labels.empty()) {
    require(options.missing != MissingPolicy::kDrop, "--missing drop would part the rows from those of --labels");
    options.label.clear();
    options.responses.clear();
  } else if (!flags.target.empty()) {
    take_targets(options, data, flags.target, flags);
  }
  return options;
}

/// The model takes its features by position, and a validation file may have them in another order.
std::shared_ptr<CsvReader> in_order_of(CsvReader& training, std::shared_ptr<CsvReader> validation, CsvOptions options,
                                       std::vector<std::string>& notes) {
  training.load();
  validation->load();
  if (training.table().format().header_line == 0 || validation->table().format().header_line == 0) return validation;
  const std::vector<std::string> names = validation->feature_names();
  const std::filesystem::path& path = validation->table().path();
  options.features = training.feature_names();
  if (names == options.features) return validation;
  if (std::ranges::is_permutation(names, options.features)) return csv_reader(path, options);
  notes.push_back(text(path.string(), ": its columns have other names than the training file's, and go by position"));
  return validation;
}

ReaderPtr noted(const std::shared_ptr<CsvReader>& reader, std::vector<std::string>& notes) {
  for (const std::string& line : reader->table().notes())
    notes.push_back(text(reader->table().path().string(), ": ", line));
  return reader;
}

}  // namespace

ReaderPtr open_samples(const TrainArguments& arguments, const std::string& data, const std::string& labels,
                       const std::vector<std::string>& classes, std::vector<std::string>& notes) {
  const TableOptions& flags = arguments.table;
  CsvOptions csv = flags.csv;
  if (!classes.empty()) csv.classes = classes;
  const bool names_columns = !flags.target.empty() || !csv.label.empty() || !csv.responses.empty();
  ArrayFileOptions arrays = arguments.arrays;

  ReaderPtr samples;
  if (holds_arrays(data)) {
    const std::string& source = labels.empty() && !arrays.label_key.empty() ? data : labels;
    if (source.empty() || holds_arrays(source)) {
      require(!names_columns, "'", data, "' holds arrays, which have no columns; give --labels or --label-key");
      if (!source.empty()) take_targets(arrays, source, flags);
      return array_file_reader(data, arrays);
    }
    samples = array_file_reader(data, arrays);
  } else {
    require(arrays.scale == 1, "--scale is for arrays; for a CSV file there is --standardize");
    const CsvOptions own = sample_options(csv, data, labels, flags);
    std::shared_ptr<CsvReader> reader = csv_reader(data, own);
    if (data != arguments.data && !holds_arrays(arguments.data)) {
      CsvReader training(arguments.data, sample_options(flags.csv, arguments.data, arguments.labels, flags));
      reader = in_order_of(training, std::move(reader), own, notes);
    }
    samples = noted(reader, notes);
    if (labels.empty()) return samples;
  }

  if (holds_arrays(labels)) {
    take_targets(arrays, labels, flags);
    return merge_features({samples}, array_file_reader({}, arrays));
  }
  csv.features = csv.text_columns = csv.number_columns = {};
  csv.ignore.clear();
  if (csv.label.empty() && csv.responses.empty()) take_targets(csv, labels, flags.target, flags);
  // Its other columns, such as ids, aren't data.
  csv.ignore = {text("1-", CsvTable::read(labels, csv).columns().size())};
  return merge_features({samples}, noted(csv_reader(labels, csv), notes));
}

}  // namespace ndops::cli
