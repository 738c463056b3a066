// Threads, seeds, devices and memory.

#include "array/per_thread.h"
#include "bindings/c/values.h"
#include "ndops/array/parallel.h"
#include "ndops/cpu/info.h"
#include "ndops/ops/random.h"

using namespace ndops;
using namespace ndops::c;

ndops_status ndops_set_thread_count(int32_t count) {
  return guarded([&] { set_thread_count(count); });
}

int32_t ndops_thread_count() {
  int32_t count = 1;
  guarded([&] { count = thread_count(); });  // the first call reads the container's quota, which takes memory
  return count;
}

ndops_status ndops_set_seed(int64_t seed) {
  return guarded([&] { set_seed(seed); });
}

ndops_status ndops_get_seed(int64_t* seed) {
  return guarded([&] { given(seed, "seed") = get_seed(); });
}

ndops_status ndops_cpu_description(const char** text) {
  return guarded([&] {
    static const auto* const description = new std::string(instruction_set() + ", " + blas_description());
    given(text, "text") = description->c_str();
  });
}

ndops_status ndops_device_parse(const char* name, ndops_device* device) {
  return guarded([&] { given(device, "device") = to_c(parse_device(given_text(name, "name"))); });
}

ndops_status ndops_device_name(ndops_device device, const char** name) {
  return guarded([&] {
    const char*& out = given(name, "name");
    auto& formatted = per_thread<std::string, struct DeviceName>();
    formatted = to_string(device_from(device));
    out = formatted.c_str();
  });
}

ndops_status ndops_device_check(ndops_device device) {
  return guarded([&] { allocator_of(device_from(device)); });
}

ndops_status ndops_device_synchronize(ndops_device device) {
  return guarded([&] { synchronize(device_from(device)); });
}

ndops_status ndops_device_stream(ndops_device device, void** stream) {
  return guarded([&] {
    const Device where = device_from(device);
    given(stream, "stream") = where.is_cpu() ? nullptr : backend_of(where).native_queue(where.index);
  });
}

ndops_status ndops_set_current_device(ndops_device device) {
  return guarded([&] { DeviceScope::set_current(device_from(device)); });
}

ndops_device ndops_current_device() { return to_c(DeviceScope::current()); }
void ndops_set_allow_tf32(int32_t allow) { set_allow_tf32(allow != 0); }

ndops_status ndops_memory_stats(ndops_device device, ndops_memory_counters* counters) {
  return guarded([&] {
    const MemoryStats stats = allocator_of(device_from(device)).stats();
    given(counters, "counters") = {stats.live_bytes, stats.cached_bytes, stats.peak_bytes, stats.system_allocations};
  });
}

ndops_status ndops_memory_reset_peak(ndops_device device) {
  return guarded([&] { allocator_of(device_from(device)).reset_peak(); });
}

ndops_status ndops_memory_set_limit(ndops_device device, uint64_t bytes) {
  return guarded([&] { allocator_of(device_from(device)).set_limit(bytes); });
}

ndops_status ndops_memory_set_cache_limit(ndops_device device, uint64_t bytes) {
  return guarded([&] { allocator_of(device_from(device)).set_cache_limit(bytes); });
}

ndops_status ndops_memory_release_cached(ndops_device device) {
  return guarded([&] { allocator_of(device_from(device)).release_cached(); });
}
