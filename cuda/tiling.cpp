#include "cuda/tiling.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "cuda/backend.h"
#include "cuda/cudnn_support.h"
#include "cuda/geometry.h"
#include "ops/strided.h"

namespace ndops::cuda {
namespace {

constexpr int64_t kLargestCount = (int64_t{1} << 30) - 1;

struct TileShape {
  int rows;
  int columns;
  double efficiency;  ///< The share of a busy multiprocessor's multiplications that it uses.
};
constexpr std::array<TileShape, 3> kTileShapes = {{{128, 128, 0.8}, {128, 64, 0.72}, {64, 64, 0.6}}};

/// In a multiprocessor's cycles. Small results have too few tiles to fill a card unless their sums are cut up, and
/// the parts then have to be written and added.
double cycles_for(const TileShape& tile, const FinishJob& result, int64_t parts, int64_t part_depth,
                  int multiprocessors) {
  constexpr double kProductsPerCycle = 128;
  constexpr double kTermsToStartAndEnd = 48;
  constexpr double kSlowdownAlone = 1.25;
  constexpr double kCyclesToLaunch = 4000;
  constexpr double kPartialSumsPerCycle = 1.5;
  const int64_t blocks = ceil_div(result.rows, tile.rows) * ceil_div(result.columns, tile.columns) * parts;
  const int64_t turns = ceil_div(blocks, multiprocessors);
  const double of_block = tile.rows * tile.columns * (static_cast<double>(part_depth) + kTermsToStartAndEnd) /
                          (kProductsPerCycle * tile.efficiency);
  const double to_multiply = of_block * (turns == 1 ? kSlowdownAlone : static_cast<double>(turns));
  const auto partial_sums = static_cast<double>(parts * result.rows * result.columns);
  return to_multiply + (parts == 1 ? 0 : kCyclesToLaunch + (partial_sums / multiprocessors / kPartialSumsPerCycle));
}

void choose_tiles(TiledConvolution& job, int64_t depth, int multiprocessors) {
  double least = std::numeric_limits<double>::infinity();
  for (const int64_t wanted : {1, 2, 3, 4, 6, 8, 12, 16, 24, 32}) {
    const int64_t part_depth = ceil_div(depth, wanted * kTileDepth) * kTileDepth;
    const int64_t parts = ceil_div(depth, part_depth);
    if (parts * job.finish.rows * job.finish.columns > kLargestCount) return;
    for (const TileShape& tile : kTileShapes) {
      const double cycles = cycles_for(tile, job.finish, parts, part_depth, multiprocessors);
      if (cycles >= least) continue;
      least = cycles;
      job.tile_rows = tile.rows;
      job.tile_columns = tile.columns;
      job.parts = static_cast<int>(parts);
      job.part_depth = static_cast<int>(part_depth);
    }
  }
}

/// cuDNN stays the default until the GPU bundle, which times both, has shown that this kernel is faster.
bool is_switched_on() {
  const char* const setting = std::getenv("NDOPS_CUDA_CONVOLUTION");
  return setting != nullptr && std::string_view(setting) == "tiles";
}

TiledConvolution::Axis axis_of(const Geometry& g, int axis) {
  const auto of = [&](const int64_t* values) { return static_cast<int>(values[axis]); };
  return {of(g.input), of(g.window), of(g.output), of(g.stride), of(g.dilation), of(g.pad)};
}

}  // namespace

bool try_tiles(const Geometry& g, const void* x, const void* w, const FinishJob& finish, Device device) {
  const int64_t depth = g.window[1] * g.window[2] * g.channels;
  const bool is_flat = g.input[0] == 1 && g.window[0] == 1 && g.output[0] == 1 && g.pad[0] == 0;
  // The last step may run a few taps past the window.
  const auto reach = [&](int axis) { return spanned(g, axis) + (kTileDepth * g.dilation[axis]); };
  const int64_t largest = std::max({g.images * g.input[1] * g.input[2] * g.channels, depth * finish.columns,
                                    finish.rows * finish.columns, reach(1), reach(2)});
  const std::array<const void*, 5> arrays = {x, w, finish.out, finish.bias, finish.residual};
  if (finish.dtype != kFloat32 || allows_tf32() || !is_flat || g.channels % 4 != 0 || finish.columns % 4 != 0 ||
      largest > kLargestCount || !is_switched_on() || !std::ranges::all_of(arrays, cudnn::is_aligned)) {
    return false;
  }
  TiledConvolution job{axis_of(g, 1),
                       axis_of(g, 2),
                       static_cast<int>(g.channels),
                       static_cast<const float*>(x),
                       static_cast<const float*>(w),
                       finish};
  const Queue& queue = queue_of(device);
  choose_tiles(job, depth, queue.multiprocessors);
  std::optional<Scratch> partial;
  if (job.parts > 1) {
    job.partial = partial.emplace(Scratch::of<float>(job.parts * finish.rows * finish.columns, device)).as<float>();
  }
  convolve_in_tiles(queue, job);
  return true;
}

}  // namespace ndops::cuda
