#include "ops/portable_kernels.h"

#include <limits>

#include "ops/dense.h"
#include "ops/slice_layout.h"

namespace ndops {
namespace {

void copy_into_part(const KernelCall& call, const ArrayView& part, IntSpan begin, IntSpan step) {
  if (part.size() == 0) return;
  const ArrayView& whole = call.outputs[0];
  const ViewLayout layout = slice_layout(*whole.info, begin, part.shape(), step);
  copy_view({whole.as<std::byte>() + (layout.offset * size_of(whole.dtype())), &layout.info}, part, call.device);
}

void overwrite_subarray(const KernelCall& call) {
  copy_view(call.outputs[0], call.inputs[0], call.device);
  copy_into_part(call, call.inputs[1], call.arg("begin").as_ints(), call.arg("step").as_ints());
}

}  // namespace

void concatenate(const KernelCall& call) {
  const int rank = call.outputs[0].rank();
  const int axis = normalize_axis(call.arg("axis").as_int(), rank);
  const Dims step = Dims::filled(rank, 1);
  Dims begin = Dims::filled(rank, 0);
  for (const ArrayView& part : call.inputs) {
    copy_into_part(call, part, begin, step);
    begin[axis] += part.shape()[axis];
  }
}

Kernel on_any_layout(std::function<void(const KernelCall&)> run, int in_place_inputs) {
  return {.run = std::move(run),
          .strided_inputs = true,
          .strided_outputs = true,
          .takes_halves = true,
          .in_place_inputs = in_place_inputs,
          .replayable = true};
}

bool register_copying_kernels(DeviceKind kind) {
  register_kernel("overwrite_subarray", kind, on_any_layout(overwrite_subarray, 1));
  return register_kernel("concat_exact", kind, on_any_layout(concatenate, 0));
}

double reduction_of_nothing(ReduceMode mode, DataType dtype) {
  // Infinities saturate to an integer type's limits.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (mode == ReduceMode::kMax && dtype == kBool) return 0;
  return std::array{0.0, std::numeric_limits<double>::quiet_NaN(), 1.0, -kInfinity, kInfinity}.at(
      static_cast<int>(mode));
}

IndexedShape indexed_shape(const KernelCall& call) {
  const IntSpan shape = call.inputs[0].shape();
  const int axis = normalize_axis(call.arg("axis").as_int(), call.inputs[0].rank());
  const auto batch_rank = static_cast<std::size_t>(call.arg("batch_rank").as_int());
  return {.axis = axis,
          .outer = element_count(shape.first(axis)),
          .extent = shape[axis],
          .inner = element_count(shape.subspan(axis + 1)),
          .count = element_count(call.inputs[1].shape().subspan(batch_rank)),
          .outer_per_batch = element_count(shape.first(axis).subspan(batch_rank))};
}

}  // namespace ndops
