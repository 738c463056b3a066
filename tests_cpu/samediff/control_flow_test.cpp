// Switches, merges and frames; control dependencies.

#include <cmath>
#include <random>

#include "ndops/graph/run_control.h"
#include "samediff/control_flow_parts.h"

namespace ndops::test {
namespace {

using testing::ElementsAre;

double number_of(const Graph& graph, const std::string& name, double x) {
  return value_of(graph, name, {{"x", NDArray::scalar(x)}}).item<double>();
}

/// y = x > 0 ? x * x : -x
Model square_or_negate() {
  Model model;
  const auto [no, yes] = model.branch(model.placeholder("x"), above(model, "x", 0), "switch");
  model.logic("merge", {model.op("neg", {no}, "negated"), model.op("multiply", {yes, yes}, "squared")}, "y");
  return model;
}

TEST(Branches, BecomeOneIfWhoseValuesCanBeRequestedWhereItIsTaken) {
  const Graph graph = square_or_negate().load();
  EXPECT_EQ(graph.op_counts().at("graph.if"), 1);
  EXPECT_THAT(names_of(graph.outputs()), ElementsAre("y"));
  EXPECT_EQ(number_of(graph, "y", 3), 9);
  EXPECT_EQ(number_of(graph, "y", -3), 3);
  EXPECT_EQ(number_of(graph, "squared", 3), 9);
  EXPECT_EQ(number_of(graph, "switch", -3), -3);
  for (const std::string name : {"negated", "switch"}) {
    EXPECT_TRUE(throws_error([&] { number_of(graph, name, 3); }, {text("'", name, "'"), "wasn't taken"}));
  }
}

TEST(Branches, TheOneNotTakenDoesntRun) {
  Model model;
  const auto [no, yes] = model.branch(model.placeholder("x"), above(model, "x", 0));
  model.logic("merge", {no, model.op("check_numerics", {model.op("log", {yes})})}, "y");
  EXPECT_EQ(number_of(model.load(), "y", -1), -1);
}

TEST(Branches, HaveGradients) {
  const Graph graph = square_or_negate().load().gradients("y", {"x"});
  EXPECT_EQ(number_of(graph, "x.grad", 3), 6);
  EXPECT_EQ(number_of(graph, "x.grad", -3), -1);
}

TEST(Branches, OfConstantsAreDecidedByControlDependencies) {
  for (const bool has_dependencies : {true, false}) {
    Model model;
    const std::string predicate = above(model, model.placeholder("x"), 0);
    Names sides;
    for (const std::string& pivot : model.branch(predicate, predicate)) {
      const std::string node = model.op("identity", {pivot});
      sides.push_back(model.number(sides.empty() ? 10 : 20));
      if (has_dependencies) model.variables.back().waits_for = {node};
    }
    model.logic("merge", sides, "y");
    const Graph graph = model.load();
    EXPECT_THAT(names_of(graph.outputs()), ElementsAre("y"));
    EXPECT_EQ(number_of(graph, "y", 1), 20);
    // Without them both are live, and the second counts.
    EXPECT_EQ(number_of(graph, "y", -1), has_dependencies ? 10 : 20);
  }
}

TEST(Branches, WithoutControlDependenciesAConstantStandsForTheOtherSide) {
  for (const int side : {0, 1}) {
    Model model;
    Names inputs(2, model.number(7));
    inputs[side] = model.op("neg", {model.branch(model.placeholder("x"), above(model, "x", 0))[side]});
    model.logic("merge", inputs, "y");
    EXPECT_EQ(number_of(model.load(), "y", 2), side == 1 ? -2 : 7);
    EXPECT_EQ(number_of(model.load(), "y", -2), side == 1 ? 7 : 2);
  }
}

TEST(Branches, AValueMayBeUsedAgainAfterAMergeOfItsPredicate) {
  Model model = square_or_negate();
  const std::string predicate = model.nodes[0].name;
  const auto [no, yes] = model.branch(plus(model, "y", 1), predicate);
  model.logic("merge", {model.op("multiply", {no, "negated"}), model.op("subtract", {yes, "squared"})}, "z");
  const Graph graph = model.load();
  EXPECT_EQ(number_of(graph, "z", 3), 1);
  EXPECT_EQ(number_of(graph, "z", -3), 12);
  EXPECT_EQ(number_of(graph.gradients("z", {"x"}), "x.grad", -3), -7);
}

TEST(Branches, ThatArentNestedFollowTheRulesOfDataflow) {
  Model model;
  const auto positive = model.branch(model.placeholder("x"), above(model, "x", 0));
  const auto large = model.branch(plus(model, "x", 100), above(model, model.op("abs", {"x"}), 5));
  model.op("add", {positive[1], large[1]}, "both");
  model.op("add", {large[1], positive[1]}, "both_again");
  model.op("subtract", {"both", "both_again"}, "difference");
  model.logic("merge", {positive[1], large[1]}, "either");
  model.logic("merge", {model.op("add", {positive[0], positive[1]}, "never"), "either"}, "still_either");
  const Graph graph = model.load();
  EXPECT_EQ(number_of(graph, "both", 6), 112);
  EXPECT_EQ(number_of(graph, "difference", 6), 0);
  EXPECT_EQ(number_of(graph, "either", 1), 1);
  EXPECT_EQ(number_of(graph, "still_either", -6), 94);
  EXPECT_EQ(number_of(graph, "either", 6), 106);
  EXPECT_TRUE(throws_error([&] { number_of(graph, "both", 1); }, {"wasn't taken"}));
  EXPECT_TRUE(throws_error([&] { number_of(graph, "either", -1); }, {"wasn't taken"}));
  EXPECT_TRUE(throws_error([&] { number_of(graph, "never", 1); }, {"wasn't taken"}));
}

TEST(Branches, WiredAtRandomFollowTheRulesOfDataflow) {
  // A dead value is nothing, and one that comes from a merge of two live ones NaN.
  using Outcome = std::optional<double>;
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    Model model;
    const double x = static_cast<double>(random() % 9) - 4;
    std::vector<std::pair<std::string, Outcome>> values = {{model.placeholder("x"), x}, {model.number(0), 0}};
    for (int step = 0; step < 14; ++step) {
      const auto [a, first] = values[random() % values.size()];
      const auto [b, second] = values[random() % values.size()];
      const auto kind = random() % 3;
      if (kind == 0 && !std::isnan(second.value_or(0))) {
        const auto [no, yes] = model.branch(a, b);
        values.emplace_back(no, second && *second == 0 ? first : std::nullopt);
        values.emplace_back(yes, second && *second != 0 ? first : std::nullopt);
      } else if (kind == 1) {
        values.emplace_back(model.logic("merge", {a, b}), first && second ? Outcome(NAN) : (first ? first : second));
      } else {
        values.emplace_back(model.op("subtract", {plus(model, a, 1), b}),
                            first && second ? Outcome(*first + 1 - *second) : std::nullopt);
      }
    }
    const Graph graph = model.load();
    for (const auto& value : values) {
      SCOPED_TRACE(text(value.first, " in round ", round));
      if (!value.second) {
        ASSERT_TRUE(throws_error([&] { number_of(graph, value.first, x); }, {"wasn't taken"}));
      } else if (const double result = number_of(graph, value.first, x); !std::isnan(*value.second)) {
        ASSERT_EQ(result, *value.second);
      }
    }
  }
}

TEST(Assertions, FireForTheValuesThatWaitForThem) {
  Model model;
  model.variables.push_back({"message", kUtf8, kConstant, {}, string_array({}, {"x must be positive"})});
  const std::string check = model.op("Assert", {above(model, model.placeholder("x"), 0), "message"}, "check", kBool);
  const std::string group = model.add({.op = "noop", .types = {kBool}, .waits_for = {check}});
  model.add({.name = "direct", .op = "neg", .inputs = {"x"}, .waits_for = {check}});
  model.add({.name = "grouped", .op = "identity", .inputs = {"x"}, .waits_for = {group}});
  model.op("add", {"x", model.number(1)}, "by_constant");
  model.variables.back().waits_for = {check};
  model.op("neg", {"x"}, "free");
  const Graph graph = model.load();
  EXPECT_THAT(names_of(graph.outputs()), ElementsAre("direct", "grouped", "by_constant", "free"));
  for (const auto& [name, value] : {std::pair("direct", -2), {"grouped", 2}, {"by_constant", 3}}) {
    EXPECT_EQ(number_of(graph, name, 2), value);
    EXPECT_TRUE(throws_error([&] { number_of(graph, name, -2); }, {"x must be positive"})) << name;
  }
  EXPECT_EQ(number_of(graph, "free", -2), 2);
  EXPECT_EQ(number_of(graph.gradients("direct", {"x"}), "x.grad", 2), -1);
}

TEST(Assertions, FireWhenOnlyTheShapeOfWhatTheyGuardIsUsed) {
  Model model;
  const std::string check = model.op("Assert", {above(model, model.placeholder("x"), 0)}, {}, kBool);
  model.op("size", {model.add({.op = "neg", .inputs = {"x"}, .waits_for = {check}})}, "count");
  const Graph graph = model.load();
  EXPECT_EQ(number_of(graph, "count", 2), 1);
  EXPECT_TRUE(throws_error([&] { number_of(graph, "count", -2); }, {"assertion failed"}));
}

TEST(Assertions, FireFromTensorFlowsGuardingBranch) {
  Model model;
  const std::string holds = above(model, model.placeholder("x"), 0);
  const auto [no, yes] = model.branch(holds, holds);
  const std::string check = model.op("Assert", {model.branch(holds, model.op("identity", {holds}))[0]}, {}, kBool);
  const std::string guard =
      model.logic("merge", {model.add({.op = "identity", .inputs = {no}, .waits_for = {check}}), yes});
  model.add({.name = "y", .op = "neg", .inputs = {"x"}, .waits_for = {guard}});
  const Graph graph = model.load();
  EXPECT_THAT(names_of(graph.outputs()), ElementsAre("y"));
  EXPECT_EQ(number_of(graph, "y", 2), -2);
  EXPECT_TRUE(throws_error([&] { number_of(graph, "y", -2); }, {"assertion failed"}));
}

TEST(Assertions, FireInsideLoops) {
  Model model;
  const Names exits = model.loop({model.placeholder("x")}, first_below(model, 5), [&](const Names& v) {
    const std::string check = model.op("Assert", {v[0]}, {}, kBool);
    return Names{model.add({.op = "add", .inputs = {v[0], model.number(1)}, .waits_for = {check}})};
  });
  EXPECT_EQ(number_of(model.load(), exits[0], 1), 5);
  EXPECT_TRUE(throws_error([&] { number_of(model.load(), exits[0], -2); }, {"assertion failed"}));
}

TEST(Loops, OfBothFormsHaveValuesAndGradients) {
  for (const bool is_javas : {false, true}) {
    Model model;
    const auto body = [&](const Names& v) {
      return Names{plus(model, v[0], 1), model.op("multiply", {v[1], model.enter("x", model.frame, true)}, "inside")};
    };
    const Names exits = model.loop({model.number(0), model.placeholder("x")}, first_below(model, 2), body, is_javas);
    const Graph graph = model.load();
    EXPECT_EQ(graph.op_counts().at("graph.while"), 1);
    EXPECT_EQ(graph.op_counts().at("libnd4j.less"), 1);
    EXPECT_EQ(names_of(graph.outputs()), exits);
    EXPECT_EQ(number_of(graph, exits[1], 2), 8);
    EXPECT_EQ(number_of(graph.gradients(exits[1], {"x"}), "x.grad", 2), 12);
    EXPECT_TRUE(throws_error([&] { number_of(graph, "inside", 2); }, ErrorCode::kNotFound, {"'inside'"}));
  }
}

TEST(Loops, OfBothFormsObeyARunControl) {
  for (const bool is_javas : {false, true}) {
    Model model;
    const auto body = [&](const Names& v) { return Names{plus(model, v[0], 1)}; };
    const std::string y = model.loop({model.placeholder("x")}, first_below(model, 5), body, is_javas)[0];
    const Graph graph = model.load();
    const RunControl control(5);
    const RunControl::Scope scope(control);
    EXPECT_EQ(number_of(graph, y, 0), 5);
    for (const double start : {-1.0, -std::numeric_limits<double>::infinity()}) {
      EXPECT_TRUE(throws_error([&] { number_of(graph, y, start); }, ErrorCode::kLoopBound, {"5 round(s)"}));
    }
    control.cancel();
    EXPECT_TRUE(throws_error([&] { number_of(graph, y, 0); }, ErrorCode::kCancelled));
  }
}

TEST(Loops, AFrameMayBeNamedByAStringOrANumber) {
  for (const bool by_number : {false, true}) {
    Model model;
    const auto body = [&](const Names& v) { return Names{plus(model, v[0], 2)}; };
    const Names first = model.loop({model.placeholder("x")}, first_below(model, 3), body);
    const Names second = model.loop({model.op("neg", first)}, first_below(model, 1), body);
    for (FlatNode& node : model.nodes) {
      if (node.op != "enter") continue;
      const std::string frame = std::exchange(node.string_properties, {}).at("frameName");
      if (by_number) node.integers = {std::stoi(frame.substr(6))};
      if (!by_number) node.strings = {frame};
    }
    EXPECT_EQ(number_of(model.load(), second[0], 0), 2);
  }
}

TEST(Loops, TheBodyAndTheExitsMayUseWhatTheConditionComputes) {
  Model model;
  const std::string merged = model.logic("merge", {model.enter(model.placeholder("x"), "f"), "next"});
  const std::string doubled = model.op("add", {merged, merged});
  const auto [leaving, staying] = model.branch(doubled, first_below(model, 20)({doubled})[0]);
  model.logic("next_iteration", {plus(model, staying, 1)}, "next");
  model.logic("exit", {leaving}, "y");
  EXPECT_EQ(number_of(model.load(), "y", 1), 30);
}

TEST(Loops, ThatAreMalformedNameANode) {
  Model model;
  model.logic("exit", {model.placeholder("x")}, "stray");
  EXPECT_TRUE(throws_error([&] { model.load(); }, ErrorCode::kFile, {"node 'stray'", "switch"}));
  model.nodes.front().inputs = {model.branch("x", "x")[0]};
  EXPECT_TRUE(throws_error([&] { model.load(); }, ErrorCode::kFile, {"node 'stray'", "outside any loop"}));
  model.nodes.clear();
  model.op("add", {model.enter("x", "one"), model.enter("x", "other")}, "astride");
  EXPECT_TRUE(throws_error([&] { model.load(); }, ErrorCode::kFile, {"node 'astride'", "two loops"}));
}

TEST(Nesting, RandomBranchesAndLoopsInAnyOrderGiveTheirValuesAndGradients) {
  const TempDir folder;
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Nest nest(seed);
    const auto [name, compute] = nest.block("x", 4);
    const Graph imported = nest.shuffled().load();
    imported.save(folder / "a.ndg");
    const Graph graph = Graph::load(folder / "a.ndg");
    const Graph gradients = imported.gradients(name, {"x"});
    for (const double x : {-0.777, 0.123, 1.313}) {
      ASSERT_NEAR(number_of(graph, name, x), compute(x), 1e-12);
      ASSERT_NEAR(number_of(gradients, "x.grad", x), (compute(x + 1e-7) - compute(x - 1e-7)) / 2e-7, 1e-6);
    }
  }
}

TEST(Nesting, SixtyThreeLoopsAndBranchesDeepStillRuns) {
  Model model;
  const std::function<std::string(const std::string&, int)> nested = [&](const std::string& in, int depth) {
    if (depth == 0) return model.op("multiply", {in, in});
    if (depth % 2 == 0) {
      const auto [no, yes] = model.branch(in, above(model, in, 0));
      return model.logic("merge", {no, nested(yes, depth - 1)});
    }
    const auto body = [&](const Names& v) { return Names{plus(model, v[0], 1), nested(v[1], depth - 1)}; };
    return model.loop({model.number(0), in}, first_below(model, 1), body)[1];
  };
  const std::string y = nested(model.placeholder("x"), 63);
  EXPECT_EQ(number_of(model.load(), y, 3), 9);
  EXPECT_EQ(number_of(model.load().gradients(y, {"x"}), "x.grad", 3), 6);
}

TEST(Nesting, TooDeepIsAnErrorThatNamesANode) {
  Model model;
  std::string value = model.placeholder("x");
  for (int depth = 0; depth < 1000; ++depth) value = model.branch(value, above(model, value, depth))[1];
  EXPECT_TRUE(throws_error([&] { model.load(); }, ErrorCode::kFile, {"node 'switch_", "more than"}));
}

TEST(Chains, OfAHundredThousandNodesOpenInAnyOrder) {
  Model model;
  std::string value = model.placeholder("x");
  const std::string one = model.number(1);
  for (int k = 0; k < 100000; ++k) value = k % 2 == 0 ? model.op("add", {value, one}) : model.op("identity", {value});
  std::ranges::reverse(model.nodes);
  EXPECT_EQ(number_of(model.load(), value, 0), 50000);
}

TEST(Chains, OfThousandsOfBranchesOnOnePredicateOpen) {
  Model model;
  std::string value = model.placeholder("x");
  const std::string predicate = above(model, "x", 0);
  for (int k = 0; k < 3000; ++k) {
    const auto [no, yes] = model.branch(value, predicate);
    value = model.logic("merge", {no, model.op("add", {yes, "x"})});
  }
  const Graph graph = model.load();
  EXPECT_EQ(graph.op_counts().at("graph.if"), 3000);
  EXPECT_EQ(number_of(graph, value, 1), 3001);
}

}  // namespace
}  // namespace ndops::test
