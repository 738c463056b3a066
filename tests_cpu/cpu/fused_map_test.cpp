// Composites run as fused chains. The same ops, called one by one, are the reference.

#include <limits>

#include "cpu/arrays.h"
#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

Arrays mixed_chain(const NDArray& x, const NDArray& y, const NDArray& z) {
  const NDArray sum = x + y;
  const NDArray picked = where(sum < z, y, tanh(sum * z));
  return {sum, (picked / (abs(z) + 1)).as_type(x.dtype()), where(x == y, 1, picked.as_type(kInt16))};
}

NDOPS_OP(mixed_chain_in_one_pass)
    .input("x")
    .input("y")
    .input("z")
    .outputs({"sum", "scaled", "whole"})
    .composite(&mixed_chain);

NDArray reduced_product(const NDArray& x, const NDArray& y, int64_t mode, IntSpan axes) {
  return find_op("reduce").call({x * y}, {mode, axes, false})[0];
}

NDOPS_OP(reduced_product_in_one_pass)
    .input("x")
    .input("y")
    .int_arg("mode")
    .ints_arg("axes")
    .composite(&reduced_product);

Dims partly_broadcast(Random& random, Dims shape) {
  if (random.between(0, 1) == 0) return shape;
  for (int64_t& extent : shape) extent = random.between(0, 1) == 0 ? 1 : extent;
  return shape;
}

TEST(FusedMap, GivesTheBitsOfItsStepsForAnyTypesAndLayouts) {
  Random random(1);
  const std::array types = {kFloat32, kFloat32, kFloat32, kFloat64, kFloat16, kBFloat16, kInt8, kUInt32, kInt64};
  for (int round = 0; round < 200; ++round) {
    const Dims shape = random.shape(random.between(0, 4), 6000);
    const NDArray x = random.array(random.pick(types), shape, 0, 9);
    const NDArray y = random.array(random.pick(types), partly_broadcast(random, shape), 0, 9);
    const NDArray z = random.array(random.pick(types), partly_broadcast(random, shape), 0, 20);
    const Arrays expected = mixed_chain(x, y, z);
    std::vector<Guarded> guarded;
    Arrays outputs;
    for (const NDArray& result : expected) {
      outputs.push_back(guarded.emplace_back(random.output(result.dtype(), shape)).array());
    }
    mixed_chain_in_one_pass_op->call({x, y, z}, {}, outputs);
    const Arrays fresh = mixed_chain_in_one_pass_op->call({x, y, z});
    SCOPED_TRACE(text(describe(x), ", ", describe(y), ", ", describe(z)));
    for (std::size_t k = 0; k < expected.size(); ++k) {
      ASSERT_TRUE(holds(fresh[k], numbers_of(expected[k])));
      ASSERT_TRUE(holds(outputs[k], numbers_of(expected[k]))) << describe(outputs[k]);
      ASSERT_TRUE(guarded[k].guards_are_intact());
    }
  }
}

TEST(FusedMap, WritesOverInputsThatLaterStepsRead) {
  Random random(2);
  for (const int64_t size : {1, 7, 513, 70001}) {
    for (const std::size_t overwritten : {0, 1, 2}) {
      const Arrays in = {random.reals(kFloat32, {size}), random.reals(kFloat32, {size}),
                         random.reals(kFloat32, {size})};
      in[0].set({0}, std::numeric_limits<float>::quiet_NaN());
      in[1].set({size / 2}, std::numeric_limits<float>::infinity());
      const Arrays expected = mixed_chain(in[0], in[1], in[2]);
      const Arrays outputs = {in[overwritten], in[(overwritten + 1) % 3], NDArray::empty({size}, kInt16)};
      mixed_chain_in_one_pass_op->call(in, {}, outputs);
      for (std::size_t k = 0; k < 3; ++k) EXPECT_TRUE(holds(outputs[k], numbers_of(expected[k]))) << size;
    }
  }
}

TEST(FusedMap, WritesResultsThatOutgrowTheCache) {
  const NDArray x = random_normal({2047, 2051});
  const NDArray y = random_normal({2051});
  const NDArray z = random_normal({2047, 1});
  const Arrays expected = mixed_chain(x, y, z);
  const Arrays results = mixed_chain_in_one_pass_op->call({x, y, z});
  for (std::size_t k = 0; k < 3; ++k) EXPECT_EQ(reduce_sum(results[k] != expected[k]).item<int64_t>(), 0);
}

TEST(FusedMapReduce, MatchesItsStepsForAnyAxesAndLayouts) {
  Random random(3);
  const std::array types = {kFloat32, kFloat32, kFloat64, kFloat16, kInt8, kInt64};
  for (int round = 0; round < 400; ++round) {
    const Dims shape = random.shape(random.between(0, 4), round % 8 == 0 ? 150000 : 5000);
    const DataType type = random.pick(types);
    const int64_t mode = random.pick(std::array{0, 0, is_floating(type) ? 1 : 0, 2, 3, 4});
    const int64_t most = mode == 2 ? 1 : 3;
    const NDArray x = random.array(type, partly_broadcast(random, shape), -most, most);
    const NDArray y = random.array(type, partly_broadcast(random, shape), -most, most);
    Dims axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (random.between(0, 1) == 0) axes.push_back(axis);
    }
    ASSERT_TRUE(
        holds(reduced_product_in_one_pass_op({x, y}, {mode, axes}), numbers_of(reduced_product(x, y, mode, axes))))
        << describe(x) << ", " << describe(y) << ", mode " << mode << ", axes " << to_string(IntSpan(axes));
  }
}

TEST(FusedMapReduce, KeepsNaNAndItsDigitsAndTheSameBitsOnAnyThreadCount) {
  const NDArray x = Random(4).reals(kFloat32, {1301, 1100}, 1, 2);
  x.set({700, 1050}, std::numeric_limits<float>::quiet_NaN());
  const NDArray exact = x.as_type(kFloat64);
  for (const Dims& axes : {Dims{0}, Dims{1}, Dims{0, 1}}) {
    for (const int64_t mode : {0, 3}) {
      const auto fused = [&](const NDArray& y) { return reduced_product_in_one_pass_op({y, y}, {mode, axes}); };
      EXPECT_TRUE(holds(fused(x), numbers_of(reduced_product(exact, exact, mode, axes)), 1e-6));
      EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return fused(x(Slice{0, 700})); }));
    }
  }
}

}  // namespace
}  // namespace ndops::test
