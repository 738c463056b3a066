// The registry, and the two forms of a call.

#include "packet.h"

using namespace ndops::jni;

namespace {

const ndops_op* op_of(jlong handle) { return pointer<const ndops_op>(handle); }

/// What io.ndops.Op's keyword calls start with.
struct KeywordCall {
  KeywordCall(JNIEnv* env, jlongArray words)
      : packet(env, words), inputs(packet.arrays()), keywords(packet.keywords()) {}

  template <class Function, class... Results>
  ndops_status make(Function function, jlong op, Results... results) const {
    return function(op_of(op), inputs.data(), inputs.size(), keywords.data(), keywords.size(), results...);
  }

  Packet packet;
  std::span<const ndops_array* const> inputs;
  std::vector<ndops_keyword> keywords;
};

template <class T>
std::vector<T> narrowed(std::span<const int64_t> values) {
  return {values.begin(), values.end()};
}

/// Reads an io.ndops.OpArgsHolder.
Owned<ndops_args> read_args(Packet& packet) {
  Owned<ndops_args> args = owned<ndops_args>(ndops_args_create);
  const auto add = [&](auto function, const auto& items) { check(function(args.get(), items.data(), items.size())); };
  add(ndops_args_add_inputs, packet.arrays());
  add(ndops_args_add_t, packet.doubles());
  add(ndops_args_add_i, packet.longs());
  add(ndops_args_add_b, narrowed<uint8_t>(packet.longs()));
  add(ndops_args_add_d, narrowed<ndops_dtype>(packet.longs()));
  add(ndops_args_add_s, packet.texts());
  if (const bool is_for_bp = packet.word() != 0; !is_for_bp) return args;
  const auto gradients = packet.arrays();
  return owned<ndops_args>(
      [&](ndops_args** out) { return ndops_args_for_bp(args.get(), gradients.data(), gradients.size(), out); });
}

jlongArray positional_call(JNIEnv* env, decltype(ndops_op_evaluate)* function, jlong op, jlongArray words) {
  return new_handles(env, [&](ndops_list** out) {
    Packet packet(env, words);
    return function(op_of(op), read_args(packet).get(), out);
  });
}

}  // namespace

NDOPS_JNI(jlong, findOp, jbyteArray name) {
  return new_handle<const ndops_op>(
      env, [&](const ndops_op** out) { return ndops_op_find(bytes_of(env, name).c_str(), out); });
}

NDOPS_JNI(jlongArray, listOps) {
  return guarded(env, [&] {
    const ndops_op* const* ops = nullptr;
    std::size_t count = 0;
    check(ndops_op_list(&ops, &count));
    Reply reply;
    for (const ndops_op* op : std::span(ops, count)) reply.word(handle_of(op));
    return reply.send(env);
  });
}

NDOPS_JNI(void, loadOpsLibrary, jbyteArray path) {
  guarded(env, [&] { check(ndops_load_ops_library(bytes_of(env, path).c_str())); });
}

NDOPS_JNI(jlongArray, schema, jlong op) {
  return guarded(env, [&] {
    const ndops_schema* schema = nullptr;
    check(ndops_op_schema(op_of(op), &schema));
    Reply reply;
    reply.text(schema->name).text(schema->doc).text(schema->tier).text(schema->derived_from).word(schema->hash);
    reply.word(schema->is_differentiable).word(schema->returns_view).word(schema->is_random);
    reply.word(schema->has_many_outputs).texts(schema->aliases, schema->alias_count).count(schema->argument_count);
    for (const ndops_argument_schema* argument : std::span(schema->arguments, schema->argument_count)) {
      reply.text(argument->name).word(argument->kind).word(argument->is_required).value(argument->fallback);
      reply.text(argument->list).word(argument->position).texts(argument->choices, argument->choice_count);
    }
    reply.count(schema->input_count);
    for (const ndops_input_schema* input : std::span(schema->inputs, schema->input_count)) {
      reply.text(input->name).text(input->types).word(input->arity);
      reply.text(input->argument != nullptr ? input->argument->name : "");
    }
    return reply.texts(schema->outputs, schema->output_count).send(env);
  });
}

NDOPS_JNI(jlong, callSingle, jlong op, jlongArray words) {
  return new_handle<ndops_array>(
      env, [&](ndops_array** out) { return KeywordCall(env, words).make(ndops_op_call_single, op, out); });
}

NDOPS_JNI(jlongArray, call, jlong op, jlongArray words) {
  return new_handles(env, [&](ndops_list** out) { return KeywordCall(env, words).make(ndops_op_call, op, out); });
}

NDOPS_JNI(void, callInto, jlong op, jlongArray words) {
  guarded(env, [&] {
    KeywordCall call(env, words);
    const auto outputs = call.packet.arrays();
    check(call.make(ndops_op_call_into, op, outputs.data(), outputs.size()));
  });
}

NDOPS_JNI(jlongArray, evaluate, jlong op, jlongArray words) {
  return positional_call(env, ndops_op_evaluate, op, words);
}

NDOPS_JNI(jlongArray, infer, jlong op, jlongArray words) { return positional_call(env, ndops_op_infer, op, words); }

NDOPS_JNI(void, execute, jlong op, jlongArray words) {
  guarded(env, [&] {
    Packet packet(env, words);
    const Owned<ndops_args> args = read_args(packet);
    const auto outputs = packet.arrays();
    check(ndops_op_execute(op_of(op), args.get(), outputs.data(), outputs.size()));
  });
}
