#include <array>
#include <thread>

#include "c_support.h"
#include "support/support.h"

namespace ndops::test {
namespace {

const ndops_device kHost{};

std::uint64_t live_bytes() {
  ndops_memory_counters counters{};
  EXPECT_OK(ndops_memory_stats(kHost, &counters));
  return counters.live_bytes;
}

TEST(CArrays, EveryTypeHasItsNameAndSizeAndKeepsItsValues) {
  for (const DataType type : kAllDataTypes) {
    const auto code = static_cast<ndops_dtype>(type);
    const char* name = nullptr;
    ndops_dtype parsed = 0;
    size_t bytes = 0;
    ASSERT_OK(ndops_dtype_name(code, &name));
    ASSERT_OK(ndops_dtype_parse(name, &parsed));
    ASSERT_OK(ndops_dtype_size(code, &bytes));
    EXPECT_EQ(parsed, code);
    EXPECT_EQ(bytes, size_of(type));
    EXPECT_EQ(values_of(make({3}, {1, 0, 7}, code)), (Values{1, 0, type == kBool ? 1. : 7.})) << name;
  }
}

TEST(CArrays, DescribeGivesTheLayoutAndLibnd4jsShapeInfo) {
  const Array x = make({2, 3}, {1, 2, 3, 4, 5, 6});
  Array turned;
  ASSERT_OK(ndops_array_permute(x, nullptr, 0, &turned));
  const ndops_array_info info = info_of(turned);
  EXPECT_EQ(Longs(info.strides, info.strides + 2), (Longs{1, 3}));
  EXPECT_EQ(info.flags, NDOPS_ARRAY_WRITABLE);
  EXPECT_EQ(info_of(x).flags, NDOPS_ARRAY_WRITABLE | NDOPS_ARRAY_CONTIGUOUS);
  const int64_t* words = nullptr;
  size_t count = 0;
  ASSERT_OK(ndops_array_shape_info(x, &words, &count));
  EXPECT_EQ(Longs(words, words + count), (Longs{2, 2, 3, 3, 1, 8192, 1, 'c'}));
}

TEST(CArrays, BorrowedMemoryIsSharedAndItsDeleterRunsOnceAfterTheLastView) {
  std::array<float, 3> memory = {1, 2, 3};
  const int64_t extent = 3;
  const int64_t backwards = -1;
  int deletions = 0;
  const ndops_deleter count = [](void* counter) { ++*static_cast<int*>(counter); };
  Array x;
  EXPECT_TRUE(fails(ndops_array_borrow(NDOPS_FLOAT32, &extent, nullptr, 1, nullptr, 0, count, &deletions, &x), "null"));
  ASSERT_OK(ndops_array_borrow(NDOPS_FLOAT32, &extent, &backwards, 1, &memory[2], 0, count, &deletions, &x));
  Array view;
  ASSERT_OK(ndops_array_share(x, &view));
  x.reset();
  memory[0] = 9;
  EXPECT_EQ(values_of(view), (Values{3, 2, 9}));
  EXPECT_NE(info_of(view).flags & NDOPS_ARRAY_VOLATILE, 0);
  ASSERT_OK(ndops_array_freeze(view));
  EXPECT_EQ(info_of(view).flags & NDOPS_ARRAY_VOLATILE, 0);
  EXPECT_EQ(deletions, 0);
  std::thread([&] { view.reset(); }).join();
  EXPECT_EQ(deletions, 1);
}

TEST(CArrays, ReadOnlyMemoryRefusesEveryWrite) {
  float memory = 1;
  Array x;
  ASSERT_OK(
      ndops_array_borrow(NDOPS_FLOAT32, nullptr, nullptr, 0, &memory, NDOPS_BORROW_READ_ONLY, nullptr, nullptr, &x));
  const ndops_value two = real(2);
  void* pointer = nullptr;
  EXPECT_TRUE(fails(ndops_array_set(x, nullptr, 0, &two), "read-only"));
  EXPECT_TRUE(fails(ndops_array_assign(x, &two), "read-only"));
  EXPECT_TRUE(fails(ndops_apply_in_place(NDOPS_POWER, x, &two), "read-only"));
  EXPECT_TRUE(fails(ndops_array_write(x, NDOPS_FLOAT64, &two.real, 8), "read-only"));
  EXPECT_TRUE(fails(ndops_array_mutable_data(x, &pointer), "read-only"));
  EXPECT_EQ(memory, 1);
}

TEST(CArrays, IndexingFollowsPythonAndGivesAView) {
  const Array x = make({2, 2, 3}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  const std::array<ndops_index, 4> indices = {{{NDOPS_INDEX_POSITION, -1, 0, 0},
                                               {NDOPS_INDEX_NEW_AXIS, 0, 0, 0},
                                               {NDOPS_INDEX_ELLIPSIS, 0, 0, 0},
                                               {NDOPS_INDEX_SLICE, NDOPS_OMITTED, NDOPS_OMITTED, -2}}};
  Array view;
  ASSERT_OK(ndops_array_index(x, indices.data(), indices.size(), &view));
  EXPECT_EQ(shape_of(view), (Longs{1, 2, 2}));
  EXPECT_EQ(values_of(view), (Values{8, 6, 11, 9}));
  const ndops_value zero = integer(0);
  ASSERT_OK(ndops_array_assign(view, &zero));
  EXPECT_EQ(values_of(x), (Values{0, 1, 2, 3, 4, 5, 0, 7, 0, 0, 10, 0}));
  const ndops_index beyond{NDOPS_INDEX_POSITION, 2, 0, 0};
  EXPECT_TRUE(fails(ndops_array_index(x, &beyond, 1, &view), "out of range"));
}

TEST(CArrays, ReshapeBroadcastAndCopyKeepTheValues) {
  const Array x = make({2}, {1.5, 2.5});
  const Longs column = {-1, 1};
  const Longs square = {2, 2};
  Array reshaped;
  Array spread;
  Array copy;
  ASSERT_OK(ndops_array_reshape(x, column.data(), 2, &reshaped));
  ASSERT_OK(ndops_array_broadcast_to(reshaped, square.data(), 2, &spread));
  EXPECT_EQ(info_of(spread).flags & NDOPS_ARRAY_WRITABLE, 0);
  ASSERT_OK(ndops_array_copy(spread, NDOPS_INT8, &copy));
  EXPECT_EQ(values_of(copy), (Values{1, 1, 2, 2}));
  EXPECT_NE(info_of(copy).flags & NDOPS_ARRAY_CONTIGUOUS, 0);
}

TEST(CArrays, ElementsKeepAllSixtyFourBits) {
  const Array x = make({2}, {0, 0}, NDOPS_UINT64);
  const ndops_value largest{NDOPS_KIND_UINT, -1, 0, nullptr};
  const int64_t last = -1;
  ndops_value element{};
  ASSERT_OK(ndops_array_set(x, &last, 1, &largest));
  ASSERT_OK(ndops_array_get(x, &last, 1, &element));
  EXPECT_EQ(element.kind, NDOPS_KIND_UINT);
  EXPECT_EQ(element.integer, -1);
  EXPECT_TRUE(fails(ndops_array_get(x, nullptr, 0, &element), "one element"));
}

TEST(CArrays, EachOperatorComputesItsOwnResult) {
  const Array x = make({3}, {-7, 2, 7}, NDOPS_INT32);
  const std::vector<Values> expected = {{-5, 4, 9}, {-9, 0, 5},  {-14, 4, 14}, {-3, 1, 3}, {-3.5, 1, 3.5}, {-4, 1, 3},
                                        {1, 0, 1},  {49, 4, 49}, {2, 2, 7},    {-7, 2, 2}, {0, 1, 0},      {1, 0, 1},
                                        {1, 0, 0},  {1, 1, 0},   {0, 0, 1},    {0, 1, 1}};
  const Array two = make({}, {2}, NDOPS_INT32);
  for (ndops_operator operation = 0; operation < std::ssize(expected); ++operation) {
    EXPECT_EQ(values_of(applied(operation, operand(x), integer(2))), expected[operation]) << operation;
    EXPECT_EQ(values_of(applied(operation, operand(x), operand(two))), expected[operation]) << operation;
  }
  EXPECT_EQ(info_of(applied(NDOPS_ADD, integer(2), operand(x))).dtype, NDOPS_INT32);
  EXPECT_EQ(values_of(applied(NDOPS_TRUE_DIVIDE, integer(1), operand(two))), Values{0.5});
}

TEST(CArrays, InPlaceOperatorsKeepTheTypeAndShape) {
  const Array x = make({2}, {5, 7}, NDOPS_INT32);
  const ndops_value two = integer(2);
  ASSERT_OK(ndops_apply_in_place(NDOPS_MULTIPLY, x, &two));
  ASSERT_OK(ndops_apply_in_place(NDOPS_POWER, x, &two));
  EXPECT_TRUE(fails(ndops_apply_in_place(NDOPS_TRUE_DIVIDE, x, &two), "in place"));
  EXPECT_TRUE(fails(ndops_apply_in_place(NDOPS_LESS, x, &two), "in place"));
  EXPECT_EQ(values_of(x), (Values{100, 196}));
}

TEST(CArrays, NpyAndNpzFilesComeBack) {
  const TempDir folder;
  const Array x = make({2}, {1, 2});
  Array loaded;
  ASSERT_OK(ndops_npy_save((folder / "x.npy").c_str(), x));
  ASSERT_OK(ndops_npy_load((folder / "x.npy").c_str(), &loaded));
  List arrays;
  ASSERT_OK(ndops_list_create(&arrays));
  ASSERT_OK(ndops_list_append(arrays, "größe", loaded));
  ASSERT_OK(ndops_npz_save((folder / "x.npz").c_str(), arrays, 1));
  ASSERT_OK(ndops_npz_load((folder / "x.npz").c_str(), &arrays));
  ASSERT_OK(ndops_list_find(arrays, "größe", &loaded));
  EXPECT_EQ(values_of(loaded), (Values{1, 2}));
  EXPECT_TRUE(fails(ndops_list_find(arrays, "other", &loaded), "'other'", NDOPS_NOT_FOUND));
  ASSERT_OK(ndops_list_append(arrays, nullptr, x));
  EXPECT_TRUE(fails(ndops_npz_save((folder / "x.npz").c_str(), arrays, 0), "has no name"));
  EXPECT_TRUE(fails(ndops_npy_load((folder / "none.npy").c_str(), &loaded), "none.npy", NDOPS_FILE_ERROR));
}

TEST(CSettings, CountersFollowArraysAndTheCapRefusesMore) {
  const std::uint64_t before = live_bytes();
  const int64_t extent = 1024;
  Array x;
  ASSERT_OK(ndops_array_create(NDOPS_FLOAT32, &extent, 1, nullptr, &x));
  EXPECT_EQ(live_bytes(), before + 4096);
  ASSERT_OK(ndops_memory_set_limit(kHost, before + 6000));
  Array y;
  EXPECT_TRUE(fails(ndops_array_create(NDOPS_FLOAT32, &extent, 1, nullptr, &y), "limit", NDOPS_OUT_OF_MEMORY));
  x.reset();
  EXPECT_OK(ndops_array_create(NDOPS_FLOAT32, &extent, 1, nullptr, &y));
  ASSERT_OK(ndops_memory_set_limit(kHost, 0));
  y.reset();
  ASSERT_OK(ndops_memory_release_cached(kHost));
  ASSERT_OK(ndops_memory_reset_peak(kHost));
  ndops_memory_counters counters{};
  ASSERT_OK(ndops_memory_stats(kHost, &counters));
  EXPECT_EQ(counters.cached_bytes, 0);
  EXPECT_EQ(counters.peak_bytes, before);
}

TEST(CSettings, ThreadCountSeedAndDeviceAreKept) {
  ASSERT_OK(ndops_set_thread_count(3));
  EXPECT_TRUE(fails(ndops_set_thread_count(-1), "thread count"));
  EXPECT_EQ(ndops_thread_count(), 3);
  ASSERT_OK(ndops_set_thread_count(0));
  int64_t seed = 0;
  ASSERT_OK(ndops_set_seed(42));
  ASSERT_OK(ndops_get_seed(&seed));
  EXPECT_EQ(seed, 42);
  ndops_device device{};
  const char* name = nullptr;
  ASSERT_OK(ndops_device_parse("custom:2", &device));
  ASSERT_OK(ndops_device_name(device, &name));
  EXPECT_STREQ(name, "custom:2");
  EXPECT_TRUE(fails(ndops_set_current_device(device), "not available", NDOPS_DEVICE_ERROR));
  EXPECT_EQ(ndops_current_device().kind, NDOPS_DEVICE_CPU);
  EXPECT_TRUE(fails(ndops_device_check({7, 0}), "no device of kind 7"));
  EXPECT_EQ(ndops_abi_version(), NDOPS_ABI_VERSION);
}

}  // namespace
}  // namespace ndops::test
