#pragma once

#include "ndops/train/options.h"

namespace ndops {

/// What a SameDiff model says of how it was being trained.
struct StoredTraining {
  TrainOptions options;
  int64_t steps_done = 0;
};

/// Nothing if the model has no training configuration.
std::optional<StoredTraining> stored_training(const Graph& model);

}  // namespace ndops
