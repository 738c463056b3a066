#include <cmath>
#include <thread>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

NDArray number(double value) { return NDArray::scalar(value); }
NDArray pair_of(double a, double b) { return NDArray::vector<double>({a, b}); }
auto is_number(double value) { return is_array_near(kFloat64, {}, {value}, 1e-12); }
auto is_pair(double a, double b) { return is_array_near(kFloat64, {2}, {a, b}, 1e-12); }

/// The second output is computed from the first.
NDOPS_OP(exp_and_product).input("x").outputs({"exp", "product"}).composite([](const NDArray& x) {
  const NDArray e = exp(x);
  return Arrays{e, x * e};
});
NDOPS_OP(half_constant).input("x").composite([](const NDArray& x) { return x * stop_gradient(x); });

TEST(Autodiff, FollowsALoopAndSumsOverBroadcastAxesInEachSourcesType) {
  const auto [value, grads] = value_and_grad(
      [](ArraySpan in) {
        NDArray y = in[0];
        for (int k = 0; k < 2; ++k) y = y * in[0];
        return y + in[1];
      },
      {number(2), NDArray::zeros({1, 3}, kFloat16), NDArray::ones({2})});
  EXPECT_THAT(value, is_array(kFloat64, {1, 3}, {8, 8, 8}));
  EXPECT_THAT(grads[0], is_number(36));
  EXPECT_THAT(grads[1], is_array(kFloat16, {1, 3}, {1, 1, 1}));
  EXPECT_THAT(grads[2], is_array(kFloat32, {2}, {0, 0}));
}

TEST(Autodiff, DifferentiatesToAnyOrder) {
  std::function<NDArray(const NDArray&)> f = [](const NDArray& x) { return x * x * x * x; };
  for (const double expected : {32, 48, 48, 24, 0}) {
    f = grad(f);
    EXPECT_THAT(f(number(2)), is_number(expected));
  }
  const double t = std::tanh(0.3);
  const auto third = grad(grad(grad([](const NDArray& x) { return tanh(x); })));
  EXPECT_THAT(third(number(0.3)), is_number((1 - (t * t)) * ((6 * t * t) - 2)));
}

TEST(Autodiff, KeepsAnInnerDerivativeApartFromTheOuterOne) {
  const auto outer = [](const NDArray& x) { return x * grad([&](const NDArray& y) { return x + y; })(x); };
  EXPECT_THAT(grad(outer)(number(3)), is_number(1));
}

TEST(Autodiff, TwoTapesNestInEitherOrder) {
  for (const int inner : {0, 1}) {
    std::array<GradientTape, 2> tapes;
    const NDArray x = tapes[1].watch(tapes[0].watch(number(2)));
    const NDArray slope = tapes.at(inner).gradient(exp(x) * x, x);
    EXPECT_THAT(slope, is_number(3 * std::exp(2)));
    EXPECT_THAT(tapes.at(1 - inner).gradient(slope, x), is_number(4 * std::exp(2)));
  }
}

TEST(Autodiff, HandlesEachOutputOfAnOpWithSeveral) {
  const auto output = [](int k) { return [k](const NDArray& x) { return exp_and_product_op->call({x})[k]; }; };
  const double e = std::exp(0.5);
  EXPECT_THAT(grad(output(0))(number(0.5)), is_number(e));
  EXPECT_THAT(grad(output(1))(number(0.5)), is_number(1.5 * e));
  EXPECT_THAT(grad(grad(grad(output(1))))(number(0.5)), is_number(3.5 * e));

  GradientTape tape;
  const NDArray x = tape.watch(pair_of(0, 0.5));
  const Arrays outs = exp_and_product_op->call({x});
  EXPECT_THAT(tape.gradients(outs, {x}, {pair_of(2, 3), number(10)})[0], is_pair(12, 18 * e));
}

TEST(Autodiff, GivesGradientsOfIntermediatesAndCanBeAskedAgain) {
  GradientTape tape;
  const NDArray x = tape.watch(number(3));
  const NDArray y = x * x;
  const NDArray z = y * x;
  EXPECT_THAT(tape.gradients(z, {y, x, z}), testing::ElementsAre(is_number(3), is_number(27), is_number(1)));
  EXPECT_THAT(tape.gradient(y, x), is_number(6));
  EXPECT_THAT(tape.gradient(y, z), is_number(0));
}

TEST(Autodiff, GivesEachGradientAWritableBufferOfItsOwn) {
  const auto sum = [](ArraySpan in) { return in[0] + in[1]; };
  for (const NDArray& x : {number(1), pair_of(1, 2)}) {
    const Arrays grads = value_and_grad(sum, {x, x}).grads;
    grads[0] *= 5;
    EXPECT_THAT(grads[1], equals_array(ones_as(x)));
    EXPECT_THAT(value_and_grad(sum, {x, x}).grads[0], equals_array(ones_as(x)));
  }
}

TEST(Autodiff, StopsAtStopGradientAndAtIntegers) {
  EXPECT_THAT(grad([](const NDArray& x) { return x * stop_gradient(x); })(number(3)), is_number(3));
  EXPECT_THAT(grad([](const NDArray& x) { return half_constant_op({x}); })(number(3)), is_number(3));
  EXPECT_THAT(grad([](const NDArray& x) { return x * cast(x, kInt32); })(number(3.5)), is_number(3));
}

TEST(Autodiff, UsesDropoutsForwardMaskBackwards) {
  const NDArray x = NDArray::ones({1000});
  const auto [value, grads] = value_and_grad([](ArraySpan in) { return dropout(in[0], 0.5); }, {x});
  EXPECT_THAT(grads[0], equals_array(value));
  EXPECT_THAT(value.to_vector<float>(), testing::IsSupersetOf({0, 2}));

  const OpArgsHolder seeded({x}, {0.5}, {11});
  EXPECT_THAT(find_op("dropout_bp").evaluate(seeded.createArgsHolderForBP({x}))[0],
              equals_array(find_op("dropout").evaluate(seeded)[0]));
  EXPECT_TRUE(throws_error([&] { find_op("dropout_bp").evaluate(OpArgsHolder({x, x}, {0.5})); }, {"seed"}));
}

TEST(Autodiff, ReachesNumbersThatAreGivenAsArrays) {
  const auto sum_of = [](ArraySpan in) {
    return reduce_sum(call_op("fill", {in[0]}, {{"shape", Dims{2, 3}}})[0]) +
           reduce_sum(square(call_op("lin_space", {in[1], in[2]}, {{"count", 3}, {"dtype", kFloat64}})[0]));
  };
  const Arrays grads = value_and_grad(sum_of, {number(7), number(1), number(5)}).grads;
  EXPECT_THAT(grads[0], is_number(6));
  EXPECT_THAT(grads[1], is_number(5));
  EXPECT_THAT(grads[2], is_number(13));
}

TEST(Autodiff, RefusesWritesToWhatATapeFollowsUntilItIsGone) {
  NDArray x;
  {
    GradientTape tape;
    x = tape.watch(pair_of(1, 2));
    EXPECT_TRUE(throws_error([&] { x += 1; }, {"gradient tape"}));
    EXPECT_TRUE(throws_error([&] { x[0].assign(1); }, {"gradient tape"}));
    EXPECT_TRUE(throws_error([&] { x.set({0}, 1); }, {"gradient tape"}));
    EXPECT_TRUE(throws_error([&] { pair_of(0, 0) += x; }, {"gradient tape"}));
  }
  x += 1;
  EXPECT_THAT(x, is_pair(2, 3));
}

TEST(Autodiff, NoticesAWriteThroughAnotherHandle) {
  for (const int written : {0, 1, 2}) {
    GradientTape tape;
    const NDArray original = pair_of(1, 2);
    const NDArray factor = pair_of(3, 4);
    const NDArray x = tape.watch(original);
    const NDArray y = exp(x * factor);
    Arrays{original, factor, stop_gradient(y)}[written][0].assign(9);
    EXPECT_TRUE(throws_error([&] { tape.gradient(y, x); }, {"has been written to"})) << written;
  }
}

TEST(Autodiff, CopiesVolatileInputsAtEveryOrder) {
  std::array<double, 2> memory = {2, 3};
  GradientTape outer;
  GradientTape inner;
  const NDArray x = inner.watch(outer.watch(NDArray::wrap(memory.data(), ShapeInfo(kFloat64, {2}))));
  const NDArray y = x * square(x.transpose());
  memory = {100, 100};
  const NDArray slope = inner.gradient(y, x);
  EXPECT_THAT(slope, is_pair(12, 27));
  EXPECT_THAT(outer.gradient(slope, x), is_pair(12, 18));
}

TEST(Autodiff, ExplainsMisuse) {
  GradientTape tape;
  const NDArray original = pair_of(1, 2);
  const NDArray x = tape.watch(original);
  EXPECT_TRUE(throws_error([&] { return tape.watch(range(0, 2)); }, {"floating", "int32"}));
  EXPECT_TRUE(throws_error([&] { return tape.watch(NDArray()); }, {"undefined"}));
  EXPECT_TRUE(throws_error([&] { tape.gradient(original * 2, x); }, {"target", "watch()"}));
  EXPECT_TRUE(throws_error([&] { tape.gradient(x * 2, original); }, {"source", "watch()"}));
  EXPECT_TRUE(throws_error([&] { tape.gradient(tape.gradient(x * x, x), x); }, {"nest two tapes"}));
  EXPECT_TRUE(throws_error([&] { tape.gradients({x}, {x}, {}); }, {"1 targets", "0 incoming"}));
  EXPECT_TRUE(throws_error([&] { tape.gradients({x}, {x}, {NDArray::ones({3})}); }, {"[3]", "[2]"}));
  EXPECT_TRUE(throws_error([&] { grad([](const NDArray& v) { return v > 0; })(original); }, {"bool"}));
  std::thread([&] { EXPECT_TRUE(throws_error([&] { exp(x); }, {"another thread"})); }).join();
}

TEST(Autodiff, FreesEverythingOnceItsTapesAreGone) {
  const auto work = [] {
    const NDArray start = NDArray::ones({100, 100});
    GradientTape a;
    GradientTape b;
    const NDArray x = b.watch(a.watch(start));
    const NDArray y = tanh(matmul(x, x));
    a.gradient(b.gradient(y, x), x);
    b.gradient(a.gradient(y, x), x);
    EXPECT_TRUE(throws_error([&] { grad([](const NDArray& v) { return exp(v).reshape({7}); })(start); }));
  };
  work();  // cached call lists keep their constants
  const std::size_t before = host_allocator().stats().live_bytes;
  work();
  EXPECT_EQ(host_allocator().stats().live_bytes, before);
}

TEST(Autodiff, AKeptLossHoldsNoneOfItsIntermediates) {
  const NDArray x = NDArray::ones({100'000});
  const auto loss_of = [](ArraySpan in) { return reduce_sum(exp(in[0] * 2)); };
  const std::size_t before = host_allocator().stats().live_bytes;
  const NDArray loss = value_and_grad(loss_of, {x}).value;
  EXPECT_LT(host_allocator().stats().live_bytes, before + x.byte_size());
}

TEST(Tapes, AWatchedArrayThatATraceCapturesIsRefusedRatherThanGivenNoGradient) {
  GradientTape tape;
  const NDArray w = tape.watch(NDArray::ones({2}));
  const auto scale = [&](ArraySpan in) { return Arrays{in[0] * w}; };
  EXPECT_TRUE(throws_error([&] { Graph::trace({{"x", kFloat32, {2}}}, {"y"}, scale); }, {"pass it as an input"}));
}

}  // namespace
}  // namespace ndops::test
