#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

using Function = std::function<NDArray(const NDArray&)>;

Graph reloaded(const Graph& graph) {
  const TempDir folder;
  graph.save(folder / "graph.ndg");
  return Graph::load(folder / "graph.ndg");
}

Graph trace(const Function& function, const NamedArrays& weights = {}) {
  return Graph::trace({{"x", kFloat64, {-1}}}, {"y"}, [&](ArraySpan in) { return Arrays{function(in[0])}; }, weights);
}

NDArray vector(const std::vector<double>& values) { return NDArray::vector(values); }

/// Inputs of several lengths that take each branch, and give loops of no, few and many rounds.
Arrays samples() {
  return {vector({1, 2}), vector({-1, -2}), vector({0.01, 0.02, 0.04}), vector({500}), vector({3, 1})};
}

void expect_as_eager(const Function& function) {
  const Graph graph = trace(function);
  for (const Graph& form : {graph, reloaded(graph)}) {
    for (const NDArray& x : samples()) EXPECT_THAT(form.run({x})[0], equals_array(function(x))) << x;
  }
}

NDArray branch(const NDArray& x) {
  return cond(
      reduce_sum(x) > 0, [](ArraySpan in) { return Arrays{square(in[0])}; },
      [](ArraySpan in) { return Arrays{in[0] * -3}; }, {x})[0];
}

NDArray growth(const NDArray& x) {
  return while_loop([](ArraySpan s) { return reduce_sum(abs(s[0])) < 100; },
                    [](ArraySpan s) { return Arrays{(s[0] * 1.5) + (s[1] * abs(s[1])), s[1]}; }, {x, x})[0];
}

NDArray nested(const NDArray& x) {
  return while_loop([](ArraySpan s) { return s[1] < 3; },
                    [](ArraySpan s) { return Arrays{(branch(growth(s[0]) / 200) + 0.5) * (s[1] + 1), s[1] + 1}; },
                    {x, NDArray::scalar(0)})[0];
}

TEST(ControlFlow, BranchesAndLoopsFollowTheData) {
  EXPECT_THAT(trace(branch).run({vector({1, 2})})[0], is_array(kFloat64, {2}, {1, 4}));
  EXPECT_THAT(trace(branch).run({vector({-1, -2})})[0], is_array(kFloat64, {2}, {3, 6}));
  EXPECT_THAT(trace(growth).run({vector({8})})[0], is_array(kFloat64, {1}, {178}));
  for (const Function& function : {Function(branch), Function(growth), Function(nested)}) expect_as_eager(function);
}

TEST(ControlFlow, SubgraphsUseValuesAndWeightsFromAnyLevelAround) {
  const NDArray w = vector({2});
  const Function function = [&](const NDArray& x) {
    const NDArray outer = x + 1;
    const auto inner = [&](ArraySpan /*none*/) {
      const NDArray middle = outer * w;
      return cond(
          reduce_max(x) > 2, [&](ArraySpan) { return Arrays{middle + outer + w}; },
          [&](ArraySpan) { return Arrays{x}; });
    };
    return cond(reduce_sum(x) > 0, inner, [&](ArraySpan) { return Arrays{outer}; })[0];
  };
  expect_as_eager(function);
  const Graph graph = trace(function, {{"w", w}});
  graph.run({vector({3})});
  w.assign(10);
  EXPECT_THAT(graph.run({vector({3})})[0], is_array(kFloat64, {1}, {54}));
}

TEST(ControlFlow, ShapesMayDifferBetweenBranchesAndRounds) {
  expect_as_eager([](const NDArray& x) {
    return cond(
               reduce_sum(x) > 0, [&](ArraySpan) { return Arrays{concat({x, x})}; },
               [&](ArraySpan) { return Arrays{x}; })[0] +
           1;
  });
  expect_as_eager([](const NDArray& x) {
    return while_loop([](ArraySpan s) { return reduce_sum(abs(s[0])) < 9; },
                      [](ArraySpan s) { return Arrays{concat({s[0], s[0] + 1})}; }, {x})[0] *
           2;
  });
}

TEST(ControlFlow, RefusesBranchesAndRoundsThatDisagree) {
  const auto same = [](ArraySpan in) { return Arrays(in); };
  const auto narrowed = [](ArraySpan in) { return Arrays{in[0].as_type(kFloat32)}; };
  const auto doubled = [](ArraySpan in) { return Arrays{in[0], in[0]}; };
  const auto positive = [](ArraySpan in) { return reduce_sum(in[0]) > 0; };
  const auto refuses = [](const Function& function, std::string_view part) {
    return throws_error([&] { trace(function); }, {part});
  };
  EXPECT_TRUE(refuses([&](const NDArray& x) { return cond(positive({x}), same, narrowed, {x})[0]; }, "differ in type"));
  EXPECT_TRUE(refuses([&](const NDArray& x) { return cond(positive({x}), same, doubled, {x})[0]; }, "the other 2"));
  EXPECT_TRUE(refuses([&](const NDArray& x) { return while_loop(positive, narrowed, {x})[0]; }, "differ in type"));
  EXPECT_TRUE(refuses([&](const NDArray& x) { return while_loop(positive, doubled, {x})[0]; }, "state of 1"));
  EXPECT_TRUE(refuses([&](const NDArray& x) { return cond(x > 0, same, same, {x})[0]; }, "one element"));
}

TEST(ControlFlow, WhatShapesDecideIsPlannedAway) {
  const Function function = [](const NDArray& x) {
    return while_loop([&](ArraySpan s) { return s[1] < size_at(x, 0); },
                      [](ArraySpan s) {
                        const auto negated = [](ArraySpan in) { return Arrays{-in[0]}; };
                        const auto squared = [](ArraySpan in) { return Arrays{square(in[0])}; };
                        return Arrays{cond(s[1] % 2 == 0, negated, squared, {s[0]})[0], s[1] + 1};
                      },
                      {x, NDArray::scalar(int64_t{0})})[0];
  };
  const Graph graph = trace(function);
  const PlanSummary unrolled = graph.with_options({.fuse_elementwise = false}).plan({placeholder(kFloat64, {5})});
  EXPECT_TRUE(unrolled.is_complete);
  EXPECT_EQ(unrolled.kernel_calls, 5);
  const NDArray many = NDArray::ones({3001}, kFloat64);
  EXPECT_FALSE(graph.plan({many}).is_complete);
  EXPECT_THAT(graph.run({many})[0], equals_array(-many));
  expect_as_eager(function);
}

TEST(ControlFlow, OnlyTheRequestedResultsOfASubgraphAreComputed) {
  const auto fails = [](const NDArray& x) { return call_op("Assert", {x < -1e9})[0]; };
  const Graph graph =
      Graph::trace({{"x", kFloat64, {}}, {"other", kFloat64, {}}}, {"y", "z", "bad", "worse"}, [&](ArraySpan in) {
        const auto pair = [&](ArraySpan) { return Arrays{in[0] + 1, fails(in[1])}; };
        const Arrays chosen = cond(in[0] > 0, pair, pair);
        const Arrays counted = while_loop([](ArraySpan s) { return s[0] < 5; },
                                          [&](ArraySpan s) { return Arrays{s[0] + 1, s[2], s[0], fails(in[1])}; },
                                          {in[0], in[0], in[0], NDArray::scalar(true)});
        return Arrays{chosen[0], counted[1], chosen[1], counted[3]};
      });
  EXPECT_THAT(graph.required_inputs({"y", "z"}), testing::ElementsAre("x"));
  const NDArray one = NDArray::scalar(1.0);
  const NamedArrays results = graph.run_named({{"x", one}}, {"y", "z"});
  EXPECT_EQ(results.at("y").item<double>(), 2);
  EXPECT_EQ(results.at("z").item<double>(), 3);
  for (const char* name : {"bad", "worse"}) {
    EXPECT_TRUE(throws_error([&] { graph.run_named({{"x", one}}, {name}); }, {"'other' is missing"}));
    EXPECT_TRUE(throws_error([&] { graph.run_named({{"x", one}, {"other", one}}, {name}); }, {"assertion"}));
  }
}

NDArray distinct_doubled(const NDArray& x) { return call_op("unique", {floor(x / 2)})[0] * 2; }

TEST(DataDependentShapes, EndOneStretchAndStartTheNext) {
  expect_as_eager([](const NDArray& x) { return distinct_doubled(distinct_doubled(x) * 0.3) + reduce_sum(x); });
  const Graph graph = trace(distinct_doubled);
  EXPECT_EQ(graph.outputs()[0].shape, PartialShape{-1});
  EXPECT_FALSE(graph.plan({vector({1, 2})}).is_complete);
}

TEST(DataDependentShapes, AShapeMayComeFromATracedArray) {
  const Function function = [](const NDArray& x) {
    const NDArray shape = concat({NDArray::vector<int64_t>({2}), shape_of(x)});
    return find_op("broadcast_to").evaluate(OpArgsHolder({x, shape}))[0] + 1;
  };
  expect_as_eager(function);
  EXPECT_EQ(to_string(trace(function).outputs()[0].shape), "[2,?]");
  EXPECT_TRUE(trace(function).plan({vector({1, 2, 3})}).is_complete);
}

NDArray by_differences(const Function& function, const NDArray& x) {
  constexpr double kStep = 1e-7;
  const NDArray slopes = x.dup();
  for (int64_t k = 0; k < x.size(); ++k) {
    const NDArray step = NDArray::zeros(x.shape(), kFloat64);
    step.set({k}, kStep);
    slopes.set({k}, reduce_sum(function(x + step) - function(x - step)).item<double>() / (2 * kStep));
  }
  return slopes;
}

TEST(GraphGradients, GoThroughBranchesAndLoopsInEveryWay) {
  const Function selected = [](const NDArray& x) { return square(call_op("unique", {x})[0]); };
  for (const Function& function : {Function(branch), Function(growth), Function(nested), selected}) {
    const Graph graph = trace(function);
    const Function run = [&](const NDArray& x) { return graph.run({x})[0]; };
    const Graph gradients = reloaded(graph.gradients("y", {"x"}));
    const Graph taped_in_trace = reloaded(trace(grad(function)));
    const Graph called_in_trace = trace(grad(run));
    for (const NDArray& x : samples()) {
      const auto is_right = near_array(by_differences(function, x), 1e-5);
      EXPECT_THAT(gradients.run({x})[0], equals_array(function(x)));
      EXPECT_THAT(gradients.run({x})[1], is_right);
      EXPECT_THAT(grad(run)(x), is_right);
      EXPECT_THAT(taped_in_trace.run({x})[0], is_right);
      EXPECT_THAT(called_in_trace.run({x})[0], is_right);
    }
  }
}

TEST(GraphGradients, AreOfEveryParameterByDefaultAndHaveGradientsThemselves) {
  const NDArray w = vector({2, 3});
  const NDArray unnamed = vector({1, 1});
  const Graph graph = trace([&](const NDArray& x) { return branch(x * w * unnamed); }, {{"w", w}}).gradients("y");
  ASSERT_EQ(graph.outputs().size(), 2);
  const NamedArrays x = {{"x", vector({1, 2})}};
  EXPECT_THAT(graph.run_named(x).at("w.grad"), is_array(kFloat64, {2}, {4, 24}));
  EXPECT_THAT(graph.gradients("w.grad", {"x"}).run_named(x).at("x.grad"), is_array(kFloat64, {2}, {8, 24}));
}

TEST(GraphGradients, OfAStaticGraphAreOnePlan) {
  const NDArray w = vector({2, 3});
  const Graph graph = trace([&](const NDArray& x) { return tanh(x * w); }, {{"w", w}});
  EXPECT_TRUE(graph.gradients("y").plan({w}).is_complete);
  EXPECT_TRUE(throws_error([&] { graph.gradients("z"); }, ErrorCode::kNotFound, {"'z'"}));
  EXPECT_TRUE(throws_error([&] { graph.gradients("y", {"v"}); }, ErrorCode::kNotFound, {"'v'"}));
  EXPECT_TRUE(throws_error([&] { trace(neg).gradients("y"); }, {"no parameters"}));
}

TEST(GraphGradients, ReachWeightsThatATapeFollows) {
  const NDArray w = vector({2, 3});
  const Graph graph = trace([&](const NDArray& x) { return growth(x * w); }, {{"w", w}});
  const NDArray x = vector({1, 0.5});
  const Function of_weight = [&](const NDArray& v) { return graph.with_weights({{"w", v}}).run({x})[0]; };
  EXPECT_THAT(grad(of_weight)(w), near_array(by_differences(of_weight, w), 1e-5));
}

TEST(GraphGradients, UseTheForwardPassesRandomNumbersOrRefuse) {
  const Function noisy = [](const NDArray& x) {
    const auto dropped = [](ArraySpan in) { return Arrays{dropout(in[0], 0.5)}; };
    return cond(reduce_sum(x) > 0, dropped, dropped, {x})[0];
  };
  const NDArray x = NDArray::ones({64}, kFloat64);
  const Arrays results = trace(noisy).gradients("y", {"x"}).run({x});
  EXPECT_THAT(results[1], equals_array(results[0]));
  EXPECT_TRUE(throws_error([&] { trace(grad(noisy)).run({x}); }, {"random draw", "Graph::gradients"}));
}

}  // namespace
}  // namespace ndops::test
