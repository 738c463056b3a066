#pragma once

#include "cuda/kernels/check_fault.h"
#include "cuda/kernels/jobs.h"
#include "ops/scan.h"

// Scans, sorts, selections and checks, as the host code queues them. The arrays are contiguous and of compute types.

namespace ndops::cuda {

// ---- Scans

struct ScanJob {
  ScanShape shape;
  ScanMode mode;
  DataType dtype;
  bool exclusive;
  bool reverse;
  const void* x;
  const void* factors;
  void* out;
};
std::size_t scan_workspace_bytes(const ScanShape& shape);
void scan(const Queue& queue, const ScanJob& job, void* workspace);

// ---- Order within rows

struct RankJob {
  DataType dtype;
  const void* x;
  int64_t rows;
  int64_t length;
  bool descending;
  int64_t first;  ///< The first place in sorted order that is asked for.
  int64_t count;
  int64_t* positions;
};

/// Gives each element its flat position as a value, and a key. Above a key of 32 bits goes the row, if `with_rows`.
void make_element_keys(const Queue& queue, const RankJob& job, bool with_rows, std::uint64_t* keys, int64_t* values);
/// Gives each flat position its row as a key.
void make_row_keys(const Queue& queue, const RankJob& job, const int64_t* values, std::uint64_t* keys);
/// Writes the result, from flat positions that are sorted by row and key.
void keep_places(const Queue& queue, const RankJob& job, const int64_t* sorted);

/// A tournament: each warp keeps the best of a heat, until a row is one heat. It takes places below kMostSelected.
inline constexpr int64_t kMostSelected = 64;
std::size_t selection_workspace_bytes(const RankJob& job);
void select_places(const Queue& queue, const RankJob& job, void* workspace);

// ---- Picking and grouping

/// `totals` is the running count of the mask. Positions beyond `count` are left out.
void list_true(const Queue& queue, const bool* mask, const int64_t* totals, int64_t size, int64_t* out, int64_t count);

/// x[rows, width] summed into out[count, width], in an order that doesn't vary.
struct IdSumJob {
  DataType dtype;
  const void* x;
  void* out;
  int64_t count;
  int64_t width;
  SortJob sorted;   ///< The ids and their rows.
  int64_t* starts;  ///< Room for count + 1.
};
void sum_by_id(const Queue& queue, const IdSumJob& job);

// ---- Checks

/// `shown` has an element for each of the condition's, or is null.
void check_all(const Queue& queue, const bool* condition, int64_t size, const void* shown, DataType shown_type,
               const CheckReport& report);

}  // namespace ndops::cuda
