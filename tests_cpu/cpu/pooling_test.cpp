#include <cmath>
#include <limits>

#include "cpu/window_cases.h"
#include "ndops/ops/nn.h"
#include "support/support.h"

namespace ndops::test::windows {
namespace {

struct Pooled {
  Pooled(const Case& job, const Numbers& x, const Numbers& v, const Numbers& dy)
      : max(dy.size(), -std::numeric_limits<Number>::infinity()),
        sum(dy.size()),
        route(dy.size()),
        spread(x.size()),
        route_back(x.size()) {
    std::vector<int64_t> winners(dy.size(), -1);
    job.for_each_tap([&](int64_t position, int64_t /*tap*/, int64_t pixel) {
      for (int64_t channel = 0; channel < job.channels; ++channel) {
        const int64_t in_x = (pixel * job.channels) + channel;
        const int64_t in_y = (position * job.channels) + channel;
        sum[in_y] += x[in_x];
        spread[in_x] += dy[in_y];
        if (winners[in_y] >= 0 && (x[in_x] <= max[in_y] || std::isnan(max[in_y]))) continue;
        max[in_y] = x[in_x];
        winners[in_y] = in_x;
      }
    });
    for (std::size_t k = 0; k < winners.size(); ++k) {
      if (winners[k] < 0) continue;
      route[k] = v[winners[k]];
      route_back[winners[k]] += dy[k];
    }
  }

  Numbers max;
  Numbers sum;
  Numbers route;
  Numbers spread;
  Numbers route_back;
};

TEST(Pooling, EveryModeMatchesItsDefinitionWithTiesAndNaN) {
  const ScopedThreadCount threads(3);
  Random random(3);
  for (const Case& job : all_cases(random)) {
    SCOPED_TRACE(job.name());
    Numbers pixels = random.whole_numbers(element_count(job.x_shape()), -5, 5);
    for (std::size_t k = 17; k < pixels.size(); k += 101) pixels[k] = std::numeric_limits<Number>::quiet_NaN();
    const Numbers routed = random.whole_numbers(std::ssize(pixels), -100, 100);
    const Numbers gradients = random.whole_numbers(element_count(job.y_shape(job.channels)), -5, 5);
    const Pooled expected(job, pixels, routed, gradients);
    for (const DataType dtype : {kFloat32, kFloat64}) {
      const NDArray x = dense_array(dtype, job.x_shape(), pixels);
      const NDArray dy = dense_array(dtype, job.y_shape(job.channels), gradients);
      ASSERT_TRUE(holds(job.pool("max", {x}), expected.max));
      ASSERT_TRUE(holds(job.pool("sum", {x}), expected.sum));
      ASSERT_TRUE(holds(job.pool("spread", {dy}, job.input), expected.spread));
      ASSERT_TRUE(holds(job.pool("route_back", {x, dy}), expected.route_back));
      ASSERT_TRUE(holds(job.pool("route", {x, dense_array(dtype, x.shape(), routed)}), expected.route));
    }
  }
}

TEST(Pooling, AveragesAreTheSameInBothDataFormats) {
  Random random(8);
  for (const int64_t channels : {1, 6, 75}) {
    const NDArray x = random.reals(kFloat32, {2, 9, 11, channels});
    spoil(x);
    for (Pool2dOptions options : {Pool2dOptions{},
                                  {.window = {3, 2}, .pad = {1, 0}},
                                  {.window = {3, 3}, .pad = {1, 1}, .count_padding = true}}) {
      const Numbers expected = numbers_of(avgpool2d(x.permute({0, 3, 1, 2}), options).permute({0, 2, 3, 1}));
      options.data_format = DataFormat::kNHWC;
      EXPECT_TRUE(holds(avgpool2d(x, options), expected));
    }
  }
}

}  // namespace
}  // namespace ndops::test::windows
