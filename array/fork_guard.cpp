#include "array/fork_guard.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "ndops/array/allocator.h"

namespace ndops {
namespace {

// Not a shared_mutex, because glibc's lets readers starve a writer, and can't be unlocked in the child.
constinit std::atomic<int> guarded_threads{0};
constinit std::atomic<int> pending_forks{0};
constinit thread_local int depth = 0;

void pause_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

void before_fork() {
  ++pending_forks;
  while (guarded_threads > (depth > 0 ? 1 : 0)) pause_briefly();
}

void after_fork_in_child() {
  guarded_threads = depth > 0 ? 1 : 0;
  pending_forks = 0;
}

/// As a fork that never ends: other threads finish their kernels, and then wait for the process to go.
void before_exit() {
  if (depth == 0) before_fork();  // a thread under a guard may be the very one that others are waiting for
  ++depth;                        // later destructors on this thread may still compute
}

// Handlers run latest first. Guarded code allocates and calls OpenBLAS, so theirs must be registered before this one.
[[maybe_unused]] const int kForkHandlers = [] {
  host_allocator();
  std::atexit(before_exit);
  return pthread_atfork(before_fork, [] { --pending_forks; }, after_fork_in_child);
}();

}  // namespace

void ForkGuard::enter() noexcept {
  if (depth++ > 0) return;
  for (++guarded_threads; pending_forks > 0; ++guarded_threads) {
    --guarded_threads;
    while (pending_forks > 0) pause_briefly();
  }
}

void ForkGuard::leave() noexcept {
  if (--depth == 0) --guarded_threads;
}

ForkGuard::Inherited::Inherited() noexcept { ++depth; }
ForkGuard::Inherited::~Inherited() { --depth; }

}  // namespace ndops
