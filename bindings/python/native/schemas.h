#pragma once

#include <ndops/ndops.h>

#include "module.h"

namespace ndops_python {

/// By name or alias.
const ndops_op* find_op(nb::handle name);
const ndops_schema& schema_of(const ndops_op* op);

/// Whether a call may pass no array for it. One that is also an argument then takes that argument's value.
inline bool is_optional(const ndops_input_schema& input) {
  return input.arity == NDOPS_ARITY_OPTIONAL || input.argument != nullptr;
}

}  // namespace ndops_python
