#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <thread>

#include "ndops/graph/run_control.h"

namespace ndops::cli {

/// The options that keep a model's loops from running for ever.
class RunLimits {
 public:
  void add_to(CLI::App* command);
  /// Starts the clock, and puts this thread's runs under the limits for as long as this lives.
  void apply();
  /// If the error comes from one of the limits, makes it name the option.
  void explain(Error& error) const;

 private:
  int64_t max_rounds_ = RunControl::kUnbounded;
  std::optional<double> seconds_;
  std::optional<RunControl::Scope> scope_;
  std::jthread timer_;
};

}  // namespace ndops::cli
