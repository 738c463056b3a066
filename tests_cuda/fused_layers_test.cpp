// The kernels that plans get for products, convolutions and attention, against the same code run op by op on the CPU.

#include <cstdlib>

#include "device_test.h"
#include "ndops/ndops.hpp"

namespace ndops::test {
namespace {

using FusedLayers = DeviceTest;
using Function = std::function<NDArray(ArraySpan)>;

void expect_plan_agrees(const std::string& what, const char* kernel, const Arrays& inputs, const Function& function,
                        Tolerance tolerance) {
  std::vector<ValueInfo> infos;
  NamedArrays named;
  for (const NDArray& input : inputs) {
    infos.push_back({text("x", infos.size()), input.dtype(), input.partial_shape()});
    named[infos.back().name] = input;
  }
  const NDArray wanted = function(inputs);
  const Graph graph = Graph::trace(infos, {"y"}, [&](ArraySpan in) { return Arrays{function(in)}; });
  const DeviceScope scope(kGpu);
  expect_close(what, graph.run(inputs)[0], wanted, tolerance);
  const std::vector<StepTime> steps = graph.profile(named);
  EXPECT_TRUE(std::ranges::any_of(steps, [&](const StepTime& step) { return step.kernel.ends_with(kernel); }))
      << what << " doesn't use " << kernel;
}

const std::vector<std::function<NDArray(const NDArray&)>> kActivations = {
    [](const NDArray& x) { return x; },         [](const NDArray& x) { return relu(x); },
    [](const NDArray& x) { return relu6(x); },  [](const NDArray& x) { return gelu(x); },
    [](const NDArray& x) { return silu(x); },   [](const NDArray& x) { return tanh(x); },
    [](const NDArray& x) { return sigmoid(x); }};

TEST_F(FusedLayers, ProductsTakeABiasAResidualAndAnActivation) {
  for (const DataType dtype : {kFloat32, kBFloat16}) {
    for (const int64_t columns : {24, 7}) {
      const NDArray x = whole(dtype, {3, 11, 20}, -1, 1);
      x.set({1, 2, 3}, kNan);
      const NDArray w = whole(dtype, {20, columns}, -1, 1);
      const NDArray bias = whole(dtype, {columns});
      const NDArray residual = whole(dtype, {3, columns, 11}).permute({0, 2, 1});
      for (std::size_t k = 0; k < kActivations.size(); ++k) {
        const auto layer = [&](ArraySpan in) {
          const NDArray sums = matmul(in[0], w) + bias;
          return kActivations[k](k % 2 == 0 ? sums : sums + in[1]);
        };
        expect_plan_agrees(text(dtype, " to ", columns, ", activation ", k), "fused.product", {x, residual}, layer,
                           {.of_largest = roundings(dtype, 8)});
      }
    }
  }
}

TEST_F(FusedLayers, ConvolutionsAgreeForEveryTileAndWithSplitSums) {
  struct Case {
    Dims x;
    Dims w;
    Conv2dOptions options;
  };
  std::vector<Case> cases = {
      {{2, 3, 13, 11}, {8, 3, 7, 7}, {.stride = {2, 2}, .pad = {3, 3}}},
      {{1, 132, 5, 5}, {12, 132, 3, 3}, {.pad = {1, 1}}},
      {{3, 20, 9, 10}, {68, 20, 2, 3}, {.stride = {1, 2}, .dilation = {3, 1}, .padding = Padding::kSame}},
      {{2, 8, 16, 15}, {252, 8, 3, 3}, {.pad = {1, 1}}},
      {{4, 8, 16, 16}, {60, 8, 3, 3}, {.pad = {1, 1}}},
      {{2, 5, 6, 6}, {7, 5, 1, 1}, {}}};
  if (!is_emulated()) {
    cases.push_back({{16, 36, 57, 55}, {252, 36, 3, 3}, {.pad = {1, 1}}});
    cases.push_back({{32, 64, 57, 55}, {60, 64, 3, 3}, {.pad = {1, 1}}});
    cases.push_back({{1, 516, 7, 7}, {508, 516, 3, 3}, {.pad = {1, 1}}});
  }
  for (Case& each : cases) {
    each.options.weight_format = WeightFormat::kOIHW;
    const NDArray x = whole(kFloat32, each.x);
    x.set({0, 1, 2, 3}, kNan);
    const NDArray w = whole(kFloat32, each.w);
    const NDArray bias = whole(kFloat32, {each.w[0]});
    const NDArray residual = whole(kFloat32, conv2d(x, w, each.options).shape());
    const auto layer = [&](ArraySpan in) { return relu(conv2d(in[0], w, bias, each.options) + in[1]); };
    for (const char* const method : {"tiles", "cudnn"}) {
      setenv("NDOPS_CUDA_CONVOLUTION", method, 1);
      expect_plan_agrees(text(x.shape(), " by ", w.shape(), " with ", method), "fused.convolution", {x, residual},
                         layer, {});
    }
  }
}

TEST_F(FusedLayers, AttentionAgreesOnAwkwardSizesAndMasks) {
  for (const auto& [queries, keys, depth, width] : {std::array{9, 5, 4, 4}, {70, 131, 32, 36}, {16, 65, 72, 100}}) {
    const NDArray q = random.reals(kFloat32, {2, queries, 2, depth}).permute({0, 2, 1, 3});
    const NDArray k = random.reals(kFloat32, {2, 2, depth, keys}).permute({0, 1, 3, 2});
    const NDArray v = random.reals(kFloat32, {2, 2, keys, width});
    const NDArray mask = random.reals(kFloat32, {2, 1, queries, keys});
    mask(0, 0, 1, Slice{0, -1}).assign(-kInfinity);
    mask(0, 0, 2).assign(-kInfinity);
    mask(0, 0, 3).assign(-3e38);
    mask.set({1, 0, 4, 2}, kNan);
    const auto scores = [](ArraySpan in) { return matmul(in[0], in[1].permute({0, 1, 3, 2})) * 0.3; };
    const std::vector<Function> forms = {
        [&](ArraySpan in) { return matmul(softmax(scores(in)), in[2]).permute({0, 2, 1, 3}); },
        [&](ArraySpan in) { return matmul(softmax(scores(in) + in[3]), in[2]); },
        [&](ArraySpan in) { return matmul(softmax(where(in[3] > 0, scores(in), -1e9)), in[2]); }};
    for (std::size_t form = 0; form < forms.size(); ++form) {
      expect_plan_agrees(text(queries, " by ", keys, ", form ", form), "attention", {q, k, v, mask}, forms[form],
                         {.of_largest = roundings(kFloat32, 64)});
    }
  }
}

}  // namespace
}  // namespace ndops::test
