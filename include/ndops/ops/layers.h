#pragma once

#include "ndops/ops/nn.h"

// The layers of transformers and diffusion models. An undefined gain, bias, mask or `positions` is left out.

namespace NDOPS_API ndops {

/// Gives each of a sample's groups of channels mean 0 and variance 1, then each channel a gain and a bias.
NDArray group_norm(const NDArray& x, int64_t groups, const NDArray& gain = {}, const NDArray& bias = {},
                   double epsilon = 1e-5, DataFormat data_format = DataFormat::kNCHW);
/// gain * x / sqrt(mean(x^2) + epsilon) along the last axis.
NDArray rms_norm(const NDArray& x, const NDArray& gain = {}, double epsilon = 1e-6);

struct AttentionOptions {
  /// Broadcast over [..., heads, queries, keys]: bool, true where a query may attend, or floats to add to the scores.
  NDArray mask = {};
  /// Whether query i sees only keys 0 to i.
  bool is_causal = false;
  /// By default 1 / sqrt(features).
  std::optional<double> scale = std::nullopt;
};

/// softmax(scale * query @ key^T) @ value on [..., heads, steps, features]. Keys and values may have fewer heads.
NDArray scaled_dot_product_attention(const NDArray& query, const NDArray& key, const NDArray& value,
                                     const AttentionOptions& options = {});

/// Of n rotated features, pair k is (k, k + n / 2) or (2k, 2k + 1).
enum class RotaryPairs : std::uint8_t { kHalfSplit, kInterleaved };

struct RotaryOptions {
  /// [steps] or [batch, steps]; by default 0, 1, 2, ...
  NDArray positions = {};
  /// Added to the positions.
  int64_t offset = 0;
  RotaryPairs pairs = RotaryPairs::kHalfSplit;
  /// How many leading features turn; 0 means all.
  int64_t rotated = 0;
  int64_t sequence_axis = -2;
  double base = 10000;
};

/// Turns pair k of the last axis by the angle position / base^(2k / rotated).
NDArray rotary_embedding(const NDArray& x, const RotaryOptions& options = {});

}  // namespace ndops
