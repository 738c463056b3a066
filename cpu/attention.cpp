// Attention, a block of queries by a block of keys at a time. Each query keeps its largest score so far, and rescales
// its sums when that grows, so no more scores are stored than fit the L2 cache.

#include <limits>

#include "cpu/isa.h"
#include "cpu/packed_matrix.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"
#include "ops/compute_type.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/attention.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/softmax_math-inl.h"
#include "cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

using Operand = blas::Matrix<const float>;

/// Without softmax's excess, which could overflow in the product with the values.
HWY_INLINE TileVector weight_of(TileVector x) { return excessive_exp<false>(TileTag(), x); }

/// The row is padded to whole vectors, and the padding becomes -inf.
HWY_INLINE float pad_and_find_largest(float* scores, int64_t count) {
  const TileTag d;
  const int64_t last = (count - 1) / kTileLanes * kTileLanes;
  TileVector largest = hn::IfThenElse(hn::FirstN(d, count - last), hn::LoadU(d, scores + last), splat(d, -kInfinity));
  hn::StoreU(largest, d, scores + last);
  for (int64_t k = 0; k < last; k += kTileLanes) largest = hn::Max(largest, hn::LoadU(d, scores + k));
  return hn::GetLane(hn::MaxOfLanes(d, largest));
}

/// Turns a padded row of scores into weights, and returns their sum.
HWY_INLINE float weigh(float* scores, int64_t count, float reference) {
  const TileTag d;
  const TileVector shift = hn::Set(d, reference);
  TileVector total = hn::Zero(d);
  int64_t k = 0;
  // Long chains of dependent instructions, so several are run side by side.
  for (; k + (3 * kTileLanes) < count; k += 4 * kTileLanes) {
    TileVector weights[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) weights[n] = weight_of(hn::Sub(hn::LoadU(d, scores + k + (n * kTileLanes)), shift));
#pragma GCC unroll 4
    for (int n = 0; n < 4; ++n) hn::StoreU(weights[n], d, scores + k + (n * kTileLanes));
    total = hn::Add(total, hn::Add(hn::Add(weights[0], weights[1]), hn::Add(weights[2], weights[3])));
  }
  for (; k < count; k += kTileLanes) {
    const TileVector weights = weight_of(hn::Sub(hn::LoadU(d, scores + k), shift));
    hn::StoreU(weights, d, scores + k);
    total = hn::Add(total, weights);
  }
  return hn::GetLane(hn::SumOfLanes(d, total));
}

HWY_INLINE void scale_row(const float* from, int64_t from_step, float factor, float* to, int64_t to_step,
                          int64_t count) {
  const TileTag d;
  int64_t k = 0;
  for (; from_step == 1 && to_step == 1 && k + kTileLanes <= count; k += kTileLanes) {
    hn::StoreU(hn::Mul(hn::LoadU(d, from + k), hn::Set(d, factor)), d, to + k);
  }
  for (; k < count; ++k) to[k * to_step] = from[k * from_step] * factor;
}

void replace_masked(const Operand& mask, float* scores, int64_t pitch) {
  for (int64_t row = 0; row < mask.rows; ++row) {
    const float* HWY_RESTRICT const from = mask.data + (row * mask.row_stride);
    float* HWY_RESTRICT const to = scores + (row * pitch);
    for (int64_t k = 0; k < mask.columns; ++k) {
      const float score = to[k];
      const float fill = from[k * mask.column_stride];
      to[k] = fill != 0 ? fill : score;
    }
  }
}

/// For one block of queries. `keys` is transposed, and the mask's data may be null.
void attend(const Operand& queries, const Operand& keys, const Operand& values, const Operand& mask, bool selects,
            float scale, int64_t block_keys, const blas::Matrix<float>& out) {
  const int64_t rows = out.rows;
  const int64_t pitch = spread_stride(block_keys);
  OperandRoom room(checked_multiply(rows, pitch + queries.columns + out.columns + 3));
  float* const scores = room.data();
  const blas::Matrix<float> sums{scores + (rows * pitch), rows, out.columns, out.columns};
  float* const scaled = sums.data + (rows * out.columns);
  float* const largest = scaled + (rows * queries.columns);
  float* const block_largest = largest + rows;
  float* const totals = block_largest + rows;
  for (int64_t row = 0; row < rows; ++row) {
    scale_row(queries.data + (row * queries.row_stride), queries.column_stride, scale, scaled + (row * queries.columns),
              1, queries.columns);
    // Finite, so that a block whose scores are all -inf weighs nothing. If all are, the result is 0 / 0.
    largest[row] = std::numeric_limits<float>::lowest();
    totals[row] = 0;
  }

  for (int64_t first = 0; first < keys.columns; first += block_keys) {
    const int64_t count = std::min(block_keys, keys.columns - first);
    Finish masked;
    const bool adds_mask = mask.data != nullptr && !selects;
    const bool copies_mask = adds_mask && !has_contiguous_rows(mask);
    if (copies_mask) {
      copy_rows(part_of(mask, 0, first, rows, count), scores, pitch);
    } else if (adds_mask) {
      masked = {.residual = mask.data + first, .residual_stride = mask.row_stride};
    }
    multiply({scaled, rows, queries.columns, queries.columns}, part_of(keys, 0, first, keys.rows, count),
             {scores, rows, count, pitch}, masked, copies_mask);
    if (mask.data != nullptr && selects) replace_masked(part_of(mask, 0, first, rows, count), scores, pitch);

    for (int64_t row = 0; row < rows; ++row) block_largest[row] = pad_and_find_largest(scores + (row * pitch), count);
    for (int64_t row = 0; row < rows; ++row) {
      const float reference = std::max(largest[row], block_largest[row]);
      if (first > 0 && reference > largest[row]) {
        const float factor = hn::GetLane(weight_of(hn::Set(TileTag(), largest[row] - reference)));
        float* const sum = sums.data + (row * sums.row_stride);
        scale_row(sum, 1, factor, sum, 1, sums.columns);
        totals[row] *= factor;
      }
      largest[row] = reference;
      totals[row] += weigh(scores + (row * pitch), count, reference);
    }
    multiply({scores, rows, count, pitch}, part_of(values, first, 0, count, values.columns), sums, {}, first > 0);
  }

  if (keys.columns == 0) std::fill_n(sums.data, rows * sums.columns, 0.0F);
  for (int64_t row = 0; row < rows; ++row) {
    scale_row(sums.data + (row * sums.row_stride), 1, keys.columns == 0 ? 1 : 1 / totals[row],
              out.data + (row * out.row_stride), out.column_stride, out.columns);
  }
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(attend);

/// The matrix at a position among the leading axes, or one without data for an absent array.
template <class T>
blas::Matrix<T> head_of(const ArrayView& view, int64_t head) {
  if (!view.defined()) return {nullptr, 0, 0, 0, 0};
  const int last = view.rank() - 1;
  T* data = view.as<T>();
  for (int axis = last - 2; axis >= 0 && head > 0; head /= view.shape()[axis--]) {
    data += head % view.shape()[axis] * view.strides()[axis];
  }
  return {data, view.shape()[last - 1], view.shape()[last], view.strides()[last - 1], view.strides()[last]};
}

void attention(const KernelCall& call, bool selects) {
  constexpr int64_t kScoresAtOnce = 49152;
  constexpr int64_t kMostRows = 216;
  // With so few heads, the threads need smaller blocks to share.
  constexpr int64_t kFewHeads = 8;
  constexpr int64_t kMostRowsOfFewHeads = 72;
  constexpr int64_t kMostKeys = 2048;
  constexpr int64_t kKeyStep = 32;
  const ArrayView& out = call.outputs[0];
  const ArrayView mask = call.inputs.size() > 3 ? call.inputs[3] : ArrayView();
  const int64_t queries = out.shape()[out.rank() - 2];
  const int64_t keys = call.inputs[1].shape()[out.rank() - 2];
  const int64_t heads = out.size() / queries / out.shape().back();
  const int64_t most_rows = heads < kFewHeads ? kMostRowsOfFewHeads : kMostRows;
  int64_t blocks = ceil_div(queries, most_rows);
  if (blocks > 1) blocks += heads * blocks % 2;
  const int64_t rows = ceil_div(queries, blocks);
  const int64_t key_blocks = std::max<int64_t>(ceil_div(keys, std::min(kScoresAtOnce / rows, kMostKeys)), 1);
  const int64_t block_keys = ceil_div(ceil_div(keys, key_blocks), kKeyStep) * kKeyStep;
  const auto scale = static_cast<float>(call.args[0].as_float());
  const auto attend_block = NDOPS_DISPATCH(attend);
  const int64_t work = (rows + 4) * (keys + 8) * (call.inputs[0].shape().back() + out.shape().back() + 16);
  parallel_for(heads * blocks, grain_for(work / kProductsPerAddition), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t head = task / blocks;
      const int64_t first = task % blocks * queries / blocks;
      const int64_t count = ((task % blocks + 1) * queries / blocks) - first;
      const auto rows_of = [&](const auto& m) { return part_of(m, first, 0, count, m.columns); };
      attend_block(rows_of(head_of<const float>(call.inputs[0], head)),
                   head_of<const float>(call.inputs[1], head).transposed(), head_of<const float>(call.inputs[2], head),
                   rows_of(head_of<const float>(mask, head)), selects, scale, block_keys,
                   rows_of(head_of<float>(out, head)));
    }
  });
}

bool computes_in_float32(ArraySpan inputs, const Args& /*args*/) { return compute_type(inputs[0].dtype()) == kFloat32; }

bool register_attention(std::string_view name, bool selects) {
  return register_kernel(name, DeviceKind::kCpu,
                         {.run = [selects](const KernelCall& call) { attention(call, selects); },
                          .strided_inputs = true,
                          .strided_outputs = true,
                          .accepts = computes_in_float32});
}

[[maybe_unused]] const bool kAreRegistered =
    register_attention("fused.attention", false) && register_attention("fused.select_attention", true);

}  // namespace
}  // namespace ndops::cpu
#endif
