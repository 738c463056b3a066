#pragma once

#include <atomic>
#include <limits>

#include "ndops/graph/graph.h"

namespace ndops {

class DeferredWeight;

/// What a graph computes: the part that is traced, imported, saved and loaded. A subgraph has no weights; whatever it
/// uses from around it is among its inputs, whose names and types mean nothing.
struct Program {
  static constexpr int kAbsent = -1;
  /// How deep subgraphs may be nested.
  static constexpr int kDeepest = 64;
  static constexpr int kUnused = -1;
  static constexpr int kIsOutput = std::numeric_limits<int>::max();

  struct Weight {
    std::string name;
    NDArray array;
    WeightRole role = WeightRole::kConstant;
    /// Set if the elements may still be in the file. Whoever replaces the array must clear it.
    std::shared_ptr<const DeferredWeight> deferred = nullptr;

    /// The array, once its elements are there and have been tested. Without this, only its layout may be used.
    const NDArray& checked() const;
  };
  /// What the inputs' shapes mean.
  enum class Shapes : std::uint8_t {
    kBinding,
    kExported,  ///< Binding, and an exporter chose them.
    kHints,     ///< Not checked, but quoted if a run fails.
  };

  int source_count() const { return static_cast<int>(inputs.size() + weights.size()); }
  /// Null unless the value is a weight.
  const Weight* weight_at(int value) const {
    return value >= std::ssize(inputs) && value < source_count() ? &weights[value - inputs.size()] : nullptr;
  }
  bool uses(int value) const { return last_use[value] != kUnused; }

  /// Checks that every number refers to an earlier value, and fills in the fields at the end.
  void finish();
  /// Checks what only the outermost graph has: usable names.
  void check_names() const;

  std::vector<ValueInfo> inputs;
  std::map<int, int> defaults;  ///< For some inputs, the place among the weights of what is used if they are left out.
  Shapes input_shapes = Shapes::kBinding;
  std::vector<Weight> weights;
  std::vector<GraphNode> nodes;
  std::vector<ValueInfo> outputs;
  std::vector<int> output_values;  ///< In a subgraph, kAbsent for one that nothing needs.
  std::map<std::string, int, std::less<>> named_values;
  std::vector<std::string> loss_names;
  std::map<std::string, std::string> metadata;

  /// For each value, the last node that uses it, or kUnused or kIsOutput.
  std::vector<int> last_use;
  /// These two include the subgraphs.
  std::size_t total_nodes = 0;
  int depth = 0;
};

/// The library's own door to a Graph's program.
struct detail::GraphAccess {
  static const Program& program(const Graph& graph);
  /// The program must be finished.
  static Graph graph(Program program, const GraphOptions& options = {});
};

/// Gives the values the numbers of a Program, and finishes it. Until now they may have had any distinct numbers:
/// `sources` are those of the inputs and weights. Names of values that don't exist are dropped.
void renumber(Program& program, std::span<const int> sources);

/// The node's name, or else its op and its first value's number.
std::string label_of(const GraphNode& node);

/// Runs `body`, and adds the node's name, if it has one, to an Error that it throws.
template <class Body>
decltype(auto) naming_node(const GraphNode& node, const Body& body) {
  try {
    return body();
  } catch (Error& error) {
    if (!node.name.empty()) error.add_note(text(", at node '", node.name, "'"));
    throw;
  }
}

/// A read-only handle to the array, which nothing may write to from now on. Plans compute with small ones.
NDArray as_constant(const NDArray& array);

}  // namespace ndops
