// Ops that group rows or count elements by an id.

#include "ndops/ops/elementwise.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ndops/ops/sorting.h"
#include "ops/built_in_ops.h"
#include "ops/selection.h"

namespace ndops {
namespace {

NDOPS_OP(sum_by_id)
    .doc("`count` rows, of which row s is the sum of the rows k of x with ids[k] = s. Floats accumulate in float64.")
    .input("x", kNumeric)
    .input("ids", kInteger)
    .int_arg("count")
    .within(0)
    .shapes([](const NDArray& x, const NDArray& ids, int64_t count) {
      require(ids.rank() == 1 && x.rank() > 0 && ids.size() == x.extent(0),
              "needs a vector with an id for each row of ", x.shape(), ", not ids of shape ", ids.shape());
      return ArraySpec{x.dtype(), join({{count}, x.shape().subspan(1)})};
    })
    .derivative([](const Backward& d, const NDArray& /*x*/, const NDArray& ids, int64_t count) {
      return take(d.grad, ids_below(ids, count, "ids"), 0);
    })
    .sample("[5,2] int32[5]:0..3 i=4")
    .sample("[2,16] int64[2]=1,1 i=2");

// ---- Segments

enum class Summary : std::uint8_t { kSum, kMean, kSqrtN, kProduct, kMax, kMin };

/// The slices x[k...] for each position k of the ids, as rows.
NDArray as_slices(const NDArray& x, const NDArray& ids) {
  require(ids.rank() <= x.rank() && IntSpan(x.shape().first(ids.rank())) == ids.shape(),
          "the ids must have the leading extents of the data ", x.shape(), ", not shape ", ids.shape());
  return reshaped(x, join({{ids.size()}, x.shape().subspan(ids.rank())}));
}

/// x as rows, and a vector with the id of each. Ids of any shape will do if there is one for each row.
struct Segmented {
  Segmented(const NDArray& x, const NDArray& given)
      : rows(x.rank() > 0 && given.size() == x.extent(0) ? x : as_slices(x, given)),
        ids(flattened(as_indices(given))) {}

  Dims result_shape(int64_t count) const { return join({{count}, rows.shape().subspan(1)}); }
  /// The number of rows in each segment, shaped to broadcast with a result.
  NDArray sizes(int64_t count) const {
    return reshaped(count_by_id(ids, count), join({{count}, Dims::filled(rows.rank() - 1, 1)}));
  }

  NDArray rows;
  NDArray ids;
};

/// The greatest finite value of a type, or its negative where there is one.
Scalar finite_limit(DataType dtype, bool is_lower) {
  if (is_unsigned(dtype)) return is_lower ? 0 : ~std::uint64_t{0} >> (64 - (8 * size_of(dtype)));
  const int sign = is_lower ? -1 : 1;
  if (is_integer(dtype)) return sign * static_cast<int64_t>(~std::uint64_t{0} >> (65 - (8 * size_of(dtype))));
  if (is_half(dtype)) return sign * (dtype == kFloat16 ? 0x1.ffcp15 : 0x1.fep127);
  return sign * (dtype == kFloat32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max());
}

NDArray averaged(const Segmented& segments, int64_t count, Summary summary) {
  const DataType dtype = segments.rows.dtype();
  const NDArray sizes = maximum(segments.sizes(count), 1);
  if (summary == Summary::kMean && is_integer(dtype)) {
    const DataType wide = dtype == kUInt64 ? kUInt64 : kInt64;
    return (sum_by_id(segments.rows.as_type(wide), segments.ids, count) / sizes.as_type(wide)).as_type(dtype);
  }
  const DataType real = promote(dtype, kFloat32);
  const NDArray divisors = summary == Summary::kMean ? sizes.as_type(real) : sqrt(sizes.as_type(real));
  return (sum_by_id(segments.rows.as_type(real), segments.ids, count) / divisors)
      .as_type(is_half(dtype) ? dtype : real);
}

NDArray summarised(const Segmented& segments, int64_t count, Summary summary, bool fills_with_limit) {
  if (summary == Summary::kSum) return sum_by_id(segments.rows, segments.ids, count);
  if (summary == Summary::kMean || summary == Summary::kSqrtN) return averaged(segments, count, summary);
  const DataType dtype = segments.rows.dtype();
  const auto fold = [&](Scalar start, PutMode mode) {
    const NDArray starts = constant_view(start, dtype, segments.result_shape(count));
    return put(starts, ids_below(segments.ids, count, "ids"), segments.rows, mode, 0);
  };
  if (summary == Summary::kProduct) return fold(1, PutMode::kMultiply);
  constexpr double kInfinity = std::numeric_limits<double>::infinity();  // saturates to an integer type's limit
  const bool is_max = summary == Summary::kMax;
  const NDArray extremes = is_max ? fold(-kInfinity, PutMode::kMax) : fold(kInfinity, PutMode::kMin);
  const NDArray filler = NDArray::scalar(fills_with_limit ? finite_limit(dtype, is_max) : 0, dtype);
  return where(segments.sizes(count) > 0, extremes, filler);
}

template <Summary kSummary>
void sorted_segments(OpBuilder& op) {
  op.input("x", kNumeric).input("ids", kNumeric).int_arg("num_segments").within(0).optional().reads_values();
  op.composite([](const NDArray& x, const NDArray& ids, std::optional<int64_t> count) {
    Segmented segments(x, ids);
    const NDArray in_order = segments.ids(Slice{0, -1}) <= segments.ids(Slice{1});
    segments.ids = checked(segments.ids, in_order, "the ids must be in ascending order");
    return summarised(segments, count ? *count : read_id_count(segments.ids, "ids"), kSummary, false);
  });
  op.sample("[4,2] int32[4]=0,0,2,2").sample("[3] int64[3]=0,1,1 i=3");
}

/// libnd4j's `_bp` has the gradient third, before a number of segments that is given as an array.
void gradient_comes_third(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (call.isForBP() || arrays.size() != 4 || !arrays[2].defined() || !arrays[3].defined()) return;
  if (is_floating(arrays[2].dtype()) && is_integer(arrays[3].dtype())) std::swap(arrays[2], arrays[3]);
}

template <Summary kSummary>
void unsorted_segments(OpBuilder& op) {
  op.input("x", kNumeric).input("ids", kNumeric).int_arg("num_segments").within(0).or_input();
  op.bp_adapter(gradient_comes_third);
  op.composite([](const NDArray& x, const NDArray& ids, int64_t count) {
    return summarised(Segmented(x, ids), count, kSummary, true);
  });
  op.sample("[4,2] int32[4]=1,0,2,1 i=3").sample("[2,2] int64[2,2]=1,0,0,1 int32[]=2");
}

NDOPS_OP(segment_sum)
    .doc(
        "Row s is the sum of the rows k of x with ids[k] = s, or 0 if there are none. The ids ascend from 0 or more. "
        "Without `num_segments`, the result ends with the last id.")
    .with(sorted_segments<Summary::kSum>);
NDOPS_OP(segment_mean)
    .doc("As segment_sum, with the mean of each segment, or 0 for an empty one. That of integers is truncated.")
    .with(sorted_segments<Summary::kMean>);
NDOPS_OP(segment_prod)
    .doc("As segment_sum, with the product of each segment, or 1 for an empty one.")
    .with(sorted_segments<Summary::kProduct>);
NDOPS_OP(segment_max)
    .doc("As segment_sum, with the maximum of each segment, or 0 for an empty one. Ties share the gradient evenly.")
    .with(sorted_segments<Summary::kMax>);
NDOPS_OP(segment_min)
    .doc("As segment_sum, with the minimum of each segment, or 0 for an empty one. Ties share the gradient evenly.")
    .with(sorted_segments<Summary::kMin>);

NDOPS_OP(unsorted_segment_sum)
    .doc(
        "Row s is the sum of the slices x[k...] with ids[k...] = s, or 0 if there are none. The ids have x's leading "
        "extents, and are at least 0 and below `num_segments`.")
    .with(unsorted_segments<Summary::kSum>);
NDOPS_OP(unsorted_segment_mean)
    .doc(
        "As unsorted_segment_sum, with the mean of each segment, or 0 for an empty one. That of integers is truncated.")
    .with(unsorted_segments<Summary::kMean>);
NDOPS_OP(unsorted_segment_sqrt_n)
    .doc("unsorted_segment_sum divided by the square root of each segment's size. Integers give float32.")
    .with(unsorted_segments<Summary::kSqrtN>);
NDOPS_OP(unsorted_segment_prod)
    .doc("As unsorted_segment_sum, with the product of each segment, or 1 for an empty one.")
    .with(unsorted_segments<Summary::kProduct>)
    .sample("[5]=0,2,3,0,0 int32[5]=0,0,1,1,1 i=2");
NDOPS_OP(unsorted_segment_max)
    .doc(
        "As unsorted_segment_sum, with the maximum of each segment. An empty one holds minus the type's greatest "
        "finite value, or 0 if it is unsigned. Ties share the gradient evenly.")
    .with(unsorted_segments<Summary::kMax>);
NDOPS_OP(unsorted_segment_min)
    .doc(
        "As unsorted_segment_sum, with the minimum of each segment. An empty one holds the type's greatest finite "
        "value. Ties share the gradient evenly.")
    .with(unsorted_segments<Summary::kMin>);

// ---- Splitting and merging

constexpr int64_t kMostPartitions = 1 << 16;

NDOPS_OP(dynamic_partition)
    .doc(
        "`num_partitions` arrays, of which number p stacks, in row-major order, the slices x[k...] with ids[k...] = p. "
        "The ids have x's leading extents.")
    .input("x")
    .input("ids", kNumeric)
    .int_arg("num_partitions")
    .within(1, kMostPartitions)
    .many_outputs()
    .reads_values()
    .composite([](const NDArray& x, const NDArray& given, int64_t count) {
      const NDArray rows = as_slices(x, given);
      const NDArray ids = flattened(as_int64_indices(given));
      const std::vector<int64_t> sizes = count_by_id(ids, count).to_vector<int64_t>();
      // One gather and one split, so that the gradient is one concat and one scatter however many parts there are.
      return split_v(take(rows, argsort(ids), 0), sizes, 0);
    })
    .sample("[4,2] int32[4]=2,0,2,0 i=3")
    .sample("[2,2] int64[2,2]=1,0,0,1 i=2");

NDOPS_OP(dynamic_stitch)
    .doc(
        "Takes n arrays of indices and then n of data, and gives the array whose row indices[m][k...] is "
        "data[m][k...]. It ends with the greatest index. The last of repeated indices wins, and a row without one is "
        "0. Beside others, empty indices may have empty data of any shape.")
    .inputs("arrays")
    .reads_values()
    .composite([](ArraySpan arrays) {
      require(arrays.size() % 2 == 0, "takes as many arrays of data as of indices, but got ", arrays.size(), " in all");
      Arrays indices;
      Arrays slices;
      const std::size_t count = arrays.size() / 2;
      const bool has_indices = std::ranges::any_of(arrays.first(count), [](const NDArray& x) { return x.size() > 0; });
      for (std::size_t k = 0; k < count; ++k) {
        require(is_integer(arrays[k].dtype()), "array ", k, " must hold integer indices, not ", arrays[k].dtype());
        if (has_indices && arrays[k].size() == 0 && arrays[count + k].size() == 0) continue;
        indices.push_back(flattened(as_int64_indices(arrays[k])));
        slices.push_back(as_slices(arrays[count + k], arrays[k]));
        const IntSpan expected = slices.front().shape().subspan(1);
        const IntSpan found = slices.back().shape().subspan(1);
        require(found == expected, "the slices of data ", k, " have shape ", found, " but those before have ",
                expected);
      }
      const NDArray ids = concat(indices);
      const NDArray rows = concat(slices);
      const Dims shape = join({{read_id_count(ids, "indices")}, rows.shape().subspan(1)});
      return put(constant_view(0, rows.dtype(), shape), ids, rows, PutMode::kReplace, 0);
    })
    .sample("int32[2]=3,0 int32[1,2]=1,3 [2,2] [1,2,2]");

}  // namespace

NDArray sum_by_id(const NDArray& x, const NDArray& ids, int64_t count) { return sum_by_id_op({x, ids}, {count}); }

NDArray count_by_id(const NDArray& ids, int64_t count) {
  const DataType counter = std::in_range<std::int32_t>(ids.size()) ? kInt32 : kInt64;
  return sum_by_id(constant_view(1, counter, ids.shape()), ids, count).as_type(kInt64);
}

NDArray ids_below(const NDArray& ids, int64_t count, std::string_view name) {
  return checked_elements(ids, ids >= 0 && ids < count, text(name, " must be at least 0 and below ", count));
}

int64_t read_id_count(const NDArray& ids, std::string_view name) {
  if (ids.size() == 0) return 0;
  const NDArray wide = as_int64_indices(ids);
  // The check that names the culprit takes several passes.
  const NDArray valid = reduce_min(wide).item<int64_t>() >= 0
                            ? wide
                            : checked_elements(ids, wide >= 0, text(name, " must be whole numbers of at least 0"));
  return checked_add(as_int64_indices(reduce_max(valid)).item<int64_t>(), 1);
}

}  // namespace ndops
