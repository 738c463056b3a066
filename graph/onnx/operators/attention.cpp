#include <cmath>

#include "graph/onnx/operator.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/layers.h"
#include "ndops/ops/shapes.h"
#include "ops/primitives.h"

namespace ndops::onnx {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// An input as [batch, heads, steps, features]. If it has rank 3, the attribute says how many heads share its last
/// axis.
NDArray split_heads(const Node& node, const NDArray& x, std::string_view attribute) {
  if (x.rank() == 4) return x;
  require(x.rank() == 3, "the inputs must be [batch, heads, steps, features] or [batch, steps, heads * features], not ",
          x.shape());
  const int64_t heads = node.integer(attribute);
  require(heads > 0 && x.extent(2) % heads == 0, "'", attribute, "' is ", heads,
          ", which doesn't divide the last axis of ", x.shape());
  return move_axis(reshaped(x, {x.extent(0), x.extent(1), heads, x.extent(2) / heads}), 2, 1);
}

/// Undoes split_heads, for a result of that input's rank and type.
NDArray join_heads(const NDArray& y, const NDArray& input) {
  NDArray typed = y.as_type(input.dtype());
  if (input.rank() == 4) return typed;
  return reshaped(move_axis(typed, 1, 2), {y.extent(0), y.extent(2), y.extent(1) * y.extent(3)});
}

/// A bool or additive mask, or none, that also hides the keys where `is_visible` is false.
NDArray restricted(const NDArray& mask, const NDArray& is_visible) {
  if (!mask.defined()) return is_visible;
  return mask.dtype() == kBool ? mask && is_visible : where(is_visible, mask, kMasked);
}

/// attn_mask and nonpad_kv_seqlen as one mask over all keys, or none.
NDArray given_mask(const Node& node, const NDArray& query, int64_t keys) {
  NDArray mask = node.optional(3);
  if (mask.defined() && is_integer(mask.dtype())) mask = mask.as_type(query.dtype());
  // Since opset 24 even a last extent of 1 is filled up, not broadcast.
  if (mask.defined() && mask.rank() > 0 && mask.extent(-1) < keys && (node.opset() >= 24 || mask.extent(-1) != 1)) {
    Dims missing = mask.shape();
    missing.back() = keys - missing.back();
    mask = concat({mask, constant_view(mask.dtype() == kBool ? 0 : kMasked, mask.dtype(), missing)}, -1);
  }
  if (!node.has_input(6)) return mask;
  require(node[6].rank() == 1 && node[6].size() == query.extent(0), "nonpad_kv_seqlen has shape ", node[6].shape(),
          " but the batch has ", query.extent(0), " samples");
  return restricted(mask, iota(keys) < reshaped(node[6], {query.extent(0), 1, 1, 1}));
}

/// a @ b, where each of b's heads serves several consecutive ones of a.
NDArray product_by_heads(const NDArray& a, const NDArray& b) {
  const NDArray stacked = reshaped(a, {a.extent(0), b.extent(1), a.extent(1) / b.extent(1) * a.extent(2), a.extent(3)});
  return reshaped(matmul(stacked, b), join({a.shape().first(3), {b.extent(3)}}));
}

/// The result and the stage of the scores that qk_matmul_output_mode names. A query that sees no key gives 0.
Arrays attend_in_stages(const Node& node, const NDArray& query, const NDArray& key, const NDArray& value,
                        const NDArray& mask) {
  const double usual_scale = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(query.extent(3), 1)));
  const NDArray scaled = query.as_type(promote(query.dtype(), kFloat32)) * node.real("scale", usual_scale);
  const NDArray scores = product_by_heads(scaled, move_axis(key, 3, 2));
  NDArray masked = scores;
  if (mask.defined()) {
    require(scores.shape() == broadcast_shapes(scores.shape(), mask.shape()), "the mask ", mask.shape(),
            " doesn't broadcast to the scores ", scores.shape());
    masked = mask.dtype() == kBool ? where(mask, scores, kMasked) : scores + mask;
  }
  const double cap = node.real("softcap", 0);
  const NDArray capped = cap > 0 ? tanh(masked / cap) * cap : masked;
  const NDArray sees_nothing = reduce(capped, ReduceMode::kMax, {3}, true) == kMasked;
  const NDArray weights = cap > 0 ? softmax(capped) : where(sees_nothing, 0, softmax(where(sees_nothing, 0, capped)));
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be from 0 to 3, not ", stage);
  return {product_by_heads(weights, value), std::array{scores, masked, capped, weights}.at(stage)};
}

Arrays attention(const Node& node) {
  require(node.has_input(4) == node.has_input(5), "past_key and past_value must be given together");
  const auto with_past = [&](std::size_t position) {
    const NDArray fresh = split_heads(node, node[position], "kv_num_heads");
    return node.has_input(position + 3) ? concat({node[position + 3], fresh}, 2) : fresh;
  };
  const NDArray key = with_past(1);
  const NDArray value = with_past(2);
  NDArray query = split_heads(node, node[0], "q_num_heads");
  require(
      IntSpan(key.shape().first(3)) == value.shape().first(3) && query.extent(0) == key.extent(0) &&
          query.extent(3) == key.extent(3) && key.extent(1) > 0 && query.extent(1) % key.extent(1) == 0,
      "as [batch, heads, steps, features] the query ", query.shape(), ", key ", key.shape(), " and value ",
      value.shape(),
      " need one batch, a value for each key, as many key features as query features, and key heads that divide the "
      "query's");
  if (node.type("softmax_precision", kFloat32) == kFloat64) query = query.as_type(kFloat64);

  const int64_t keys = key.extent(2);
  const int64_t past = node.has_input(4) ? node[4].extent(2) : 0;
  const bool needs_stages = node.output_count() > 3 || node.real("softcap", 0) > 0;
  AttentionOptions options{.mask = given_mask(node, query, keys),
                           .is_causal = node.flag("is_causal") && past + 1 < keys};
  if (options.is_causal && (past > 0 || needs_stages)) {
    options = {.mask = restricted(options.mask, expand_dims(iota(query.extent(2)) + past, 1) >= iota(keys))};
  }
  if (needs_stages) {
    const Arrays results = attend_in_stages(node, query, key, value, options.mask);
    return {join_heads(results[0], node[0]), key, value, results[1].as_type(node[0].dtype())};
  }
  if (node.has("scale")) options.scale = node.real("scale");
  return {join_heads(scaled_dot_product_attention(query, key, value, options), node[0]), key, value};
}

NDArray rotary(const Node& node) {
  const NDArray heads = split_heads(node, node[0], "num_heads");
  const int64_t features = heads.extent(3);
  const int64_t asked = node.integer("rotary_embedding_dim", 0);
  const int64_t rotated = asked == 0 ? features : asked;
  require(rotated >= 0 && rotated % 2 == 0 && rotated <= features,
          "the rotated features must be even in number and at most ", features, ", not ", rotated);
  const int64_t half = rotated / 2;
  const bool is_interleaved = node.flag("interleaved");
  const int pair_axis = is_interleaved ? 4 : 3;
  // Working in the input's own order of axes keeps a rank-3 result from being transposed.
  const int head_axis = node[0].rank() == 3 ? 2 : 1;
  const NDArray x = move_axis(heads, 1, head_axis);
  const auto table = [&](std::size_t position) {
    const NDArray rows = node.has_input(3) ? take(node[position], node[3], 0) : node[position];
    const Dims needed = {heads.extent(0), heads.extent(2), half};
    require(rows.rank() == 3 && rows.extent(2) == half && broadcast_shapes(needed, rows.shape()) == needed,
            "the caches must give [batch, steps, rotated / 2], which is ", IntSpan(needed), ", not ", rows.shape());
    return expand_dims(expand_dims(rows, head_axis), pair_axis).as_type(promote(x.dtype(), kFloat32));
  };
  const NDArray cosines = table(1);
  const NDArray sines = table(2);
  const NDArray front = narrow(x, 3, 0, rotated);
  const NDArray pairs = reshaped(front, join({x.shape().first(3), is_interleaved ? Dims{half, 2} : Dims{2, half}}));
  const NDArray a = narrow(pairs, pair_axis, 0, 1);
  const NDArray b = narrow(pairs, pair_axis, 1, 1);
  const NDArray turned = concat({(a * cosines) - (b * sines), (a * sines) + (b * cosines)}, pair_axis);
  const NDArray y = reshaped(turned, front.shape()).as_type(x.dtype());
  return reshaped(rotated == features ? y : concat({y, narrow(x, 3, rotated, features - rotated)}, 3), node[0].shape());
}

const bool kDeclared = declare({
    {"Attention", 23,
     "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f softmax_precision:d",
     attention},
    {"RotaryEmbedding", 23, "interleaved:i num_heads:i rotary_embedding_dim:i", rotary},
});

}  // namespace
}  // namespace ndops::onnx
