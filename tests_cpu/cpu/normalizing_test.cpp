// The fused kernels that normalise lines of an array, against plain loops in long double.

#include <cmath>
#include <cstring>

#include "cpu/arrays.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/registry.h"
#include "support/support.h"

namespace ndops::test {
namespace {

/// x with `change(line)` applied to each of its lines along an axis.
Numbers line_by_line(const NDArray& x, int axis, const std::function<void(Numbers&)>& change) {
  Numbers all = numbers_of(x);
  const int64_t length = x.extent(axis);
  const int64_t inner = element_count(x.shape().subspan(axis + 1));
  Numbers line(length);
  for (int64_t k = 0; k < x.size() / length; ++k) {
    Number* const first = &all[(k / inner * length * inner) + (k % inner)];
    for (int64_t t = 0; t < length; ++t) line[t] = first[t * inner];
    change(line);
    for (int64_t t = 0; t < length; ++t) first[t * inner] = line[t];
  }
  return all;
}

/// Within `tolerance * max(1, |expected|)`.
void expect_near(const NDArray& got, const Numbers& expected, double tolerance) {
  EXPECT_THAT(got, near_array(dense_array(got.dtype(), got.shape(), expected), tolerance));
}

/// Spoils the first three rows, each in its own way and place.
void add_special_values(const NDArray& rows) {
  rows.set({0, rows.extent(1) - 1}, std::nan(""));
  rows.set({1, 0}, HUGE_VAL);
  rows.set({2, rows.extent(1) / 2}, -HUGE_VAL);
}

Numbers layer_norm_by_loops(const NDArray& x, const Numbers& gain, const Numbers& bias, Number epsilon) {
  return line_by_line(x, x.rank() - 1, [&](Numbers& row) {
    Number sum = 0;
    Number squares = 0;
    for (const Number value : row) sum += value;
    for (Number& value : row) value -= sum / row.size();
    for (const Number value : row) squares += value * value;
    const Number divisor = std::sqrt((squares / row.size()) + epsilon);
    for (std::size_t k = 0; k < row.size(); ++k) row[k] = (row[k] / divisor * gain[k]) + bias[k];
  });
}

TEST(LayerNorm, MatchesPlainLoopsOnRowsOfAnyLengthFarFromZero) {
  Random random(1);
  for (const DataType dtype : {kFloat32, kFloat64}) {
    for (const int64_t length : {1, 3, 7, 8, 9, 16, 31, 32, 33, 100, 384, 2049, 4133}) {
      SCOPED_TRACE(text(dtype, ", length ", length));
      const NDArray x = random.reals(dtype, {length < 100 ? 37 : 5, length}, 999, 1001);
      add_special_values(x);
      const NDArray gain = random.reals(dtype, {length});
      const NDArray bias = random.reals(dtype, {length});
      const double tolerance = dtype == kFloat32 ? 1e-6 : 1e-14;
      expect_near(layer_norm(x, gain, {}, 1e-5), layer_norm_by_loops(x, numbers_of(gain), Numbers(length), 1e-5),
                  tolerance);
      const Numbers expected = layer_norm_by_loops(x, numbers_of(gain), numbers_of(bias), 1e-3);
      const Guarded out(ShapeInfo(dtype, x.shape()), 3);
      for (const NDArray& target : {out.array(), x}) {
        find_op("layer_norm").call({x, gain, bias}, {Dims{}, false, 1e-3}, {target});
        expect_near(target, expected, tolerance);
      }
      EXPECT_TRUE(out.guards_are_intact());
    }
  }
}

TEST(LayerNorm, EqualElementsGiveExactlyTheBias) {
  const NDArray bias = Random(2).reals(kFloat32, {77});
  const NDArray x = NDArray::ones({77}) * 0.1;
  for (const double epsilon : {0.0, 1e-12}) EXPECT_THAT(layer_norm(x, bias, bias, epsilon), equals_array(bias));
}

Numbers softmax_by_loops(const NDArray& x, int axis, bool logarithm) {
  return line_by_line(x, axis, [&](Numbers& line) {
    Number most = line[0];
    Number sum = 0;
    for (const Number value : line) most = std::max(most, value);
    for (const Number value : line) sum += std::exp(value - most);
    for (Number& value : line) value = logarithm ? value - most - std::log(sum) : std::exp(value - most) / sum;
  });
}

void expect_softmax_as_by_loops(const NDArray& x, int axis) {
  SCOPED_TRACE(text(describe(x), ", axis ", axis));
  const double tolerance = x.dtype() == kFloat32 ? 1e-6 : 1e-14;
  expect_near(log_softmax(x, axis), softmax_by_loops(x, axis, true), tolerance);
  const Numbers expected = softmax_by_loops(x, axis, false);
  const Guarded out(ShapeInfo(x.dtype(), x.shape()), 3);
  for (const NDArray& target : {out.array(), x}) {
    find_op("softmax").call({x}, {axis}, {target});
    EXPECT_TRUE(holds(target, expected, tolerance));
  }
  EXPECT_TRUE(out.guards_are_intact());
}

TEST(Softmax, MatchesPlainLoopsAlongEveryAxis) {
  Random random(3);
  for (const DataType dtype : {kFloat32, kFloat64}) {
    for (const int64_t length : {1, 2, 7, 8, 9, 16, 31, 33, 100, 2049, 4133}) {
      const int64_t lines = length < 10 ? 601 : (length < 200 ? 37 : 5);
      for (const int axis : {0, 1}) {
        const NDArray x = random.reals(dtype, {lines, length}, 995, 1005);
        add_special_values(x);
        expect_softmax_as_by_loops(axis == 1 ? x : dense_array(dtype, {length, lines}, numbers_of(x.transpose())),
                                   axis);
      }
    }
    expect_softmax_as_by_loops(random.reals(dtype, {3, 11, 19}), 1);
  }
}

TEST(Softmax, IsAccurateDownToTheSmallestNumbers) {
  Numbers logits(4000);
  for (std::size_t k = 0; k < logits.size(); ++k) logits[k] = -0.03L * k;
  const NDArray x = dense_array(kFloat32, {std::ssize(logits)}, logits);
  const Numbers expected = softmax_by_loops(x, 0, false);
  const Numbers got = numbers_of(softmax(x));
  for (std::size_t k = 0; k < got.size(); ++k) {
    ASSERT_LE(std::abs(got[k] - expected[k]), (0x1p-21L * expected[k]) + 0x1p-149L) << "logit " << logits[k];
  }
}

TEST(Normalizing, ResultsTooLargeForTheCacheEqualSmallOnes) {
  const ScopedThreadCount threads(3);
  Random random(4);
  const NDArray part = random.reals(kFloat32, {1, 9, 1031});
  const NDArray gain = random.reals(kFloat32, {1031});
  const Dims shape = {680, 9, 1031};
  const NDArray whole = part + NDArray::zeros(shape);
  const auto expect_alike = [&](const std::function<NDArray(const NDArray&)>& function) {
    const std::vector<float> small = function(part).to_vector<float>();
    const std::vector<float> large = function(whole).to_vector<float>();
    for (auto at = large.begin(); at != large.end(); at += std::ssize(small)) {
      ASSERT_EQ(std::memcmp(&*at, small.data(), small.size() * sizeof(float)), 0);
    }
  };
  expect_alike([&](const NDArray& x) { return layer_norm(x, gain, gain); });
  expect_alike([](const NDArray& x) { return softmax(x); });
  expect_alike([](const NDArray& x) { return log_softmax(x); });
  expect_alike([](const NDArray& x) { return softmax(x, 1); });
}

}  // namespace
}  // namespace ndops::test
