#include "ops/shortcut.h"

#include "array/array_access.h"
#include "ops/dispatch.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

bool have_one_shape(const ShapeInfo& a, const ShapeInfo& b) {
  if (a.rank() != b.rank()) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape()[axis] != b.shape()[axis]) return false;
  }
  return true;
}

/// The layout of the highest rank, if the others are like it or of rank 0.
const ShapeInfo* common_layout(const OpSchema& schema, std::span<const NDArray* const> inputs) {
  const ShapeInfo* model = nullptr;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (!ArrayAccess::is_plain_on_host(*inputs[k])) return nullptr;
    const ShapeInfo& info = inputs[k]->shape_info();
    const Types types = schema.inputs[k].types;
    if (!info.is_contiguous() || (types != kAny && !contains(types, info.dtype()))) return nullptr;
    if (model != nullptr && model->dtype() != info.dtype()) return nullptr;
    if (model == nullptr || model->rank() == 0) {
      model = &info;
    } else if (info.rank() > 0 && !have_one_shape(*model, info)) {
      return nullptr;
    }
  }
  return model != nullptr && model->size() > 0 && !is_half(model->dtype()) ? model : nullptr;
}

NDArray run(const DeclarableOp& op, const Kernel& kernel, std::span<const NDArray* const> inputs,
            const ShapeInfo& model) {
  const DataType type = detail::result_type(*op.rules().broadcast_result, model.dtype());
  NDArray result = ArrayAccess::allocate_on_host(type, model.shape());
  std::array<ArrayView, kMostShortcutInputs> in;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    in[k] = {ArrayAccess::plain_data(*inputs[k]), &inputs[k]->shape_info()};
  }
  const ArrayView out{ArrayAccess::plain_data(result), &result.shape_info()};
  kernel.run({op, {}, {in.data(), inputs.size()}, {&out, 1}, Device{}});
  return result;
}

}  // namespace

NDArray try_shortcut(const DeclarableOp& op, std::span<const NDArray* const> inputs) {
  const detail::OpRules& rules = op.rules();
  const OpSchema& schema = op.schema();
  if (!rules.broadcast_result || !schema.args.empty() || !rules.fault.empty()) return {};
  if (inputs.size() != schema.inputs.size() || inputs.size() > kMostShortcutInputs) return {};
  const Kernel* const kernel = rules.kernel(DeviceKind::kCpu);
  const ShapeInfo* const model = common_layout(schema, inputs);
  if (kernel == nullptr || model == nullptr || Tracer::current() != nullptr || !DeviceScope::current().is_cpu()) {
    return {};
  }
  return naming_errors(op, [&] { return run(op, *kernel, inputs, *model); });
}

}  // namespace ndops
