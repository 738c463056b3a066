// Ops that keep more on the host than their arrays take, in memory that doesn't come from the allocator.

#include "ndops/ops/lists.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/sample.h"
#include "ndops/ops/strings.h"
#include "support/memory_limit.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr int64_t kCount = 300'000;

NDArray repeated(Scalar value, DataType dtype) { return NDArray::scalar(value, dtype).broadcast_to({kCount}); }

/// Each call's arrays would fit.
testing::AssertionResult passes_the_cap(const std::function<void()>& call) {
  const MemoryLimit limit(std::size_t{3} << 20U);
  return throws_error(call, ErrorCode::kOutOfMemory, {"at once"});
}

TEST(MemoryCap, CountsThePiecesOfStrings) {
  const NDArray delimiter = strings_to_array({" "});
  for (const char* const op : {"split_string", "compat_string_split"}) {
    EXPECT_TRUE(passes_the_cap([&] { call_op(op, {repeated(32, kUInt8), delimiter}); })) << op;
  }
}

TEST(MemoryCap, CountsTheHandlesOfPickedElements) {
  const NDArray list = make_list({NDArray::scalar(true)});
  EXPECT_TRUE(passes_the_cap([&] { call_op("pick_list", {list}, {{"indices", Dims::filled(kCount, 0)}}); }));
}

TEST(MemoryCap, CountsTheEntriesOfASparseMatrix) {
  const NDArray starts = NDArray::vector<int64_t>({0, kCount});
  EXPECT_TRUE(
      passes_the_cap([&] { call_op("barnes_symmetrized", {starts, repeated(0, kInt32), repeated(1, kFloat32)}); }));
}

TEST(MemoryCap, RowsThatAnEmptyContextClaimsTakeNoMemory) {
  OpArgsHolder call = parse_sample(
      "int32[]=0 int32[]=2 int32[0] int32[0] int8[0] [3,4] [3,4] [3,4] [1]=0.5 int32[2]=0,1 []=0.25 int64[]=5 "
      "int32[0] int32[0] [0] i=1,2 b=0");
  call.getInArrs()[2] = NDArray::empty({int64_t{1} << 39U, 0}, kInt32);
  EXPECT_TRUE(throws_error([&] { find_op("cbow").evaluate(call); }, {"don't all describe"}));
}

}  // namespace
}  // namespace ndops::test
