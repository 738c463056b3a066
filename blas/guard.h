#pragma once

#include <omp.h>

#include <mutex>

#include "array/thread_team.h"

namespace ndops::blas {

Semaphore& free_buffers();

/// Every call into OpenBLAS that computes goes through this, which keeps the thread budget, OpenBLAS's limit on
/// callers, and fork away. Calls must not nest. Work of `least_shared` multiplications or more may use the team.
template <class Body>
void call_blas(double multiplications, double least_shared, const Body& body) {
  constexpr double kLeastLongWork = 1 << 24;
  const Work shareable = multiplications >= kLeastLongWork ? Work::kLong : Work::kShareable;
  with_team(multiplications >= least_shared ? shareable : Work::kSmall, [&](int size) {
    const std::lock_guard buffer(free_buffers());
    // OpenBLAS takes its thread count from the calling thread's OpenMP setting.
    struct Restore {
      ~Restore() { omp_set_num_threads(before); }
      int before = omp_get_max_threads();
    } const restore;
    omp_set_num_threads(size);
    body();
  });
}

}  // namespace ndops::blas
