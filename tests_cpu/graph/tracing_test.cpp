#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

using Function = std::function<NDArray(const NDArray&)>;

Graph trace_one(const PartialShape& shape, const Function& function) {
  return Graph::trace({{"x", kFloat32, shape}}, {"y"}, [&](ArraySpan in) { return Arrays{function(in[0])}; });
}

std::vector<std::string> op_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const GraphNode& node : graph.nodes()) names.push_back(node.op->getOpName());
  return names;
}

TEST(Tracing, KnowsTheExtentsThatDontDependOnUnknownOnes) {
  const NDArray w = NDArray::ones({6, 5});
  const auto shape_after = [](const Function& function) {
    return to_string(trace_one({-1, 2, 3}, function).outputs()[0].shape);
  };
  EXPECT_EQ(shape_after([&](const NDArray& x) { return matmul(flatten_2d(x), w); }), "[?,5]");
  EXPECT_EQ(shape_after([](const NDArray& x) { return reduce_sum(x, {0}); }), "[2,3]");
  EXPECT_EQ(shape_after([](const NDArray& x) { return x.reshape({x.extent(2), -1}); }), "[3,?]");
  EXPECT_EQ(shape_after([](const NDArray& x) { return x(Slice{0, 50}, 1); }), "[?,3]");
  EXPECT_EQ(shape_after([](const NDArray& x) { return squeeze(x); }), "[...]");
}

TEST(Tracing, RefusesToBakeInAnUnknownExtentOrData) {
  trace_one({-1, 3}, [](const NDArray& x) {
    EXPECT_EQ(x.rank(), 2);
    EXPECT_EQ(x.extent(1), 3);
    EXPECT_TRUE(throws_error([&] { x.extent(0); }, {"[?,3]", "isn't known"}));
    EXPECT_TRUE(throws_error([&] { x.shape(); }, {"[?,3]"}));
    EXPECT_TRUE(throws_error([&] { x.size(); }, {"[?,3]"}));
    EXPECT_TRUE(throws_error([&] { reduce_sum(x).item<float>(); }, {"no elements"}));
    EXPECT_TRUE(throws_error([&] { x[0].to_vector<float>(); }, {"traced"}));
    EXPECT_TRUE(throws_error([&] { x += 1; }, {"tracing"}));
    EXPECT_TRUE(throws_error([&] { NDArray::ones({3}) += 1; }, {"tracing"}));
    EXPECT_TRUE(throws_error([&] { matmul(x, NDArray::ones({4, 4})); }, {"matmul: ", "3 columns"}));
    return x;
  });
}

TEST(Tracing, ReadsUnknownExtentsAsArrays) {
  const Graph graph = trace_one({-1}, [](const NDArray& x) { return x * size_at(x, 0); });
  for (const int size : {1, 5})
    EXPECT_THAT(graph.run({NDArray::ones({size})})[0], equals_array(NDArray::full({size}, size)));
}

TEST(Tracing, HoldsInputsToTheirTypesAndBounds) {
  const Graph graph = trace_one({Extent::between(2, 8), 3}, [](const NDArray& x) { return -x; });
  EXPECT_THAT(graph.run({NDArray::ones({8, 3})})[0], equals_array(NDArray::full({8, 3}, -1)));
  for (const NDArray& x : {NDArray::ones({1, 3}), NDArray::ones({9, 3}), NDArray::ones({2, 4}), NDArray::ones({2}),
                           NDArray::ones({2, 3}, kFloat64)}) {
    EXPECT_TRUE(throws_error([&] { graph.run({x}); }, {"'x'", "float32[2..8,3]", to_string(x.spec())}));
  }
  EXPECT_TRUE(throws_error([&] { graph.run({}); }, {"1 input(s), not 0"}));
  EXPECT_TRUE(throws_error([&] { graph.run_named({}); }, {"'x' is missing"}));
  EXPECT_TRUE(throws_error([&] { graph.run_named({{"z", NDArray()}}); }, ErrorCode::kNotFound, {"'z'", "'x'"}));
}

TEST(Tracing, RefusesTheLargestExtent) {
  const ValueInfo input = {"x", kFloat32, {std::numeric_limits<int64_t>::max()}};
  EXPECT_TRUE(
      throws_error([&] { Graph::trace({input}, {"y"}, [](ArraySpan in) { return Arrays(in); }); }, {"overflows"}));
}

TEST(Tracing, JoinsExtentsWithDifferentBounds) {
  const Graph graph = Graph::trace({{"a", kFloat32, {Extent::between(1, 8)}}, {"b", kFloat32, {-1}}}, {"y"},
                                   [](ArraySpan in) { return Arrays{(in[0] + in[1])(Slice{.step = 2})}; });
  EXPECT_EQ(graph.outputs()[0].shape, PartialShape{-1});
  EXPECT_THAT(graph.run({NDArray::ones({6}), NDArray::ones({6})})[0], is_array(kFloat32, {3}, {2, 2, 2}));
}

TEST(Tracing, ChecksAnExtentThatOnlyLookedKnownWhenTheGraphRuns) {
  const Graph graph = trace_one({-1}, [](const NDArray& x) {
    const NDArray tail = x(Slice{100'000});
    return reduce_sum(tail) + tail.size();
  });
  EXPECT_TRUE(throws_error([&] { graph.run({NDArray::ones({100'001})}); }, {"doesn't hold"}));
}

TEST(Tracing, RefusesALeakedArray) {
  NDArray leaked;
  trace_one({2}, [&](const NDArray& x) { return leaked = x + 1; });
  EXPECT_TRUE(throws_error([&] { exp(leaked); }, {"exp: ", "traced"}));
  EXPECT_TRUE(throws_error([&] { leaked.reshape({-1}); }, {"traced"}));
  EXPECT_TRUE(throws_error([&] { trace_one({2}, [&](const NDArray& x) { return x + leaked; }); }, {"outside"}));
  EXPECT_TRUE(throws_error([&] { trace_one({2}, neg).run({leaked}); }, {"traced"}));
  EXPECT_FALSE((NDArray::ones({2}) + 1).is_traced());
}

TEST(Tracing, RefusesUnusablePorts) {
  const auto same = [](ArraySpan in) { return Arrays(in); };
  const ValueInfo x{"x", kFloat32, {2}};
  EXPECT_TRUE(throws_error([&] { Graph::trace({x, x}, {"a", "b"}, same); }, {"two inputs", "'x'"}));
  EXPECT_TRUE(throws_error([&] { Graph::trace({x}, {"a", "b"}, same); }, {"1 array(s) for 2"}));
  EXPECT_TRUE(throws_error([&] { Graph::trace({x}, {""}, same); }, {"no name"}));
  EXPECT_TRUE(throws_error([&] { Graph::trace({}, {}, same); }, {"needs an output"}));
  EXPECT_TRUE(throws_error([&] { trace_one(PartialShape::unknown_rank(), neg); }, {"'x' needs a rank"}));
}

TEST(Tracing, KeepsPublicOpsAndNamedWeightsThatTheOutputsNeed) {
  const NDArray w = NDArray::ones({3, 3});
  const NDArray unused = NDArray::ones({3});
  const auto function = [&](ArraySpan in) {
    exp(in[0] + unused);
    return Arrays{matmul(matmul(in[0], w), w) * 2};
  };
  const Graph graph = Graph::trace({{"x", kFloat32, {-1, 3}}}, {"y"}, function, {{"weight_0", w}, {"unused", unused}});
  EXPECT_THAT(op_names(graph), testing::ElementsAre("matmul", "matmul", "multiply"));
  EXPECT_THAT(graph.weights(), testing::ElementsAre(testing::Key("weight_0"), testing::Key("weight_1")));
  EXPECT_TRUE(graph.weights().at("weight_0").shares_buffer_with(w));
}

/// Takes the images, the labels and three weights; gives the loss and the weights after one step.
Arrays training_step(ArraySpan in) {
  const auto loss_of = [&](ArraySpan w) {
    const NDArray features = flatten_2d(maxpool2d(relu(conv2d(in[0], w[0]))));
    return reduce_mean(sparse_softmax_cross_entropy_loss_with_logits(in[1], xw_plus_b(features, w[1], w[2])));
  };
  const auto [loss, grads] = value_and_grad(loss_of, in.subspan(2));
  Arrays results = {loss};
  for (std::size_t k = 0; k < grads.size(); ++k) results.push_back(in[k + 2] - sgd_updater(grads[k], 0.1));
  return results;
}

TEST(Tracing, ATrainingStepEqualsEagerAtEveryBatchSizeAndAfterSaving) {
  const TempDir folder;
  Graph::trace({{"images", kFloat64, {-1, 1, 6, 6}},
                {"labels", kInt64, {-1}},
                {"filter", kFloat64, {3, 3, 1, 2}},
                {"w", kFloat64, {8, 3}},
                {"b", kFloat64, {3}}},
               {"loss", "filter", "w", "b"}, training_step)
      .save(folder / "step.ndg");
  const Graph graph = Graph::load(folder / "step.ndg");
  set_seed(1);
  for (const int batch : {1, 2, 7, 12}) {
    Arrays in = {random_normal({batch, 1, 6, 6}, 0, 1, kFloat64), randomuniform({batch}, 0, 3, kInt64)};
    for (const ValueInfo& weight : graph.inputs().subspan(2)) {
      in.push_back(random_normal(weight.shape.to_shape(), 0, 1, kFloat64));
    }
    const Arrays expected = training_step(in);
    const Arrays results = graph.run(in);
    for (std::size_t k = 0; k < expected.size(); ++k) EXPECT_THAT(results[k], near_array(expected[k], 1e-12)) << batch;
  }
}

TEST(Tracing, AGradientIsSummedOverAnExtentThatTurnsOutToBroadcast) {
  const Graph graph = Graph::trace({{"a", kFloat32, {-1}}, {"b", kFloat32, {-1}}}, {"da"}, [](ArraySpan in) {
    return Arrays{grad(grad([&](const NDArray& a) { return a * a * in[1]; }))(in[0])};
  });
  const NDArray b = NDArray::vector<float>({1, 2, 3});
  EXPECT_THAT(graph.run({NDArray::ones({3}), b})[0], is_array(kFloat32, {3}, {2, 4, 6}));
  EXPECT_THAT(graph.run({NDArray::ones({1}), b})[0], is_array(kFloat32, {1}, {12}));
}

TEST(Tracing, RandomOpsDrawAnewOnEveryRunAsEagerCodeWould) {
  const Function noisy = [](const NDArray& x) {
    const NDArray first = dropout(x, 0.5);
    return first - dropout(x, 0.5);
  };
  const Graph graph = trace_one({-1}, noisy);
  const NDArray x = NDArray::ones({64});
  set_seed(2);
  const Arrays expected = {noisy(x), noisy(x)};
  ASSERT_THAT(expected[0], testing::Not(equals_array(expected[1])));
  set_seed(2);
  for (const NDArray& draw : expected) EXPECT_THAT(graph.run({x})[0], equals_array(draw));
}

TEST(Tracing, AGraphRunsInsideATraceAndUnderATape) {
  const NDArray w = NDArray::scalar(3.0F);
  const Graph inner = trace_one({-1}, [&](const NDArray& x) { return square(x) * w; });
  const Function run = [&](const NDArray& x) { return inner.run({x})[0]; };
  const Graph outer = trace_one({-1}, [&](const NDArray& x) { return run(run(x)); });
  const NDArray x = NDArray::vector<float>({1, 2});
  EXPECT_THAT(outer.run({x})[0], is_array(kFloat32, {2}, {27, 432}));
  EXPECT_EQ(outer.weights().size(), 1);
  EXPECT_THAT(grad(run)(x), is_array(kFloat32, {2}, {6, 12}));
  EXPECT_THAT(trace_one({-1}, grad(run)).run({x})[0], is_array(kFloat32, {2}, {6, 12}));
}

}  // namespace
}  // namespace ndops::test
