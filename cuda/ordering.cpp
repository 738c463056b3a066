#include "cuda/families.h"
#include "cuda/kernels/ordering_jobs.h"
#include "cuda/pair_sorter.h"
#include "ops/dense.h"

namespace ndops::cuda {
namespace {

void queue_scan(const ScanJob& job, Device device) {
  const Scratch workspace(scan_workspace_bytes(job.shape), device);
  scan(queue_of(device), job, workspace.as<void>());
}

void scan_kernel(const KernelCall& call) {
  const DataType dtype = compute_type(call.inputs[0].dtype());
  const Dense x(call.inputs[0], dtype, call.device);
  const Dense out(call.outputs[0], dtype, call.device, Dense::Start::kUninitialised);
  queue_scan({.shape = scan_shape(x.view().shape(), call.arg("axis").as_int()),
              .mode = static_cast<ScanMode>(call.arg("mode").as_int()),
              .dtype = dtype,
              .exclusive = call.arg("exclusive").as_bool(),
              .reverse = call.arg("reverse").as_bool(),
              .x = x.view().data,
              .factors = call.inputs[1].data,
              .out = out.view().data},
             call.device);
  out.copy_back();
}

/// All rows in one sort, whatever their number and length. Where key and row don't fit 64 bits, it takes two.
void sort_rows(const RankJob& job, Device device) {
  const Queue& queue = queue_of(device);
  const int key_bits = 8 * size_of(job.dtype);
  const int row_bits = bits_for(job.rows - 1);
  const bool with_rows = key_bits + row_bits <= 64;
  PairSorter sorter(job.rows * job.length, device);
  make_element_keys(queue, job, with_rows, sorter.keys(), sorter.values());
  sorter.sort(with_rows ? key_bits + row_bits : key_bits);
  if (!with_rows) {
    make_row_keys(queue, job, sorter.values(), sorter.keys());
    sorter.sort(row_bits);
  }
  keep_places(queue, job, sorter.values());
}

void ranked_positions_kernel(const KernelCall& call) {
  const Dense x(call.inputs[0], compute_type(call.inputs[0].dtype()), call.device);
  const int64_t length = x.view().shape().back();
  const RankJob job{.dtype = x.view().dtype(),
                    .x = x.view().data,
                    .rows = x.view().size() / length,
                    .length = length,
                    .descending = call.arg("descending").as_bool(),
                    .first = call.arg("first").as_int(),
                    .count = call.arg("count").as_int(),
                    .positions = call.outputs[0].as<int64_t>()};
  const int64_t places = job.first + job.count;
  if (places > kMostSelected || 4 * places > length) return sort_rows(job, call.device);
  const Scratch workspace(selection_workspace_bytes(job), call.device);
  select_places(queue_of(call.device), job, workspace.as<void>());
}

void first_true_kernel(const KernelCall& call) {
  const ArrayView& mask = call.inputs[0];
  const ArrayView& out = call.outputs[0];
  const Queue& queue = queue_of(call.device);
  fill(queue, out.data, kInt64, out.size(), static_cast<double>(mask.size()));
  if (mask.size() == 0) return;
  const Dense flags(mask, kInt64, call.device);
  const Dense totals(kInt64, mask.shape(), call.device);
  queue_scan(
      {{1, mask.size(), 1}, ScanMode::kSum, kInt64, false, false, flags.view().data, nullptr, totals.view().data},
      call.device);
  list_true(queue, mask.as<bool>(), totals.as<int64_t>(), mask.size(), out.as<int64_t>(), out.size());
}

void sum_by_id_kernel(const KernelCall& call) {
  const Queue& queue = queue_of(call.device);
  const int64_t rows = call.inputs[1].size();
  const int64_t count = call.arg("count").as_int();
  const Dense given(call.inputs[1], kInt64, call.device);
  const Scratch ids = Scratch::of<int64_t>(rows, call.device);
  check_indices(queue, given.as<int64_t>(), false, rows, count, ids.as<int64_t>());
  if (call.outputs[0].size() == 0) return;

  PairSorter sorter(rows, call.device);
  make_sort_keys(queue, {1, count, 1, rows, 1, ids.as<int64_t>()}, sorter.keys(), sorter.values());
  const DataType dtype = compute_type(call.inputs[0].dtype());
  const Dense x(call.inputs[0], dtype, call.device);
  const Dense out(call.outputs[0], dtype, call.device, Dense::Start::kUninitialised);
  const Scratch starts = Scratch::of<int64_t>(count + 1, call.device);
  sum_by_id(queue, {dtype, x.view().data, out.view().data, count, out.view().size() / count,
                    sorter.sort(bits_for(count)), starts.as<int64_t>()});
  out.copy_back();
}

void checked_kernel(const KernelCall& call) {
  const ArrayView& x = call.inputs[0];
  const ArrayView& condition = call.inputs[1];
  check_all(queue_of(call.device), condition.as<bool>(), condition.size(),
            call.arg("shows_element").as_bool() ? x.data : nullptr, x.dtype(),
            check_report(call.device, call.arg("message").as_string()));
  copy_view(call.outputs[0], x, call.device);
}

}  // namespace

void add_ordering_kernels() {
  add_kernel("scan", {.run = scan_kernel});
  add_kernel("ranked_positions", {.run = ranked_positions_kernel});
  add_kernel("first_true", {.run = first_true_kernel});
  add_kernel("sum_by_id", {.run = sum_by_id_kernel, .runs_on_empty = true});
  add_kernel("checked", {.run = checked_kernel, .strided_outputs = true, .takes_halves = true, .runs_on_empty = true});
}

}  // namespace ndops::cuda
