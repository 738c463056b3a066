#include <cmath>
#include <limits>

#include "cpu/arrays.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/registry.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr Number kNaN = std::numeric_limits<Number>::quiet_NaN();

/// Every choice of at least one axis.
std::vector<Dims> subsets_of_axes(int rank) {
  std::vector<Dims> subsets;
  for (unsigned bits = 1; bits < 1U << rank; ++bits) {
    Dims& axes = subsets.emplace_back();
    for (int axis = 0; axis < rank; ++axis) {
      if (((bits >> axis) & 1U) != 0) axes.push_back(axis);
    }
  }
  return subsets;
}

/// Every reduction of x over some axes, by one pass over its elements in row-major order.
struct Reduced {
  Reduced(const NDArray& x, IntSpan axes) {
    Dims strides = Dims::filled(x.rank(), 0);
    int64_t outputs = 1;
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      if (std::ranges::count(axes, axis) == 0) strides[axis] = std::exchange(outputs, outputs * x.extent(axis));
    }
    sum = max = min = first_max = first_min = Numbers(outputs, 0);
    product = Numbers(outputs, 1);
    std::vector<int64_t> seen(outputs, 0);
    const Numbers values = numbers_of(x);
    const std::vector<int64_t> targets = offsets_of(x.shape(), strides);
    for (std::size_t k = 0; k < values.size(); ++k) {
      const Number value = values[k];
      const int64_t to = targets[k];
      const int64_t position = seen[to]++;
      sum[to] += value;
      if (std::abs(value) <= 1) product[to] *= value;
      if (position > 0 && std::isnan(max[to])) continue;
      if (position == 0 || !(value <= max[to])) {
        max[to] = value;
        first_max[to] = position;
      }
      if (position == 0 || !(value >= min[to])) {
        min[to] = value;
        first_min[to] = position;
      }
    }
    mean = sum;
    for (Number& value : mean) value /= seen[0];
  }

  Numbers sum;
  Numbers mean;
  Numbers product;  ///< Of the elements from -1 to 1, so that it can't overflow.
  Numbers max;
  Numbers min;
  Numbers first_max;
  Numbers first_min;
};

void expect_reductions(const NDArray& x, IntSpan axes) {
  SCOPED_TRACE(text(describe(x), " over ", axes));
  const Reduced expected(x, axes);
  EXPECT_TRUE(holds(reduce_sum(x, axes), expected.sum));
  EXPECT_TRUE(holds(reduce_max(x, axes, true), expected.max));
  EXPECT_TRUE(holds(reduce_min(x, axes), expected.min));
  EXPECT_TRUE(holds(argmax(x, axes), expected.first_max));
  EXPECT_TRUE(holds(argmin(x, axes, true), expected.first_min));
  const DataType dtype = x.dtype();
  const Number epsilon = dtype == kFloat64 ? 0x1p-52 : (is_half(dtype) ? 0x1p-8 : 0x1p-23);
  EXPECT_TRUE(holds(reduce_mean(x, axes), expected.mean, epsilon));
}

TEST(Reduce, TakesEverySubsetOfAxesOnAnyLayoutAndType) {
  Random random(1);
  for (int trial = 0; trial < 130 && !HasFailure(); ++trial) {
    const DataType dtype = trial % 2 == 0 ? kFloat32 : kAllDataTypes[trial / 2 % kAllDataTypes.size()];
    const Dims shape = random.shape(random.between(1, 4), 5000);
    const NDArray x = random.array(dtype, shape, -100, 100);
    for (const Dims& axes : subsets_of_axes(x.rank())) expect_reductions(x, axes);
  }
}

/// Few and many outputs, of short and long reductions, large enough to be cut into parts.
const std::vector<Dims> kLargeShapes = {{100003},   {3, 40001},    {40001, 3},   {25, 4201},
                                        {401, 301}, {5001, 2, 17}, {130, 5, 201}};

TEST(Reduce, JoinsThePartsOfLargeReductions) {
  const ScopedThreadCount threads(3);
  Random random(2);
  for (const Dims& shape : kLargeShapes) {
    // A wide range leaves few ties, so the extremes lie in any part.
    const NDArray dense = dense_array(kFloat64, shape, random.whole_numbers(element_count(shape), -1000000, 1000000));
    const NDArray strided = random.array(random.pick(std::array{kInt16, kBFloat16, kFloat32}), shape, -100, 100);
    for (const Dims& axes : subsets_of_axes(dense.rank())) {
      expect_reductions(dense, axes);
      expect_reductions(strided, axes);
    }
  }
}

TEST(Reduce, MultipliesIntoAnOutputOfAnyLayout) {
  Random random(3);
  for (int trial = 0; trial < 40; ++trial) {
    const Dims shape = random.shape(3, 8000);
    Numbers signs = random.whole_numbers(element_count(shape), 0, 1);
    for (Number& sign : signs) sign = (2 * sign) - 1;
    const NDArray x = random.output(random.pick(std::array{kInt8, kInt64, kFloat16, kFloat32}), shape).array();
    store(x, signs);
    for (const Dims& axes : subsets_of_axes(3)) {
      const bool keep_dims = trial % 2 == 0;
      const Guarded out = random.output(x.dtype(), reduce_prod(x, axes, keep_dims).shape());
      constexpr int kProduct = 2;
      find_op("reduce").call({x}, {kProduct, axes, keep_dims}, {out.array()});
      ASSERT_TRUE(holds(out.array(), Reduced(x, axes).product)) << describe(x) << " over " << text(IntSpan(axes));
      ASSERT_TRUE(out.guards_are_intact()) << describe(out.array());
    }
  }
}

TEST(Reduce, NaNWinsWhereverItLies) {
  Random random(4);
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    const Dims shape = random.shape(2, 5000);
    Numbers values = random.whole_numbers(element_count(shape), -100, 100);
    for (int k = 0; k < 2; ++k) values[random.between(0, std::ssize(values) - 1)] = kNaN;
    const NDArray x = random.output(random.pick(std::array{kFloat16, kFloat32, kFloat64}), shape).array();
    store(x, values);
    for (const Dims& axes : subsets_of_axes(2)) expect_reductions(x, axes);
  }
}

TEST(Reduce, InfinitiesOfBothSignsAreNotTakenForNaN) {
  for (const int64_t length : {5, 20, 100}) {
    const NDArray x = NDArray::zeros({length});
    x.set({length - 1}, HUGE_VAL);
    x.set({(length - 1) % 16}, -HUGE_VAL);
    x.set({1}, -HUGE_VAL);
    x.set({2}, HUGE_VAL);
    EXPECT_TRUE(holds(argmax(x), {2}));
    EXPECT_TRUE(holds(argmin(x), {1}));
  }
}

TEST(Reduce, TellsApartIntegersThatADoubleCannot) {
  for (const auto& [dtype, base] : {std::pair{kInt64, -0x1p62L}, {kUInt64, 0x1p63L - 500}}) {
    Numbers values = Random(5).whole_numbers(6000, 0, 1000);
    for (Number& value : values) value += base;
    const NDArray x = dense_array(dtype, {20, 300}, values);
    for (const Dims& axes : subsets_of_axes(2)) {
      const Reduced expected(x, axes);
      EXPECT_TRUE(holds(reduce_max(x, axes), expected.max));
      EXPECT_TRUE(holds(argmin(x, axes), expected.first_min));
    }
  }
}

// A running float32 total of 0.1 is 1% off after a million terms.
TEST(Reduce, LongFloat32SumsStayAccurateAlongEachAxis) {
  constexpr int64_t kLength = 1000003;
  const NDArray x = NDArray::full({kLength, 3}, 0.1);
  const NDArray rows = x.reshape({3, kLength});
  constexpr Number kSum = Number{0.1F} * kLength;
  constexpr Number kTolerance = 2e-6;
  EXPECT_TRUE(holds(reduce_sum(x), {3 * kSum}, kTolerance));
  EXPECT_TRUE(holds(reduce_sum(x, {0}), Numbers(3, kSum), kTolerance));
  EXPECT_TRUE(holds(reduce_sum(rows, {1}), Numbers(3, kSum), kTolerance));
  EXPECT_TRUE(holds(reduce_sum(x(Slice{}, 1)), {kSum}, kTolerance));
  EXPECT_TRUE(holds(reduce_sum(x(Slice{}, Slice{.stop = 2})), {2 * kSum}, kTolerance));
  EXPECT_TRUE(holds(reduce_mean(NDArray::full({kLength, 2}, 0.25, kFloat16), {0}), {0.25, 0.25}));
}

TEST(Reduce, GivesTheSameBitsOnAnyThreadCount) {
  Random random(6);
  for (const Dims& shape : kLargeShapes) {
    for (const DataType dtype : {kFloat32, kFloat64}) {
      const NDArray x = random.reals(dtype, shape);
      const NDArray view = dtype == kFloat32 ? x : x(Slice{.step = -1});
      for (const Dims& axes : subsets_of_axes(x.rank())) {
        EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return reduce_sum(view, axes); }))
            << describe(view) << " over " << text(IntSpan(axes));
      }
    }
  }
}

}  // namespace
}  // namespace ndops::test
