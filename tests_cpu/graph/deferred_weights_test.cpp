// Files that are large enough for their weights to be read only when they are needed.

#include <fstream>
#include <thread>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr int64_t kWidth = 515;
constexpr int kLayers = 9;

class DeferredWeights : public testing::Test {
 protected:
  DeferredWeights() {
    set_seed(1);
    for (int k = 0; k < kLayers; ++k) weights.emplace(text("w", k), random_normal({kWidth, kWidth}, 0, 0.04));
  }

  const NDArray& w(int k) const { return weights.at(text("w", k)); }

  /// Every layer's weights reach its product by way of an intermediate result.
  NDArray layers(NDArray y) const {
    for (int k = 0; k < kLayers; ++k) y = matmul(y, tanh(w(k)).transpose());
    return y;
  }

  Graph saved(const Graph::Names& outputs, const std::function<Arrays(ArraySpan)>& function) const {
    Graph graph = Graph::trace({{"x", kFloat32, {-1, kWidth}}}, outputs, function, weights);
    graph.save(path);
    EXPECT_GT(std::filesystem::file_size(path), 8 << 20);
    return graph;
  }
  Graph saved_layers() const {
    return saved({"y"}, [&](ArraySpan in) { return Arrays{layers(in[0])}; });
  }

  /// Changes the file in place.
  void damage(std::streamoff bytes_from_end) const {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(-bytes_from_end, std::ios::end).get();
    file.seekp(-bytes_from_end, std::ios::end).put(static_cast<char>(byte ^ 1));
  }

  static int64_t live_bytes() { return static_cast<int64_t>(host_allocator().stats().live_bytes); }

  const TempDir folder;
  const std::filesystem::path path = folder / "model.ndg";
  const NDArray x = NDArray::ones({3, kWidth});
  NamedArrays weights;
};

TEST_F(DeferredWeights, GiveTheSameBitsOnAnyNumberOfThreadsAndWithEveryOption) {
  const Graph original = saved_layers();
  for (const int threads : {1, 2, 5}) {
    set_thread_count(threads);
    EXPECT_THAT(Graph::load(path).run({x})[0], equals_array(original.run({x})[0]));
  }
  set_thread_count(0);
  for (const auto option : {&GraphOptions::prepare_weights, &GraphOptions::keep_weight_results,
                            &GraphOptions::fuse_layers, &GraphOptions::check_nan}) {
    GraphOptions options;
    options.*option = !(options.*option);
    EXPECT_THAT(Graph::load(path).with_options(options).run({x})[0],
                equals_array(original.with_options(options).run({x})[0]));
  }
}

TEST_F(DeferredWeights, AreReadHoweverAGraphUsesThem) {
  const NDArray large = random_normal({4099, 301});
  const NDArray flags = large > 0;
  const Graph::Names names = {"layers", "itself", "view",   "tied",  "narrow",
                              "wider",  "eager",  "branch", "large", "flags"};
  const Graph original = saved(names, [&](ArraySpan in) {
    const NDArray y = layers(in[0]);
    const auto by = [&](int k) { return [&, k](ArraySpan /*in*/) { return Arrays{matmul(y, w(k))}; }; };
    return Arrays{y,
                  w(0),
                  w(1).transpose()[7],
                  matmul(y, w(2)) + w(2)[0],
                  matmul(y, w(3)(Slice{}, Slice{5, 7})),
                  matmul(y.as_type(kFloat64), w(4)),
                  call_op("unique", {w(5)})[0],
                  cond(reduce_sum(y) > 0, by(6), by(7))[0],
                  large,
                  flags};
  });
  const NamedArrays expected = original.run_named({{"x", x}});
  for (const auto& [name, result] : Graph::load(path).run_named({{"x", x}})) {
    EXPECT_THAT(result, equals_array(expected.at(name))) << name;
    EXPECT_THAT(Graph::load(path).run_named({{"x", x}}, {name}).at(name), near_array(result, 1e-3)) << name;
  }
}

TEST_F(DeferredWeights, AreReadForGradientsAndForAnotherTrace) {
  const Graph original = saved_layers();
  const auto slope = [&](const Graph& graph) { return grad([&](const NDArray& in) { return graph.run({in})[0]; })(x); };
  EXPECT_THAT(slope(Graph::load(path)), equals_array(slope(original)));
  EXPECT_THAT(Graph::load(path).gradients("y", {"w3"}).run({x})[1],
              equals_array(original.gradients("y", {"w3"}).run({x})[1]));
  const Graph outer =
      Graph::trace({{"x", kFloat32, {-1, kWidth}}}, {"y"}, [&](ArraySpan in) { return Graph::load(path).run(in); });
  EXPECT_THAT(outer.run({x})[0], equals_array(original.run({x})[0]));
}

TEST_F(DeferredWeights, AreKeptOnlyInTheirPackedForm) {
  saved_layers();
  const int64_t before = live_bytes();
  const Graph graph = Graph::load(path);
  graph.plan({x});
  EXPECT_LT(live_bytes() - before, w(0).byte_size());
  graph.run({x});
  EXPECT_LT(live_bytes() - before, kLayers * w(0).byte_size() * 3 / 2);
  damage(100);
  EXPECT_TRUE(throws_error([&] { graph.weights(); }, ErrorCode::kFile, {"model.ndg", "checksum"}));
}

TEST_F(DeferredWeights, CanBeReadReplacedAndSavedAfterARun) {
  const Graph original = saved_layers();
  const std::string bytes = read_file(path);
  const Graph graph = Graph::load(path);
  graph.run({x});
  std::filesystem::remove(path);
  const NamedArrays other = {{"w4", w(5)}};
  EXPECT_THAT(graph.with_weights(other).run({x})[0], equals_array(original.with_weights(other).run({x})[0]));
  graph.save(path);
  EXPECT_TRUE(read_file(path) == bytes);
  const NamedArrays outliving = Graph::load(path).weights();
  EXPECT_THAT(outliving.at("w8"), equals_array(w(8)));
}

TEST_F(DeferredWeights, ThatAreDamagedAreAnErrorOfEveryCallThatNeedsThem) {
  const Graph original = saved_layers();
  // In the last weight's padding, in its elements, and in another weight.
  for (const std::streamoff place : {25, 1000, 5'000'000}) {
    damage(place);
    const Graph graph = Graph::load(path);
    for (const auto& call : std::vector<std::function<void()>>{[&] { graph.run({x}); }, [&] { graph.run({x}); },
                                                               [&] { graph.prepare({x}); }, [&] { graph.weights(); },
                                                               [&] { graph.save(folder / "copy.ndg"); }}) {
      EXPECT_TRUE(throws_error(call, ErrorCode::kFile, {"model.ndg", "checksum"}));
    }
    damage(place);
    EXPECT_THAT(graph.run({x})[0], equals_array(original.run({x})[0]));
  }
}

TEST_F(DeferredWeights, BehindANodeThatNeedsDataAreTestedByPrepareToo) {
  const ArrayFunction layered = [&](ArraySpan in) { return Arrays{layers(in[0])}; };
  const ArrayFunction negated = [](ArraySpan in) { return Arrays{-in[0]}; };
  saved({"y"}, [&](ArraySpan in) { return cond(reduce_sum(in[0]) > 0, layered, negated, in); });
  EXPECT_FALSE(Graph::load(path).prepare({x}).is_complete);
  damage(5'000'000);
  const Graph graph = Graph::load(path);
  EXPECT_FALSE(graph.plan({x}).is_complete);
  EXPECT_TRUE(throws_error([&] { graph.prepare({x}); }, ErrorCode::kFile, {"model.ndg", "checksum"}));
}

TEST_F(DeferredWeights, OfAFileThatIsCutShortServeIfTheyHaveBeenReadOrPacked) {
  const Graph original = saved_layers();
  const Graph unused = Graph::load(path);
  const Graph warm = Graph::load(path);
  const Graph read = Graph::load(path);
  warm.run({x});
  read.weights();
  std::filesystem::resize_file(path, 100);
  const NDArray other = random_normal({20, kWidth});
  EXPECT_THAT(warm.run({other})[0], equals_array(original.run({other})[0]));
  EXPECT_THAT(read.run({other})[0], equals_array(original.run({other})[0]));
  EXPECT_TRUE(throws_error([&] { unused.run({x}); }, ErrorCode::kFile, {"model.ndg", "shorter"}));
}

TEST_F(DeferredWeights, MayBeFirstNeededByManyThreadsAtOnce) {
  const NDArray expected = saved_layers().run({x})[0];
  const Graph graph = Graph::load(path);
  const Graph twin = graph.with_options({});
  std::vector<std::jthread> threads;
  threads.emplace_back([&] { EXPECT_THAT(graph.weights().at("w2"), equals_array(w(2))); });
  for (const Graph* const runner : {&graph, &twin, &graph}) {
    threads.emplace_back([&, runner] { EXPECT_THAT(runner->run({x})[0], equals_array(expected)); });
  }
}

}  // namespace
}  // namespace ndops::test
