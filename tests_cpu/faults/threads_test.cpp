// Many threads on what they may share.

#include <pthread.h>

#include <atomic>
#include <latch>
#include <thread>

#include "faults/models.h"
#include "ndops/ndops.h"

namespace ndops::test {
namespace {

constexpr int kThreads = 6;

void all_at_once(const std::function<void(int thread)>& work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int k = 0; k < kThreads; ++k) {
    threads.emplace_back([&, k] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(k));
    });
  }
}

class Threads : public testing::Test {
 protected:
  const ScopedThreadCount budget{3};
  const TempDir folder;
};

TEST_F(Threads, ShareAColdGraphWhilePlansComeAndGo) {
  constexpr int kShapes = 40;  // more than a graph keeps plans for
  const NDArray x = noise({kShapes, 4});
  const Graph own = looping_model();
  std::vector<Arrays> expected;
  for (int rows = 1; rows <= kShapes; ++rows) expected.push_back(own.run({x(Slice{0, rows})}));
  const Graph graph = looping_model();
  all_at_once([&](int thread) {
    for (int round = 0; round < kShapes; ++round) {
      const int shape = (round + (7 * (thread / 2))) % kShapes;
      const NDArray input = x(Slice{0, shape + 1});
      EXPECT_THAT(graph.run({input})[0], equals_array(expected[shape][0]));
      if (round % 8 != thread) continue;
      EXPECT_THAT(graph.run_named({{"x", input}}, {"grown"}).at("grown"), equals_array(expected[shape][1]));
      EXPECT_FALSE(graph.profile({{"x", input}}).empty());
      EXPECT_EQ(graph.to_dot(), own.to_dot());
    }
  });
}

TEST_F(Threads, RunSaveAndDifferentiateAGraphWhoseWeightsAreStillInItsFile) {
  const NDArray w = NDArray::ones({1100, 1024});
  const NDArray v = NDArray::ones({1024, 1024});
  const auto function = [&](ArraySpan in) { return Arrays{matmul(matmul(in[0], w), v)}; };
  Graph::trace({{"x", kFloat32, {-1, 1100}}}, {"y"}, function).save(folder / "model.ndg");
  const Graph graph = Graph::load(folder / "model.ndg");
  all_at_once([&](int thread) {
    const NDArray x = NDArray::ones({1 + (thread % 3), 1100});
    if (thread == 0) graph.save(folder / "copy.ndg");
    if (thread == 1) {
      EXPECT_EQ(reduce_min(graph.gradients("y", {"x"}).run({x})[1]).item<int>(), 1024 * 1024);
    }
    EXPECT_EQ(reduce_min(graph.run({x})[0]).item<int>(), 1100 * 1024);
  });
  EXPECT_TRUE(read_file(folder / "copy.ndg") == read_file(folder / "model.ndg"));
}

TEST_F(Threads, FindAndDeriveOpsWhileALibraryAddsOthers) {
  const NDArray x = NDArray::vector<float>({1, 2});
  all_at_once([&](int thread) {
    for (const char* const name : {"sin", "softplus", "erf", "mish", "atan"}) {
      const auto function = [&](const NDArray& a) { return reduce_sum(call_op(name, {a})[0]); };
      const NDArray slope = call_op(text(name, "_bp"), {x, ones_as(x)})[0];
      EXPECT_THAT(grad(function)(x), near_array(slope, 1e-6));
      EXPECT_EQ(OpRegistrator::getInstance().getOperation(op_hash(name)), &find_op(name));
      EXPECT_EQ(find_op(text("libnd4j.", name)).schema().derived_from, find_op(name).getOpName());
      EXPECT_GT(OpRegistrator::getInstance().getAllOperations().size(), 400);
      if (thread % 2 == 0) continue;
      load_ops_library(CUBE_LIBRARY);
      EXPECT_THAT(call_op("test_cube", {x})[0], is_array(kFloat32, {2}, {1, 8}));
    }
  });
}

TEST_F(Threads, PassArraysToEachOtherWhileTheAllocatorsLimitsChange) {
  CachingAllocator& allocator = host_allocator();
  std::mutex mutex;
  NDArray passed = NDArray::ones({1});
  all_at_once([&](int thread) {
    for (int round = 0; round < 300; ++round) {
      NDArray array = NDArray::ones({int64_t{1} << ((round + thread) % 15)});
      {
        const std::lock_guard lock(mutex);
        std::swap(array, passed);
      }
      EXPECT_EQ(reduce_sum(array).item<int64_t>(), array.size());
      array.assign(0);
      if (round % 10 != thread) continue;
      allocator.set_cache_limit(round % 20 < 10 ? 0 : std::size_t{1} << 30U);
      allocator.set_limit(round % 30 < 10 ? std::size_t{1} << 30U : 0);
      if (round % 40 < 10) allocator.release_cached();
      allocator.reset_peak();
      EXPECT_GT(allocator.stats().live_bytes, 0);
    }
  });
  allocator.set_limit(0);
  allocator.set_cache_limit(std::size_t{1} << 30U);
}

TEST_F(Threads, ShareAnArrayAndTheTeam) {
  const NDArray x = noise({256, 256});
  const auto compute = [&] { return Arrays{matmul(x, x), sort(x), gelu(x.transpose()) + x, reduce_variance(x, {0})}; };
  const Arrays expected = compute();
  all_at_once([&](int /*thread*/) {
    const Arrays results = compute();
    for (std::size_t k = 0; k < results.size(); ++k)
      EXPECT_EQ(reduce_norm_max(results[k] - expected[k]).item<double>(), 0);
    EXPECT_EQ(random_normal({100}).size(), 100);
  });
}

TEST_F(Threads, RestartAndDropLoadersOfOneReaderInMidEpoch) {
  save_npy(folder / "x.npy", range(0, 64, 1, kFloat32).reshape({64, 1}));
  const ReaderPtr reader = array_file_reader(folder / "x.npy");
  const Transform doubles = [](const NDArray& sample, std::uint64_t /*key*/) {
    require(sample.item<int>() != 41, "an odd sample");
    sample *= 2;
  };
  all_at_once([&](int thread) {
    for (int round = 0; round < 4; ++round) {
      Loader loader(reader, {.transforms = {doubles}}, {.batch_size = 4, .is_training = true, .threads = 1 + round});
      for (const int first : {thread, 9, 2}) {
        loader.start(round, first);
        for (int batch = first; batch < first + 3; ++batch) {
          if (batch == 10) {
            EXPECT_TRUE(throws_error([&] { loader.next(); }, {"an odd sample"}));
          } else {
            EXPECT_EQ(loader.next()->input().at<int>({0, 0}), 8 * batch);
          }
        }
      }
    }
  });
}

TEST_F(Threads, TrainOneModelAndReplaceOneFile) {
  const NDArray x = noise({24, 4});
  const FitData data{memory_reader(x, {.labels = classes_of(x)})};
  const Graph model = classifier();
  const auto train = [&] {
    Trainer trainer(model, {.loss = "cross_entropy", .epochs = 2, .batch_size = 8, .loader_threads = 2});
    trainer.fit(data);
    return trainer.model();
  };
  std::vector<NDArray> logits(kThreads);
  all_at_once([&](int thread) {
    train().save(folder / "model.ndg");
    logits[thread] = Graph::load(folder / "model.ndg").run({x})[0];
  });
  EXPECT_THAT(logits, testing::Each(equals_array(train().run({x})[0])));
  EXPECT_THAT(folder.entries(), testing::ElementsAre("model.ndg"));
}

TEST_F(Threads, GetTheSameDescriptionsThroughTheCApi) {
  ndops_graph* graph = nullptr;
  ASSERT_EQ(ndops_graph_load(SMALL_MODELS "/affine.onnx", &graph), NDOPS_OK);
  std::vector<const ndops_port*> ports(kThreads);
  std::vector<const ndops_schema*> schemas(kThreads);
  all_at_once([&](int thread) {
    size_t count = 0;
    ASSERT_EQ(ndops_graph_inputs(graph, &ports[thread], &count), NDOPS_OK);
    EXPECT_STREQ(ports[thread]->name, "x");
    const ndops_op* op = nullptr;
    ASSERT_EQ(ndops_op_find("conv2d_bp", &op), NDOPS_OK);
    ASSERT_EQ(ndops_op_schema(op, &schemas[thread]), NDOPS_OK);
    EXPECT_STREQ(schemas[thread]->derived_from, "conv2d");
  });
  EXPECT_THAT(ports, testing::Each(ports[0]));
  EXPECT_THAT(schemas, testing::Each(schemas[0]));
  ndops_graph_release(graph);
}

/// While it lives, no thread can start, because its stack would fill the address space.
class NoMoreThreads {
 public:
  NoMoreThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t vast;
    pthread_attr_init(&vast);
    pthread_attr_setstacksize(&vast, std::size_t{1} << 60U);
    pthread_setattr_default_np(&vast);
    pthread_attr_destroy(&vast);
  }
  NoMoreThreads(const NoMoreThreads&) = delete;
  NoMoreThreads& operator=(const NoMoreThreads&) = delete;
  ~NoMoreThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

TEST_F(Threads, ThatCantStartLeaveTheCallerToComputeAloneUntilTheyCan) {
  const auto parts = [] {
    std::atomic<int> count = 0;
    parallel_for(100, 1, [&](int64_t, int64_t) { ++count; });
    return count.load();
  };
  std::thread([&] {
    {
      const NoMoreThreads refusal;
      EXPECT_EQ(parts(), 1);
      const NDArray ones = NDArray::ones({200, 200}, kFloat64);
      EXPECT_EQ(reduce_min(matmul(ones, ones)).item<int>(), 200);
      EXPECT_TRUE(throws_error([&] { Loader(memory_reader(ones), {}, {.threads = 2}); }, ErrorCode::kOutOfMemory,
                               {"can't start 2 threads"}));
    }
    while (parts() < 3) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }).join();
}

}  // namespace
}  // namespace ndops::test
