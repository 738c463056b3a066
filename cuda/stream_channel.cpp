#include "cuda/stream_channel.h"

#include "cuda/status.h"

namespace ndops::cuda {
namespace {

struct Destroy {
  void operator()(cudaEvent_t event) const { check_later(cudaEventDestroy(event)); }
  void operator()(cudaStream_t stream) const {
    check_later(cudaStreamSynchronize(stream));
    check_later(cudaStreamDestroy(stream));
  }
};
using Event = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, Destroy>;
using Stream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, Destroy>;

/// A thread that waits for it sleeps, and leaves its core to others.
Event new_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync));
  return Event(event);
}

Stream new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

/// Waiting for an event that has never been recorded returns at once.
class StreamChannel final : public UploadChannel {
 public:
  StreamChannel(int index, cudaStream_t compute) : index_(index), compute_(compute) {}

  void follow_queue() override {
    const CurrentDevice current(index_);
    check(cudaEventRecord(consumed_.get(), compute_));
  }
  void join_queue() override {
    const CurrentDevice current(index_);
    check(cudaStreamWaitEvent(compute_, arrived_.get(), 0));
  }
  void wait_for_host_memory() override {
    const CurrentDevice current(index_);
    check(cudaEventSynchronize(arrived_.get()));
  }
  void upload(void* device_memory, const void* pinned_memory, std::size_t bytes) override {
    const CurrentDevice current(index_);
    check(cudaStreamWaitEvent(transfer_.get(), consumed_.get(), 0));
    check(cudaMemcpyAsync(device_memory, pinned_memory, bytes, cudaMemcpyHostToDevice, transfer_.get()));
    check(cudaEventRecord(arrived_.get(), transfer_.get()));
  }

 private:
  int index_;
  cudaStream_t compute_;
  Event consumed_ = new_event();
  Event arrived_ = new_event();
  Stream transfer_ = new_stream();
};

}  // namespace

std::unique_ptr<UploadChannel> open_stream_channel(int index, cudaStream_t compute) {
  const CurrentDevice current(index);
  return std::make_unique<StreamChannel>(index, compute);
}

}  // namespace ndops::cuda
