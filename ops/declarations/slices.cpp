#include "array/array_access.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ops/adapters.h"
#include "ops/binding.h"
#include "ops/built_in_ops.h"
#include "ops/dispatch.h"
#include "ops/primitives.h"
#include "ops/rearranging.h"
#include "ops/slice_layout.h"
#include "ops/tape.h"

namespace ndops {
namespace {

/// The elements that Python's `start:stop:step` takes from an axis.
struct Run {
  int64_t begin;
  int64_t size;
};

Run resolve(const Slice& slice, int64_t extent) {
  require(slice.step != 0, "a step is 0");
  const int64_t lowest = slice.step > 0 ? 0 : -1;
  const int64_t highest = extent + lowest;
  const auto place = [&](std::optional<int64_t> index, int64_t fallback) {
    return index ? std::clamp(*index < 0 ? *index + extent : *index, lowest, highest) : fallback;
  };
  const int64_t start = place(slice.start, slice.step > 0 ? lowest : highest);
  const int64_t distance = place(slice.stop, slice.step > 0 ? highest : lowest) - start;
  if (distance == 0 || (distance > 0) != (slice.step > 0)) return {0, 0};
  return {start, ((distance > 0 ? distance - 1 : distance + 1) / slice.step) + 1};
}

/// A subarray, and its shape once single positions have lost their axes and new axes are in place.
struct Selection {
  Dims first;
  Dims size;
  Dims step;
  Dims shape;
};

Selection selection_of(const NDArray& x, int64_t begin_mask, int64_t ellipsis_mask, int64_t end_mask,
                       int64_t new_axis_mask, int64_t shrink_mask, IntSpan begin, IntSpan end, IntSpan strides) {
  const auto count = static_cast<int>(begin.size());
  require(end.size() == begin.size() && (strides.empty() || strides.size() == begin.size()), "begin ", begin, ", end ",
          end, " and strides ", strides, " differ in length");
  require(count < 63, "got ", count, " indices");
  const auto has = [](int64_t mask, int k) { return ((mask >> k) & 1) != 0; };
  int ellipses = 0;
  int indexed = 0;
  for (int k = 0; k < count; ++k) {
    ellipses += has(ellipsis_mask, k) ? 1 : 0;
    indexed += has(ellipsis_mask | new_axis_mask, k) ? 0 : 1;
  }
  require(ellipses <= 1, "the ellipsis mask ", ellipsis_mask, " has more than one bit");
  require(indexed <= x.rank(), "got ", indexed, " indices for shape ", x.shape());

  Selection part{Dims::filled(x.rank(), 0), x.shape(), Dims::filled(x.rank(), 1), {}};
  auto& [first, size, step, shape] = part;
  int axis = 0;
  for (int k = 0; k < count; ++k) {
    if (has(ellipsis_mask, k)) {
      for (int skipped = indexed; skipped < x.rank(); ++skipped) shape.push_back(size[axis++]);
    } else if (has(new_axis_mask, k)) {
      shape.push_back(1);
    } else if (has(shrink_mask, k)) {
      require(begin[k] >= -size[axis] && begin[k] < size[axis], "index ", begin[k], " is out of range for axis ", axis,
              " of shape ", x.shape());
      first[axis] = begin[k] < 0 ? begin[k] + size[axis] : begin[k];
      size[axis++] = 1;
    } else {
      const Slice slice{has(begin_mask, k) ? std::nullopt : std::optional(begin[k]),
                        has(end_mask, k) ? std::nullopt : std::optional(end[k]), strides.empty() ? 1 : strides[k]};
      const Run run = resolve(slice, size[axis]);
      first[axis] = run.begin;
      step[axis] = run.size > 1 ? slice.step : 1;
      shape.push_back(size[axis++] = run.size);
    }
  }
  shape.append(x.shape().subspan(axis));
  return part;
}

NDArray strided_slice_body(const NDArray& x, int64_t begin_mask, int64_t ellipsis_mask, int64_t end_mask,
                           int64_t new_axis_mask, int64_t shrink_mask, IntSpan begin, IntSpan end, IntSpan strides) {
  const Selection part =
      selection_of(x, begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_mask, begin, end, strides);
  return reshaped(subarray(x, part.first, part.size, part.step), part.shape);
}

NDOPS_OP(overwrite_subarray)
    .doc("A copy of x in which `update` replaces the elements from `begin`, `step` apart.")
    .input("x")
    .input("update")
    .ints_arg("begin")
    .ints_arg("step")
    .shapes([](const NDArray& x, const NDArray& update, IntSpan begin, IntSpan step) {
      require(update.dtype() == x.dtype(), "x is ", x.dtype(), " but the update is ", update.dtype());
      slice_layout(x.shape_info(), begin, update.shape(), step);
      return x.spec();
    })
    .derivative([](const Call& call, const Backward& d, IntSpan begin, IntSpan step) {
      const NDArray& update = call.input(1);
      return Arrays{call.op.call({d.grad, zeros_view(update)}, call.args).front(),
                    subarray(d.grad, begin, update.shape(), step)};
    })
    .sample("[4,5] [2,2] i=2,1,4,2,-2");

NDOPS_OP(subarray)
    .doc("A view of `size` elements from `begin`, `step` apart, along each axis.")
    .input("x")
    .ints_arg("begin")
    .ints_arg("size")
    .ints_arg("step")
    .view([](const NDArray& x, IntSpan begin, IntSpan size, IntSpan step) {
      return slice_layout(x.shape_info(), begin, size, step);
    })
    .derivative([](const Backward& d, const NDArray& x, IntSpan begin, IntSpan /*size*/, IntSpan step) {
      return overwrite_subarray_op({zeros_view(x), d.grad}, {begin, step});
    })
    .sample("[4,5] i=2,1,4,2,2,2,2,-2");

NDOPS_OP(slice)
    .doc(
        "A view of `size` elements from `begin` along each axis; a size of -1 takes the rest. The integer arguments "
        "are the two lists end to end.")
    .input("x")
    .ints_arg("begin")
    .within(0)
    .or_input()
    .ints_arg("size")
    .within(-1)
    .or_input()
    .adapter([](OpArgsHolder& call) { split_integers(call, 0, 2); })
    .returns_view()
    .composite([](const NDArray& x, IntSpan begin, IntSpan asked) {
      Dims size = asked;
      for (std::size_t axis = 0; axis < std::min({size.size(), begin.size(), x.shape().size()}); ++axis) {
        if (size[axis] == -1) size[axis] = x.shape()[axis] - begin[axis];
      }
      return subarray(x, begin, size, Dims::filled(x.rank(), 1));
    })
    .sample("[3,4] i=1,1,2,-1")
    .sample("[3,4] int32[2]=0,2 int32[2]=2,1");

NDOPS_OP(strided_slice)
    .doc(
        "A view by Python's indexing. Entry k is begin[k]:end[k]:strides[k], unless bit k of a mask drops its begin "
        "or end, or makes it an ellipsis, a new axis or the single position begin[k]. After the masks, the integer "
        "arguments are the three lists end to end.")
    .aliases({"stridedslice"})
    .input("x")
    .with([](OpBuilder& op) {
      for (const char* mask : {"begin_mask", "ellipsis_mask", "end_mask", "new_axis_mask", "shrink_mask"}) {
        op.int_arg(mask, 0);
      }
      for (const char* list : {"begin", "end", "strides"}) op.ints_arg(list).or_input();
    })
    .adapter([](OpArgsHolder& call) { split_integers(call, 5, 3); })
    .bp_adapter(gradient_comes_second)
    .returns_view()
    .composite(&strided_slice_body)
    .sample("[4,5] i=0,0,0,0,0,1,-1,4,0,2,-2")
    .sample("[2,3,4] i=1,2,1,4,8,0,0,0,-1,0,0,0,0,1,1,1,1")
    .sample("[4,5] int32[1]=1 int32[1]=3 int32[1]=1 i=0,0,0,0,0");

enum class IndexKind : std::uint8_t { kPoint, kInterval, kAll, kNewAxis };

/// ND4J describes an index as [kind, count, 1, values..., inclusive], where an interval's values are start, stop, step.
Dims view_entry(IntSpan index) {
  const auto is = [&](IndexKind kind) { return !index.empty() && index[0] == static_cast<int64_t>(kind); };
  if (is(IndexKind::kAll) || is(IndexKind::kNewAxis)) return {index[0], 0, 0, 1};
  if (is(IndexKind::kPoint) && index.size() >= 4) return {index[0], index[3], 0, 1};
  require(is(IndexKind::kInterval) && index.size() >= 6, index, " describes no index");
  const int64_t step = checked_multiply(index[2], index.size() > 6 ? index[5] : 1);
  if (index.back() == 0) return {index[0], index[3], index[4], step};
  // One step beyond either end can't be written as a small number, which would count from the other end.
  const int64_t direction = step < 0 ? -1 : 1;
  const bool reaches_end = index[4] == (step < 0 ? 0 : -1);
  const int64_t stop = reaches_end ? direction * std::numeric_limits<int64_t>::max() : checked_add(index[4], direction);
  return {index[0], index[3], stop, step};
}

void view_entries_from_arrays(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (arrays.size() < 2) return;
  call.getIArgs().clear();
  for (const NDArray& index : ArraySpan(arrays).subspan(1)) {
    require(index.defined(), "an index is missing");
    call.getIArgs().append(view_entry(integers_in(index, "indices")));
  }
  arrays.resize(1);
}

NDOPS_OP(create_view)
    .doc(
        "A view by Python's indexing. `indices` has four numbers for each index, (kind, start, stop, step), where the "
        "kind is 0 for the position `start`, 1 for an interval, 2 for a whole axis and 3 for a new axis. In libnd4j's "
        "form each index is an array after x: [0, 1, 1, position, 1], [1, 2, 1, start, stop, step, inclusive], "
        "[2, 0, 1, 1] or [3, 1, 1, 0, 1].")
    .input("x")
    .ints_arg("indices")
    .adapter(view_entries_from_arrays)
    .returns_view()
    .composite([](const NDArray& x, IntSpan indices) {
      require(indices.size() % 4 == 0 && indices.size() / 4 < 63,
              "needs four numbers for each of at most 62 indices, not ", indices);
      std::array<int64_t, 4> masks{};
      std::array<Dims, 3> lists;
      for (std::size_t k = 0; k < indices.size() / 4; ++k) {
        const int64_t kind = indices[4 * k];
        require(kind >= 0 && kind < std::ssize(masks), "the kind of index ", k, " must be 0 to 3, not ", kind);
        masks.at(kind) |= int64_t{1} << k;
        for (std::size_t list = 0; list < lists.size(); ++list) lists.at(list).push_back(indices[(4 * k) + 1 + list]);
      }
      const auto [points, intervals, whole, added] = masks;
      return strided_slice_body(x, whole, 0, whole, added, points, lists[0], lists[1], lists[2]);
    })
    .sample("[3,4] int64[5]=0,1,1,-1,1 int64[5]=3,1,1,0,1 int64[7]=1,2,1,0,2,2,1")
    .sample("[3,4] i=2,0,0,1,1,3,0,-2");

}  // namespace

NDArray subarray(const NDArray& x, IntSpan begin, IntSpan size, IntSpan step) {
  return subarray_op({&x, 1}, {begin, size, step});
}

NDArray overwrite_subarray(const NDArray& x, const NDArray& update, IntSpan begin, IntSpan step) {
  return overwrite_subarray_op({x, update}, {begin, step});
}

NDArray strided_slice(const NDArray& x, int64_t begin_mask, int64_t ellipsis_mask, int64_t end_mask,
                      int64_t new_axis_mask, int64_t shrink_mask, IntSpan begin, IntSpan end, IntSpan strides) {
  if (!x.defined() || x.is_traced() || Tape::has_marks(x) || Tracer::current() != nullptr) {
    return strided_slice_op({&x, 1},
                            {begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_mask, begin, end, strides});
  }
  // Nothing records the call, and dispatching it and its two views would take most of its time.
  static const DeclarableOp& op = find_op("strided_slice");
  return naming_errors(op, [&] {
    const Selection part =
        selection_of(x, begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_mask, begin, end, strides);
    ViewLayout layout = slice_layout(x.shape_info(), part.first, part.size, part.step);
    if (part.size == part.shape) return detail::ArrayAccess::view(x, std::move(layout.info), layout.offset);
    std::optional<ShapeInfo> info = reshaped_layout(layout.info, part.shape);
    if (!info) fail("has no view of shape ", IntSpan(part.shape));
    return detail::ArrayAccess::view(x, std::move(*info), layout.offset);
  });
}

NDArray narrow(const NDArray& x, int axis, int64_t begin, int64_t size) {
  Dims first = Dims::filled(x.rank(), 0);
  Dims shape = x.shape();
  first[axis] = begin;
  shape[axis] = size;
  return subarray(x, first, shape, Dims::filled(x.rank(), 1));
}

NDArray slice(const NDArray& x, IntSpan begin, IntSpan size) { return slice_op({&x, 1}, {begin, size}); }

NDArray NDArray::slice(std::span<const Index> indices) const {
  require(indices.size() <= kMaxRank, "got ", indices.size(), " indices");
  int64_t begin_mask = 0;
  int64_t end_mask = 0;
  int64_t shrink_mask = 0;
  Dims begin;
  Dims end;
  Dims steps;
  for (const Index& index : indices) {
    const int64_t bit = int64_t{1} << begin.size();
    begin_mask |= index.slice.start ? 0 : bit;
    end_mask |= index.slice.stop ? 0 : bit;
    shrink_mask |= index.is_position ? bit : 0;
    begin.push_back(index.slice.start.value_or(0));
    end.push_back(index.slice.stop.value_or(0));
    steps.push_back(index.slice.step);
  }
  return strided_slice(*this, begin_mask, 0, end_mask, 0, shrink_mask, begin, end, steps);
}

}  // namespace ndops
