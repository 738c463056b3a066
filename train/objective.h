#pragma once

#include "graph/program.h"
#include "ndops/train/options.h"
#include "train/losses.h"

namespace ndops {

/// A model's loss and accuracy as a function of a batch and of the model's weights.
class Objective {
 public:
  struct Measures {
    NDArray loss;
    NDArray accuracy;  ///< Undefined if the target isn't one of classes.
  };

  Objective(const Program& model, const TrainOptions& options);

  /// The part of the model that is needed, with all its inputs and weights.
  const Program& program() const { return program_; }

  /// A batch is an array, perhaps undefined, for each of the model's inputs and then for the target of an attached
  /// loss.
  Arrays batch_from(const NamedArrays& named) const;
  Arrays batch_from(const NDArray& input, const NDArray& decoder, const NDArray& target) const;
  /// Fills in what the layout leaves open.
  BatchLayout completed(BatchLayout layout, const Reader& reader) const;
  /// The first extent of the first input.
  int64_t rows_in(ArraySpan batch) const;

  /// The shapes must be known. `has_classes` says that a target of real numbers is one-hot.
  Measures measure(ArraySpan batch, ArraySpan weights, bool has_classes) const;

 private:
  static constexpr int kNone = -1;

  void choose_values(const Program& model);
  void assign_slots(const Program& model);
  int input_named(const std::string& name) const;
  int attached_target() const { return static_cast<int>(program_.inputs.size()); }
  Slot::Source target_source(const Reader& reader) const;

  const TrainOptions& options_;
  Program program_;  // gives the prediction, or kAbsent, and then the model's own losses
  bool is_attached_ = false;
  const NamedLoss* named_loss_ = nullptr;
  /// Positions in a batch.
  int input_ = kNone;
  int decoder_ = kNone;
  int target_ = kNone;
};

}  // namespace ndops
