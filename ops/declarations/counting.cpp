// Ops that count values, or lay them out by what they say.

#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/selection.h"

namespace ndops {
namespace {

/// The number of each id's occurrences, or the sum of their weights.
NDArray tally(const NDArray& ids, const NDArray& weights, int64_t count, DataType dtype) {
  if (!weights.defined()) return count_by_id(flattened(ids), count).as_type(dtype);
  require(weights.size() == 1 || weights.shape() == ids.shape(), "the weights must be one number or have the shape ",
          ids.shape(), ", not ", weights.shape());
  const NDArray terms = broadcast(flattened(weights), {ids.size()}).as_type(dtype == kBool ? kInt64 : dtype);
  return sum_by_id(terms, flattened(ids), count).as_type(dtype);
}

/// libnd4j also takes (values, min_length, max_length), an empty array for no weights, and an empty max_length for
/// the same as min_length. Its result has the type of the second array, or else the one in i[2].
void bincount_forms(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (arrays.size() == 1 && call.getNumIArgs() > 2) call.getDArgs() = {data_type_from_code(call.getIArgs()[2])};
  if (arrays.size() < 2 || !arrays[1].defined()) return;
  if (arrays.size() == 3) {
    call.getDArgs() = {arrays[1].dtype()};
    arrays.insert_at(1, NDArray());
  }
  if (arrays.size() == 4 && arrays[3].defined() && arrays[3].size() == 0) arrays[3] = arrays[2];
}

NDOPS_OP(bincount)
    .doc(
        "How often each of 0, 1, ... occurs among the values, or the sum of their weights (one for each value, or for "
        "all). The result ends with the greatest value, but has at least min_length and at most max_length elements; "
        "values beyond it are left out. Its type is `dtype`, or that of the weights, or int32.")
    .input("values", kInteger)
    .optional_input("weights")
    .int_arg("min_length", 0)
    .or_input()
    .int_arg("max_length")
    .within(0)
    .optional()
    .or_input()
    .dtype_arg("dtype")
    .optional()
    .adapter(bincount_forms)
    .reads_values()
    .composite([](const NDArray& values, const NDArray& weights, int64_t min_length, std::optional<int64_t> max_length,
                  std::optional<DataType> asked) {
      const bool is_fixed = max_length && min_length >= *max_length;
      const int64_t needed = is_fixed ? *max_length : std::max(min_length, read_id_count(values, "the values"));
      const DataType dtype = asked.value_or(weights.defined() ? weights.dtype() : kInt32);
      const NDArray given = weights.defined() && weights.size() > 0 ? weights : NDArray();
      if (!max_length) return tally(values, given, needed, dtype);
      // One more bin takes the values that are left out.
      const int64_t length = std::min(needed, *max_length);
      const NDArray valid = checked_elements(values, values >= 0, "the values must be at least 0");
      const NDArray bins = tally(minimum(as_int64_indices(valid), length), given, checked_add(length, 1), dtype);
      return narrow(bins, 0, 0, length);
    })
    .sample("int32[2,3]:0..4")
    .sample("int64[5]:0..6 [5] i=4,4");

NDOPS_OP(confusion_matrix)
    .doc(
        "The square matrix whose element [l, p] counts the positions with label l and prediction p, or sums their "
        "weights, which are first converted to `dtype`. Without `num_classes` it ends with the greatest class.")
    .input("labels", kNumeric)
    .input("predictions", kNumeric)
    .optional_input("weights", kNumeric)
    .int_arg("num_classes")
    .within(0)
    .optional()
    .dtype_arg("dtype", kInt64)
    .reads_values()
    .composite([](const NDArray& labels, const NDArray& predictions, const NDArray& weights,
                  std::optional<int64_t> given, DataType dtype) {
      require(labels.shape() == predictions.shape(), "the labels have shape ", labels.shape(),
              " but the predictions have ", predictions.shape());
      const int64_t classes =
          given ? *given : std::max(read_id_count(labels, "the labels"), read_id_count(predictions, "the predictions"));
      const int64_t cells = checked_multiply(classes, classes);
      const NDArray rows = ids_below(as_int64_indices(labels), classes, "the labels");
      const NDArray columns = ids_below(as_int64_indices(predictions), classes, "the predictions");
      return reshaped(tally((rows * classes) + columns, weights, cells, dtype), {classes, classes});
    })
    .sample("int32[5]:0..3 int32[5]:0..3")
    .sample("int64[4]:0..3 int64[4]:0..3 [4] i=3 d=real");

/// Counts in equal bins, of which the first and last take what lies beyond. The bounds are float64.
NDArray count_in_bins(const NDArray& x, const NDArray& low, const NDArray& high, int64_t bins) {
  // Halving is exact, and keeps the differences finite.
  const NDArray width = ((high * 0.5) - (low * 0.5)) / static_cast<double>(bins);
  const NDArray places = ((flattened(x).as_type(kFloat64) * 0.5) - (low * 0.5)) / width;
  // The cast saturates, and gives the first bin for the 0 / 0 of an empty range.
  return count_by_id(minimum(maximum(places.as_type(kInt64), 0), bins - 1), bins);
}

NDOPS_OP(histogram)
    .doc(
        "The int64 counts of x's elements, which must be finite, in equal bins from its least to its greatest. A bin "
        "includes its lower edge, and the last also its upper. If all elements are equal, the first has them.")
    .input("x", kNumeric)
    .int_arg("num_bins")
    .within(1)
    .not_differentiable()
    .composite([](const NDArray& x, int64_t bins) {
      if (x.size() == 0) return constant_view(0, kInt64, {bins});
      const NDArray range = stack({reduce_min(x), reduce_max(x)}).as_type(kFloat64);
      const NDArray finite = checked_elements(range, is_finite(range), "elements must be finite");
      return count_in_bins(x, finite(0), finite(1), bins);
    })
    .sample("[3,4] i=3");

NDOPS_OP(histogram_fixed_width)
    .doc(
        "The int64 counts of x's elements in equal bins from range[0] to range[1]. A bin includes its lower edge. The "
        "first and the last also take what lies beyond the range, and NaN is an error.")
    .input("x", kNumeric)
    .input("range", kNumeric)
    .int_arg("num_bins", 100)
    .within(1)
    .or_input()
    .not_differentiable()
    .composite([](const NDArray& x, const NDArray& given, int64_t bins) {
      require(given.size() == 2, "the range must have two elements, not shape ", given.shape());
      const NDArray range = flattened(given).as_type(kFloat64);
      const NDArray valid =
          checked(range, is_finite(range) && range(0) < range(1), "the range must be finite and rise");
      const NDArray counts = count_in_bins(x, valid(0), valid(1), bins);
      return checked(counts, equals(x, x), "NaN belongs in no bin");
    })
    .sample("[3,4] int32[2]=-1,2 i=4")
    .sample("[5] int32[2]=0,1 int32[]=3");

NDOPS_OP(invert_permutation)
    .doc("The vector y, of x's type and shape, with y[x[k]] = k. x holds each of 0, ..., n - 1 once.")
    .aliases({"InvertPermutation"})
    .input("x", kNumeric)
    .not_differentiable()
    .composite([](const NDArray& x) {
      const int64_t size = x.size();
      require(x.rank() == 0 || std::ranges::count(x.shape(), size) > 0, "takes a vector, not shape ", x.shape());
      const NDArray places = ids_below(flattened(as_int64_indices(x)), size, "the elements");
      const NDArray inverse = put(constant_view(-1, kInt64, {size}), places, iota(size), PutMode::kReplace, 0);
      return reshaped(checked(inverse, inverse >= 0, "no element may be repeated"), x.shape()).as_type(x.dtype());
    })
    .sample("int32[4]=2,0,3,1")
    .sample("float32[1,3]=1,2,0");

NDOPS_OP(sequence_mask)
    .doc(
        "A new last axis that is true, or 1, at the first lengths[...] positions. Its extent is the greatest length or "
        "max_length, whichever is more; with `truncates` it is max_length, and so doesn't depend on the data.")
    .input("lengths", kInteger)
    .int_arg("max_length", 0)
    .or_input()
    .dtype_arg("dtype", kBool)
    .bool_arg("truncates")
    .adapter([](OpArgsHolder& call) {
      // libnd4j also takes the type as the integer after the length, wherever that is given.
      const int position = call.getNumInArrs() > 1 && call.getInArrs()[1].defined() ? 0 : 1;
      if (call.getNumIArgs() > position) call.getDArgs() = {data_type_from_code(call.getIArgs()[position])};
    })
    .reads_values()
    .not_differentiable()
    .composite([](const NDArray& given, int64_t max_length, DataType dtype, bool truncates) {
      const NDArray lengths = as_int64_indices(given);
      int64_t extent = std::max<int64_t>(max_length, 0);
      if (!truncates && lengths.size() > 0) extent = std::max(extent, reduce_max(lengths).item<int64_t>());
      if (lengths.size() == 0) return constant_view(0, dtype, join({lengths.shape(), {extent}}));
      return (iota(extent) < expand_dims(lengths, -1)).as_type(dtype);
    })
    .sample("int32[2,2]:0..4")
    .sample("int64[3]=1,4,2 int32[]=3 d=real b=1");

}  // namespace
}  // namespace ndops
