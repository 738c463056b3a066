#include "ndops/ndops.h"

int32_t ndops_abi_version() { return NDOPS_ABI_VERSION; }
