// Threads, seeds, devices and memory.
#include <utility>

#include "errors.h"
#include "interpreter.h"
#include "values.h"

namespace ndops_python {
namespace {

void set_thread_count(nb::handle count) {
  const int64_t value = to_integer(count, "the thread count");
  if (!std::in_range<int32_t>(value)) refuse("the thread count can't be " + std::to_string(value));
  check(ndops_set_thread_count(static_cast<int32_t>(value)));
}

int64_t get_seed() {
  int64_t seed = 0;
  check(ndops_get_seed(&seed));
  return seed;
}

nb::str cpu_description() {
  const char* text = nullptr;
  check(ndops_cpu_description(&text));
  return python_text(text);
}

/// The first use of a device loads its plug-in, and later ones may wait for its work.
template <auto Function, class... Arguments>
void on_device(nb::handle name, Arguments... arguments) {
  const ndops_device device = to_device(name);
  check(without_gil([&] { return Function(device, arguments...); }));
}

template <auto Function>
void set_bytes(nb::handle device, nb::handle bytes) {
  const int64_t count = to_integer(bytes, "a number of bytes");
  if (count < 0) refuse("a number of bytes can't be negative, but is " + std::to_string(count));
  on_device<Function>(device, static_cast<uint64_t>(count));
}

uintptr_t device_stream(nb::handle device) {
  void* stream = nullptr;
  on_device<ndops_device_stream>(device, &stream);
  return reinterpret_cast<uintptr_t>(stream);
}

nb::tuple memory_stats(nb::handle device) {
  ndops_memory_counters counters{};
  on_device<ndops_memory_stats>(device, &counters);
  return nb::make_tuple(counters.live_bytes, counters.cached_bytes, counters.peak_bytes, counters.system_allocations);
}

}  // namespace

void define_runtime(nb::module_& module) {
  using nb::arg;
  module.def("version", ndops_version);
  module.def("cpu_description", cpu_description);
  module.def("set_thread_count", set_thread_count, arg("count").none());
  module.def("thread_count", ndops_thread_count);
  module.def(
      "set_seed", [](nb::handle seed) { check(ndops_set_seed(to_integer(seed, "the seed"))); }, arg("seed").none());
  module.def("get_seed", get_seed);
  module.def("set_allow_tf32", [](bool allow) { ndops_set_allow_tf32(allow ? 1 : 0); }, arg("allow"));
  module.def("current_device", [] { return device_name(ndops_current_device()); });
  module.def("set_current_device", on_device<ndops_set_current_device>, arg("device"));
  module.def("check_device", on_device<ndops_device_check>, arg("device"));
  module.def("synchronize", on_device<ndops_device_synchronize>, arg("device"));
  module.def("device_stream", device_stream, arg("device"));
  module.def("memory_stats", memory_stats, arg("device"));
  module.def("reset_peak_memory", on_device<ndops_memory_reset_peak>, arg("device"));
  module.def("release_cached_memory", on_device<ndops_memory_release_cached>, arg("device"));
  module.def("set_memory_limit", set_bytes<ndops_memory_set_limit>, arg("device"), arg("limit"));
  module.def("set_cache_limit", set_bytes<ndops_memory_set_cache_limit>, arg("device"), arg("limit"));
}

}  // namespace ndops_python
