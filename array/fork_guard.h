#pragma once

#include <mutex>

namespace ndops {

/// Holds off `fork` and `exit` in other threads while it lives. A child has only the forking thread, so a lock that
/// another held would stay locked there; and before both, OpenBLAS frees the buffers that its running calls use.
/// Guards nest. Nothing under one may wait for the program's own code, which may be the one that is forking.
class ForkGuard {
 public:
  ForkGuard() { enter(); }
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard() { leave(); }

  static void enter() noexcept;
  static void leave() noexcept;

  /// For a thread that works for one that holds a guard, and so must not wait for a fork that waits for that one.
  struct Inherited {
    Inherited() noexcept;
    Inherited(const Inherited&) = delete;
    Inherited& operator=(const Inherited&) = delete;
    ~Inherited();
  };
};

/// A mutex that a forked child finds unlocked.
class ForkSafeMutex {
 public:
  void lock() {
    ForkGuard::enter();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkGuard::leave();
  }

 private:
  std::mutex mutex_;
};

}  // namespace ndops
