// Window ops that move and select pixels, without the convolution and pooling primitives.

#include "ndops/ops/elementwise.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ops/adapters.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/window.h"

namespace ndops {
namespace {

NDArray im2col_body(const Call& call, const NDArray& x) {
  require(x.rank() == 4, "the input must be [batch, channels, height, width], not ", x.shape());
  const IntSpan input = x.shape().last(2);
  const Dims window = per_axis(call, "window", 2);
  const Dims pads = per_axis(call, "pad", 2);
  Sliding sliding = sliding_of(call, input, window);
  for (Dims* const list : {&sliding.pad_before, &sliding.pad_after}) std::ranges::replace(*list, -1, 0);
  const Dims output = sliding.output_extents(input, window);
  for (int axis = 0; axis < 2; ++axis) {
    if (pads[axis] >= 0) sliding.pad_before[axis] = pads[axis];
  }
  const IntSpan planes = x.shape().first(2);
  const NDArray filler = constant_view(call.arg("pad_value").as_float(), x.dtype(), join({planes, {1}}));
  const NDArray pixels = concat({reshaped(x, join({planes, {element_count(input)}})), filler}, 2);
  return take(pixels, window_pixels(input, window, output, sliding), 2);
}

NDOPS_OP(im2col)
    .doc(
        "The windows of NCHW images, as [batch, channels, window_h, window_w, rows, columns], with pad_value outside "
        "the image. They move as in conv2d, except that a `pad` other than -1 sets the padding in front under every "
        "rule; same and causal then decide only the number of rows and columns.")
    .input("x")
    .with([](OpBuilder& op) {
      per_axis_args(op, "window", 2, 1, 1);
      per_axis_args(op, "stride", 2, 1, 1);
      per_axis_args(op, "pad", 2, -1, -1);
      per_axis_args(op, "dilation", 2, 1, 1);
    })
    .choice_arg("padding", {"valid", "same", "causal"})
    .float_arg("pad_value", 0)
    .composite(&im2col_body)
    .sample("[1,2,3,4] i=2,2,1,2,1,0,1,1,0 t=1")
    .sample("[2,1,3,3] i=3,2,2,1,-1,-1,1,2,1");

NDOPS_OP(col2im)
    .doc(
        "The transpose of im2col: adds [batch, channels, window_h, window_w, rows, columns] into NCHW images of the "
        "given size. Window position (i, j) of (row, column) goes to pixel (row * stride_h + i * dilation_h - pad_h, "
        "column * stride_w + j * dilation_w - pad_w), and is dropped if that is outside.")
    .input("columns", kNumeric)
    .with([](OpBuilder& op) {
      per_axis_args(op, "stride", 2, 1, 1);
      per_axis_args(op, "pad", 2, 0, 0);
      for (const char* name : {"height", "width"}) op.int_arg(name).within(0, kLargestWindowArg);
      per_axis_args(op, "dilation", 2, 1, 1);
    })
    .composite([](const Call& call, const NDArray& columns) {
      require(columns.rank() == 6, "the columns must have rank 6, not shape ", columns.shape());
      const Dims image{call.arg("height").as_int(), call.arg("width").as_int()};
      const Sliding sliding{per_axis(call, "stride", 2), per_axis(call, "dilation", 2), per_axis(call, "pad", 2), {}};
      const NDArray pixels = window_pixels(image, columns.shape().subspan(2, 2), columns.shape().last(2), sliding);
      // With the channels last each index moves a whole row. One more pixel collects what falls outside.
      const int64_t count = element_count(image);
      const NDArray zeros = constant_view(0, columns.dtype(), {columns.extent(0), count + 1, columns.extent(1)});
      const NDArray sums = narrow(put(zeros, pixels, move_axis(columns, 1, -1), PutMode::kAdd, 1), 1, 0, count);
      return reshaped(move_axis(sums, -1, 1), join({columns.shape().first(2), image}));
    })
    .sample("[1,2,2,2,3,2] i=1,2,1,0,3,4,1,1,0");

/// libnd4j gives the `_bp` only the layout, and takes the factors from the shapes.
template <int kRank>
void factors_from_shapes(OpArgsHolder& call) {
  const Arrays& arrays = call.getInArrs();
  Dims& integers = call.getIArgs();
  if (call.isForBP() || integers.size() > 1 || arrays.size() != 2) return;
  if (!std::ranges::all_of(arrays, [](const NDArray& x) { return x.defined() && x.rank() == kRank + 2; })) return;
  const int first = !integers.empty() && integers[0] != 0 ? 2 : 1;
  for (int axis = 0; axis < kRank; ++axis) {
    const int64_t extent = arrays[0].extent(first + axis);
    integers.insert_at(axis, extent > 0 ? arrays[1].extent(first + axis) / extent : 1);
  }
}

template <int kRank>
void upsampling(OpBuilder& op) {
  per_axis_args(op.input("x"), "factor", kRank, 2, 1);
  op.bool_arg("channels_first").in_list(ArgList::kI).bp_adapter(factors_from_shapes<kRank>);
  op.composite([](const Call& call, const NDArray& x) {
    require(x.rank() == kRank + 2, "the input must have rank ", kRank + 2, ", not shape ", x.shape());
    const Dims spatial = per_axis(call, "factor", kRank);
    const Dims factors = call.arg("channels_first").as_bool() ? join({{1, 1}, spatial}) : join({{1}, spatial, {1}});
    Dims split;
    Dims repeated;
    Dims merged;
    for (int axis = 0; axis < x.rank(); ++axis) {
      split.append(IntSpan{x.extent(axis), 1});
      repeated.append(IntSpan{x.extent(axis), factors[axis]});
      merged.push_back(checked_multiply(x.extent(axis), factors[axis]));
    }
    return reshaped(broadcast(reshaped(x, split), repeated), merged);
  });
}

NDOPS_OP(upsampling2d)
    .doc(
        "Repeats each pixel of NHWC images, or NCHW if channels_first, factor_h by factor_w times. upsampling2d_bp "
        "also takes libnd4j's integer arguments, which are channels_first alone.")
    .aliases({"upsampling"})
    .bp_aliases({"upsampling_bp"})
    .with(upsampling<2>)
    .sample("[1,2,3,2] i=2,3")
    .sample("[2,2,2,1] i=1,2,1");

NDOPS_OP(upsampling3d)
    .doc("upsampling2d along three spatial axes, of NDHWC or, if channels_first, NCDHW.")
    .with(upsampling<3>)
    .sample("[1,2,1,2,2] i=2,3,1")
    .sample("[1,2,2,2,1] i=1,2,2,1");

/// TensorFlow lists a step for all four axes of NHWC.
Dims spatial_steps(IntSpan steps, const char* name) {
  if (steps.empty()) return {1, 1};
  require(steps.size() == 2 || steps.size() == 4, "'", name, "' must be [h, w] or [1, h, w, 1], not ", steps);
  return IntSpan(steps.size() == 2 ? steps : spatial_extents(steps));
}

/// Grey-scale dilation, one tap of the window at a time, so that no array is much larger than the input.
class Dilation {
 public:
  Dilation(const NDArray& x, const NDArray& weights, Padding padding, IntSpan rates, IntSpan strides) {
    require(x.rank() == 4 && weights.rank() == 3 && x.extent(3) == weights.extent(2),
            "needs NHWC images and weights of [height, width, channels], not shapes ", x.shape(), " and ",
            weights.shape());
    const DataType dtype = promote(x.dtype(), weights.dtype());
    x_ = x.as_type(dtype);
    w_ = weights.as_type(dtype);
    const IntSpan input = spatial_extents(x.shape());
    const IntSpan window = weights.shape().first(2);
    sliding_ =
        make_sliding(input, window, spatial_steps(strides, "strides"), {0, 0}, spatial_steps(rates, "rates"), padding);
    shape_ = join({{x.extent(0)}, sliding_.output_extents(input, window), {x.extent(3)}});
  }

  NDArray result() const {
    NDArray best = lowest();
    for_each_tap([&](int64_t /*tap*/, const NDArray& sums) { best = maximum(best, sums); });
    return best;
  }

  /// Each gradient goes to the pixel and the weight of its first largest sum.
  Arrays gradients(const NDArray& incoming) const {
    NDArray best = lowest();
    NDArray winner = constant_view(-1, kInt64, shape_);
    for_each_tap([&](int64_t tap, const NDArray& sums) {
      winner = where(sums > best, tap, winner);
      best = maximum(best, sums);
    });
    const NDArray has_none = winner < 0;
    const auto start = [&](int axis) {
      return (iota(shape_[axis + 1]) * sliding_.strides[axis]) - sliding_.pad_before[axis];
    };
    const NDArray row = reshaped(start(0), {shape_[1], 1, 1}) + (winner / w_.extent(1) * sliding_.dilations[0]);
    const NDArray column = reshaped(start(1), {shape_[2], 1}) + (winner % w_.extent(1) * sliding_.dilations[1]);
    const NDArray image = reshaped(iota(shape_[0]), {shape_[0], 1, 1, 1});
    const NDArray pixel = (((image * x_.extent(1)) + row) * x_.extent(2)) + column;
    const auto collected = [&](const NDArray& like, const NDArray& place) {
      const NDArray indices = where(has_none, 0, (place * shape_[3]) + iota(shape_[3]));
      const NDArray zeros = constant_view(0, incoming.dtype(), {like.size()});
      return reshaped(put(zeros, indices, where(has_none, 0, incoming), PutMode::kAdd, 0), like.shape());
    };
    return {collected(x_, pixel), collected(w_, winner)};
  }

 private:
  static constexpr double kLowest = -std::numeric_limits<double>::infinity();

  NDArray lowest() const { return constant_view(kLowest, x_.dtype(), shape_); }

  /// Calls `visit(tap, x + weight)` in row-major order, leaving out taps that lie in the padding for every window.
  void for_each_tap(const std::function<void(int64_t, const NDArray&)>& visit) const {
    if (x_.size() == 0) return;
    std::array<int64_t, 2> first{};
    std::array<int64_t, 2> end{};
    Dims paddings{0, 0};
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t rate = sliding_.dilations[axis];
      const int64_t before = sliding_.pad_before[axis];
      const int64_t travel = (shape_[axis + 1] - 1) * sliding_.strides[axis];
      first[axis] = (std::max<int64_t>(before - travel, 0) + rate - 1) / rate;
      end[axis] = std::min(w_.extent(axis), ((x_.extent(axis + 1) - 1 + before) / rate) + 1);
      paddings.append(IntSpan{std::min(before, travel), std::min(sliding_.pad_after[axis], travel)});
    }
    paddings.append(IntSpan{0, 0});
    const auto taps_along = [&](int axis) { return std::max<int64_t>(end[axis] - first[axis], 1); };
    constexpr int64_t kMostTaps = 100'000;  // each adds calls to the call list
    require(taps_along(0) <= kMostTaps / taps_along(1), "the window may have at most ", kMostTaps,
            " taps, but the weights have shape ", w_.shape());
    const NDArray padded = paddings == Dims::filled(8, 0) ? x_ : pad(x_, paddings, PadMode::kConstant, kLowest);
    const auto offset = [&](int axis, int64_t tap) {
      return (tap * sliding_.dilations[axis]) - sliding_.pad_before[axis] + paddings[2 * (axis + 1)];
    };
    const Dims steps = join({{1}, sliding_.strides, {1}});
    for (int64_t i = first[0]; i < end[0]; ++i) {
      for (int64_t j = first[1]; j < end[1]; ++j) {
        visit((i * w_.extent(1)) + j, subarray(padded, {0, offset(0, i), offset(1, j), 0}, shape_, steps) +
                                          subarray(w_, {i, j, 0}, {1, 1, shape_[3]}, {1, 1, 1}));
      }
    }
  }

  NDArray x_;
  NDArray w_;
  Sliding sliding_;
  Dims shape_;
};

NDOPS_OP(dilation2d)
    .doc(
        "Grey-scale dilation of NHWC images: for each channel, the maximum over the window of x + weights, which are "
        "[height, width, channels]. `rates` space the window's taps; they and `strides` are [h, w] or [1, h, w, 1], "
        "end to end among the integer arguments. Padding never wins, and the first of a tie gets the gradient.")
    .input("x", kNumeric)
    .input("weights", kFloating)
    .choice_arg("padding", {"valid", "same"})
    .ints_arg("rates")
    .within(1, kLargestWindowArg)
    .or_input()
    .ints_arg("strides")
    .within(1, kLargestWindowArg)
    .or_input()
    .adapter([](OpArgsHolder& call) { split_integers(call, 1, 2); })
    .composite([](const NDArray& x, const NDArray& weights, Padding padding, IntSpan rates, IntSpan strides) {
      return Dilation(x, weights, padding, rates, strides).result();
    })
    .derivative([](const Backward& d, const NDArray& x, const NDArray& weights, Padding padding, IntSpan rates,
                   IntSpan strides) {
      // Halves round their sums, which makes ties that the exact sums don't have.
      const NDArray wide = weights.as_type(promote(weights.dtype(), kFloat32));
      return Dilation(x, wide, padding, rates, strides).gradients(d.grad.as_type(promote(d.grad.dtype(), kFloat32)));
    })
    .sample("[1,4,5,2] [3,2,2] i=1,1,1,2,1,1,2,1,1")
    .sample("[2,4,5,1] [2,3,1] int32[4]=1,2,1,1 int32[4]=1,1,2,1 i=0");

NDOPS_OP(ismax)
    .doc("1 at the first maximum over the axes (by default all) and 0 elsewhere, in x's shape and type.")
    .aliases({"IsMax"})
    .input("x")
    .ints_arg("axes")
    .not_differentiable()
    .composite([](const NDArray& x, IntSpan axes) {
      if (x.size() == 0) return zeros_view(x);
      const NDArray first = argmax(x, axes, true);
      Dims searched = x.shape();
      for (int axis = 0; axis < x.rank(); ++axis) searched[axis] /= first.extent(axis);
      return (first == reshaped(iota(element_count(searched)), searched)).as_type(x.dtype());
    })
    .sample("[3,4] i=1")
    .sample("[2,3,2] i=0,2")
    .sample("[5]");

}  // namespace
}  // namespace ndops
