// Getting elements in and out: primitive arrays, direct buffers and files. Nothing here holds a Java array in a
// critical section, which would stall every thread's garbage collection behind a device or a large copy.

#include <tuple>

#include "packet.h"

using namespace ndops::jni;

namespace {

std::size_t element_size(ndops_dtype dtype) {
  std::size_t bytes = 0;
  check(ndops_dtype_size(dtype, &bytes));
  return bytes;
}

/// Calls `use` with JNI's functions that get and set a region of the Java array whose elements have that type.
template <class Use>
void with_region_functions(ndops_dtype dtype, const Use& use) {
  switch (dtype) {
    case NDOPS_BOOL:
      return use(&JNIEnv::GetBooleanArrayRegion, &JNIEnv::SetBooleanArrayRegion);
    case NDOPS_INT8:
      return use(&JNIEnv::GetByteArrayRegion, &JNIEnv::SetByteArrayRegion);
    case NDOPS_INT16:
      return use(&JNIEnv::GetShortArrayRegion, &JNIEnv::SetShortArrayRegion);
    case NDOPS_INT32:
      return use(&JNIEnv::GetIntArrayRegion, &JNIEnv::SetIntArrayRegion);
    case NDOPS_INT64:
      return use(&JNIEnv::GetLongArrayRegion, &JNIEnv::SetLongArrayRegion);
    case NDOPS_FLOAT32:
      return use(&JNIEnv::GetFloatArrayRegion, &JNIEnv::SetFloatArrayRegion);
    case NDOPS_FLOAT64:
      return use(&JNIEnv::GetDoubleArrayRegion, &JNIEnv::SetDoubleArrayRegion);
    default:
      fail_argument("Java has no primitive type with the number " + std::to_string(dtype));
  }
}

/// The Java array's own bounds are checked by JNI.
template <class Array, class Element, class Data>
void copy_region(JNIEnv* env, void (JNIEnv::*copy)(Array, jsize, jsize, Element*), jobject array, int64_t count,
                 Data* data) {
  (env->*copy)(static_cast<Array>(array), 0, static_cast<jsize>(count), static_cast<Element*>(data));
  check_java(env);
}

}  // namespace

NDOPS_JNI(jlong, fromPrimitives, jint dtype, jlongArray shape, jobject source) {
  return guarded(env, [&] {
    const std::vector<int64_t> extents = longs_of(env, shape);
    Owned<ndops_array> array = owned<ndops_array>(
        [&](ndops_array** out) { return ndops_array_create(dtype, extents.data(), extents.size(), nullptr, out); });
    const int64_t size = describe(array.get()).size;
    void* data = nullptr;
    check(ndops_array_mutable_data(array.get(), &data));
    with_region_functions(dtype, [&](auto get, auto /*set*/) { copy_region(env, get, source, size, data); });
    check(ndops_array_freeze(array.get()));
    return handle_of(array.release());
  });
}

NDOPS_JNI(void, toPrimitives, jlong array, jint dtype, jobject destination) {
  guarded(env, [&] {
    const ndops_array_info info = describe(array_of(array));
    const void* data = nullptr;
    std::unique_ptr<std::byte[]> converted;
    if (info.dtype == dtype && (info.flags & NDOPS_ARRAY_CONTIGUOUS) != 0) {
      check(ndops_array_data(array_of(array), &data));
    } else {
      const std::size_t bytes = info.size * element_size(dtype);
      converted = std::make_unique_for_overwrite<std::byte[]>(bytes);
      check(ndops_array_read(array_of(array), dtype, converted.get(), bytes));
      data = converted.get();
    }
    with_region_functions(dtype, [&](auto /*get*/, auto set) { copy_region(env, set, destination, info.size, data); });
  });
}

NDOPS_JNI(jlong, borrow, jint dtype, jlongArray shape, jobject buffer, jboolean read_only) {
  return guarded(env, [&] {
    const std::vector<int64_t> extents = longs_of(env, shape);
    void* data = env->GetDirectBufferAddress(buffer);
    if (reinterpret_cast<std::uintptr_t>(data) % element_size(dtype) != 0) {
      fail_argument("the buffer's position must be aligned to the elements' size, " +
                    std::to_string(element_size(dtype)) + " bytes");
    }
    auto reference = std::make_unique<Reference>(env, buffer);
    ndops_array* array = nullptr;
    check(ndops_array_borrow(dtype, extents.data(), nullptr, extents.size(), data,
                             read_only != JNI_FALSE ? NDOPS_BORROW_READ_ONLY : 0, Reference::let_go, reference.get(),
                             &array));
    std::ignore = reference.release();
    return handle_of(array);
  });
}

NDOPS_JNI(jobject, export, jlong array, jboolean writable, jint bytes) {
  return guarded(env, [&] {
    void* data = nullptr;
    const void* constant = nullptr;
    check(writable != JNI_FALSE ? ndops_array_mutable_data(array_of(array), &data)
                                : ndops_array_data(array_of(array), &constant));
    // JNI has no read-only buffers; the Java side gives out only a read-only view of this one.
    return env->NewDirectByteBuffer(data != nullptr ? data : const_cast<void*>(constant), bytes);
  });
}

NDOPS_JNI(jlong, loadNpy, jbyteArray path) {
  return new_handle<ndops_array>(env,
                                 [&](ndops_array** out) { return ndops_npy_load(bytes_of(env, path).c_str(), out); });
}

NDOPS_JNI(void, saveNpy, jbyteArray path, jlong array) {
  guarded(env, [&] { check(ndops_npy_save(bytes_of(env, path).c_str(), array_of(array))); });
}

NDOPS_JNI(jlongArray, loadNpz, jbyteArray path) {
  return guarded(env, [&] {
    const auto load = [&](ndops_list** out) { return ndops_npz_load(bytes_of(env, path).c_str(), out); };
    return send_named(env, owned<ndops_list>(load).get());
  });
}

NDOPS_JNI(void, saveNpz, jbyteArray path, jlongArray words, jboolean compress) {
  guarded(env, [&] { check(ndops_npz_save(bytes_of(env, path).c_str(), Packet(env, words).list().get(), compress)); });
}
