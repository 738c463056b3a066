// Kolmogorov-Smirnov tests of the distributions that take a varying number of draws.

#include <cmath>
#include <numbers>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr int64_t kCount = 40'000;

std::vector<double> sorted_draws(std::string_view op, ArraySpan parameters) {
  std::vector<double> values =
      call_op(op, parameters, {{"shape", Dims{kCount}}, {"seed", 3}, {"dtype", kFloat64}})[0].to_vector<double>();
  std::ranges::sort(values);
  return values;
}

/// A right sampler passes this bound on the distance between the distribution functions 999 times in 1,000.
void expect_distribution(const std::vector<double>& sorted, const std::function<double(double)>& cdf) {
  double distance = 0;
  for (int64_t k = 0; k < kCount; ++k) {
    if (k + 1 < kCount && sorted[k + 1] == sorted[k]) continue;
    distance = std::max(distance, std::abs(cdf(sorted[k]) - (static_cast<double>(k + 1) / kCount)));
  }
  EXPECT_LT(distance, 1.95 / std::sqrt(kCount));
}

double sum_up_to(double last, const std::function<double(double)>& log_mass) {
  double total = 0;
  for (int k = 0; k <= last; ++k) total += std::exp(log_mass(k));
  return total;
}

double poisson_cdf(double last, double mean) {
  return sum_up_to(last, [&](double k) { return (k * std::log(mean)) - mean - std::lgamma(k + 1); });
}

double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

TEST(Distributions, Gamma) {
  const auto draws = [](double shape) {
    return sorted_draws("random_gamma", {NDArray::scalar(shape), NDArray::scalar(2.0)});
  };
  expect_distribution(draws(0.5), [](double x) { return std::erf(std::sqrt(2 * x)); });
  for (const double shape : {1, 3, 30}) {
    expect_distribution(draws(shape), [&](double x) { return 1 - poisson_cdf(shape - 1, 2 * x); });
  }
  expect_distribution(draws(1e16), [](double x) { return normal_cdf(((2 * x) - 1e16) / 1e8); });
}

TEST(Distributions, Poisson) {
  for (const double mean : {0.3, 9.0, 17.5, 2000.0}) {
    expect_distribution(sorted_draws("random_poisson", {NDArray::scalar(mean)}),
                        [&](double x) { return poisson_cdf(x, mean); });
  }
}

TEST(Distributions, Binomial) {
  for (const auto& [trials, chance] : {std::pair{7.0, 0.3}, {17.0, 0.9}, {1000.0, 0.002}, {1000.0, 0.6}}) {
    const auto log_mass = [n = trials, p = chance](double k) {
      return std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) + (k * std::log(p)) +
             ((n - k) * std::log1p(-p));
    };
    expect_distribution(sorted_draws("random_binomial", {NDArray::scalar(trials), NDArray::scalar(chance)}),
                        [&](double x) { return sum_up_to(x, log_mass); });
  }
}

TEST(Distributions, TruncatedNormal) {
  const std::vector<double> draws = sorted_draws("random_truncated_normal", {});
  EXPECT_LE(std::max(-draws.front(), draws.back()), 2);
  expect_distribution(draws, [](double z) { return (normal_cdf(z) - normal_cdf(-2)) / (1 - (2 * normal_cdf(-2))); });
}

TEST(Distributions, TheOpSetSeedRestartsTheStream) {
  call_op("set_seed", {}, {{"seed", 99}});
  const NDArray first = random_normal({4});
  EXPECT_EQ(call_op("get_seed", {})[0].item<int64_t>(), 99);
  set_seed(99);
  EXPECT_THAT(random_normal({4}), equals_array(first));
}

}  // namespace
}  // namespace ndops::test
