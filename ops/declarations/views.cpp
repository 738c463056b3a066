// Ops that change only the layout.

#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/rearranging.h"
#include "ops/reducing.h"

namespace ndops {
namespace {

/// Strides that give `shape` to the same elements in the same row-major order, if there are any. Each run of axes
/// that the input steps through evenly can be divided anew, but no new axis can span two runs.
std::optional<Dims> strides_for_reshape(const ShapeInfo& input, IntSpan shape) {
  Dims strides = Dims::filled(shape.size(), 1);
  int axis = input.rank();
  int64_t left_in_run = 1;
  int64_t stride = 1;
  for (std::size_t target = shape.size(); target-- > 0;) {
    while (left_in_run % shape[target] != 0) {
      if (input.shape()[--axis] == 1) continue;
      if (left_in_run == 1) stride = input.strides()[axis];
      if (input.strides()[axis] != stride * left_in_run) return std::nullopt;
      left_in_run *= input.shape()[axis];
    }
    if (shape[target] > 1) strides[target] = stride;
    stride *= shape[target];
    left_in_run /= shape[target];
  }
  return strides;
}

}  // namespace

std::optional<ShapeInfo> reshaped_layout(const ShapeInfo& input, IntSpan shape) {
  if (input.is_contiguous()) return ShapeInfo(input.dtype(), shape);
  const std::optional<Dims> strides = strides_for_reshape(input, shape);
  return strides ? std::optional(ShapeInfo(input.dtype(), shape, *strides)) : std::nullopt;
}

namespace {

/// Works out an extent of -1. Zero extents don't count, so [0,1,2] can become [10,-1].
Dims inferred_shape(IntSpan from, IntSpan asked) {
  Dims shape = asked;
  int64_t* const unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown == shape.end()) return shape;
  require(std::count(shape.begin(), shape.end(), -1) == 1, "shape ", asked, " has more than one -1");
  *unknown = 1;
  const auto product_of_nonzero = [](Dims extents) {
    std::replace(extents.begin(), extents.end(), 0, 1);
    return element_count(extents);
  };
  const bool has_zero = element_count(shape) == 0;
  const int64_t total = has_zero ? product_of_nonzero(from) : element_count(from);
  const int64_t known = product_of_nonzero(shape);
  require(total % known == 0, "can't reshape ", from, " to ", asked);
  *unknown = total / known;
  return shape;
}

NDOPS_OP(reshape_c)
    .doc("The same elements in row-major order under an exact shape; a view where the strides allow.")
    .input("x")
    .ints_arg("shape")
    .view([](const NDArray& x, IntSpan shape) -> std::optional<ViewLayout> {
      require(element_count(shape) == x.size(), "can't reshape ", x.shape(), " to ", shape);
      std::optional<ShapeInfo> layout = reshaped_layout(x.shape_info(), shape);
      return layout ? std::optional(ViewLayout{std::move(*layout)}) : std::nullopt;
    })
    .derivative([](const Backward& d, const NDArray& x) { return reshaped(d.grad, x.shape()); })
    .sample("[2,3,4] i=6,2,2");

NDOPS_OP(permute)
    .doc("A view whose axis k is axes[k] of x. No axes means all, reversed.")
    .input("x")
    .ints_arg("axes")
    .or_input()
    .view([](const NDArray& x, IntSpan axes) {
      const bool is_complete = axes.empty() || std::ssize(normalize_axes(axes, x.rank())) == x.rank();
      require(is_complete, "axes ", axes, " are not a permutation for shape ", x.shape());
      Dims shape;
      Dims strides;
      for (int k = 0; k < x.rank(); ++k) {
        const int axis = axes.empty() ? x.rank() - 1 - k : normalize_axis(axes[k], x.rank());
        shape.push_back(x.shape()[axis]);
        strides.push_back(x.strides()[axis]);
      }
      return ViewLayout{ShapeInfo(x.dtype(), shape, strides)};
    })
    .derivative([](const Backward& d, IntSpan axes) {
      Dims inverse = Dims::filled(axes.size());
      for (int k = 0; k < std::ssize(axes); ++k) inverse[normalize_axis(axes[k], d.grad.rank())] = k;
      return d.grad.permute(inverse);
    })
    .sample("[2,3,4] i=1,-1,0")
    .sample("[2,3,4] int32[3]=0,2,1")
    .sample("[2,3]");

NDOPS_OP(broadcast_to)
    .doc("A view that repeats x to fill a shape.")
    .input("x")
    .ints_arg("shape")
    .or_input()
    .view([](const NDArray& x, IntSpan shape) {
      require(std::ssize(shape) >= x.rank(), "can't broadcast ", x.shape(), " to ", shape);
      Dims strides = Dims::filled(shape.size());
      for (int k = 1; k <= x.rank(); ++k) {
        const bool is_kept = x.extent(-k) == shape[shape.size() - k];
        require(is_kept || x.extent(-k) == 1, "can't broadcast ", x.shape(), " to ", shape);
        if (is_kept) strides[shape.size() - k] = x.strides()[x.rank() - k];
      }
      return ViewLayout{ShapeInfo(x.dtype(), shape, strides)};
    })
    .derivative([](const Backward& d) { return d.grad; })
    .sample("[3,1] int64[3]=2,3,4")
    .sample("[] i=2,2");

NDOPS_OP(reshape)
    .doc(
        "The same elements under another shape, read and placed in C or F order; a view where the strides allow. "
        "One extent may be -1. Among the integer arguments, a first one of -99 (C) or -102 (F) gives the order.")
    .input("x")
    .ints_arg("shape")
    .or_input()
    .bool_arg("f_order")
    .adapter([](OpArgsHolder& call) {
      Dims& integers = call.getIArgs();
      if (integers.empty()) return;
      // Beside a shape array, libnd4j also accepts the order's letter without the minus.
      const int64_t letter = call.getNumInArrs() > 1 && integers[0] > 0 ? -integers[0] : integers[0];
      if (letter != -'c' && letter != -'f') return;
      call.getBArgs() = {letter == -'f'};
      integers.erase_at(0);
    })
    .returns_view()
    .composite([](const NDArray& x, IntSpan asked, bool f_order) {
      Dims shape = inferred_shape(x.shape(), asked);
      if (!f_order) return reshaped(x, shape);
      require(element_count(shape) == x.size(), "can't reshape ", x.shape(), " to ", asked);
      std::reverse(shape.begin(), shape.end());
      return reshaped(x.transpose(), shape).transpose();
    })
    .sample("[2,3,4] i=4,-1")
    .sample("[2,3,4] i=-102,6,4")
    .sample("[2,3] int64[3]=3,1,2");

NDOPS_OP(reshapeas)
    .doc("x reshaped to the shape of y.")
    .aliases({"reshape_as"})
    .input("x")
    .input("y")
    .returns_view()
    .composite([](const NDArray& x, const NDArray& y) { return reshaped(x, y.shape()); })
    .sample("[2,3] [3,2]");

NDOPS_OP(set_shape)
    .doc("A copy of x under another shape, as reshape gives it.")
    .input("x")
    .ints_arg("shape")
    .or_input()
    .composite([](const NDArray& x, IntSpan shape) { return x.reshape(shape); })
    .sample("[2,3] int64[2]=3,2");

NDOPS_OP(transpose)
    .doc("The same as permute.")
    .input("x")
    .ints_arg("axes")
    .or_input()
    .returns_view()
    .composite([](const NDArray& x, IntSpan axes) { return x.permute(axes); })
    .sample("[2,3,4]")
    .sample("[2,3,4] i=2,0,1");

NDOPS_OP(expand_dims)
    .doc("A view with a new unit axis, which is `axis` of the result.")
    .input("x")
    .int_arg("axis")
    .or_input()
    .returns_view()
    .composite([](const NDArray& x, int64_t axis) {
      Dims shape = x.shape();
      shape.insert_at(normalize_axis(axis, x.rank() + 1), 1);
      return reshaped(x, shape);
    })
    .sample("[2,3] i=1")
    .sample("[2,3] int32[]=-1");

NDOPS_OP(squeeze)
    .doc("A view without the named unit axes, or without all of them. A named axis of another extent stays.")
    .input("x")
    .ints_arg("axes")
    .or_input()
    .returns_view()
    .composite([](const NDArray& x, IntSpan axes) {
      const Dims named = chosen_axes(x.rank(), axes);
      Dims shape;
      for (int axis = 0; axis < x.rank(); ++axis) {
        const bool is_named = std::binary_search(named.begin(), named.end(), axis);
        if (!is_named || x.extent(axis) != 1) shape.push_back(x.extent(axis));
      }
      return reshaped(x, shape);
    })
    .sample("[2,1,3,1]")
    .sample("[2,1,3,1] i=-1");

NDOPS_OP(flatten_2d)
    .doc("A matrix of the axes before `axis` by the rest.")
    .input("x")
    .int_arg("axis", 1)
    .returns_view()
    .composite([](const NDArray& x, int64_t axis) {
      const int split = axis == x.rank() ? x.rank() : normalize_axis(axis, x.rank());
      return reshaped(x, {element_count(x.shape().first(split)), element_count(x.shape().subspan(split))});
    })
    .sample("[2,3,4] i=1")
    .sample("[2,3,4] i=-1");

}  // namespace

NDArray reshaped(const NDArray& x, IntSpan shape) { return x.shape() == shape ? x : reshape_c_op({&x, 1}, {shape}); }
NDArray broadcast(const NDArray& x, IntSpan shape) { return x.shape() == shape ? x : x.broadcast_to(shape); }
NDArray permuted(const NDArray& x, IntSpan axes) { return axes == axis_range(0, x.rank()) ? x : x.permute(axes); }

NDArray move_axis(const NDArray& x, int64_t from, int64_t to) {
  Dims axes = axis_range(0, x.rank());
  axes.erase_at(normalize_axis(from, x.rank()));
  axes.insert_at(normalize_axis(to, x.rank()), normalize_axis(from, x.rank()));
  return permuted(x, axes);
}

NDArray constant_view(Scalar value, DataType dtype, IntSpan shape) {
  return broadcast(NDArray::scalar(value, dtype), shape);
}

NDArray zeros_view(const NDArray& like) { return constant_view(0, like.dtype(), like.shape()); }

NDArray expand_dims(const NDArray& x, int64_t axis) { return expand_dims_op({&x, 1}, {axis}); }
NDArray squeeze(const NDArray& x, IntSpan axes) { return squeeze_op({&x, 1}, {axes}); }
NDArray flatten_2d(const NDArray& x, int64_t axis) { return flatten_2d_op({&x, 1}, {axis}); }

NDArray NDArray::reshape(IntSpan shape, Order order) const {
  return reshape_op({this, 1}, {shape, order == Order::kF});
}
NDArray NDArray::permute(IntSpan axes) const { return permute_op({this, 1}, {axes}); }
NDArray NDArray::transpose() const { return permute_op({this, 1}); }
NDArray NDArray::broadcast_to(IntSpan shape) const { return broadcast_to_op({this, 1}, {shape}); }

}  // namespace ndops
