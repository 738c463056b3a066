#include "ndops/array/allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "array/address_sanitizer.h"
#include "array/memory_ceiling.h"
#include "array/shared_work.h"
#include "array/shelves.h"
#include "ndops/array/error.h"

namespace ndops {
namespace {

constexpr std::size_t kLargestRequest = std::size_t{1} << 62U;

/// The host allocator's, where it can be read without the lock.
constinit std::atomic<std::size_t> host_limit = 0;

struct SizeClass {
  std::size_t index;
  std::size_t bytes;
};

/// Multiples of 64 up to 256, then four classes for each doubling.
constexpr SizeClass size_class_of(std::size_t bytes) {
  const std::size_t last = std::max<std::size_t>(bytes, 1) - 1;
  const std::size_t shift = std::max<std::size_t>(std::bit_width(last), 9) - 3;
  const std::size_t steps = last >> shift;
  return {((shift - 6) * 4) + steps, (steps + 1) << shift};
}

static_assert(size_class_of(Shelves::kLargestBlock).index + 1 == Shelves::kClasses);

constexpr std::size_t kHugePage = std::size_t{2} << 20U;

/// Touching one byte of a huge page commits all of it, so a request that ends early in one gets small pages there.
void spare_last_page([[maybe_unused]] void* block, std::size_t requested) {
  const std::size_t used = requested % kHugePage;
  if (requested < kHugePage || used == 0 || used > kHugePage / 2) return;
#if defined(MADV_NOHUGEPAGE)
  madvise(static_cast<std::byte*>(block) + (requested - used), used, MADV_NOHUGEPAGE);
#endif
}

class SystemAllocator final : public Allocator {
 public:
  void* allocate(std::size_t bytes) override {
    // Huge pages spare a large array most of its page faults and TLB misses.
    const bool huge = bytes >= kHugePage;
    void* block = nullptr;
    if (posix_memalign(&block, huge ? kHugePage : kAlignment, bytes) != 0) return nullptr;
#if defined(MADV_HUGEPAGE)
    if (huge) madvise(block, bytes, MADV_HUGEPAGE);
#endif
    return block;
  }
  void release(void* block, std::size_t /*bytes*/) noexcept override { std::free(block); }
};

}  // namespace

struct CachingAllocator::State {
  struct Cached {
    void* block;
    std::thread::id releaser;
    std::uint64_t work;  // the releaser's `shared_work`
  };

  struct Bin {
    /// Null if there is none to be had. Prefers a block that this thread released lately, since another's lies in the
    /// cache of another core. The parts of one `parallel_for` never pass a block on: if they did so whenever they
    /// happened not to overlap, a warm loop would go to the system when they first did.
    void* take() {
      constexpr int kMostCompared = 64;
      auto chosen = blocks.rend();
      int compared = 0;
      for (auto other = blocks.rbegin(); other != blocks.rend() && compared < kMostCompared; ++other) {
        const bool is_own = other->releaser == std::this_thread::get_id();
        if (!is_own && other->work != 0 && other->work == shared_work) continue;
        if (compared++ == 0 || is_own) chosen = other;
        if (is_own) break;
      }
      if (chosen == blocks.rend()) return nullptr;
      void* const block = chosen->block;
      blocks.erase(std::next(chosen).base());
      return block;
    }

    std::vector<Cached> blocks;  // Device memory can't hold the links of a list.
    std::size_t block_bytes = 0;
    std::uint64_t last_release = 0;
  };

  /// Frees cached blocks, from the bins that have been idle longest, until at most `keep` bytes are left.
  void trim(std::size_t keep) noexcept {
    while (stats.cached_bytes > keep) {
      Bin* oldest = bins.data();
      for (Bin& bin : bins) {
        if (oldest->blocks.empty() || (!bin.blocks.empty() && bin.last_release < oldest->last_release)) oldest = &bin;
      }
      source->release(oldest->blocks.back().block, oldest->block_bytes);
      oldest->blocks.pop_back();
      stats.cached_bytes -= oldest->block_bytes;
    }
  }

  void keep_or_free(void* block, SizeClass size) noexcept {
    stats.live_bytes -= size.bytes;
    const bool over_limit = limit != 0 && stats.live_bytes + size.bytes > limit;
    if (size.bytes > bins_limit() || over_limit) {
      source->release(block, size.bytes);
      return;
    }
    trim(bins_limit() - size.bytes);
    Bin& bin = bins[size.index];
    try {
      bin.blocks.push_back({block, std::this_thread::get_id(), shared_work});
    } catch (const std::bad_alloc&) {
      source->release(block, size.bytes);
      return;
    }
    bin.block_bytes = size.bytes;
    bin.last_release = ++clock;
    stats.cached_bytes += size.bytes;
  }

  std::size_t bins_limit() const { return cache_limit - (shelves && shelves->is_open() ? Shelves::kCapacity : 0); }

  /// Moves the shelves' blocks to the bins. They stay open only if the limits leave ample room for them.
  void empty_shelves() noexcept {
    if (!shelves) return;
    const std::lock_guard lock(*shelves);
    constexpr std::size_t kAmple = 2 * Shelves::kCapacity;
    shelves->set_open(cache_limit >= kAmple && (limit == 0 || limit >= stats.live_bytes + kAmple));
    shelves->empty([&](void* block, std::size_t bytes) { keep_or_free(block, size_class_of(bytes)); });
  }

  void make_room_in_machine(std::size_t requested) {
    // Up to a fifth of a block is only there to round its size up, and is never touched.
    const std::size_t needed = (stats.live_bytes / 5 * 4) + requested;
    const std::size_t most = machine_memory();
    if (needed > most) {
      fail_with(ErrorCode::kOutOfMemory, "out of memory: can't allocate ", requested, " bytes with ", stats.live_bytes,
                " in use, of the ", most, " that the machine allows");
    }
    trim(most - std::min(most, stats.live_bytes + requested));
  }

  void* allocate_new(std::size_t bytes) {
    if (limit != 0) {
      if (stats.live_bytes + bytes > limit) empty_shelves();
      if (stats.live_bytes + bytes > limit) {
        fail_with(ErrorCode::kOutOfMemory, "out of memory: ", bytes, " bytes on top of ", stats.live_bytes,
                  " in use would pass the limit of ", limit);
      }
      trim(limit - stats.live_bytes - bytes);
    }
    ++stats.system_allocations;
    void* block = source->allocate(bytes);
    if (block == nullptr) {
      empty_shelves();
      trim(0);
      block = source->allocate(bytes);
    }
    if (block == nullptr) {
      fail_with(ErrorCode::kOutOfMemory, "out of memory: can't allocate ", bytes, " bytes with ", stats.live_bytes,
                " in use");
    }
    return block;
  }

  /// For host memory only. What lies on them counts as live in `stats`.
  std::unique_ptr<Shelves> shelves;
  alignas(128) std::mutex mutex;  // apart from `shelves`, which every thread reads
  std::unique_ptr<Allocator> source;
  std::array<Bin, 224> bins;
  MemoryStats stats;
  std::size_t limit = 0;
  std::size_t cache_limit = std::size_t{1} << 30U;
  std::uint64_t clock = 0;
};

CachingAllocator::CachingAllocator(std::unique_ptr<Allocator> source) : state_(std::make_unique<State>()) {
  state_->source = std::move(source);
}

CachingAllocator::~CachingAllocator() { state_->trim(0); }

void* CachingAllocator::allocate(std::size_t bytes) {
  if (bytes > kLargestRequest) fail_with(ErrorCode::kOutOfMemory, "out of memory: can't allocate ", bytes, " bytes");
  const SizeClass size = size_class_of(bytes);
  if (size.index < Shelves::kClasses && state_->shelves) {
    if (void* const block = state_->shelves->take(size.index, size.bytes)) return block;
  }
  const std::lock_guard lock(state_->mutex);
  MemoryStats& stats = state_->stats;
  void* block = state_->bins[size.index].take();
  if (block == nullptr) {
    if (state_->shelves) state_->make_room_in_machine(bytes);
    block = state_->allocate_new(size.bytes);
    if (state_->shelves) spare_last_page(block, bytes);
  } else {
    stats.cached_bytes -= size.bytes;
  }
  if (state_->shelves) guard_slack(block, bytes, size.bytes, true);
  stats.live_bytes += size.bytes;
  stats.peak_bytes = std::max(stats.peak_bytes, stats.live_bytes);
  return block;
}

void CachingAllocator::release(void* block, std::size_t bytes) noexcept {
  const SizeClass size = size_class_of(bytes);
  if (state_->shelves) guard_slack(block, bytes, size.bytes, false);
  if (size.index < Shelves::kClasses && state_->shelves && state_->shelves->put(block, size.index, size.bytes)) return;
  const std::lock_guard lock(state_->mutex);
  state_->keep_or_free(block, size);
}

MemoryStats CachingAllocator::stats() const {
  const std::lock_guard lock(state_->mutex);
  MemoryStats stats = state_->stats;
  if (state_->shelves) {
    const std::lock_guard shelves_lock(*state_->shelves);
    const std::size_t shelved = state_->shelves->bytes();
    stats.live_bytes -= shelved;
    stats.cached_bytes += shelved;
  }
  return stats;
}

void CachingAllocator::reset_peak() {
  const std::lock_guard lock(state_->mutex);
  state_->empty_shelves();
  state_->stats.peak_bytes = state_->stats.live_bytes;
}

void CachingAllocator::set_limit(std::size_t bytes) {
  const std::lock_guard lock(state_->mutex);
  state_->limit = bytes;
  if (state_->shelves) host_limit = bytes;
  state_->empty_shelves();
  if (bytes != 0) state_->trim(bytes - std::min(bytes, state_->stats.live_bytes));
}

void CachingAllocator::set_cache_limit(std::size_t bytes) {
  const std::lock_guard lock(state_->mutex);
  state_->cache_limit = bytes;
  state_->empty_shelves();
  state_->trim(state_->bins_limit());
}

void CachingAllocator::release_cached() {
  const std::lock_guard lock(state_->mutex);
  state_->empty_shelves();
  state_->trim(0);
}

std::size_t host_memory_ceiling() {
  const std::size_t limit = host_limit.load(std::memory_order_relaxed);
  return limit != 0 ? std::min(limit, machine_memory()) : machine_memory();
}

CachingAllocator& host_allocator() {
  // Never destroyed: arrays with static storage may outlive any other static.
  static CachingAllocator* const allocator = [] {
    auto* const created = new CachingAllocator(std::make_unique<SystemAllocator>());
    static CachingAllocator::State& state = *created->state_;
    if (kHasAddressSanitizer) state.cache_limit = 0;  // Recycled blocks would hide a use after free.
    state.shelves = std::make_unique<Shelves>();
    state.empty_shelves();
    // A child that inherited a lock that another thread held would hang.
    const auto lock = [] {
      state.mutex.lock();
      state.shelves->lock();
    };
    const auto unlock = [] {
      state.shelves->unlock();
      state.mutex.unlock();
    };
    pthread_atfork(lock, unlock, unlock);
    return created;
  }();
  return *allocator;
}

}  // namespace ndops
