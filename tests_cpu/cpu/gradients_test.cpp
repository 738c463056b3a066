// The fused float32 gradients, against the composites in float64.

#include <cmath>

#include "cpu/arrays.h"
#include "ndops/ops/autodiff.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/layers.h"
#include "ndops/ops/math.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/registry.h"
#include "ndops/train/layers.h"
#include "support/support.h"

namespace ndops::test {
namespace {

using Function = std::function<Arrays(ArraySpan)>;

/// The function's results in that type, then the gradients of the watched inputs, for strided incoming ones.
Arrays results_and_gradients(const Function& function, Arrays inputs, IntSpan watched, DataType dtype) {
  for (NDArray& input : inputs) {
    if (input.defined() && is_floating(input.dtype())) input = input.as_type(dtype);
  }
  GradientTape tape;
  Arrays sources;
  for (const int64_t k : watched) sources.push_back(inputs[k] = tape.watch(inputs[k]));
  Arrays all = function(inputs);
  Random random(7);
  Arrays incoming;
  for (const NDArray& result : all) incoming.push_back(random.array(dtype, result.shape(), -2, 2));
  all.append(tape.gradients(all, sources, incoming));
  return all;
}

void expect_near(const Arrays& got, const Arrays& expected, double tolerance) {
  ASSERT_EQ(got.size(), expected.size());
  for (std::size_t k = 0; k < got.size(); ++k)
    EXPECT_THAT(got[k], near_array(expected[k].as_type(got[k].dtype()), tolerance)) << "array " << k;
}

void expect_as_in_float64(const Function& function, const Arrays& inputs, IntSpan watched, double tolerance = 2e-6) {
  expect_near(results_and_gradients(function, inputs, watched, kFloat32),
              results_and_gradients(function, inputs, watched, kFloat64), tolerance);
}

void expect_same_bits_on_any_thread_count(const Function& function, const Arrays& inputs, IntSpan watched) {
  const auto with = [&](int threads) {
    const ScopedThreadCount count(threads);
    return results_and_gradients(function, inputs, watched, kFloat32);
  };
  expect_near(with(3), with(1), 0);
}

const Dims kLengths = {1, 2, 7, 8, 10, 16, 17, 33, 100, 2049};

/// The first three rows are spoiled, each in its own way and place.
NDArray rows_with_special_values(Random& random, int64_t length, double least = -5, double limit = 5) {
  const NDArray rows = random.reals(kFloat32, {length < 100 ? 21 : 5, length}, least, limit);
  rows.set({0, length - 1}, std::nan(""));
  rows.set({1, 0}, HUGE_VAL);
  rows.set({2, length / 2}, -HUGE_VAL);
  return rows;
}

TEST(FusedGradients, OfSoftmaxMatchOnRowsOfAnyLength) {
  Random random(1);
  for (const int64_t length : kLengths) {
    SCOPED_TRACE(length);
    const NDArray x = rows_with_special_values(random, length);
    expect_as_in_float64([](ArraySpan in) { return Arrays{softmax(in[0])}; }, {x}, {0});
    expect_as_in_float64([](ArraySpan in) { return Arrays{log_softmax(in[0])}; }, {x}, {0}, 1e-5);
  }
}

Arrays sparse_loss(ArraySpan in) { return {sparse_softmax_cross_entropy_loss_with_logits(in[0], in[1])}; }
Arrays dense_loss(ArraySpan in) { return {softmax_cross_entropy_loss_with_logits(in[0], in[1])}; }

TEST(FusedGradients, OfCrossEntropyMatchFarFromZeroAndWithMaskedClasses) {
  Random random(2);
  for (const int64_t length : kLengths) {
    SCOPED_TRACE(length);
    const NDArray logits = rows_with_special_values(random, length, 900, 1020);
    expect_as_in_float64(sparse_loss, {random.array(kInt32, {logits.extent(0)}, -length, length - 1), logits}, {1});
    const NDArray labels = random.reals(kFloat32, logits.shape(), 0, 2.0 / static_cast<double>(length));
    expect_as_in_float64(dense_loss, {logits, labels}, {0});
    labels.set({2, length / 2}, 0);
    expect_as_in_float64(dense_loss, {logits, labels}, {0});
    expect_as_in_float64(dense_loss, {logits, labels}, {0, 1});
  }
}

TEST(FusedGradients, OfCrossEntropyRefuseAClassOutOfRange) {
  const NDArray logits = Random(3).reals(kFloat32, {2, 10});
  for (const int64_t wrong : {10, -11}) {
    const Arrays inputs = {NDArray::vector<int64_t>({0, wrong}), logits};
    const std::string message = text("index ", wrong, " is out of range");
    EXPECT_TRUE(throws_error([&] { sparse_loss(inputs); }, {message}));
    EXPECT_TRUE(
        throws_error([&] { call_op("sparse_softmax_cross_entropy_loss_with_logits_grad", inputs); }, {message}));
  }
}

Arrays layer_normalized(ArraySpan in) { return {layer_norm(in[0], in[1], in[2], 1e-2)}; }
Arrays rms_normalized(ArraySpan in) { return {rms_norm(in[0], in[1], 1e-2)}; }

TEST(FusedGradients, OfTheNormsMatchForAnyChoiceOfInputs) {
  Random random(4);
  for (const int64_t length : kLengths) {
    SCOPED_TRACE(length);
    const NDArray gain = random.array(kFloat32, {length}, -2, 2);
    const NDArray bias = random.reals(kFloat32, {length});
    const NDArray x = random.reals(kFloat32, {length < 100 ? 7 : 1, 5, length}, 999, 1001);
    for (const Dims& watched : {Dims{0, 1, 2}, Dims{1}, Dims{0, 2}})
      expect_as_in_float64(layer_normalized, {x, gain, bias}, watched, 2e-5);
    expect_as_in_float64(rms_normalized, {x - 1000, gain}, {0, 1}, 2e-5);
    const NDArray spoiled = rows_with_special_values(random, length);
    expect_as_in_float64(layer_normalized, {spoiled, gain, {}}, {0, 1}, 2e-5);
    expect_as_in_float64(rms_normalized, {spoiled, gain}, {0, 1}, 2e-5);
  }
}

TEST(FusedGradients, OfLayerNormAreZeroForAFlatRowWithoutEpsilon) {
  const Arrays inputs = {dense_array(kFloat32, {1, 19}, Numbers(19, 0.1)), Random(5).reals(kFloat32, {19})};
  const auto normalized = [](ArraySpan in) { return Arrays{layer_norm(in[0], in[1], {}, 0)}; };
  for (const NDArray& array : results_and_gradients(normalized, inputs, {0, 1}, kFloat32))
    EXPECT_TRUE(holds(array, Numbers(19, 0)));
}

TEST(FusedGradients, OfGeluMatchAtTheEdgesAndKeepTheInputsOrder) {
  const auto activated = [](ArraySpan in) { return Arrays{gelu(in[0])}; };
  const Numbers edges = {0, -0.0, 1e-44, -1e-38, 1e-9, -1e-9, 2e-9, -14, -20, 1e38, -1e38, HUGE_VAL, -HUGE_VAL, NAN};
  expect_as_in_float64(activated, {dense_array(kFloat32, {std::ssize(edges)}, edges)}, {0}, 5e-7);
  const NDArray x = Random(12).reals(kFloat32, {67, 101}, -8, 8).transpose();
  expect_as_in_float64(activated, {x}, {0}, 5e-7);
  const NDArray gradient = call_op("gelu_bp", {x, x})[0];
  EXPECT_EQ(Dims(gradient.strides()), Dims(x.strides()));
}

Function attention(bool is_causal, std::optional<double> scale = std::nullopt) {
  return [=](ArraySpan in) {
    return Arrays{scaled_dot_product_attention(in[0], in[1], in[2], {in[3], is_causal, scale})};
  };
}

/// The heads lie side by side in memory, as a projection gives them.
Arrays attention_inputs(Random& random, int64_t queries, int64_t keys, int64_t features, int64_t width) {
  const auto heads = [&](int64_t steps, int64_t size) {
    return random.reals(kFloat32, {2, steps, 3, size}).permute({0, 2, 1, 3});
  };
  return {heads(queries, features), heads(keys, features), heads(keys, width), {}};
}

TEST(FusedGradients, OfAttentionMatchWithAnyMask) {
  Random random(10);
  for (const auto& [queries, keys, features, width] :
       {std::array<int64_t, 4>{1, 1, 1, 1}, {5, 3, 7, 2}, {49, 70, 17, 33}, {101, 32, 8, 16}, {2, 600, 3, 3}}) {
    Arrays inputs = attention_inputs(random, queries, keys, features, width);
    const NDArray added = random.reals(kFloat32, {3, queries, keys}, -3, 3);
    // Some queries see nothing.
    const Arrays masks = {{},
                          random.reals(kFloat32, {2, 1, 1, keys}) > 0,
                          random.reals(kFloat32, {queries, 1}) > 0,
                          where(added > 0, added, -HUGE_VAL)};
    for (const NDArray& mask : masks) {
      SCOPED_TRACE(text(queries, " queries, mask ", &mask - masks.data()));
      inputs[3] = mask;
      expect_as_in_float64(attention(true), inputs, {0, 1, 2}, 2e-5);
      expect_as_in_float64(attention(false, -0.7), inputs, mask.defined() ? Dims{0, 2} : Dims{1}, 2e-5);
    }
  }
}

TEST(FusedGradients, OfCausalAttentionCarryANaNToTheKeysThatItHides) {
  for (const int spoiled : {0, 1, 2}) {
    Random random(11);
    const Arrays inputs = attention_inputs(random, 50, 60, 4, 4);
    inputs[spoiled].set({1, 1, spoiled == 0 ? 0 : 59, 2}, std::nan(""));
    expect_as_in_float64(attention(true), inputs, {0, 1, 2}, 2e-5);
  }
}

/// lstmLayer's inputs, for batch-first sequences.
Arrays lstm_inputs(Random& random, IntSpan directions, int64_t batch, int64_t steps, int64_t units) {
  const auto reals = [&](IntSpan shape, double limit) {
    return random.reals(kFloat32, join({directions, shape}), -limit, limit);
  };
  return {random.reals(kFloat32, {batch, steps, 3}),
          reals({3, 4 * units}, 1),
          reals({units, 4 * units}, 1 / std::sqrt(units)),
          reals({4 * units}, 1),
          {},
          reals({batch, units}, 1),
          reals({batch, units}, 1)};
}

Function lstm(const char* direction, bool gives_sequence = true) {
  return [=](ArraySpan in) {
    return call_op("lstmLayer", in,
                   {{"data_format", "NTS"},
                    {"direction", direction},
                    {"return_sequence", gives_sequence},
                    {"return_last_h", gives_sequence},
                    {"return_last_c", true}});
  };
}

const Dims kLstmSources = {0, 1, 2, 3, 5, 6};

/// Peepholes of 0 change no value, but make the layer unroll its general step and go back by the chain rule.
Arrays with_idle_peepholes(Arrays inputs) {
  Dims shape = inputs[3].shape();
  shape.back() = shape.back() / 4 * 3;
  inputs.push_back(dense_array(kFloat64, shape, Numbers(element_count(shape), 0)));
  return inputs;
}

TEST(FusedLstm, MatchesTheGeneralStepInEachDirectionAndWithLengths) {
  Random random(6);
  for (const auto& [batch, steps, units] : {std::array<int64_t, 3>{1, 1, 1}, {3, 4, 7}, {13, 3, 17}, {5, 5, 48}}) {
    for (const char* direction : {"forward", "backward", "bidirectional_concat"}) {
      Arrays inputs = lstm_inputs(random, direction[1] == 'i' ? Dims{2} : Dims{}, batch, steps, units);
      for (const bool has_lengths : {false, true}) {
        SCOPED_TRACE(text(direction, ", units ", units, has_lengths ? ", with lengths" : ""));
        if (has_lengths) inputs[4] = random.array(kInt32, {batch}, 0, steps);
        const Function layer = lstm(direction, units != 17);
        const Arrays expected = results_and_gradients(layer, with_idle_peepholes(inputs), kLstmSources, kFloat64);
        expect_near(results_and_gradients(layer, inputs, kLstmSources, kFloat64), expected, 1e-12);
        expect_near(results_and_gradients(layer, inputs, kLstmSources, kFloat32), expected, 1e-5);
      }
    }
  }
}

TEST(FusedLstm, KeepsANaNToItsSampleAndIgnoresOneInPadding) {
  Random random(7);
  Arrays inputs = lstm_inputs(random, {}, 3, 4, 9);
  inputs[4] = NDArray::vector<int64_t>({4, 2, 4});
  inputs[0].set({0, 1, 0}, std::nan(""));
  inputs[0].set({1, 3, 0}, std::nan(""));
  inputs[0].set({2, 2, 0}, HUGE_VAL);
  expect_near(results_and_gradients(lstm("forward"), inputs, {0, 5, 6}, kFloat32),
              results_and_gradients(lstm("forward"), with_idle_peepholes(inputs), {0, 5, 6}, kFloat64), 1e-5);
}

TEST(FusedLstm, HasSecondDerivatives) {
  Random random(8);
  Arrays inputs = lstm_inputs(random, {}, 2, 3, 9);
  inputs[4] = NDArray::vector<int64_t>({3, 2});
  const Function gradients = [](ArraySpan in) {
    return results_and_gradients(lstm("forward"), Arrays(in), kLstmSources, in[0].dtype());
  };
  expect_near(results_and_gradients(gradients, inputs, kLstmSources, kFloat32),
              results_and_gradients(gradients, with_idle_peepholes(inputs), kLstmSources, kFloat64), 2e-5);
}

TEST(FusedLstm, HasADerivativeByAnIncomingGradientOfZero) {
  Random random(10);
  const Arrays inputs = lstm_inputs(random, {}, 2, 3, 4);
  // The gradient is linear in the factor, so its derivative is its value at 1.
  const auto summed_gradient = [&](const NDArray& x, const NDArray& factor) {
    GradientTape tape;
    Arrays in = inputs;
    in[0] = tape.watch(x);
    return reduce_sum(tape.gradient(reduce_sum(lstm("forward")(in)[0]) * factor, in[0]));
  };
  const auto derivative_at_zero = [&](ArraySpan in) {
    GradientTape tape;
    const NDArray factor = tape.watch(NDArray::scalar(0.0F));
    return Arrays{tape.gradient(summed_gradient(in[0], factor), factor)};
  };
  const Arrays x = {inputs[0]};
  const Arrays expected = {summed_gradient(x[0], NDArray::scalar(1.0F))};
  expect_near(derivative_at_zero(x), expected, 1e-5);
  expect_near(Graph::trace({{"x", kFloat32, {2, 3, 3}}}, {"y"}, derivative_at_zero).run(x), expected, 1e-5);
}

TEST(FusedLstm, TakesAsManyKernelCallsForAnyLength) {
  const Graph model = build_model({{"x", kFloat32, {-1, -1, 3}}}, {"total"}, [](Layers& layers, ArraySpan in) {
    return Arrays{reduce_sum(layers.lstm("lstm", in[0], 16).sequence)};
  });
  for (const Graph& graph : {model, model.gradients("total")}) {
    const auto calls = [&](int64_t steps) { return graph.plan({placeholder(kFloat32, {40, steps, 3})}).kernel_calls; };
    EXPECT_EQ(calls(100), calls(10'000));
  }
}

TEST(FusedGradients, HaveTheSameBitsOnAnyThreadCount) {
  Random random(9);
  const NDArray x = random.reals(kFloat32, {601, 70});
  const NDArray gain = random.reals(kFloat32, {70});
  expect_same_bits_on_any_thread_count(layer_normalized, {x, gain, gain}, {0, 1, 2});
  expect_same_bits_on_any_thread_count(sparse_loss, {random.array(kInt64, {601}, 0, 69), x}, {1});
  expect_same_bits_on_any_thread_count(attention(true), attention_inputs(random, 60, 60, 16, 16), {0, 1, 2});
  expect_same_bits_on_any_thread_count(lstm("forward"), lstm_inputs(random, {}, 14, 6, 40), {5, 6});
}

}  // namespace
}  // namespace ndops::test
