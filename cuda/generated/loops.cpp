#include "cuda/generated/loops.h"

#include <cstdlib>
#include <limits>

namespace ndops::cuda::generated {
namespace {

using Axis = Loops::Axis;
using Axes = decltype(Loops::axes);

/// Positions run a few steps of the grid past the end, for which this leaves room in 32 bits.
constexpr int64_t kMostNarrowIndex = int64_t{1} << 30;

void add_operands(std::span<const ArrayView> views, Loops& loops) {
  for (const ArrayView& view : views) {
    loops.form.types[loops.form.operands] = view.dtype();
    loops.data[loops.form.operands++] = view.data;
  }
}

/// An axis of the shape that the views are broadcast to.
Axis axis_of(IntSpan shape, int axis, std::span<const ArrayView> views) {
  Axis result{shape[axis]};
  for (std::size_t k = 0; k < views.size(); ++k) {
    const int own = axis - static_cast<int>(shape.size()) + views[k].rank();
    if (own >= 0 && views[k].shape()[own] != 1) result.strides[k] = views[k].strides()[own];
  }
  return result;
}

/// How far out an axis lies in an operand's memory. One that it is broadcast along comes last.
int64_t depth_of(const Axis& axis, int operand) {
  return axis.strides[operand] == 0 ? std::numeric_limits<int64_t>::max() : std::abs(axis.strides[operand]);
}

/// Keeps the axes in the order of one operand's memory, and else in the order of their coming.
void insert_in_order(Axes& axes, const Axis& axis, int operand) {
  std::size_t place = axes.size();
  while (place > 0 && depth_of(axes[place - 1], operand) > depth_of(axis, operand)) --place;
  axes.insert_at(place, axis);
}

/// Joins neighbours that every operand steps through evenly. Adds a unit axis for none.
void append_merged(const Axes& axes, Loops& loops) {
  loops.axes.push_back(axes.empty() ? Axis() : axes[0]);
  for (std::size_t next = 1; next < axes.size(); ++next) {
    Axis& last = loops.axes.back();
    const auto continues = [&](int64_t inner, int64_t outer) { return inner * last.extent == outer; };
    if (std::equal(last.strides.begin(), last.strides.begin() + loops.form.operands, axes[next].strides.begin(),
                   continues)) {
      last.extent *= axes[next].extent;
    } else {
      loops.axes.push_back(axes[next]);
    }
  }
  loops.form.rank = static_cast<std::uint8_t>(loops.axes.size());
}

Access access_of(const Loops& loops, int operand) {
  const Form& form = loops.form;
  bool moves = false;
  int64_t other_strides = 0;
  for (int axis = 0; axis < form.rank; ++axis) {
    moves = moves || loops.axes[axis].strides[operand] != 0;
    if (axis != form.lane_axis) other_strides |= loops.axes[axis].strides[operand];
  }
  if (!moves) return Access::kNumber;
  if (form.lanes == 1) return Access::kVector;
  const int64_t stride = loops.axes[form.lane_axis].strides[operand];
  if (stride == 0) return Access::kRepeated;
  const auto bytes = std::uintptr_t{form.lanes} * size_of(form.types[operand]);
  const bool is_aligned = (other_strides & (form.lanes - 1)) == 0 &&
                          (reinterpret_cast<std::uintptr_t>(loops.data[operand]) & (bytes - 1)) == 0;
  return stride == 1 && is_aligned ? Access::kVector : Access::kStrided;
}

/// Takes the most lanes with which the operands from `first` up to `end` move in vectors. Of the others, those from
/// `moved` on aren't read or written by the item.
void choose_lanes(Loops& loops, int first, int end, int moved) {
  Form& form = loops.form;
  const Axis& along = loops.axes[form.lane_axis];
  int widest = 0;
  for (int k = 0; k < moved; ++k) {
    if (along.strides[k] != 0) widest = std::max(widest, size_of(form.types[k]));
  }
  const bool may_have_tail = form.walked_rank == 1 && form.lane_axis == 0;
  const auto suits = [&] {
    for (int k = first; k < end; ++k) {
      if (access_of(loops, k) != Access::kVector) return false;
    }
    return may_have_tail || along.extent % form.lanes == 0;
  };
  form.lanes = static_cast<std::uint8_t>(widest == 0 ? 1 : kVectorBytes / widest);
  while (form.lanes > 1 && !suits()) form.lanes /= 2;
  for (int k = 0; k < moved; ++k) form.accesses[k] = access_of(loops, k);
}

bool needs_wide_index(const Loops& loops) {
  int64_t count = 1;
  for (const Axis& axis : loops.axes) count *= axis.extent;
  bool is_wide = count > kMostNarrowIndex;
  for (int k = 0; k < loops.form.operands; ++k) {
    int64_t reach = 0;
    for (const Axis& axis : loops.axes) reach += (axis.extent - 1) * std::abs(axis.strides[k]);
    is_wide = is_wide || reach > kMostNarrowIndex;
  }
  return is_wide;
}

/// The one with the most elements of its own, whose layout therefore matters most.
int largest_of(std::span<const ArrayView> views) {
  const auto own_elements = [](const ArrayView& view) {
    int64_t count = 1;
    for (int axis = 0; axis < view.rank(); ++axis) count *= view.strides()[axis] != 0 ? view.shape()[axis] : 1;
    return count;
  };
  return static_cast<int>(std::ranges::max_element(views, {}, own_elements) - views.begin());
}

}  // namespace

Loops::Loops(const KernelCall& call) {
  SmallVector<ArrayView, kMostOperands> views(call.inputs);
  views.append(call.outputs);
  add_operands(views, *this);
  const int first_output = static_cast<int>(call.inputs.size());
  const IntSpan shape = call.outputs[0].shape();
  Axes walked;
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
    if (shape[axis] != 1) insert_in_order(walked, axis_of(shape, axis, views), first_output);
  }
  append_merged(walked, *this);
  form.walked_rank = form.rank;
  choose_lanes(*this, first_output, form.operands, form.operands);
  form.has_wide_index = needs_wide_index(*this);
}

Loops::Loops(const KernelCall& call, IntSpan shape, IntSpan reduced) {
  add_operands(call.inputs, *this);
  add_operands(call.outputs, *this);
  const int output = form.operands - 1;
  const int largest = largest_of(call.inputs);
  Axes walked;
  Axes kept;
  int output_axis = call.outputs[0].rank();
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
    const bool is_kept = !std::binary_search(reduced.begin(), reduced.end(), axis);
    if (is_kept) --output_axis;
    if (shape[axis] == 1) continue;
    Axis found = axis_of(shape, axis, call.inputs);
    if (is_kept) found.strides[output] = call.outputs[0].strides()[output_axis];
    insert_in_order(is_kept ? kept : walked, found, largest);
  }
  append_merged(walked, *this);
  form.walked_rank = form.rank;
  append_merged(kept, *this);
  if (depth_of(axes[form.walked_rank], largest) < depth_of(axes[0], largest)) form.lane_axis = form.walked_rank;
  choose_lanes(*this, largest, largest + 1, output);
  form.has_wide_index = needs_wide_index(*this);
}

int64_t Loops::items_among(int first, int end) const {
  int64_t count = 1;
  for (int axis = first; axis < end; ++axis) count *= items_along(axis);
  return count;
}

}  // namespace ndops::cuda::generated
