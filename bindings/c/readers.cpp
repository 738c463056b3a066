#include "ndops/data/readers.h"

#include <cmath>

#include "bindings/c/options.h"
#include "bindings/c/training.h"
#include "data/reader_parts.h"
#include "ndops/data/csv.h"
#include "ndops/data/standardization.h"

using namespace ndops;
using namespace ndops::c;

ndops_reader::ndops_reader(ReaderPtr source) : reader(std::move(source)) {
  reader->load();
  const ArraySpec spec = reader->sample_spec();
  const std::optional<Dims> response = reader->response_shape();
  shape_ = spec.shape;
  response_shape_ = response.value_or(Dims{});
  strings_[0] = reader->class_names();
  if (const auto* const csv = dynamic_cast<const CsvReader*>(reader.get())) {
    strings_[1] = csv->feature_names();
    strings_[2] = csv->table().notes();
  }
  std::ranges::transform(strings_, texts_.begin(), texts_of);
  info = {.sample_count = reader->sample_count(),
          .dtype = static_cast<ndops_dtype>(spec.dtype),
          .rank = shape_.size(),
          .shape = shape_.data(),
          .has_responses = response ? 1 : 0,
          .response_rank = response_shape_.size(),
          .response_shape = response_shape_.data(),
          .class_count = reader->class_count(),
          .class_names = texts_[0].data(),
          .class_name_count = texts_[0].size(),
          .feature_names = texts_[1].data(),
          .feature_name_count = texts_[1].size(),
          .notes = texts_[2].data(),
          .note_count = texts_[2].size()};
}

namespace {

class FunctionReader final : public Reader {
 public:
  FunctionReader(int64_t samples, int64_t classes, bool has_responses, ndops_fetch_function fetch,
                 std::shared_ptr<Context> context)
      : samples_(samples), classes_(classes), fetch_(fetch), context_(std::move(context)) {
    require(fetch != nullptr, "'fetch' is null");
    require(samples > 0, "a reader of a function needs a sample to learn its shapes from, but the count is ", samples);
    require(classes >= 0, "the class count must not be negative, but is ", classes);
    const NDArray first = part(0, NDOPS_SOURCE_DATUM);
    spec_ = {first.dtype(), Dims(first.shape())};
    if (has_responses) response_shape_ = Dims(part(0, NDOPS_SOURCE_RESPONSE).shape());
  }

  void load() override {}
  ReaderPtr clone() const override { return std::make_shared<FunctionReader>(*this); }
  int64_t sample_count() const override { return samples_; }
  ArraySpec sample_spec() const override { return spec_; }
  int64_t class_count() const override { return classes_; }
  std::optional<Dims> response_shape() const override { return response_shape_; }

  void fetch_datum(int64_t index, DataType dtype, void* destination) const override {
    const NDArray datum = part(index, NDOPS_SOURCE_DATUM);
    require(promote(datum.dtype(), spec_.dtype) == spec_.dtype, "the datum of sample ", index, " is of ", datum.dtype(),
            ", which doesn't fit that of sample 0, of ", spec_.dtype);
    store(datum, spec_.shape, "datum", index, dtype, destination);
  }

  int64_t fetch_label(int64_t index) const override {
    if (classes_ == 0) return Reader::fetch_label(index);
    const NDArray label = part(index, NDOPS_SOURCE_LABEL);
    require(label.size() == 1, "the label of sample ", index, " must be one number, but has shape ", label.shape());
    double number = 0;
    label.as_type(kFloat64).read(&number, sizeof number);
    require(number >= 0 && number < static_cast<double>(classes_) && number == std::trunc(number),
            "the label of sample ", index, " must be a whole number from 0 to ", classes_ - 1, ", not ", number);
    return static_cast<int64_t>(number);
  }

  void fetch_response(int64_t index, DataType dtype, void* destination) const override {
    if (response_shape_) {
      store(part(index, NDOPS_SOURCE_RESPONSE), *response_shape_, "response", index, dtype, destination);
    } else {
      Reader::fetch_response(index, dtype, destination);
    }
  }

 private:
  NDArray part(int64_t index, ndops_source which) const {
    check_sample_index(index, samples_);
    const InDataCallback mark;
    ndops_list result;
    call_back([&] { return fetch_(context_->get(), index, which, &result); });
    require(result.arrays.size() == 1, "a reader's function must give one array, not ", result.arrays.size());
    return result.arrays[0];
  }

  static void store(const NDArray& array, const Dims& shape, const char* what, int64_t index, DataType dtype,
                    void* destination) {
    require(Dims(array.shape()) == shape, "the ", what, " of sample ", index, " has shape ", array.shape(),
            ", but that of sample 0 has ", IntSpan(shape));
    array.as_type(dtype).read(destination, array.size() * size_of(dtype));
  }

  int64_t samples_;
  int64_t classes_;
  ndops_fetch_function fetch_;
  std::shared_ptr<Context> context_;
  ArraySpec spec_;
  std::optional<Dims> response_shape_;
};

template <class Make>
ndops_status make_reader(ndops_reader** result, const Make& make) {
  return guarded([&] {
    ndops_reader*& out = given(result, "result");
    out = new ndops_reader(make());
  });
}

NDArray array_or_none(const ndops_array* handle, const char* name) {
  return handle != nullptr ? array_of(handle, name) : NDArray();
}

std::vector<ReaderPtr> readers_of(const ndops_reader* const* children, size_t count) {
  std::vector<ReaderPtr> readers;
  for (const ndops_reader* const child : given_items(children, count, "children"))
    readers.push_back(reader_of(child, "children"));
  return readers;
}

Standardization standardization_of(const ndops_array* mean, const ndops_array* deviation) {
  return {array_of(mean, "mean"), array_of(deviation, "deviation")};
}

}  // namespace

ndops_status ndops_reader_from_arrays(const ndops_array* data, const ndops_array* labels, const ndops_array* responses,
                                      const ndops_option* options, size_t count, ndops_reader** result) {
  return make_reader(result, [&] {
    MemoryReaderOptions chosen{array_or_none(labels, "labels"), array_or_none(responses, "responses")};
    set_fields("a reader of arrays", {{"class_count", &chosen.class_count}, {"scale", &chosen.scale}}, options, count);
    return memory_reader(array_or_none(data, "data"), chosen);
  });
}

ndops_status ndops_reader_from_array_file(const char* path, const ndops_option* options, size_t count,
                                          ndops_reader** result) {
  return make_reader(result, [&] {
    ArrayFileOptions chosen;
    set_fields("a reader of array files",
               {{"labels", &chosen.labels},
                {"responses", &chosen.responses},
                {"key", &chosen.key},
                {"label_key", &chosen.label_key},
                {"response_key", &chosen.response_key},
                {"class_count", &chosen.class_count},
                {"scale", &chosen.scale}},
               options, count);
    return array_file_reader(given_text(path, "path"), chosen);
  });
}

ndops_status ndops_reader_from_csv(const char* path, const ndops_option* options, size_t count, ndops_reader** result) {
  return make_reader(result,
                     [&] { return csv_reader(given_text(path, "path"), with_options(CsvOptions(), options, count)); });
}

ndops_status ndops_csv_options(const ndops_option** options, size_t* count) {
  return show_options<CsvOptions>(options, count);
}

ndops_status ndops_reader_from_function(int64_t sample_count, int64_t class_count, int32_t has_responses,
                                        ndops_fetch_function fetch, void* context, ndops_deleter deleter,
                                        ndops_reader** result) {
  return guarded([&] {
    ndops_reader*& out = given(result, "result");
    const auto kept = std::make_shared<Context>(context);
    out =
        new ndops_reader(std::make_shared<FunctionReader>(sample_count, class_count, has_responses != 0, fetch, kept));
    kept->take_over(deleter);
  });
}

ndops_status ndops_reader_merge_features(const ndops_reader* const* children, size_t count, const ndops_reader* labels,
                                         ndops_reader** result) {
  return make_reader(result, [&] {
    return merge_features(readers_of(children, count), labels != nullptr ? reader_of(labels, "labels") : nullptr);
  });
}

ndops_status ndops_reader_merge_samples(const ndops_reader* const* children, size_t count, ndops_reader** result) {
  return make_reader(result, [&] { return merge_samples(readers_of(children, count)); });
}

ndops_status ndops_reader_subset(const ndops_reader* reader, const int64_t* indices, size_t count,
                                 ndops_reader** result) {
  return make_reader(result, [&] {
    const IntSpan chosen = given_items(indices, count, "indices");
    return subset(reader_of(reader), {chosen.begin(), chosen.end()});
  });
}

ndops_status ndops_reader_split(const ndops_reader* reader, double validation_share, uint64_t seed,
                                ndops_reader** training, ndops_reader** validation) {
  return guarded([&] {
    ndops_reader*& first_out = given(training, "training");
    ndops_reader*& second_out = given(validation, "validation");
    const DataSplit parts = split_samples(reader_of(reader), validation_share, seed);
    auto first = std::make_unique<ndops_reader>(parts.training);
    second_out = new ndops_reader(parts.validation);
    first_out = first.release();
  });
}

void ndops_reader_release(ndops_reader* reader) { release(reader); }

ndops_status ndops_reader_describe(const ndops_reader* reader, const ndops_reader_info** info) {
  return guarded([&] { given(info, "info") = &checked(reader, "reader").info; });
}

ndops_status ndops_reader_fit_standardization(const ndops_reader* reader, const int64_t* pooled_axes, size_t count,
                                              ndops_array** mean, ndops_array** deviation) {
  return guarded([&] {
    ndops_array*& first_out = given(mean, "mean");
    ndops_array*& second_out = given(deviation, "deviation");
    const Standardization fitted =
        fit_standardization(reader_of(reader), given_dims(pooled_axes, count, "pooled_axes"));
    auto first = std::make_unique<ndops_array>([&] { return fitted.mean; });
    second_out = new ndops_array([&] { return fitted.deviation; });
    first_out = first.release();
  });
}

ndops_status ndops_reader_standardized(const ndops_reader* reader, const ndops_array* mean,
                                       const ndops_array* deviation, ndops_reader** result) {
  return make_reader(result, [&] { return standardized(reader_of(reader), standardization_of(mean, deviation)); });
}

ndops_status ndops_graph_with_standardization(const ndops_graph* graph, const ndops_array* mean,
                                              const ndops_array* deviation, const char* input, ndops_graph** result) {
  return make_graph(result, [&] {
    return with_standardization(graph_of(graph), standardization_of(mean, deviation), input != nullptr ? input : "");
  });
}
