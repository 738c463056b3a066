// Batches, and the Loader that fills them.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <map>
#include <set>
#include <thread>

#include "data/samples.h"
#include "ndops/array/parallel.h"
#include "ndops/ops/declare.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/random.h"
#include "support/fake_device.h"

namespace ndops::test {
namespace {

using enum Slot::Source;
using testing::ElementsAre;
using Numbers = std::vector<double>;

ReaderPtr numbered(int64_t count) {
  return memory_reader(counting(kFloat32, {count, 1}), {.labels = counting(kInt32, {count})});
}

/// The inputs of the batches that remain.
std::vector<Numbers> rest_of(Loader& loader) {
  std::vector<Numbers> batches;
  while (const Batch* batch = loader.next()) batches.push_back(batch->input().to_vector<double>());
  return batches;
}

std::vector<Numbers> epoch_of(int64_t count, const LoaderOptions& options, int64_t epoch = 0,
                              const BatchLayout& layout = {}) {
  Loader loader(numbered(count), layout, options);
  loader.start(epoch);
  return rest_of(loader);
}

void add_noise(const NDArray& sample, std::uint64_t /*key*/) { sample += randomuniform({1}); }

TEST(Batch, FillsThreeSlotsFromColumnsAndShowsOnlyTheRowsFilled) {
  const ReaderPtr reader = memory_reader(counting(kFloat32, {4, 2, 3}));
  Batch batch(*reader,
              {.input = {kDatum, {1, 2, 3, 4}, Dims{2, 2}},
               .decoder = {.source = kDatum, .columns = {0, 2, 1, 3}, .dtype = kInt32},
               .target = {kDatum, {-1, 5}}},
              3);
  EXPECT_EQ(batch.input().shape(), (Dims{0, 2, 2}));
  batch.fill(*reader, {0, 1, 2});
  batch.fill(*reader, {3, 1});
  EXPECT_THAT(batch.input(), is_array(kFloat32, {2, 2, 2}, {19, 20, 21, 22, 7, 8, 9, 10}));
  // These columns span a block, but in another order.
  EXPECT_THAT(batch.decoder(), is_array(kInt32, {2, 4}, {18, 20, 19, 21, 6, 8, 7, 9}));
  EXPECT_THAT(batch.target(), is_array(kFloat32, {2, 2}, {23, 23, 11, 11}));
  EXPECT_EQ(batch.rows(), 2);
}

TEST(Batch, ARefillKeepsTheMemoryRaisesTheVersionAndLeavesNoOldOnes) {
  const ReaderPtr reader = numbered(3);
  Batch batch(*reader, {.target = {kOneHotLabel}}, 2);
  batch.fill(*reader, {0, 1});
  const NDArray before = batch.input();
  before.mutable_data<float>()[0] = 9;
  const std::uint64_t version = batch.target().version();
  batch.fill(*reader, {2, 0});
  EXPECT_THAT(batch.target(), is_array(kFloat32, {2, 3}, {0, 0, 1, 1, 0, 0}));
  EXPECT_GT(batch.target().version(), version);
  EXPECT_TRUE(batch.input().shares_buffer_with(before));
  EXPECT_FALSE(batch.input().is_volatile());
  EXPECT_FALSE(batch.decoder().defined());
}

TEST(Batch, RefusesWhatDoesNotFitAndThenHasNoRows) {
  const ReaderPtr reader = numbered(3);
  const auto make = [&](const BatchLayout& layout) { return [&, layout] { Batch(*reader, layout, 1); }; };
  EXPECT_TRUE(throws_error(make({.decoder = {kDatum, {1}}}), {"column 1 of the decoder slot", "1 values"}));
  EXPECT_TRUE(throws_error(make({.input = {kDatum, {}, Dims{2}}}), {"input slot", "[2]", "1 values"}));
  EXPECT_TRUE(throws_error(make({.target = {kResponse}}), {"target slot takes responses"}));
  EXPECT_TRUE(throws_error(make({.transforms = {nullptr}}), {"transform is empty"}));
  Batch batch(*reader, {}, 2);
  batch.fill(*reader, {0});
  EXPECT_TRUE(throws_error([&] { batch.fill(*reader, {0, 1, 2}); }, {"room for 2", "3"}));
  EXPECT_TRUE(throws_error([&] { batch.fill(*reader, {3}); }, {"sample 3"}));
  EXPECT_TRUE(throws_error([&] { batch.fill(*memory_reader(NDArray::ones({1, 9})), {0}); }, {"[1]", "[9]"}));
  EXPECT_EQ(batch.rows(), 0);

  const auto faulty = std::make_shared<ScriptedReader>(1);
  faulty->names = {"a", "b"};
  faulty->labels = {2};
  EXPECT_TRUE(throws_error([&] { all_of(faulty, {kOneHotLabel}); }, {"label 2", "2 classes"}));
}

TEST(Batch, AnIntegerSlotRefusesWhatItWouldChange) {
  for (const double value : {0.5, std::nan(""), 256.0, -1.0}) {
    EXPECT_TRUE(throws_error([&] { data_of(memory_reader(array_of(kFloat32, {2, 2}, {0, 1, 2, value})), kUInt8); },
                             {"uint8", "sample 1, column 1"}));
  }
  EXPECT_TRUE(throws_error([] { all_of(numbered(200), {.source = kLabel, .dtype = kInt8}); }, {"value 128"}));
  EXPECT_THAT(all_of(memory_reader(array_of(kFloat32, {1, 2}, {0.5, 7})), {kDatum, {1}, {}, kInt64}),
              is_array(kInt64, {1, 1}, {7}));
}

TEST(Batch, TransformsChangeOnlyTheInputsOfATrainingBatch) {
  const ReaderPtr reader = numbered(3);
  const Transform add_one = [](const NDArray& sample, std::uint64_t) { sample.mutable_data<float>()[0] += 1; };
  const Transform twice = [](const NDArray& sample, std::uint64_t) { sample *= 2; };
  Batch batch(*reader, {.target = {kDatum}, .transforms = {add_one, twice}}, 2);
  batch.fill(*reader, {2, 0}, true);
  EXPECT_TRUE(batch.is_training());
  EXPECT_THAT(batch.input(), is_array(kFloat32, {2, 1}, {6, 2}));
  EXPECT_THAT(batch.target(), is_array(kFloat32, {2, 1}, {2, 0}));
  EXPECT_FALSE(batch.input().is_volatile());
  batch.fill(*reader, {2, 0}, false);
  EXPECT_FALSE(batch.is_training());
  EXPECT_THAT(batch.input(), is_array(kFloat32, {2, 1}, {2, 0}));
}

TEST(Loader, KeepsDropsOrRefusesAShortLastBatch) {
  EXPECT_THAT(epoch_of(5, {.batch_size = 2}), ElementsAre(Numbers{0, 1}, Numbers{2, 3}, Numbers{4}));
  EXPECT_THAT(epoch_of(5, {.batch_size = 2, .last_batch = LastBatch::kDrop}),
              ElementsAre(Numbers{0, 1}, Numbers{2, 3}));
  EXPECT_THAT(epoch_of(2, {.batch_size = 2, .last_batch = LastBatch::kRefuse}), ElementsAre(Numbers{0, 1}));
  EXPECT_TRUE(throws_error([] { epoch_of(5, {.batch_size = 2, .last_batch = LastBatch::kRefuse}); },
                           {"5 samples", "last batch of 1", "size of 2"}));
  EXPECT_THAT(epoch_of(2, {.batch_size = INT64_MAX}), ElementsAre(Numbers{0, 1}));
  EXPECT_THAT(epoch_of(2, {.batch_size = 3, .last_batch = LastBatch::kDrop}), ElementsAre());
}

TEST(Loader, RefusesBadOptionsAndPlaces) {
  EXPECT_TRUE(throws_error([] { epoch_of(1, {.batch_size = 0}); }, {"batch size"}));
  EXPECT_TRUE(throws_error([] { epoch_of(1, {.threads = -1}); }, {"threads", "-1"}));
  EXPECT_TRUE(throws_error([] { epoch_of(1, {.rank = 2, .processes = 2}); }, {"rank 2", "2 processes"}));
  EXPECT_TRUE(throws_error([] { epoch_of(1, {}, -1); }, {"epoch"}));
  EXPECT_TRUE(throws_error([] { Loader(numbered(1), {}, {}).start(0, 2); }, {"batch 2", "1 batches"}));
  EXPECT_TRUE(throws_error([] { Loader(nullptr, {}, {}); }, {"null"}));
}

TEST(Loader, AShuffledEpochHasEverySampleOnce) {
  for (const int64_t count : {1, 2, 255, 256, 257, 513, 5000}) {
    Numbers order = epoch_of(count, {.batch_size = count, .shuffle = true})[0];
    std::ranges::sort(order);
    EXPECT_EQ(order, counting(kFloat64, {count}).to_vector<double>());
  }
}

TEST(Loader, TheOrderNeverChangesSinceCheckpointsRelyOnIt) {
  EXPECT_THAT(epoch_of(10, {.shuffle = true, .seed = 7}, 3), ElementsAre(Numbers{3, 4, 8, 7, 1, 6, 0, 5, 9, 2}));
  EXPECT_NE(epoch_of(20, {.shuffle = true, .seed = 1}, 0), epoch_of(20, {.shuffle = true, .seed = 0}, 1));
}

TEST(Loader, EveryOrderIsEquallyLikely) {
  Loader loader(numbered(4), {}, {.shuffle = true, .threads = 0});
  std::map<Numbers, int> counts;
  for (int epoch = 0; epoch < 24 * 500; ++epoch) {
    loader.start(epoch);
    ++counts[rest_of(loader)[0]];
  }
  double chi_squared = 0;
  for (const auto& [order, count] : counts) chi_squared += (count - 500.0) * (count - 500.0) / 500;
  EXPECT_EQ(counts.size(), 24);
  EXPECT_LT(chi_squared, 49.7);  // which 23 degrees of freedom exceed once in 1,000 times
}

TEST(Loader, BatchesAndTheirNoiseDoNotDependOnThreadsOrTheProcessStream) {
  const auto noisy = [](int threads, int64_t epoch, bool shuffle = true) {
    return epoch_of(101, {.batch_size = 4, .shuffle = shuffle, .is_training = true, .threads = threads}, epoch,
                    {.transforms = {add_noise}});
  };
  set_seed(1);
  const NDArray first_draw = randomuniform({2});
  set_seed(1);
  const std::vector<Numbers> alone = noisy(0, 2);
  for (const int threads : {1, 2, 7}) EXPECT_EQ(noisy(threads, 2), alone);
  EXPECT_THAT(randomuniform({2}), equals_array(first_draw));
  EXPECT_NE(noisy(1, 0, false)[0], noisy(1, 1, false)[0]);
  EXPECT_THAT(epoch_of(2, {}, 0, {.transforms = {add_noise}}), ElementsAre(Numbers{0, 1}));
}

TEST(Loader, EachSampleTransformAndEpochHasItsOwnKey) {
  std::set<std::uint64_t> keys;
  const Transform note = [&](const NDArray&, std::uint64_t key) { keys.insert(key); };
  for (const int64_t epoch : {0, 1, 0}) epoch_of(5, {.is_training = true}, epoch, {.transforms = {note, note}});
  EXPECT_EQ(keys.size(), 5 * 2 * 2);
}

TEST(Loader, RanksShareOutEachBatchEvenIfSomeGetNothing) {
  const BatchLayout layout = {.transforms = {add_noise}};
  LoaderOptions options = {.batch_size = 7, .shuffle = true, .is_training = true};
  const std::vector<Numbers> whole = epoch_of(15, options, 0, layout);
  options.processes = 3;
  for (options.rank = 0; options.rank < 3; ++options.rank) {
    Loader loader(numbered(15), layout, options);
    for (const Numbers& global : whole) {
      Numbers share;
      for (std::size_t k = options.rank; k < global.size(); k += 3) share.push_back(global[k]);
      const Batch& batch = *loader.next();
      EXPECT_THAT(batch.input(), is_array(kFloat32, {std::ssize(share), 1}, share));
      EXPECT_EQ(batch.global_rows(), global.size());
    }
    EXPECT_EQ(loader.next(), nullptr);
  }
}

TEST(Loader, StartsAnywhereAtAnyTime) {
  for (const int threads : {0, 1, 3}) {
    const LoaderOptions options = {.batch_size = 3, .shuffle = true, .threads = threads};
    Loader loader(numbered(29), {}, options);
    for (int64_t first = 0; first <= loader.batches_per_epoch(); ++first) {
      loader.start(99, 10 - first);
      if (first % 2 == 1) loader.next();
      loader.start(first, first);
      const std::vector<Numbers> whole = epoch_of(29, options, first);
      EXPECT_EQ(rest_of(loader), std::vector(whole.begin() + first, whole.end()));
      EXPECT_EQ(loader.next(), nullptr);
    }
    loader.start(0);  // it is destroyed at work
  }
}

TEST(Loader, AnExceptionArrivesAtItsOwnBatch) {
  const auto reader = std::make_shared<ScriptedReader>(12);
  reader->on_fetch = [](int64_t index, const void*) {
    if (index == 5) throw std::out_of_range("five");
    if (index == 6) fail("six");
  };
  for (const int threads : {0, 1, 4}) {
    Loader loader(reader, {}, {.batch_size = 2, .threads = threads});
    loader.next();
    EXPECT_THAT(loader.next()->input(), is_array(kInt64, {2, 1}, {2, 3}));
    EXPECT_THROW(loader.next(), std::out_of_range);
    EXPECT_TRUE(throws_error([&] { loader.next(); }, {"six"}));
    EXPECT_THAT(rest_of(loader), ElementsAre(Numbers{8, 9}, Numbers{10, 11}));
    loader.start(0, 1);
    loader.next();
    loader.start(0, 4);  // which forgets the failures ahead
    EXPECT_EQ(rest_of(loader).size(), 2);
  }
}

TEST(Loader, FillsAheadButLeavesTheBatchInUseAlone) {
  const auto reader = std::make_shared<ScriptedReader>(10);
  std::atomic<int> fetched = 0;
  reader->on_fetch = [&](int64_t, const void*) { ++fetched; };
  Loader loader(reader, {}, {.batch_size = 1, .threads = 2});
  const Batch& batch = *loader.next();
  while (fetched < 4) std::this_thread::yield();
  EXPECT_EQ(batch.input().item<int>(), 0);
  EXPECT_EQ(fetched, 4);
}

TEST(Loader, AWarmLoopMakesNoSystemAllocation) {
  const ReaderPtr reader = memory_reader(NDArray::ones({50, 9000}), {.labels = counting(kInt32, {50})});
  Loader loader(reader, {.decoder = {kDatum, {5, 1}}, .target = {kOneHotLabel}},
                {.batch_size = 8, .shuffle = true, .threads = 2, .bfloat16_inputs = true});
  host_allocator().release_cached();
  const std::uint64_t before = host_allocator().stats().system_allocations;
  for (int epoch = 0; epoch < 3; ++epoch) {
    loader.start(epoch);
    while (const Batch* batch = loader.next()) EXPECT_EQ(batch->input().extent(0), batch->rows());
  }
  EXPECT_EQ(host_allocator().stats().system_allocations, before);
}

TEST(Loader, ItsThreadsLeaveTheHelperThreadsToOthers) {
  const ScopedThreadCount two(2);
  std::atomic<int> parts = 0;
  const auto reader = std::make_shared<ScriptedReader>(3);
  reader->on_fetch = [&](int64_t, const void*) { parallel_for(100, 1, [&](int64_t, int64_t) { ++parts; }); };
  Loader(reader, {}, {}).next();
  EXPECT_EQ(parts, 3);
}

TEST(Loader, AForkedChildGoesOnWithoutTheThreads) {
  const BatchLayout layout = {.transforms = {add_noise}};
  const LoaderOptions options = {.batch_size = 50, .shuffle = true, .is_training = true, .threads = 3};
  std::vector<Numbers> expected = epoch_of(1000, options, 0, layout);
  expected.erase(expected.begin());
  for (int round = 0; round < 10; ++round) {
    auto loader = std::make_unique<Loader>(numbered(1000), layout, options);
    loader->next();
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      const bool is_right = round % 2 == 0 || rest_of(*loader) == expected;
      loader.reset();
      _exit(is_right ? 0 : 1);
    }
    EXPECT_EQ(rest_of(*loader), expected);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST(Loader, StagesInputsAsBfloat16ButNeverIdsOrTargets) {
  const auto first_batch = [](const NDArray& data, const BatchLayout& layout) {
    Loader loader(memory_reader(data), layout, {.is_training = true, .bfloat16_inputs = true});
    const Batch& batch = *loader.next();
    return Arrays{batch.input(), batch.decoder(), batch.target()};
  };
  const NDArray data = array_of(kFloat32, {1, 4}, {257, 259, 1001, NAN});
  const Arrays slots = first_batch(data, {.decoder = {kDatum}, .target = {kDatum}});
  EXPECT_THAT(slots[0], is_array(kBFloat16, {1, 4}, {256, 260, 1000, NAN}));
  EXPECT_THAT(slots[1], equals_array(data));
  EXPECT_THAT(slots[2], equals_array(data));
  EXPECT_THAT(first_batch(data, {.input = {.source = kDatum, .holds_ids = true}})[0], equals_array(data));
  const NDArray ids = array_of(kInt32, {1, 1}, {1001});
  EXPECT_THAT(first_batch(ids, {})[0], equals_array(ids));
  EXPECT_THAT(first_batch(ids, {.input = {.source = kDatum, .dtype = kFloat32}})[0],
              is_array(kFloat32, {1, 1}, {1001}));
  const Transform shift = [](const NDArray& sample, std::uint64_t) { sample -= 1000; };
  EXPECT_EQ(first_batch(data, {.transforms = {shift}})[0].at<float>({0, 2}), 1);
}

void queue_copy(const KernelCall& call) {
  FakeBackend::instance().enqueue(0, [from = call.inputs[0].as<float>(), to = call.outputs[0].as<float>(),
                                      size = call.outputs[0].size()] { std::copy_n(from, size, to); });
}

NDOPS_OP(queued_copy)
    .input("x")
    .shapes([](const NDArray& x) { return x.spec(); })
    .kernel(DeviceKind::kCustom, {.run = queue_copy});

TEST(Loader, OnAnAcceleratorNothingIsRefilledBeforeItHasBeenRead) {
  FakeBackend& backend = FakeBackend::instance();
  for (const int threads : {0, 1, 3}) {
    backend.reset();
    Arrays kept;
    {
      Loader loader(numbered(41), {.target = {kLabel}}, {.batch_size = 2, .threads = threads, .device = kFakeDevice});
      loader.start(0, 7);
      loader.start(0);
      // The queue runs only as far as somebody waits, and this loop never does.
      while (const Batch* batch = loader.next()) {
        const NDArray input = batch->input();
        EXPECT_EQ(input.device(), kFakeDevice);
        kept.push_back(queued_copy_op({input}));
      }
      EXPECT_GT(backend.pending(0), 0);
    }
    EXPECT_EQ(backend.uploads(), 21 * 2);
    EXPECT_EQ(backend.downloads(), 0);
    Numbers seen;
    for (const NDArray& copy : kept) std::ranges::copy(copy.to_vector<double>(), std::back_inserter(seen));
    EXPECT_EQ(seen, counting(kFloat64, {41}).to_vector<double>());
  }
}

TEST(Loader, TheHostSeesEachNewBatchOfAnAccelerator) {
  FakeBackend::instance();
  EXPECT_EQ(epoch_of(41, {.batch_size = 2, .shuffle = true, .device = kFakeDevice}),
            epoch_of(41, {.batch_size = 2, .shuffle = true}));
}

}  // namespace
}  // namespace ndops::test
