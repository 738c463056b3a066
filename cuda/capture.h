#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <mutex>
#include <vector>

#include "cuda/kernels/queue.h"
#include "ndops/array/device.h"

namespace ndops::cuda {

/// What a recording's kernels refer to, and must outlive it.
using Keepsakes = std::vector<std::shared_ptr<const void>>;

/// Makes CUDA graphs for one device. It captures on a stream of its own, in the mode that restricts only the capturing
/// thread, so other threads go on queueing, waiting and allocating.
class Recorder {
 public:
  Recorder(int index, CachingAllocator& memory) : index_(index), memory_(memory) {}

  /// See DeviceBackend::record. The recording is launched on the queue.
  std::unique_ptr<DeviceBackend::Recording> record(const Queue& queue, const std::function<void()>& body);

 private:
  friend class Capture;

  /// A block that isn't among `taken`. All recordings share these, since the queue runs one graph at a time and
  /// scratch memory holds nothing between launches.
  std::shared_ptr<void> scratch_block(std::size_t bytes, const Keepsakes& taken);

  int index_;
  CachingAllocator& memory_;
  std::mutex mutex_;
  cudaStream_t stream_ = nullptr;
  std::multimap<std::size_t, std::weak_ptr<void>> scratch_blocks_;
};

/// While it lives, the work that this thread queues on a device goes into a graph.
class Capture {
 public:
  /// Null unless this thread is capturing on that device.
  static Capture* on(int index);
  /// If this thread is capturing on the device, spoils that capture and throws.
  static void forbid(int index, const char* action);

  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  const Queue& queue() const { return queue_; }
  /// Stands in for the device's allocator, which would hand the blocks on while the graph still uses them.
  CachingAllocator& scratch() { return scratch_; }
  /// Keeps it for as long as the recording lives.
  void keep(std::shared_ptr<const void> thing) { kept_.push_back(std::move(thing)); }
  /// Keeps other threads from taking the lock until the capture ends.
  void hold(std::recursive_mutex& mutex);

 private:
  friend class Recorder;
  class Source;

  Capture(Recorder& recorder, const Queue& queue);
  /// Null if the capture was spoilt.
  cudaGraph_t end() noexcept;

  Recorder& recorder_;
  Queue queue_;
  Keepsakes kept_;
  CachingAllocator scratch_;
  std::vector<std::unique_lock<std::recursive_mutex>> held_;
  bool is_spoilt_ = false;
};

}  // namespace ndops::cuda
