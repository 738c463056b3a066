#include <cmath>
#include <numbers>

#include "ndops/ndops.hpp"
#include "ndops/ops/kernel.h"
#include "support/support.h"

namespace ndops::test {
namespace {

using Names = std::vector<std::string>;
using Function = std::function<NDArray(ArraySpan)>;
using Unary = std::function<NDArray(const NDArray&)>;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLowest = std::numeric_limits<float>::lowest();
constexpr const char* kProduct = "fused.product";
constexpr const char* kConvolution = "fused.convolution";
constexpr const char* kAttention = "fused.attention";

NDArray random(IntSpan shape) { return randomuniform(shape, -1, 1); }

NDArray with_element(const NDArray& x, IntSpan index, double value) {
  NDArray copy = x.dup();
  copy.set(index, value);
  return copy;
}

/// Elementwise ops stay apart, so that they can be counted.
Graph graph_of(ArraySpan inputs, const Function& function, const NamedArrays& weights = {}) {
  std::vector<ValueInfo> infos;
  for (const NDArray& x : inputs) infos.push_back({text("x", infos.size()), x.dtype(), x.partial_shape()});
  return Graph::trace(
             infos, {"y"}, [&](ArraySpan in) { return Arrays{function(in)}; }, weights)
      .with_options({.fuse_elementwise = false});
}

/// The kernels of a run, whose results must be those of the graph as it was written.
Names kernels_of(const Graph& graph, ArraySpan inputs) {
  const Arrays expected = graph.with_options({.fuse_elementwise = false, .fuse_layers = false}).run(inputs);
  for (const Graph& form : {graph, graph.with_options({})}) {
    const Arrays results = form.run(inputs);
    for (std::size_t k = 0; k < results.size(); ++k) EXPECT_THAT(results[k], near_array(expected[k], 2e-5));
  }
  NamedArrays named;
  for (std::size_t k = 0; k < inputs.size(); ++k) named.emplace(graph.inputs()[k].name, inputs[k]);
  Names names;
  for (const StepTime& step : graph.profile(named)) names.push_back(step.kernel);
  return names;
}

Names kernels_of(ArraySpan inputs, const Function& function) { return kernels_of(graph_of(inputs, function), inputs); }

Names kernels_of(const NDArray& x, const Unary& function) {
  return kernels_of(ArraySpan(&x, 1), [&](ArraySpan in) { return function(in[0]); });
}

class LayerFusion : public testing::Test {
 protected:
  LayerFusion() { set_seed(1); }
};

// ---- Activations

NDArray erf_gate(const NDArray& x, double divisor = std::numbers::sqrt2) { return erf(x / divisor) + 1; }
NDArray tanh_gate(const NDArray& x, double cubic = 0.044715) {
  return 1 + tanh(0.7978845608028654 * (x + (cubic * pow(x, 3))));
}

TEST_F(LayerFusion, KnowsGatedActivationsInAnyOrderOfTheirFactors) {
  const std::vector<std::pair<const char*, Unary>> forms = {
      {"gelu_erf", [](const NDArray& x) { return x * erf_gate(x) * 0.5; }},
      {"gelu_erf", [](const NDArray& x) { return 0.5 * x * erf_gate(x); }},
      {"gelu_erf", [](const NDArray& x) { return ((erf(x * 0.70710678) / 2) + 0.5) * x; }},
      {"gelu_tanh", [](const NDArray& x) { return x * 0.5 * tanh_gate(x); }},
      {"gelu_tanh", [](const NDArray& x) { return 0.5 * x * (1 + tanh(x * 0.7978845608 * (1 + (0.044715 * x * x)))); }},
      {"silu", [](const NDArray& x) { return sigmoid(x) * x; }}};
  const NDArray x = with_element(random({3, 37}) * 6, {1, 1}, NAN);
  for (const auto& [name, form] : forms) EXPECT_THAT(kernels_of(x, form), ElementsAre(name));
  EXPECT_THAT(kernels_of(x, [&](const NDArray& in) { return forms[0].second(in * 3); }),
              ElementsAre("multiply", "gelu_erf"));
}

TEST_F(LayerFusion, LeavesWhatOnlyResemblesAnActivation) {
  const std::vector<Unary> forms = {[](const NDArray& x) { return x * erf_gate(x, 1.4142) * 0.5; },
                                    [](const NDArray& x) { return x * erf_gate(x) * 0.501; },
                                    [](const NDArray& x) { return x * erf_gate(x.transpose()) * 0.5; },
                                    [](const NDArray& x) { return x * (erf_gate(x) + 1) * 0.5; },
                                    [](const NDArray& x) { return (x * erf_gate(x) * 0.5) + erf_gate(x); },
                                    [](const NDArray& x) { return x * 0.5 * tanh_gate(x, 0.0447); },
                                    [](const NDArray& x) { return x * sigmoid(1.702 * x); },
                                    [](const NDArray& x) { return (x + 1) * sigmoid(x); }};
  for (const Unary& form : forms) {
    EXPECT_THAT(kernels_of(random({5, 5}), form), Contains(testing::AnyOf("erf", "tanh", "sigmoid")));
  }
  const auto with_rounded_constant = [](const NDArray& x) {
    return x * erf_gate(x, std::numbers::sqrt2_v<float>) * 0.5;
  };
  EXPECT_THAT(kernels_of(random({5}).as_type(kFloat64), with_rounded_constant), Contains("erf"));
}

// ---- Epilogues

std::vector<Unary> activations() {
  return {[](const NDArray& y) { return y; },
          [](const NDArray& y) { return relu(y); },
          [](const NDArray& y) { return relu6(y); },
          [](const NDArray& y) { return clipbyvalue(y, -0.5, 0.25); },
          [](const NDArray& y) { return minimum(0.5, y); },
          [](const NDArray& y) { return gelu(y); },
          [](const NDArray& y) { return y * 0.5 * tanh_gate(y); },
          [](const NDArray& y) { return y * sigmoid(y); },
          [](const NDArray& y) { return sigmoid(y); },
          [](const NDArray& y) { return tanh(y); },
          [](const NDArray& y) { return y * relu6(y + 3) / 6; },
          [](const NDArray& y) { return y * minimum(maximum((y * (1.0 / 6)) + 0.5, 0), 1); }};
}

TEST_F(LayerFusion, AProductTakesABiasAResidualAndAnActivation) {
  const NDArray w = random({19, 37});
  const NDArray bias = random({74})(Slice{.step = 2});
  const Arrays inputs = {with_element(random({2, 7, 19}) * 3, {1, 2, 3}, NAN), random({2, 7, 37})};
  for (const Unary& activation : activations()) {
    const auto layer = [&](ArraySpan in) { return activation(in[1] + (bias + matmul(in[0], w))); };
    EXPECT_THAT(kernels_of(inputs, layer), ElementsAre(kProduct));
  }
}

TEST_F(LayerFusion, AConvolutionTakesThemThroughItsPermutes) {
  const NDArray w = random({3, 3, 5, 5});
  const NDArray bias = random({5, 1, 1});
  const NDArray x = with_element(random({2, 5, 5, 5}), {1, 2, 0, 0}, NAN);
  for (const Unary& activation : activations()) {
    const auto layer = [&](const NDArray& in) {
      return activation(conv2d(in, w, {.pad = {1, 1}, .data_format = DataFormat::kNCHW}) + in + bias)
          .permute({0, 2, 3, 1});
    };
    EXPECT_THAT(kernels_of(x, layer), ElementsAre(kConvolution));
  }
}

TEST_F(LayerFusion, OnlyAVectorAlongTheChannelsIsABias) {
  const NDArray w = random({6, 6});
  const NDArray v = random({6});
  const NDArray x = random({6, 6});
  const auto after_product = [&](const Unary& rest) {
    return kernels_of(x, [&](const NDArray& in) { return rest(matmul(in, w)); });
  };
  EXPECT_THAT(after_product([&](const NDArray& y) { return y + 2; }), ElementsAre(kProduct));
  EXPECT_THAT(after_product([&](const NDArray& y) { return y.transpose() + v.reshape({6, 1}); }),
              ElementsAre(kProduct));
  EXPECT_THAT(after_product([&](const NDArray& y) { return y.transpose() + v; }), Contains("add"));
  EXPECT_THAT(after_product([&](const NDArray& y) { return y + v.reshape({6, 1}); }), Contains("add"));
  EXPECT_THAT(after_product([&](const NDArray& y) { return y.reshape({6, 3, 2}) + v.reshape({6, 1, 1}); }),
              Contains("add"));
  EXPECT_THAT(after_product([&](const NDArray& y) { return y + v.broadcast_to({2, 6, 6}); }), Contains("add"));
  EXPECT_THAT(after_product([&](const NDArray& y) { return y + v.as_type(kFloat64); }), Contains("add"));
}

TEST_F(LayerFusion, AnEpilogueKeepsItsOrderAndComputesNoProductTwice) {
  const NDArray w = random({6, 6});
  const NDArray v = random({6});
  const std::vector<std::pair<Unary, Names>> cases = {
      {[&](const NDArray& y) { return relu(y) + v; }, {kProduct, "add"}},
      {[&](const NDArray& y) { return relu(y) * v; }, {kProduct, "multiply"}},
      {[&](const NDArray& y) { return tanh(relu(y)); }, {kProduct, "tanh"}},
      {[&](const NDArray& y) { return minimum(relu(y), -1); }, {kProduct, "minimum"}},
      {[&](const NDArray& y) { return maximum(y, NAN); }, {"matrix_product", "maximum"}},
      {[&](const NDArray& y) { return v - y; }, {"matrix_product", "subtract"}},
      {[&](const NDArray& y) { return y / 0; }, {"matrix_product", "divide"}},
      {[&](const NDArray& y) { return y + y; }, {"matrix_product", "add"}},
      {[&](const NDArray& y) { return y + y.transpose(); }, {"matrix_product", "add"}},
      {[&](const NDArray& y) { return y + relu(y); }, {"matrix_product", "maximum", "add"}}};
  for (const auto& [rest, expected] : cases) {
    EXPECT_EQ(kernels_of(random({6, 6}), [&](const NDArray& x) { return rest(matmul(x, w)); }), expected);
  }
}

TEST_F(LayerFusion, BatchNormFoldsIntoWeightsAndFollowsWritesToThem) {
  const NDArray w = random({3, 3, 4, 7});
  const NDArray bias = random({7});
  const NDArray mean = random({7});
  const NDArray variance = random({7}) + 1.5;
  const NDArray gain = random({7});
  const Arrays inputs = {random({2, 4, 9, 9})};
  const Graph graph = graph_of(
      inputs, [&](ArraySpan in) { return relu(batchnorm(conv2d(in[0], w, bias, {}), mean, variance, gain, bias, 1)); });
  EXPECT_THAT(kernels_of(graph, inputs), ElementsAre(kConvolution));
  variance += 2;
  EXPECT_THAT(kernels_of(graph, inputs), ElementsAre(kConvolution));
  const auto along_rows = [&](ArraySpan in) { return batchnorm(conv2d(in[0], w), mean, variance, gain, bias, 2); };
  EXPECT_GT(kernels_of(inputs, along_rows).size(), 1);
}

TEST_F(LayerFusion, BatchNormFoldsOnADeviceThatHasAKernelForIt) {
  static bool is_offered = false;
  register_kernel("batchnorm", DeviceKind::kCpu,
                  {.run = [](const KernelCall& /*call*/) { ADD_FAILURE() << "it wasn't folded"; },
                   .accepts = [](ArraySpan /*inputs*/, const Args& /*args*/) { return is_offered; }});
  const NDArray w = random({5, 7});
  const Arrays p = {random({7}), random({7}) + 1.5, random({7}), random({7})};
  const Arrays inputs = {random({3, 5})};
  for (const Function& layer : std::vector<Function>{
           [&](ArraySpan in) { return batchnorm(xw_plus_b(in[0], w, p[3]), p[0], p[1], p[2], p[3]); },
           [&](ArraySpan in) { return relu(batchnorm(matmul(in[0], w).transpose(), p[0], p[1], {}, {}, 0)); }}) {
    const Graph graph = graph_of(inputs, layer);
    is_offered = true;
    EXPECT_EQ(graph.plan(inputs).kernel_calls, 1);
    is_offered = false;
    EXPECT_THAT(graph.run(inputs)[0], near_array(layer(inputs), 1e-5));
  }
}

TEST_F(LayerFusion, AConvolutionOfIntegersStaysExact) {
  const NDArray w = randomuniform({3, 3, 64, 64}, -20, 20, kInt32).as_type(kFloat32);
  const Arrays inputs = {randomuniform({1, 64, 30, 30}, 0, 256, kInt32).as_type(kUInt8)};
  for (const Function& sums :
       std::vector<Function>{[&](ArraySpan in) { return conv2d(in[0], w); },
                             [&](ArraySpan in) { return conv2d(in[0] - NDArray::scalar(3.0F), w); }}) {
    EXPECT_THAT(graph_of(inputs, sums).run(inputs)[0], equals_array(sums(inputs)));
  }
}

TEST_F(LayerFusion, WorkOnWeightsStaysOutOfARun) {
  const NDArray w = random({20, 20});
  const NDArray x = random({20, 20});
  EXPECT_THAT(kernels_of(x, [&](const NDArray& in) { return matmul(w, w) + in; }), ElementsAre("add"));
  EXPECT_THAT(kernels_of(x, [&](const NDArray& in) { return matmul(in, w) * in[0]; }), Contains("multiply"));
  const auto unrolled = [&](ArraySpan in) { return matmul(matmul(in[0], w) * 2, w) * 3; };
  EXPECT_EQ(graph_of({x}, unrolled).plan({x}).weight_calls, 0);
}

TEST_F(LayerFusion, AResidualThatIsNeededAgainIsNotWrittenOver) {
  const NDArray w = random({700, 700}) / 16;
  const auto blocks = [&](const NDArray& x) {
    const NDArray a = exp(x);
    const NDArray b = matmul(a, w) + a;
    const NDArray c = matmul(x, w) + b;
    return (matmul(c, w.transpose()) + exp(-x)) * b;
  };
  EXPECT_THAT(kernels_of(random({13, 700}), blocks), Contains(kProduct).Times(3));
}

TEST_F(LayerFusion, GradientsKeepTheEpiloguesWhoseResultsTheyRead) {
  const NamedArrays weights = {{"w", random({9, 11})}, {"b", random({11})}, {"v", random({11, 3})}};
  const Arrays inputs = {random({5, 9})};
  const auto network = [&](ArraySpan in) {
    return tanh(matmul(relu(xw_plus_b(in[0], weights.at("w"), weights.at("b"))), weights.at("v")));
  };
  const Names kernels = kernels_of(graph_of(inputs, network, weights).gradients("y"), inputs);
  EXPECT_THAT(kernels, testing::AllOf(Contains(kProduct).Times(2), Not(Contains("maximum")), Not(Contains("tanh"))));
}

// ---- Layer norm

struct Norm {
  int64_t mean_axis = -1;
  int64_t variance_axis = -1;
  double epsilon = 1e-5;

  NDArray operator()(const NDArray& x) const {
    const NDArray centred = x - reduce_mean(x, {mean_axis}, true);
    return centred / sqrt(reduce_mean(square(centred), {variance_axis}, true) + epsilon);
  }
};

TEST_F(LayerFusion, KnowsLayerNormWithAndWithoutItsParameters) {
  const NDArray gain = random({37});
  const NDArray bias = random({1, 37});
  const std::vector<Unary> forms = {Norm(), [&](const NDArray& x) { return (Norm()(x) * gain) + bias; },
                                    [&](const NDArray& x) { return bias + Norm{.mean_axis = 2}(x); },
                                    [&](const NDArray& x) {
                                      const NDArray centred = x - reduce_mean(x, {-1}, true);
                                      return gain * (rsqrt(reduce_mean(pow(centred, 2), {-1}, true) + 0.1) * centred);
                                    }};
  const NDArray x = with_element(random({2, 3, 37}), {1, 1, 5}, kInfinity);
  for (const Unary& form : forms) EXPECT_THAT(kernels_of(x, form), ElementsAre("layer_norm"));
}

TEST_F(LayerFusion, LeavesWhatOnlyResemblesLayerNorm) {
  const NDArray x = concat({random({19, 20}), NDArray::ones({1, 20})});
  for (const Norm& norm : {Norm{.mean_axis = 0}, Norm{.variance_axis = 0}, Norm{.epsilon = 0}}) {
    EXPECT_THAT(kernels_of(x, norm), Not(Contains("layer_norm")));
  }
  const NDArray v = random({20});
  EXPECT_THAT(kernels_of(x, [&](const NDArray& in) { return Norm()(in) * v.reshape({20, 1}); }), Contains("multiply"));
  EXPECT_THAT(kernels_of(x, [&](const NDArray& in) { return (Norm()(in) + v) * v; }), Contains("multiply"));
  EXPECT_THAT(kernels_of(x, [&](const NDArray& in) { return Norm()(in) * v * v; }), Contains("multiply"));
}

// ---- Attention

NDArray heads(const NDArray& x) { return x.reshape({x.extent(0), x.extent(1), 3, -1}).permute({0, 2, 1, 3}); }
NDArray joined(const NDArray& x) { return x.permute({0, 2, 1, 3}).reshape({x.extent(0), x.extent(2), -1}); }
NDArray scores_of(ArraySpan in) { return matmul(heads(in[0]), heads(in[1]), {.transpose_y = true}); }
NDArray attended(const NDArray& weights, ArraySpan in) { return joined(matmul(weights, heads(in[2]))); }

/// Queries, keys, values, and a mask that hides all of the second sample.
Arrays attention_inputs(double hidden) {
  const NDArray is_seen = concat({random({1, 1, 7, 19}) > -0.5, NDArray::zeros({1, 1, 7, 19}, kBool)});
  return {random({2, 7, 15}), random({2, 19, 15}), random({2, 19, 33}), where(is_seen, random({19}), hidden)};
}

TEST_F(LayerFusion, KnowsAttentionWhereverItsScaleIsAndJoinsItsHeadsWithoutACopy) {
  const std::vector<Function> forms = {
      [](ArraySpan in) { return attended(softmax(scores_of(in)), in); },
      [](ArraySpan in) { return attended(softmax((scores_of(in) / 2.5) + in[3]), in); },
      [](ArraySpan in) { return attended(softmax(in[3] + scores_of({in[0] * 0.3, in[1] * 2})), in); },
      [](ArraySpan in) {
        return attended(softmax((scores_of(in) + in[3]).reshape({6, 7, 19})).reshape({2, 3, 7, 19}), in);
      },
      [](ArraySpan in) {
        const NDArray powers = exp(scores_of(in) - reduce_max(scores_of(in), {3}, true));
        return attended(powers / reduce_sum(powers, {-1}, true), in);
      }};
  for (const double hidden : {kLowest, -kInfinity}) {
    for (const Function& form : forms) EXPECT_THAT(kernels_of(attention_inputs(hidden), form), ElementsAre(kAttention));
  }
}

TEST_F(LayerFusion, AGuardAfterSoftmaxHidesNoNanOfTheValues) {
  Arrays inputs = attention_inputs(-kInfinity);
  inputs[0].set({0, 3, 1}, NAN);
  inputs[2].set({0, 4, 12}, NAN);
  inputs[2].set({1, 4, 30}, kInfinity);
  const Names kernels = kernels_of(inputs, [](ArraySpan in) {
    const NDArray weights = softmax(scores_of(in) + in[3]);
    return attended(where(is_nan(weights), 0, weights), in);
  });
  EXPECT_THAT(kernels, testing::AllOf(Contains(kAttention), Not(Contains("dup"))));
}

TEST_F(LayerFusion, ASelectedMaskHidesEvenANanKey) {
  Arrays inputs = attention_inputs(-9);
  inputs[1].set({0, 4, 1}, NAN);
  for (const double fill : {-100.0, kLowest, -kInfinity}) {
    const auto keeping = [&](ArraySpan in) {
      return attended(softmax(where(in[3] > -9, scores_of(in) / 2, fill)), in);
    };
    const auto dropping = [&](ArraySpan in) { return attended(softmax(where(in[3] == -9, fill, scores_of(in))), in); };
    EXPECT_THAT(kernels_of(inputs, keeping), Contains("fused.select_attention"));
    EXPECT_THAT(kernels_of(inputs, dropping), Contains("fused.select_attention"));
  }
}

TEST_F(LayerFusion, LeavesWhatOnlyResemblesAttention) {
  const std::vector<Function> forms = {
      [](ArraySpan in) { return attended(softmax(scores_of(in), 2), in); },
      [](ArraySpan in) { return attended(softmax((scores_of(in) + in[3]) * 2), in); },
      [](ArraySpan in) { return attended(softmax(scores_of(in).reshape({2, 3, 19, 7})).reshape({2, 3, 7, 19}), in); },
      [](ArraySpan in) { return attended(softmax(where(in[3] > -9, scores_of(in), 0)), in); },
      [](ArraySpan in) { return attended(softmax(scores_of(in)), in) + reduce_max(softmax(scores_of(in))); },
      [](ArraySpan in) { return attended(where(is_nan(softmax(scores_of(in))), 1, softmax(scores_of(in))), in); }};
  for (const Function& form : forms) {
    EXPECT_THAT(kernels_of(attention_inputs(-9), form), Not(Contains(testing::HasSubstr("attention"))));
  }
}

TEST_F(LayerFusion, ProjectionsOfOneInputBecomeOneProduct) {
  const Arrays w = {random({10, 15}), random({15, 10}).transpose(), random({10, 33})};
  const NDArray bias = random({15});
  const Arrays inputs = {random({2, 7, 10}), random({2, 19, 10})};
  const auto attending_to = [&](int source, const Unary& last) {
    return kernels_of(inputs, [&](ArraySpan in) {
      const Arrays parts = {xw_plus_b(in[0], w[0], bias), matmul(in[source], w[1]), last(matmul(in[source], w[2]) + 1)};
      return attended(softmax(scores_of(parts) / 3), parts);
    });
  };
  EXPECT_THAT(attending_to(0, activations()[0]), ElementsAre(kProduct, kAttention));
  EXPECT_THAT(attending_to(1, activations()[0]), ElementsAre(kProduct, kProduct, kAttention));
  EXPECT_THAT(attending_to(0, activations()[1]), ElementsAre(kProduct, kProduct, kAttention));
}

TEST_F(LayerFusion, TheAttentionOpsUseTheFusedKernel) {
  const NDArray mask = attention_inputs(-kInfinity)[3];
  for (const int64_t key_heads : {6, 2, 1}) {
    const Arrays inputs = {random({2, 6, 7, 5}), random({2, key_heads, 19, 5}), random({2, key_heads, 19, 11}), mask};
    const auto masked = [](ArraySpan in) { return scaled_dot_product_attention(in[0], in[1], in[2], {in[3], true}); };
    EXPECT_THAT(kernels_of(inputs, masked), Contains(kAttention));
  }
  const Arrays inputs = {random({2, 3, 5, 7}), random({2, 3, 5, 19}), random({2, 3, 11, 19}), random({2, 19}) > 0};
  EXPECT_THAT(kernels_of(inputs, [](ArraySpan in) { return call_op("dot_product_attention", in)[0]; }),
              Contains(kAttention));
}

}  // namespace
}  // namespace ndops::test
