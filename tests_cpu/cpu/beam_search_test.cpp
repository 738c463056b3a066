#include "ndops/ops/registry.h"
#include "support/memory_limit.h"
#include "support/support.h"

namespace ndops::test {
namespace {

TEST(BeamSearch, ABeamThatOutgrowsTheMemoryLimitIsRefused) {
  const NDArray logits = NDArray::zeros({1, 3, 2000});
  const NDArray lengths = array_of(kInt32, {1}, {3});
  const auto search = [&](int64_t width) { return call_op("ctc_beam", {logits, lengths}, {{"beam_width", width}}); };
  const MemoryLimit limit(std::size_t{4} << 20U);
  EXPECT_TRUE(throws_error([&] { search(65536); }, {"out of memory"}));
  EXPECT_EQ(search(25)[0].shape(), (IntSpan{1, 1, 3}));
}

}  // namespace
}  // namespace ndops::test
