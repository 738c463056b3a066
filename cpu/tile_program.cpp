#include "cpu/tile_program.h"

#include <cstring>

#include "cpu/rows.h"
#include "ops/strided.h"

namespace ndops::cpu {
namespace {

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

/// Whether nothing reads that value of the program but the conditions of blends that compute in the type.
bool is_only_a_condition(const MapProgram& program, int value, DataType dtype) {
  const auto can_take_a_mask = [&](const MapProgram::Instruction& reader) {
    if (reader.operands[1] == value || reader.operands[2] == value) return false;
    return reader.operands[0] != value ||
           (reader.kind == MapProgram::Kind::kBlend && compute_type(reader.dtype) == dtype);
  };
  return std::ranges::count(program.outputs, value) == 0 && std::ranges::all_of(program.instructions, can_take_a_mask);
}

class Translator : TileProgram {
 public:
  TileProgram run(const MapProgram& program, std::span<const OperandForm> forms, int64_t block_elements) {
    input_count = program.input_count;
    std::vector<int> known;  // for each of the program's values
    for (int k = 0; k < input_count; ++k) {
      const Operand& input = add_operand(forms[k], k);
      values.push_back({forms[k].dtype, forms[k].is_number, input.access == Access::kDirect});
      known.push_back(k);
    }
    while (known.size() < input_count + program.instructions.size()) known.push_back(translate_next(program, known));
    const auto in_full = [&](int value) { return values[value].is_number ? copied(value, false) : value; };
    if (program.reduction) {
      const int value = known[program.outputs[0]];
      result = in_full(converted(value, compute_type(values[value].dtype)));
    } else {
      for (const int output : program.outputs) add_operand(forms[operands.size()], in_full(known[output]));
      for (std::size_t k = input_count; k < operands.size(); ++k) bind_output(operands[k], forms[k]);
    }
    assign_places(block_elements);
    arrange_passes(block_elements, program.reduction.has_value());
    return std::move(*this);
  }

 private:
  const Operand& add_operand(const OperandForm& form, int value) {
    const bool is_direct = form.is_dense || form.is_number;
    const int k = static_cast<int>(operands.size());
    if (!form.is_single || k >= input_count) moving.push_back(k);
    const int width = size_of(form.dtype);
    const bool is_prefetched = form.is_large && form.is_dense && k < input_count;
    return operands.emplace_back(
        Operand{value, width, is_direct ? Access::kDirect : Access::kCopied, is_prefetched, block_copier(width)});
  }

  int add_step(Step step, DataType dtype) {
    for (int& input : step.inputs) {
      if (input == kNone) input = step.inputs[0];
      values[input].last_use = static_cast<int>(values.size());
    }
    values.push_back({dtype, step.is_number});
    steps.push_back(step);
    return static_cast<int>(values.size()) - 1;
  }

  int converted(int value, DataType dtype) {
    const Value from = values[value];
    if (from.dtype == dtype) return value;
    if (from.converted != kNone && values[from.converted].dtype == dtype) return from.converted;
    cost += from.is_number ? 0 : 1;
    const int made =
        add_step({nullptr, row_converter(dtype, from.dtype), {value, kNone, kNone}, 0, from.is_number}, dtype);
    values[value].converted = made;
    return made;
  }

  int copied(int value, bool as_number) {
    const Value from = values[value];
    const RowFunction row = visit_word_type(size_of(from.dtype), []<class Word>() { return copy_row<Word>; });
    return add_step({row, nullptr, {value, kNone, kNone}, from.is_number ? 1U : 0U, as_number}, from.dtype);
  }

  /// Takes the next instruction, given what stands for each of the program's values so far.
  int translate_next(const MapProgram& program, std::span<const int> known) {
    const MapProgram::Instruction& instruction = program.instructions[known.size() - input_count];
    Step step{nullptr, nullptr, {kNone, kNone, kNone}, 0, true};
    int arity = 0;
    for (; arity < 3 && instruction.operands[arity] >= 0; ++arity) {
      step.inputs[arity] = known[instruction.operands[arity]];
      step.is_number = step.is_number && values[step.inputs[arity]].is_number;
    }
    const DataType first = values[step.inputs[0]].dtype;
    if (instruction.kind == MapProgram::Kind::kCast) {
      if (first == instruction.dtype) return copied(step.inputs[0], step.is_number);
      return converted(converted(step.inputs[0], conversion_type(instruction.dtype, first)), instruction.dtype);
    }
    const RowOp op = instruction.kind == MapProgram::Kind::kBlend
                         ? blend_row_op(instruction.dtype)
                         : row_op(instruction.functor, promote(first, values[step.inputs[arity - 1]].dtype));
    for (int k = 0; k < arity; ++k) {
      int& input = step.inputs[k];
      if (!values[input].is_mask) input = converted(input, op.input_types[k]);
      if (step.is_number || !values[input].is_number) continue;
      if (((op.scalar_inputs >> k) & 1U) != 0) {
        step.scalars |= 1U << k;
      } else {
        input = copied(input, false);
      }
    }
    step.row = op.function;
    cost += step.is_number ? 0 : op.cost;
    if (values[step.inputs[0]].is_mask) {
      step.row = nullptr;
      step.registers = register_function(op.result_type);
      step.kind = RegisterStep::Kind::kBlend;
    } else if (const auto kind = RegisterStep::kind_of(instruction.functor);
               kind && instruction.kind == MapProgram::Kind::kFunctor && !step.is_number) {
      const bool compares = op.result_type == kBool;
      step.kind = *kind;
      if (!compares || is_only_a_condition(program, static_cast<int>(known.size()), op.input_types[0])) {
        step.registers = register_function(op.input_types[0]);
      }
      if (compares && step.registers != nullptr) {
        step.row = nullptr;
        const int mask = add_step(step, op.input_types[0]);
        values[mask].is_mask = true;
        return mask;
      }
    }
    return converted(add_step(step, op.result_type), instruction.dtype);
  }

  void bind_output(Operand& output, const OperandForm& form) {
    Value& value = values[output.value];
    for (int k = 0; k < input_count; ++k) {
      if (((form.overwritten >> k) & 1U) != 0 && values[k].last_use > output.value) output.access = Access::kCopied;
    }
    // The lines of an overwritten input are in the cache anyway.
    if (output.access == Access::kDirect && form.is_large && form.overwritten == 0) {
      streams = true;
      if (step_of(output.value).registers != nullptr && value.streamed == kNone) {
        // It gets a place of its own, since later steps mustn't read from there.
        output.value = value.streamed = static_cast<int>(values.size() + (&output - &operands[input_count]));
        return;
      }
      output.access = Access::kStreamed;
    } else if (output.access == Access::kDirect && std::exchange(value.is_in_array, true)) {
      output.access = Access::kCopied;
    }
    value.outlives_steps = true;
  }

  void assign_places(int64_t block_elements) {
    const auto end = static_cast<int>(values.size());
    values[result].outlives_steps = true;
    int widest = 1;
    for (const Value& value : values) {
      if (!value.is_number) widest = std::max(widest, size_of(value.dtype));
    }
    const int64_t tile_bytes = ceil_div(block_elements * widest, kLineBytes) * kLineBytes;
    Dims vacant;
    for (int k = 0; k < end; ++k) {
      Value& value = values[k];
      if (!value.is_in_array) {
        if (value.is_number || vacant.empty()) {
          value.place = std::exchange(bytes, bytes + (value.is_number ? kLineBytes : tile_bytes));
        } else {
          value.place = vacant.back();
          vacant.pop_back();
        }
      }
      if (k < input_count) continue;
      for (const int input : step_of(k).inputs) {
        const Value& used = values[input];
        // A gathered input keeps its tile, since a broadcast one serves block after block.
        if (input < input_count || used.last_use != k || used.is_number || used.outlives_steps) continue;
        if (std::ranges::count(vacant, used.place) == 0) vacant.push_back(used.place);  // a step may read it twice
      }
    }
  }

  std::vector<RegisterStep> register_steps_for(std::span<const int> run) const {
    std::vector<RegisterStep> made;
    int held = kNone;
    for (const int value : run) {
      const Step& step = step_of(value);
      const auto [first, second, third] = step.inputs;
      const auto is_number = [&](int input) { return values[input].is_number ? 1U : 0U; };
      const bool squares = step.kind == RegisterStep::Kind::kMultiply && first == second;
      const RegisterStep::Kind kind = squares ? RegisterStep::Kind::kSquare : step.kind;
      RegisterStep added;
      added.loaded = first;
      unsigned form = 0;
      if (kind == RegisterStep::Kind::kBlend) {
        added.others = {second, third};
        form = is_number(second) | (is_number(third) << 1U);
      } else if (kind < RegisterStep::Kind::kNeg) {
        const bool is_swapped = first != held && (second == held || values[first].is_number);
        added.loaded = is_swapped ? second : first;
        added.others[0] = is_swapped ? first : second;
        form = is_number(added.others[0]) | (is_swapped ? 2U : 0U);
      }
      added.code = RegisterStep::code_of(kind, form);
      if (added.loaded == held) added.loaded = kNone;
      if (held != kNone && !values[held].outlives_steps && values[held].last_use <= value &&
          std::ranges::count(added.others, held) == 0) {
        made.back().stored = kNone;
      }
      if (values[value].outlives_steps || values[value].last_use != kNone) added.stored = value;
      added.streamed = values[value].streamed;
      made.push_back(added);
      held = value;
    }
    return made;
  }

  /// Numbers come first, so that they part no run of register steps.
  void arrange_passes(int64_t block_elements, bool is_folded) {
    SmallVector<int, 24> rows;
    for (int value = input_count; value < std::ssize(values); ++value) {
      if (values[value].is_number) {
        passes.push_back({value});
      } else {
        rows.push_back(value);
      }
    }
    const std::size_t on_numbers = passes.size();
    for (const int* first = rows.begin(); first != rows.end();) {
      const Step& step = step_of(*first);
      const int* end = first + 1;
      while (step.registers != nullptr && end != rows.end() && step_of(*end).registers == step.registers) ++end;
      Pass& pass = passes.emplace_back(Pass{*first});
      if (step.registers != nullptr && (end - first > 1 || step.row == nullptr || values[*first].streamed != kNone)) {
        pass.register_steps = register_steps_for({first, end});
      }
      first = end;
    }
    // A single pass reads steadily, which the processor follows by itself.
    const auto on_rows = static_cast<int64_t>(passes.size() - on_numbers);
    if (on_rows > 1 || is_folded) prefetched_share = ceil_div(block_elements, std::max<int64_t>(on_rows, 1));
  }
};

}  // namespace

TileProgram TileProgram::translate(const MapProgram& program, std::span<const OperandForm> forms,
                                   int64_t block_elements) {
  return Translator().run(program, forms, block_elements);
}

}  // namespace ndops::cpu
