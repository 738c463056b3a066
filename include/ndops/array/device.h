#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ndops/array/allocator.h"

namespace NDOPS_API ndops {

enum class DeviceKind : std::uint8_t {
  kCpu,
  kCuda,
  kCustom,  ///< A back end that the program installs itself.
};
inline constexpr int kDeviceKindCount = 3;

struct Device {
  DeviceKind kind = DeviceKind::kCpu;
  int index = 0;

  bool is_cpu() const noexcept { return kind == DeviceKind::kCpu; }
  friend bool operator==(const Device&, const Device&) = default;
};

/// "cpu", "cuda:0".
std::string to_string(Device device);
/// Reads "cpu", "cuda" or "cuda:1". Throws on anything else.
Device parse_device(std::string_view name);

/// What the library needs from an accelerator. Each of its devices has its own memory and works through a queue in
/// order, so a block may be reused as soon as the last work on it is queued.
class DeviceBackend {
 public:
  /// A place in a device's queue. Later places are greater, and 0 is always finished.
  using Ticket = std::uint64_t;

  /// Work that was set down once, on fixed addresses, and can be queued again at little cost.
  class Recording {
   public:
    virtual ~Recording() = default;
    virtual void replay() = 0;
  };

  virtual ~DeviceBackend() = default;
  virtual int device_count() const = 0;
  virtual std::string describe(int index) const = 0;
  virtual CachingAllocator& allocator(int index) = 0;
  /// Host memory that the devices can copy from and to while the host goes on.
  virtual CachingAllocator& pinned_allocator() { return host_allocator(); }
  /// Queues a copy, and returns the place until which the host memory must stay as it is: 0 if it has been read.
  virtual Ticket upload(int index, void* device_memory, const void* host_memory, std::size_t bytes) = 0;
  /// Queues a copy. The host memory must stay valid, and unread, until that has been waited for.
  virtual void download(int index, void* host_memory, const void* device_memory, std::size_t bytes) = 0;
  /// The place after everything queued so far.
  virtual Ticket mark(int index) = 0;
  /// Blocks until the queue has reached the ticket, and throws the error of any work that failed.
  virtual void wait(int index, Ticket ticket) = 0;
  /// Surrounds every kernel, which queues its work in `body`.
  virtual void run_kernel(int /*index*/, const std::string& /*op_name*/, const std::function<void()>& body) { body(); }
  /// Sets down the kernels that `body` launches, without running them, and keeps the scratch memory that they take.
  /// Null if the back end can't, and nothing has been queued then.
  virtual std::unique_ptr<Recording> record(int /*index*/, const std::function<void()>& /*body*/) { return nullptr; }
  /// The vendor's handle of the queue.
  virtual void* native_queue(int /*index*/) { return nullptr; }
};

/// Makes a kind of device available for the rest of the process. Throws if it already has a back end.
void install_backend(DeviceKind kind, std::unique_ptr<DeviceBackend> backend);
/// An accelerator's back end. Throws a device Error that says why if the device is missing.
DeviceBackend& backend_of(Device device);
CachingAllocator& allocator_of(Device device);
/// Waits for everything queued on the device.
void synchronize(Device device);

/// Makes the ops and graphs that this thread runs, while it lives, use a device even if all their inputs are on the
/// host. Their results are then on that device, and their inputs get a copy there.
class DeviceScope {
 public:
  /// Throws if the device is missing.
  explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  /// The CPU outside any scope.
  static Device current();
  /// Changes the thread's device until the innermost scope ends, or for good if there is none.
  static void set_current(Device device);

 private:
  Device outer_;
};

/// Lets float32 matrix products and convolutions on CUDA round their inputs to 10 bits of mantissa, which makes them
/// several times faster on recent cards. Off by default.
void set_allow_tf32(bool allow);
bool allows_tf32();

struct DeviceStatus {
  Device device;
  bool available = false;
  std::string description;  ///< What the device is, or why it is missing.
};
/// Loads the CUDA plug-in, if there is one, to ask it.
std::vector<DeviceStatus> list_devices();

}  // namespace ndops
