#pragma once

#include "ndops/array/ndarray.h"

namespace ndops {

/// While one lives, the graphs that its thread calls are in a Trainer's hands, and run node by node. The inlined ops
/// that differ between training and inference ask for it.
class TrainingMode {
 public:
  /// For an evaluation, which is inference even for a node that was exported for training.
  TrainingMode();
  /// For a step. `statistics` are the weights of the role kStatistic that it updates, as the ops get them, and
  /// `values` are the same, perhaps in a wider type.
  TrainingMode(Arrays statistics, Arrays values);
  TrainingMode(const TrainingMode&) = delete;
  TrainingMode& operator=(const TrainingMode&) = delete;
  ~TrainingMode();

  /// While one lives, its thread is outside any Trainer.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    TrainingMode* paused_;
  };

  /// Null outside a Trainer.
  static TrainingMode* current();
  static bool is_in_step() { return current() != nullptr && current()->is_step_; }

  struct BatchNorm {
    NDArray gain;
    NDArray bias;
    NDArray running_mean;
    NDArray running_variance;
    double momentum;
    double epsilon;
  };
  /// In a step that updates both running moments: x normalised along the axis by its own, towards which the running
  /// ones move by the share `momentum`. Otherwise, and if x has too few elements for a variance, it is undefined, and
  /// the caller goes by the running ones.
  static NDArray normalized_in_step(const NDArray& x, int axis, const BatchNorm& layer);

  /// The values after all updates so far.
  const Arrays& values() const { return values_; }

 private:
  NDArray* value_of(const NDArray& statistic);

  bool is_step_ = false;
  Arrays statistics_;
  Arrays values_;
  TrainingMode* outer_;
};

}  // namespace ndops
