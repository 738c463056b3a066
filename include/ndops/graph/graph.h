#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ndops/array/named_arrays.h"
#include "ndops/ops/declarable_op.h"

namespace NDOPS_API ndops {

namespace detail {
struct GraphAccess;
}

/// The type of a graph's value, and what is known of its shape.
struct ValueInfo {
  std::string name;
  DataType dtype = kFloat32;
  PartialShape shape;
  /// What the model calls its axes, such as "batch": nothing, or a name or "" for each. They constrain nothing.
  std::vector<std::string> axis_names = {};
};

enum class WeightRole : std::uint8_t {
  kConstant,   ///< Training leaves it alone: a shape, a mask.
  kParameter,  ///< Training changes it.
  kState,      ///< No node uses it: an updater's moments.
  kStatistic,  ///< Training changes it without a gradient: a running mean.
};

struct WeightInfo {
  std::string name;
  ArraySpec spec;
  WeightRole role = WeightRole::kConstant;
};

/// One op call. Values are numbered in the order in which they are made: inputs, weights, then nodes' outputs.
struct GraphNode {
  const DeclarableOp* op = nullptr;
  std::vector<int> inputs;  ///< -1 for an optional input that is left out.
  Args args;
  int first_output = 0;
  int output_count = 1;  ///< The op may give more, which nothing uses.
  std::string name = {};
  /// What tracing found out about each output, which every plan checks. Empty for an imported node.
  std::vector<ValueInfo> traced = {};
};

/// How a graph is planned and run. Results don't depend on the passes, apart from the rounding of prepared weights.
struct GraphOptions {
  /// Computes shape arithmetic, and small calls on constants, while planning.
  bool fold_constants = true;
  /// Makes equal calls once.
  bool merge_repeats = true;
  /// Runs only what the requested outputs need. Without it every input must be given.
  bool drop_unused = true;
  /// Lets intermediate results share the arena's memory, and an elementwise op write over an input.
  bool reuse_memory = true;
  bool run_in_place = true;
  /// Keeps what depends on weights alone, until one of those changes.
  bool keep_weight_results = true;
  /// Lets the back end keep weights in a faster form.
  bool prepare_weights = true;
  /// Computes a chain of elementwise ops, and a reduction that ends it, in one pass over memory.
  bool fuse_elementwise = true;
  /// Recognises layer norm, GELU and attention, and joins what follows a product or a convolution to it.
  bool fuse_layers = true;
  /// Lets `fuse_layers` compute 3x3 convolutions with fewer multiplications, and somewhat more rounding error.
  bool use_winograd = true;
  /// On CUDA, replays a plan as a CUDA graph.
  bool replay_on_device = true;

  /// Runs node by node, and throws an Error that names the first to give a NaN.
  bool check_nan = false;
};

/// What running a graph on inputs of given shapes takes.
struct PlanSummary {
  int kernel_calls = 0;
  int64_t arena_bytes = 0;   ///< The one block that holds all intermediate results.
  int prepared_weights = 0;  ///< Weights that the back end keeps in a faster form.
  int weight_calls = 0;      ///< Kernel calls that are made only when a weight has changed.
  /// False if the plan ends at a node whose shapes or branches depend on data. The rest is planned as it is reached.
  bool is_complete = true;
};

/// One kernel call of a run, or one node that ran outside a plan.
struct StepTime {
  std::string node;  ///< The node's name, or its op and number.
  std::string op;    ///< The node's op.
  std::string kernel;
  double start = 0;  ///< In seconds from the start of the run.
  double seconds = 0;
};

/// A traced function's results, and a name for each.
struct NamedResults {
  std::vector<std::string> names;
  Arrays arrays;
};

/// An immutable list of op calls. Copies share it, and any number of threads may run it at once.
class Graph {
 public:
  using Names = std::vector<std::string>;

  /// Runs the function once, on arrays without elements, and records the ops that its results depend on.
  ///
  ///     const Graph graph = Graph::trace({{"x", kFloat32, {-1, 64}}}, {"y"},
  ///                                      [&](ArraySpan in) { return Arrays{relu(matmul(in[0], w))}; });
  ///
  /// Other arrays that the ops use become the graph's weights; floating ones in `weight_names` are its parameters.
  /// They are shared, not copied: a run sees whatever has been written to them since. The weights of a graph that the
  /// function runs keep their names and roles.
  static Graph trace(const std::vector<ValueInfo>& inputs, const Names& output_names,
                     const std::function<Arrays(ArraySpan)>& function, const NamedArrays& weight_names = {});
  /// The same for a function that names its results itself.
  static Graph trace_named(const std::vector<ValueInfo>& inputs, const std::function<NamedResults(ArraySpan)>& function,
                           const NamedArrays& weight_names = {});

  /// Opens an .ndg, ONNX or SameDiff file, whatever its extension. The weights are read-only. An .ndg file of over
  /// 8 MiB stays open, and its weights are read and checked when first needed: replace it by renaming, not by writing.
  static Graph load(const std::filesystem::path& path);
  /// The same from memory, which is copied. The model can't refer to other files.
  static Graph load_bytes(std::span<const std::byte> bytes);
  /// Writes an .ndg file, which replaces an older one only once it is complete.
  void save(const std::filesystem::path& path) const;

  /// Computes the outputs, which are new C-contiguous arrays. An input that they don't need, or that has a default,
  /// may be undefined. The first run with a set of input shapes makes a plan, and later ones reuse it. While tracing,
  /// or under a gradient tape that follows an input or a weight, it calls the ops one by one, so they are recorded.
  Arrays run(ArraySpan inputs) const;
  /// Gives the values that are named, which may be any of `value_names`, or else all outputs.
  NamedArrays run_named(const NamedArrays& inputs, const Names& output_names = {}) const;
  /// Makes the plan and prepares the weights without running. The inputs may be placeholders.
  PlanSummary prepare(ArraySpan inputs) const;
  /// Only makes the plan, which reads no large weight.
  PlanSummary plan(ArraySpan inputs) const;
  /// Runs once, waiting for each kernel, and says how long they took.
  std::vector<StepTime> profile(const NamedArrays& inputs, const Names& output_names = {}) const;

  // ---- Other graphs made of this one. They share its weights, but no plans.

  Graph with_options(const GraphOptions& options) const;
  /// Replaces weights by arrays of the same types and shapes, which are shared as in `trace`.
  Graph with_weights(const NamedArrays& weights) const;
  /// Changes what training does with the named weights. A parameter or a statistic must be floating.
  Graph with_roles(const std::map<std::string, WeightRole>& roles) const;
  /// Adds or replaces texts.
  Graph with_metadata(const std::map<std::string, std::string>& texts) const;
  /// A graph with the same inputs. It gives the named value and then, as "<source>.grad", the gradient of its sum with
  /// respect to each source: an input or a weight, and by default every parameter.
  Graph gradients(const std::string& target, const Names& sources = {}) const;

  // ---- What it holds

  std::span<const ValueInfo> inputs() const;
  std::span<const ValueInfo> outputs() const;
  /// The inputs that must be given for the named values, or else for all outputs.
  Names required_inputs(const Names& output_names = {}) const;
  /// Everything that can be requested, sorted.
  Names value_names() const;
  /// The values that the model was trained to minimise.
  const Names& loss_names() const;
  /// Texts that came with the model, such as its producer.
  const std::map<std::string, std::string>& metadata() const;
  NamedArrays weights() const;
  /// Unlike `weights`, this reads none of them.
  std::vector<WeightInfo> weight_infos() const;
  const GraphOptions& options() const;
  std::span<const GraphNode> nodes() const;
  /// How often each op is called, in branches and loops too.
  std::map<std::string, int> op_counts() const;
  /// A picture, in Graphviz's language.
  std::string to_dot() const;

 private:
  friend struct detail::GraphAccess;
  struct State;
  explicit Graph(Program program, const GraphOptions& options = {});

  std::shared_ptr<State> state_;
};

}  // namespace ndops
