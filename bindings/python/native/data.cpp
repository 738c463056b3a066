// Readers, batches and loaders.
#include "data.h"

#include <tuple>

#include "graph.h"

namespace ndops_python {
namespace {

template <class Call>
Reader reader_from(const Call& call) {
  ndops_reader* reader = nullptr;
  check(without_gil([&] { return call(&reader); }));
  return {decltype(Reader::handle)(reader)};
}

Reader of_arrays(nb::handle data, nb::handle labels, nb::handle responses, nb::handle options) {
  const Handles arrays(nb::make_tuple(data, labels, responses), true);
  const Options chosen(options);
  return reader_from([&](ndops_reader** result) {
    return ndops_reader_from_arrays(arrays.data()[0], arrays.data()[1], arrays.data()[2], chosen.data(), chosen.size(),
                                    result);
  });
}

template <auto Open>
Reader of_file(nb::handle path, nb::handle options) {
  const std::string file = to_path(path);
  const Options chosen(options);
  return reader_from([&](ndops_reader** result) { return Open(file.c_str(), chosen.data(), chosen.size(), result); });
}

ndops_status fetch_part(void* hook, int64_t index, ndops_source part, ndops_list* result) {
  return run_hook([&] { append_all(result, call_hook(object_of(hook), nb::int_(index), nb::int_(part))); });
}

Reader of_function(nb::handle sample_count, nb::handle class_count, bool has_responses, nb::handle fetch) {
  const int64_t samples = to_integer(sample_count, "the sample count");
  const int64_t classes = to_integer(class_count, "the class count");
  Hook hook = hook_of(fetch);
  Reader reader = reader_from([&](ndops_reader** result) {
    return ndops_reader_from_function(samples, classes, has_responses ? 1 : 0, fetch_part, hook.get(), end_loan,
                                      result);
  });
  std::ignore = hook.release();
  return reader;
}

std::vector<const ndops_reader*> handles_of(const nb::tuple& readers) {
  std::vector<const ndops_reader*> handles;
  for (const nb::handle reader : readers) handles.push_back(nb::cast<const Reader&>(reader).handle.get());
  return handles;
}

Reader merge_features(const nb::tuple& children, const Reader* labels) {
  const std::vector<const ndops_reader*> handles = handles_of(children);
  return reader_from([&](ndops_reader** result) {
    return ndops_reader_merge_features(handles.data(), handles.size(), handle_of(labels), result);
  });
}

Reader merge_samples(const nb::tuple& children) {
  const std::vector<const ndops_reader*> handles = handles_of(children);
  return reader_from(
      [&](ndops_reader** result) { return ndops_reader_merge_samples(handles.data(), handles.size(), result); });
}

nb::tuple describe(const Reader& reader) {
  const ndops_reader_info* info = nullptr;
  check(ndops_reader_describe(reader.handle.get(), &info));
  nb::object response_shape = nb::none();
  if (info->has_responses != 0) response_shape = python_shape(info->response_shape, info->response_rank);
  return nb::make_tuple(info->sample_count, dtype_name(info->dtype), python_shape(info->shape, info->rank),
                        response_shape, info->class_count, python_texts({info->class_names, info->class_name_count}),
                        python_texts({info->feature_names, info->feature_name_count}),
                        python_texts({info->notes, info->note_count}));
}

Reader subset(const Reader& reader, nb::handle indices) {
  const std::vector<int64_t> chosen = to_integers(indices, "a sample's index");
  return reader_from([&](ndops_reader** result) {
    return ndops_reader_subset(reader.handle.get(), chosen.data(), chosen.size(), result);
  });
}

nb::tuple split(const Reader& reader, nb::handle share, nb::handle seed) {
  const double validation_share = to_real(share, "the validation share");
  const uint64_t key = to_seed(seed);
  ndops_reader* second = nullptr;
  Reader training = reader_from([&](ndops_reader** first) {
    return ndops_reader_split(reader.handle.get(), validation_share, key, first, &second);
  });
  return nb::make_tuple(std::move(training), Reader{decltype(Reader::handle)(second)});
}

nb::tuple fit_standardization(const Reader& reader, nb::handle pooled_axes) {
  const std::vector<int64_t> axes = to_integers(pooled_axes, "an axis");
  ndops_array* deviation = nullptr;
  const Array mean = result_of(false, [&](ndops_array** result) {
    return ndops_reader_fit_standardization(reader.handle.get(), axes.data(), axes.size(), result, &deviation);
  });
  return nb::make_tuple(mean, Array::adopt(deviation));
}

Reader standardized(const Reader& reader, const Array& mean, const Array& deviation) {
  return reader_from([&](ndops_reader** result) {
    return ndops_reader_standardized(reader.handle.get(), mean.get(), deviation.get(), result);
  });
}

nb::object with_standardization(nb::handle graph, const Array& mean, const Array& deviation, nb::handle input) {
  const ndops_graph* const model = graph_of(graph);
  const char* const name = input.is_none() ? nullptr : to_text(input, "the input");
  ndops_graph* result = nullptr;
  check(
      without_gil([&] { return ndops_graph_with_standardization(model, mean.get(), deviation.get(), name, &result); }));
  return python_graph(result);
}

nb::dict batch(const Reader& reader, const nb::tuple& layout, nb::handle indices, bool is_training, nb::handle seed) {
  const Layout slots = to_layout(layout);
  const std::vector<int64_t> chosen = to_integers(indices, "a sample's index");
  const uint64_t key = to_seed(seed);
  const List arrays = list_from(false, [&](ndops_list** result) {
    return ndops_reader_batch(reader.handle.get(), slots.get(), chosen.data(), chosen.size(), is_training ? 1 : 0, key,
                              result);
  });
  return python_dict(arrays.get());
}

ndops_status transform_sample(void* hook, const ndops_array* sample, uint64_t key) {
  return run_hook([&] {
    const Array array = result_of(true, [&](ndops_array** result) { return ndops_array_share(sample, result); });
    call_hook(object_of(hook), array, nb::int_(key));
  });
}

/// The loader's threads may be waiting for the GIL.
void release_loader(ndops_loader* loader) {
  without_gil([&] {
    ndops_loader_release(loader);
    return NDOPS_OK;
  });
}

class Loader {
 public:
  Loader(const Reader& reader, const nb::tuple& layout, nb::handle options) {
    const Layout slots = to_layout(layout);
    const Options chosen(options);
    ndops_loader* loader = nullptr;
    check(without_gil(
        [&] { return ndops_loader_create(reader.handle.get(), slots.get(), chosen.data(), chosen.size(), &loader); }));
    loader_.reset(loader);
  }

  int64_t batches_per_epoch() const {
    int64_t count = 0;
    check(ndops_loader_batches_per_epoch(loader_.get(), &count));
    return count;
  }

  void start(nb::handle epoch, nb::handle first_batch) const {
    const int64_t number = to_integer(epoch, "the epoch");
    const int64_t first = to_integer(first_batch, "the first batch");
    check(without_gil([&] { return ndops_loader_start(loader_.get(), number, first); }));
  }

  nb::object next() const {
    int64_t global_rows = 0;
    const List arrays =
        list_from(false, [&](ndops_list** result) { return ndops_loader_next(loader_.get(), result, &global_rows); });
    if (arrays == nullptr) return nb::none();
    return nb::make_tuple(python_dict(arrays.get()), global_rows);
  }

  double seconds_waited() const {
    double seconds = 0;
    check(ndops_loader_seconds_waited(loader_.get(), &seconds));
    return seconds;
  }

 private:
  Owned<ndops_loader, release_loader> loader_;
};

}  // namespace

Layout to_layout(const nb::tuple& layout) {
  ndops_layout* made = nullptr;
  check(ndops_layout_create(&made));
  Layout result(made);
  for (const nb::handle item : items_of(layout[0])) {
    const auto fields = nb::cast<nb::tuple>(item);
    const std::vector<int64_t> columns = to_integers(fields[2], "a column");
    const std::vector<int64_t> shape = to_integers(fields[3], "an extent");
    const ndops_slot slot{.source = nb::cast<ndops_source>(fields[1]),
                          .dtype = fields[4].is_none() ? 0 : to_dtype(fields[4]),
                          .columns = columns.data(),
                          .column_count = columns.size(),
                          .shape = shape.data(),
                          .rank = shape.size(),
                          .has_shape = fields[3].is_none() ? 0 : 1,
                          .holds_ids = nb::cast<bool>(fields[5]) ? 1 : 0};
    check(ndops_layout_set_slot(made, to_text(fields[0], "a slot's name"), &slot));
  }
  for (const nb::handle transform : items_of(layout[1])) {
    Hook hook = hook_of(transform);
    check(ndops_layout_add_transform(made, transform_sample, hook.get(), end_loan));
    std::ignore = hook.release();
  }
  return result;
}

void define_data(nb::module_& module) {
  using nb::arg;
  nb::class_<Reader>(module, "Reader", nb::is_final())
      .def("describe", describe)
      .def("subset", subset, arg("indices"))
      .def("split", split, arg("share").none(), arg("seed").none())
      .def("fit_standardization", fit_standardization, arg("pooled_axes").none())
      .def("standardized", standardized, arg("mean"), arg("deviation"))
      .def("batch", batch, arg("layout"), arg("indices"), arg("is_training"), arg("seed").none());
  nb::class_<Loader>(module, "Loader", nb::is_final())
      .def(nb::init<const Reader&, const nb::tuple&, nb::handle>(), arg("reader"), arg("layout"), arg("options"))
      .def("batches_per_epoch", &Loader::batches_per_epoch)
      .def("start", &Loader::start, arg("epoch").none(), arg("first_batch").none())
      .def("next", &Loader::next)
      .def("seconds_waited", &Loader::seconds_waited);
  module.def("memory_reader", of_arrays, arg("data").none(), arg("labels").none(), arg("responses").none(),
             arg("options"));
  module.def("array_file_reader", of_file<ndops_reader_from_array_file>, arg("path"), arg("options"));
  module.def("csv_reader", of_file<ndops_reader_from_csv>, arg("path"), arg("options"));
  module.def("csv_options", [] { return described_options(ndops_csv_options); });
  module.def("function_reader", of_function, arg("sample_count").none(), arg("class_count").none(),
             arg("has_responses"), arg("fetch"));
  module.def("merge_features", merge_features, arg("children"), arg("labels").none());
  module.def("merge_samples", merge_samples, arg("children"));
  module.def("with_standardization", with_standardization, arg("graph"), arg("mean"), arg("deviation"),
             arg("input").none());
}

}  // namespace ndops_python
