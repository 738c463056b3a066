#include <fstream>
#include <thread>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

/// The bytes of mapped files that the process has touched, plus its other resident memory.
int64_t resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (int64_t kibibytes = 0; word == "VmRSS:" && status >> kibibytes) return kibibytes * 1024;
  }
  return -1;
}

TEST(Scale, ThreeGigabytesOfWeightsSaveAndOpenWithoutBeingRead) {
  constexpr int kWeights = 48;
  constexpr int64_t kSide = 4096;  // 64 MiB each
  const TempDir folder;
  if (std::filesystem::space(folder.path()).available < (std::uint64_t{4} << 30U) || resident_bytes() < 0) {
    GTEST_SKIP() << "needs 4 GiB of room for temporary files, and /proc";
  }
  const std::filesystem::path path = folder / "large.ndg";
  Graph::Names names;
  NamedArrays weights;
  for (int k = 0; k < kWeights; ++k) {
    names.push_back(text("y", k));
    weights.emplace(text("w", k), NDArray::full({kSide}, k).broadcast_to({kSide, kSide}));
  }
  const auto function = [&](ArraySpan in) {
    Arrays rows;
    for (int k = 0; k < kWeights; ++k) rows.push_back(gather(weights.at(text("w", k)), in[0]));
    return rows;
  };
  Graph::trace({{"row", kInt32, {}}}, names, function, weights).save(path);
  ASSERT_GT(std::filesystem::file_size(path), std::uint64_t{3} << 30U);
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(int64_t{100} << 20U).put('!');

  const int64_t before = resident_bytes();
  const Graph graph = Graph::load(path);
  const NDArray row = NDArray::scalar(4095);
  EXPECT_EQ(graph.weight_infos().size(), kWeights);
  EXPECT_TRUE(graph.plan({row}).is_complete);
  EXPECT_LT(resident_bytes() - before, 16 << 20);
  EXPECT_THAT(graph.run_named({{"row", row}}, {"y47"}).at("y47"), equals_array(NDArray::full({kSide}, 47)));
  EXPECT_LT(resident_bytes() - before, 128 << 20);
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(throws_error([&] { graph.run({row}); }, ErrorCode::kFile, {"large.ndg", "damaged", "'w1'"}));
  }
}

/// bench/graphs.cpp compares the time that such chains take at two lengths.
TEST(Scale, AChainOfAHundredThousandNodesLoadsAndRuns) {
  constexpr int kLength = 100'000;
  const TempDir folder;
  const NDArray one = NDArray::ones({300});
  Graph::trace({{"x", kFloat32, {300}}}, {"of_input", "of_weight"}, [&](ArraySpan in) {
    Arrays ends = {in[0], one};
    for (int k = 0; k < kLength; ++k) {
      for (NDArray& end : ends) end = end + one;
    }
    return ends;
  }).save(folder / "chain.ndg");
  const Graph graph = Graph::load(folder / "chain.ndg");
  EXPECT_EQ(graph.nodes().size(), 2 * kLength);
  for (const NDArray& end : graph.run({one})) EXPECT_THAT(end, equals_array(one + kLength));
  const PlanSummary summary = graph.plan({one});
  EXPECT_EQ(summary.kernel_calls, (kLength + 95) / 96);  // a fused step holds 96
  EXPECT_EQ(summary.weight_calls, kLength);
  EXPECT_EQ(summary.arena_bytes, 0);
}

TEST(Scale, EightThreadsShareOneGraphOfStretchesAndLoops) {
  set_seed(1);
  const NDArray w = cast(randomuniform({24, 24}, -2, 3, kInt32), kFloat32);
  const auto function = [&](ArraySpan in) {
    const NDArray doubled = w.transpose() * 2;
    const NDArray y = while_loop([](ArraySpan s) { return s[1] > 0; },
                                 [&](ArraySpan s) { return Arrays{(matmul(s[0], w) + doubled[0]) % 11, s[1] - 1}; },
                                 {matmul(in[0], doubled), reduce_sum(in[0]) % 4})[0];
    return Arrays{y, call_op("unique", {y.reshape({-1})})[0] + 1};
  };
  const Graph graph = Graph::trace({{"x", kFloat32, {-1, 24}}}, {"y", "distinct"}, function);
  std::array<std::jthread, 8> threads;
  for (int id = 0; id < std::ssize(threads); ++id) {
    threads.at(id) = std::jthread([&, id] {
      for (int k = 0; k < 150; ++k) {
        const NDArray x = cast(randomuniform({1 + ((k * (id + 1)) % 47), 24}, 0, 3, kInt32), kFloat32);
        const std::size_t output = k % 2;
        const std::string& name = graph.outputs()[output].name;
        EXPECT_THAT(graph.run_named({{"x", x}}, {name}).at(name), equals_array(function({x})[output]));
      }
    });
  }
}

}  // namespace
}  // namespace ndops::test
