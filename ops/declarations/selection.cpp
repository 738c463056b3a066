// Ops that check elements, or pick them by their values.

#include "ops/selection.h"

#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ndops/ops/sorting.h"
#include "ops/built_in_ops.h"
#include "ops/conditions.h"

namespace ndops {
namespace {

NDArray without_first(const NDArray& vector) { return vector(Slice{1}); }
NDArray without_last(const NDArray& vector) { return vector(Slice{0, -1}); }

// ---- Checks

NDOPS_OP(checked)
    .doc(
        "A copy of x, or an error with the message unless the whole condition is true; a GPU reports it at the next "
        "wait. With `shows_element` the condition has x's shape, and the error gives a failing element.")
    .input("x")
    .input("condition", kBoolean)
    .string_arg("message", "the condition doesn't hold")
    .bool_arg("shows_element")
    .shapes([](const NDArray& x, const NDArray& condition, const std::string& /*message*/, bool shows_element) {
      require(!shows_element || x.shape() == condition.shape(), "x has shape ", x.shape(), " but the condition has ",
              condition.shape());
      return x.spec();
    })
    .derivative([](const Backward& d) { return d.grad; })
    .sample("[2,3] bool[2]=1,1 s=wrong")
    .sample("[3] bool[3]=1,1,1 b=1");

NDOPS_OP(Assert)
    .doc("A copy of the condition, or an error if any of its elements is false or 0. Further arrays are ignored.")
    .input("condition")
    .string_arg("message", "the assertion failed")
    .adapter([](OpArgsHolder& call) { call.getInArrs().resize(std::min(call.getNumInArrs(), 1)); })
    .not_differentiable()
    .composite([](const NDArray& condition, const std::string& message) {
      return checked(condition, condition.as_type(kBool), message);
    })
    .sample("bool[]=1")
    .sample("int32[2]=1,2 s=wrong");

NDOPS_OP(check_numerics)
    .doc("A copy of x, or an error with the message if x holds NaN or an infinity. A second array is the message.")
    .input("x", kFloating)
    .string_arg("message", "")
    .adapter([](OpArgsHolder& call) {
      Arrays& arrays = call.getInArrs();
      if (arrays.size() != 2 || !arrays[1].defined()) return;
      require(arrays[1].dtype() == kUInt8, "a message is a string, which is of uint8, not ", arrays[1].dtype());
      const std::vector<std::uint8_t> bytes = arrays[1].to_vector<std::uint8_t>();
      call.getSArgs() = {std::string(bytes.begin(), std::find(bytes.begin(), bytes.end(), 0))};
      arrays.pop_back();
    })
    .composite([](const NDArray& x, const std::string& message) {
      return checked_elements(x, is_finite(x), text(message, message.empty() ? "" : ": ", "elements must be finite"));
    })
    .sample("[2,3] s=loss")
    .sample("[2] uint8[3]=104,105,0");

template <bool kStrictly>
void rising(OpBuilder& op) {
  op.input("x").not_differentiable().sample("[2,3]").sample("[4]=0,1,1,2");
  op.composite([](const NDArray& x) {
    const NDArray earlier = without_last(flattened(x));
    const NDArray later = without_first(flattened(x));
    return reduce_min(kStrictly ? earlier < later : earlier <= later);
  });
}

NDOPS_OP(is_non_decreasing)
    .doc("Whether each element, in row-major order, is at least the one before, as one bool. Beside NaN it isn't.")
    .with(rising<false>);
NDOPS_OP(is_strictly_increasing)
    .doc("Whether each element, in row-major order, is above the one before, as one bool. Beside NaN it isn't.")
    .with(rising<true>);

// ---- Picking by a condition

NDOPS_OP(first_true)
    .doc("The row-major int64 positions of the first `count` true elements; the mask's size for any that it lacks.")
    .input("mask", kBoolean)
    .int_arg("count")
    .within(0)
    .shapes([](int64_t count) { return ArraySpec{kInt64, {count}}; })
    .not_differentiable()
    .sample("bool[2,3]=0,1,1,0,0,1 i=2")
    .sample("bool[3]=1,0,1 i=4");

/// A vector for each axis.
Arrays true_coordinates(const NDArray& condition) {
  NDArray rest = true_positions(condition);
  Arrays coordinates = Arrays::filled(std::max(condition.rank(), 1));
  for (int axis = condition.rank() - 1; axis > 0; --axis) {
    const NDArray outer = rest / condition.extent(axis);
    coordinates[axis] = rest - (outer * condition.extent(axis));
    rest = outer;
  }
  coordinates[0] = rest;
  return coordinates;
}

/// The condition picks elements if it has x's shape, and else whole rows if it has one element for each.
NDArray picked(const NDArray& condition, const NDArray& x, const NDArray& y) {
  const bool picks_rows = condition.shape() != x.shape() && x.rank() > 0 && condition.size() == x.extent(0);
  if (!picks_rows) return where(condition.as_type(kBool), x, y);
  Dims shape = Dims::filled(x.rank(), 1);
  shape[0] = x.extent(0);
  return where(reshaped(condition.as_type(kBool), shape), x, y);
}

/// x with the values, in order, where the condition holds.
NDArray filled_in(const NDArray& condition, const NDArray& x, const NDArray& values) {
  if (values.size() == 1) return where(condition, reshaped(values, {}), x);
  const NDArray next = where(flattened(condition), cumsum(flattened(condition), 0, true), -1);
  const NDArray within = checked(next, next < values.size(),
                                 text("the condition holds in more places than y has elements, ", values.size()));
  const NDArray padded = concat({flattened(values), constant_view(0, x.dtype(), {1})});
  return where(condition, reshaped(take(padded, within, 0), x.shape()), x);
}

void condition_and_choices(OpBuilder& op) {
  op.input("condition").optional_input("x").optional_input("y").reads_values();
}

bool has_choices(const NDArray& x, const NDArray& y) {
  require(x.defined() == y.defined(), "takes both x and y, or neither");
  return x.defined();
}

NDOPS_OP(Where)
    .doc(
        "With a condition alone, the int64 coordinates [count, rank] of its elements that aren't 0, in row-major "
        "order. With x and y, x where it holds and y elsewhere: a condition of another shape than x's that has an "
        "element for each row of x picks whole rows, and any other broadcasts.")
    .with(condition_and_choices)
    .composite([](const NDArray& condition, const NDArray& x, const NDArray& y) {
      if (has_choices(x, y)) return picked(condition, x, y);
      return narrow(stack(true_coordinates(condition), 1), 1, 0, condition.rank());
    })
    .sample("bool[2,3]=0,1,1,0,0,1")
    .sample("bool[2,2]=0,1,1,0 [2,2] [2,2]")
    .sample("bool[2]=0,1 [2,3] [2,3]");

NDOPS_OP(where_np)
    .doc(
        "With a condition alone, an int64 vector for each axis, with the coordinates of its elements that aren't 0. "
        "With x of the condition's shape and y, x with the places where it holds filled from y in order, or all with "
        "y's only element. With x of another shape it is Where. The result has x's type.")
    .with(condition_and_choices)
    .many_outputs()
    .composite([](const NDArray& condition, const NDArray& x, const NDArray& y) {
      if (!has_choices(x, y)) return true_coordinates(condition);
      if (condition.shape() != x.shape()) return Arrays{picked(condition, x, y.as_type(x.dtype()))};
      return Arrays{filled_in(condition.as_type(kBool), x, y.as_type(x.dtype()))};
    })
    .sample("bool[2,3]=0,1,1,0,0,1")
    .sample("bool[2,2]=0,1,1,0 [2,2] [3]")
    .sample("bool[3]=0,1,1 [3] []")
    .sample("bool[2]=0,1 [2,3] [2,3]");

NDOPS_OP(choose)
    .doc(
        "The elements of x that meet the condition against y, as a vector, and their int64 count. y is a number or has "
        "as many elements as x; if only x is a single number, the two change places. `near` is within 1e-5.")
    .input("x", kNumeric)
    .float_operand("y", 0)
    .with(condition_arg)
    .in_list(ArgList::kI)
    .outputs({"values", "count"})
    .reads_values()
    .composite([](const NDArray& x, const NDArray& y, Condition condition) {
      const bool are_swapped = x.size() == 1 && y.size() != 1;
      const NDArray values = flattened(are_swapped ? y : x);
      const NDArray bounds = flattened(are_swapped ? x : y);
      require(bounds.size() == 1 || bounds.size() == values.size(), "y must be a number or have as many elements as x ",
              x.shape(), ", but has shape ", y.shape());
      const NDArray alike = is_floating(values.dtype()) ? bounds.as_type(values.dtype()) : bounds;
      const NDArray positions = true_positions(matches(values, condition, alike, 1e-5));
      return Arrays{take(values, positions, 0).as_type(x.dtype()), NDArray::scalar(positions.size())};
    })
    .sample("[2,3] t=0 i=3")
    .sample("[4] t=1.5 i=6");

// ---- Equal elements

/// A vector's elements, gathered into runs of equal ones.
struct Runs {
  explicit Runs(const NDArray& vector) : order(argsort(vector)) {
    const NDArray sorted = take(vector, order, 0);
    const NDArray opening = constant_view(true, kBool, {std::min<int64_t>(vector.size(), 1)});
    const NDArray is_start = concat({opening, without_first(sorted) != without_last(sorted)});
    starts = true_positions(is_start);
    leaders = take(order, starts, 0);
    run_of = put(zeros_view(order), order, cumsum(is_start, 0) - 1, PutMode::kReplace, 0);
  }

  NDArray order;    ///< The positions in sorted order.
  NDArray starts;   ///< Where each run starts in `order`.
  NDArray leaders;  ///< The earliest position of each run.
  NDArray run_of;   ///< For each position.
};

template <bool kCounts>
void distinct(OpBuilder& op) {
  op.input("x").reads_values().sample("int32[2,4]:0..4").sample("[3]");
  op.composite([](const NDArray& x) {
    const NDArray vector = flattened(x);
    const Runs runs(vector);
    const NDArray by_appearance = argsort(runs.leaders);
    const NDArray labels =
        put(zeros_view(by_appearance), by_appearance, iota(by_appearance.size()), PutMode::kReplace, 0);
    Arrays results{take(vector, take(runs.leaders, by_appearance, 0), 0), take(labels, runs.run_of, 0)};
    if (kCounts) {
      const NDArray ends = without_first(concat({runs.starts, constant_view(x.size(), kInt64, {1})}));
      results.push_back(take(ends - runs.starts, by_appearance, 0));
    }
    return results;
  });
}

NDOPS_OP(unique)
    .doc(
        "The distinct elements of x in the row-major order of their first appearance, and for each element of x its "
        "int64 index among them, as vectors. Every NaN is distinct.")
    .outputs({"values", "indices"})
    .with(distinct<false>);
NDOPS_OP(unique_with_counts)
    .doc("The results of unique, and how often each value occurs, in int64.")
    .outputs({"values", "indices", "counts"})
    .with(distinct<true>);

NDOPS_OP(listdiff)
    .doc("The elements of the vector x that equal none of the vector `excluded`, in order, and their int64 positions.")
    .input("x")
    .input("excluded")
    .outputs({"values", "indices"})
    .reads_values()
    .composite([](const NDArray& x, const NDArray& excluded) {
      require(x.rank() == 1 && excluded.rank() == 1, "takes two vectors, not shapes ", x.shape(), " and ",
              excluded.shape());
      // With the excluded elements in front, one of them leads every run that has any.
      const Runs runs(concat({excluded, x}));
      const NDArray own_runs = narrow(runs.run_of, 0, excluded.size(), x.size());
      const NDArray positions = true_positions(take(runs.leaders >= excluded.size(), own_runs, 0));
      return Arrays{take(x, positions, 0), positions};
    })
    .sample("int32[6]:0..5 int32[2]=1,3")
    .sample("[3]=1,2,3 [2]=0,4");

}  // namespace

NDArray checked(const NDArray& x, const NDArray& condition, const std::string& message) {
  return checked_op({x, condition}, {message, false});
}

NDArray checked_elements(const NDArray& x, const NDArray& condition, const std::string& message) {
  return checked_op({x, condition}, {message, true});
}

NDArray true_positions(const NDArray& mask) {
  const NDArray flags = mask.as_type(kBool);
  const DataType counter = std::in_range<std::int32_t>(mask.size()) ? kInt32 : kInt64;
  return first_true_op({flags}, {reduce_sum(flags.as_type(counter)).item<int64_t>()});
}

NDArray as_int64_indices(const NDArray& indices) {
  if (indices.dtype() != kUInt64) return as_indices(indices).as_type(kInt64);
  return minimum(indices, std::numeric_limits<int64_t>::max()).as_type(kInt64);
}

}  // namespace ndops
