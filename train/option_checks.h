#pragma once

#include "ndops/train/options.h"

namespace ndops {

/// The options, if all their numbers are in range.
TrainOptions checked_options(TrainOptions options);

}  // namespace ndops
