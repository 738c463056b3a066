// The program that mpirun starts for run.sh. It knows nothing of MPI. Usage: parallel_training SCENE [DEVICE]

#include <unistd.h>

#include <cmath>
#include <csignal>
#include <iostream>
#include <map>
#include <thread>

#include "ndops/array/parallel.h"
#include "ndops/data/readers.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"
#include "ndops/train/layers.h"
#include "ndops/train/processes.h"
#include "ndops/train/trainer.h"

namespace ndops {
namespace {

const int kRank = process_rank();
const int kCount = process_count();
const bool kIsLast = kRank == kCount - 1;
Device device;

/// Each process that is given its rank as the seed starts from other weights.
Graph network(int seed, int64_t hidden = 8) {
  const auto body = [&](Layers& layers, ArraySpan in) {
    return Arrays{layers.dense("out", tanh(layers.dense("middle", tanh(layers.dense("in", in[0], hidden)), 6)), 3)};
  };
  return build_model({{"x", kFloat32, {-1, 4}}}, {"logits"}, body, seed);
}

NDArray features(int64_t rows, int seed) {
  std::vector<float> values(rows * 4);
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = std::sin(static_cast<float>((k * k % 101) + seed));
  return NDArray::of<float>({rows, 4}, values);
}

NDArray labels(int64_t rows, int seed) {
  std::vector<int64_t> values(rows);
  for (int64_t k = 0; k < rows; ++k) values[k] = ((k * k / 2) + seed) % 3;
  return NDArray::vector(values);
}

ReaderPtr samples(int64_t rows, int seed = 0) {
  return memory_reader(features(rows, seed), {.labels = labels(rows, seed), .class_count = 3});
}

/// Batches of 8 are uneven among three, and the last of each reader has one row, which leaves the others without any.
FitData data() { return {samples(41), samples(17, 1)}; }

TrainOptions together() {
  return {.loss = "cross_entropy",
          .learning_rate = 0.02,
          .seed = 5,
          .device = device,
          .bucket_bytes = 64,
          .epochs = 3,
          .batch_size = 8};
}

TrainOptions alone(TrainOptions options) {
  options.data_parallel = false;
  options.checkpoint.clear();
  options.metrics_file.clear();
  return options;
}

void expect_near(const std::string& what, const NDArray& got, const NDArray& wanted) {
  const auto gap = reduce_max(abs(got - wanted)).item<double>();
  require(gap <= 1e-5, what, " is off by ", gap, " in process ", kRank);
}

void expect_near(const Metrics& got, const Metrics& wanted) {
  const auto both = [](const Metrics& of) { return NDArray::vector<double>({of.loss, of.accuracy.value_or(-1)}); };
  expect_near("a metric", both(got), both(wanted));
}

void expect_same_weights(const Trainer& got, const Trainer& wanted) {
  require(got.steps_done() == wanted.steps_done(), got.steps_done(), " steps were done, not ", wanted.steps_done());
  const NamedArrays weights = got.model().weights();
  for (const auto& [name, array] : wanted.model().weights()) expect_near(name, weights.at(name), array);
}

/// Fits, and compares with one process that does all of it. Returns the number of epochs.
std::size_t expect_fit_as_alone(Trainer& trainer, const TrainOptions& options) {
  const std::vector<EpochResult> got = trainer.fit(data());
  Trainer single(network(0), alone(options));
  const std::vector<EpochResult> wanted = single.fit(data());
  require(got.size() == wanted.size(), "there were ", got.size(), " epochs, not ", wanted.size());
  for (std::size_t k = 0; k < got.size(); ++k) {
    expect_near(got[k].training, wanted[k].training);
    expect_near(got[k].validation.value(), wanted[k].validation.value());
  }
  expect_same_weights(trainer, single);
  expect_near(trainer.evaluate(samples(1, 2)), single.evaluate(samples(1, 2)));
  return got.size();
}

std::size_t expect_fit_as_alone(const TrainOptions& options, const GraphOptions& graph_options = {}) {
  TrainOptions own = options;
  own.seed += kRank;
  Trainer trainer(network(kRank).with_options(graph_options), own);
  return expect_fit_as_alone(trainer, options);
}

void fit() {
  expect_fit_as_alone(together());
  expect_fit_as_alone(together(), {.check_nan = true});  // which runs op by op

  TrainOptions options = together();
  options.updater = "sgd";  // whose steps, unlike Adam's, show a gradient's scale
  options.learning_rate = 0.5;
  options.bucket_bytes = TrainOptions().bucket_bytes;
  expect_fit_as_alone(options);
  options.clip_norm = 0.1;
  options.clip_value = 0.03;
  expect_fit_as_alone(options);

  options = together();
  options.frozen = {"middle.*"};
  options.loss = "";
  options.loss_function = [](const NDArray& output, const NDArray&) { return output * output; };
  expect_fit_as_alone(options);

  options = together();
  options.epochs = 50;
  options.patience = 2;
  require(expect_fit_as_alone(options) < 50, "it didn't stop early");
}

/// The last process has all rows, and then each has a number of its own.
void step() {
  TrainOptions options = together();
  options.updater = "nesterovs";
  options.loss = "mse";
  Trainer trainer(network(kRank), options);
  Trainer single(network(0), alone(options));
  const NDArray x = features(12, 0);
  const NDArray y = features(12, 1)(Slice{}, Slice{0, 3});
  for (const Slice own :
       {kIsLast ? Slice{} : Slice{0, 0}, Slice{kRank * kRank, kIsLast ? 12 : (kRank + 1) * (kRank + 1)}}) {
    const NamedArrays mine = {{"x", x(own)}, {"target", y(own)}};
    const NamedArrays all = {{"x", x}, {"target", y}};
    expect_near(trainer.step(mine), single.step(all));
    expect_near(trainer.evaluate(mine), single.evaluate(all));
  }
  expect_same_weights(trainer, single);
}

void statistics() {
  const Graph model = build_model({{"x", kFloat32, {-1, 4}}}, {"y"}, [](Layers& layers, ArraySpan in) {
    return Arrays{layers.batch_norm("norm", in[0], {.momentum = 1})};
  });
  Trainer trainer(model, {.loss = "mse", .device = device});
  const NDArray x = features(9, 0);
  const NDArray own = x(kRank == 0 ? Slice{0, 2} : kIsLast ? Slice{2, 9} : Slice{0, 0});
  trainer.step({{"x", own}, {"target", own}});
  expect_near("the running mean", trainer.model().weights().at("norm.running_mean"), reduce_mean(x, {0}));
}

/// Every process has the same one row, so a weight's gradient tells in how many of them its element was kept.
void dropout() {
  const Graph model = build_model({{"x", kFloat32, {-1, 256}}}, {"y"}, [](Layers& layers, ArraySpan in) {
    return Arrays{Layers::dropout(in[0] * layers.parameter("w", {256}, Initializer::constant(0)), 0.5)};
  });
  Trainer trainer(model, {.loss_function = [](const NDArray& y, const NDArray&) { return y * -128; },
                          .updater = "sgd",
                          .learning_rate = 1,
                          .device = device});
  trainer.step({{"x", NDArray::ones({1, 256})}, {"target", NDArray::ones({1})}});
  const std::vector<float> shares = trainer.model().weights().at("w").to_vector<float>();
  require(std::ranges::any_of(shares, [](float share) { return share > 0.1 && share < 0.9; }),
          "all masks are the same");
}

/// Only the first process has the folder of its files.
TrainOptions with_files() {
  TrainOptions options = together();
  const std::filesystem::path folder = kRank == 0 ? "." : "absent";
  options.checkpoint = folder / "checkpoint.ndg";
  options.metrics_file = folder / "metrics.csv";
  options.checkpoint_steps = 2;
  options.patience = 3;
  return options;
}

void be_killed() {
  TrainOptions options = with_files();
  options.learning_rate_function = [](int64_t at, int64_t) {
    if (at == 9 && kIsLast) std::raise(SIGKILL);
    return 0.02;
  };
  Trainer(network(kRank), options).fit(data());
}

void resume() {
  TrainOptions options = with_files();
  options.learning_rate_function = [](int64_t at, int64_t) {
    require(at >= 8, "step ", at, " was done again");
    return 0.02;
  };
  Trainer trainer(network(kRank + 1), options);
  expect_fit_as_alone(trainer, with_files());
}

/// The first process is slow, so a report is due after every step.
void stop() {
  TrainOptions options = together();
  bool is_slow = kRank == 0;
  options.learning_rate_function = [&](int64_t, int64_t) {
    if (is_slow) std::this_thread::sleep_for(std::chrono::milliseconds(110));
    return kRank == 0 ? 0.02 : 7;
  };
  Trainer trainer(network(kRank), options);
  trainer.fit(data(), [](const Progress& progress) {
    require(kRank == 0, "process ", kRank, " reports progress");
    return progress.batches_done < 2;
  });
  require(trainer.steps_done() == 2, "it stopped after ", trainer.steps_done(), " steps");
  is_slow = false;
  trainer.fit(data(), [](const Progress& progress) { return !progress.ends_epoch; });
  require(trainer.steps_done() == 6, "it stopped after ", trainer.steps_done(), " steps");
  expect_fit_as_alone(trainer, together());
}

/// Fits, and has the last process do something at its fourth step.
void fit_with_mishap(const std::function<void()>& mishap) {
  TrainOptions options = together();
  options.learning_rate_function = [&](int64_t at, int64_t) {
    if (at == 3 && kIsLast) mishap();
    return 0.02;
  };
  Trainer trainer(network(0), options);
  try {
    trainer.fit(data());
  } catch (const Error&) {
    pause();  // a program that swallows the error and lives on
  }
}

void step_with_bad_label() {
  Trainer(network(0), together())
      .step({{"x", features(2, 0)}, {"target", NDArray::vector<int64_t>({0, kIsLast ? 77 : 1})}});
}

void exit_between_calls() {
  Trainer trainer(network(0), together());
  if (!kIsLast) trainer.fit(data());
}

void evaluate_in_first() {
  Trainer trainer(network(0), together());
  if (kRank == 0) trainer.evaluate(samples(5));
  trainer.fit(data());
}

void use_other_options() {
  TrainOptions options = together();
  options.batch_size += kRank;
  Trainer(network(0), options).fit(data());
}

/// A launcher notices a missing process only if another has begun to initialise MPI by then.
void exit_at_once() {
  if (kIsLast) return;
  std::this_thread::sleep_for(std::chrono::seconds(1));
  step();
}

const std::map<std::string, void (*)()> kScenes = {
    {"fit", fit},
    {"step", step},
    {"statistics", statistics},
    {"dropout", dropout},
    {"be_killed", be_killed},
    {"resume", resume},
    {"stop", stop},
    {"throw", [] { fit_with_mishap([] { fail("the disk is on fire"); }); }},
    {"bad_label", step_with_bad_label},
    {"exit_in_fit", [] { fit_with_mishap([] { std::exit(0); }); }},
    {"exit_between_calls", exit_between_calls},
    {"exit_at_once", exit_at_once},
    {"evaluate_in_first", evaluate_in_first},
    {"other_model", [] { Trainer(network(0, 8 + kRank), together()).fit(data()); }},
    {"other_options", use_other_options},
    {"other_samples", [] { Trainer(network(0), together()).fit({samples(40 + kRank)}); }},
    {"place", [] { std::cout << text("process ", kRank, " of ", kCount, " has ", thread_count(), " threads\n"); }},
};

}  // namespace
}  // namespace ndops

int main(int argc, char** argv) {
  try {
    ndops::require(argc > 1, "name a scene");
    if (argc > 2) ndops::device = ndops::parse_device(argv[2]);
    ndops::kScenes.at(argv[1])();
    std::cout << "passed\n";
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
