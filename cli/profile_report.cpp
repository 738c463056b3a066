#include "profile_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ndops/array/save_text.h"
#include "wording.h"

namespace ndops::cli {

double total_seconds(const std::vector<StepTime>& steps) {
  double total = 0;
  for (const StepTime& step : steps) total += step.seconds;
  return total;
}

void print_profile(const std::vector<StepTime>& steps) {
  struct Sum {
    int64_t calls = 0;
    double seconds = 0;
  };
  std::map<std::string, Sum> by_op;
  for (const StepTime& step : steps) {
    Sum& sum = by_op[step.op];
    ++sum.calls;
    sum.seconds += step.seconds;
  }
  std::vector<std::pair<std::string, Sum>> rows(by_op.begin(), by_op.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.seconds; });
  const double total = total_seconds(steps);
  rows.emplace_back("total", Sum{std::ssize(steps), total});
  fmt::print("Profile of one warm run:\n  {:<32} {:>8} {:>10} {:>7}\n", "op", "kernels", "time", "share");
  for (const auto& [op, sum] : rows) {
    fmt::print("  {:<32} {:>8} {:>10} {:>6.1f}%\n", printable(op), sum.calls, time_text(sum.seconds),
               total > 0 ? 100 * sum.seconds / total : 0);
  }
}

void write_chrome_trace(const std::vector<StepTime>& steps, const std::string& path) {
  using Json = nlohmann::ordered_json;
  constexpr double kMicroseconds = 1e6;
  std::string trace = R"({"traceEvents": [)";
  const char* separator = "\n";
  for (const StepTime& step : steps) {
    const Json event = {{"name", step.node},
                        {"cat", step.op},
                        {"ph", "X"},
                        {"ts", step.start * kMicroseconds},
                        {"dur", step.seconds * kMicroseconds},
                        {"pid", 1},
                        {"tid", 1},
                        {"args", {{"op", step.op}, {"kernel", step.kernel}}}};
    // A name needn't be UTF-8, but JSON must.
    trace += std::exchange(separator, ",\n") + event.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  save_text(path, trace + "\n]}\n");
}

}  // namespace ndops::cli
