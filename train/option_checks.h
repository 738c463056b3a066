#pragma once

#include "ndops/train/options.h"

namespace ndops {

/// The options, if all their numbers are in range and they can be followed, with only the stored schedules that count.
TrainOptions checked_options(TrainOptions options);

}  // namespace ndops
