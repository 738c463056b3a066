#include "bridge.h"

#include <pthread.h>

#include <algorithm>
#include <limits>
#include <new>

namespace ndops::jni {
namespace {

jsize java_length(std::size_t size) {
  if (size > std::numeric_limits<jsize>::max()) fail_argument("the result doesn't fit in a Java array");
  return static_cast<jsize>(size);
}

/// Each step that fails leaves an exception of its own pending.
void raise(JNIEnv* env, ndops_status status, std::string_view message) noexcept {
  if (env->ExceptionCheck() != JNI_FALSE) return;
  jclass type = env->FindClass("io/ndops/NdopsException");
  if (type == nullptr) return;
  jmethodID method = env->GetStaticMethodID(type, "raise", "(I[B)V");
  if (method == nullptr) return;
  constexpr std::size_t kLongestMessage = 1 << 16;
  jbyteArray bytes = guarded(env, [&] { return to_java(env, message.substr(0, kLongestMessage)); });
  if (bytes != nullptr) env->CallStaticVoidMethod(type, method, status, bytes);
}

/// The lowest address at which this thread may begin a call. A small stack may use its upper half.
std::uintptr_t find_stack_limit() {
  constexpr std::size_t kReserve = std::size_t{256} << 10U;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<std::uintptr_t>(bottom) + std::min(kReserve, size / 2);
}

}  // namespace

Reference::Reference(JNIEnv* env, jobject object, Strength strength) : strength_(strength) {
  if (env->GetJavaVM(&vm_) == JNI_OK)
    object_ = strength == Strength::kWeak ? env->NewWeakGlobalRef(object) : env->NewGlobalRef(object);
  if (object_ == nullptr) throw std::bad_alloc();
}

Reference::~Reference() {
  void* env = nullptr;
  const bool was_attached = vm_->GetEnv(&env, JNI_VERSION_1_8) == JNI_OK;
  // Attaching fails once the JVM has ended, and its references with it.
  if (!was_attached && vm_->AttachCurrentThreadAsDaemon(&env, nullptr) != JNI_OK) return;
  if (strength_ == Strength::kWeak) {
    static_cast<JNIEnv*>(env)->DeleteWeakGlobalRef(object_);
  } else {
    static_cast<JNIEnv*>(env)->DeleteGlobalRef(object_);
  }
  if (!was_attached) vm_->DetachCurrentThread();
}

void fail(ndops_status status) {
  std::unique_ptr<Reference> cause(static_cast<Reference*>(ndops_take_cause(Reference::let_go)));
  throw Failure{status, ndops_last_error(), std::move(cause)};
}

void fail_argument(std::string message) { throw Failure{NDOPS_INVALID_ARGUMENT, std::move(message)}; }

void require_stack_room() {
  static thread_local const std::uintptr_t limit = find_stack_limit();
  if (reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) < limit)
    throw Failure{NDOPS_OUT_OF_MEMORY, "too little of this thread's stack is left; is there an endless recursion?"};
}

void report_exception(JNIEnv* env) noexcept {
  try {
    throw;
  } catch (const Pending&) {
    return;
  } catch (const Failure& failure) {
    if (failure.cause != nullptr && env->ExceptionCheck() == JNI_FALSE)
      env->Throw(static_cast<jthrowable>(failure.cause->get()));
    raise(env, failure.status, failure.message);
  } catch (const std::bad_alloc&) {
    raise(env, NDOPS_OUT_OF_MEMORY, "there is no memory left for the call's arguments or results");
  } catch (const std::exception& error) {
    raise(env, NDOPS_OTHER_ERROR, error.what());
  }
}

jsize length_of(JNIEnv* env, jarray array) {
  if (array != nullptr) return env->GetArrayLength(array);
  jclass type = env->FindClass("java/lang/NullPointerException");
  if (type != nullptr) env->ThrowNew(type, "a Java array that ndops needs is null");
  throw Pending{};
}

// A region that is the whole array can't be out of bounds, so these ask the JVM for no exception.

std::vector<int64_t> longs_of(JNIEnv* env, jlongArray array) {
  const jsize length = length_of(env, array);
  std::vector<int64_t> values(length);
  env->GetLongArrayRegion(array, 0, length, values.data());
  return values;
}

std::string bytes_of(JNIEnv* env, jbyteArray array) {
  const jsize length = length_of(env, array);
  std::string bytes(length, '\0');
  env->GetByteArrayRegion(array, 0, length, reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

jlongArray to_java(JNIEnv* env, std::span<const int64_t> values) {
  const jsize length = java_length(values.size());
  jlongArray array = env->NewLongArray(length);
  if (array == nullptr) throw Pending{};
  env->SetLongArrayRegion(array, 0, length, values.data());
  return array;
}

jbyteArray to_java(JNIEnv* env, std::string_view bytes) {
  const jsize length = java_length(bytes.size());
  jbyteArray array = env->NewByteArray(length);
  if (array == nullptr) throw Pending{};
  env->SetByteArrayRegion(array, 0, length, reinterpret_cast<const jbyte*>(bytes.data()));
  return array;
}

}  // namespace ndops::jni
