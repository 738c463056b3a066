#include <limits>

#include "cuda/backend.h"
#include "cuda/families.h"
#include "cuda/kernels/layer_jobs.h"
#include "cuda/map.h"
#include "ops/dense.h"

namespace ndops::cuda {
namespace {

constexpr int kPerVector = kVectorBytes / sizeof(float);

bool accepts_attention(ArraySpan inputs, const Args& /*args*/) {
  // Fewer queries would leave most of a tile idle, and their scores take little memory anyway.
  constexpr int64_t kFewestQueries = 8;
  constexpr int64_t kLargest = std::numeric_limits<int>::max() / 2;
  const NDArray& q = inputs[0];
  const NDArray& v = inputs[2];
  return q.dtype() == kFloat32 && q.size() > 0 && v.size() > 0 && q.rank() - 2 <= Indexer<1>::kMostAxes &&
         q.extent(-2) >= kFewestQueries && q.extent(-1) % kPerVector == 0 && v.extent(-1) % kPerVector == 0 &&
         v.extent(-1) <= AttentionJob::kWidestValue &&
         std::max({q.size() / q.extent(-1), q.extent(-1), v.extent(-2)}) <= kLargest;
}

/// The array where it lies if its rows are whole vectors, else a copy.
ArrayView in_vectors(const ArrayView& view, std::optional<Dense>& copy, bool is_result, Device device) {
  if (lies_in_vectors(view, axes_of(view.shape(), {&view, 1}), 0, kPerVector)) return view;
  copy.emplace(view.dtype(), view.shape(), device);
  if (!is_result) copy_view(copy->view(), view, device);
  return copy->view();
}

void attention_kernel(const KernelCall& call, bool mask_replaces) {
  constexpr int kResult = 3;
  std::array<ArrayView, AttentionJob::kOperands> views = {call.inputs[0], call.inputs[1], call.inputs[2],
                                                          call.outputs[0], call.inputs[3]};
  std::array<std::optional<Dense>, kResult + 1> copies;
  for (int k = 0; k <= kResult; ++k) views[k] = in_vectors(views[k], copies[k], k == kResult, call.device);
  const auto& [q, keys, v, out, mask] = views;
  const int rows = q.rank() - 2;

  AttentionJob job{};
  job.heads.rank = rows;
  for (int axis = 0; axis < rows; ++axis) job.heads.count *= job.heads.extents[rows - 1 - axis] = q.shape()[axis];
  for (int k = 0; k < AttentionJob::kOperands && views[k].defined(); ++k) {
    for (int axis = 0; axis < rows; ++axis) job.heads.strides[rows - 1 - axis][k] = views[k].strides()[axis];
    job.row_strides[k] = views[k].strides()[rows];
  }
  job.mask_column_stride = mask.defined() ? mask.strides().back() : 0;
  job.mask_replaces = mask_replaces;
  job.q = q.as<float>();
  job.k = keys.as<float>();
  job.v = v.as<float>();
  job.out = out.as<float>();
  job.mask = mask.as<float>();
  job.queries = static_cast<int>(q.shape()[rows]);
  job.keys = static_cast<int>(v.shape()[rows]);
  job.depth = static_cast<int>(q.shape().back());
  job.value_width = static_cast<int>(v.shape().back());
  job.scale = static_cast<float>(call.args[0].as_float());
  attend(queue_of(call.device), job);
  if (copies[kResult]) copy_view(call.outputs[0], out, call.device);
}

}  // namespace

void add_attention_kernels() {
  for (const bool mask_replaces : {false, true}) {
    add_kernel(mask_replaces ? "fused.select_attention" : "fused.attention",
               {.run = [mask_replaces](const KernelCall& call) { attention_kernel(call, mask_replaces); },
                .strided_inputs = true,
                .strided_outputs = true,
                .accepts = accepts_attention});
  }
}

}  // namespace ndops::cuda
