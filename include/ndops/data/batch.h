#pragma once

#include <functional>
#include <vector>

#include "ndops/data/reader.h"

namespace NDOPS_API ndops {

/// What one of a batch's three arrays holds.
struct Slot {
  enum class Source : std::uint8_t {
    kNone,
    kDatum,
    kLabel,        ///< A class's number.
    kOneHotLabel,  ///< A 1 among as many 0s as there are other classes.
    kResponse,
  };

  Source source = Source::kNone;
  /// Positions in the flattened datum or response, in the order wanted. Negative ones count from the end, and none
  /// stands for all.
  std::vector<int64_t> columns = {};
  /// Of one sample. By default the source's own, or a vector if columns are chosen.
  std::optional<Dims> shape = std::nullopt;
  /// By default the datum's own type, int64 for a label, and else float32. A value that an integer type can't hold
  /// exactly is an error.
  std::optional<DataType> dtype = std::nullopt;
  /// Marks ids that the reader stores as floats, so that they are never staged as bfloat16.
  bool holds_ids = false;
};

/// Changes one sample's input in place. `key` depends only on the seed, the epoch and the sample, so numbers drawn
/// from it are the same in every run, as are those of the random ops that it calls. It is called from several threads
/// at once.
using Transform = std::function<void(const NDArray& sample, std::uint64_t key)>;

struct BatchLayout {
  Slot input = {Slot::Source::kDatum};
  Slot decoder = {};
  Slot target = {};
  /// They apply only to a batch for training.
  std::vector<Transform> transforms = {};
};

/// Arrays for up to `capacity` samples, which are allocated once and filled again and again.
class Batch {
 public:
  /// The reader must have been loaded.
  Batch(const Reader& reader, BatchLayout layout, int64_t capacity);
  Batch(Batch&&) noexcept;
  Batch& operator=(Batch&&) noexcept;
  ~Batch();

  /// The reader may be any with the same kind of samples. If this throws, the batch has no rows.
  void fill(const Reader& reader, IntSpan sample_indices, bool is_training = false, std::uint64_t seed = 0);

  /// Views of the rows that have been filled, until the next fill. Undefined for a slot without a source.
  NDArray input() const;
  NDArray decoder() const;
  NDArray target() const;
  int64_t rows() const;
  /// The rows of the whole batch, of which this is one process's share.
  int64_t global_rows() const;
  bool is_training() const;

 private:
  friend class Loader;
  struct State;
  explicit Batch(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace ndops
