#include "cuda/kernels/launch.cuh"
#include "cuda/kernels/variates.h"

namespace ndops::cuda {
namespace {

struct Draw {
  NDOPS_DEVICE void operator()(int64_t k) const { out[k] = Variates(key, k).draw(law, a[k], b[k]); }
  const int64_t* key;
  Law law;
  Parameter a;
  Parameter b;
  double* out;
};

}  // namespace

void variates(const Queue& queue, const int64_t* key, Law law, Parameter a, Parameter b, double* out, int64_t count) {
  launch_each(queue, count, Draw{key, law, a, b, out});
}

}  // namespace ndops::cuda
