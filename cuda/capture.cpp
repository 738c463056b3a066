#include "cuda/capture.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "cuda/status.h"

namespace ndops::cuda {
namespace {

/// Work that needs more has kernels so long that replaying them would save next to nothing.
constexpr std::size_t kMostScratchBytes = std::size_t{512} << 20U;

thread_local Capture* running_capture = nullptr;

/// Lets a capturing thread call cudaMalloc and cudaFree.
class Relaxed {
 public:
  Relaxed() { check(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  Relaxed(const Relaxed&) = delete;
  Relaxed& operator=(const Relaxed&) = delete;
  ~Relaxed() { check_later(cudaThreadExchangeStreamCaptureMode(&mode_)); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

bool is_on_a_device(const void* memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, memory));
  return attributes.type == cudaMemoryTypeDevice;
}

/// CUDA also captures a copy from the host's memory, and would read that address at every launch, whatever lies there
/// by then. Callbacks, events and allocations likewise refer to what nothing here keeps alive.
bool is_self_contained(cudaGraphNode_t node) {
  cudaGraphNodeType type{};
  check(cudaGraphNodeGetType(node, &type));
  if (type != cudaGraphNodeTypeMemcpy) {
    return type == cudaGraphNodeTypeKernel || type == cudaGraphNodeTypeMemset || type == cudaGraphNodeTypeEmpty;
  }
  cudaMemcpy3DParms copy{};
  check(cudaGraphMemcpyNodeGetParams(node, &copy));
  return is_on_a_device(copy.srcPtr.ptr) && is_on_a_device(copy.dstPtr.ptr);
}

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count));
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) check(cudaGraphGetNodes(graph, nodes.data(), &count));
  return nodes;
}

struct DestroyGraph {
  void operator()(cudaGraph_t graph) const { check_later(cudaGraphDestroy(graph)); }
};
using OwnedGraph = std::unique_ptr<std::remove_pointer_t<cudaGraph_t>, DestroyGraph>;

class GraphRecording final : public DeviceBackend::Recording {
 public:
  GraphRecording(int index, const Queue& queue, cudaGraph_t graph, Keepsakes kept)
      : index_(index), stream_(static_cast<cudaStream_t>(queue.stream)), kept_(std::move(kept)) {
    check(cudaGraphInstantiateWithFlags(&graph_, graph, 0));
  }
  GraphRecording(const GraphRecording&) = delete;
  GraphRecording& operator=(const GraphRecording&) = delete;
  /// CUDA lets queued launches finish, and whoever gets the scratch blocks next is behind them in the queue.
  ~GraphRecording() override {
    int before = index_;
    check_later(cudaGetDevice(&before));
    check_later(cudaSetDevice(index_));
    check_later(cudaGraphExecDestroy(graph_));
    check_later(cudaSetDevice(before));
  }

  void replay() override {
    const CurrentDevice current(index_);
    const std::lock_guard lock(mutex_);
    check(cudaGraphLaunch(graph_, stream_));
  }

 private:
  int index_;
  cudaStream_t stream_;
  Keepsakes kept_;
  std::mutex mutex_;  // CUDA's graph objects have no lock of their own
  cudaGraphExec_t graph_ = nullptr;
};

}  // namespace

class Capture::Source final : public Allocator {
 public:
  explicit Source(Capture& capture) : capture_(capture) {}

  void* allocate(std::size_t bytes) override {
    const std::shared_ptr<void> block = capture_.recorder_.scratch_block(bytes, taken_);
    taken_.push_back(block);
    capture_.keep(block);
    return block.get();
  }
  void release(void* /*block*/, std::size_t /*bytes*/) noexcept override {}

 private:
  Capture& capture_;
  Keepsakes taken_;
};

Capture* Capture::on(int index) {
  return running_capture != nullptr && running_capture->recorder_.index_ == index ? running_capture : nullptr;
}

void Capture::forbid(int index, const char* action) {
  Capture* const capture = on(index);
  if (capture == nullptr) return;
  capture->is_spoilt_ = true;
  fail_with(ErrorCode::kDevice, "a kernel can't ", action, " while it is being recorded");
}

Capture::Capture(Recorder& recorder, const Queue& queue)
    : recorder_(recorder), queue_(queue), scratch_(std::make_unique<Source>(*this)) {
  queue_.stream = recorder.stream_;
  scratch_.set_cache_limit(std::numeric_limits<std::size_t>::max());
  check(cudaStreamBeginCapture(recorder.stream_, cudaStreamCaptureModeThreadLocal));
  running_capture = this;
}

Capture::~Capture() {
  is_spoilt_ = true;
  if (running_capture == this) end();
}

void Capture::hold(std::recursive_mutex& mutex) {
  if (std::ranges::none_of(held_, [&](const auto& lock) { return lock.mutex() == &mutex; })) held_.emplace_back(mutex);
}

cudaGraph_t Capture::end() noexcept {
  running_capture = nullptr;
  cudaGraph_t graph = nullptr;
  const cudaError_t status = cudaStreamEndCapture(recorder_.stream_, &graph);
  held_.clear();
  cudaGetLastError();  // or the next launch would be blamed
  if (status != cudaSuccess) return nullptr;
  OwnedGraph owned(graph);
  return is_spoilt_ ? nullptr : owned.release();
}

std::shared_ptr<void> Recorder::scratch_block(std::size_t bytes, const Keepsakes& taken) {
  std::erase_if(scratch_blocks_, [](const auto& entry) { return entry.second.expired(); });
  std::size_t total = bytes;
  for (const auto& [size, entry] : scratch_blocks_) {
    total += size;
    std::shared_ptr<void> block = size == bytes ? entry.lock() : nullptr;
    if (block && std::find(taken.begin(), taken.end(), block) == taken.end()) return block;
  }
  if (total > kMostScratchBytes) fail_with(ErrorCode::kOutOfMemory, "recordings would hold too much scratch memory");
  const Relaxed relaxed;
  std::shared_ptr<void> block(memory_.allocate(bytes),
                              [&memory = memory_, bytes](void* first) { memory.release(first, bytes); });
  scratch_blocks_.emplace(bytes, block);
  return block;
}

std::unique_ptr<DeviceBackend::Recording> Recorder::record(const Queue& queue, const std::function<void()>& body) {
  if (running_capture != nullptr) return nullptr;
  const std::lock_guard lock(mutex_);
  try {
    const CurrentDevice current(index_);
    // A blocking stream's capture would be spoilt by anybody's use of the default stream.
    if (stream_ == nullptr) check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    Capture capture(*this, queue);
    body();
    const OwnedGraph graph(capture.end());
    if (!graph || !std::ranges::all_of(nodes_of(graph.get()), is_self_contained)) return nullptr;
    return std::make_unique<GraphRecording>(index_, queue, graph.get(), std::move(capture.kept_));
  } catch (const Error&) {
    return nullptr;  // what isn't the capture's fault will be thrown again when the kernels are launched one by one
  }
}

}  // namespace ndops::cuda
