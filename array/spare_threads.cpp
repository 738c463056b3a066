#include "array/spare_threads.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <new>
#include <thread>
#include <vector>

namespace ndops {
namespace {

struct Probe {
  std::mutex* gate = nullptr;
  pthread_t handle{};
  pid_t id = 0;
};

void* wait_at_gate(void* context) {
  Probe& probe = *static_cast<Probe*>(context);
  probe.id = ::gettid();
  const std::lock_guard lock(*probe.gate);
  return nullptr;
}

/// A thread still counts against the system's limits for a moment after it has been joined.
void wait_until_gone(pid_t id) {
  constexpr int kMostLooks = 1000;
  for (int look = 0; look < kMostLooks && ::tgkill(::getpid(), id, 0) == 0; ++look) std::this_thread::yield();
}

}  // namespace

bool can_start_threads(int count) noexcept {
  std::mutex gate;
  std::vector<Probe> probes;
  try {
    probes.resize(count, {&gate});
  } catch (const std::bad_alloc&) {
    return false;
  }
  int started = 0;
  gate.lock();
  while (started < count && pthread_create(&probes[started].handle, nullptr, wait_at_gate, &probes[started]) == 0)
    ++started;
  gate.unlock();
  for (int k = 0; k < started; ++k) pthread_join(probes[k].handle, nullptr);
  for (int k = 0; k < started; ++k) wait_until_gone(probes[k].id);
  return started == count;
}

}  // namespace ndops
