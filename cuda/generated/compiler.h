#pragma once

#include <functional>
#include <string>

#include "ndops/array/device.h"

// Compiling and launching kernels at run time. NVRTC is loaded on first use, and is optional.

namespace ndops::cuda::generated {

/// Whether NVRTC is there and works.
bool can_compile();

struct KernelSource {
  const char* name;
  /// Equal for equal texts and for no others.
  const std::string& key;
  /// Called only if the device hasn't the kernel yet.
  std::function<std::string()> text;
};

/// Queues blocks of kBlockSize threads on the device, which must be current. The kernel has one parameter.
void launch(const KernelSource& source, Device device, int64_t blocks, void* parameter);

}  // namespace ndops::cuda::generated
