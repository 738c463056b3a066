#include "ops/inner_ops.h"

#include "ops/op_rules.h"

namespace ndops {

void take_any_arrays(OpSchema& schema, const char* results) {
  schema.inputs = {{.name = "arrays", .arity = Arity::kMany, .allows_gaps = true}};
  schema.array_roles = {{false, 0}};
  schema.outputs = {results};
  schema.has_many_outputs = true;
}

const DeclarableOp& make_inner_op(InnerOp op) {
  OpSchema schema;
  schema.name = std::move(op.name);
  schema.differentiable = true;
  schema.args = std::move(op.args);
  take_any_arrays(schema);
  auto rules = std::make_unique<detail::OpRules>();
  rules->body = std::move(op.body);
  rules->derivative = std::move(op.derivative);
  rules->shapes = std::move(op.shapes);
  return detail::make_op(std::move(schema), std::move(rules));
}

}  // namespace ndops
