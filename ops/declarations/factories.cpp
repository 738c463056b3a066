// Ops whose results come from arguments and shapes, not from elements.

#include <cmath>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/shapes.h"
#include "ops/binding.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/rearranging.h"

namespace ndops {
namespace {

void from_shape_only(OpBuilder& op) { op.input("x").not_differentiable(); }

/// Turns (limit) and (start, limit) into (start, limit, step).
template <class List>
List three_bounds(List bounds) {
  require(!bounds.empty() && bounds.size() <= 3, "takes a limit, a start and a limit, or those and a step, but got ",
          bounds.size(), " numbers");
  if (bounds.size() == 1) bounds.insert_at(0, 0);
  if (bounds.size() == 2) bounds.push_back(1);
  require(bounds[2] != 0, "the step is 0");
  return bounds;
}

NDArray integer_range(const Dims& bounds) {
  const auto gap = [](int64_t low, int64_t high) { return static_cast<uint64_t>(high) - static_cast<uint64_t>(low); };
  const bool rises = bounds[2] > 0;
  const auto [low, high] = rises ? std::pair(bounds[0], bounds[1]) : std::pair(bounds[1], bounds[0]);
  const uint64_t count = low < high ? ((gap(low, high) - 1) / (rises ? gap(0, bounds[2]) : gap(bounds[2], 0))) + 1 : 0;
  require(count < uint64_t{1} << 59U, "the range ", IntSpan(bounds), " has too many elements");
  return iota(static_cast<int64_t>(count)) * bounds[2] + bounds[0];
}

NDArray real_range(const Floats& bounds) {
  double count = std::ceil((bounds[1] - bounds[0]) / bounds[2]);
  require(count < 0x1p59, "the range from ", bounds[0], " to ", bounds[1], " by ", bounds[2], " has no end");
  // The quotient can round up past a whole number, which would make the limit an element.
  const double last = ((count - 1) * bounds[2]) + bounds[0];
  if (bounds[2] > 0 ? last >= bounds[1] : last <= bounds[1]) --count;
  return iota(static_cast<int64_t>(std::max(count, 0.0))).as_type(kFloat64) * bounds[2] + bounds[0];
}

void range_bounds_from_arrays(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (arrays.empty()) return;
  DataType common = kBool;
  for (const NDArray& array : arrays) {
    require(array.defined(), "a bound is missing");
    require(array.size() == 1, "a bound must be one number, not an array of shape ", array.shape());
    common = promote(common, array.dtype());
  }
  call.getTArgs().clear();
  call.getIArgs().clear();
  for (const NDArray& array : arrays) {
    if (is_floating(common)) {
      call.getTArgs().push_back(array.item<double>());
    } else {
      call.getIArgs().push_back(array.item<int64_t>());
    }
  }
  call.getDArgs().push_back(common);
  arrays.clear();
}

NDOPS_OP(iota)
    .doc("0, 1, ..., count - 1 in int64.")
    .int_arg("count")
    .within(0)
    .shapes([](int64_t count) { return ArraySpec{kInt64, {count}}; })
    .sample("i=5");

NDOPS_OP(range)
    .doc(
        "start, start + step, ... up to but without the limit. The bounds (limit; start and limit; or those and the "
        "step) are floats, integers or arrays, and by default give float32, int32 or the arrays' type.")
    .floats_arg("float_bounds")
    .ints_arg("int_bounds")
    .dtype_arg("dtype")
    .optional()
    .adapter(range_bounds_from_arrays)
    .composite([](std::span<const double> reals, IntSpan integers, std::optional<DataType> dtype) {
      if (integers.empty()) return real_range(three_bounds(Floats(reals))).as_type(dtype.value_or(kFloat32));
      const Dims bounds = three_bounds<Dims>(integers);
      const bool fits = std::in_range<std::int32_t>(bounds[0]) && std::in_range<std::int32_t>(bounds[1]);
      return integer_range(bounds).as_type(dtype.value_or(fits ? kInt32 : kInt64));
    })
    .sample("i=1,10,3")
    .sample("t=1,-1,-0.5 d=real")
    .sample("int64[]=4");

void lin_space_adapter(OpArgsHolder& call) {
  const Arrays& arrays = call.getInArrs();
  if (!arrays.empty() && arrays[0].defined()) call.getDArgs().push_back(arrays[0].dtype());
  Dims& integers = call.getIArgs();
  if (!arrays.empty() || call.getNumTArgs() > 0 || integers.size() != 3) return;
  call.getTArgs() = {static_cast<double>(integers[0]), static_cast<double>(integers[1])};
  integers = {integers[2]};
}

NDOPS_OP(lin_space)
    .doc(
        "`count` evenly spaced numbers from start to stop, both included. In libnd4j's form the three may all be "
        "integer arguments, or arrays, whose first gives the default type.")
    .float_operand("start")
    .float_operand("stop")
    .int_arg("count")
    .within(0)
    .or_input()
    .dtype_arg("dtype", kFloat32)
    .adapter(lin_space_adapter)
    .composite([](const NDArray& first, const NDArray& last, int64_t count, DataType dtype) {
      const NDArray start = operand_as(first, kFloat64);
      const NDArray stop = operand_as(last, kFloat64);
      if (count <= 1) return broadcast(start, {count}).as_type(dtype);
      const NDArray steps = iota(count - 1) * ((stop - start) / static_cast<double>(count - 1));
      return concat({(start + steps).as_type(dtype), stop.as_type(dtype)});
    })
    .sample("t=1,-2 i=4 d=real")
    .sample("[]=0.5 []=2 int32[]=3");

NDOPS_OP(create)
    .doc("Zeros in a new array of that shape, order and type. The order may also be 99 (C) or 102 (F).")
    .ints_arg("shape")
    .in_list(ArgList::kNone)
    .or_input()
    .choice_arg("order", {"c", "f"})
    .dtype_arg("dtype", kFloat32)
    .in_list(ArgList::kI)
    .adapter(order_from_letter)
    .returns_view()  // a call list might keep a small result, and hand out copies in C order
    .composite([](IntSpan shape, int64_t order, DataType dtype) {
      return constant_view(0, dtype, shape).dup(order == 1 ? Order::kF : Order::kC);
    })
    .sample("int64[2]=2,3 i=102,9");

NDOPS_OP(noop)
    .doc("Does nothing, and gives an empty bool vector. In libnd4j's form it takes any arrays.")
    .adapter([](OpArgsHolder& call) { call.getInArrs().clear(); })
    .composite([] { return constant_view(false, kBool, {0}); })
    .sample("[2]");

NDOPS_OP(fill)
    .doc(
        "An array full of one value. That is a float, an integer or an array, and by default gives float32, int32 "
        "(int64 if it needs that) or the array's type. A value given by name counts as a float64 array.")
    .ints_arg("shape")
    .in_list(ArgList::kNone)
    .or_input()
    .float_operand("value")
    .dtype_arg("dtype")
    .optional()
    .adapter([](OpArgsHolder& call) {
      if (call.getNumInArrs() != 1) return;
      const bool is_integer = call.getNumTArgs() == 0 && call.getNumIArgs() > 0;
      if (is_integer) call.getInArrs().push_back(NDArray::scalar(call.getIArgs()[0]));
      const bool is_wide = is_integer && !std::in_range<std::int32_t>(call.getIArgs()[0]);
      call.getDArgs().push_back(is_wide ? kInt64 : (is_integer ? kInt32 : kFloat32));
    })
    .composite([](const NDArray& value, IntSpan shape, std::optional<DataType> dtype) {
      return broadcast(operand_as(value, dtype.value_or(value.dtype())), shape);
    })
    .sample("int64[2]=2,3 t=1.5")
    .sample("int32[1]=4 i=7")
    .sample("int32[2]=2,2 []");

NDOPS_OP(fill_as)
    .doc("An array of x's type and shape, full of one value.")
    .aliases({"fill_like", "filllike"})
    .with(from_shape_only)
    .float_operand("value")
    .adapter([](OpArgsHolder& call) {
      const bool is_integer = call.getNumInArrs() == 1 && call.getNumTArgs() == 0 && call.getNumIArgs() > 0;
      if (is_integer) call.getInArrs().push_back(NDArray::scalar(call.getIArgs()[0]));
    })
    .composite([](const NDArray& x, const NDArray& value) {
      return broadcast(operand_as(value, x.dtype()), x.shape());
    })
    .sample("[2,3] t=3")
    .sample("[4] i=2");

NDOPS_OP(zeros_as)
    .doc("Zeros in x's shape, and by default its type.")
    .aliases({"zeros_like", "zeroslike"})
    .with(from_shape_only)
    .dtype_arg("dtype")
    .optional()
    .composite([](const NDArray& x, std::optional<DataType> dtype) {
      return constant_view(0, dtype.value_or(x.dtype()), x.shape());
    })
    .sample("[2,3]");

NDOPS_OP(ones_as)
    .doc("Ones in x's shape, and by default its type.")
    .with(from_shape_only)
    .dtype_arg("dtype")
    .optional()
    .composite([](const NDArray& x, std::optional<DataType> dtype) {
      return constant_view(1, dtype.value_or(x.dtype()), x.shape());
    })
    .sample("[2,3]")
    .sample("[2] d=int32");

NDOPS_OP(shape_of)
    .doc("The extents of x, by default in int64.")
    .aliases({"shape"})
    .with(from_shape_only)
    .dtype_arg("dtype", kInt64)
    .in_list(ArgList::kI)
    .composite([](const NDArray& x, DataType dtype) {
      for (const int64_t extent : x.shape()) {
        const bool fits = NDArray::scalar(extent, dtype).item<int64_t>() == extent;
        require(fits, "the extents ", x.shape(), " don't fit ", dtype);
      }
      return NDArray::vector<int64_t>({x.shape().begin(), x.shape().end()}).as_type(dtype);
    })
    .sample("[2,3]")
    .sample("[2,3] i=9");

NDOPS_OP(size)
    .doc("The number of elements of x, in int64.")
    .with(from_shape_only)
    .composite([](const NDArray& x) { return NDArray::scalar(x.size()); })
    .sample("[2,3]");

NDOPS_OP(size_at)
    .doc("One extent of x, in int64.")
    .with(from_shape_only)
    .int_arg("axis")
    .composite([](const NDArray& x, int64_t axis) { return NDArray::scalar(x.extent(axis)); })
    .sample("[2,3] i=-1");

}  // namespace

NDArray iota(int64_t count) { return iota_op({}, {count}); }
NDArray shape_of(const NDArray& x) { return shape_of_op({&x, 1}); }
NDArray size_at(const NDArray& x, int64_t axis) { return size_at_op({&x, 1}, {axis}); }
NDArray zeros_as(const NDArray& x) { return zeros_as_op({&x, 1}); }
NDArray ones_as(const NDArray& x) { return ones_as_op({&x, 1}); }
NDArray fill_as(const NDArray& x, double value) { return fill_as_op({x, NDArray::scalar(value)}); }

NDArray range(Scalar start, Scalar limit, Scalar step, std::optional<DataType> dtype) {
  const ArgValue type = dtype ? ArgValue(*dtype) : ArgValue();
  if (start.dtype() == kInt64 && limit.dtype() == kInt64 && step.dtype() == kInt64) {
    return range_op({}, {Floats{}, Dims{start.as<int64_t>(), limit.as<int64_t>(), step.as<int64_t>()}, type});
  }
  return range_op({}, {Floats{start.as<double>(), limit.as<double>(), step.as<double>()}, Dims{}, type});
}

}  // namespace ndops
