#include <ndops/training.h>

#include "packet.h"

using namespace ndops::jni;

NDOPS_JNI(jlong, createLayers, jlong seed) {
  return new_handle<ndops_layers>(env, [&](ndops_layers** out) { return ndops_layers_create(seed, out); });
}

NDOPS_JNI(void, releaseLayers, jlong layers) { ndops_layers_release(pointer<ndops_layers>(layers)); }

NDOPS_JNI(jlongArray, applyLayer, jlong layers, jlongArray words) {
  return new_handles(env, [&](ndops_list** out) {
    Packet packet(env, words);
    const char* const kind = packet.text();
    const char* const name = packet.text();
    const auto inputs = packet.arrays();
    const std::vector<ndops_keyword> keywords = packet.keywords();
    return ndops_layers_apply(pointer<ndops_layers>(layers), kind, name, inputs.data(), inputs.size(), keywords.data(),
                              keywords.size(), out);
  });
}
