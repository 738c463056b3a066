#include "graph/onnx/importer.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ops/binding.h"
#include "ops/built_in_ops.h"
#include "ops/inlined_ops.h"

namespace ndops::onnx {
namespace {

/// The dense tensor is made when it is needed, because it may be far larger than the file.
const DeclarableOp& from_sparse_op =
    declare_inlined_op("onnx.SparseTensor", {{.name = "shape", .kind = ArgKind::kInts, .least = 0}},
                       [](const NDArray& values, const NDArray& positions, IntSpan shape) {
                         const NDArray zeros = NDArray::zeros({}, values.dtype()).broadcast_to({element_count(shape)});
                         return scatter_upd(zeros, positions, values).reshape(shape);
                       });

/// Whether the domain has definitions of its own, which an op of ndops with the same name needn't follow.
bool has_own_definitions(std::string_view domain) {
  return std::ranges::any_of(std::array{"ai.onnx", "com.microsoft", "com.ms.", "org.pytorch", "pkg."},
                             [&](const char* start) { return domain.starts_with(start); });
}

const DeclarableOp* custom_op(const NodeProto& node) {
  if (node.op_type().find('.') != std::string::npos) return nullptr;  // those are the graph runtime's own
  const DeclarableOp* const op = OpRegistrator::getInstance().getOperation(node.op_type());
  if (op == nullptr || !has_own_definitions(node.domain())) return op;
  return is_built_in(*op) || op->schema().tier == Tier::kDerived ? nullptr : op;
}

bool is_empty_list(const AttributeProto& attribute) {
  return std::string_view("IFS").find(kind_of(attribute)) != std::string_view::npos && attribute.ints().empty() &&
         attribute.floats().empty() && attribute.strings().empty();
}

std::string_view kind_name(char kind) {
  constexpr std::array kNames = {"an integer",        "a float",  "a string", "a list of integers", "a list of floats",
                                 "a list of strings", "a tensor", "a graph",  "a sparse tensor",    "something else"};
  return kNames.at(std::string_view("ifsIFStgp?").find(kind));
}

/// A number, a string or a list of numbers; nothing for another kind.
ArgValue plain_value(const AttributeProto& attribute, char kind) {
  if (kind == 'i') return attribute.i();
  if (kind == 'f') return static_cast<double>(attribute.f());
  if (kind == 's') return attribute.s();
  if (kind == 'I') return IntSpan(attribute.ints().data(), attribute.ints().size());
  if (kind == 'F') return Floats(std::span(attribute.floats().data(), attribute.floats().size()));
  return {};
}

/// Without the optional ones that are left out at the end.
int output_count(const NodeProto& node) {
  int count = node.output_size();
  // Split's number of outputs decides their sizes.
  while (count > 0 && node.output(count - 1).empty() && node.op_type() != "Split") --count;
  return count;
}

template <class Read>
NDArray naming_tensor(const std::string& name, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    fail_with(error.code(), "tensor '", name, "': ", error.cause());
  }
}

}  // namespace

char kind_of(const AttributeProto& attribute) {
  if (attribute.type() != AttributeProto::UNDEFINED) {
    constexpr std::string_view kByType = "?fistgFIS??p";
    return attribute.type() < std::ssize(kByType) ? kByType[attribute.type()] : '?';
  }
  // The first files didn't state it.
  const std::pair<bool, char> fields[] = {{attribute.has_f(), 'f'},         {attribute.has_i(), 'i'},
                                          {attribute.has_s(), 's'},         {attribute.has_t(), 't'},
                                          {attribute.has_g(), 'g'},         {!attribute.floats().empty(), 'F'},
                                          {!attribute.ints().empty(), 'I'}, {!attribute.strings().empty(), 'S'}};
  for (const auto& [is_set, kind] : fields) {
    if (is_set) return kind;
  }
  return '?';
}

const AttributeProto* Site::find(std::string_view name, char kind) const {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return nullptr;
  const AttributeProto& attribute = *found->second.proto;
  const bool wants_list = kind == 'I' || kind == 'F' || kind == 'S';
  require(kind_of(attribute) == kind || (wants_list && is_empty_list(attribute)), "needs ", kind_name(kind),
          " as its attribute '", name, "', not ", kind_name(kind_of(attribute)));
  return &attribute;
}

const AttributeProto& Site::get(std::string_view name, char kind) const {
  require(attributes.contains(name), "lacks the attribute '", name, "'");
  return *find(name, kind);
}

Value Importer::stand_in() {
  if (stand_in_ == Value::kAbsent) stand_in_ = builder_.constant(NDArray::scalar(false));
  return stand_in_;
}

Value Importer::weight(const TensorProto& tensor, const std::string& name, bool is_initializer) {
  if (const auto found = weights_.find(&tensor); found != weights_.end()) return found->second;
  if (!element_type(tensor.data_type())) {
    refusals_.add(Group::kElementTypes, element_type_name(tensor.data_type()), text("tensor '", name, "'"));
    return stand_in();
  }
  const NDArray array = naming_tensor(name, [&] { return tensors_.read(tensor); });
  // Exporters write a formula's literals as initializers of rank 0.
  const bool is_trained = is_initializer && is_floating(array.dtype()) && array.rank() > 0;
  return weights_[&tensor] = builder_.weight(name, array, is_trained ? WeightRole::kParameter : WeightRole::kConstant);
}

Value Importer::weight(const SparseTensorProto& tensor, const std::string& name, bool is_initializer) {
  const Value values = weight(tensor.values(), name + ".values", is_initializer);
  if (values == stand_in_) return values;
  if (!weights_.contains(&tensor)) {
    const NDArray positions = naming_tensor(name, [&] { return tensors_.positions(tensor); });
    weights_[&tensor] = builder_.weight(name + ".positions", positions, WeightRole::kConstant);
  }
  const IntSpan shape(tensor.dims().data(), tensor.dims().size());
  return builder_.call(from_sparse_op, {values, weights_[&tensor]}, {shape}, 1, name)[0];
}

void Importer::allow_only(const Site& site, std::initializer_list<std::string_view> names) {
  for (const auto& entry : site.attributes) {
    if (std::ranges::find(names, entry.first) == names.end()) {
      refusals_.add(Group::kAttributes, text(site.node.op_type(), "'s '", entry.first, "'"), site);
    }
  }
}

Values Importer::add_constant(const Site& site) {
  site.require(site.attributes.size() == 1 && site.node.output_size() == 1, "must have one attribute and one output");
  const std::string name = site.scope.prefix + site.node.output(0);
  if (const auto* const value = site.find("value", 't')) return {weight(value->t(), name, false)};
  if (const auto* const value = site.find("sparse_value", 'p')) return {weight(value->sparse_tensor(), name, false)};

  const auto literal = [&](const NDArray& array) {
    return Values{builder_.weight(name, array, WeightRole::kConstant)};
  };
  if (const auto* const value = site.find("value_int", 'i')) return literal(NDArray::scalar(value->i()));
  if (const auto* const value = site.find("value_float", 'f')) return literal(NDArray::scalar(value->f()));
  if (const auto* const value = site.find("value_ints", 'I')) {
    return literal(NDArray::vector<int64_t>({value->ints().begin(), value->ints().end()}));
  }
  if (const auto* const value = site.find("value_floats", 'F')) {
    return literal(NDArray::vector<float>({value->floats().begin(), value->floats().end()}));
  }
  if (site.attributes.contains("value_string") || site.attributes.contains("value_strings")) {
    refusals_.add(Group::kElementTypes, "string", site);
  } else {
    allow_only(site, {});
  }
  return {};
}

ArgValue Importer::type_argument(const Site& site, int64_t number) {
  if (const std::optional<DataType> dtype = element_type(number)) return *dtype;
  if (number != TensorProto::UNDEFINED) refusals_.add(Group::kElementTypes, element_type_name(number), site);
  return {};
}

ArgValue Importer::argument(Site& site, const Attribute& attribute) {
  if (attribute.kind == 'y') return {};
  const AttributeProto* const given = site.find(attribute.name, attribute.kind == 'd' ? 'i' : attribute.kind);
  if (given == nullptr) return {};
  if (attribute.kind == 'd') return type_argument(site, given->i());
  if (attribute.kind == 't') {
    site.inputs.push_back(weight(given->t(), text(site.label, ".", attribute.name), false));
    return site.inputs.size() - 1;
  }
  const auto check = [&](const std::string& choice) {
    if (attribute.choices.empty() || std::ranges::find(attribute.choices, choice) != attribute.choices.end()) return;
    refusals_.add(Group::kAttributes, text(site.node.op_type(), "'s ", attribute.name, " = '", choice, "'"), site);
  };
  if (attribute.kind == 's') check(given->s());
  if (attribute.kind != 'S') return plain_value(*given, attribute.kind);
  std::string joined;
  for (const std::string& item : given->strings()) {
    check(item);
    joined += item + ",";
  }
  return joined;
}

Values Importer::add_operator(Site& site, const Operator& entry) {
  const std::string& type = site.node.op_type();
  const int64_t opset = site.scope.frame.opset;
  if (opset < entry.since) {
    refusals_.add(Group::kVersions, text(type, " of opset ", opset, " (the oldest is ", entry.since, ")"), site);
    return {};
  }
  for (const auto& given : site.attributes) {
    if (std::ranges::find(entry.attributes, given.first, &Attribute::name) == entry.attributes.end()) {
      refusals_.add(Group::kAttributes, text(type, "'s '", given.first, "'"), site);
    }
  }
  const int count = output_count(site.node);
  spend(sizeof(ArgValue) * (entry.attributes.size() + 2));
  Args args = {opset, count};
  for (const Attribute& attribute : entry.attributes) args.push_back(argument(site, attribute));
  if (count == 0) return {};
  Values results = builder_.call(*entry.op, site.inputs, std::move(args), count, site.label);
  assign_roles(site, results);
  return results;
}

Values Importer::add_custom_op(const Site& site) {
  const std::string name = text(site.node.domain(), "::", site.node.op_type());
  const DeclarableOp* const op = custom_op(site.node);
  if (op == nullptr) {
    refusals_.add(Group::kOperators, name, site);
    return {};
  }
  const OpSchema& schema = op->schema();
  const std::size_t refused = refusals_.count();
  std::vector<Keyword> keywords;
  for (const auto& [key, bound] : site.attributes) {
    const auto arg = std::ranges::find(schema.args, key, &ArgSchema::name);
    const auto input = std::ranges::find(schema.inputs, key, &InputSchema::name);
    const bool is_declared = arg != schema.args.end() || (input != schema.inputs.end() && input->as_argument);
    const bool is_type = arg != schema.args.end() && arg->kind == ArgKind::kDataType && kind_of(*bound.proto) == 'i';
    const ArgValue value = plain_value(*bound.proto, kind_of(*bound.proto));
    if (!is_declared || !value.has_value()) refusals_.add(Group::kAttributes, text(name, "'s '", key, "'"), site);
    keywords.push_back({key, is_type ? type_argument(site, value.as_int()) : value});
  }
  const int count = output_count(site.node);
  if (refusals_.count() > refused || count == 0) return {};

  BoundCall call;
  try {
    call = bind_keywords(schema, {}, keywords);
    complete_args(schema, call.args);
  } catch (const Error& error) {
    site.require(false, "doesn't fit the op '", schema.name, "': ", error.cause());
  }
  site.require(site.inputs.size() <= schema.inputs.size() || has_many_inputs(schema), "has ", site.inputs.size(),
               " inputs, but the op '", schema.name, "' takes ", schema.inputs.size());
  site.require(count <= std::ssize(schema.outputs) || schema.has_many_outputs, "lists ", count,
               " outputs, but the op '", schema.name, "' gives ", schema.outputs.size());
  // A number that the op sees as an array may have come as an attribute.
  Values inputs = site.inputs;
  inputs.resize(std::max(inputs.size(), call.inputs.size()), Value::kAbsent);
  for (std::size_t k = 0; k < call.inputs.size(); ++k) {
    if (!call.inputs[k].defined()) continue;
    site.require(inputs[k] == Value::kAbsent, "gives '", schema.inputs[k].name, "' as an input and as an attribute");
    inputs[k] = builder_.constant(call.inputs[k]);
  }
  return builder_.call(*op, inputs, std::move(call.args), count, site.label);
}

}  // namespace ndops::onnx
