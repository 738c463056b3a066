#include "packet.h"

using namespace ndops::jni;

NDOPS_JNI(jlong, createTape) { return new_handle<ndops_tape>(env, ndops_tape_create); }

NDOPS_JNI(void, releaseTape, jlong tape) { ndops_tape_release(pointer<ndops_tape>(tape)); }

NDOPS_JNI(jlong, watch, jlong tape, jlong array) {
  return new_handle<ndops_array>(
      env, [&](ndops_array** out) { return ndops_tape_watch(pointer<ndops_tape>(tape), array_of(array), out); });
}

NDOPS_JNI(jlongArray, gradients, jlong tape, jlongArray words) {
  return new_handles(env, [&](ndops_list** out) {
    Packet packet(env, words);
    const auto targets = packet.arrays();
    const auto incoming = packet.arrays();  // none, or one for each target
    const auto sources = packet.arrays();
    return ndops_tape_gradients(pointer<ndops_tape>(tape), targets.data(), incoming.empty() ? nullptr : incoming.data(),
                                targets.size(), sources.data(), sources.size(), out);
  });
}
