// A block takes 64 queries of one head past the keys, 64 at a time, and rescales its sums whenever a row's maximum
// rises, so no more scores than those ever exist. Sixteen threads share four rows.

#include "cuda/kernels/folds.cuh"
#include "cuda/kernels/layer_jobs.h"

namespace ndops::cuda {
namespace {

using Four = Pack<float, 4>;
constexpr int kSide = AttentionJob::kTileSide;
/// The columns of q, k or v that are in shared memory at a time.
constexpr int kSlice = 32;
constexpr int kSharers = 16;

/// The four spare columns of a row keep neighbouring rows on different banks.
struct Slice {
  /// Zeros stand beyond the matrix.
  NDOPS_DEVICE void load(const float* matrix, int64_t stride, int rows, int columns, int rank) {
#pragma unroll
    for (int k = 0; k < kSide * kSlice / 4; k += kBlockSize) {
      const int row = (k + rank) / (kSlice / 4);
      const int column = rank % (kSlice / 4) * 4;
      Four four = {};
      if (row < rows && column < columns) four = load_pack<4>(matrix + (row * stride) + column);
      store_pack(&values[row][column], four);
    }
  }

  alignas(kVectorBytes) float values[kSide][kSlice + 4];
};

struct Tile {
  Slice queries;
  Slice keys;
  Slice values;
  alignas(kVectorBytes) float weights[kSide][kSide + 4];
};

template <class F>
NDOPS_DEVICE float across_row(float value, Group group) {
#pragma unroll
  for (int mask = 1; mask < kSharers; mask *= 2) value = F::apply(value, group.exchange(value, mask));
  return value;
}

/// A thread's keys are 16 apart.
NDOPS_DEVICE void add_scores(const Tile& tile, int row, int sharer, float (&scores)[4][4]) {
#pragma unroll
  for (int column = 0; column < kSlice; column += 4) {
    Four keys[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) keys[j] = load_pack<4>(&tile.keys.values[sharer + (j * kSharers)][column]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Four query = load_pack<4>(&tile.queries.values[row + i][column]);
#pragma unroll
      for (int k = 0; k < 16; ++k) scores[i][k % 4] += query.values[k / 4] * keys[k % 4].values[k / 4];
    }
  }
}

NDOPS_DEVICE void add_values(const Tile& tile, int row, int sharer, Pack<float, 2> (&sums)[4]) {
#pragma unroll 4
  for (int key = 0; key < kSide; key += 4) {
    Pack<float, 2> values[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) values[j] = load_pack<2>(&tile.values.values[key + j][sharer * 2]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Four weights = load_pack<4>(&tile.weights[row + i][key]);
#pragma unroll
      for (int k = 0; k < 8; ++k) sums[i].values[k % 2] += weights.values[k / 2] * values[k / 2].values[k % 2];
    }
  }
}

template <int kSlices>
struct Attention {
  static constexpr int kResidentBlocks = 2;

  struct Rows {
    float tops[4] = {kLowest<float>, kLowest<float>, kLowest<float>, kLowest<float>};
    float totals[4] = {};  ///< Of this thread's keys alone.
    Pack<float, 2> sums[kSlices][4] = {};
  };

  /// Turns scores into weights, relative to the highest score so far.
  NDOPS_DEVICE static void weigh(const float (&scores)[4], int i, float* weights, Rows& rows, Group group) {
    float top = rows.tops[i];
#pragma unroll
    for (int j = 0; j < 4; ++j) top = functors::Maximum::apply(top, scores[j]);
    top = across_row<functors::Maximum>(top, group);
    const float base = top == kLowest<float> ? 0 : top;  // later keys may yet be unmasked
    const float shrink = std::exp(rows.tops[i] - base);
    rows.tops[i] = top;
    rows.totals[i] *= shrink;
#pragma unroll
    for (int k = 0; k < kSlices * 2; ++k) rows.sums[k / 2][i].values[k % 2] *= shrink;
#pragma unroll
    for (int j = 0; j < 4; ++j) rows.totals[i] += weights[j * kSharers] = std::exp(scores[j] - base);
  }

  NDOPS_DEVICE void operator()(int task, Group group) const {
    const int tiles = (job.queries + kSide - 1) / kSide;
    const int first_query = task % tiles * kSide;
    const int queries = job.queries - first_query;
    const auto head = job.heads(task / tiles);
    const auto line_of = [&](int operand, int line) { return head.of[operand] + (line * job.row_strides[operand]); };
    const int row = group.rank / kSharers * 4;
    const int sharer = group.rank % kSharers;
    Tile& tile = group.shared<Tile>();
    Rows rows;

    for (int first_key = 0; first_key < job.keys; first_key += kSide) {
      const int keys = job.keys - first_key;
      const auto load_values = [&](int column) {
        tile.values.load(job.v + line_of(2, first_key) + column, job.row_strides[2], keys, job.value_width - column,
                         group.rank);
      };
      float scores[4][4] = {};
      for (int column = 0; column < job.depth; column += kSlice) {
        group.sync();
        if (first_key == 0 || job.depth > kSlice) {
          tile.queries.load(job.q + line_of(0, first_query) + column, job.row_strides[0], queries, job.depth - column,
                            group.rank);
        }
        tile.keys.load(job.k + line_of(1, first_key) + column, job.row_strides[1], keys, job.depth - column,
                       group.rank);
        if (column == 0) load_values(0);
        group.sync();
        add_scores(tile, row, sharer, scores);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          const int key = sharer + (j * kSharers);
          scores[i][j] = key < keys ? scores[i][j] * job.scale : kLowest<float>;
          if (job.mask != nullptr && key < keys && row + i < queries) {
            const float mask =
                job.mask[line_of(4, first_query + row + i) + ((first_key + key) * job.mask_column_stride)];
            scores[i][j] = job.mask_replaces && mask != 0 ? mask : scores[i][j] + mask;
          }
        }
        weigh(scores[i], i, &tile.weights[row + i][sharer], rows, group);
      }
#pragma unroll
      for (int slice = 0; slice < kSlices; ++slice) {
        if (slice > 0) {
          group.sync();
          load_values(slice * kSlice);
        }
        group.sync();
        add_values(tile, row, sharer, rows.sums[slice]);
      }
    }

#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float total = across_row<functors::Add>(rows.totals[i], group);
#pragma unroll
      for (int slice = 0; slice < kSlices; ++slice) {
        const int column = (slice * kSlice) + (sharer * 2);
        if (row + i >= queries || column >= job.value_width) continue;
        const auto& sums = rows.sums[slice][i].values;
        store_pack(job.out + line_of(3, first_query + row + i) + column,
                   Pack<float, 2>{{sums[0] / total, sums[1] / total}});
      }
    }
  }

  AttentionJob job;
};

}  // namespace

void attend(const Queue& queue, const AttentionJob& job) {
  const auto count = static_cast<int>(job.heads.count * ((job.queries + kSide - 1) / kSide));
  if (job.value_width <= kSlice) {
    launch_blocks(queue, count, Attention<1>{job});
  } else if (job.value_width <= 2 * kSlice) {
    launch_blocks(queue, count, Attention<2>{job});
  } else {
    launch_blocks(queue, count, Attention<4>{job});
  }
}

}  // namespace ndops::cuda
