#pragma once

#include "cuda/kernels/layer_jobs.h"
#include "ops/dense.h"

namespace ndops::cuda {

/// The epilogue of a call of fused.product or fused.convolution, with its arrays made contiguous. For a call of the
/// plain primitive it does nothing.
class Finisher {
 public:
  explicit Finisher(const KernelCall& call);

  const FinishJob& job() const { return job_; }
  /// For an output that holds the sums.
  void finish_in_place() const;

 private:
  Device device_;
  std::optional<Dense> bias_;
  std::optional<Dense> residual_;
  FinishJob job_{};
};

}  // namespace ndops::cuda
