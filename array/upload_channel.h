#pragma once

#include <cstddef>
#include <memory>

#include "ndops/array/device.h"

namespace NDOPS_API ndops {

/// Refills some blocks of device memory from pinned memory again and again, beside the device's queue and so while it
/// computes. One thread at a time may use it. Its destructor waits for its uploads.
class UploadChannel {
 public:
  virtual ~UploadChannel() = default;

  // ---- For the thread that queues the work

  /// Makes later uploads wait for all that is queued on the device now, which may read the blocks.
  virtual void follow_queue() = 0;
  /// Makes what is queued from now on wait for the uploads so far.
  virtual void join_queue() = 0;

  // ---- For any thread. These leave the errors of queued work to whoever waits for that.

  /// Blocks until the pinned memory may be written again, which `follow_queue` must have allowed.
  virtual void wait_for_host_memory() = 0;
  virtual void upload(void* device_memory, const void* pinned_memory, std::size_t bytes) = 0;
};

/// A second base of a DeviceBackend whose devices can copy while they compute.
class UploadChannelSource {
 public:
  virtual ~UploadChannelSource();
  virtual std::unique_ptr<UploadChannel> open_upload_channel(int index) = 0;
};

/// The back end's own, or else one that goes through the queue.
std::unique_ptr<UploadChannel> open_upload_channel(Device device);

}  // namespace ndops
