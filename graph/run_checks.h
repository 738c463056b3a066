#pragma once

#include <cstdint>

// Where runs obey the RunControls that their thread has entered.
//
// Tracing and type inference try calls and go on after an Error, so nothing here throws under their tracers.

namespace ndops {

/// Marks a run, for which rounds are counted from 0, unless it is part of another. Throws if it is cancelled.
class ControlledRun {
 public:
  ControlledRun();
  ControlledRun(const ControlledRun&) = delete;
  ControlledRun& operator=(const ControlledRun&) = delete;
  ~ControlledRun();

 private:
  bool has_controls_;
};

/// While one lives, the thread makes a plan, and the rounds that it unrolls are counted here. Each run of the plan
/// then owes them, so a bound means the same whether or not a loop was unrolled, and whoever made the plan.
class PlannedRounds {
 public:
  PlannedRounds();
  PlannedRounds(const PlannedRounds&) = delete;
  PlannedRounds& operator=(const PlannedRounds&) = delete;
  ~PlannedRounds();

  int64_t count = 0;

 private:
  PlannedRounds* outer_;
};

bool has_run_controls();
void throw_if_cancelled();
/// Comes before rounds of a loop. Throws if they would pass a bound, or if the run is cancelled.
void begin_rounds(int64_t count);

}  // namespace ndops
