#include "cpu/blocks.h"
#include "cpu/registration.h"
#include "cpu/rows.h"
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
    const int64_t lowest = has_wrapped_negatives ? 0 : -extent;
    for (const int64_t index : std::span(indices.as<int64_t>(), given.size())) {
      if (index >= lowest && index < extent) continue;
      fail("index ", has_wrapped_negatives ? text(static_cast<std::uint64_t>(index)) : text(index),
           " is out of range for axis ", axis, " of shape ", x.shape());
    }
  }

  const int64_t* indices_at(int64_t outer_position) const {
    return indices.as<int64_t>() + (outer_position / outer_per_batch * count);
  }
  int64_t from_front(int64_t index) const { return index < 0 ? index + extent : index; }

  Dense indices;
};

template <class Word>
void take_words(const Indexing& job, const ArrayView& x, Word* out) {
  const Axes outer_axes = merged_axes(x, 0, job.axis);
  Axes inner_axes = merged_axes(x, job.axis + 1, x.rank());
  const Axis run = pop_axis(inner_axes);
  const int64_t stride = x.strides()[job.axis];
  const CopyBlock copy_block = block_copier(sizeof(Word));
  parallel_for(job.outer * job.count, grain_for(job.inner + 4), [&](int64_t begin, int64_t end) {
    Cursor outer(outer_axes, begin / job.count);
    Cursor inner(inner_axes, 0);  // comes back to the start after each slice
    Word* to = out + (begin * job.inner);
    for (int64_t slice = begin; slice < end; outer.next()) {
      const int64_t* const indices = job.indices_at(slice / job.count);
      const int64_t first = slice % job.count;
      const std::span<const int64_t> own(indices + first, std::min(job.count - first, end - slice));
      const Word* const start = x.as<Word>() + outer[0];
      slice += std::ssize(own);
      if (job.inner == 1) {
        const int64_t extent = job.extent;
        for (const int64_t index : own) *to++ = start[(index < 0 ? index + extent : index) * stride];
        continue;
      }
      for (const int64_t index : own) {
        const Word* const from = start + (job.from_front(index) * stride);
        for (int64_t done = 0; done < job.inner; done += run.extent, to += run.extent, inner.next()) {
          copy_block(to, {0, 1}, from + inner[0], {0, run.strides[0]}, 1, run.extent);
        }
      }
    }
  });
}

void take(const KernelCall& call) {
  const Indexing job(call);
  const ArrayView& x = call.inputs[0];
  const ArrayView& out = call.outputs[0];
  if (out.size() == 0) return;
  visit_word_type(size_of(x.dtype()), [&]<class Word>() { take_words(job, x, out.as<Word>()); });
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
