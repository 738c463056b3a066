#pragma once

#include "ops/map_program.h"
#include "ops/strided.h"

// The loop nest of a fused chain, which has far more operands than ops/strided.h carries along.

namespace ndops::cpu {

/// For each operand, in elements: the inputs, then the outputs.
using MapOffsets = std::array<int64_t, MapProgram::kMostInputs + MapProgram::kMostOutputs>;

struct MapAxis {
  int64_t extent = 1;
  MapOffsets strides = {};
};

/// Outermost first.
class MapAxes : public SmallVector<MapAxis, 4> {
 public:
  MapAxes() = default;
  /// As few axes as the operands' strides allow, in the order in which the operand `model` lies in memory.
  MapAxes(IntSpan shape, std::span<const ArrayView> operands, std::size_t model);

  /// Removes and returns the innermost axis, or gives a unit one.
  MapAxis pop();
  int64_t position_count() const;
  /// Adds the offsets of a position, counted in row-major order.
  void advance(std::span<int64_t> offsets, int64_t position) const;
};

}  // namespace ndops::cpu
