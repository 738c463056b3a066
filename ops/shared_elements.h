#pragma once

#include <optional>
#include <utility>

#include "ndops/array/ndarray.h"

namespace ndops {

/// The positions of two of the arrays that have a byte in common, if any have. Arrays that only interleave, like the
/// even and the odd columns of a matrix, have none. No array may overlap itself.
std::optional<std::pair<std::size_t, std::size_t>> find_shared_elements(ArraySpan arrays);

}  // namespace ndops
