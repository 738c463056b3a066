#include "cuda/kernels/elements.cuh"
#include "cuda/kernels/jobs.h"
#include "cuda/kernels/matrices.h"

namespace ndops::cuda {
namespace {

template <class Job>
struct AtElement {
  NDOPS_DEVICE void operator()(int64_t position) const {
    const int64_t column = split_off(position, columns);
    const int64_t row = split_off(position, rows);
    job(position, row, column);
  }

  Job job;
  int64_t rows;
  int64_t columns;
};

}  // namespace

template <class Job>
void for_each_element(const Queue& queue, int64_t count, int64_t rows, int64_t columns, const Job& job) {
  launch_each(queue, count * rows * columns, AtElement<Job>{job, rows, columns});
}

#define NDOPS_JOB(Job) template void for_each_element(const Queue&, int64_t, int64_t, int64_t, const jobs::Job&)
#define NDOPS_REAL_JOB(Job) \
  NDOPS_JOB(Job<float>);    \
  NDOPS_JOB(Job<double>)

NDOPS_JOB(ClearFailures);
NDOPS_JOB(ApplySwaps<std::int32_t>);
NDOPS_JOB(ApplySwaps<int64_t>);
NDOPS_REAL_JOB(FindNonFinite);
NDOPS_REAL_JOB(FindZeroOnDiagonal);
NDOPS_REAL_JOB(Load);
NDOPS_REAL_JOB(Store);
NDOPS_REAL_JOB(SignOfLargest);
NDOPS_REAL_JOB(SignOfDiagonal);
NDOPS_REAL_JOB(SetIdentity);
NDOPS_REAL_JOB(MultiplyReflections);
NDOPS_REAL_JOB(ListAddresses);

}  // namespace ndops::cuda
