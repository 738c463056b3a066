// What a server's thread pools, and a process that forks, do to the library.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <mutex>
#include <thread>

#include "ndops/ndops.hpp"
#include "support/sanitizers.h"
#include "support/support.h"

namespace ndops::test {
namespace {

int64_t threads_of_the_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), std::filesystem::directory_iterator());
}

bool product_is_right(int64_t side, DataType dtype) {
  const NDArray ones = NDArray::ones({side, side}, dtype);
  const NDArray product = matmul(ones, ones);
  return reduce_min(product).item<int64_t>() == side && reduce_max(product).item<int64_t>() == side;
}

/// Only float64 goes to BLAS. The float32 one is just large enough for threads to share.
bool product_is_right(int64_t side) { return product_is_right(side, kFloat64) && product_is_right(64, kFloat32); }

TEST(ManyCallers, APoolOfThreadsOwnsOnlyAFewTeamsAndAllGetHelp) {
  constexpr int kCallers = 40;
  constexpr int kBudget = 4;
  const ScopedThreadCount budget(kBudget);
  const int64_t before = threads_of_the_process();
  std::mutex turn;
  std::latch all_have_called(kCallers + 1);
  std::latch counted(1);
  std::vector<std::jthread> pool(kCallers);
  for (std::jthread& caller : pool) {
    caller = std::jthread([&] {
      {
        const std::lock_guard lock(turn);
        std::atomic<int> parts = 0;
        parallel_for(100, 1, [&](int64_t, int64_t) { ++parts; });
        EXPECT_EQ(parts, kBudget);
        EXPECT_TRUE(throws_error([] { parallel_for(100, 1, [](int64_t, int64_t) { fail("from a helper"); }); }));
        EXPECT_TRUE(product_is_right(300));
      }
      all_have_called.count_down();
      counted.wait();
    });
  }
  all_have_called.arrive_and_wait();
  EXPECT_LE(threads_of_the_process() - before - kCallers, 5 * kBudget);
  counted.count_down();
}

TEST(ManyCallers, MoreThanBlasHasBuffersForGetTheirProductsInSilence) {
  constexpr int kCallers = 300;
  testing::internal::CaptureStderr();
  std::latch start(kCallers);
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> callers(kCallers);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        start.arrive_and_wait();
        right += product_is_right(500) ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(right, kCallers);
}

TEST(ManyCallers, LiveBytesAreExactWhenOtherThreadsFreeSmallArrays) {
  const std::size_t before = host_allocator().stats().live_bytes;
  std::vector<NDArray> arrays(400);
  for (NDArray& array : arrays) array = NDArray::zeros({16});
  EXPECT_EQ(host_allocator().stats().live_bytes, before + (64 * arrays.size()));
  for (std::size_t first = 0; first < arrays.size(); first += 10) {
    std::thread([&] { std::fill_n(arrays.begin() + first, 10, NDArray()); }).join();
  }
  EXPECT_EQ(host_allocator().stats().live_bytes, before);
  host_allocator().release_cached();
  EXPECT_EQ(host_allocator().stats().cached_bytes, 0);
}

TEST(ManyCallers, ForkWaitsForAnotherThreadsKernel) {
  const ScopedThreadCount budget(2);
  std::latch has_begun(2);
  std::atomic<int> finished_parts = 0;
  const std::jthread other([&] {
    parallel_for(2, 1, [&](int64_t, int64_t) {
      has_begun.count_down();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      ++finished_parts;
    });
  });
  has_begun.wait();
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) _exit(finished_parts);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 2);
}

/// `exit` flushes streams after it has run every destructor, so a slow one lets other threads meet what those freed.
[[noreturn]] void exit_slowly_while_others_multiply() {
  const auto write_slowly = [](void* /*cookie*/, const char* /*bytes*/, std::size_t count) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return static_cast<ssize_t>(count);
  };
  std::fputs("x", fopencookie(nullptr, "w", {nullptr, write_slowly, nullptr, nullptr}));
  static std::atomic<int> products = 0;
  for (int k = 0; k < 3; ++k) {
    std::thread([] {
      for (const NDArray ones = NDArray::ones({1000, 1000});; ++products) matmul(ones, ones);
    }).detach();
  }
  while (products < 3) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  std::exit(0);
}

TEST(ManyCallers, TheProcessEndsCleanlyWhileOthersCompute) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_slowly_while_others_multiply(), testing::ExitedWithCode(0), "");
}

TEST(ManyCallers, AChildForkedWhileOthersComputeCanUseAllThatTheyWereUsing) {
  if (kHasAddressSanitizer) GTEST_SKIP() << "AddressSanitizer's own allocator may be locked in the child";
  const ScopedThreadCount budget(2);
  const NDArray w = NDArray::ones({64, 64});
  const Graph graph =
      Graph::trace({{"x", kFloat32, {-1, 64}}}, {"y"}, [&](ArraySpan in) { return Arrays{matmul(in[0], w)}; });
  const auto work = [&](int64_t rows) {
    find_op("relu");
    random_normal({4});
    return graph.run({NDArray::ones({rows, 64})})[0].at<int>({0, 0}) == 64 && product_is_right(rows % 8 == 0 ? 128 : 8);
  };
  ASSERT_TRUE(work(8));
  std::vector<std::jthread> others(3);
  for (std::jthread& other : others) {
    other = std::jthread([&](const std::stop_token& stop) {
      for (int64_t round = 0; !stop.stop_requested(); ++round) EXPECT_TRUE(work(1 + (round % 40)));
    });
  }
  for (int round = 0; round < 40; ++round) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      alarm(60);  // turns a hang into a failure
      _exit(work(48) ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace ndops::test
