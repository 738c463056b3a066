#pragma once

#include <cstdint>

// This program's malloc and its relatives, which every thread and library uses. They never fail for OpenMP, OpenBLAS or
// the dynamic loader, which end the process if they get no memory.

namespace ndops::test::heap {

/// From now on, counts the blocks that are allocated, less those that are freed.
void watch();
std::int64_t watched_blocks();

/// Makes the first failing allocation write its callers to the standard error.
void show_callers();

/// Counting from 0 and from now, the allocations from `first` to `last` fail.
void fail(std::int64_t first, std::int64_t last);
/// Returns how many were asked for since `fail`.
std::int64_t stop_failing();

}  // namespace ndops::test::heap
