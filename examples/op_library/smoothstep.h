#pragma once

#include <ndops/array/api.h>

/// One element, for both devices. The comparisons let NaN through.
template <class T>
NDOPS_HOST_DEVICE T smoothstep(T x) {
  T t = x;
  if (x < 0) t = 0;
  if (x > 1) t = 1;
  return t * t * (3 - (2 * t));
}
