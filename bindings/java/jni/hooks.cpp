#include "hooks.h"

#include <tuple>

namespace ndops::jni {
namespace {

/// A loader's thread stays attached until it ends, since attaching takes far longer than a transform.
JNIEnv* attached_env(JavaVM* vm) {
  struct Attachment {
    JavaVM* vm = nullptr;
    ~Attachment() {
      if (vm != nullptr) vm->DetachCurrentThread();
    }
  };
  void* env = nullptr;
  if (vm->GetEnv(&env, JNI_VERSION_1_8) != JNI_OK) {
    if (vm->AttachCurrentThreadAsDaemon(&env, nullptr) != JNI_OK) return nullptr;
    static thread_local Attachment attachment;
    attachment.vm = vm;
  }
  return static_cast<JNIEnv*>(env);
}

std::string description_of(JNIEnv* env, jthrowable thrown) {
  jmethodID method = env->GetMethodID(env->GetObjectClass(thrown), "toString", "()Ljava/lang/String;");
  auto* const text = static_cast<jstring>(method != nullptr ? env->CallObjectMethod(thrown, method) : nullptr);
  if (env->ExceptionCheck() != JNI_FALSE || text == nullptr) {
    env->ExceptionClear();
    return "a Java callback threw an exception";
  }
  std::string bytes(env->GetStringUTFLength(text), '\0');
  env->GetStringUTFRegion(text, 0, env->GetStringLength(text), bytes.data());
  return bytes;
}

ndops_status take_exception(JNIEnv* env) noexcept {
  jthrowable thrown = env->ExceptionOccurred();
  if (thrown == nullptr) return NDOPS_OK;
  env->ExceptionClear();
  try {
    const std::string message = description_of(env, thrown);
    return ndops_fail(message.c_str(), new Reference(env, thrown), Reference::let_go);
  } catch (const std::bad_alloc&) {
    return NDOPS_OUT_OF_MEMORY;
  }
}

ndops_status transform_sample(void* hook, const ndops_array* sample, uint64_t key) {
  return call_hook(hook, [&](Reply& reply) { reply.handle(sample).word(static_cast<int64_t>(key)); });
}

}  // namespace

ndops_status call_hook(void* hook, const std::function<void(Reply&)>& write, int64_t* result) noexcept {
  const Reference& reference = *static_cast<Reference*>(hook);
  JNIEnv* env = attached_env(reference.vm());
  if (env == nullptr) return ndops_fail("the JVM takes no further thread, and may be exiting", nullptr, nullptr);
  if (env->PushLocalFrame(8) != JNI_OK) {
    env->ExceptionClear();
    return NDOPS_OUT_OF_MEMORY;
  }
  const int64_t returned = guarded(env, [&] {
    jobject object = env->NewLocalRef(reference.get());
    jmethodID method = env->GetMethodID(env->GetObjectClass(object), "call", "([J)J");
    check_java(env);
    Reply reply;
    write(reply);
    return env->CallLongMethod(object, method, reply.send(env));
  });
  const ndops_status status = take_exception(env);
  env->PopLocalFrame(nullptr);
  if (status == NDOPS_OK && result != nullptr) *result = returned;
  return status;
}

std::vector<ndops_option> options_in(Packet& packet) {
  std::vector<ndops_option> options(packet.word());
  for (auto& [name, value] : options) {
    name = packet.text();
    value = packet.text();
  }
  return options;
}

jlongArray send_options(JNIEnv* env, ndops_status (*list)(const ndops_option**, size_t*)) noexcept {
  return guarded(env, [&] {
    const ndops_option* options = nullptr;
    std::size_t count = 0;
    check(list(&options, &count));
    Reply reply;
    reply.count(count);
    for (const auto& [name, meaning] : std::span(options, count))
      reply.text(name).value({NDOPS_KIND_STRING, 0, 0, meaning});
    return reply.send(env);
  });
}

Layout layout_in(JNIEnv* env, Packet& packet, jobjectArray transforms) {
  ndops_layout* made = nullptr;
  check(ndops_layout_create(&made));
  Layout layout(made, ndops_layout_release);
  for (int64_t left = packet.word(); left > 0; --left) {
    const char* const name = packet.text();
    ndops_slot slot{};
    for (int32_t* const field : {&slot.source, &slot.dtype, &slot.has_shape, &slot.holds_ids})
      *field = static_cast<int32_t>(packet.word());
    const std::span<const int64_t> columns = packet.longs();
    const std::span<const int64_t> shape = packet.longs();
    std::tie(slot.columns, slot.column_count) = std::pair(columns.data(), columns.size());
    std::tie(slot.shape, slot.rank) = std::pair(shape.data(), shape.size());
    check(ndops_layout_set_slot(made, name, &slot));
  }
  for (jsize k = 0; k < length_of(env, transforms); ++k) {
    jobject transform = env->GetObjectArrayElement(transforms, k);
    check_java(env);
    Hook hook = std::make_unique<Reference>(env, transform);
    env->DeleteLocalRef(transform);
    check(ndops_layout_add_transform(made, transform_sample, hook.get(), Reference::let_go));
    std::ignore = hook.release();
  }
  return layout;
}

}  // namespace ndops::jni
