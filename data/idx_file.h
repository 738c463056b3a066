#pragma once

#include "array/mapped_file.h"
#include "data/stored_samples.h"

namespace ndops {

/// Whether a file starts as an IDX or a gzip file does.
bool may_be_idx(std::span<const std::byte> bytes);

/// A plain file stays mapped, and a gzip file is unpacked into memory. The errors name no file.
StoredSamples read_idx(std::string name, const std::shared_ptr<const MappedFile>& file);

}  // namespace ndops
