// Memory, ordering, errors and graphs.

#include <cstdlib>
#include <numeric>
#include <thread>

#include "device_test.h"
#include "ndops/data/loader.h"
#include "ndops/data/readers.h"
#include "ndops/graph/control_flow.h"
#include "ndops/graph/graph.h"
#include "ndops/ops/autodiff.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/random.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "support/support.h"

namespace ndops::test {
namespace {

using Runtime = DeviceTest;
using Graphs = DeviceTest;

TEST_F(Runtime, HostAndDeviceSeeEachOthersWrites) {
  const NDArray x = NDArray::vector<float>({1, 2, 3, 4}).to(kGpu);
  x += 10;
  EXPECT_EQ(x.at<float>({1}), 12);
  x.set({0}, -1);
  const NDArray doubled = x * 2;
  x(Slice{2}).assign(0);
  x.mutable_data<float>()[1] = 5;
  expect_close("after writes on both sides", x + 1, NDArray::vector<float>({0, 6, 1, 1}));
  expect_close("a result from before them", doubled, NDArray::vector<float>({-2, 24, 26, 28}));
  EXPECT_EQ(doubled.device(), kGpu);
  EXPECT_EQ(doubled.to(Device{}).device(), Device{});

  std::vector<float> memory = {1, 2};
  const NDArray borrowed = NDArray::wrap(memory.data(), ShapeInfo(kFloat32, {2}));
  const DeviceScope scope(kGpu);
  const NDArray before = -borrowed;
  memory[0] = 7;
  borrowed *= 3;
  EXPECT_EQ(memory, (std::vector<float>{21, 6}));
  expect_close("from borrowed memory", before, NDArray::vector<float>({-1, -2}));
}

TEST_F(Runtime, AnArrayMayBeOverwrittenAsSoonAsItsUploadIsQueued) {
  const DeviceScope scope(kGpu);
  // Small, for one staging block, and for more blocks than there are.
  for (const int64_t size : {1000, 100'001, 9'000'001}) {
    std::vector<std::int32_t> values(size);
    std::iota(values.begin(), values.end(), 0);
    const std::vector<std::int32_t> zeros(size);
    for (const bool is_pinned : {false, true}) {
      const NDArray x = is_pinned ? NDArray::empty_pinned({size}, kInt32, kGpu) : NDArray::empty({size}, kInt32);
      x.write(values.data(), x.byte_size());
      const NDArray first = x.dup();
      x.write(zeros.data(), x.byte_size());
      const NDArray second = x.dup();
      const std::string what = text(size, is_pinned ? " pinned" : " pageable", " elements");
      expect_close(what, first, NDArray::vector(values));
      expect_close(what + " overwritten", second, NDArray::zeros(second.shape(), kInt32));
    }
  }
}

TEST_F(Runtime, ALoaderRefillsNoBatchBeforeItsUploadAndItsWorkHaveEnded) {
  constexpr int64_t kSamples = 83;
  const NDArray data = whole(kFloat32, {kSamples, 20'001}, -99, 99);
  const NDArray labels = whole(kInt64, {kSamples}, 0, 9);
  for (const int threads : {0, 1, 3}) {
    for (const DataType staged : {kFloat32, kBFloat16}) {
      Arrays inputs;
      Arrays targets;
      {
        Loader loader(memory_reader(data, {.labels = labels}), {.target = {Slot::Source::kLabel}},
                      {.batch_size = 4, .threads = threads, .device = kGpu, .bfloat16_inputs = staged == kBFloat16});
        loader.start(0, 9);
        expect_close("a batch that is read at once", loader.next()->target(), labels(Slice{36, 40}));
        loader.start(0);
        // Nothing here waits for the device.
        while (const Batch* batch = loader.next()) {
          inputs.push_back(-batch->input());
          targets.push_back(batch->target().dup());
        }
      }
      EXPECT_EQ(inputs[0].device(), kGpu);
      expect_close(text("inputs from ", threads, " threads"), concat(inputs, 0), -data.as_type(staged));
      expect_close(text("targets from ", threads, " threads"), concat(targets, 0), labels);
    }
  }
}

TEST_F(Runtime, ManySmallUploadsInARowAllArrive) {
  // Several times the memory that stages them, with no wait in between.
  const NDArray rows = whole(kInt32, {600, 3001}, -99, 99);
  const std::vector<std::int32_t> values = rows.to_vector<std::int32_t>();
  const NDArray row = NDArray::empty({3001}, kInt32);
  const NDArray total = NDArray::zeros({3001}, kInt32).to(kGpu);
  for (int64_t k = 0; k < rows.extent(0); ++k) {
    row.write(&values[k * row.size()], row.byte_size());
    total += row;
  }
  expect_close("their sum", total, reduce_sum(rows, {0}));
}

TEST_F(Runtime, MemoryThatQueuedWorkUsesMayGoBackToTheSystem) {
  NDArray pinned = NDArray::empty_pinned({3}, kInt32, kGpu);
  pinned.write(std::array{1, 2, 3}.data(), pinned.byte_size());
  const DeviceScope scope(kGpu);
  const NDArray kept = -pinned;
  pinned = NDArray();
  backend_of(kGpu).pinned_allocator().release_cached();
  const NDArray result = (kept + kept) * kept;
  allocator_of(kGpu).release_cached();
  EXPECT_EQ(result.to_vector<std::int32_t>(), (std::vector<std::int32_t>{2, 8, 18}));
}

TEST_F(Runtime, TwoDevicesKeepTheirOwnArrays) {
  if (backend_of(kGpu).device_count() < 2) GTEST_SKIP() << "there is only one device";
  constexpr Device kOther{DeviceKind::kCuda, 1};
  const NDArray x = whole(kFloat32, {2, 6, 6, 6});
  const NDArray w = whole(kFloat32, {6, 6});
  const auto compute = [&](const NDArray& input) { return conv2d(matmul(input, w), w.reshape({1, 1, 6, 6})); };
  const NDArray first = compute(x.to(kGpu));
  const NDArray second = compute(x.to(kOther));
  EXPECT_EQ(second.device(), kOther);
  EXPECT_TRUE(throws_error([&] { first + second; }, {"cuda:0", "cuda:1"}));
  expect_close("the sum of both", first.to(kOther) + second, compute(x) * 2, {.of_largest = roundings(kFloat32, 64)});
}

TEST_F(Runtime, ThreadsShareADeviceAndItsArrays) {
  constexpr int kThreads = 4;
  const NDArray w = whole(kFloat32, {32, 32}, -1, 1);
  const NDArray inputs = whole(kFloat32, {kThreads, 600, 32}, -1, 1);
  const auto work = [&](int thread) {
    NDArray total = NDArray::zeros({32});
    for (int step = 0; step < 5; ++step) {
      const NDArray own = NDArray::of<float>({600, 32}, inputs(thread).to_vector<float>());
      total = total + reduce_sum(relu_layer(own, w, w(thread + step)), {0});
      total.wait_for_read_ready();
    }
    return total;
  };
  std::array<NDArray, kThreads> results;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      const DeviceScope scope(kGpu);
      results[thread] = work(thread);
    });
  }
  threads.clear();
  for (int thread = 0; thread < kThreads; ++thread) {
    EXPECT_EQ(results[thread].device(), kGpu);
    expect_close(text("thread ", thread), results[thread], work(thread));
  }
}

TEST_F(Runtime, ABadIndexIsReportedOnceAtTheNextSynchronisation) {
  const NDArray x = NDArray::vector<float>({1, 2, 3}).to(kGpu);
  const NDArray far = NDArray::vector<int64_t>({0, 1'000'000'007}).to(kGpu);
  const NDArray taken = gather(x, far);
  EXPECT_TRUE(throws_error([] { synchronize(kGpu); }, ErrorCode::kInvalidArgument, {"1000000007", "extent of 3"}));
  EXPECT_NO_THROW(synchronize(kGpu));

  const NDArray scattered = scatter_add(x, NDArray::vector<int64_t>({-4, 1}), x(Slice{1}));
  EXPECT_TRUE(throws_error([&] { scattered.to_vector<float>(); }, ErrorCode::kInvalidArgument, {"-4"}));
  expect_close("a later gather", gather(x, NDArray::vector<int64_t>({2, -3})), NDArray::vector<float>({3, 1}));
}

TEST_F(Runtime, RunningOutOfMemoryIsAnErrorThatTheProgramSurvives) {
  const NDArray x = NDArray::vector<float>({1, 2}).to(kGpu);
  const NDArray pending = x * 2;
  const std::size_t live = allocator_of(kGpu).stats().live_bytes;
  EXPECT_TRUE(throws_error([&] { x.broadcast_to({int64_t{1} << 40, 2}).dup(); }, ErrorCode::kOutOfMemory));
  EXPECT_EQ(allocator_of(kGpu).stats().live_bytes, live);
  expect_close("a later op", pending + x, NDArray::vector<float>({3, 6}));
}

/// A small convolutional classifier.
class Model {
 public:
  explicit Model(Random& random)
      : parameters_{random.reals(kFloat32, {3, 3, 2, 4}), random.reals(kFloat32, {36, 8}, -0.2, 0.2),
                    random.reals(kFloat32, {8}), random.reals(kFloat32, {8, 3})} {}

  const Arrays& parameters() const { return parameters_; }
  static NDArray logits(const NDArray& x, ArraySpan p) {
    const NDArray features = maxpool2d(tanh(conv2d(x, p[0], {.padding = Padding::kSame})));
    return matmul(relu_layer(flatten_2d(features), p[1], p[2]), p[3]);
  }
  /// From images, labels and parameters to the loss and the next parameters.
  static Arrays step(ArraySpan in) {
    const ArraySpan p = in.subspan(2);
    const auto loss = [&](ArraySpan watched) {
      return reduce_mean(sparse_softmax_cross_entropy_loss_with_logits(in[1], logits(in[0], watched)));
    };
    const ValueAndGrad result = value_and_grad(loss, p);
    Arrays next = {result.value};
    for (std::size_t k = 0; k < p.size(); ++k) next.push_back(p[k] - sgd_updater(result.grads[k], 0.05));
    return next;
  }

 private:
  Arrays parameters_;
};

/// The errors of a few layers add up.
const Tolerance kThroughTheModel{.of_largest = roundings(kFloat32, 128)};

TEST_F(Runtime, AWarmTrainingLoopAllocatesNoDeviceMemory) {
  Arrays state = {random.reals(kFloat32, {5, 2, 6, 6}), whole(kInt32, {5}, 0, 2)};
  state.append(Model(random).parameters());
  for (NDArray& array : state) array = array.to(kGpu);
  const auto train = [&] {
    for (int step = 0; step < 3; ++step) {
      const Arrays next = Model::step(state);
      std::copy(next.begin() + 1, next.end(), state.begin() + 2);
    }
    return allocator_of(kGpu).stats();
  };
  const MemoryStats warm = train();
  const MemoryStats later = train();
  EXPECT_GT(warm.system_allocations, 0);
  EXPECT_EQ(later.system_allocations, warm.system_allocations);
  EXPECT_EQ(later.live_bytes, warm.live_bytes);
}

TEST_F(Runtime, AVendorFailureBecomesAnErrorWithItsTextAndPlace) {
  if (!is_emulated()) GTEST_SKIP() << "only the emulator's libraries fail on request";
  const NDArray x = whole(kFloat32, {2, 2, 2, 2}).to(kGpu);
  const auto expect_error = [](const char* function, const char* library, const std::function<NDArray()>& call) {
    setenv("NDOPS_EMULATOR_FAIL", function, 1);
    EXPECT_TRUE(throws_error([&] { call().to_vector<float>(); }, ErrorCode::kDevice, {library, " (at ", ".cpp:"}))
        << function;
    unsetenv("NDOPS_EMULATOR_FAIL");
    EXPECT_NO_THROW(call().to_vector<float>()) << function;
  };
  expect_error("cudaStreamSynchronize", "[cudaError", [&] { return -x; });
  expect_error("cublasLtMatmul", "cuBLAS: ", [&] { return matmul(x, x); });
  expect_error("cudnnConvolutionForward", "CUDNN_STATUS_", [&] { return conv2d(x, x); });
  // Freeing can't throw, so its failure waits for the next synchronisation.
  expect_error("cudaFree", "[cudaError", [&] {
    allocator_of(kGpu).release_cached();
    return -x;
  });
}

TEST_F(Graphs, OneGraphServesSeveralBatchSizesAndSeesNewWeights) {
  const Model model(random);
  const Graph graph = Graph::trace({{"x", kFloat32, {-1, 2, 6, 6}}}, {"y"}, [&](ArraySpan in) {
    return Arrays{softmax(Model::logits(in[0], model.parameters()))};
  });
  for (const int64_t batch : {1, 33, 0, 4, 33}) {
    const NDArray x = random.reals(kFloat32, {batch, 2, 6, 6});
    expect_as_on_cpu(text("a batch of ", batch), [&] { return graph.run({x}).front(); }, kThroughTheModel);
    EXPECT_EQ(graph.run({x.to(kGpu)}).front().device(), kGpu);
    model.parameters()[3] *= -1;
  }
}

TEST_F(Graphs, ARandomOpDrawsAnewOnEachRun) {
  const Graph graph =
      Graph::trace({{"x", kFloat32, {-1}}}, {"y"}, [](ArraySpan in) { return Arrays{dropout(in[0], 0.5)}; });
  const NDArray x = NDArray::ones({1000});
  const auto run_twice = [&] {
    set_seed(3);
    const NDArray first = graph.run({x}).front();
    const NDArray second = graph.run({x}).front();
    EXPECT_NE(first.to_vector<float>(), second.to_vector<float>());
    return stack({first, second});
  };
  expect_as_on_cpu("two runs", run_twice);
}

TEST_F(Graphs, ATracedTrainingStepLearnsAsOnTheCpu) {
  Arrays start = {random.reals(kFloat32, {9, 2, 6, 6}), whole(kInt32, {9}, 0, 2)};
  start.append(Model(random).parameters());
  std::vector<ValueInfo> inputs;
  for (const NDArray& array : start)
    inputs.push_back({text("in", inputs.size()), array.dtype(), array.partial_shape()});
  const Graph graph = Graph::trace(inputs, {"loss", "window", "hidden", "bias", "last"}, Model::step);
  const auto losses = [&] {
    Arrays state = start;
    Arrays history;
    for (int step = 0; step < 5; ++step) {
      const Arrays next = graph.run(state);
      std::copy(next.begin() + 1, next.end(), state.begin() + 2);
      history.push_back(next[0]);
    }
    EXPECT_LT(history.back().item<float>(), history.front().item<float>());
    return stack(history);
  };
  expect_as_on_cpu("the losses", losses, kThroughTheModel);
}

/// Doubles or halves what it is given, through a weight, until its sum of squares passes 1000 or 6 turns are over.
Graph branching_loop(const NDArray& w) {
  const auto function = [&](ArraySpan in) {
    const auto goes_on = [](ArraySpan state) { return where(state[1] < 6, reduce_sum(state[0] * state[0]) < 1000, 0); };
    const auto turn = [&](ArraySpan state) {
      const auto grow = [](ArraySpan a) { return Arrays{(a[0] * 2) + tanh(matmul(a[0], a[1]))}; };
      const auto shrink = [](ArraySpan a) { return Arrays{(a[0] / 2) - tanh(matmul(a[0], a[1]))}; };
      return Arrays{cond(reduce_sum(state[0]) > 0, grow, shrink, {state[0], w})[0], state[1] + 1};
    };
    return Arrays{while_loop(goes_on, turn, {in[0], NDArray::zeros({}, kInt32)})[0]};
  };
  return Graph::trace({{"x", kFloat32, {-1, 4}}}, {"y"}, function, {{"w", w}});
}

TEST_F(Graphs, BranchesLoopsAndTheirGradientsAgreeWithTheCpu) {
  const Graph graph = branching_loop(random.reals(kFloat32, {4, 4}, -0.2, 0.2));
  const Graph gradients = graph.gradients("y", {"x", "w"});
  for (int run = 0; run < 12; ++run) {
    const NDArray x = random.reals(kFloat32, {3, 4}, 1, 2) * (run % 2 == 0 ? run + 1 : -run);
    expect_as_on_cpu(text("run ", run), [&] { return graph.run({x})[0]; }, kThroughTheModel);
    for (const int output : {1, 2}) {
      expect_as_on_cpu(text("gradient ", output), [&] { return gradients.run({x})[output]; }, kThroughTheModel);
    }
  }
}

TEST_F(Graphs, ShapesMayDependOnData) {
  const Graph graph = Graph::trace({{"x", kFloat32, {-1}}}, {"y"}, [](ArraySpan in) {
    const auto is_small = [](ArraySpan state) { return reduce_sum(state[0]) < 100; };
    const auto extend = [](ArraySpan state) { return Arrays{concat({state[0], (state[0] * 2) + 1})}; };
    return Arrays{(while_loop(is_small, extend, {abs(in[0]) + 1})[0] * 3) - 1};
  });
  for (int run = 0; run < 12; ++run) {
    const NDArray x = whole(kFloat32, {2}, 0, 1 + (run % 4 * 20));
    expect_as_on_cpu(text("run ", run), [&] { return graph.run({x})[0]; });
  }
}

TEST_F(Graphs, WorkOnWeightsAloneIsKeptOnEachDeviceAndRenewed) {
  const NDArray w = whole(kFloat32, {20, 20});
  const Graph graph = Graph::trace({{"x", kFloat32, {-1, 20}}}, {"y", "squared"}, [&](ArraySpan in) {
    const NDArray squared = matmul(w, w) + 1;
    return Arrays{matmul(in[0], squared), squared};
  });
  for (int run = 0; run < 12; ++run) {
    const NDArray x = whole(kFloat32, {1 + (run % 2), 20});
    if (run % 5 == 4) w += 1;
    const NDArray squared = matmul(w, w) + 1;
    expect_close("on the CPU", graph.run({x})[0], matmul(x, squared));
    const Arrays results = graph.run({x.to(kGpu)});
    expect_close("on the device", results[0], matmul(x, squared));
    expect_close("a result of weights alone", results[1], squared);
    results[1].assign(0);
  }
}

}  // namespace
}  // namespace ndops::test
