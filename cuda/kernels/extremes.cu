#include "cuda/kernels/map.cuh"

namespace ndops::cuda {

NDOPS_INSTANTIATE_MAP(Maximum)
NDOPS_INSTANTIATE_MAP(Minimum)

}  // namespace ndops::cuda
