#pragma once

#include "graph/builder.h"
#include "graph/samediff/source.h"

// A SameDiff graph is TensorFlow 1 dataflow: a value is live or dead, and belongs to an iteration of a frame. The
// importer wires the nodes up as *steps*, finds the *scope* in which each is live, and then emits scopes as branches
// and loops.

namespace ndops::samediff {

/// Steps, variables, scopes and lists are known by their places in a Dataflow.
inline constexpr int kNone = -1;

enum class StepKind : std::uint8_t {
  kCustom,
  kLegacy,
  kList,
  kAssert,
  kNoop,
  kPass,  ///< Gives its input.
  kSwitch,
  kMerge,      ///< Of the two sides of one predicate.
  kFreeMerge,  ///< Of any others. Its second output says whether the first is live.
  kFrame,      ///< Not in the file: takes all that enters a loop, and comes before every other step in it.
  kEnter,
  kLoopMerge,
  kNextIteration,
  kExit,
};

struct Step {
  StepKind kind = StepKind::kPass;
  /// For a step that isn't in the file, the node that it was added for, if there is one.
  const SourceNode* node = nullptr;
  const DeclarableOp* op = nullptr;
  std::vector<int> inputs;
  std::vector<int> outputs;
  /// Control dependencies: variables that must be live, and whose assertions must hold.
  std::vector<int> waits;
  /// A variable whose step must come first, though nothing of it is used.
  int follows = kNone;
  /// Of a loop's merge: the variable that it gives from the second iteration on.
  int next = kNone;
  /// Of a switch: whether it divides a loop's body from its exit.
  bool drives_loop = false;
  int scope = 0;
};

struct Variable {
  /// Empty for one that isn't in the file.
  std::string name;
  DataType dtype = kFloat32;
  /// Set if it has no step, and so is a weight or an input.
  const SourceVariable* source = nullptr;
  int step = kNone;
  int scope = 0;
  /// The variable that has its value, which switches, enters and identities only pass on.
  int origin = kNone;
  /// Whether computing it can fire an assertion.
  bool asserts = false;
  /// The list that it is a handle or a flow of.
  int list = kNone;
};

/// The whole graph, one side of a predicate, or a loop.
struct Scope {
  int parent = kNone;
  int depth = 0;
  /// The innermost loop that it is in or is, or the root.
  int loop = 0;
  /// For a loop, what it runs on for; kNone if nothing leaves it.
  int predicate = kNone;
  bool side = false;
};

/// A TensorArray.
struct List {
  /// Java's own graphs change a list in place, and give it flows that mean nothing. Then this variable stands for what
  /// it holds at each moment. Otherwise, it is kNone and the flows carry the list.
  int contents = kNone;
};

/// A step's node or variable in an error's text, which is only made if there is an error.
struct Label {
  std::string_view kind;
  std::string_view name;
};
inline std::string to_string(const Label& label) { return text(label.kind, " '", label.name, "'"); }

struct Dataflow {
  static constexpr int kRoot = 0;
  /// The scope of what is never live.
  static constexpr int kNever = 1;

  int add_variable(DataType dtype, int step = kNone);
  Label label(int step) const;
  /// The scope at that depth that holds this one.
  int ancestor(int scope, int depth) const;
  bool is_loop(int scope) const { return scope != kRoot && scopes[scope].loop == scope; }
  /// Whether the variable's value is a list, rather than an array.
  bool holds_list(int variable) const;

  /// Calls `visit` with each variable that the step needs in the same iteration.
  template <class Visit>
  void for_each_need(const Step& step, const Visit& visit) const {
    for (const int input : step.inputs) visit(input);
    for (const int wait : step.waits) visit(wait);
  }

  std::vector<Step> steps;
  /// The file's come first, in its order.
  std::vector<Variable> variables;
  std::map<std::string, int, std::less<>> variables_by_name;
  /// Each step after those that it needs, but for the next iteration's values.
  std::vector<int> order;
  std::vector<Scope> scopes;
  std::vector<List> lists;
};

// ---- The stages of an import, in order

/// Fills in the steps, the variables and the order. It adds the ops that ndops hasn't to `source.lacks`.
Dataflow wire_up(Source& source);
void find_scopes(Dataflow& flow);
void find_lists(Dataflow& flow, Lacks& lacks);
/// What someone who runs the model wants to see.
std::vector<int> choose_outputs(const Dataflow& flow, const Source& source);

// ---- Single steps

using Value = ProgramBuilder::Value;
using Values = ProgramBuilder::Values;

/// These two are null if ndops hasn't the op.
const DeclarableOp* find_custom_op(const SourceNode& node);
const DeclarableOp* find_legacy_op(const SourceNode& node);
Values call_custom_op(ProgramBuilder& builder, const Dataflow& flow, const Step& step, Values inputs);
Value call_legacy_op(ProgramBuilder& builder, const Dataflow& flow, const Step& step, Values inputs);

/// Whether a list op gives a changed list.
bool changes_list(const Step& step);
/// The list that an op works on must be in its handle's place. Gives the changed list, or what was read.
Value call_list_op(ProgramBuilder& builder, const Step& step, Values inputs, DataType declared);

/// Calls the op in libnd4j's form under the node's name. The results take the types, of which there may be none.
Values call_positional(ProgramBuilder& builder, const DeclarableOp& op, const SourceNode& node, const Values& inputs,
                       const OpArgsHolder& arguments, std::span<const DataType> types);

/// The names in those lists of the training configuration.
Names configured_names(const Source& source, std::initializer_list<const char*> keys);

}  // namespace ndops::samediff
