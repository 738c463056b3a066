#pragma once

#include <semaphore.h>

#include <cstdint>

namespace ndops {

/// Whether work is worth waking the helper threads for, and whether it is also worth handing to another thread.
enum class Work : std::uint8_t { kSmall, kShareable, kLong };

namespace detail {
void run_with_team(Work work, void (*body)(const void* context, int size), const void* context);
}

/// Calls `body(size)` with the right to start an OpenMP region of that many threads, perhaps on another thread than the
/// caller's. One caller has that right at a time, which is what keeps the thread budget however many threads call in;
/// the others get a size of 1. The process doesn't fork meanwhile.
template <class Body>
void with_team(Work work, const Body& body) {
  detail::run_with_team(work, [](const void* context, int size) { (*static_cast<const Body*>(context))(size); }, &body);
}

/// GCC 12's std::counting_semaphore can miss a wake-up.
class Semaphore {
 public:
  explicit Semaphore(unsigned count) { sem_init(&semaphore_, 0, count); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  void lock() noexcept {
    while (sem_wait(&semaphore_) != 0) continue;  // interrupted by a signal
  }
  void unlock() noexcept { sem_post(&semaphore_); }

 private:
  sem_t semaphore_{};
};

}  // namespace ndops
