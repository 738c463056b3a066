// Kernels that are one pass of `map`.

#include "cpu/gathering.h"
#include "cpu/registration.h"
#include "cpu/rows.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"
#include "ops/portable_kernels.h"

namespace ndops::cpu {
namespace {

bool register_functor(const char* name, Functor functor) {
  return register_kernel(name, DeviceKind::kCpu, on_any_layout([functor](const KernelCall& call) {
                           const DataType common = promote(call.inputs.front().dtype(), call.inputs.back().dtype());
                           map(row_op(functor, common), call.outputs[0], call.inputs);
                         }));
}

#define NDOPS_REGISTER(Name) register_functor(functors::Name::kOp, Functor::k##Name),
[[maybe_unused]] const std::array kFunctorsAreRegistered = {NDOPS_FOR_EACH_FUNCTOR(NDOPS_REGISTER)};
#undef NDOPS_REGISTER

void blend(const KernelCall& call) { map(blend_row_op(call.outputs[0].dtype()), call.outputs[0], call.inputs); }
void copy_input(const KernelCall& call) { copy(call.outputs[0], call.inputs[0]); }

/// Both sides are taken in the narrower type, for which both are aligned.
void bitcast(const KernelCall& call) {
  const ArrayView& to = call.outputs[0];
  const ArrayView& from = call.inputs[0];
  const ShapeInfo* const narrower = to.size() > from.size() ? to.info : from.info;
  copy({to.data, narrower}, {from.data, narrower});
}

void iota(const KernelCall& call) {
  auto* const out = call.outputs[0].as<int64_t>();
  parallel_for(call.outputs[0].size(), kElementsPerThread, [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) out[k] = k;
  });
}

/// Dense parts are joined in one pass over the result, so that threads share even many small ones.
void join_parts(const KernelCall& call) {
  const ArrayView& out = call.outputs[0];
  const auto is_plain = [&](const ArrayView& view) {
    return view.info->is_contiguous() && view.dtype() == out.dtype();
  };
  if (!is_plain(out) || !std::ranges::all_of(call.inputs, is_plain)) return concatenate(call);
  const int64_t rows = element_count(out.shape().first(normalize_axis(call.arg("axis").as_int(), out.rank())));
  constexpr int64_t kShortestRun = 16;  // Shorter ones are best copied as columns.
  if (out.info->byte_size() / rows < kShortestRun * std::ssize(call.inputs)) return concatenate(call);
  SmallVector<Runs, 8> parts;
  for (const ArrayView& part : call.inputs) {
    const int64_t bytes = part.info->byte_size() / rows;
    parts.push_back({part.as<std::byte>(), rows, bytes, bytes});
  }
  join_runs(out.as<std::byte>(), parts);
}

NDOPS_CPU_KERNEL(blend, on_any_layout(blend));
NDOPS_CPU_KERNEL(cast, on_any_layout(copy_input));
NDOPS_CPU_KERNEL(bitcast, {.run = bitcast, .takes_halves = true});
NDOPS_CPU_KERNEL(dup, on_any_layout(copy_input));
[[maybe_unused]] const bool kCopiesAreRegistered = register_copying_kernels(DeviceKind::kCpu);
NDOPS_CPU_KERNEL(concat_exact, on_any_layout(join_parts, 0));  // in place of the one just registered
NDOPS_CPU_KERNEL(iota, {.run = iota});

}  // namespace
}  // namespace ndops::cpu
