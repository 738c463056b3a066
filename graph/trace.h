#pragma once

#include <unordered_map>

#include "graph/program.h"
#include "ops/call_key.h"
#include "ops/dispatch.h"

namespace ndops {

/// Records calls as a graph's nodes.
///
/// Shape rules only ever see known extents. To trace with unknown ones, each call's shapes are inferred several times,
/// with different numbers, the probes, standing in for them: an extent that comes out the same every time is known. A
/// plan checks that again on the real shapes.
class GraphTracer final : public Tracer {
 public:
  explicit GraphTracer(const std::vector<ValueInfo>& inputs);
  /// For the subgraphs of one node. With `shapes_vary`, none of the operands' extents is known.
  GraphTracer(GraphTracer& outer, ArraySpan operands, bool shapes_vary);

  Arrays inputs() const { return traced_values(0, input_count_); }
  /// Runs the function on the inputs, and returns its results' numbers.
  std::vector<int> trace(const std::function<Arrays(ArraySpan)>& function);
  /// Whether the results are sure to have the inputs' shapes.
  bool have_input_shapes(const std::vector<int>& results) const;

  Arrays record(const DeclarableOp& op, ArraySpan inputs, const Args& args) override;
  bool keeps_calls() const override { return true; }

  /// The thread's, while it is making a graph.
  static GraphTracer& active() { return static_cast<GraphTracer&>(*current()); }
  /// Gives the array a name and a role, should it become a weight. A name that is taken gets a number.
  void describe_weight(const NDArray& array, const std::string& name, WeightRole role);

  /// What the traced functions used from around them.
  Arrays captured() const;
  /// What the results need. Its inputs are the operands, then what was captured.
  Subgraph subgraph(std::vector<int> results) const;
  Program finish(std::vector<int> results, const std::vector<std::string>& names, const NamedArrays& weight_names);

 private:
  struct Probes {
    std::size_t count = 0;
    std::vector<std::size_t> live;
  };
  struct Value {
    ValueInfo info;
    std::vector<NDArray> examples;  ///< For each probe.
    bool is_exact = true;           ///< False if its extents depend on data.
    NDArray outside = {};           ///< Defined for a weight, or for a value of the outer tracer.
  };

  Arrays traced_values(std::size_t first, std::size_t count) const;
  int number_of(const NDArray& array);
  int add_outside(const CallKey& key, const NDArray& array);
  std::vector<Value> infer_results(const GraphNode& node);
  PartialShape common_shape(const Value& value) const;
  Program needed_part(std::vector<int> results) const;

  void name_weights(std::vector<Program::Weight>& weights, const NamedArrays& names);

  GraphTracer* outer_ = nullptr;
  int depth_ = 0;
  std::unordered_map<CallKey, Program::Weight, CallKey::Hash> described_;
  std::shared_ptr<Probes> probes_;
  std::size_t input_count_;
  std::vector<Value> values_;
  std::vector<GraphNode> nodes_;
  std::vector<int> outside_values_;
  std::unordered_map<CallKey, int, CallKey::Hash> outside_numbers_;
};

}  // namespace ndops
