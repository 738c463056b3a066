#include <limits>

#include "cpu/arrays.h"
#include "ndops/array/allocator.h"
#include "ndops/graph/graph.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/math.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/registry.h"
#include "support/support.h"

namespace ndops::test {
namespace {

/// a [batch..., M, K] times b [batch..., K, N], both of whole numbers.
Numbers product_of(const NDArray& a, const NDArray& b) {
  const Dims batch = broadcast_shapes(a.shape().first(a.rank() - 2), b.shape().first(b.rank() - 2));
  const int64_t rows = a.extent(-2);
  const int64_t depth = a.extent(-1);
  const int64_t columns = b.extent(-1);
  const Numbers left = numbers_of(a, join({batch, {rows, depth}}));
  const Numbers right = numbers_of(b, join({batch, {depth, columns}}));
  const std::vector<int64_t> factors(left.begin(), left.end());
  const std::vector<int64_t> terms(right.begin(), right.end());
  Numbers result;
  for (int64_t row = 0; row < element_count(batch) * rows; ++row) {
    const int64_t* const x = factors.data() + (row * depth);
    const int64_t* const y = terms.data() + (row / rows * depth * columns);
    for (int64_t column = 0; column < columns; ++column) {
      int64_t sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += x[k] * y[(k * columns) + column];
      result.push_back(sum);
    }
  }
  return result;
}

TEST(Matmul, TakesAnyLayoutsTypesAndBatches) {
  const ScopedThreadCount threads(3);
  Random random(1);
  constexpr std::array<int64_t, 8> kSides = {1, 1, 2, 3, 8, 17, 33, 70};
  const std::vector<std::pair<Dims, Dims>> batches = {{{}, {}},  {{}, {}},   {{3}, {}},
                                                      {{}, {2}}, {{3}, {3}}, {{2, 1}, {7}}};
  for (int trial = 0; trial < 400; ++trial) {
    const DataType dtype = trial % 2 == 0 ? kAllDataTypes[random.between(1, 12)] : kFloat32;
    const auto [a_batch, b_batch] = random.pick(batches);
    const std::array sides = {random.pick(kSides), trial % 20 < 2 ? 0 : random.pick(kSides), random.pick(kSides)};
    const NDArray a = random.array(dtype, join({a_batch, {sides[0], sides[1]}}), -9, 9);
    const NDArray b = random.array(dtype, join({b_batch, {sides[1], sides[2]}}), -9, 9);
    SCOPED_TRACE(text(describe(a), " times ", describe(b)));
    const Numbers expected = product_of(a, b);
    const NDArray fresh = matmul(a, b);
    ASSERT_TRUE(holds(fresh, expected));
    const Guarded out = random.output(dtype, fresh.shape());
    find_op(a_batch == b_batch ? "matrix_product" : "matmul").call({a, b}, {}, {out.array()});
    ASSERT_TRUE(holds(out.array(), expected));
    ASSERT_TRUE(out.guards_are_intact());
  }
}

TEST(Matmul, SharesLargeProductsAmongThreads) {
  Random random(2);
  for (const DataType dtype : {kFloat32, kFloat64, kInt32}) {
    for (const auto& [rows, depth, columns] : {std::array<int64_t, 3>{131, 140, 77}, {1, 777, 701}, {701, 777, 1}}) {
      const NDArray a = random.array(dtype, {rows, depth}, -9, 9);
      const NDArray b = random.array(dtype, {depth, columns}, -9, 9);
      const Numbers expected = product_of(a, b);
      for (const int count : {1, 2, 3}) {
        const ScopedThreadCount threads(count);
        EXPECT_TRUE(holds(matmul(a, b), expected)) << describe(a) << " times " << describe(b);
      }
    }
  }
}

TEST(Matmul, TakesStridedVectorsOnEitherSide) {
  Random random(3);
  for (int trial = 0; trial < 30; ++trial) {
    const DataType dtype = trial % 2 == 0 ? kFloat32 : kFloat64;
    const NDArray matrix = random.array(dtype, {67, 67}, -9, 9);
    const NDArray vector = random.array(dtype, {67}, -9, 9);
    const NDArray row = vector.reshape({1, 67});
    SCOPED_TRACE(text(describe(matrix), " and ", describe(vector)));
    ASSERT_TRUE(holds(matmul(matrix, vector), product_of(matrix, row.transpose())));
    ASSERT_TRUE(holds(matmul(vector, matrix), product_of(row, matrix)));
    ASSERT_TRUE(holds(matmul(vector, vector), product_of(row, row.transpose())));
  }
}

TEST(Matmul, ReadsTransposedAndPitchedViewsWithoutACopy) {
  Random random(4);
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const NDArray wide = dense_array(dtype, {10, 3000}, random.whole_numbers(30000, -9, 9));
    const NDArray tall = dense_array(dtype, {3000, 10}, random.whole_numbers(30000, -9, 9));
    const NDArray pitched = wide(Slice{.step = 2}, Slice{1, 2001});
    const NDArray crossing = tall(Slice{.stop = 2000}, Slice{2, 7}).transpose();
    for (const NDArray& a : {pitched, crossing}) {
      for (const NDArray& b : {pitched.transpose(), crossing.transpose()}) {
        host_allocator().reset_peak();
        const std::size_t before = host_allocator().stats().live_bytes;
        const NDArray c = matmul(a, b);
        EXPECT_LT(host_allocator().stats().peak_bytes - before, a.byte_size() / 10) << describe(a) << describe(b);
        EXPECT_TRUE(holds(c, product_of(a, b)));
      }
    }
  }
}

/// In C order, or transposed.
NDArray laid_out(const NDArray& x, bool is_transposed) { return is_transposed ? x.transpose().dup().transpose() : x; }

// Dot products on either side, combinations of rows, panels read in place, packed by each thread and packed together,
// and rows that are copied because of their stride.
constexpr std::array<std::array<int64_t, 3>, 15> kShapesOfEachMethod = {{{1, 2100, 203},
                                                                         {2, 300, 2101},
                                                                         {5, 261, 1030},
                                                                         {23, 401, 70},
                                                                         {203, 2100, 1},
                                                                         {301, 70, 3},
                                                                         {3, 900, 90},
                                                                         {70, 50, 37},
                                                                         {31, 790, 150},
                                                                         {60, 2048, 130},
                                                                         {130, 4096, 70},
                                                                         {270, 1200, 50},

                                                                         {700, 1, 333},
                                                                         {900, 30, 24},
                                                                         {600, 400, 9}}};

TEST(Matmul, EveryMethodIsRightAndHasTheSameBitsOnAnyThreadCount) {
  Random random(7);
  for (const auto& [rows, depth, columns] : kShapesOfEachMethod) {
    const NDArray a = random.reals(kFloat32, {rows, depth});
    const NDArray b = random.reals(kFloat32, {depth, columns});
    const NDArray exact = matmul(a.as_type(kFloat64), b.as_type(kFloat64));
    for (int layout = 0; layout < 4; ++layout) {
      const NDArray left = laid_out(a, layout % 2 == 1);
      const NDArray right = laid_out(b, layout >= 2);
      SCOPED_TRACE(text(describe(left), " times ", describe(right)));
      const NDArray is_near = abs(matmul(left, right) - exact) < 1e-4;
      EXPECT_EQ(reduce_sum(is_near.as_type(kInt64)).item<int64_t>(), rows * columns);
      EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return matmul(left, right); }));
    }
  }
}

TEST(Matmul, PacksALargeRightOperandInPieces) {
  Random random(8);
  const NDArray a = random.reals(kFloat32, {266, 1});
  const NDArray b = random.reals(kFloat32, {1150, 920});
  const NDArray exact = a.as_type(kFloat64) * reduce_sum(b.as_type(kFloat64), {0});
  const NDArray is_near = abs(matmul(a.broadcast_to({266, 1150}), b) - exact) < 2e-4;
  EXPECT_EQ(reduce_sum(is_near.as_type(kInt64)).item<int64_t>(), exact.size());
}

TEST(Matmul, NaNAndInfinityReachOnlyTheirOwnRowAndColumn) {
  constexpr Number kInfinity = std::numeric_limits<Number>::infinity();
  for (const auto& [rows, depth, columns] : kShapesOfEachMethod) {
    if (rows * columns > 30000) continue;
    const NDArray a = NDArray::ones({rows, depth});
    const NDArray b = NDArray::ones({depth, columns});
    b.set({depth - 1, columns - 1}, std::numeric_limits<float>::infinity());
    if (rows > 1) a.set({1, 0}, std::numeric_limits<float>::quiet_NaN());
    Numbers expected(rows * columns, depth);
    for (int64_t row = 1; row <= rows; ++row) expected[(row * columns) - 1] = kInfinity;
    if (rows > 1) std::fill_n(expected.begin() + columns, columns, std::numeric_limits<Number>::quiet_NaN());
    for (int layout = 0; layout < 4; ++layout) {
      EXPECT_TRUE(holds(matmul(laid_out(a, layout % 2 == 1), laid_out(b, layout >= 2)), expected))
          << describe(a) << " times " << describe(b) << " in layout " << layout;
    }
  }
}

// A running float32 total would be off by five times the tolerance.
TEST(Matmul, ALongSumStaysAccurate) {
  constexpr int64_t kTerms = 100000;
  for (const auto& [rows, columns] : {std::pair<int64_t, int64_t>{1, 1}, {1, 130}, {2, 20}, {7, 20}}) {
    for (const bool is_transposed : {false, true}) {
      const NDArray b = laid_out(NDArray::full({kTerms, columns}, 0.1), is_transposed);
      EXPECT_TRUE(
          holds(matmul(NDArray::ones({rows, kTerms}), b), Numbers(rows * columns, Number{0.1F} * kTerms), 3e-5));
    }
  }
}

Graph times_constant(const NDArray& weights) {
  return Graph::trace({{"x", weights.dtype(), {-1, weights.extent(0)}}}, {"y"},
                      [&](ArraySpan in) { return Arrays{matmul(in[0], weights)}; });
}

// The sizes lie around a tile's rows (6 or 12), a panel's width (2, 16 or 32), the terms of one pass (384 or 192)
// and of one slab (1152), and the rows of a block (264).
TEST(PackedMatmul, TakesAwkwardSizesAndAnyLayout) {
  const ScopedThreadCount threads(3);
  Random random(5);
  const std::vector<Dims> shapes = {{1, 8},    {3, 15},   {7, 16},   {5, 17},    {9, 31},
                                    {2, 33},   {4, 64},   {6, 65},   {20, 127},  {11, 129},
                                    {30, 300}, {384, 32}, {385, 35}, {515, 130}, {1160, 24}};
  for (const Dims& shape : shapes) {
    const NDArray weights = random.array(shape[1] == 65 ? kFloat16 : kFloat32, shape, -9, 9);
    const Graph graph = times_constant(weights);
    for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 25, 49, 265}) {
      const NDArray x = random.array(weights.dtype(), {rows, shape[0]}, -9, 9);
      SCOPED_TRACE(text(describe(x), " times ", describe(weights)));
      ASSERT_EQ(graph.prepare({x}).prepared_weights, 1);
      ASSERT_TRUE(holds(graph.run({x}).front(), product_of(x, weights)));
    }
  }
}

// A running float32 total would be off by five times the tolerance.
TEST(PackedMatmul, ALongSumStaysAccurate) {
  constexpr int64_t kTerms = 100000;
  const Graph graph = times_constant(NDArray::full({1, 65}, 0.1).broadcast_to({kTerms, 65}));
  for (const int64_t rows : {1, 2, 3}) {
    const NDArray x = NDArray::ones({rows, kTerms});
    ASSERT_EQ(graph.prepare({x}).prepared_weights, 1);
    EXPECT_TRUE(holds(graph.run({x}).front(), Numbers(rows * 65, Number{0.1F} * kTerms), 3e-5));
  }
}

TEST(PackedMatmul, ASumOfNoTermsIsZero) {
  const Graph graph = times_constant(NDArray::zeros({0, 70}));
  for (const int64_t rows : {0, 1, 7}) {
    EXPECT_TRUE(holds(graph.run({NDArray::zeros({rows, 0})}).front(), Numbers(rows * 70, 0)));
  }
}

TEST(PackedMatmul, ARowsBitsDependNeitherOnTheOtherRowsNorOnTheThreadCount) {
  Random random(6);
  const Graph graph = times_constant(random.reals(kFloat32, {300, 270}));
  const NDArray x = random.reals(kFloat32, {200, 300});
  x.set({150, 7}, std::numeric_limits<float>::infinity());
  EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return graph.run({x}).front(); }));
  const NDArray whole = graph.run({x}).front();
  for (const Slice rows : {Slice{149, 150}, Slice{151, 153}, Slice{3, 10}}) {
    EXPECT_TRUE(holds(graph.run({x(rows)}).front(), numbers_of(whole(rows))));
  }
}

}  // namespace
}  // namespace ndops::test
