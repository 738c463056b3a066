// Readers made of others, and standardisation.

#include <cmath>

#include "data/samples.h"
#include "ndops/data/standardization.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/random.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ndops/train/trainer.h"

namespace ndops::test {
namespace {

using testing::ElementsAre;

ReaderPtr numbered(int64_t count, double first = 0) {
  const NDArray numbers = counting(kFloat32, {count, 1}, first);
  return memory_reader(numbers, {.labels = numbers, .responses = numbers});
}

std::shared_ptr<ScriptedReader> with_names(std::vector<std::string> names, std::vector<int64_t> labels) {
  auto reader = std::make_shared<ScriptedReader>(labels.size());
  reader->names = std::move(names);
  reader->labels = std::move(labels);
  return reader;
}

TEST(MergeFeatures, JoinsFlattenedSamplesInOrder) {
  const ReaderPtr merged = merge_features(
      {memory_reader(counting(kUInt8, {2, 2, 2})), numbered(2, 20), memory_reader(counting(kInt8, {2}, -2))},
      numbered(2, 5));
  merged->load();
  merged->load();
  for (const ReaderPtr& reader : {merged, merged->clone()}) {
    EXPECT_THAT(data_of(reader), is_array(kFloat32, {2, 6}, {0, 1, 2, 3, 20, -2, 4, 5, 6, 7, 21, -1}));
    EXPECT_THAT(data_of(reader, kFloat64), is_array(kFloat64, {2, 6}, {0, 1, 2, 3, 20, -2, 4, 5, 6, 7, 21, -1}));
    EXPECT_THAT(labels_of(reader), ElementsAre(5, 6));
    EXPECT_THAT(responses_of(reader), is_array(kFloat32, {2, 1}, {5, 6}));
    EXPECT_EQ(reader->class_count(), 7);
  }
}

TEST(MergeFeatures, ChildrenWriteStraightIntoTheBatch) {
  const auto child = std::make_shared<ScriptedReader>(1);
  const void* written = nullptr;
  child->on_fetch = [&](int64_t, const void* destination) { written = destination; };
  const ReaderPtr merged = merge_features({memory_reader(counting(kInt64, {1, 3})), child});
  const NDArray batch = data_of(merged);
  EXPECT_EQ(written, batch.data<int64_t>() + 3);
  merged->load();
  merged->clone()->load();
  EXPECT_EQ(child->loads, 1);
}

TEST(MergeFeatures, IdsBesideFloatsStayExact) {
  const ReaderPtr merged = merge_features({numbered(1), memory_reader(array_of(kInt32, {1}, {16'777'217}))});
  EXPECT_THAT(data_of(merged), is_array(kFloat64, {1, 2}, {0, 16'777'217}));
}

TEST(MergeFeatures, ChecksEveryCountAtLoad) {
  EXPECT_TRUE(
      fails_to_load(merge_features({numbered(3), numbered(3), numbered(4)}), {"child 2 has 4", "child 0 has 3"}));
  EXPECT_TRUE(fails_to_load(merge_features({numbered(3)}, numbered(5)), {"label reader has 5", "child 0 has 3"}));
  EXPECT_TRUE(fails_to_load(merge_features({numbered(3)}, merge_features({numbered(3)})), {"neither labels"}));
  EXPECT_TRUE(fails_to_load(merge_features({}), {"at least one child"}));
  EXPECT_TRUE(fails_to_load(merge_features({numbered(3), nullptr}), {"child 1 is null"}));
  EXPECT_TRUE(fails_to_load(merge_features({numbered(3), array_file_reader("missing.npy")}),
                            {"missing.npy", "child 1 of merge_features"}));
}

TEST(MergeFeatures, HasNoLabelsWithoutALabelReader) {
  const ReaderPtr merged = merge_features({numbered(3)})->clone();
  float response = 0;
  EXPECT_EQ(merged->class_count(), 0);
  EXPECT_TRUE(throws_error([&] { merged->fetch_label(0); }, {"label reader"}));
  EXPECT_TRUE(throws_error([&] { merged->fetch_response(0, kFloat32, &response); }, {"label reader"}));
  EXPECT_TRUE(throws_error([&] { labels_of(merged); }, {"takes labels"}));
}

TEST(MergeFeatures, ShufflingKeepsChildrenAndLabelsInStep) {
  Loader loader(merge_features({numbered(50), merge_samples({numbered(20), numbered(30, 20)})}, numbered(50)),
                {.target = {Slot::Source::kLabel}}, {.batch_size = 50, .shuffle = true});
  const Batch& batch = *loader.next();
  const std::vector<int64_t> labels = batch.target().to_vector<int64_t>();
  EXPECT_FALSE(std::ranges::is_sorted(labels));
  EXPECT_EQ(batch.input()(Slice{}, 0).to_vector<int64_t>(), labels);
  EXPECT_EQ(batch.input()(Slice{}, 1).to_vector<int64_t>(), labels);
}

TEST(MergeSamples, PutsChildrenEndToEndEmptyOnesToo) {
  const ReaderPtr merged = merge_samples({numbered(0), numbered(2, 7), numbered(0), numbered(1, 3), numbered(0)});
  merged->load();
  merged->load();
  EXPECT_THAT(data_of(merged), is_array(kFloat32, {3, 1}, {7, 8, 3}));
  EXPECT_THAT(labels_of(merged->clone()), ElementsAre(7, 8, 3));
  EXPECT_THAT(responses_of(merged), is_array(kFloat32, {3, 1}, {7, 8, 3}));
  EXPECT_EQ(merged->class_count(), 9);
  EXPECT_TRUE(throws_error([&] { merged->fetch_label(3); }, {"sample 3", "3 samples"}));
}

TEST(MergeSamples, MatchesClassesByName) {
  const ReaderPtr merged = merge_samples({with_names({"cat", "dog"}, {0, 1}), with_names({"ant", "cat"}, {0, 1})});
  EXPECT_THAT(labels_of(merged), ElementsAre(0, 1, 2, 0));
  EXPECT_EQ(merged->class_count(), 3);
  EXPECT_THAT(subset(merge_features({merged}, merged), {0})->class_names(), ElementsAre("cat", "dog", "ant"));
}

TEST(MergeSamples, ChecksShapesAndTargetsAtLoad) {
  const auto plain = [](IntSpan shape) { return memory_reader(counting(kFloat32, shape)); };
  const NDArray x = counting(kFloat32, {2, 1});
  EXPECT_TRUE(fails_to_load(merge_samples({plain({1, 2, 3}), plain({1, 3, 2})}), {"child 1", "[3,2]", "[2,3]"}));
  EXPECT_TRUE(fails_to_load(merge_samples({numbered(2), memory_reader(x, {.labels = x})}),
                            {"child 1 has no responses", "child 0 has responses of shape [1]"}));
  EXPECT_TRUE(
      fails_to_load(merge_samples({memory_reader(x, {.labels = x}), plain({2, 1})}), {"child 1 has no labels"}));
  EXPECT_TRUE(fails_to_load(merge_samples({memory_reader(x, {.labels = x}), with_names({"a"}, {0})}), {"named"}));
}

TEST(Subset, TakesTheSamplesInTheOrderGiven) {
  const ReaderPtr chosen = subset(numbered(5), {4, 1, 1});
  EXPECT_THAT(data_of(chosen), is_array(kFloat32, {3, 1}, {4, 1, 1}));
  EXPECT_THAT(labels_of(subset(chosen, {2, 0})), ElementsAre(1, 4));
  EXPECT_THAT(responses_of(chosen), is_array(kFloat32, {3, 1}, {4, 1, 1}));
  EXPECT_TRUE(throws_error([&] { chosen->fetch_label(3); }, {"sample 3"}));
  EXPECT_TRUE(fails_to_load(subset(numbered(5), {5}), {"sample 5", "5 samples"}));
}

TEST(SplitSamples, DealsOutEachSampleOnceByTheSeed) {
  const auto [training, validation] = split_samples(numbered(100), 0.29, 1);
  EXPECT_EQ(validation->sample_count(), 29);
  EXPECT_THAT(labels_of(merge_samples({training, validation})),
              testing::UnorderedElementsAreArray(labels_of(numbered(100))));
  EXPECT_EQ(labels_of(split_samples(numbered(100), 0.29, 1).validation), labels_of(validation));
  EXPECT_NE(labels_of(split_samples(numbered(100), 0.29, 2).validation), labels_of(validation));
}

TEST(SplitSamples, OnlyAShareOfZeroLeavesAPartEmpty) {
  const DataSplit none = split_samples(numbered(3), 0);
  EXPECT_THAT(labels_of(none.training), ElementsAre(0, 1, 2));
  EXPECT_EQ(Loader(none.validation, {}, {}).next(), nullptr);
  EXPECT_EQ(split_samples(numbered(3), 0.01).validation->sample_count(), 1);
  EXPECT_EQ(split_samples(numbered(3), 0.99).training->sample_count(), 1);
  EXPECT_TRUE(throws_error([] { split_samples(numbered(1), 0.5); }, {"2 samples"}));
  for (const double share : {-0.1, 1.0, std::nan("")})
    EXPECT_TRUE(throws_error([&] { split_samples(numbered(3), share); }, {"share"}));
}

TEST(Standardization, FitsWithoutCancellationAndSparesConstants) {
  const NDArray data =
      array_of(kFloat64, {4, 3}, {1, 1e12 - 3, 0.1, 1, 1e12 + 3, 0.1, 5, 1e12 - 3, 0.1, 5, 1e12 + 3, 0.1});
  const ReaderPtr raw = memory_reader(data, {.labels = counting(kInt8, {4})});
  const Standardization fitted = fit_standardization(raw);
  EXPECT_THAT(fitted.mean, is_array_near(kFloat64, {3}, {3, 1e12, 0.1}, 1e-15));
  EXPECT_THAT(fitted.deviation, is_array_near(kFloat64, {3}, {2, 3, 1}, 1e-12));
  const ReaderPtr scaled = standardized(raw, fitted);
  EXPECT_THAT(data_of(scaled, kFloat32), is_array(kFloat32, {4, 3}, {-1, -1, 0, -1, 1, 0, 1, -1, 0, 1, 1, 0}));
  EXPECT_THAT(labels_of(scaled), ElementsAre(0, 1, 2, 3));
}

TEST(Standardization, PoolsOverAxes) {
  set_seed(1);
  const NDArray images = (randomuniform({5, 3, 30, 31}, 0, 80) * counting(kFloat32, {3, 1, 1}, 1)).as_type(kUInt8);
  const NDArray exact = images.as_type(kFloat64);
  const NDArray mean = reduce_mean(exact, {0, 2, 3}).reshape({3, 1, 1});
  const NDArray deviation = sqrt(reduce_mean((exact - mean) * (exact - mean), {0, 2, 3})).reshape({3, 1, 1});
  const Standardization fitted = fit_standardization(memory_reader(images), {1, -1});
  EXPECT_THAT(fitted.mean, near_array(mean, 1e-12));
  EXPECT_THAT(fitted.deviation, near_array(deviation, 1e-12));
  EXPECT_THAT(data_of(standardized(memory_reader(images), fitted)),
              near_array(((exact - mean) / deviation).as_type(kFloat32), 1e-6));
}

TEST(Standardization, RefusesWhatWouldGiveNan) {
  const auto fit = [](const std::vector<double>& values) {
    fit_standardization(memory_reader(array_of(kFloat64, {std::ssize(values) / 2, 2}, values)));
  };
  EXPECT_TRUE(throws_error([&] { fit({1, 2, 3, 4, 5, NAN}); }, {"sample 2", "nan", "column 1"}));
  EXPECT_TRUE(throws_error([&] { fit({1e200, 0, -1e200, 0}); }, {"column 0", "overflows"}));
  EXPECT_TRUE(throws_error([&] { fit({}); }, {"no samples"}));
  const NDArray ones = NDArray::ones({2});
  EXPECT_TRUE(throws_error([&] { standardized(numbered(1), {ones, ones * 0}); }, {"deviations above 0"}));
  EXPECT_TRUE(throws_error([&] { standardized(numbered(1), {ones, ones[0]}); }, {"[2]", "[]"}));
  EXPECT_TRUE(fails_to_load(standardized(numbered(1), {ones, ones}), {"[2]", "[1]"}));
}

Graph identity_of(DataType dtype, const PartialShape& shape) {
  return Graph::trace({{"x", dtype, shape}}, {"y"}, [](ArraySpan in) { return Arrays{in[0]}; });
}

TEST(Standardization, IsSavedWithTheModelAsConstants) {
  const NDArray w = counting(kFloat32, {2, 2}, 1);
  const Graph model =
      Graph::trace({{"other", kFloat32, {}}, {"x", kFloat32, {-1, 2}}}, {"y"},
                   [&](ArraySpan in) { return Arrays{matmul(in[1], w) + in[1] + in[0]}; }, {{"x.mean", w}});
  // float32 can't hold the second column's mean.
  const NDArray raw = array_of(kFloat32, {2, 2}, {1, 16'000'000, 5, 16'000'001});
  const TempDir dir;
  model.save(dir / "plain.ndg");
  with_standardization(Graph::load(dir / "plain.ndg"), fit_standardization(memory_reader(raw)), "x")
      .save(dir / "m.ndg");
  const Graph loaded = Graph::load(dir / "m.ndg");
  EXPECT_THAT(loaded.run({NDArray::scalar(10.0F), raw})[0], is_array(kFloat32, {2, 2}, {5, 3, 15, 17}));
  for (const WeightInfo& weight : loaded.weight_infos())
    EXPECT_EQ(weight.role, weight.name == "x.mean" ? WeightRole::kParameter : WeightRole::kConstant);
}

TEST(Standardization, InTheModelOrInTheReaderTrainsAlike) {
  const NDArray w = NDArray::zeros({2, 1});
  const Graph model = Graph::trace({{"x", kFloat32, {-1, 2}}}, {"y"},
                                   [&](ArraySpan in) { return Arrays{matmul(in[0], w)}; }, {{"w", w}});
  const ReaderPtr raw =
      memory_reader(counting(kFloat32, {40, 2}, 5000), {.responses = counting(kFloat32, {40, 1}, -19.5)});
  const auto [training, validation] = split_samples(raw, 0);
  const Standardization numbers = fit_standardization(training);
  const TrainOptions options = {.loss = "mse", .updater = "sgd", .learning_rate = 0.1, .epochs = 10, .batch_size = 8};
  Trainer in_model(with_standardization(model, numbers), options);
  in_model.fit({training, validation});
  Trainer in_reader(model, options);
  in_reader.fit({standardized(training, numbers)});
  for (const Graph& trained : {in_model.model(), with_standardization(in_reader.model(), numbers)})
    EXPECT_THAT(trained.run({data_of(raw)})[0], near_array(responses_of(raw), 1e-4));
}

TEST(Standardization, FollowsTheInputsTypeAndShape) {
  const NDArray raw = counting(kFloat32, {3, 2, 3}, 500) * counting(kFloat32, {3}, 1);
  const Standardization fitted = fit_standardization(memory_reader(raw));
  const NDArray expected = data_of(standardized(memory_reader(raw), fitted));
  for (const DataType dtype : {kFloat16, kFloat32, kFloat64}) {
    for (const Dims& shape : {Dims{-1, 2, 3}, Dims{-1, 6}, Dims{-1, 2, 3, 1}}) {
      const Graph model = with_standardization(identity_of(dtype, PartialShape(shape)), fitted);
      EXPECT_THAT(model.run({raw.reshape(shape).as_type(dtype)})[0],
                  near_array(expected.reshape(shape).as_type(dtype), 1e-6));
    }
  }
  EXPECT_TRUE(
      throws_error([&] { with_standardization(identity_of(kFloat32, {-1, 3, 2}), fitted); }, {"[2,3]", "[?,3,2]"}));
  EXPECT_TRUE(throws_error([&] { with_standardization(identity_of(kInt32, {-1, 6}), fitted); }, {"'x'", "int32"}));
  EXPECT_TRUE(throws_error([&] { with_standardization(identity_of(kFloat32, {-1, 6}), fitted, "z"); },
                           ErrorCode::kNotFound, {"'z'"}));
}

}  // namespace
}  // namespace ndops::test
