#include <limits>

#include "cpu/arrays.h"
#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

using Function = std::function<NDArray(ArraySpan)>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// Expects `kernel` to run, to agree with the function in float64, and to give the same bits on any thread count.
void expect_fused(const std::string& kernel, const Arrays& inputs, const Function& function) {
  std::vector<ValueInfo> infos;
  NamedArrays named;
  Arrays wide;
  std::string described;
  for (const NDArray& x : inputs) {
    infos.push_back({text("x", infos.size()), x.dtype(), x.partial_shape()});
    named.emplace(infos.back().name, x);
    wide.push_back(x.as_type(kFloat64));
    described += describe(x) + " ";
  }
  SCOPED_TRACE(described);
  const Graph graph = Graph::trace(infos, {"y"}, [&](ArraySpan in) { return Arrays{function(in)}; });
  EXPECT_THAT(graph.profile(named), testing::Contains(testing::Field(&StepTime::kernel, kernel)));
  EXPECT_THAT(graph.run(inputs).front(), near_array(function(wide).as_type(kFloat32), 3e-5));
  EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return graph.run(inputs).front(); }));
}

TEST(FusedProduct, AppliesItsEpilogueOnceWhateverTheMethod) {
  const std::vector<std::function<NDArray(const NDArray&)>> activations = {
      [](const NDArray& y) { return relu6(y); }, [](const NDArray& y) { return gelu(y); },
      [](const NDArray& y) { return y * relu6(y + 3) / 6; }};
  const std::vector<Dims> shapes = {{1, 800, 203},  {2, 400, 1100}, {5, 70, 24},     {203, 300, 1}, {90, 70, 3},
                                    {31, 790, 150}, {7, 1200, 41},  {270, 1160, 35}, {600, 20, 40}};
  Random random(1);
  std::size_t turn = 0;
  for (const Dims& shape : shapes) {
    const NDArray x = random.reals(kFloat32, {shape[0], shape[1]});
    if (shape[0] > 1) x.set({1, 5}, kNaN);
    const NDArray bias = random.array(kFloat32, {shape[2]}, -2, 2);
    const NDArray residual = random.array(kFloat32, {shape[0], shape[2]}, -2, 2);
    for (const NDArray& w :
         {random.reals(kFloat32, {shape[1], shape[2]}), random.reals(kFloat32, {shape[2], shape[1]}).transpose()}) {
      const auto& activation = activations[turn++ % activations.size()];
      const auto layer = [&](ArraySpan in) {
        return activation(matmul(in[0], in.size() > 3 ? in[3] : w) + in[1] + in[2]);
      };
      expect_fused("fused.product", {x, bias, residual}, layer);
      expect_fused("fused.product", {x, bias, residual, w}, layer);
    }
  }
}

TEST(FusedProduct, GivesEachMatrixOfABatchItsOwnResidual) {
  Random random(2);
  expect_fused("fused.product",
               {random.reals(kFloat32, {2, 3, 7, 9}), random.reals(kFloat32, {3, 9, 35}), random.reals(kFloat32, {35}),
                random.array(kFloat32, {2, 3, 7, 35}, -2, 2)},
               [](ArraySpan in) { return relu(matmul(in[0], in[1]) + in[2] + in[3]); });
}

NDArray scores_of(ArraySpan in) { return matmul(in[0], in[1], {.transpose_y = true}) * 0.3; }
NDArray attention(ArraySpan in) {
  return matmul(softmax(in.size() > 3 ? scores_of(in) + in[3] : scores_of(in)), in[2]);
}

// The sizes lie around a vector, a block of queries (72, or 216 with many heads) and a block of keys.
TEST(FusedAttention, TakesAwkwardSizesAndAnyLayout) {
  const std::vector<Dims> shapes = {{3, 1, 2, 2, 2},     {4, 1, 77, 64, 64},   {2, 1, 4200, 17, 9},
                                    {3, 2, 33, 40, 150}, {12, 16, 16, 32, 32}, {1, 73, 9, 5, 17},
                                    {8, 217, 31, 8, 3},  {1, 70, 1500, 12, 20}};
  Random random(3);
  for (const Dims& shape : shapes) {
    const auto [heads, queries, keys, features, width] = std::array{shape[0], shape[1], shape[2], shape[3], shape[4]};
    Arrays inputs = {random.reals(kFloat32, {heads, queries, features}, -3, 3),
                     random.reals(kFloat32, {heads, keys, features}), random.reals(kFloat32, {heads, keys, width})};
    expect_fused("fused.attention", inputs, attention);
    inputs.push_back(random.reals(kFloat32, {keys, queries}, -5, 5));
    expect_fused("fused.attention", inputs,
                 [](ArraySpan in) { return attention(Arrays{in[0], in[1], in[2], in[3].transpose()}); });
    inputs = {random.array(kFloat32, {queries, heads, features}, -1, 1),
              random.array(kFloat32, {heads, features, keys}, -1, 1),
              random.array(kFloat32, {heads, width, keys}, -1, 1), random.array(kFloat32, {keys}, -9, 0)};
    expect_fused("fused.attention", inputs, [](ArraySpan in) {
      return attention(Arrays{in[0].permute({1, 0, 2}), in[1].permute({0, 2, 1}), in[2].permute({0, 2, 1}), in[3]})
          .permute({2, 0, 1});
    });
  }
}

TEST(FusedAttention, TreatsInfinitiesAndNaNAsSoftmaxDoesAcrossBlocksOfKeys) {
  constexpr int64_t kKeys = 4200;
  Random random(4);
  const NDArray mask = NDArray::zeros({8, kKeys});
  const auto hide = [&](int64_t row, int64_t begin, int64_t end, double value) {
    store(mask(Slice{row, row + 1}, Slice{begin, end}), Numbers(end - begin, value));
  };
  hide(0, 0, kKeys, -kInfinity);
  hide(1, 0, kKeys - 1, -kInfinity);
  hide(2, 1, kKeys, -kInfinity);
  hide(3, 0, kKeys, std::numeric_limits<float>::lowest());
  hide(4, 3000, 3001, kInfinity);
  hide(5, 7, 8, kNaN);
  hide(6, 0, 3000, -200);
  const Arrays inputs = {random.reals(kFloat32, {8, 6}), random.reals(kFloat32, {kKeys, 6}),
                         random.reals(kFloat32, {kKeys, 5}), mask};
  expect_fused("fused.attention", inputs, attention);
  expect_fused("fused.select_attention", inputs,
               [](ArraySpan in) { return matmul(softmax(where(in[3] == 0, scores_of(in), -kInfinity)), in[2]); });
}

}  // namespace
}  // namespace ndops::test
