// Compiles generated.cu for the host, with the kernel NDOPS_KERNEL as its entry: what NVRTC has built in, then the
// source.

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(threads)
#define __shared__ static
#define memcpy __builtin_memcpy

// clang-format off
#define NDOPS_OF_ONE(name)                                    \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define NDOPS_OF_TWO(name)                                                \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
NDOPS_OF_ONE(acos) NDOPS_OF_ONE(acosh) NDOPS_OF_ONE(asin) NDOPS_OF_ONE(asinh) NDOPS_OF_ONE(atan) NDOPS_OF_ONE(atanh)
NDOPS_OF_ONE(ceil) NDOPS_OF_ONE(cos) NDOPS_OF_ONE(cosh) NDOPS_OF_ONE(erf) NDOPS_OF_ONE(erfc) NDOPS_OF_ONE(exp)
NDOPS_OF_ONE(expm1) NDOPS_OF_ONE(fabs) NDOPS_OF_ONE(floor) NDOPS_OF_ONE(log) NDOPS_OF_ONE(log1p) NDOPS_OF_ONE(nearbyint)
NDOPS_OF_ONE(round) NDOPS_OF_ONE(sin) NDOPS_OF_ONE(sinh) NDOPS_OF_ONE(sqrt) NDOPS_OF_ONE(tan) NDOPS_OF_ONE(tanh)
NDOPS_OF_TWO(atan2) NDOPS_OF_TWO(copysign) NDOPS_OF_TWO(fmod) NDOPS_OF_TWO(pow) NDOPS_OF_TWO(remainder)
extern "C" double lgamma_r(double x, int* sign);
// clang-format on

inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32U; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<__uint128_t>(a) * b >> 64U;
}

static struct {
  unsigned x;
} blockIdx, threadIdx;
static void (*wait_at_barrier)(unsigned site);

inline void __syncthreads(unsigned site = __builtin_LINE()) {
  const unsigned thread = threadIdx.x;
  wait_at_barrier(site);
  threadIdx.x = thread;
}

/// The whole block must take part.
template <class T>
T __shfl_xor_sync(unsigned /*mask*/, T value, unsigned distance) {
  static T offered[1024];
  offered[threadIdx.x] = value;
  __syncthreads();
  value = offered[threadIdx.x ^ (distance % 32)];
  __syncthreads();
  return value;
}

#include "generated.cu"

using namespace ndops::cuda::generated;

template <class Parameter>
Parameter parameter_of(void (*kernel)(Parameter));
using Parameter = decltype(parameter_of(NDOPS_KERNEL));

extern "C" [[gnu::visibility("default")]] const unsigned parameter_bytes = sizeof(Parameter);

extern "C" [[gnu::visibility("default")]] void run_thread(const void* parameter, unsigned block, unsigned thread,
                                                          void (*barrier)(unsigned)) {
  blockIdx.x = block;
  threadIdx.x = thread;
  wait_at_barrier = barrier;
  NDOPS_KERNEL(*static_cast<const Parameter*>(parameter));
}
