// Calls that could only end in a wrong result, a full machine or no end at all.

#include "ndops/ops/declare.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/strings.h"
#include "ndops/testing/dice.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr int64_t kHuge = int64_t{1} << 40;

NDArray huge_view(IntSpan shape) { return NDArray::scalar(1.0F).broadcast_to(shape); }

NDOPS_OP(test_one_and_two)
    .input("a")
    .input("b")
    .outputs({"ones", "twos"})
    .composite([](const NDArray& a, const NDArray& b) { return Arrays{(a * 0) + 1, (b * 0) + 2}; });

void write_one_and_two(const NDArray& first, const NDArray& second) {
  const auto like = [](const NDArray& output) { return NDArray::zeros(output.shape(), output.dtype()); };
  test_one_and_two_op->execute(OpArgsHolder({like(first), like(second)}), {first, second});
}

TEST(TwoOutputs, AreRefusedJustWhenTheyShareAnElement) {
  checks::Dice dice(1);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    const NDArray whole = NDArray::zeros({6, 8}, kInt32);
    const auto any_view = [&] {
      const NDArray base = whole.reshape({dice.pick({2, 3, 4, 6}), -1});
      const auto any_slice = [&](int axis) {
        return Slice{dice.below(base.extent(axis)), {}, dice.pick({1, 2, 3, -1, -2})};
      };
      const Slice rows = any_slice(0);
      return base(rows, any_slice(1));
    };
    const NDArray first = any_view();
    const NDArray second = any_view().transpose();
    first.assign(7);
    if (std::ranges::count(second.to_vector<int>(), 7) > 0) {
      ++refused;
      EXPECT_TRUE(throws_error([&] { write_one_and_two(first, second); }, {"outputs 0 and 1", "same memory"}));
    } else {
      write_one_and_two(first, second);
      EXPECT_EQ(reduce_sum(whole).item<int64_t>(), first.size() + (2 * second.size()));
    }
  }
  EXPECT_GT(refused, 100);
  EXPECT_LT(refused, 400);
}

TEST(TwoOutputs, ThatBorrowTheSameMemoryAreRefused) {
  std::array<double, 4> memory{};
  const NDArray wide = NDArray::wrap(memory.data(), ShapeInfo(kFloat64, {2}));
  const auto narrow_from = [&](int start) {
    return NDArray::wrap(reinterpret_cast<float*>(memory.data()) + start, ShapeInfo(kFloat32, {2}));
  };
  EXPECT_TRUE(throws_error([&] { write_one_and_two(wide, narrow_from(3)); }, {"same memory"}));
  write_one_and_two(wide, narrow_from(4));
  EXPECT_THAT(wide, is_array(kFloat64, {2}, {1, 1}));
}

TEST(HugeCall, IsRefusedBeforeItsFirstStepIfALaterOneCannotFit) {
  static int runs = 0;
  NDOPS_OP(test_counted)
      .input("x")
      .elementwise(ResultType::kPromoted)
      .kernel(DeviceKind::kCpu, {.run = [](const KernelCall&) { ++runs; }});
  NDOPS_OP(test_grows).input("x").composite([](const NDArray& x) {
    return exp(test_counted_op({x}).broadcast_to({kHuge, 4}));
  });
  const OpArgsHolder call({NDArray::ones({4})});
  EXPECT_TRUE(throws_error([&] { test_grows_op->evaluate(call); }, ErrorCode::kOutOfMemory, {"test_grows", "needs"}));
  EXPECT_EQ(runs, 0);
  EXPECT_EQ(test_grows_op->calculateOutputShape(call)[0], (ArraySpec{kFloat32, {kHuge, 4}}));
}

TEST(HugeCall, IsRefusedIfItWouldReadABroadcastViewForYears) {
  EXPECT_TRUE(throws_error([] { reduce_max(huge_view({kHuge, 1000})); }, {"reduce_max", "fewer than 2^40"}));
  EXPECT_EQ(reduce_sum(huge_view({kHuge, 1000})[5]).item<int>(), 1000);
}

TEST(HugeCall, IsRefusedIfItsWindowHasTooManyTapsToUnroll) {
  const OpArgsHolder call({huge_view({1, 1 << 20, 1 << 20, 1}), huge_view({1 << 19, 1 << 19, 1})}, {}, {0, 1, 1, 1, 1});
  EXPECT_TRUE(throws_error([&] { find_op("dilation2d").calculateOutputShape(call); }, {"at most 100000 taps"}));
}

TEST(HugeCall, IsRefusedIfItsEmptyStringsCannotFit) {
  EXPECT_TRUE(
      throws_error([] { array_to_strings(NDArray::empty({kHuge, 0}, kUInt8)); }, ErrorCode::kOutOfMemory, {"needs"}));
}

TEST(HugeCall, IsRefusedIfItsBodyNeverEnds) {
  NDOPS_OP(test_same).input("x").composite([](const NDArray& x) { return x; });
  NDOPS_OP(test_endless).input("x").composite([](const NDArray& x) -> NDArray {
    while (true) test_same_op({&x, 1});
  });
  EXPECT_TRUE(
      throws_error([] { test_endless_op({NDArray::ones({1})}); }, {"test_endless", "more than 10000000 calls"}));
  EXPECT_THAT(test_same_op({NDArray::ones({1})}), is_array(kFloat32, {1}, {1}));
}

}  // namespace
}  // namespace ndops::test
