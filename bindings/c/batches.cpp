// Layouts, batches and loaders.

#include "bindings/c/options.h"
#include "bindings/c/training.h"

using namespace ndops;
using namespace ndops::c;

static_assert(static_cast<int>(Slot::Source::kDatum) == NDOPS_SOURCE_DATUM &&
              static_cast<int>(Slot::Source::kLabel) == NDOPS_SOURCE_LABEL &&
              static_cast<int>(Slot::Source::kOneHotLabel) == NDOPS_SOURCE_ONE_HOT_LABEL &&
              static_cast<int>(Slot::Source::kResponse) == NDOPS_SOURCE_RESPONSE);

struct ndops_loader : Handle<Tag::kLoader> {  // NOLINT(readability-identifier-naming)
  ndops_loader(ReaderPtr reader, BatchLayout layout, const LoaderOptions& options, bool copies_batches)
      : loader(std::move(reader), std::move(layout), options), copies(copies_batches) {}

  Loader loader;
  bool copies;
  Turn::Flag is_in_use;
};

namespace {

Slot slot_of(const ndops_slot& source) {
  require(source.source >= NDOPS_SOURCE_NONE && source.source <= NDOPS_SOURCE_RESPONSE, source.source,
          " is not a slot's source");
  const IntSpan columns = given_items(source.columns, source.column_count, "columns");
  Slot slot{.source = static_cast<Slot::Source>(source.source),
            .columns = {columns.begin(), columns.end()},
            .holds_ids = source.holds_ids != 0};
  if (source.has_shape != 0) slot.shape = Dims(given_dims(source.shape, source.rank, "shape"));
  if (source.dtype != 0) slot.dtype = data_type_from_code(source.dtype);
  return slot;
}

BatchLayout layout_for(const Reader& reader, const ndops_layout* handle) {
  BatchLayout layout = layout_of(handle);
  if (handle != nullptr && handle->has_chosen_target) return layout;
  if (reader.response_shape()) layout.target.source = Slot::Source::kResponse;
  if (reader.class_count() > 0) layout.target.source = Slot::Source::kLabel;
  return layout;
}

ndops_list* list_of(const Batch& batch, bool copies) {
  auto list = std::make_unique<ndops_list>();
  const std::pair<const char*, NDArray> slots[] = {
      {"input", batch.input()}, {"decoder", batch.decoder()}, {"target", batch.target()}};
  for (const auto& [name, array] : slots) {
    if (array.defined()) list->append(name, copies ? array.dup() : array);
  }
  return list.release();
}

Turn turn_at(ndops_loader* loader) {
  Turn::Flag& is_in_use = checked(loader, "loader").is_in_use;
  require(!InDataCallback::now(), "a transform or a reader's function can't use a loader, which may be waiting for it");
  return {is_in_use, "loader"};
}

}  // namespace

ndops_status ndops_layout_create(ndops_layout** result) {
  return guarded([&] {
    ndops_layout*& out = given(result, "result");
    out = new ndops_layout;
  });
}

ndops_status ndops_layout_set_slot(ndops_layout* layout, const char* name, const ndops_slot* slot) {
  return guarded([&] {
    BatchLayout& slots = checked(layout, "layout").layout;
    const std::string_view which = given_text(name, "name");
    if (which != "input" && which != "decoder" && which != "target")
      fail_with(ErrorCode::kNotFound, "a batch has no slot '", which, "'; it has input, decoder and target");
    Slot& not_input = which == "decoder" ? slots.decoder : slots.target;
    (which == "input" ? slots.input : not_input) = slot_of(given(slot, "slot"));
    layout->has_chosen_target |= which == "target";
  });
}

ndops_status ndops_layout_add_transform(ndops_layout* layout, ndops_transform transform, void* context,
                                        ndops_deleter deleter) {
  return guarded([&] {
    std::vector<Transform>& transforms = checked(layout, "layout").layout.transforms;
    require(transform != nullptr, "'transform' is null");
    const auto kept = std::make_shared<Context>(context);
    transforms.emplace_back([transform, kept](const NDArray& sample, std::uint64_t key) {
      const InDataCallback mark;
      const ndops_array handle([&] { return sample; });
      call_back([&] { return transform(kept->get(), &handle, key); });
    });
    kept->take_over(deleter);
  });
}

void ndops_layout_release(ndops_layout* layout) { release(layout); }

ndops_status ndops_reader_batch(const ndops_reader* reader, const ndops_layout* layout, const int64_t* indices,
                                size_t count, int32_t is_training, uint64_t seed, ndops_list** batch) {
  return guarded([&] {
    ndops_list*& out = given(batch, "batch");
    const Reader& source = *reader_of(reader);
    const IntSpan samples = given_items(indices, count, "indices");
    Batch filled(source, layout_for(source, layout), std::ssize(samples));
    filled.fill(source, samples, is_training != 0, seed);
    out = list_of(filled, false);
  });
}

ndops_status ndops_loader_create(const ndops_reader* reader, const ndops_layout* layout, const ndops_option* options,
                                 size_t count, ndops_loader** result) {
  return guarded([&] {
    ndops_loader*& out = given(result, "result");
    const ReaderPtr& source = reader_of(reader);
    LoaderOptions chosen;
    bool copies = true;
    set_fields("a loader",
               {{"batch_size", &chosen.batch_size},
                {"shuffle", &chosen.shuffle},
                {"seed", &chosen.seed},
                {"last_batch", &chosen.last_batch},
                {"is_training", &chosen.is_training},
                {"threads", &chosen.threads},
                {"device", &chosen.device},
                {"bfloat16_inputs", &chosen.bfloat16_inputs},
                {"rank", &chosen.rank},
                {"processes", &chosen.processes},
                {"copy", &copies}},
               options, count);
    out = new ndops_loader(source, layout_for(*source, layout), chosen, copies);
  });
}

ndops_status ndops_loader_batches_per_epoch(const ndops_loader* loader, int64_t* count) {
  return guarded([&] { given(count, "count") = checked(loader, "loader").loader.batches_per_epoch(); });
}

ndops_status ndops_loader_start(ndops_loader* loader, int64_t epoch, int64_t first_batch) {
  return guarded([&] {
    const Turn turn = turn_at(loader);
    loader->loader.start(epoch, first_batch);
  });
}

ndops_status ndops_loader_next(ndops_loader* loader, ndops_list** batch, int64_t* global_rows) {
  return guarded([&] {
    ndops_list*& out = given(batch, "batch");
    int64_t& rows = given(global_rows, "global_rows");
    const Turn turn = turn_at(loader);
    const Batch* const next = loader->loader.next();
    out = next != nullptr ? list_of(*next, loader->copies) : nullptr;
    rows = next != nullptr ? next->global_rows() : 0;
  });
}

ndops_status ndops_loader_seconds_waited(ndops_loader* loader, double* seconds) {
  return guarded([&] {
    const Turn turn = turn_at(loader);
    given(seconds, "seconds") = loader->loader.seconds_waited();
  });
}

void ndops_loader_release(ndops_loader* loader) {
  if (!InDataCallback::now()) {
    release(loader);
    return;
  }
  // A garbage collector may come here on one of the loader's own threads, which can't wait for itself.
  guarded([&] { std::thread([loader] { release(loader); }).detach(); });
}
