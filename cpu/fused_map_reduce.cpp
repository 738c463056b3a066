// How the work is cut up depends on shapes and strides alone, so it gives the same bits on any number of threads.

#include "cpu/folds.h"
#include "cpu/threshold.h"
#include "cpu/tile_runner.h"

namespace ndops::cpu {
namespace {

/// The innermost kept and reduced axes are those of `blocking`: its columns are the kept one if `as_columns`.
struct Nest {
  Nest(IntSpan shape, std::span<const ArrayView> operands) {
    const std::size_t out = operands.size() - 1;
    const auto stored = [](const ArrayView& x) {
      return std::min(x.size(), x.info->reach().high - x.info->reach().low);
    };
    const MapAxes axes(shape, operands, std::ranges::max_element(operands.first(out), {}, stored) - operands.begin());
    for (const MapAxis& axis : axes) (axis.strides[out] == 0 ? reduced : kept).push_back(axis);
    length = reduced.position_count();
    const MapAxis along = reduced.pop();
    const MapAxis across = kept.pop();
    as_columns = across.extent > 1 && (axes.back().strides[out] != 0 || along.extent < kShortReduction);
    blocking = {as_columns ? along : across, as_columns ? across : along};
    // Tiles that gather short rows are kept narrow, so that they take the rows whole.
    const bool gathers = as_columns && axes.back().strides[out] == 0;
    blocking.block_columns = std::min(blocking.columns.extent, kTileElements / (gathers ? along.extent : 1));
    if (gathers || blocking.columns.extent < kShortMapRow) {
      blocking.block_rows = std::min({blocking.rows.extent, kTileElements / blocking.block_columns, kFoldedRows});
    }
  }

  MapAxes kept;
  MapAxes reduced;
  MapBlocking blocking;
  int64_t length;
  bool as_columns;
};

/// Each task reduces a block of neighbouring outputs over a part of the reduced positions.
template <class T>
class MapReduction {
 public:
  MapReduction(const KernelCall& call, ReduceMode mode, std::span<const ArrayView> operands, const Nest& nest)
      : out_(operands.back()),
        operand_count_(operands.size()),
        nest_(nest),
        tiled_(call, operands, nest.blocking),
        folds_(folds_for<T>(mode)),
        mode_(mode),
        along_(nest.as_columns ? nest.blocking.rows : nest.blocking.columns),
        across_(nest.as_columns ? nest.blocking.columns : nest.blocking.rows),
        width_(nest.as_columns ? nest.blocking.block_columns : nest.blocking.block_rows),
        depth_(nest.as_columns ? nest.blocking.block_rows : nest.blocking.block_columns),
        blocks_across_(ceil_div(across_.extent, width_)),
        blocks_(nest.kept.position_count() * blocks_across_),
        tiles_along_(ceil_div(along_.extent, depth_)),
        tiles_(nest.reduced.position_count() * tiles_along_) {
    const int64_t shortest_part = std::max(kElementsPerThread / (width_ * (tiled_.program->cost + 1)), kFoldedRows);
    parts_ = std::clamp<int64_t>(nest.length / shortest_part, 1, std::min(ceil_div(kEnoughBlocks, blocks_), tiles_));
  }

  void run() const {
    const Scratch partial = Scratch::of<Wide<T>>(parts_ > 1 ? blocks_ * parts_ * width_ : 0);
    const int64_t grain = grain_for(width_ * (nest_.length / parts_) * (tiled_.program->cost + 1));
    parallel_for_with_runner(tiled_, blocks_ * parts_, grain, [&](TileRunner& runner, int64_t begin, int64_t end) {
      run_tasks(runner, begin, end, partial.as<Wide<T>>());
    });
    for (int64_t number = 0; parts_ > 1 && number < blocks_; ++number) {
      Wide<T>* const totals = partial.as<Wide<T>>() + (number * parts_ * width_);
      const Block block = block_at(number);
      folds_for<Wide<T>>(mode_).columns(totals, totals + width_, width_, parts_ - 1, block.width);
      store(block, totals);
    }
  }

 private:
  struct Block {
    MapOffsets origin;
    int64_t first;
    int64_t width;
  };

  Block block_at(int64_t number) const {
    Block block{{}, number % blocks_across_ * width_, 0};
    block.width = std::min(width_, across_.extent - block.first);
    nest_.kept.advance(std::span(block.origin).first(operand_count_), number / blocks_across_);
    return block;
  }

  void run_tasks(TileRunner& runner, int64_t begin, int64_t end, Wide<T>* partial) const {
    std::array<Wide<T>, kTileElements> own;
    for (int64_t task = begin; task < end; ++task) {
      const Block block = block_at(task / parts_);
      const int64_t part = task % parts_;
      Wide<T>* const totals = parts_ > 1 ? partial + (task * width_) : own.data();
      fold(runner, block, tiles_ * part / parts_, tiles_ * (part + 1) / parts_, totals);
      if (parts_ == 1) store(block, totals);
    }
  }

  void fold(TileRunner& runner, const Block& block, int64_t tile, int64_t end, Wide<T>* totals) const {
    std::fill_n(totals, block.width, folds_.identity);
    alignas(64) std::array<T, kTileElements> recent;
    int64_t pending = 0;
    int64_t at = tile % tiles_along_ * depth_;
    for (int64_t position = tile / tiles_along_; tile < end; ++position, at = 0) {
      MapOffsets origin = block.origin;
      nest_.reduced.advance(std::span(origin).first(operand_count_), position);
      for (; at < along_.extent && tile < end; at += depth_, ++tile) {
        const int64_t depth = std::min(depth_, along_.extent - at);
        if (!nest_.as_columns) {
          const auto* const x = static_cast<const T*>(runner.run(origin, block.first, at, block.width, depth));
          folds_.rows(totals, x, depth, block.width, depth);
          continue;
        }
        if (pending == 0) std::fill_n(recent.begin(), block.width, folds_.identity);
        const auto* const x = static_cast<const T*>(runner.run(origin, at, block.first, depth, block.width));
        folds_.columns(recent.data(), x, block.width, depth, block.width);
        if ((pending += depth) < kFoldedRows && tile + 1 < end) continue;
        folds_.merge(totals, recent.data(), block.width);
        pending = 0;
      }
    }
  }

  void store(const Block& block, Wide<T>* totals) const {
    for (int64_t k = 0; mode_ == ReduceMode::kMean && k < block.width; ++k)
      totals[k] /= static_cast<Wide<T>>(nest_.length);
    alignas(64) std::array<std::byte, kTileElements * sizeof(Wide<T>)> narrowed;
    const void* finished = totals;
    if (narrow_ != nullptr) {
      narrow_(narrowed.data(), totals, block.width);
      finished = narrowed.data();
    }
    const int64_t stride = across_.strides[operand_count_ - 1];
    const int64_t offset = block.origin[operand_count_ - 1] + (block.first * stride);
    scatter_(out_.as<std::byte>() + (offset * size_of(out_.dtype())), {0, stride}, finished, {0, 1}, 1, block.width);
  }

  const ArrayView& out_;
  std::size_t operand_count_;
  const Nest& nest_;
  TiledCall tiled_;
  const Folds<T>& folds_;
  ConvertRow narrow_ = row_converter(out_.dtype(), data_type_of<Wide<T>>());
  CopyBlock scatter_ = block_copier(size_of(out_.dtype()));
  ReduceMode mode_;
  const MapAxis& along_;
  const MapAxis& across_;
  int64_t width_;
  int64_t depth_;
  int64_t blocks_across_;
  int64_t blocks_;
  int64_t tiles_along_;
  int64_t tiles_;
  int64_t parts_;
};

void fused_map_reduce(const KernelCall& call) {
  const auto mode = static_cast<ReduceMode>(call.arg("mode").as_int());
  Dims shape;
  for (const ArrayView& input : call.inputs) shape = broadcast_shapes(shape, input.shape());
  Dims kept = shape;
  for (const int64_t axis : call.arg("axes").as_ints()) kept[axis] = 1;
  const ShapeInfo with_unit_axes(call.outputs[0].dtype(), kept);
  SmallVector<ArrayView, 16> operands(call.inputs);
  operands.push_back({call.outputs[0].data, &with_unit_axes});
  const Nest nest(shape, operands);
  visit_compute_type(compute_type(with_unit_axes.dtype()),
                     [&]<class T>() { MapReduction<T>(call, mode, operands, nest).run(); });
}

[[maybe_unused]] const bool kIsRegistered = register_kernel(
    "fused.map_reduce", DeviceKind::kCpu, {.run = fused_map_reduce, .strided_inputs = true, .takes_halves = true});

}  // namespace
}  // namespace ndops::cpu
