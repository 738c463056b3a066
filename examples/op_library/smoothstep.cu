// The CUDA kernel. It finds its op by name, so the library is whole without this file.

#include <ndops/ndops.hpp>

#include "smoothstep.h"

using namespace ndops;

namespace {

template <class T>
__global__ void smooth_all(const T* x, T* out, int64_t count) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t k = (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; k < count; k += step) out[k] = smoothstep(x[k]);
}

template <class T>
void launch(const KernelCall& call) {
  const ArrayView& out = call.outputs[0];
  auto* const stream = static_cast<cudaStream_t>(call.stream());
  smooth_all<<<1024, 256, 0, stream>>>(call.inputs[0].as<T>(), out.as<T>(), out.size());
}

void smoothstep_on_cuda(const KernelCall& call) {
  (call.inputs[0].dtype() == kFloat64 ? launch<double> : launch<float>)(call);
  const cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) fail_with(ErrorCode::kDevice, cudaGetErrorString(status));
}

[[maybe_unused]] const bool kRegistered = register_kernel("smoothstep", DeviceKind::kCuda, {.run = smoothstep_on_cuda});

}  // namespace
