#include "ops/inlined_ops.h"

#include "ndops/ops/lists.h"
#include "ops/inner_ops.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

const DeclarableOp& make_inlined_op(OpSchema schema, Rule<Arrays> body) {
  schema.differentiable = true;
  schema.returns_view = true;
  schema.reads_values = true;
  take_any_arrays(schema);
  auto rules = std::make_unique<detail::OpRules>();
  rules->is_inlined = true;
  rules->body = std::move(body);
  return detail::make_op(std::move(schema), std::move(rules));
}

OpArgsHolder holder_of(const Call& call) {
  ArraySpan arrays = call.inputs;
  while (!arrays.empty() && !arrays.back().defined()) arrays = arrays.first(arrays.size() - 1);
  OpArgsHolder holder(arrays, Floats(call.arg("t").as_floats()), call.arg("i").as_ints());
  for (const int64_t flag : call.arg("b").as_ints()) holder.getBArgs().push_back(flag != 0);
  for (const int64_t code : call.arg("d").as_ints()) holder.getDArgs().push_back(data_type_from_code(code));

  std::string_view strings = call.arg("s").as_string();
  for (const int64_t length : call.arg("s_lengths").as_ints()) {
    require(length <= std::ssize(strings), "its string arguments are shorter than their lengths say");
    holder.getSArgs().emplace_back(strings.substr(0, length));
    strings.remove_prefix(length);
  }
  return holder;
}

Arrays evaluate(const DeclarableOp& op, const Call& call) {
  Arrays results = op.evaluate(holder_of(call));
  const IntSpan types = call.arg("result_types").as_ints();
  for (std::size_t k = 0; k < std::min(types.size(), results.size()); ++k) {
    if (!is_list(results[k])) results[k] = results[k].as_type(data_type_from_code(types[k]));
  }
  return results;
}

Dims codes_of(std::span<const DataType> types) {
  Dims codes;
  for (const DataType type : types) codes.push_back(static_cast<int64_t>(type));
  return codes;
}

}  // namespace

const DeclarableOp& declare_inlined_op(std::string name, std::vector<ArgSchema> args, Rule<Arrays> body,
                                       bool uses_lists) {
  OpSchema schema;
  schema.name = std::move(name);
  schema.args = std::move(args);
  schema.uses_lists = uses_lists;
  const DeclarableOp& op = make_inlined_op(std::move(schema), std::move(body));
  detail::list_op(op);
  return op;
}

const DeclarableOp& positional_op(const DeclarableOp& op) {
  std::call_once(op.rules().positional_is_made, [&] {
    OpSchema schema;
    schema.name = text(kPositionalPrefix, op.getOpName());
    schema.derived_from = op.getOpName();
    schema.uses_lists = op.schema().uses_lists;
    schema.args = {{.name = "t", .kind = ArgKind::kFloats, .fallback = Floats{}},
                   {.name = "i", .kind = ArgKind::kInts, .fallback = Dims{}},
                   {.name = "b", .kind = ArgKind::kInts, .fallback = Dims{}},
                   {.name = "d", .kind = ArgKind::kInts, .fallback = Dims{}},
                   {.name = "s", .kind = ArgKind::kString, .fallback = ""},
                   {.name = "s_lengths", .kind = ArgKind::kInts, .fallback = Dims{}, .least = 0},
                   {.name = "result_types", .kind = ArgKind::kInts, .fallback = Dims{}}};
    op.rules().positional = &make_inlined_op(std::move(schema), [&op](const Call& call) { return evaluate(op, call); });
  });
  return *op.rules().positional;
}

Args positional_args(const OpArgsHolder& holder, std::span<const DataType> result_types) {
  Dims flags;
  for (const bool flag : holder.getBArgs()) flags.push_back(flag ? 1 : 0);
  std::string strings;
  Dims lengths;
  for (const std::string& string : holder.getSArgs()) {
    strings += string;
    lengths.push_back(std::ssize(string));
  }
  return {holder.getTArgs(), holder.getIArgs(),     flags, codes_of(holder.getDArgs()), strings,
          lengths,           codes_of(result_types)};
}

}  // namespace ndops
