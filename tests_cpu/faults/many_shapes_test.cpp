// Caches that are keyed by shape must have a bound.

#include <malloc.h>

#include "faults/long_tests.h"
#include "faults/models.h"

namespace ndops::test {
namespace {

/// Arrays, the allocator's cache, and everything else.
double bytes_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

class ManyShapes : public testing::Test {
 protected:
  void SetUp() override {
#if defined(HEAP_IS_SANITIZED)
    GTEST_SKIP() << "mallinfo doesn't see the sanitizer's heap";
#endif
  }

  /// `filling` shapes fill the caches, and as many others follow. The long tests take 10,000 for that, by when the
  /// lists of recycled small blocks have stopped growing too.
  void expect_flat_memory(int filling, const std::function<void(const NDArray& x)>& use) const {
    if (wants_long_tests()) filling = 10'000;
    const NDArray all = noise({200, 100, 4});
    use(all);
    double filled = 0;
    for (int k = 0; k < 2 * filling; ++k) {
      const int mixed = (k * 3'571) % 20'000;  // so that early and late shapes are alike in size
      use(all(Slice{0, 1 + (mixed / 100)}, Slice{0, 1 + (mixed % 100)}).dup());
      if (k + 1 == filling) filled = bytes_without_cached_arrays();
    }
    const double cached = static_cast<double>(host_allocator().stats().cached_bytes);
    const double growth = bytes_without_cached_arrays() - filled;
    RecordProperty("bytes", text(filled, " and then ", growth, " more, with ", cached, " cached"));
    EXPECT_LT(growth, 256 << 10);
    EXPECT_LT(cached, 64 << 20);
  }

  static double bytes_without_cached_arrays() {
    return bytes_in_use() - static_cast<double>(host_allocator().stats().cached_bytes);
  }

  static Graph model() {
    return build_model({{"x", kFloat32, {-1, -1, 4}}}, {"y"}, [](Layers& layers, ArraySpan in) {
      return Arrays{gelu(layers.dense("out", layers.layer_norm("norm", in[0]), 4))};
    });
  }

  const ScopedThreadCount alone{1};
};

TEST_F(ManyShapes, LeaveMemoryFlatInEagerComposites) {
  const auto function = [](const NDArray& x) { return reduce_variance(gelu(log_softmax(x))); };
  expect_flat_memory(600, [&](const NDArray& x) { grad(function)(x); });
}

TEST_F(ManyShapes, LeaveMemoryFlatInAGraph) {
  const Graph graph = model();
  expect_flat_memory(1'200, [&](const NDArray& x) { graph.run({x}); });
}

TEST_F(ManyShapes, LeaveMemoryFlatInTraining) {
  Trainer trainer(model(), {.loss = "mse"});
  expect_flat_memory(400, [&](const NDArray& x) { trainer.step({{"x", x}, {"target", x}}); });
}

}  // namespace
}  // namespace ndops::test
