#pragma once

#include "ndops/ops/kernel.h"
#include "ops/difference_terms.h"

namespace ndops {

/// The loops of a call of `difference_sum`.
inline DifferenceSum difference_sum_of(const KernelCall& call) {
  DifferenceSum job{};
  job.term = static_cast<DifferenceTerm>(call.arg("term").as_int());
  job.rows = call.outputs[0].shape()[0];
  job.columns = call.outputs[0].shape()[1];
  job.depth = 1;
  for (int k = 0; k < 3; ++k) {
    const IntSpan shape = call.inputs[k].shape();
    if (shape[1] != 1) job.depth = shape[1];
    job.operands[k] = {.data = call.inputs[k].data,
                       .row_stride = shape[0] == 1 ? 0 : shape[1] * shape[2],
                       .depth_stride = shape[1] == 1 ? 0 : shape[2],
                       .column_stride = shape[2] == 1 ? 0 : 1};
  }
  job.out = call.outputs[0].data;
  return job;
}

}  // namespace ndops
