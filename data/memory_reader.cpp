#include <cmath>

#include "data/convert.h"
#include "data/reader_parts.h"
#include "data/stored_samples.h"
#include "ndops/data/readers.h"

namespace ndops {
namespace {

/// The greatest label plus 1, or else the count that was given.
int64_t checked_class_count(const StoredSamples& labels, int64_t given) {
  constexpr double kExactInDouble = 0x1p53;
  require(element_count(labels.sample_spec().shape) == 1, labels.name(), " must be one number for each sample, not ",
          labels.sample_spec().shape, "; give one-hot rows or sequences as responses");
  double greatest = 0;
  for (int64_t index = 0; index < labels.count(); ++index) {
    double label = 0;
    labels.fetch(index, kFloat64, &label);
    require(label >= 0 && label < kExactInDouble && label == std::floor(label), labels.name(),
            " must be whole numbers from 0 up, but that of sample ", index, " is ", label);
    require(given == 0 || label < static_cast<double>(given), labels.name(), " must be below the class count ", given,
            ", but that of sample ", index, " is ", label);
    greatest = std::max(greatest, label);
  }
  return given > 0 ? given : static_cast<int64_t>(greatest) + 1;
}

class StoredReader final : public LoadedReader<StoredReader> {
 public:
  explicit StoredReader(StoredSet set) : set_(std::move(set)) {
    require(std::isfinite(set_.scale), "the scale must be finite, not ", set_.scale);
    require(set_.class_count >= 0, "the class count must not be negative, but is ", set_.class_count);
    require(set_.class_count == 0 || set_.labels, "a class count of ", set_.class_count, " is given, but no labels");
    const StoredSamples* first = nullptr;
    for (const std::optional<StoredSamples>* part : {&set_.data, &set_.labels, &set_.responses}) {
      if (!part->has_value()) continue;
      if (first == nullptr) first = &**part;
      require((*part)->count() == first->count(), (*part)->name(), " have ", (*part)->count(), " samples, but ",
              first->name(), " have ", first->count());
    }
    require(first != nullptr, "a reader needs data, labels or responses");
    count_ = first->count();
    if (set_.labels) set_.class_count = checked_class_count(*set_.labels, set_.class_count);
  }

  int64_t sample_count() const override { return count_; }
  ArraySpec sample_spec() const override {
    if (!set_.data) return {kFloat32, {0}};
    const ArraySpec& stored = set_.data->sample_spec();
    return {set_.scale == 1 ? stored.dtype : computed_type(stored.dtype), stored.shape};
  }
  int64_t class_count() const override { return set_.class_count; }
  std::optional<Dims> response_shape() const override {
    return set_.responses ? std::optional(set_.responses->sample_spec().shape) : std::nullopt;
  }

  void fetch_datum(int64_t index, DataType dtype, void* destination) const override {
    check_sample_index(index, count_);
    if (set_.data) set_.data->fetch(index, dtype, destination, set_.scale);
  }
  int64_t fetch_label(int64_t index) const override {
    if (!set_.labels) return Reader::fetch_label(index);
    check_sample_index(index, count_);
    int64_t label = 0;
    set_.labels->fetch(index, kInt64, &label);
    return label;
  }
  void fetch_response(int64_t index, DataType dtype, void* destination) const override {
    if (!set_.responses) return Reader::fetch_response(index, dtype, destination);
    check_sample_index(index, count_);
    set_.responses->fetch(index, dtype, destination);
  }

 private:
  StoredSet set_;
  int64_t count_ = 0;
};

}  // namespace

ReaderPtr stored_reader(StoredSet set) { return std::make_shared<StoredReader>(std::move(set)); }

ReaderPtr memory_reader(const NDArray& data, const MemoryReaderOptions& options) {
  return deferred_reader([data, options] {
    const auto stored = [](const char* name, const NDArray& array) {
      return array.defined() ? std::optional(StoredSamples(name, array)) : std::nullopt;
    };
    return stored_reader({stored("the data", data), stored("the labels", options.labels),
                          stored("the responses", options.responses), options.class_count, options.scale});
  });
}

}  // namespace ndops
