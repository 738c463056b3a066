#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What each subcommand does. They print to standard output, and throw on failure.

namespace ndops::cli {

using Texts = std::vector<std::string>;

/// The options of the subcommands that take a model, as they were typed. Each subcommand has some of them.
struct ModelOptions {
  std::string path;
  Texts disabled_passes;
  bool check_nan = false;
  Texts inputs;   ///< "name=file.npy", "file.npy" or "file.npz".
  Texts outputs;  ///< Names of values; none for all outputs.
  Texts shapes;   ///< "name=2,3".
  Texts dims;     ///< "batch=8".
};

struct InspectOptions {
  bool lists_weights = false;
  bool lists_values = false;
  bool prints_dot = false;
};

struct BenchOptions {
  std::optional<int64_t> runs;
  std::optional<double> seconds;
  bool profiles = false;
  std::string trace_file;
};

/// What `disabled_passes` may hold.
Texts pass_names();

/// All ops, or the one named.
void show_ops(const std::string& name, bool as_json);
void inspect_model(const ModelOptions& model, const InspectOptions& options);
/// With no folder, the outputs are printed.
void run_model(const ModelOptions& model, const std::string& output_dir);
void convert_model(const std::string& source, const std::string& target);
void bench_model(const ModelOptions& model, const BenchOptions& options);
void show_info();

}  // namespace ndops::cli
