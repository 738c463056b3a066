#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace ndops::test {

/// What the trials have done so far. It outlives a process that crashes.
struct TrialLog {
  /// Says what is about to be tried.
  void announce(std::string_view what);

  std::uint64_t seed = 0;
  std::int64_t calls = 0;
  std::int64_t refusals = 0;
  std::array<char, 2000> announced{};
  std::array<char, 2000> problem{};
};

/// Returns what went wrong, or "".
using SeededTrial = std::function<std::string(std::uint64_t seed, TrialLog& log)>;

/// Runs a trial for each of `count` seeds from 1, in a child process whose working folder is a temporary one. A
/// problem, a crash, a sanitizer's report or a hang fails the test with the seed and the call, and the next seed goes
/// on. NDOPS_FIRST_SEED and NDOPS_SEEDS choose other seeds, and NDOPS_TRIAL_SECONDS the CPU time that counts as a hang.
TrialLog run_seeded_trials(std::uint64_t count, const SeededTrial& trial);

}  // namespace ndops::test
