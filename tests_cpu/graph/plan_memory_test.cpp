#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

TEST(PlanMemory, ARecurrenceThatUnrollsPastTheMemoryLimitIsRefused) {
  const NDArray weights = NDArray::ones({1, 3, 1});
  const auto gru = [&](ArraySpan in) {
    return Arrays{call_op("onnx.GRU", {in[0], weights, weights}, {{"opset", 22}, {"output_count", 1}})[0]};
  };
  const Graph graph = Graph::trace({{"x", kFloat32, {-1, 1, 1}}}, {"y"}, gru);
  host_allocator().set_limit(host_allocator().stats().live_bytes + (std::size_t{2} << 20U));
  EXPECT_TRUE(throws_error([&] { graph.plan({placeholder(kFloat32, {5000, 1, 1})}); }, ErrorCode::kOutOfMemory));
  EXPECT_NO_THROW(graph.plan({placeholder(kFloat32, {5, 1, 1})}));
  host_allocator().set_limit(0);
}

}  // namespace
}  // namespace ndops::test
