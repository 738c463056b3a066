// What the walk through the registry can't see in the ops that rearrange and measure arrays: costs, layouts, refusals.

#include <cmath>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/sample.h"
#include "support/memory_limit.h"
#include "support/support.h"

namespace ndops::test {
namespace {

Arrays run(std::string_view op, std::string_view sample) { return find_op(op).evaluate(parse_sample(sample)); }

TEST(Rearranging, RefusalsNameTheValues) {
  EXPECT_TRUE(throws_error([] { run("pad", "[2,3] int32[2,2]=0,0,3,0 i=1"); }, {"axis 1", "[2,3]", "2 element"}));
  EXPECT_TRUE(throws_error([] { run("pad", "[2,2,2] int32[2,3]=0,0,1,0,0,1 i=0"); }, {"(before, after)", "[2,3]"}));
  EXPECT_TRUE(throws_error([] { run("split_v", "[5] int32[2]=2,2"); }, {"[2,2]", "[5]"}));
  EXPECT_TRUE(throws_error([] { run("split", "[0] i=1099511627776"); }, {"1099511627776"}));
  EXPECT_TRUE(throws_error([] { run("reverse_sequence", "[2,3] int32[2]=1,4 i=1,0"); }, {"from 0 to 3"}));
  EXPECT_TRUE(throws_error([] { run("reverse_sequence", "[2,3] int32[2]=1,-1 i=1,0"); }, {"from 0 to 3"}));
  EXPECT_TRUE(throws_error([] { run("broadcast_dynamic_shape", "int32[1]=2 int32[1]=3"); }, {"equal or 1"}));
  EXPECT_TRUE(throws_error([] { run("shape_of", "[200] i=7"); }, {"[200]", "int8"}));
}

TEST(Rearranging, ADiagonalIsReadWithoutCopyingItsMatrix) {
  const NDArray matrix = NDArray::ones({2000}).broadcast_to({2000, 2000});
  const MemoryLimit limit(std::size_t{1} << 20U);
  EXPECT_THAT(trace(matrix), is_array(kFloat32, {}, {2000}));
}

TEST(Rearranging, PartsAreViewsButAReversedArrayIsACopy) {
  const NDArray x = NDArray::ones({4, 2});
  EXPECT_TRUE(split(x, 2)[1].shares_buffer_with(x));
  EXPECT_TRUE(unstack(x, 1)[0].shares_buffer_with(x));
  EXPECT_FALSE(reverse(x, {0}).shares_buffer_with(x));
  EXPECT_TRUE(reverse(x, {0}).is_contiguous());
}

TEST(Rearranging, CreateLaysItsResultOutInTheOrderAskedFor) {
  EXPECT_TRUE(run("create", "int32[2]=2,3 i=102,5")[0].is_contiguous(Order::kF));
  EXPECT_TRUE(run("create", "int32[2]=2,3 i=99,5")[0].is_contiguous(Order::kC));
}

TEST(Distances, AllPairsAndTheirGradientsNeverStoreEveryDifference) {
  constexpr int64_t kRows = 131;
  constexpr int64_t kColumns = 150;
  constexpr int64_t kLength = 203;
  const OpArgsHolder call = parse_sample("[131,203] [150,203] [131,150] i=1 b=0,1", kFloat64);
  const std::vector<double> x = call.getInArrs()[0].to_vector<double>();
  const std::vector<double> y = call.getInArrs()[1].to_vector<double>();
  const std::vector<double> incoming = call.getInArrs()[2].to_vector<double>();
  std::vector<double> distances(kRows * kColumns);
  std::vector<double> of_x(x.size());
  std::vector<double> of_y(y.size());
  for (int64_t pair = 0; pair < kRows * kColumns; ++pair) {
    const int64_t left = pair / kColumns * kLength;
    const int64_t right = pair % kColumns * kLength;
    for (int64_t k = 0; k < kLength; ++k) distances[pair] = std::hypot(distances[pair], x[left + k] - y[right + k]);
    for (int64_t k = 0; k < kLength; ++k) {
      const double slope = incoming[pair] * (x[left + k] - y[right + k]) / distances[pair];
      of_x[left + k] += slope;
      of_y[right + k] -= slope;
    }
  }

  const MemoryLimit limit(kRows * kColumns * kLength * sizeof(double) / 8);
  OpArgsHolder forward = call;
  forward.getInArrs().pop_back();
  EXPECT_THAT(find_op("euclidean").evaluate(forward)[0], is_array_near(kFloat64, {kRows, kColumns}, distances, 1e-12));
  const Arrays gradients = find_op("euclidean_bp").evaluate(call);
  EXPECT_THAT(gradients[0], is_array_near(kFloat64, {kRows, kLength}, of_x, 1e-12));
  EXPECT_THAT(gradients[1], is_array_near(kFloat64, {kColumns, kLength}, of_y, 1e-12));
}

TEST(Distances, ClosePointsFarFromTheOriginKeepTheirDistance) {
  const NDArray points = array_of(kFloat32, {3, 2}, {10000, 10000, 10000.75, 10001, 10000, 10000});
  EXPECT_THAT(call_op("euclidean", {points, points}, {{"axes", 1}, {"all_pairs", true}})[0],
              is_array(kFloat32, {3, 3}, {0, 1.25, 0, 1.25, 0, 1.25, 0, 1.25, 0}));
}

}  // namespace
}  // namespace ndops::test
