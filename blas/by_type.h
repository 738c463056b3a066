#pragma once

#include <type_traits>

namespace ndops::blas {

/// Picks a vendor's routine for float or double.
template <class T, class ForFloat, class ForDouble>
constexpr auto by_type(ForFloat for_float, ForDouble for_double) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

}  // namespace ndops::blas
