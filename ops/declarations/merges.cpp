// Ops that combine any number of arrays of one shape, element by element.

#include "ndops/ops/elementwise.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

Arrays in_common_type(ArraySpan arrays) {
  DataType common = kBool;
  for (const NDArray& array : arrays) {
    require(array.shape() == arrays[0].shape(), "shapes ", arrays[0].shape(), " and ", array.shape(), " differ");
    common = promote(common, array.dtype());
  }
  Arrays result;
  for (const NDArray& array : arrays) result.push_back(array.as_type(common));
  return result;
}

NDArray folded(ArraySpan arrays, NDArray (*combine)(const Operand&, const Operand&)) {
  NDArray result = arrays[0];
  for (const NDArray& array : arrays.subspan(1)) result = combine(result, array);
  return result;
}

NDArray first_maximum(ArraySpan given, DataType dtype) {
  const Arrays arrays = in_common_type(given);
  const NDArray best = folded(arrays, maximum);
  NDArray position = constant_view(std::ssize(arrays) - 1, dtype, best.shape());
  for (int64_t k = std::ssize(arrays) - 1; k-- > 0;) {
    position = where(arrays[k] == best || not_equals(arrays[k], arrays[k]), k, position);
  }
  return position;
}

void merging(OpBuilder& op) { op.inputs("arrays", kNumeric).sample("[2,3] [2,3] [2,3]").sample("[4]"); }

NDOPS_OP(mergeadd)
    .doc("The sum of arrays of one shape.")
    .aliases({"accumulate_n", "accumulaten", "add_n", "addn", "mergesum"})
    .with(merging)
    .in_float32()
    .composite([](ArraySpan arrays) { return folded(in_common_type(arrays), add); });

NDOPS_OP(mergeavg)
    .doc("The mean of arrays of one shape; float32 for integers.")
    .with(merging)
    .in_float32()
    .composite([](ArraySpan given) {
      Arrays arrays = in_common_type(given);
      for (NDArray& array : arrays) array = as_floating(array);
      return folded(arrays, add) / static_cast<double>(arrays.size());
    });

NDOPS_OP(mergemax)
    .doc("The maximum of arrays of one shape. NaN wins, and of tied arrays the first gets the gradient.")
    .aliases({"MergeMax"})
    .with(merging)
    .composite([](ArraySpan arrays) { return folded(in_common_type(arrays), maximum); })
    .derivative([](const Backward& d, ArraySpan arrays) {
      const NDArray winner = first_maximum(arrays, kInt32);
      Arrays gradients;
      for (int64_t k = 0; k < std::ssize(arrays); ++k) gradients.push_back(where(winner == k, d.grad, 0));
      return gradients;
    });

NDOPS_OP(mergemaxindex)
    .doc("For each element, the number of the first array that holds the maximum. NaN wins.")
    .aliases({"MergeMaxIndex"})
    .with(merging)
    .dtype_arg("dtype", kInt32)
    .in_list(ArgList::kI)
    .not_differentiable()
    .composite([](ArraySpan arrays, DataType dtype) {
      require(dtype == kInt32 || dtype == kInt64, "positions are int32 or int64, not ", dtype);
      return first_maximum(arrays, dtype);
    })
    .sample("[3] [3] i=10");

}  // namespace
}  // namespace ndops
