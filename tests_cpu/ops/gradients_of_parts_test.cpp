// Loops that read an array in many small parts.

#include <cmath>

#include "ndops/ndops.hpp"
#include "support/sanitizers.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr int64_t kRows = 200;
constexpr int64_t kColumns = 48;

std::vector<double> table_values() {
  std::vector<double> values(kRows * kColumns);
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = std::sin(static_cast<double>(k));
  return values;
}

NDArray table() { return array_of(kFloat64, {kRows, kColumns}, table_values()); }

/// Half the rows are read three times, in three ways.
int64_t row_in_round(int64_t round) { return round * 2 % kRows; }
constexpr int64_t kRounds = 3 * kRows / 2;

NDArray sum_of_cubes(const NDArray& x) {
  NDArray sum = reduce_sum(x);
  for (int64_t round = 0; round < kRounds; ++round) {
    const int64_t row = row_in_round(round);
    NDArray part;
    if (round % 3 == 0) part = x(row);
    if (round % 3 == 1) part = gather(x, NDArray::scalar(row - kRows));
    if (round % 3 == 2) part = x(row, Slice{.step = -1});
    sum = sum + reduce_sum(part * part * part);
  }
  return sum;
}

template <class Function>
std::vector<double> for_read_rows(const Function& value, double elsewhere) {
  std::vector<double> values = table_values();
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = k / kColumns % 2 == 0 ? value(values[k]) : elsewhere;
  return values;
}

TEST(GradientsOfParts, RepeatedAndReversedRowsAddUpToAnyOrder) {
  const auto slope = grad(sum_of_cubes);
  EXPECT_THAT(slope(table()), is_array_near(kFloat64, {kRows, kColumns},
                                            for_read_rows([](double x) { return 1 + (9 * x * x); }, 1), 1e-12));
  EXPECT_THAT(grad([&](const NDArray& x) { return reduce_sum(slope(x)); })(table()),
              is_array_near(kFloat64, {kRows, kColumns}, for_read_rows([](double x) { return 18 * x; }, 0), 1e-12));
}

TEST(GradientsOfParts, ReachWhatTheArrayWasComputedFrom) {
  const NDArray gradient =
      grad([](const NDArray& x) { return sum_of_cubes((2 * x).transpose().dup().transpose()); })(table());
  EXPECT_THAT(gradient, is_array_near(kFloat64, {kRows, kColumns},
                                      for_read_rows([](double x) { return 2 + (72 * x * x); }, 2), 1e-12));
}

TEST(GradientsOfParts, ALoopOverRowsMakesNoWholeArrayForEach) {
  // Without a cache, every whole array is a request to the system.
  struct NoCache {
    NoCache() { host_allocator().set_cache_limit(0); }
    ~NoCache() { host_allocator().set_cache_limit(kHasAddressSanitizer ? 0 : std::size_t{1} << 30U); }
  } const no_cache;
  constexpr int64_t kMany = 2000;
  const NDArray x = NDArray::ones({kMany, 64});
  GradientTape tape;
  const NDArray watched = tape.watch(x);
  Arrays rows;
  for (int64_t row = 0; row < kMany; ++row) rows.push_back(watched(row));
  const NDArray y = concat(rows);
  const std::uint64_t before = host_allocator().stats().system_allocations;
  const NDArray gradient = tape.gradients(y, {watched})[0];
  EXPECT_LT(host_allocator().stats().system_allocations - before, kMany / 10);
  EXPECT_THAT(gradient, is_array(kFloat32, {kMany, 64}, std::vector<double>(kMany * 64, 1)));
}

}  // namespace
}  // namespace ndops::test
