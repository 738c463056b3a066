#include "cpu/crossing_axis.h"
#include "cpu/threshold.h"
#include "cpu/tile_runner.h"
#include "ops/portable_kernels.h"

namespace ndops::cpu {
namespace {

/// Blocks of an input that lies across the output's rows span at least a cache line each way.
constexpr int64_t kTransposeSide = 32;

/// Takes the blocks' two axes out of `axes`.
MapBlocking blocking_of(MapAxes& axes, std::size_t operand_count) {
  MapBlocking blocking;
  blocking.columns = axes.pop();
  const bool transposes = bring_crossing_axis_last(axes, blocking.columns, 0, operand_count);
  blocking.rows = axes.pop();
  const int64_t widest = kTileElements / (transposes ? std::min(blocking.rows.extent, kTransposeSide) : 1);
  blocking.block_columns = std::min(blocking.columns.extent, widest);
  if (transposes || blocking.columns.extent < kShortMapRow) {
    blocking.block_rows = std::min(blocking.rows.extent, kTileElements / blocking.block_columns);
  }
  return blocking;
}

void fused_map(const KernelCall& call) {
  SmallVector<ArrayView, 16> operands(call.inputs);
  operands.append(call.outputs);
  MapAxes outer(call.outputs[0].shape(), operands, call.inputs.size());
  const MapBlocking blocking = blocking_of(outer, operands.size());
  const TiledCall tiled(call, operands, blocking);
  const int64_t across = ceil_div(blocking.columns.extent, blocking.block_columns);
  const int64_t down = ceil_div(blocking.rows.extent, blocking.block_rows);
  const int64_t grain = grain_for(blocking.block_rows * blocking.block_columns * tiled.program->cost);
  const int64_t blocks = outer.position_count() * down * across;
  parallel_for_with_runner(tiled, blocks, grain, [&](TileRunner& runner, int64_t begin, int64_t end) {
    int64_t row = begin / across % down * blocking.block_rows;
    int64_t column = begin % across * blocking.block_columns;
    for (int64_t position = begin / (across * down); begin < end; ++position, row = 0) {
      MapOffsets origin = {};
      outer.advance(std::span(origin).first(operands.size()), position);
      for (; row < blocking.rows.extent && begin < end; row += blocking.block_rows, column = 0) {
        for (; column < blocking.columns.extent && begin < end; column += blocking.block_columns, ++begin) {
          runner.run(origin, row, column, std::min(blocking.block_rows, blocking.rows.extent - row),
                     std::min(blocking.block_columns, blocking.columns.extent - column));
        }
      }
    }
  });
}

[[maybe_unused]] const bool kIsRegistered =
    register_kernel("fused.map", DeviceKind::kCpu, on_any_layout(fused_map, MapProgram::kMostInputs));

}  // namespace
}  // namespace ndops::cpu
