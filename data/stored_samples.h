#pragma once

#include "ndops/data/reader.h"

namespace ndops {

/// An array in host memory whose first axis counts samples. Unlike an NDArray it may be as a file has it: unaligned, in
/// the other byte order, and with any byte for `true`.
class StoredSamples {
 public:
  /// The owner keeps the memory alive. Messages call the array `name`.
  StoredSamples(std::string name, const ShapeInfo& layout, const void* first, bool is_swapped,
                std::shared_ptr<const void> owner);
  StoredSamples(std::string name, const NDArray& array);

  const std::string& name() const { return name_; }
  int64_t count() const { return count_; }
  const ArraySpec& sample_spec() const { return spec_; }

  /// With a scale other than 1, the values are those of the `computed_type`. The index must be in range.
  void fetch(int64_t index, DataType dtype, void* destination, double scale = 1) const;

 private:
  void gather(const std::byte* sample, int64_t first, int64_t length, std::byte* tile) const;

  std::string name_;
  std::shared_ptr<const void> owner_;
  const std::byte* first_;
  bool is_swapped_;
  int64_t count_ = 0;
  ArraySpec spec_;
  int64_t size_ = 0;
  int64_t sample_stride_ = 0;  // in bytes, as are the strides
  /// A sample's axes, with those merged that can be. There is at least one.
  Dims extents_;
  Dims strides_;
  /// Whether a sample can be read as an array of its type.
  bool is_plain_ = false;
};

struct StoredSet {
  std::optional<StoredSamples> data;
  std::optional<StoredSamples> labels;
  std::optional<StoredSamples> responses;
  int64_t class_count = 0;
  double scale = 1;
};

/// Checks the counts and the labels.
ReaderPtr stored_reader(StoredSet set);

}  // namespace ndops
