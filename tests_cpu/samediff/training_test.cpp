// Training goes on as a SameDiff file says. The expected numbers follow ND4J's formulas, and use none of ndops's ops.

#include <cmath>
#include <numbers>

#include "ndops/array/npy.h"
#include "ndops/data/readers.h"
#include "ndops/train/trainer.h"
#include "samediff/writer.h"

namespace ndops::test {
namespace {

using Settings = std::vector<std::pair<std::string, std::string>>;
using State = std::map<std::string, double>;

std::string object(std::string_view java_class, std::string_view fields = "") {
  return text(R"({"@class": "org.nd4j.linalg.)", java_class, "\"", fields.empty() ? "" : ", ", fields, "}");
}

std::string updater(std::string_view name, std::string_view fields = "") {
  return R"("updater": )" + object(text("learning.config.", name), fields);
}

std::string schedule(std::string_view name, std::string_view fields, std::string_view unit = "ITERATION") {
  return object(text("schedule.", name, "Schedule"), text(R"("scheduleType": ")", unit, "\", ", fields));
}

std::string fixed(double value) { return object("schedule.FixedSchedule", text(R"("value": )", value)); }

std::string halving(std::string_view unit = "ITERATION") {
  return schedule("Exponential", R"("initialValue": 1, "gamma": 0.5)", unit);
}

std::string sgd_with(std::string_view rates) {
  return updater("Sgd", text(R"("learningRate": "NaN", "learningRateSchedule": )", rates));
}

std::string penalty(int order, std::string_view value) {
  return object(text("learning.regularization.L", order, "Regularization"), text("\"l", order, "\": ", value));
}

std::string decay(std::string_view value, bool with_rate) {
  return object("learning.regularization.WeightDecay",
                text(R"("coeff": )", value, R"(, "applyLR": )", with_rate ? "true" : "false"));
}

std::string regularized(std::string_view list) {
  return text(updater("Sgd", R"("learningRate": 0.5)"), R"(, "regularization": [)", list, "]");
}

/// Its loss is the sum of x * w, and w is 2.
Model linear_model(std::string_view config) {
  Model model;
  const std::string w = model.trainable("w", doubles({2}));
  model.losses = {model.op("multiply", {model.placeholder("x", kFloat64, {-1, 1}), w}, "loss")};
  model.training_config = text("{", config, "}");
  return model;
}

Graph linear(std::string_view config, const State& state = {}) {
  Model model = linear_model(config);
  for (const auto& [key, value] : state) model.updater_state["w"][key] = with_shape_info(doubles({value}));
  return model.load();
}

TrainOptions options_of(const Graph& graph, const Settings& settings) {
  TrainOptions options = TrainOptions::of(graph);
  for (const auto& [name, value] : settings) options.set(name, value);
  return options;
}

NDArray rows(int64_t count, double value = 1) { return NDArray::full({count, 1}, value, kFloat64); }
double weight_of(const Trainer& trainer) { return trainer.model().weights().at("w").at<double>({0}); }

/// What each step takes off the weight.
std::vector<double> changes(Trainer trainer, int steps = 1, double gradient = 1) {
  std::vector<double> result;
  for (int k = 0; k < steps; ++k) {
    const double before = weight_of(trainer);
    trainer.step({{"x", rows(1, gradient)}});
    result.push_back(before - weight_of(trainer));
  }
  return result;
}

Trainer trainer_of(const Graph& graph, const Settings& settings = {}) { return {graph, options_of(graph, settings)}; }
auto are(const std::vector<double>& values) { return testing::Pointwise(testing::DoubleNear(1e-12), values); }

TEST(StoredTraining, EachUpdaterGoesOnFromItsStateAndStepCount) {
  // The gradient is 3, in the third step.
  const std::string adam = R"("learningRate": 0.1, "beta1": 0.5, "beta2": 0.75, "epsilon": 0.01)";
  const double m = (0.5 * -1) + (0.5 * 3);
  const double v = (0.75 * 16) + (0.25 * 9);
  const double rate = 0.1 / (1 - 0.125);
  const double corrected = rate * std::sqrt(1 - (0.75 * 0.75 * 0.75));
  const State moments = {{"M", -1}, {"V", 16}};
  const std::vector<std::tuple<std::string, State, double>> cases = {
      {updater("NoOp"), {}, 3},
      {updater("Sgd", R"("learningRate": 0.1)"), {}, 0.3},
      {updater("Nesterovs", R"("learningRate": 0.1, "momentum": 0.5)"), {{"V", 4}}, (0.5 * 4) - (1.5 * (2 - 0.3))},
      {updater("AdaGrad", R"("learningRate": 0.2, "epsilon": 0.01)"), {{"grad", 16}}, 0.2 * 3 / 5.01},
      {updater("RmsProp", R"("learningRate": 0.2, "rmsDecay": 0.75, "epsilon": 0.01)"),
       {{"G", 16}},
       0.2 * 3 / (std::sqrt(v) + 0.01)},
      {updater("AdaDelta", R"("rho": 0.75, "epsilon": 0.01)"),
       {{"msg", 16}, {"msdx", 2}},
       3 * std::sqrt(2.01 / (v + 0.01))},
      {updater("Adam", adam), moments, corrected * m / (std::sqrt(v) + 0.01)},
      {updater("AdaMax", adam), moments, rate * m / 12},
      {updater("Nadam", adam), moments, rate * ((0.5 * m) + (0.5 * 3)) / (std::sqrt(v) + 0.01)},
      {updater("AMSGrad", adam), {{"M", -1}, {"V", 16}, {"V_HAT", 25}}, corrected * m / 5.01},
      {updater("AMSGrad", adam), {{"M", -1}, {"V", 16}, {"V_HAT", 1}}, corrected * m / (std::sqrt(v) + 0.01)},
      {updater("AdaBelief", adam), {{"M", -1}, {"S", 16}}, corrected * m / (std::sqrt(12 + 1 + 0.01) + 0.01)}};
  for (const auto& [config, state, change] : cases) {
    SCOPED_TRACE(config);
    EXPECT_THAT(changes(Trainer(linear(config + R"(, "iterationCount": 2)", state)), 1, 3), are({change}));
    const Graph rising = linear(config + R"(, "iterationCount": 2, "minimize": false)", state);
    EXPECT_THAT(changes(Trainer(rising), 1, 3), are({-change}));
  }
}

TEST(StoredTraining, WithoutStateAnUpdaterStartsAsInNd4j) {
  EXPECT_THAT(changes(Trainer(linear(updater("AdaGrad", R"("learningRate": 1, "epsilon": 3)")))), are({1 / (2.0 + 3)}));
  EXPECT_THAT(changes(Trainer(linear(updater("RmsProp", R"("learningRate": 1, "rmsDecay": 0.5, "epsilon": 7)")))),
              are({1 / (2.0 + 7)}));
  // Fresh means have seen no step, whatever the count.
  EXPECT_THAT(changes(Trainer(linear(updater("Adam", R"("epsilon": 0)") + R"(, "iterationCount": 9)"))), are({1e-3}));
}

TEST(StoredTraining, AnAbsentNumberIsNd4jsDefault) {
  EXPECT_EQ(TrainOptions::of(linear(updater("Sgd", R"("learningRateSchedule": null)"))).learning_rate, 1e-3);
  EXPECT_EQ(TrainOptions::of(linear(updater("AdaBelief"))).updater_numbers.at("epsilon"), 1e-14);
}

TEST(StoredTraining, StateKeepsItsLayoutAndMustFitItsParameter) {
  Model model;
  const NDArray w = NDArray::zeros({2, 2}, kFloat64);
  model.losses = {model.op("multiply", {model.placeholder("x", kFloat64, {-1, 1}), model.trainable("w", w)})};
  model.training_config = text("{", updater("Nesterovs", R"("momentum": 0.5)"), "}");
  model.updater_state["w"]["V"] = with_shape_info(doubles({4, 8, 12, 16}).reshape({2, 2}), Order::kF);
  Trainer trainer(model.load());
  trainer.step({{"x", rows(2, 0)}});
  EXPECT_THAT(trainer.model().weights().at("w"), is_array(kFloat64, {2, 2}, {1, 2, 3, 4}));
  model.updater_state["w"]["V"] = with_shape_info(doubles({1, 2, 3}));
  EXPECT_TRUE(throws_error([&] { const Trainer refused(model.load()); }, {"w/updater/V", "[3]", "[2,2]"}));
}

TEST(StoredTraining, EachScheduleGoesOnFromTheStoredCount) {
  const std::vector<std::pair<std::string, std::vector<double>>> cases = {
      {fixed(0.25), {0.25, 0.25}},
      {halving(), {0.25, 0.125}},
      {halving("EPOCH"), {0.5, 0.5}},
      {schedule("Inverse", R"("initialValue": 8, "gamma": 0.5, "power": 2)"), {2, 1.28}},
      {schedule("Poly", R"("initialValue": 2, "power": 2, "maxIter": 4)"), {4.5, 6.125, 0}},
      {schedule("Sigmoid", R"("initialValue": 2, "gamma": 1, "stepSize": 2)"), {1, 2 / (1 + (1 / std::numbers::e))}},
      {schedule("Step", R"("initialValue": 1, "decayRate": 0.5, "step": 2.0)"), {0.5, 0.5, 0.25}},
      {schedule("Map", R"("values": {"0": 1, "10": 9, "3": 2, "5": 3})"), {1, 2, 2, 3, 3}},
      {schedule("Cycle", R"("initialLearningRate": 1, "maxLearningRate": 3, "cycleLength": 7, "annealingLength": 2,
                            "annealingDecay": 0.5, "stepSize": 2, "increment": 1)"),
       {3, 2, 2, 1, 0.5, 1, 2}},
      {object("schedule.RampSchedule", text(R"("numIter": 5, "baseSchedule": )", fixed(10))), {6, 8, 10, 10}}};
  for (const auto& [rates, expected] : cases) {
    const Graph graph = linear(sgd_with(rates) + R"(, "iterationCount": 2, "epochCount": 1)");
    EXPECT_THAT(changes(Trainer(graph), static_cast<int>(expected.size())), are(expected)) << rates;
  }
}

TEST(StoredTraining, TheMomentumFollowsItsSchedule) {
  const Graph graph =
      linear(updater("Nesterovs", R"("learningRate": 1, "momentum": "NaN", "momentumISchedule": )" + halving()) +
             R"(, "iterationCount": 1)");
  EXPECT_THAT(changes(Trainer(graph), 2), are({1.5, 1 + (0.25 * 1.25)}));
  EXPECT_THAT(changes(trainer_of(graph, {{"momentum", "0"}}), 2), are({1, 1}));
  EXPECT_THAT(changes(trainer_of(graph, {{"updater", "sgd"}})), are({0.01}));
}

TEST(StoredTraining, RegularizersAddUpAndFollowTheirSchedules) {
  const std::vector<std::pair<std::string, std::vector<double>>> cases = {
      {penalty(1, fixed(0.5)), {0.25, 0.25}},
      {text(penalty(2, fixed(0.25)), ",", penalty(2, fixed(0.75))), {1, 0.5}},
      {decay(fixed(0.5), true), {0.5, 0.375}},
      {decay(fixed(0.5), false), {1, 0.5}},
      {text(decay(fixed(0.5), true), ",", decay(fixed(0.25), false)), {1, 0.5}},
      {penalty(1, halving()), {0.5, 0.25}},
      {text(penalty(2, halving()), ",", penalty(1, fixed(0.5))), {1.25, 0.4375}},
      {decay(halving(), true), {1, 0.25}}};
  for (const auto& [list, expected] : cases) {
    const Graph graph = linear(regularized(list));
    EXPECT_THAT(changes(Trainer(graph), 2, 0), are(expected)) << list;
    EXPECT_THAT(changes(trainer_of(graph, {{"l1", "0"}, {"l2", "0"}, {"weight_decay", "0"}}), 1, 0), are({0})) << list;
  }
  const Graph without_rate =
      linear(text(updater("AdaDelta"), R"(, "regularization": [)", decay(fixed(0.25), true), "]"));
  EXPECT_THAT(changes(Trainer(without_rate), 1, 0), are({0.5}));
}

TEST(StoredTraining, TheMappingsAndLossVariablesSayWhatIsFedAndMinimised) {
  Model model;
  const std::string wanted = model.placeholder("wanted", kFloat64, {-1, 1});
  const std::string x = model.placeholder("x", kFloat64, {-1, 1});
  model.op("squaredsubtract", {model.op("multiply", {x, model.trainable("w", doubles({2}))}), wanted}, "error");
  model.outputs = {"error"};
  model.training_config = text("{", updater("Sgd", R"("learningRate": 0.125)"), R"(, "lossVariables": ["error"],
      "dataSetFeatureMapping": ["x"], "dataSetLabelMapping": ["wanted"], "dataSetLabelMaskMapping": null})");
  Trainer trainer(model.load());
  EXPECT_EQ(trainer.fit({memory_reader(rows(1, 1), {.responses = rows(1, 5)})})[0].training.loss, 9);
  EXPECT_EQ(weight_of(trainer), 2.75);
}

TEST(StoredTraining, AnotherUpdaterDropsTheStoredNumbersAndStateButNotTheUsers) {
  const Graph graph = linear(updater("Adam", R"("learningRate": 5, "beta1": 0.5)"), {{"M", 7}, {"V", 7}});
  EXPECT_THAT(changes(trainer_of(graph, {{"updater", "nesterovs"}})), are({0.19}));
  EXPECT_THAT(changes(trainer_of(graph, {{"updater", "sgd"}, {"learning_rate", "5"}})), are({5}));
  EXPECT_THAT(changes(trainer_of(graph, {{"learning_rate", "5"}, {"updater", "sgd"}})), are({5}));
  EXPECT_EQ(options_of(graph, {{"beta2", "0.25"}, {"updater", "nadam"}}).updater_numbers, (State{{"beta2", 0.25}}));
  EXPECT_EQ(changes(trainer_of(graph, {{"updater", "adam"}})), changes(Trainer(graph)));
}

TEST(StoredTraining, ARateOrScheduleReplacesTheStoredSchedule) {
  const Graph graph = linear(sgd_with(halving()) + R"(, "iterationCount": 1)");
  EXPECT_THAT(changes(trainer_of(graph, {{"learning_rate", "3"}}), 2), are({3, 3}));
  EXPECT_THAT(changes(trainer_of(graph, {{"schedule", "constant"}}), 2), are({0.5, 0.5}));
  EXPECT_THAT(changes(trainer_of(graph, {{"schedule", "step"}, {"schedule_steps", "1"}}), 2), are({0.5, 0.05}));
  EXPECT_THAT(changes(trainer_of(graph, {{"warmup_steps", "2"}}), 3), are({0.25, 0.25, 0.125}));
  EXPECT_THAT(changes(trainer_of(graph, {{"updater", "nesterovs"}})), are({0.19}));
  TrainOptions options = TrainOptions::of(graph);
  options.learning_rate = 3;
  EXPECT_THAT(changes({graph, options}, 2), are({3, 3}));
}

TEST(StoredTraining, WhatCannotBeFollowedIsRefusedUntilItsOptionIsSet) {
  const std::string own = R"({"@class": "com.example.Adam"})";
  const std::string sgd = updater("Sgd");
  const std::vector<std::array<std::string, 4>> cases = {
      {"not JSON", "JSON", "updater", "sgd"},
      {sgd_with(std::string(100000, '[') + std::string(100000, ']')), "nested", "updater", "sgd"},
      {R"("updater": null)", "no updater", "updater", "sgd"},
      {R"("updater": )" + own, "com.example.Adam", "updater", "adam"},
      {updater("Sgd", R"("dampening": 0.5)"), "dampening", "updater", "sgd"},
      {sgd + R"(, "accumulate": 4)", "accumulate", "updater", "sgd"},
      {sgd + R"(, "iterationCount": -1)", "iterationCount", "updater", "sgd"},
      {updater("Sgd", R"("learningRate": "NaN")"), "NaN", "learning_rate", "1"},
      {sgd_with(own), "com.example.Adam", "learning_rate", "1"},
      {sgd_with(halving("WEEK")), "WEEK", "learning_rate", "1"},
      {sgd_with(schedule("Map", R"("values": {"1": 1})")), "value for 0", "learning_rate", "1"},
      {sgd_with(schedule("Step", R"("initialValue": 1, "decayRate": 1, "step": 0)")), "'step'", "learning_rate", "1"},
      {updater("Nesterovs", R"("momentumSchedule": )" + own), "com.example.Adam", "momentum", "0.5"},
      {regularized(own), "com.example.Adam", "weight_decay", "0"},
      {regularized(penalty(1, own)), "com.example.Adam", "l1", "0"},
      {sgd + R"(, "minimize": "yes")", "minimize", "maximize", "false"},
      {sgd + R"(, "dataSetFeatureMapping": [1])", "dataSetFeatureMapping", "input", "x"},
      {sgd + R"(, "lossVariables": ["gone"])", "gone", "loss", "loss"}};
  for (const auto& [config, cause, option, value] : cases) {
    SCOPED_TRACE(config.substr(0, 200));
    const Graph graph = linear(config);
    EXPECT_TRUE(throws_error([&] { const Trainer refused(graph); }, {cause, text("set '", option, "'")}));
    EXPECT_GT(changes(trainer_of(graph, {{option, value}}))[0], 0);
    EXPECT_THAT(changes({graph, {.updater = "sgd"}}), are({0.01}));
  }
  EXPECT_TRUE(throws_error([&] { changes(Trainer(linear(sgd_with(fixed(-1))))); }, {"learning_rate", "-1"}));
}

TEST(StoredTraining, ATrainedModelsScheduleGoesOnWhereTrainingEnded) {
  const TempDir folder;
  for (const auto& [unit, rate] : {std::pair{"ITERATION", 1.0 / 32}, {"EPOCH", 1.0 / 16}}) {
    const Graph graph = linear(sgd_with(halving(unit)) + R"(, "iterationCount": 1, "epochCount": 2)");
    Trainer trainer = trainer_of(graph, {{"epochs", "2"}, {"batch_size", "1"}});
    EXPECT_EQ(trainer.fit({memory_reader(rows(2))}).back().learning_rate, 2 * rate);
    trainer.model().save(folder / "model.ndg");
    EXPECT_THAT(changes(Trainer(Graph::load(folder / "model.ndg"))), are({rate}));

    trainer.save_checkpoint(folder / "run.ndg");
    EXPECT_THAT(changes(Trainer(Graph::load(folder / "run.ndg"))), are({rate}));
    for (const Graph& start : {graph, Graph::load(folder / "run.ndg")}) {
      Trainer resumed(start);
      resumed.load_checkpoint(folder / "run.ndg");
      EXPECT_THAT(changes(std::move(resumed)), are({rate}));
    }
  }
}

TEST(StoredTraining, ATrainedModelHasNoStaleUpdaterState) {
  const TempDir folder;
  Trainer trainer(linear(updater("Adam", R"("epsilon": 0)") + R"(, "iterationCount": 4)", {{"M", 7}, {"V", 7}}));
  trainer.step({{"x", rows(1)}});
  EXPECT_EQ(trainer.steps_done(), 5);
  trainer.save_checkpoint(folder / "run.ndg");
  for (const Graph& later : {trainer.model(), Graph::load(folder / "run.ndg")})
    EXPECT_THAT(changes(Trainer(later)), are({1e-3}));
}

class RealTraining : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::is_directory(folder())) {
      GTEST_SKIP() << "SameDiff's sample graphs aren't at " << folder() << "; NDOPS_SHARED_DIR names the shared folder";
    }
  }

  static std::filesystem::path folder() { return shared_folder("samediff") / "graphs"; }
};

TEST_F(RealTraining, MlpMoonTrainsOnToHalfItsLoss) {
  constexpr int kPoints = 256;
  std::vector<double> points;
  std::vector<int64_t> labels;
  for (int k = 0; k < kPoints; ++k) {
    const double angle = std::numbers::pi * k / kPoints;
    const bool is_lower = k % 2 == 1;
    points.push_back(is_lower ? 1 - std::cos(angle) : std::cos(angle));
    points.push_back(is_lower ? 0.5 - std::sin(angle) : std::sin(angle));
    labels.push_back(is_lower ? 1 : 0);
  }
  const ReaderPtr moons = memory_reader(doubles(points).reshape({kPoints, 2}), {.labels = NDArray::vector(labels)});
  for (const char* name : {"mlp_moon", "mlp_moon_v1"}) {
    Trainer trainer = trainer_of(Graph::load(folder() / name / "graph.fb"), {{"epochs", "30"}});
    EXPECT_EQ(trainer.options().updater, "nesterovs");
    const double before = trainer.evaluate(moons).loss;
    trainer.fit({moons});
    EXPECT_LT(trainer.evaluate(moons).loss, before / 2) << name;
  }
}

TEST_F(RealTraining, EachOtherConfiguredGraphLearnsItsSampleBatch) {
  for (const char* name : {"cnn3d", "cnn3d_v1", "lstm_layer_classifier", "lstm_layer_classifier_v1", "mlp_mnist",
                           "mlp_mnist_v1", "mlp_sgd_2022"}) {
    SCOPED_TRACE(name);
    NamedArrays batch = load_npz(folder() / name / "inputs.npz");
    if (!batch.contains("label")) {
      // The 3-D samples have none, and their own input saturates the softmax.
      batch["label"] = NDArray::zeros({2, 10});
      batch["label"](Slice{0, 2}, 3).assign(NDArray::scalar(1.0F));
      batch["in"] = NDArray::zeros(batch["in"].shape());
    }
    EXPECT_NO_THROW({
      Trainer trainer(Graph::load(folder() / name / "graph.fb"));
      const double before = trainer.evaluate(batch).loss;
      // No further: mlp_mnist's log_loss has an epsilon of 0, and so is NaN once a probability reaches 1.
      while (trainer.steps_done() < 40 && trainer.evaluate(batch).loss >= before / 2) trainer.step(batch);
      EXPECT_LT(trainer.evaluate(batch).loss, before / 2);
    });
  }
}

}  // namespace
}  // namespace ndops::test
