// Counts the process's real allocations, by standing in front of glibc's allocator. `operator new` ends up there too.

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "ndops/ndops.hpp"
#include "support/sanitizers.h"
#include "support/support.h"

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && \
    !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer) && !__has_feature(memory_sanitizer)
#define NDOPS_COUNTS_ALLOCATIONS
#endif

namespace {
std::atomic<long> allocations = 0;
}

#ifdef NDOPS_COUNTS_ALLOCATIONS
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): glibc's names
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}
void* calloc(std::size_t count, std::size_t bytes) noexcept {
  ++allocations;
  return __libc_calloc(count, bytes);
}
void* realloc(void* block, std::size_t bytes) noexcept {
  ++allocations;
  return __libc_realloc(block, bytes);
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  ++allocations;
  return __libc_memalign(alignment, bytes);
}
void* memalign(std::size_t alignment, std::size_t bytes) noexcept { return aligned_alloc(alignment, bytes); }
int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) noexcept {
  *block = aligned_alloc(alignment, bytes);
  return *block != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#endif

namespace ndops::test {
namespace {

class WarmLoops : public testing::Test {
 protected:
  void SetUp() override {
#ifndef NDOPS_COUNTS_ALLOCATIONS
    GTEST_SKIP() << "needs glibc's allocator, without a sanitizer in front of it";
#endif
  }

  static long allocations_once_warm(const std::function<void()>& step) {
    for (int round = 0; round < 5; ++round) step();
    const long before = allocations;
    for (int round = 0; round < 20; ++round) step();
    return allocations - before;
  }

  static NDArray network(const NDArray& images, ArraySpan w) {
    const NDArray x = maxpool2d(relu(conv2d(images, w[0], w[1], {.padding = Padding::kSame})));
    return xw_plus_b(flatten_2d(x), w[2], w[3]);
  }

  const NDArray images = random_normal({8, 1, 8, 8});
  const Arrays weights = {random_normal({3, 3, 1, 4}), NDArray::zeros({4}), random_normal({64, 10}),
                          NDArray::zeros({10})};
};

TEST_F(WarmLoops, TheCountSeesTheLibrarysAllocations) {
  EXPECT_GE(allocations_once_warm([] { OpRegistrator::getInstance().getAllOperations(); }), 20);
  const auto uncached = [] {
    host_allocator().release_cached();
    NDArray::empty({100'000});
  };
  EXPECT_GE(allocations_once_warm(uncached), 20);
}

TEST_F(WarmLoops, ASmallAddWithAFreshResultAllocatesNothing) {
  const NDArray x = NDArray::ones({4, 4});
  EXPECT_EQ(allocations_once_warm([&] { x + x; }), 0);
  EXPECT_EQ(allocations_once_warm([&] { find_op("add").evaluate(OpArgsHolder({x, x})); }), 0);
}

TEST_F(WarmLoops, CompositesAndViewsAllocateNothing) {
  EXPECT_EQ(allocations_once_warm([&] { softmax(network(images(Slice{.step = 2}), weights)); }), 0);
}

TEST_F(WarmLoops, ATrainingStepAllocatesNothing) {
  const NDArray labels = range(0, 8);
  const std::function<NDArray(ArraySpan)> loss_of = [&](ArraySpan w) {
    return reduce_mean(sparse_softmax_cross_entropy_loss_with_logits(labels, dropout(network(images, w), 0.9)));
  };
  std::vector<AdamState> adam(weights.size());
  const auto step = [&] {
    const Arrays grads = value_and_grad(loss_of, weights).grads;
    for (std::size_t k = 0; k < weights.size(); ++k) weights[k] -= adam_updater(grads[k], adam[k]);
  };
  EXPECT_EQ(allocations_once_warm(step), 0);
}

TEST_F(WarmLoops, AGraphRunAllocatesNothing) {
  const Graph graph = Graph::trace({{"images", kFloat32, {-1, 1, 8, 8}}}, {"y"},
                                   [&](ArraySpan in) { return Arrays{softmax(network(in[0], weights))}; });
  EXPECT_EQ(allocations_once_warm([&] { graph.run({images}); }), 0);
}

TEST_F(WarmLoops, AGraphWithALoopAndWorkOnWeightsAllocatesNothing) {
  const Graph graph = Graph::trace({{"images", kFloat32, {-1, 1, 8, 8}}}, {"y"}, [&](ArraySpan in) {
    const NDArray y = network(in[0], {weights[0] * 2, weights[1], weights[2] / 3, weights[3]});
    return Arrays{while_loop([](ArraySpan s) { return reduce_max(s[0]) < 1e6; },
                             [](ArraySpan s) { return Arrays{abs(s[0]) * 9}; }, {y})[0]};
  });
  EXPECT_EQ(allocations_once_warm([&] { graph.run({images}); }), 0);
}

TEST_F(WarmLoops, ImportedModelsAllocateNothing) {
  for (const auto& [file, shape] : {std::pair("attention.onnx", Dims{4, 12, 32}),
                                    {"convolution.onnx", Dims{4, 3, 16, 16}},
                                    {"perceptron.fb", Dims{4, 2}}}) {
    const Graph graph = Graph::load(std::filesystem::path(SMALL_MODELS) / file);
    const NDArray x = NDArray::ones(shape);
    EXPECT_TRUE(graph.plan({x}).is_complete) << file;
    EXPECT_EQ(allocations_once_warm([&] { graph.run({x}); }), 0) << file;
  }
}

}  // namespace
}  // namespace ndops::test
