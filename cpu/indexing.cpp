#include "cpu/blocks.h"
#include "cpu/gathering.h"
#include "cpu/registration.h"
#include "cpu/rows.h"
#include "cpu/streaming.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"
#include "ops/portable_kernels.h"

namespace ndops::cpu {
namespace {

/// A call's shape, and its indices, checked.
struct Indexing : IndexedShape {
  explicit Indexing(const KernelCall& call) : IndexedShape(indexed_shape(call)), indices(call.inputs[1], kInt64) {
    const ArrayView& x = call.inputs[0];
    const ArrayView& given = call.inputs[1];
    const bool has_wrapped_negatives = given.dtype() == kUInt64;
    const std::span<const int64_t> all(indices.as<int64_t>(), given.size());
    const int64_t bad = first_out_of_range(all, has_wrapped_negatives ? 0 : -extent, extent);
    if (bad == given.size()) return;
    fail("index ", has_wrapped_negatives ? text(static_cast<std::uint64_t>(all[bad])) : text(all[bad]),
         " is out of range for axis ", axis, " of shape ", x.shape());
  }

  const int64_t* indices_at(int64_t outer_position) const {
    return indices.as<int64_t>() + (outer_position / outer_per_batch * count);
  }
  int64_t from_front(int64_t index) const { return index < 0 ? index + extent : index; }

  Dense indices;
};

/// Calls `visit(offset, indices)` for the slices from `begin` to `end`, taking together the outer positions that lie
/// evenly in both x and the indices. The offset is that of the first of them in x.
template <class Visit>
void for_each_outer(const Indexing& job, const ArrayView& x, int64_t begin, int64_t end, const Visit& visit) {
  Axes axes = merged_axes(x, 0, job.axis);
  const Axis last = pop_axis(axes);
  const bool shares_indices = job.outer_per_batch > 1;
  while (begin < end) {
    const int64_t outer = begin / job.count;
    const int64_t first = begin % job.count;
    const int64_t count = std::min(job.count - first, end - begin);
    int64_t rows = first > 0 ? 1 : std::min((end - begin) / count, last.extent - (outer % last.extent));
    if (shares_indices) rows = std::min(rows, job.outer_per_batch - (outer % job.outer_per_batch));
    visit(Cursor(axes, outer / last.extent)[0] + (outer % last.extent * last.strides[0]),
          IndexRows{job.indices_at(outer) + first, count, rows, shares_indices ? 0 : job.count,
                    last.strides[0] * size_of(x.dtype())});
    begin += rows * count;
  }
}

void take(const KernelCall& call) {
  const Indexing job(call);
  const ArrayView& x = call.inputs[0];
  const ArrayView& out = call.outputs[0];
  if (out.size() == 0) return;
  Axes inner_axes = merged_axes(x, job.axis + 1, x.rank());
  const Axis run = pop_axis(inner_axes);
  const int width = size_of(x.dtype());
  const int64_t step = x.strides()[job.axis] * width;
  const int64_t slice_bytes = job.inner * width;
  const bool has_dense_slices = job.inner == 1 || (inner_axes.empty() && run.strides[0] == 1);
  const bool streams = slice_bytes >= kShortestStreamedBytes && outgrows_cache(out.info->byte_size());
  const GatherRuns gather = run_gatherer(slice_bytes);
  const CopyBlock copy_block = block_copier(width);
  parallel_for(job.outer * job.count, grain_for(job.inner + 4), [&](int64_t begin, int64_t end) {
    Cursor inner(inner_axes, 0);  // comes back to the start after each slice
    std::byte* to = out.as<std::byte>() + (begin * slice_bytes);
    for_each_outer(job, x, begin, end, [&](int64_t offset, const IndexRows& indices) {
      const std::byte* const start = x.as<std::byte>() + (offset * width);
      if (has_dense_slices) {
        gather(to, {start, job.extent, step, slice_bytes}, indices, streams);
        to += indices.rows * indices.count * slice_bytes;
        return;
      }
      for (int64_t row = 0; row < indices.rows; ++row) {
        for (const int64_t index : std::span(indices.first + (row * indices.index_step), indices.count)) {
          const std::byte* const from = start + (row * indices.byte_step) + (job.from_front(index) * step);
          for (int64_t done = 0; done < job.inner; done += run.extent, to += run.extent * width, inner.next()) {
            copy_block(to, {0, 1}, from + (inner[0] * width), {0, run.strides[0]}, 1, run.extent);
          }
        }
      }
    });
    if (streams) end_streaming();
  });
}

/// For single elements, where a call for each would cost more than its work.
template <class T, class Combine>
void put_elements(const Indexing& job, const T* updates, T* out, const Combine& combine) {
  parallel_for(job.outer, grain_for(job.count), [&](int64_t begin, int64_t end) {
    for (int64_t outer = begin; outer < end; ++outer) {
      T* const row = out + (outer * job.extent);
      const T* update = updates + (outer * job.count);
      for (const int64_t index : std::span(job.indices_at(outer), job.count)) {
        T& element = row[job.from_front(index)];
        element = combine(element, *update++);
      }
    }
  });
}

/// Returns false for the rare modes, which have no loop of their own.
bool put_elements(const Indexing& job, PutMode mode, const ArrayView& updates, const ArrayView& out) {
  const auto combine_with = [&]<class F>(F /*functor*/) {
    visit_compute_type(out.dtype(), [&]<class T>() {
      put_elements(job, updates.as<T>(), out.as<T>(), [](T held, T update) { return F::apply(held, update); });
    });
    return true;
  };
  if (mode == PutMode::kAdd) return combine_with(functors::Add{});
  if (mode == PutMode::kMax) return combine_with(functors::Maximum{});
  if (mode == PutMode::kMin) return combine_with(functors::Minimum{});
  if (mode != PutMode::kReplace) return false;
  visit_word_type(size_of(out.dtype()), [&]<class Word>() {
    put_elements(job, updates.as<Word>(), out.as<Word>(), [](Word /*held*/, Word update) { return update; });
  });
  return true;
}

void put(const KernelCall& call) {
  const Indexing job(call);
  const ArrayView& out = call.outputs[0];
  if (out.size() == 0) return;
  const auto mode = static_cast<PutMode>(call.arg("mode").as_int());
  const bool replaces = mode == PutMode::kReplace;
  const DataType dtype = replaces ? out.dtype() : compute_type(out.dtype());
  const Dense updates(call.inputs[2], dtype);
  const Dense result(out, dtype, call.device, Dense::Start::kUninitialised);
  copy(result.view(), call.inputs[0]);
  if (job.inner == 1 && put_elements(job, mode, updates.view(), result.view())) return result.copy_back();

  using enum Functor;
  const Functor functor =
      std::array{kAdd, kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum}.at(static_cast<int>(mode));
  const RowFunction combine = row_op(functor, dtype).function;
  const int64_t bytes = size_of(dtype);
  const CopyBlock copy_block = block_copier(size_of(dtype));
  // Threads own columns, not indices, so repeated indices are applied in order without a lock.
  constexpr int64_t kColumns = 256;
  const int64_t chunks = ceil_div(job.inner, kColumns);
  parallel_for(job.outer * chunks, grain_for(job.count * std::min(job.inner, kColumns)),
               [&](int64_t begin, int64_t end) {
                 for (int64_t task = begin; task < end; ++task) {
                   const int64_t outer = task / chunks;
                   const int64_t first = task % chunks * kColumns;
                   const int64_t width = std::min(kColumns, job.inner - first);
                   const int64_t* const indices = job.indices_at(outer);
                   for (int64_t k = 0; k < job.count; ++k) {
                     const int64_t row = (outer * job.extent) + job.from_front(indices[k]);
                     void* const to = result.as<std::byte>() + (((row * job.inner) + first) * bytes);
                     const void* const from =
                         updates.as<std::byte>() + (((((outer * job.count) + k) * job.inner) + first) * bytes);
                     if (replaces) {
                       copy_block(to, {0, 1}, from, {0, 1}, 1, width);
                     } else {
                       combine(to, std::array<const void*, 2>{to, from}.data(), 0, width);
                     }
                   }
                 }
               });
  result.copy_back();
}

NDOPS_CPU_KERNEL(take, {.run = take, .strided_inputs = true, .takes_halves = true, .runs_on_empty = true});
NDOPS_CPU_KERNEL(
    put, {.run = put, .strided_inputs = true, .takes_halves = true, .in_place_inputs = 1, .runs_on_empty = true});

}  // namespace
}  // namespace ndops::cpu
