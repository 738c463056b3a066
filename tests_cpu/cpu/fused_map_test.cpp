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

/// Steps of plain arithmetic, each on any of the latest values or on a number.
Arrays random_arithmetic(const NDArray& x, const NDArray& y, int64_t seed) {
  Random random(seed);
  Arrays made = {x, y};
  const auto any = [&] { return made[made.size() - 1 - (random.between(0, 3) % made.size())]; };
  const auto any_or_number = [&] {
    return random.between(0, 2) > 0 ? any() : NDArray::scalar(random.between(-1, 2), x.dtype());
  };
  const std::array binary = {"add", "subtract", "multiply", "divide", "maximum", "minimum"};
  const std::array comparisons = {"equals", "not_equals", "less", "less_equal"};
  for (int64_t left = random.between(2, 12); left > 0; --left) {
    Arrays operands = {any(), any_or_number()};
    if (random.between(0, 1) == 0) std::swap(operands[0], operands[1]);
    const int64_t kind = random.between(0, 3);
    if (kind == 0) {
      made.push_back(find_op(random.pick(std::array{"neg", "abs", "sqrt", "tanh"})).call({any()})[0]);
    } else if (kind == 1) {
      const NDArray condition = find_op(random.pick(comparisons)).call(operands)[0];
      made.push_back(find_op("blend").call({condition, any_or_number(), any_or_number()})[0]);
    } else {
      made.push_back(find_op(random.pick(binary)).call(operands)[0]);
    }
  }
  return {made.back(), made[made.size() / 2]};
}

NDOPS_OP(random_arithmetic_in_one_pass)
    .input("x")
    .input("y")
    .int_arg("seed")
    .outputs({"last", "middle"})
    .composite(&random_arithmetic);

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

TEST(FusedMap, RoundsPlainArithmeticAsItsStepsDo) {
  constexpr Number kInfinity = std::numeric_limits<Number>::infinity();
  const Numbers edges = {0, -0.0L, 1, -1, kInfinity, -kInfinity, std::numeric_limits<Number>::quiet_NaN()};
  Random random(5);
  const auto awkward = [&](DataType dtype, int64_t size) {
    Numbers values = random.real_numbers(size, -3, 3);
    for (Number& value : values) value = random.between(0, 2) == 0 ? random.pick(edges) : value;
    return dense_array(dtype, {size}, values);
  };
  for (int64_t seed = 0; seed < 500; ++seed) {
    const DataType dtype = seed % 3 == 0 ? kFloat64 : kFloat32;
    const int64_t size = random.pick(std::array{3, 27, 157, 157, 2205});
    const Arrays in = {awkward(dtype, size), awkward(dtype, size)};
    const Arrays expected = random_arithmetic(in[0], in[1], seed);
    Arrays results = random_arithmetic_in_one_pass_op->call(in, {seed});
    random_arithmetic_in_one_pass_op->call(in, {seed}, in);
    results.append(in);
    for (std::size_t k = 0; k < results.size(); ++k) {
      ASSERT_TRUE(holds(results[k], numbers_of(expected[k % 2]))) << seed;
      ASSERT_TRUE(holds(1 / results[k], numbers_of(1 / expected[k % 2]))) << "the sign of zero, " << seed;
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
  for (const NDArray& second : {y, x}) {
    const Arrays expected = mixed_chain(x, second, z);
    const Arrays results = mixed_chain_in_one_pass_op->call({x, second, z});
    for (std::size_t k = 0; k < 3; ++k) EXPECT_EQ(reduce_sum(results[k] != expected[k]).item<int64_t>(), 0);
  }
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
