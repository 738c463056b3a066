#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

class Fit : public testing::Test {
 protected:
  Fit() {
    set_seed(1);
    x = random_normal({100, 6});
    labels = argmax(x(Slice{}, Slice{0, 3}), {1});
    data.training = memory_reader(x, {.labels = labels});
    weights = {{"w1", random_normal({6, 32}, 0, 0.4)}, {"w2", random_normal({32, 3}, 0, 0.2)}};
  }

  NDArray logits_of(const NDArray& input, bool drops = false) const {
    const NDArray hidden = tanh(matmul(input, weights.at("w1")));
    return matmul(drops ? dropout(hidden, 0.9) : hidden, weights.at("w2"));
  }
  Graph network(bool drops = false) const {
    return Graph::trace(
        {{"x", kFloat32, {-1, 6}}}, {"logits"}, [&](ArraySpan in) { return Arrays{logits_of(in[0], drops)}; }, weights);
  }
  static void expect_same_weights(const Graph& a, const Graph& b) {
    for (const auto& [name, weight] : a.weights()) EXPECT_THAT(b.weights().at(name), equals_array(weight)) << name;
  }

  NDArray x;
  NDArray labels;
  NamedArrays weights;
  FitData data;
  TrainOptions options = {.loss = "cross_entropy", .learning_rate = 0.02, .epochs = 3, .batch_size = 16};
  const TempDir folder;
};

TEST_F(Fit, IsItsStepsOverTheBatchesWithMeansOverRows) {
  options.shuffle = false;
  options.epochs = 1;
  Trainer by_hand(network(), options);
  double loss = 0;
  for (int first = 0; first < 100; first += 16) {
    const Slice rows{first, first + 16};
    loss +=
        by_hand.step({{"x", x(rows)}, {"target", labels(rows)}}).loss * static_cast<double>(x(rows).extent(0)) / 100;
  }
  Trainer trainer(network(), options);
  data.validation = data.training;
  const std::vector<EpochResult> epochs = trainer.fit(data);
  ASSERT_EQ(epochs.size(), 1);
  EXPECT_NEAR(epochs[0].training.loss, loss, 1e-12);
  expect_same_weights(trainer.model(), by_hand.model());
  const Metrics whole = trainer.evaluate({{"x", x}, {"target", labels}});
  EXPECT_NEAR(epochs[0].validation.value_or(Metrics()).loss, whole.loss, 1e-6);
  EXPECT_NEAR(trainer.evaluate(data.training).accuracy.value_or(-1), whole.accuracy.value_or(-2), 1e-6);
  EXPECT_EQ(trainer.fit(data).size(), 2);
}

TEST_F(Fit, FeedsAModelsOwnLossWithOneHotLabelsOrResponses) {
  const auto function = [&](ArraySpan in) {
    const NDArray logits = logits_of(in[1]);
    return Arrays{logits, softmax_cross_entropy_loss_with_logits(logits, in[0])};
  };
  const Graph model =
      Graph::trace({{"wanted", kFloat32, {-1, 3}}, {"x", kFloat32, {-1, 6}}}, {"logits", "cost"}, function, weights);
  Trainer attached(network(), options);
  const Metrics expected = attached.fit(data).back().training;
  options.loss = "cost";
  const Metrics own = Trainer(model, options).fit(data).back().training;
  EXPECT_NEAR(own.loss, expected.loss, 1e-5);
  EXPECT_EQ(own.accuracy, expected.accuracy);
  data.training = memory_reader(x, {.responses = call_op("onehot", {labels}, {{"depth", 3}})[0]});
  const Metrics of_responses = Trainer(model, options).fit(data).back().training;
  EXPECT_EQ(of_responses.loss, own.loss);
  EXPECT_EQ(of_responses.accuracy, std::nullopt);
}

TEST_F(Fit, StopsWhenValidationStallsAndEndsWithTheBestWeights) {
  data.validation = memory_reader(x, {.labels = where(range(0, 100) % 3 == 0, (labels + 1) % 3, labels)});
  options.epochs = 200;
  options.patience = 3;
  Trainer trainer(network(), options);
  const std::vector<EpochResult> epochs = trainer.fit(data);
  const auto loss_of = [](const EpochResult& epoch) { return epoch.validation.value_or(Metrics()).loss; };
  const auto best = std::ranges::min_element(epochs, {}, loss_of);
  EXPECT_EQ(epochs.end() - best, 4);
  EXPECT_EQ(trainer.evaluate(data.validation).loss, loss_of(*best));
}

TEST_F(Fit, ReportsEachEpochAndSpreadsItsScheduleOverAll) {
  options.schedule = "linear";
  options.metrics_file = folder / "metrics.csv";
  std::ostringstream lines;
  const std::vector<EpochResult> epochs = Trainer(network(), options).fit(data, progress_bar(lines, false));
  EXPECT_NEAR(epochs.back().learning_rate, 0.02 / 21, 1e-12);
  EXPECT_THAT(lines.str(),
              testing::MatchesRegex("(epoch [123]/3 \\[#{20}\\] [0-9.]+ s, loss [0-9.]+, accuracy [0-9.]+%\n){3}"));
  EXPECT_THAT(
      read_file(options.metrics_file),
      testing::MatchesRegex("epoch,loss,accuracy,validation_loss,[a-z_,]+\n([123],[0-9.]+,[0-9.]+,,,[0-9.,e-]+\n){3}"));
  EXPECT_THAT(read_file(options.metrics_file), testing::HasSubstr(text("\n3,", epochs[2].training.loss, ",")));
}

TEST(MetricsAsText, ShowAnAccuracyOnlyIfThereIsOne) {
  EXPECT_EQ(to_string(Metrics{0.3125, 0.875}), "loss 0.3125, accuracy 87.50%");
  EXPECT_EQ(to_string(Metrics{.loss = 2}), "loss 2");
}

TEST_F(Fit, AScheduleOverEndlessEpochsDoesntFall) {
  options.epochs = std::numeric_limits<int64_t>::max();
  options.schedule = "linear";
  options.learning_rate = 0.01;
  const auto epochs = Trainer(network(), options).fit(data, [](const Progress& now) { return !now.ends_epoch; });
  ASSERT_EQ(epochs.size(), 1);
  EXPECT_DOUBLE_EQ(epochs[0].learning_rate, 0.01);
}

TEST_F(Fit, EndlessEpochsThatPatienceEndsCanBeFittedAgain) {
  options.epochs = std::numeric_limits<int64_t>::max();
  options.learning_rate = 0;
  options.patience = 1;
  Trainer trainer(network(), options);
  trainer.fit(data);
  const int64_t steps = trainer.steps_done();
  trainer.fit(data);
  EXPECT_GT(trainer.steps_done(), steps);
}

TEST_F(Fit, GoesOnFromWhereItWasAskedToStop) {
  Trainer unbroken(network(true), options);
  unbroken.fit(data);
  Trainer stopped(network(true), options);
  EXPECT_EQ(stopped.fit(data, [](const Progress& progress) { return !progress.ends_epoch; }).size(), 1);
  EXPECT_EQ(stopped.fit(data).size(), 3);
  expect_same_weights(stopped.model(), unbroken.model());
}

TEST_F(Fit, AnEpochThatCantBeRecordedIsTakenBackAndTheEarlierOnesStay) {
  Trainer unbroken(network(), options);
  const std::vector<EpochResult> expected = unbroken.fit(data);
  const std::filesystem::path records = folder / "records";
  std::filesystem::create_directory(records);
  options.metrics_file = records / "metrics.csv";
  Trainer broken(network(), options);
  const auto removes_the_folder = [&](const Progress& progress) {
    if (progress.ends_epoch && progress.epoch == 2) std::filesystem::remove_all(records);
    return true;
  };
  EXPECT_TRUE(throws_error([&] { broken.fit(data, removes_the_folder); }, ErrorCode::kFile, {"metrics.csv"}));
  EXPECT_EQ(broken.steps_done(), unbroken.steps_done() - 1);

  std::filesystem::create_directory(records);
  const std::vector<EpochResult> epochs = broken.fit(data);
  ASSERT_EQ(epochs.size(), expected.size());
  for (std::size_t k = 0; k < epochs.size(); ++k) EXPECT_EQ(epochs[k].training.loss, expected[k].training.loss);
  expect_same_weights(broken.model(), unbroken.model());
}

TEST_F(Fit, SaysWhatIsWrongWithTheData) {
  const auto fit = [&](const ReaderPtr& reader) { Trainer(network(), options).fit({reader}); };
  EXPECT_TRUE(throws_error([&] { fit(memory_reader(x)); }, {"neither labels nor responses"}));
  EXPECT_TRUE(
      throws_error([&] { fit(memory_reader(x(Slice{}, Slice{0, 5}), {.labels = labels})); }, {"'x'", "[16,5]"}));
  EXPECT_TRUE(throws_error([&] { fit(subset(data.training, {})); }, {"0 sample"}));
  EXPECT_TRUE(throws_error([&] { fit(nullptr); }, {"no reader"}));
  options.checkpoint = folder / "run.ndg";
  EXPECT_TRUE(throws_error([&] { fit(memory_reader(x / 0, {.labels = labels})); }, {"the loss became", "epoch 1"}));
  EXPECT_THAT(folder.entries(), testing::IsEmpty());
}

TEST_F(Fit, AnEmptyValidationSetIsNone) {
  const DataSplit split = split_samples(data.training, 0);
  EXPECT_EQ(Trainer(network(), options).fit({split.training, split.validation}).back().validation.has_value(), false);
}

/// Runs the work in a process of its own, and returns the signal that ended it, or 0.
int signal_that_ends(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      work();
    } catch (const std::exception&) {
      std::abort();
    }
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

TEST_F(Fit, AKilledRunResumesToTheSameBitsEvenFromInsideACheckpoint) {
  data.validation = data.training;
  options.epochs = 6;
  options.patience = 2;
  options.schedule = "cosine";
  options.checkpoint_steps = 3;
  // Kills the process at a given step, at once or halfway through the next file that it writes.
  const auto run = [&](const char* name, int64_t fatal_step, bool dies_writing) {
    return signal_that_ends([&] {
      options.checkpoint = folder / text(name, ".checkpoint");
      options.metrics_file = folder / text(name, ".csv");
      const Trainer* running = nullptr;
      data.layout.transforms = {[&](const NDArray& sample, std::uint64_t key) {
        sample.set({0}, sample.at<float>({0}) + (static_cast<float>(key % 8) / 64));
        if (running->steps_done() != fatal_step) return;
        if (!dies_writing) raise(SIGKILL);
        const rlimit half{std::filesystem::file_size(options.checkpoint) / 2, RLIM_INFINITY};
        setrlimit(RLIMIT_FSIZE, &half);
        std::signal(SIGXFSZ, [](int) { raise(SIGKILL); });
      }};
      options.loader_threads = 0;
      Trainer trainer(network(true), options);
      running = &trainer;
      const std::vector<EpochResult> epochs = trainer.fit(data);
      trainer.model()
          .with_metadata({{"losses", text(epochs[1].training.loss, epochs.back().training.loss)}})
          .save(folder / name);
    });
  };
  ASSERT_EQ(run("unbroken", -1, false), 0);
  for (const auto& [step, dies_writing] :
       {std::pair(1, false), {5, false}, {10, true}, {13, true}, {14, false}, {29, true}}) {
    ASSERT_EQ(run("broken", step, dies_writing), SIGKILL) << step;
  }
  ASSERT_EQ(run("broken", -1, false), 0);
  EXPECT_EQ(read_file(folder / "broken"), read_file(folder / "unbroken"));
  ASSERT_EQ(run("broken", 0, false), 0);  // a finished run has nothing left to do
  EXPECT_EQ(read_file(folder / "broken"), read_file(folder / "unbroken"));
  EXPECT_THAT(folder.entries(), testing::ElementsAre("broken", "broken.checkpoint", "broken.csv", "unbroken",
                                                     "unbroken.checkpoint", "unbroken.csv"));
}

TEST_F(Fit, AFinishedRunsCheckpointDoesntPassForTrainingOnOtherData) {
  options.checkpoint = folder / "run.ndg";
  Trainer(network(), options).fit(data);
  const FitData other{subset(data.training, {0, 1, 2})};
  EXPECT_TRUE(throws_error([&] { Trainer(network(), options).fit(other); }, {"finished run on 100", "these 3"}));
}

TEST_F(Fit, AnEpochUnderWayKeepsItsBatches) {
  options.checkpoint = folder / "run.ndg";
  options.checkpoint_steps = 2;
  options.learning_rate_function = [](int64_t step, int64_t /*epoch*/) {
    require(step < 3, "interrupted");
    return 0.01;
  };
  EXPECT_TRUE(throws_error([&] { Trainer(network(), options).fit(data); }, {"interrupted"}));
  options.batch_size = 10;
  EXPECT_TRUE(throws_error([&] { Trainer(network(), options).fit(data); }, {"batches of 16", "batches of 10"}));
}

}  // namespace
}  // namespace ndops::test
