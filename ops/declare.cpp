#include "ndops/ops/declare.h"

#include <cmath>

#include "ops/derived_ops.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

ArgList usual_list(ArgKind kind) {
  using enum ArgList;
  return std::array{kNone, kB, kI, kT, kD, kS, kI, kT}.at(static_cast<std::size_t>(kind));
}

ArraySpecs broadcast_spec(const Call& call, ResultType result) {
  ArraySpecs specs;
  ArraySpec& spec = specs.emplace_back(call.inputs[0].spec());
  for (const NDArray& input : call.inputs.subspan(1)) {
    spec.dtype = promote(spec.dtype, input.dtype());
    if (!(input.shape() == spec.shape)) spec.shape = broadcast_shapes(spec.shape, input.shape());
  }
  spec.dtype = detail::result_type(result, spec.dtype);
  return specs;
}

std::string fault_in(const OpSchema& schema, const detail::OpRules& rules) {
  const int definitions = (rules.body ? 1 : 0) + (rules.shapes ? 1 : 0) + (rules.view ? 1 : 0);
  if (definitions != 1) return "it needs exactly one of composite, shapes, elementwise and view";
  if ((rules.elementwise || rules.view) && schema.inputs.empty()) return "it needs an input";
  if (rules.view && (schema.inputs.size() != 1 || schema.inputs[0].arity != Arity::kOne)) {
    return "a view takes exactly one input";
  }
  if (schema.reads_values && !rules.body) return "only a composite can read values or use lists";
  if (schema.outputs.empty()) return "it needs an output";
  for (std::size_t k = 0; k + 1 < schema.inputs.size(); ++k) {
    if (schema.inputs[k].arity == Arity::kMany) return "only its last input can be many arrays";
  }
  const auto declares = [](const auto& items, std::string_view name) {
    return std::count_if(items.begin(), items.end(), [&](const auto& item) { return item.name == name; });
  };
  for (const ArgSchema& arg : schema.args) {
    if (declares(schema.args, arg.name) > 1) return text("it has two arguments named '", arg.name, "'");
    const bool is_list = arg.kind == ArgKind::kInts || arg.kind == ArgKind::kFloats;
    if (is_list && arg.list != ArgList::kNone && arg.list != usual_list(arg.kind)) {
      return text("the list '", arg.name, "' can't be carried among the ", arg.list, " arguments");
    }
  }
  if (schema.is_random && declares(schema.args, "seed") == 0) return "a random op needs an integer argument 'seed'";
  for (const std::string& name : rules.loss_grad_inputs) {
    if (declares(schema.inputs, name) == 0) return text("loss_grad names '", name, "', which is no input");
  }
  return {};
}

}  // namespace

struct OpBuilder::Draft {
  int take_position(ArgList list) { return next_position.at(static_cast<std::size_t>(list))++; }

  void add_input(InputSchema input) {
    schema.array_roles.push_back({false, static_cast<int>(schema.inputs.size())});
    schema.inputs.push_back(std::move(input));
  }

  void add_operand(const char* name, ArgKind kind, ArgValue fallback) {
    const ArgList list = usual_list(kind);
    add_input({.name = name,
               .types = kNumeric,
               .has_gradient = false,
               .as_argument = ArgSchema{name, kind, std::move(fallback), false, list, take_position(list)}});
  }

  OpSchema schema;
  std::unique_ptr<detail::OpRules> rules = std::make_unique<detail::OpRules>();
  std::vector<std::pair<DeviceKind, Kernel>> kernels;
  std::array<int, 6> next_position{};
  ArgSchema no_arg;
};

OpBuilder::OpBuilder(std::string_view name) : draft_(std::make_unique<Draft>()) {
  draft_->schema.name = name;
  draft_->schema.outputs = {"result"};
}

OpBuilder::~OpBuilder() = default;

OpBuilder& OpBuilder::doc(const char* text) {
  draft_->schema.doc = text;
  return *this;
}

OpBuilder& OpBuilder::aliases(std::initializer_list<const char*> names) {
  draft_->schema.aliases.assign(names.begin(), names.end());
  return *this;
}

OpBuilder& OpBuilder::with(void (*shared)(OpBuilder&)) {
  shared(*this);
  return *this;
}

OpBuilder& OpBuilder::sample(const char* call) {
  draft_->schema.samples.emplace_back(call);
  return *this;
}

OpBuilder& OpBuilder::input(const char* name, Types types) {
  draft_->add_input({name, types, Arity::kOne});
  return *this;
}

OpBuilder& OpBuilder::optional_input(const char* name, Types types) {
  draft_->add_input({name, types, Arity::kOptional});
  return *this;
}

OpBuilder& OpBuilder::inputs(const char* name, Types types) {
  draft_->add_input({name, types, Arity::kMany});
  return *this;
}

OpBuilder& OpBuilder::without_gradient() {
  if (draft_->schema.inputs.empty()) {
    draft_->rules->fault = "it qualifies an input before declaring one";
  } else {
    draft_->schema.inputs.back().has_gradient = false;
  }
  return *this;
}

OpBuilder& OpBuilder::float_operand(const char* name, double fallback) {
  draft_->add_operand(name, ArgKind::kFloat, std::isnan(fallback) ? ArgValue() : ArgValue(fallback));
  return *this;
}

OpBuilder& OpBuilder::int_operand(const char* name, int64_t fallback) {
  draft_->add_operand(name, ArgKind::kInt, fallback);
  return *this;
}

OpBuilder& OpBuilder::outputs(std::initializer_list<const char*> names) {
  draft_->schema.outputs.assign(names.begin(), names.end());
  return *this;
}

OpBuilder& OpBuilder::many_outputs() {
  draft_->schema.has_many_outputs = true;
  return *this;
}

OpBuilder& OpBuilder::add_arg(const char* name, ArgKind kind, ArgValue fallback) {
  const ArgList list = usual_list(kind);
  draft_->schema.args.push_back({name, kind, std::move(fallback), false, list, draft_->take_position(list)});
  return *this;
}

OpBuilder& OpBuilder::float_arg(const char* name) { return add_arg(name, ArgKind::kFloat, {}); }
OpBuilder& OpBuilder::float_arg(const char* name, double fallback) { return add_arg(name, ArgKind::kFloat, fallback); }
OpBuilder& OpBuilder::int_arg(const char* name) { return add_arg(name, ArgKind::kInt, {}); }
OpBuilder& OpBuilder::int_arg(const char* name, int64_t fallback) { return add_arg(name, ArgKind::kInt, fallback); }
OpBuilder& OpBuilder::bool_arg(const char* name, bool fallback) { return add_arg(name, ArgKind::kBool, fallback); }
OpBuilder& OpBuilder::dtype_arg(const char* name) { return add_arg(name, ArgKind::kDataType, {}); }
OpBuilder& OpBuilder::string_arg(const char* name) { return add_arg(name, ArgKind::kString, {}); }
OpBuilder& OpBuilder::ints_arg(const char* name) { return add_arg(name, ArgKind::kInts, Dims{}); }
OpBuilder& OpBuilder::floats_arg(const char* name) { return add_arg(name, ArgKind::kFloats, Floats{}); }

OpBuilder& OpBuilder::dtype_arg(const char* name, DataType fallback) {
  return add_arg(name, ArgKind::kDataType, fallback);
}

OpBuilder& OpBuilder::string_arg(const char* name, const char* fallback) {
  return add_arg(name, ArgKind::kString, fallback);
}

OpBuilder& OpBuilder::choice_arg(const char* name, std::initializer_list<const char*> names, int64_t fallback) {
  int_arg(name, fallback).within(0, std::ssize(names) - 1).last_arg().choices.assign(names.begin(), names.end());
  return *this;
}

ArgSchema& OpBuilder::last_arg() {
  if (!draft_->schema.args.empty()) return draft_->schema.args.back();
  draft_->rules->fault = "it qualifies an argument before declaring one";
  return draft_->no_arg;
}

OpBuilder& OpBuilder::optional() {
  last_arg().optional = true;
  return *this;
}

OpBuilder& OpBuilder::within(int64_t least, int64_t most) {
  last_arg().least = least;
  last_arg().most = most;
  return *this;
}

OpBuilder& OpBuilder::in_list(ArgList list) {
  ArgSchema& arg = last_arg();
  --draft_->next_position.at(static_cast<std::size_t>(arg.list));
  arg.list = list;
  arg.position = draft_->take_position(list);
  return *this;
}

OpBuilder& OpBuilder::or_input() {
  if (&last_arg() == &draft_->no_arg) return *this;
  draft_->schema.array_roles.push_back({true, static_cast<int>(draft_->schema.args.size()) - 1});
  return *this;
}

OpBuilder& OpBuilder::adapter(Adapter rewrite) {
  draft_->rules->adapter = std::move(rewrite);
  return *this;
}

OpBuilder& OpBuilder::composite(Rule<Arrays> body) {
  draft_->rules->body = std::move(body);
  return *this;
}

OpBuilder& OpBuilder::shapes(Rule<ArraySpecs> rule) {
  draft_->rules->shapes = std::move(rule);
  draft_->rules->broadcast_result.reset();
  return *this;
}

OpBuilder& OpBuilder::elementwise(ResultType result) {
  shapes([result](const Call& call) { return broadcast_spec(call, result); });
  draft_->rules->elementwise = true;
  draft_->rules->broadcast_result = result;
  return *this;
}

OpBuilder& OpBuilder::view(Rule<std::optional<ViewLayout>> rule) {
  draft_->rules->view = std::move(rule);
  return returns_view();
}

OpBuilder& OpBuilder::kernel(DeviceKind kind, Kernel code) {
  draft_->kernels.emplace_back(kind, std::move(code));
  return *this;
}

OpBuilder& OpBuilder::returns_view() {
  draft_->schema.returns_view = true;
  return *this;
}

OpBuilder& OpBuilder::in_float32() {
  draft_->rules->in_float32 = true;
  return *this;
}

OpBuilder& OpBuilder::random() {
  draft_->schema.is_random = true;
  return *this;
}

OpBuilder& OpBuilder::stateful() {
  draft_->rules->stateful = true;
  return on_host();
}

OpBuilder& OpBuilder::reads_values() {
  draft_->schema.reads_values = true;
  return *this;
}

OpBuilder& OpBuilder::on_host() {
  draft_->rules->on_host = true;
  return *this;
}

OpBuilder& OpBuilder::uses_lists() {
  draft_->schema.uses_lists = true;
  return reads_values().returns_view().not_differentiable();
}

OpBuilder& OpBuilder::derivative(Rule<Arrays> rule) {
  draft_->rules->derivative = std::move(rule);
  return *this;
}

OpBuilder& OpBuilder::not_differentiable() {
  draft_->rules->constant_results = true;
  return *this;
}

OpBuilder& OpBuilder::bp_aliases(std::initializer_list<const char*> names) {
  draft_->rules->bp_aliases.assign(names.begin(), names.end());
  return *this;
}

OpBuilder& OpBuilder::bp_adapter(Adapter rewrite) {
  draft_->rules->bp_adapter = std::move(rewrite);
  return *this;
}

OpBuilder& OpBuilder::loss_grad(std::initializer_list<const char*> input_names) {
  draft_->rules->loss_grad_inputs.assign(input_names.begin(), input_names.end());
  return *this;
}

RegisteredOp::RegisteredOp(OpBuilder& builder) {
  OpBuilder::Draft& draft = *builder.draft_;
  OpSchema& schema = draft.schema;
  detail::OpRules& rules = *draft.rules;
  if (schema.is_random) {
    draft.add_input({.name = "key", .types = kInteger, .arity = Arity::kOptional, .has_gradient = false});
  }
  schema.tier = rules.body ? Tier::kComposite : Tier::kPrimitive;
  schema.differentiable = !rules.constant_results && (rules.body || rules.derivative) &&
                          std::any_of(schema.inputs.begin(), schema.inputs.end(),
                                      [](const InputSchema& input) { return input.has_gradient; });
  if (rules.fault.empty()) rules.fault = fault_in(schema, rules);
  op_ = &detail::make_op(std::move(schema), std::move(draft.rules));
  if (rules.fault.empty()) {
    for (auto& [kind, code] : draft.kernels) register_kernel(op_->getOpName(), kind, std::move(code));
    list_derived_ops(*op_);
  }
  detail::list_op(*op_);
}

NDArray RegisteredOp::operator()(ArraySpan inputs, Args args) const {
  Arrays results = op_->call(inputs, std::move(args));
  return std::move(results.front());
}

}  // namespace ndops
