#include "array/upload_channel.h"

#include <algorithm>
#include <utility>

#include "array/device_waits.h"
#include "ndops/array/small_vector.h"

namespace ndops {
namespace {

/// The queue orders the uploads and the work. Only its own thread touches it, so that thread gets its errors.
class QueueChannel final : public UploadChannel {
 public:
  explicit QueueChannel(Device device) : device_(device) {}
  ~QueueChannel() override { wait_keeping_errors(device_, last_upload_); }

  void follow_queue() override { wait_for(device_, std::exchange(last_upload_, 0)); }
  void join_queue() override {
    for (const Copy& copy : copies_)
      last_upload_ = std::max(last_upload_, backend_of(device_).upload(device_.index, copy.to, copy.from, copy.bytes));
  }
  void wait_for_host_memory() override { copies_.clear(); }
  void upload(void* device_memory, const void* pinned_memory, std::size_t bytes) override {
    copies_.push_back({device_memory, pinned_memory, bytes});
  }

 private:
  struct Copy {
    void* to;
    const void* from;
    std::size_t bytes;
  };

  Device device_;
  SmallVector<Copy, 3> copies_;
  DeviceBackend::Ticket last_upload_ = 0;
};

}  // namespace

UploadChannelSource::~UploadChannelSource() = default;

std::unique_ptr<UploadChannel> open_upload_channel(Device device) {
  auto* const source = dynamic_cast<UploadChannelSource*>(&backend_of(device));
  return source != nullptr ? source->open_upload_channel(device.index) : std::make_unique<QueueChannel>(device);
}

}  // namespace ndops
