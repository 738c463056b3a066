#include "ndops/array/parallel.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <fstream>

#include "array/fork_guard.h"
#include "array/launcher.h"
#include "array/shared_work.h"
#include "array/thread_team.h"
#include "ndops/array/error.h"

namespace ndops {
namespace {

constexpr int kMostThreads = 1024;

std::atomic<int> chosen_count{0};
std::atomic<bool> is_forked_child{false};

// OpenMP's threads don't exist in a forked child, which would wait for them for ever.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

/// The CPUs' worth of time that the container allows (cgroup v2, then v1), or 0 if it sets no quota.
int container_quota() {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::ceil(quota / period)) : 0;
}

/// The CPUs that the processes of a job share. This one may have been bound to a few, but its launcher wasn't.
int launchers_cpus() {
  cpu_set_t allowed;
  const int count = sched_getaffinity(getppid(), sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
  return std::max(count, omp_get_num_procs());
}

int default_thread_count() {
  static const int count = [] {
    if (const char* const setting = std::getenv("NDOPS_THREADS")) {
      const long asked = std::strtol(setting, nullptr, 10);
      if (asked > 0) return static_cast<int>(std::min<long>(asked, kMostThreads));
    }
    const int quota = container_quota();
    const int shared = quota > 0 ? std::min(quota, launchers_cpus()) : launchers_cpus();
    return std::clamp(shared / launched().on_this_machine, 1, omp_get_num_procs());
  }();
  return count;
}

/// Linux may wake a helper on its caller's CPU while others idle, and leave it there. Each would then spin away a
/// time slice waiting for the other, in every call.
void move_off_cpu(int cpu) {
  cpu_set_t allowed;
  if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0) sched_setaffinity(0, sizeof(allowed), &allowed);
}

void share(int team_size, std::int64_t count, std::int64_t most_parts, detail::RangeBody body, const void* context) {
  std::exception_ptr failure;
  std::atomic_flag has_failed;
  const int callers_cpu = sched_getcpu();
  static std::uint64_t calls = 0;  // Only the holder of the team gets here.
  const std::uint64_t call = ++calls;
#pragma omp parallel num_threads(team_size) default(none) \
    shared(count, most_parts, body, context, failure, has_failed, callers_cpu, call)
  {
    const ForkGuard::Inherited guard;
    const std::int64_t parts = std::min<std::int64_t>(omp_get_num_threads(), most_parts);
    const std::int64_t part = omp_get_thread_num();
    if (part > 0) move_off_cpu(callers_cpu);
    const auto start_of = [&](std::int64_t k) { return (k * (count / parts)) + std::min(k, count % parts); };
    shared_work = call;
    try {
      if (part < parts) body(context, start_of(part), start_of(part + 1));
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
    shared_work = 0;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

int thread_count() {
  if (is_forked_child.load(std::memory_order_relaxed)) return 1;
  const int chosen = chosen_count.load(std::memory_order_relaxed);
  return chosen > 0 ? chosen : default_thread_count();
}

void set_thread_count(int count) {
  require(count >= 0 && count <= kMostThreads, "the thread count must be from 0 to ", kMostThreads, ", not ", count);
  chosen_count = count;
}

void detail::run_in_parallel(std::int64_t count, std::int64_t grain, RangeBody body, const void* context) {
  const std::int64_t most_parts = count / std::max<std::int64_t>(grain, 1);
  if (most_parts <= 1 || thread_count() == 1) {
    body(context, 0, count);
    return;
  }
  // A grain is worth some microseconds, but one of 1 may be worth any time.
  constexpr std::int64_t kPartsOfLongWork = 32;
  with_team(most_parts >= kPartsOfLongWork || grain <= 1 ? Work::kLong : Work::kShareable, [&](int size) {
    if (size == 1) {
      body(context, 0, count);
    } else {
      share(size, count, most_parts, body, context);
    }
  });
}

}  // namespace ndops
