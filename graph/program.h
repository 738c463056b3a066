#pragma once

#include "ndops/graph/graph.h"

namespace ndops {

/// What a graph computes: the part that is traced, saved and loaded.
struct Program {
  static constexpr int kAbsent = -1;

  std::span<const ValueInfo> inputs() const { return std::span(values).first(input_count); }

  /// Throws unless every number refers to an earlier value and the names are usable.
  void check() const;
  /// Throws unless the arrays have the inputs' types and shapes.
  void check_inputs(ArraySpan arrays) const;
  /// Calls the ops in order, on the inputs followed by the weights.
  Arrays interpret(ArraySpan sources) const;

  std::vector<ValueInfo> values;
  std::size_t input_count = 0;
  std::vector<NDArray> weights;
  std::vector<GraphNode> nodes;
  std::vector<ValueInfo> outputs;
  std::vector<int> output_values;
};

Program trace_program(const std::vector<ValueInfo>& inputs, const std::function<NamedResults(ArraySpan)>& function,
                      const NamedArrays& weight_names);

void write_ndg(const Program& program, const std::filesystem::path& path);
/// The weights point into `bytes`, which must be aligned to kAlignment, and keep `owner` alive.
Program read_ndg(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner);

}  // namespace ndops
