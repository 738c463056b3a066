#include "cpu/blocks.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"
#include "ops/variates.h"

namespace ndops::cpu {
namespace {

void philox(const KernelCall& call) {
  const ArrayView& out = call.outputs[0];
  const auto distribution = static_cast<Distribution>(call.arg("distribution").as_int());
  visit_real_type(out.dtype(), [&]<class T>() {
    constexpr int64_t kPerBlock = 16 / sizeof(T);
    parallel_for(ceil_div(out.size(), kPerBlock), grain_for(64), [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        const auto values = philox_block<T>(call.inputs[0].as<int64_t>(), block, distribution);
        std::copy_n(values.begin(), std::min(kPerBlock, out.size() - (block * kPerBlock)),
                    out.as<T>() + (block * kPerBlock));
      }
    });
  });
}

void variates(const KernelCall& call) {
  const auto law = static_cast<Law>(call.arg("law").as_int());
  const Parameter a = parameter_of(call.inputs[1]);
  const Parameter b = parameter_of(call.inputs[2]);
  parallel_for(call.outputs[0].size(), grain_for(256), [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) {
      call.outputs[0].as<double>()[k] = Variates(call.inputs[0].as<int64_t>(), k).draw(law, a[k], b[k]);
    }
  });
}

NDOPS_CPU_KERNEL(philox, {.run = philox});
NDOPS_CPU_KERNEL(variates, {.run = variates});

}  // namespace
}  // namespace ndops::cpu
