#include "ops/map_program.h"

#include "ops/fused_ops.h"

namespace ndops {
namespace {

constexpr std::size_t kWordsPerInstruction = 6;
constexpr int64_t kNoReduction = -1;

std::vector<ArgSchema> program_schema() {
  return {{"input_count", ArgKind::kInt},
          {"instructions", ArgKind::kInts},
          {"outputs", ArgKind::kInts},
          {"mode", ArgKind::kInt},
          {"axes", ArgKind::kInts}};
}

}  // namespace

MapProgram MapProgram::from(const Args& args) {
  MapProgram program;
  program.input_count = static_cast<int>(args[0].as_int());
  const IntSpan words = args[1].as_ints();
  for (std::size_t k = 0; k < words.size(); k += kWordsPerInstruction) {
    const auto word = [&](std::size_t place) { return static_cast<int>(words[k + place]); };
    program.instructions.push_back({static_cast<Kind>(word(0)),
                                    static_cast<Functor>(word(1)),
                                    static_cast<DataType>(word(2)),
                                    {word(3), word(4), word(5)}});
  }
  for (const int64_t value : args[2].as_ints()) program.outputs.push_back(static_cast<int>(value));
  if (args[3].as_int() != kNoReduction) {
    program.reduction = {static_cast<ReduceMode>(args[3].as_int()), Dims(args[4].as_ints())};
  }
  return program;
}

Args MapProgram::to_args() const {
  Dims words;
  for (const auto& [kind, functor, dtype, operands] : instructions) {
    words.append(IntSpan{static_cast<int64_t>(kind), static_cast<int64_t>(functor), static_cast<int64_t>(dtype),
                         operands[0], operands[1], operands[2]});
  }
  Dims results;
  for (const int value : outputs) results.push_back(value);
  Args args;
  args.reserve(5);
  args.emplace_back(input_count);
  args.emplace_back(words);
  args.emplace_back(results);
  args.emplace_back(reduction ? static_cast<int64_t>(reduction->mode) : kNoReduction);
  args.emplace_back(reduction ? reduction->axes : Dims());
  return args;
}

const DeclarableOp& fused_map_op() {
  static const DeclarableOp& op = detail::make_fused_op("fused.map", program_schema(), true);
  return op;
}

const DeclarableOp& fused_map_reduce_op() {
  static const DeclarableOp& op = detail::make_fused_op("fused.map_reduce", program_schema());
  return op;
}

}  // namespace ndops
