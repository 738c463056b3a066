// The fused kernel for `pad` in its mirroring modes. The composite copies the whole array once for each padded axis.

#include "cpu/map.h"
#include "cpu/registration.h"
#include "ndops/ops/rearrange.h"
#include "ops/slice_layout.h"

namespace ndops::cpu {
namespace {

void mirror(const KernelCall& call) {
  const ArrayView& x = call.inputs[0];
  const ArrayView& out = call.outputs[0];
  const IntSpan paddings = call.arg("paddings").as_ints();
  const int64_t edge = static_cast<PadMode>(call.arg("mode").as_int()) == PadMode::kReflect ? 1 : 0;
  const auto view_of = [&](const ViewLayout& layout) {
    return ArrayView{out.as<std::byte>() + (layout.offset * size_of(out.dtype())), &layout.info};
  };
  // The part of the result that has been written.
  Dims begin;
  Dims size = x.shape();
  for (std::size_t axis = 0; axis < size.size(); ++axis) begin.push_back(paddings[2 * axis]);
  const auto slab = [&](std::size_t axis, int64_t first, int64_t count, int64_t step) {
    Dims starts = begin;
    Dims counts = size;
    Dims steps = Dims::filled(size.size(), 1);
    starts[axis] = first;
    counts[axis] = count;
    steps[axis] = step;
    return slice_layout(*out.info, starts, counts, steps);
  };
  copy(view_of(slab(0, begin[0], size[0], 1)), x);
  for (std::size_t axis = size.size(); axis-- > 0;) {
    const int64_t before = begin[axis];
    const int64_t end = before + size[axis];
    const int64_t after = out.shape()[axis] - end;
    if (before > 0) copy(view_of(slab(axis, 0, before, 1)), view_of(slab(axis, (2 * before) - 1 + edge, before, -1)));
    if (after > 0) copy(view_of(slab(axis, end, after, 1)), view_of(slab(axis, end - 1 - edge, after, -1)));
    begin[axis] = 0;
    size[axis] = end + after;
  }
}

bool mirrors_something(ArraySpan /*inputs*/, const Args& args) {
  return static_cast<PadMode>(args[1].as_int()) != PadMode::kConstant &&
         std::ranges::any_of(args[0].as_ints(), [](int64_t padding) { return padding > 0; });
}

NDOPS_CPU_KERNEL(pad, {.run = mirror, .strided_inputs = true, .takes_halves = true, .accepts = mirrors_something});

}  // namespace
}  // namespace ndops::cpu
