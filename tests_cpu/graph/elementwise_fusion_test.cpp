#include <cmath>
#include <random>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

using Function = std::function<Arrays(ArraySpan)>;
using testing::ElementsAre;

Graph traced(const Function& function, ArraySpan examples) {
  std::vector<ValueInfo> inputs;
  for (const NDArray& example : examples)
    inputs.push_back({text("x", inputs.size()), example.dtype(), PartialShape(example.shape())});
  return Graph::trace_named(inputs, [&](ArraySpan in) {
    NamedResults results{{}, function(in)};
    while (results.names.size() < results.arrays.size()) results.names.push_back(text("y", results.names.size()));
    return results;
  });
}

/// The kernels that a graph of the function runs, after checking that it gives what the ops give one by one.
std::vector<std::string> kernels_of(const Function& function, ArraySpan inputs) {
  const Graph graph = traced(function, inputs);
  const Arrays expected = function(inputs);
  const Arrays results = graph.run(inputs);
  for (std::size_t k = 0; k < results.size(); ++k) EXPECT_THAT(results[k], equals_array(expected[k])) << k;
  NamedArrays named;
  for (const NDArray& input : inputs) named[text("x", named.size())] = input;
  std::vector<std::string> kernels;
  for (const StepTime& step : graph.profile(named)) kernels.push_back(step.kernel);
  return kernels;
}

/// Their sums are exact in any order.
NDArray whole(IntSpan shape) { return cast(randomuniform(shape, -4, 5, kInt32), kFloat32); }

TEST(ElementwiseFusion, MakesAdamOnePassAfterOneStepOnItsNumbers) {
  const auto step = [](ArraySpan in) {
    const Arrays made = find_op("adam_updater").call({in[1], in[2], in[3], in[4], in[5], in[5], in[4], in[6]});
    return Arrays{in[0] - made[0], made[1], made[2]};
  };
  const Dims shape = {33, 47};
  EXPECT_THAT(kernels_of(step, {whole(shape), whole(shape), abs(whole(shape)), whole(shape), NDArray::scalar(0.01),
                                NDArray::scalar(0.9), NDArray::scalar(3)}),
              ElementsAre("fused.map", "fused.map"));
}

TEST(ElementwiseFusion, EndsAChainWithItsReduction) {
  for (const bool keep_dims : {false, true}) {
    const auto distance = [&](ArraySpan in) { return Arrays{reduce_sum(square(in[0] - in[1]), {1}, keep_dims)}; };
    EXPECT_THAT(kernels_of(distance, {whole({5, 70, 3}), whole({70, 1})}), ElementsAre("fused.map_reduce"));
  }
}

TEST(ElementwiseFusion, CutsAChainThatIsLeftAndEnteredAgain) {
  const auto function = [](ArraySpan in) {
    const NDArray y = abs(in[0]) + 1;
    return Arrays{(y - reduce_max(y * y, {0}, true)) * 2};
  };
  EXPECT_THAT(kernels_of(function, {whole({9, 9})}), ElementsAre("fused.map", "fused.map_reduce", "fused.map"));
}

TEST(ElementwiseFusion, ComputesASmallOperandOnce) {
  const auto function = [](ArraySpan in) { return Arrays{(in[0] * exp(in[1])) + 1}; };
  EXPECT_THAT(kernels_of(function, {whole({40, 30}), whole({30})}), ElementsAre("exp", "fused.map"));
}

TEST(ElementwiseFusion, LeavesWorkOnWeightsOutOfARun) {
  const NDArray w = whole({1000});
  const NDArray x = whole({1000});
  const PlanSummary plan = traced([&](ArraySpan in) { return Arrays{(in[0] * exp(w)) + 1}; }, {x}).plan({x});
  EXPECT_EQ(plan.kernel_calls, 1);
  EXPECT_EQ(plan.weight_calls, 1);
}

TEST(ElementwiseFusion, SeesThroughPermutesAndReshapes) {
  const auto channels_first = [](ArraySpan in) {
    return Arrays{abs((in[0] + 1).permute({0, 3, 1, 2}) * in[1]).permute({0, 2, 3, 1}) - in[0]};
  };
  EXPECT_THAT(kernels_of(channels_first, {whole({2, 5, 6, 7}), whole({7, 1, 1})}), ElementsAre("fused.map"));
  const auto regrouped = [](ArraySpan in) { return Arrays{(abs(in[0]).reshape({4, 6, 10}) * in[1]) + in[2]}; };
  EXPECT_THAT(kernels_of(regrouped, {whole({24, 10}), whole({10}), whole({4, 6, 10})}), ElementsAre("fused.map"));
  // No view of these 6 lines up with the 24 rows.
  EXPECT_THAT(kernels_of(regrouped, {whole({24, 10}), whole({6, 1}), whole({4, 6, 10})}),
              ElementsAre("abs", "fused.map"));
}

TEST(ElementwiseFusion, SplitsWhatIsTooMuchForOneProgram) {
  Arrays inputs;
  for (int k = 0; k < 30; ++k) inputs.push_back(whole({600}));
  const auto many_inputs = [](ArraySpan in) {
    NDArray total = in[0];
    for (const NDArray& x : in) total = total + x;
    return Arrays{reduce_sum(total)};
  };
  EXPECT_THAT(kernels_of(many_inputs, inputs), ElementsAre("fused.map", "fused.map_reduce"));
  const auto many_outputs = [](ArraySpan in) {
    Arrays made = {-in[0]};
    while (made.size() < 20) made.push_back(made.back() + in[0]);
    return made;
  };
  EXPECT_EQ(kernels_of(many_outputs, {inputs[0]}).size(), 3);
  const auto many_steps = [](ArraySpan in) {
    NDArray y = in[0];
    for (int k = 0; k < 200; ++k) y = y + in[0];
    return Arrays{y};
  };
  EXPECT_EQ(kernels_of(many_steps, {inputs[0]}).size(), 3);
}

NDArray random_step(std::mt19937& random, const NDArray& a, const NDArray& b) {
  const NDArray like_a = b.reshape(a.shape());
  const auto axis = static_cast<int64_t>(random() % a.rank());
  const std::array<Dims, 5> shapes = {{{4, 6, 6}, {6, 4, 6}, {24, 6}, {12, 12}, {1, 144}}};
  const std::array types = {kFloat16, kBFloat16, kFloat64, kInt8, kUInt32, kInt64};
  const DataType type = types[random() % types.size()];
  const std::vector<std::function<NDArray()>> steps = {
      [&] { return (a - like_a) % 5; },
      [&] { return (a.as_type(type) * like_a.as_type(kInt8)).as_type(kFloat32) % 7; },
      [&] { return where(a > like_a, 1, a); },
      [&] { return where(reduce_max(a, {axis}, true) > 2, a, like_a); },
      [&] { return (a + reduce_sum(abs(like_a), {axis}, true)) % 6; },
      [&] { return minimum(a, reduce_max(b) - 1); },
      [&] { return (-reduce_min(a, {axis}, true).broadcast_to(a.shape())); },
      [&] { return a.transpose(); },
      [&] { return a.permute(a.rank() == 3 ? Dims{1, -1, 0} : Dims{1, 0}); },
      [&] { return a.reshape(shapes[random() % shapes.size()]); },
      [&] { return a(Slice{.step = -1}); }};
  return steps[random() % steps.size()]();
}

TEST(ElementwiseFusion, ChangesNoResultOfARandomGraph) {
  set_seed(1);
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const auto function = [&](ArraySpan in) {
      std::mt19937 random(seed);
      Arrays made(in);
      for (unsigned k = 0; k < 4 + (seed % 30); ++k) {
        const NDArray a = made[made.size() - 1 - (random() % 2)];
        const NDArray b = made[random() % made.size()];
        made.push_back(random_step(random, a, b));
      }
      return Arrays{made.back(), made[made.size() / 2], made[made.size() - 3]};
    };
    kernels_of(function, {whole({4, 6, 6}), seed % 2 == 0 ? whole({12, 12}) : whole({12, 12}).transpose()});
  }
}

}  // namespace
}  // namespace ndops::test
