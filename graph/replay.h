#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "graph/plan.h"

namespace ndops {

/// Runs a plan on an accelerator: kernel by kernel at first, and then from recordings, which cost one launch each.
///
/// A recording works on fixed addresses. So it has an arena of its own, and reads and writes an array where it lies
/// only while every run finds it there. Arrays that were seen to move are copied in or out.
class Replay {
 public:
  /// Launches the steps from `first` up to `end`.
  using Launch = std::function<void(std::span<std::byte* const> bases, std::size_t first, std::size_t end)>;

  /// Null if no recording could be of use to the plan.
  static std::shared_ptr<Replay> of(const Plan& plan);

  explicit Replay(const Plan& plan);
  ~Replay();

  /// Queues the whole plan and returns true, or queues nothing. The bases are all but the arena.
  bool try_run(std::span<std::byte* const> bases, const WeightWork::Current& weights, const Launch& launch);
  /// Counts a run that launched every kernel itself, which readies the vendors' libraries for being recorded.
  void note_plain_run();

 private:
  static constexpr int kFewestWarmRuns = 2;

  /// The bytes that the steps touch, counted from one base.
  struct Operand {
    int base = 0;
    int64_t low = 0;
    int64_t high = 0;
    bool is_written = false;
    bool is_weight = false;
    std::byte* last_seen = nullptr;
    bool moves = false;
  };
  /// Steps in a row that can be recorded.
  struct Stretch {
    std::size_t first;
    std::size_t end;
  };
  struct Recorded;

  void observe(std::span<std::byte* const> bases);
  void start_over(bool was_of_use);
  void record(std::span<std::byte* const> bases, const Launch& launch);
  void copy_moving(std::span<std::byte* const> bases, bool outwards) const;

  Device device_;
  int64_t arena_bytes_;
  std::size_t step_count_;
  std::vector<Stretch> stretches_;
  int64_t launches_saved_ = 0;
  std::atomic<bool> was_refused_{false};

  /// Held while a run is queued, not while it computes: the device's one queue keeps the runs apart.
  std::mutex mutex_;
  std::vector<Operand> operands_;
  bool allows_tf32_ = false;
  int warm_runs_ = 0;
  int warm_runs_wanted_ = kFewestWarmRuns;
  std::unique_ptr<Recorded> recorded_;
};

}  // namespace ndops
