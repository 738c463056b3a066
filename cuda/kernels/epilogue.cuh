#pragma once

#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/layer_jobs.h"

namespace ndops::cuda {

/// Not inlined, since a tile would hold dozens of copies.
template <class C>
NDOPS_NOINLINE NDOPS_DEVICE C activate_smoothly(Activation activation, C x) {
  switch (activation) {
    case Activation::kGeluErf:
      return functors::GeluErf::apply(x);
    case Activation::kGeluTanh:
      return functors::GeluTanh::apply(x);
    case Activation::kSilu:
      return functors::Silu::apply(x);
    case Activation::kSigmoid:
      return functors::Sigmoid::apply(x);
    case Activation::kTanh:
      return functors::Tanh::apply(x);
    default:
      return x * functors::Minimum::apply(functors::Maximum::apply((x / 6) + C(0.5), C(0)), C(1));
  }
}

/// Finishes and stores neighbouring sums, the first of which is the result's `element` and lies in `column`.
template <class T, int kCount>
NDOPS_DEVICE void store_finished(const FinishJob& job, const Pack<Compute<T>, kCount>& products, int64_t element,
                                 int64_t column) {
  using C = Compute<T>;
  Pack<C, kCount> sums = products;
  const auto add = [&](const void* terms, int64_t first) {
    if (terms == nullptr) return;
    const Pack<T, kCount> pack = load_pack<kCount>(static_cast<const T*>(terms) + first);
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) sums.values[lane] += convert<C>(pack.values[lane]);
  };
  add(job.bias, column);
  add(job.residual, element);
  Pack<T, kCount> result;
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) {
    C value = sums.values[lane];
    if (job.activation == Activation::kClamp) {
      value = functors::Minimum::apply(functors::Maximum::apply(value, C(job.low)), C(job.high));
    } else if (job.activation != Activation::kNone) {
      value = activate_smoothly(job.activation, value);
    }
    result.values[lane] = rounded<T>(value);
  }
  store_pack(static_cast<T*>(job.out) + element, result);
}

}  // namespace ndops::cuda
