#pragma once

#include <filesystem>
#include <string_view>

#include "ndops/array/api.h"

namespace NDOPS_API ndops {

/// Writes a file as ndops writes all its own: it replaces an older one only once it is complete. Throws a file Error.
void save_text(const std::filesystem::path& path, std::string_view contents);

}  // namespace ndops
