// How nodes find their ops and arguments.

#include <cmath>
#include <fstream>

#include "ndops/ops/registry.h"
#include "ndops/train/trainer.h"
#include "samediff/writer.h"

namespace ndops::test {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The node's first result. The inputs are constants, and then again placeholders, which must give the same.
NDArray result_of(FlatNode node, const std::vector<NDArray>& arrays) {
  node.name = "result";
  Model fixed;
  Model fed;
  NamedArrays inputs;
  for (const NDArray& array : arrays) {
    node.inputs.push_back(fed.placeholder(fixed.constant(array), array.dtype()));
    inputs[node.inputs.back()] = array;
  }
  fixed.add(node);
  fed.add(node);
  const NDArray result = value_of(fixed.load(), "result");
  if (node.family == kRandom) return result;
  const TempDir folder;
  fed.load().save(folder / "a.ndg");
  EXPECT_THAT(value_of(Graph::load(folder / "a.ndg"), "result", inputs), near_array(result, 1e-12));
  return result;
}

NDArray matrix() { return array_of(kFloat64, {2, 3}, {1, -2, 3, 4, 0, -6}); }
NDArray ints(const std::vector<std::int32_t>& values) { return NDArray::vector(values); }
FlatArray scalar(double value) { return with_shape_info(NDArray::scalar(value)); }

TEST(CustomOps, AreFoundByNameAliasOrHash) {
  const std::vector<NDArray> inputs = {matrix(), matrix()};
  const auto expected = is_array(kFloat64, {2, 2}, {14, -14, -14, 52});
  EXPECT_THAT(result_of({.op = "matmul", .integers = {0, 1}}, inputs), expected);
  EXPECT_THAT(result_of({.op = "mmul", .integers = {0, 1, 0}}, inputs), expected);
  EXPECT_THAT(result_of({.op = "another_alias", .number = op_hash("matmul"), .integers = {0, 1}}, inputs), expected);
}

TEST(CustomOps, BatchNormsStatisticsAreNotTrained) {
  Model model;
  const std::string x = model.placeholder("x");
  const std::string mean = model.op("identity", {model.trainable("mean", doubles({1}))});
  const std::string variance = model.trainable("variance", doubles({4}));
  model.add({.name = "y",
             .op = "batchnorm",
             .inputs = {x, mean, variance, model.trainable("gain", doubles({1}))},
             .reals = {0},
             .integers = {1, 0}});
  Trainer trainer(model.load(), {.loss = "y", .updater = "sgd", .learning_rate = 1});
  EXPECT_EQ(trainer.step({{"x", array_of(kFloat64, {2, 1}, {5, 9})}}).loss, 3);
  const NamedArrays weights = trainer.model().weights();
  EXPECT_EQ(weights.at("mean").item<double>(), 1);
  EXPECT_EQ(weights.at("variance").item<double>(), 4);
  EXPECT_EQ(weights.at("gain").item<double>(), -2);
}

TEST(CustomOps, DropoutRestsOnlyInATrainersEvaluation) {
  Model model;
  const std::string scaled = model.op("multiply", {model.placeholder("x"), model.trainable("w", doubles({1}))});
  model.op("square", {model.add({.op = "dropout", .inputs = {scaled}, .reals = {0.5}})}, "y");
  const NamedArrays batch = {{"x", NDArray::ones({4000}, kFloat64)}};
  EXPECT_THAT(value_of(model.load(), "y", batch).to_vector<double>(), testing::Each(testing::AnyOf(0, 4)));
  Trainer trainer(model.load(), {.loss = "y"});
  EXPECT_EQ(trainer.evaluate(batch).loss, 1);
  EXPECT_NEAR(trainer.step(batch).loss, 2, 0.2);
}

TEST(CustomOps, ResultsTakeTheirDeclaredTypes) {
  EXPECT_THAT(result_of({.op = "add", .types = {kInt64}}, {NDArray::vector<int64_t>({1, 2}), NDArray::scalar(1.5)}),
              is_array(kInt64, {2}, {2, 3}));
}

TEST(CustomOps, GetEveryListOfArguments) {
  EXPECT_THAT(result_of({.op = "concat", .flags = {1}}, {doubles({1}), doubles({2}), NDArray::scalar(0)}),
              equals_array(doubles({1, 2})));
  EXPECT_THAT(result_of({.op = "clipbyvalue", .reals = {0, 2}}, {doubles({-1, 3})}), equals_array(doubles({0, 2})));
  EXPECT_TRUE(throws_error([] { result_of({.op = "check_numerics", .strings = {"in layer 3"}}, {doubles({kNan})}); },
                           {"in layer 3"}));
}

TEST(CustomOps, KeepTheMeaningOfFormsThatLibnd4jNoLongerReads) {
  const NDArray row = doubles({1, 2, 3, 4});
  // Window 2, stride 1, no padding of its own, "same", channels last.
  EXPECT_THAT(result_of({.op = "conv1d", .integers = {2, 1, 0, 1, 1}},
                        {row.reshape({1, 4, 1}), NDArray::ones({2, 1, 1}, kFloat64)}),
              is_array(kFloat64, {1, 4, 1}, {3, 5, 7, 4}));
  EXPECT_THAT(
      result_of({.op = "resize_bilinear", .integers = {1}}, {doubles({0, 4}).reshape({1, 1, 2, 1}), ints({1, 3})}),
      is_array(kFloat64, {1, 1, 3, 1}, {0, 2, 4}));
  EXPECT_THAT(result_of({.op = "top_k", .types = {kFloat64, kInt32}, .integers = {1, 3}}, {row}),
              equals_array(doubles({4, 3, 2})));
  const auto blocks = is_array(kFloat64, {2, 3, 1}, {0, 2, 4, 1, 3, 0});
  EXPECT_THAT(result_of({.op = "space_to_batch", .integers = {2, 1, 1}}, {row.reshape({1, 4, 1})}), blocks);
  EXPECT_THAT(result_of({.op = "space_to_batch"}, {row.reshape({1, 4, 1}), ints({2}), ints({1, 1}).reshape({1, 2})}),
              blocks);
  EXPECT_THAT(result_of({.op = "batch_to_space", .integers = {2, 0, 1}}, {row.reshape({2, 2, 1})}),
              is_array(kFloat64, {1, 3, 1}, {1, 3, 2}));
}

TEST(LegacyOps, EveryRowOfLibnd4jsTablesIsFoundByItsNameOrByItsNumberAlone) {
  std::ifstream rows(shared_folder("libnd4j") / "legacy_ops.tsv");
  if (!rows) GTEST_SKIP() << "libnd4j's legacy_ops.tsv isn't there; NDOPS_SHARED_DIR names the shared folder";
  const Names tables = {"TRANSFORM_FLOAT",
                        "TRANSFORM_SAME",
                        "TRANSFORM_BOOL",
                        "TRANSFORM_STRICT",
                        "TRANSFORM_ANY",
                        "REDUCE_FLOAT",
                        "REDUCE_SAME",
                        "REDUCE_LONG",
                        "REDUCE_BOOL",
                        "INDEX_REDUCE",
                        "SCALAR",
                        "SCALAR_BOOL",
                        "BROADCAST",
                        "BROADCAST_BOOL",
                        "PAIRWISE_TRANSFORM",
                        "PAIRWISE_BOOL",
                        "REDUCE3",
                        "SUMMARY_STATS",
                        "",
                        "",
                        "RANDOM"};
  const std::map<std::string, std::string> reductions = {
      {"IsFinite", "reduce_is_finite"}, {"IsInfOrNan", "reduce_is_inf_or_nan"}, {"IsNan", "reduce_is_nan"},
      {"IsInf", "reduce_is_inf"},       {"IsPositive", "reduce_is_positive"},   {"IsNegative", "reduce_is_negative"}};
  std::string table;
  std::string name;
  int count = 0;
  std::getline(rows, table);
  for (int number = 0; rows >> table >> number >> name; ++count) {
    const auto family = static_cast<Family>(std::ranges::find(tables, table) - tables.begin());
    std::string op = find_op(name).getOpName();
    if (family == kReduceBool && reductions.contains(name)) op = reductions.at(name);
    if (name == "MatchCondition" && family != kReduceLong) op = "match_condition_transform";
    const bool takes_two = (family >= kScalar && family <= kReduce3) || name == "Choice" || name == "ProbablisticMerge";
    for (const std::string& spelling : {name, std::string()}) {
      Model model;
      model.add({.name = "node",
                 .op = spelling,
                 .family = family,
                 .number = number,
                 .inputs = Names(takes_two ? 2 : 1, model.placeholder("x")),
                 .long_properties = {{"shape", {2}}}});
      std::map<std::string, int> counts = model.load().op_counts();
      counts.erase("samediff.unless_evaluating");  // it follows a dropout
      EXPECT_THAT(counts, testing::ElementsAre(testing::Key("libnd4j." + op))) << table << " " << name;
    }
  }
  EXPECT_GT(count, 290);
}

TEST(LegacyOps, ANameMeansTheOpOfItsOwnTable) {
  const NDArray x = doubles({1, kNan, 3});
  EXPECT_THAT(result_of({.op = "IsNan", .family = kTransformBool, .number = 2, .types = {kBool}}, {x}),
              is_array(kBool, {3}, {0, 1, 0}));
  EXPECT_THAT(result_of({.op = "IsNan", .family = kReduceBool, .number = 4, .types = {kBool}}, {x}),
              is_array(kBool, {}, {1}));
  EXPECT_THAT(
      result_of({.op = "MatchCondition", .family = kReduceLong, .number = 2, .types = {kInt64}, .reals = {0, 0, 3}},
                {x}),
      is_array(kInt64, {}, {2}));
  EXPECT_THAT(
      result_of({.op = "MatchCondition", .family = kPairwiseBool, .number = 5, .types = {kBool}, .reals = {0, 0, 3}},
                {x, doubles({2, 2, 2})}),
      is_array(kBool, {3}, {0, 0, 1}));
  EXPECT_THAT(result_of({.op = "gelu", .family = kTransformStrict, .number = 53}, {doubles({1})}),
              near_array(doubles({1 / (1 + std::exp(-1.702))}), 1e-12));
}

TEST(LegacyOps, PairwiseOnesThatJavaFilesUnderTransformsAreNotTakenForThose) {
  const std::vector<NDArray> inputs = {doubles({1, 5}), doubles({3, 2})};
  EXPECT_THAT(result_of({.op = "oneminus", .family = kTransformSame, .number = 7}, {inputs[0]}),
              equals_array(doubles({0, -4})));
  EXPECT_THAT(result_of({.op = "max_pairwise", .family = kTransformSame, .number = 7}, inputs),
              equals_array(doubles({3, 5})));
  EXPECT_THAT(result_of({.op = "copy", .family = kTransformSame, .number = 1}, inputs), equals_array(inputs[1]));
  EXPECT_THAT(result_of({.op = "oldgt", .family = kTransformBool, .number = 1, .types = {kBool}}, inputs),
              is_array(kBool, {2}, {0, 1}));
  EXPECT_THAT(result_of({.op = "axpy", .family = kTransformSame, .number = 10, .reals = {2, 2}}, inputs),
              equals_array(doubles({5, 12})));
  EXPECT_THAT(result_of({.op = "car", .family = kTransformSame, .number = 13, .reals = {4, 0, 0, 3}}, inputs),
              equals_array(doubles({1, 2})));
}

TEST(LegacyOps, ThoseOf2019KeepTheirMeaningThoughTheirNumbersMoved) {
  EXPECT_THAT(result_of({.op = "old_logsoftmax", .family = kTransformStrict, .number = 2}, {doubles({3, 3})}),
              near_array(doubles({std::log(0.5), std::log(0.5)}), 1e-12));
  EXPECT_THAT(result_of({.op = "elu", .family = kTransformStrict, .number = 35}, {doubles({-1})}),
              near_array(doubles({std::expm1(-1.0)}), 1e-12));
  EXPECT_THAT(
      result_of(
          {.op = "lessthanorequal_scalar", .family = kScalarBool, .number = 5, .types = {kBool}, .scalar = scalar(1)},
          {doubles({1, 2})}),
      is_array(kBool, {2}, {1, 0}));
  EXPECT_THAT(result_of({.op = "ismax", .family = kTransformAny, .number = 1, .reals = {1, 1}}, {matrix()}),
              is_array(kFloat64, {2, 3}, {0, 0, 1, 1, 0, 0}));
}

TEST(LegacyOps, TransformsTakeTheirParameters) {
  EXPECT_THAT(result_of({.op = "cas", .family = kTransformSame, .number = 13, .reals = {0, 9, 1e-5, 2}}, {matrix()}),
              is_array(kFloat64, {2, 3}, {1, 9, 3, 4, 0, 9}));
}

TEST(LegacyOps, TheScalarIsStoredOrASecondInput) {
  FlatNode node{.op = "rsub_scalar", .family = kScalar, .number = 5, .scalar = scalar(10)};
  EXPECT_THAT(result_of(node, {doubles({1, 2})}), equals_array(doubles({9, 8})));
  EXPECT_THAT(result_of(node, {doubles({1, 2}), NDArray::scalar(3.0)}), equals_array(doubles({2, 1})));
  node.scalar = with_shape_info(NDArray::ones({1, 1}));
  EXPECT_THAT(result_of(node, {doubles({1, 2})}), equals_array(doubles({0, -1})));
  EXPECT_THAT(result_of({.op = "leakyrelu", .family = kScalar, .number = 35, .reals = {0.5}, .scalar = scalar(0.5)},
                        {doubles({-4, 2})}),
              equals_array(doubles({-2, 2})));
  EXPECT_THAT(result_of({.op = "pow", .family = kScalar, .number = 31, .reals = {3}}, {doubles({2})}),
              equals_array(doubles({8})));
}

TEST(LegacyOps, ReductionsTakeAxesFromTheNodeUnlessAnInputGivesThem) {
  FlatNode node{.op = "reduce_sum", .family = kReduceSame, .flags = {0, 1}, .axes = {kAllAxes}};
  EXPECT_THAT(result_of(node, {matrix()}), is_array(kFloat64, {}, {0}));
  EXPECT_THAT(result_of(node, {matrix(), ints({0})}), equals_array(doubles({5, -2, -3})));
  EXPECT_THAT(result_of(node, {matrix(), ints({kAllAxes})}), is_array(kFloat64, {}, {0}));
  node.axes = {-1};
  node.flags = {1, 1};
  EXPECT_THAT(result_of(node, {matrix()}), is_array(kFloat64, {2, 1}, {2, -2}));
  EXPECT_THAT(result_of(node, {matrix(), NDArray::scalar(0)}), is_array(kFloat64, {1, 3}, {5, -2, -3}));
  node.axes = {};
  EXPECT_THAT(result_of(node, {matrix()}), is_array(kFloat64, {1, 1}, {0}));
}

TEST(LegacyOps, AnEmptyInputOfAxesReducesNothing) {
  for (const std::uint8_t keeps : {0, 1}) {
    EXPECT_THAT(result_of({.op = "reduce_mean", .family = kReduceFloat, .flags = {keeps, 1}}, {matrix(), ints({})}),
                equals_array(matrix()));
  }
}

TEST(LegacyOps, IndexReductionsTakeAxesAndConditions) {
  EXPECT_THAT(
      result_of({.op = "iamax", .family = kIndexReduce, .number = 2, .types = {kInt64}, .flags = {1, 1}, .axes = {1}},
                {matrix()}),
      is_array(kInt64, {2, 1}, {2, 2}));
  EXPECT_THAT(result_of({.op = "first_index",
                         .family = kIndexReduce,
                         .number = 4,
                         .types = {kInt64},
                         .reals = {0, 0, 2},
                         .flags = {0, 1},
                         .axes = {1}},
                        {matrix()}),
              is_array(kInt64, {2}, {1, 2}));
}

TEST(LegacyOps, StatisticsAndDistancesTakeTheirFlagsFromProperties) {
  FlatNode variance{.op = "var", .family = kSummaryStats, .axes = {0}};
  EXPECT_THAT(result_of(variance, {doubles({1, 3})}), is_array(kFloat64, {}, {2}));
  variance.flag_properties = {{"biasCorrected", false}, {"keepDims", true}};
  EXPECT_THAT(result_of(variance, {doubles({1, 3})}), is_array(kFloat64, {1}, {1}));

  FlatNode dot{.op = "dot", .family = kReduce3, .number = 3, .axes = {1}, .flag_properties = {{"keepDims", true}}};
  EXPECT_THAT(result_of(dot, {matrix(), matrix()}), is_array(kFloat64, {2, 1}, {14, 52}));
  dot.flag_properties = {{"isComplex", true}};
  EXPECT_THAT(result_of(dot, {matrix(), matrix()}), is_array(kFloat64, {2, 2}, {14, -14, -14, 52}));
  EXPECT_THAT(result_of({.op = "euclidean", .family = kReduce3, .number = 1, .reals = {0, 0}, .axes = {kAllAxes}},
                        {doubles({0, 0}), doubles({3, 4})}),
              is_array(kFloat64, {}, {5}));
}

TEST(LegacyOps, BroadcastsLayTheSecondOperandAlongTheirAxes) {
  FlatNode node{.op = "broadcastadd", .family = kBroadcast, .long_properties = {{"dimension", {0}}}};
  const auto expected = is_array(kFloat64, {2, 3}, {11, 8, 13, 24, 20, 14});
  EXPECT_THAT(result_of(node, {matrix(), doubles({10, 20})}), expected);
  EXPECT_THAT(result_of(node, {matrix(), doubles({10, 20}).reshape({1, 2})}), expected);
  EXPECT_TRUE(throws_error([&] { result_of(node, {matrix(), doubles({1, 2, 3})}); }, {"result", "axes [0]"}));
  // Java calls its comparing broadcasts plain ones.
  node.op = "broadcast_greaterthan";
  node.number = 1;
  node.types = {kBool};
  EXPECT_THAT(result_of(node, {matrix(), doubles({2, 0})}), is_array(kBool, {2, 3}, {0, 0, 1, 1, 0, 0}));
}

TEST(LegacyOps, RandomOnesTakeTheirShapeFromPropertiesOrInputs) {
  const auto mean_of = [](const char* op, int number, const std::vector<double>& reals) {
    const NDArray draws = result_of(
        {.op = op, .family = kRandom, .number = number, .reals = reals, .long_properties = {{"shape", {100, 200}}}},
        {});
    EXPECT_EQ(draws.spec(), placeholder(kFloat64, {100, 200}).spec());
    return call_op("reduce_mean", {draws})[0].item<double>();
  };
  EXPECT_NEAR(mean_of("distribution_uniform", 0, {2, 4}), 3, 0.1);
  EXPECT_NEAR(mean_of("distribution_gaussian", 6, {-5, 1}), -5, 0.1);
  EXPECT_NEAR(mean_of("distribution_bernoulli", 7, {0.25}), 0.25, 0.05);
  EXPECT_NEAR(mean_of("distribution_binomial", 8, {10, 0.5}), 5, 0.1);
  EXPECT_NEAR(mean_of("PoissonDistribution", 15, {2}), 2, 0.1);

  FlatNode line{
      .op = "linspace", .family = kRandom, .number = 4, .reals = {1, 2}, .long_properties = {{"length", {3}}}};
  EXPECT_THAT(result_of(line, {}), equals_array(doubles({1, 1.5, 2})));
  EXPECT_THAT(result_of(line, {NDArray::scalar(0.0), NDArray::scalar(6.0), NDArray::scalar(4)}),
              equals_array(doubles({0, 2, 4, 6})));
}

TEST(LegacyOps, OnlyTheInvertedDropoutScales) {
  const auto largest = [](const char* op, int number) {
    const NDArray kept =
        result_of({.op = op, .family = kRandom, .number = number, .reals = {0.5}}, {NDArray::ones({200})});
    return call_op("reduce_max", {kept})[0].item<double>();
  };
  EXPECT_EQ(largest("dropout", 1), 1);
  EXPECT_EQ(largest("dropout_inverted", 2), 2);
}

}  // namespace
}  // namespace ndops::test
