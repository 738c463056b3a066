#pragma once

#include "ndops/graph/graph.h"

namespace ndops::cli {

double total_seconds(const std::vector<StepTime>& steps);
/// A row for each op, with the slowest first.
void print_profile(const std::vector<StepTime>& steps);
/// The JSON that chrome://tracing and Perfetto open.
void write_chrome_trace(const std::vector<StepTime>& steps, const std::string& path);

}  // namespace ndops::cli
