#include "cuda/kernels/difference_sums.h"
#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/jobs.h"

namespace ndops::cuda {
namespace {

template <class T>
struct SumDifferences {
  NDOPS_DEVICE T at(int operand, int64_t row, int64_t depth, int64_t column) const {
    const DifferenceSum::Operand& from = job.operands[operand];
    return static_cast<const T*>(
        from.data)[(row * from.row_stride) + (depth * from.depth_stride) + (column * from.column_stride)];
  }

  NDOPS_DEVICE void operator()(int64_t position) const {
    int64_t row = position;
    const int64_t column = split_off(row, job.columns);
    double total = 0;
    for (int64_t start = 0; start < job.depth; start += kTermsPerPartialSum) {
      T sum = 0;
      for (int64_t depth = start; depth < start + kTermsPerPartialSum && depth < job.depth; ++depth) {
        sum +=
            at(2, row, depth, column) * difference_term(job.term, at(0, row, depth, column), at(1, row, depth, column));
      }
      total += sum;
    }
    static_cast<T*>(job.out)[position] = static_cast<T>(total);
  }

  DifferenceSum job;
};

}  // namespace

void sum_differences(const Queue& queue, DataType dtype, const DifferenceSum& job) {
  visit_real_type(dtype, [&]<class T>() { launch_each(queue, job.rows * job.columns, SumDifferences<T>{job}); });
}

}  // namespace ndops::cuda
