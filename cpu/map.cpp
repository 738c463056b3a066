#include "cpu/map.h"

#include <cstdlib>

#include "cpu/blocks.h"
#include "cpu/crossing_axis.h"
#include "cpu/streaming.h"
#include "cpu/thread_rooms.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"

namespace ndops::cpu {
namespace {

/// A row at least this long is worth a call of its own; shorter ones are gathered several to a tile.
constexpr int64_t kShortRow = 64;
constexpr int64_t kUntiledBlock = 8192;
/// An input that lies across the output is transposed a panel at a time. That fits the second cache, and is large
/// enough for both arrays to be read in long runs.
constexpr int64_t kPanelElements = 16384;
constexpr int64_t kPanelColumns = 512;

/// The loop nest, cut into blocks of rows and columns. Operand 0 is the output.
struct Blocking {
  Axes outer;
  Axis rows;
  Axis columns;
  bool transposes = false;
  bool streams = false;
  int64_t block_rows = 1;
  int64_t block_columns = 1;
  /// The rows of a block that one call of the row function takes.
  int64_t tile_rows = 1;

  Pitch pitch(int operand) const { return {rows.strides[operand], columns.strides[operand]}; }
  bool is_crossed_by(int operand) const {
    return transposes && rows.strides[operand] == 1 && std::abs(columns.strides[operand]) > 1;
  }
  /// A panel's long rows are padded, so that they don't all fall into the same sets of the cache.
  Pitch panel_pitch() const { return {tile_rows > 1 ? block_columns : ((ceil_div(block_columns, 16) | 1) * 16), 1}; }
  int64_t panel_bytes(DataType dtype) const {
    return ceil_div(block_rows * panel_pitch().row * size_of(dtype), 64) * 64;
  }

  /// Sizes the blocks, for rows of at most `widest` elements. Arrays beyond the cache need taller panels.
  void cut(int64_t widest) {
    const int64_t elements = transposes ? kPanelElements * (streams ? 2 : 1) : kUntiledBlock;
    if (transposes) widest = std::min(widest, std::max(kPanelColumns, elements / rows.extent));
    block_columns = std::min(columns.extent, widest);
    block_rows = std::min(rows.extent, tile_rows * std::max<int64_t>(elements / (tile_rows * block_columns), 1));
    // Otherwise the blocks would leave each long row before its end.
    if (!transposes && block_columns < columns.extent) block_rows = 1;
  }
};

Blocking blocking_of(std::span<const ArrayView> operands) {
  Blocking plan;
  plan.outer = axes_of(operands[0].shape(), operands);
  sort_axes(plan.outer, 0);
  merge_axes(plan.outer);
  plan.columns = pop_axis(plan.outer);
  plan.transposes = bring_crossing_axis_last(plan.outer, plan.columns, 1, kMostOperands);
  plan.rows = pop_axis(plan.outer);
  if (plan.columns.extent < kShortRow) plan.tile_rows = std::min(plan.rows.extent, kTileElements / plan.columns.extent);
  return plan;
}

/// Calls `visit(offsets, rows, columns)` for the blocks from `begin` to `end`.
template <class Visit>
void for_each_block(const Blocking& plan, int64_t begin, int64_t end, const Visit& visit) {
  const int64_t across = ceil_div(plan.columns.extent, plan.block_columns);
  const int64_t down = ceil_div(plan.rows.extent, plan.block_rows);
  Cursor outer(plan.outer, begin / (across * down));
  int64_t row = begin / across % down * plan.block_rows;
  int64_t column = begin % across * plan.block_columns;
  for (int64_t block = begin; block < end; ++block) {
    Offsets offsets;
    for (int k = 0; k < kMostOperands; ++k) {
      offsets[k] = outer[k] + (row * plan.rows.strides[k]) + (column * plan.columns.strides[k]);
    }
    visit(offsets, std::min(plan.block_rows, plan.rows.extent - row),
          std::min(plan.block_columns, plan.columns.extent - column));
    if ((column += plan.block_columns) < plan.columns.extent) continue;
    column = 0;
    if ((row += plan.block_rows) < plan.rows.extent) continue;
    row = 0;
    outer.next();
  }
}

/// Calls `body(begin, end, room)`, with room for a panel of each operand that lies across the blocks.
template <class Body>
void share_blocks(const Blocking& plan, std::span<const ArrayView> operands, int cost, const Body& body) {
  const int64_t blocks = count_of(plan.outer) * ceil_div(plan.rows.extent, plan.block_rows) *
                         ceil_div(plan.columns.extent, plan.block_columns);
  const int64_t grain = grain_for(plan.block_rows * plan.block_columns * cost);
  int64_t room = 0;
  for (int k = 1; k < std::ssize(operands); ++k)
    room += plan.is_crossed_by(k) ? plan.panel_bytes(operands[k].dtype()) : 0;
  if (room > 0) return parallel_for_with_room<std::byte>(blocks, grain, room, body);
  parallel_for(blocks, grain, [&](int64_t begin, int64_t end) { body(begin, end, nullptr); });
}

std::byte* element_at(const ArrayView& view, int64_t offset) {
  return view.as<std::byte>() + (offset * size_of(view.dtype()));
}

bool is_worth_streaming(const Blocking& plan, std::span<const ArrayView> operands) {
  const ArrayView& out = operands[0];
  const bool has_long_runs = plan.columns.extent >= kShortRow || plan.rows.strides[0] == plan.columns.extent;
  const auto is_out = [&](const ArrayView& input) { return input.data == out.data; };
  // It may be one of several interleaved parts of the result.
  const auto [low, high] = out.info->reach();
  const int64_t bytes = std::min((high - low) * size_of(out.dtype()), 4 * out.info->byte_size());
  return outgrows_cache(bytes) && plan.columns.strides[0] == 1 && has_long_runs &&
         std::none_of(operands.begin() + 1, operands.end(), is_out);
}

/// Most small calls: everything is dense or a single number, and of the right type.
bool try_one_row(const RowOp& op, const ArrayView& out, std::span<const ArrayView> inputs) {
  if (out.size() * op.cost >= 2 * kElementsPerThread) return false;
  if (out.dtype() != op.result_type || !out.info->is_contiguous()) return false;
  std::array<const void*, 3> in{};
  unsigned scalars = 0;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k].dtype() != op.input_types[k] || !inputs[k].info->is_contiguous()) return false;
    if (inputs[k].size() != out.size()) {
      if (inputs[k].size() != 1 || ((op.scalar_inputs >> k) & 1U) == 0) return false;
      scalars |= 1U << k;
    }
    in[k] = inputs[k].data;
  }
  op.function(out.data, in.data(), scalars, out.size());
  return true;
}

/// An operand's part of a block.
struct Place {
  std::byte* first;
  Pitch pitch;
  int64_t row_bytes;

  std::byte* row(int64_t k) const { return first + (k * row_bytes); }
};

/// Finds the operands' parts of each block, and transposes those that lie across it.
class Placer {
 public:
  Placer(const Blocking& plan, std::span<const ArrayView> operands, std::byte* room)
      : plan_(plan), operands_(operands) {
    for (int k = 1; k < std::ssize(operands); ++k) {
      if (plan.is_crossed_by(k)) panels_[k] = std::exchange(room, room + plan.panel_bytes(operands[k].dtype()));
    }
  }

  Place place(int operand, const Offsets& offsets, int64_t rows, int64_t columns) const {
    const int width = size_of(operands_[operand].dtype());
    std::byte* const first = element_at(operands_[operand], offsets[operand]);
    const Pitch pitch = plan_.pitch(operand);
    std::byte* const panel = panels_[operand];
    if (panel == nullptr) return {first, pitch, pitch.row * width};
    block_copier(width)(panel, plan_.panel_pitch(), first, pitch, rows, columns);
    return {panel, plan_.panel_pitch(), plan_.panel_pitch().row * width};
  }

 private:
  const Blocking& plan_;
  std::span<const ArrayView> operands_;
  std::array<std::byte*, kMostOperands> panels_{};
};

struct MapJob {
  const RowOp& op;
  std::span<const ArrayView> operands;
  Blocking plan;
  unsigned scalars = 0;
  /// The inputs that the row function can't take as they lie.
  unsigned tiled = 0;
};

void map_blocks(const MapJob& job, int64_t begin, int64_t end, std::byte* room) {
  const ArrayView& out = job.operands[0];
  const int count = static_cast<int>(job.operands.size()) - 1;
  std::array<BlockReader, 3> readers;
  const auto reset_reader = [&](int k) { readers[k].reset(job.operands[k + 1].dtype(), job.op.input_types[k]); };
  for (int k = 0; k < count; ++k) reset_reader(k);
  const ConvertRow narrow = row_converter(out.dtype(), job.op.result_type);
  const CopyBlock scatter = block_copier(size_of(out.dtype()));
  const Placer placer(job.plan, job.operands, room);
  Tile computed;
  Tile narrowed;
  for_each_block(job.plan, begin, end, [&](const Offsets& offsets, int64_t height, int64_t columns) {
    const Place target = placer.place(0, offsets, height, columns);
    std::array<Place, 3> sources;
    for (int k = 0; k < count; ++k) {
      sources[k] = placer.place(k + 1, offsets, height, columns);
      // A reader knows a block by its address, which is the same for every panel.
      if (job.plan.is_crossed_by(k + 1)) reset_reader(k);
    }
    const int64_t step = job.plan.tile_rows;
    const bool is_direct = !job.plan.streams && target.pitch.column == 1 && (step == 1 || target.pitch.row == columns);
    for (int64_t row = 0; row < height; row += step) {
      const int64_t rows = std::min(step, height - row);
      std::array<const void*, 3> in{};
      for (int k = 0; k < count; ++k) {
        in[k] = sources[k].row(row);
        if (((job.tiled >> k) & 1U) == 0) continue;
        const bool is_scalar = ((job.scalars >> k) & 1U) != 0;
        in[k] = readers[k].read(in[k], sources[k].pitch, is_scalar ? 1 : rows, is_scalar ? 1 : columns);
      }
      void* const finished = is_direct ? static_cast<void*>(target.row(row)) : &narrowed;
      job.op.function(narrow != nullptr ? &computed : finished, in.data(), job.scalars, rows * columns);
      if (narrow != nullptr) narrow(finished, &computed, rows * columns);
      if (job.plan.streams) {
        stream_bytes(target.row(row), finished, rows * columns * size_of(out.dtype()));
      } else if (!is_direct) {
        scatter(target.row(row), target.pitch, finished, {columns, 1}, rows, columns);
      }
    }
  });
  if (job.plan.streams) end_streaming();
}

void copy_same_type(const ArrayView& to, const ArrayView& from) {
  if (to.data == from.data && *to.info == *from.info) return;
  const std::array operands = {to, from};
  Blocking plan = blocking_of(operands);
  plan.streams =
      plan.tile_rows == 1 && (plan.pitch(1).column == 1 || plan.is_crossed_by(1)) && is_worth_streaming(plan, operands);
  plan.cut(kUntiledBlock);
  const int width = size_of(to.dtype());
  const CopyBlock copy_block = block_copier(width);
  share_blocks(plan, operands, 1, [&](int64_t begin, int64_t end, std::byte* room) {
    if (!plan.streams) {
      return for_each_block(plan, begin, end, [&](const Offsets& offsets, int64_t rows, int64_t columns) {
        copy_block(element_at(to, offsets[0]), plan.pitch(0), element_at(from, offsets[1]), plan.pitch(1), rows,
                   columns);
      });
    }
    const Placer placer(plan, operands, room);
    for_each_block(plan, begin, end, [&](const Offsets& offsets, int64_t rows, int64_t columns) {
      const Place target = placer.place(0, offsets, rows, columns);
      const Place source = placer.place(1, offsets, rows, columns);
      for (int64_t row = 0; row < rows; ++row) stream_bytes(target.row(row), source.row(row), columns * width);
    });
    end_streaming();
  });
}

template <class T>
void pass_on(void* out, const void* const* in, unsigned /*scalars*/, int64_t count) {
  std::copy_n(static_cast<const T*>(in[0]), count, static_cast<T*>(out));
}

}  // namespace

void map(const RowOp& op, const ArrayView& out, std::span<const ArrayView> inputs) {
  if (out.size() == 0 || try_one_row(op, out, inputs)) return;
  SmallVector<ArrayView, kMostOperands> operands{out};
  operands.append(inputs);
  MapJob job{op, operands, blocking_of(operands)};
  Blocking& plan = job.plan;
  plan.streams = is_worth_streaming(plan, operands);
  for (int k = 0; k < std::ssize(inputs); ++k) {
    const Pitch pitch = plan.pitch(k + 1);
    const bool is_scalar =
        ((op.scalar_inputs >> k) & 1U) != 0 && pitch.column == 0 && (plan.tile_rows == 1 || pitch.row == 0);
    const bool is_dense = plan.is_crossed_by(k + 1) || (pitch.column == 1 && plan.tile_rows == 1);
    if (is_scalar) job.scalars |= 1U << k;
    if (inputs[k].dtype() != op.input_types[k] || (!is_scalar && !is_dense)) job.tiled |= 1U << k;
  }
  const bool needs_tiles = plan.streams || job.tiled != 0 || plan.pitch(0).column != 1 || out.dtype() != op.result_type;
  plan.cut(needs_tiles ? kTileElements : kUntiledBlock);
  share_blocks(plan, operands, plan.transposes ? op.cost + 1 : op.cost,
               [&](int64_t begin, int64_t end, std::byte* room) { map_blocks(job, begin, end, room); });
}

void copy(const ArrayView& to, const ArrayView& from) {
  if (to.size() == 0) return;
  if (to.dtype() == from.dtype()) {
    copy_same_type(to, from);
    return;
  }
  const DataType middle = conversion_type(to.dtype(), from.dtype());
  const RowFunction function = visit_compute_type(middle, []<class T>() -> RowFunction { return pass_on<T>; });
  map({function, middle, {middle}}, to, {&from, 1});
}

}  // namespace ndops::cpu
