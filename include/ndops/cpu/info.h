#pragma once

#include <string>

#include "ndops/array/api.h"

namespace NDOPS_API ndops {

/// The instruction set that the CPU kernels use: the best that the processor has, unless NDOPS_ISA is set to "avx2",
/// "ssse3" or "baseline" to rule out better ones. Only products and convolutions have a version for SSSE3, so that
/// one is named "baseline" too.
std::string instruction_set();

/// The BLAS library, and the kernels that it chose.
std::string blas_description();

}  // namespace ndops
