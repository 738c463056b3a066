// Running totals and order along an axis.

#include "ndops/ops/sorting.h"

#include <cmath>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"
#include "ops/axis_groups.h"
#include "ops/built_in_ops.h"
#include "ops/reducing.h"
#include "ops/scan.h"
#include "ops/selection.h"

namespace ndops {
namespace {

NDArray scan(const NDArray& x, const NDArray& factors, ScanMode mode, int64_t axis, bool exclusive, bool reverse);

/// It never divides, so it is right to any order where factors are zero.
Arrays scan_derivative(const Backward& d, const NDArray& x, const NDArray& factors, ScanMode mode, int64_t axis,
                       bool exclusive, bool reverse) {
  if (mode == ScanMode::kSum) return {scan(d.grad, {}, mode, axis, exclusive, !reverse)};
  // The gradient of each running total flows back through the factors that follow it.
  const NDArray& links = mode == ScanMode::kProduct ? x : factors;
  const NDArray from_later = linear_recurrence(exclusive ? d.grad : d.grad * links, links, axis, true, !reverse);
  const NDArray of_totals = exclusive ? from_later : from_later + d.grad;
  const NDArray of_links = of_totals * (exclusive ? d.out : scan(x, factors, mode, axis, true, reverse));
  return mode == ScanMode::kProduct ? Arrays{of_links} : Arrays{of_totals, of_links};
}

NDOPS_OP(scan)
    .doc(
        "Running totals y along an axis, from y[0] = x[0]: y[t-1] + x[t], y[t-1] * x[t], or the recurrence "
        "factors[t] * y[t-1] + x[t]. `exclusive` gives y[t-1] at t, and first 1 for a product and else 0. `reverse` "
        "runs from the end. Floats accumulate in float64.")
    .input("x", kNumeric)
    .optional_input("factors", kFloating)
    .choice_arg("mode", {"sum", "product", "recurrence"})
    .int_arg("axis", -1)
    .bool_arg("exclusive")
    .bool_arg("reverse")
    .shapes([](const NDArray& x, const NDArray& factors, ScanMode mode, int64_t axis) {
      normalize_axis(axis, x.rank());
      require(factors.defined() == (mode == ScanMode::kRecurrence), "a recurrence, and nothing else, takes factors");
      if (factors.defined()) {
        require(factors.spec() == x.spec(), "the factors are ", factors.spec(), " but x is ", x.spec());
      }
      return x.spec();
    })
    .in_float32()
    .derivative(&scan_derivative)
    .sample("[2,5] i=0,1")
    .sample("[4,3] i=0,0 b=1,1")
    .sample("[4,2]=1,0,0,2,1.5,0,-1,0.5 i=1,0")
    .sample("[2,4] i=1,1 b=1,1")
    .sample("[2,4]:-1..1 [2,4]:-1..1 i=2,1 b=0,1")
    .sample("[4,2]:-1..1 [4,2]:-1..1 i=2,0 b=1,0");

NDArray scan(const NDArray& x, const NDArray& factors, ScanMode mode, int64_t axis, bool exclusive, bool reverse) {
  return scan_op({x, factors}, {mode, axis, exclusive, reverse});
}

template <ScanMode kMode>
void cumulative(OpBuilder& op) {
  op.input("x").bool_arg("exclusive").in_list(ArgList::kI).bool_arg("reverse").in_list(ArgList::kI);
  op.ints_arg("axes").or_input();
  op.composite([](const NDArray& given, bool exclusive, bool reverse, IntSpan asked) {
    const Dims axes = chosen_axes(given.rank(), asked);
    const NDArray x = given.dtype() == kBool ? given.as_type(kInt64) : given;
    if (axes.size() == 1) return scan(x, {}, kMode, axes[0], exclusive, reverse);
    const AxisGroup group(x, axes);
    return group.from_rows(scan(group.to_rows(x), {}, kMode, -1, exclusive, reverse));
  });
  op.sample("[2,2] i=0,0").sample("[3,4] int64[]=0 i=1,0").sample("[2,3,2] i=1,1,0,2");
}

NDOPS_OP(cumsum)
    .doc(
        "Running sums along an axis, or in row-major order over several or, if none is given, all. `exclusive` leaves "
        "each element out of its own sum, and `reverse` runs from the end. Bools are counted in int64.")
    .with(cumulative<ScanMode::kSum>);
NDOPS_OP(cumprod)
    .doc("Running products, with the arguments of cumsum. The gradient is exact where elements are zero.")
    .with(cumulative<ScanMode::kProduct>);

NDOPS_OP(ranked_positions)
    .doc(
        "The int64 positions of the elements that a stable sort of each row (the last axis) puts in the `count` "
        "places from `first` on. NaN is the greatest value, and -0 equals 0.")
    .input("x")
    .int_arg("first")
    .within(0)
    .int_arg("count")
    .within(0)
    .bool_arg("descending")
    .shapes([](const NDArray& x, int64_t first, int64_t count) {
      require(count <= x.extent(-1) - first, "the rows of shape ", x.shape(), " haven't ", count, " places from ",
              first);
      return ArraySpec{kInt64, join({x.shape().first(x.rank() - 1), {count}})};
    })
    .not_differentiable()
    .sample("[2,6] i=0,6")
    .sample("int32[3,5] i=1,2 b=1");

NDArray ranked_positions(const NDArray& rows, int64_t first, int64_t count, bool descending) {
  return ranked_positions_op({rows}, {first, count, descending});
}

NDArray take_in_rows(const NDArray& rows, const NDArray& positions) {
  return take(rows, positions, -1, rows.rank() - 1);
}

/// The element that sorting would put at that place of each row.
NDArray ranked_element(const NDArray& rows, int64_t place, bool descending) {
  const NDArray positions = ranked_positions(rows, place, 1, descending);
  return take_in_rows(rows, reshaped(positions, rows.shape().first(rows.rank() - 1)));
}

template <bool kGivesValues>
void sorting(OpBuilder& op) {
  op.input("x").int_arg("axis", -1).bool_arg("descending");
  op.composite([](const NDArray& x, int64_t axis, bool descending) {
    const NDArray rows = move_axis(x, axis, -1);
    const NDArray positions = ranked_positions(rows, 0, rows.extent(-1), descending);
    return move_axis(kGivesValues ? take_in_rows(rows, positions) : positions, -1, axis);
  });
  op.sample("[2,5]").sample("[4,3] i=0 b=1");
}

NDOPS_OP(sort)
    .doc(
        "x sorted along an axis. Equal elements keep their order in both directions. -0 equals 0, and NaN is the "
        "greatest value: last, or first if descending.")
    .with(sorting<true>);
NDOPS_OP(argsort)
    .doc("The int64 positions along the axis that sort takes its elements from.")
    .with(sorting<false>)
    .not_differentiable();

NDOPS_OP(top_k)
    .doc(
        "The k greatest elements along the last axis, and their int64 positions: greatest first if `sorted`, and else "
        "in x's order. Of equal elements the earlier wins, and NaN is the greatest.")
    .input("x")
    .int_arg("k", 1)
    .within(0)
    .or_input()
    .bool_arg("sorted", true)
    .outputs({"values", "indices"})
    .composite([](const NDArray& x, int64_t k, bool sorted) {
      require(k <= x.extent(-1), "k is ", k, ", but the last axis of shape ", x.shape(), " has fewer elements");
      const NDArray best = ranked_positions(x, 0, k, true);
      const NDArray positions = sorted ? best : sort(best);
      return Arrays{take_in_rows(x, positions), positions};
    })
    .sample("[2,5] i=2")
    .sample("[6] int32[]=3 b=0");

NDOPS_OP(in_top_k)
    .doc(
        "For each row of predictions [batch, classes], whether fewer than k of its elements are greater than the one "
        "at its target, so all that tie for place k are in. NaN outranks the others, but a target's NaN is never in.")
    .input("predictions", kNumeric)
    .input("targets", kInteger)
    .int_arg("k")
    .within(0)
    .not_differentiable()
    .composite([](const NDArray& predictions, const NDArray& targets, int64_t k) {
      require(predictions.rank() == 2 && targets.size() == predictions.extent(0), "needs a target for each row of a ",
              "matrix, but the predictions have shape ", predictions.shape(), " and the targets ", targets.shape());
      const NDArray own = take_in_rows(predictions, reshaped(targets, {targets.size(), 1}));
      const NDArray ahead = reduce_sum(!(predictions <= own), {1}, true);
      return reshaped(ahead < k && equals(own, own), targets.shape());
    })
    .sample("[3,5] int64[3]:0..5 i=2");

NDOPS_OP(nth_element)
    .doc(
        "The element at place n, from 0, of each row (the last axis) in ascending order, or in descending order if "
        "`reverse`. NaN is the greatest value.")
    .input("x")
    .bool_arg("reverse")
    .in_list(ArgList::kI)
    .int_arg("n")
    .within(0)
    .or_input()
    .composite([](const NDArray& x, bool reverse, int64_t n) {
      require(n < x.extent(-1), "n is ", n, ", beyond the last axis of shape ", x.shape());
      return ranked_element(x, n, reverse);
    })
    .sample("[2,5] int32[]=3")
    .sample("[6] i=1,2");

enum class Interpolation : std::uint8_t { kLower, kHigher, kNearest, kLinear };

NDArray element_near(const NDArray& rows, double place, Interpolation interpolation) {
  const auto at = [&](double whole) {
    return ranked_element(rows, std::min(convert<int64_t>(whole), rows.extent(-1) - 1), false);
  };
  const double lower = std::floor(place);
  if (place == lower || interpolation == Interpolation::kLower) return at(lower);
  if (interpolation == Interpolation::kHigher) return at(lower + 1);
  if (interpolation == Interpolation::kNearest) return at(place - lower > 0.5 ? lower + 1 : lower);
  const NDArray pair = take_in_rows(rows, ranked_positions(rows, convert<int64_t>(lower), 2, false));
  const NDArray weighted = (narrow(pair, pair.rank() - 1, 0, 1) * (lower + 1 - place)) +
                           (narrow(pair, pair.rank() - 1, 1, 1) * (place - lower));
  return reshaped(weighted, rows.shape().first(rows.rank() - 1));
}

NDOPS_OP(percentile)
    .doc(
        "The value at place q / 100 * (n - 1) among the n sorted elements over the axes, or over all. Between two "
        "places, `interpolation` takes the lower, the higher, the nearest (the lower at a tie), or their linear "
        "blend, which is floating. NaN among the elements gives NaN.")
    .input("x", kNumeric)
    .float_arg("q")
    .choice_arg("interpolation", {"lower", "higher", "nearest", "linear"}, 2)
    .in_list(ArgList::kT)
    .bool_arg("keep_dims")
    .in_list(ArgList::kT)
    .ints_arg("axes")
    .in_float32()
    .composite([](const NDArray& x, double q, Interpolation interpolation, bool keep_dims, IntSpan axes) {
      require(q >= 0 && q <= 100, "q must be from 0 to 100, not ", q);
      const AxisGroup group(x, chosen_axes(x.rank(), axes));
      const NDArray rows = group.to_rows(interpolation == Interpolation::kLinear ? as_floating(x) : x);
      require(rows.extent(-1) > 0, "there is no percentile of nothing: shape ", x.shape(), ", axes ", axes);
      NDArray result = element_near(rows, q * static_cast<double>(rows.extent(-1) - 1) / 100, interpolation);
      if (is_floating(x.dtype())) {
        const NDArray greatest = stop_gradient(reduce_max(rows, {-1}));
        result = where(equals(greatest, greatest), result, greatest);
      }
      return keep_dims ? reshaped(result, group.collapsed_shape()) : result;
    })
    .sample("[2,4] t=40")
    .sample("[2,3,2] t=70,1,1 i=0,-1")
    .sample("[4,3] t=45,3 i=0");

NDOPS_OP(take_along_axis)
    .doc("x[i..., indices[i..., j, k...], k...], with j at `axis`. Both have one rank, and their other axes broadcast.")
    .input("x")
    .input("indices", kInteger)
    .int_arg("axis", -1)
    .composite([](const NDArray& x, const NDArray& indices, int64_t asked) {
      require(x.rank() == indices.rank(), "x ", x.shape(), " and the indices ", indices.shape(), " differ in rank");
      const int axis = normalize_axis(asked, x.rank());
      // Where x has one element, the indices' axis is no batch axis. So x isn't broadcast, nor is its gradient.
      Dims batch_axes;
      Dims batch;
      Dims free_axes;
      Dims free;
      for (int k = 0; k < x.rank(); ++k) {
        const bool is_free = k == axis || x.extent(k) == 1;
        require(is_free || indices.extent(k) == x.extent(k) || indices.extent(k) == 1, "x ", x.shape(),
                " and the indices ", indices.shape(), " don't broadcast along axis ", k);
        (is_free ? free_axes : batch_axes).push_back(k);
        (is_free ? free : batch).push_back((is_free ? indices : x).extent(k));
      }
      const Dims order = join({batch_axes, free_axes});
      const NDArray rows = reshaped(permuted(x, order), join({batch, {x.extent(axis)}}));
      const NDArray taken = take_in_rows(rows, broadcast(permuted(indices, order), join({batch, free})));
      return permuted(taken, inverse_order(order));
    })
    .sample("[2,4] int64[2,3]:-4..4")
    .sample("[4,1,3] int32[2,2,1]:0..4 i=0");

}  // namespace

NDArray linear_recurrence(const NDArray& x, const NDArray& factors, int64_t axis, bool exclusive, bool reverse) {
  return scan(x, factors, ScanMode::kRecurrence, axis, exclusive, reverse);
}

NDArray cumsum(const NDArray& x, int64_t axis, bool exclusive, bool reverse) {
  return cumsum_op({&x, 1}, {exclusive, reverse, Dims{axis}});
}

NDArray cumprod(const NDArray& x, int64_t axis, bool exclusive, bool reverse) {
  return cumprod_op({&x, 1}, {exclusive, reverse, Dims{axis}});
}

NDArray sort(const NDArray& x, int64_t axis, bool descending) { return sort_op({&x, 1}, {axis, descending}); }
NDArray argsort(const NDArray& x, int64_t axis, bool descending) { return argsort_op({&x, 1}, {axis, descending}); }

std::pair<NDArray, NDArray> top_k(const NDArray& x, int64_t k, bool sorted) {
  const Arrays results = top_k_op->call({&x, 1}, {k, sorted});
  return {results[0], results[1]};
}

NDArray take_along_axis(const NDArray& x, const NDArray& indices, int64_t axis) {
  return take_along_axis_op({x, indices}, {axis});
}

}  // namespace ndops
