// Readers, batches and loaders.

#include <tuple>

#include "hooks.h"

using namespace ndops::jni;

namespace {

jlong open_file(JNIEnv* env, jbyteArray path, jlongArray words, decltype(&ndops_reader_from_csv) open) noexcept {
  return new_handle<ndops_reader>(env, [&](ndops_reader** out) {
    Packet packet(env, words);
    const std::vector<ndops_option> options = options_in(packet);
    return open(bytes_of(env, path).c_str(), options.data(), options.size(), out);
  });
}

std::vector<const ndops_reader*> readers_in(Packet& packet) {
  std::vector<const ndops_reader*> readers;
  for (const int64_t handle : packet.longs()) readers.push_back(reader_of(handle));
  return readers;
}

ndops_status fetch_part(void* hook, int64_t index, ndops_source part, ndops_list* result) {
  return call_hook(hook, [&](Reply& reply) { reply.word(index).word(part).word(handle_of(result)); });
}

/// The whole of a function that returns two new handles.
template <class T, class Make>
jlongArray new_pair(JNIEnv* env, void (*release)(T*), const Make& make) noexcept {
  return guarded(env, [&] {
    T* first = nullptr;
    T* second = nullptr;
    check(make(&first, &second));
    try {
      return to_java(env, std::array{handle_of(first), handle_of(second)});
    } catch (...) {
      release(first);
      release(second);
      throw;
    }
  });
}

}  // namespace

NDOPS_JNI(jlong, readArrays, jlongArray words) {
  return new_handle<ndops_reader>(env, [&](ndops_reader** out) {
    Packet packet(env, words);
    const auto arrays = packet.arrays();
    const std::vector<ndops_option> options = options_in(packet);
    return ndops_reader_from_arrays(arrays[0], arrays[1], arrays[2], options.data(), options.size(), out);
  });
}

NDOPS_JNI(jlong, readArrayFile, jbyteArray path, jlongArray words) {
  return open_file(env, path, words, ndops_reader_from_array_file);
}

NDOPS_JNI(jlong, readCsv, jbyteArray path, jlongArray words) {
  return open_file(env, path, words, ndops_reader_from_csv);
}
NDOPS_JNI(jlongArray, csvOptions) { return send_options(env, ndops_csv_options); }

NDOPS_JNI(jlong, readSource, jlong samples, jlong classes, jboolean has_responses, jobject fetch) {
  return new_handle<ndops_reader>(env, [&](ndops_reader** out) {
    Hook hook = std::make_unique<Reference>(env, fetch);
    check(ndops_reader_from_function(samples, classes, has_responses, fetch_part, hook.get(), Reference::let_go, out));
    std::ignore = hook.release();
    return NDOPS_OK;
  });
}

NDOPS_JNI(jlong, mergeFeatures, jlongArray words) {
  return new_handle<ndops_reader>(env, [&](ndops_reader** out) {
    Packet packet(env, words);
    const std::vector<const ndops_reader*> children = readers_in(packet);
    return ndops_reader_merge_features(children.data(), children.size(), reader_of(packet.word()), out);
  });
}

NDOPS_JNI(jlong, mergeSamples, jlongArray words) {
  return new_handle<ndops_reader>(env, [&](ndops_reader** out) {
    Packet packet(env, words);
    const std::vector<const ndops_reader*> children = readers_in(packet);
    return ndops_reader_merge_samples(children.data(), children.size(), out);
  });
}

NDOPS_JNI(jlong, subset, jlong reader, jlongArray indices) {
  return new_handle<ndops_reader>(env, [&](ndops_reader** out) {
    const std::vector<int64_t> chosen = longs_of(env, indices);
    return ndops_reader_subset(reader_of(reader), chosen.data(), chosen.size(), out);
  });
}

NDOPS_JNI(jlongArray, split, jlong reader, jdouble share, jlong seed) {
  return new_pair(env, ndops_reader_release, [&](ndops_reader** training, ndops_reader** validation) {
    return ndops_reader_split(reader_of(reader), share, seed, training, validation);
  });
}

NDOPS_JNI(void, releaseReader, jlong reader) { ndops_reader_release(pointer<ndops_reader>(reader)); }

NDOPS_JNI(jlongArray, describeReader, jlong reader) {
  return guarded(env, [&] {
    const ndops_reader_info* info = nullptr;
    check(ndops_reader_describe(reader_of(reader), &info));
    Reply reply;
    reply.word(info->sample_count).word(info->dtype).longs(info->shape, info->rank).word(info->has_responses);
    reply.longs(info->response_shape, info->response_rank).word(info->class_count);
    reply.texts(info->class_names, info->class_name_count).texts(info->feature_names, info->feature_name_count);
    return reply.texts(info->notes, info->note_count).send(env);
  });
}

NDOPS_JNI(jlongArray, fitStandardization, jlong reader, jlongArray pooled_axes) {
  return new_pair(env, ndops_array_release, [&](ndops_array** mean, ndops_array** deviation) {
    require_stack_room();
    const std::vector<int64_t> axes = longs_of(env, pooled_axes);
    return ndops_reader_fit_standardization(reader_of(reader), axes.data(), axes.size(), mean, deviation);
  });
}

NDOPS_JNI(jlong, standardized, jlong reader, jlongArray words) {
  return new_handle<ndops_reader>(env, [&](ndops_reader** out) {
    Packet packet(env, words);
    const auto arrays = packet.arrays();
    return ndops_reader_standardized(reader_of(reader), arrays[0], arrays[1], out);
  });
}

NDOPS_JNI(jlong, withStandardization, jlong graph, jlongArray words) {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) {
    Packet packet(env, words);
    const auto arrays = packet.arrays();
    return ndops_graph_with_standardization(pointer<const ndops_graph>(graph), arrays[0], arrays[1], packet.text(),
                                            out);
  });
}

NDOPS_JNI(jlongArray, batch, jlong reader, jlongArray words, jobjectArray transforms, jboolean is_training,
          jlong seed) {
  return guarded(env, [&] {
    Packet packet(env, words);
    const Layout layout = layout_in(env, packet, transforms);
    const std::span<const int64_t> indices = packet.longs();
    const Owned<ndops_list> batch = owned<ndops_list>([&](ndops_list** out) {
      return ndops_reader_batch(reader_of(reader), layout.get(), indices.data(), indices.size(), is_training, seed,
                                out);
    });
    return Reply().count(indices.size()).named(batch.get()).send(env);
  });
}

NDOPS_JNI(jlong, createLoader, jlong reader, jlongArray words, jobjectArray transforms) {
  return new_handle<ndops_loader>(env, [&](ndops_loader** out) {
    Packet packet(env, words);
    const Layout layout = layout_in(env, packet, transforms);
    const std::vector<ndops_option> options = options_in(packet);
    return ndops_loader_create(reader_of(reader), layout.get(), options.data(), options.size(), out);
  });
}

NDOPS_JNI(void, releaseLoader, jlong loader) { ndops_loader_release(pointer<ndops_loader>(loader)); }

NDOPS_JNI(jlong, batchesPerEpoch, jlong loader) {
  return guarded(env, [&] {
    int64_t count = 0;
    check(ndops_loader_batches_per_epoch(pointer<ndops_loader>(loader), &count));
    return count;
  });
}

NDOPS_JNI(void, startLoader, jlong loader, jlong epoch, jlong first_batch) {
  guarded(env, [&] { check(ndops_loader_start(pointer<ndops_loader>(loader), epoch, first_batch)); });
}

NDOPS_JNI(jlongArray, nextBatch, jlong loader) {
  return guarded(env, [&] {
    require_stack_room();
    int64_t global_rows = 0;
    const Owned<ndops_list> batch = owned<ndops_list>(
        [&](ndops_list** out) { return ndops_loader_next(pointer<ndops_loader>(loader), out, &global_rows); });
    return batch != nullptr ? Reply().word(global_rows).named(batch.get()).send(env) : nullptr;
  });
}

NDOPS_JNI(jdouble, secondsWaited, jlong loader) {
  return guarded(env, [&] {
    double seconds = 0;
    check(ndops_loader_seconds_waited(pointer<ndops_loader>(loader), &seconds));
    return seconds;
  });
}
