#include "cpu/tile_program.h"

#include <cstring>

#include "cpu/rows.h"
#include "cpu/streaming.h"

namespace ndops::cpu {
namespace {

constexpr int64_t kLineBytes = 64;
/// Fewer elements may well be in the L2 cache.
constexpr int64_t kFewestPrefetched = int64_t{1} << 17;

template <class Word>
void copy_row(void* out, const void* const* in, unsigned scalars, int64_t count) {
  if (scalars == 0) {
    std::memmove(out, in[0], count * sizeof(Word));
  } else {
    Word word;
    std::memcpy(&word, in[0], sizeof(Word));
    std::fill_n(static_cast<Word*>(out), count, word);
  }
}

}  // namespace

TileProgram::TileProgram(const MapProgram& program, std::span<const ArrayView> operands, const MapBlocking& blocking,
                         int64_t element_count)
    : input_count_(program.input_count), prefetches_(element_count >= kFewestPrefetched) {
  const int64_t block_elements = blocking.block_rows * blocking.block_columns;
  SmallVector<int, 40> values;  // for each of the program's
  for (int k = 0; k < input_count_; ++k) {
    Operand& input = operands_.emplace_back(operand_for(operands[k], k, k, blocking));
    const bool is_number = block_elements > 1 && (input.pitch.column == 0 || blocking.block_columns == 1) &&
                           (input.pitch.row == 0 || blocking.block_rows == 1);
    if (is_number) input.access = Access::kDirect;
    values_.push_back({operands[k].dtype(), is_number, input.access == Access::kDirect});
    values.push_back(k);
  }
  for (const MapProgram::Instruction& instruction : program.instructions) {
    values.push_back(translate(instruction, values));
  }
  const auto in_full = [&](int value) { return values_[value].is_number ? copied(value, false) : value; };
  if (program.reduction) {
    const int value = values[program.outputs[0]];
    result_ = in_full(converted(value, compute_type(values_[value].dtype)));
  } else {
    int64_t written = 0;
    for (std::size_t k = input_count_; k < operands.size(); ++k) {
      operands_.push_back(operand_for(operands[k], k, in_full(values[program.outputs[k - input_count_]]), blocking));
      written += operands[k].info->byte_size();
    }
    for (Operand& output : std::span(operands_).subspan(input_count_)) {
      bind_output(output, outgrows_cache(written));
    }
  }
  assign_places(block_elements);
}

int TileProgram::add_step(Step step, DataType dtype) {
  for (int& input : step.inputs) {
    if (input == kNone) input = step.inputs[0];
    values_[input].last_use = static_cast<int>(values_.size());
  }
  row_step_count_ += step.is_number ? 0 : 1;
  values_.push_back({dtype, step.is_number});
  steps_.push_back(step);
  return static_cast<int>(values_.size()) - 1;
}

int TileProgram::converted(int value, DataType dtype) {
  const Value from = values_[value];
  if (from.dtype == dtype) return value;
  if (from.converted != kNone && values_[from.converted].dtype == dtype) return from.converted;
  cost_ += from.is_number ? 0 : 1;
  const int result =
      add_step({nullptr, row_converter(dtype, from.dtype), {value, kNone, kNone}, 0, from.is_number}, dtype);
  values_[value].converted = result;
  return result;
}

int TileProgram::copied(int value, bool as_number) {
  const Value from = values_[value];
  const RowFunction row = visit_word_type(size_of(from.dtype), []<class Word>() { return copy_row<Word>; });
  return add_step({row, nullptr, {value, kNone, kNone}, from.is_number ? 1U : 0U, as_number}, from.dtype);
}

int TileProgram::translate(const MapProgram::Instruction& instruction, std::span<const int> values) {
  Step step{nullptr, nullptr, {kNone, kNone, kNone}, 0, true};
  int arity = 0;
  for (; arity < 3 && instruction.operands[arity] >= 0; ++arity) {
    step.inputs[arity] = values[instruction.operands[arity]];
    step.is_number = step.is_number && values_[step.inputs[arity]].is_number;
  }
  const DataType first = values_[step.inputs[0]].dtype;
  if (instruction.kind == MapProgram::Kind::kCast) {
    if (first == instruction.dtype) return copied(step.inputs[0], step.is_number);
    return converted(converted(step.inputs[0], conversion_type(instruction.dtype, first)), instruction.dtype);
  }
  const RowOp op = instruction.kind == MapProgram::Kind::kBlend
                       ? blend_row_op(instruction.dtype)
                       : row_op(instruction.functor, promote(first, values_[step.inputs[arity - 1]].dtype));
  for (int k = 0; k < arity; ++k) {
    int& input = step.inputs[k];
    input = converted(input, op.input_types[k]);
    if (step.is_number || !values_[input].is_number) continue;
    if (((op.scalar_inputs >> k) & 1U) != 0) {
      step.scalars |= 1U << k;
    } else {
      input = copied(input, false);
    }
  }
  step.row = op.function;
  cost_ += step.is_number ? 0 : op.cost;
  return converted(add_step(step, op.result_type), instruction.dtype);
}

TileProgram::Operand TileProgram::operand_for(const ArrayView& view, std::size_t k, int value,
                                              const MapBlocking& blocking) const {
  const Pitch pitch{blocking.rows.strides[k], blocking.columns.strides[k]};
  const bool has_whole_rows = blocking.block_columns == blocking.columns.extent && pitch.row == blocking.block_columns;
  const bool is_dense =
      (pitch.column == 1 || blocking.block_columns == 1) && (blocking.block_rows == 1 || has_whole_rows);
  const int width = size_of(view.dtype());
  const bool is_prefetched = prefetches_ && is_dense && pitch.column == 1 && view.size() >= kFewestPrefetched;
  return {view.as<std::byte>(), width, pitch, value, is_dense ? Access::kDirect : Access::kCopied, is_prefetched, {}};
}

void TileProgram::bind_output(Operand& output, bool streams) {
  Value& value = values_[output.value];
  for (const Operand& input : std::span(operands_).first(input_count_)) {
    if (input.data != output.data) continue;
    streams = false;  // its lines are in the cache anyway
    output.is_prefetched = false;
    if (values_[input.value].last_use > output.value) output.access = Access::kCopied;
  }
  if (output.access != Access::kDirect) return;
  if (streams) {
    output.access = Access::kStreamed;
    output.is_prefetched = false;
    streams_ = true;
  } else if (std::exchange(value.is_in_array, true)) {
    output.access = Access::kCopied;
  }
}

void TileProgram::assign_places(int64_t block_elements) {
  // A gathered input keeps its tile, since a broadcast one serves block after block.
  const auto end = static_cast<int>(values_.size());
  values_[result_].last_use = end;
  for (Operand& operand : operands_) {
    values_[operand.value].last_use = end;
    if (operand.access == Access::kCopied) operand.copy = block_copier(operand.width);
  }
  int widest = 1;
  for (const Value& value : values_) {
    if (!value.is_number) widest = std::max(widest, size_of(value.dtype));
  }
  const int64_t tile_bytes = ceil_div(block_elements * widest, kLineBytes) * kLineBytes;
  Dims vacant;
  for (int k = 0; k < end; ++k) {
    Value& value = values_[k];
    if (!value.is_in_array) {
      if (value.is_number || vacant.empty()) {
        value.place = std::exchange(bytes_, bytes_ + (value.is_number ? kLineBytes : tile_bytes));
      } else {
        value.place = vacant.back();
        vacant.pop_back();
      }
    }
    if (k < input_count_) continue;
    for (const int input : steps_[k - input_count_].inputs) {
      Value& used = values_[input];
      if (used.last_use != k || used.is_number) continue;
      used.last_use = kNone;  // a step may read it twice
      vacant.push_back(used.place);
    }
  }
}

TileRunner::TileRunner(const TileProgram& program) : program_(program) {
  std::byte* const memory = program.bytes_ <= std::ssize(own_memory_)
                                ? own_memory_.data()
                                : more_memory_.emplace(program.bytes_).as<std::byte>();
  for (const TileProgram::Value& value : program.values_) places_.push_back(memory + value.place);
  blocks_.resize(program.operands_.size(), nullptr);
}

TileRunner::~TileRunner() {
  if (program_.streams_) end_streaming();
}

const void* TileRunner::run(const MapOffsets& origin, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  using Access = TileProgram::Access;
  const int64_t count = rows * columns;
  const auto input_count = static_cast<std::size_t>(program_.input_count_);
  const bool has_same_extents = (std::exchange(rows_, rows) == rows) & (std::exchange(columns_, columns) == columns);
  // Memory would idle while the steps work in the cache, so each step asks for a share of the next block. That is
  // taken to lie as far from this one as this one from the last.
  struct Ahead {
    std::uintptr_t next;
    std::uintptr_t end;
    std::uintptr_t share;
  };
  std::array<Ahead, std::tuple_size_v<MapOffsets>> ahead;
  std::size_t ahead_count = 0;
  const int64_t share =
      program_.prefetches_ ? (static_cast<int>(count) / std::max(program_.row_step_count_, 1)) + 1 : 0;

  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    const TileProgram::Operand& operand = program_.operands_[k];
    std::byte* const block =
        operand.data + ((origin[k] + (row * operand.pitch.row) + (column * operand.pitch.column)) * operand.width);
    const std::byte* const last = std::exchange(blocks_[k], block);
    if (operand.access == Access::kDirect) {
      places_[operand.value] = block;
    } else if (k < input_count && (block != last || !has_same_extents)) {
      operand.copy(places_[k], {columns, 1}, block, operand.pitch, rows, columns);
    }
    if (operand.is_prefetched && last != nullptr) {
      const std::uintptr_t next = reinterpret_cast<std::uintptr_t>(block) + (block - last);
      ahead[ahead_count++] = {next, next + (count * operand.width), static_cast<std::uintptr_t>(share * operand.width)};
    }
  }

  void* const* out = places_.data() + input_count;
  for (const TileProgram::Step& step : program_.steps_) {
    for (Ahead& lines : std::span(ahead).first(step.is_number ? 0 : ahead_count)) {
      const std::uintptr_t stop = std::min(lines.end, lines.next + lines.share);
      for (; lines.next < stop; lines.next += kLineBytes) __builtin_prefetch(reinterpret_cast<const void*>(lines.next));
    }
    const std::array<const void*, 3> in = {places_[step.inputs[0]], places_[step.inputs[1]], places_[step.inputs[2]]};
    if (step.row != nullptr) {
      step.row(*out++, in.data(), step.scalars, step.is_number ? 1 : count);
    } else {
      step.convert(*out++, in[0], step.is_number ? 1 : count);
    }
  }

  for (std::size_t k = input_count; k < blocks_.size(); ++k) {
    const TileProgram::Operand& output = program_.operands_[k];
    if (output.access == Access::kStreamed) {
      stream_bytes(blocks_[k], places_[output.value], count * output.width);
    } else if (output.access == Access::kCopied) {
      output.copy(blocks_[k], output.pitch, places_[output.value], {columns, 1}, rows, columns);
    }
  }
  return places_[program_.result_];
}

}  // namespace ndops::cpu
