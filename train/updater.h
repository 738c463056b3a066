#pragma once

#include "ndops/train/options.h"

namespace ndops {

/// The options' way from gradients to new weights.
class Updater {
 public:
  /// Throws for an unknown updater, or a number that it doesn't have.
  explicit Updater(const TrainOptions& options);

  /// The arrays that it keeps for each parameter, under ND4J's names for them.
  std::span<const std::string_view> state_keys() const { return state_keys_; }
  /// The rate of a step, which is counted from the first of this training. `planned_steps` is 0 outside `fit`.
  double learning_rate(int64_t step, int64_t epoch, int64_t planned_steps) const;

  /// The new parameters and then their new states, which are in the order of the parameters and then of the keys.
  /// `rate` and `step` are of rank 0.
  Arrays apply(ArraySpan parameters, Arrays gradients, ArraySpan states, const NDArray& rate,
               const NDArray& step) const;

  /// Whether any updater has a number of that name.
  static bool is_number(std::string_view name);

 private:
  const TrainOptions& options_;
  const DeclarableOp* op_ = nullptr;
  std::vector<std::string_view> state_keys_;
  double base_rate_ = 0;
};

}  // namespace ndops
