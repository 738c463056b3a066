#pragma once

#include "ops/dual.h"
#include "ops/gamma_functions.h"

// The regularised incomplete gamma and beta functions, which are the tails of two distributions, and their
// derivatives by the parameters.
//
// For moderate parameters a series or continued fraction gives a tail and its first derivatives. Everything else is an
// integral over v, the logarithm (gamma) or logit (beta) of the variable, measured from the mode. The density of v is
// smooth and log-concave, so a bounded number of Gauss-Legendre panels does for parameters of any size.

namespace ndops::special {

enum class Part : std::uint8_t { kLower, kUpper, kDensity };

/// How many times to differentiate by the first parameter and by the second.
struct Orders {
  int a = 0;
  int b = 0;
};

/// The density at one value of v.
struct Point {
  double v;
  double log_density;
  double score_a;  ///< The derivatives of the density's logarithm by the parameters, give or take constants.
  double score_b;
};

/// How fast the logarithm of the density changes at a point.
struct Bend {
  double slope;  ///< Give or take its sign.
  double curvature;
  double clearance;  ///< The distance to where the curvature starts to matter.
};

inline constexpr double kMostModerateParameter = 300;
/// Closer to the mode than this, the terms of a density's logarithm would cancel.
inline constexpr double kNearMode = 0.05;

/// exp(v) - 1 - v, for v within kNearMode of 0.
NDOPS_HOST_DEVICE inline double exp_beyond_linear(double v) {
  double series = 1;
  for (int k = 10; k > 2; --k) series = 1 + (series * v * (1.0 / k));
  return series * v * v / 2;
}

/// log(1 + x / y), even if the quotient overflows.
NDOPS_OUT_OF_LINE inline double log1p_of_ratio(double x, double y) {
  return x / y < kInfinity ? std::log1p(x / y) : std::log(x) - std::log(y);
}

/// 1 / (b0 + a1 / (b1 + a2 / ...)) by Lentz's method. `term(k, a, b)` sets the k-th pair.
template <class Number, class Term>
NDOPS_HOST_DEVICE Number continued_fraction(Number first, const Term& term) {
  constexpr double kTiny = 1e-150;
  Number value = first;
  Number upper = first;
  Number lower = 0;
  for (int k = 1; k < 1000; ++k) {
    Number a = 0;
    Number b = 0;
    term(k, a, b);
    lower = b + (a * lower);
    upper = b + (a / upper);
    lower = 1 / (value_of(lower) == 0 ? Number(kTiny) : lower);
    if (value_of(upper) == 0) upper = kTiny;
    value = value * upper * lower;
    if (magnitude((upper * lower) - 1) < 3e-16) break;
  }
  return 1 / value;
}

class GammaLaw {
 public:
  NDOPS_HOST_DEVICE GammaLaw(double a, double x) : a_(a), x_(x), log_peak_(stirling_rest(a)) {}

  NDOPS_HOST_DEVICE Point start() const {
    const double ratio = x_ / a_;
    double v = std::fabs(ratio - 1) < 0.5 ? std::log1p((x_ - a_) / a_) : std::log(ratio);
    if (ratio < kSmallestNormal || ratio == kInfinity) v = std::log(x_) - std::log(a_);
    return point(v, x_ - a_);
  }
  NDOPS_HOST_DEVICE Point at(double v) const { return point(v, excess(v)); }
  NDOPS_HOST_DEVICE Bend bend(const Point& edge) const {
    const double log_variable = edge.v + std::log(a_);
    return {excess(edge.v), std::exp(log_variable), -log_variable};
  }
  /// The logarithm of dx / dv.
  NDOPS_HOST_DEVICE double log_stretch() const { return std::log(x_); }

  /// A derivative of the logarithm of the density, or for a first derivative what it adds to the score.
  NDOPS_HOST_DEVICE double cumulant(int by_a, int /*by_b*/) const {
    return by_a == 1 ? -digamma_minus_log(a_) : -polygamma(by_a - 1, a_);
  }

  NDOPS_HOST_DEVICE bool is_moderate() const { return a_ < kMostModerateParameter; }
  NDOPS_HOST_DEVICE bool starts_low() const { return x_ < a_ + 1; }

  /// The tail on x's side, divided by the density of v at x.
  NDOPS_HOST_DEVICE double expansion() const { return expansion_in(a_); }
  NDOPS_HOST_DEVICE Dual expansion(Orders /*first_order*/) const { return expansion_in(Dual(a_, 1)); }

 private:
  NDOPS_HOST_DEVICE Point point(double v, double above_a) const {
    return {v, log_peak_ - (std::fabs(v) < kNearMode ? a_ * exp_beyond_linear(v) : above_a - (a_ * v)), v, 0};
  }

  template <class Number>
  NDOPS_HOST_DEVICE Number expansion_in(Number shape) const {
    const Number first = x_ + 1 - shape;
    if (!starts_low()) {
      return continued_fraction(first, [=](int k, Number& a, Number& b) {
        a = k * (shape - k);
        b = first + (2 * k);
      });
    }
    Number term = 1;
    Number total = 1;
    for (int k = 1; magnitude(term) > 1e-17 * value_of(total); ++k) {
      term = term * (x_ / (shape + k));
      total = total + term;
    }
    return total / shape;
  }

  /// How far the variable is above a.
  NDOPS_HOST_DEVICE double excess(double v) const { return v < 700 ? a_ * std::expm1(v) : std::exp(v + std::log(a_)); }

  double a_;
  double x_;
  double log_peak_;
};

/// The scores are the logarithms of t and of 1 - t, each relative to its value at the mode.
class BetaLaw {
 public:
  NDOPS_HOST_DEVICE BetaLaw(double a, double b, double x)
      : a_(a), b_(b), x_(x), log_peak_(stirling_rest(a) + stirling_rest(b) - stirling_rest(a + b)) {}

  NDOPS_HOST_DEVICE Point start() const {
    const double excess = (x_ * b_) - ((1 - x_) * a_);
    const double left = excess > -a_ / 2 ? log1p_of_ratio(excess, a_) : std::log(x_) + log1p_of_ratio(b_, a_);
    const double right = excess < b_ / 2 ? log1p_of_ratio(-excess, b_) : std::log1p(-x_) + log1p_of_ratio(a_, b_);
    return point(left - right, left, right);
  }
  NDOPS_HOST_DEVICE Point at(double v) const { return point(v, -log_mean(a_, b_, -v), -log_mean(b_, a_, v)); }
  NDOPS_HOST_DEVICE Bend bend(const Point& edge) const {
    const double at_mode = std::log(a_) + std::log(b_) - std::log(a_ + b_);
    const double log_curvature = at_mode + edge.score_a + edge.score_b;
    return {std::exp(at_mode + std::fmax(edge.score_a, edge.score_b)) * std::expm1(-std::fabs(edge.v)),
            std::exp(log_curvature), -log_curvature - log1p_of_ratio(1, a_ + b_)};
  }
  NDOPS_HOST_DEVICE double log_stretch() const { return std::log(x_) + std::log1p(-x_); }

  NDOPS_HOST_DEVICE double cumulant(int by_a, int by_b) const {
    const int order = by_a + by_b;
    const double own = by_b == 0 ? a_ : b_;
    if (order == 1) return digamma_minus_log(a_ + b_) - digamma_minus_log(own);
    return polygamma(order - 1, a_ + b_) - (by_a > 0 && by_b > 0 ? 0 : polygamma(order - 1, own));
  }

  NDOPS_HOST_DEVICE bool is_moderate() const { return a_ + b_ < kMostModerateParameter; }
  NDOPS_HOST_DEVICE bool starts_low() const { return x_ * (b_ + 1) < (1 - x_) * (a_ + 1); }
  NDOPS_HOST_DEVICE double expansion() const { return expansion_in(a_, b_); }
  NDOPS_HOST_DEVICE Dual expansion(Orders first_order) const {
    return expansion_in(Dual(a_, first_order.a), Dual(b_, first_order.b));
  }

 private:
  NDOPS_HOST_DEVICE Point point(double v, double left, double right) const {
    const double fall = std::fabs(v) < kNearMode ? (a_ * exp_beyond_linear(left)) + (b_ * exp_beyond_linear(right))
                                                 : -((a_ * left) + (b_ * right));
    return {v, log_peak_ - fall, left, right};
  }

  /// The logarithm of the mean of 1 and exp(v), with the weights p and q.
  NDOPS_OUT_OF_LINE static double log_mean(double p, double q, double v) {
    if (v > 700) return v + std::log((q + (p * std::exp(-v))) / (p + q));
    const double change = q / (p + q) * std::expm1(v);
    return change > -0.5 ? std::log1p(change) : std::log((p + (q * std::exp(v))) / (p + q));
  }

  /// DLMF 8.17.22.
  template <class Number>
  NDOPS_HOST_DEVICE Number expansion_in(Number first, Number second) const {
    const Number p = starts_low() ? first : second;
    const Number q = starts_low() ? second : first;
    const double x = starts_low() ? x_ : 1 - x_;
    const auto term = [=](int k, Number& a, Number& b) {
      const int m = k / 2;
      a = (k % 2 == 0 ? x * m * (q - m) : -x * (p + m) * (p + q + m)) / ((p + (k - 1)) * (p + k));
      b = 1;
    };
    return continued_fraction(Number(1), term) / p;
  }

  double a_;
  double b_;
  double x_;
  double log_peak_;
};

/// A derivative of the density by its parameters, divided by the density.
class Weight {
 public:
  Weight() = default;

  template <class Law>
  NDOPS_HOST_DEVICE Weight(const Law& law, Orders orders) : orders_(orders) {
    double factorial_i = 1;
    for (int i = 0; i <= orders.a; factorial_i *= ++i) {
      double factorial_j = 1;
      for (int j = 0; j <= orders.b; factorial_j *= ++j) {
        scale_ = factorial_i * factorial_j;
        if (i + j > 0) logarithm_[i][j] = law.cumulant(i, j) / scale_;
      }
    }
  }

  /// Exponentiates the Taylor series of the density's logarithm.
  NDOPS_OUT_OF_LINE double operator()(const Point& point) const {
    double series[kMostOrder + 1][kMostOrder + 1];
    series[0][0] = 1;
    for (int i = 0; i <= orders_.a; ++i) {
      for (int j = i == 0 ? 1 : 0; j <= orders_.b; ++j) {
        double total = (i > 0 ? point.score_a * series[i - 1][j] : 0) + (j > 0 ? point.score_b * series[i][j - 1] : 0);
        for (int p = 0; p <= i; ++p) {
          for (int q = p == 0 ? 1 : 0; q <= j; ++q) total += (p + q) * logarithm_[p][q] * series[i - p][j - q];
        }
        series[i][j] = total / (i + j);
      }
    }
    return scale_ * series[orders_.a][orders_.b];
  }

 private:
  Orders orders_;
  double scale_ = 1;
  double logarithm_[kMostOrder + 1][kMostOrder + 1] = {};
};

/// The integral of the weighted density over the tail below or above a point.
template <class Law>
NDOPS_OUT_OF_LINE double integrate_tail(const Law& law, const Point& start, bool downwards, const Weight& weight) {
  constexpr double kNodes[] = {0.14887433898163122, 0.4333953941292472, 0.6794095682990244, 0.8650633666889845,
                               0.9739065285171717};
  constexpr double kWeights[] = {0.29552422471475287, 0.26926671930999635, 0.21908636251598204, 0.1494513491505806,
                                 0.06667134430868814};
  // Some twenty are usual. The smallest parameters need many, as panels can only widen by a third at a time.
  constexpr int kMostPanels = 3000;
  constexpr double kNegligible = 45;
  double total = 0;
  Point edge = start;
  for (int panel = 0; panel < kMostPanels && edge.log_density > start.log_density - kNegligible; ++panel) {
    const Bend bend = law.bend(edge);
    const double width = std::fmin(std::fmax(1.0, bend.clearance / 3),
                                   std::fmin(5 / std::fabs(bend.slope), 1.5 / std::sqrt(bend.curvature)));
    const double end = edge.v + (downwards ? -width : width);
    const double half = (end - edge.v) / 2;
    for (int k = 0; k < 10; ++k) {
      const Point point = law.at(edge.v + (half * (1 + (k % 2 == 0 ? kNodes[k / 2] : -kNodes[k / 2]))));
      total += std::fabs(half) * kWeights[k / 2] * weight(point) * std::exp(point.log_density - start.log_density);
    }
    edge = law.at(end);
  }
  return total * std::exp(start.log_density);
}

/// For x strictly inside the distribution's range.
template <class Law>
NDOPS_HOST_DEVICE double evaluate(const Law& law, Part part, Orders orders) {
  const Point start = law.start();
  if (part == Part::kDensity) return std::exp(start.log_density - law.log_stretch()) * Weight(law, orders)(start);
  const bool wants_lower = part == Part::kLower;
  const bool is_value = orders.a + orders.b == 0;
  const bool low = law.starts_low();
  const double density = std::exp(start.log_density);
  if (density == 0) return is_value && wants_lower != low ? 1 : 0;
  // Only a tail that isn't close to 1 is accurate. The two have opposite derivatives.
  constexpr double kCloseToOne = 0.9;
  if (orders.a + orders.b == 1 && law.is_moderate()) {
    const Dual tail = Dual(density, density * Weight(law, orders)(start)) * law.expansion(orders);
    if (tail.value < kCloseToOne) return wants_lower == low ? tail.slope : -tail.slope;
  }
  const double near = law.is_moderate() ? density * law.expansion() : integrate_tail(law, start, low, Weight());
  const bool is_small = near < kCloseToOne;
  if (!is_value) {
    const double slope = integrate_tail(law, start, low == is_small, Weight(law, orders));
    return wants_lower == (low == is_small) ? slope : -slope;
  }
  if (wants_lower == low) return near > 1 ? 1 : near;
  return is_small ? 1 - near : integrate_tail(law, start, !low, Weight());
}

/// The result where all of a distribution lies to one side of x.
NDOPS_HOST_DEVICE inline double beyond_the_range(bool is_above, Part part, Orders orders) {
  return orders.a + orders.b == 0 && part == (is_above ? Part::kLower : Part::kUpper) ? 1 : 0;
}

/// The limit at t = 0 of `factor` * t^(exponent - 1). Its derivatives have one only where it vanishes.
NDOPS_HOST_DEVICE inline double density_at_end(double exponent, double factor, Orders orders) {
  if (exponent > 1) return 0;
  if (orders.a + orders.b > 0) return kNaN;
  return exponent == 1 ? factor : kInfinity;
}

NDOPS_OUT_OF_LINE inline double incomplete_gamma(double a, double x, Part part, int order) {
  const Orders orders{order, 0};
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == kInfinity))) return kNaN;
  if (x == 0 && part == Part::kDensity) return density_at_end(a, 1, orders);
  if (x == 0 || a == kInfinity) return beyond_the_range(false, part, orders);
  if (a == 0 || x == kInfinity) return beyond_the_range(true, part, orders);
  return evaluate(GammaLaw(a, x), part, orders);
}

NDOPS_OUT_OF_LINE inline double incomplete_beta(double a, double b, double x, Part part, Orders orders) {
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1) || (a == kInfinity && b == kInfinity)) return kNaN;
  if (x == 0 || x == 1) {
    if (part != Part::kDensity) return beyond_the_range(x == 1, part, orders);
    return x == 0 ? density_at_end(a, b, orders) : density_at_end(b, a, orders);
  }
  if (a == kInfinity || b == kInfinity) return beyond_the_range(b == kInfinity, part, orders);
  return evaluate(BetaLaw(a, b, x), part, orders);
}

}  // namespace ndops::special
