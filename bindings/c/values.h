#pragma once

#include "bindings/c/handles.h"
#include "ndops/ops/elementwise.h"

// Conversions of the C API's plain structs. Those from C check what they are given.

namespace ndops::c {

Scalar number_of(const ndops_value& value);
Operand operand_of(const ndops_value& value);
ArgValue argument_of(const ndops_value& value);
Device device_from(ndops_device device);

ndops_value to_c(Scalar number);
/// Points into the argument.
ndops_value to_c(const ArgValue& argument);
inline ndops_device to_c(Device device) { return {static_cast<int32_t>(device.kind), device.index}; }

/// With -1 for an extent that isn't known.
Dims extents_of(const PartialShape& shape);

/// A name from one of the library's tables of string literals.
inline const char* literal(std::string_view name) {
  return name.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

}  // namespace ndops::c
