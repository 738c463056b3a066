#pragma once

#include <new>
#include <utility>

// The library has no `thread_local` with a destructor, because glibc aborts if it lacks the memory to register one.

namespace ndops {

/// A link in a thread's list of what to do as it ends.
struct ThreadEnd {
  void (*action)() noexcept = nullptr;
  ThreadEnd* next = nullptr;
};

/// Has `action` run once when this thread ends, though not when the process does. `link` must be a thread-local that
/// isn't in the list. False if there is no memory for that.
[[nodiscard]] bool at_thread_end(ThreadEnd& link, void (*action)() noexcept) noexcept;

/// This thread's own T, of which each `Tag` has another. A destructor that runs after the T's gets a new one.
template <class T, class Tag = T>
T& per_thread() {
  static constinit thread_local T* own = nullptr;
  static constinit thread_local ThreadEnd link;
  if (T* const made = own; made != nullptr) [[likely]] {
    return *made;
  }
  T* const made = new T();
  if (!at_thread_end(link, []() noexcept { delete std::exchange(own, nullptr); })) {
    delete made;
    throw std::bad_alloc();
  }
  own = made;
  return *made;
}

}  // namespace ndops
