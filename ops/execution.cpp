#include "ops/execution.h"

#include <exception>

#include "array/array_access.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

const DeclarableOp& copy_op() {
  static const DeclarableOp& op = find_op("dup");
  return op;
}

NDArray copy_of(const NDArray& array, Device device) {
  const NDArray* const input = &array;
  const ArraySpec spec = array.spec();
  return std::move(run_kernel(copy_op(), {&input, 1}, {}, {&spec, 1}, device).front());
}

bool overlap(const ArrayView& a, const ArrayView& b) {
  if (!a.defined() || a.size() == 0 || b.size() == 0) return false;
  const auto bytes_of = [](const ArrayView& view) {
    const auto [low, high] = view.info->reach();
    const auto first = reinterpret_cast<std::intptr_t>(view.data);
    return std::pair(first + (low * size_of(view.dtype())), first + (high * size_of(view.dtype())));
  };
  return bytes_of(a).first < bytes_of(b).second && bytes_of(b).first < bytes_of(a).second;
}

bool clashes_with_input(const Kernel& kernel, const KernelCall& call, const ArrayView& output) {
  for (int k = 0; k < std::ssize(call.inputs); ++k) {
    const ArrayView& input = call.inputs[k];
    if (!overlap(input, output)) continue;
    if (k >= kernel.in_place_inputs || input.data != output.data || !(*input.info == *output.info)) return true;
  }
  return false;
}

/// A C-contiguous stand-in for an array that a kernel can't take.
struct Staged {
  Staged(const Kernel& kernel, const ArrayView& original, Device device)
      : info(is_half(original.dtype()) && !kernel.takes_halves ? kFloat32 : original.dtype(), original.shape()),
        memory(info.byte_size(), device) {}
  ArrayView view() const { return {memory.as<void>(), &info}; }

  ShapeInfo info;
  Scratch memory;
};

template <class NeedsInput, class NeedsOutput>
void launch_staged(const Kernel& kernel, const KernelCall& call, const NeedsInput& input_needs_staging,
                   const NeedsOutput& output_needs_staging) {
  SmallVector<Staged, 2> staged;
  staged.reserve(call.inputs.size() + call.outputs.size());  // views point into the elements
  ArrayViews inputs(call.inputs);
  ArrayViews outputs(call.outputs);
  for (ArrayView& input : inputs) {
    if (!input_needs_staging(input)) continue;
    const ArrayView copy = staged.emplace_back(kernel, input, call.device).view();
    copy_view(copy, std::exchange(input, copy), call.device);
  }
  for (ArrayView& output : outputs) {
    if (output_needs_staging(output)) output = staged.emplace_back(kernel, output, call.device).view();
  }
  kernel.run({call.op, call.args, inputs, outputs, call.device, call.prepared});
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].info != call.outputs[k].info) copy_view(call.outputs[k], outputs[k], call.device);
  }
}

/// Memory bounds the work on a stored array. Nothing else does on a broadcast view, which might take years to read.
[[gnu::noinline]] void check_readable(const ArrayView& input) {
  require(!input.info->may_overlap_itself(), "a broadcast view of shape ", input.shape(), " has too many elements to ",
          "read; it must have fewer than 2^40");
}

void stage_and_run(const Kernel& kernel, const KernelCall& call, bool may_overlap) {
  const auto unsuitable = [&](const ArrayView& view, bool takes_strides) {
    return view.defined() &&
           ((!takes_strides && !view.info->is_contiguous()) || (!kernel.takes_halves && is_half(view.dtype())));
  };
  const auto stage_input = [&](const ArrayView& view) { return unsuitable(view, kernel.strided_inputs); };
  const auto stage_output = [&](const ArrayView& view) {
    return unsuitable(view, kernel.strided_outputs) || (may_overlap && clashes_with_input(kernel, call, view));
  };
  if (std::any_of(call.inputs.begin(), call.inputs.end(), stage_input) ||
      std::any_of(call.outputs.begin(), call.outputs.end(), stage_output)) {
    launch_staged(kernel, call, stage_input, stage_output);
  } else {
    kernel.run(call);
  }
}

void report_queued(Device device, std::span<const NDArray* const> inputs, ArraySpan outputs) {
  const DeviceBackend::Ticket ticket = backend_of(device).mark(device.index);
  for (const NDArray* const input : inputs) {
    if (input->defined()) ArrayAccess::buffer(*input).queued(device, ticket, Access::kRead);
  }
  // Fetching a volatile output can report an earlier failure, which mustn't keep the other outputs from being fetched.
  std::exception_ptr failure;
  for (const NDArray& output : outputs) {
    try {
      ArrayAccess::buffer(output).queued(device, ticket, Access::kWrite);
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

const Kernel& kernel_of(const DeclarableOp& op, Device device) {
  const Kernel* const kernel = op.rules().kernel(device.kind);
  if (kernel == nullptr) fail_with(ErrorCode::kDevice, "there is no kernel for ", op.getOpName(), " on ", device);
  return *kernel;
}

void launch(const Kernel& kernel, const KernelCall& call, bool may_overlap) {
  const auto is_empty = [](const ArrayView& view) { return view.size() == 0; };
  if (!kernel.runs_on_empty && std::all_of(call.outputs.begin(), call.outputs.end(), is_empty)) return;
  for (const ArrayView& input : call.inputs) {
    if (input.defined() && input.size() >= int64_t{1} << 40U) check_readable(input);
  }
  const auto body = [&] { stage_and_run(kernel, call, may_overlap); };
  if (call.device.is_cpu()) {
    body();
  } else {
    backend_of(call.device).run_kernel(call.device.index, call.op.getOpName(), std::ref(body));
  }
}

void copy_view(const ArrayView& to, const ArrayView& from, Device device) {
  if (to.size() > 0) kernel_of(copy_op(), device).run({copy_op(), {}, {&from, 1}, {&to, 1}, device});
}

ShapeInfo result_layout(const DeclarableOp& op, const ArraySpec& spec, std::span<const ArrayView> inputs) {
  const ArrayView* model = nullptr;
  for (const ArrayView& input : op.rules().elementwise ? inputs : std::span<const ArrayView>()) {
    if (!input.defined() || !(input.shape() == spec.shape)) continue;
    if (input.info->is_contiguous()) {
      model = nullptr;
      break;
    }
    if (model == nullptr && !input.info->may_overlap_itself()) model = &input;
  }
  if (model == nullptr) return {spec.dtype, spec.shape};
  Dims axes = axis_range(0, model->rank());
  const IntSpan steps = model->strides();
  std::sort(axes.begin(), axes.end(),
            [&](int64_t a, int64_t b) { return std::pair(std::abs(steps[a]), b) < std::pair(std::abs(steps[b]), a); });
  Dims strides = Dims::filled(axes.size());
  int64_t stride = 1;
  for (const int64_t axis : axes) strides[axis] = std::exchange(stride, stride * spec.shape[axis]);
  return {spec.dtype, spec.shape, strides};
}

Arrays run_kernel(const DeclarableOp& op, std::span<const NDArray* const> inputs, const Args& args,
                  std::span<const ArraySpec> specs, Device device, ArraySpan outputs) {
  if (op.rules().on_host) device = Device{};
  const Kernel& kernel = kernel_of(op, device);
  ArrayViews in;
  for (const NDArray* const input : inputs) {
    in.push_back(input->defined() ? ArrayView{ArrayAccess::acquire(*input, device, Access::kRead), &input->shape_info()}
                                  : ArrayView{});
  }
  Arrays results;
  if (outputs.empty()) {
    for (const ArraySpec& spec : specs) results.push_back(ArrayAccess::allocate(result_layout(op, spec, in), device));
  }
  const ArraySpan targets = outputs.empty() ? ArraySpan(results) : outputs;
  ArrayViews out;
  for (const NDArray& target : targets) {
    // A caller's output is brought up to date even if it is written whole, since the kernel may yet refuse the call.
    out.push_back({ArrayAccess::buffer(target).acquire(device, Access::kWrite) + ArrayAccess::byte_offset(target),
                   &target.shape_info()});
  }
  launch(kernel, {op, args, in, out, device}, !outputs.empty());
  if (!device.is_cpu()) report_queued(device, inputs, targets);
  return results;
}

std::optional<ViewLayout> view_layout(const DeclarableOp& op, const ShapeInfo& input, const Args& args) {
  const NDArray layout_only = ArrayAccess::layout_only(input);
  return op.rules().view({op, {&layout_only, 1}, args});
}

NDArray make_view(const DeclarableOp& op, const NDArray& input, const Args& args) {
  if (std::optional<ViewLayout> layout = op.rules().view({op, {&input, 1}, args})) {
    return ArrayAccess::view(input, std::move(layout->info), layout->offset);
  }
  require(!input.is_contiguous(), "its view rule gives no layout for a C-contiguous input");
  return make_view(op, copy_of(input, input.device()), args);
}

void deliver(Arrays& results, ArraySpan outputs) {
  for (std::size_t k = 1; k < results.size(); ++k) {
    // An input passed through may be the memory of an earlier output.
    const bool may_be_written = !ArrayAccess::is_only_handle(results[k]);
    if (may_be_written) results[k] = copy_of(results[k], results[k].device());
  }
  for (std::size_t k = 0; k < results.size(); ++k) {
    const NDArray* const result = &results[k];
    const Device device = outputs[k].device().is_cpu() ? result->device() : outputs[k].device();
    run_kernel(copy_op(), {&result, 1}, {}, {}, device, outputs.subspan(k, 1));
  }
}

void make_independent(Arrays& arrays, Device device) {
  for (NDArray& array : arrays) {
    if (!ArrayAccess::is_only_handle(array) || !ArrayAccess::fills_buffer(array)) array = copy_of(array, device);
  }
}

}  // namespace ndops
