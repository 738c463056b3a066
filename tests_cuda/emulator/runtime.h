#pragma once

// The state of the emulated CUDA runtime.

#include <array>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "tests_cuda/emulator/machine.h"
#include "tests_cuda/emulator/memory.h"

namespace ndops::emulator {

inline constexpr int kDevices = 2;

struct Node {
  std::function<void()> work;
  cudaGraphNodeType type = cudaGraphNodeTypeKernel;
  cudaMemcpy3DParms copy = {};
};

/// Captured or instantiated.
struct Graph {
  int device;
  std::vector<Node> nodes = {};
};

struct Capture {
  std::uint64_t number;
  std::thread::id thread;
  cudaStreamCaptureMode mode;
  std::shared_ptr<Graph> graph;
  bool is_invalidated = false;
};

struct Stream {
  int device;
  std::optional<Capture> capture = {};
  std::deque<std::function<void()>> pending = {};
  std::uint64_t finished = 0;
  bool is_destroyed = false;

  std::uint64_t end() const { return finished + pending.size(); }
};

struct Event {
  int device;
  Stream* stream = nullptr;  // until it is recorded
  std::uint64_t position = 0;
  bool is_destroyed = false;
};

struct Machine {
  std::recursive_mutex mutex;
  std::array<Memory, kDevices> memories;
  std::map<const std::byte*, std::size_t> pinned;
  std::deque<Stream> streams;
  std::deque<Event> events;
  std::map<const void*, std::shared_ptr<Graph>> graphs;
  std::map<const void*, std::shared_ptr<const Graph>> instances;
  std::uint64_t captures = 0;
};

/// Holds the lock for as long as it lives.
class Locked {
 public:
  Locked() : lock_(machine().mutex) {}
  Machine* operator->() const { return &machine(); }

 private:
  static Machine& machine() {
    static auto* const instance = new Machine;  // arrays may be freed during exit
    return *instance;
  }

  std::lock_guard<std::recursive_mutex> lock_;
};

/// Leaves the status for cudaGetLastError, and returns it.
cudaError_t failure(cudaError_t status);
inline cudaError_t invalid() { return failure(cudaErrorInvalidValue); }
inline cudaError_t bad_handle() { return failure(cudaErrorInvalidResourceHandle); }
inline cudaError_t unknown() { return failure(cudaErrorUnknown); }

/// Null for anything else, which includes the default stream: the plug-in has no business on it.
template <class Object>
Object* find(std::deque<Object>& all, const void* handle) {
  for (Object& each : all) {
    if (&each == handle && !each.is_destroyed) return &each;
  }
  return nullptr;
}

/// Puts the node in the stream's graph if it is capturing, and else in its queue.
cudaError_t enqueue(cudaStream_t stream, Node node);

/// Invalidates the stream's capture, and returns the failure of the call that did so.
cudaError_t break_capture(Stream& stream);
/// For a call such as cudaMalloc, which the capture modes may prohibit. If they do, their captures are invalidated.
bool may_make_unsafe_call();

}  // namespace ndops::emulator

#define NDOPS_UNSAFE_IN_CAPTURE() \
  NDOPS_DEMAND(::ndops::emulator::failure(cudaErrorStreamCaptureUnsupported), ::ndops::emulator::may_make_unsafe_call())
