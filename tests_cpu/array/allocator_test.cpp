#include <sys/sysinfo.h>

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <thread>

#include "ndops/array/parallel.h"
#include "support/sanitizers.h"
#include "support/support.h"

namespace ndops::test {
namespace {

/// What a source has handed out, and how much it will.
struct Ledger {
  std::map<void*, std::size_t> blocks;
  std::size_t bytes = 0;
  std::size_t capacity = std::size_t{1} << 30U;
};

class LedgerAllocator final : public Allocator {
 public:
  explicit LedgerAllocator(Ledger& ledger) : ledger_(ledger) {}

  void* allocate(std::size_t bytes) override {
    if (ledger_.bytes + bytes > ledger_.capacity) return nullptr;
    void* const block = operator new(bytes, std::align_val_t{kAlignment});
    ledger_.blocks[block] = bytes;
    ledger_.bytes += bytes;
    return block;
  }
  void release(void* block, std::size_t bytes) noexcept override {
    EXPECT_EQ(ledger_.blocks[block], bytes);
    ledger_.blocks.erase(block);
    ledger_.bytes -= bytes;
    operator delete(block, std::align_val_t{kAlignment});
  }

 private:
  Ledger& ledger_;
};

class Caching : public testing::Test {
 protected:
  // The default is 0 under AddressSanitizer.
  void SetUp() override { allocator_->set_cache_limit(1 << 20); }
  void TearDown() override {
    allocator_.reset();
    EXPECT_EQ(ledger_.bytes, 0U) << "a destroyed allocator must return its cache";
  }

  void cycle(std::size_t bytes) { allocator_->release(allocator_->allocate(bytes), bytes); }
  MemoryStats stats() const { return allocator_->stats(); }

  Ledger ledger_;
  std::unique_ptr<CachingAllocator> allocator_ =
      std::make_unique<CachingAllocator>(std::make_unique<LedgerAllocator>(ledger_));
};

TEST_F(Caching, ReusesAReleasedBlockForASimilarSize) {
  void* const first = allocator_->allocate(1000);
  allocator_->release(first, 1000);
  void* const second = allocator_->allocate(1020);
  EXPECT_EQ(second, first);
  EXPECT_EQ(stats().system_allocations, 1U);
  allocator_->release(second, 1020);
}

TEST_F(Caching, BlocksHoldTheRequestAndWasteAtMostAQuarter) {
  for (std::size_t bytes = 0; bytes < 300'000; bytes += 1 + (bytes / 300)) {
    void* const block = allocator_->allocate(bytes);
    const std::size_t given = ledger_.blocks.at(block);
    allocator_->release(block, bytes);
    ASSERT_GE(given, bytes);
    ASSERT_LE(given, bytes + std::max(bytes / 4, kAlignment));
  }
}

TEST_F(Caching, CountsLiveCachedAndPeakBytes) {
  void* const kept = allocator_->allocate(1024);
  cycle(4096);
  EXPECT_EQ(stats().live_bytes, 1024U);
  EXPECT_EQ(stats().cached_bytes, 4096U);
  EXPECT_EQ(stats().peak_bytes, 5120U);
  allocator_->reset_peak();
  EXPECT_EQ(stats().peak_bytes, 1024U);
  allocator_->release_cached();
  EXPECT_EQ(stats().cached_bytes, 0U);
  EXPECT_EQ(ledger_.bytes, 1024U);
  allocator_->release(kept, 1024);
}

TEST_F(Caching, CacheStaysWithinItsBound) {
  allocator_->set_cache_limit(10'000);
  for (std::size_t bytes = 100; bytes < 20'000; bytes += 317) {
    cycle(bytes);
    ASSERT_LE(ledger_.bytes, 10'000U);
    ASSERT_EQ(stats().cached_bytes, ledger_.bytes);
  }
  allocator_->set_cache_limit(0);
  EXPECT_EQ(ledger_.bytes, 0U);
}

TEST_F(Caching, EvictsTheBlockIdleLongest) {
  allocator_->set_cache_limit(6500);
  for (const std::size_t bytes : {1024, 2048, 1024, 4096}) cycle(bytes);
  EXPECT_EQ(stats().cached_bytes, 1024U + 4096U);
}

TEST_F(Caching, LimitRefusesWhatWouldPassIt) {
  allocator_->set_limit(5000);
  void* const kept = allocator_->allocate(4096);
  EXPECT_TRUE(throws_error([&] { cycle(1024); }, ErrorCode::kOutOfMemory, {"1024", "4096", "limit of 5000"}));
  EXPECT_EQ(stats().live_bytes, 4096U);
  allocator_->set_limit(0);
  EXPECT_NO_THROW(cycle(1024));
  allocator_->release(kept, 4096);
}

TEST_F(Caching, LimitCoversCachedBytes) {
  allocator_->set_limit(5000);
  cycle(4096);
  cycle(2048);
  EXPECT_EQ(ledger_.bytes, 2048U);
  allocator_->set_limit(1000);
  EXPECT_EQ(ledger_.bytes, 0U);
}

TEST_F(Caching, LoweredLimitTakesBlocksBackAsTheyAreReleased) {
  void* const block = allocator_->allocate(4096);
  allocator_->set_limit(1000);
  allocator_->release(block, 4096);
  EXPECT_EQ(ledger_.bytes, 0U);
}

TEST_F(Caching, EmptiesTheCacheBeforeGivingUp) {
  ledger_.capacity = 5000;
  cycle(4096);
  EXPECT_NO_THROW(cycle(2048));
  EXPECT_TRUE(throws_error([&] { cycle(8192); }, ErrorCode::kOutOfMemory, {"8192"}));
}

TEST_F(Caching, AbsurdSizesAreOutOfMemory) {
  for (const std::size_t bytes : {std::size_t{1} << 62U, ~std::size_t{0}}) {
    EXPECT_TRUE(throws_error([&] { cycle(bytes); }, ErrorCode::kOutOfMemory));
  }
  EXPECT_EQ(stats().live_bytes, 0U);
}

TEST_F(Caching, NeverGivesTwoThreadsOneBlock) {
  std::atomic<int> clashes = 0;
  const auto work = [&](unsigned char mark) {
    for (std::size_t step = 0; step < 5000; ++step) {
      const std::size_t bytes = 64 << (step % 3);
      auto* const block = static_cast<unsigned char*>(allocator_->allocate(bytes));
      std::memset(block, mark, bytes);
      clashes += std::count(block, block + bytes, mark) == static_cast<std::ptrdiff_t>(bytes) ? 0 : 1;
      allocator_->release(block, bytes);
    }
  };
  {
    const std::jthread threads[] = {std::jthread(work, 1), std::jthread(work, 2), std::jthread(work, 3)};
  }
  EXPECT_EQ(clashes, 0);
  EXPECT_EQ(stats().live_bytes, 0U);
}

// Otherwise it would depend on their timing how many blocks a warm loop has.
TEST_F(Caching, GivesEachPartOfAParallelLoopItsOwnBlockEvenIfTheyTakeTurns) {
  constexpr int kThreads = 3;
  const ScopedThreadCount threads(kThreads);
  std::mutex turn;
  for (int round = 0; round < 3; ++round) {
    parallel_for(kThreads, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
      for (int use = 0; use < 2; ++use) {
        const std::lock_guard lock(turn);
        cycle(100'000);
      }
    });
    EXPECT_EQ(stats().system_allocations, std::size_t{kThreads});
  }
}

TEST(HostAllocator, AlignsEveryArray) {
  for (const int64_t size : {0, 1, 65, 1000, 5 << 20}) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(NDArray::empty({size}, kInt8).strided_data()) % kAlignment, 0U);
  }
}

TEST(HostAllocator, HoldsAnArraysBytesUntilItsLastHandleGoes) {
  const std::size_t before = host_allocator().stats().live_bytes;
  NDArray first = NDArray::empty({1024});
  NDArray second = first;
  first = {};
  EXPECT_EQ(host_allocator().stats().live_bytes, before + 4096);
  second = {};
  EXPECT_EQ(host_allocator().stats().live_bytes, before);
}

TEST(HostAllocator, LetsAddressSanitizerSeeAnOverrunAndAUseAfterRelease) {
  if (!kHasAddressSanitizer) GTEST_SKIP() << "this build has no AddressSanitizer";
  auto* const block = static_cast<volatile char*>(host_allocator().allocate(10));
  block[9] = 1;
  EXPECT_DEATH(block[10] = 1, "use-after-poison");
  host_allocator().release(const_cast<char*>(block), 10);
  EXPECT_DEATH(block[0] = 1, "heap-use-after-free");
}

TEST(HostAllocator, WarmLoopTakesNothingFromTheSystem) {
  if (kHasAddressSanitizer) GTEST_SKIP() << "the cache is off under AddressSanitizer";
  NDArray::zeros({4, 4});
  const std::uint64_t before = host_allocator().stats().system_allocations;
  for (int k = 0; k < 100; ++k) NDArray::zeros({4, 4});
  EXPECT_EQ(host_allocator().stats().system_allocations, before);
}

// Linux grants each of them, and would kill the process as it filled them.
TEST(HostAllocator, ArraysThatTogetherPassTheMachinesMemoryAreOutOfMemory) {
  struct sysinfo machine{};
  ASSERT_EQ(sysinfo(&machine), 0);
  const auto half = static_cast<int64_t>((machine.totalram + machine.totalswap) * machine.mem_unit / 2);
  const auto hold_three = [&] {
    Arrays held;
    for (int k = 0; k < 3; ++k) held.push_back(NDArray::empty({half}, kUInt8));
  };
  EXPECT_TRUE(throws_error(hold_three, ErrorCode::kOutOfMemory, {"out of memory"}));
}

TEST(HostAllocator, ArrayLargerThanTheAddressSpaceIsOutOfMemory) {
  EXPECT_TRUE(throws_error([] { NDArray::empty({int64_t{1} << 58}); }, ErrorCode::kOutOfMemory, {"out of memory"}));
}

}  // namespace
}  // namespace ndops::test
