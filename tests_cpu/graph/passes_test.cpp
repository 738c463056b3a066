#include <rapidcheck.h>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr std::array kPasses = {&GraphOptions::fold_constants,  &GraphOptions::merge_repeats,
                                &GraphOptions::drop_unused,     &GraphOptions::reuse_memory,
                                &GraphOptions::run_in_place,    &GraphOptions::keep_weight_results,
                                &GraphOptions::prepare_weights, &GraphOptions::fuse_elementwise,
                                &GraphOptions::fuse_layers,     &GraphOptions::use_winograd};

Graph without(const Graph& graph, bool GraphOptions::* pass) {
  GraphOptions options = graph.options();
  options.*pass = false;
  return graph.with_options(options);
}

Graph trace(const PartialShape& shape, const std::function<NDArray(const NDArray&)>& function,
            const NamedArrays& weights = {}) {
  return Graph::trace({{"x", kFloat32, shape}}, {"y"}, [&](ArraySpan in) { return Arrays{function(in[0])}; }, weights);
}

// ---- Random graphs. Every value is a square of small whole numbers, so that any order of summation gives the same
// bits.

/// What to do, and to which two of the values so far, counted from the last.
using Move = std::tuple<std::uint8_t, std::uint8_t, std::uint8_t>;
constexpr int64_t kSide = 20;  // its square is too large to be folded, and a row is not

Arrays play(std::span<const Move> moves, Arrays made, int depth);

NDArray make_move(std::span<const Move> earlier, int kind, const NDArray& a, const NDArray& b, int depth) {
  const auto inner = [&](ArraySpan in) {
    const Arrays values = play(earlier.last(std::min<std::size_t>(earlier.size(), 4)), {b, in[0]}, depth + 1);
    return Arrays{values.back(), values[values.size() / 2]};
  };
  const auto swapped = [](ArraySpan in) { return Arrays{in[1], in[0].transpose()}; };
  const std::vector<std::function<NDArray()>> moves = {
      [&] { return (a - b) % 5; },
      [&] { return maximum(-a, -a) + 1; },
      [&] { return matmul(a, b) % 7; },
      [&] { return (a - a.transpose()) % 3; },
      [&] { return a.transpose(); },
      [&] { return a(Slice{.step = -1}); },
      [&] { return a.reshape({2, -1}, Order::kF).reshape({kSide, kSide}); },
      [&] { return concat({a, b})(Slice{3, 3 + kSide}); },
      [&] { return reduce_max(a, {1}).broadcast_to({kSide, kSide}); },
      [&] { return (a * b[2]) % 4; },
      [&] { return where(a > b, a.as_type(kFloat16), b.as_type(kFloat16)).as_type(kFloat32); },
      [&] { return (a + (range(0, kSide) * size_at(b, 0)).as_type(kFloat32)) % 6; },
      [&] { return find_op("reshape").evaluate(OpArgsHolder({a.reshape({-1}), shape_of(b)}))[0]; },
      [&] { return (b + reduce_sum(call_op("unique", {a.reshape({-1})})[0])) % 9; },
      [&] { return cond(reduce_sum(b) % 2 == 0, inner, swapped, {a, b})[kind % 2]; },
      [&] { return cond(size_at(b, 0) == kSide, inner, swapped, {a, b})[0]; },
      [&] {
        const auto round = [&](ArraySpan s) { return Arrays{inner(s)[0], s[1] - 1}; };
        return while_loop([](ArraySpan s) { return s[1] > 0; }, round, {a, reduce_sum(b) % 3})[0];
      }};
  constexpr std::size_t kWithSubgraphs = 3;
  return moves[kind % (moves.size() - (depth < 2 ? 0 : kWithSubgraphs))]();
}

Arrays play(std::span<const Move> moves, Arrays made, int depth) {
  for (std::size_t k = 0; k < moves.size(); ++k) {
    const auto [kind, first, second] = moves[k];
    const auto pick = [&](std::size_t back) { return made[made.size() - 1 - (back % made.size())]; };
    made.push_back(make_move(moves.first(k), kind, pick(first % 4), pick(second), depth));
  }
  return made;
}

NDArray whole_numbers() { return cast(randomuniform({kSide, kSide}, -4, 5, kInt32), kFloat32); }

void compare_on_a_random_graph() {
  const auto byte = rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::uint8_t>(0, 255));
  const auto moves = *rc::gen::scale(0.3, rc::gen::container<std::vector<Move>>(rc::gen::tuple(byte, byte, byte)));
  const auto passes_that_are_on = *rc::gen::container<std::vector<bool>>(kPasses.size(), rc::gen::arbitrary<bool>());
  set_seed(1);
  const Arrays weights = {whole_numbers(), whole_numbers()};
  const auto function = [&](ArraySpan in) {
    const Arrays made = play(moves, {weights[0], in[0], weights[1]}, 0);
    return Arrays{made.back(), made[made.size() / 2], made[made.size() / 3]};
  };
  const Graph optimised = Graph::trace({{"x", kFloat32, {kSide, kSide}}}, {"a", "b", "c"}, function);
  GraphOptions none;
  GraphOptions some;
  for (std::size_t k = 0; k < kPasses.size(); ++k) {
    none.*kPasses[k] = false;
    some.*kPasses[k] = passes_that_are_on[k];
  }
  const std::array graphs = {optimised, optimised.with_options(none), optimised.with_options(some)};
  for (int round = 0; round < 4; ++round) {
    weights[round % 2].assign(whole_numbers());
    const NDArray x = round == 2 ? whole_numbers().transpose() : whole_numbers();
    const Arrays expected = function({x});
    for (const Graph& graph : graphs) {
      const Arrays results = graph.run({x});
      for (std::size_t k = 0; k < results.size(); ++k) {
        RC_ASSERT(results[k].to_vector<float>() == expected[k].to_vector<float>());
        RC_ASSERT(results[k].is_contiguous());
        results[k].assign(99);  // nothing that a later run reads may share its memory
      }
      RC_ASSERT(graph.run_named({{"x", x}}, {"b"}).at("b").to_vector<float>() == expected[1].to_vector<float>());
    }
  }
}

TEST(Passes, ChangeNoResultOfARandomGraph) { EXPECT_TRUE(rc::check(&compare_on_a_random_graph)); }

// ---- What each pass does

TEST(Passes, FoldShapeArithmeticAndLiterals) {
  const Graph graph = trace({-1}, [](const NDArray& x) { return x * ((size_at(x, 0) + 1) * 2).as_type(kFloat32); });
  const NDArray x = NDArray::ones({3});
  EXPECT_EQ(graph.plan({x}).kernel_calls + graph.plan({x}).weight_calls, 1);
  EXPECT_GT(without(graph, &GraphOptions::fold_constants).plan({x}).weight_calls, 1);
  EXPECT_THAT(graph.run({x})[0], is_array(kFloat32, {3}, {8, 8, 8}));
}

TEST(Passes, MergeRepeats) {
  const Graph graph =
      trace({4}, [](const NDArray& x) { return exp(x) + exp(x); }).with_options({.fuse_elementwise = false});
  EXPECT_EQ(graph.plan({placeholder(kFloat32, {4})}).kernel_calls, 2);
  EXPECT_EQ(without(graph, &GraphOptions::merge_repeats).plan({placeholder(kFloat32, {4})}).kernel_calls, 3);
}

TEST(Passes, RunOnlyWhatIsRequested) {
  const Graph graph = Graph::trace({{"a", kFloat32, {2}}, {"b", kFloat32, {2}}}, {"y", "z"},
                                   [](ArraySpan in) { return Arrays{exp(in[0]), tanh(in[1])}; });
  const NDArray x = NDArray::zeros({2});
  const std::vector<StepTime> steps = graph.profile({{"a", x}}, {"y"});
  ASSERT_EQ(steps.size(), 1);
  EXPECT_EQ(steps[0].op, "exp");
  EXPECT_EQ(without(graph, &GraphOptions::drop_unused).profile({{"a", x}, {"b", x}}, {"y"}).size(), 2);
  EXPECT_THAT(graph.run_named({{"b", x}}, {"z", "b"}), testing::ElementsAre(testing::Key("b"), testing::Key("z")));
  EXPECT_TRUE(throws_error([&] { graph.run_named({{"a", x}}, {"z"}); }, {"input 'b' is missing"}));
  EXPECT_TRUE(throws_error([&] { graph.run_named({{"a", x}}, {"w"}); }, ErrorCode::kNotFound, {"'w'", "'y', 'z'"}));
}

TEST(Passes, ReuseMemoryAndRunInPlace) {
  const Graph graph = trace({1024}, [](const NDArray& x) {
                        NDArray y = x;
                        for (int k = 0; k < 10; ++k) y = tanh(y);
                        return reduce_sum(y);
                      }).with_options({.fuse_elementwise = false});
  const auto arena_of = [](const Graph& form) { return form.plan({placeholder(kFloat32, {1024})}).arena_bytes; };
  const Graph copying = without(graph, &GraphOptions::run_in_place);
  EXPECT_EQ(arena_of(graph), 4096);
  EXPECT_EQ(arena_of(copying), 2 * 4096);
  EXPECT_EQ(arena_of(without(copying, &GraphOptions::reuse_memory)), 10 * 4096);
}

TEST(Passes, GiveEachResultOfAChainADyingInputOfItsOwn) {
  const auto function = [](const NDArray& x) {
    const NDArray a = matmul(x, x);
    const NDArray b = matmul(a, x);
    const NDArray common = a * b;
    return matmul(common - a, common - b);
  };
  const Graph graph = trace({32, 32}, function).with_options({.fuse_layers = false});
  const NDArray x = cast(randomuniform({32, 32}, -1, 2, kInt32), kFloat32);
  EXPECT_EQ(graph.plan({x}).kernel_calls, 4);
  EXPECT_EQ(graph.plan({x}).arena_bytes, 2 * x.byte_size());
  EXPECT_THAT(graph.run({x})[0], equals_array(function(x)));
}

int launches = 0;

NDOPS_OP(counted_copy)
    .input("x")
    .shapes([](const NDArray& x) { return x.spec(); })
    .kernel(DeviceKind::kCpu, {.run = [](const KernelCall& call) {
              ++launches;
              std::copy_n(call.inputs[0].as<float>(), call.inputs[0].size(), call.outputs[0].as<float>());
            }});

int launches_in(const std::function<void()>& work) {
  launches = 0;
  work();
  return launches;
}

TEST(Passes, SkipWorkOnUnchangedWeightsForEveryShape) {
  const NDArray v = NDArray::ones({1000});
  const NDArray w = NDArray::ones({1000});
  const Graph graph = trace({-1, 1}, [&](const NDArray& x) {
    return (x * counted_copy_op({counted_copy_op({v * 2})})) + counted_copy_op({w});
  });
  const auto runs_giving = [](const Graph& form, float expected) {
    return launches_in([&] {
      for (int rows = 1; rows <= 50; ++rows)
        EXPECT_EQ(form.run({NDArray::ones({rows, 1})})[0].at<float>({0, 7}), expected);
    });
  };
  EXPECT_EQ(runs_giving(graph, 3), 3);
  w += 1;
  EXPECT_EQ(runs_giving(graph, 4), 1);
  v += 1;
  EXPECT_EQ(runs_giving(graph, 6), 2);
  EXPECT_EQ(runs_giving(without(graph, &GraphOptions::keep_weight_results), 6), 150);
  w.mutable_data<float>()[7] = 5;
  EXPECT_EQ(runs_giving(graph, 9), 50);
}

TEST(Passes, SeeAReportedWriteToAFewFarApartElements) {
  std::vector<float> memory(std::size_t{4} * 1000, 1);
  const NDArray table = NDArray::wrap_read_only(memory.data(), ShapeInfo(kFloat32, {4, 1000}));
  table.freeze();
  const NDArray column = table.transpose()[0];
  const NDArray w = NDArray::ones({300, 4});
  const Graph graph = trace({}, [&](const NDArray& x) { return x + reduce_sum(w * column); });
  EXPECT_EQ(graph.run({NDArray::scalar(0.0F)})[0].item<float>(), 1200);
  memory[3000] = 2;
  table.set_stale(true);
  EXPECT_EQ(graph.run({NDArray::scalar(0.0F)})[0].item<float>(), 1500);
}

TEST(Passes, KeepACheckOfAValueWhoseShapeAloneIsUsed) {
  const NDArray w = NDArray::ones({300});
  const Graph graph = trace({2}, [&](const NDArray& x) {
    const auto guarded_shape = [](const NDArray& y, const char* message) {
      return shape_of(find_op("checked").evaluate(OpArgsHolder({y, y > 0}, {}, {}, {}, {}, {message}))[0]);
    };
    return guarded_shape(x, "bad input") + guarded_shape(w, "bad weight");
  });
  EXPECT_EQ(graph.run({NDArray::ones({2})})[0].item<int64_t>(), 302);
  EXPECT_TRUE(throws_error([&] { graph.run({NDArray::zeros({2})}); }, {"bad input"}));
  w -= 1;
  EXPECT_TRUE(throws_error([&] { graph.run({NDArray::ones({2})}); }, {"bad weight"}));
}

TEST(Passes, KeepNoResultThatIsFarLargerThanItsWeights) {
  const NDArray w = NDArray::ones({1000});
  const Graph graph = trace({}, [&](const NDArray& x) { return x + (w.reshape({-1, 1}) * w); });
  EXPECT_EQ(graph.plan({NDArray::scalar(1.0F)}).weight_calls, 0);
}

TEST(Passes, ANewLengthCopiesAndPacksNoWeight) {
  const NDArray w = NDArray::ones({512, 512}, kFloat16);
  const NDArray filter = NDArray::ones({512, 512, 1, 1});
  const Graph graph = trace({-1, 512}, [&](const NDArray& x) {
    const NDArray y = matmul(x, w.as_type(kFloat32).transpose());
    return conv2d(y.reshape({-1, 512, 1, 1}), filter.permute({2, 3, 1, 0}));
  });
  EXPECT_EQ(graph.prepare({placeholder(kFloat32, {1, 512})}).prepared_weights, 2);
  EXPECT_EQ(without(graph, &GraphOptions::prepare_weights).prepare({placeholder(kFloat32, {1, 512})}).prepared_weights,
            0);
  host_allocator().reset_peak();
  const std::size_t before = host_allocator().stats().peak_bytes;
  for (int length = 1; length < 10; ++length) graph.run({NDArray::ones({length, 512})});
  EXPECT_LT(host_allocator().stats().peak_bytes - before, w.byte_size());
}

TEST(Passes, AWeightInALoopIsPackedOnce) {
  static int preparations = 0;
  NDOPS_OP(prepared_copy)
      .input("x")
      .input("w")
      .shapes([](const NDArray& x) { return x.spec(); })
      .kernel(DeviceKind::kCpu,
              {.run =
                   [](const KernelCall& call) {
                     *call.outputs[0].as<float>() = *call.inputs[0].as<float>() + (call.prepared ? 1.0F : 100.0F);
                   },
               .prepare = [](const ArrayView& /*w*/,
                             const Args& /*args*/) { return std::make_shared<const int>(++preparations); },
               .prepared_input = 1});
  const NDArray w = NDArray::ones({30, 30});
  const Graph graph = trace({}, [&](const NDArray& x) {
    const NDArray view = w.transpose();
    return while_loop([](ArraySpan s) { return s[0] < 10; },
                      [&](ArraySpan s) { return Arrays{prepared_copy_op({s[0], view})}; }, {x})[0];
  });
  for (const float start : {0.0F, 5.0F}) EXPECT_EQ(graph.run({NDArray::scalar(start)})[0].item<float>(), 10);
  EXPECT_EQ(preparations, 1);
}

TEST(Passes, ALoopThroughManyShapesLeavesTheWorkAroundItAlone) {
  const NDArray w = NDArray::ones({1000});
  const Graph graph = trace({-1}, [&](const NDArray& x) {
    return while_loop([](ArraySpan s) { return reduce_sum(s[0]) < 500; },
                      [](ArraySpan s) { return Arrays{concat({s[0], s[0](Slice{0, 1})})}; },
                      {x * counted_copy_op({w})[0]})[0];
  });
  const auto run_twice = [&] {
    for (int k = 0; k < 2; ++k) EXPECT_EQ(graph.run({NDArray::ones({1})})[0].size(), 500);
  };
  EXPECT_EQ(launches_in(run_twice), 1);
}

TEST(Options, CheckNanNamesTheFirstNodeThatGivesOne) {
  const NDArray w = NDArray::vector<float>({1, 1});
  const Graph graph =
      trace({2}, [&](const NDArray& x) { return exp(sqrt(x * w)); }, {{"w", w}}).with_options({.check_nan = true});
  EXPECT_THAT(graph.run({NDArray::zeros({2})})[0], is_array(kFloat32, {2}, {1, 1}));
  EXPECT_TRUE(throws_error([&] { graph.run({NDArray::vector<float>({1, -1})}); }, {"first NaN", "sqrt"}));
  EXPECT_TRUE(
      throws_error([&] { graph.run({NDArray::vector<float>({1, NAN})}); }, {"multiply", "input 'x' holds one"}));
  w.set({0}, NAN);
  EXPECT_TRUE(throws_error([&] { graph.run({NDArray::zeros({2})}); }, {"multiply", "weight 'w' holds one"}));
}

TEST(Options, WithWeightsGivesAnotherGraph) {
  const NDArray w = NDArray::vector<float>({1, 2});
  const Graph graph = trace({2}, [&](const NDArray& x) { return x * w; }, {{"w", w}});
  EXPECT_THAT(graph.with_weights({{"w", w * 10}}).run({w})[0], is_array(kFloat32, {2}, {10, 40}));
  EXPECT_THAT(graph.run({w})[0], is_array(kFloat32, {2}, {1, 4}));
  EXPECT_TRUE(throws_error([&] { graph.with_weights({{"v", w}}); }, ErrorCode::kNotFound, {"'v'"}));
  EXPECT_TRUE(throws_error([&] { graph.with_weights({{"w", w[0]}}); }, {"'w' must be float32[2]"}));
}

}  // namespace
}  // namespace ndops::test
