// Colour spaces, and the ops that adjust hue, saturation and contrast.

#include "ndops/ops/math.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

int channel_axis(const NDArray& images, int64_t asked) {
  const int axis = normalize_axis(asked, images.rank());
  require(images.extent(axis) == 3, "axis ", asked, " of shape ", images.shape(), " must hold 3 channels");
  return axis;
}

/// The channels, each of which keeps its axis.
std::array<NDArray, 3> channels_of(const NDArray& images, int64_t asked) {
  const int axis = channel_axis(images, asked);
  return {narrow(images, axis, 0, 1), narrow(images, axis, 1, 1), narrow(images, axis, 2, 1)};
}

/// `rows` holds three weights for each channel of the result.
NDArray mixed(const NDArray& images, int64_t asked, const std::vector<double>& rows) {
  const int axis = channel_axis(images, asked);
  const NDArray pixels = move_axis(images, axis, -1);
  Dims shape = pixels.shape();
  shape.back() = std::ssize(rows) / 3;
  const NDArray matrix = NDArray::of<double>({shape.back(), 3}, rows).as_type(images.dtype()).transpose();
  return move_axis(reshaped(matmul(reshaped(pixels, {pixels.size() / 3, 3}), matrix), shape), -1, axis);
}

void converts_colors(OpBuilder& op) {
  op.input("images", kFloating).int_arg("axis", -1).in_float32();
  op.sample("[2,2,3]:0.02..0.98").sample("[3,4]:0.02..0.98 i=0");
}

NDOPS_OP(rgb_to_grs)
    .doc(
        "The grey level 0.2989 R + 0.587 G + 0.114 B, as one channel in place of the three along `axis`. Integers "
        "keep their type, and are truncated.")
    .input("images", kNumeric)
    .int_arg("axis", -1)
    .in_float32()
    .composite([](const NDArray& images, int64_t axis) {
      if (is_floating(images.dtype())) return mixed(images, axis, {0.2989, 0.587, 0.114});
      // Whole weights keep the sum exact, so that a whole result isn't truncated to the one below.
      return (mixed(images.as_type(kFloat64), axis, {2989, 5870, 1140}) / 10000).as_type(images.dtype());
    })
    .sample("[2,2,3]")
    .sample("[3,4] i=0");

NDOPS_OP(rgb_to_yiq)
    .doc("RGB along `axis` to NTSC's luma and chroma: Y = 0.299 R + 0.587 G + 0.114 B, I and Q.")
    .with(converts_colors)
    .composite([](const NDArray& images, int64_t axis) {
      return mixed(images, axis,
                   {0.299, 0.587, 0.114, 0.59590059, -0.27455667, -0.32134392, 0.2115, -0.52273617, 0.31119955});
    });

NDOPS_OP(yiq_to_rgb)
    .doc("The inverse of rgb_to_yiq, to four digits: both use TensorFlow's constants.")
    .with(converts_colors)
    .composite([](const NDArray& images, int64_t axis) {
      return mixed(images, axis, {1, 0.95598634, 0.6208248, 1, -0.27201283, -0.64720424, 1, -1.10674021, 1.70423049});
    });

NDOPS_OP(rgb_to_yuv)
    .doc("RGB along `axis` to Y = 0.299 R + 0.587 G + 0.114 B, U = 0.492 (B - Y) and V = 0.877 (R - Y).")
    .with(converts_colors)
    .composite([](const NDArray& images, int64_t axis) {
      return mixed(images, axis,
                   {0.299, 0.587, 0.114, -0.14714119, -0.28886916, 0.43601035, 0.61497538, -0.51496512, -0.10001026});
    });

NDOPS_OP(yuv_to_rgb)
    .doc("The inverse of rgb_to_yuv.")
    .with(converts_colors)
    .composite([](const NDArray& images, int64_t axis) {
      return mixed(images, axis, {1, 0, 1.13988303, 1, -0.394642334, -0.58062185, 1, 2.03206185, 0});
    });

/// A colour as its place on the hexagon of hues, in turns; its largest channel; and that less its smallest.
struct Hexcone {
  NDArray hue;
  NDArray value;
  NDArray chroma;
};

Hexcone to_hexcone(const NDArray& images, int64_t axis) {
  const auto [red, green, blue] = channels_of(images, axis);
  const NDArray value = maximum(maximum(red, green), blue);
  const NDArray chroma = value - minimum(minimum(red, green), blue);
  const NDArray arc =
      where(value == red, green - blue, where(value == green, blue - red + (2 * chroma), red - green + (4 * chroma)));
  const NDArray hue = divide_no_nan(arc, 6 * chroma);
  return {where(hue < 0, hue + 1, hue), value, chroma};
}

NDArray from_hexcone(const Hexcone& color, int64_t axis) {
  // A channel is full within a sixth of a turn of its own hue, and fades over the next sixth.
  const auto channel = [&](double own_hue) {
    const NDArray turns = color.hue - own_hue;
    return color.value - (color.chroma * clipbyvalue((6 * abs(turns - rint(turns))) - 1, 0, 1));
  };
  return concat({channel(0), channel(1.0 / 3), channel(2.0 / 3)}, axis);
}

NDOPS_OP(rgb_to_hsv)
    .doc(
        "RGB along `axis` to hue, saturation and value. The hue is in turns from red, 0 to 1; the value is the "
        "largest channel; the saturation is (largest - smallest) / largest. Greys have hue and saturation 0.")
    .with(converts_colors)
    .composite([](const NDArray& images, int64_t axis) {
      const Hexcone color = to_hexcone(images, axis);
      return concat({color.hue, divide_no_nan(color.chroma, color.value), color.value}, axis);
    });

NDOPS_OP(hsv_to_rgb)
    .doc("The inverse of rgb_to_hsv. A hue outside 0 to 1 goes on round the circle.")
    .with(converts_colors)
    .composite([](const NDArray& images, int64_t axis) {
      const auto [hue, saturation, value] = channels_of(images, axis);
      return from_hexcone({hue, value, saturation * value}, axis);
    });

NDOPS_OP(adjust_hue)
    .doc("RGB along `axis`, with its hue turned by `delta`: 1/3 takes red to green.")
    .input("images", kFloating)
    .float_operand("delta")
    .int_arg("axis", -1)
    .in_float32()
    .composite([](const NDArray& images, const NDArray& delta, int64_t axis) {
      Hexcone color = to_hexcone(images, axis);
      color.hue = color.hue + operand_as(delta, images.dtype());
      return from_hexcone(color, axis);
    })
    .sample("[2,2,3]:0.02..0.98 t=0.3")
    .sample("[3,1,2]:0.02..0.98 []=-0.625 i=0");

NDOPS_OP(adjust_saturation)
    .doc("RGB along `axis`, with its saturation multiplied by `factor` and limited to the interval from 0 to 1.")
    .input("images", kFloating)
    .float_operand("factor")
    .int_arg("axis", -1)
    .in_float32()
    .composite([](const NDArray& images, const NDArray& factor, int64_t axis) {
      // Each channel's distance from the largest grows by the factor, until the smallest reaches 0.
      const Hexcone color = to_hexcone(images, axis);
      const NDArray asked = maximum(operand_as(factor, images.dtype()), 0);
      const NDArray most = divide_no_nan(maximum(color.value, 0), color.chroma);
      const NDArray gain = where(asked * color.chroma > color.value, most, asked);
      return color.value - ((color.value - images) * gain);
    })
    .sample("[2,2,3]:0.02..0.98 t=1.7")
    .sample("[3,1,2]:0.02..0.98 []=0.5 i=0");

template <bool kEachImage>
void adjusts_contrast(OpBuilder& op) {
  op.input("images", kFloating).float_operand("factor").in_float32();
  op.composite([](const NDArray& images, const NDArray& factor) {
    const int rank = images.rank();
    require(rank >= 3, "images must be [..., height, width, channels], not ", images.shape());
    const NDArray mean = reduce(images, ReduceMode::kMean, axis_range(kEachImage ? rank - 3 : 0, rank - 1), true);
    const NDArray gain = factor.size() == 1 ? operand_as(factor, images.dtype())
                                            : broadcast(factor.as_type(images.dtype()), images.shape());
    return ((images - mean) * gain) + mean;
  });
  op.sample("[2,2,2,3] t=1.5").sample("[2,3,1] []=0.5");
}

NDOPS_OP(adjust_contrast)
    .doc(
        "(images - mean) * factor + mean for [..., height, width, channels], where each channel has one mean for the "
        "whole batch. The factor may be an array that broadcasts to the images.")
    .with(adjusts_contrast<false>);

NDOPS_OP(adjust_contrast_v2)
    .doc("adjust_contrast with a mean for each channel of each image, as in TensorFlow.")
    .with(adjusts_contrast<true>);

}  // namespace
}  // namespace ndops
