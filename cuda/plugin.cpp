#include <string>

#include "cuda/backend.h"
#include "cuda/families.h"
#include "ndops_build_id.h"

/// See PluginEntry.
extern "C" NDOPS_API const char* ndops_cuda_plugin(const char* build_id) noexcept {
  using namespace ndops::cuda;
  static std::string problem;
  try {
    if (std::string_view(build_id) != NDOPS_BUILD_ID) {
      problem = std::string("the plug-in belongs to ndops " NDOPS_BUILD_ID ", but the library is ") + build_id;
      return problem.c_str();
    }
    add_elementwise_kernels();
    add_generated_kernels();
    add_reduction_kernels();
    add_indexing_kernels();
    add_ordering_kernels();
    add_matrix_kernels();
    add_factorisation_kernels();
    add_convolution_kernels();
    add_attention_kernels();
    add_pooling_kernels();
    add_normalization_kernels();
    install();
    return nullptr;
  } catch (const std::exception& error) {
    problem = error.what();
    return problem.c_str();
  }
}
