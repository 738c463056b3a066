#include "ndops/array/device.h"

#include <array>
#include <atomic>
#include <charconv>
#include <utility>

#include "array/device_waits.h"
#include "array/plugin.h"
#include "ndops/array/error.h"

namespace ndops {
namespace {

constexpr std::array<std::string_view, kDeviceKindCount> kKindNames = {"cpu", "cuda", "custom"};

std::atomic<DeviceBackend*>& slot_of(DeviceKind kind) {
  static std::array<std::atomic<DeviceBackend*>, kDeviceKindCount> backends{};
  return backends.at(static_cast<std::size_t>(kind));
}

/// Null if there is none.
DeviceBackend* find_backend(DeviceKind kind) {
  if (kind == DeviceKind::kCuda && slot_of(kind).load() == nullptr) load_cuda_plugin();
  return slot_of(kind).load();
}

std::string why_missing(DeviceKind kind) {
  return kind == DeviceKind::kCuda ? load_cuda_plugin() : "no back end is installed for it";
}

constinit thread_local Device scoped_device;
std::atomic<bool> tf32_is_allowed{false};

}  // namespace

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : text(kKindNames.at(static_cast<std::size_t>(device.kind)), ":", device.index);
}

Device parse_device(std::string_view name) {
  const std::size_t colon = name.find(':');
  for (std::size_t kind = 0; kind < kKindNames.size(); ++kind) {
    if (name.substr(0, colon) != kKindNames[kind]) continue;
    Device device{static_cast<DeviceKind>(kind), 0};
    if (colon == std::string_view::npos) return device;
    const char* const end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + colon + 1, end, device.index);
    if (parsed.ec == std::errc() && parsed.ptr == end && device.index >= 0 && !device.is_cpu()) return device;
  }
  fail("'", name, "' is not a device; write cpu, cuda or cuda:N");
}

void install_backend(DeviceKind kind, std::unique_ptr<DeviceBackend> backend) {
  require(kind != DeviceKind::kCpu && backend != nullptr, "install_backend needs an accelerator and its back end");
  DeviceBackend* const installed = backend.release();
  if (DeviceBackend* none = nullptr; !slot_of(kind).compare_exchange_strong(none, installed)) {
    delete installed;
    fail(Device{kind, 0}, " already has a back end");
  }
}

DeviceBackend& backend_of(Device device) {
  DeviceBackend* const backend = find_backend(device.kind);
  if (backend == nullptr) fail_with(ErrorCode::kDevice, device, " is not available: ", why_missing(device.kind));
  if (device.index < 0 || device.index >= backend->device_count()) {
    fail_with(ErrorCode::kDevice, device, " is not available: there are ", backend->device_count(), " such devices");
  }
  return *backend;
}

CachingAllocator& allocator_of(Device device) {
  return device.is_cpu() ? host_allocator() : backend_of(device).allocator(device.index);
}

void synchronize(Device device) {
  if (device.is_cpu()) return;
  wait_for(device, backend_of(device).mark(device.index));
}

void DeviceScope::set_current(Device device) {
  if (!device.is_cpu()) backend_of(device);
  scoped_device = device;
}

DeviceScope::DeviceScope(Device device) : outer_(scoped_device) { set_current(device); }
DeviceScope::~DeviceScope() { scoped_device = outer_; }
Device DeviceScope::current() { return scoped_device; }

void set_allow_tf32(bool allow) { tf32_is_allowed = allow; }
bool allows_tf32() { return tf32_is_allowed; }

std::vector<DeviceStatus> list_devices() {
  std::vector<DeviceStatus> devices = {{Device{}, true, "the host's processors"}};
  for (const DeviceKind kind : {DeviceKind::kCuda, DeviceKind::kCustom}) {
    if (const DeviceBackend* const backend = find_backend(kind)) {
      for (int k = 0; k < backend->device_count(); ++k) devices.push_back({{kind, k}, true, backend->describe(k)});
    } else if (kind == DeviceKind::kCuda) {
      devices.push_back({{kind, 0}, false, why_missing(kind)});
    }
  }
  return devices;
}

}  // namespace ndops
