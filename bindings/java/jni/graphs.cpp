#include "callbacks.h"

using namespace ndops::jni;

namespace {

const ndops_graph* graph_of(jlong handle) { return pointer<const ndops_graph>(handle); }

/// The whole of a function that lists one of a graph's tables: `write` adds an item to the reply.
template <class Item, class Write>
jlongArray send_table(JNIEnv* env, jlong graph, ndops_status (*get)(const ndops_graph*, const Item**, size_t*),
                      const Write& write) noexcept {
  return guarded(env, [&] {
    const Item* items = nullptr;
    std::size_t count = 0;
    check(get(graph_of(graph), &items, &count));
    Reply reply;
    reply.count(count);
    for (const Item& item : std::span(items, count)) write(reply, item);
    return reply.send(env);
  });
}

jlong changed_graph(JNIEnv* env, jlong graph, jlongArray words, decltype(&ndops_graph_with_options) change) noexcept {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) {
    Packet packet(env, words);
    const std::vector<ndops_keyword> entries = packet.keywords();
    return change(graph_of(graph), entries.data(), entries.size(), out);
  });
}

void write_name(Reply& reply, const char* name) { reply.text(name); }
void write_entry(Reply& reply, const ndops_keyword& entry) { reply.text(entry.name).value(entry.value); }

}  // namespace

NDOPS_JNI(jlong, trace, jlongArray words, jobject tracer) {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) {
    Packet packet(env, words);
    std::vector<ndops_port> inputs(packet.word());
    std::vector<std::vector<const char*>> axis_names;
    for (ndops_port& port : inputs) {
      port.name = packet.text();
      port.dtype = static_cast<ndops_dtype>(packet.word());
      const std::span<const int64_t> shape = packet.longs();
      port.rank = static_cast<int32_t>(shape.size());
      port.shape = shape.data();
      const std::vector<const char*>& axes = axis_names.emplace_back(packet.texts());
      port.axis_names = axes.size() == shape.size() ? axes.data() : nullptr;
    }
    Callbacks callbacks{env, {tracer}};
    return ndops_graph_trace(inputs.data(), inputs.size(), Callbacks::call<0>, &callbacks, packet.list().get(), out);
  });
}

NDOPS_JNI(jlongArray, cond, jlongArray words, jobject if_true, jobject if_false) {
  return new_handles(env, [&](ndops_list** out) {
    Packet packet(env, words);
    const ndops_array* const predicate = array_of(packet.word());
    Callbacks callbacks{env, {if_true, if_false}};
    return ndops_cond(predicate, Callbacks::call<0>, Callbacks::call<1>, &callbacks, packet.list().get(), out);
  });
}

NDOPS_JNI(jlongArray, whileLoop, jlongArray words, jobject condition, jobject body) {
  return new_handles(env, [&](ndops_list** out) {
    Callbacks callbacks{env, {condition, body}};
    return ndops_while_loop(Callbacks::call<0>, Callbacks::call<1>, &callbacks, Packet(env, words).list().get(), out);
  });
}

NDOPS_JNI(void, appendOutputs, jlong list, jlongArray words) {
  guarded(env, [&] { Packet(env, words).append_to(pointer<ndops_list>(list)); });
}

NDOPS_JNI(jlong, loadGraph, jbyteArray path) {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) {
    require_stack_room();
    return ndops_graph_load(bytes_of(env, path).c_str(), out);
  });
}

NDOPS_JNI(jlong, loadGraphBytes, jbyteArray bytes) {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) {
    require_stack_room();
    const std::string copy = bytes_of(env, bytes);
    return ndops_graph_load_bytes(copy.data(), copy.size(), out);
  });
}

NDOPS_JNI(void, saveGraph, jlong graph, jbyteArray path) {
  guarded(env, [&] {
    require_stack_room();
    check(ndops_graph_save(graph_of(graph), bytes_of(env, path).c_str()));
  });
}

NDOPS_JNI(void, releaseGraph, jlong graph) { ndops_graph_release(pointer<ndops_graph>(graph)); }

NDOPS_JNI(jlongArray, ports, jlong graph, jboolean outputs) {
  const auto write = [](Reply& reply, const ndops_port& port) {
    reply.text(port.name).word(port.dtype).word(port.rank >= 0 ? 1 : 0);
    if (port.rank >= 0) reply.longs(port.shape, port.rank);
    reply.texts(port.axis_names, port.axis_names != nullptr ? port.rank : 0);
  };
  return send_table(env, graph, outputs != JNI_FALSE ? ndops_graph_outputs : ndops_graph_inputs, write);
}

NDOPS_JNI(jlongArray, requiredInputs, jlong graph, jint input_count, jlongArray words) {
  return guarded(env, [&] {
    Packet packet(env, words);
    const std::vector<const char*> wanted = packet.texts();
    std::vector<uint8_t> flags(input_count);
    check(ndops_graph_required_inputs(graph_of(graph), wanted.data(), wanted.size(), flags.data(), flags.size()));
    return to_java(env, std::vector<int64_t>(flags.begin(), flags.end()));
  });
}

NDOPS_JNI(jlongArray, valueNames, jlong graph) { return send_table(env, graph, ndops_graph_value_names, write_name); }
NDOPS_JNI(jlongArray, lossNames, jlong graph) { return send_table(env, graph, ndops_graph_loss_names, write_name); }
NDOPS_JNI(jlongArray, metadata, jlong graph) { return send_table(env, graph, ndops_graph_metadata, write_entry); }
NDOPS_JNI(jlongArray, opCounts, jlong graph) { return send_table(env, graph, ndops_graph_op_counts, write_entry); }
NDOPS_JNI(jlongArray, options, jlong graph) { return send_table(env, graph, ndops_graph_options, write_entry); }

NDOPS_JNI(jlongArray, weightInfos, jlong graph) {
  return send_table(env, graph, ndops_graph_weight_infos, [](Reply& reply, const ndops_weight_info* info) {
    reply.text(info->name).word(info->dtype).longs(info->shape, info->rank).word(info->role);
  });
}

NDOPS_JNI(jbyteArray, toDot, jlong graph) {
  return guarded(env, [&] {
    const char* text = nullptr;
    check(ndops_graph_to_dot(graph_of(graph), &text));
    return to_java(env, std::string_view(text));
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

NDOPS_JNI(jlongArray, plan, jlong graph, jlongArray words, jboolean prepares) {
  return guarded(env, [&] {
    const auto make = prepares != JNI_FALSE ? ndops_graph_prepare : ndops_graph_plan;
    const ndops_plan_summary* plan = nullptr;
    check(make(graph_of(graph), Packet(env, words).list().get(), &plan));
    return to_java(env, std::array<int64_t, 5>{plan->kernel_calls, plan->arena_bytes, plan->prepared_weights,
                                               plan->weight_calls, plan->is_complete});
  });
}

NDOPS_JNI(jlongArray, profile, jlong graph, jlongArray words) {
  return guarded(env, [&] {
    Packet packet(env, words);
    const Owned<ndops_list> inputs = packet.list();
    const std::vector<const char*> wanted = packet.texts();
    const Owned<ndops_profile> times = owned<ndops_profile>([&](ndops_profile** out) {
      return ndops_graph_profile(graph_of(graph), inputs.get(), wanted.data(), wanted.size(), out);
    });
    const ndops_step_time* const* steps = nullptr;
    std::size_t count = 0;
    check(ndops_profile_steps(times.get(), &steps, &count));
    Reply reply;
    reply.count(count);
    for (const ndops_step_time* const step : std::span(steps, count)) {
      reply.text(step->node).text(step->op).text(step->kernel).real(step->start).real(step->seconds);
    }
    return reply.send(env);
  });
}

NDOPS_JNI(jlong, withOptions, jlong graph, jlongArray words) {
  return changed_graph(env, graph, words, ndops_graph_with_options);
}

NDOPS_JNI(jlong, withRoles, jlong graph, jlongArray words) {
  return changed_graph(env, graph, words, ndops_graph_with_roles);
}

NDOPS_JNI(jlong, withMetadata, jlong graph, jlongArray words) {
  return changed_graph(env, graph, words, ndops_graph_with_metadata);
}

NDOPS_JNI(jlong, withWeights, jlong graph, jlongArray words) {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) {
    return ndops_graph_with_weights(graph_of(graph), Packet(env, words).list().get(), out);
  });
}

NDOPS_JNI(jlong, graphGradients, jlong graph, jlongArray words) {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) {
    Packet packet(env, words);
    const char* const target = packet.text();
    const std::vector<const char*> sources = packet.texts();
    return ndops_graph_gradients(graph_of(graph), target, sources.data(), sources.size(), out);
  });
}
