#include "cuda/kernels/map.cuh"

namespace ndops::cuda {

NDOPS_FOR_EACH_SIMPLE_UNARY(NDOPS_INSTANTIATE_MAP)

}  // namespace ndops::cuda
