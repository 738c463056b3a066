// fused.map and fused.map_reduce, as kernels that are generated for each program.

#include <bit>
#include <cstring>

#include "cuda/backend.h"
#include "cuda/families.h"
#include "cuda/generated/compiler.h"
#include "cuda/generated/source.h"
#include "cuda/kernels/jobs.h"
#include "ops/portable_kernels.h"

namespace ndops::cuda {
namespace generated {
namespace {

/// A lane adds at most this many terms in a row, which bounds the rounding error of a float32 sum.
constexpr int64_t kMostItemsPerThread = 256;
/// Fewer wouldn't pay for storing and combining a part.
constexpr int64_t kFewestItemsPerThread = 16;
constexpr int64_t kThreadsPerMultiprocessor = 1024;
/// Parts that a block shares cost little, so there may be enough of them to even out the multiprocessors' loads.
constexpr int64_t kWavesOfBlocks = 4;

/// How a call's items are shared out. See Work.
struct Sharing {
  int64_t step = 1;
  int64_t walks = 1;
  int64_t parts = 1;
  int64_t group_size = 1;
  double mean_of = 1;
  void* partial = nullptr;
};

/// Granlund and Montgomery's (1994).
template <class Count>
Divisor<Count> divisor_of(int64_t value) {
  using Wide = std::conditional_t<sizeof(Count) == 4, std::uint64_t, __uint128_t>;
  const auto divisor = static_cast<Count>(std::max<int64_t>(value, 1));
  const auto shift = static_cast<Count>(std::bit_width<Count>(divisor - 1));
  return {divisor, static_cast<Count>(((((Wide{1} << shift) - divisor) << (8 * sizeof(Count))) / divisor) + 1), shift};
}

class Parameter {
 public:
  Parameter(const Loops& loops, const Sharing& sharing) {
    for (int k = 0; k < loops.form.operands; ++k) append(loops.data[k]);
    if (loops.form.has_wide_index) {
      append_numbers<std::uint64_t>(loops, sharing);
    } else {
      append_numbers<std::uint32_t>(loops, sharing);
    }
  }

  void* data() { return bytes_.data(); }

 private:
  template <class Count>
  void append_numbers(const Loops& loops, const Sharing& sharing) {
    const Form& form = loops.form;
    append(Work<Count>{.items = static_cast<Count>(loops.items_among(0, form.walked_rank)),
                       .step = static_cast<Count>(sharing.step),
                       .tail = static_cast<Count>(loops.axes[form.lane_axis].extent % form.lanes),
                       .walks = divisor_of<Count>(sharing.walks),
                       .parts = static_cast<Count>(sharing.parts),
                       .group_shift = static_cast<Count>(std::countr_zero<std::uint64_t>(sharing.group_size)),
                       .mean_of = sharing.mean_of,
                       .partial = sharing.partial});
    for (int axis = 0; axis < form.rank; ++axis) {
      append(divisor_of<Count>(loops.items_along(axis)));
      for (int k = 0; k < form.operands; ++k) append(static_cast<Count>(loops.axes[axis].strides[k]));
    }
  }

  template <class T>
  void append(const T& value) {
    std::memcpy(bytes_.data() + size_, &value, sizeof(T));
    size_ += sizeof(T);
  }

  static constexpr std::size_t kAxisBytes = sizeof(Divisor<std::uint64_t>) + (kMostOperands * sizeof(int64_t));
  alignas(void*)
      std::array<std::byte, sizeof(Loops::data) + sizeof(Work<std::uint64_t>) + ((kMostAxes + 1) * kAxisBytes)> bytes_;
  std::size_t size_ = 0;
};

/// Valid until the thread's next call. It reads the program as it is encoded, since decoding it allocates.
const std::string& key_of(const KernelCall& call, const Form& form) {
  static_assert(std::has_unique_object_representations_v<Form>);
  thread_local std::string key;
  key.assign(reinterpret_cast<const char*>(&form), sizeof(form));
  key += static_cast<char>(call.inputs.size());
  key += static_cast<char>(call.arg("mode").as_int());
  for (const IntSpan words : {call.arg("outputs").as_ints(), call.arg("instructions").as_ints()}) {
    key.append(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  }
  return key;
}

void launch_loops(const KernelCall& call, const Loops& loops, const Sharing& sharing, int64_t threads) {
  const Form& form = loops.form;
  const KernelSource source{kernel_name(form.walked_rank < form.rank), key_of(call, form),
                            [&] { return source_of(MapProgram::from(call.args), form); }};
  launch(source, call.device, ceil_div(threads, kBlockSize), Parameter(loops, sharing).data());
}

void map_kernel(const KernelCall& call) {
  const Loops loops(call);
  const int64_t items = std::max<int64_t>(loops.items_among(0, loops.form.rank), 1);
  // A small call finishes soonest with a thread for each item.
  const int64_t per_thread =
      std::clamp<int64_t>(items / (queue_of(call.device).multiprocessors * kThreadsPerMultiprocessor), 1,
                          items_in_flight(loops.form, false));
  const int64_t threads = ceil_div(items, per_thread * kBlockSize) * kBlockSize;
  launch_loops(call, loops, {.step = threads}, threads);
}

Sharing sharing_of_reduction(const Loops& loops, const Queue& queue) {
  const Form& form = loops.form;
  const int64_t items = std::max<int64_t>(loops.items_among(0, form.walked_rank), 1);
  int64_t enough_threads = queue.multiprocessors * kThreadsPerMultiprocessor;
  Sharing sharing{.walks = loops.items_among(form.walked_rank, form.rank)};
  int64_t& size = sharing.group_size;
  if (form.lane_axis == 0) {
    const auto leaves_room = [&] { return size < items && size * sharing.walks < enough_threads; };
    while (size < kBlockSize && (size * items_in_flight(form, true) < items || leaves_room())) size *= 2;
    enough_threads *= kWavesOfBlocks;
  }
  sharing.parts = std::clamp(enough_threads / (sharing.walks * size), ceil_div(items, size * kMostItemsPerThread),
                             ceil_div(items, size * kFewestItemsPerThread));
  sharing.step = sharing.parts * size;
  return sharing;
}

void combine_parts(const Queue& queue, const Loops& loops, const Sharing& sharing, ReduceMode mode) {
  const Form& form = loops.form;
  const int output = form.operands - 1;
  ReduceJob job{};
  job.fold = std::array{Fold::kSum, Fold::kSum, Fold::kProduct, Fold::kMax, Fold::kMin}.at(static_cast<int>(mode));
  for (int axis = form.walked_rank; axis < form.rank; ++axis, ++job.outputs.rank) {
    job.outputs.strides[job.outputs.rank][0] = job.outputs.count * sharing.parts;
    job.outputs.strides[job.outputs.rank][1] = loops.axes[axis].strides[output];
    job.outputs.count *= job.outputs.extents[job.outputs.rank] = loops.axes[axis].extent;
  }
  job.x = sharing.partial;
  job.x_type = compute_type(form.types[output]);
  job.length = job.part_length = sharing.parts;
  job.stride = job.width = job.parts = 1;
  job.group_size = sharing.parts < kWarpSize ? 0 : group_size_for(sharing.parts, size_of(job.x_type));
  job.out = loops.data[output];
  job.out_type = form.types[output];
  job.divisor = sharing.mean_of;
  reduce(queue, job);
}

template <class Arrays>
Dims broadcast_shape_of(const Arrays& inputs) {
  Dims shape;
  for (const auto& input : inputs) shape = broadcast_shapes(shape, input.shape());
  return shape;
}

void map_reduce_kernel(const KernelCall& call) {
  const ArrayView& out = call.outputs[0];
  const auto mode = static_cast<ReduceMode>(call.arg("mode").as_int());
  const Queue& queue = queue_of(call.device);
  const Dims shape = broadcast_shape_of(call.inputs);
  const int64_t terms = element_count(shape) / out.size();
  const Loops loops(call, shape, normalize_axes(call.arg("axes").as_ints(), static_cast<int>(shape.size())));
  Sharing sharing = sharing_of_reduction(loops, queue);
  if (mode == ReduceMode::kMean) sharing.mean_of = static_cast<double>(terms);
  std::optional<Scratch> partial;
  if (sharing.parts > 1) {
    const int64_t bytes = out.size() * sharing.parts * size_of(compute_type(out.dtype()));
    sharing.partial = partial.emplace(bytes, call.device).as<void>();
  }
  launch_loops(call, loops, sharing, sharing.walks * sharing.step);
  if (partial) combine_parts(queue, loops, sharing, mode);
}

/// An empty call is left to the primitives, which know what nothing reduces to.
bool accepts(ArraySpan inputs, const Args& /*args*/) {
  const Dims shape = broadcast_shape_of(inputs);
  return element_count(shape) > 0 && std::ssize(shape) - std::ranges::count(shape, 1) <= kMostAxes && can_compile();
}

}  // namespace
}  // namespace generated

void add_generated_kernels() {
  Kernel map = on_any_layout(generated::map_kernel, MapProgram::kMostInputs);
  Kernel map_reduce = on_any_layout(generated::map_reduce_kernel, 0);
  map.accepts = map_reduce.accepts = generated::accepts;
  add_kernel("fused.map", std::move(map));
  add_kernel("fused.map_reduce", std::move(map_reduce));
}

}  // namespace ndops::cuda
