// What dropout and batch normalisation do in a Trainer, and outside one.

#include "train/small_models.h"

namespace ndops::test {
namespace {

using testing::ElementsAre;

/// Its channels have means 2 and 20, and variances 1 and 100, or twice those if unbiased.
NamedArrays two_rows() { return {{"x", floats({2, 2}, {1, 10, 3, 30})}, {"target", NDArray::zeros({2, 2})}}; }

Graph normaliser(DataType dtype = kFloat32) {
  return saved_and_loaded(model_of(
      {-1, 2}, [](Layers& layers, const NDArray& x) { return layers.batch_norm("n", x, {.epsilon = 0}); }, dtype));
}

TrainOptions standing_still() { return {.loss = "mse", .updater = "sgd", .learning_rate = 0}; }

void expect_statistics(const Trainer& trainer, const std::vector<double>& mean, const std::vector<double>& variance) {
  const NamedArrays weights = saved_and_loaded(trainer.model()).weights();
  EXPECT_THAT(weights.at("n.running_mean"), is_array_near(kFloat32, {std::ssize(mean)}, mean, 1e-6));
  EXPECT_THAT(weights.at("n.running_var"), is_array_near(kFloat32, {std::ssize(mean)}, variance, 1e-6));
}

TEST(Modes, BatchNormUsesTheBatchInAStepAndRunningStatisticsElsewhere) {
  for (const bool is_planned : {true, false}) {
    Trainer trainer(normaliser().with_options({.check_nan = !is_planned}), standing_still());
    EXPECT_NEAR(trainer.step(two_rows()).loss, 1, 1e-6);
    expect_statistics(trainer, {0.2, 2}, {1.1, 20.9});
    const double loss = (((0.64 + 7.84) / 1.1) + ((64 + 784) / 20.9)) / 4;
    EXPECT_NEAR(trainer.evaluate(two_rows()).loss, loss, 1e-5);
    EXPECT_NEAR(reduce_mean(square(trainer.model().run({two_rows().at("x")})[0])).item<double>(), loss, 1e-5);
    trainer.step(two_rows());
    expect_statistics(trainer, {0.38, 3.8}, {1.19, 38.81});
  }
}

TEST(Modes, BatchNormPoolsTheSpatialAxesInEitherFormat) {
  const NDArray x = floats({1, 2, 2}, {1, 10, 3, 30});
  for (const DataFormat format : {DataFormat::kNHWC, DataFormat::kNCHW}) {
    Trainer trainer(model_of({-1, 2, 2},
                             [&](Layers& layers, const NDArray& in) {
                               return layers.batch_norm("n", in, {.momentum = 1, .data_format = format});
                             }),
                    standing_still());
    trainer.step({{"x", format == DataFormat::kNHWC ? x : x.permute({0, 2, 1})}, {"target", x}});
    expect_statistics(trainer, {2, 20}, {2, 200});
  }
}

TEST(Modes, GradientsGoThroughTheBatchsStatistics) {
  // Whatever shifts or scales a whole channel is normalised away.
  const Graph model = model_of({-1, 2}, [](Layers& layers, const NDArray& x) {
    const NDArray moved = (x * layers.parameter("scale", {2}, Initializer::constant(1))) +
                          layers.parameter("shift", {2}, Initializer::constant(0));
    return layers.batch_norm("n", moved, {.epsilon = 0});
  });
  Trainer trainer(model, {.loss = "mse", .updater = "sgd", .learning_rate = 1});
  trainer.step({{"x", two_rows().at("x")}, {"target", floats({2, 2}, {0, 2, 4, 2})}});
  const NamedArrays weights = trainer.model().weights();
  EXPECT_THAT(weights.at("scale"), is_array_near(kFloat32, {2}, {1, 1}, 1e-5));
  EXPECT_THAT(weights.at("shift"), is_array_near(kFloat32, {2}, {0, 0}, 1e-5));
  EXPECT_THAT(weights.at("n.weight"), is_array_near(kFloat32, {2}, {2, 0}, 1e-5));
  EXPECT_THAT(weights.at("n.bias"), is_array_near(kFloat32, {2}, {2, 2}, 1e-5));
}

TEST(Modes, FrozenStatisticsAreUsedAndLeftAlone) {
  for (const auto& [name, value] :
       {std::pair("frozen_statistics", "true"), {"frozen", "n.running*"}, {"frozen", "n.running_var"}}) {
    TrainOptions options = standing_still();
    options.set(name, value);
    Trainer trainer(normaliser(), options);
    EXPECT_NEAR(trainer.step(two_rows()).loss, 1010.0 / 4, 1e-4);
    expect_statistics(trainer, {0, 0}, {1, 1});
  }
}

TEST(Modes, ASingleRowGoesByTheRunningStatistics) {
  Trainer trainer(normaliser(), standing_still());
  EXPECT_NEAR(trainer.step({{"x", floats({1, 2}, {1, 3})}, {"target", NDArray::zeros({1, 2})}}).loss, 5, 1e-6);
  expect_statistics(trainer, {0, 0}, {1, 1});
}

TEST(Modes, ALayerUsedTwiceUpdatesTwice) {
  Trainer trainer(model_of({-1, 2},
                           [](Layers& layers, const NDArray& x) {
                             return layers.batch_norm("n", layers.batch_norm("n", x, {.epsilon = 0}));
                           }),
                  standing_still());
  trainer.step(two_rows());
  expect_statistics(trainer, {0.18, 1.8}, {1.19, 19.01});
}

TEST(Modes, HalfStatisticsAccumulateInFloat32) {
  Trainer trainer(normaliser(kBFloat16), standing_still());
  for (int k = 0; k < 100; ++k) trainer.step(two_rows());
  EXPECT_THAT(trainer.model().weights().at("n.running_mean"), is_array(kBFloat16, {2}, {2, 20}));
}

TEST(Modes, DropoutDrawsAnewInEachStepAndNowhereElse) {
  constexpr int64_t kCount = 4000;
  const Graph model = saved_and_loaded(model_of({kCount}, [](Layers& layers, const NDArray& x) {
    return reduce_sum(Layers::dropout(x * layers.parameter("w", {kCount}, Initializer::constant(1)), 0.75));
  }));
  const NamedArrays batch = {{"x", NDArray::ones({kCount})}};
  const auto dropped_in = [&](Trainer& trainer) {
    const NDArray before = trainer.model().weights().at("w");
    const double loss = trainer.step(batch).loss;
    const NDArray gradient = before - trainer.model().weights().at("w");
    EXPECT_EQ(largest(gradient * (gradient - 4)), 0);
    EXPECT_EQ(reduce_sum(before * gradient).item<double>(), loss);
    return reduce_sum(gradient == 0).item<int64_t>();
  };
  TrainOptions options = {.loss = "y", .updater = "sgd", .learning_rate = 1};
  Trainer trainer(model, options);
  EXPECT_EQ(model.run({batch.at("x")})[0].item<double>(), kCount);
  EXPECT_EQ(trainer.evaluate(batch).loss, kCount);
  const int64_t first = dropped_in(trainer);
  EXPECT_NEAR(first, 3000, 100);
  EXPECT_NE(dropped_in(trainer), first);
  Trainer again(model, options);
  EXPECT_EQ(dropped_in(again), first);
  options.seed = 1;
  Trainer other(model, options);
  EXPECT_NE(dropped_in(other), first);
}

// ---- ONNX. The numbers are those of the fields in onnx.proto.

std::string varint(std::size_t number) {
  std::string bytes;
  for (; number >= 128; number /= 128) bytes += static_cast<char>(128 + (number % 128));
  return bytes + static_cast<char>(number);
}

std::string number_field(std::size_t id, std::size_t number) { return varint(8 * id) + varint(number); }
std::string field(std::size_t id, const std::string& bytes) {
  return varint((8 * id) + 2) + varint(bytes.size()) + bytes;
}

std::string bytes_of(const NDArray& array) {
  std::string bytes(array.byte_size(), ' ');
  array.read(bytes.data(), bytes.size());
  return bytes;
}

std::string attribute(const char* name, int number) { return field(5, field(1, name) + number_field(3, number)); }

std::string attribute(const char* name, float number) {
  return field(5, field(1, name) + varint((8 * 2) + 5) + bytes_of(NDArray::scalar(number)));
}

std::string node(const char* op, const Graph::Names& inputs, const char* output, std::string attributes = {}) {
  for (const std::string& input : inputs) attributes += field(1, input);
  return field(1, attributes + field(2, output) + field(3, text("to_", output)) + field(4, op));
}

/// From the float32 input "x" to "y", through an .ndg file.
Graph onnx_model(int opset, std::string graph, const NamedArrays& initializers) {
  for (const auto& [name, array] : initializers) {
    const std::string shape = array.rank() > 0 ? number_field(1, array.size()) : "";
    graph +=
        field(5, shape + number_field(2, array.dtype() == kBool ? 9 : 1) + field(8, name) + field(9, bytes_of(array)));
  }
  const std::string type = field(2, field(1, number_field(1, 1)));
  graph += field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
  const std::string model = number_field(1, 8) + field(7, graph) + field(8, number_field(2, opset));
  return saved_and_loaded(Graph::load_bytes(std::as_bytes(std::span(model))));
}

TEST(OnnxModes, BatchNormalizationFollowsTheTrainerWhateverItsExport) {
  const NDArray zeros = NDArray::zeros({2});
  const NDArray ones = NDArray::ones({2});
  for (const int is_training : {0, 1}) {
    const Graph model = onnx_model(
        15,
        node("BatchNormalization", {"x", "gain", "bias", "n.running_mean", "n.running_var"}, "y",
             attribute("epsilon", 0.0F) + attribute("momentum", 0.75F) + attribute("training_mode", is_training)),
        {{"gain", ones}, {"bias", zeros}, {"n.running_mean", zeros}, {"n.running_var", ones}});
    EXPECT_THAT(names_of(model, WeightRole::kStatistic), ElementsAre("n.running_mean[2]", "n.running_var[2]"));
    EXPECT_NEAR(largest(model.run({two_rows().at("x")})[0]), is_training == 1 ? 1 : 30, 1e-5);

    TrainOptions options = standing_still();
    Trainer trainer(model, options);
    EXPECT_NEAR(trainer.evaluate(two_rows()).loss, 1010.0 / 4, 1e-4);
    EXPECT_NEAR(trainer.step(two_rows()).loss, 1, 1e-6);
    expect_statistics(trainer, {0.5, 5}, {1.25, 50.75});

    options.frozen_statistics = true;
    Trainer frozen(model, options);
    EXPECT_NEAR(frozen.step(two_rows()).loss, 1010.0 / 4, 1e-4);
    expect_statistics(frozen, {0, 0}, {1, 1});
  }
}

TEST(OnnxModes, NodesThatShareAnInitializerGetStatisticsOfTheirOwn) {
  const Graph model = onnx_model(
      15,
      node("BatchNormalization", {"x", "ones", "bias", "mean", "ones"}, "a", attribute("epsilon", 0.0F)) +
          node("Identity", {"mean"}, "same") + node("BatchNormalization", {"a", "ones", "bias", "same", "ones"}, "y"),
      {{"ones", NDArray::ones({2})}, {"bias", NDArray::zeros({2})}, {"mean", NDArray::zeros({2})}});
  EXPECT_THAT(names_of(model), ElementsAre("bias[2]", "ones[2]"));
  Trainer trainer(model, standing_still());
  trainer.step(two_rows());
  const NamedArrays weights = trainer.model().weights();
  const auto is_near = [](double first, double second) { return is_array_near(kFloat32, {2}, {first, second}, 1e-6); };
  EXPECT_THAT(weights.at("ones"), is_near(1, 1));
  EXPECT_THAT(weights.at("mean"), is_near(0.2, 2));
  EXPECT_THAT(weights.at("to_a.running_var"), is_near(1.1, 20.9));
  EXPECT_THAT(weights.at("to_y.running_mean"), is_near(0, 0));
  EXPECT_THAT(weights.at("to_y.running_var"), is_near(1.1, 1.1));
}

TEST(OnnxModes, DropoutFollowsTheTrainerWhateverItsExport) {
  const NDArray ones = NDArray::ones({4000});
  const NamedArrays batch = {{"x", ones}, {"target", ones * 0}};
  const auto model = [&](int opset, const Graph::Names& inputs, const std::string& attributes) {
    return onnx_model(opset, node("Mul", {"x", "w"}, "a") + node("Dropout", inputs, "y", attributes),
                      {{"w", ones},
                       {"ratio", NDArray::scalar(0.75F)},
                       {"yes", NDArray::scalar(true)},
                       {"no", NDArray::scalar(false)}});
  };
  // The mean square is 1 / (1 - ratio).
  const std::tuple<Graph, double, double> cases[] = {{model(9, {"a"}, attribute("ratio", 0.75F)), 4, 1},
                                                     {model(13, {"a"}, ""), 2, 1},
                                                     {model(13, {"a", "ratio", "no"}, ""), 4, 1},
                                                     {model(13, {"a", "ratio", "yes"}, attribute("seed", 3)), 4, 4}};
  for (const auto& [graph, loss, largest_outside] : cases) {
    Trainer trainer(graph, standing_still());
    const double first = trainer.step(batch).loss;
    EXPECT_NEAR(first, loss, 0.1 * loss);
    EXPECT_NE(trainer.step(batch).loss, first);
    EXPECT_EQ(trainer.evaluate(batch).loss, 1);
    EXPECT_EQ(largest(graph.run({ones})[0]), largest_outside);
  }
}

}  // namespace
}  // namespace ndops::test
