#include "ops/gradient_sums.h"

#include "ndops/ops/elementwise.h"
#include "ndops/ops/shapes.h"
#include "ops/dispatch.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// Adding by places costs many times as much for each element, and first numbers them all.
constexpr int64_t kLeastElements = 4096;
constexpr int64_t kLeastPartsInAWhole = 32;
constexpr int kUsualReads = 8;
/// Each batch copies the total, so there must be few, but what waits takes memory.
constexpr int64_t kBatchesInAWhole = 4;

/// Whether an op's result is elements of its first input, which may have any type.
bool only_selects(const DeclarableOp& op) {
  static constexpr std::array<std::string_view, 6> kNames = {"create_view",   "gather",   "slice",
                                                             "strided_slice", "subarray", "take"};
  return std::ranges::find(kNames, op.getOpName()) != kNames.end();
}

NDArray flat(const NDArray& x) { return reshaped(x, {x.size()}); }

}  // namespace

const NDArray& GradientSums::total(int value) {
  if (const auto found = parts_.find(value); found != parts_.end()) settle(value, found->second);
  return totals_[value];
}

void GradientSums::add(int value, const NDArray& gradient) {
  totals_[value] = has(value) ? totals_[value] + gradient : gradient;
}

bool GradientSums::try_add_part(int value, const DeclarableOp& op, ArraySpan inputs, const Args& args,
                                const NDArray& gradient) {
  const NDArray& x = inputs[0];
  const bool is_small = x.size() >= kLeastElements && gradient.size() <= x.size() / kLeastPartsInAWhole;
  if (!is_small || !has(value) || !only_selects(op)) return false;
  Parts& parts = parts_[value];
  if (!parts.numbering.defined()) {
    if (++parts.reads < kUsualReads) return false;
    parts.numbering = numbering_of(x);
  }
  Arrays numbered(inputs);
  numbered[0] = parts.numbering;
  parts.places.push_back(flat(dispatch(op, numbered, args).front()));
  parts.gradients.push_back(flat(gradient));
  parts.waiting += gradient.size();
  if (parts.waiting >= x.size() / kBatchesInAWhole) settle(value, parts);
  return true;
}

void GradientSums::forget(int value) {
  totals_[value] = NDArray();
  parts_.erase(value);
}

NDArray GradientSums::numbering_of(const NDArray& x) {
  if (!numbers_.defined() || numbers_.size() < x.size() || numbers_.device() != x.device()) {
    const DeviceScope scope(x.device());
    numbers_ = iota(x.size());
  }
  return reshaped(narrow(numbers_, 0, 0, x.size()), x.shape());
}

void GradientSums::settle(int value, Parts& parts) {
  if (parts.places.empty()) return;
  const NDArray sum = put(flat(totals_[value]), concat(parts.places), concat(parts.gradients), PutMode::kAdd, 0);
  totals_[value] = reshaped(sum, parts.numbering.shape());
  parts.places.clear();
  parts.gradients.clear();
  parts.waiting = 0;
}

}  // namespace ndops
