#pragma once

#include <array>

#include "cuda/generated/job.h"
#include "ndops/ops/kernel.h"
#include "ops/map_program.h"

namespace ndops::cuda::generated {

inline constexpr int kMostOperands = MapProgram::kMostInputs + MapProgram::kMostOutputs;
/// Of more than one element. More would overfill a kernel's parameter.
inline constexpr int kMostAxes = 8;

/// All that a kernel is specialised on, beside its program. See chain.cuh. The operands are the inputs, then the
/// outputs.
struct Form {
  std::uint8_t operands = 0;
  std::uint8_t rank = 0;
  std::uint8_t walked_rank = 0;
  std::uint8_t lanes = 1;
  std::uint8_t lane_axis = 0;
  bool has_wide_index = false;
  std::array<DataType, kMostOperands> types = {};
  std::array<Access, kMostOperands> accesses = {};
};

/// A call as a nest of loops, with as few axes as the operands' strides allow.
struct Loops {
  struct Axis {
    int64_t extent = 1;
    std::array<int64_t, kMostOperands> strides = {};
  };

  /// Of a map.
  explicit Loops(const KernelCall& call);
  /// Of a reduction over the given axes of `shape`, which are sorted.
  Loops(const KernelCall& call, IntSpan shape, IntSpan reduced);

  /// The axis's extent, counted in items if the lanes lie along it.
  int64_t items_along(int axis) const { return axes[axis].extent / (axis == form.lane_axis ? form.lanes : 1); }
  int64_t items_among(int first, int end) const;

  Form form;
  /// The walked axes, then a reduction's kept ones: at least one of each, and the innermost first.
  SmallVector<Axis, kMostAxes + 1> axes;
  std::array<void*, kMostOperands> data = {};
};

}  // namespace ndops::cuda::generated
