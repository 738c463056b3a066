#pragma once

#include <memory>
#include <vector>

#include "ndops/array/ndarray.h"

namespace ndops {

class Job;

/// Sums a fixed list of float32 and float64 arrays over a job's processes, several at a time, while more of them are
/// being computed. It must outlive the plans that use it.
class BucketSums {
 public:
  struct Bucket;

  /// `order` has the positions of the specs, those of the arrays that are ready soonest first. All processes must give
  /// the same.
  BucketSums(Job& job, Device device, std::vector<ArraySpec> specs, std::span<const std::size_t> order,
             int64_t bucket_bytes);
  ~BucketSums();

  /// It calls stateful ops, which a plan runs as soon as they can be, and in the order of the calls.
  Arrays of(ArraySpan arrays) const;

 private:
  std::vector<ArraySpec> specs_;
  std::vector<std::unique_ptr<Bucket>> buckets_;
};

}  // namespace ndops
