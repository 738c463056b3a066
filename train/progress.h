#pragma once

#include "ndops/train/trainer.h"

namespace ndops {

/// Replaces the file by one with a row for each epoch.
void write_metrics(const std::filesystem::path& path, std::span<const EpochResult> epochs);

}  // namespace ndops
