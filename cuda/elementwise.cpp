#include "cuda/backend.h"
#include "cuda/families.h"
#include "cuda/kernels/special_function.h"
#include "cuda/kernels/variates.h"
#include "cuda/map.h"
#include "ops/portable_kernels.h"

namespace ndops::cuda {
namespace {

Axes axes_in_output_order(std::span<const ArrayView> operands) {
  Axes axes = axes_of(operands[0].shape(), operands);
  sort_axes(axes, 0);
  merge_axes(axes);
  return axes;
}

/// Cuts a call into jobs: whole vectors where every operand allows them, and single elements for the rest.
template <class Run>
void for_each_job(std::span<const ArrayView> operands, Axes axes, int vector_length, const Run& run) {
  if (axes.empty()) axes.emplace_back();
  const int count = static_cast<int>(operands.size());
  bool in_vectors = vector_length > 1 && (axes.size() == 1 || axes.back().extent % vector_length == 0);
  for (int k = 0; k < count; ++k) {
    in_vectors =
        in_vectors && ((k > 0 && axes.back().strides[k] == 0) || lies_in_vectors(operands[k], axes, k, vector_length));
  }
  Axes outer;
  while (!fits_indexer(axes)) {
    outer.push_back(axes.front());
    axes.erase_at(0);
  }

  const Axis row = axes.back();
  const int64_t whole = in_vectors ? row.extent - (row.extent % vector_length) : 0;
  const auto run_part = [&](const Cursor& at, int64_t first, int64_t end, int length) {
    if (first == end) return;
    axes.back().extent = (end - first) / length;
    for (int k = 0; k < count; ++k) axes.back().strides[k] = row.strides[k] * length;
    MapJob job{indexer_of<kMostOperands>(axes), {}, {}, length > 1};
    for (int k = 0; k < count; ++k) {
      job.types[k] = operands[k].dtype();
      job.data[k] = operands[k].as<std::byte>() + ((at[k] + (first * row.strides[k])) * size_of(job.types[k]));
    }
    run(job);
  };
  Cursor at(outer, 0);
  for (int64_t left = count_of(outer); left > 0; --left, at.next()) {
    run_part(at, 0, whole, vector_length);
    run_part(at, whole, row.extent, 1);
  }
}

bool try_transpose(const ArrayView& to, const ArrayView& from, Axes axes, const Queue& queue) {
  constexpr int64_t kShortestSide = 8;
  const Axis columns = pop_axis(axes);
  const Axis* const rows = std::find_if(axes.begin(), axes.end(), [](const Axis& a) { return a.strides[1] == 1; });
  if (to.dtype() != from.dtype() || rows == axes.end() || !fits_indexer(axes) || columns.strides[0] != 1 ||
      std::abs(columns.strides[1]) <= 1 || std::min(rows->extent, columns.extent) < kShortestSide) {
    return false;
  }
  TransposeJob job{{},      rows->extent, columns.extent,     rows->strides[0], columns.strides[1],
                   to.data, from.data,    size_of(to.dtype())};
  axes.erase_at(rows - axes.begin());
  job.matrices = indexer_of<2>(axes);
  transpose(queue, job);
  return true;
}

void copy(const KernelCall& call) {
  const std::array operands = {call.outputs[0], call.inputs[0]};
  const auto& [to, from] = operands;
  if (to.data == from.data && *to.info == *from.info) return;
  const Queue& queue = queue_of(call.device);
  const Axes axes = axes_in_output_order(operands);
  if (try_transpose(to, from, axes, queue)) return;
  for_each_job(operands, axes, copy_vector_length(to.dtype(), from.dtype()),
               [&](const MapJob& job) { map_copy(queue, job); });
}

/// Both sides are taken in the narrower type, for which both are aligned.
void bitcast(const KernelCall& call) {
  const ShapeInfo* const narrower =
      (call.outputs[0].size() > call.inputs[0].size() ? call.outputs : call.inputs)[0].info;
  const ArrayView to{call.outputs[0].data, narrower};
  const ArrayView from{call.inputs[0].data, narrower};
  copy({call.op, call.args, {&from, 1}, {&to, 1}, call.device});
}

void evaluate_special(const KernelCall& call) {
  visit_real_type(call.outputs[0].dtype(), [&]<class T>() {
    special_function(queue_of(call.device), special::job_of<T>(call), call.outputs[0].size());
  });
}

void blend(const KernelCall& call) {
  const std::array operands = {call.outputs[0], call.inputs[0], call.inputs[1], call.inputs[2]};
  const int length = operands[2].dtype() == operands[3].dtype() ? kVectorBytes / size_of(operands[0].dtype()) : 1;
  for_each_job(operands, axes_in_output_order(operands), length,
               [&](const MapJob& job) { map_blend(queue_of(call.device), job); });
}

void add_functor(const char* name, Functor functor) {
  add_kernel(name, on_any_layout(
                       [functor](const KernelCall& call) { map(functor, call.outputs[0], call.inputs, call.device); }));
}

void count_up(const KernelCall& call) {
  iota(queue_of(call.device), call.outputs[0].as<int64_t>(), call.outputs[0].size());
}

void draw_variates(const KernelCall& call) {
  variates(queue_of(call.device), call.inputs[0].as<int64_t>(), static_cast<Law>(call.arg("law").as_int()),
           parameter_of(call.inputs[1]), parameter_of(call.inputs[2]), call.outputs[0].as<double>(),
           call.outputs[0].size());
}

void draw(const KernelCall& call) {
  const ArrayView& out = call.outputs[0];
  philox(queue_of(call.device), call.inputs[0].as<int64_t>(),
         static_cast<Distribution>(call.arg("distribution").as_int()), out.data, out.dtype(), out.size());
}

}  // namespace

bool lies_in_vectors(const ArrayView& view, const Axes& axes, int operand, int length) {
  const auto keeps_alignment = [&](const Axis& axis) { return axis.strides[operand] % length == 0; };
  const auto bytes = static_cast<std::uintptr_t>(length) * size_of(view.dtype());
  return !axes.empty() && axes.back().strides[operand] == 1 &&
         reinterpret_cast<std::uintptr_t>(view.data) % bytes == 0 &&
         std::all_of(axes.begin(), axes.end() - 1, keeps_alignment);
}

void map(Functor functor, const ArrayView& out, std::span<const ArrayView> inputs, Device device) {
  SmallVector<ArrayView, kMostOperands> operands{out};
  operands.append(inputs);
  const DataType first = inputs.front().dtype();
  const DataType last = inputs.back().dtype();
  const Queue& queue = queue_of(device);
  for_each_job(operands, axes_in_output_order(operands), first == last ? functor_vector_length(functor, first) : 1,
               [&](const MapJob& job) { map_functor(queue, functor, promote(first, last), job); });
}

void add_elementwise_kernels() {
#define NDOPS_ADD(Name) add_functor(functors::Name::kOp, Functor::k##Name);
  NDOPS_FOR_EACH_FUNCTOR(NDOPS_ADD)
#undef NDOPS_ADD
  add_kernel("blend", on_any_layout(blend));
  add_kernel("cast", on_any_layout(copy));
  add_kernel("dup", on_any_layout(copy));
  add_kernel("bitcast", {.run = bitcast, .takes_halves = true});
  add_kernel("special_function", {.run = evaluate_special});
  add_kernel("iota", {.run = count_up});
  add_kernel("philox", {.run = draw});
  add_kernel("variates", {.run = draw_variates});
  register_copying_kernels(DeviceKind::kCuda);
}

}  // namespace ndops::cuda
