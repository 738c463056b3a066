#include <cmath>

#include "train/small_models.h"

namespace ndops::test {
namespace {

using testing::ElementsAre;

// ---- Initialisers

TEST(Initializers, HaveTheirMeansAndDeviations) {
  // The fans are 9 * 40 and 9 * 160.
  const std::tuple<const char*, double, double> cases[] = {{"zeros", 0, 0},
                                                           {"ones", 1, 0},
                                                           {"constant(-2.5)", -2.5, 0},
                                                           {"uniform(1, 4)", 2.5, std::sqrt(0.75)},
                                                           {"normal", 0, 1},
                                                           {" normal (3,2e-2) ", 3, 0.02},
                                                           {"glorot_uniform", 0, 1.0 / 30},
                                                           {"glorot_normal(3)", 0, 0.1},
                                                           {"he_uniform()", 0, std::sqrt(1.0 / 180)},
                                                           {"he_normal", 0, std::sqrt(1.0 / 180)}};
  for (const auto& [call, mean, stdev] : cases) {
    const NDArray weight = Initializer::parse(call).make({3, 3, 40, 160}, kFloat64);
    EXPECT_NEAR(reduce_mean(weight).item<double>(), mean, 0.02 * stdev) << call;
    EXPECT_NEAR(reduce_stdev(weight).item<double>(), stdev, 0.02 * stdev) << call;
    const bool has_tails = largest(weight - mean) > 1.74 * stdev;
    EXPECT_EQ(has_tails, std::string_view(call).find("normal") != std::string_view::npos) << call;
  }
}

TEST(Initializers, OrthogonalWorksAlongTheShorterSide) {
  const NDArray tall = Initializer::orthogonal(2).make({2, 3, 2}).reshape({6, 2});
  const NDArray wide = Initializer::orthogonal().make({2, 5});
  EXPECT_THAT(matmul(tall.transpose(), tall), is_array_near(kFloat32, {2, 2}, {4, 0, 0, 4}, 1e-6));
  EXPECT_THAT(matmul(wide, wide.transpose()), is_array_near(kFloat32, {2, 2}, {1, 0, 0, 1}, 1e-6));
}

TEST(Initializers, SayWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {{"xavier", "there is no initialiser 'xavier'"},
                                                       {"", "there is no initialiser"},
                                                       {"normal(0, 1", "must end in ')'"},
                                                       {"normal(0,)", "in place of a number"},
                                                       {"normal(1x)", "'1x'"},
                                                       {"uniform(1)", "takes 2 number(s), not 1"},
                                                       {"uniform(2, 1)", "not 2 and 1"},
                                                       {"normal(0, -1)", "at least 0"},
                                                       {"constant(nan)", "finite"},
                                                       {"he_normal(-1)", "gain"}};
  for (const auto& entry : cases) EXPECT_TRUE(throws_error([&] { Initializer::parse(entry.first); }, {entry.second}));
  EXPECT_TRUE(throws_error([] { Initializer::he_normal().make({4}); }, {"two axes", "[4]"}));
  EXPECT_TRUE(throws_error([] { Initializer::normal().make({4}, kInt32); }, {"floating", "int32"}));
}

// ---- Names

TEST(Layers, WeightsDependOnTheSeedAndTheirNamesAlone) {
  const Layer one = [](Layers& layers, const NDArray& x) { return layers.dense("a", x, 3); };
  const Layer two = [](Layers& layers, const NDArray& x) { return layers.dense("a", layers.dense("b", x, 3), 3); };
  set_seed(5);
  const NDArray undisturbed = random_normal({4});
  set_seed(5);
  const NDArray alone = model_of({-1, 3}, one).weights().at("a.weight");
  const NamedArrays both = model_of({-1, 3}, two).weights();
  EXPECT_THAT(random_normal({4}), equals_array(undisturbed));
  EXPECT_THAT(both.at("a.weight"), equals_array(alone));
  EXPECT_GT(largest(both.at("b.weight") - alone), 0.1);
  EXPECT_GT(largest(model_of({-1, 3}, one, kFloat32, 1).weights().at("a.weight") - alone), 0.1);
  EXPECT_THAT(model_of({-1, 3}, one, kFloat64).weights().at("a.weight"), equals_array(alone.as_type(kFloat64)));
}

TEST(Layers, ANameUsedAgainSharesItsWeightsAlsoInALoopAndAnotherTrace) {
  Layers layers;
  const auto scaled = [&](const NDArray& x) { return x * layers.parameter("w", {1}, Initializer::constant(3)); };
  const Graph twice =
      Graph::trace({{"x", kFloat32, {1}}}, {"y"}, [&](ArraySpan in) { return Arrays{scaled(scaled(in[0]))}; });
  const Graph loop = Graph::trace({{"x", kFloat32, {1}}}, {"y"}, [&](ArraySpan in) {
    return while_loop([](ArraySpan s) { return s[0] < 20; }, [&](ArraySpan s) { return Arrays{scaled(s[0])}; }, in);
  });
  EXPECT_THAT(names_of(twice), ElementsAre("w[1]"));
  EXPECT_THAT(twice.gradients("y").run({floats({1}, {1})})[1], is_array(kFloat32, {1}, {6}));
  EXPECT_THAT(loop.run({floats({1}, {1})})[0], is_array(kFloat32, {1}, {27}));
  EXPECT_TRUE(loop.weights().at("w").shares_buffer_with(twice.weights().at("w")));
}

TEST(Layers, AHeadOnALoadedGraphKeepsItsNamesAndRoles) {
  const Graph base = saved_and_loaded(model_of({-1, 3}, [](Layers& layers, const NDArray& x) {
    return layers.batch_norm("norm", layers.dense("fc", x, 4, {.bias = false}));
  }));
  const Graph whole =
      model_of({-1, 3}, [&](Layers& layers, const NDArray& x) { return layers.dense("fc", base.run({x})[0], 2); });
  EXPECT_THAT(names_of(whole),
              ElementsAre("fc.bias[2]", "fc.weight[3,4]", "fc.weight_2[4,2]", "norm.bias[4]", "norm.weight[4]"));
  EXPECT_THAT(names_of(whole, WeightRole::kStatistic), ElementsAre("norm.running_mean[4]", "norm.running_var[4]"));
  Trainer trainer(whole, {.loss = "mse"});
  trainer.step({{"x", noise({5, 3})}, {"target", noise({5, 2})}});
  EXPECT_GT(largest(trainer.model().weights().at("norm.running_mean")), 0);
}

TEST(Layers, ErrorsNameTheLayer) {
  const auto fails = [](const PartialShape& shape, const Layer& layer, std::string_view part) {
    return throws_error([&] { model_of(shape, layer); }, {part, "at layer 'a'"});
  };
  using X = const NDArray&;
  EXPECT_TRUE(fails({2, -1}, [](Layers& l, X x) { return l.dense("a", x, 3); }, "[2,?]"));
  EXPECT_TRUE(fails({2, 2}, [](Layers& l, X x) { return l.dense("a", x, 0); }, "'outputs' must be at least 1"));
  EXPECT_TRUE(
      fails({2, 2}, [](Layers& l, X x) { return l.dense("a", l.dense("a", x, 3), 3); }, "made as float32[2,3]"));
  EXPECT_TRUE(fails({2, 2}, [](Layers& l, X x) { return l.conv("a", x, 3, {1}); }, "one to three more"));
  EXPECT_TRUE(fails({2, 2, 4}, [](Layers& l, X x) { return l.conv("a", x, 3, {1, 1}); }, "'window' needs one number"));
  EXPECT_TRUE(fails({2, 2}, [](Layers& l, X x) { return l.lstm("a", x, 3).h; }, "[batch, steps, features]"));
  EXPECT_TRUE(fails({2, 2, 4}, [](Layers& l, X x) { return l.attention("a", x, x, 3); }, "among 3 heads"));
  EXPECT_TRUE(fails({2, 2}, [](Layers& l, X x) { return l.batch_norm("a", x, {.momentum = 2}); }, "from 0 to 1"));
  EXPECT_TRUE(throws_error([] { Layers::dropout(noise({2}), 1); }, {"below 1"}));
}

// ---- Each layer

TEST(Layers, DefaultsHavePyTorchsSpreads) {
  const NamedArrays weights = model_of({-1, 4, 16}, [](Layers& layers, const NDArray& x) {
                                const NDArray y = layers.conv("conv", layers.dense("dense", x, 400), 400, {25});
                                const NDArray z = layers.lstm("lstm", y(Slice{}, Slice{0, 2}), 64).sequence;
                                return layers.attention("att", z, z, 2);
                              }).weights();
  const std::pair<const char*, double> bounds[] = {{"dense.weight", 0.25}, {"dense.bias", 0.25},
                                                   {"conv.weight", 0.1},   {"conv.bias", 0.1},
                                                   {"lstm.weight", 0.125}, {"lstm.recurrent_weight", 0.125},
                                                   {"lstm.bias", 0.125},   {"att.key.weight", std::sqrt(6.0 / 256)},
                                                   {"att.key.bias", 0},    {"att.output.weight", 0.125},
                                                   {"att.output.bias", 0}};
  for (const auto& [name, bound] : bounds) EXPECT_NEAR(largest(weights.at(name)), 0.985 * bound, 0.015 * bound) << name;
}

TEST(Layers, DenseWorksAlongTheLastAxisAndTakesIntegers) {
  const Graph model = model_of(
      {-1, -1, 2},
      [](Layers& layers, const NDArray& x) {
        return layers.dense("fc", x, 1,
                            {.initializer = Initializer::constant(2), .bias_initializer = Initializer::constant(1)});
      },
      kUInt8);
  EXPECT_THAT(model.run({array_of(kUInt8, {1, 2, 2}, {1, 2, 200, 100})})[0], is_array(kFloat32, {1, 2, 1}, {7, 601}));
}

TEST(Layers, ConvFollowsTheInputsRankAndFormat) {
  Layers layers;
  const ConvOptions sums = {
      .dilation = {2}, .padding = Padding::kCausal, .bias = false, .initializer = Initializer::constant(1)};
  EXPECT_THAT(layers.conv("line", floats({1, 1, 4}, {1, 2, 3, 4}), 1, {2}, sums),
              is_array(kFloat32, {1, 1, 4}, {1, 2, 4, 6}));
  EXPECT_EQ(layers.conv("cube", noise({1, 2, 4, 5, 6}), 3, {1, 2, 3}).shape(), Dims({1, 3, 4, 4, 4}));

  const Graph model = model_of({-1, -1, -1, 2}, [](Layers& own, const NDArray& x) {
    return own.conv("c", x, 4, {3, 2}, {.stride = {2, 1}, .pad = {1}, .data_format = DataFormat::kNHWC});
  });
  EXPECT_THAT(names_of(model), ElementsAre("c.bias[4]", "c.weight[3,2,2,4]"));
  const NDArray x = noise({2, 5, 6, 2});
  const NDArray expected = conv2d(x, model.weights().at("c.weight"), model.weights().at("c.bias"),
                                  {.stride = {2, 1}, .pad = {1, 1}, .data_format = DataFormat::kNHWC});
  EXPECT_THAT(model.run({x})[0], near_array(expected, 1e-5));
}

TEST(Layers, EmbeddingGivesRows) {
  const Graph model =
      model_of({-1, -1}, [](Layers& layers, const NDArray& x) { return layers.embedding("e", x, 500, 20); }, kInt64);
  const NDArray table = model.weights().at("e.weight");
  EXPECT_NEAR(reduce_stdev(table).item<double>(), 1, 0.03);
  EXPECT_THAT(model.run({array_of(kInt64, {1, 2}, {7, 3})})[0][0], equals_array(stack({table[7], table[3]})));
}

TEST(Layers, LstmCarriesItsStates) {
  Layers layers;
  const Initializer one = Initializer::constant(1);
  LstmOptions options = {
      .initializer = one, .recurrent_initializer = one, .bias_initializer = Initializer::constant(0)};
  const NDArray x = floats({1, 2, 1}, {1, -2});
  // Each gate is sigmoid(x + h), c becomes gate * (c + tanh(x + h)), and h gate * tanh(c).
  double h = 0;
  double c = 0;
  std::vector<double> all;
  for (const double input : {1, -2}) {
    const double gate = 1 / (1 + std::exp(-input - h));
    c = gate * (c + std::tanh(input + h));
    all.push_back(h = gate * std::tanh(c));
  }
  const LstmResult whole = layers.lstm("l", x, 1, options);
  EXPECT_THAT(whole.sequence, is_array_near(kFloat32, {1, 2, 1}, all, 1e-6));
  EXPECT_THAT(whole.c, is_array_near(kFloat32, {1, 1}, {c}, 1e-6));

  const LstmResult first = layers.lstm("l", x, 1, {.lengths = array_of(kInt32, {1}, {1})});
  const LstmResult second = layers.lstm("l", x(Slice{}, Slice{1}), 1, {.h = first.h, .c = first.c});
  EXPECT_THAT(second.h, is_array_near(kFloat32, {1, 1}, {h}, 1e-6));
}

TEST(Layers, LstmHasWeightsForEachDirectionAndTakesAnUnknownLength) {
  const Graph model = model_of({-1, Extent::between(1, 100), 3}, [](Layers& layers, const NDArray& x) {
    return layers.lstm("l", x, 2, {.bidirectional = true}).sequence;
  });
  const NDArray x = noise({2, 4, 3});
  const NDArray y = model.run({x})[0];
  const Slice all;
  const Slice back = {.step = -1};
  Layers same;
  EXPECT_THAT(y(all, all, Slice{0, 2}), near_array(same.lstm("l", x, 2).sequence, 1e-6));
  EXPECT_THAT(y(all, back, Slice{2, 4}), near_array(same.lstm("l.backward", x(all, back), 2).sequence, 1e-6));
}

TEST(Layers, AttentionJoinsItsHeads) {
  Graph model = build_model(
      {{"x", kFloat32, {-1, -1, 4}}, {"context", kFloat32, {-1, -1, 3}}}, {"y"},
      [](Layers& layers, ArraySpan in) { return Arrays{layers.attention("a", in[0], in[1], 2, {.is_causal = true})}; });
  for (const char* name : {"a.query.bias", "a.key.bias", "a.value.bias", "a.output.bias"})
    model = model.with_weights({{name, noise({4}, name)}});
  const NamedArrays weights = model.weights();
  const auto projected = [&](const std::string& name, const NDArray& x) {
    return matmul(x, weights.at(name + ".weight")) + weights.at(name + ".bias");
  };
  const NDArray x = noise({1, 2, 4});
  const NDArray context = noise({1, 3, 3}, "context");
  Arrays heads;
  for (const Slice part : {Slice{0, 2}, Slice{2, 4}}) {
    const NDArray scores =
        matmul(projected("a.query", x[0])(Slice{}, part), projected("a.key", context[0])(Slice{}, part).transpose());
    const NDArray shares = softmax((scores / std::sqrt(2)) + floats({2, 3}, {0, -1e9, -1e9, 0, 0, -1e9}));
    heads.push_back(matmul(shares, projected("a.value", context[0])(Slice{}, part)));
  }
  EXPECT_THAT(model.run({x, context})[0][0], near_array(projected("a.output", concat(heads, 1)), 1e-5));
}

TEST(Layers, NormsStartAsPlainNormalisations) {
  Layers layers;
  const NDArray x = floats({1, 4}, {1, 3, 1, 7});
  const double spread = std::sqrt(6);
  EXPECT_THAT(layers.layer_norm("l", x, 0),
              is_array_near(kFloat32, {1, 4}, {-2 / spread, 0, -2 / spread, 4 / spread}, 1e-6));
  EXPECT_THAT(layers.rms_norm("r", x, 1), is_array_near(kFloat32, {1, 4}, {0.25, 0.75, 0.25, 1.75}, 1e-6));
  EXPECT_THAT(layers.group_norm("g", x, 2, 0), is_array_near(kFloat32, {1, 4}, {-1, 1, -1, 1}, 1e-6));
  EXPECT_THAT(layers.batch_norm("b", x, {.epsilon = 3}), is_array_near(kFloat32, {1, 4}, {0.5, 1.5, 0.5, 3.5}, 1e-6));
}

TEST(Layers, EachKindByNameIsItsFunction) {
  const NDArray x = noise({2, 4, 6});
  const NDArray ids = array_of(kInt32, {2}, {1, 0});
  const NDArray mask = array_of(kBool, {4}, {1, 0, 1, 1});
  const Initializer he = Initializer::he_normal();
  Layers direct(3);
  std::size_t count = 0;
  const auto check = [&](const char* kind, ArraySpan inputs, std::initializer_list<Keyword> keywords,
                         const NDArray& expected) {
    EXPECT_THAT(Layers(3).apply(kind, kind, inputs, keywords).back(), equals_array(expected)) << kind;
    ++count;
  };
  check("parameter", {}, {{"shape", Dims{2, 3}}, {"initializer", "he_normal"}},
        direct.parameter("parameter", {2, 3}, he));
  check("dense", {x}, {{"outputs", 2}, {"bias", false}, {"initializer", "he_normal"}},
        direct.dense("dense", x, 2, {false, he}));
  check("conv", {x}, {{"outputs", 2}, {"window", 3}, {"stride", 2}, {"padding", "same"}, {"data_format", "NHWC"}},
        direct.conv("conv", x, 2, {3}, {.stride = {2}, .padding = Padding::kSame, .data_format = DataFormat::kNHWC}));
  check("embedding", {ids}, {{"count", 2}, {"features", 3}}, direct.embedding("embedding", ids, 2, 3));
  check("lstm", {x, ids}, {{"units", 2}, {"bidirectional", true}},
        direct.lstm("lstm", x, 2, {.lengths = ids, .bidirectional = true}).c);
  check("attention", {x, {}, mask}, {{"heads", 3}}, direct.attention("attention", x, x, 3, {.mask = mask}));
  check("layer_norm", {x}, {}, direct.layer_norm("layer_norm", x));
  check("rms_norm", {x}, {}, direct.rms_norm("rms_norm", x));
  check("group_norm", {x}, {{"groups", 2}}, direct.group_norm("group_norm", x, 2));
  check("batch_norm", {x}, {{"epsilon", 1}}, direct.batch_norm("batch_norm", x, {.epsilon = 1}));
  check("dropout", {x}, {{"rate", 0.5}}, x);
  EXPECT_EQ(count, Layers::kinds().size());

  EXPECT_TRUE(throws_error([&] { direct.apply("gru", "a", {x}, {}); }, ErrorCode::kNotFound, {"'gru'", "lstm"}));
  EXPECT_TRUE(throws_error([&] { direct.apply("dense", "a", {x}, {}); }, {"dense", "'outputs' is missing"}));
  EXPECT_TRUE(throws_error([&] { direct.apply("layer_norm", "a", {}, {}); }, {"layer_norm", "'x'"}));
  EXPECT_TRUE(throws_error([&] { direct.apply("layer_norm", "a", {x, x}, {}); }, {"got 2 inputs"}));
}

}  // namespace
}  // namespace ndops::test
