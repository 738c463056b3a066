#include "packet.h"

using namespace ndops::jni;

namespace {

const ndops_graph* graph_of(jlong handle) { return pointer<const ndops_graph>(handle); }

struct TraceContext {
  JNIEnv* env;
  jobject tracer;
};

/// A Java exception stays pending while the trace unwinds, and so reaches the caller unchanged.
ndops_status call_tracer(void* context, const ndops_list* inputs, ndops_list* outputs) {
  JNIEnv* env = static_cast<TraceContext*>(context)->env;
  jobject tracer = static_cast<TraceContext*>(context)->tracer;
  guarded(env, [&] {
    jmethodID call = env->GetMethodID(env->GetObjectClass(tracer), "call", "([JJ)V");
    check_java(env);
    env->CallVoidMethod(tracer, call, Reply().handles(inputs).send(env), handle_of(outputs));
  });
  return env->ExceptionCheck() != JNI_FALSE ? NDOPS_OTHER_ERROR : NDOPS_OK;
}

}  // namespace

NDOPS_JNI(jlong, trace, jlongArray words, jobject tracer) {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) {
    Packet packet(env, words);
    std::vector<ndops_port> inputs(packet.word());
    for (ndops_port& port : inputs) {
      port.name = packet.text();
      port.dtype = static_cast<ndops_dtype>(packet.word());
      const std::span<const int64_t> shape = packet.longs();
      port.rank = static_cast<int32_t>(shape.size());
      port.shape = shape.data();
    }
    TraceContext context{env, tracer};
    return ndops_graph_trace(inputs.data(), inputs.size(), call_tracer, &context, packet.list().get(), out);
  });
}

NDOPS_JNI(void, appendOutputs, jlong list, jlongArray words) {
  guarded(env, [&] { Packet(env, words).append_to(pointer<ndops_list>(list)); });
}

NDOPS_JNI(jlong, loadGraph, jbyteArray path) {
  return new_handle<ndops_graph>(env,
                                 [&](ndops_graph** out) { return ndops_graph_load(bytes_of(env, path).c_str(), out); });
}

NDOPS_JNI(jlong, loadGraphBytes, jbyteArray bytes) {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) {
    const std::string copy = bytes_of(env, bytes);
    return ndops_graph_load_bytes(copy.data(), copy.size(), out);
  });
}

NDOPS_JNI(void, saveGraph, jlong graph, jbyteArray path) {
  guarded(env, [&] { check(ndops_graph_save(graph_of(graph), bytes_of(env, path).c_str())); });
}

NDOPS_JNI(void, releaseGraph, jlong graph) { ndops_graph_release(pointer<ndops_graph>(graph)); }

NDOPS_JNI(jlongArray, ports, jlong graph, jboolean outputs) {
  return guarded(env, [&] {
    const ndops_port* ports = nullptr;
    std::size_t count = 0;
    check((outputs != JNI_FALSE ? ndops_graph_outputs : ndops_graph_inputs)(graph_of(graph), &ports, &count));
    Reply reply;
    reply.count(count);
    for (const ndops_port& port : std::span(ports, count)) {
      reply.text(port.name).word(port.dtype).word(port.rank >= 0 ? 1 : 0);
      if (port.rank >= 0) reply.longs(port.shape, port.rank);
    }
    return reply.send(env);
  });
}

NDOPS_JNI(jlongArray, weights, jlong graph) {
  return guarded(env, [&] {
    const auto fetch = [&](ndops_list** out) { return ndops_graph_weights(graph_of(graph), out); };
    return send_named(env, owned<ndops_list>(fetch).get());
  });
}

NDOPS_JNI(jlongArray, run, jlong graph, jlongArray words) {
  return new_handles(env, [&](ndops_list** out) {
    Packet packet(env, words);
    const Owned<ndops_list> inputs = packet.list();
    const std::vector<const char*> wanted = packet.texts();
    return ndops_graph_run(graph_of(graph), inputs.get(), wanted.data(), wanted.size(), out);
  });
}
