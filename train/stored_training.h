#pragma once

#include <set>

#include "graph/program.h"
#include "ndops/train/options.h"

namespace ndops {

/// A number as a function of all the steps and epochs that a model has been trained for.
using StoredSchedule = std::function<double(int64_t step, int64_t epoch)>;

/// How long a SameDiff model has been trained.
struct StoredCounts {
  int64_t steps = 0;
  int64_t epochs = 0;
};

/// What a SameDiff model's training configuration says beyond the fields of TrainOptions.
struct detail::StoredOptions {
  /// The weight decay that the rate doesn't scale. It goes with the option "weight_decay".
  static constexpr const char* kPlainDecay = "plain_weight_decay";

  std::string updater;  ///< Empty if ndops doesn't have it.
  StoredCounts counts;
  /// By the name of an option. Each counts only while that option's field has its default.
  std::map<std::string, StoredSchedule, std::less<>> schedules;
  std::map<std::string, std::string, std::less<>> refusals;
  /// The updater's numbers, and "learning_rate", as long as they are the model's and not the user's.
  std::set<std::string, std::less<>> updater_settings;
};

/// Zeros if the model has no training configuration that can be read.
StoredCounts stored_counts(const Program& model);
/// Does nothing to such a model.
void set_stored_counts(Program& model, StoredCounts counts);

/// The state that a SameDiff model has for the options' updater. It is empty if the model was trained with another.
class StoredUpdaterState {
 public:
  StoredUpdaterState(const Program& model, const TrainOptions& options);

  /// The steps that the state has seen, by which Adam corrects its means.
  int64_t steps() const { return steps_; }
  /// The array of that name, or else the one that the updater starts with.
  NDArray get(const std::string& name, const NDArray& parameter) const;

 private:
  NamedArrays arrays_;
  int64_t steps_ = 0;
  double start_ = 0;
  std::string_view negated_ending_;  // of the names of the arrays that follow the gradient's sign
};

}  // namespace ndops
