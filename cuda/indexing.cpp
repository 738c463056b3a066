#include "cuda/backend.h"
#include "cuda/families.h"
#include "cuda/map.h"
#include "cuda/pair_sorter.h"
#include "ops/compute_type.h"
#include "ops/dense.h"
#include "ops/portable_kernels.h"

namespace ndops::cuda {
namespace {

/// A call's shape, and its indices as the kernels take them.
struct Indexing {
  explicit Indexing(const KernelCall& call)
      : shape(indexed_shape(call)),
        queue(queue_of(call.device)),
        index_count(call.inputs[1].size()),
        checked(Scratch::of<int64_t>(index_count, call.device)),
        job{shape.outer, shape.extent, shape.inner, shape.count, shape.outer_per_batch, checked.as<int64_t>()} {
    const Dense given(call.inputs[1], kInt64, call.device);
    check_indices(queue, given.as<int64_t>(), call.inputs[1].dtype() != kUInt64, index_count, shape.extent,
                  checked.as<int64_t>());
  }

  IndexedShape shape;
  const Queue& queue;
  int64_t index_count;
  Scratch checked;
  IndexJob job;
};

void take_kernel(const KernelCall& call) {
  Indexing indexing(call);
  const ArrayView& out = call.outputs[0];
  if (out.size() == 0) return;
  const int axis = indexing.shape.axis;
  ArrayView x = call.inputs[0];
  std::optional<Dense> copy;
  if (!fits_indexer(merged_axes(x, 0, axis)) || !fits_indexer(merged_axes(x, axis + 1, x.rank()))) {
    x = copy.emplace(x, x.dtype(), call.device).view();
  }
  Axes axes = merged_axes(x, 0, axis);
  const std::size_t outer_rank = axes.size();
  axes.push_back({indexing.shape.extent, {x.strides()[axis]}});
  axes.append(merged_axes(x, axis + 1, x.rank()));

  int word_bytes = size_of(x.dtype());
  const int length = kVectorBytes / word_bytes;
  if (indexing.job.inner > 1 && axes.back().extent % length == 0 && lies_in_vectors(x, axes, 0, length) &&
      reinterpret_cast<std::uintptr_t>(out.data) % kVectorBytes == 0) {
    for (Axis& each : axes) each.strides[0] /= length;
    axes.back() = {axes.back().extent / length, {1}};
    indexing.job.inner /= length;
    word_bytes = kVectorBytes;
  }
  const std::span<const Axis> all(axes);
  take(indexing.queue, indexing.job, x.data, indexer_of<1>(Axes(all.first(outer_rank))), all[outer_rank].strides[0],
       indexer_of<1>(Axes(all.subspan(outer_rank + 1))), out.data, word_bytes);
}

void put_kernel(const KernelCall& call) {
  const Indexing indexing(call);
  const ArrayView& out = call.outputs[0];
  if (out.size() == 0) return;
  const auto mode = static_cast<PutMode>(call.arg("mode").as_int());
  const DataType dtype = mode == PutMode::kReplace ? out.dtype() : compute_type(out.dtype());
  const Dense result(out, dtype, call.device, Dense::Start::kUninitialised);
  copy_view(result.view(), call.inputs[0], call.device);
  if (const int64_t count = indexing.index_count; count > 0) {
    const IndexJob& job = indexing.job;
    const Dense updates(call.inputs[2], dtype, call.device);
    PairSorter sorter(count, call.device);
    make_sort_keys(indexing.queue, job, sorter.keys(), sorter.values());
    const SortJob sort = sorter.sort(bits_for(job.outer / job.outer_per_batch * job.extent));
    put(indexing.queue, job, sort, mode, updates.view().data, result.view().data, dtype);
  }
  result.copy_back();
}

}  // namespace

void add_indexing_kernels() {
  add_kernel("take", {.run = take_kernel, .strided_inputs = true, .takes_halves = true, .runs_on_empty = true});
  add_kernel(
      "put",
      {.run = put_kernel, .strided_inputs = true, .takes_halves = true, .in_place_inputs = 1, .runs_on_empty = true});
}

}  // namespace ndops::cuda
