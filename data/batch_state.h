#pragma once

#include <array>

#include "array/upload_channel.h"
#include "data/slot_filler.h"

namespace ndops {

/// A batch goes round from `take_back` through `fill` to `hand_out`. Any thread may fill it; the other two are for the
/// thread that computes with it.
struct Batch::State {
  struct Part {
    SlotFiller filler;
    /// What `fill` writes. For an accelerator it is pinned, and goes on to `on_device`.
    NDArray on_host = {};
    NDArray on_device = {};
    std::byte* device_memory = nullptr;
    int64_t row_bytes = 0;
  };

  State(const Reader& reader, BatchLayout layout, int64_t most_rows, Device target, bool bfloat16_inputs);

  void fill(const Reader& reader, IntSpan sample_indices, bool for_training, std::uint64_t seed);
  void hand_out();
  void take_back();
  NDArray filled_rows(std::size_t slot) const;

  void fill_input(const Reader& reader, IntSpan sample_indices, std::uint64_t seed, std::byte* row);

  /// The input, the decoder's input and the target.
  std::array<std::optional<Part>, 3> parts;
  std::vector<Transform> transforms;
  /// One input on its way through the transforms, or to bfloat16. A transform that takes its memory makes only this
  /// array volatile.
  NDArray sample;
  int64_t capacity;
  Device device;
  int64_t rows = 0;
  int64_t global_rows = 0;
  bool is_training = false;
  /// Last, so that it waits for its uploads before their memory goes.
  std::unique_ptr<UploadChannel> channel;
};

}  // namespace ndops
