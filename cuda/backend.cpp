#include "cuda/backend.h"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <limits>
#include <unordered_map>

#include "cuda/capture.h"
#include "cuda/generated/compiler.h"
#include "cuda/status.h"
#include "cuda/stream_channel.h"
#include "cuda/uploader.h"

namespace ndops::cuda {
namespace {

/// Null if there is no room; any other failure throws.
void* unless_full(cudaError_t status, void* block) {
  if (status != cudaErrorMemoryAllocation) check(status);
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess ? block : nullptr;
}

/// Queued work may still use a block that is given back, and cudaFree doesn't promise to wait for it. Only the stream
/// is waited for, since waiting for the device fails while any thread captures.
class DeviceMemory final : public Allocator {
 public:
  DeviceMemory(int index, const std::atomic<cudaStream_t>& stream) : index_(index), stream_(stream) {}
  void* allocate(std::size_t bytes) override {
    const CurrentDevice current(index_);
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, bytes);
    return unless_full(status, block);
  }
  void release(void* block, std::size_t /*bytes*/) noexcept override {
    int before = index_;
    check_later(cudaGetDevice(&before));
    check_later(cudaSetDevice(index_));
    if (stream_ != nullptr) check_later(cudaStreamSynchronize(stream_));
    check_later(cudaFree(block));
    check_later(cudaSetDevice(before));
  }

 private:
  int index_;
  const std::atomic<cudaStream_t>& stream_;
};

class PinnedMemory final : public Allocator {
 public:
  void* allocate(std::size_t bytes) override {
    void* block = nullptr;
    const cudaError_t status = cudaHostAlloc(&block, bytes, cudaHostAllocPortable);
    return unless_full(status, block);
  }
  void release(void* block, std::size_t /*bytes*/) noexcept override { check_later(cudaFreeHost(block)); }
};

bool is_pinned(const void* memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, memory));
  return attributes.type == cudaMemoryTypeHost;
}

/// Numbers the messages of checks, so that a kernel can name one. When there are too many, those whose number nobody
/// holds are forgotten.
class CheckMessages {
 public:
  std::shared_ptr<const int64_t> number_of(const std::string& message) {
    if (const auto found = numbers_.find(message); found != numbers_.end()) return found->second;
    if (numbers_.size() >= most_kept_) {
      std::erase_if(numbers_, [](const auto& entry) { return entry.second.use_count() == 1; });
      most_kept_ = kRoom + (2 * numbers_.size());
    }
    return numbers_.emplace(message, std::make_shared<const int64_t>(++issued_)).first->second;
  }
  std::string text_of(int64_t number) const {
    const auto found = std::ranges::find(numbers_, number, [](const auto& entry) { return *entry.second; });
    return found != numbers_.end() ? found->first : "its condition doesn't hold";
  }

 private:
  static constexpr std::size_t kRoom = 4096;

  std::unordered_map<std::string, std::shared_ptr<const int64_t>> numbers_;
  std::size_t most_kept_ = kRoom;
  int64_t issued_ = 0;
};

struct Faults {
  IndexFault index;
  CheckFault check;
};

/// One device. All its work goes on one stream, in order, which is what lets the allocator hand a block out again
/// as soon as it is released. The stream is made on first use, since a context takes time and memory. A thread
/// that is capturing gets the capture's queue and allocator instead.
class Unit {
 public:
  explicit Unit(int index)
      : index_(index), allocator_(std::make_unique<DeviceMemory>(index, stream_)), recorder_(index, allocator_) {
    // Allocating and freeing stall the device, so blocks go back only when memory runs out.
    allocator_.set_cache_limit(std::numeric_limits<std::size_t>::max());
  }

  CachingAllocator& allocator() {
    Capture* const capture = Capture::on(index_);
    return capture != nullptr ? capture->scratch() : allocator_;
  }
  cudaStream_t stream() { return static_cast<cudaStream_t>(queue().stream); }

  const Queue& queue() {
    if (!is_started_.load(std::memory_order_acquire)) start();
    const Capture* const capture = Capture::on(index_);
    return capture != nullptr ? capture->queue() : queue_;
  }

  std::unique_ptr<DeviceBackend::Recording> record(const std::function<void()>& body) {
    return recorder_.record(queue(), body);
  }

  CheckReport check_report(const std::string& message) {
    if (!is_started_.load(std::memory_order_acquire)) start();
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<const int64_t> number = messages_.number_of(message);
    if (Capture* const capture = Capture::on(index_)) capture->keep(number);
    return {check_fault_on_device_, *number};
  }

  /// A ticket is only a count, which costs far less than an event after every op. Waiting for any unfinished one
  /// waits for the whole stream.
  DeviceBackend::Ticket mark() { return ++issued_; }

  void wait(DeviceBackend::Ticket ticket) {
    Capture::forbid(index_, "wait");
    if (ticket <= finished_) return;
    const DeviceBackend::Ticket issued = issued_;
    const CurrentDevice current(index_);
    check(cudaStreamSynchronize(stream()));
    const std::lock_guard lock(mutex_);
    finished_ = std::max<DeviceBackend::Ticket>(finished_, issued);
    throw_failed_check();
    volatile IndexFault& fault = faults_->index;
    if (fault.happened == 0) {
      throw_kept_failure();
      return;
    }
    const int64_t index = fault.index;
    const int64_t extent = fault.extent;
    fault.happened = 0;
    fail("an earlier gather, scatter or one-hot on cuda:", index_, " had the index ", index,
         ", which is out of range for an extent of ", extent);
  }

  DeviceBackend::Ticket upload(void* to, const void* from, std::size_t bytes) {
    if (bytes == 0) return 0;
    Capture::forbid(index_, "upload");
    const CurrentDevice current(index_);
    if (!is_started_.load(std::memory_order_acquire)) start();
    const bool pinned = is_pinned(from);
    const auto send = [&] {
      uploader_->upload(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes, pinned);
    };
    try {
      send();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kOutOfMemory) throw;
      allocator_.release_cached();  // the uploader's own blocks don't come from the cache, which may fill the card
      send();
    }
    return pinned ? mark() : 0;
  }

 private:
  void throw_failed_check() {
    volatile CheckFault& fault = faults_->check;
    const int64_t number = fault.message;
    if (number == 0) return;
    const double element = fault.element;
    const std::string shown = fault.has_element != 0 ? text(", but one is ", element) : "";
    fault.message = 0;
    faults_->index.happened = 0;  // the data that failed may have gone on to serve as indices
    fail("an earlier check on cuda:", index_, " failed: ", messages_.text_of(number), shown);
  }

  void start() {
    const std::lock_guard lock(mutex_);
    if (is_started_) return;
    const CurrentDevice current(index_);
    check(cudaDeviceGetAttribute(&queue_.multiprocessors, cudaDevAttrMultiProcessorCount, index_));
    // In host memory that the device can write to, so looking at it after a wait needs no copy.
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, sizeof(Faults), cudaHostAllocMapped));
    faults_ = ::new (memory) Faults{};
    check(cudaHostGetDevicePointer(&memory, faults_, 0));
    queue_.fault = &static_cast<Faults*>(memory)->index;
    check_fault_on_device_ = &static_cast<Faults*>(memory)->check;
    cudaStream_t created = nullptr;
    check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking));
    queue_.stream = stream_ = created;
    uploader_ = std::make_unique<Uploader>(created);
    is_started_.store(true, std::memory_order_release);
  }

  int index_;
  std::atomic<cudaStream_t> stream_{nullptr};
  CachingAllocator allocator_;
  Recorder recorder_;
  std::mutex mutex_;
  std::atomic<bool> is_started_{false};
  Queue queue_;
  Faults* faults_ = nullptr;
  CheckFault* check_fault_on_device_ = nullptr;
  CheckMessages messages_;
  std::unique_ptr<Uploader> uploader_;
  std::atomic<DeviceBackend::Ticket> issued_{0};
  std::atomic<DeviceBackend::Ticket> finished_{0};
};

class NamedRange {
 public:
  explicit NamedRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
  ~NamedRange() { nvtxRangePop(); }
};

class Backend final : public DeviceBackend, public UploadChannelSource {
 public:
  explicit Backend(int count) {
    for (int index = 0; index < count; ++index) units_.emplace_back(index);
  }

  Unit& unit(int index) { return units_[index]; }

  int device_count() const override { return static_cast<int>(units_.size()); }
  std::string describe(int index) const override {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, index));
    return text(card.name, ", ", card.totalGlobalMem >> 20U, " MiB, compute capability ", card.major, ".", card.minor,
                generated::can_compile() ? "" : "; without NVRTC, so elementwise chains aren't fused");
  }
  CachingAllocator& allocator(int index) override { return unit(index).allocator(); }
  CachingAllocator& pinned_allocator() override { return pinned_; }
  Ticket upload(int index, void* device_memory, const void* host_memory, std::size_t bytes) override {
    return unit(index).upload(device_memory, host_memory, bytes);
  }
  void download(int index, void* host_memory, const void* device_memory, std::size_t bytes) override {
    if (bytes == 0) return;
    Capture::forbid(index, "download");
    const CurrentDevice current(index);
    check(cudaMemcpyAsync(host_memory, device_memory, bytes, cudaMemcpyDeviceToHost, unit(index).stream()));
  }
  Ticket mark(int index) override { return unit(index).mark(); }
  void wait(int index, Ticket ticket) override { unit(index).wait(ticket); }
  void run_kernel(int index, const std::string& op_name, const std::function<void()>& body) override {
    // Always set: that also binds the device's context to this thread for a user's kernel, which has its own runtime.
    const CurrentDevice current(index);
    check(cudaSetDevice(index));
    const NamedRange range(op_name);
    body();
  }
  std::unique_ptr<Recording> record(int index, const std::function<void()>& body) override {
    return unit(index).record(body);
  }
  void* native_queue(int index) override { return unit(index).stream(); }
  std::unique_ptr<UploadChannel> open_upload_channel(int index) override {
    Capture::forbid(index, "upload");
    return open_stream_channel(index, unit(index).stream());
  }

 private:
  std::deque<Unit> units_;
  CachingAllocator pinned_{std::make_unique<PinnedMemory>()};
};

}  // namespace

void install() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver));
  if (driver == 0) fail_with(ErrorCode::kDevice, "no NVIDIA driver is installed (libcuda.so.1 was not found)");
  if (driver / 1000 < CUDART_VERSION / 1000) {
    fail_with(ErrorCode::kDevice, "the NVIDIA driver supports CUDA ", driver / 1000,
              ", but the plug-in was built with CUDA ", CUDART_VERSION / 1000);
  }
  int count = 0;
  check(cudaGetDeviceCount(&count));
  if (count == 0) fail_with(ErrorCode::kDevice, "the NVIDIA driver sees no GPU");
  install_backend(DeviceKind::kCuda, std::make_unique<Backend>(count));
}

const Queue& queue_of(Device device) { return static_cast<Backend&>(backend_of(device)).unit(device.index).queue(); }

CheckReport check_report(Device device, const std::string& message) {
  return static_cast<Backend&>(backend_of(device)).unit(device.index).check_report(message);
}

}  // namespace ndops::cuda
