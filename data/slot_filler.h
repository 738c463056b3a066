#pragma once

#include "ndops/data/batch.h"

namespace ndops {

/// Writes one sample's part of a slot. It has room of its own to work in, so one thread at a time may use it.
class SlotFiller {
 public:
  /// Checks the slot against the reader. Messages call it `name`.
  SlotFiller(const Reader& reader, const Slot& slot, const char* name);

  /// Of one sample.
  const ArraySpec& spec() const { return spec_; }
  /// Whether the values are measurements, which may be rounded, and not ids.
  bool may_be_rounded() const { return may_be_rounded_; }
  /// Throws unless the reader's samples are of the kind that this was made for.
  void check_reader(const Reader& reader) const;
  void fill(const Reader& reader, int64_t index, std::byte* row);

 private:
  /// Neighbouring columns, which are copied as one block.
  struct Run {
    int64_t first;
    int64_t length;
  };

  ArraySpec source_spec(const Reader& reader) const;
  void choose_columns(const std::vector<int64_t>& columns);
  void fetch(const Reader& reader, int64_t index, std::byte* destination) const;
  void check_exact(int64_t index, const Run& run, const std::byte* converted) const;

  const char* name_;
  Slot::Source source_;
  ArraySpec source_spec_;
  ArraySpec spec_;
  bool may_be_rounded_;
  /// The slot's type, unless that is an integer type which may not hold the values.
  DataType fetched_type_;
  std::vector<Run> runs_;
  /// Undefined if the reader writes straight into the batch.
  NDArray whole_sample_;
  std::byte* whole_sample_memory_ = nullptr;
};

}  // namespace ndops
