#include <random>
#include <thread>

#include "ndops/ndops.hpp"
#include "support/fake_device.h"
#include "support/support.h"

namespace ndops::test {
namespace {

using Function = std::function<Arrays(ArraySpan)>;

/// Small whole numbers, so that every order of summation gives the same bits.
NDArray whole_numbers(IntSpan shape, DataType dtype = kFloat32) {
  return cast(randomuniform(shape, -4, 5, kInt32), dtype);
}

Graph trace(const PartialShape& shape, int output_count, const Function& function, DataType dtype = kFloat32) {
  std::vector<std::string> names(output_count);
  for (int k = 0; k < output_count; ++k) names[k] = text("y", k);
  return Graph::trace({{"x", dtype, shape}}, names, function);
}

void expect_as_eager(const Graph& graph, const Function& function, const NDArray& x) {
  const Arrays expected = function({x});
  const Arrays results = graph.run({x});
  ASSERT_EQ(results.size(), expected.size());
  for (std::size_t k = 0; k < results.size(); ++k) {
    EXPECT_THAT(results[k], equals_array(expected[k])) << "output " << k << " for " << to_string(x.spec());
    EXPECT_TRUE(results[k].is_contiguous());
    EXPECT_FALSE(results[k].shares_buffer_with(x));
    for (std::size_t other = 0; other < k; ++other) EXPECT_FALSE(results[k].shares_buffer_with(results[other]));
  }
}

class Plans : public testing::Test {
 protected:
  Plans() { set_seed(1); }
};

TEST_F(Plans, GiveFreshDenseOutputsForAnyInputLayoutAndBatch) {
  const NDArray w = whole_numbers({4, 9});
  const Function function = [&](ArraySpan in) {
    const NDArray y = relu(in[0]) + 1;
    return Arrays{in[0],
                  y,
                  y,
                  y.transpose(),
                  y(Slice{}, Slice{.step = -2}),
                  in[0].transpose().reshape({-1}),
                  matmul(y, w),
                  w,
                  reduce_sum(y, {0}).broadcast_to({2, 4}),
                  (in[0].transpose() * 2).transpose(),
                  shape_of(in[0])};
  };
  const Graph graph = trace({-1, 4}, 11, function);
  for (const int batch : {0, 1, 2, 33}) {
    for (const NDArray& x :
         {whole_numbers({batch, 4}), whole_numbers({4, batch}).transpose(),
          whole_numbers({batch + 1, 8})(Slice{1}, Slice{.step = -2}), whole_numbers({4}).broadcast_to({batch, 4})}) {
      expect_as_eager(graph, function, x);
    }
  }
}

TEST_F(Plans, EqualEagerOnRandomTanglesOfViewsAndKernels) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    const Function function = [seed](ArraySpan in) {
      std::mt19937 random(seed);
      Arrays made(in);
      const auto any = [&] { return made[random() % made.size()]; };
      for (int step = 0; step < 25; ++step) {
        const NDArray a = any();
        const NDArray b = any();
        const std::array<std::function<NDArray()>, 7> moves = {
            [&] { return (a - b) % 5; },
            [&] { return matmul(a, b) % 7; },
            [&] { return a.transpose(); },
            [&] { return a(Slice{.step = -1}); },
            [&] { return a.reshape({2, 18}, Order::kF).reshape({6, 6}); },
            [&] { return concat({a, b})(Slice{3, 9}); },
            [&] { return reduce_max(a, {1}).broadcast_to({6, 6}); }};
        made.push_back(moves.at(random() % moves.size())());
      }
      return Arrays{made.back(), any(), any()};
    };
    SCOPED_TRACE(seed);
    expect_as_eager(trace({6, 6}, 3, function), function, whole_numbers({6, 6}));
  }
}

TEST_F(Plans, ReuseTheArenaAlongAChainAndDropRepeats) {
  const Graph graph = trace({-1}, 1, [](ArraySpan in) {
    NDArray y = in[0];
    for (int k = 0; k < 100; ++k) y = maximum(neg(y), neg(y));
    return Arrays{y};
  });
  const PlanSummary summary = graph.with_options({.fuse_elementwise = false}).prepare({placeholder(kFloat32, {1024})});
  EXPECT_EQ(summary.kernel_calls, 200);
  EXPECT_EQ(summary.arena_bytes, 0);
}

TEST_F(Plans, NameTheOpThatRejectsItsDataAndStayUsable) {
  const NDArray table = NDArray::vector<float>({5, 6});
  const Graph graph = trace({1}, 1, [&](ArraySpan in) { return Arrays{gather(table, in[0])}; }, kInt32);
  EXPECT_TRUE(throws_error([&] { graph.run({NDArray::vector<int>({9})}); }, {"gather: index 9"}));
  EXPECT_THAT(graph.run({NDArray::vector<int>({1})})[0], is_array(kFloat32, {1}, {6}));
}

int expansions = 0;
NDOPS_OP(counted).input("x").composite([](const NDArray& x) {
  ++expansions;
  return -x;
});

TEST_F(Plans, AreKeptForRecentShapesOnly) {
  const Graph graph = trace({-1}, 1, [](ArraySpan in) { return Arrays{counted_op(in)}; });
  expansions = 0;
  for (int size = 1; size <= 200; ++size) {
    graph.run({NDArray::ones({size})});
    graph.run({NDArray::ones({1000})});
  }
  EXPECT_EQ(expansions, 201);
  graph.run({NDArray::ones({1})});
  EXPECT_EQ(expansions, 202);
}

TEST_F(Plans, ServeManyThreadsAtOnce) {
  const NDArray w = whole_numbers({16, 16});
  const Function function = [&](ArraySpan in) { return Arrays{matmul(relu(matmul(in[0], w)), w)}; };
  const Graph graph = trace({-1, 16}, 1, function);
  std::array<std::jthread, 6> threads;
  for (int id = 0; id < std::ssize(threads); ++id) {
    threads.at(id) = std::jthread([&, id] {
      for (int k = 0; k < 100; ++k) expect_as_eager(graph, function, whole_numbers({(k * (id + 1)) % 47, 16}));
    });
  }
}

void add_on_fake_device(const KernelCall& call) {
  FakeBackend::instance().enqueue(
      0, [a = call.inputs[0].as<int64_t>(), b = call.inputs[1].as<int64_t>(), sum = call.outputs[0].as<int64_t>()] {
        for (int k = 0; k < 2; ++k) sum[k] = a[k] + b[k];
      });
}

NDOPS_OP(add_pairs)
    .input("a")
    .input("b")
    .elementwise(ResultType::kPromoted)
    .kernel(DeviceKind::kCustom, {.run = add_on_fake_device});
NDOPS_OP(stateful_copy)
    .input("x")
    .stateful()
    .shapes([](const NDArray& x) { return x.spec(); })
    .kernel(DeviceKind::kCpu, {.run = [](const KernelCall& call) {
              std::copy_n(call.inputs[0].as<int64_t>(), 2, call.outputs[0].as<int64_t>());
            }});

TEST_F(Plans, ForAnAcceleratorRunStatefulOpsOnTheHost) {
  FakeBackend::instance().reset();
  const auto function = [](ArraySpan in) {
    const NDArray sum = add_pairs_op({in[0], call_op("random_key", {})[0]});
    return Arrays{stateful_copy_op({sum(Slice{.step = -1})})};
  };
  const Graph graph = trace({2}, 1, function, kInt64);
  const NDArray x = NDArray::vector<int64_t>({100, 200}).to(kFakeDevice);
  set_seed(7);
  EXPECT_THAT(graph.run({x})[0], is_array(kInt64, {2}, {200, 107}));
  EXPECT_THAT(graph.run({x})[0], is_array(kInt64, {2}, {201, 107}));
}

using PreparedWeights = Plans;

TEST_F(PreparedWeights, PackedProductsEqualEagerAtAwkwardSizes) {
  for (const int inner : {0, 1, 7, 300, 1030}) {
    for (const int columns : {8, 15, 17, 65}) {
      const NDArray w = whole_numbers({inner, columns});
      const NDArray stored_transposed = w.transpose().dup();
      const Function function = [&](ArraySpan in) {
        return Arrays{matmul(in[0], w), matmul(in[0], stored_transposed, {.transpose_y = true})};
      };
      const Graph graph = trace({-1, inner}, 2, function);
      EXPECT_EQ(graph.prepare({placeholder(kFloat32, {1, inner})}).prepared_weights, 2);
      for (const int rows : {0, 1, 5, 13, 130}) expect_as_eager(graph, function, whole_numbers({rows, inner}));
      expect_as_eager(graph, function, whole_numbers({inner, 7}).transpose());
    }
  }
}

TEST_F(PreparedWeights, PackedFiltersEqualEagerInEveryTypeAndGrouping) {
  for (const DataType type : {kFloat16, kFloat32, kFloat64}) {
    for (const int group_channels : {1, 2, 6}) {
      const NDArray stored = whole_numbers({18, group_channels, 3, 2}, type);
      const Function function = [&](ArraySpan in) {
        const Args args = {0, 6 / group_channels, Dims{}, Dims{1, 1}, Dims{1, 1}, Dims{1, 0}, Dims{0, 1}};
        return find_op("convolution").call({in[0], stored.permute({2, 3, 1, 0})}, args);
      };
      const Graph graph = trace({-1, 5, 5, 6}, 1, function, type);
      const NDArray x = whole_numbers({3, 5, 5, 6}, type);
      EXPECT_EQ(graph.prepare({x}).prepared_weights, 1);
      expect_as_eager(graph, function, x);
    }
  }
}

TEST_F(PreparedWeights, ProductsEqualEagerInEveryTypeAndForSlicesOfOneWeight) {
  for (const DataType input : {kInt32, kFloat16, kBFloat16, kFloat32, kFloat64}) {
    for (const DataType weight : {input, kFloat32}) {
      const NDArray w = whole_numbers({2, 5, 20}, weight);
      const Function function = [&](ArraySpan in) {
        return Arrays{matmul(in[0], w[0]), matmul(in[0], w[1]), matmul(in[0], w(1, Slice{}, Slice{.step = -2})),
                      matmul(in[0], w)};
      };
      expect_as_eager(trace({2, -1, 5}, 4, function, input), function, whole_numbers({2, 3, 5}, input));
    }
  }
}

TEST_F(PreparedWeights, ARunSeesWhatWasWrittenToAWeightSinceTheLast) {
  const NDArray variable = NDArray::vector<float>({1, 2, 3, 4, 5});
  const Graph sum = Graph::trace({}, {"y"}, [&](ArraySpan /*in*/) { return Arrays{variable + 10}; });
  EXPECT_THAT(sum.run({})[0], is_array(kFloat32, {5}, {11, 12, 13, 14, 15}));
  variable += 100;
  EXPECT_THAT(sum.run({})[0], is_array(kFloat32, {5}, {111, 112, 113, 114, 115}));

  const NDArray w = whole_numbers({4, 16});
  const Function function = [&](ArraySpan in) { return Arrays{matmul(in[0], w)}; };
  const Graph product = trace({-1, 4}, 1, function);
  const NDArray x = NDArray::ones({3, 4});
  expect_as_eager(product, function, x);
  w[2] += 1;
  expect_as_eager(product, function, x);
  w.set({0, 0}, 50);
  expect_as_eager(product, function, x);
}

int preparations = 0;

NDOPS_OP(scaled)
    .input("x")
    .input("factor")
    .shapes([](const NDArray& x) { return x.spec(); })
    .kernel(DeviceKind::kCpu,
            {.run =
                 [](const KernelCall& call) {
                   const float factor = *static_cast<const float*>(call.prepared ? call.prepared : call.inputs[1].data);
                   for (int64_t k = 0; k < call.inputs[0].size(); ++k) {
                     call.outputs[0].as<float>()[k] = factor * call.inputs[0].as<float>()[k];
                   }
                 },
             .prepare =
                 [](const ArrayView& factor, const Args& /*args*/) {
                   ++preparations;
                   return std::make_shared<const float>(*factor.as<float>());
                 },
             .prepared_input = 1});

Graph scaling_by(const NDArray& factor) {
  preparations = 0;
  return trace({-1}, 1, [&](ArraySpan in) { return Arrays{scaled_op({scaled_op({in[0], factor}), factor})}; });
}

float first_result(const Graph& graph, int size = 1) { return graph.run({NDArray::ones({size})})[0].at<float>({0}); }

TEST_F(PreparedWeights, AreMadeOnceForAllBatchSizesAndAgainAfterAWrite) {
  const NDArray factor = NDArray::scalar(2.0F);
  const Graph graph = scaling_by(factor);
  for (int size = 1; size < 100; ++size) EXPECT_EQ(first_result(graph, size), 4);
  EXPECT_EQ(preparations, 1);
  factor.assign(3);
  for (int size = 1; size < 100; ++size) EXPECT_EQ(first_result(graph, size), 9);
  EXPECT_EQ(preparations, 2);
}

TEST_F(PreparedWeights, AreNotMadeOfVolatileMemory) {
  float memory = 2;
  const NDArray factor = NDArray::wrap(&memory, ShapeInfo(kFloat32, {}));
  const Graph graph = scaling_by(factor);
  EXPECT_EQ(first_result(graph), 4);
  memory = 3;
  EXPECT_EQ(first_result(graph), 9);
  EXPECT_EQ(preparations, 0);
  factor.freeze();
  EXPECT_EQ(first_result(graph), 9);
  EXPECT_EQ(preparations, 1);
  *factor.mutable_data<float>() = 4;
  EXPECT_EQ(first_result(graph), 16);
  memory = 5;
  factor.freeze();
  EXPECT_EQ(first_result(graph), 25);
}

}  // namespace
}  // namespace ndops::test
