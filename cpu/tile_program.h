#pragma once

#include "cpu/blocks.h"
#include "cpu/map.h"
#include "cpu/register_steps.h"
#include "ops/map_program.h"

// A fused chain runs on one small block of its arrays at a time, so that what lies between its steps stays in the L1
// cache. The steps are the row functions and conversions that the primitives use, or register steps that round alike.

namespace ndops::cpu {

inline constexpr int64_t kLineBytes = 64;

/// All that a translation may know of an operand.
struct OperandForm {
  DataType dtype;
  bool is_single : 1;  ///< It has one element.
  bool is_number : 1;  ///< An input that is the same all over each block.
  bool is_dense : 1;   ///< Each block lies in one piece.
  bool is_large : 1;   ///< It is worth prefetching, or as an output worth streaming.
  /// For an output, bit k says that it is the very elements of input k.
  std::uint32_t overwritten;
};

/// A MapProgram, translated for operands of given forms. TileRunner runs it.
struct TileProgram {
  static constexpr int kNone = -1;

  /// The inputs, then each step's result.
  struct Value {
    DataType dtype;
    bool is_number;  ///< Whether it is the same all over a block, so that only one element is computed.
    bool is_in_array = false;
    bool is_mask = false;  ///< A register step's stand-in for bools.
    bool outlives_steps = false;
    int last_use = kNone;   ///< By a step.
    int streamed = kNone;   ///< The place in a runner's table of the output that a register step streams it to.
    int converted = kNone;  ///< The latest value that is this one in another type.
    int64_t place = 0;      ///< In a runner's memory.
  };
  /// It has a row function or a conversion, unless it makes or reads a mask.
  struct Step {
    RowFunction row;
    ConvertRow convert;
    std::array<int, 3> inputs;
    unsigned scalars;
    bool is_number;
    RegisterFunction registers = nullptr;  ///< If it can be a register step too.
    RegisterStep::Kind kind = {};
  };
  /// One trip over a block: the step that makes `value`, or register steps from that one on.
  struct Pass {
    int value;
    std::vector<RegisterStep> register_steps = {};
  };
  enum class Access : std::uint8_t { kDirect, kCopied, kStreamed };
  struct Operand {
    int value;
    int width;
    Access access;
    bool is_prefetched;
    CopyBlock copy;
  };

  /// The forms are the inputs', then the outputs'; a program with a reduction writes to none.
  static TileProgram translate(const MapProgram& program, std::span<const OperandForm> forms, int64_t block_elements);

  const Step& step_of(int value) const { return steps[value - input_count]; }

  int input_count = 0;
  int cost = 0;                  ///< Time per element, in additions.
  int result = 0;                ///< What a reduction takes.
  int64_t prefetched_share = 0;  ///< The elements that each pass asks for.
  int64_t bytes = 0;             ///< Of a runner's memory.
  bool streams = false;
  std::vector<Value> values;
  std::vector<Step> steps;
  std::vector<Pass> passes;
  std::vector<Operand> operands;
  std::vector<int> moving;  ///< The operands that aren't at one address for all blocks.
};

}  // namespace ndops::cpu
