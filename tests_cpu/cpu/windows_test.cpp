#include <cmath>
#include <limits>

#include "cpu/arrays.h"
#include "ndops/graph/graph.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/registry.h"
#include "support/support.h"

namespace ndops::test {
namespace {

/// A window that slides over [images, input..., channels].
struct Case {
  int64_t images;
  Dims input;
  int64_t channels;
  Dims window;
  Dims strides;
  Dims dilations;
  Dims pad_before;
  Dims pad_after;
  int64_t outputs = 0;  ///< This and `groups` are for convolution only.
  int64_t groups = 1;

  Dims output() const {
    Dims extents;
    for (std::size_t k = 0; k < input.size(); ++k) {
      const int64_t room = input[k] + pad_before[k] + pad_after[k] - ((window[k] - 1) * dilations[k]) - 1;
      extents.push_back((room / strides[k]) + 1);
    }
    return extents;
  }
  Dims x_shape() const { return join({{images}, input, {channels}}); }
  Dims w_shape() const { return join({window, {channels / groups, outputs}}); }
  Dims y_shape(int64_t last) const { return join({{images}, output(), {last}}); }

  /// Calls `visit(position, tap, pixel)`, in order, for each tap that isn't in the padding.
  void for_each_tap(const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
    const Dims extents = output();
    const int64_t positions = element_count(extents);
    const int64_t taps = element_count(window);
    for (int64_t position = 0; position < images * positions; ++position) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        int64_t pixel = position / positions;
        int64_t inner_positions = positions;
        int64_t inner_taps = taps;
        bool is_inside = true;
        for (std::size_t k = 0; k < input.size(); ++k) {
          inner_positions /= extents[k];
          inner_taps /= window[k];
          const int64_t at = (position / inner_positions % extents[k] * strides[k]) +
                             (tap / inner_taps % window[k] * dilations[k]) - pad_before[k];
          is_inside = is_inside && at >= 0 && at < input[k];
          pixel = (pixel * input[k]) + at;
        }
        if (is_inside) visit(position, tap, pixel);
      }
    }
  }

  NDArray run(const char* op, const char* mode, ArraySpan inputs, const Keyword& own, const Dims& extents = {}) const {
    return call_op(op, inputs,
                   {{"mode", mode},
                    own,
                    {"extents", extents},
                    {"strides", strides},
                    {"dilations", dilations},
                    {"pad_before", pad_before},
                    {"pad_after", pad_after}})
        .front();
  }
  NDArray convolve(const char* mode, ArraySpan inputs, const Dims& extents = {}) const {
    return run("convolution", mode, inputs, {"groups", groups}, extents);
  }
  NDArray pool(const char* mode, ArraySpan inputs, const Dims& extents = {}) const {
    return run("pool", mode, inputs, {"window", window}, extents);
  }

  std::string name() const {
    return text("x ", IntSpan(x_shape()), ", window ", IntSpan(window), ", strides ", IntSpan(strides), ", dilations ",
                IntSpan(dilations), ", padding ", IntSpan(pad_before), IntSpan(pad_after), ", groups ", groups);
  }
};

/// Each spans several tiles and parts.
const std::vector<Case> kLargeCases = {
    {4, {23, 21}, 5, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 19},
    {3, {19, 17}, 70, {3, 2}, {2, 1}, {1, 2}, {2, 0}, {0, 3}, 9},
    {7, {30, 29}, 6, {2, 3}, {1, 2}, {2, 1}, {0, 1}, {1, 1}, 6, 6},
    {2, {27, 26}, 12, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 51, 3},
    {1, {40, 41}, 9, {1, 1}, {2, 2}, {1, 1}, {0, 0}, {0, 0}, 130},
    {5, {700}, 4, {5}, {3}, {2}, {11}, {12}, 10, 2},
    {2, {9, 10, 11}, 3, {2, 3, 2}, {1, 1, 1}, {2, 1, 1}, {1, 0, 1}, {0, 2, 0}, 8},
    {1, {110}, 600, {2}, {1}, {1}, {1}, {0}, 3},
};

/// Each reaches a kernel, or an edge of one, that its arguments choose.
const std::vector<Case> kSpecialCases = {
    // Several bands to an image, the first and last of which reach into the padding.
    {2, {47, 30}, 2, {5, 3}, {1, 1}, {1, 1}, {3, 1}, {4, 1}, 3},
    // Slices of channels, and pixels that are spread out in a band's copy.
    {1, {5, 6}, 64, {3, 3}, {2, 1}, {1, 1}, {0, 0}, {0, 0}, 24},
    {2, {4, 3}, 288, {1, 1}, {2, 2}, {1, 1}, {0, 0}, {0, 0}, 7},
    // One product.
    {2, {5, 7}, 13, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 37},
    {1, {25, 26}, 40, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 55},
    // Mostly padding.
    {2, {3, 4}, 3, {3, 2}, {1, 1}, {50000, 70000}, {50000, 0}, {50000, 70000}, 36, 1},
    // A filter for each channel.
    {2, {6, 19}, 35, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 35, 35},
    {1, {9, 27}, 32, {2, 3}, {2, 2}, {2, 1}, {1, 0}, {3, 2}, 32, 32},
    {1, {5, 11}, 40, {5, 5}, {1, 1}, {1, 1}, {2, 6}, {2, 0}, 40, 40},
    {1, {7, 18}, 33, {5, 5}, {2, 2}, {1, 1}, {2, 2}, {2, 2}, 33, 33},
    {1, {4, 9}, 32, {7, 7}, {1, 1}, {1, 1}, {3, 3}, {3, 3}, 32, 32},
    {2, {5, 7}, 37, {2, 3}, {1, 1}, {1, 2}, {1, 2}, {0, 1}, 37, 37},
    {3, {21}, 34, {4}, {3}, {1}, {5}, {1}, 34, 34},
    // Several filters for each channel.
    {1, {6, 7}, 5, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 15, 5},
    // The input gradient as a convolution with reversed filters.
    {2, {13, 11}, 32, {3, 2}, {1, 1}, {1, 2}, {2, 1}, {0, 1}, 5},
    {2, {12, 13}, 6, {2, 3}, {1, 1}, {1, 1}, {0, 2}, {0, 1}, 9, 3},
    {2, {12, 13}, 33, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 33, 33},
    // The same with strides, where the pixels' phases differ in their numbers of taps, padding and pixels.
    {2, {23, 26}, 32, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}, 5},
    {3, {29, 22}, 12, {5, 4}, {3, 2}, {1, 1}, {2, 1}, {0, 1}, 6, 3},
    {2, {25, 14}, 35, {5, 2}, {2, 1}, {1, 3}, {2, 1}, {2, 2}, 35, 35},
    {2, {21, 26}, 33, {5, 5}, {2, 2}, {1, 1}, {2, 2}, {2, 2}, 33, 33},
    {3, {9, 12, 11}, 4, {2, 3, 3}, {2, 2, 2}, {1, 1, 1}, {0, 1, 0}, {0, 0, 0}, 6, 2},
    {2, {400}, 6, {3}, {3}, {1}, {0}, {0}, 4, 2},
    // Windows that lie end to end.
    {3, {8, 11}, 6, {2, 2}, {2, 2}, {1, 1}, {0, 1}, {0, 0}, 2},
    {3, {9, 8}, 43, {2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}, 2},
    // One window, which is summed in blocks.
    {2, {15, 14}, 3, {15, 14}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 2},
};

/// For Winograd's method: ragged tiles, several blocks of tiles and of channels, and half a panel of outputs.
const std::vector<Case> kWinogradCases = {
    {2, {21, 18}, 16, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 16},
    {1, {9, 7}, 80, {3, 3}, {1, 1}, {1, 1}, {0, 3}, {2, 0}, 48},
    {1, {12, 13}, 24, {3, 3}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 40},
};

/// The listed cases, then small ones with any mixture of arguments.
std::vector<Case> all_cases(Random& random) {
  std::vector<Case> cases = kLargeCases;
  cases.insert(cases.end(), kSpecialCases.begin(), kSpecialCases.end());
  for (int trial = 0; trial < 80; ++trial) {
    const int64_t groups = random.between(1, 3);
    Case job{random.between(1, 3),          {},    groups * random.between(1, 3), {}, {}, {}, {}, {},
             groups * random.between(1, 3), groups};
    for (int64_t rank = random.between(1, 3); rank > 0; --rank) {
      job.window.push_back(random.between(1, 3));
      job.strides.push_back(random.between(1, 3));
      job.dilations.push_back(random.between(1, 2));
      job.pad_before.push_back(random.between(0, 3));
      job.pad_after.push_back(random.between(0, 2));
      const int64_t reach = ((job.window.back() - 1) * job.dilations.back()) + 1;
      job.input.push_back(std::max(random.between(1, 7), reach - job.pad_before.back() - job.pad_after.back()));
    }
    cases.push_back(job);
  }
  return cases;
}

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

void spoil(const NDArray& x) {
  Numbers values = numbers_of(x);
  values[values.size() / 3] = std::numeric_limits<Number>::quiet_NaN();
  values.back() = std::numeric_limits<Number>::infinity();
  store(x, values);
}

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
}  // namespace ndops::test
