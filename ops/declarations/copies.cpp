#include "ndops/ops/elementwise.h"
#include "ops/built_in_ops.h"
#include "ops/extents.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

template <DataType kType>
void conversion(OpBuilder& op) {
  op.input("x").composite([](const NDArray& x) { return cast(x, kType); });
  // A finite difference can only be seen in a float16 that is small.
  op.sample(kType == kFloat16 ? "[2,3]:0..0.0005" : "[2,3]:0..9");
}

NDOPS_OP(dup)
    .doc("A copy in C order.")
    .input("x")
    .shapes([](const NDArray& x) { return x.spec(); })
    .derivative([](const Backward& d) { return d.grad; })
    .sample("[2,3]");

NDOPS_OP(cast)
    .doc("x in another type. Floats truncate and saturate when they become integers, and NaN gives 0.")
    .aliases({"Cast"})
    .input("x")
    .dtype_arg("dtype")
    .in_list(ArgList::kI)
    .adapter([](OpArgsHolder& call) {
      if (call.getNumDArgs() > 0) call.getIArgs() = {static_cast<int64_t>(call.getDArgs()[0])};
    })
    .elementwise(ResultType::kPromoted)
    .shapes([](const NDArray& x, DataType dtype) { return ArraySpec{dtype, x.shape()}; })
    .derivative([](const Backward& d) { return d.grad; })
    .sample("[2,3] i=6")
    .sample("[2,3]:-9..9 d=int32")
    .sample("int32[4] d=real");

NDOPS_OP(to_double).doc("cast to float64.").with(conversion<kFloat64>);
NDOPS_OP(to_float32).doc("cast to float32.").with(conversion<kFloat32>);
NDOPS_OP(to_float16).doc("cast to float16.").with(conversion<kFloat16>);
NDOPS_OP(to_int32).doc("cast to int32.").with(conversion<kInt32>);
NDOPS_OP(to_int64).doc("cast to int64.").with(conversion<kInt64>);
NDOPS_OP(to_uint32).doc("cast to uint32.").with(conversion<kUInt32>);
NDOPS_OP(to_uint64).doc("cast to uint64.").with(conversion<kUInt64>);

NDOPS_OP(identity)
    .doc("A copy of x.")
    .aliases({"linear", "Identity", "Copy", "Assign", "old_assign"})
    .input("x")
    .composite([](const NDArray& x) { return x; })
    .bp_aliases({"LinearGrad"})
    .sample("[2,3]");

NDOPS_OP(assign)
    .doc("y, broadcast against x and converted to its type.")
    .aliases({"copy", "set", "CopyPws", "Copy2", "set_scalar"})
    .input("x")
    .input("y")
    .composite([](const NDArray& x, const NDArray& y) {
      return cast(broadcast(y, broadcast_shapes(x.shape(), y.shape())), x.dtype());
    })
    .sample("[2,3] [3]")
    .sample("[2,3] [2,3]");

NDOPS_OP(stop_gradient)
    .doc("x, as a constant: no gradient flows back through it.")
    .aliases({"StopGradient"})
    .input("x")
    .returns_view()
    .not_differentiable()
    .composite([](const NDArray& x) { return x; })
    .sample("[2,3]");

NDOPS_OP(conform_gradient)
    .doc("An incoming gradient in the type and shape of its result. It may differ by unit axes, or have rank 0.")
    .input("gradient")
    .input("result")
    .returns_view()
    .composite([](const NDArray& gradient, const NDArray& result) {
      const NDArray converted = gradient.as_type(result.dtype());
      if (gradient.rank() == 0) return broadcast(converted, result.shape());
      require(without_unit_axes(gradient.shape()) == without_unit_axes(result.shape()), "the gradient has shape ",
              gradient.shape(), " but the result has ", result.shape());
      return reshaped(converted, result.shape());
    })
    .sample("[2,1,3] [2,3]")
    .sample("[] [2,3]");

}  // namespace

NDArray cast(const NDArray& x, DataType dtype) { return cast_op({&x, 1}, {dtype}); }
NDArray stop_gradient(const NDArray& x) { return stop_gradient_op({&x, 1}); }
NDArray conform_gradient(const NDArray& gradient, const NDArray& result) {
  return conform_gradient_op({gradient, result});
}

NDArray as_floating(const NDArray& x) { return is_floating(x.dtype()) ? x : cast(x, kFloat32); }

NDArray as_indices(const NDArray& indices) {
  if (is_integer(indices.dtype())) return indices;
  // A fraction or NaN becomes an index that is out of range for every axis.
  return where(floor(indices) == indices, cast(indices, kInt64), std::numeric_limits<int64_t>::min());
}

NDArray operand_as(const NDArray& operand, DataType dtype) {
  require(operand.size() == 1, "a number is expected, not an array of shape ", operand.shape());
  return reshaped(operand, {}).as_type(dtype);
}

NDArray NDArray::dup(Order order) const {
  return order == Order::kC ? dup_op({this, 1}) : transpose().dup().transpose();
}

NDArray NDArray::contiguous() const { return !is_traced() && is_contiguous() ? *this : dup(); }
NDArray NDArray::as_type(DataType type) const { return dtype() == type ? *this : cast(*this, type); }
void NDArray::assign(Scalar value) const { assign(scalar(value, dtype())); }

void NDArray::assign(const NDArray& source) const { cast_op->call({broadcast(source, shape())}, {dtype()}, {this, 1}); }

}  // namespace ndops
