#include "cpu/arrays.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "support/support.h"

namespace ndops::test {
namespace {

/// x is [batch, outer, extent, rows, columns], and the indices are [count] or, if batched, [batch, count].
struct Case {
  Case(Random& random, DataType dtype, const Dims& shape, int64_t count, bool is_batched)
      : batch_rank(is_batched ? 1 : 0),
        x(random.array(dtype, shape, 0, 9)),
        indices(random.array(is_batched ? kInt32 : kInt64, is_batched ? Dims{shape[0], count} : Dims{count}, -shape[2],
                             shape[2] - 1)),
        taken_shape{shape[0], shape[1], count, shape[3], shape[4]} {
    const Numbers rows = numbers_of(indices, {shape[0], count});
    const int64_t inner = shape[3] * shape[4];
    for (int64_t outer = 0; outer < shape[0] * shape[1]; ++outer) {
      for (int64_t k = 0; k < count; ++k) {
        const int64_t row = (static_cast<int64_t>(rows[(outer / shape[1] * count) + k]) + shape[2]) % shape[2];
        for (int64_t i = 0; i < inner; ++i) places.push_back((((outer * shape[2]) + row) * inner) + i);
      }
    }
  }

  int batch_rank;
  NDArray x;
  NDArray indices;
  Dims taken_shape;
  std::vector<int64_t> places;  ///< For each element taken, its position in x.
};

/// Slices of one element, a few, and more than a thread's share of columns; most indices occur many times.
std::vector<Case> cases(Random& random) {
  std::vector<Case> all;
  for (const DataType dtype : {kUInt8, kFloat16, kFloat32, kInt64}) {
    all.emplace_back(random, dtype, Dims{3, 5, 11, 1, 1}, 4501, dtype == kFloat32);
    all.emplace_back(random, dtype, Dims{2, 3, 5, 3, 4}, 101, dtype != kFloat32);
    all.emplace_back(random, dtype, Dims{4001, 1, 5, 1, 1}, 7, true);
    all.emplace_back(random, dtype, Dims{1, 1, 4, 3, 267}, 257, false);
  }
  return all;
}

TEST(Take, ReadsRepeatedAndNegativeIndicesFromAnyLayout) {
  const ScopedThreadCount threads(3);
  Random random(1);
  for (const Case& job : cases(random)) {
    const Numbers values = numbers_of(job.x);
    Numbers expected;
    for (const int64_t place : job.places) expected.push_back(values[place]);
    for (const NDArray& x : {job.x, dense_array(job.x.dtype(), job.x.shape(), values)}) {
      EXPECT_TRUE(holds(find_op("take").call({x, job.indices}, {2, job.batch_rank}).front(), expected)) << describe(x);
    }
  }
}

TEST(Pad, MirrorsAsTakingTheMirroredPositionsDoes) {
  Random random(7);
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t edge = trial % 2;  // reflecting doesn't repeat the edge
    const NDArray x = random.array(random.pick(kAllDataTypes), random.shape(random.between(1, 3), 2000), 0, 100);
    NDArray expected = x;
    Dims paddings;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int64_t extent = x.extent(axis);
      const int64_t before = random.between(0, extent - edge);
      const int64_t after = random.between(0, std::min<int64_t>(extent - edge, 3));
      paddings.append(Dims{before, after});
      Numbers positions;
      for (int64_t k = -before; k < extent + after; ++k) {
        positions.push_back(k < 0 ? edge - 1 - k : std::min(k, (2 * extent) - 1 - edge - k));
      }
      expected =
          find_op("gather").call({expected, dense_array(kInt64, {std::ssize(positions)}, positions)}, {axis}).front();
    }
    ASSERT_TRUE(holds(pad(x, paddings, edge == 1 ? PadMode::kReflect : PadMode::kSymmetric), numbers_of(expected)));
  }
}

TEST(Put, AppliesRepeatedIndicesInOrder) {
  const ScopedThreadCount threads(3);
  Random random(2);
  for (const Case& job : cases(random)) {
    const NDArray updates = random.array(job.x.dtype(), job.taken_shape, -50, 50);
    const Numbers terms = numbers_of(updates);
    Numbers replaced = numbers_of(job.x);
    Numbers added = replaced;
    Numbers raised = replaced;
    for (std::size_t k = 0; k < terms.size(); ++k) {
      const int64_t place = job.places[k];
      replaced[place] = terms[k];
      added[place] += terms[k];
      raised[place] = std::max(raised[place], terms[k]);
    }
    const auto put = [&](const char* mode) {
      return call_op("put", {job.x, job.indices, updates},
                     {{"axis", 2}, {"batch_rank", job.batch_rank}, {"mode", mode}})
          .front();
    };
    SCOPED_TRACE(text(describe(job.x), " from ", describe(updates)));
    EXPECT_TRUE(holds(put("replace"), replaced));
    EXPECT_TRUE(holds(put("add"), added));
    EXPECT_TRUE(holds(put("max"), raised));
  }
}

TEST(Put, GivesTheSameBitsOnAnyThreadCount) {
  Random random(3);
  const NDArray x = random.reals(kFloat32, {5, 1000});
  const NDArray indices = random.array(kInt64, {300}, 0, 4);
  const NDArray updates = random.reals(kFloat32, {300, 1000});
  EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return scatter_add(x, indices, updates); }));
}

TEST(Put, WritesNothingIfTheLastIndexIsOutOfRange) {
  const NDArray x = NDArray::zeros({5});
  const NDArray indices = NDArray::zeros({50000}, kInt64);
  indices.set({49999}, 5);
  EXPECT_TRUE(throws_error([&] { find_op("scatter_add").call({x, indices, NDArray::ones({50000})}, {}, {x}); },
                           {"index 5", "out of range"}));
  EXPECT_TRUE(holds(x, Numbers(5, 0)));
}

TEST(Take, NamesAnUnsignedIndexBeyondInt64AsItWasGiven) {
  const NDArray index = dense_array(kUInt64, {1}, {0x1p64L - 1});
  EXPECT_TRUE(throws_error([&] { gather(NDArray::zeros({5}), index); }, {"index 18446744073709551615"}));
}

}  // namespace
}  // namespace ndops::test
