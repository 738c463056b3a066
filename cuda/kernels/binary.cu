#include "cuda/kernels/map.cuh"

namespace ndops::cuda {

// The arithmetic group is too slow to compile in one file; the rest of it is in extremes.cu.
NDOPS_INSTANTIATE_MAP(Add)
NDOPS_INSTANTIATE_MAP(Subtract)
NDOPS_INSTANTIATE_MAP(Multiply)
NDOPS_INSTANTIATE_MAP(Divide)

}  // namespace ndops::cuda
