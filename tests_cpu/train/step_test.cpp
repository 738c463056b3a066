#include <cmath>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

NDArray vector(const std::vector<double>& values) { return NDArray::vector(values); }

TrainOptions options_of(std::initializer_list<std::pair<const char*, const char*>> settings) {
  TrainOptions options;
  for (const auto& [name, value] : settings) options.set(name, value);
  return options;
}

/// Its loss is the sum of x * w, so the gradient is x.
Graph linear(const NDArray& w) {
  return Graph::trace({{"x", w.dtype(), {-1}}}, {"total"}, [&](ArraySpan in) { return Arrays{reduce_sum(in[0] * w)}; },
                      {{"w", w}});
}

NDArray weight_after(TrainOptions options, const NDArray& gradient, int steps = 1) {
  options.loss = "total";
  Trainer trainer(linear(vector({1, -2})), options);
  for (int k = 0; k < steps; ++k) trainer.step({{"x", gradient}});
  return trainer.model().weights().at("w");
}

auto is_near(const std::vector<double>& values) { return is_array_near(kFloat64, {std::ssize(values)}, values, 1e-9); }

TEST(Step, GivesTheLossBeforeTheUpdateAndLeavesTheOriginalAlone) {
  const NDArray w = vector({1, -2});
  Trainer trainer(linear(w), options_of({{"loss", "total"}, {"updater", "sgd"}, {"learning_rate", "0.5"}}));
  const Graph before = trainer.model();
  EXPECT_EQ(trainer.step({{"x", vector({3, 4})}}).loss, -5);
  EXPECT_EQ(trainer.evaluate({{"x", vector({3, 4})}}).loss, -17.5);
  EXPECT_THAT(trainer.model().weights().at("w"), is_near({-0.5, -4}));
  EXPECT_THAT(before.weights().at("w"), is_near({1, -2}));
  EXPECT_THAT(w, is_near({1, -2}));
  EXPECT_EQ(trainer.steps_done(), 1);
}

TEST(Step, AdamAddsEpsilonAfterItsBiasCorrection) {
  for (const char* name : {"adam", "ams_grad"}) {
    const TrainOptions options = options_of({{"updater", name}, {"learning_rate", "1"}, {"epsilon", "1"}});
    EXPECT_THAT(weight_after(options, vector({3, -4}), 2), is_near({1 - (2 * 3.0 / 4), -2 + (2 * 4.0 / 5)})) << name;
  }
}

TEST(Step, EachUpdaterIsItsOpWithItsState) {
  const NDArray gradient = vector({3, -4});
  for (const char* name :
       {"sgd", "nesterovs", "ada_grad", "rms_prop", "ada_delta", "adam", "ada_max", "nadam", "ams_grad", "adabelief"}) {
    const DeclarableOp& op = find_op(text(name, "_updater"));
    NDArray expected = vector({1, -2});
    Arrays arrays = Arrays::filled(op.schema().outputs.size(), vector({0, 0}));
    for (int step = 0; step < 3; ++step) {
      std::vector<Keyword> keywords;
      for (const InputSchema& input : op.schema().inputs) {
        if (input.name == "learning_rate") keywords.push_back({"learning_rate", 1.0});
        if (input.name == "iteration") keywords.push_back({"iteration", step});
        if (input.name == "epsilon" && (name == std::string("adam") || name == std::string("ams_grad")))
          keywords.push_back({"epsilon", 1e-8 * std::sqrt(1 - std::pow(0.999, step + 1))});
      }
      arrays[0] = gradient;
      arrays = op.call_with(arrays, keywords);
      expected = expected - arrays[0];
    }
    EXPECT_THAT(weight_after(options_of({{"updater", name}, {"learning_rate", "1"}}), gradient, 3),
                near_array(expected, 1e-12))
        << name;
  }
  EXPECT_THAT(
      weight_after(options_of({{"updater", "nesterovs"}, {"learning_rate", "1"}, {"momentum", "0.5"}}), gradient),
      is_near({-3.5, 4}));
}

TEST(Step, DecaysClipsAndMaximises) {
  const auto with = [](const char* name, const char* value) {
    return weight_after(options_of({{"updater", "sgd"}, {"learning_rate", "0.1"}, {name, value}}), vector({3, 4}));
  };
  EXPECT_THAT(with("weight_decay", "2"), is_near({0.5, -2}));
  EXPECT_THAT(with("l2", "2"), is_near({0.5, -2}));
  EXPECT_THAT(with("l1", "2"), is_near({0.5, -2.2}));
  EXPECT_THAT(with("clip_value", "3.5"), is_near({0.7, -2.35}));
  EXPECT_THAT(with("clip_norm", "1"), is_near({0.94, -2.08}));
  EXPECT_THAT(with("maximize", "true"), is_near({1.3, -1.6}));
  // Unlike l2, weight decay bypasses Adam's scaling.
  EXPECT_THAT(weight_after(options_of({{"learning_rate", "0.1"}, {"weight_decay", "2"}}), vector({0, 0})),
              is_near({0.8, -1.6}));
}

TEST(Step, FollowsItsSchedule) {
  const auto total_rate = [](const char* schedule, const char* warmup, int steps) {
    const TrainOptions options = options_of({{"updater", "sgd"},
                                             {"learning_rate", "1"},
                                             {"schedule", schedule},
                                             {"schedule_steps", "2"},
                                             {"schedule_factor", "0.25"},
                                             {"warmup_steps", warmup}});
    return 1 - weight_after(options, vector({1, 0}), steps).at<double>({0});
  };
  EXPECT_NEAR(total_rate("constant", "4", 5), 0.25 + 0.5 + 0.75 + 1 + 1, 1e-12);
  EXPECT_NEAR(total_rate("step", "0", 5), 1 + 1 + 0.25 + 0.25 + 0.0625, 1e-12);
  EXPECT_NEAR(total_rate("exponential", "0", 3), 1 + 0.5 + 0.25, 1e-12);
  EXPECT_NEAR(total_rate("linear", "1", 5), 1 + 1 + 0.5, 1e-12);
  EXPECT_NEAR(total_rate("cosine", "0", 4), 1 + 0.5, 1e-12);
}

Metrics attached(const char* loss, const NDArray& output, const NDArray& target) {
  const NDArray one = NDArray::scalar(1.0);
  const Graph model = Graph::trace({{"x", kFloat64, output.partial_shape()}}, {"y"},
                                   [&](ArraySpan in) { return Arrays{in[0] * one}; }, {{"one", one}});
  return Trainer(model, options_of({{"loss", loss}})).step({{"x", output}, {"target", target}});
}

TEST(Losses, HaveTheirTextbookValues) {
  const NDArray odds = NDArray::of<double>({2, 2}, {0.25, 0.75, 0.5, 0.5});
  const double surprise = -(std::log(0.75) + std::log(0.5)) / 2;
  for (const NDArray& target :
       {NDArray::vector<int>({1, 1}), NDArray::of<float>({2, 1}, {1, 1}), NDArray::of<float>({2, 2}, {0, 1, 0, 1})}) {
    EXPECT_NEAR(attached("cross_entropy", log(odds), target).loss, surprise, 1e-9);
    EXPECT_NEAR(attached("log_loss", odds, target).loss, surprise, 1e-9);
    EXPECT_EQ(attached("log_loss", odds, target).accuracy, 0.5);
  }
  const Metrics padded = attached("cross_entropy", log(odds), NDArray::vector<int>({1, -100}));
  EXPECT_NEAR(padded.loss, -std::log(0.75), 1e-9);
  EXPECT_EQ(padded.accuracy, 1);
  const Metrics binary = attached("binary_cross_entropy", vector({std::log(3), 1000}), NDArray::vector<int>({1, 0}));
  EXPECT_NEAR(binary.loss, (1000 - std::log(0.75)) / 2, 1e-9);
  EXPECT_EQ(binary.accuracy, 0.5);
  const NDArray column = NDArray::of<double>({2, 1}, {0.5, 4});
  EXPECT_EQ(attached("mse", column, vector({0, 1})).loss, 4.625);
  EXPECT_EQ(attached("mae", column, vector({0, 1})).loss, 1.75);
  EXPECT_EQ(attached("huber", column, vector({0, 1})).loss, 1.3125);
  EXPECT_EQ(attached("mse", column, vector({0, 1})).accuracy, std::nullopt);
}

TEST(Losses, OfOnesOwnHaveNoAccuracyForOneNumberPerRow) {
  const NDArray w = NDArray::scalar(2.0);
  const Graph model =
      Graph::trace({{"x", kFloat64, {-1}}}, {"y"}, [&](ArraySpan in) { return Arrays{in[0] * w}; }, {{"w", w}});
  const auto distance = [](const NDArray& output, const NDArray& target) { return abs(output - target); };
  const Metrics metrics = Trainer(model, {.loss_function = distance})
                              .step({{"x", vector({1, 2})}, {"target", NDArray::vector<int>({1, 1})}});
  EXPECT_EQ(metrics.loss, 2);
  EXPECT_EQ(metrics.accuracy, std::nullopt);
}

TEST(Losses, RefuseTargetsThatDontFit) {
  const NDArray scores = NDArray::zeros({2, 3}, kFloat64);
  EXPECT_TRUE(throws_error([&] { attached("mse", scores, vector({1, 2, 3})); }, {"[2,3]", "target has [3]"}));
  EXPECT_TRUE(throws_error([&] { attached("cross_entropy", scores, NDArray::vector<int>({0, 3})); }, {"3"}));
  EXPECT_TRUE(throws_error([&] { attached("cross_entropy", vector({1, 2}).reshape({2, 1}), vector({0, 1})); },
                           {"binary_cross_entropy"}));
  EXPECT_TRUE(throws_error([&] { attached("binary_cross_entropy", vector({1}), vector({2})); }, {"from 0 to 1"}));
  EXPECT_TRUE(throws_error([&] { attached("msa", scores, scores); }, {"'msa'", "huber"}));
  EXPECT_TRUE(throws_error([&] { attached("", scores, scores); }, {"no loss of its own"}));
}

TEST(Options, RefuseWhatTheyCantMean) {
  EXPECT_TRUE(throws_error([] { options_of({{"rate", "1"}}); }, ErrorCode::kNotFound, {"'rate'"}));
  EXPECT_TRUE(throws_error([] { options_of({{"epochs", "1.5"}}); }, {"'epochs'", "whole number"}));
  EXPECT_TRUE(throws_error([] { options_of({{"batch_size", "0"}}); }, {"at least 1"}));
  EXPECT_TRUE(throws_error([] { options_of({{"learning_rate", "nan"}}); }, {"finite"}));
  const auto train = [](const TrainOptions& options) { weight_after(options, vector({1, 1})); };
  EXPECT_TRUE(throws_error([&] { train({.clip_norm = -1}); }, {"'clip_norm'"}));
  const auto negative = [](int64_t /*step*/, int64_t /*epoch*/) { return -1.0; };
  EXPECT_TRUE(throws_error([&] { train({.learning_rate_function = negative}); }, {"gave -1"}));
  EXPECT_TRUE(throws_error([&] { train({.updater = "adan"}); }, {"'adan'", "adam"}));
  EXPECT_TRUE(throws_error([&] { train(options_of({{"momentum", "0.9"}})); }, {"adam has no number 'momentum'"}));
  EXPECT_TRUE(throws_error([&] { train({.schedule = "cosine"}); }, {"needs schedule_steps"}));
  EXPECT_TRUE(throws_error([&] { train({.frozen = {"v*"}}); }, ErrorCode::kNotFound, {"'v*'"}));
  EXPECT_TRUE(throws_error([&] { train({.frozen = {"w"}}); }, {"no parameter"}));
  for (const auto& [name, meaning] : TrainOptions::describe()) {
    EXPECT_FALSE(throws_error([&] { TrainOptions().set(name, "1"); }, ErrorCode::kNotFound)) << name;
  }
}

class Networks : public testing::Test {
 protected:
  Networks() { set_seed(3); }

  static Graph network(DataType dtype = kFloat32, bool drops = false) {
    set_seed(4);
    const NamedArrays w = {{"body/w", random_normal({6, 16}, 0, 0.4, dtype)},
                           {"body/b", NDArray::zeros({16}, dtype)},
                           {"head/w", random_normal({16, 3}, 0, 0.3, dtype)}};
    const auto function = [&](ArraySpan in) {
      const NDArray hidden = tanh(xw_plus_b(in[0], w.at("body/w"), w.at("body/b")));
      return Arrays{matmul(drops ? dropout(hidden, 0.8) : hidden, w.at("head/w"))};
    };
    return Graph::trace({{"x", dtype, {-1, 6}}}, {"logits"}, function, w);
  }
  static NamedArrays batch(int rows) {
    const NDArray x = random_normal({rows, 6});
    return {{"x", x}, {"target", argmax(x(Slice{}, Slice{0, 3}), {1})}};
  }
  static double loss_after(Trainer& trainer, const NamedArrays& data, int steps) {
    for (int k = 0; k < steps; ++k) trainer.step(data);
    return trainer.evaluate(data).loss;
  }

  const TrainOptions options = {.loss = "cross_entropy", .learning_rate = 0.01};
  const TempDir folder;
};

TEST_F(Networks, LearnInEveryPrecisionAndKeepTheirTypes) {
  const NamedArrays data = batch(64);
  Trainer exact(network(), options);
  const double reached = loss_after(exact, data, 100);
  EXPECT_LT(reached, 0.1);
  TrainOptions narrow = options;
  narrow.bfloat16 = true;
  Trainer mixed(network(), narrow);
  const double mixed_reached = loss_after(mixed, data, 100);
  EXPECT_NEAR(mixed_reached, reached, 0.01);
  EXPECT_NE(mixed_reached, reached);
  EXPECT_EQ(mixed.model().weights().at("head/w").dtype(), kFloat32);
  Trainer half(network(kBFloat16), options);
  EXPECT_LT(loss_after(half, data, 100), 0.1);
  EXPECT_EQ(half.model().weights().at("head/w").dtype(), kBFloat16);
}

TEST_F(Networks, StepsTooSmallForAHalfAddUpInItsMasterCopy) {
  Trainer trainer(linear(NDArray::ones({1}, kBFloat16)),
                  {.loss = "total", .updater = "sgd", .learning_rate = 1.0 / 1024});
  for (int k = 0; k < 256; ++k) trainer.step({{"x", NDArray::ones({1})}});
  EXPECT_EQ(trainer.model().weights().at("w").item<float>(), 0.75);
}

TEST_F(Networks, AFrozenBodyStaysUnderANewHead) {
  network().save(folder / "body.ndg");
  const Graph body = Graph::load(folder / "body.ndg").with_roles({{"body/b", WeightRole::kConstant}});
  const NDArray w = random_normal({3, 3});
  const Graph model = Graph::trace({{"x", kFloat32, {-1, 6}}}, {"y"},
                                   [&](ArraySpan in) { return Arrays{matmul(body.run(in)[0], w)}; }, {{"head/w", w}});
  const auto changed_by = [&](std::vector<std::string> frozen) {
    TrainOptions chosen = options;
    chosen.frozen = std::move(frozen);
    Trainer trainer(model, chosen);
    trainer.step(batch(8));
    std::vector<std::string> changed;
    for (const auto& [name, array] : trainer.model().weights()) {
      if (!equals_array(array).Matches(model.weights().at(name))) changed.push_back(name);
    }
    return changed;
  };
  EXPECT_THAT(changed_by({}), testing::ElementsAre("body/w", "head/w", "head/w_2"));
  EXPECT_THAT(changed_by({"body/*", "head/w_2"}), testing::ElementsAre("head/w"));
}

TEST_F(Networks, ALoopThatDataDecidesTrainsToo) {
  const NDArray w = NDArray::scalar(2.0);
  const auto function = [&](ArraySpan in) {
    return Arrays{while_loop([](ArraySpan s) { return reduce_sum(s[0]) < 7; },
                             [&](ArraySpan s) { return Arrays{s[0] * w}; }, in)[0]};
  };
  Trainer trainer(Graph::trace({{"x", kFloat64, {1}}}, {"y"}, function, {{"w", w}}),
                  {.loss = "y", .updater = "sgd", .learning_rate = 0.01});
  EXPECT_EQ(trainer.step({{"x", vector({1})}}).loss, 8);
  EXPECT_DOUBLE_EQ(trainer.model().weights().at("w").item<double>(), 2 - 0.12);
}

TEST_F(Networks, AStepThatThrowsChangesNothing) {
  Trainer trainer(network(), options);
  NamedArrays data = batch(4);
  const double before = trainer.evaluate(data).loss;
  EXPECT_TRUE(throws_error([&] { trainer.step({{"x", data.at("x")}, {"target", data.at("target") + 3}}); }));
  EXPECT_TRUE(throws_error([&] { trainer.step({{"x", data.at("x")}}); }, {"'target'"}));
  EXPECT_TRUE(throws_error([&] { trainer.step({{"x", NDArray::ones({4, 5})}, {"target", data.at("target")}}); },
                           {"'x'", "[4,5]"}));
  EXPECT_EQ(trainer.evaluate(data).loss, before);
  EXPECT_EQ(trainer.steps_done(), 0);
}

TEST_F(Networks, ACheckpointGoesOnToTheSameBitsAndIsAModel) {
  for (const DataType dtype : {kFloat32, kFloat16}) {
    const NamedArrays data = batch(16);
    TrainOptions seeded = options;
    seeded.seed = 9;
    Trainer unbroken(network(dtype, true), seeded);
    loss_after(unbroken, data, 5);
    unbroken.save_checkpoint(folder / "run.ndg");
    EXPECT_THAT(Graph::load(folder / "run.ndg").weights().at("head/w"),
                equals_array(unbroken.model().weights().at("head/w")));
    Trainer resumed(Graph::load(folder / "run.ndg"), options);
    resumed.load_checkpoint(folder / "run.ndg");
    EXPECT_EQ(resumed.steps_done(), 5);
    EXPECT_EQ(loss_after(resumed, data, 5), loss_after(unbroken, data, 5));
    EXPECT_EQ(resumed.model().weights().size(), network(dtype, true).weights().size());
  }
}

TEST_F(Networks, AnotherTrainingsCheckpointIsRefused) {
  const std::filesystem::path path = folder / "run.ndg";
  Trainer trainer(network(), options);
  const auto refuses = [&](std::string_view part) {
    return throws_error([&] { trainer.load_checkpoint(path); }, ErrorCode::kFile, {"run.ndg", part});
  };
  network().save(path);
  EXPECT_TRUE(refuses("not a checkpoint"));
  Trainer(network(), {.loss = "mse", .updater = "nadam"}).save_checkpoint(path);
  EXPECT_TRUE(refuses("nadam, not adam"));
  Trainer(network(kFloat64), options).save_checkpoint(path);
  EXPECT_TRUE(refuses("another model"));
  TrainOptions frozen = options;
  frozen.frozen = {"body/*"};
  trainer.step(batch(4));
  trainer.save_checkpoint(path);
  EXPECT_TRUE(throws_error([&] { Trainer(network(), frozen).load_checkpoint(path); }, {"'body/w'", "differs"}));
  network().with_metadata({{"checkpoint", R"({"version": 2})"}}).save(path);
  EXPECT_TRUE(refuses("checkpoint version 2"));
  network().with_metadata({{"checkpoint", R"({"version": 1})"}}).save(path);
  EXPECT_TRUE(refuses("malformed"));
}

TEST_F(Networks, ACheckpointWithACountThatNoTrainingCouldHaveIsRefused) {
  const std::filesystem::path path = folder / "run.ndg";
  Trainer trainer(network(), options);
  trainer.save_checkpoint(path);
  const Graph saved = Graph::load(path);
  // With the last, `fit` would add all those epochs to the ones that it was asked for.
  for (const auto& [key, value] : {std::pair{"steps", "1e300"},
                                   {"seed", "-1e300"},
                                   {"batches_done", "0.5"},
                                   {"batch_size", "-1"},
                                   {"first_step", "1"},
                                   {"epochs_before_fit", "1000000000"}}) {
    std::string record = saved.metadata().at("checkpoint");
    const std::size_t start = record.find(':', record.find(text('"', key, '"'))) + 1;
    record.replace(start, record.find_first_of(",}", start) - start, value);
    saved.with_metadata({{"checkpoint", record}}).save(path);
    EXPECT_TRUE(throws_error([&] { trainer.load_checkpoint(path); }, ErrorCode::kFile, {"run.ndg", key}));
  }
}

TEST_F(Networks, TrainingLeavesTheProcesssRandomStreamAlone) {
  const NamedArrays data = batch(4);
  Trainer trainer(network(kFloat32, true), options);
  set_seed(5);
  const NDArray expected = random_normal({3});
  set_seed(5);
  trainer.step(data);
  EXPECT_THAT(random_normal({3}), equals_array(expected));
}

}  // namespace
}  // namespace ndops::test
