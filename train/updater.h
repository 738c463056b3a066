#pragma once

#include "ndops/train/options.h"
#include "train/stored_training.h"

namespace ndops {

/// The options' way from gradients to new weights.
class Updater {
 public:
  /// Throws for an unknown updater, or a number that it doesn't have.
  Updater(const TrainOptions& options, const Program& model);

  /// The arrays that it keeps for each parameter, under ND4J's names for them.
  std::span<const std::string_view> state_keys() const { return state_keys_; }
  /// The rate of a step, which is counted from the first of this training. `planned_steps` is 0 outside `fit`.
  double learning_rate(int64_t step, int64_t epoch, int64_t planned_steps) const;
  /// That rate, and the values of the other numbers that follow a stored schedule.
  NDArray varying_numbers(double rate, int64_t step, int64_t epoch) const;

  /// The training that came before this one, from which stored schedules go on.
  StoredCounts earlier() const { return earlier_; }
  void set_earlier(StoredCounts counts) { earlier_ = counts; }

  /// The new parameters and then their new states, which are in the order of the parameters and then of the keys.
  /// `varying` is from `varying_numbers`, and `step` is of rank 0.
  Arrays apply(ArraySpan parameters, Arrays gradients, ArraySpan states, const NDArray& varying,
               const NDArray& step) const;

  /// Whether any updater has a number of that name.
  static bool is_number(std::string_view name);

 private:
  double stored_value(const std::string& name, int64_t step, int64_t epoch) const;

  const TrainOptions& options_;
  const DeclarableOp* op_ = nullptr;
  std::vector<std::string_view> state_keys_;
  double base_rate_ = 0;
  StoredCounts earlier_;
  bool has_stored_rate_ = false;
  std::vector<std::string> scheduled_;  // the other numbers that follow a stored schedule
};

}  // namespace ndops
