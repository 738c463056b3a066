#pragma once

// From a CSV file with text columns and gaps to a model that keeps all it needs to read another such file.

#include "ndops/data/csv.h"
#include "ndops/train/trainer.h"

namespace NDOPS_API ndops {

enum class TableTask : std::uint8_t { kClasses, kRegression };

struct TableOptions {
  /// The column to predict, by name or number.
  std::string target = {};
  /// By default what `likely_task` says.
  std::optional<TableTask> task = std::nullopt;
  /// The width of each hidden layer. With none, the model is linear.
  Dims hidden = {128, 64};
  double dropout = 0;
  /// Rows that are held out, to stop at the best epoch. By default a tenth of a large table, and none of a small one.
  std::optional<double> validation_share = std::nullopt;
  /// Takes the place of the share.
  std::filesystem::path validation_file = {};
  /// How the files are written, and the `features`, `ignore` and `classes`. Missing values are always filled in.
  CsvOptions csv = {};
  /// For TrainOptions::set, over defaults that suit the table's size.
  std::map<std::string, std::string> training = {};
};

/// Classes for text and for a few whole numbers that each come often, and else regression.
TableTask likely_task(const CsvTable& table, int64_t column);

struct TableResult {
  Graph model;
  /// The accuracy, or for a regression R squared, on the rows that it was trained on.
  double training_score = 0;
  /// The same on the validation rows, or else of the trial models that chose `l2`, on rows that they didn't see.
  std::optional<double> unseen_score = std::nullopt;
};

/// Making one reads the table, and fits the encodings, fills and scaling to its training rows.
class TableTrainer {
 public:
  TableTrainer(const std::filesystem::path& table, const TableOptions& options);
  /// Goes on from a model that a TableTrainer made, whose target, encodings and layers stay.
  TableTrainer(const Graph& model, const std::filesystem::path& table, const TableOptions& options);
  TableTrainer(TableTrainer&&) noexcept;
  TableTrainer& operator=(TableTrainer&&) noexcept;
  ~TableTrainer();

  TableTask task() const;
  /// One line on the target, the rows and the features.
  std::string summary() const;
  /// What was skipped or assumed unasked.
  const std::vector<std::string>& notes() const;
  TableResult fit(const ProgressFunction& progress = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

bool is_table_model(const Graph& model);

struct TablePredictions {
  std::string target;
  /// None for a regression.
  std::vector<std::string> class_names;
  /// Float64: the probabilities [rows, classes], or the numbers [rows] in the target's units.
  NDArray values;
  std::vector<std::string> notes;

  /// A header, and for each row the likeliest class and all probabilities, or the number. Text that a spreadsheet would
  /// take for a formula gets an apostrophe in front.
  std::string to_csv() const;
  /// It replaces an older file only once it is complete.
  void save(const std::filesystem::path& path) const;
};

/// Finds the model's columns by name, in any order and among others. Throws if one isn't there. Of the options, only
/// those on how the file is written count.
TablePredictions predict_table(const Graph& model, const std::filesystem::path& table, const CsvOptions& options = {});

}  // namespace ndops
