#pragma once

#include "ops/incomplete_functions.h"

// What the primitive `special_function` does to one element, for every back end.

namespace ndops::special {

enum class Function : std::uint8_t {
  kPolygamma,
  kZeta,
  kLowerGamma,
  kUpperGamma,
  kGammaDensity,
  kLowerBeta,
  kBetaDensity
};

/// One call on dense arrays. Only the beta functions have `b`.
template <class T>
struct Job {
  NDOPS_HOST_DEVICE double value_at(std::int64_t k) const {
    // clang-format off
    switch (function) {
      case Function::kPolygamma: return polygamma(a[k], x[k]);
      case Function::kZeta: return zeta(a[k], x[k], orders.a);
      case Function::kLowerGamma:
      case Function::kUpperGamma:
      case Function::kGammaDensity: return incomplete_gamma(a[k], x[k], part(), orders.a);
      default: return incomplete_beta(a[k], b[k], x[k], part(), orders);
    }
    // clang-format on
  }

  NDOPS_HOST_DEVICE Part part() const {
    if (function == Function::kGammaDensity || function == Function::kBetaDensity) return Part::kDensity;
    return function == Function::kUpperGamma ? Part::kUpper : Part::kLower;
  }

  NDOPS_HOST_DEVICE void operator()(std::int64_t k) const { out[k] = static_cast<T>(value_at(k)); }

  Function function;
  Orders orders;
  const T* a;
  const T* x;
  const T* b;
  T* out;
};

/// The job of a KernelCall. That type is a parameter because device code can't include its header.
template <class T, class Call>
Job<T> job_of(const Call& call) {
  const auto integer = [&](const char* name) { return static_cast<int>(call.arg(name).as_int()); };
  const auto input = [&](int position) { return static_cast<const T*>(call.inputs[position].data); };
  return {static_cast<Function>(integer("function")),
          {integer("order_a"), integer("order_b")},
          input(0),
          input(1),
          input(2),
          static_cast<T*>(call.outputs[0].data)};
}

}  // namespace ndops::special
