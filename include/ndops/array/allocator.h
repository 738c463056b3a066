#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "ndops/array/api.h"

namespace NDOPS_API ndops {

inline constexpr std::size_t kAlignment = 64;

/// A source of memory on one device.
class Allocator {
 public:
  virtual ~Allocator() = default;
  /// A block aligned to kAlignment, or null if there is no room.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* block, std::size_t bytes) noexcept = 0;
};

struct MemoryStats {
  std::size_t live_bytes = 0;            ///< Held by arrays and running kernels.
  std::size_t cached_bytes = 0;          ///< Released, and kept for reuse.
  std::size_t peak_bytes = 0;            ///< The most that has been live; on the host, with some small cached blocks.
  std::uint64_t system_allocations = 0;  ///< Requests that the cache couldn't serve.
};

/// Keeps released blocks for reuse, in size classes at most a quarter apart. Safe to use from any thread.
class CachingAllocator {
 public:
  explicit CachingAllocator(std::unique_ptr<Allocator> source);
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;
  ~CachingAllocator();

  /// Throws an out-of-memory Error if the limit or the source refuses, even after the cache has been emptied.
  void* allocate(std::size_t bytes);
  void release(void* block, std::size_t bytes) noexcept;

  MemoryStats stats() const;
  void reset_peak();
  /// Caps live plus cached bytes; 0, the default, sets no cap.
  void set_limit(std::size_t bytes);
  /// Caps cached bytes; 1 GiB by default. The blocks that have been idle longest go first.
  void set_cache_limit(std::size_t bytes);
  void release_cached();

 private:
  friend CachingAllocator& host_allocator();
  struct State;
  std::unique_ptr<State> state_;
};

/// The allocator behind every array in main memory.
CachingAllocator& host_allocator();

}  // namespace ndops
