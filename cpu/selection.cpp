#include <cstring>
#include <numeric>

#include "cpu/gathering.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ops/dense.h"
#include "ops/scan.h"

namespace ndops::cpu {
namespace {

std::string element_text(const ArrayView& x, int64_t position) {
  const Dense dense(x, compute_type(x.dtype()));
  return visit_compute_type(dense.view().dtype(), [&]<class T>() { return text(dense.as<T>()[position]); });
}

void checked(const KernelCall& call) {
  const ArrayView& x = call.inputs[0];
  const Dense condition(call.inputs[1], kBool);
  const int64_t size = condition.view().size();
  const char* const flags = condition.as<char>();
  if (const void* const failing = size > 0 ? std::memchr(flags, 0, size) : nullptr) {
    const std::string& message = call.arg("message").as_string();
    if (!call.arg("shows_element").as_bool()) fail(message.empty() ? "the condition doesn't hold" : message);
    fail(message, ", but one is ", element_text(x, static_cast<const char*>(failing) - flags));
  }
  copy_view(call.outputs[0], x, call.device);
}

void first_true(const KernelCall& call) {
  const auto* const mask = call.inputs[0].as<std::uint8_t>();
  const int64_t size = call.inputs[0].size();
  auto* out = call.outputs[0].as<int64_t>();
  int64_t* const end = out + call.outputs[0].size();
  // Each position is written, and kept by moving on, so no branch depends on one element.
  const auto offer = [&](int64_t position) {
    *out = position;
    out += mask[position] != 0 ? 1 : 0;
  };
  constexpr int64_t kWord = sizeof(std::uint64_t);
  int64_t position = 0;
  for (; position + kWord <= size && end - out >= kWord; position += kWord) {
    std::uint64_t word = 0;
    std::memcpy(&word, mask + position, kWord);
    for (int64_t k = 0; k < kWord && word != 0; ++k) offer(position + k);
  }
  for (; position < size && out < end; ++position) offer(position);
  std::fill(out, end, size);
}

/// x[rows, width] summed into out[count, width].
template <class T>
struct RowsById {
  const T* x;
  std::span<const int64_t> ids;
  T* out;
  int64_t count;
  int64_t width;
};

/// For narrow rows: one pass, with a total for each element of the result.
template <class T>
void sum_in_one_pass(const RowsById<T>& job) {
  const int64_t size = job.count * job.width;
  const Scratch memory = Scratch::of<Total<T>>(size);
  auto* const totals = memory.as<Total<T>>();
  std::fill_n(totals, size, 0);
  const T* from = job.x;
  if (job.width == 1) {
    for (const int64_t id : job.ids) totals[id] += *from++;
  } else {
    for (const int64_t id : job.ids) {
      for (int64_t k = 0; k < job.width; ++k) totals[(id * job.width) + k] += *from++;
    }
  }
  std::transform(totals, totals + size, job.out, [](Total<T> total) { return static_cast<T>(total); });
}

/// For wide rows: they are listed by id, so that threads own parts of the result, whose totals stay in the cache.
template <class T>
void sum_listed_rows(const RowsById<T>& job) {
  const Scratch memory = Scratch::of<int64_t>(job.count + 1 + std::ssize(job.ids));
  auto* const starts = memory.as<int64_t>();
  int64_t* const rows = starts + job.count + 1;
  std::fill(starts, rows, 0);
  for (const int64_t id : job.ids) ++starts[id];
  std::partial_sum(starts, rows, starts);
  for (int64_t row = std::ssize(job.ids); row-- > 0;) rows[--starts[job.ids[row]]] = row;

  constexpr int64_t kColumns = 512;
  const int64_t strips = ceil_div(job.width, kColumns);
  const int64_t cost = (1 + (std::ssize(job.ids) / job.count)) * std::min(job.width, kColumns);
  parallel_for(job.count * strips, grain_for(cost), [&](int64_t begin, int64_t end) {
    std::array<Total<T>, kColumns> totals;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t id = task / strips;
      const int64_t column = task % strips * kColumns;
      const int64_t width = std::min(kColumns, job.width - column);
      std::fill_n(totals.begin(), width, 0);
      for (int64_t listed = starts[id]; listed < starts[id + 1]; ++listed) {
        const T* const from = job.x + (rows[listed] * job.width) + column;
#pragma omp simd
        for (int64_t k = 0; k < width; ++k) totals[k] += from[k];
      }
      T* const to = job.out + (id * job.width) + column;
#pragma omp simd
      for (int64_t k = 0; k < width; ++k) to[k] = static_cast<T>(totals[k]);
    }
  });
}

void sum_by_id(const KernelCall& call) {
  const Dense wide_ids(call.inputs[1], kInt64);
  const std::span<const int64_t> ids(wide_ids.as<int64_t>(), wide_ids.view().size());
  const int64_t count = call.arg("count").as_int();
  if (const int64_t bad = first_out_of_range(ids, 0, count); bad < std::ssize(ids)) {
    fail("ids must be at least 0 and below ", count, ", but one is ", element_text(call.inputs[1], bad));
  }
  if (call.outputs[0].size() == 0) return;
  const DataType dtype = compute_type(call.inputs[0].dtype());
  const Dense x(call.inputs[0], dtype);
  const Dense out(call.outputs[0], dtype, call.device, Dense::Start::kUninitialised);
  visit_total_type(dtype, [&]<class T>() {
    const RowsById<T> job{x.as<T>(), ids, out.as<T>(), count, out.view().size() / count};
    (job.width < 16 ? sum_in_one_pass<T> : sum_listed_rows<T>)(job);
  });
  out.copy_back();
}

NDOPS_CPU_KERNEL(checked, {.run = checked,
                           .strided_inputs = true,
                           .strided_outputs = true,
                           .takes_halves = true,
                           .in_place_inputs = 1,
                           .runs_on_empty = true});
NDOPS_CPU_KERNEL(first_true, {.run = first_true});
NDOPS_CPU_KERNEL(sum_by_id, {.run = sum_by_id, .runs_on_empty = true});

}  // namespace
}  // namespace ndops::cpu
