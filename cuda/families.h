#pragma once

#include "ndops/ops/kernel.h"

// The kernels are registered by a call, not by static initialisers, so that a plug-in of the wrong build adds none.

namespace ndops::cuda {

/// For a kernel that keeps the rules of `Kernel::replayable`.
inline void add_kernel(std::string_view op_name, Kernel kernel) {
  kernel.replayable = true;
  register_kernel(op_name, DeviceKind::kCuda, std::move(kernel));
}

void add_elementwise_kernels();
void add_generated_kernels();
void add_reduction_kernels();
void add_indexing_kernels();
void add_ordering_kernels();
void add_matrix_kernels();
void add_factorisation_kernels();
void add_convolution_kernels();
void add_attention_kernels();
void add_pooling_kernels();
void add_normalization_kernels();

}  // namespace ndops::cuda
