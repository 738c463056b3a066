// Arrays of more than 2^31 elements. Their values repeat with a prime period, so an index that wraps reads another one.

#include <cstring>
#include <fstream>

#include "faults/long_tests.h"
#include "faults/models.h"

namespace ndops::test {
namespace {

constexpr int64_t kPeriod = 251;
constexpr int64_t kRows = ((int64_t{1} << 31U) / kPeriod) + 1000;
constexpr int64_t kSize = kRows * kPeriod;
constexpr std::size_t kMostBytes = std::size_t{10} << 30U;

std::size_t available_bytes() {
  std::ifstream figures("/proc/meminfo");
  std::string word;
  while (figures >> word && word != "MemAvailable:") continue;
  std::size_t kibibytes = 0;
  figures >> kibibytes;
  std::size_t containers = 0;
  const bool has_limit = static_cast<bool>(std::ifstream("/sys/fs/cgroup/memory.max") >> containers);
  return has_limit ? std::min(containers, kibibytes << 10U) : kibibytes << 10U;
}

/// Whether all of the array is `start`, over and over.
testing::AssertionResult repeats(const NDArray& array, const NDArray& start) {
  if (array.dtype() != start.dtype() || !array.is_contiguous())
    return testing::AssertionFailure() << "it is " << to_string(array.spec()) << ", or has gaps";
  const auto* const bytes = static_cast<const char*>(array.strided_data());
  const NDArray dense = start.contiguous();
  if (std::memcmp(bytes, dense.strided_data(), start.byte_size()) != 0)
    return testing::AssertionFailure() << "it starts with other values";
  if (std::memcmp(bytes, bytes + start.byte_size(), array.byte_size() - start.byte_size()) != 0)
    return testing::AssertionFailure() << "it doesn't repeat";
  return testing::AssertionSuccess();
}

class HugeArrays : public testing::Test {
 protected:
  void SetUp() override {
    if (!wants_long_tests()) GTEST_SKIP() << "`make test-huge` runs this";
    if (available_bytes() < kMostBytes) GTEST_SKIP() << "it needs 10 GiB of free memory";
    host_allocator().set_limit(kMostBytes +
                               (kMostBytes / 20));  // it counts a block of 8.1 GiB as 10, all touched or not
  }
  void TearDown() override { host_allocator().set_limit(0); }

  NDArray matrix() const { return row.broadcast_to({kRows, kPeriod}).dup(); }
  NDArray line() const { return matrix().reshape({kSize}); }

  const NDArray row = range(0, kPeriod).as_type(kUInt8);
  /// For the ops that would widen a whole array of bytes.
  const NDArray ints = row.as_type(kInt32);
};

TEST_F(HugeArrays, AreFilledCopiedAndIndexed) {
  const NDArray x = line();
  ASSERT_GT(x.size(), int64_t{1} << 31U);
  EXPECT_TRUE(repeats(x, row));
  EXPECT_EQ(x.at<int>({kSize - 2}), kPeriod - 2);
  EXPECT_THAT(x(Slice{-kPeriod, kSize}), equals_array(row));
  EXPECT_TRUE(repeats(x(Slice{.step = -1}).dup(), reverse(row, {0})));
  EXPECT_TRUE(repeats(x.as_type(kInt16), row.as_type(kInt16)));
  x.assign(7);
  EXPECT_TRUE(repeats(x, row[7]));
}

TEST_F(HugeArrays, GoThroughElementwiseOps) {
  const NDArray x = line();
  EXPECT_TRUE(repeats(x + x, row + row));
  EXPECT_TRUE(repeats(x.reshape({kRows, kPeriod}) * row, row * row));
  EXPECT_TRUE(repeats(greater(x, 100), greater(row, 100)));
}

TEST_F(HugeArrays, GoThroughAFusedGraph) {
  const auto function = [](ArraySpan in) { return Arrays{maximum((in[0] * 3) + 1, in[0])}; };
  EXPECT_TRUE(repeats(Graph::trace({{"x", kUInt8, {-1}}}, {"y"}, function).run({line()})[0], function({row})[0]));
}

TEST_F(HugeArrays, AreReduced) {
  const NDArray x = ints.broadcast_to({kRows, kPeriod}).dup();
  x.set({kRows - 1, 3}, 255);
  EXPECT_EQ(reduce_max(x).item<int>(), 255);
  EXPECT_EQ(argmax(x).item<int64_t>(), kSize - kPeriod + 3);
  EXPECT_EQ(argmax(x, {0}).at<int64_t>({3}), kRows - 1);
  EXPECT_EQ(reduce_max(x, {1}).at<int>({kRows - 1}), 255);
  const NDArray wide = row.as_type(kFloat64).broadcast_to({2 * kRows, kPeriod});  // past 2^32 too
  EXPECT_EQ(reduce_sum(wide).item<int64_t>(), kSize * (kPeriod - 1));
  EXPECT_EQ(reduce_mean(wide).item<double>(), 125);
}

TEST_F(HugeArrays, AreTransposed) {
  const NDArray columns = matrix().transpose().contiguous();
  for (int64_t k = 0; k < kPeriod; ++k) ASSERT_TRUE(repeats(columns[k], row[k])) << k;
}

TEST_F(HugeArrays, AreGatheredFrom) {
  const NDArray x = line();
  const NDArray places = NDArray::vector<int64_t>({kSize - 1, 5, kSize - kPeriod});
  EXPECT_THAT(gather(x, places), is_array(kUInt8, {3}, {250, 5, 0}));
  EXPECT_TRUE(repeats(gather(x.reshape({kRows, kPeriod}), range(kRows - 1, -1, -1)), row));
}

TEST_F(HugeArrays, AreScatteredTo) {
  const NDArray x =
      scatter_add(ints[0].broadcast_to({kSize}), NDArray::vector<int64_t>({kSize - 1}), ints(Slice{7, 8}));
  EXPECT_EQ(x.at<int>({kSize - 1}), 7);
  EXPECT_TRUE(repeats(x(Slice{0, -1}), ints[0]));
}

TEST_F(HugeArrays, AreJoined) {
  const NDArray x = line();
  const NDArray joined = concat({x, x, row});
  EXPECT_EQ(joined.size(), (2 * kSize) + kPeriod);
  EXPECT_TRUE(repeats(joined, row));
}

TEST_F(HugeArrays, AreMadeAndTakenByProducts) {
  const NDArray numbers = row.as_type(kFloat32);
  const NDArray product = matmul(NDArray::ones({kRows, 2}), stack({numbers, numbers}));
  EXPECT_TRUE(repeats(product, numbers * 2));
  product.set({kRows - 1, 0}, 1);
  const NDArray sums = matmul(product, NDArray::ones({kPeriod, 2}));
  EXPECT_TRUE(repeats(sums(Slice{0, -1}), NDArray::scalar(250.0F * 251)));
  EXPECT_EQ(sums.at<int>({kRows - 1, 1}), (250 * 251) + 1);
}

TEST_F(HugeArrays, AreSavedAndLoaded) {
  const TempDir folder;
  const std::filesystem::path path = folder / "file";
  if (std::filesystem::space(folder.path()).available < 3 * kSize) GTEST_SKIP() << "it needs 6 GiB of free disk";
  const NDArray x = line();
  const auto expect_whole = [&](const NDArray& loaded) {
    EXPECT_EQ(loaded.size(), kSize);
    EXPECT_TRUE(repeats(loaded, row));
  };
  save_npy(path, x);
  expect_whole(load_npy(path));
  save_npz(path, {{"x", x}});
  expect_whole(load_npz(path).at("x"));
  const auto function = [&](ArraySpan in) { return Arrays{gather(x, in[0])}; };
  Graph::trace({{"places", kInt64, {1}}}, {"y"}, function).save(path);
  const Graph graph = Graph::load(path);
  EXPECT_EQ(graph.run({NDArray::vector<int64_t>({kSize - 1})})[0].item<int>(), 250);
  expect_whole(graph.weights().begin()->second);
}

}  // namespace
}  // namespace ndops::test
