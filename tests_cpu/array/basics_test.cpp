// Errors, SmallVector and the helpers for lists of extents.

#include <limits>
#include <memory>
#include <random>
#include <thread>

#include "support/support.h"

namespace ndops::test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::IsEmpty;

constexpr int64_t kMost = std::numeric_limits<int64_t>::max();

TEST(Error, JoinsWordsNumbersAndLibraryTypes) {
  EXPECT_EQ(text("a ", 3, " ", 0.1, " ", kInt8, " ", IntSpan{2, 3}, std::string("!")), "a 3 0.1 int8 [2,3]!");
}

TEST(Error, RequireThrowsOnlyWhenTheConditionFails) {
  EXPECT_NO_THROW(require(true, "unused"));
  EXPECT_TRUE(throws_error([] { require(false, "got ", 7); }, ErrorCode::kInvalidArgument, {"got 7"}));
}

TEST(Error, NamesTheOutermostAndInnermostOps) {
  Error error(ErrorCode::kInvalidArgument, "bad axis");
  EXPECT_STREQ(error.what(), "bad axis");
  error.leave_op("reduce");
  EXPECT_STREQ(error.what(), "reduce: bad axis");
  error.leave_op("mean");
  error.leave_op("softmax");
  EXPECT_STREQ(error.what(), "softmax: bad axis (in reduce)");
  EXPECT_EQ(error.op(), "softmax");
  EXPECT_EQ(error.cause(), "bad axis");
}

TEST(SmallVector, KeepsItsFirstElementsInsideItself) {
  SmallVector<int, 3> items = {1, 2, 3};
  const auto is_inside = [&] {
    const void* const data = items.data();
    return std::less_equal<const void*>()(&items, data) && std::less<const void*>()(data, &items + 1);
  };
  EXPECT_TRUE(is_inside());
  items.push_back(4);
  EXPECT_FALSE(is_inside());
  EXPECT_THAT(items, ElementsAre(1, 2, 3, 4));
}

TEST(SmallVector, FollowsStdVectorThroughRandomEdits) {
  using Strings = SmallVector<std::string, 3>;
  std::mt19937 random(1);
  Strings items;
  std::vector<std::string> expected;
  for (int step = 0; step < 3000; ++step) {
    const std::string value = text("too long to be stored inside the string ", step);
    const std::size_t position = random() % (expected.size() + 1);
    switch (random() % 7) {
      case 0:
        items.push_back(value);
        expected.push_back(value);
        break;
      case 1:
        items.insert_at(position, value);
        expected.insert(expected.begin() + position, value);
        break;
      case 2:
        if (position == expected.size()) break;
        items.erase_at(position);
        expected.erase(expected.begin() + position);
        break;
      case 3:
        items.resize(step % 9, value);
        expected.resize(step % 9, value);
        break;
      case 4:
        items.append(std::vector{value, value});
        expected.insert(expected.end(), 2, value);
        break;
      case 5:
        items = Strings(items);
        break;
      default: {
        const Strings moved = std::move(items);
        items = moved;
      }
    }
    ASSERT_THAT(items, ElementsAreArray(expected)) << "at step " << step;
  }
}

TEST(SmallVector, DestroysEachElementOnce) {
  const auto counted = std::make_shared<int>();
  for (const long count : {2, 9}) {
    auto items = SmallVector<std::shared_ptr<int>, 2>::filled(count, counted);
    auto copy = items;
    EXPECT_EQ(counted.use_count(), 1 + (2 * count));
    items = std::move(copy);
    items.pop_back();
    EXPECT_EQ(counted.use_count(), count);
  }
  EXPECT_EQ(counted.use_count(), 1);
}

TEST(SmallVector, CanGrowByItsOwnElements) {
  SmallVector<int64_t, 1> pushed = {7};
  for (int k = 0; k < 20; ++k) pushed.push_back(pushed.front());
  EXPECT_EQ(std::count(pushed.begin(), pushed.end(), 7), 21);

  SmallVector<int64_t, 1> resized = {7, 7};
  resized.resize(40, resized.front());
  EXPECT_EQ(std::count(resized.begin(), resized.end(), 7), 40);

  SmallVector<int64_t, 1> doubled = {1, 2};
  doubled.append(doubled);
  EXPECT_THAT(doubled, ElementsAre(1, 2, 1, 2));
}

TEST(SmallVector, OutlivesTheThreadThatFilledIt) {
  Dims items;
  std::thread([&] { items = axis_range(0, 100); }).join();
  items.resize(1000, -1);
  EXPECT_EQ(items[99], 99);
  EXPECT_EQ(items.back(), -1);
}

TEST(SmallVector, ComparesByElements) {
  EXPECT_EQ((Dims{1, 2}), (Dims{1, 2}));
  EXPECT_NE((Dims{1, 2}), (Dims{1, 3}));
  EXPECT_NE((Dims{1, 2}), (Dims{1, 2, 0}));
}

TEST(Dims, SpansTakeListsVectorsAndDims) {
  EXPECT_EQ(to_string(IntSpan{}), "[]");
  EXPECT_EQ(to_string(IntSpan{0}), "[0]");
  EXPECT_EQ(to_string(IntSpan(std::vector<int64_t>{2, -3})), "[2,-3]");
  EXPECT_THAT(join({{1, 2}, {}, Dims{3}, axis_range(4, 6)}), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(axis_range(3, 1), IsEmpty());
}

TEST(Dims, GoIntoMessagesBesideCharactersAndSmallIntegers) {
  EXPECT_EQ(text('"', Dims{2, 3}, '"', std::int8_t{34}, ' ', std::uint8_t{34}), "\"[2,3]\"34 34");
}

TEST(Dims, CompareWithSpansInEitherOrder) {
  const Dims dims = {2, 3};
  EXPECT_TRUE((IntSpan{2, 3} == dims));
  EXPECT_TRUE((dims != IntSpan{2}));
}

TEST(Dims, CheckedArithmeticThrowsInsteadOfOverflowing) {
  EXPECT_EQ(checked_add(kMost - 1, 1), kMost);
  EXPECT_EQ(checked_multiply(-3, 4), -12);
  EXPECT_TRUE(throws_error([] { checked_add(kMost, 1); }, {"overflows"}));
  EXPECT_TRUE(throws_error([] { checked_multiply(int64_t{1} << 32, int64_t{1} << 31); }, {"overflows"}));
}

TEST(Dims, ElementCountIsTheProduct) {
  EXPECT_EQ(element_count({}), 1);
  EXPECT_EQ(element_count({2, 3, 4}), 24);
  EXPECT_EQ(element_count({2, 0, 4}), 0);
  EXPECT_EQ(element_count({1 << 20, 1 << 20}), int64_t{1} << 40);
  EXPECT_EQ(element_count(Dims::filled(kMaxRank, 1)), 1);
}

TEST(Dims, ElementCountRefusesImpossibleShapes) {
  EXPECT_TRUE(throws_error([] { element_count({2, -1}); }, {"[2,-1]", "negative"}));
  EXPECT_TRUE(throws_error([] { element_count(Dims::filled(kMaxRank + 1, 1)); }, {"rank 33"}));
  EXPECT_TRUE(throws_error([] { element_count({int64_t{1} << 32, int64_t{1} << 32}); }, {"too many"}));
  EXPECT_TRUE(throws_error([] { element_count({0, kMost, kMost}); }, {"too many"}));
}

TEST(Dims, NegativeAxesCountFromTheEnd) {
  EXPECT_EQ(normalize_axis(-1, 3), 2);
  EXPECT_EQ(normalize_axis(-3, 3), 0);
  EXPECT_THAT(normalize_axes({-1, 0}, 3), ElementsAre(0, 2));
}

TEST(Dims, AxesOutOfRangeOrRepeatedAreRefused) {
  for (const int64_t axis : {int64_t{3}, int64_t{-4}, int64_t{1} << 32, kMost}) {
    EXPECT_TRUE(throws_error([&] { normalize_axis(axis, 3); }, {text("axis ", axis), "rank 3"}));
  }
  EXPECT_TRUE(throws_error([] { normalize_axis(0, 0); }, {"rank 0"}));
  EXPECT_TRUE(throws_error([] { normalize_axes({2, -1}, 3); }, {"twice"}));
}

TEST(Dims, BroadcastingFollowsNumPy) {
  EXPECT_THAT(broadcast_shapes({8, 1, 6, 1}, {7, 1, 5}), ElementsAre(8, 7, 6, 5));
  EXPECT_THAT(broadcast_shapes({}, {2, 3}), ElementsAre(2, 3));
  EXPECT_THAT(broadcast_shapes({1, 0}, {0, 1}), ElementsAre(0, 0));
  EXPECT_TRUE(throws_error([] { broadcast_shapes({2, 3}, {2}); }, {"[2,3]", "[2]"}));
  EXPECT_TRUE(throws_error([] { broadcast_shapes({0}, {2}); }, {"don't broadcast"}));
}

}  // namespace
}  // namespace ndops::test
