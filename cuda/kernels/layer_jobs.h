#pragma once

#include "cuda/kernels/jobs.h"
#include "ops/activation.h"

// The kernels behind fused.product, fused.convolution and fused.attention.

namespace ndops::cuda {

/// out = activation(sums + bias + residual), for contiguous [rows, columns] of a floating type. The bias and the
/// residual may be null.
struct FinishJob {
  DataType dtype;
  int64_t rows;
  int64_t columns;
  void* out;
  const void* bias;
  const void* residual;
  Activation activation;
  double low;
  double high;

  bool does_nothing() const { return bias == nullptr && residual == nullptr && activation == Activation::kNone; }
};
/// The sums are `parts` arrays end to end, which are added in order. One may be the output itself.
void finish(const Queue& queue, const FinishJob& job, const void* sums, int parts);

/// A float32 convolution over two axes, as a product of tiles with the patches gathered on the way. x is [images,
/// height, width, channels] and w is [outputs, window..., channels]. Channels and outputs are multiples of 4, every
/// array starts on a vector, and every count is below 2^30.
struct TiledConvolution {
  struct Axis {
    int input;
    int window;
    int output;
    int stride;
    int dilation;
    int pad;
  };
  Axis down;
  Axis across;
  int channels;
  const float* x;
  const float* w;
  FinishJob finish;

  /// A block computes this many positions by this many outputs: 128 by 128 or 64, or 64 by 64.
  int tile_rows = 0;
  int tile_columns = 0;
  /// Each sum is cut into parts of `part_depth` terms, a multiple of kTileDepth. More than one need room.
  int parts = 1;
  int part_depth = 0;
  float* partial = nullptr;
};
inline constexpr int kTileDepth = 16;
void convolve_in_tiles(const Queue& queue, const TiledConvolution& job);

/// Attention in float32. The operands are q, k, v, the result and the mask, which may be null. The first four have
/// contiguous rows of whole, aligned vectors.
struct AttentionJob {
  static constexpr int kOperands = 5;
  static constexpr int kWidestValue = 128;
  static constexpr int kTileSide = 64;

  Indexer<kOperands> heads;
  int64_t row_strides[kOperands];
  int64_t mask_column_stride;
  bool mask_replaces;  ///< Whether the mask stands in for a score where it isn't 0. Otherwise it is added.
  const float* q;
  const float* k;
  const float* v;
  float* out;
  const float* mask;
  int queries;
  int keys;
  int depth;
  int value_width;
  float scale;
};
void attend(const Queue& queue, const AttentionJob& job);

}  // namespace ndops::cuda
