#pragma once

#include <mutex>

#include "graph/runner.h"

namespace ndops {

/// What the copies of a Graph share.
struct Graph::State {
  /// The part of the program that gives some requested values.
  struct Selection {
    Program program;
    std::uint64_t serial = next_serial();
  };

  State(Program what, const GraphOptions& how);

  /// No names stand for the outputs.
  std::shared_ptr<const Selection> select(const Names& names);
  /// The inputs are in order, and some may be undefined.
  Arrays run(const Selection& selection, ArraySpan inputs, Profiler* profiler = nullptr);
  std::shared_ptr<const Stretch> first_stretch(const Selection& selection, ArraySpan inputs);
  const Selection& whole();

  Program program;
  GraphOptions options;

 private:
  CallKey key_for(const Selection& selection, Device device) const;
  Device device_for(ArraySpan inputs) const;
  Arrays run_checked(const Selection& selection, ArraySpan inputs, Profiler* profiler);

  Device weights_device_;
  bool has_followed_weights_ = false;  // by a tape or a tracer, now or once
  PlanCache plans_;
  ForkSafeMutex mutex_;
  LruCache<const Selection> selections_;
  std::shared_ptr<const Selection> whole_;
  std::atomic<bool> has_whole_{false};
};

}  // namespace ndops
