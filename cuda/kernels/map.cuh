#pragma once

// The two elementwise kernels: whole vectors of fixed types, and single elements of any type and stride.

#include <utility>

#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/jobs.h"

namespace ndops::cuda {

template <class F, int kCount, class Out, class... In>
struct MapVectors {
  template <class T>
  NDOPS_DEVICE Pack<T, kCount> read(int operand, int64_t offset) const {
    const T* const first = static_cast<const T*>(job.data[operand]) + offset;
    if (job.index.strides[0][operand] != 0) return load_pack<kCount>(first);
    Pack<T, kCount> repeated;
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) repeated.values[lane] = *first;
    return repeated;
  }

  NDOPS_DEVICE static Pack<Out, kCount> compute(const Pack<In, kCount>&... inputs) {
    Pack<Out, kCount> result;
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) {
      result.values[lane] = rounded<Out>(F::apply(convert<Compute<In>>(inputs.values[lane])...));
    }
    return result;
  }

  template <int... kInput>
  NDOPS_DEVICE void run(int64_t position, std::integer_sequence<int, kInput...> /*inputs*/) const {
    const auto offsets = job.index(position);
    store_pack(static_cast<Out*>(job.data[0]) + offsets.of[0],
               compute(read<In>(kInput + 1, offsets.of[kInput + 1])...));
  }

  NDOPS_DEVICE void operator()(int64_t position) const {
    run(position, std::make_integer_sequence<int, sizeof...(In)>());
  }

  MapJob job;
};

/// The inputs are converted to the types In, whatever they are stored as.
template <class F, class... In>
struct MapElements {
  template <int... kInput>
  NDOPS_DEVICE void run(int64_t position, std::integer_sequence<int, kInput...> /*inputs*/) const {
    const auto offsets = job.index(position);
    store(job.data[0], job.types[0], offsets.of[0],
          F::apply(load<In>(job.data[kInput + 1], job.types[kInput + 1], offsets.of[kInput + 1])...));
  }

  NDOPS_DEVICE void operator()(int64_t position) const {
    run(position, std::make_integer_sequence<int, sizeof...(In)>());
  }

  MapJob job;
};

template <class F, class T>
inline constexpr bool kHasVectorKernel =
    !kIsSlow<F> && (std::is_floating_point_v<Compute<T>> ? !F::kIntegerOnly : !F::kRealOnly);

template <class F>
void map_with(const Queue& queue, DataType dtype, const MapJob& job) {
  const auto on_vectors = [&]<class T>() {
    if constexpr (kHasVectorKernel<F, T> && F::kArity == 1) {
      launch_each(queue, job.index.count, MapVectors<F, kPerVector<T>, T, T>{job});
    } else if constexpr (kHasVectorKernel<F, T>) {
      using Out = std::conditional_t<std::is_same_v<decltype(F::apply(Compute<T>(), Compute<T>())), bool>, bool, T>;
      launch_each(queue, job.index.count, MapVectors<F, kPerVector<T>, Out, T, T>{job});
    }
  };
  const auto on_elements = [&]<class T>() {
    launch_each(queue, job.index.count, std::conditional_t < F::kArity == 1, MapElements<F, T>, MapElements < F, T,
                T >> {job});
  };
  if (job.in_vectors) {
    visit_type(dtype, on_vectors);
  } else {
    visit_functor_type<F>(dtype, on_elements);
  }
}

// Each group of functors is instantiated in a file of its own, so that they compile side by side.
#define NDOPS_INSTANTIATE_MAP(Name) template void map_with<functors::Name>(const Queue&, DataType, const MapJob&);
#define NDOPS_DECLARE_MAP(Name) extern NDOPS_INSTANTIATE_MAP(Name)
NDOPS_FOR_EACH_FUNCTOR(NDOPS_DECLARE_MAP)
#undef NDOPS_DECLARE_MAP

template <class Body>
void visit_functor(Functor functor, const Body& body) {
  switch (functor) {
#define NDOPS_CASE(Name) \
  case Functor::k##Name: \
    return body.template operator()<functors::Name>();
    NDOPS_FOR_EACH_FUNCTOR(NDOPS_CASE)
#undef NDOPS_CASE
  }
}

}  // namespace ndops::cuda
