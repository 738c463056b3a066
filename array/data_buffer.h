#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "ndops/array/device.h"
#include "ndops/array/small_vector.h"

namespace ndops {

enum class Access : std::uint8_t {
  kRead,
  kWrite,      ///< Some bytes change, so the others must be current first.
  kOverwrite,  ///< All bytes change.
};

/// The memory behind an array and its views: a copy on the host, on each accelerator that has used it, or both. It
/// knows which are current, copies only when the other is asked for, and counts writes.
class DataBuffer {
 public:
  DataBuffer(std::size_t bytes, Device home);
  /// Borrows host memory.
  DataBuffer(std::byte* memory, std::size_t bytes, bool read_only, std::function<void()> deleter);
  DataBuffer(const DataBuffer&) = delete;
  DataBuffer& operator=(const DataBuffer&) = delete;
  ~DataBuffer();

  std::size_t bytes() const { return bytes_; }
  /// Where ops on this buffer run.
  Device home() const { return home_; }
  bool has_device_copy() const { return has_device_copy_.load(std::memory_order_acquire); }

  /// The memory on that device, current and ready for the access. Work on an accelerator that uses it must be
  /// reported with `queued`.
  std::byte* acquire(Device device, Access access) {
    if (access != Access::kRead) begin_write();
    if (device.is_cpu() && !has_device_copy()) return host_;
    return device.is_cpu() ? acquire_on_host(access) : acquire_on_device(device, access);
  }
  void queued(Device device, DeviceBackend::Ticket ticket, Access access);
  /// Waits for the queued work that stands in the way of the access.
  void wait(Access access);

  std::uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  bool is_stale() const { return is_volatile() || version() != clean_version_; }
  void mark_clean() { clean_version_ = version(); }
  /// Takes note of a write to the host copy that didn't go through `acquire`.
  void mark_changed();
  bool is_volatile() const { return volatile_.load(std::memory_order_relaxed); }
  void set_volatile(bool value) { volatile_.store(value, std::memory_order_relaxed); }
  bool is_read_only() const { return read_only_; }

 private:
  /// A copy is kept until the buffer goes, since another thread may be about to queue work on it.
  struct DeviceCopy {
    Device device;
    std::byte* memory = nullptr;
    bool is_current = false;
    DeviceBackend::Ticket last_write = 0;
    DeviceBackend::Ticket last_use = 0;
    DeviceBackend::Ticket last_upload = 0;  // until then the host copy is being read
  };

  DeviceCopy& copy_on(Device device);
  void begin_write();
  std::byte* acquire_on_host(Access access);
  std::byte* acquire_on_device(Device device, Access access);
  void fetch_to_host();
  void wait_for_uploads();

  std::byte* host_ = nullptr;
  std::size_t bytes_;
  Device home_;
  std::atomic<std::uint64_t> version_{1};
  std::atomic<std::uint64_t> clean_version_{0};
  std::atomic<bool> volatile_{false};
  std::atomic<bool> has_device_copy_{false};
  bool read_only_ = false;
  bool borrowed_ = false;
  std::function<void()> deleter_;

  std::mutex mutex_;  // guards what follows, and host_ once there is a device copy
  SmallVector<DeviceCopy, 1> copies_;
  bool host_is_current_ = true;
};

}  // namespace ndops
