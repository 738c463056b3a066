#include "cpu/tile_runner.h"

#include "array/per_thread.h"
#include "cpu/streaming.h"
#include "ops/lru_cache.h"

namespace ndops::cpu {
namespace {

constexpr std::size_t kCachedProgramsPerThread = 1024;

struct ThreadCache : LruCache<const TileProgram> {
  ThreadCache() : LruCache(kCachedProgramsPerThread) {}
};

OperandForm form_of(const ArrayView& view, Pitch pitch, const MapBlocking& blocking) {
  const bool is_one_row = blocking.block_rows == 1;
  const bool is_one_column = blocking.block_columns == 1;
  const bool has_whole_rows = blocking.block_columns == blocking.columns.extent && pitch.row == blocking.block_columns;
  const bool is_dense = (pitch.column == 1 || is_one_column) && (is_one_row || has_whole_rows);
  return {.dtype = view.dtype(),
          .is_single = view.size() == 1,
          .is_number = !is_dense && (pitch.column == 0 || is_one_column) && (pitch.row == 0 || is_one_row),
          .is_dense = is_dense,
          .is_large = false,
          .overwritten = 0};
}

/// The lines of an operand's next block that haven't been asked for yet.
struct Ahead {
  void prefetch_share() {
    for (const std::uintptr_t stop = std::min(end, next + share); next < stop; next += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<const void*>(next));
    }
  }

  std::uintptr_t next;
  std::uintptr_t end;
  std::uintptr_t share;
};

}  // namespace

TiledCall::TiledCall(const KernelCall& call, std::span<const ArrayView> all, const MapBlocking& blocks)
    : operands(all), blocking(blocks) {
  const std::size_t input_count = call.inputs.size();
  const int64_t block_elements = blocking.block_rows * blocking.block_columns;
  int64_t written = 0;
  for (const ArrayView& output : call.outputs) written += output.info->byte_size();
  SmallVector<OperandForm, std::tuple_size_v<MapOffsets>> forms;
  CallKey key;
  key.add(call.args);
  key.add(block_elements);
  for (std::size_t k = 0; k < all.size(); ++k) {
    OperandForm& form =
        forms.emplace_back(form_of(all[k], {blocking.rows.strides[k], blocking.columns.strides[k]}, blocking));
    form.is_large = outgrows_cache(k < input_count ? all[k].info->byte_size() : written);
    for (std::size_t input = 0; k >= input_count && input < input_count; ++input) {
      if (all[input].data == all[k].data) form.overwritten |= 1U << input;
    }
    int64_t word = (int64_t{form.overwritten} << 8U) + static_cast<int64_t>(form.dtype);
    for (const bool flag : {form.is_single, form.is_number, form.is_dense, form.is_large})
      word = (2 * word) + (flag ? 1 : 0);
    key.add(word);
  }
  auto& cache = per_thread<ThreadCache>();
  program = cache.find(key);
  if (program) return;
  program =
      std::make_shared<const TileProgram>(TileProgram::translate(MapProgram::from(call.args), forms, block_elements));
  cache.insert(key, program);
}

TileRunner::TileRunner(const TiledCall& call, std::byte* memory) : call_(call), program_(*call.program) {
  places_.resize_for_overwrite(program_.values.size() + MapProgram::kMostOutputs);
  for (std::size_t k = 0; k < program_.values.size(); ++k) places_[k] = memory + program_.values[k].place;
  for (int k = 0; k < program_.input_count; ++k) {
    if (program_.values[k].is_in_array) places_[k] = call.operands[k].data;
  }
  std::fill_n(blocks_.begin(), program_.operands.size(), nullptr);
}

TileRunner::~TileRunner() {
  if (program_.streams) end_streaming();
}

const void* TileRunner::run(const MapOffsets& origin, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  using Access = TileProgram::Access;
  const int64_t count = rows * columns;
  const bool has_same_extents = rows == rows_ && columns == columns_;
  rows_ = rows;
  columns_ = columns;
  // Memory would idle while the steps work in the cache, so each step asks for a share of the next block. That is
  // taken to lie as far from this one as this one from the last.
  std::array<Ahead, std::tuple_size_v<MapOffsets>> ahead;
  std::size_t ahead_count = 0;
  const auto share = static_cast<std::uintptr_t>(program_.prefetched_share);

  for (const int k : program_.moving) {
    const TileProgram::Operand& operand = program_.operands[k];
    const Pitch pitch = pitch_of(k);
    std::byte* const block =
        call_.operands[k].as<std::byte>() + ((origin[k] + (row * pitch.row) + (column * pitch.column)) * operand.width);
    const std::byte* const last = std::exchange(blocks_[k], block);
    if (operand.access == Access::kDirect) {
      places_[operand.value] = block;
    } else if (k < program_.input_count && (block != last || !has_same_extents)) {
      operand.copy(places_[k], {columns, 1}, block, pitch, rows, columns);
    }
    if (operand.is_prefetched && share > 0 && last != nullptr) {
      const std::uintptr_t next = reinterpret_cast<std::uintptr_t>(block) + (block - last);
      ahead[ahead_count++] = {next, next + (count * operand.width), share * operand.width};
    }
  }

  for (const TileProgram::Pass& pass : program_.passes) {
    const TileProgram::Step& step = program_.step_of(pass.value);
    for (Ahead& lines : std::span(ahead).first(step.is_number ? 0 : ahead_count)) lines.prefetch_share();
    if (!pass.register_steps.empty()) {
      step.registers(pass.register_steps, places_.data(), count);
      continue;
    }
    const std::array<const void*, 3> in = {places_[step.inputs[0]], places_[step.inputs[1]], places_[step.inputs[2]]};
    if (step.row != nullptr) {
      step.row(places_[pass.value], in.data(), step.scalars, step.is_number ? 1 : count);
    } else {
      step.convert(places_[pass.value], in[0], step.is_number ? 1 : count);
    }
  }

  for (std::size_t k = program_.input_count; k < program_.operands.size(); ++k) {
    const TileProgram::Operand& output = program_.operands[k];
    if (output.access == Access::kStreamed) {
      stream_bytes(blocks_[k], places_[output.value], count * output.width);
    } else if (output.access == Access::kCopied) {
      output.copy(blocks_[k], pitch_of(k), places_[output.value], {columns, 1}, rows, columns);
    }
  }
  return places_[program_.result];
}

}  // namespace ndops::cpu
