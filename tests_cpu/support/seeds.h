#pragma once

#include <filesystem>
#include <string_view>

// If NDOPS_FUZZ_SEEDS names a folder, the small files that tests make are left there, for the fuzzers to start from.
// TempDir and `write_file` offer theirs.

#include "ndops/graph/graph.h"

namespace ndops::test {

void offer_as_seed(std::string_view bytes);
/// As an .ndg file.
void offer_as_seed(const Graph& graph);
void offer_files_as_seeds(const std::filesystem::path& folder);

}  // namespace ndops::test
