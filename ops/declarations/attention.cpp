#include <cmath>

#include "ndops/ops/layers.h"
#include "ndops/ops/math.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

NDArray transposed(const NDArray& x) { return move_axis(x, -1, -2); }

double usual_scale(int64_t features) { return 1 / std::sqrt(static_cast<double>(std::max<int64_t>(features, 1))); }

// ---- libnd4j's attention, on [batch, heads if any, features, steps]

/// The weighted values, and the weights as [..., keys, queries].
Arrays attend(const NDArray& queries, const NDArray& keys, const NDArray& values, const NDArray& mask, bool scaled) {
  const int rank = queries.rank();
  const auto batch = [](const NDArray& x) { return IntSpan(x.shape().first(x.rank() - 2)); };
  const bool fit = (rank == 3 || rank == 4) && keys.rank() == rank && values.rank() == rank &&
                   batch(queries) == batch(keys) && batch(keys) == batch(values) &&
                   queries.extent(-2) == keys.extent(-2) && keys.extent(-1) == values.extent(-1);
  require(fit, "the queries ", queries.shape(), ", keys ", keys.shape(), " and values ", values.shape(),
          " must be [batch, heads if any, features, steps], with as many key features as query features and a value "
          "for each key");
  // The keys come last, where softmax is fastest.
  NDArray scores = matmul(transposed(scaled ? queries * usual_scale(keys.extent(-2)) : queries), keys);
  if (mask.defined()) {
    constexpr double kPenalty = 1e9;
    const Dims needed{keys.extent(0), keys.extent(-1)};
    require(mask.rank() >= 2 && IntSpan(mask.shape().first(2)) == needed && mask.size() == element_count(needed),
            "the mask must be [batch, keys], which is ", IntSpan(needed), ", not ", mask.shape());
    const NDArray kept = reshaped(stop_gradient(mask), join({{needed[0]}, Dims::filled(rank - 2, 1), {needed[1]}}));
    scores = scores + ((kept.as_type(scores.dtype()) - 1) * kPenalty);
  }
  const NDArray weights = transposed(softmax(scores));
  return {matmul(values, weights), weights};
}

/// libnd4j's `_bp` takes one gradient, before the mask. Only a mask has rank 2.
template <std::size_t kRequiredInputs>
void gradient_before_mask(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (call.isForBP()) return;
  const bool ends_with_mask =
      arrays.size() == kRequiredInputs + 2 && (!arrays.back().defined() || arrays.back().rank() == 2);
  if (ends_with_mask) std::swap(arrays[kRequiredInputs], arrays.back());
  if ((ends_with_mask || arrays.size() == kRequiredInputs + 1) && call.getNumIArgs() > 1) call.getIArgs()[1] = 0;
}

void mask_and_flags(OpBuilder& op) {
  op.optional_input("mask").without_gradient();
  op.bool_arg("scaled", true).in_list(ArgList::kI).bool_arg("with_weights").in_list(ArgList::kI);
  op.many_outputs().in_float32();
}

NDOPS_OP(dot_product_attention)
    .doc(
        "values @ softmax(keys^T @ queries) on [batch, heads if any, features, steps], with the softmax over the keys. "
        "If `scaled`, the scores are divided by sqrt(features). The mask is [batch, keys], 1 to keep a key and 0 to "
        "drop it: (mask - 1) * 1e9 is added to the scores, and its gradient is 0. with_weights adds a second result, "
        "the softmax, as [batch, heads if any, keys, queries].")
    .input("queries", kFloating)
    .input("keys", kFloating)
    .input("values", kFloating)
    .with(mask_and_flags)
    .bp_adapter(gradient_before_mask<3>)
    .composite([](const NDArray& queries, const NDArray& keys, const NDArray& values, const NDArray& mask, bool scaled,
                  bool with_weights) {
      const Arrays results = attend(queries, keys, values, mask, scaled);
      return with_weights ? results : Arrays{results[0]};
    })
    .sample("[2,3,2] [2,3,4] [2,2,4] int32[2,4]=1,1,0,1,0,1,1,0 i=1,1")
    .sample("[1,2,2,3] [1,2,2,2] [1,2,3,2] i=0,0");

/// [batch, features, steps] by [heads, size, features] to [batch, heads, size, steps], as one product.
NDArray project_heads(const NDArray& x, const NDArray& weights, const char* name) {
  require(x.rank() == 3 && weights.rank() == 3 && x.extent(1) == weights.extent(2), "the ", name,
          " must be [batch, features, steps] and their weights [heads, size, features], not ", x.shape(), " and ",
          weights.shape());
  const NDArray projected = matmul(transposed(x), transposed(flatten_2d(weights, 2)));
  return move_axis(reshaped(projected, {x.extent(0), x.extent(2), weights.extent(0), weights.extent(1)}), 1, -1);
}

Arrays multi_head_body(const NDArray& queries, const NDArray& keys, const NDArray& values, const NDArray& query_weights,
                       const NDArray& key_weights, const NDArray& value_weights, const NDArray& output_weights,
                       const NDArray& mask, bool scaled, bool with_weights) {
  const NDArray query_heads = project_heads(queries, query_weights, "queries");
  const NDArray key_heads = project_heads(keys, key_weights, "keys");
  const Arrays heads = attend(query_heads, key_heads, project_heads(values, value_weights, "values"), mask, scaled);
  const int64_t joined = element_count(value_weights.shape().first(2));
  require(output_weights.rank() == 2 && output_weights.extent(0) == joined, "the heads give ", joined,
          " features, so the output weights must be [", joined, ", outputs], not ", output_weights.shape());
  const NDArray rows = reshaped(move_axis(heads[0], -1, 1), {queries.extent(0), queries.extent(2), joined});
  const NDArray result = transposed(matmul(rows, output_weights));
  return with_weights ? Arrays{result, heads[1]} : Arrays{result};
}

NDOPS_OP(multi_head_dot_product_attention)
    .doc(
        "Projects queries, keys and values of [batch, features, steps] by weights of [heads, size, features], applies "
        "dot_product_attention to each head, and maps the heads' results, side by side, through output_weights of "
        "[heads * size, outputs] to [batch, outputs, queries]. The mask and the flags are those of "
        "dot_product_attention.")
    .input("queries", kFloating)
    .input("keys", kFloating)
    .input("values", kFloating)
    .input("query_weights", kFloating)
    .input("key_weights", kFloating)
    .input("value_weights", kFloating)
    .input("output_weights", kFloating)
    .with(mask_and_flags)
    .bp_adapter(gradient_before_mask<7>)
    .composite(&multi_head_body)
    .sample("[1,2,2] [1,2,3] [1,1,3] [2,2,2]:-1..1 [2,2,2]:-1..1 [2,1,1] [2,3] bool[1,3]=1,0,1 i=1,1")
    .sample("[2,1,1] [2,2,2] [2,2,2] [1,2,1]:-1..1 [1,2,2]:-1..1 [1,2,2] [2,1] i=0,0");

// ---- Attention on [..., heads, steps, features]

/// a @ b, where each of b's heads may serve several of a's. Those are stacked, so that b isn't repeated.
NDArray grouped_product(const NDArray& a, const NDArray& b) {
  if (a.rank() < 3 || b.rank() < 3 || a.extent(-3) == 1 || a.extent(-3) == b.extent(-3)) return matmul(a, b);
  const int64_t heads = a.extent(-3);
  const int64_t groups = b.extent(-3);
  require(groups > 0 && heads % groups == 0, heads, " query heads can't be shared evenly among ", groups,
          " key or value heads");
  const int64_t rows = checked_multiply(heads / groups, a.extent(-2));
  const NDArray product = matmul(reshaped(a, join({a.shape().first(a.rank() - 3), {groups, rows, a.extent(-1)}})), b);
  return reshaped(product, join({product.shape().first(product.rank() - 3), {heads, a.extent(-2), b.extent(-1)}}));
}

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// What the mask and causality add to the scores. It has rank 2 or more, and is no larger than they need.
NDArray bias_for(const NDArray& scores, const NDArray& mask, bool is_causal) {
  NDArray bias = constant_view(0, scores.dtype(), {1, 1});
  if (mask.defined()) {
    require(mask.dtype() == kBool || is_floating(mask.dtype()), "the mask must be bool or floating, not ",
            mask.dtype());
    require(scores.shape() == broadcast_shapes(scores.shape(), mask.shape()), "the mask ", mask.shape(),
            " doesn't broadcast to the scores ", scores.shape());
    bias = mask.dtype() == kBool ? where(mask, bias, kMasked) : bias + mask.as_type(scores.dtype());
  }
  if (is_causal) bias = where(expand_dims(iota(scores.extent(-2)), 1) >= iota(scores.extent(-1)), bias, kMasked);
  return bias;
}

NDArray attention_body(const NDArray& query, const NDArray& key, const NDArray& value, const NDArray& mask,
                       bool is_causal, std::optional<double> scale) {
  const bool fit = std::min({query.rank(), key.rank(), value.rank()}) >= 2 && query.extent(-1) == key.extent(-1) &&
                   key.extent(-2) == value.extent(-2);
  require(fit, "the query ", query.shape(), ", key ", key.shape(), " and value ", value.shape(),
          " must be [..., steps, features], with as many key features as query features and a value for each key");
  const DataType dtype = promote(promote(query.dtype(), key.dtype()), value.dtype());
  const NDArray scaled = query.as_type(promote(dtype, kFloat32)) * scale.value_or(usual_scale(key.extent(-1)));
  const NDArray scores = grouped_product(scaled, transposed(key));
  const auto weighted = [&](const NDArray& logits) { return grouped_product(softmax(logits), value); };
  if (!mask.defined()) return weighted(is_causal ? scores + bias_for(scores, mask, true) : scores).as_type(dtype);
  // A row of nothing but -inf has no softmax. It is unmasked and its result dropped, so no gradient meets a NaN.
  const NDArray bias = bias_for(scores, mask, is_causal);
  const NDArray sees_nothing = reduce(bias, ReduceMode::kMax, {bias.rank() - 1}, true) == kMasked;
  return where(sees_nothing, 0, weighted(scores + where(sees_nothing, 0, bias))).as_type(dtype);
}

NDOPS_OP(scaled_dot_product_attention)
    .doc(
        "softmax(scale * query @ key^T + mask) @ value on [..., heads, steps, features], as in PyTorch. Leading axes "
        "broadcast, and keys and values may have fewer heads, each of which serves consecutive query heads. The mask "
        "broadcasts to [..., heads, queries, keys], and is either bool, true where a query may attend, or floats to "
        "add. is_causal also limits query i to keys 0 to i. A query that may attend to nothing gives 0. The scale is "
        "1 / sqrt(features) by default.")
    .input("query", kFloating)
    .input("key", kFloating)
    .input("value", kFloating)
    .optional_input("mask")
    .bool_arg("is_causal")
    .float_arg("scale")
    .optional()
    .composite(&attention_body)
    .sample("[1,4,2,3] [1,2,3,3] [1,2,3,2] b=1")
    .sample("[2,3,2] [2,2,2] [2,2,3] bool[3,2]=1,1,0,0,0,1 t=0.5")
    .sample("[3,2] [4,2] [4,2] float32[3,4] b=1")
    .sample("[2,2,3] [4,3] [4,1]");

/// The position of each step in float64, shaped to broadcast against x.
NDArray positions_for(const NDArray& x, const NDArray& positions, int axis) {
  Dims shape = Dims::filled(x.rank(), 1);
  shape[axis] = x.extent(axis);
  if (!positions.defined()) return reshaped(iota(shape[axis]).as_type(kFloat64), shape);
  if (positions.rank() == 2 && axis > 0 && positions.extent(0) == x.extent(0)) shape[0] = x.extent(0);
  const bool fit =
      positions.shape() == IntSpan{shape[axis]} || (axis > 0 && positions.shape() == IntSpan{shape[0], shape[axis]});
  require(fit, "the positions must be [steps] or [batch, steps] for x ", x.shape(), " with its steps along axis ", axis,
          ", not ", positions.shape());
  return reshaped(positions.as_type(kFloat64), shape);
}

NDArray rotary_body(const NDArray& input, const NDArray& positions, const NDArray& offset, RotaryPairs pairs,
                    int64_t asked, int64_t sequence_axis, double base) {
  const int last = input.rank() - 1;
  const int axis = normalize_axis(sequence_axis, input.rank());
  require(axis != last, "the last axis of ", input.shape(), " holds the features, so it can't be the sequence axis");
  const int64_t features = input.extent(last);
  const int64_t rotated = asked == 0 ? features : asked;
  require(rotated % 2 == 0 && rotated <= features, "the rotated features must be even in number and at most ", features,
          ", not ", rotated);
  require(base > 0, "the base must be positive, not ", base);

  // In float32 the angles of late positions would be off by a visible part of a turn.
  const int64_t half = rotated / 2;
  const NDArray frequencies = pow(base, iota(half).as_type(kFloat64) / -half);
  const NDArray angles = (positions_for(input, positions, axis) + operand_as(offset, kFloat64)) * frequencies;
  const bool is_split = pairs == RotaryPairs::kHalfSplit;
  const int pair_axis = is_split ? last : last + 1;
  const DataType dtype = promote(input.dtype(), kFloat32);
  const NDArray cosines = expand_dims(cos(angles).as_type(dtype), pair_axis);
  const NDArray sines = expand_dims(sin(angles).as_type(dtype), pair_axis);

  const NDArray front = narrow(input, last, 0, rotated);
  const NDArray x =
      reshaped(front.as_type(dtype), join({input.shape().first(last), is_split ? Dims{2, half} : Dims{half, 2}}));
  const NDArray a = narrow(x, pair_axis, 0, 1);
  const NDArray b = narrow(x, pair_axis, 1, 1);
  const NDArray turned = concat({(a * cosines) - (b * sines), (a * sines) + (b * cosines)}, pair_axis);
  const NDArray result = reshaped(turned, front.shape()).as_type(input.dtype());
  return rotated == features ? result : concat({result, narrow(input, last, rotated, features - rotated)}, last);
}

NDOPS_OP(rotary_embedding)
    .doc(
        "Rotary position embedding. Of the first `rotated` features along the last axis (0 means all), pair k turns by "
        "the angle (position + offset) / base^(2k / rotated), so that (a, b) becomes (a cos - b sin, a sin + b cos). "
        "Pair k is features k and k + rotated / 2 if half_split, and 2k and 2k + 1 if interleaved. The positions are "
        "[steps] or [batch, steps], and by default 0, 1, 2, ... along sequence_axis.")
    .input("x", kFloating)
    .optional_input("positions", kNumeric)
    .int_operand("offset", 0)
    .choice_arg("pairs", {"half_split", "interleaved"})
    .int_arg("rotated", 0)
    .within(0)
    .int_arg("sequence_axis", -2)
    .float_arg("base", 10000)
    .composite(&rotary_body)
    .sample("[2,3,4] i=5")
    .sample("[2,3,1,5] int32[2,3]:0..9 i=0,1,4,1 t=100")
    .sample("[3,4] [3] i=1,0,2");

}  // namespace

NDArray scaled_dot_product_attention(const NDArray& query, const NDArray& key, const NDArray& value,
                                     const AttentionOptions& options) {
  return scaled_dot_product_attention_op({query, key, value, options.mask},
                                         {options.is_causal, options.scale ? ArgValue(*options.scale) : ArgValue()});
}

NDArray rotary_embedding(const NDArray& x, const RotaryOptions& options) {
  return rotary_embedding_op({x, options.positions, NDArray::scalar(options.offset)},
                             {options.pairs, options.rotated, options.sequence_axis, options.base});
}

}  // namespace ndops
