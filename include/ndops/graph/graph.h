#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ndops/array/named_arrays.h"
#include "ndops/ops/declarable_op.h"

namespace NDOPS_API ndops {

/// The type of a graph's value, and what is known of its shape. Only inputs, weights and outputs have names.
struct ValueInfo {
  std::string name;
  DataType dtype = kFloat32;
  PartialShape shape;
};

/// One op call. Values are numbered in the order in which they are made: inputs, weights, then nodes' outputs.
struct GraphNode {
  const DeclarableOp* op = nullptr;
  std::vector<int> inputs;  ///< -1 for an optional input that is left out.
  Args args;
  int first_output = 0;
  int output_count = 1;
};

/// What running a graph on inputs of given shapes takes.
struct PlanSummary {
  int kernel_calls = 0;
  int64_t arena_bytes = 0;   ///< The one block that holds all intermediate results.
  int prepared_weights = 0;  ///< Weights that the back end keeps in a faster form.
};

/// A traced function's results, and a name for each.
struct NamedResults {
  std::vector<std::string> names;
  Arrays arrays;
};

/// An immutable list of op calls. Copies share it, and any number of threads may run it at once.
class Graph {
 public:
  /// Runs the function once, on arrays without elements, and records the ops that its results depend on.
  ///
  ///     const Graph graph = Graph::trace({{"x", kFloat32, {-1, 64}}}, {"y"},
  ///                                      [&](ArraySpan in) { return Arrays{relu(matmul(in[0], w))}; });
  ///
  /// Other arrays that the ops use become the graph's weights, under their names in `weight_names` if they are
  /// there. They are shared, not copied: a run sees whatever has been written to them since.
  static Graph trace(const std::vector<ValueInfo>& inputs, const std::vector<std::string>& output_names,
                     const std::function<Arrays(ArraySpan)>& function, const NamedArrays& weight_names = {});
  /// The same for a function that names its results itself.
  static Graph trace_named(const std::vector<ValueInfo>& inputs, const std::function<NamedResults(ArraySpan)>& function,
                           const NamedArrays& weight_names = {});

  /// Opens an .ndg file, checking all of it. The weights are read-only. A file of over 1 GiB stays mapped, and
  /// must then be replaced by renaming, never by writing into it.
  static Graph load(const std::filesystem::path& path);
  /// The same from memory, which is copied.
  static Graph load_bytes(std::span<const std::byte> bytes);
  /// Writes an .ndg file, which replaces an older one only once it is complete.
  void save(const std::filesystem::path& path) const;

  /// Computes the outputs, which are new C-contiguous arrays. The first run with a set of input shapes makes a
  /// plan, and later ones reuse it. While tracing, or on inputs that a gradient tape follows, it calls the ops one
  /// by one instead, so that they are recorded.
  Arrays run(ArraySpan inputs) const;
  /// Gives the outputs that are named, or all of them.
  NamedArrays run_named(const NamedArrays& inputs, const std::vector<std::string>& output_names = {}) const;
  /// Makes the plan and prepares the weights without running. The inputs may be placeholders.
  PlanSummary prepare(ArraySpan inputs) const;

  std::span<const ValueInfo> inputs() const;
  std::span<const ValueInfo> outputs() const;
  NamedArrays weights() const;
  std::span<const GraphNode> nodes() const;

 private:
  struct State;
  explicit Graph(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace ndops
