// Making arrays, describing them, their elements, views and arithmetic.

#include <cmath>
#include <limits>

#include "packet.h"

using namespace ndops::jni;

namespace {

ndops_value element_of(JNIEnv* env, jlong array, jlongArray index) {
  const std::vector<int64_t> place = longs_of(env, index);
  ndops_value element{};
  check(ndops_array_get(array_of(array), place.data(), place.size(), &element));
  return element;
}

/// As Java's cast. C++'s is undefined out of range.
jlong saturated(double value) {
  if (std::isnan(value)) return 0;
  if (std::abs(value) < 0x1p63) return static_cast<jlong>(value);
  return value > 0 ? std::numeric_limits<jlong>::max() : std::numeric_limits<jlong>::min();
}

/// Calls one of the functions that make an array from another and a list of integers.
jlong derived(JNIEnv* env, decltype(ndops_array_reshape)* function, jlong array, jlongArray integers) {
  return new_handle<ndops_array>(env, [&](ndops_array** out) {
    const std::vector<int64_t> values = longs_of(env, integers);
    return function(array_of(array), values.data(), values.size(), out);
  });
}

}  // namespace

NDOPS_JNI(jlong, create, jint dtype, jlongArray shape, jint kind, jlong bits) {
  return new_handle<ndops_array>(env, [&](ndops_array** out) {
    const std::vector<int64_t> extents = longs_of(env, shape);
    const ndops_value fill = value_of(kind, bits);
    return ndops_array_create(dtype, extents.data(), extents.size(), &fill, out);
  });
}

NDOPS_JNI(jlong, placeholder, jint dtype, jlongArray shape) {
  return new_handle<ndops_array>(env, [&](ndops_array** out) {
    const std::vector<int64_t> extents = longs_of(env, shape);
    return ndops_array_placeholder(dtype, extents.data(), extents.size(), out);
  });
}

NDOPS_JNI(jlong, share, jlong array) {
  return new_handle<ndops_array>(env, [&](ndops_array** out) { return ndops_array_share(array_of(array), out); });
}

NDOPS_JNI(void, releaseArray, jlong array) { ndops_array_release(pointer<ndops_array>(array)); }

NDOPS_JNI(jlongArray, describe, jlong array) {
  return guarded(env, [&] {
    const ndops_array_info info = describe(array_of(array));
    Reply reply;
    reply.word(info.dtype).word(info.flags).word(info.size).word(info.device.kind).word(info.device.index);
    return reply.longs(info.shape, info.rank).longs(info.strides, info.strides != nullptr ? info.rank : 0).send(env);
  });
}

NDOPS_JNI(jlongArray, shapeInfo, jlong array) {
  return guarded(env, [&] {
    const int64_t* words = nullptr;
    std::size_t count = 0;
    check(ndops_array_shape_info(array_of(array), &words, &count));
    return to_java(env, std::span(words, count));
  });
}

NDOPS_JNI(jbyteArray, format, jlong array) {
  return guarded(env, [&] {
    const char* text = nullptr;
    check(ndops_array_format(array_of(array), &text));
    return to_java(env, text);
  });
}

NDOPS_JNI(jdouble, getDouble, jlong array, jlongArray index) {
  return guarded(env, [&] {
    const ndops_value element = element_of(env, array, index);
    if (element.kind == NDOPS_KIND_FLOAT) return element.real;
    if (element.kind == NDOPS_KIND_UINT) return static_cast<double>(static_cast<uint64_t>(element.integer));
    return static_cast<double>(element.integer);
  });
}

NDOPS_JNI(jlong, getLong, jlong array, jlongArray index) {
  return guarded(env, [&] {
    const ndops_value element = element_of(env, array, index);
    return element.kind == NDOPS_KIND_FLOAT ? saturated(element.real) : element.integer;
  });
}

NDOPS_JNI(void, set, jlong array, jlongArray index, jint kind, jlong bits) {
  guarded(env, [&] {
    const std::vector<int64_t> place = longs_of(env, index);
    const ndops_value element = value_of(kind, bits);
    check(ndops_array_set(array_of(array), place.data(), place.size(), &element));
  });
}

NDOPS_JNI(void, assign, jlong array, jint kind, jlong bits) {
  const ndops_value source = value_of(kind, bits);
  guarded(env, [&] { check(ndops_array_assign(array_of(array), &source)); });
}

NDOPS_JNI(void, freeze, jlong array) {
  guarded(env, [&] { check(ndops_array_freeze(array_of(array))); });
}

NDOPS_JNI(jlong, reshape, jlong array, jlongArray shape) { return derived(env, ndops_array_reshape, array, shape); }

NDOPS_JNI(jlong, permute, jlong array, jlongArray axes) { return derived(env, ndops_array_permute, array, axes); }

NDOPS_JNI(jlong, broadcastTo, jlong array, jlongArray shape) {
  return derived(env, ndops_array_broadcast_to, array, shape);
}

NDOPS_JNI(jlong, index, jlong array, jlongArray entries) {
  return new_handle<ndops_array>(env, [&](ndops_array** out) {
    const std::vector<int64_t> words = longs_of(env, entries);
    std::vector<ndops_index> indices;
    for (std::size_t k = 0; k + 3 < words.size(); k += 4) {
      indices.push_back({static_cast<int32_t>(words[k]), words[k + 1], words[k + 2], words[k + 3]});
    }
    return ndops_array_index(array_of(array), indices.data(), indices.size(), out);
  });
}

NDOPS_JNI(jlong, copy, jlong array, jint dtype) {
  return new_handle<ndops_array>(env, [&](ndops_array** out) { return ndops_array_copy(array_of(array), dtype, out); });
}

NDOPS_JNI(jlong, toDevice, jlong array, jint kind, jint index) {
  return new_handle<ndops_array>(
      env, [&](ndops_array** out) { return ndops_array_to_device(array_of(array), {kind, index}, out); });
}

NDOPS_JNI(jlong, apply, jint operation, jint x_kind, jlong x_bits, jint y_kind, jlong y_bits) {
  const ndops_value x = value_of(x_kind, x_bits);
  const ndops_value y = value_of(y_kind, y_bits);
  return new_handle<ndops_array>(env, [&](ndops_array** out) { return ndops_apply(operation, &x, &y, out); });
}

NDOPS_JNI(void, applyInPlace, jint operation, jlong array, jint kind, jlong bits) {
  const ndops_value y = value_of(kind, bits);
  guarded(env, [&] { check(ndops_apply_in_place(operation, array_of(array), &y)); });
}
