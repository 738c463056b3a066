// Ops that join arrays, and that cut one into several.

#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ops/binding.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/rearranging.h"

namespace ndops {
namespace {

NDOPS_OP(concat_exact)
    .doc("Arrays of one rank, end to end along an axis; their other extents must be equal.")
    .inputs("arrays")
    .int_arg("axis", 0)
    .shapes([](ArraySpan arrays, int64_t asked) {
      ArraySpec result = arrays[0].spec();
      const int axis = normalize_axis(asked, arrays[0].rank());
      for (const NDArray& array : arrays.subspan(1)) {
        Dims others = array.shape();
        if (others.size() == result.shape.size()) others[axis] = result.shape[axis];
        require(others == result.shape, "shapes ", arrays[0].shape(), " and ", array.shape(), " differ outside axis ",
                axis);
        result.shape[axis] = checked_add(result.shape[axis], array.extent(axis));
        result.dtype = promote(result.dtype, array.dtype());
      }
      return result;
    })
    .derivative([](const Backward& d, ArraySpan arrays, int64_t axis) {
      // One op and not a slice for each part, whose own gradients would each have the whole result's size.
      Dims sizes;
      for (const NDArray& array : arrays) sizes.push_back(array.extent(axis));
      return split_v(d.grad, sizes, axis);
    })
    .sample("[2,3] [2,1] [2,2] i=1");

/// libnd4j gives an axis that is an array after the gradient. The usual order is recognised too.
void axis_before_gradient(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (call.isForBP() || call.getNumBArgs() == 0 || !call.getBArgs()[0] || arrays.size() < 3) return;
  NDArray& last = arrays.back();
  if (last.defined() && is_integer(last.dtype()) && last.size() == 1) std::swap(last, arrays[arrays.size() - 2]);
}

NDOPS_OP(concat)
    .doc(
        "The arrays end to end along an axis. One of rank 0 counts as a vector of length 1, and an empty vector "
        "joins any shape. Empty arrays don't widen the type of the others. If b[0] is set, the last array is the axis.")
    .aliases({"ParallelConcat", "concat_v2", "concatv2"})
    .inputs("arrays")
    .int_arg("axis", 0)
    .adapter([](OpArgsHolder& call) {
      if (call.getNumBArgs() == 0 || !call.getBArgs()[0] || call.getNumInArrs() == 0) return;
      call.getIArgs() = integers_in(call.getInArrs().back(), "axis");
      call.getInArrs().pop_back();
    })
    .bp_adapter(axis_before_gradient)
    .composite([](ArraySpan arrays, int64_t axis) {
      const auto is_matrix = [](const NDArray& array) { return array.rank() > 1; };
      const bool drops_empty_vectors = std::any_of(arrays.begin(), arrays.end(), is_matrix);
      const auto filled = std::ranges::find_if(arrays, [](const NDArray& array) { return array.size() > 0; });
      Arrays parts;
      for (const NDArray& array : arrays) {
        if (drops_empty_vectors && array.shape() == IntSpan{0}) continue;
        const NDArray part = array.size() == 0 && filled != arrays.end() ? array.as_type(filled->dtype()) : array;
        parts.push_back(part.rank() == 0 ? reshaped(part, {1}) : part);
      }
      return concat_exact_op(parts, {axis});
    })
    .sample("[2,3] [1,3] [3,3] i=0")
    .sample("[2,1,2] [2,3,2] int32[]=-2 b=1")
    .sample("[] [2] [0] i=0");

NDOPS_OP(stack)
    .doc("Arrays of one shape, side by side along a new axis.")
    .aliases({"Pack", "pack"})
    .inputs("arrays")
    .int_arg("axis", 0)
    .composite([](ArraySpan arrays, int64_t axis) {
      Arrays parts;
      for (const NDArray& array : arrays) {
        require(array.shape() == arrays[0].shape(), "shapes ", arrays[0].shape(), " and ", array.shape(), " differ");
        parts.push_back(expand_dims(array, axis));
      }
      return concat_exact_op(parts, {axis});
    })
    .sample("[2,3] [2,3] i=1")
    .sample("[] [] []");

NDOPS_OP(parallel_stack)
    .doc("Arrays of one shape, side by side along a new first axis.")
    .inputs("arrays")
    .composite([](ArraySpan arrays) { return stack(arrays, 0); })
    .sample("[2,3] [2,3]");

NDOPS_OP(flatten)
    .doc(
        "One vector of the elements of all arrays, each read in C or F order. The order may also be 99 (C) or 102 (F).")
    .inputs("arrays")
    .choice_arg("order", {"c", "f"})
    .adapter(order_from_letter)
    .composite([](ArraySpan arrays, int64_t order) {
      const bool f_order = order == 1;
      Arrays parts;
      for (const NDArray& array : arrays)
        parts.push_back(reshaped(f_order ? array.transpose() : array, {array.size()}));
      return concat_exact_op(parts, {0});
    })
    .sample("[2,3] [] i=99")
    .sample("[2,3] [2,2] i=102");

NDOPS_OP(identity_n)
    .doc("A copy of each array.")
    .inputs("arrays")
    .many_outputs()
    .composite([](ArraySpan arrays) { return Arrays(arrays); })
    .sample("[2,3] [4]");

/// An empty or broadcast array can be cut into more parts than there is memory for their handles.
void check_part_count(int64_t count, const NDArray& x) {
  constexpr int64_t kMostParts = int64_t{1} << 20U;
  require(count > 0 && count <= kMostParts, "it can give 1 to ", kMostParts, " results, but shape ", x.shape(),
          " would give ", count);
}

// The chain rule would give each part a gradient of x's whole size, so these ops state their derivatives.

NDOPS_OP(split_v)
    .doc("Views of consecutive parts of x with the given sizes along an axis. One size may be -1, for what is left.")
    .input("x")
    .ints_arg("sizes")
    .within(-1)
    .in_list(ArgList::kNone)
    .or_input()
    .int_arg("axis", 0)
    .or_input()
    .many_outputs()
    .returns_view()
    .composite([](const NDArray& x, IntSpan sizes, int64_t asked) {
      const int axis = normalize_axis(asked, x.rank());
      check_part_count(std::ssize(sizes), x);
      int64_t given = 0;
      for (const int64_t size : sizes) given = checked_add(given, std::max<int64_t>(size, 0));
      const int64_t left = x.extent(axis) - given;
      const auto unknown = std::count(sizes.begin(), sizes.end(), -1);
      require(unknown == 0 ? left == 0 : unknown == 1 && left >= 0, "the sizes ", sizes, " don't add up to axis ", axis,
              " of shape ", x.shape());
      Arrays parts;
      int64_t begin = 0;
      for (const int64_t size : sizes) {
        parts.push_back(narrow(x, axis, begin, size < 0 ? left : size));
        begin += size < 0 ? left : size;
      }
      return parts;
    })
    .derivative([](const Backward& d, IntSpan /*sizes*/, int64_t axis) { return concat_exact_op(d.grads, {axis}); })
    .sample("[2,5] int32[3]=1,-1,2 i=1")
    .sample("[3,2] int64[2]=0,3 int32[]=-2");

/// libnd4j takes an axis that is given as an array before x or after it, and lets an integer argument overrule it.
void split_adapter(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (arrays.size() != 2 || !arrays[0].defined() || !arrays[1].defined()) return;
  const auto is_number = [](const NDArray& array) { return !array.is_traced() && array.size() == 1; };
  const bool only_second_is_whole =
      is_number(arrays[1]) && !is_integer(arrays[0].dtype()) && is_integer(arrays[1].dtype());
  if (is_number(arrays[0]) && !only_second_is_whole) std::swap(arrays[0], arrays[1]);
  if (call.getNumIArgs() > 1) arrays.pop_back();
}

NDOPS_OP(split)
    .doc("Views of `count` equal parts of x along an axis. An axis that is given as an array may come before x.")
    .input("x")
    .int_arg("count")
    .within(1)
    .int_arg("axis", 0)
    .or_input()
    .adapter(split_adapter)
    .many_outputs()
    .returns_view()
    .composite([](const NDArray& x, int64_t count, int64_t axis) {
      require(x.extent(axis) % count == 0, "axis ", axis, " of shape ", x.shape(), " can't be cut into ", count,
              " equal parts");
      check_part_count(count, x);
      return split_v(x, Dims::filled(count, x.extent(axis) / count), axis);
    })
    .derivative([](const Backward& d, int64_t /*count*/, int64_t axis) { return concat_exact_op(d.grads, {axis}); })
    .sample("[2,6] i=3,1")
    .sample("[4,3] int32[]=-2 i=2");

NDOPS_OP(unstack)
    .doc("A view of each position along an axis, without that axis.")
    .aliases({"unpack"})
    .input("x")
    .int_arg("axis", 0)
    .many_outputs()
    .returns_view()
    .composite([](const NDArray& x, int64_t axis) {
      check_part_count(x.extent(axis), x);
      const NDArray rows = move_axis(x, axis, 0);
      Arrays parts;
      for (int64_t k = 0; k < rows.extent(0); ++k) parts.push_back(rows[k]);
      return parts;
    })
    .derivative([](const Backward& d, int64_t axis) { return stack(d.grads, axis); })
    .sample("[3,3,3] i=1")
    .sample("[2,2,2] i=-1");

NDOPS_OP(tear)
    .doc("A copy of each subarray that spans the given axes, in row-major order over the other axes.")
    .input("x")
    .ints_arg("axes")
    .many_outputs()
    .composite([](const NDArray& x, IntSpan asked) {
      const Dims axes = normalize_axes(asked, x.rank());
      require(!axes.empty(), "needs at least one axis");
      Dims others;
      Dims shape = {1};
      for (int axis = 0; axis < x.rank(); ++axis) {
        if (std::binary_search(axes.begin(), axes.end(), axis)) {
          shape.push_back(x.extent(axis));
        } else {
          others.push_back(axis);
          shape[0] = checked_multiply(shape[0], x.extent(axis));
        }
      }
      return unstack(reshaped(permuted(x, join({others, axes})), shape), 0);
    })
    .sample("[2,2,2] i=2,0")
    .sample("[2,2,2,2] i=1,-1");

}  // namespace

Arrays split(const NDArray& x, int64_t count, int64_t axis) { return split_op->call({&x, 1}, {count, axis}); }
Arrays split_v(const NDArray& x, IntSpan sizes, int64_t axis) { return split_v_op->call({&x, 1}, {sizes, axis}); }
Arrays unstack(const NDArray& x, int64_t axis) { return unstack_op->call({&x, 1}, {axis}); }
NDArray concat(ArraySpan arrays, int64_t axis) { return concat_op(arrays, {axis}); }
NDArray stack(ArraySpan arrays, int64_t axis) { return stack_op(arrays, {axis}); }

}  // namespace ndops
