#pragma once

#include <functional>

#include "ndops/array/ndarray.h"

namespace ndops {

/// While one lives, the graphs that its thread calls are being trained, and run node by node. The inlined ops that
/// differ between training and inference ask for it.
class TrainingMode {
 public:
  /// It is given a weight of the role kStatistic, as the op got it, and the weight's next value.
  using Update = std::function<void(const NDArray& statistic, const NDArray& next)>;

  /// Without `update`, batch normalisation keeps to its running statistics.
  explicit TrainingMode(Update update);
  TrainingMode(const TrainingMode&) = delete;
  TrainingMode& operator=(const TrainingMode&) = delete;
  ~TrainingMode();

  /// Null in inference.
  static const TrainingMode* current();

  bool uses_batch_statistics() const { return static_cast<bool>(update_); }
  void update(const NDArray& statistic, const NDArray& next) const { update_(statistic, next); }

 private:
  Update update_;
  const TrainingMode* outer_;
};

}  // namespace ndops
