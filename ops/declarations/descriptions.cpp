// Ops that describe arrays: their shapes, the arithmetic of shapes, and a hash code.

#include "ndops/ops/math.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/reducing.h"
#include "ops/selection.h"

namespace ndops {
namespace {

NDArray vector_of(IntSpan values) { return NDArray::vector<int64_t>({values.begin(), values.end()}); }

NDOPS_OP(rank)
    .doc("The number of axes of x, in int32.")
    .input("x")
    .not_differentiable()
    .composite([](const NDArray& x) { return NDArray::scalar(x.rank(), kInt32); })
    .sample("[2,3]");

NDOPS_OP(shapes_of)
    .doc("The extents of each array, in int64.")
    .aliases({"shape_n"})
    .inputs("arrays")
    .many_outputs()
    .not_differentiable()
    .composite([](ArraySpan arrays) {
      Arrays shapes;
      for (const NDArray& array : arrays) shapes.push_back(shape_of(array));
      return shapes;
    })
    .sample("[2,3] []");

// The next two take shapes as inputs, not as arguments, so that a graph can compute them from shape_of.

int rank_in(const NDArray& shape) {
  require(shape.rank() == 1 && shape.size() <= kMaxRank, "a shape must be a vector of at most ", kMaxRank,
          " extents, not an array of shape ", shape.shape());
  return static_cast<int>(shape.size());
}

NDOPS_OP(evaluate_reduction_shape)
    .doc(
        "The int64 shape that is left of `shape` after reducing the axes, or all. `old_format` makes a result of lower "
        "rank a matrix: a row if axis 0 was reduced, and else a column.")
    .input("shape", kInteger)
    .with(reduced_axes)
    .bool_arg("old_format")
    .not_differentiable()
    .composite([](const NDArray& shape, IntSpan asked, bool keep_dims, bool old_format) {
      const int rank = rank_in(shape);
      const Dims axes = chosen_axes(rank, asked);
      const int64_t unit = rank;  // where a 1 is appended to the extents
      Dims sources;
      for (int axis = 0; axis < rank; ++axis) {
        const bool is_reduced = std::binary_search(axes.begin(), axes.end(), axis);
        if (!is_reduced || keep_dims) sources.push_back(is_reduced ? unit : axis);
      }
      while (old_format && sources.size() < 2) sources.insert_at(sources.empty() || axes[0] == 0 ? 0 : 1, unit);
      return take(concat({shape.as_type(kInt64), NDArray::scalar(1, kInt64)}), vector_of(sources), 0);
    })
    .sample("int32[3]=5,3,4 int32[1]=1")
    .sample("int64[2]=5,3 int32[1]=0 b=0,1")
    .sample("int64[2]=5,3 int32[1]=-1 b=1");

NDOPS_OP(broadcast_dynamic_shape)
    .doc("The shape that arrays of the two shapes broadcast to.")
    .input("x_shape", kInteger)
    .input("y_shape", kInteger)
    .not_differentiable()
    .composite([](const NDArray& x_shape, const NDArray& y_shape) {
      const int rank = std::max(rank_in(x_shape), rank_in(y_shape));
      const auto extended = [&](const NDArray& shape) {
        return concat({constant_view(1, kInt64, {rank - shape.size()}), shape.as_type(kInt64)});
      };
      const NDArray x = extended(x_shape);
      const NDArray y = extended(y_shape);
      const NDArray fits = (x == y || x == 1 || y == 1) && minimum(x, y) >= 0;
      return checked(where(x == 1, y, x), fits, "the extents of the two shapes must be equal or 1, and not negative")
          .as_type(promote(x_shape.dtype(), y_shape.dtype()));
    })
    .sample("int32[3]=2,1,4 int32[2]=3,1");

NDOPS_OP(broadcastgradientargs)
    .doc(
        "For two shapes that broadcast, the axes of the result over which each operand's gradient is summed: those "
        "where it has an extent of 1 or none. Equal shapes give no axes. The type is that of the first shape's array.")
    .aliases({"BroadcastGradientArgs"})
    .with([](OpBuilder& op) {
      for (const char* name : {"x_shape", "y_shape"}) op.ints_arg(name).within(0).in_list(ArgList::kNone).or_input();
    })
    .dtype_arg("dtype", kInt64)
    .outputs({"x_axes", "y_axes"})
    .adapter([](OpArgsHolder& call) {
      const Arrays& shapes = call.getInArrs();
      if (!shapes.empty() && shapes[0].defined()) call.getDArgs().push_back(shapes[0].dtype());
    })
    .composite([](IntSpan x, IntSpan y, DataType dtype) {
      const int64_t rank = std::ssize(broadcast_shapes(x, y));
      Arrays results;
      for (const IntSpan shape : {x, y}) {
        const int64_t missing = rank - std::ssize(shape);
        Dims axes;
        for (int64_t axis = 0; axis < rank && x != y; ++axis) {
          if (axis < missing || shape[axis - missing] == 1) axes.push_back(axis);
        }
        results.push_back(vector_of(axes).as_type(dtype));
      }
      return results;
    })
    .sample("int32[3]=2,1,4 int32[2]=3,1");

constexpr int64_t kHashedRun = 32;

/// For each run of up to 32 words, starting `stride` apart, the value of h = 31 h + word from h = 1.
NDArray hashed_runs(const NDArray& words, int64_t runs, int64_t stride) {
  Dims powers = {1};
  while (std::ssize(powers) <= kHashedRun)
    powers.push_back(static_cast<int64_t>(31U * static_cast<uint64_t>(powers.back())));
  const auto power = [&](const NDArray& exponents) { return take(vector_of(powers), exponents, 0); };
  const NDArray starts = reshaped(iota(runs) * stride, {runs, 1});
  const NDArray lengths = minimum(maximum(words.size() - starts, 0), kHashedRun);
  const NDArray offsets = iota(kHashedRun);
  const NDArray terms =
      take(words, minimum(starts + offsets, words.size() - 1), 0) * power(maximum(lengths - 1 - offsets, 0));
  return reduce_sum(where(offsets < lengths, terms, 0), {1}) + reshaped(power(lengths), {runs});
}

NDArray as_words(const NDArray& x) {
  if (size_of(x.dtype()) == 8) return bitcast(x, kInt64);
  return (is_floating(x.dtype()) ? bitcast(x.as_type(kFloat32), kInt32) : x).as_type(kInt64);
}

NDOPS_OP(hashcode)
    .doc(
        "An int64 hash of the elements in row-major order, from a tree of polynomials in 31 over runs of 32. By "
        "default it is libnd4j's number, which beyond 32 elements depends on only some of them. With `complete`, all "
        "count.")
    .input("x")
    .bool_arg("complete")
    .not_differentiable()
    .composite([](const NDArray& x, bool complete) {
      if (x.size() == 0) return NDArray::scalar(1, kInt64);
      NDArray words = reshaped(as_words(x), {x.size()});
      // libnd4j spaces its runs by their number, passes each level through x's type, and stops below the root.
      while (true) {
        const int64_t runs = ((words.size() - 1) / kHashedRun) + 1;
        words = hashed_runs(words, runs, complete ? kHashedRun : runs);
        if (runs <= (complete ? 1 : kHashedRun)) return words[0];
        if (!complete) words = as_words(words.as_type(x.dtype()));
      }
    })
    .sample("float32[2,3]")
    .sample("int32[40]:0..100 b=1");

}  // namespace
}  // namespace ndops
