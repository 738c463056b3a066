// OpenMP keeps an idle team for every thread that has ever led one, until that thread ends. A server's pool of hundreds
// would own thousands of threads. So only a few callers get a seat, the right to lead; the rest hand long work to a
// stand-in thread that leads for them, and do short work alone.

#include "array/thread_team.h"

#include <omp.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>

#include "array/compute_alone.h"
#include "array/fork_guard.h"
#include "array/per_thread.h"
#include "array/spare_threads.h"
#include "ndops/array/parallel.h"

namespace ndops {
namespace {

constexpr int kSeats = 4;

std::atomic<bool> team_is_busy{false};
std::atomic<int> free_seats{kSeats};
constinit thread_local bool computes_alone = false;

struct Lease {
  ~Lease() { team_is_busy.store(false, std::memory_order_release); }
};

/// Only the holder of the lease asks, so no other takes a seat between the test and the decrement.
bool has_seat() {
  static constinit thread_local bool is_seated = false;
  static constinit thread_local ThreadEnd link;
  const auto leave = []() noexcept {
    is_seated = false;
    ++free_seats;
  };
  if (!is_seated && free_seats > 0 && at_thread_end(link, leave)) {
    --free_seats;
    is_seated = true;
  }
  return is_seated;
}

/// The size of the team that this thread can lead. OpenMP ends the process if it can't start a thread, so a team grows
/// only once its new threads have been shown to start. Only the holder of the lease, or its stand-in, asks.
int team_for(int wanted) {
  using Clock = std::chrono::steady_clock;
  static constinit thread_local int started = 1;
  static Clock::time_point next_try;
  if (wanted > started) {
    if (Clock::now() < next_try) return started;
    if (!can_start_threads(wanted - started)) {
      next_try = Clock::now() + std::chrono::seconds(1);
      return started;
    }
    // At once, while there is room: the caller may be BLAS, which may not want them yet.
    std::atomic<int> members = 0;
#pragma omp parallel num_threads(wanted) default(none) shared(members)
    ++members;
  }
  return started = wanted;
}

struct Job {
  void (*body)(const void* context, int size);
  const void* context;
  int size;
};

/// Only the holder of the lease uses it.
class StandIn {
 public:
  /// False if the system has no thread to spare.
  bool start() {
    try {
      if (!has_started_) std::thread([this] { serve(); }).detach();
      has_started_ = true;
    } catch (const std::exception&) {
      return false;
    }
    return true;
  }

  void run(const Job& job) {
    job_ = job;
    has_job_.unlock();
    is_done_.lock();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  [[noreturn]] void serve() {
    const ForkGuard::Inherited guard;
    for (;;) {
      has_job_.lock();
      try {
        job_.body(job_.context, team_for(job_.size));
      } catch (...) {
        failure_ = std::current_exception();
      }
      is_done_.unlock();
    }
  }

  bool has_started_ = false;
  Job job_{};
  std::exception_ptr failure_;
  Semaphore has_job_{0};
  Semaphore is_done_{0};
};

StandIn& stand_in() {
  static auto* const instance = new StandIn;  // never destroyed: its thread outlives main
  return *instance;
}

}  // namespace

ComputeAlone::ComputeAlone() : outer_(std::exchange(computes_alone, true)) {}
ComputeAlone::~ComputeAlone() { computes_alone = outer_; }

void detail::run_with_team(Work work, void (*body)(const void* context, int size), const void* context) {
  const ForkGuard guard;
  // Always the whole team: libgomp ends and restarts threads when a team's size changes.
  const int size = work == Work::kSmall || computes_alone ? 1 : thread_count();
  if (size > 1 && omp_in_parallel() == 0 && !team_is_busy.exchange(true, std::memory_order_acquire)) {
    const Lease lease;
    if (has_seat()) {
      body(context, team_for(size));
      return;
    }
    if (work == Work::kLong && stand_in().start()) {
      stand_in().run({body, context, size});
      return;
    }
  }
  body(context, 1);
}

}  // namespace ndops
