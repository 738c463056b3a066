#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/folds.cuh"
#include "cuda/kernels/ordering_jobs.h"
#include "ops/sort_key.h"

namespace ndops::cuda {
namespace {

NDOPS_DEVICE std::uint64_t key_at(const RankJob& job, int64_t at) {
  switch (job.dtype) {
    case DataType::kFloat32:
      return sort_key(static_cast<const float*>(job.x)[at], job.descending);
    case DataType::kFloat64:
      return sort_key(static_cast<const double*>(job.x)[at], job.descending);
    case DataType::kInt32:
      return sort_key(static_cast<const std::int32_t*>(job.x)[at], job.descending);
    case DataType::kInt64:
      return sort_key(static_cast<const int64_t*>(job.x)[at], job.descending);
    default:
      return sort_key(static_cast<const std::uint64_t*>(job.x)[at], job.descending);
  }
}

struct MakeElementKeys {
  NDOPS_DEVICE void operator()(int64_t at) const {
    keys[at] = key_at(job, at) | (with_rows ? static_cast<std::uint64_t>(quotient(at, job.length)) << 32U : 0);
    values[at] = at;
  }

  RankJob job;
  bool with_rows;
  std::uint64_t* keys;
  int64_t* values;
};

struct MakeRowKeys {
  NDOPS_DEVICE void operator()(int64_t at) const { keys[at] = quotient(values[at], length); }

  int64_t length;
  const int64_t* values;
  std::uint64_t* keys;
};

struct KeepPlaces {
  NDOPS_DEVICE void operator()(int64_t at) const {
    int64_t row = at;
    const int64_t place = job.first + split_off(row, job.count);
    job.positions[at] = sorted[(row * job.length) + place] - (row * job.length);
  }

  RankJob job;
  const int64_t* sorted;
};

// ---- Selection

/// No two of a row are equal, apart from those that stand for nobody, which come last.
struct Entrant {
  NDOPS_DEVICE bool precedes(const Entrant& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
  NDOPS_DEVICE static Entrant nobody() { return {~std::uint64_t{0}, kHighest<int64_t>}; }

  std::uint64_t key;
  int64_t position;
};

struct Earlier {
  NDOPS_DEVICE Entrant operator()(Entrant a, Entrant b) const { return b.precedes(a) ? b : a; }
};

constexpr int kPerThread = 16;
constexpr int64_t kHeatSize = int64_t{kPerThread} * kWarpSize;

int64_t heats_for(int64_t entrants) { return (entrants + kHeatSize - 1) / kHeatSize; }

struct RunHeat {
  NDOPS_DEVICE void operator()(int64_t task, Group group) const {
    int64_t row = task;
    const int64_t start = (split_off(row, heats) * kHeatSize) + group.rank;
    Entrant own[kPerThread];
#pragma unroll
    for (int k = 0; k < kPerThread; ++k) {
      const int64_t position = start + (k * kWarpSize);
      const int64_t at = (row * length) + position;
      own[k] = Entrant::nobody();
      if (position < length) own[k] = entrants != nullptr ? entrants[at] : Entrant{key_at(job, at), position};
    }
    const int64_t places = job.first + job.count;
    Entrant winner{0, -1};
    for (int64_t place = 0; place < places; ++place) {
      Entrant best = Entrant::nobody();
#pragma unroll
      for (int k = 0; k < kPerThread; ++k) {
        if (winner.precedes(own[k]) && own[k].precedes(best)) best = own[k];
      }
      winner = group.reduce(best, Earlier{});
      if (group.rank != 0) continue;
      if (heats > 1) {
        winners[(task * places) + place] = winner;
      } else if (place >= job.first) {
        job.positions[(row * job.count) + place - job.first] = winner.position;
      }
    }
  }

  RankJob job;
  const Entrant* entrants;  ///< Null in the first round, which reads x.
  int64_t length;
  int64_t heats;
  Entrant* winners;
};

// ---- Picking, grouping and checking

struct ListTrue {
  NDOPS_DEVICE void operator()(int64_t at) const {
    if (mask[at] && totals[at] <= count) out[totals[at] - 1] = at;
  }

  const bool* mask;
  const int64_t* totals;
  int64_t* out;
  int64_t count;
};

struct FindStarts {
  NDOPS_DEVICE void operator()(int64_t id) const {
    int64_t low = 0;
    for (int64_t high = sorted.count; low < high;) {
      const int64_t middle = low + ((high - low) / 2);
      if (sorted.sorted_keys[middle] < static_cast<std::uint64_t>(id)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    starts[id] = low;
  }

  SortJob sorted;
  int64_t* starts;
};

/// One element of the result, by a thread or by a group.
template <class T>
struct SumById {
  NDOPS_DEVICE Total<T> share(int64_t at, int rank, int size) const {
    const int64_t column = split_off(at, job.width);
    Total<T> total = 0;
    for (int64_t k = job.starts[at] + rank; k < job.starts[at + 1]; k += size) {
      total += static_cast<const T*>(job.x)[(job.sorted.sorted_values[k] * job.width) + column];
    }
    return total;
  }
  NDOPS_DEVICE void operator()(int64_t at) const { static_cast<T*>(job.out)[at] = static_cast<T>(share(at, 0, 1)); }
  NDOPS_DEVICE void operator()(int64_t at, Group group) const {
    const Total<T> total = group.reduce(share(at, group.rank, group.size), Combining<functors::Add>{});
    if (group.rank == 0) static_cast<T*>(job.out)[at] = static_cast<T>(total);
  }

  IdSumJob job;
};

struct CheckAll {
  NDOPS_DEVICE void operator()(int64_t at) const {
    // The earliest check that failed is reported, with any one of its failing elements.
    if (condition[at] || report.fault->message != 0) return;
    if (shown != nullptr) report.fault->element = load<double>(shown, shown_type, at);
    report.fault->has_element = shown != nullptr ? 1 : 0;
    report.fault->message = report.message;
  }

  const bool* condition;
  const void* shown;
  DataType shown_type;
  CheckReport report;
};

}  // namespace

void make_element_keys(const Queue& queue, const RankJob& job, bool with_rows, std::uint64_t* keys, int64_t* values) {
  launch_each(queue, job.rows * job.length, MakeElementKeys{job, with_rows, keys, values});
}

void make_row_keys(const Queue& queue, const RankJob& job, const int64_t* values, std::uint64_t* keys) {
  launch_each(queue, job.rows * job.length, MakeRowKeys{job.length, values, keys});
}

void keep_places(const Queue& queue, const RankJob& job, const int64_t* sorted) {
  launch_each(queue, job.rows * job.count, KeepPlaces{job, sorted});
}

std::size_t selection_workspace_bytes(const RankJob& job) {
  int64_t winners = 0;
  for (int64_t length = job.length; heats_for(length) > 1; winners += length) {
    length = heats_for(length) * (job.first + job.count);
  }
  return job.rows * winners * sizeof(Entrant);
}

void select_places(const Queue& queue, const RankJob& job, void* workspace) {
  RunHeat round{job, nullptr, job.length, heats_for(job.length), static_cast<Entrant*>(workspace)};
  launch_groups(queue, job.rows * round.heats, kWarpSize, round);
  while (round.heats > 1) {
    const int64_t length = round.heats * (job.first + job.count);
    round = {job, round.winners, length, heats_for(length), round.winners + (job.rows * length)};
    launch_groups(queue, job.rows * round.heats, kWarpSize, round);
  }
}

void list_true(const Queue& queue, const bool* mask, const int64_t* totals, int64_t size, int64_t* out, int64_t count) {
  launch_each(queue, size, ListTrue{mask, totals, out, count});
}

void sum_by_id(const Queue& queue, const IdSumJob& job) {
  launch_each(queue, job.count + 1, FindStarts{job.sorted, job.starts});
  const int64_t results = job.count * job.width;
  const int64_t rows_per_id = job.sorted.count / job.count;
  // Threads on neighbouring columns read together, which is best as long as there are enough of them.
  const bool fills_device = job.width >= kWarpSize && results >= int64_t{queue.multiprocessors} * kBlockSize;
  visit_total_type(job.dtype, [&]<class T>() {
    if (rows_per_id < kWarpSize || fills_device) return launch_each(queue, results, SumById<T>{job});
    launch_groups(queue, results, rows_per_id < 4 * kBlockSize ? kWarpSize : kBlockSize, SumById<T>{job});
  });
}

void check_all(const Queue& queue, const bool* condition, int64_t size, const void* shown, DataType shown_type,
               const CheckReport& report) {
  launch_each(queue, size, CheckAll{condition, shown, shown_type, report});
}

}  // namespace ndops::cuda
