#include <latch>
#include <thread>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

using Function = std::function<NDArray(const NDArray&)>;

NDArray number(double value) { return NDArray::scalar(value); }

Graph trace(const Function& function) {
  return Graph::trace({{"x", kFloat64, {}}}, {"y"}, [&](ArraySpan in) { return Arrays{function(in[0])}; });
}

NDArray repeated(const NDArray& count, const NDArray& x, const Function& step) {
  return while_loop([](ArraySpan s) { return s[0] > 0; }, [&](ArraySpan s) { return Arrays{s[0] - 1, step(s[1])}; },
                    {count, x})[1];
}

NDArray doubled(const NDArray& x) { return x * 2; }
/// x * 2^x, in x rounds. It never ends for infinity.
NDArray as_often_as_given(const NDArray& x) { return repeated(x, x, doubled); }
const double kForEver = std::numeric_limits<double>::infinity();

/// The function needs exactly that many rounds.
void expect_rounds(int64_t rounds, const std::function<void()>& run) {
  for (int pass = 0; pass < 2; ++pass) {  // the second finds its plans made
    {
      const RunControl::Scope scope{RunControl(rounds - 1)};
      EXPECT_TRUE(throws_error(run, ErrorCode::kLoopBound, {text(rounds - 1, " round(s)")}));
    }
    const RunControl::Scope scope{RunControl(rounds)};
    EXPECT_NO_THROW(run());
    EXPECT_NO_THROW(run());
  }
}

void expect_rounds_in_every_form(int64_t rounds, const Function& function, double x) {
  const Graph graph = trace(function);
  expect_rounds(rounds, [&] { graph.run({number(x)}); });
  EXPECT_THAT(graph.run({number(x)})[0], equals_array(function(number(x))));
  expect_rounds(rounds, [&] { graph.profile({{"x", number(x)}}); });
  for (const GraphOptions& options : {GraphOptions{.fold_constants = false}, GraphOptions{.check_nan = true}}) {
    const Graph other = graph.with_options(options);
    expect_rounds(rounds, [&] { other.run({number(x)}); });
  }
  const Graph backward = graph.gradients("y", {"x"});
  expect_rounds(rounds, [&] { backward.run({number(x)}); });
  expect_rounds(rounds, [&] { grad([&](const NDArray& watched) { return graph.run({watched})[0]; })(number(x)); });
}

TEST(LoopBound, CountsTheRoundsOfALoopThatFollowsTheData) { expect_rounds_in_every_form(5, as_often_as_given, 5); }

TEST(LoopBound, CountsALoopThatWasUnrolled) {
  const Function fixed = [](const NDArray& x) { return repeated(number(7), x, doubled); };
  ASSERT_TRUE(trace(fixed).plan({number(1)}).is_complete);
  expect_rounds_in_every_form(7, fixed, 1);
}

TEST(LoopBound, CountsOnceALoopThatProvedTooLongToUnroll) {
  const Graph graph = trace([](const NDArray& x) { return repeated(number(900), x, doubled); });
  ASSERT_FALSE(graph.plan({number(1)}).is_complete);
  expect_rounds(900, [&] { graph.run({number(1)}); });
}

TEST(LoopBound, CountsNestedAndSuccessiveLoopsTogether) {
  const auto inner = [](const NDArray& x) { return repeated(number(4), x, doubled); };
  expect_rounds_in_every_form(3 + (3 * 4) + 4, [&](const NDArray& x) { return inner(repeated(x, x, inner)); }, 3);
}

TEST(LoopBound, EndsALoopOnConstantsThatNeverWould) {
  const Graph graph = trace([](const NDArray& x) { return x + as_often_as_given(number(kForEver)); });
  const RunControl::Scope scope{RunControl(3000)};
  EXPECT_TRUE(throws_error([&] { graph.run({number(1)}); }, ErrorCode::kLoopBound));
}

TEST(LoopBound, HoldsForALoopOutsideAGraphAndTheGraphsThatItRuns) {
  expect_rounds(5, [] { as_often_as_given(number(5)); });
  const Graph graph = trace(as_often_as_given);
  expect_rounds(2 + (2 * 3),
                [&] { repeated(number(2), number(0), [&](const NDArray&) { return graph.run({number(3)})[0]; }); });
}

TEST(LoopBound, TheTightestOfSeveralHoldsWhileItIsEntered) {
  const Graph graph = trace(as_often_as_given);
  const RunControl tight(2);
  const RunControl loose(4);
  tight.enter();
  loose.enter();
  EXPECT_TRUE(throws_error([&] { graph.run({number(3)}); }, {"2 round(s)"}));
  EXPECT_TRUE(tight.leave());
  EXPECT_FALSE(tight.leave());
  EXPECT_TRUE(throws_error([&] { graph.run({number(5)}); }, {"4 round(s)"}));
  EXPECT_TRUE(loose.leave());
  EXPECT_EQ(graph.run({number(5)})[0].item<double>(), 160);
  EXPECT_TRUE(throws_error([] { return RunControl(-1); }, {"negative"}));
}

TEST(LoopBound, HoldsForEachStepOfTrainingAndAFailedOneChangesNothing) {
  for (const bool is_unrolled : {true, false}) {
    const NDArray w = NDArray::vector<float>({0.5});
    const auto function = [&](ArraySpan in) {
      const auto scaled = [&](const NDArray& x) { return x * w; };
      return Arrays{repeated(is_unrolled ? number(3) : reduce_max(in[0]), in[0], scaled)};
    };
    Trainer trainer(Graph::trace({{"x", kFloat32, {-1, 1}}}, {"y"}, function, {{"w", w}}), {.loss = "mse"});
    const NamedArrays batch = {{"x", NDArray::full({2, 1}, 3)}, {"target", NDArray::ones({2, 1})}};
    expect_rounds(3, [&] { trainer.step(batch); });
    EXPECT_EQ(trainer.steps_done(), 4);
    expect_rounds(3, [&] { trainer.evaluate(batch); });
  }
}

/// Lets a test know that a loop is under way.
std::function<void()> on_poll;
void poll() {
  std::exchange(on_poll, [] {})();
}

TEST(Cancel, EndsOnlyTheRunsUnderTheControlAndLeavesTheGraphUsable) {
  const Graph graph = trace([](const NDArray& x) { return repeated(number(1), x, as_often_as_given); });
  for (const Graph& form : {graph, graph.with_options({.check_nan = true}), graph.gradients("y", {"x"})}) {
    const RunControl control;
    std::latch is_looping(1);
    on_poll = [&] { is_looping.count_down(); };
    std::jthread endless([&] {
      const RunControl::Scope scope(control);
      set_loop_poll(poll);
      EXPECT_TRUE(throws_error([&] { form.run({number(kForEver)}); }, ErrorCode::kCancelled, {"cancelled"}));
      EXPECT_TRUE(throws_error([&] { form.run({number(0)}); }, ErrorCode::kCancelled));
    });
    is_looping.wait();
    const RunControl::Scope scope{RunControl()};
    EXPECT_FALSE(control.is_cancelled());
    control.cancel();
    EXPECT_EQ(form.run({number(3)})[0].item<double>(), 24);
    endless.join();
    EXPECT_TRUE(control.is_cancelled());
    EXPECT_EQ(form.run({number(2)})[0].item<double>(), 8);
  }
}

const RunControl* to_cancel = nullptr;
int cancelling_calls = 0;

NDOPS_OP(test_cancelling)
    .doc("Cancels, and gives 0.")
    .input("x")
    .shapes([](const NDArray& x) { return x.spec(); })
    .not_differentiable()
    .kernel(DeviceKind::kCpu, {.run = [](const KernelCall& call) {
              *call.outputs[0].as<double>() = 0;
              ++cancelling_calls;
              to_cancel->cancel();
            }});

TEST(Cancel, EndsAPlanBetweenTwoKernels) {
  const Graph graph = trace([](const NDArray& x) { return test_cancelling_op({test_cancelling_op({x})}); });
  const RunControl control;
  to_cancel = &control;
  cancelling_calls = 0;
  const RunControl::Scope scope(control);
  EXPECT_TRUE(throws_error([&] { graph.run({number(1)}); }, ErrorCode::kCancelled));
  EXPECT_EQ(cancelling_calls, 1);
}

TEST(Cancel, EndsPlanningButSpoilsNoTrace) {
  const RunControl control(0);
  control.cancel();
  control.enter();
  const Graph graph = trace([](const NDArray& x) { return repeated(number(3), x, doubled); });
  EXPECT_TRUE(throws_error([&] { graph.plan({number(1)}); }, ErrorCode::kCancelled));
  control.leave();
  EXPECT_EQ(graph.run({number(1)})[0].item<double>(), 8);
}

TEST(Cancel, EndsAFitThatThenGoesOnToTheSameWeights) {
  const Graph model = build_model({{"x", kFloat32, {-1, 2}}}, {"y"},
                                  [](Layers& layers, ArraySpan in) { return Arrays{layers.dense("d", in[0], 1)}; });
  const NDArray x = NDArray::of<float>({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  const FitData data{memory_reader(x, {.responses = NDArray::ones({4, 1})})};
  const RunControl control;
  TrainOptions options{.loss = "mse", .epochs = 3, .batch_size = 1};
  options.learning_rate_function = [&](int64_t step, int64_t) {
    if (step == 6) control.cancel();
    return 0.01;
  };
  Trainer broken(model, options);
  {
    const RunControl::Scope scope(control);
    EXPECT_TRUE(throws_error([&] { broken.fit(data); }, ErrorCode::kCancelled));
  }
  EXPECT_EQ(broken.steps_done(), 6);
  broken.fit(data);
  Trainer unbroken(model, options);
  unbroken.fit(data);
  for (const auto& [name, weight] : unbroken.model().weights())
    EXPECT_THAT(broken.model().weights().at(name), equals_array(weight));
}

}  // namespace
}  // namespace ndops::test
