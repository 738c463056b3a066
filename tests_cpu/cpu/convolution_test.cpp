#include <cmath>
#include <limits>

#include "cpu/window_cases.h"
#include "ndops/graph/graph.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "support/support.h"

namespace ndops::test::windows {
namespace {

/// For Winograd's method: ragged tiles, several blocks of tiles and of channels, and half a panel of outputs.
const std::vector<Case> kWinogradCases = {
    {2, {21, 18}, 16, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 16},
    {1, {9, 7}, 80, {3, 3}, {1, 1}, {1, 1}, {0, 3}, {2, 0}, 48},
    {1, {12, 13}, 24, {3, 3}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 40},
};

struct Convolved {
  Convolved(const Case& job, const Numbers& x, const Numbers& w, const Numbers& dy)
      : y(dy.size()), dx(x.size()), dw(w.size()) {
    const int64_t channels = job.channels / job.groups;
    const int64_t outputs = job.outputs / job.groups;
    job.for_each_tap([&](int64_t position, int64_t tap, int64_t pixel) {
      for (int64_t output = 0; output < job.outputs; ++output) {
        const int64_t in_y = (position * job.outputs) + output;
        for (int64_t channel = 0; channel < channels; ++channel) {
          const int64_t in_x = (pixel * job.channels) + (output / outputs * channels) + channel;
          const int64_t in_w = (((tap * channels) + channel) * job.outputs) + output;
          y[in_y] += x[in_x] * w[in_w];
          dx[in_x] += dy[in_y] * w[in_w];
          dw[in_w] += dy[in_y] * x[in_x];
        }
      }
    });
  }

  Numbers y;
  Numbers dx;
  Numbers dw;
};

/// In float32, and a random layout.
NDArray scattered(Random& random, IntSpan shape, const Numbers& values) {
  const NDArray array = Guarded(random.layout(kFloat32, shape, false)).array();
  store(array, values);
  return array;
}

TEST(Convolution, ForwardAndBothGradientsMatchTheirDefinition) {
  const ScopedThreadCount threads(3);
  Random random(1);
  for (const Case& job : all_cases(random)) {
    SCOPED_TRACE(job.name());
    const Numbers pixels = random.whole_numbers(element_count(job.x_shape()), -5, 5);
    const Numbers weights = random.whole_numbers(element_count(job.w_shape()), -5, 5);
    const Numbers gradients = random.whole_numbers(element_count(job.y_shape(job.outputs)), -5, 5);
    const Convolved expected(job, pixels, weights, gradients);
    for (const DataType dtype : {kFloat32, kFloat64, kBFloat16}) {
      const NDArray x = dense_array(dtype, job.x_shape(), pixels);
      const NDArray w = dense_array(dtype, job.w_shape(), weights);
      const NDArray dy = dense_array(dtype, job.y_shape(job.outputs), gradients);
      ASSERT_TRUE(holds(job.convolve("forward", {x, w}), expected.y));
      ASSERT_TRUE(holds(job.convolve("input_gradient", {dy, w}, job.input), expected.dx));
      ASSERT_TRUE(holds(job.convolve("weight_gradient", {x, dy}, job.window), expected.dw));
    }
    const NDArray x = scattered(random, job.x_shape(), pixels);
    const NDArray w = scattered(random, job.w_shape(), weights);
    const NDArray dy = scattered(random, job.y_shape(job.outputs), gradients);
    SCOPED_TRACE(text(describe(x), ", ", describe(w), ", ", describe(dy)));
    ASSERT_TRUE(holds(job.convolve("forward", {x, w}), expected.y));
    ASSERT_TRUE(holds(job.convolve("input_gradient", {dy, w}, job.input), expected.dx));
    ASSERT_TRUE(holds(job.convolve("weight_gradient", {x, dy}, job.window), expected.dw));
  }
}

// Float64 goes through BLAS, which makes no such promise.
TEST(Convolution, Float32GivesTheSameBitsOnAnyThreadCount) {
  Random random(2);
  for (const Case& job : kLargeCases) {
    const NDArray x = random.reals(kFloat32, job.x_shape());
    const NDArray w = random.reals(kFloat32, job.w_shape());
    const NDArray dy = random.reals(kFloat32, job.y_shape(job.outputs));
    SCOPED_TRACE(job.name());
    EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return job.convolve("forward", {x, w}); }));
    EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return job.convolve("input_gradient", {dy, w}, job.input); }));
    EXPECT_TRUE(
        has_same_bits_on_any_thread_count([&] { return job.convolve("weight_gradient", {x, dy}, job.window); }));
  }
}

TEST(Convolution, AnInfiniteWeightReachesOnlyThePixelsThatItTouches) {
  for (const int64_t stride : {1, 2}) {
    const Case job{1, {17 * stride, 17 * stride}, 32, {3, 3}, {stride, stride}, {1, 1}, {1, 1}, {1, 1}, 2};
    Numbers weights(element_count(job.w_shape()), 1);
    weights.front() = std::numeric_limits<Number>::infinity();
    const Numbers gradients(element_count(job.y_shape(job.outputs)), 1);
    const Convolved expected(job, Numbers(element_count(job.x_shape())), weights, gradients);
    const NDArray dy = dense_array(kFloat32, job.y_shape(job.outputs), gradients);
    EXPECT_TRUE(holds(job.convolve("input_gradient", {dy, dense_array(kFloat32, job.w_shape(), weights)}, job.input),
                      expected.dx));
  }
}

TEST(Convolution, AnInfiniteGradientReachesOnlyTheDepthwiseTapsThatMeetAPixel) {
  const Case job{1, {5, 6}, 43, {3, 4}, {1, 1}, {1, 1}, {1, 2}, {1, 1}, 43, 43};
  const Numbers pixels(element_count(job.x_shape()), 1);
  Numbers gradients(element_count(job.y_shape(job.outputs)), 1);
  gradients.front() = gradients.back() = std::numeric_limits<Number>::infinity();
  const Convolved expected(job, pixels, Numbers(element_count(job.w_shape())), gradients);
  const NDArray dy = dense_array(kFloat32, job.y_shape(job.outputs), gradients);
  EXPECT_TRUE(holds(job.convolve("weight_gradient", {dense_array(kFloat32, job.x_shape(), pixels), dy}, job.window),
                    expected.dw));
}

/// As the op takes them, or a view of them as ONNX stores them.
NDArray filters_for(const Case& job, Random& random) {
  if (random.between(0, 1) == 0) return random.reals(kFloat32, job.w_shape());
  const NDArray stored = random.reals(kFloat32, join({{job.outputs, job.channels / job.groups}, job.window}));
  return stored.permute(join({axis_range(2, stored.rank()), {1, 0}}));
}

using Activation = std::function<NDArray(const NDArray&)>;

/// activation(conv(x, w) + bias + residual), as a graph whose weights are w and the bias.
class Layer {
 public:
  Layer(const Case& job, Random& random, Activation activation)
      : x(random.reals(kFloat32, job.x_shape())),
        job_(job),
        activation_(std::move(activation)),
        w_(filters_for(job, random)),
        bias_(random.reals(kFloat32, {job.outputs})),
        residual_(random.reals(kFloat32, job.y_shape(job.outputs))),
        graph_(Graph::trace(
            {{"x", kFloat32, PartialShape(x.shape())}, {"residual", kFloat32, PartialShape(residual_.shape())}}, {"y"},
            [&](ArraySpan in) { return Arrays{compute(in[0], w_, in[1])}; })) {}

  NDArray run(bool use_winograd) const {
    return graph_.with_options({.use_winograd = use_winograd}).run({x, residual_}).front();
  }

  /// Whether y is within `tolerance` of float64's result, for each unit of a sum's typical size, with the same NaNs and
  /// infinities.
  testing::AssertionResult gives(const NDArray& y, double tolerance) const {
    const Numbers expected = numbers_of(compute(x.as_type(kFloat64), w_.as_type(kFloat64), residual_));
    const Numbers found = numbers_of(y);
    const double bound = tolerance * (1 + (std::sqrt(w_.size() / job_.outputs) / 3));
    for (std::size_t k = 0; k < found.size(); ++k) {
      const bool agrees = std::isnan(expected[k])
                              ? std::isnan(found[k])
                              : found[k] == expected[k] || std::abs(found[k] - expected[k]) <= bound;
      if (!agrees) return testing::AssertionFailure() << found[k] << " at " << k << " should be " << expected[k];
    }
    return testing::AssertionSuccess();
  }

  NDArray x;

 private:
  NDArray compute(const NDArray& pixels, const NDArray& w, const NDArray& residual) const {
    return activation_(job_.convolve("forward", {pixels, w}) + bias_ + residual);
  }

  const Case& job_;
  Activation activation_;
  NDArray w_;
  NDArray bias_;
  NDArray residual_;
  Graph graph_;
};

const std::vector<Activation> kActivations = {[](const NDArray& x) { return x; },
                                              [](const NDArray& x) { return relu(x); },
                                              [](const NDArray& x) { return sigmoid(x); }};

TEST(Convolution, PreparedFiltersAndEpiloguesMatchFloat64WithNaNAndInfinity) {
  const ScopedThreadCount threads(3);
  Random random(4);
  for (const std::vector<Case>* cases : {&kLargeCases, &kSpecialCases}) {
    for (const Case& job : *cases) {
      SCOPED_TRACE(job.name());
      for (const Activation& activation : kActivations) {
        const Layer layer(job, random, activation);
        spoil(layer.x);
        ASSERT_TRUE(layer.gives(layer.run(false), 3e-6));
      }
    }
  }
}

TEST(Convolution, PreparedFiltersGiveTheSameBitsOnAnyThreadCount) {
  Random random(9);
  for (const Case& job : kSpecialCases) {
    const Layer layer(job, random, kActivations.back());
    EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return layer.run(false); })) << job.name();
  }
}

TEST(Convolution, WinogradIsCloseToFloat64AndGivesTheSameBitsOnAnyThreadCount) {
  Random random(5);
  for (const Case& job : kWinogradCases) {
    SCOPED_TRACE(job.name());
    for (const Activation& activation : kActivations) {
      const Layer layer(job, random, activation);
      EXPECT_TRUE(layer.gives(layer.run(true), 2e-5));
      EXPECT_TRUE(has_same_bits_on_any_thread_count([&] { return layer.run(true); }));
    }
  }
}

TEST(Convolution, TheOptionSwitchesWinograd) {
  Random random(7);
  const Layer layer(kWinogradCases.front(), random, kActivations.front());
  EXPECT_FALSE(holds(layer.run(true), numbers_of(layer.run(false))));
}

TEST(Convolution, WinogradSpreadsNoNaNOrInfinity) {
  Random random(6);
  for (const Case& job : kWinogradCases) {
    SCOPED_TRACE(job.name());
    for (const Activation& activation : kActivations) {
      const Layer layer(job, random, activation);
      spoil(layer.x);
      EXPECT_TRUE(layer.gives(layer.run(true), 2e-5));
    }
  }
}

}  // namespace
}  // namespace ndops::test::windows
