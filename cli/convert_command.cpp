#include <fmt/format.h>

#include "commands.h"
#include "ndops/graph/graph.h"
#include "wording.h"

namespace ndops::cli {

void convert_model(const std::string& source, const std::string& target) {
  const std::string extension = std::filesystem::path(target).extension();
  for (const char* const foreign : {".onnx", ".fb", ".sdz", ".sdnb"}) {
    require(extension != foreign, "convert writes only .ndg files, so '", target, "' wouldn't be what its name says");
  }
  std::error_code ignored;
  require(extension == ".ndg" || !std::filesystem::equivalent(source, target, ignored), "'", target,
          "' is the model itself, which would be lost");
  Graph::load(source).save(target);
  fmt::print("{}  {}\n", target, bytes_text(static_cast<int64_t>(std::filesystem::file_size(target))));
}

}  // namespace ndops::cli
