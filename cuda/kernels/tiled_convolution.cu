// A block brings kTileDepth terms of its patches and filters at a time into shared memory, turned so that a term's
// values lie side by side, while it multiplies the ones before. A thread keeps up to 8 by 8 sums, in squares of 4 that
// are 64 apart, so that a warp's reads fall on different banks.

#include "cuda/kernels/epilogue.cuh"

namespace ndops::cuda {
namespace {

using Four = Pack<float, 4>;
constexpr int kSpacing = 64;

template <int kSide>
struct Slab {
  static constexpr int kPieces = kSide / kSpacing;

  NDOPS_DEVICE void put(const Four (&pieces)[kPieces], int term, int line) {
#pragma unroll
    for (int k = 0; k < kPieces; ++k) {
#pragma unroll
      for (int lane = 0; lane < 4; ++lane) values[term + lane][line + (k * kSpacing)] = pieces[k].values[lane];
    }
  }

  alignas(kVectorBytes) float values[kTileDepth][kSide + 4];
};

/// One thread's part in fetching: the same four terms of each step, for `kPieces` positions.
template <int kPieces>
class Patches {
 public:
  NDOPS_DEVICE Patches(const TiledConvolution& job, int first_position, int term) {
#pragma unroll
    for (int k = 0; k < kPieces; ++k) {
      // Positions past the end repeat the last, and aren't stored.
      const int position = std::min(first_position + (k * kSpacing), static_cast<int>(job.finish.rows) - 1);
      const int line = position / job.across.output;
      const int image = line / job.down.output;
      top_[k] = ((line - (image * job.down.output)) * job.down.stride) - job.down.pad;
      left_[k] = ((position - (line * job.across.output)) * job.across.stride) - job.across.pad;
      first_line_[k] = image * job.down.input;
    }
    const int tap = term / job.channels;
    channel_ = term - (tap * job.channels);
    tap_down_ = tap / job.across.window;
    tap_across_ = tap - (tap_down_ * job.across.window);
  }

  NDOPS_DEVICE void fetch(const TiledConvolution& job, Four (&pieces)[kPieces]) {
#pragma unroll
    for (int k = 0; k < kPieces; ++k) {
      const int y = top_[k] + (tap_down_ * job.down.dilation);
      const int x = left_[k] + (tap_across_ * job.across.dilation);
      const bool is_inside = static_cast<unsigned>(y) < static_cast<unsigned>(job.down.input) &&
                             static_cast<unsigned>(x) < static_cast<unsigned>(job.across.input) &&
                             tap_down_ < job.down.window;
      pieces[k] = {};
      if (is_inside) {
        pieces[k] = load_pack<4>(job.x + (((((first_line_[k] + y) * job.across.input) + x) * job.channels) + channel_));
      }
    }
    for (channel_ += kTileDepth; channel_ >= job.channels; channel_ -= job.channels) {
      if (++tap_across_ < job.across.window) continue;
      tap_across_ = 0;
      ++tap_down_;
    }
  }

 private:
  int top_[kPieces];
  int left_[kPieces];
  int first_line_[kPieces];
  int channel_;
  int tap_down_;
  int tap_across_;
};

template <int kRows, int kColumns>
struct Tiles {
  static constexpr int kDown = kRows / kSpacing;
  static constexpr int kAcross = kColumns / kSpacing;
  static constexpr int kResidentBlocks = kAcross == 2 ? 2 : 3;
  using Sums = Four[kDown * 4][kAcross];

  struct Stage {
    Slab<kRows> patches;
    Slab<kColumns> filters;
  };
  struct Stages {
    Stage of[2];
  };

  NDOPS_DEVICE static void multiply(const Stage& stage, int row, int column, Sums& sums) {
#pragma unroll
    for (int term = 0; term < kTileDepth; ++term) {
      Four a[kDown];
      Four b[kAcross];
#pragma unroll
      for (int k = 0; k < kDown; ++k) a[k] = load_pack<4>(&stage.patches.values[term][row + (k * kSpacing)]);
#pragma unroll
      for (int k = 0; k < kAcross; ++k) b[k] = load_pack<4>(&stage.filters.values[term][column + (k * kSpacing)]);
#pragma unroll
      for (int i = 0; i < kDown * 4; ++i) {
#pragma unroll
        for (int j = 0; j < kAcross * 4; ++j) {
          sums[i][j / 4].values[j % 4] += a[i / 4].values[i % 4] * b[j / 4].values[j % 4];
        }
      }
    }
  }

  NDOPS_DEVICE void store(const Sums& sums, int part, int first_row, int first_column) const {
    const int rows = static_cast<int>(job.finish.rows);
    const int columns = static_cast<int>(job.finish.columns);
#pragma unroll
    for (int i = 0; i < kDown * 4; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const int row = first_row + (i / 4 * kSpacing) + (i % 4);
        const int column = first_column + (j * kSpacing);
        if (row >= rows || column >= columns) continue;
        if (job.parts == 1) {
          store_finished<float, 4>(job.finish, sums[i][j], (row * columns) + column, column);
        } else {
          store_pack(job.partial + (((part * rows) + row) * columns) + column, sums[i][j]);
        }
      }
    }
  }

  NDOPS_DEVICE void operator()(int task, Group group) const {
    const int columns = static_cast<int>(job.finish.columns);
    const int depth = job.down.window * job.across.window * job.channels;
    const int tiles_across = (columns + kColumns - 1) / kColumns;
    const int first_column = task % tiles_across * kColumns;
    const int part = task / tiles_across % job.parts;
    const int first_row = task / tiles_across / job.parts * kRows;
    const int warp = group.rank / kWarpSize;
    const int lane = group.rank % kWarpSize;

    // A warp fetches 8 terms of 16 lines, which it can put down without a conflict.
    const int own_term = (warp % 2 * 8) + (lane % 2 * 4);
    const int own_line = (warp / 2 * 16) + (lane / 2);
    int term = (part * job.part_depth) + own_term;
    Patches<kDown> patches(job, first_row + own_line, term);
    Four next_patches[kDown];
    Four next_filters[kAcross];
    const auto fetch = [&] {
      patches.fetch(job, next_patches);
#pragma unroll
      for (int k = 0; k < kAcross; ++k) {
        const int output = first_column + own_line + (k * kSpacing);
        next_filters[k] = {};
        if (output < columns && term < depth) next_filters[k] = load_pack<4>(job.w + ((output * depth) + term));
      }
      term += kTileDepth;
    };

    const int row = (warp / 2 * 16) + (lane / 8 * 4);
    const int column = (warp % 2 * 32) + (lane % 8 * 4);
    Stages& stages = group.shared<Stages>();
    Sums sums = {};
    fetch();
    for (int left = (std::min(job.part_depth, depth - (part * job.part_depth)) + kTileDepth - 1) / kTileDepth; left > 0;
         --left) {
      Stage& stage = stages.of[left % 2];
      stage.patches.put(next_patches, own_term, own_line);
      stage.filters.put(next_filters, own_term, own_line);
      group.sync();
      if (left > 1) fetch();
      multiply(stage, row, column, sums);
    }
    store(sums, part, first_row + row, first_column + column);
  }

  TiledConvolution job;
};

}  // namespace

void convolve_in_tiles(const Queue& queue, const TiledConvolution& job) {
  const auto count = static_cast<int>(((job.finish.rows + job.tile_rows - 1) / job.tile_rows) *
                                      ((job.finish.columns + job.tile_columns - 1) / job.tile_columns) * job.parts);
  if (job.tile_columns == 128) {
    launch_blocks(queue, count, Tiles<128, 128>{job});
  } else if (job.tile_rows == 128) {
    launch_blocks(queue, count, Tiles<128, 64>{job});
  } else {
    launch_blocks(queue, count, Tiles<64, 64>{job});
  }
  if (job.parts > 1) finish(queue, job.finish, job.partial, job.parts);
}

}  // namespace ndops::cuda
