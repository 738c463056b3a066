// Ops that repeat or reorder elements along axes.

#include "ndops/ops/elementwise.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ndops/ops/sorting.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/reducing.h"
#include "ops/selection.h"

namespace ndops {
namespace {

/// Along each axis, `outer` copies of the whole, in which each element comes `inner` times.
NDArray repeated(const NDArray& x, IntSpan outer, IntSpan inner) {
  Dims from;
  Dims to;
  Dims shape;
  // Unit axes are left out, which keeps the rank within bounds.
  const auto add_axis = [&](int64_t own, int64_t full) {
    if (full == 1) return;
    from.push_back(own);
    to.push_back(full);
  };
  for (int axis = 0; axis < x.rank(); ++axis) {
    add_axis(1, outer[axis]);
    add_axis(x.extent(axis), x.extent(axis));
    add_axis(1, inner[axis]);
    shape.push_back(element_count({outer[axis], x.extent(axis), inner[axis]}));
  }
  return reshaped(broadcast(reshaped(x, from), to), shape);
}

Dims with_rank(IntSpan list, std::size_t rank) { return join({Dims::filled(rank - list.size(), 1), list}); }

NDOPS_OP(tile)
    .doc("The whole of x, repeats[k] times along axis k. The shorter of the shape and the repeats gets leading ones.")
    .input("x")
    .ints_arg("repeats")
    .within(0)
    .or_input()
    .composite([](const NDArray& x, IntSpan repeats) {
      const std::size_t rank = std::max(x.shape().size(), repeats.size());
      return repeated(reshaped(x, with_rank(x.shape(), rank)), with_rank(repeats, rank), Dims::filled(rank, 1));
    })
    .sample("[2,3] i=2,2")
    .sample("[2,1] int32[3]=2,1,3");

NDOPS_OP(tile_to_shape)
    .doc("x tiled until it has the shape, each extent of which must be a multiple of that of x.")
    .input("x")
    .ints_arg("shape")
    .within(0)
    .composite([](const NDArray& x, IntSpan shape) {
      require(shape.size() >= x.shape().size(), "can't tile ", x.shape(), " to ", shape);
      Dims repeats = with_rank(x.shape(), shape.size());
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const int64_t own = repeats[axis];
        repeats[axis] = shape[axis] / std::max<int64_t>(own, 1);
        require(repeats[axis] * own == shape[axis], "can't tile ", x.shape(), " to ", shape);
      }
      return tile(x, repeats);
    })
    .sample("[2,1] i=2,4,3");

NDOPS_OP(repeat)
    .doc(
        "Each position k along `axis`, repeats[k] times in a row; a single count applies to all. The integer arguments "
        "are the counts, then the axis.")
    .input("x")
    .ints_arg("repeats")
    .within(0)
    .int_arg("axis")
    .adapter([](OpArgsHolder& call) {
      if (call.getNumIArgs() > 0) call.getIArgs().insert_at(0, call.getNumIArgs() - 1);
    })
    .composite([](const NDArray& x, IntSpan repeats, int64_t asked) {
      const int axis = normalize_axis(asked, x.rank());
      if (repeats.size() == 1) {
        Dims inner = Dims::filled(x.rank(), 1);
        inner[axis] = repeats[0];
        return repeated(x, Dims::filled(x.rank(), 1), inner);
      }
      require(std::ssize(repeats) == x.extent(axis), "needs one count, or one for each position along axis ", axis,
              " of shape ", x.shape(), ", but got ", repeats);
      int64_t total = 0;
      std::vector<int64_t> ends;
      for (const int64_t count : repeats) ends.push_back(total = checked_add(total, count));
      // A position's source is the number of runs that have ended by then.
      const NDArray marks = put(constant_view(0, kInt64, {checked_add(total, 1)}), NDArray::vector(ends),
                                constant_view(1, kInt64, {std::ssize(ends)}), PutMode::kAdd, 0);
      return take(x, cumsum(narrow(marks, 0, 0, total), 0), axis);
    })
    .sample("[2,3] i=2,0")
    .sample("[2,3] i=2,0,3,-1");

NDOPS_OP(reverse)
    .doc("A copy of x with the given axes reversed. No axes means none.")
    .aliases({"reverse_v2"})
    .input("x")
    .ints_arg("axes")
    .or_input()
    .composite([](const NDArray& x, IntSpan axes) {
      Dims begin = Dims::filled(x.rank());
      Dims step = Dims::filled(x.rank(), 1);
      for (const int64_t axis : axes.empty() ? Dims() : chosen_axes(x.rank(), axes)) {
        begin[axis] = std::max<int64_t>(x.extent(axis) - 1, 0);
        step[axis] = -1;
      }
      return subarray(x, begin, x.shape(), step);
    })
    .sample("[2,3,2] i=0,-1")
    .sample("[2,3] int32[1]=1");

NDOPS_OP(reverse_sequence)
    .doc(
        "For each position b along batch_axis, reverses the first lengths[b] elements along sequence_axis, and leaves "
        "the rest in place.")
    .input("x")
    .input("lengths", kNumeric)
    .int_arg("sequence_axis")
    .int_arg("batch_axis", 0)
    .composite([](const NDArray& x, const NDArray& lengths, int64_t sequence_axis, int64_t batch_axis) {
      const int sequence = normalize_axis(sequence_axis, x.rank());
      const int batch = normalize_axis(batch_axis, x.rank());
      require(sequence != batch, "the sequence axis and the batch axis are both ", batch);
      require(lengths.shape() == IntSpan{x.extent(batch)}, "needs a length for each position along axis ", batch,
              " of shape ", x.shape(), ", but the lengths have shape ", lengths.shape());
      const int64_t steps = x.extent(sequence);
      const NDArray given = expand_dims(as_indices(lengths).as_type(kInt64), 1);
      const NDArray ends =
          checked(given, given >= 0 && given <= steps, text("each length must be a whole number from 0 to ", steps));
      const NDArray positions = iota(steps);
      const NDArray sources = where(positions < ends, ends - 1 - positions, positions);
      return move_axis(take(move_axis(x, batch, 0), sources, sequence < batch ? sequence + 1 : sequence, 1), 0, batch);
    })
    .sample("[3,4] int32[3]=4,0,2 i=1,0")
    .sample("[3,2,2] int64[2]=3,2 i=0,2");

NDArray rolled(const NDArray& x, int64_t shift, int axis) {
  const int64_t extent = x.extent(axis);
  if (extent == 0 || shift % extent == 0) return x;
  const int64_t wrapped = (shift % extent) + (shift < 0 ? extent : 0);
  const Arrays parts = split_v(x, {extent - wrapped, wrapped}, axis);
  return concat({parts[1], parts[0]}, axis);
}

NDOPS_OP(roll)
    .doc(
        "Moves the elements shifts[k] places up along axes[k]; those that pass the end come in at the start. A single "
        "shift applies to every axis, and without axes to x as one row-major sequence. The integer arguments are one "
        "shift, then the axes.")
    .input("x")
    .ints_arg("shifts")
    .or_input()
    .ints_arg("axes")
    .or_input()
    .adapter([](OpArgsHolder& call) {
      if (call.getNumIArgs() > 0) call.getIArgs().insert_at(0, 1);
    })
    .composite([](const NDArray& x, IntSpan shifts, IntSpan axes) {
      require(shifts.size() == 1 || (shifts.size() == axes.size() && !axes.empty()),
              "needs one shift, or one for each of the axes ", axes, ", but got ", shifts);
      if (axes.empty()) return reshaped(rolled(reshaped(x, {x.size()}), shifts[0], 0), x.shape());
      NDArray result = x;
      for (std::size_t k = 0; k < axes.size(); ++k) {
        result = rolled(result, shifts[shifts.size() == 1 ? 0 : k], normalize_axis(axes[k], x.rank()));
      }
      return result;
    })
    .sample("[2,3] i=-2")
    .sample("[2,3] i=1,0,1")
    .sample("[3,4] int32[2]=5,-1 int32[2]=-1,0");

NDOPS_OP(meshgrid)
    .doc(
        "For n arrays, each read as a vector, n grids of rank n: grid k holds vector k along axis k and repeats it "
        "along the others. `cartesian` swaps the first two axes, as NumPy's indexing 'xy' does.")
    .inputs("vectors")
    .bool_arg("cartesian", true)
    .in_list(ArgList::kI)
    .many_outputs()
    .composite([](ArraySpan vectors, bool cartesian) {
      const auto axis_of = [&](std::size_t k) { return cartesian && vectors.size() > 1 && k < 2 ? 1 - k : k; };
      Dims shape = Dims::filled(vectors.size());
      for (std::size_t k = 0; k < vectors.size(); ++k) shape[axis_of(k)] = vectors[k].size();
      Arrays grids;
      for (std::size_t k = 0; k < vectors.size(); ++k) {
        Dims line = Dims::filled(vectors.size(), 1);
        line[axis_of(k)] = vectors[k].size();
        grids.push_back(broadcast(reshaped(vectors[k], line), shape));
      }
      return grids;
    })
    .sample("[2] [3]")
    .sample("[2] [1,3] [] i=0");

}  // namespace

NDArray tile(const NDArray& x, IntSpan repeats) { return tile_op({&x, 1}, {repeats}); }
NDArray repeat(const NDArray& x, IntSpan repeats, int64_t axis) { return repeat_op({&x, 1}, {repeats, axis}); }
NDArray reverse(const NDArray& x, IntSpan axes) { return reverse_op({&x, 1}, {axes}); }
NDArray roll(const NDArray& x, IntSpan shifts, IntSpan axes) { return roll_op({&x, 1}, {shifts, axes}); }

NDArray reverse_sequence(const NDArray& x, const NDArray& lengths, int64_t sequence_axis, int64_t batch_axis) {
  return reverse_sequence_op({x, lengths}, {sequence_axis, batch_axis});
}

}  // namespace ndops
