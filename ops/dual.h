#pragma once

#include <cmath>

#include "ndops/array/api.h"

namespace ndops::special {

/// A number that carries its derivative by one parameter through the four operations.
struct Dual {
  NDOPS_HOST_DEVICE Dual(double number = 0, double derivative = 0) : value(number), slope(derivative) {}

  friend NDOPS_HOST_DEVICE Dual operator+(Dual x, Dual y) { return {x.value + y.value, x.slope + y.slope}; }
  friend NDOPS_HOST_DEVICE Dual operator-(Dual x, Dual y) { return {x.value - y.value, x.slope - y.slope}; }
  friend NDOPS_HOST_DEVICE Dual operator*(Dual x, Dual y) {
    return {x.value * y.value, (x.slope * y.value) + (x.value * y.slope)};
  }
  friend NDOPS_HOST_DEVICE Dual operator/(Dual x, Dual y) {
    const double quotient = x.value / y.value;
    return {quotient, (x.slope - (quotient * y.slope)) / y.value};
  }

  double value;
  double slope;
};

/// For code that takes doubles and Duals alike.
NDOPS_HOST_DEVICE inline double value_of(double x) { return x; }
NDOPS_HOST_DEVICE inline double value_of(Dual x) { return x.value; }
NDOPS_HOST_DEVICE inline double magnitude(double x) { return std::fabs(x); }
NDOPS_HOST_DEVICE inline double magnitude(Dual x) { return std::fabs(x.value) + std::fabs(x.slope); }

}  // namespace ndops::special
