#include "ndops/ops/elementwise.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

Dims taken_shape(const NDArray& x, const NDArray& indices, int64_t asked, int64_t batch_rank) {
  const int axis = normalize_axis(asked, x.rank());
  const bool has_batch = batch_rank <= std::min(axis, indices.rank()) &&
                         IntSpan(x.shape().first(batch_rank)) == indices.shape().first(batch_rank);
  require(has_batch, "x ", x.shape(), " and the indices ", indices.shape(), " don't share ", batch_rank,
          " batch axes before axis ", axis);
  return join({x.shape().first(axis), indices.shape().subspan(batch_rank), x.shape().subspan(axis + 1)});
}

Arrays put_derivative(const Backward& d, const NDArray& x, const NDArray& indices, const NDArray& updates, int64_t axis,
                      int64_t batch_rank, PutMode mode) {
  const auto read = [&](const NDArray& from) { return take(from, indices, axis, batch_rank); };
  const auto write = [&](const NDArray& into, const NDArray& values, PutMode how) {
    return put(into, indices, values, how, axis, batch_rank);
  };
  const auto count = [&](const NDArray& flags) {
    return write(constant_view(0, kInt64, x.shape()), flags.as_type(kInt64), PutMode::kAdd);
  };
  switch (mode) {
    case PutMode::kAdd:
      return {d.grad, {}, read(d.grad)};
    case PutMode::kSubtract:
      return {d.grad, {}, -read(d.grad)};
    case PutMode::kReplace: {
      // Of the updates to one place, only the last counts.
      const NDArray serials = reshaped(iota(updates.size()), updates.shape());
      const NDArray is_last = read(write(constant_view(0, kInt64, x.shape()), serials, mode)) == serials;
      return {write(d.grad, zeros_view(updates), mode), {}, where(is_last, read(d.grad), 0)};
    }
    case PutMode::kMultiply: {
      // The product of the other factors, with zeros kept out of the division. One other zero stays a factor, since
      // the second derivative needs it.
      const NDArray is_zero = updates == 0;
      const NDArray nonzero = where(is_zero, 1, updates);
      const NDArray other_zeros = read(count(is_zero)) - is_zero;
      const NDArray own_zero = where(is_zero, updates, 0);
      const NDArray other_zero = read(write(zeros_view(x), own_zero, PutMode::kAdd)) - own_zero;
      const NDArray others = read(d.grad * write(x, nonzero, mode)) / nonzero;
      const NDArray beside_zero = where(other_zeros == 1 && is_finite(others), others, 0) * other_zero;
      return {write(d.grad, updates, mode), {}, where(other_zeros == 0, others, beside_zero)};
    }
    case PutMode::kDivide:
      return {write(d.grad, updates, mode), {}, -read(d.grad * d.out) / updates};
    case PutMode::kMax:
    case PutMode::kMin:
      break;
  }
  const NDArray x_wins = x == d.out;
  const NDArray update_wins = updates == read(d.out);
  const NDArray share = d.grad / maximum(count(update_wins) + x_wins, 1);
  return {where(x_wins, share, 0), {}, where(update_wins, read(share), 0)};
}

template <PutMode kMode>
void scatter(OpBuilder& op) {
  op.input("x").input("indices", kNumeric).input("updates");
  op.composite([](const NDArray& x, const NDArray& given, const NDArray& updates) {
    // A row or column of indices counts as a vector where the updates have no axis for its unit extent.
    const bool is_vector = updates.rank() == x.rank() && std::ranges::count(given.shape(), given.size()) > 0;
    const NDArray indices = is_vector ? reshaped(given, {given.size()}) : given;
    return put(x, as_indices(indices), updates.as_type(x.dtype()), kMode, 0);
  });
  op.sample("[4,3] int32[3]=2,0,2 [3,3]:0.3..1.9").sample("[5] int64[2,2]=4,-1,0,1 [2,2]:0.3..1.9");
}

NDOPS_OP(take)
    .doc("x[b..., p..., indices[b..., i...], q...], where b are the first batch_rank axes and the index is at `axis`.")
    .input("x")
    .input("indices", kInteger)
    .int_arg("axis", 0)
    .int_arg("batch_rank", 0)
    .within(0)
    .shapes([](const NDArray& x, const NDArray& indices, int64_t axis, int64_t batch_rank) {
      return ArraySpec{x.dtype(), taken_shape(x, indices, axis, batch_rank)};
    })
    .derivative([](const Backward& d, const NDArray& x, const NDArray& indices, int64_t axis, int64_t batch_rank) {
      return put(zeros_view(x), indices, d.grad, PutMode::kAdd, axis, batch_rank);
    })
    .sample("[2,4,3] int64[2,2]:-4..4 i=1")
    .sample("[2,3,4,2] int32[2,5]:0..4 i=2,1");

NDOPS_OP(put)
    .doc("A copy of x with the updates combined, in order, into the places that take would read.")
    .input("x")
    .input("indices", kInteger)
    .input("updates")
    .int_arg("axis", 0)
    .int_arg("batch_rank", 0)
    .within(0)
    .choice_arg("mode", {"replace", "add", "subtract", "multiply", "divide", "max", "min"})
    .shapes([](const NDArray& x, const NDArray& indices, const NDArray& updates, int64_t axis, int64_t batch_rank) {
      const ArraySpec needed{x.dtype(), taken_shape(x, indices, axis, batch_rank)};
      require(updates.spec() == needed, "x ", x.shape(), " and indices ", indices.shape(), " need updates of ", needed,
              ", not ", updates.spec());
      return x.spec();
    })
    .derivative(&put_derivative)
    .sample("[2,4,3] int64[3]=1,-1,1 [2,3,3] i=1,0,0")
    .sample("[2,3,4] int32[2,5]:0..4 [2,3,5] i=2,1,1")
    .sample("[2,4] int32[2,3]=1,3,1,0,2,2 [2,3] i=1,1,2")
    .sample("[2,4] int32[2,3]=1,3,1,0,2,2 [2,3] i=1,1,3")
    .sample("[2,4] int32[2,3]=1,3,1,0,2,2 [2,3]:0.5..2 i=1,1,4")
    .sample("[2,4] int32[2,3]=1,3,1,0,2,2 [2,3] i=1,1,5")
    .sample("[2,4] int32[2,3]=1,3,1,0,2,2 [2,3] i=1,1,6");

NDOPS_OP(gather)
    .doc(
        "The slices of x along `axis` at the indices. Without an index array, they follow the axis among the "
        "integer arguments.")
    .input("x")
    .input("indices", kNumeric)
    .int_arg("axis", 0)
    .or_input()
    .adapter([](OpArgsHolder& call) {
      const Dims& integers = call.getIArgs();
      if (call.getNumInArrs() != 1 || integers.size() < 2) return;
      call.getInArrs().push_back(integers.size() == 2
                                     ? NDArray::scalar(integers[1])
                                     : NDArray::vector<int64_t>({integers.begin() + 1, integers.end()}));
    })
    .composite([](const NDArray& x, const NDArray& indices, int64_t axis) {
      return take(x, as_indices(indices), axis);
    })
    .sample("[4,3] int32[2,3]:-4..4")
    .sample("[2,3,4] int64[]=2 i=-1")
    .sample("[3,4] i=1,3,0,3");

NDOPS_OP(scatter_upd)
    .doc("x with row indices[k] replaced by updates[k]; the last of repeated indices wins.")
    .aliases({"ScatterUpdate"})
    .with(scatter<PutMode::kReplace>);
NDOPS_OP(scatter_add)
    .doc("x with updates[k] added to row indices[k].")
    .aliases({"ScatterAdd"})
    .with(scatter<PutMode::kAdd>);
NDOPS_OP(scatter_sub)
    .doc("x with updates[k] subtracted from row indices[k].")
    .aliases({"ScatterSub"})
    .with(scatter<PutMode::kSubtract>);
NDOPS_OP(scatter_mul)
    .doc("x with row indices[k] multiplied by updates[k].")
    .aliases({"ScatterMul"})
    .with(scatter<PutMode::kMultiply>);
NDOPS_OP(scatter_div)
    .doc("x with row indices[k] divided by updates[k].")
    .aliases({"ScatterDiv"})
    .with(scatter<PutMode::kDivide>);
NDOPS_OP(scatter_max)
    .doc("x with row indices[k] raised to updates[k].")
    .aliases({"ScatterMax"})
    .with(scatter<PutMode::kMax>);
NDOPS_OP(scatter_min)
    .doc("x with row indices[k] lowered to updates[k].")
    .aliases({"ScatterMin"})
    .with(scatter<PutMode::kMin>);

NDOPS_OP(onehot)
    .doc("A new axis of extent `depth` that is `on` at each index and `off` elsewhere; all off for the index -1.")
    .input("indices", kNumeric)
    .int_arg("axis", -1)
    .int_arg("depth")
    .within(1)
    .or_input()
    .float_operand("on", 1)
    .float_operand("off", 0)
    .dtype_arg("dtype", kFloat32)
    .adapter([](OpArgsHolder& call) {
      // Given both ways, the depth among the integers is the one that counts in libnd4j.
      if (call.getNumIArgs() > 1 && call.getNumInArrs() > 1) call.getInArrs()[1] = NDArray();
    })
    .not_differentiable()
    .composite([](const NDArray& given, const NDArray& on, const NDArray& off, int64_t axis, int64_t depth,
                  DataType dtype) {
      const NDArray indices = as_indices(given);
      const NDArray none = constant_view(false, kBool, join({indices.shape(), {depth}}));
      const NDArray is_on = put(none, indices, indices != -1, PutMode::kReplace, -1, indices.rank());
      return where(move_axis(is_on, -1, axis), operand_as(on, dtype), operand_as(off, dtype));
    })
    .sample("int32[2,3]:-1..4 i=-1,4")
    .sample("int64[3]:0..3 int32[]=3 []=5 []=-1 i=0 d=real");

}  // namespace

NDArray take(const NDArray& x, const NDArray& indices, int64_t axis, int64_t batch_rank) {
  return take_op({x, indices}, {axis, batch_rank});
}

NDArray put(const NDArray& x, const NDArray& indices, const NDArray& updates, PutMode mode, int64_t axis,
            int64_t batch_rank) {
  return put_op({x, indices, updates}, {axis, batch_rank, mode});
}

NDArray gather(const NDArray& x, const NDArray& indices, int64_t axis) { return gather_op({x, indices}, {axis}); }
NDArray onehot(const NDArray& indices, int64_t depth, DataType dtype) {
  return onehot_op({indices}, {-1, depth, dtype});
}

#define NDOPS_SCATTER(name)                                                        \
  NDArray name(const NDArray& x, const NDArray& indices, const NDArray& updates) { \
    return name##_op({x, indices, updates});                                       \
  }
NDOPS_SCATTER(scatter_upd)
NDOPS_SCATTER(scatter_add)
NDOPS_SCATTER(scatter_sub)
NDOPS_SCATTER(scatter_mul)
NDOPS_SCATTER(scatter_div)
NDOPS_SCATTER(scatter_max)
NDOPS_SCATTER(scatter_min)
#undef NDOPS_SCATTER

}  // namespace ndops
