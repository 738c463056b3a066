#pragma once

#include "ndops/array/data_type.h"
#include "ndops/array/dims.h"

namespace ndops {

/// How many elements go through a buffer on the stack at a time.
inline constexpr int64_t kConversionTile = 512;

/// Converts consecutive elements as `cast` does, on the calling thread. The two runs must not overlap.
void convert_elements(DataType from_type, const void* from, DataType to_type, void* to, int64_t count);

/// The type of data that were computed from that type.
constexpr DataType computed_type(DataType stored) { return stored == kFloat64 ? kFloat64 : kFloat32; }

/// Writes at most a tile of results as if they had been stored in `own_type` first.
void store_computed(const double* values, DataType own_type, DataType to_type, void* to, int64_t count);

}  // namespace ndops
