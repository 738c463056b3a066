#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <numeric>

#include "model.h"
#include "ndops/array/parallel.h"
#include "ndops/ops/random.h"
#include "profile_report.h"
#include "wording.h"

namespace ndops::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kDefaultSeconds = 2;
/// Bounds the memory for the latencies when only a time is given.
constexpr int64_t kMostRuns = 10'000'000;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// Values that any model accepts, and a word for them. 0 is a token, a position and a class in every vocabulary, but a
/// mask of zeros would hide everything.
std::pair<NDArray, const char*> made_up(std::string name, const ArraySpec& spec) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name.find("mask") != std::string::npos || spec.dtype == kBool) {
    return {NDArray::ones(spec.shape, spec.dtype), "ones"};
  }
  if (!is_floating(spec.dtype)) return {NDArray::zeros(spec.shape, spec.dtype), "zeros"};
  return {randomuniform(spec.shape, 0, 1, spec.dtype), "random, from 0 to 1"};
}

/// Also gives the lines that describe them.
std::pair<NamedArrays, std::string> inputs_for(const Graph& graph, const ModelOptions& model) {
  NamedArrays inputs = load_inputs(graph, model);
  std::string description;
  const auto describe = [&](const std::string& name, const NDArray& array, const char* source) {
    description += fmt::format("  {:<24} {:<24} {}\n", printable(name), to_string(array.spec()), source);
  };
  for (const auto& [name, array] : inputs) describe(name, array, "from a file");
  for (const auto& [name, spec] : choose_shapes(graph, model, inputs)) {
    const auto [array, source] = made_up(name, spec);
    describe(name, array, source);
    inputs.emplace(name, array);
  }
  return {std::move(inputs), std::move(description)};
}

void print_latencies(std::vector<double> latencies) {
  std::ranges::sort(latencies);
  const std::size_t count = latencies.size();
  const auto percentile = [&](std::size_t percent) { return time_text(latencies[(count * percent + 99) / 100 - 1]); };
  const double total = std::accumulate(latencies.begin(), latencies.end(), 0.0);
  fmt::print("Warm runs:   {}\n", count);
  fmt::print("Latency:     min {}, p50 {}, p90 {}, p99 {}, max {}, mean {}\n", time_text(latencies.front()),
             percentile(50), percentile(90), percentile(99), time_text(latencies.back()),
             time_text(total / static_cast<double>(count)));
  const double rate = static_cast<double>(count) / total;
  fmt::print("Throughput:  {:.{}f} runs/s\n", rate, rate < 100 ? 2 : 0);
}

/// Of a few profiles the one in the middle, since any single one may have been interrupted.
std::vector<StepTime> typical_profile(const Graph& graph, const NamedArrays& inputs, const Texts& outputs,
                                      std::size_t warm_runs) {
  std::vector<std::vector<StepTime>> profiles(std::min<std::size_t>(warm_runs, 5));
  for (std::vector<StepTime>& profile : profiles) profile = graph.profile(inputs, outputs);
  std::ranges::sort(profiles, {}, total_seconds);
  return std::move(profiles[(profiles.size() - 1) / 2]);
}

}  // namespace

void bench_model(const ModelOptions& model, const BenchOptions& options) {
  const Clock::time_point before_load = Clock::now();
  const Graph graph = open_model(model);
  const double load_time = seconds_since(before_load);

  const auto [inputs, description] = inputs_for(graph, model);
  const Arrays ordered = in_order(graph, inputs);
  const Device device = DeviceScope::current();
  const auto timed_run = [&, &named = inputs] {
    const Clock::time_point start = Clock::now();
    if (model.outputs.empty()) {
      graph.run(ordered);
    } else {
      graph.run_named(named, model.outputs);
    }
    synchronize(device);
    return seconds_since(start);
  };
  synchronize(device);
  double first_time = 0;
  try {
    first_time = timed_run();
  } catch (const Error& error) {
    if (description.empty() || error.code() == ErrorCode::kCancelled || error.code() == ErrorCode::kLoopBound) throw;
    fail_with(error.code(), error.what(), "\nThe inputs were:\n", description,
              "Others can be given with --input, --shape and --dim.");
  }
  fmt::print("Inputs:\n{}", description);
  fmt::print("Device:      {}, {}\n", to_string(device), counted(thread_count(), "thread"));
  fmt::print("Load:        {}\n", time_text(load_time));
  fmt::print("First run:   {}\n", time_text(first_time));
  std::fflush(stdout);

  // The second run may still be recording for the device, or be filling the allocator's cache.
  timed_run();
  const int64_t most_runs = options.runs.value_or(kMostRuns);
  const double most_seconds =
      options.seconds.value_or(options.runs ? std::numeric_limits<double>::infinity() : kDefaultSeconds);
  std::vector<double> latencies;
  const Clock::time_point start = Clock::now();
  do {
    latencies.push_back(timed_run());
  } while (std::ssize(latencies) < most_runs && seconds_since(start) < most_seconds);
  print_latencies(latencies);

  if (!options.profiles && options.trace_file.empty()) return;
  const std::vector<StepTime> steps = typical_profile(graph, inputs, model.outputs, latencies.size());
  print_profile(steps);
  const std::string file = options.trace_file.empty()
                               ? std::filesystem::path(model.path).stem().string() + ".trace.json"
                               : options.trace_file;
  write_chrome_trace(steps, file);
  fmt::print("Trace:       {}\n", file);
}

}  // namespace ndops::cli
