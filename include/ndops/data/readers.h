#pragma once

// Readers of arrays, and readers made of other readers. Making one reads nothing: `load` does, and throws if something
// is wrong.

#include <filesystem>
#include <vector>

#include "ndops/data/reader.h"

namespace NDOPS_API ndops {

struct MemoryReaderOptions {
  /// A whole number from 0 up for each sample, of any type.
  NDArray labels = {};
  NDArray responses = {};
  /// By default the greatest label plus 1.
  int64_t class_count = 0;
  /// Multiplies each datum, which becomes float32 unless it is float64.
  double scale = 1;
};

/// Sample i is `data[i]`. The arrays are shared, not copied, and must not change from then on. Without data, each datum
/// is empty, which suits the label reader of `merge_features`.
ReaderPtr memory_reader(const NDArray& data, const MemoryReaderOptions& options = {});

struct ArrayFileOptions {
  /// Files of any of the formats.
  std::filesystem::path labels = {};
  std::filesystem::path responses = {};
  /// Names of arrays in .npz files, which may be left out where a file has just one. A label or response key without a
  /// file of its own refers to the data's file.
  std::string key = {};
  std::string label_key = {};
  std::string response_key = {};
  /// As in MemoryReaderOptions.
  int64_t class_count = 0;
  double scale = 1;
};

/// The same from .npy, .npz and IDX files (plain or gzip), which it tells apart by their contents. The path may be
/// empty, for no data. .npy and plain IDX files are mapped, and so must be replaced by renaming, never by writing into
/// them.
ReaderPtr array_file_reader(const std::filesystem::path& path, const ArrayFileOptions& options = {});

/// Datum i is a vector: each child's datum i, flattened, in order. Labels and responses are those of `labels` alone.
ReaderPtr merge_features(std::vector<ReaderPtr> children, ReaderPtr labels = nullptr);

/// The children's samples end to end. Classes that have names are matched by name.
ReaderPtr merge_samples(std::vector<ReaderPtr> children);

/// The samples with those indices, in that order. An index may come more than once.
ReaderPtr subset(ReaderPtr reader, std::vector<int64_t> indices);

struct DataSplit {
  ReaderPtr training;
  ReaderPtr validation;
};

/// Loads the reader and deals out its samples, by the seed and their number alone. Each part keeps their order. The
/// share is at least 0, which leaves `validation` empty, and below 1; above 0, each part gets at least one sample.
DataSplit split_samples(const ReaderPtr& reader, double validation_share, std::uint64_t seed = 0);

}  // namespace ndops
