#include "array/array_access.h"
#include "array/device_waits.h"
#include "graph/plan.h"
#include "graph/replay.h"
#include "graph/run_checks.h"
#include "ops/execution.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

/// Runs a host kernel on copies of the device's memory.
void launch_on_host(const Step& step, const ArrayViews& inputs, const ArrayViews& outputs, Device device) {
  DeviceBackend& backend = backend_of(device);
  SmallVector<Scratch, 4> copies;
  const auto host_twins = [&](ArrayViews views) {
    for (ArrayView& view : views) {
      if (!view.defined()) continue;
      const auto [low, high] = view.info->reach();
      const int width = size_of(view.dtype());
      view.data = copies.emplace_back((high - low) * width).as<std::byte>() - (low * width);
    }
    return views;
  };
  const ArrayViews host_inputs = host_twins(inputs);
  const ArrayViews host_outputs = host_twins(outputs);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (!inputs[k].defined() || inputs[k].size() == 0) continue;
    const auto [low, high] = inputs[k].info->reach();
    const int width = size_of(inputs[k].dtype());
    backend.download(device.index, host_inputs[k].as<std::byte>() + (low * width),
                     inputs[k].as<std::byte>() + (low * width), (high - low) * width);
  }
  if (!inputs.empty()) synchronize(device);  // drawing a random key needn't wait
  launch(*step.kernel, {*step.op, step.args, host_inputs, host_outputs, Device{}}, false);
  DeviceBackend::Ticket copies_read = 0;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].size() == 0) continue;
    const std::size_t bytes = outputs[k].info->byte_size();
    copies_read = std::max(copies_read, backend.upload(device.index, outputs[k].data, host_outputs[k].data, bytes));
  }
  wait_for(device, copies_read);
}

void launch_steps(std::span<const Step> steps, std::span<std::byte* const> bases, const WeightWork::Current& weights,
                  Device device, Profiler* profiler) {
  const auto views_of = [&](const std::vector<Place>& places) {
    ArrayViews views;
    for (const Place& place : places) {
      views.push_back(place.base < 0 ? ArrayView() : ArrayView{bases[place.base] + place.offset, &place.info});
    }
    return views;
  };

  // On an accelerator the steps are only queued, or are being recorded, which an error would end for good.
  const bool may_stop = device.is_cpu() && has_run_controls();
  for (const Step& step : steps) {
    if (may_stop) throw_if_cancelled();
    const Profiler::Span span(profiler, *step.node, step.op->getOpName());
    naming_step(step, [&] {
      if (step.detours_to_host) return launch_on_host(step, views_of(step.inputs), views_of(step.outputs), device);
      const void* const prepared = step.prepared >= 0 ? weights.prepared[step.prepared] : nullptr;
      launch(*step.kernel, {*step.op, step.args, views_of(step.inputs), views_of(step.outputs), device, prepared},
             false);
    });
    span.finish();
  }
}

}  // namespace

Arrays Plan::run(ArraySpan inputs, Profiler* profiler) const {
  const WeightWork::Current weights = weight_work.current();
  Arrays outputs;
  for (const ShapeInfo& layout : fresh) outputs.push_back(ArrayAccess::allocate(layout, device));

  SmallVector<const NDArray*, 32> arrays;
  for (const NDArray& input : inputs) arrays.push_back(&input);
  arrays.append(weights.held);
  const std::size_t read_count = arrays.size();
  for (const NDArray& output : outputs) arrays.push_back(&output);
  const auto access_to = [&](std::size_t base) { return base < read_count ? Access::kRead : Access::kWrite; };

  SmallVector<std::byte*, 32> bases;
  for (std::size_t k = 0; k < arrays.size(); ++k)
    bases.push_back(arrays[k] != nullptr ? ArrayAccess::acquire(*arrays[k], device, access_to(k)) : nullptr);
  const auto launch_some = [&](std::span<std::byte* const> at, std::size_t first, std::size_t end) {
    launch_steps(std::span(steps).subspan(first, end - first), at, weights, device, profiler);
  };
  Replay* const replayer = profiler == nullptr ? replay.get() : nullptr;
  if (replayer == nullptr || !replayer->try_run(bases, weights, std::ref(launch_some))) {
    const Scratch arena(arena_bytes, device);
    bases.push_back(arena.as<std::byte>());
    launch_some(bases, 0, steps.size());
    if (replayer != nullptr) replayer->note_plain_run();
  }

  if (!device.is_cpu()) {
    const DeviceBackend::Ticket ticket = backend_of(device).mark(device.index);
    for (std::size_t k = 0; k < arrays.size(); ++k)
      ArrayAccess::buffer(*arrays[k]).queued(device, ticket, access_to(k));
  }
  Arrays values;
  for (const Result& result : results) values.push_back(array_at(result.place, *arrays[result.place.base]));
  return values;
}

}  // namespace ndops
