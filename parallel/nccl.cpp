// libndops_nccl.so. It is apart from the MPI plug-in so that one loads on a machine without NVIDIA's libraries.

#include <cuda_runtime_api.h>
#include <nccl.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "train/transport.h"

namespace ndops {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

void check(ncclResult_t status) {
  if (status == ncclSuccess) return;
  throw std::runtime_error(std::string("NCCL: ") + ncclGetErrorString(status) +
                           "; it needs a GPU for each process, and NDOPS_NCCL=0 sums through the host instead");
}

class NcclTransport final : public DeviceTransport {
 public:
  NcclTransport(Transport& processes, int device) : device_(device) {
    ncclUniqueId id{};
    if (processes.rank() == 0) check(ncclGetUniqueId(&id));
    processes.broadcast(&id, sizeof(id));
    check(cudaSetDevice(device_));
    check(ncclCommInitRank(&communicator_, processes.count(), id, processes.rank()));
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    check(cudaEventCreateWithFlags(&filled_, cudaEventDisableTiming));
  }

  void begin_sum(std::size_t bucket, void* data, std::size_t count, bool is_double, void* queue) override {
    check(cudaSetDevice(device_));
    while (summed_.size() <= bucket) check(cudaEventCreateWithFlags(&summed_.emplace_back(), cudaEventDisableTiming));
    check(cudaEventRecord(filled_, static_cast<cudaStream_t>(queue)));
    check(cudaStreamWaitEvent(stream_, filled_, 0));
    check(ncclAllReduce(data, data, count, is_double ? ncclFloat64 : ncclFloat32, ncclSum, communicator_, stream_));
    check(cudaEventRecord(summed_[bucket], stream_));
  }

  void end_sum(std::size_t bucket, void* queue) override {
    check(cudaStreamWaitEvent(static_cast<cudaStream_t>(queue), summed_[bucket], 0));
  }

 private:
  int device_;
  ncclComm_t communicator_ = nullptr;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t filled_ = nullptr;
  std::vector<cudaEvent_t> summed_;
};

DeviceTransport* connect(Transport& processes, int device) { return new NcclTransport(processes, device); }

}  // namespace
}  // namespace ndops

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const ndops::NcclPlugin ndops_nccl_plugin = {ndops::kTransportVersion,
                                                                                       ndops::connect};
