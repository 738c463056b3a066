// What the small samples and reference cases of the recurrent layers and CTC can't show.

#include <cmath>
#include <thread>

#include "ndops/ndops.hpp"
#include "ndops/ops/sample.h"
#include "support/support.h"

namespace ndops::test {
namespace {

Arrays run(std::string_view op, std::string_view sample) { return find_op(op).evaluate(parse_sample(sample)); }

int chain_expansions = 0;

NDOPS_OP(long_chain).input("x").composite([](const NDArray& x) {
  ++chain_expansions;
  NDArray result = x;
  for (int k = 0; k < 4096; ++k) result = result.dup();
  return result;
});

TEST(CallListCache, KeepsFewerListsIfTheyAreLong) {
  // A new thread starts with an empty cache.
  std::thread([] {
    const auto expansions_for = [](int64_t length) {
      chain_expansions = 0;
      long_chain_op({NDArray::ones({length})});
      return chain_expansions;
    };
    for (int64_t length = 1; length <= 64; ++length) expansions_for(length);
    EXPECT_EQ(expansions_for(32), 0);
    EXPECT_EQ(expansions_for(1), 1);
  }).join();
}

TEST(CtcLoss, KeepsItsPrecisionOverALongSequence) {
  constexpr int kFrames = 1000;
  constexpr int kClasses = 50;
  const OpArgsHolder call({NDArray::of<int>({1, 1}, {3}), NDArray::zeros({1, kFrames, kClasses}),
                           NDArray::vector<int>({1}), NDArray::vector<int>({kFrames})});
  // All paths are equally likely, and those that spell one label have one run of it, which starts and ends anywhere.
  const double paths = kFrames * (kFrames + 1.0) / 2;
  const double loss = (kFrames * std::log(kClasses)) - std::log(paths);
  EXPECT_NEAR(find_op("ctc_loss").evaluate(call)[0].item<double>(), loss, 2e-7 * loss);
  const NDArray gradient = find_op("ctc_loss_grad").evaluate(call)[0];
  for (const int frame : {0, 300, kFrames - 1}) {
    const double through_label = (frame + 1.0) * (kFrames - frame) / paths;
    EXPECT_NEAR(gradient.at<double>({0, frame, 3}), (1.0 / kClasses) - through_label, 1e-6);
    EXPECT_NEAR(gradient.at<double>({0, frame, kClasses - 1}), (1.0 / kClasses) - (1 - through_label), 1e-6);
  }
}

TEST(CtcLoss, RefusesALabelThatIsTheBlankOrNoClass) {
  for (const char* label : {"2", "3", "-1"}) {
    EXPECT_TRUE(throws_error([&] { run("ctc_loss", text("int32[1,1]=", label, " [1,2,3] int32[1]=1 int32[1]=2")); },
                             {"a label is the blank, 2, or none of the 3 classes"}));
  }
}

TEST(LstmLayer, IsTheUsualLstmWhenCalledWithoutArguments) {
  const OpArgsHolder call = parse_sample("[3,2,2] [2,4] [1,4] i=0,0,2,0,0 t=0 b=0,0,0,0,0,1,0,0");
  const Arrays results = find_op("lstmLayer").call(call.getInArrs());
  ASSERT_EQ(results.size(), 1);
  EXPECT_THAT(results[0], equals_array(find_op("lstmLayer").evaluate(call)[0]));
}

TEST(LstmLayer, LetsNothingPastASamplesLengthReachTheGradients) {
  OpArgsHolder call = parse_sample("[3,2,2] [2,2,4] [2,1,4] int32[2]=3,1 [3,2,2] i=0,3,2,0,0 b=0,1,0,0,0,1,0,0");
  const Arrays want = find_op("lstmLayer_bp").evaluate(call);
  call.getInArrs()[0](Slice{.start = 1}, 1).assign(std::nan(""));
  const Arrays got = find_op("lstmLayer_bp").evaluate(call);
  for (std::size_t k = 0; k < want.size(); ++k) EXPECT_THAT(got[k], equals_array(want[k]));
}

TEST(RecurrentLayers, NameTheArrayThatDoesNotFitAndItsLayout) {
  EXPECT_TRUE(throws_error([] { run("gru", "[4,2,3] [2,5] [3,15] [5,12]"); },
                           {"gru: 'recurrent_weights' must be [units, 3 * units]", "[5,15]", "[5,12]"}));
  EXPECT_TRUE(throws_error([] { run("lstmLayer", "[4,2,3] [3,4] [1,4] i=0,2"); }, {"[2, inputs, 4 * units]"}));
}

TEST(RecurrentLayers, RefuseASequenceThatIsTooLongToUnroll) {
  const NDArray x = NDArray::zeros({1, 1, 1}).broadcast_to({int64_t{1} << 40, 1, 1});
  const NDArray weights = NDArray::ones({1, 1});
  EXPECT_TRUE(throws_error([&] { find_op("static_rnn").call({x, weights, weights, NDArray::ones({2})}); },
                           {"at most 100000 steps"}));
}

}  // namespace
}  // namespace ndops::test
