#pragma once

namespace ndops {

/// What the variables of Open MPI, MPICH or Slurm say about the job that this process was started in.
struct Launched {
  int rank = 0;
  int count = 1;
  int on_this_machine = 1;
};

const Launched& launched();

/// Whether an environment variable is 0, false, off or no.
bool is_switched_off(const char* variable);

}  // namespace ndops
