#pragma once

#include <limits>
#include <memory>

#include "ndops/array/error.h"

namespace NDOPS_API ndops {

/// Bounds the loops of the runs that are made under it, and lets any thread cancel them. A run is one run of a graph,
/// one step of a trainer, or a `while_loop` outside those. Whichever way it ends, graphs and trainers stay usable.
///
///     const RunControl control(1000);  // give a copy to whoever may cancel
///     const RunControl::Scope scope(control);
///     graph.run(inputs);
class RunControl {
 public:
  static constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

  /// A run fails with kLoopBound before its loops, nested ones included, would make more than `max_rounds` rounds
  /// together.
  explicit RunControl(int64_t max_rounds = kUnbounded);
  /// Copies share it. There is no move, so none is ever empty.
  RunControl(const RunControl&) = default;
  RunControl& operator=(const RunControl&) = default;
  ~RunControl() = default;

  /// Makes the runs under it fail with kCancelled at their next kernel or round, and all later ones at once. It doesn't
  /// wait for them, and a signal handler may call it.
  void cancel() const noexcept;
  bool is_cancelled() const noexcept;
  int64_t max_rounds() const noexcept;

  /// Puts this thread's runs under it, as well as under any others that the thread has entered.
  void enter() const;
  /// Undoes one `enter` of this thread. Returns false if there was none.
  bool leave() const noexcept;
  class Scope;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The control is entered while this lives.
class RunControl::Scope {
 public:
  explicit Scope(const RunControl& control) : control_(control) { control_.enter(); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { control_.leave(); }

 private:
  RunControl control_;
};

/// Has this thread call the function between its loops' rounds, at most ten times a second, or with null no longer.
/// What it throws ends the run. It is for hosts that must be asked about interrupts, as Python must.
void set_loop_poll(void (*poll)()) noexcept;

}  // namespace ndops
