#pragma once

#include "ndops/data/readers.h"
#include "ndops/train/table.h"

namespace ndops::cli {

struct TrainArguments {
  /// A table, or with `data` a model.
  std::string source;
  std::string destination;
  /// Its target, task, validation, CSV options and training options apply to any model.
  TableOptions table;

  std::string data;
  std::string labels;
  std::string validation_labels;
  /// Its keys and scale.
  ArrayFileOptions arrays;
  bool standardizes = false;
  bool is_quiet = false;
};

void train(const TrainArguments& arguments);
/// With no destination, the predictions are printed.
void predict(const std::string& model, const std::string& table, const std::string& destination,
             const CsvOptions& options);

/// The samples of a CSV, .npy, .npz or IDX file, with the targets that it or `labels` holds. Text labels are numbered
/// as in `classes`, if there are any.
ReaderPtr open_samples(const TrainArguments& arguments, const std::string& data, const std::string& labels,
                       const std::vector<std::string>& classes, std::vector<std::string>& notes);

}  // namespace ndops::cli
