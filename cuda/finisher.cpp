#include "cuda/finisher.h"

#include "cuda/backend.h"
#include "ops/fused_ops.h"

namespace ndops::cuda {

Finisher::Finisher(const KernelCall& call) : device_(call.device) {
  const ArrayView& out = call.outputs[0];
  job_.dtype = out.dtype();
  job_.columns = out.shape().back();
  job_.rows = out.size() / job_.columns;
  job_.out = out.data;
  if (std::ssize(call.inputs) <= Epilogue::kResidual) return;
  const auto contiguous = [&](int input, std::optional<Dense>& copy) {
    return call.inputs[input].defined() ? copy.emplace(call.inputs[input], out.dtype(), device_).view().data : nullptr;
  };
  job_.bias = contiguous(Epilogue::kBias, bias_);
  job_.residual = contiguous(Epilogue::kResidual, residual_);
  const Epilogue epilogue = Epilogue::from(call.args);
  job_.activation = epilogue.activation;
  job_.low = epilogue.low;
  job_.high = epilogue.high;
}

void Finisher::finish_in_place() const {
  if (!job_.does_nothing()) finish(queue_of(device_), job_, job_.out, 1);
}

}  // namespace ndops::cuda
