#include "bridge.h"

using namespace ndops::jni;

NDOPS_JNI(jlong, createRunControl, jlong max_rounds) {
  return new_handle<ndops_run_control>(
      env, [&](ndops_run_control** out) { return ndops_run_control_create(max_rounds, out); });
}

NDOPS_JNI(void, releaseRunControl, jlong control) { ndops_run_control_release(pointer<ndops_run_control>(control)); }

NDOPS_JNI(void, cancel, jlong control) {
  guarded(env, [&] { check(ndops_run_control_cancel(pointer<ndops_run_control>(control))); });
}

NDOPS_JNI(jboolean, isCancelled, jlong control) {
  return guarded(env, [&]() -> jboolean {
    int32_t is_cancelled = 0;
    check(ndops_run_control_is_cancelled(pointer<ndops_run_control>(control), &is_cancelled));
    return is_cancelled != 0 ? JNI_TRUE : JNI_FALSE;
  });
}

// This frame keeps a virtual thread on its carrier, which is the thread that has entered the control.
NDOPS_JNI(jobject, callUnder, jlong control, jobject supplier) {
  return guarded(env, [&] {
    jmethodID method = env->GetMethodID(env->GetObjectClass(supplier), "get", "()Ljava/lang/Object;");
    check_java(env);
    check(ndops_run_control_enter(pointer<ndops_run_control>(control)));
    jobject result = env->CallObjectMethod(supplier, method);
    check(ndops_run_control_leave(pointer<ndops_run_control>(control)));
    return result;
  });
}
