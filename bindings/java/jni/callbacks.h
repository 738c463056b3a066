#pragma once

#include <array>

#include "packet.h"

namespace ndops::jni {

/// The context of a call of the C API that takes one or two functions, each of them an io.ndops.Tracer.
struct Callbacks {
  /// A Java exception stays pending while the call unwinds, and so reaches the caller unchanged.
  template <std::size_t Which>
  static ndops_status call(void* context, const ndops_list* inputs, ndops_list* outputs) {
    JNIEnv* env = static_cast<Callbacks*>(context)->env;
    jobject tracer = static_cast<Callbacks*>(context)->tracers[Which];
    // A loop calls back any number of times within one native method, whose local references would pile up.
    if (env->PushLocalFrame(4) != JNI_OK) return NDOPS_OUT_OF_MEMORY;
    guarded(env, [&] {
      jmethodID method = env->GetMethodID(env->GetObjectClass(tracer), "call", "([JJ)V");
      check_java(env);
      env->CallVoidMethod(tracer, method, Reply().handles(inputs).send(env), handle_of(outputs));
    });
    const bool has_failed = env->ExceptionCheck() != JNI_FALSE;
    env->PopLocalFrame(nullptr);
    return has_failed ? NDOPS_OTHER_ERROR : NDOPS_OK;
  }

  JNIEnv* env;
  std::array<jobject, 2> tracers;
};

}  // namespace ndops::jni
