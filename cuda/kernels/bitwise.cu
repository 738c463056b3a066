#include "cuda/kernels/map.cuh"

namespace ndops::cuda {

NDOPS_FOR_EACH_BITWISE(NDOPS_INSTANTIATE_MAP)

}  // namespace ndops::cuda
