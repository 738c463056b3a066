// Scans, sorts, sums by id and checks, at sizes that reach each path of their kernels.

#include "device_test.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/sorting.h"
#include "support/support.h"

namespace ndops::test {
namespace {

using Ordering = DeviceTest;

NDArray run(std::string_view op, ArraySpan inputs, const Args& args) { return find_op(op).call(inputs, args)[0]; }

TEST_F(Ordering, ScansPassThroughEveryLevel) {
  for (const Dims& shape : {Dims{1, 70'001, 1}, Dims{3, 257, 5}, Dims{1, 17, 65'536}}) {
    const NDArray x = whole(kFloat32, shape);
    const NDArray factors = whole(kFloat32, shape, -1, 1);
    const NDArray near_one = random.reals(kFloat64, shape, 0.99, 1.01);
    for (const bool flag : {false, true}) {
      const std::string what = text(IntSpan(shape), flag ? ", exclusive and reversed" : "");
      expect_as_on_cpu("sums of " + what, [&] { return cumsum(x, 1, flag, flag); });
      expect_as_on_cpu("integer sums of " + what, [&] { return cumsum(x.as_type(kInt8), 1, flag, flag); });
      expect_as_on_cpu("products of " + what, [&] { return cumprod(near_one, 1, flag, flag); }, {1e-11});
      expect_as_on_cpu("recurrence of " + what, [&] { return run("scan", {x, factors}, {2, 1, flag, flag}); });
    }
  }
}

TEST_F(Ordering, AProductStaysZeroThroughFactorsWhoseOwnProductOverflows) {
  const NDArray x = NDArray::full({5000}, 1e30, kFloat64);
  x.set({0}, 0);
  expect_as_on_cpu("products", [&] { return cumprod(x, 0); });
}

TEST_F(Ordering, SortsAndSelectionsKeepTiesInOrder) {
  for (const DataType dtype : {kFloat32, kFloat64}) {
    const NDArray x = whole(dtype, {2, 4700}, -500, 500);
    x.set({1, 4000}, kNan);
    expect_as_on_cpu("a sort", [&] { return argsort(x, -1, true); });
    for (const int64_t k : {1, 64, 65}) expect_as_on_cpu(text("top ", k), [&] { return top_k(x, k).second; });
    expect_as_on_cpu("later places", [&] { return run("ranked_positions", {x}, {3, 2}); });
  }
}

TEST_F(Ordering, SegmentsOfAnySizeAreSummed) {
  const NDArray x = whole(kFloat32, {4000, 2});
  for (const int64_t count : {2, 30, 3000}) {
    const NDArray ids = whole(kInt32, {4000}, 0, count - 1);
    expect_as_on_cpu(text(count, " segments"), [&] { return run("unsorted_segment_sum", {x, ids}, {count + 1}); });
  }
}

TEST_F(Ordering, TheFirstFailedCheckIsReportedOnceByTheNextWait) {
  const NDArray x = NDArray::vector<double>({1, kInfinity}).to(kGpu);
  run("check_numerics", {x}, {"first"});
  run("check_numerics", {x}, {"second"});
  EXPECT_TRUE(throws_error([] { synchronize(kGpu); }, ErrorCode::kInvalidArgument, {"first", "inf"}));
  EXPECT_NO_THROW(synchronize(kGpu));
}

}  // namespace
}  // namespace ndops::test
