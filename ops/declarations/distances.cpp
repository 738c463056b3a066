// Reductions of two arrays: distances and similarities, of matching vectors or of all pairs.

#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ops/adapters.h"
#include "ops/built_in_ops.h"
#include "ops/difference_terms.h"
#include "ops/primitives.h"
#include "ops/reducing.h"

namespace ndops {
namespace {

using Term = DifferenceTerm;

Dims common_shape(const NDArray& x, const NDArray& y, const NDArray& weights) {
  return broadcast_shapes(broadcast_shapes(x.shape(), y.shape()), weights.shape());
}

Arrays difference_sum_derivative(const Backward& d, const NDArray& x, const NDArray& y, const NDArray& weights,
                                 Term term);

NDOPS_OP(difference_sum)
    .doc(
        "The sum over the middle axis of weights * term(x, y), for three arrays of rank 3 and one type that broadcast. "
        "It never stores the terms, which are x - y, its magnitude, its square, its sign, or 1 where x and y differ.")
    .input("x", kFloating)
    .input("y", kFloating)
    .input("weights", kFloating)
    .choice_arg("term", {"plain", "absolute", "square", "sign", "unequal"})
    .shapes([](const NDArray& x, const NDArray& y, const NDArray& weights) {
      for (const NDArray& operand : {x, y, weights}) {
        require(operand.rank() == 3, "each input must have rank 3, not shape ", operand.shape());
        require(operand.dtype() == x.dtype(), "the types ", x.dtype(), " and ", operand.dtype(), " differ");
      }
      const Dims shape = common_shape(x, y, weights);
      return ArraySpec{x.dtype(), {shape[0], shape[2]}};
    })
    .in_float32()
    .derivative(&difference_sum_derivative)
    .sample("[2,3,1] [1,1,2] [1,1,1] i=0")
    .sample("[2,3,1]:0..2 [1,3,2]:-2..0 [1,1,1] i=1")
    .sample("[2,2,2] [1,2,2] [2,2,1] i=2")
    .sample("[2,1,2]=1,-1,3,0.5 [1,2,2]=0,2,2,-2 [2,2,1] i=3")
    .sample("[2,2,1]=1,2,3,4 [1,2,1]=0,5 [1,1,2] i=4");

/// weights * term(x, y), summed over one axis, which stays as a unit axis.
NDArray summed_along(int64_t axis, const NDArray& x, const NDArray& y, const NDArray& weights, Term term) {
  Dims shape = common_shape(x, y, weights);
  Dims order = {axis == 0 ? 1 : 0, axis, axis == 2 ? 1 : 2};
  // The kernels work along the last axis, so that should be the longer one.
  const bool swaps = shape[order[0]] > shape[order[2]];
  if (swaps) std::swap(order[0], order[2]);
  const NDArray sums = difference_sum_op({permuted(x, order), permuted(y, order), permuted(weights, order)}, {term});
  shape[axis] = 1;
  return reshaped(swaps ? sums.transpose() : sums, shape);
}

/// The gradient of an operand from weights * term(x, y), which stands for an array of shape `whole`. The longest axis
/// along which the operand was broadcast is summed here, and the others are left to the library.
NDArray summed_for(const NDArray& operand, IntSpan whole, const NDArray& x, const NDArray& y, const NDArray& weights,
                   Term term) {
  const Dims shape = common_shape(x, y, weights);
  std::optional<int> longest;
  double repeats = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (operand.extent(axis) != 1) continue;
    if (shape[axis] == 1) repeats *= static_cast<double>(whole[axis]);
    if (!longest || shape[axis] > shape[*longest]) longest = axis;
  }
  if (longest) return summed_along(*longest, x, y, repeats == 1 ? weights : weights * repeats, term);
  const auto flat = [&](const NDArray& part) { return reshaped(broadcast(part, shape), {1, 1, element_count(shape)}); };
  return reshaped(difference_sum_op({flat(x), flat(y), flat(weights)}, {term}), shape);
}

Arrays difference_sum_derivative(const Backward& d, const NDArray& x, const NDArray& y, const NDArray& weights,
                                 Term term) {
  const Dims whole = common_shape(x, y, weights);
  const NDArray grad = reshaped(d.grad, {whole[0], 1, whole[2]});
  const NDArray of_weights = summed_for(weights, whole, x, y, grad, term);
  if (term == Term::kSign || term == Term::kUnequal) return {{}, {}, of_weights};
  const auto slope = [&](const NDArray& operand) {
    if (term == Term::kAbsolute) return summed_for(operand, whole, x, y, grad * weights, Term::kSign);
    if (term == Term::kSquare) return 2 * summed_for(operand, whole, x, y, grad * weights, Term::kPlain);
    return summed_for(operand, whole, grad, constant_view(0, x.dtype(), {1, 1, 1}), weights, Term::kPlain);
  };
  return {slope(x), -slope(y), of_weights};
}

/// The vectors that a call compares, and the sums over them that the measures are made of.
class Vectors {
 public:
  Vectors(const NDArray& x, const NDArray& y, IntSpan axes, bool keep_dims, bool all_pairs)
      : keep_dims_(keep_dims), all_pairs_(all_pairs) {
    // The difference of two large integers needs all their digits.
    const DataType common = promote(x.dtype(), y.dtype());
    result_type_ = is_floating(common) ? common : kFloat32;
    x_ = x.as_type(is_floating(common) ? common : kFloat64);
    y_ = y.as_type(x_.dtype());
    if (all_pairs) {
      pair_all(axes);
    } else {
      match(axes);
    }
  }

  const NDArray& x() const { return x_; }
  const NDArray& y() const { return y_; }
  double length() const { return static_cast<double>(reduced_count(x_, axes_)); }

  /// Of an array of the shape of x() or y(), or of both broadcast.
  NDArray sum(const NDArray& terms) const { return reduce(terms, ReduceMode::kSum, axes_, true); }

  NDArray products() const {
    if (!all_pairs_) return sum(x_ * y_);
    const NDArray matrix =
        matmul(reshaped(x_, {x_.extent(0), x_.extent(2)}), reshaped(y_, {y_.extent(1), y_.extent(2)}).transpose());
    return reshaped(matrix, join({matrix.shape(), {1}}));
  }

  NDArray differences(Term term) const {
    // With few vectors on one side the terms take little room, and the kernel would have short rows.
    constexpr int64_t kFewVectors = 2;
    if (all_pairs_ && std::min(x_.extent(0), y_.extent(1)) > kFewVectors) {
      return summed_along(2, x_, y_, constant_view(1, x_.dtype(), {1, 1, 1}), term);
    }
    if (term == Term::kUnequal) return sum((x_ != y_).as_type(x_.dtype()));
    return sum(term == Term::kSquare ? square(x_ - y_) : abs(x_ - y_));
  }

  /// From something made of those sums.
  NDArray result(const NDArray& measure) const { return reshaped(measure, result_shape_).as_type(result_type_); }

 private:
  /// Makes x [m, 1, length] and y [1, n, length].
  void pair_all(IntSpan axes) {
    require(!keep_dims_, "all_pairs gives a matrix, so it can't keep the reduced axes");
    const NDArray left = as_rows(x_, chosen_axes(x_.rank(), axes));
    const NDArray right = as_rows(y_, chosen_axes(y_.rank(), axes));
    const int64_t length = left.extent(-1);
    require(right.extent(-1) == length, "over the axes ", axes, ", the vectors of shapes ", x_.shape(), " and ",
            y_.shape(), " differ in length");
    result_shape_ = {element_count(left.shape().first(left.rank() - 1)),
                     element_count(right.shape().first(right.rank() - 1))};
    x_ = reshaped(left, {result_shape_[0], 1, length});
    y_ = reshaped(right, {1, result_shape_[1], length});
    axes_ = {2};
  }

  /// Gives both one rank, and the full extent of each reduced axis.
  void match(IntSpan axes) {
    const bool x_is_smaller = x_.rank() < y_.rank();
    NDArray& smaller = x_is_smaller ? x_ : y_;
    const Dims larger = (x_is_smaller ? y_ : x_).shape();
    axes_ = chosen_axes(static_cast<int>(larger.size()), axes);
    Dims one_vector;
    Dims placed = Dims::filled(larger.size(), 1);
    for (const int64_t axis : axes_) one_vector.push_back(placed[axis] = larger[axis]);
    if (smaller.shape() == one_vector) smaller = reshaped(smaller, placed);
    const Dims whole = broadcast_shapes(x_.shape(), y_.shape());
    for (NDArray* const operand : {&x_, &y_}) {
      Dims shape = join({Dims::filled(whole.size() - operand->rank(), 1), operand->shape()});
      for (const int64_t axis : axes_) shape[axis] = whole[axis];
      *operand = broadcast(*operand, shape);
    }
    result_shape_ = reduced_shape(whole, axes_, keep_dims_);
  }

  bool keep_dims_;
  bool all_pairs_;
  DataType result_type_;
  NDArray x_;
  NDArray y_;
  Dims axes_;
  Dims result_shape_;
};

NDArray dot_product(const Vectors& v) { return v.products(); }
NDArray city_blocks(const Vectors& v) { return v.differences(Term::kAbsolute); }
NDArray straight_line(const Vectors& v) { return root_of(v.differences(Term::kSquare)); }
NDArray share_unequal(const Vectors& v) { return v.differences(Term::kUnequal) / v.length(); }
NDArray cosine(const Vectors& v) { return v.products() / (sqrt(v.sum(square(v.x()))) * sqrt(v.sum(square(v.y())))); }
NDArray one_less_cosine(const Vectors& v) { return 1 - cosine(v); }

/// max - min = |x - y| and max + min = x + y, so one sum over the pairs is enough.
NDArray jaccard(const Vectors& v) {
  const NDArray apart = city_blocks(v);
  return 2 * apart / (v.sum(v.x()) + v.sum(v.y()) + apart);
}

/// libnd4j calls the `_bp` as (x, y, gradient, axes). The usual order is recognised too.
void gradient_comes_third(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (call.isForBP() || arrays.size() != 4 || !arrays[2].defined() || !arrays[3].defined()) return;
  if (is_floating(arrays[2].dtype()) || !is_floating(arrays[3].dtype())) std::swap(arrays[2], arrays[3]);
}

template <NDArray (*kMeasure)(const Vectors&)>
void measure(OpBuilder& op) {
  op.input("x").input("y").with(reduced_axes).bool_arg("all_pairs").in_float32();
  op.adapter(flags_from_floats).bp_adapter(gradient_comes_third);
  op.composite([](const NDArray& x, const NDArray& y, IntSpan axes, bool keep_dims, bool all_pairs) {
    const Vectors vectors(x, y, axes, keep_dims, all_pairs);
    return vectors.result(kMeasure(vectors));
  });
  op.sample("[2,3]:1..2 [2,3]:2..4").sample("[3,2]:2..4 [3]:1..2 int32[1]=0 b=1");
  op.sample("[3,3]:1..2 [3,3]:2..4 i=1 b=0,1");
}

NDOPS_OP(reduce_dot)
    .doc(
        "sum(x * y) over the axes, or over all; float32 for integers. x and y broadcast, but one that has exactly the "
        "reduced extents of the other is compared with each of its vectors. With `all_pairs`, result[i, j] compares "
        "vector i of x with vector j of y, both counted in row-major order over the other axes.")
    .aliases({"Dot"})
    .with(measure<dot_product>);
NDOPS_OP(manhattan)
    .doc("sum(|x - y|), of the vectors that reduce_dot compares.")
    .aliases({"ManhattanDistance"})
    .with(measure<city_blocks>);
NDOPS_OP(euclidean)
    .doc("sqrt(sum((x - y)^2)), of the vectors that reduce_dot compares. Its gradient is 0 where it is 0.")
    .aliases({"EuclideanDistance"})
    .with(measure<straight_line>);
NDOPS_OP(cosinesimilarity)
    .doc("sum(x * y) / (|x| |y|), of the vectors that reduce_dot compares; NaN if one of them is 0.")
    .aliases({"CosineSimilarity"})
    .with(measure<cosine>);
NDOPS_OP(cosinedistance).doc("1 - cosinesimilarity.").aliases({"CosineDistance"}).with(measure<one_less_cosine>);
NDOPS_OP(jaccarddistance)
    .doc("1 - sum(min(x, y)) / sum(max(x, y)), of the vectors that reduce_dot compares.")
    .aliases({"JaccardDistance"})
    .with(measure<jaccard>);
NDOPS_OP(hammingdistance)
    .doc("The share of the elements in which x and y differ, of the vectors that reduce_dot compares.")
    .aliases({"SimpleHammingDistance"})
    .with(measure<share_unequal>)
    .not_differentiable()
    .sample("[3,2]=1,2,1,3,0,2 [3,2]=1,2,0,3,0,0 i=1 b=0,1");

NDOPS_OP(equals_with_eps)
    .doc(
        "How many elements differ by more than epsilon * max(1, |x|, |y|), as a float, of the vectors that reduce_dot "
        "compares: 0 means equal. NaN differs from everything. Of three float arguments, the last is epsilon.")
    .aliases({"EqualsWithEps"})
    .input("x")
    .input("y")
    .with(reduced_axes)
    .float_arg("epsilon", 1e-5)
    .adapter([](OpArgsHolder& call) {
      if (call.getNumTArgs() == 3) call.getTArgs()[0] = call.getTArgs()[2];
    })
    .in_float32()
    .not_differentiable()
    .composite([](const NDArray& x, const NDArray& y, IntSpan axes, bool keep_dims, double epsilon) {
      const Vectors v(x, y, axes, keep_dims, false);
      const NDArray gap = abs(v.x() - v.y());
      const NDArray is_near = is_finite(gap) && gap <= std::abs(epsilon) * maximum(maximum(abs(v.x()), abs(v.y())), 1);
      return v.result(v.sum((!(is_near || v.x() == v.y())).as_type(gap.dtype())));
    })
    .sample("[2,2]=1,2,3,4 [2,2]=1,2.125,5,4 t=0,0,0.1 i=1");

}  // namespace
}  // namespace ndops
