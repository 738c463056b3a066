// Plans that replay as CUDA graphs.

#include <cstdlib>
#include <future>

#include "device_test.h"
#include "ndops/ndops.hpp"
#include "ndops/ops/sample.h"
#include "registry/selected_ops.h"
#include "support/support.h"

namespace ndops::test {
namespace {

/// What the probe ops' kernels have seen. A replay calls no kernel's host code, so it leaves the counts alone.
struct Probe {
  void* stream = backend_of(kGpu).native_queue(kGpu.index);
  std::atomic<int> launches = 0;
  std::atomic<int> captures = 0;
  std::function<void()> during_capture;
};
std::optional<Probe> probe;

void note_launch(const KernelCall& call) {
  const bool is_captured = call.stream() != probe->stream;
  ++(is_captured ? probe->captures : probe->launches);
  if (is_captured && probe->during_capture) probe->during_capture();
}

/// Its result is that many bytes, which it doesn't write.
RegisteredOp declare_probe(const char* name, bool replayable) {
  return OpBuilder(name)
      .doc("Counts its launches.")
      .input("x")
      .int_arg("bytes", 0)
      .shapes([](const NDArray& /*x*/, int64_t bytes) { return ArraySpec{kUInt8, {bytes}}; })
      .kernel(DeviceKind::kCpu, {.run = [](const KernelCall&) {}})
      .kernel(DeviceKind::kCuda,
              {.run = note_launch, .strided_inputs = true, .runs_on_empty = true, .replayable = replayable})
      .not_differentiable()
      .sample("[2]");
}

NDArray probed(const NDArray& x, int64_t bytes = 0) {
  static const RegisteredOp op = declare_probe("probe", true);
  return op({x}, {bytes});
}

NDArray probed_without_replay(const NDArray& x) {
  static const RegisteredOp op = declare_probe("probe_without_replay", false);
  return op({x});
}

/// Steps enough to be worth recording, whatever has to be copied in and out. No two of them fuse.
NDArray busy(NDArray x) {
  for (int k = 0; k < 4; ++k) x = stack({-x, x})[0];
  return x;
}

/// Its outputs are the function's result and a probe's.
Graph graph_of(const NDArray& example, const std::function<NDArray(const NDArray&)>& function) {
  return Graph::trace({{"x", example.dtype(), example.partial_shape()}}, {"y", "probe"}, [&](ArraySpan in) {
    const NDArray y = function(busy(in[0]));
    return Arrays{y, probed(y)};
  });
}

/// More than any plan here needs to settle on a recording.
constexpr int kSettlingRuns = 24;

bool replays(const std::function<void()>& run) {
  const int before = probe->launches + probe->captures;
  run();
  return probe->launches + probe->captures == before;
}

class Replay : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && !HasFailure()) probe.emplace();
  }
  void TearDown() override {
    set_allow_tf32(false);
    unsetenv("NDOPS_EMULATOR_FAIL");
    unsetenv("NDOPS_EMULATOR_QUIRK");
    if (probe) probe->during_capture = nullptr;
    DeviceTest::TearDown();
  }

  /// Runs the graph on new values each time, keeps all results to the end, and compares them with the CPU's. Returns
  /// whether the last run was a replay.
  bool agrees_and_replays(const Graph& graph, const std::function<NDArray()>& make_input, Tolerance tolerance = {}) {
    Arrays inputs;
    Arrays results;
    bool was_replayed = false;
    for (int k = 0; k < kSettlingRuns; ++k) {
      inputs.push_back(make_input());
      const DeviceScope scope(kGpu);
      was_replayed = replays([&] { results.push_back(graph.run({inputs.back()})[0]); });
    }
    for (int k = 0; k < kSettlingRuns; ++k) {
      expect_close(text("run ", k), results[k], graph.run({inputs[k]})[0], tolerance);
    }
    return was_replayed;
  }
  bool agrees_and_replays(const Graph& graph) {
    return agrees_and_replays(graph, [&] { return images(); }, {.of_largest = roundings(kFloat32, 64)});
  }

  static void settle(const Graph& graph, const NDArray& x) {
    for (int k = 0; k < kSettlingRuns; ++k) graph.run({x});
    ASSERT_TRUE(replays([&] { graph.run({x}); }));
  }

  NDArray images() { return whole(kFloat32, {2, 3, 5, 5}); }
  /// Uses cuDNN, cuBLASLt, CUB's sort and scratch memory.
  NDArray layers(const NDArray& x) const { return sort(matmul(relu(conv2d(x, window)), weights)); }
  Graph model() {
    return graph_of(images(), [&](const NDArray& x) { return layers(x); });
  }

  NDArray window = whole(kFloat32, {3, 3, 3, 4});
  NDArray weights = whole(kFloat32, {3, 300});
};

TEST_F(Replay, AWarmPlanIsRecordedOnceAndItsResultsStayApart) {
  EXPECT_TRUE(agrees_and_replays(model()));
  EXPECT_EQ(probe->launches, 2);
  EXPECT_EQ(probe->captures, 1);
}

TEST_F(Replay, ItCanBeSwitchedOff) {
  EXPECT_FALSE(agrees_and_replays(model().with_options({.replay_on_device = false})));
  EXPECT_EQ(probe->captures, 0);
}

TEST_F(Replay, ArraysThatStayInPlaceMayChangeAndThenMove) {
  const Graph graph = model();
  const Tolerance tolerance{.of_largest = roundings(kFloat32, 64)};
  const NDArray x = images().to(kGpu);
  settle(graph, x);
  const NDArray other = images();
  x.assign(other);
  NDArray y;
  EXPECT_TRUE(replays([&] { y = graph.run({x})[0]; }));
  EXPECT_TRUE(agrees_and_replays(graph));
  expect_close("a result that is kept", y, layers(other), tolerance);
}

TEST_F(Replay, StridedInputsAreCopiedIn) {
  const Graph graph = model();
  const auto backwards = [&] { return whole(kFloat32, {3, 3, 5, 11})(Slice{1}, Slice{}, Slice{}, Slice{9, 0, -2}); };
  EXPECT_TRUE(agrees_and_replays(graph, backwards, {.of_largest = roundings(kFloat32, 64)}));
}

TEST_F(Replay, AChangedWeightIsSeenAndSoIsWhatDependsOnIt) {
  const NDArray scale = whole(kFloat32, {300});
  const auto function = [&](const NDArray& x) { return layers(x) * (busy(scale) + 1); };
  const Graph graph = graph_of(images(), function);
  const NDArray x = images();
  const NDArray on_device = x.to(kGpu);
  for (const NDArray& weight : {weights, scale, window, scale}) {
    settle(graph, on_device);
    for (int k = 0; k < 6; ++k) {
      weight += 1;
      expect_close("after a change", graph.run({on_device})[0], function(x), {.of_largest = roundings(kFloat32, 64)});
    }
  }
}

TEST_F(Replay, AWarmRunAllocatesNothing) {
  const Graph graph = model();
  const NDArray x = images().to(kGpu);
  settle(graph, x);
  const MemoryStats warm = allocator_of(kGpu).stats();
  settle(graph, x);
  EXPECT_EQ(allocator_of(kGpu).stats().system_allocations, warm.system_allocations);
  EXPECT_EQ(allocator_of(kGpu).stats().live_bytes, warm.live_bytes);
}

TEST_F(Replay, ItsScratchMemoryIsNotHandedOut) {
  const Graph graph = model();
  const Graph twin = model();
  const NDArray x = images().to(kGpu);
  settle(graph, x);
  settle(twin, x);
  Arrays others;
  for (int64_t bytes = 64; bytes < 1 << 19; bytes += bytes / 8) {
    for (int k = 0; k < 4; ++k) others.push_back(NDArray::zeros({bytes}, kUInt8).to(kGpu));
  }
  EXPECT_TRUE(agrees_and_replays(graph));
  allocator_of(kGpu).release_cached();
  EXPECT_TRUE(agrees_and_replays(twin));
  for (const NDArray& other : others) ASSERT_EQ(reduce_max(other).item<int>(), 0) << other.size() << " bytes";
}

TEST_F(Replay, AGraphMayBeDestroyedWhileItIsQueuedAndGivesItsMemoryBack) {
  const NDArray x = images();
  const NDArray on_device = x.to(kGpu);
  const NDArray want = layers(on_device).to(Device{});
  const std::size_t live = allocator_of(kGpu).stats().live_bytes;
  {
    NDArray y;
    {
      const Graph graph = model();
      settle(graph, on_device);
      y = graph.run({on_device})[0];
    }
    layers(-on_device);
    allocator_of(kGpu).release_cached();
    expect_close("the last run", y, want);
  }
  EXPECT_EQ(allocator_of(kGpu).stats().live_bytes, live);
}

TEST_F(Replay, RecordingsHoldBoundedMemory) {
  constexpr int64_t kArenaBytes = int64_t{200} << 20;
  const NDArray x = images().to(kGpu);
  const auto large = [&] { return graph_of(x, [](const NDArray& input) { return probed(input, kArenaBytes); }); };
  const auto ends_up_replayed = [&](const Graph& graph) {
    for (int k = 0; k < 4 * kSettlingRuns; ++k) graph.run_named({{"x", x}}, {"probe"});
    return replays([&] { graph.run_named({{"x", x}}, {"probe"}); });
  };
  std::vector<Graph> graphs = {large(), large(), large()};
  EXPECT_TRUE(ends_up_replayed(graphs[0]));
  EXPECT_TRUE(ends_up_replayed(graphs[1]));
  EXPECT_FALSE(ends_up_replayed(graphs[2]));
  graphs.erase(graphs.begin());
  EXPECT_TRUE(ends_up_replayed(graphs[1]));
}

TEST_F(Replay, ChangingThePrecisionRecordsAnew) {
  const NDArray w = random.reals(kFloat32, {64, 64});
  const NDArray x = random.reals(kFloat32, {64, 64}).to(kGpu);
  const Graph graph = graph_of(x, [&](const NDArray& input) { return matmul(input, w); });
  const Graph plain = graph.with_options({.replay_on_device = false});
  for (const bool tf32 : {false, true, false}) {
    set_allow_tf32(tf32);
    expect_close("the first run", graph.run({x})[0], plain.run({x})[0]);
    settle(graph, x);
    expect_close("a replay", graph.run({x})[0], plain.run({x})[0]);
  }
}

TEST_F(Replay, RandomOpsDrawAnew) {
  const Graph graph = graph_of(images(), [](const NDArray& x) { return busy(dropout(busy(dropout(x, 0.5)), 0.5)); });
  const NDArray x = images();
  const auto draws = [&] {
    set_seed(5);
    Arrays results;
    for (int k = 0; k < kSettlingRuns; ++k) results.push_back(graph.run({x})[0]);
    return stack(results);
  };
  expect_as_on_cpu("the runs", draws);
  EXPECT_EQ(probe->launches, 2);
}

TEST_F(Replay, OtherKernelsAreLaunchedBetweenRecordings) {
  const auto factorise = [](const NDArray& x) {
    return busy(cholesky(matmul(x, x.permute({0, 1, 3, 2})) + eye(5, 5)));
  };
  const Tolerance tolerance{.of_largest = roundings(kFloat32, 1024)};
  EXPECT_TRUE(agrees_and_replays(graph_of(images(), factorise), [&] { return images(); }, tolerance));

  const Graph graph = Graph::trace({{"x", kFloat32, {-1}}}, {"y", "probe"}, [](ArraySpan in) {
    const NDArray y = busy(in[0]);
    return Arrays{y, probed_without_replay(y)};
  });
  probe.emplace();
  agrees_and_replays(graph, [&] { return whole(kFloat32, {9}); });
  EXPECT_EQ(probe->launches, kSettlingRuns);
}

TEST_F(Replay, APlanThatComputesOnTheHostIsNotRecorded) {
  const auto root = [](const NDArray& x) { return sqrtm(matmul(x, x.permute({0, 1, 3, 2})) + eye(5, 5)); };
  EXPECT_FALSE(agrees_and_replays(graph_of(images(), root)));
  EXPECT_EQ(probe->captures, 0);
}

TEST_F(Replay, BadIndicesAndFailedChecksAreStillReported) {
  const DeclarableOp& check = find_op("check_numerics");
  const NDArray table = NDArray::vector<float>({1, 2, std::numeric_limits<float>::infinity()});
  const NDArray index = NDArray::vector<int64_t>({0, 1}).to(kGpu);
  const Graph graph =
      graph_of(index, [&](const NDArray& x) { return check.call({gather(table, x)}, {"the table's row"})[0]; });
  settle(graph, index);
  // More messages than the back end remembers.
  const NDArray fine = NDArray::ones({1}).to(kGpu);
  for (int k = 0; k < 5000; ++k) check.call({fine}, {text("another check ", k)});
  const auto replay_with = [&](int64_t value) {
    index.set({0}, value);
    EXPECT_TRUE(replays([&] { graph.run({index}); }));
    synchronize(kGpu);
  };
  settle(graph, index);
  EXPECT_TRUE(throws_error([&] { replay_with(77); }, ErrorCode::kInvalidArgument, {"77", "extent of 3"}));
  EXPECT_TRUE(throws_error([&] { replay_with(2); }, ErrorCode::kInvalidArgument, {"the table's row", "inf"}));
  EXPECT_NO_THROW(replay_with(1));
}

TEST_F(Replay, AKernelThatBreaksTheRulesIsTriedOnceAndLaunchedAsBefore) {
  const Scratch memory(1, kGpu);
  char byte = 0;
  const std::vector<std::function<void()>> faults = {
      [] { synchronize(kGpu); }, [&] { backend_of(kGpu).upload(kGpu.index, memory.as<void>(), &byte, 1); },
      [&] { backend_of(kGpu).download(kGpu.index, &byte, memory.as<void>(), 1); },
      [] { EXPECT_TRUE(throws_error([] { synchronize(kGpu); }, {"recorded"})); },
      [] { const Scratch too_much(std::size_t{600} << 20U, kGpu); }};
  for (const std::function<void()>& fault : faults) {
    probe.emplace().during_capture = fault;
    EXPECT_FALSE(agrees_and_replays(model()));
    EXPECT_EQ(probe->captures, 1);
  }
  probe.emplace();
  EXPECT_TRUE(agrees_and_replays(model()));
}

TEST_F(Replay, AnyFailureOfTheCaptureLeavesTheDeviceUsable) {
  if (!is_emulated()) GTEST_SKIP() << "only the emulator's libraries fail on request";
  const Graph product = graph_of(images(), [&](const NDArray& x) { return matmul(x, x); });
  const Graph convolution = graph_of(images(), [&](const NDArray& x) { return conv2d(x, window); });
  const auto expect_fallback = [&](const char* variable, const char* value) {
    setenv(variable, value, 1);
    EXPECT_FALSE(agrees_and_replays(product.with_options({}))) << value;
    EXPECT_FALSE(agrees_and_replays(convolution.with_options({}))) << value;
    unsetenv(variable);
  };
  for (const char* const function :
       {"cudaStreamBeginCapture", "cudaStreamEndCapture", "cudaGraphGetNodes", "cudaGraphInstantiateWithFlags"}) {
    expect_fallback("NDOPS_EMULATOR_FAIL", function);
  }
  for (const char* const quirk : {"wait", "allocate", "upload", "refuse"})
    expect_fallback("NDOPS_EMULATOR_QUIRK", quirk);
  EXPECT_TRUE(agrees_and_replays(product));
  EXPECT_TRUE(agrees_and_replays(convolution));

  // The libraries are still in use, though they refused during a capture.
  const NDArray x = images().to(kGpu);
  setenv("NDOPS_EMULATOR_FAIL", "cublasLtMatmul", 1);
  EXPECT_TRUE(throws_error([&] { product.with_options({}).run({x}); }, {"cuBLAS"}));
  setenv("NDOPS_EMULATOR_FAIL", "cudnnConvolutionForward", 1);
  EXPECT_TRUE(throws_error([&] { convolution.with_options({}).run({x}); }, {"cuDNN"}));
}

TEST_F(Replay, OtherThreadsUseTheDeviceDuringACapture) {
  const NDArray x = images();
  const auto on_another_thread = [](const std::function<NDArray()>& compute) {
    return std::async(std::launch::async, [compute] {
      expect_as_on_cpu("another thread's work", compute, {.of_largest = roundings(kFloat32, 64)});
      allocator_of(kGpu).release_cached();
    });
  };
  std::future<void> convolution;
  probe->during_capture = [&] {
    on_another_thread([&] { return sort(matmul(x, x)); }).get();
    // This one has to wait for the capture to end. It gets some time not to.
    convolution = on_another_thread([&] { return conv2d(x, window); });
    convolution.wait_for(std::chrono::milliseconds(100));
  };
  EXPECT_TRUE(agrees_and_replays(model()));
  convolution.get();
}

TEST_F(Replay, EightThreadsShareAGraph) {
  const Graph graph = model();
  std::vector<std::future<void>> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, all = whole(kFloat32, {kSettlingRuns, 2, 3, 5, 5})] {
      for (int k = 0; k < kSettlingRuns; ++k) {
        const NDArray x = all(k).dup();
        expect_as_on_cpu(text("run ", k), [&] { return graph.run({x})[0]; }, {.of_largest = roundings(kFloat32, 64)});
      }
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
  EXPECT_LT(probe->launches, 4 * kSettlingRuns);
}

TEST_F(Replay, EachDeviceHasItsOwnRecordings) {
  if (backend_of(kGpu).device_count() < 2) GTEST_SKIP() << "there is only one device";
  const Graph graph = model();
  for (int k = 0; k < kSettlingRuns; ++k) {
    const NDArray x = images();
    const NDArray y = graph.run({x.to({DeviceKind::kCuda, k % 2})})[0];
    expect_close(text("run ", k), y, layers(x), {.of_largest = roundings(kFloat32, 64)});
  }
}

TEST_F(Replay, EveryKernelGivesWhatItDoesWhenLaunched) {
  int count = 0;
  for (const DeclarableOp* const op : selected_ops()) {
    if (op->support(DeviceKind::kCuda) != Support::kKernel || op->getOpName().starts_with("probe")) continue;
    for (const std::string& sample : op->schema().samples) {
      SCOPED_TRACE(text(op->getOpName(), " ", sample));
      const NDArray x = images().to(kGpu);
      // The sample's arrays become weights, so all work on them has to be done on each run.
      const OpArgsHolder call = parse_sample(sample);
      const Graph graph = Graph::trace({{"x", kFloat32, x.partial_shape()}}, {"y", "probe"}, [&](ArraySpan in) {
                            return Arrays{op->evaluate(call)[0], probed(busy(in[0]))};
                          }).with_options({.fold_constants = false, .keep_weight_results = false});
      Arrays results;
      bool was_replayed = false;
      for (int k = 0; k < 4; ++k) {
        set_seed(1);
        was_replayed = replays([&] { results.push_back(graph.run({x})[0]); });
      }
      EXPECT_TRUE(was_replayed);
      expect_close("the replay", results.back(), results.front(), {.of_largest = roundings(results[0].dtype(), 16)});
      ++count;
    }
  }
  if (count == 0) GTEST_SKIP() << "NDOPS_TEST_OP selects no kernel";
}

}  // namespace
}  // namespace ndops::test
