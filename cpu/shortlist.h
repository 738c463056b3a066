#pragma once

#include <cstdint>

#include "ndops/array/data_type.h"

namespace ndops::cpu {

/// Lists, in their order, the positions of some elements of a row among which are its `count` first in sorted order.
/// Returns how many there are, or 0 if there are more than `room`, as when many tie.
using Shortlister = std::int64_t (*)(const void* row, std::int64_t length, std::int64_t count, std::int64_t* positions,
                                     std::int64_t room);

/// For rows of a compute type. Null unless the count is small, and the rows several times as long.
Shortlister shortlister(DataType dtype, bool descending, std::int64_t length, std::int64_t count);

}  // namespace ndops::cpu
