#include "graph/wanted_layouts.h"

#include <ranges>

#include "ops/execution.h"
#include "ops/fusion/layers.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

bool is_attention(const CallList::Step& step) { return fusion::is_attention(*step.op); }

/// The layout in which an input gives the step's result that one, if there is any.
std::optional<ShapeInfo> layout_before(const CallList::Step& step, const ArraySpec& input, const ShapeInfo& result) {
  if (step.op == fusion::known().reshape) {
    const std::optional<ViewLayout> layout = view_layout(*step.op, result, {input.shape});
    return layout ? std::optional(layout->info) : std::nullopt;
  }
  if (step.op == fusion::known().permute) {
    const Dims axes = fusion::permutation_of(step);
    Dims strides = axes;
    for (std::size_t k = 0; k < axes.size(); ++k) strides[axes[k]] = result.strides()[k];
    return ShapeInfo(input.dtype, input.shape, strides);
  }
  if (!step.op->rules().elementwise || result.shape() != input.shape) return std::nullopt;
  return ShapeInfo(input.dtype, input.shape, result.strides());
}

}  // namespace

WantedLayouts wanted_layouts(const CallList& list, Device device) {
  WantedLayouts chosen;
  if (std::ranges::none_of(list.steps, is_attention)) return chosen;
  WantedLayouts wanted;  // where that isn't C order
  for (const CallList::Step& step : std::views::reverse(list.steps)) {
    const auto entry = wanted.find(step.first_output);
    if (entry == wanted.end() && step.op != fusion::known().permute) continue;
    const ShapeInfo result =
        entry != wanted.end() ? entry->second : ShapeInfo(step.specs[0].dtype, step.specs[0].shape);
    if (is_attention(step) && kernel_of(*step.op, device).strided_outputs && result.strides().back() == 1) {
      chosen.emplace(step.first_output, result);
    }
    for (const int slot : step.inputs) {
      const std::optional<ShapeInfo> layout =
          slot == CallList::kAbsent ? std::nullopt : layout_before(step, list.slots[slot].spec, result);
      if (layout && !layout->is_contiguous()) wanted.emplace(slot, *layout);
    }
  }
  return chosen;
}

}  // namespace ndops
