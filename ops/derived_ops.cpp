#include "ops/derived_ops.h"

#include "ndops/ops/reductions.h"
#include "ops/binding.h"
#include "ops/dispatch.h"
#include "ops/inner_ops.h"
#include "ops/op_rules.h"
#include "ops/primitives.h"
#include "ops/tape.h"

namespace ndops {
namespace {

/// Sums a derivative over the axes along which the input was broadcast.
NDArray fit_to_input(NDArray gradient, const NDArray& input) {
  if (!gradient.defined()) return zeros_view(input);
  gradient = broadcast(gradient, broadcast_shapes(gradient.shape(), input.shape()));
  const int extra = gradient.rank() - input.rank();
  Dims axes;
  for (int axis = 0; axis < gradient.rank(); ++axis) {
    if (gradient.extent(axis) != (axis < extra ? 1 : input.extent(axis - extra))) axes.push_back(axis);
  }
  if (!axes.empty()) gradient = reduce_sum(gradient, axes, true);
  return reshaped(gradient, input.shape()).as_type(input.dtype());
}

void check_outputs(ArraySpan computed, ArraySpan given) {
  require(computed.size() == given.size(), "got ", given.size(), " outputs of an op that has ", computed.size());
  for (std::size_t k = 0; k < given.size(); ++k) {
    require(computed[k].spec() == given[k].spec(), "output ", k, " is ", computed[k].spec(), ", not ", given[k].spec());
  }
}

Arrays by_stated_derivative(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan outs,
                            ArraySpan incoming, IntSpan wanted) {
  check_outputs(dispatch(op, inputs, args), outs);  // checks the call; nothing uses the results, so it never runs
  Arrays grads;
  for (std::size_t k = 0; k < outs.size(); ++k) {
    grads.push_back(incoming[k].defined() ? conform_gradient(incoming[k], outs[k]) : zeros_view(outs[k]));
  }
  Arrays all = run_derivative(op, inputs, args, outs, grads);
  all.resize(inputs.size());
  Arrays results;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (wanted[k] != 0) results.push_back(fit_to_input(all[k], inputs[k]));
  }
  return results;
}

Arrays by_chain_rule(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan outs, ArraySpan incoming,
                     IntSpan wanted) {
  const ScopedTape tape;
  Arrays watched(inputs);
  Arrays sources;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (wanted[k] != 0) sources.push_back(watched[k] = tape->watch(inputs[k]));
  }
  check_inputs(op.schema(), watched);
  const RerunScope rerun(op.rules().is_inlined);
  const Arrays computed = run_body(op, watched, args);
  check_outputs(computed, outs);
  tape->substitute(computed, outs);
  Arrays results = tape->backward(computed, incoming, sources);
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (!results[k].defined()) results[k] = zeros_view(sources[k]);
  }
  return results;
}

Arrays vjp_body(const DeclarableOp& op, const Call& call) {
  const IntSpan wanted = call.args.back().as_ints();
  const std::size_t rest = call.inputs.size() - std::min(wanted.size(), call.inputs.size());
  require(rest > 0 && rest % 2 == 0, "takes ", wanted.size(), " inputs, then outputs and as many gradients, but got ",
          call.inputs.size(), " arrays");
  const detail::OpRules& rules = op.rules();
  require(rules.derivative || rules.body, op.getOpName(), " has no derivative");
  const Args args(std::span(call.args).first(call.args.size() - 1));
  return (rules.derivative ? by_stated_derivative : by_chain_rule)(op, call.inputs.first(wanted.size()), args,
                                                                   call.inputs.subspan(wanted.size(), rest / 2),
                                                                   call.inputs.last(rest / 2), wanted);
}

/// The gradients of the chosen inputs; zeros for those that aren't floating or don't matter.
template <class IsChosen>
Arrays input_gradients(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan incoming,
                       const IsChosen& is_chosen) {
  const ScopedTape tape;
  Arrays watched(inputs);
  Arrays chosen;
  Arrays sources;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (!inputs[k].defined() || !is_chosen(input_schema(op.schema(), k, inputs.size()))) continue;
    if (is_floating(inputs[k].dtype())) sources.push_back(watched[k] = tape->watch(inputs[k]));
    chosen.push_back(watched[k]);
  }
  const Arrays outs = dispatch(op, watched, args);
  require(outs.size() == incoming.size(), "got ", incoming.size(), " gradient(s) for ", outs.size(), " output(s)");
  for (std::size_t k = 0; k < outs.size(); ++k) conform_gradient(incoming[k], outs[k]);  // checks unused ones too
  const Arrays gradients = tape->backward(outs, incoming, sources);
  const NDArray* next = gradients.begin();
  for (NDArray& input : chosen) {
    const NDArray gradient = is_floating(input.dtype()) ? *next++ : NDArray();
    input = gradient.defined() ? gradient : zeros_view(input);
  }
  return chosen;
}

template <class IsChosen>
OpSchema derived_schema(const DeclarableOp& op, std::string_view suffix, const IsChosen& is_chosen) {
  const OpSchema& forward = op.schema();
  OpSchema schema;
  schema.name = text(forward.name, suffix);
  schema.tier = Tier::kDerived;
  schema.differentiable = true;
  schema.reads_values = forward.reads_values;
  schema.inputs = forward.inputs;
  schema.args = forward.args;
  schema.array_roles = forward.array_roles;
  schema.derived_from = forward.name;
  for (const InputSchema& input : forward.inputs) {
    if (!is_chosen(input)) continue;
    schema.outputs.push_back(text("grad_", input.name));
    schema.has_many_outputs |= input.arity != Arity::kOne;
  }
  return schema;
}

std::unique_ptr<detail::OpRules> derived_rules(const DeclarableOp& op) {
  auto rules = std::make_unique<detail::OpRules>();
  rules->on_host = op.rules().on_host;
  return rules;
}

/// How many of a `_bp` call's arrays are the forward op's.
std::size_t count_own_inputs(const DeclarableOp& op, const Call& call) {
  const OpSchema& schema = op.schema();
  if (!schema.has_many_outputs) return call.inputs.size() - schema.outputs.size();
  if (!has_many_inputs(schema)) return schema.inputs.size();
  return count_before_gradients(
      op, call.inputs.size(), [&](std::size_t count) { return infer(op, call.inputs.first(count), call.args).size(); });
}

void list_bp(const DeclarableOp& op) {
  const auto is_chosen = [](const InputSchema& input) { return input.has_gradient; };
  OpSchema schema = derived_schema(op, "_bp", is_chosen);
  schema.doc = text("The gradients of the inputs of ", op.getOpName(), ", given those of its results.");
  schema.aliases = op.rules().bp_aliases;
  // Where libnd4j spells it `<op>Bp`, that is the name, from which the number in a SameDiff file comes.
  if (const auto own = std::ranges::find(schema.aliases, text(op.getOpName(), "Bp")); own != schema.aliases.end()) {
    std::swap(schema.name, *own);
  }
  const auto add_input = [&](std::string name, Arity arity) {
    schema.array_roles.push_back({false, static_cast<int>(schema.inputs.size())});
    schema.inputs.push_back({.name = std::move(name), .types = kAny, .arity = arity});
  };
  if (!op.schema().has_many_outputs) {
    for (const std::string& output : op.schema().outputs) add_input(text("grad_", output), Arity::kOne);
  } else if (!has_many_inputs(op.schema())) {
    add_input("gradients", Arity::kMany);
  } else {
    schema.doc += text(" Those follow the arrays of `", schema.inputs.back().name, "`.");
    schema.inputs.back().types = kAny;
  }
  auto rules = derived_rules(op);
  rules->forward = &op;
  rules->gradient_count = op.schema().has_many_outputs ? detail::OpRules::kOnePerResult : op.schema().outputs.size();
  rules->adapter = op.rules().bp_adapter;
  rules->body = [&op, is_chosen](const Call& call) {
    const std::size_t count = count_own_inputs(op, call);
    return input_gradients(op, call.inputs.first(count), call.args, call.inputs.subspan(count), is_chosen);
  };
  detail::list_op(detail::make_op(std::move(schema), std::move(rules)));
}

void list_loss_grad(const DeclarableOp& op) {
  const auto is_chosen = [&names = op.rules().loss_grad_inputs](const InputSchema& input) {
    return std::find(names.begin(), names.end(), input.name) != names.end();
  };
  OpSchema schema = derived_schema(op, "_grad", is_chosen);
  schema.doc = text("The gradients of the summed result of ", op.getOpName(), ".");
  auto rules = derived_rules(op);
  rules->forward = &op;
  rules->body = [&op, is_chosen](const Call& call) {
    // Labels and weights may come as integers, but they stand for real numbers and get a real gradient.
    const DataType real = dispatch(op, call.inputs, call.args).front().dtype();
    Arrays inputs(call.inputs);
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (!inputs[k].defined() || !is_chosen(input_schema(op.schema(), k, inputs.size()))) continue;
      if (!is_floating(inputs[k].dtype())) inputs[k] = inputs[k].as_type(real);
    }
    return input_gradients(op, inputs, call.args, {NDArray::scalar(1, real)}, is_chosen);
  };
  detail::list_op(detail::make_op(std::move(schema), std::move(rules)));
}

}  // namespace

const DeclarableOp& vjp_op(const DeclarableOp& op) {
  std::call_once(op.rules().vjp_is_made, [&] {
    OpSchema schema = derived_schema(op, kVjpSuffix, [](const InputSchema& /*input*/) { return false; });
    schema.doc = text("One backward step through ", op.getOpName(), ".");
    take_any_arrays(schema, "gradients");
    schema.args.push_back({.name = text("wanted_of_", op.getOpName()), .kind = ArgKind::kInts, .least = 0, .most = 1});
    auto rules = derived_rules(op);
    rules->loose_results = true;
    rules->elementwise = op.rules().elementwise;  // so that a fused kernel's results keep their inputs' order
    rules->body = [&op](const Call& call) { return vjp_body(op, call); };
    op.rules().vjp = &detail::make_op(std::move(schema), std::move(rules));
  });
  return *op.rules().vjp;
}

void list_derived_ops(const DeclarableOp& op) {
  if (op.schema().differentiable) list_bp(op);
  if (!op.rules().loss_grad_inputs.empty()) list_loss_grad(op);
}

}  // namespace ndops
