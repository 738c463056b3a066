#pragma once

#include <numeric>

#include "ndops/data/loader.h"
#include "ndops/data/readers.h"
#include "support/support.h"

namespace ndops::test {

/// first, first + 1, ... in row-major order.
inline NDArray counting(DataType dtype, IntSpan shape, double first = 0, Order order = Order::kC) {
  std::vector<double> values(element_count(shape));
  std::iota(values.begin(), values.end(), first);
  return array_of(dtype, shape, values, order);
}

/// One slot of all samples, in order.
inline NDArray all_of(const ReaderPtr& reader, Slot slot) {
  reader->load();
  Batch batch(*reader, {.input = std::move(slot)}, reader->sample_count());
  batch.fill(*reader, axis_range(0, reader->sample_count()));
  return batch.input();
}

inline NDArray data_of(const ReaderPtr& reader, std::optional<DataType> dtype = std::nullopt) {
  return all_of(reader, {.source = Slot::Source::kDatum, .dtype = dtype});
}
inline std::vector<int64_t> labels_of(const ReaderPtr& reader) {
  return all_of(reader, {Slot::Source::kLabel}).to_vector<int64_t>();
}
inline NDArray responses_of(const ReaderPtr& reader) { return all_of(reader, {Slot::Source::kResponse}); }

inline testing::AssertionResult fails_to_load(const ReaderPtr& reader, std::initializer_list<std::string_view> parts) {
  return throws_error([&] { reader->load(); }, parts);
}

/// A reader as a user would write it. Datum i is [i], and the test chooses the rest.
class ScriptedReader final : public Reader {
 public:
  explicit ScriptedReader(int64_t count) : count_(count) {}

  void load() override { ++loads; }
  ReaderPtr clone() const override { return std::make_shared<ScriptedReader>(*this); }
  int64_t sample_count() const override { return count_; }
  ArraySpec sample_spec() const override { return {kInt64, {1}}; }
  int64_t class_count() const override { return std::ssize(names); }
  std::vector<std::string> class_names() const override { return names; }
  void fetch_datum(int64_t index, DataType dtype, void* destination) const override {
    if (on_fetch) on_fetch(index, destination);
    visit_type(dtype, [&]<class T>() { *static_cast<T*>(destination) = convert<T>(index); });
  }
  int64_t fetch_label(int64_t index) const override { return labels.at(index); }

  int loads = 0;
  std::vector<std::string> names;
  std::vector<int64_t> labels;
  std::function<void(int64_t index, const void* destination)> on_fetch;

 private:
  int64_t count_;
};

}  // namespace ndops::test
