#include "ndops/train/processes.h"

#include "array/launcher.h"

namespace ndops {

int process_count() {
  static const int count = is_switched_off("NDOPS_DATA_PARALLEL") ? 1 : launched().count;
  return count;
}

int process_rank() { return process_count() > 1 ? launched().rank : 0; }

}  // namespace ndops
