#pragma once

#include <bit>

#include "cuda/backend.h"
#include "cuda/kernels/jobs.h"
#include "ndops/ops/kernel.h"

namespace ndops::cuda {

/// The memory for sorting keys with a value each. Fill `keys()` and `values()`, then call `sort`.
class PairSorter {
 public:
  PairSorter(int64_t count, Device device)
      : count_(count),
        device_(device),
        key_memory_(Scratch::of<std::uint64_t>(checked_multiply(2, count), device)),
        value_memory_(Scratch::of<int64_t>(2 * count, device)),
        values_(value_memory_.as<int64_t>()),
        other_values_(values_ + count) {}

  std::uint64_t* keys() const { return key_memory_.as<std::uint64_t>(); }
  /// After a sort these are the sorted values, ready for another with new keys.
  int64_t* values() const { return values_; }

  /// Stable, by the keys' low bits.
  SortJob sort(int key_bits) {
    const SortJob job{keys(), values_, keys() + count_, other_values_, count_, key_bits};
    std::swap(values_, other_values_);
    if (count_ == 0) return job;
    const Queue& queue = queue_of(device_);
    const std::size_t bytes = sort_pairs(queue, job, nullptr, 0);
    const Scratch workspace(bytes, device_);
    sort_pairs(queue, job, workspace.as<void>(), bytes);
    return job;
  }

 private:
  int64_t count_;
  Device device_;
  Scratch key_memory_;
  Scratch value_memory_;
  int64_t* values_;
  int64_t* other_values_;
};

/// The bits that keys up to `largest` take.
inline int bits_for(int64_t largest) { return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(largest))); }

}  // namespace ndops::cuda
