#pragma once

#include "ndops/data/batch.h"

namespace NDOPS_API ndops {

/// What becomes of the samples that don't fill a last batch.
enum class LastBatch : std::uint8_t { kKeep, kDrop, kRefuse };

struct LoaderOptions {
  /// Over all processes.
  int64_t batch_size = 32;
  /// The order then depends only on the seed, the epoch and the number of samples.
  bool shuffle = false;
  std::uint64_t seed = 0;
  LastBatch last_batch = LastBatch::kKeep;
  bool is_training = false;
  /// The threads that fill batches ahead. With none, `next` fills them.
  int threads = 1;
  /// Where the batches' arrays are. For an accelerator, they are staged in pinned memory and uploaded ahead.
  Device device = {};
  /// Stages a float32 input slot as bfloat16, unless it `holds_ids` or is read from integers of over 8 bits. The
  /// decoder and target slots stay as they are.
  bool bfloat16_inputs = false;
  /// This process takes positions rank, rank + processes, ... of each batch, which may be none.
  int rank = 0;
  int processes = 1;
};

/// Goes through a reader in batches. One thread at a time may use it.
class Loader {
 public:
  /// It starts at epoch 0.
  Loader(ReaderPtr reader, BatchLayout layout, const LoaderOptions& options);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  int64_t batches_per_epoch() const;
  /// Goes to a batch of an epoch, from anywhere.
  void start(int64_t epoch, int64_t first_batch = 0);
  /// Null at the end of the epoch. The batch is valid until the next call. What a reader or a transform threw while
  /// filling it is thrown here, and the next call goes on with the batch after it.
  const Batch* next();
  /// How long `next` has blocked, in all.
  double seconds_waited() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ndops
