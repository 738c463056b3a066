#pragma once

#include <iosfwd>

#include "ndops/train/options.h"

namespace NDOPS_API ndops {

/// Means over rows.
struct Metrics {
  double loss = 0;
  /// The share of right classes, if the target is one of classes.
  std::optional<double> accuracy = std::nullopt;
};

/// "loss 0.3125, accuracy 87.50%".
std::string to_string(const Metrics& metrics);

struct EpochResult {
  int64_t epoch = 0;  ///< From 1.
  Metrics training;
  std::optional<Metrics> validation = std::nullopt;
  double learning_rate = 0;  ///< Of its last step.
  double seconds = 0;
  double seconds_waiting_for_data = 0;
};

struct Progress {
  int64_t epoch = 0;  ///< From 1.
  int64_t epochs = 0;
  int64_t batches_done = 0;
  int64_t batches = 0;
  /// Of the epoch so far. It has its validation, if any, only in the epoch's last report.
  EpochResult result;
  bool ends_epoch = false;
};

/// One line of text: a bar and the metrics.
std::string to_string(const Progress& progress);

/// Called about ten times a second and after each epoch, in the first process only. `fit` stops if it returns false.
using ProgressFunction = std::function<bool(const Progress&)>;

/// Writes a line for each epoch. With `redraws`, for a terminal, that line also shows the epoch's progress.
ProgressFunction progress_bar(std::ostream& stream, bool redraws = true);

struct FitData {
  ReaderPtr training;
  ReaderPtr validation = nullptr;
  /// What is left open follows the model: each slot's type and shape, and whether the target is the label, as a number
  /// or one-hot, or the response.
  BatchLayout layout = {};
};

/// Trains a copy of a model's parameters. One thread at a time may use it.
///
/// Under mpirun, all processes make it, and call `step`, `fit`, `evaluate` and `load_checkpoint`, in the same order. A
/// batch is then this process's own rows, which may be none; metrics are over all rows; only the first process reads
/// and writes checkpoints; and an error in one of those calls ends the whole job.
class Trainer {
 public:
  /// With `TrainOptions::of(model)`.
  explicit Trainer(const Graph& model);
  Trainer(const Graph& model, TrainOptions options);
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Forward, backward and update on one batch, given by the names of the inputs, as one plan. The metrics are those
  /// before the update. A step that throws changes nothing.
  Metrics step(const NamedArrays& batch);
  /// Trains for the options' epochs, and gives the results of all epochs so far.
  std::vector<EpochResult> fit(const FitData& data, const ProgressFunction& progress = {});

  /// Without dropout, and with running statistics.
  Metrics evaluate(const NamedArrays& batch);
  Metrics evaluate(const ReaderPtr& reader, const BatchLayout& layout = {});

  /// The model with the weights that it has now. Later steps don't change it.
  Graph model() const;
  const TrainOptions& options() const;
  int64_t steps_done() const;

  /// An .ndg file of the model that also holds the updater's state, the seed, the place in the data, and the results
  /// and best weights so far. It replaces an older one only once it is complete.
  void save_checkpoint(const std::filesystem::path& path) const;
  /// Throws, and changes nothing, unless the file is of the same weights and updater.
  void load_checkpoint(const std::filesystem::path& path);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ndops
