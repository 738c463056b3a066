#include "graph/onnx/importer.h"

#include <unordered_set>

#include "graph/examples.h"
#include "graph/formats.h"
#include "graph/ordering.h"

namespace ndops::onnx {
namespace {

// Work is counted in bytes: those of each name and attribute, and some more for keeping it. The share for each
// byte covers the nodes that the file spells out, and the base lets functions add some 250,000.
constexpr std::size_t kCostOfAnItem = 16;
constexpr std::size_t kAllowancePerByte = 64;
constexpr std::size_t kBaseAllowance = std::size_t{64} << 20U;
/// Of functions and graphs together.
constexpr int kDeepest = 64;
/// A node's name only adds to messages, so a long chain of callers is cut short.
constexpr std::size_t kLongestPrefix = 128;

std::string_view domain_of(std::string_view name) { return name == "ai.onnx" ? "" : name; }

int64_t default_opset(const Repeated<ndops_onnx::OperatorSetIdProto>& imports, int64_t fallback) {
  std::optional<int64_t> version;
  for (const auto& entry : imports) {
    if (domain_of(entry.domain()).empty()) version = std::max(version.value_or(0), entry.version());
  }
  return version.value_or(fallback);
}

/// Many exporters leave nodes unnamed, and then a result's name finds one best.
std::string_view name_of(const NodeProto& node) {
  if (!node.name().empty()) return node.name();
  const auto output = std::ranges::find_if(node.output(), [](const std::string& name) { return !name.empty(); });
  return output != node.output().end() ? *output : node.op_type();
}

std::string prefix_for(const Site& site) {
  if (site.label.size() <= kLongestPrefix) return site.label + "/";
  return site.scope.prefix.empty() ? ".../" : site.scope.prefix;
}

class Nesting {
 public:
  Nesting(int& depth, const Site& site) : depth_(depth) {
    site.require(depth < kDeepest, "lies more than ", kDeepest, " functions and graphs deep");
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

std::map<std::string, std::string> metadata_of(const ModelProto& model, int64_t opset) {
  std::map<std::string, std::string> metadata;
  for (const auto& entry : model.metadata_props()) metadata[entry.key()] = entry.value();
  const std::string& version = model.producer_version();
  if (!model.producer_name().empty()) {
    metadata.emplace("producer", text(model.producer_name(), version.empty() ? "" : " ", version));
  }
  if (!model.doc_string().empty()) metadata.emplace("description", model.doc_string());
  if (opset > 0) metadata.emplace("opset", text(opset));
  return metadata;
}

}  // namespace

ValueInfo info_of(const ValueInfoProto& proto) {
  const auto& type = proto.type().tensor_type();
  ValueInfo info{proto.name(), element_type(type.elem_type()).value_or(kFloat32), PartialShape::unknown_rank()};
  if (!type.has_shape()) return info;
  require(type.shape().dim_size() <= kMaxRank, "'", proto.name(), "' has ", type.shape().dim_size(),
          " axes, and an array has at most ", kMaxRank);
  std::vector<Extent> extents;
  for (const auto& axis : type.shape().dim()) {
    extents.emplace_back(axis.has_dim_value() && axis.dim_value() >= 0 ? axis.dim_value() : -1);
    info.axis_names.push_back(axis.dim_param());
  }
  if (std::ranges::all_of(info.axis_names, &std::string::empty)) info.axis_names.clear();
  info.shape = PartialShape(std::move(extents));
  return info;
}

Importer::Importer(const ParsedModel& model, const std::filesystem::path& path)
    : model_(model.proto()),
      tensors_(model, path),
      allowance_(kBaseAllowance + (kAllowancePerByte * model.structure_size())) {
  for (const FunctionProto& function : model_.functions()) {
    const bool is_new =
        functions_.insert({{domain_of(function.domain()), function.name(), function.overload()}, &function}).second;
    require(is_new, "function '", function.name(), "' of the domain '", function.domain(), "' is defined twice");
  }
}

Program Importer::run() {
  // Operator sets came with version 3 of the format.
  const bool predates_opsets = model_.ir_version() == 1 || model_.ir_version() == 2;
  require(predates_opsets || !model_.opset_import().empty(), "it names no ONNX operator set, so it may be truncated");
  const Frame frame{.opset = default_opset(model_.opset_import(), predates_opsets ? 1 : 0)};
  const GraphProto& graph = model_.graph();
  Scope scope{.frame = frame, .graph = &graph};

  add_initializers(graph, scope);
  std::unordered_set<std::string_view> input_names;
  for (const ValueInfoProto& input : graph.input()) {
    require(input_names.insert(input.name()).second, "two inputs are named '", input.name(), "'");
    if (scope.values.contains(input.name())) continue;
    require(input.type().value_case() != ndops_onnx::TypeProto::VALUE_NOT_SET, "input '", input.name(),
            "' has no type");
    define(scope, input.name(), builder_.input(port(input, "input")));
  }
  add_nodes(graph.node(), scope);

  std::unordered_set<std::string_view> output_names;
  std::vector<std::size_t> untyped;
  for (const ValueInfoProto& output : graph.output()) {
    if (!output_names.insert(output.name()).second) continue;
    const ValueInfoProto* const stated = declared(scope, output.name());
    if (stated == nullptr || !element_type(stated->type().tensor_type().elem_type()))
      untyped.push_back(output_names.size() - 1);
    builder_.output(result(scope, output.name()), port(stated != nullptr ? *stated : output, "output"));
  }
  refusals_.throw_if_any();

  for (const auto& [name, value] : scope.values) {
    if (value != Value::kAbsent) builder_.name(value, std::string(name));
  }
  Program program = builder_.finish();
  assign_statistics(program);
  if (!untyped.empty()) {
    const std::vector<std::optional<DataType>> types = planned_output_types(program);
    for (const std::size_t k : untyped) program.outputs[k].dtype = types[k].value_or(kFloat32);
  }
  program.input_shapes = Program::Shapes::kExported;
  program.metadata = metadata_of(model_, frame.opset);
  return program;
}

void Importer::spend(std::size_t bytes) {
  require(kCostOfAnItem + bytes <= allowance_,
          "its functions expand to far more nodes than a file of its size may have");
  allowance_ -= kCostOfAnItem + bytes;
}

void Importer::define(Scope& scope, std::string_view name, Value value) {
  spend(name.size());
  require(name.empty() || scope.values.emplace(name, value).second, "value '", scope.prefix, name,
          "' is defined twice");
}

std::optional<Value> Importer::look_up(const Scope& scope, std::string_view name) {
  spend(name.size());
  for (const Scope* around = &scope; around != nullptr; around = around->outer) {
    if (const auto found = around->values.find(name); found != around->values.end()) return found->second;
  }
  return std::nullopt;
}

Value Importer::result(const Scope& scope, std::string_view name) {
  const Value value = look_up(scope, name).value_or(Value::kAbsent);
  require(value != Value::kAbsent, "nothing makes the output '", scope.prefix, name, "'");
  return value;
}

const ValueInfoProto* Importer::declared(const Scope& scope, std::string_view name) {
  if (scope.graph == nullptr) return nullptr;
  const auto [entry, is_new] = declarations_.try_emplace(scope.graph);
  if (is_new) {
    for (const auto* list : {&scope.graph->output(), &scope.graph->value_info(), &scope.graph->input()}) {
      for (const ValueInfoProto& info : *list) {
        if (info.type().value_case() != ndops_onnx::TypeProto::VALUE_NOT_SET) entry->second.emplace(info.name(), &info);
      }
    }
  }
  const auto found = entry->second.find(name);
  return found != entry->second.end() ? found->second : nullptr;
}

ValueInfo Importer::port(const ValueInfoProto& proto, std::string_view kind) {
  const auto& type = proto.type();
  const std::string place = text(kind, " '", proto.name(), "'");
  if (type.has_sequence_type()) refusals_.add(Group::kPorts, "sequence", place);
  if (type.has_optional_type()) refusals_.add(Group::kPorts, "optional", place);
  if (type.has_map_type()) refusals_.add(Group::kPorts, "map", place);
  if (type.has_sparse_tensor_type()) refusals_.add(Group::kPorts, "sparse tensor", place);
  const int number = type.tensor_type().elem_type();
  if (!element_type(number) && (number != TensorProto::UNDEFINED || (type.has_tensor_type() && kind == "input"))) {
    refusals_.add(Group::kElementTypes, element_type_name(number), place);
  }
  return info_of(proto);
}

const Importer::Names& Importer::free_names(const GraphProto& graph) {
  if (const auto found = free_names_.find(&graph); found != free_names_.end()) return found->second;
  std::unordered_set<std::string_view> known;
  for (const ValueInfoProto& input : graph.input()) known.insert(input.name());
  for (const TensorProto& tensor : graph.initializer()) known.insert(tensor.name());
  for (const SparseTensorProto& tensor : graph.sparse_initializer()) known.insert(tensor.values().name());
  for (const NodeProto& node : graph.node()) known.insert(node.output().begin(), node.output().end());

  Names names;
  for (const NodeProto& node : graph.node()) {
    for (const std::string_view name : needs_of(node)) {
      if (known.insert(name).second) names.push_back(name);
    }
  }
  for (const ValueInfoProto& output : graph.output()) {
    if (known.insert(output.name()).second) names.emplace_back(output.name());
  }
  return free_names_[&graph] = std::move(names);
}

Importer::Names Importer::needs_of(const NodeProto& node) {
  Names names(node.input().begin(), node.input().end());
  for (const AttributeProto& attribute : node.attribute()) {
    // The parser has bounded this recursion.
    if (attribute.has_g()) std::ranges::copy(free_names(attribute.g()), std::back_inserter(names));
  }
  return names;
}

const std::vector<int>& Importer::order_of(const Repeated<NodeProto>& nodes) {
  if (const auto found = orders_.find(&nodes); found != orders_.end()) return found->second;
  std::unordered_map<std::string_view, int> makers;
  makers.reserve(nodes.size());
  for (int k = 0; k < nodes.size(); ++k) {
    for (const std::string& name : nodes[k].output()) {
      require(name.empty() || makers.emplace(name, k).second, "value '", name, "' is defined twice");
    }
  }
  const auto makers_for = [&](int k) {
    std::vector<int> needed;
    for (const std::string_view name : needs_of(nodes[k])) {
      if (const auto maker = makers.find(name); maker != makers.end()) needed.push_back(maker->second);
    }
    return needed;
  };
  return orders_[&nodes] =
             order_by_needs(nodes.size(), makers_for, [&](int k) { return std::string(name_of(nodes[k])); });
}

void Importer::add_initializers(const GraphProto& graph, Scope& scope) {
  for (const TensorProto& tensor : graph.initializer()) {
    define(scope, tensor.name(), weight(tensor, scope.prefix + tensor.name(), true));
  }
  for (const SparseTensorProto& tensor : graph.sparse_initializer()) {
    define(scope, tensor.values().name(), weight(tensor, scope.prefix + tensor.values().name(), true));
  }
}

void Importer::add_nodes(const Repeated<NodeProto>& nodes, Scope& scope) {
  for (const int position : order_of(nodes)) {
    const NodeProto& node = nodes[position];
    Site site = site_of(node, scope);
    const std::size_t refused = refusals_.count();
    const Values results = add_node(site);
    for (int k = 0; k < node.output_size(); ++k) {
      const bool is_made = k < std::ssize(results);
      site.require(is_made || node.output(k).empty() || refusals_.count() > refused, "lists ", node.output_size(),
                   " outputs, but gives only ", results.size());
      define(scope, node.output(k), is_made ? results[k] : node.output(k).empty() ? Value::kAbsent : stand_in());
    }
  }
}

Site Importer::site_of(const NodeProto& node, const Scope& scope) {
  Site site{node, scope, text(scope.prefix, name_of(node))};
  spend(name_of(node).size() + node.op_type().size() + node.domain().size() + node.overload().size());
  for (const std::string& name : node.input()) {
    const std::optional<Value> value = look_up(scope, name);
    site.require(value || name.empty(), "uses the value '", name, "', which nothing makes");
    site.inputs.push_back(value.value_or(Value::kAbsent));
  }
  for (const AttributeProto& attribute : node.attribute()) {
    spend(attribute.name().size() + attribute.ref_attr_name().size());
    if (attribute.name().starts_with("__")) continue;  // ONNX leaves these to tools
    BoundAttribute bound{&attribute, &scope};
    if (!attribute.ref_attr_name().empty()) {
      site.require(scope.frame.function != nullptr, "refers to the attribute '", attribute.ref_attr_name(),
                   "' of a function, but isn't in one");
      const auto given = scope.frame.attributes.find(attribute.ref_attr_name());
      if (given == scope.frame.attributes.end()) continue;
      bound = given->second;
    }
    spend(bound.proto->s().size() + (sizeof(int64_t) * (bound.proto->ints_size() + bound.proto->floats_size())));
    for (const std::string& item : bound.proto->strings()) spend(item.size());
    site.require(site.attributes.emplace(attribute.name(), bound).second, "has the attribute '", attribute.name(),
                 "' twice");
  }
  return site;
}

Values Importer::add_node(Site& site) {
  const std::string& type = site.node.op_type();
  const std::string_view domain = domain_of(site.node.domain());
  const auto function = functions_.find({domain, type, site.node.overload()});
  if (function != functions_.end()) return call_function(site, *function->second);
  if (!site.node.overload().empty()) {
    refusals_.add(Group::kOperators, text(domain, "::", type, " with the overload '", site.node.overload(), "'"), site);
    return {};
  }
  if (!domain.empty()) return add_custom_op(site);

  const int64_t opset = site.scope.frame.opset;
  site.require(opset > 0, "is of the default operator set, which the model doesn't import");
  if (opset > kNewestOpset)
    refusals_.add(Group::kVersions, text("opset ", opset, " (the newest is ", kNewestOpset, ")"), site);

  if (type == "Constant") return add_constant(site);
  if (type == "If") return add_if(site);
  if (type == "Loop") return add_loop(site);
  if (type == "Scan") return add_scan(site);
  if (type == "SequenceMap") return add_sequence_map(site);
  if (type == "Identity") {
    allow_only(site, {});
    site.require(site.inputs.size() == 1, "takes one input, not ", site.inputs.size());
    return site.inputs;
  }
  if (const auto entry = operators().find(type); entry != operators().end()) return add_operator(site, entry->second);
  refusals_.add(Group::kOperators, type, site);
  return {};
}

Values Importer::call_function(const Site& site, const FunctionProto& function) {
  for (const Frame* frame = &site.scope.frame; frame != nullptr; frame = frame->caller) {
    require(frame->function != &function, "function '", function.name(), "' calls itself");
  }
  const Nesting nesting(depth_, site);
  site.require(std::ssize(site.inputs) <= function.input_size(), "has ", site.inputs.size(),
               " inputs, but its function takes ", function.input_size());

  for (const auto& entry : function.opset_import()) spend(entry.domain().size());
  Frame frame{default_opset(function.opset_import(), site.scope.frame.opset), &function, &site.scope.frame,
              site.attributes};
  Scope scope{.frame = frame, .prefix = prefix_for(site)};
  for (const AttributeProto& fallback : function.attribute_proto()) {
    spend(fallback.name().size());
    frame.attributes.emplace(fallback.name(), BoundAttribute{&fallback, &scope});
  }
  for (int k = 0; k < function.input_size(); ++k) {
    define(scope, function.input(k), k < std::ssize(site.inputs) ? site.inputs[k] : Value::kAbsent);
  }
  add_nodes(function.node(), scope);

  Values results;
  for (const std::string& name : function.output()) {
    const std::optional<Value> value = look_up(scope, name);
    site.require(value.has_value(), "calls a function in which nothing makes the output '", name, "'");
    results.push_back(*value);
  }
  return results;
}

Values Importer::call_graph(const Site& site, std::string_view attribute, const Values& arguments) {
  const Nesting nesting(depth_, site);
  const GraphProto& graph = site.get(attribute, 'g').g();
  const Scope& outer = *site.attributes.at(attribute).scope;
  Scope scope{outer.frame, &outer, &graph, prefix_for(site)};
  add_initializers(graph, scope);

  Names parameters;
  for (const ValueInfoProto& input : graph.input()) {
    spend(input.name().size());
    // Old files list their initializers as inputs too.
    if (graph.input_size() == std::ssize(arguments) || !scope.values.contains(input.name()))
      parameters.emplace_back(input.name());
  }
  site.require(parameters.size() == arguments.size(), "gives ", arguments.size(), " values to its ", attribute,
               ", which takes ", parameters.size());
  for (const std::string_view name : parameters) scope.values.erase(name);
  for (std::size_t k = 0; k < arguments.size(); ++k) define(scope, parameters[k], arguments[k]);
  add_nodes(graph.node(), scope);

  Values results;
  for (const ValueInfoProto& output : graph.output()) results.push_back(result(scope, output.name()));
  return results;
}

}  // namespace ndops::onnx

namespace ndops {

Program import_onnx(const ModelFile& file) {
  const onnx::ParsedModel model(file.bytes);
  return onnx::Importer(model, file.path).run();
}

}  // namespace ndops
