// Versions, threads, seeds, devices and memory.

#include <array>

#include "bridge.h"

using namespace ndops::jni;

namespace {

jlong packed(ndops_device device) { return jlong{device.kind} << 32 | static_cast<uint32_t>(device.index); }

void report(JNIEnv* env, ndops_status status) {
  guarded(env, [&] { check(status); });
}

}  // namespace

NDOPS_JNI(jboolean, abiIsSufficient) { return ndops_abi_version() >= NDOPS_ABI_VERSION ? JNI_TRUE : JNI_FALSE; }

NDOPS_JNI(jbyteArray, version) {
  return guarded(env, [&] { return to_java(env, ndops_version()); });
}

NDOPS_JNI(jbyteArray, cpuDescription) {
  return guarded(env, [&] {
    const char* text = nullptr;
    check(ndops_cpu_description(&text));
    return to_java(env, text);
  });
}

NDOPS_JNI(void, setThreadCount, jint count) { report(env, ndops_set_thread_count(count)); }

NDOPS_JNI(jint, threadCount) { return ndops_thread_count(); }

NDOPS_JNI(void, setSeed, jlong seed) { report(env, ndops_set_seed(seed)); }

NDOPS_JNI(jlong, seed) {
  int64_t seed = 0;
  report(env, ndops_get_seed(&seed));
  return seed;
}

NDOPS_JNI(void, setAllowTf32, jboolean allow) { ndops_set_allow_tf32(allow); }

NDOPS_JNI(jlong, parseDevice, jbyteArray name) {
  return guarded(env, [&] {
    ndops_device device{};
    check(ndops_device_parse(bytes_of(env, name).c_str(), &device));
    return packed(device);
  });
}

NDOPS_JNI(jbyteArray, deviceName, jint kind, jint index) {
  return guarded(env, [&] {
    const char* name = nullptr;
    check(ndops_device_name({kind, index}, &name));
    return to_java(env, name);
  });
}

NDOPS_JNI(void, checkDevice, jint kind, jint index) { report(env, ndops_device_check({kind, index})); }

NDOPS_JNI(void, synchronizeDevice, jint kind, jint index) { report(env, ndops_device_synchronize({kind, index})); }

NDOPS_JNI(void, setCurrentDevice, jint kind, jint index) { report(env, ndops_set_current_device({kind, index})); }

NDOPS_JNI(jlong, currentDevice) { return packed(ndops_current_device()); }

NDOPS_JNI(jlongArray, memoryStats, jint kind, jint index) {
  return guarded(env, [&] {
    ndops_memory_counters counters{};
    check(ndops_memory_stats({kind, index}, &counters));
    return to_java(
        env, std::array{static_cast<jlong>(counters.live_bytes), static_cast<jlong>(counters.cached_bytes),
                        static_cast<jlong>(counters.peak_bytes), static_cast<jlong>(counters.system_allocations)});
  });
}

NDOPS_JNI(void, resetPeak, jint kind, jint index) { report(env, ndops_memory_reset_peak({kind, index})); }

NDOPS_JNI(void, setMemoryLimit, jint kind, jint index, jlong bytes) {
  report(env, ndops_memory_set_limit({kind, index}, bytes));
}

NDOPS_JNI(void, setCacheLimit, jint kind, jint index, jlong bytes) {
  report(env, ndops_memory_set_cache_limit({kind, index}, bytes));
}

NDOPS_JNI(void, releaseCached, jint kind, jint index) { report(env, ndops_memory_release_cached({kind, index})); }
