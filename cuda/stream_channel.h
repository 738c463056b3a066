#pragma once

#include <cuda_runtime_api.h>

#include "array/upload_channel.h"

namespace ndops::cuda {

/// A channel with a stream of its own, which two events keep in step with the compute stream.
std::unique_ptr<UploadChannel> open_stream_channel(int index, cudaStream_t compute);

}  // namespace ndops::cuda
