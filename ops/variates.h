#pragma once

#include <limits>

#include "ops/philox.h"

// Distributions that take a varying number of random draws, for every back end.

namespace ndops {

enum class Law : std::uint8_t { kGamma, kPoisson, kBinomial, kTruncatedNormal };

/// A law's parameter for each element, in float32 or float64.
struct Parameter {
  NDOPS_HOST_DEVICE double operator[](int64_t k) const {
    return is_float64 ? static_cast<const double*>(data)[k] : static_cast<const float*>(data)[k];
  }
  const void* data;
  bool is_float64;
};

template <class View>
Parameter parameter_of(const View& view) {
  return {view.data, size_of(view.dtype()) == sizeof(double)};
}

/// One element's own stream, so that no result depends on how many draws another took. Its Philox counter has the
/// element's number in the low 48 bits, and the draw's above them.
class Variates {
 public:
  NDOPS_HOST_DEVICE Variates(const int64_t* key, int64_t element) : key_(key), block_(element) {}

  /// NaN for parameters outside the law's domain.
  NDOPS_HOST_DEVICE double draw(Law law, double a, double b) {
    const bool is_count = a >= 0 && a <= std::numeric_limits<double>::max();
    if (law == Law::kTruncatedNormal && a >= 1) return truncated_normal(a);
    if (law == Law::kGamma && is_count && a > 0) return gamma(a);
    if (law == Law::kPoisson && is_count) return poisson(a);
    if (law == Law::kBinomial && is_count && a == std::floor(a) && b >= 0 && b <= 1) return binomial(a, b);
    return std::numeric_limits<double>::quiet_NaN();
  }

 private:
  /// Up to this size, counting one event at a time is quicker than halving.
  static constexpr double kFew = 16;

  NDOPS_HOST_DEVICE double next(Distribution distribution) {
    block_ += std::uint64_t{1} << 48U;
    return philox_block<double>(key_, static_cast<int64_t>(block_), distribution)[0];
  }
  /// In (0, 1].
  NDOPS_HOST_DEVICE double uniform() { return 1 - next(Distribution::kUniform); }

  NDOPS_HOST_DEVICE double truncated_normal(double bound) {
    for (;;) {
      const double z = next(Distribution::kNormal);
      if (std::fabs(z) <= bound) return z;
    }
  }

  /// Marsaglia and Tsang's method (2000), which accepts over 95% of its proposals.
  NDOPS_HOST_DEVICE double gamma(double shape) {
    const double shrink = shape < 1 ? std::pow(uniform(), 1 / shape) : 1;
    const double mode = shape + (shape < 1 ? 1 : 0) - (1.0 / 3);
    for (;;) {
      const double z = next(Distribution::kNormal);
      const double w = z / (3 * std::sqrt(mode));
      if (w <= -1) continue;
      const double growth = w * (3 + (w * (3 + w)));  // (1 + w)^3 - 1
      // For a large shape the terms cancel, so their series takes over.
      const double log_ratio =
          std::fabs(w) < 1e-4 ? -z * z * w * w / 12 : (z * z / 2) + (mode * ((3 * std::log1p(w)) - growth));
      if (std::log(uniform()) <= log_ratio) return shrink * mode * (1 + w) * (1 + w) * (1 + w);
    }
  }

  /// The median of n uniform numbers has a beta distribution, and settles half of the trials at once.
  NDOPS_HOST_DEVICE double binomial(double trials, double p) {
    if (p == 1) return trials;
    double successes = 0;
    while (trials > kFew && p > 0) {
      const double lower = std::floor(trials / 2) + 1;
      const double below = gamma(lower);
      const double median = 1 / (1 + (gamma(trials + 1 - lower) / below));
      const bool is_success = median <= p;
      successes += is_success ? lower : 0;
      trials = is_success ? trials - lower : lower - 1;
      p = is_success ? (p - median) / (1 - median) : p / median;
    }
    for (int k = 0; p > 0 && k < trials; ++k) successes += uniform() <= p ? 1 : 0;
    return successes;
  }

  /// Counts a unit-rate process's events up to the time `mean`. The time of its m-th event has a gamma distribution.
  NDOPS_HOST_DEVICE double poisson(double mean) {
    double events = 0;
    while (mean > kFew) {
      const double many = std::floor(0.875 * mean);
      const double time = gamma(many);
      if (time >= mean) return events + binomial(many - 1, mean / time);
      events += many;
      mean -= time;
    }
    const double least = std::exp(-mean);
    double product = uniform();
    for (; product > least; ++events) product *= uniform();
    return events;
  }

  const int64_t* key_;
  std::uint64_t block_;
};

}  // namespace ndops
