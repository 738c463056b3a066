#include "ndops/ops/layers.h"

#include <cmath>

#include "ndops/ops/registry.h"
#include "ndops/ops/sample.h"
#include "support/support.h"

namespace ndops::test {
namespace {

TEST(Layers, GroupNormStandardisesEachGroup) {
  const NDArray x = NDArray::of<float>({1, 4}, {1, 3, 50, 10});
  const NDArray gain = NDArray::vector<float>({1, 2, 3, 4});
  EXPECT_THAT(group_norm(x, 2, gain, NDArray::ones({4}), 0), is_array_near(kFloat32, {1, 4}, {0, 3, 4, -3}, 1e-6));
  EXPECT_TRUE(throws_error([&] { group_norm(x, 3); }, {"group_norm", "4 channels", "3 groups"}));
}

TEST(Layers, RmsNormKeepsTheMean) {
  EXPECT_THAT(rms_norm(NDArray::vector<float>({1, 7}), NDArray::vector<float>({5, 1}), 0),
              is_array_near(kFloat32, {2}, {1, 1.4}, 1e-6));
}

TEST(Layers, AttentionAveragesTheValuesThatAQuerySees) {
  const NDArray steps = NDArray::of<float>({3, 1}, {2, 4, 9});
  EXPECT_THAT(scaled_dot_product_attention(steps, steps, steps, {.is_causal = true, .scale = 0}),
              is_array_near(kFloat32, {3, 1}, {2, 3, 5}, 1e-6));
  const NDArray mask = NDArray::vector<bool>({false, true, true});
  EXPECT_THAT(scaled_dot_product_attention(NDArray::zeros({3, 1}), steps, steps, {.mask = mask, .is_causal = true}),
              is_array_near(kFloat32, {3, 1}, {0, 4, 6.5}, 1e-6));
}

TEST(Layers, RotaryEmbeddingTurnsByThePosition) {
  const NDArray x = NDArray::of<double>({2, 3}, {1, 0, 7, 1, 0, 8});
  EXPECT_THAT(rotary_embedding(x, {.offset = 2, .rotated = 2}),
              is_array_near(kFloat64, {2, 3}, {std::cos(2), std::sin(2), 7, std::cos(3), std::sin(3), 8}, 1e-14));
}

TEST(Layers, ErrorsNameTheRuleAndTheValues) {
  const auto refuses = [](const char* op, const char* call, std::initializer_list<std::string_view> parts) {
    return throws_error([&] { find_op(op).evaluate(parse_sample(call)); }, parts);
  };
  EXPECT_TRUE(refuses("conv1d", "[1,3,8] [2,4,5]", {"3 channels", "NCW", "expect 4"}));
  EXPECT_TRUE(refuses("deconv2d_tf", "int32[4]=1,1,9,3 [2,2,1,1] [1,1,2,2]", {"[9,3]", "[8,2]", "[2,2]"}));
  EXPECT_TRUE(refuses("scaled_dot_product_attention", "[3,1,2] [2,1,2] [2,1,2]", {"3 query heads", "2 key"}));
  EXPECT_TRUE(refuses("scaled_dot_product_attention", "[1,2] [1,2] [1,2] int32[1]", {"bool or floating", "int32"}));
}

}  // namespace
}  // namespace ndops::test
