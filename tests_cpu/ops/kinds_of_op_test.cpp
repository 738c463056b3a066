// Ops whose result count or shapes depend on the call.

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

TEST(ManyOutputs, TheBackpropOpFindsWhereTheGradientsBegin) {
  const NDArray x = NDArray::vector<float>({1, 2});
  NDOPS_OP(test_multiples).input("x").int_arg("count").many_outputs().composite([](const NDArray& a, int count) {
    Arrays results;
    for (int k = 1; k <= count; ++k) results.push_back(a * k);
    return results;
  });
  const DeclarableOp& bp = find_op("test_multiples_bp");
  const auto want = is_array(kFloat32, {2}, {6, 12});
  EXPECT_THAT(bp.evaluate({{x, x, x, x}, {}, {3}})[0], want);
  EXPECT_THAT(bp.evaluate(OpArgsHolder({x}, {}, {3}).createArgsHolderForBP({x, x, x}))[0], want);
  EXPECT_THAT(call_op("test_multiples_bp", {x, x, x, x}, {{"count", 3}})[0], want);
  EXPECT_TRUE(throws_error([&] { bp.evaluate({{x, x, x}, {}, {3}}); }, {"a gradient for each result"}));

  NDOPS_OP(test_squares).inputs("x").many_outputs().composite([](ArraySpan arrays) {
    Arrays results;
    for (const NDArray& array : arrays) results.push_back(array * array);
    return results;
  });
  const Arrays gradients = find_op("test_squares_bp").evaluate({{x, x + 1, x, x}});
  ASSERT_EQ(gradients.size(), 2);
  EXPECT_THAT(gradients[1], is_array(kFloat32, {2}, {4, 12}));
}

TEST(ReadsValues, ShapesAndGradientsFollowTheData) {
  NDOPS_OP(test_head).input("x").input("count").reads_values().composite(
      [](const NDArray& x, const NDArray& count) { return x(Slice{0, count.item<int64_t>()}); });
  const NDArray x = NDArray::vector<float>({1, 2, 3});
  const NDArray two = NDArray::scalar(2);
  const NDArray head = test_head_op({x, two});
  EXPECT_THAT(head, is_array(kFloat32, {2}, {1, 2}));
  EXPECT_FALSE(head.shares_buffer_with(x));
  EXPECT_EQ(test_head_op({x, NDArray::scalar(1)}).size(), 1);
  EXPECT_EQ(test_head_op->calculateOutputShape({{placeholder(kFloat32, {9}), two}})[0], head.spec());
  EXPECT_TRUE(throws_error([&] { test_head_op->calculateOutputShape({{x, placeholder(kInt32, {})}}); }, {"elements"}));
  EXPECT_THAT(call_op("test_head_bp", {x, two, head})[0], is_array(kFloat32, {3}, {1, 2, 0}));
  const auto cubes = [&](const NDArray& v) { return pow(test_head_op({v, two}), 3); };
  EXPECT_THAT(grad(grad(cubes))(x), is_array(kFloat32, {3}, {6, 12, 0}));
}

}  // namespace
}  // namespace ndops::test
