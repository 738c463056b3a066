#pragma once

#include "ndops/array/api.h"

namespace NDOPS_API ndops {

/// How many processes train together: those that `mpirun` or `srun` started, and 1 without a launcher or with
/// NDOPS_DATA_PARALLEL=0. Asking doesn't start MPI.
int process_count();
/// This one's number among them, from 0. A program prints and saves only where it is 0.
int process_rank();

}  // namespace ndops
