#include <cmath>
#include <limits>
#include <numbers>

#include "cpu/arrays.h"
#include "ndops/cpu/info.h"
#include "ndops/ops/math.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/random.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr Number kInfinity = std::numeric_limits<Number>::infinity();
constexpr Number kNaN = std::numeric_limits<Number>::quiet_NaN();

struct Function {
  const char* name;
  NDArray (*op)(const NDArray&);
  Number (*exact)(Number);
};

const std::array<Function, 10> kFunctions = {{
    {"exp", exp, [](Number x) { return std::exp(x); }},
    {"expm1", expm1, [](Number x) { return std::expm1(x); }},
    {"log", log, [](Number x) { return std::log(x); }},
    {"log1p", log1p, [](Number x) { return std::log1p(x); }},
    {"tanh", tanh, [](Number x) { return std::tanh(x); }},
    {"sigmoid", sigmoid, [](Number x) { return 1 / (1 + std::exp(-x)); }},
    {"sin", sin, [](Number x) { return std::sin(x); }},
    {"cos", cos, [](Number x) { return std::cos(x); }},
    {"erf", erf, [](Number x) { return std::erf(x); }},
    {"erfc", erfc, [](Number x) { return std::erfc(x); }},
}};

/// Every binade, the range in which the functions bend, and the neighbours of each point where a method changes.
template <class T>
Numbers arguments() {
  using Limits = std::numeric_limits<T>;
  Random random(1);
  Numbers values = {0, kInfinity, kNaN, Limits::max(), Limits::denorm_min()};
  for (int exponent = Limits::min_exponent - Limits::digits; exponent < Limits::max_exponent; ++exponent) {
    for (const Number fraction : random.real_numbers(2, 1, 2)) values.push_back(std::ldexp(fraction, exponent));
  }
  const Number underflow = -std::log(Number{Limits::denorm_min()});
  for (const double limit : {1.0, 20.0, static_cast<double>(underflow + 2)}) {
    const Numbers more = random.real_numbers(5000, 0, limit);
    values.insert(values.end(), more.begin(), more.end());
  }
  constexpr Number kLn2 = std::numbers::ln2_v<Number>;
  Numbers edges = {1, Limits::min(), Limits::epsilon() / 2, std::sqrt(2.0L), std::sqrt(0.5L), 18.714973875, 60, 104};
  edges.insert(edges.end(), {std::log(Number{Limits::max()}), -std::log(Number{Limits::min()}), underflow + kLn2});
  edges.push_back(0x1.66cebfac054b5p-2);  // Highway's own Expm1 is 4.07 ulp off here.
  for (int quarters = 1; quarters <= 12; ++quarters) edges.push_back(quarters * kLn2 / 4);
  edges.insert(edges.end(), {0.625, 4, 6, 10.6, 27.5, 0x1p20, 0x1p30});
  for (const int eighths : {1, 2, 3, 4, 6, 8, 58, 322, 452, 132634, 1335000})
    edges.push_back(eighths * std::numbers::pi_v<Number> / 4);
  for (const Number edge : edges) {
    auto value = static_cast<T>(edge);
    for (int k = 0; k < 8; ++k) value = std::nextafter(value, T{0});
    for (int k = 0; k < 17; ++k, value = std::nextafter(value, Limits::max())) values.push_back(value);
  }
  for (std::size_t k = 0, count = values.size(); k < count; ++k) values.push_back(-values[k]);
  return values;
}

/// Infinite if the result is the wrong kind of number, or has the wrong sign.
template <class T>
Number error_in_ulps(Number actual, Number exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : kInfinity;
  if (std::signbit(actual) != std::signbit(exact)) return kInfinity;
  if (std::isinf(actual) || std::isinf(static_cast<T>(exact))) return actual == static_cast<T>(exact) ? 0 : kInfinity;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::abs(actual - exact) / std::ldexp(Number{Limits::epsilon()}, exponent);
}

template <class T>
void expect_within_4_ulps() {
  const Numbers wanted = arguments<T>();
  const NDArray x = dense_array(data_type_of<T>(), {std::ssize(wanted)}, wanted);
  const Numbers inputs = numbers_of(x);
  for (const Function& function : kFunctions) {
    const Numbers results = numbers_of(function.op(x));
    Number worst = 0;
    std::size_t at = 0;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Number error = error_in_ulps<T>(results[k], function.exact(inputs[k]));
      if (error <= worst) continue;
      worst = error;
      at = k;
    }
    testing::Test::RecordProperty(function.name, text(static_cast<double>(worst)));
    EXPECT_LE(worst, 4) << function.name << "(" << inputs[at] << ") is " << results[at] << ", not "
                        << function.exact(inputs[at]);
  }
}

TEST(VectorMath, IsWithin4UlpsOverAllOfFloat32) { expect_within_4_ulps<float>(); }
TEST(VectorMath, IsWithin4UlpsOverAllOfFloat64) { expect_within_4_ulps<double>(); }

TEST(VectorMath, GeluKeepsItsDigitsInTheNegativeTail) {
  for (const auto& [dtype, epsilon] : {std::pair{kFloat32, 0x1p-23}, {kFloat64, 0x1p-52}}) {
    const NDArray x = Random(6).reals(dtype, {2000}, -12, 8);
    const Numbers inputs = numbers_of(x);
    const Numbers results = numbers_of(gelu(x));
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Number exact = inputs[k] * std::erfc(-inputs[k] / std::numbers::sqrt2_v<Number>) / 2;
      // A relative change in x changes the result about x * x times as much.
      ASSERT_LE(std::abs(results[k] - exact), (4 + (inputs[k] * inputs[k])) * epsilon * std::abs(exact)) << inputs[k];
    }
  }
}

TEST(VectorMath, GeluIsWithin4UlpsOverAllOfFloat32) {
  if (instruction_set() == "baseline") GTEST_SKIP() << "the scalar form rounds its argument";
  const Numbers wanted = arguments<float>();
  const NDArray x = dense_array(kFloat32, {std::ssize(wanted)}, wanted);
  const Numbers inputs = numbers_of(x);
  const Numbers results = numbers_of(gelu(x));
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Number in = inputs[k];
    const Number exact = in == -kInfinity ? -0.0L : in * std::erfc(-in / std::numbers::sqrt2_v<Number>) / 2;
    ASSERT_LE(error_in_ulps<float>(results[k], exact), 4) << "gelu(" << in << ") is " << results[k];
  }
}

TEST(VectorMath, AResultDoesNotDependOnItsPosition) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const NDArray x = Random(2).reals(dtype, {1100}, -0.9, 5);
    for (const Function& function : kFunctions) {
      const NDArray whole = function.op(x);
      for (int64_t k = 1; k <= 35; ++k) {
        for (const Slice part : {Slice{k, 2 * k}, Slice{.start = k}, Slice{.step = -k}}) {
          ASSERT_TRUE(holds(function.op(x(part)), numbers_of(whole(part)))) << function.name;
        }
      }
    }
  }
}

Numbers softmax_by_definition(const NDArray& x, bool logarithm) {
  Numbers values = numbers_of(x);
  for (auto first = values.begin(); first != values.end(); first += x.extent(-1)) {
    const std::span row(first, first + x.extent(-1));
    const Number top = *std::max_element(row.begin(), row.end());
    Number total = 0;
    for (const Number value : row) total += std::exp(value - top);
    for (Number& value : row) value = logarithm ? value - top - std::log(total) : std::exp(value - top) / total;
  }
  return values;
}

// Rows of 32 and more take the fused kernel, and shorter ones the composite.
TEST(Softmax, MatchesItsDefinitionOnAnyLayout) {
  Random random(3);
  for (const auto& [dtype, epsilon] : {std::pair{kFloat16, 0x1p-10}, {kFloat32, 0x1p-20}, {kFloat64, 0x1p-49}}) {
    for (const int64_t length : {31, 32, 33, 100, 4099}) {
      // The results of a long row would be subnormal in float16.
      if (dtype == kFloat16 && length > 100) continue;
      const Guarded x = random.output(dtype, {2, 3, length});
      store(x.array(), random.whole_numbers(6 * length, 1000, 1004));
      EXPECT_TRUE(holds(softmax(x.array()), softmax_by_definition(x.array(), false), epsilon));
      EXPECT_TRUE(holds(log_softmax(x.array()), softmax_by_definition(x.array(), true), epsilon));
    }
  }
}

TEST(Softmax, MinusInfinityIsMaskedOutAndNaNSpoilsOnlyItsRow) {
  for (const int64_t length : {20, 70}) {
    Numbers values = Random(4).whole_numbers(5 * length, -2, 2);
    values[0] = values[length - 1] = -kInfinity;
    values[length + 3] = kNaN;
    std::fill_n(values.begin() + (2 * length), length, -kInfinity);
    values[(4 * length) - 1] = kInfinity;
    for (const DataType dtype : {kFloat32, kFloat64}) {
      const NDArray x = dense_array(dtype, {5, length}, values);
      EXPECT_TRUE(holds(softmax(x), softmax_by_definition(x, false), 0x1p-20));
      EXPECT_TRUE(holds(log_softmax(x), softmax_by_definition(x, true), 0x1p-20));
    }
  }
}

TEST(Softmax, GivesTheSameBitsOnAnyThreadCount) {
  const NDArray x = Random(5).reals(kFloat32, {101, 333});
  EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return softmax(x); }));
  EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return log_softmax(x); }));
}

TEST(RandomNumbers, AreTheSameOnAnyThreadCount) {
  for (const DataType dtype : {kFloat16, kFloat32, kFloat64}) {
    for (const auto draw : {randomuniform, random_normal}) {
      EXPECT_TRUE(has_same_bits_on_any_thread_count([&] {
        set_seed(7);
        return draw({100003}, 0, 1, dtype);
      }));
    }
  }
}

TEST(RandomNumbers, HaveTheMomentsOfTheirDistribution) {
  const auto moment = [](const NDArray& x, int power) {
    Number total = 0;
    for (const Number value : numbers_of(x)) total += power == 1 ? value : value * value;
    return static_cast<double>(total / x.size());
  };
  set_seed(8);
  // Each bound is about five standard errors.
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const NDArray uniform = randomuniform({100003}, 0, 1, dtype);
    const NDArray normal = random_normal({100003}, 0, 1, dtype);
    EXPECT_NEAR(moment(uniform, 1), 0.5, 0.005);
    EXPECT_NEAR(moment(uniform, 2), 1.0 / 3, 0.005);
    EXPECT_NEAR(moment(normal, 1), 0, 0.016);
    EXPECT_NEAR(moment(normal, 2), 1, 0.023);
  }
}

}  // namespace
}  // namespace ndops::test
