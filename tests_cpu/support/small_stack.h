#pragma once

#include <gtest/gtest.h>
#include <pthread.h>

#include <functional>

#include "support/sanitizers.h"

namespace ndops::test {

inline constexpr std::size_t kLeastStack = std::size_t{512} << 10U;
/// A JVM's, which holds the deepest graph unless the library's frames are larger than in a release.
#if defined(NDEBUG)
inline constexpr std::size_t kUsualStack = (kHasAddressSanitizer ? 16 : 2) * kLeastStack;
#else
inline constexpr std::size_t kUsualStack = 16 * kLeastStack;
#endif

/// Does the work on a thread with a stack of that size.
inline void on_stack_of(std::size_t bytes, std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  const auto start = [](void* function) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(function))());
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace ndops::test
