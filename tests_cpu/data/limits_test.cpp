#include "ndops/ndops.hpp"
#include "support/small_stack.h"
#include "support/support.h"

namespace ndops::test {
namespace {

TEST(Limits, ReadersNestOnlySoDeep) {
  using Wrapper = ReaderPtr (*)(const ReaderPtr&);
  const Wrapper wrappers[] = {[](const ReaderPtr& inner) { return merge_samples({inner}); },
                              [](const ReaderPtr& inner) { return merge_features({inner}); },
                              [](const ReaderPtr& inner) { return subset(inner, {0}); }};
  for (const Wrapper wrap : wrappers) {
    on_stack_of(kUsualStack, [&] {
      ReaderPtr reader = memory_reader(NDArray::full({1, 1}, 7));
      for (int depth = 0; depth < 256; ++depth) reader = wrap(reader);
      reader->load();
      float datum = 0;
      reader->fetch_datum(0, kFloat32, &datum);
      EXPECT_EQ(datum, 7);
      EXPECT_TRUE(throws_error([&] { wrap(reader); }, {"more than 256 deep"}));
    });
  }
}

TEST(Limits, ALineOfTooManyFieldsIsRefused) {
  const TempDir folder;
  write_file(folder / "wide.csv", std::string(std::size_t{1} << 20U, ',') + "1\n");
  EXPECT_TRUE(throws_error([&] { CsvTable::read(folder / "wide.csv", {.separator = ','}); }, ErrorCode::kFile,
                           {"line 1 has more than 1048576 fields"}));
}

TEST(Limits, AnArchiveThatUnpacksPastTheMemoryLimitIsRefused) {
  constexpr std::size_t kLimit = std::size_t{4} << 20U;
  const TempDir folder;
  save_npz(folder / "zeros.npz", {{"x", NDArray::zeros({2 * kLimit}, kUInt8)}}, true);
  host_allocator().set_limit(host_allocator().stats().live_bytes + kLimit);
  EXPECT_TRUE(throws_error([&] { load_npz(folder / "zeros.npz"); }, ErrorCode::kOutOfMemory, {"zeros.npz"}));
  host_allocator().set_limit(0);
  EXPECT_EQ(load_npz(folder / "zeros.npz").at("x").size(), 2 * kLimit);
}

}  // namespace
}  // namespace ndops::test
