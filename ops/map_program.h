#pragma once

#include <optional>

#include "ndops/ops/declarable_op.h"
#include "ops/functors.h"
#include "ops/modes.h"

namespace NDOPS_API ndops {

/// A chain of elementwise primitives. Its values are numbered: the call's inputs, then the instructions' results. The
/// inputs have any types and strides, and broadcast against each other; numbers are inputs of rank 0.
struct MapProgram {
  static constexpr int kMostInputs = 24;
  static constexpr int kMostOutputs = 8;
  static constexpr int kMostInstructions = 96;

  enum class Kind : std::uint8_t { kFunctor, kBlend, kCast };
  /// Does what its primitive does: it promotes its operands in the same way, and rounds its result to `dtype`.
  struct Instruction {
    Kind kind = Kind::kFunctor;
    Functor functor = {};
    DataType dtype = kFloat32;
    std::array<int, 3> operands = {-1, -1, -1};  ///< In the primitive's order, then -1.
  };
  /// As `reduce` does it, so the call's result lacks those axes of the broadcast shape.
  struct Reduction {
    ReduceMode mode = ReduceMode::kSum;
    Dims axes;
  };

  static MapProgram from(const Args& args);
  Args to_args() const;

  int input_count = 0;
  SmallVector<Instruction, 16> instructions;
  SmallVector<int, kMostOutputs> outputs;  ///< Each is an instruction's result, and has the broadcast shape.
  std::optional<Reduction> reduction;      ///< Of the only output.
};

/// `fused.map`, and for a program with a reduction `fused.map_reduce`. Both are as in ops/fused_ops.h. An output of the
/// first may be the very elements of any input, if the kernel says so.
const DeclarableOp& fused_map_op();
const DeclarableOp& fused_map_reduce_op();

}  // namespace ndops
