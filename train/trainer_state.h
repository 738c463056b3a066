#pragma once

#include "graph/planned_function.h"
#include "ndops/train/trainer.h"
#include "train/bucket_sums.h"
#include "train/objective.h"
#include "train/team.h"
#include "train/totals.h"
#include "train/updater.h"

namespace ndops {

/// All that training changes. Its arrays are replaced and never written to, so a copy of it is a snapshot.
struct TrainingState {
  /// The parameters, in at least float32, and then the running statistics.
  Arrays weights;
  Arrays updater_states;
  std::uint64_t seed = 0;
  int64_t steps = 0;
  int64_t first_step = 0;  ///< The steps that the model came with, which schedules don't count.

  std::vector<EpochResult> epochs;
  int64_t epochs_before_fit = 0;  ///< Those of earlier calls of `fit`.
  /// Of the epoch under way.
  int64_t batches_done = 0;
  Totals totals;
  /// What decides the order of the samples, with the seed.
  int64_t sample_count = 0;
  int64_t batch_size = 0;

  Arrays best_weights;
  double best_loss = 0;
  int64_t epochs_since_best = 0;
};

/// This process's part of one batch, as a step takes it.
struct StepBatch {
  Arrays arrays;
  int64_t rows = 0;
  bool has_classes = false;
};

struct Trainer::State {
  State(const Graph& source, TrainOptions how);

  struct Outcome {
    NDArray metrics;  ///< Of all processes, on the device, for `metrics_of`.
    Arrays weights;
    Arrays updater_states;
  };
  Outcome run_step(const StepBatch& batch, double rate);
  void commit(Outcome outcome);
  NDArray measure(const StepBatch& batch);
  Metrics mean_over_team(const Metrics& own, int64_t own_rows) const;

  /// Reads a checkpoint in this process alone.
  void read_checkpoint(const std::filesystem::path& path);
  /// Replaces `now`, in every process, by the first one's.
  void take_state_of_first();

  std::size_t parameter_count() const { return trained.size() - statistic_count; }
  /// The model with the present weights.
  Program current_program() const;
  /// Where the updater's state for a parameter is among a model's weights.
  std::string state_name(std::size_t parameter, std::size_t key) const;

  TrainOptions options;
  Team team;
  GraphOptions graph_options;
  Program model;  ///< Without what earlier training left in it. Its weights can't change.
  Device device;
  Objective objective;
  Updater updater;
  /// The places among the model's weights of those in `TrainingState::weights`.
  std::vector<std::size_t> trained;
  std::size_t statistic_count = 0;
  TrainingState now;
  bool is_untouched = true;  ///< Whether nothing has been trained or loaded yet.

 private:
  /// What the forward and backward passes give. Nothing is defined for a batch without rows.
  struct Findings {
    Arrays gradients;
    Arrays statistics;
    NDArray metrics;
  };

  void join_team();
  void choose_trained_weights();
  void start_updater(const Graph& source);
  Arrays all_weights(ArraySpan trained_weights) const;
  /// `share` is this process's share of the rows, if there are others. The gradients are scaled by it.
  Findings differentiate(ArraySpan batch, bool has_classes, ArraySpan weights, const NDArray& share) const;
  Findings summed_over_team(const Findings& own, ArraySpan weights, const NDArray& share) const;
  Arrays step_function(ArraySpan inputs, std::size_t batch_count, bool has_classes) const;

  std::optional<BucketSums> sums_;
  PlannedFunction steps_;
  PlannedFunction measures_;
};

/// The key of a checkpoint's text among a model's metadata.
inline constexpr const char* kCheckpointKey = "checkpoint";

}  // namespace ndops
