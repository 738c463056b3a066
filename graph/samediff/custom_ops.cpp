// The nodes that name an op of the registry, and the forms that Java has written but libnd4j no longer reads.

#include "graph/samediff/dataflow.h"
#include "ndops/ops/registry.h"
#include "ops/inlined_ops.h"

namespace ndops::samediff {
namespace {

/// Until mid-2019 these two were the ops that now end in `_nd`, and could have the blocks and then the pairs of margins
/// as integer arguments.
const DeclarableOp* with_any_blocks(ProgramBuilder& builder, const DeclarableOp* op, Values& inputs, Dims& integers) {
  if (inputs.size() == 1 && !integers.empty() && integers.size() % 3 == 0) {
    const int64_t count = std::ssize(integers) / 3;
    inputs.push_back(builder.constant(NDArray::vector<int64_t>({integers.begin(), integers.begin() + count})));
    inputs.push_back(builder.constant(NDArray::of<int64_t>({count, 2}, {integers.begin() + count, integers.end()})));
  }
  if (inputs.size() != 3) return op;
  integers.clear();
  return &find_op(op->getOpName() + "_nd");
}

}  // namespace

const DeclarableOp* find_custom_op(const SourceNode& node) {
  const OpRegistrator& registry = OpRegistrator::getInstance();
  std::string_view name = node.op_name;
  if (name == "gelu") name = "gelu_sigmoid";
  if (name == "batchnorm_new") name = "batchnorm";
  const DeclarableOp* op = registry.getOperation(name);
  if (op == nullptr && node.number != 0) op = registry.getOperation(node.number);
  // Those with a dot are the graph runtime's own.
  return op != nullptr && op->getOpName().find('.') == std::string::npos ? op : nullptr;
}

Values call_custom_op(ProgramBuilder& builder, const Dataflow& flow, const Step& step, Values inputs) {
  const DeclarableOp* op = step.op;
  const std::string& name = op->getOpName();
  OpArgsHolder arguments = step.node->arguments;
  Dims& integers = arguments.getIArgs();
  const bool has_flags = arguments.getNumBArgs() > 0;
  if (name == "conv1d" && integers.size() == 5) {
    integers.insert_at(3, 1);  // It had no dilation until late 2019.
  } else if (name == "resize_bilinear" && inputs.size() == 2 && integers.size() == 1 && !has_flags) {
    arguments.getBArgs() = {integers[0] != 0};
    integers.clear();
  } else if (name == "top_k" && integers.size() == 2 && !has_flags) {
    arguments.getBArgs() = {integers[0] != 0};
    integers.erase_at(0);
  } else if (name == "space_to_batch" || name == "batch_to_space") {
    op = with_any_blocks(builder, op, inputs, integers);
  }
  std::vector<DataType> types;
  types.reserve(step.outputs.size());
  for (const int output : step.outputs) types.push_back(flow.variables[output].dtype);
  return call_positional(builder, *op, *step.node, inputs, arguments, types);
}

Values call_positional(ProgramBuilder& builder, const DeclarableOp& op, const SourceNode& node, const Values& inputs,
                       const OpArgsHolder& arguments, std::span<const DataType> types) {
  return builder.call(positional_op(op), inputs, positional_args(arguments, types),
                      std::max(static_cast<int>(types.size()), 1), node.name);
}

}  // namespace ndops::samediff
