#include "ops/special_function.h"

#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

namespace ndops::cpu {
namespace {

void special_function(const KernelCall& call) {
  constexpr int kCost = 256;
  visit_real_type(call.outputs[0].dtype(), [&]<class T>() {
    const special::Job<T> job = special::job_of<T>(call);
    parallel_for(call.outputs[0].size(), grain_for(kCost), [&](int64_t begin, int64_t end) {
      for (int64_t k = begin; k < end; ++k) job(k);
    });
  });
}

NDOPS_CPU_KERNEL(special_function, {.run = special_function});

}  // namespace
}  // namespace ndops::cpu
