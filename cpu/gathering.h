#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// The inner loops of the kernels that put a result together from slices.

namespace ndops::cpu {

/// The position of the first index below `lowest` or from `limit` on, or their count if there is none.
std::int64_t first_out_of_range(std::span<const std::int64_t> indices, std::int64_t lowest, std::int64_t limit);

/// `extent` dense runs of bytes, evenly spaced.
struct Runs {
  const std::byte* first;
  std::int64_t extent;
  std::int64_t step;
  std::int64_t bytes;
};

/// The indices of one or more rows, each of which has runs of its own. Negative ones count from the end.
struct IndexRows {
  const std::int64_t* first;
  std::int64_t count;
  std::int64_t rows;
  std::int64_t index_step;  ///< From row to row, in indices.
  std::int64_t byte_step;   ///< From the runs of one row to those of the next.
};

/// Copies the runs at the indices one after another. If it `streams`, `end_streaming` must follow.
using GatherRuns = void (*)(std::byte* to, const Runs& from, const IndexRows& indices, bool streams);

GatherRuns run_gatherer(std::int64_t bytes);

/// Copies the first run of each part, then the second of each, and so on, on all threads. The parts have one extent.
void join_runs(std::byte* to, std::span<const Runs> parts);

}  // namespace ndops::cpu
