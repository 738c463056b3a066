#include "ndops/ops/elementwise.h"

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "cpu/arrays.h"
#include "ndops/cpu/info.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr Number kInfinity = std::numeric_limits<Number>::infinity();
constexpr Number kNaN = std::numeric_limits<Number>::quiet_NaN();

TEST(InstructionSet, IsTheBestThatTheEnvironmentAllows) {
  const char* const setting = std::getenv("NDOPS_ISA");
  const std::string limit = setting != nullptr ? setting : "";
#if defined(__x86_64__) && !defined(__AVX2__)
  if (limit == "baseline" || limit == "ssse3" || !__builtin_cpu_supports("avx2")) {
    EXPECT_EQ(instruction_set(), "baseline");
  } else {
    EXPECT_EQ(instruction_set(), limit != "avx2" && __builtin_cpu_supports("avx512vl") ? "AVX-512" : "AVX2");
  }
#else
  GTEST_SKIP() << "NDOPS_ISA=" << limit << " chooses only in a portable x86-64 build";
#endif
}

struct Binary {
  const char* op;
  bool compares;
  Number (*apply)(Number x, Number y);
};

const std::array<Binary, 6> kBinaries = {{
    {"add", false, [](Number x, Number y) { return x + y; }},
    {"subtract", false, [](Number x, Number y) { return x - y; }},
    {"multiply", false, [](Number x, Number y) { return x * y; }},
    {"maximum", false, [](Number x, Number y) { return std::max(x, y); }},
    {"less", true, [](Number x, Number y) -> Number { return x < y ? 1 : 0; }},
    {"equals", true, [](Number x, Number y) -> Number { return x == y ? 1 : 0; }},
}};

Numbers applied(const Binary& binary, const NDArray& x, const NDArray& y, IntSpan shape) {
  Numbers results = numbers_of(x, shape);
  const Numbers right = numbers_of(y, shape);
  std::transform(results.begin(), results.end(), right.begin(), results.begin(), binary.apply);
  return results;
}

DataType numeric_type(Random& random) { return kAllDataTypes[random.between(1, std::ssize(kAllDataTypes) - 1)]; }

/// A shape that broadcasts to the given one.
Dims narrowed(Random& random, IntSpan shape) {
  Dims result = IntSpan(shape.subspan(random.between(0, 3) == 0 ? random.between(0, std::ssize(shape)) : 0));
  for (int64_t& extent : result) extent = random.between(0, 4) == 0 ? 1 : extent;
  return result;
}

/// Most cases are small, and some are large enough for three threads.
Dims any_shape(Random& random) {
  const int64_t rank = random.between(1, 4);
  return random.shape(rank, random.between(0, 11) == 0 ? 150000 : 6000);
}

TEST(Elementwise, BinaryOpsTakeAnyLayoutsAndTypesAndWriteOnlyTheirOutput) {
  const ScopedThreadCount threads(3);
  Random random(1);
  for (int trial = 0; trial < 400; ++trial) {
    const Dims full = any_shape(random);
    const DataType x_type = trial % 2 == 0 ? kFloat32 : numeric_type(random);
    const DataType y_type = trial % 4 < 2 ? x_type : numeric_type(random);
    const NDArray x = random.array(x_type, narrowed(random, full), -100, 100);
    const NDArray y = random.array(y_type, narrowed(random, full), -100, 100);
    const Binary binary = random.pick(kBinaries);
    SCOPED_TRACE(text(binary.op, " of ", describe(x), " and ", describe(y)));
    const Dims shape = broadcast_shapes(x.shape(), y.shape());
    const Numbers expected = applied(binary, x, y, shape);
    const NDArray fresh = call_op(binary.op, {x, y}).front();
    ASSERT_TRUE(holds(fresh, expected));
    const Guarded out = random.output(binary.compares ? kBool : promote(x_type, y_type), shape);
    find_op(binary.op).call({x, y}, {}, {out.array()});
    ASSERT_TRUE(holds(out.array(), expected));
    ASSERT_TRUE(out.guards_are_intact()) << describe(out.array());
  }
}

TEST(Elementwise, WorksInPlaceOnAnyLayout) {
  const ScopedThreadCount threads(3);
  Random random(2);
  for (int trial = 0; trial < 150; ++trial) {
    const Dims shape = any_shape(random);
    const Guarded x = random.output(numeric_type(random), shape);
    store(x.array(), random.whole_numbers(x.array().size(), 0, 50));
    const NDArray y = trial % 5 == 0 ? x.array() : random.array(x.array().dtype(), narrowed(random, shape), -50, 50);
    const Numbers expected = applied(kBinaries[0], x.array(), y, shape);
    x.array() += y;
    ASSERT_TRUE(holds(x.array(), expected)) << describe(y);
    ASSERT_TRUE(x.guards_are_intact()) << describe(x.array());
  }
}

TEST(Elementwise, AnOverlappingOperandIsReadAsItWasBefore) {
  const NDArray x = Random(3).reals(kFloat64, {300, 300});
  for (const NDArray& other : {x.transpose(), x(Slice{.step = -1}), x(7)}) {
    Numbers expected = numbers_of(x);
    const Numbers terms = numbers_of(other, x.shape());
    for (std::size_t k = 0; k < terms.size(); ++k) {
      expected[k] = static_cast<double>(expected[k]) + static_cast<double>(terms[k]);
    }
    x += other;
    EXPECT_TRUE(holds(x, expected)) << describe(other);
  }
}

TEST(Elementwise, WhereTakesAnyLayoutsAndTypes) {
  Random random(4);
  for (int trial = 0; trial < 150; ++trial) {
    const Dims full = any_shape(random);
    const DataType dtype = random.pick(kAllDataTypes);
    const NDArray mask = random.array(kBool, narrowed(random, full), 0, 1);
    const NDArray x = random.array(dtype, narrowed(random, full), -100, 100);
    const NDArray y = random.array(dtype, narrowed(random, full), -100, 100);
    const NDArray result = where(mask, x, y);
    const Numbers flags = numbers_of(mask, result.shape());
    const Numbers chosen = numbers_of(x, result.shape());
    Numbers expected = numbers_of(y, result.shape());
    for (std::size_t k = 0; k < flags.size(); ++k) expected[k] = flags[k] != 0 ? chosen[k] : expected[k];
    ASSERT_TRUE(holds(result, expected)) << describe(mask) << ", " << describe(x) << ", " << describe(y);
  }
}

TEST(Elementwise, NaNWinsMaximumAndMinimumInEveryLane) {
  for (const DataType dtype : {kFloat16, kFloat32, kFloat64}) {
    Numbers values(71, 1);
    for (std::size_t k = 0; k < values.size(); k += 3) values[k] = kNaN;
    const NDArray x = dense_array(dtype, {71}, values);
    const NDArray ones = dense_array(dtype, {71}, Numbers(71, 1));
    for (const NDArray& result : {maximum(x, ones), maximum(ones, x), minimum(x, 1), minimum(1, x)}) {
      EXPECT_TRUE(holds(result, values));
    }
  }
}

TEST(Elementwise, AZeroFromFloorDivisionHasTheSignOfTheQuotient) {
  const NDArray x = dense_array(kFloat64, {4}, {-1, 1, -0.0, 0});
  const Numbers zeros = numbers_of(floordiv(x, dense_array(kFloat64, {4}, {-3, 3, 2, -2})));
  for (std::size_t k = 0; k < zeros.size(); ++k) {
    EXPECT_EQ(zeros[k], 0);
    EXPECT_EQ(std::signbit(zeros[k]), k >= 2) << k;
  }
}

TEST(Copy, ConvertsBetweenAnyLayoutsAndWritesOnlyItsOutput) {
  const ScopedThreadCount threads(3);
  Random random(5);
  for (int trial = 0; trial < 300; ++trial) {
    const Dims shape = any_shape(random);
    const DataType dtype = random.pick(kAllDataTypes);
    const NDArray from = random.array(dtype, narrowed(random, shape), 0, 100);
    const Guarded to = random.output(trial % 2 == 0 ? dtype : random.pick(kAllDataTypes), shape);
    to.array().assign(from);
    ASSERT_TRUE(holds(to.array(), numbers_of(from, shape))) << describe(from);
    ASSERT_TRUE(to.guards_are_intact()) << describe(to.array());
  }
}

TEST(Copy, TransposesSizesAroundATile) {
  Random random(6);
  for (const DataType dtype : {kUInt8, kFloat16, kFloat32, kInt64}) {
    for (const int64_t rows : {2, 4, 31, 32, 33, 36, 100}) {
      for (const int64_t columns : {3, 4, 31, 32, 33, 68, 513}) {
        const NDArray x = dense_array(dtype, {rows, columns}, random.whole_numbers(rows * columns, 0, 120)).transpose();
        const NDArray copy = x.dup();
        ASSERT_TRUE(holds(copy, numbers_of(x))) << describe(x);
        ASSERT_TRUE(holds(copy + x, applied(kBinaries[0], x, x, x.shape()))) << describe(x);
      }
    }
  }
}

TEST(Elementwise, TransposesOperandsOfSeveralPanels) {
  const ScopedThreadCount threads(3);
  Random random(9);
  for (const Dims& shape : {Dims{70, 1100}, {2000, 37}, {5, 9000}, {9000, 5}}) {
    const NDArray x = dense_array(kInt32, shape, random.whole_numbers(shape[0] * shape[1], 0, 9));
    for (const DataType dtype : {kInt16, kFloat32, kFloat64}) {
      const NDArray y = dense_array(dtype, {shape[1], shape[0]}, random.whole_numbers(x.size(), 0, 9999)).transpose();
      ASSERT_TRUE(holds(call_op(kBinaries[0].op, {x, y}).front(), applied(kBinaries[0], x, y, shape))) << describe(y);
    }
  }
}

TEST(Copy, TransposesAndGathersResultsTooLargeForTheCache) {
  const ScopedThreadCount threads(3);
  constexpr int64_t kRows = 1031;
  constexpr int64_t kColumns = 3079;
  const NDArray x = find_op("iota").call({}, {kRows * kColumns}).front().reshape({kColumns, kRows}).transpose();
  const NDArray copy = x.dup();
  const NDArray rows = find_op("iota").call({}, {kRows}).front();
  for (const NDArray& result :
       {copy, NDArray::zeros(x.shape(), kInt64) + x, call_op("gather", {copy, rows - kRows}).front(),
        concat({slice(copy, {0, 0}, {-1, 77}).dup(), slice(copy, {0, 77}, {-1, -1}).dup()}, 1)}) {
    const std::vector<int64_t> elements = result.to_vector<int64_t>();
    const int64_t* element = elements.data();
    int64_t wrong = 0;
    for (int64_t row = 0; row < kRows; ++row) {
      for (int64_t column = 0; column < kColumns; ++column) wrong += *element++ != (column * kRows) + row ? 1 : 0;
    }
    EXPECT_EQ(wrong, 0);
  }
}

TEST(Copy, ConcatJoinsManyDensePartsWhereverTheThreadsMeet) {
  const ScopedThreadCount threads(3);
  const NDArray whole = Random(10).reals(kFloat32, {5, 1001, 23});
  Arrays parts;
  for (int64_t first = 0, size = 0; first < 1001; first += size++) {
    parts.push_back(slice(whole, {0, first, 0}, {-1, std::min(size, 1001 - first), -1}).dup());
  }
  EXPECT_TRUE(holds(concat(parts, 1), numbers_of(whole)));
}

TEST(Copy, ConcatPlacesLongPartsOfAnyLayout) {
  Random random(7);
  const NDArray left = random.array(kFloat32, {70, 1030}, -100, 100);
  const NDArray right = random.array(kFloat32, {70, 37}, -100, 100);
  const NDArray joined = concat({left, right}, 1);
  EXPECT_TRUE(holds(joined(Slice{}, Slice{.stop = 1030}), numbers_of(left)));
  EXPECT_TRUE(holds(joined(Slice{}, Slice{.start = 1030}), numbers_of(right)));
}

/// The limits of every integer type with their neighbours, and what only floats can hold.
Numbers awkward_numbers(DataType dtype) {
  Numbers values = {0, 1, -1, 3, -100};
  for (const int bits : {7, 8, 11, 15, 16, 24, 31, 32, 53, 63}) {
    const Number power = std::ldexp(1.0L, bits);
    values.insert(values.end(), {power - 1, power, power + 1, 1 - power, -power});
  }
  values.push_back(0x1p64L - 1);
  if (is_floating(dtype)) {
    values.insert(values.end(), {kNaN, kInfinity, -kInfinity, 0.5, -0.99, 2.5, 1e-7, 1e-40, 1e-310, 1e30, -1e300});
  }
  return values;
}

Number cast_by_definition(Number value, DataType from, DataType to) {
  if (!is_floating(from) || !is_integer(to)) return value;
  const Number count = std::ldexp(1.0L, 8 * size_of(to));
  const Number least = is_unsigned(to) ? 0 : -count / 2;
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), least, least + count - 1);
}

TEST(Cast, EveryPairOfTypesSaturatesFloatsAndWrapsIntegers) {
  for (const DataType from : kAllDataTypes) {
    const Numbers awkward = awkward_numbers(from);
    Numbers values(1100);  // More than a tile, with each number in many lanes.
    for (std::size_t k = 0; k < values.size(); ++k) values[k] = awkward[k % awkward.size()];
    const NDArray x = dense_array(from, {1100}, values);
    for (const NDArray& view : {x, x(Slice{.step = -1})}) {
      for (const DataType to : kAllDataTypes) {
        Numbers expected = numbers_of(view);
        for (Number& value : expected) value = cast_by_definition(value, from, to);
        EXPECT_TRUE(holds(cast(view, to), expected)) << "from " << describe(view);
      }
    }
  }
}

/// Fills an output beyond the 24 MiB from which stores bypass the cache, by a copy, a cast and a sum.
template <class T>
void expect_streamed_rows(int64_t columns, int64_t pitch, int64_t misalignment) {
  constexpr DataType kType = data_type_of<T>();
  const int64_t rows = ((int64_t{24} << 20) / (columns * size_of(kType))) + 2;
  // A prime number of distinct rows shows a misplaced block, and leaves little to compute here.
  constexpr int64_t kPeriod = 7;
  const Dims shape = {(rows / kPeriod) + 1, kPeriod, columns};
  const Numbers values = Random(8).whole_numbers(kPeriod * columns, 0, 100);
  const NDArray x = dense_array(kType, {kPeriod, columns}, values);
  const NDArray ones = dense_array(kType, {1, 1, 1}, {1}).broadcast_to(shape);
  const Guarded out(ShapeInfo(kType, shape, {kPeriod * pitch, pitch, 1}), misalignment);
  const auto expect_rows = [&](int added) {
    std::vector<T> expected(values.size());
    for (std::size_t k = 0; k < values.size(); ++k) expected[k] = static_cast<T>(values[k] + added);
    const auto* const first = static_cast<const T*>(out.array().strided_data());
    int64_t wrong = 0;
    for (int64_t row = 0; row < shape[0] * kPeriod; ++row) {
      wrong += std::memcmp(first + (row * pitch), &expected[row % kPeriod * columns], columns * sizeof(T)) != 0 ? 1 : 0;
    }
    EXPECT_EQ(wrong, 0) << describe(out.array());
    EXPECT_TRUE(out.guards_are_intact()) << describe(out.array());
  };
  out.array().assign(x);
  expect_rows(0);
  out.array().assign(dense_array(kInt16, x.shape(), values));
  expect_rows(0);
  find_op("add").call({x, ones}, {}, {out.array()});
  expect_rows(1);
}

TEST(Elementwise, StreamsLargeOutputsAtUnalignedOffsets) {
  const ScopedThreadCount threads(3);
  expect_streamed_rows<float>(10007, 10007, 1);
  expect_streamed_rows<std::uint8_t>(1031, 1033, 5);
  expect_streamed_rows<double>(67, 70, 3);
  expect_streamed_rows<double>(5, 5, 7);
}

}  // namespace
}  // namespace ndops::test
