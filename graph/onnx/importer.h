#pragma once

#include "graph/builder.h"
#include "graph/onnx/operator.h"
#include "graph/onnx/tensors.h"

// The importer's own parts. importer.cpp has graphs, names and functions, nodes.cpp single nodes and weights,
// roles.cpp what training does with each weight, and control_flow.cpp the nodes that hold graphs.

namespace ndops::onnx {

using Value = ProgramBuilder::Value;
using Values = ProgramBuilder::Values;

struct Scope;

/// An attribute, and the place where it was written, to which a graph's free names refer.
struct BoundAttribute {
  const AttributeProto* proto = nullptr;
  const Scope* scope = nullptr;
};
using Attributes = std::map<std::string_view, BoundAttribute>;

/// The attribute's kind as a letter of `Row::attributes`, or g for a graph, p for a sparse tensor and ? for another.
char kind_of(const AttributeProto& attribute);

/// The model itself, or one call of one of its functions.
struct Frame {
  /// The version of the default operator set, or 0 if none is imported.
  int64_t opset = 0;
  const FunctionProto* function = nullptr;
  const Frame* caller = nullptr;
  Attributes attributes = {};
};

/// The names of one graph, or of one function's body.
struct Scope {
  const Frame& frame;
  const Scope* outer = nullptr;
  const GraphProto* graph = nullptr;
  /// What goes before the names of its nodes and weights.
  std::string prefix = {};
  std::unordered_map<std::string_view, Value> values = {};
};

/// One use of a node. A function's nodes have one for each call.
struct Site {
  const NodeProto& node;
  const Scope& scope;
  std::string label;
  Values inputs = {};
  /// With references to the function's attributes resolved.
  Attributes attributes = {};

  /// Null if the node lacks it. Throws if it is of another kind.
  const AttributeProto* find(std::string_view name, char kind) const;
  const AttributeProto& get(std::string_view name, char kind) const;
  /// Throws an Error that names the node.
  template <class... Parts>
  void require(bool condition, const Parts&... parts) const {
    if (!condition) fail("node '", label, "' (", node.op_type(), ") ", text(parts...));
  }
};

/// All that a model has and ndops doesn't support, to be reported at once.
class Refusals {
 public:
  enum class Group : std::uint8_t { kOperators, kVersions, kAttributes, kElementTypes, kPorts };

  /// `place` is like "node 'conv1'".
  void add(Group group, std::string what, std::string place);
  void add(Group group, std::string what, const Site& site) {
    add(group, std::move(what), text("node '", site.label, "'"));
  }
  std::size_t count() const { return count_; }
  void throw_if_any() const;

 private:
  struct Uses {
    int64_t count = 0;
    std::string example;
  };

  std::map<std::pair<Group, std::string>, Uses> entries_;
  std::size_t count_ = 0;
};

class Importer {
 public:
  Importer(const ParsedModel& model, const std::filesystem::path& path);
  Program run();

 private:
  using Group = Refusals::Group;
  using Names = std::vector<std::string_view>;
  struct ScanLayout;
  using ScanBody = std::function<Values(const Values&)>;

  // ---- importer.cpp

  /// Counts work, and throws once functions have multiplied it out of all proportion to the file.
  void spend(std::size_t bytes);
  void define(Scope& scope, std::string_view name, Value value);
  /// Nothing if no such value is in sight.
  std::optional<Value> look_up(const Scope& scope, std::string_view name);
  Value result(const Scope& scope, std::string_view name);
  /// The type and shape that the scope's graph states for a value, or null.
  const ValueInfoProto* declared(const Scope& scope, std::string_view name);
  ValueInfo port(const ValueInfoProto& proto, std::string_view kind);
  /// The names that a graph uses from around it.
  const Names& free_names(const GraphProto& graph);
  Names needs_of(const NodeProto& node);
  const std::vector<int>& order_of(const Repeated<NodeProto>& nodes);
  void add_initializers(const GraphProto& graph, Scope& scope);
  void add_nodes(const Repeated<NodeProto>& nodes, Scope& scope);
  Site site_of(const NodeProto& node, const Scope& scope);
  Values add_node(Site& site);
  Values call_function(const Site& site, const FunctionProto& function);
  /// Adds the nodes of the graph that is the named attribute.
  Values call_graph(const Site& site, std::string_view attribute, const Values& arguments);

  // ---- nodes.cpp. A node that is refused gives no values.

  Value weight(const TensorProto& tensor, const std::string& name, bool is_initializer);
  Value weight(const SparseTensorProto& tensor, const std::string& name, bool is_initializer);
  /// Stands for what a refused part would have made, so that the search for others can go on.
  Value stand_in();
  /// Refuses all but these attributes.
  void allow_only(const Site& site, std::initializer_list<std::string_view> names);
  Values add_constant(const Site& site);
  Values add_operator(Site& site, const Operator& entry);
  Values add_custom_op(const Site& site);
  ArgValue argument(Site& site, const Attribute& attribute);
  ArgValue type_argument(const Site& site, int64_t number);

  // ---- roles.cpp

  void assign_roles(const Site& site, const Values& results);
  void assign_statistics(Program& program);

  // ---- control_flow.cpp

  Values add_if(const Site& site);
  Values add_loop(const Site& site);
  Values add_scan(const Site& site);
  Values add_sequence_map(const Site& site);
  Values scan(const Site& site, const Values& operands, const ScanLayout& layout, const ScanBody& body);
  /// The types and shapes of the body's outputs from `first` on, which are collected into the node's last outputs.
  std::vector<ValueInfo> collected(const Site& site, int first);
  Value count(int64_t number);

  const ModelProto& model_;
  TensorReader tensors_;
  ProgramBuilder builder_;
  Refusals refusals_;
  std::size_t allowance_;
  int depth_ = 0;
  Value stand_in_ = Value::kAbsent;

  /// By domain, name and overload.
  std::map<std::array<std::string_view, 3>, const FunctionProto*> functions_;
  /// By the message that holds each, so that all calls of a function share them.
  std::unordered_map<const void*, Value> weights_;
  std::map<int64_t, Value> counts_;
  /// For a value that only rearranges or converts another, the first of that chain.
  std::unordered_map<Value, Value> origins_;
  std::unordered_map<const GraphProto*, Names> free_names_;
  std::unordered_map<const void*, std::vector<int>> orders_;
  std::unordered_map<const GraphProto*, std::unordered_map<std::string_view, const ValueInfoProto*>> declarations_;
};

/// What the message says of a tensor. If it gives no usable type, that is float32.
ValueInfo info_of(const ValueInfoProto& proto);

}  // namespace ndops::onnx
