#pragma once

#include <sys/types.h>

#include <filesystem>
#include <set>

#include "commands.h"

namespace ndops::cli {

/// Gives a model's results their files in one folder. The model chooses the names, so no result may replace another,
/// or a file that the command reads.
class OutputFiles {
 public:
  /// Makes the folder. Throws if a result would replace the model or an input.
  OutputFiles(const std::string& folder, const Texts& names, const ModelOptions& model);

  /// Where to write the result at that position. Those before it must have been written.
  std::filesystem::path path_for(const std::string& name, std::size_t position);

 private:
  std::filesystem::path folder_;
  std::filesystem::path last_;
  std::set<std::pair<dev_t, ino_t>> written_;
};

}  // namespace ndops::cli
