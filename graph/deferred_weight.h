#pragma once

#include <atomic>

#include "array/fork_guard.h"
#include "graph/formats.h"

namespace ndops {

/// What an .ndg file says of one weight.
struct WeightRecord {
  std::string name;
  ShapeInfo layout;
  std::uint64_t offset;  ///< From the start of the file.
  std::uint64_t checksum;
};

/// A weight that is read and tested only when something needs its elements. Until `ensure` has passed, nothing may read
/// its array: unless the file is mapped, the array has an address but no memory.
class DeferredWeight {
 public:
  /// Gives the weight its array. A small one is read and tested at once, and a large one is deferred.
  static void attach(Program::Weight& weight, const ModelFile& file, WeightRecord record);

  DeferredWeight(ModelFile file, WeightRecord record);

  bool is_ready() const { return is_ready_.load(std::memory_order_acquire); }
  /// Throws a file Error, each time, if the file doesn't hold what it should.
  void ensure() const;
  /// The weight's elements, for a caller that needs them only briefly: `array` itself if that takes no more memory, and
  /// else a copy.
  NDArray borrow(const NDArray& array) const;

 private:
  void read_and_test(std::byte* to) const;

  ModelFile file_;
  WeightRecord record_;
  std::shared_ptr<std::byte> reserved_;  // null if the file is mapped
  mutable ForkSafeMutex mutex_;
  mutable std::atomic<bool> is_ready_{false};
};

}  // namespace ndops
