#include "cuda/backend.h"
#include "cuda/families.h"
#include "cuda/kernels/difference_sums.h"
#include "cuda/map.h"
#include "ops/compute_type.h"
#include "ops/dense.h"
#include "ops/difference_sums.h"
#include "ops/portable_kernels.h"

namespace ndops::cuda {
namespace {

/// A thread adds at most this many terms in a row, which bounds the rounding error of a float32 sum.
constexpr int64_t kMostTermsPerThread = 256;
/// Fewer wouldn't pay for storing and combining a part.
constexpr int64_t kFewestTermsPerThread = 32;
constexpr int64_t kThreadsPerMultiprocessor = 1024;

void launch_reduction(Fold fold, const ArrayView& x, const ArrayView& out, ReductionAxes axes, double divisor,
                      Device device) {
  const Queue& queue = queue_of(device);
  const Axis along = pop_axis(axes.reduced);
  const int per_vector = kVectorBytes / size_of(x.dtype());
  ReduceJob job{};
  job.fold = fold;
  job.outputs = indexer_of<2>(axes.kept);
  job.length = along.extent;
  job.stride = along.strides[0];
  job.width = 1;
  if (job.stride == 1 && job.length >= kWarpSize) {
    job.group_size = group_size_for(job.length, size_of(x.dtype()));
  } else if (lies_in_vectors(x, axes.kept, 0, per_vector) && axes.kept.back().extent % per_vector == 0 &&
             job.stride % per_vector == 0) {
    job.width = per_vector;
  }

  const int64_t threads_per_part = std::max(job.group_size, 1);
  const int64_t threads = job.outputs.count / job.width * threads_per_part;
  const int64_t to_fill_the_card = ceil_div(queue.multiprocessors * kThreadsPerMultiprocessor, threads);
  const int64_t terms =
      std::clamp(job.length / threads_per_part / to_fill_the_card, kFewestTermsPerThread, kMostTermsPerThread);
  job.part_length = terms / per_vector * per_vector * threads_per_part;
  job.parts = ceil_div(job.length, job.part_length);
  std::optional<Scratch> partial;
  if (job.parts > 1) job.partial = partial.emplace(job.outputs.count * job.parts * kPartialBytes, device).as<void>();
  job.x = x.data;
  job.x_type = x.dtype();
  job.out = out.data;
  job.out_type = out.dtype();
  job.divisor = divisor;
  reduce(queue, job);
}

void reduce_axes(Fold fold, const ArrayView& x, const ArrayView& out, IntSpan asked, double divisor, Device device) {
  ReductionAxes axes = reduction_axes(x, out, asked);
  const DataType dtype = is_floating(x.dtype()) ? x.dtype() : compute_type(x.dtype());
  if (dtype == x.dtype() && axes.reduced.size() <= 1 && fits_indexer(axes.kept)) {
    launch_reduction(fold, x, out, std::move(axes), divisor, device);
    return;
  }
  // Anything else becomes contiguous rows first.
  const Dims reduced = normalize_axes(asked, x.rank());
  Dims shape;
  Dims strides;
  for (const bool wanted : {false, true}) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (std::binary_search(reduced.begin(), reduced.end(), axis) != wanted) continue;
      shape.push_back(x.shape()[axis]);
      strides.push_back(x.strides()[axis]);
    }
  }
  const ShapeInfo permuted(x.dtype(), shape, strides);
  const Dense rows({x.data, &permuted}, dtype, device);
  const int64_t length = x.size() / out.size();
  launch_reduction(fold, rows.view(), out, {{{out.size(), {length, 1}}}, {{length, {1}}}}, divisor, device);
}

void reduce_kernel(const KernelCall& call) {
  const ArrayView& x = call.inputs[0];
  const ArrayView& out = call.outputs[0];
  const auto mode = static_cast<ReduceMode>(call.arg("mode").as_int());
  if (x.size() == 0) {
    fill(queue_of(call.device), out.data, out.dtype(), out.size(), reduction_of_nothing(mode, out.dtype()));
    return;
  }
  const Fold fold =
      std::array{Fold::kSum, Fold::kSum, Fold::kProduct, Fold::kMax, Fold::kMin}.at(static_cast<int>(mode));
  const int64_t divisor = mode == ReduceMode::kMean ? x.size() / out.size() : 1;
  reduce_axes(fold, x, out, call.arg("axes").as_ints(), static_cast<double>(divisor), call.device);
}

void arg_reduce_kernel(const KernelCall& call) {
  reduce_axes(call.arg("minimum").as_bool() ? Fold::kArgMin : Fold::kArgMax, call.inputs[0], call.outputs[0],
              {call.arg("axis").as_int()}, 1, call.device);
}

void difference_sum_kernel(const KernelCall& call) {
  sum_differences(queue_of(call.device), call.outputs[0].dtype(), difference_sum_of(call));
}

}  // namespace

void add_reduction_kernels() {
  add_kernel("reduce", {.run = reduce_kernel, .strided_inputs = true, .takes_halves = true});
  add_kernel("difference_sum", {.run = difference_sum_kernel});
  add_kernel("arg_reduce", {.run = arg_reduce_kernel, .strided_inputs = true, .takes_halves = true});
}

}  // namespace ndops::cuda
