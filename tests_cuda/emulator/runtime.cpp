// The CUDA runtime. Nothing runs until somebody waits for it, and no call waits unless NVIDIA promises that it does:
// neither freeing memory nor copying pageable memory does.

#include "tests_cuda/emulator/runtime.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace ndops::emulator {
namespace {

constexpr int kMultiprocessors = 4;

thread_local int current = 0;
thread_local cudaError_t last_error = cudaSuccess;

bool exists(int device) { return device >= 0 && device < kDevices; }

void run_until(Stream& stream, std::uint64_t position) {
  const Locked machine;
  if (stream.finished >= position) return;
  machine->memories[stream.device].open();
  for (; stream.finished < position; ++stream.finished) {
    stream.pending.front()();
    stream.pending.pop_front();
  }
  machine->memories[stream.device].close();
}

bool is_pinned(const void* address) {
  const Locked machine;
  const auto after = machine->pinned.upper_bound(static_cast<const std::byte*>(address));
  return after != machine->pinned.begin() && address < std::prev(after)->first + std::prev(after)->second;
}

/// Negative for host memory.
int owner_of(const void* address) {
  const Locked machine;
  for (int device = 0; device < kDevices; ++device) {
    if (machine->memories[device].covers(address)) return device;
  }
  return -1;
}

struct ErrorText {
  const char* name;
  const char* description;
};

ErrorText text_of(cudaError_t status) {
  switch (status) {
    case cudaSuccess:
      return {"cudaSuccess", "emulated success"};
    case cudaErrorInvalidValue:
      return {"cudaErrorInvalidValue", "emulated bad argument"};
    case cudaErrorMemoryAllocation:
      return {"cudaErrorMemoryAllocation", "emulated lack of memory"};
    case cudaErrorInvalidDevice:
      return {"cudaErrorInvalidDevice", "emulated bad device"};
    case cudaErrorInvalidResourceHandle:
      return {"cudaErrorInvalidResourceHandle", "emulated bad handle"};
    case cudaErrorStreamCaptureUnsupported:
      return {"cudaErrorStreamCaptureUnsupported", "emulated call that a capture forbids"};
    case cudaErrorStreamCaptureInvalidated:
      return {"cudaErrorStreamCaptureInvalidated", "emulated earlier fault in a capture"};
    default:
      return {"cudaErrorUnknown", "emulated failure"};
  }
}

}  // namespace

cudaError_t failure(cudaError_t status) { return last_error = status; }

int current_device() { return current; }

bool is_on_device(const void* first, std::size_t bytes) { return Locked()->memories[current].holds(first, bytes); }

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) { return enqueue(stream, Node{std::move(work)}); }

cudaError_t enqueue(cudaStream_t stream, Node node) {
  const Locked machine;
  Stream* const queue = find(machine->streams, stream);
  NDOPS_DEMAND(bad_handle(), queue != nullptr && queue->device == current);
  if (!queue->capture) {
    queue->pending.push_back(std::move(node.work));
    return cudaSuccess;
  }
  if (queue->capture->is_invalidated) return failure(cudaErrorStreamCaptureInvalidated);
  // CUDA would take another thread's work into the graph, where it doesn't belong.
  if (queue->capture->thread != std::this_thread::get_id()) crash("a thread queued work in another's capture");
  queue->capture->graph->nodes.push_back(std::move(node));
  return cudaSuccess;
}

void launch(void* stream, std::function<void()> work) {
  if (is_told_to_fail("cudaLaunchKernel")) {
    unknown();
  } else {
    enqueue(static_cast<cudaStream_t>(stream), std::move(work));
  }
}

}  // namespace ndops::emulator

using namespace ndops::emulator;

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t status) { return text_of(status).name; }
const char* cudaGetErrorString(cudaError_t status) { return text_of(status).description; }

cudaError_t cudaDriverGetVersion(int* version) {
  NDOPS_MAY_FAIL(unknown());
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  NDOPS_MAY_FAIL(unknown());
  *count = kDevices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  NDOPS_MAY_FAIL(unknown());
  *device = current;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(failure(cudaErrorInvalidDevice), exists(device));
  current = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* card, int device) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(failure(cudaErrorInvalidDevice), exists(device));
  *card = {};
  std::snprintf(card->name, sizeof(card->name), "emulated device %d", device);
  card->totalGlobalMem = Memory::kCapacity;
  card->multiProcessorCount = kMultiprocessors;
  card->major = 8;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(failure(cudaErrorInvalidDevice), exists(device));
  NDOPS_DEMAND(invalid(), attribute == cudaDevAttrMultiProcessorCount);
  *value = kMultiprocessors;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_UNSAFE_IN_CAPTURE();
  *block = bytes == 0 ? nullptr : Locked()->memories[current].allocate(bytes);
  return *block != nullptr || bytes == 0 ? cudaSuccess : failure(cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void* block) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_UNSAFE_IN_CAPTURE();
  if (block == nullptr) return cudaSuccess;
  const int owner = owner_of(block);
  NDOPS_DEMAND(invalid(), owner >= 0 && Locked()->memories[owner].release(block));
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned flags) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_UNSAFE_IN_CAPTURE();
  NDOPS_DEMAND(invalid(), (flags & ~(cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined)) == 0);
  if (bytes > Memory::kCapacity || posix_memalign(block, 256, bytes) != 0) return failure(cudaErrorMemoryAllocation);
  std::memset(*block, kPoison, bytes);
  Locked()->pinned.emplace(static_cast<std::byte*>(*block), bytes);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* block) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_UNSAFE_IN_CAPTURE();
  const auto entry = Locked()->pinned.extract(static_cast<std::byte*>(block));
  NDOPS_DEMAND(invalid(), !entry.empty());
  explicit_bzero(block, entry.mapped());  // a memset before free would be optimised away
  std::free(block);
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(invalid(), flags == 0 && is_pinned(on_host));
  *on_device = on_host;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  NDOPS_MAY_FAIL(unknown());
  *attributes = {};
  attributes->device = owner_of(address);
  attributes->type = is_pinned(address) ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered;
  if (attributes->device >= 0) attributes->type = cudaMemoryTypeDevice;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(invalid(),
               kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice);
  NDOPS_DEMAND(invalid(), kind == cudaMemcpyDeviceToHost ? owner_of(to) < 0 : is_on_device(to, bytes));
  NDOPS_DEMAND(invalid(), kind == cudaMemcpyHostToDevice ? owner_of(from) < 0 : is_on_device(from, bytes));
  const auto [low, high] = std::minmax({reinterpret_cast<std::uintptr_t>(to), reinterpret_cast<std::uintptr_t>(from)});
  NDOPS_DEMAND(invalid(), high - low >= bytes);
  Node node{[=] { std::memcpy(to, from, bytes); }, cudaGraphNodeTypeMemcpy};
  node.copy.srcPtr.ptr = const_cast<void*>(from);
  node.copy.dstPtr.ptr = to;
  return enqueue(stream, std::move(node));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(invalid(), flags == cudaStreamDefault || flags == cudaStreamNonBlocking);
  *stream = reinterpret_cast<cudaStream_t>(&Locked()->streams.emplace_back(Stream{current}));
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Locked machine;
  Stream* const queue = find(machine->streams, stream);
  NDOPS_DEMAND(bad_handle(), queue != nullptr);
  queue->is_destroyed = true;  // its work may still run
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_UNSAFE_IN_CAPTURE();
  const Locked machine;
  Stream* const queue = find(machine->streams, stream);
  NDOPS_DEMAND(bad_handle(), queue != nullptr);
  if (queue->capture) return break_capture(*queue);
  run_until(*queue, queue->end());
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  for (Stream& stream : machine->streams) {
    if (stream.device == current && stream.capture) return break_capture(stream);  // in every mode, from any thread
  }
  for (Stream& stream : machine->streams) {
    if (stream.device == current) run_until(stream, stream.end());
  }
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(invalid(), (flags & ~(cudaEventBlockingSync | cudaEventDisableTiming)) == 0);
  *event = reinterpret_cast<cudaEvent_t>(&Locked()->events.emplace_back(Event{current}));
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const Locked machine;
  Event* const mark = find(machine->events, event);
  NDOPS_DEMAND(bad_handle(), mark != nullptr);
  mark->is_destroyed = true;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  Event* const mark = find(machine->events, event);
  Stream* const queue = find(machine->streams, stream);
  NDOPS_DEMAND(bad_handle(), mark != nullptr && queue != nullptr && mark->device == queue->device);
  if (queue->capture) crash("events in a capture aren't emulated");
  *mark = {mark->device, queue, queue->end()};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_UNSAFE_IN_CAPTURE();
  const Locked machine;
  const Event* const mark = find(machine->events, event);
  NDOPS_DEMAND(bad_handle(), mark != nullptr);
  if (mark->stream != nullptr) run_until(*mark->stream, mark->position);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  const Event* const mark = find(machine->events, event);
  NDOPS_DEMAND(bad_handle(), mark != nullptr);
  NDOPS_DEMAND(invalid(), flags == cudaEventWaitDefault);
  if (capture_of(stream) != 0) crash("events in a capture aren't emulated");
  // A copy, since recording the event again doesn't change what is waited for.
  return enqueue(stream, [recorded = *mark] {
    if (recorded.stream != nullptr) run_until(*recorded.stream, recorded.position);
  });
}
