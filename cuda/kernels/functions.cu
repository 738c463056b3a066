#include "cuda/kernels/map.cuh"

namespace ndops::cuda {

NDOPS_FOR_EACH_COMMON_FUNCTION(NDOPS_INSTANTIATE_MAP)

}  // namespace ndops::cuda
