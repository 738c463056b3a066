#pragma once

#include <cstddef>

namespace ndops {

/// The machine's memory and swap, or what the container may use if that is less. Linux may promise more than that, and
/// then kills the process that takes it at its word.
std::size_t machine_memory();

/// The most that arrays on the host can take at once: that, or the host allocator's limit.
std::size_t host_memory_ceiling();

/// Throws an out-of-memory Error if that is less than `bytes`. For work that would find out only much later, or whose
/// memory doesn't come from the allocator.
void require_host_memory(double bytes);

}  // namespace ndops
