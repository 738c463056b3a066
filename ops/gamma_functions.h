#pragma once

#include <limits>

#include "ops/functors.h"

// The Hurwitz zeta function and the derivatives of the gamma function's logarithm, in float64, for every back end.

/// For long functions with many callers. nvcc would inline them all, and take several times as long.
#define NDOPS_OUT_OF_LINE __attribute__((noinline)) NDOPS_HOST_DEVICE

namespace ndops::special {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kSmallestNormal = std::numeric_limits<double>::min();
/// The highest order of a derivative by one parameter.
inline constexpr int kMostOrder = 4;
/// From here on, the asymptotic series are accurate with kBernoulliCount terms.
inline constexpr double kAsymptotic = 10;
inline constexpr int kBernoulliCount = 10;

/// The Bernoulli number B(2k), from k = 1.
NDOPS_HOST_DEVICE inline double bernoulli(int k) {
  constexpr double kNumbers[kBernoulliCount] = {1.0 / 6,       -1.0 / 30,      1.0 / 42, -1.0 / 30,
                                                5.0 / 66,      -691.0 / 2730,  7.0 / 6,  -3617.0 / 510,
                                                43867.0 / 798, -174611.0 / 330};
  return kNumbers[k - 1];
}

/// a * log(a) - a - lgamma(a) for a > 0, without the cancellation between its terms.
NDOPS_OUT_OF_LINE inline double stirling_rest(double a) {
  if (a < kAsymptotic) return (a * std::log(a)) - a - functors::log_gamma(a);
  double series = 0;
  for (int k = kBernoulliCount; k > 0; --k) series = (series / (a * a)) + (bernoulli(k) / (2 * k * ((2 * k) - 1)));
  return (std::log(a / 6.283185307179586) / 2) - (series / a);
}

/// digamma(x) - log(x) for x >= kAsymptotic.
NDOPS_HOST_DEVICE inline double digamma_series(double x) {
  const double step = 1 / (x * x);
  double series = 0;
  for (int k = kBernoulliCount; k > 0; --k) series = (series + (bernoulli(k) / (2 * k))) * step;
  return (-0.5 / x) - series;
}

NDOPS_OUT_OF_LINE inline double digamma(double x) {
  constexpr double kPi = 3.141592653589793;
  if (x == 0) return -1 / x;
  double total = 0;
  if (x < 0) {
    const double fraction = x - std::nearbyint(x);
    if (fraction == 0 || x == -kInfinity) return kNaN;
    total = -kPi / std::tan(kPi * fraction);
    x = 1 - x;
  }
  while (x < kAsymptotic) {
    total -= 1 / x;
    x += 1;
  }
  return total + std::log(x) + digamma_series(x);
}

NDOPS_OUT_OF_LINE inline double digamma_minus_log(double x) {
  return x < kAsymptotic ? digamma(x) - std::log(x) : digamma_series(x);
}

/// The Euler-Maclaurin value of the sum of L^order * (t / w)^-s over t = w, w + 1, ..., where L = -log(t).
NDOPS_HOST_DEVICE inline double zeta_tail(double s, double w, int order) {
  const double logarithm = -std::log(w);
  double integral = 0;
  // A derivative of the summand is a power of t times a polynomial in L, which has these coefficients.
  double polynomial[kMostOrder + 2] = {};
  double powers[kMostOrder + 1] = {1};
  for (int k = 0; k <= order; ++k) {
    if (k > 0) powers[k] = powers[k - 1] * logarithm;
    integral = (powers[k] - (k * integral)) / (s - 1);
  }
  polynomial[order] = 1;
  double total = (w * integral) + (powers[order] / 2);
  for (int n = 1; n < 2 * kBernoulliCount; ++n) {
    double value = 0;
    for (int k = 0; k <= order; ++k) {
      polynomial[k] = -(((s + n - 1) * polynomial[k]) + ((k + 1) * polynomial[k + 1])) / (w * (n + 1));
      value += polynomial[k] * powers[k];
    }
    if (n % 2 == 1) total -= bernoulli((n + 1) / 2) * value;
  }
  return total;
}

/// The derivative of zeta(s, q) by s, times q^s, for s > 1 and a finite q > 0.
NDOPS_OUT_OF_LINE inline double scaled_zeta(double s, double q, int order) {
  double total = 0;
  for (int k = 0;; ++k) {
    const double t = q + k;
    const double power = k == 0 ? 1 : std::exp(-s * std::log1p(k / q));
    if (t >= s + kAsymptotic) return total + (power * zeta_tail(s, t, order));
    const double term = order == 0 ? power : power * std::pow(-std::log(t), order);
    total += term;
    if (t > 2 && std::fabs(term) <= 1e-17 * std::fabs(total)) return total;
  }
}

NDOPS_OUT_OF_LINE inline double zeta_of_positive(double s, double q, int order) {
  return q == kInfinity ? 0 : scaled_zeta(s, q, order) / q * std::pow(q, 1 - s);
}

/// The derivative by s of the sum of (q + k)^-s over k = 0, 1, ...
NDOPS_OUT_OF_LINE inline double zeta(double s, double q, int order) {
  if (!(s >= 1) || functors::is_nan(q)) return kNaN;
  if (s == 1) return order % 2 == 0 ? kInfinity : -kInfinity;
  if (q > 0) return zeta_of_positive(s, q, order);
  if (q == std::floor(q)) return kInfinity;
  if (order > 0 || s != std::floor(s)) return kNaN;
  // The negative terms are those of a mirrored series, less its tail.
  const double sign = std::fmod(s, 2.0) == 0 ? 1 : -1;
  const double both_ways =
      zeta_of_positive(s, q - std::floor(q), 0) + (sign * zeta_of_positive(s, std::ceil(q) - q, 0));
  return both_ways - (sign * zeta_of_positive(s, 1 - q, 0));
}

/// The derivative of digamma of order floor(n).
NDOPS_OUT_OF_LINE inline double polygamma(double n, double x) {
  if (!(n >= 0) || n == kInfinity) return kNaN;
  n = std::floor(n);
  if (n == 0) return digamma(x);
  const double sign = std::fmod(n, 2.0) == 0 ? -1 : 1;
  const double sum = zeta(n + 1, x, 0);
  const double factorial = std::tgamma(n + 1);
  if (!(x > 0 && x < kInfinity) || (sum >= kSmallestNormal && factorial < kInfinity)) return sign * factorial * sum;
  return sign * std::exp(functors::log_gamma(n + 1) - ((n + 1) * std::log(x)) + std::log(scaled_zeta(n + 1, x, 0)));
}

}  // namespace ndops::special
