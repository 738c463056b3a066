#pragma once

#include "ndops/array/data_type.h"

namespace ndops {

template <class T>
using SortKey = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// An unsigned number that sorts as a value of a compute type should: NaN is the greatest, and -0 equals 0.
template <class T>
NDOPS_HOST_DEVICE SortKey<T> sort_key(T value, bool descending) {
  using Key = SortKey<T>;
  constexpr Key kAll = ~Key{0};
  constexpr Key kSign = ~(kAll >> 1U);
  Key key = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = detail::same_bits<Key>(value + T{0});  // -0 + 0 is 0
    const Key negative = Key{0} - (bits >> ((8 * sizeof(Key)) - 1));
    key = value != value ? kAll : bits ^ (negative | kSign);  // NOLINT(misc-redundant-expression)
  } else {
    key = static_cast<Key>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
  return key ^ (descending ? kAll : 0);
}

}  // namespace ndops
