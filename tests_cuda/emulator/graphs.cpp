// Stream capture and CUDA graphs. A node is the work that would have been queued, with the arguments that it had then.

#include <utility>

#include "tests_cuda/emulator/runtime.h"

namespace ndops::emulator {
namespace {

thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

bool prohibits_unsafe_calls(const Capture& capture) {
  if (thread_mode == cudaStreamCaptureModeRelaxed) return false;
  if (capture.thread == std::this_thread::get_id()) return capture.mode != cudaStreamCaptureModeRelaxed;
  return thread_mode == cudaStreamCaptureModeGlobal && capture.mode == cudaStreamCaptureModeGlobal;
}

const Node& node_of(cudaGraphNode_t node) { return *reinterpret_cast<const Node*>(node); }

}  // namespace

std::uint64_t capture_of(cudaStream_t stream) {
  const Locked machine;
  const Stream* const queue = find(machine->streams, stream);
  return queue != nullptr && queue->capture ? queue->capture->number : 0;
}

cudaError_t break_capture(Stream& stream) {
  if (stream.capture) stream.capture->is_invalidated = true;
  return failure(cudaErrorStreamCaptureUnsupported);
}

bool may_make_unsafe_call() {
  const Locked machine;
  bool may = true;
  for (Stream& stream : machine->streams) {
    if (!stream.capture || !prohibits_unsafe_calls(*stream.capture)) continue;
    stream.capture->is_invalidated = true;
    may = false;
  }
  return may;
}

}  // namespace ndops::emulator

using namespace ndops::emulator;

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  NDOPS_MAY_FAIL(unknown());
  std::swap(*mode, thread_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  Stream* const queue = find(machine->streams, stream);
  NDOPS_DEMAND(bad_handle(), queue != nullptr && queue->device == current_device());
  NDOPS_DEMAND(failure(cudaErrorIllegalState), !queue->capture);
  queue->capture = {++machine->captures, std::this_thread::get_id(), mode, std::make_shared<Graph>(queue->device)};
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  const Stream* const queue = find(machine->streams, stream);
  NDOPS_DEMAND(bad_handle(), queue != nullptr);
  *status = cudaStreamCaptureStatusNone;
  if (!queue->capture) return cudaSuccess;
  *status = queue->capture->is_invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Locked machine;
  *graph = nullptr;
  Stream* const queue = find(machine->streams, stream);
  NDOPS_DEMAND(bad_handle(), queue != nullptr);
  const std::optional<Capture> capture = std::exchange(queue->capture, std::nullopt);
  if (!capture) return failure(cudaErrorIllegalState);
  NDOPS_DEMAND(failure(cudaErrorStreamCaptureWrongThread),
               capture->mode == cudaStreamCaptureModeRelaxed || capture->thread == std::this_thread::get_id());
  NDOPS_MAY_FAIL(unknown());
  if (capture->is_invalidated) return failure(cudaErrorStreamCaptureInvalidated);
  *graph = reinterpret_cast<cudaGraph_t>(capture->graph.get());
  machine->graphs.emplace(*graph, capture->graph);
  return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  NDOPS_DEMAND(invalid(), machine->graphs.contains(graph));
  std::vector<Node>& all = machine->graphs.at(graph)->nodes;
  for (std::size_t k = 0; nodes != nullptr && k < *count; ++k) {
    nodes[k] = k < all.size() ? reinterpret_cast<cudaGraphNode_t>(&all[k]) : nullptr;
  }
  *count = nodes == nullptr ? all.size() : std::min(*count, all.size());
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(invalid(), node != nullptr);
  *type = node_of(node).type;
  return cudaSuccess;
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* copy) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(invalid(), node != nullptr && node_of(node).type == cudaGraphNodeTypeMemcpy);
  *copy = node_of(node).copy;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_DEMAND(invalid(), Locked()->graphs.erase(graph) == 1);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph, unsigned long long flags) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_UNSAFE_IN_CAPTURE();
  const Locked machine;
  NDOPS_DEMAND(invalid(), flags == 0 && machine->graphs.contains(graph));
  const auto copy = std::make_shared<Graph>(*machine->graphs.at(graph));
  *instance = reinterpret_cast<cudaGraphExec_t>(copy.get());
  machine->instances.emplace(*instance, copy);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  NDOPS_MAY_FAIL(unknown());
  const Locked machine;
  NDOPS_DEMAND(invalid(), machine->instances.contains(instance) && capture_of(stream) == 0);
  // Shared, since a launch that is queued outlives cudaGraphExecDestroy.
  const std::shared_ptr<const Graph> graph = machine->instances.at(instance);
  NDOPS_DEMAND(invalid(), graph->device == current_device());
  return enqueue(stream, [graph] {
    for (const Node& node : graph->nodes) node.work();
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  NDOPS_MAY_FAIL(unknown());
  NDOPS_UNSAFE_IN_CAPTURE();
  NDOPS_DEMAND(invalid(), Locked()->instances.erase(instance) == 1);
  return cudaSuccess;
}
