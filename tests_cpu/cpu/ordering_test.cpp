// Scans, sorts and sums by id, at sizes that reach each path of their kernels.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/arrays.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/sorting.h"
#include "support/support.h"

namespace ndops::test {
namespace {

NDArray run(std::string_view op, ArraySpan inputs, const Args& args = {}) { return find_op(op).call(inputs, args)[0]; }

TEST(Scan, SumsMatchAPlainLoopAlongEveryAxis) {
  Random random(1);
  for (const Dims& shape : {Dims{1, 140'003, 1}, Dims{3, 8193, 1}, Dims{2, 5, 1027}, Dims{700, 1, 3}, Dims{5001, 5, 1},
                            Dims{9, 1, 1}, Dims{7, 31, 1}, Dims{7, 32, 1}}) {
    for (const DataType dtype : {kFloat32, kInt16, kInt64}) {
      const NDArray x = random.array(dtype, shape, -2, 9);
      const Numbers values = numbers_of(x);
      for (const bool backwards : {false, true}) {
        Numbers want(values.size());
        for (int64_t line = 0; line < shape[0] * shape[2]; ++line) {
          Number total = 0;
          for (int64_t t = 0; t < shape[1]; ++t) {
            const int64_t row = (line / shape[2] * shape[1]) + (backwards ? shape[1] - 1 - t : t);
            const int64_t at = (row * shape[2]) + (line % shape[2]);
            want[at] = backwards ? total : total + values[at];
            total += values[at];
          }
        }
        EXPECT_TRUE(holds(cumsum(x, 1, backwards, backwards), want)) << describe(x);
      }
    }
  }
}

TEST(Scan, OneLongRowHasTheSameBitsOnAnyThreadCount) {
  const NDArray x = Random(2).reals(kFloat64, {300'001});
  EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return cumsum(x, 0); }));
}

TEST(Scan, AProductStaysZeroThroughFactorsWhoseOwnProductOverflows) {
  const NDArray x = NDArray::full({20'000}, 1e30, kFloat64);
  x.set({0}, 0);
  EXPECT_EQ(cumprod(x, 0).at<double>({-1}), 0);
}

TEST(Totals, SmallFloat32TermsAreNotLost) {
  const NDArray x = NDArray::ones({1001});
  x.set({0}, 1 << 24);
  EXPECT_EQ(cumsum(x, 0).at<double>({-1}), (1 << 24) + 1000);
  EXPECT_EQ(run("segment_sum", {x, NDArray::zeros({1001}, kInt32)}).item<double>(), (1 << 24) + 1000);
}

TEST(Totals, RowsAreSummedByIdWhateverTheirWidth) {
  Random random(3);
  for (const int64_t width : {1, 15, 16, 1030}) {
    const NDArray x = random.array(kFloat32, {200, width}, -9, 9);
    const NDArray ids = random.array(kInt32, {200}, 1, 40);
    const Numbers values = numbers_of(x);
    const std::vector<int64_t> rows = ids.to_vector<int64_t>();
    Numbers want(42 * width);
    for (int64_t at = 0; at < x.size(); ++at) want[(rows[at / width] * width) + (at % width)] += values[at];
    EXPECT_TRUE(holds(run("unsorted_segment_sum", {x, ids}, {42}), want)) << describe(x);
  }
}

void expect_ranked_as_by_stable_sort(const NDArray& row, bool descending) {
  const std::vector<double> values = row.to_vector<double>();
  std::vector<int64_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    if (descending) std::swap(a, b);
    return !std::isnan(values[a]) && !(values[a] >= values[b]);
  });
  const int64_t size = row.size();
  const std::vector<std::pair<int64_t, int64_t>> ranges = {
      {0, size}, {0, 1}, {size / 64, size / 64}, {size / 2, 2}, {size - 1, 1}, {0, 10}, {size / 5, size / 2}};
  for (const auto& [first, count] : ranges) {
    const NDArray got = run("ranked_positions", {row}, {first, count, descending});
    EXPECT_TRUE(std::ranges::equal(got.to_vector<int64_t>(), std::span(order).subspan(first, count)))
        << count << " places from " << first << " of " << describe(row) << (descending ? ", descending" : "");
  }
}

TEST(Sort, EveryRangeOfPlacesIsThatOfAStableSort) {
  Random random(4);
  for (const int64_t size : {16, 24, 64, 65, 100, 2049, 20'011}) {
    const NDArray odd = random.reals(kFloat32, {size});
    for (const double value : {0.0, -0.0, HUGE_VAL, -HUGE_VAL, std::nan(""), -std::nan(""), 1e-42}) {
      for (int64_t k = 0; k <= size / 100; ++k) odd.set({random.between(0, size - 1)}, value);
    }
    const NDArray spread = exp(random.reals(kFloat64, {size}, -600, 600));
    for (const NDArray& row : {odd, odd.as_type(kFloat64), spread, sort(spread), random.array(kInt8, {size}, -3, 3),
                               random.array(kUInt32, {size}, 0, 4'000'000'000), NDArray::ones({size})}) {
      expect_ranked_as_by_stable_sort(row, false);
      expect_ranked_as_by_stable_sort(row, true);
    }
  }
}

/// By their bits, which tell -0 from 0 and one NaN from another.
void expect_sorted_as_argsort_says(const NDArray& x, int64_t axis) {
  const auto bytes_of = [](const NDArray& array) {
    std::vector<char> bytes(array.byte_size());
    array.read(bytes.data(), bytes.size());
    return std::string(bytes.begin(), bytes.end());
  };
  for (const bool descending : {false, true}) {
    const NDArray expected = take_along_axis(x, argsort(x, axis, descending), axis);
    EXPECT_TRUE(bytes_of(sort(x, axis, descending)) == bytes_of(expected))
        << describe(x) << ", axis " << axis << (descending ? ", descending" : "");
  }
}

TEST(Sort, ValuesAreThoseOfAStableSortForAnyNumberAndLengthOfLines) {
  const ScopedThreadCount threads(3);
  Random random(5);
  for (const Dims& shape :
       {Dims{1, 1}, {19, 7}, {9, 17}, {33, 64}, {1, 65}, {17, 513}, {5, 1300}, {4, 4100}, {3, 17'000}, {1, 40'003}}) {
    const NDArray plain = random.reals(kFloat32, shape);
    const NDArray odd = plain.dup();
    for (const double value : {0.0, -0.0, HUGE_VAL, -HUGE_VAL, std::nan(""), -std::nan(""), -1e-42}) {
      for (int k = 0; k < 4; ++k) odd.set({random.between(0, shape[0] - 1), random.between(0, shape[1] - 1)}, value);
    }
    // Floats saturate, so these have many of their types' least and greatest values.
    const auto whole = [&](DataType dtype, double scale) { return (plain * scale).as_type(dtype); };
    for (const NDArray& x : {plain, odd, odd.as_type(kFloat64), whole(kInt8, 3), whole(kInt32, 1e10),
                             whole(kInt64, 2e19), whole(kUInt64, 3e19), NDArray::ones(shape)}) {
      expect_sorted_as_argsort_says(x, 1);
      expect_sorted_as_argsort_says(x.transpose(), 0);
    }
  }
  expect_sorted_as_argsort_says(random.reals(kFloat16, {3, 21, 11}), 1);
}

TEST(DataChecks, ErrorsNameTheRuleAndTheValue) {
  const NDArray x = NDArray::of<float>({2, 2}, {1, 2, HUGE_VALF, 4});
  const auto ids = [](const std::vector<int>& values) { return NDArray::vector(values); };
  EXPECT_TRUE(throws_error([&] { run("check_numerics", {x}, {"loss"}); }, {"loss", "finite", "inf"}));
  EXPECT_TRUE(throws_error([&] { run("Assert", {ids({1, 0})}, {"no rows"}); }, {"Assert", "no rows"}));
  EXPECT_TRUE(throws_error([&] { run("segment_sum", {x, ids({1, 0})}); }, {"ascending"}));
  EXPECT_TRUE(throws_error([&] { run("unsorted_segment_sum", {x, ids({0, 3})}, {3}); }, {"below 3", "is 3"}));
  EXPECT_TRUE(throws_error([&] { run("unsorted_segment_max", {x, ids({0, -1})}, {3}); }, {"at least 0", "is -1"}));
  EXPECT_TRUE(throws_error([&] { run("gather_nd", {x, ids({0, 2})}); }, {"[2,2]", "is 2"}));
  EXPECT_TRUE(throws_error([&] { run("bincount", {ids({1, -4}), {}}); }, {"at least 0", "is -4"}));
  EXPECT_TRUE(throws_error([&] { run("invert_permutation", {ids({1, 1})}); }, {"repeated"}));
  EXPECT_TRUE(throws_error([&] { run("histogram", {x}, {2}); }, {"finite", "inf"}));
}

}  // namespace
}  // namespace ndops::test
