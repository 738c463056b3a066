#include "ndops/ops/declarable_op.h"

#include "array/array_access.h"
#include "array/plugin.h"
#include "array/unknown_values.h"
#include "ops/binding.h"
#include "ops/dispatch.h"
#include "ops/inlined_ops.h"
#include "ops/op_rules.h"

namespace ndops {

std::string_view to_string(Support support) {
  return std::array{"none", "kernel", "composite", "host"}.at(static_cast<std::size_t>(support));
}

DeclarableOp::DeclarableOp(OpSchema schema, std::unique_ptr<detail::OpRules> rules)
    : schema_(std::move(schema)), rules_(std::move(rules)) {}

DeclarableOp::~DeclarableOp() = default;

int64_t DeclarableOp::getOpHash() const { return op_hash(schema_.name); }

Support DeclarableOp::support(DeviceKind kind) const {
  if (kind == DeviceKind::kCuda) load_cuda_plugin();
  if (rules_->kernel(kind) != nullptr) return Support::kKernel;
  if (rules_->on_host && kind != DeviceKind::kCpu) return Support::kHost;
  // Views and composites come down to copies and kernels, so they need a device that has some.
  if (find_op("cast").rules().kernel(kind) == nullptr) return Support::kNone;
  if (rules_->view) return Support::kKernel;
  return rules_->body ? Support::kComposite : Support::kNone;
}

Arrays DeclarableOp::evaluate(const OpArgsHolder& holder) const {
  BoundCall bound;
  try {
    bound = naming_errors(*this, [&] { return bind_positional(*this, holder); });
  } catch (const UnknownValues&) {
    if (!Tracer::is_making_a_graph()) throw;
    return positional_op(*this).call(holder.getInArrs(), positional_args(holder));
  }
  return dispatch(*this, bound.inputs, bound.args);
}

void DeclarableOp::execute(const OpArgsHolder& holder, ArraySpan outputs) const {
  const BoundCall bound = naming_errors(*this, [&] {
    require(!outputs.empty(), "got no outputs to write to");
    return bind_positional(*this, holder);
  });
  dispatch(*this, bound.inputs, bound.args, outputs);
}

void DeclarableOp::execute_in_place(const OpArgsHolder& holder) const {
  const std::size_t count = calculateOutputShape(holder).size();
  naming_errors(*this, [&] {
    require(count <= holder.getInArrs().size(), "can't run in place: it has ", count, " result(s) and ",
            holder.getNumInArrs(), " input(s)");
  });
  execute(holder, ArraySpan(holder.getInArrs()).first(count));
}

ArraySpecs DeclarableOp::calculateOutputShape(const OpArgsHolder& holder) const {
  return naming_errors(*this, [&] {
    const BoundCall bound = bind_positional(*this, holder);
    ArraySpecs specs = infer(*this, bound.inputs, bound.args);
    for (const ArraySpec& spec : specs) element_count(spec.shape);
    return specs;
  });
}

Arrays DeclarableOp::call(ArraySpan inputs, Args args, ArraySpan outputs) const {
  naming_errors(*this, [&] { complete_args(schema_, args); });
  if (!lacks_inputs(schema_, inputs)) return dispatch(*this, inputs, args, outputs);
  return dispatch(*this, naming_errors(*this, [&] { return complete_inputs(schema_, inputs); }), args, outputs);
}

Arrays DeclarableOp::call_with(ArraySpan inputs, std::span<const Keyword> keywords, ArraySpan outputs) const {
  if (keywords.empty()) return call(inputs, {}, outputs);
  BoundCall bound = naming_errors(*this, [&] { return bind_keywords(schema_, inputs, keywords); });
  return call(bound.inputs, std::move(bound.args), outputs);
}

NDArray placeholder(DataType dtype, IntSpan shape) { return detail::ArrayAccess::layout_only({dtype, shape}); }

}  // namespace ndops
