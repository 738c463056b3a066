#pragma once

#include <io_ndops_Native.h>
#include <jni.h>
#include <ndops/ndops.h>

#include <bit>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// What every JNI function is made of. None keeps a class or a method ID, so the library ties down no class loader.

/// Defines a method of io.ndops.Native. The header that javac writes checks the signature.
#define NDOPS_JNI(Result, name, ...) \
  Result Java_io_ndops_Native_##name([[maybe_unused]] JNIEnv* env, jobject /*self*/ __VA_OPT__(, ) __VA_ARGS__)

namespace ndops::jni {

static_assert(std::is_same_v<jlong, int64_t>);

class Reference;

/// Ends a function with an NdopsException.
struct Failure {
  ndops_status status;
  std::string message;
  /// What a hook threw, if that is why. It is thrown in the NdopsException's place.
  std::shared_ptr<Reference> cause = nullptr;
};

/// Ends a function whose Java exception is already pending.
struct Pending {};

[[noreturn]] void fail(ndops_status status);
[[noreturn]] void fail_argument(std::string message);

inline void check(ndops_status status) {
  if (status != NDOPS_OK) fail(status);
}

/// The JVM leaves a native method 80 KiB of stack, and dies if it takes more, as products, attention and readers do.
/// So this comes before all that may reach those. Methods that only work element by element stay within it.
void require_stack_room();

inline void check_java(JNIEnv* env) {
  if (env->ExceptionCheck() != JNI_FALSE) throw Pending{};
}

/// Keeps an object from being collected, unless it is weak. Any thread may end that, even one that the JVM doesn't
/// know.
class Reference {
 public:
  enum class Strength : std::uint8_t { kStrong, kWeak };

  Reference(JNIEnv* env, jobject object, Strength strength = Strength::kStrong);
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;
  ~Reference();

  JavaVM* vm() const { return vm_; }
  jobject get() const { return object_; }

  static void let_go(void* context) { delete static_cast<Reference*>(context); }

 private:
  JavaVM* vm_ = nullptr;
  jobject object_ = nullptr;
  Strength strength_;
};

/// Makes the C++ exception being handled a pending Java one, unless one is pending already.
void report_exception(JNIEnv* env) noexcept;

template <class Body>
std::invoke_result_t<Body> guarded(JNIEnv* env, const Body& body) noexcept {
  try {
    return body();
  } catch (...) {
    report_exception(env);
    return std::invoke_result_t<Body>();
  }
}

template <class T>
T* pointer(jlong handle) {
  return reinterpret_cast<T*>(handle);
}
inline jlong handle_of(const void* object) { return reinterpret_cast<jlong>(object); }
inline const ndops_array* array_of(jlong handle) { return pointer<const ndops_array>(handle); }

/// The whole of a function that returns a new handle: `make` takes the place for it and returns a status.
template <class T, class Make>
jlong new_handle(JNIEnv* env, const Make& make) noexcept {
  return guarded(env, [&] {
    T* result = nullptr;
    check(make(&result));
    return handle_of(result);
  });
}

struct Release {
  void operator()(ndops_array* array) const { ndops_array_release(array); }
  void operator()(ndops_list* list) const { ndops_list_release(list); }
  void operator()(ndops_args* args) const { ndops_args_release(args); }
  void operator()(ndops_profile* profile) const { ndops_profile_release(profile); }
};
template <class T>
using Owned = std::unique_ptr<T, Release>;

/// As new_handle, for a handle that stays on this side.
template <class T, class Make>
Owned<T> owned(const Make& make) {
  T* result = nullptr;
  check(make(&result));
  return Owned<T>(result);
}

/// A number or an array, as io.ndops.Values encodes it.
inline ndops_value value_of(jint kind, jlong bits) {
  return {kind, bits, std::bit_cast<double>(bits), pointer<const void>(bits)};
}

inline ndops_array_info describe(const ndops_array* array) {
  ndops_array_info info{};
  check(ndops_array_describe(array, &info));
  return info;
}

/// The length, or a copy, of one of Java's arrays. Null is a NullPointerException.
jsize length_of(JNIEnv* env, jarray array);
std::vector<int64_t> longs_of(JNIEnv* env, jlongArray array);
std::string bytes_of(JNIEnv* env, jbyteArray array);

jlongArray to_java(JNIEnv* env, std::span<const int64_t> values);
jbyteArray to_java(JNIEnv* env, std::string_view bytes);

}  // namespace ndops::jni
