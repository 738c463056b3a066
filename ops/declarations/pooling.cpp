#include "ndops/ops/elementwise.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/window.h"

namespace ndops {
namespace {

ArraySpec pool_spec(const Call& call, const NDArray& a, const NDArray& b, PoolMode mode, IntSpan window,
                    IntSpan extents) {
  require(a.rank() >= 3, "the input must be [batch, spatial..., channels], not ", a.shape());
  const IntSpan input = mode == PoolMode::kSpread ? extents : spatial_extents(a.shape());
  const ArraySpec x{a.dtype(), join({{a.extent(0)}, input, {a.extent(-1)}})};
  const ArraySpec y{a.dtype(),
                    join({{a.extent(0)}, Sliding::from(call.args).output_extents(input, window), {a.extent(-1)}})};
  const bool goes_back = mode == PoolMode::kSpread || mode == PoolMode::kRouteBack;
  const bool takes_two = mode == PoolMode::kRoute || mode == PoolMode::kRouteBack;
  require(b.defined() == takes_two, "this mode takes ", takes_two ? 2 : 1, " input(s)");
  const ArraySpec source = (takes_two ? b : a).spec();
  require(source == (goes_back ? y : x), "got ", source, " where ", goes_back ? y : x, " would fit");
  return goes_back ? x : y;
}

Arrays pool_derivative(const Call& call, const Backward& d, const NDArray& a, const NDArray& /*b*/, PoolMode mode,
                       IntSpan window) {
  const auto run = [&](PoolMode how, const NDArray& first, const NDArray& second, IntSpan extents) {
    return call.op.call({first, second}, Sliding::from(call.args).after({how, window, extents})).front();
  };
  switch (mode) {
    case PoolMode::kMax:
      return {run(PoolMode::kRouteBack, a, d.grad, {})};
    case PoolMode::kSum:
      return {run(PoolMode::kSpread, d.grad, {}, spatial_extents(a.shape()))};
    case PoolMode::kSpread:
      return {run(PoolMode::kSum, d.grad, {}, {})};
    case PoolMode::kRouteBack:
      return {{}, run(PoolMode::kRoute, a, d.grad, {})};
    case PoolMode::kRoute:
      break;
  }
  return {{}, run(PoolMode::kRouteBack, a, d.grad, {})};
}

NDOPS_OP(pool)
    .doc(
        "Pooling over the spatial axes of [batch, spatial..., channels], and its transposes. max and sum take x to "
        "y; spread takes y back to x, whose spatial extents it needs; route_back takes (x, y) to x, sending each y to "
        "its window's first maximum; route takes (x, v) to y, reading v there.")
    .input("a", kFloating)
    .optional_input("b", kFloating)
    .choice_arg("mode", {"max", "sum", "spread", "route_back", "route"})
    .ints_arg("window")
    .within(1, kLargestWindowArg)
    .ints_arg("extents")
    .within(0)
    .with(Sliding::declare)
    .shapes(&pool_spec)
    .derivative(&pool_derivative)
    .sample("[2,6,3] i=0,1,3,0,1,2,1,1,1,1,0")
    .sample("[2,3,3] i=2,1,3,1,6,1,2,1,1,1,1,0")
    .sample("[2,6,3] [2,3,3] i=3,1,3,0,1,2,1,1,1,1,0")
    .sample("[2,6,3] [2,6,3] i=4,1,3,0,1,2,1,1,1,1,0")
    .sample("[1,3,4,3,2] i=1,3,2,2,2,0,3,1,2,1,3,1,1,2,3,0,1,0,1,0,0");

/// The windows of a pooling layer's call.
struct Pooling {
  Pooling(const Call& call, int rank)
      : x(channels_last_input(call, call.input(0), rank)),
        format(data_format_of(call)),
        input(spatial_extents(x.shape())),
        window(per_axis(call, "window", rank)),
        sliding(sliding_of(call, input, window)),
        output(sliding.output_extents(input, window)) {}

  NDArray run(PoolMode mode, const NDArray& a, const NDArray& b = {}) const {
    return pool_op({a, b}, sliding.after({mode, window, Dims{}}));
  }
  NDArray finished(const NDArray& y) const { return from_channels_last(y, format); }

  NDArray x;
  DataFormat format;
  Dims input;
  Dims window;
  Sliding sliding;
  Dims output;
};

/// Each window's maximum, and the number of the first pixel that holds it, or -1 if the window is all padding.
struct Maxima {
  NDArray values;
  NDArray pixels;
};

/// No floating type holds 64-bit integers, so their windows are laid out and reduced.
Maxima maxima_of_wide_integers(const Pooling& pooling) {
  const int64_t count = element_count(pooling.input);
  const NDArray flat = reshaped(pooling.x, {pooling.x.extent(0), count, pooling.x.extent(-1)});
  const NDArray lowest = reduce(narrow(flat, 1, 0, 0), ReduceMode::kMax, {1}, true);
  const NDArray pixels = reshaped(window_pixels(pooling.input, pooling.window, pooling.output, pooling.sliding),
                                  join({{element_count(pooling.window)}, pooling.output}));
  const NDArray taps = take(concat({flat, lowest}, 1), pixels, 1);
  const NDArray values = reduce(taps, ReduceMode::kMax, {1}, false);
  const NDArray holders = where(taps == expand_dims(values, 1), expand_dims(pixels, -1), count);
  const NDArray first = reduce(holders, ReduceMode::kMin, {1}, false);
  return {values, where(first == count, -1, first)};
}

Maxima maxima_of(const Pooling& pooling) {
  const DataType dtype = pooling.x.dtype();
  if (!is_floating(dtype) && size_of(dtype) == 8) return maxima_of_wide_integers(pooling);
  const DataType exact = size_of(dtype) < 4 || dtype == kFloat32 ? kFloat32 : kFloat64;
  const NDArray values = pooling.run(PoolMode::kMax, pooling.x.as_type(is_floating(dtype) ? dtype : exact));

  // Pixel numbers are routed like a gradient. They count from 1, because a window without pixels reads 0.
  constexpr int64_t kLargestExactInFloat32 = int64_t{1} << 24;
  const int64_t count = element_count(pooling.input);
  const DataType routed = count <= kLargestExactInFloat32 ? exact : kFloat64;
  const NDArray numbers = reshaped((iota(count) + 1).as_type(routed), join({pooling.input, {1}}));
  const NDArray pixels =
      pooling.run(PoolMode::kRoute, pooling.x.as_type(routed), broadcast(numbers, pooling.x.shape()));
  return {values.as_type(dtype), pixels.as_type(kInt64) - 1};
}

template <int kRank>
void pooling_args(OpBuilder& op) {
  window_args(op, kRank);
  op.bool_arg("count_padding").in_list(ArgList::kI);
  data_format_arg(op, kRank);
}

void samples_2d(OpBuilder& op) {
  op.sample("[2,2,4,6] i=2,2,2,2,0,0,1,1,0,0,0").sample("[1,5,4,3] i=3,2,2,1,0,0,1,1,1,0,1");
  op.sample("[1,2,5,5] i=2,3,1,2,1,1,2,1,0,1,0").sample("[2,1,4,3] i=2,2,2,1,0,0,1,1,2,0,0");
}

void samples_3d(OpBuilder& op) {
  op.sample("[1,2,3,4,2] i=2,2,2,1,2,1,0,1,0,1,1,1,0,1,0").sample("[1,3,3,2,2] i=2,2,1,2,1,1,0,0,0,1,2,1,1,0,1");
}

template <int kRank>
void max_pooling(OpBuilder& op) {
  op.input("x", kNumeric).with(pooling_args<kRank>).with(kRank == 2 ? samples_2d : samples_3d);
  op.composite([](const Call& call) {
    const Pooling pooling(call, kRank);
    return pooling.finished(maxima_of(pooling).values);
  });
}

template <int kRank>
void average_pooling(OpBuilder& op) {
  op.input("x", kFloating).with(pooling_args<kRank>).with(kRank == 2 ? samples_2d : samples_3d).in_float32();
  op.composite([](const Call& call) {
    const Pooling pooling(call, kRank);
    const NDArray sums = pooling.run(PoolMode::kSum, pooling.x);
    const bool is_padded =
        !(join({pooling.sliding.pad_before, pooling.sliding.pad_after}) == Dims::filled(2 * kRank, 0));
    if (!is_padded || call.arg("count_padding").as_bool())
      return pooling.finished(sums / element_count(pooling.window));
    const NDArray ones = constant_view(1, sums.dtype(), join({{1}, pooling.input, {1}}));
    return pooling.finished(sums / maximum(pooling.run(PoolMode::kSum, ones), 1));
  });
}

NDOPS_OP(maxpool2d)
    .doc(
        "The maximum of each window, which moves as in conv2d. Padding never wins, the first of a tie gets the "
        "gradient, and count_padding has no effect.")
    .aliases({"MaxPool", "MaxPool2D", "maxpool"})
    .bp_aliases({"MaxPool2D_bp", "MaxPool_bp"})
    .with(max_pooling<2>);

NDOPS_OP(maxpool3dnew).doc("maxpool2d along three spatial axes: depth, height and width.").with(max_pooling<3>);

NDOPS_OP(avgpool2d)
    .doc(
        "The mean of each window, which moves as in conv2d, over its part inside the input unless count_padding is "
        "set.")
    .aliases({"AvgPool", "AvgPool2D", "avgpool"})
    .with(average_pooling<2>);

NDOPS_OP(avgpool3dnew).doc("avgpool2d along three spatial axes: depth, height and width.").with(average_pooling<3>);

NDOPS_OP(max_pool_with_argmax)
    .doc(
        "maxpool2d, and where each first maximum is: its row-major position within its image, so (c * height + y) * "
        "width + x for NCHW and (y * width + x) * channels + c for NHWC. A window that is all padding gives -1.")
    .input("x", kNumeric)
    .with(pooling_args<2>)
    .dtype_arg("index_type", kInt64)
    .outputs({"values", "indices"})
    .composite([](const Call& call) {
      const Pooling pooling(call, 2);
      const DataType index_type = call.arg("index_type").as_data_type();
      const int64_t image_size = element_count(pooling.x.shape().subspan(1));
      require(index_type == kInt64 || (index_type == kInt32 && image_size <= std::numeric_limits<std::int32_t>::max()),
              "the indices must be int64, or int32 if that can count an image's ", image_size, " elements, not ",
              index_type);
      const auto [values, pixels] = maxima_of(pooling);
      const int64_t channels = pooling.x.extent(-1);
      const NDArray indices = pooling.format == DataFormat::kNCHW
                                  ? pixels + (iota(channels) * element_count(pooling.input))
                                  : (pixels * channels) + iota(channels);
      return Arrays{pooling.finished(values), pooling.finished(where(pixels < 0, -1, indices).as_type(index_type))};
    })
    .sample("[2,2,4,3] i=2,2,2,1,0,0,1,1,0")
    .sample("[1,3,4,2] i=2,3,1,2,0,0,2,1,1,0,1 d=int32");

NDOPS_OP(pnormpool2d)
    .doc("The p-th root of the sum of |x|^p over each window, which moves as in conv2d. Its gradient at 0 is 0.")
    .aliases({"PnormPool", "PnormPool2D", "pnormpool"})
    .input("x", kFloating)
    .with([](OpBuilder& op) {
      window_args(op, 2);
      op.int_arg("p", 2).within(1);
      data_format_arg(op, 2);
    })
    .in_float32()
    .composite([](const Call& call) {
      const Pooling pooling(call, 2);
      const auto p = static_cast<double>(call.arg("p").as_int());
      if (p == 1) return pooling.finished(pooling.run(PoolMode::kSum, abs(pooling.x)));
      // Higher powers of ordinary values leave float32's range.
      const NDArray powers = p == 2 ? square(pooling.x) : pow(abs(pooling.x).as_type(kFloat64), p);
      const NDArray sums = pooling.run(PoolMode::kSum, powers);
      const NDArray is_zero = sums == 0;
      const NDArray positive = where(is_zero, 1, sums);
      const NDArray norms = where(is_zero, 0, p == 2 ? sqrt(positive) : pow(positive, 1 / p));
      return pooling.finished(norms.as_type(pooling.x.dtype()));
    })
    .sample("[1,2,4,3] i=2,2,2,1,1,0,1,1,0,2,0")
    .sample("[1,3,4,2] i=2,3,1,2,0,0,1,1,1,3,1")
    .sample("[1,1,3,3] i=2,2,1,1,0,0,1,1,0,1,0");

Args pool_args(const Pool2dOptions& options) {
  const auto& [window, stride, pad, dilation, padding, count_padding, data_format] = options;
  return {window[0],   window[1],   stride[0], stride[1],     pad[0],     pad[1],
          dilation[0], dilation[1], padding,   count_padding, data_format};
}

}  // namespace

NDArray window_sums(const NDArray& x, IntSpan window, const Sliding& sliding) {
  return pool_op({x}, sliding.after({PoolMode::kSum, window, Dims{}}));
}

NDArray maxpool2d(const NDArray& x, const Pool2dOptions& options) { return maxpool2d_op({&x, 1}, pool_args(options)); }
NDArray avgpool2d(const NDArray& x, const Pool2dOptions& options) { return avgpool2d_op({&x, 1}, pool_args(options)); }

}  // namespace ndops
