#pragma once

#include "ndops/array/allocator.h"

namespace ndops::test {

/// Makes any call fail that needs more than so much memory.
class MemoryLimit {
 public:
  explicit MemoryLimit(std::size_t bytes) { host_allocator().set_limit(host_allocator().stats().live_bytes + bytes); }
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit() { host_allocator().set_limit(0); }
};

}  // namespace ndops::test
