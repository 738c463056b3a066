// The declaration and the CPU kernel. Loading the library registers the op and derives smoothstep_bp.

#include "smoothstep.h"

#include <ndops/ndops.hpp>

using namespace ndops;

namespace {

template <class T>
void smooth_all(const ArrayView& x, const ArrayView& out) {
  parallel_for(x.size(), 16384, [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) out.as<T>()[k] = smoothstep(x.as<T>()[k]);
  });
}

// The library hands a kernel contiguous arrays, and float32 in place of halves.
void smoothstep_on_cpu(const KernelCall& call) {
  (call.inputs[0].dtype() == kFloat64 ? smooth_all<double> : smooth_all<float>)(call.inputs[0], call.outputs[0]);
}

NDOPS_OP(smoothstep)
    .doc("t * t * (3 - 2 * t), where t is x limited to the interval from 0 to 1.")
    .input("x", kFloating)
    .shapes([](const NDArray& x) { return x.spec(); })
    .kernel(DeviceKind::kCpu, {.run = smoothstep_on_cpu})
    .derivative([](const NDArray& x, const Backward& d) {
      const NDArray t = clipbyvalue(x, 0, 1);
      return d.grad * 6 * t * (1 - t);
    })
    .sample("[2,3]:0.1..0.9")
    .sample("[4]=-0.5,0.25,0.75,1.5");

}  // namespace
