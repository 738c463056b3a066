// The ops that resize whole images. They differ in their arguments and result types, and share ops/resampling.h.

#include <cmath>

#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/resampling.h"

namespace ndops {
namespace {

/// Up to here float32, in which the nearest pixel is found, can tell all pixels apart.
constexpr int64_t kLargestExtent = int64_t{1} << 24;

NDArray resized(const NDArray& images, IntSpan size, const Resampling& how, bool preserve_aspect_ratio = false) {
  require(images.rank() == 3 || images.rank() == 4,
          "images must be [batch, height, width, channels] or [height, width, channels], not ", images.shape());
  require(size.size() == 2, "size must be a height and a width, not ", size);
  const int64_t old_height = images.extent(-3);
  const int64_t old_width = images.extent(-2);
  require(old_height > 0 && old_width > 0, "images of shape ", images.shape(), " have no pixels to resize");
  const int64_t width =
      preserve_aspect_ratio ? checked_add(checked_multiply(size[0], old_width), old_height - 1) / old_height : size[1];
  require(width <= kLargestExtent, "keeping the aspect ratio of ", images.shape(), " needs a width of ", width,
          ", but the most is ", kLargestExtent);
  const NDArray batch = images.rank() == 4 ? images : reshaped(images, join({{1}, images.shape()}));
  const NDArray result = size[0] > 0 && width > 0 ? resample(batch, size[0], width, how)
                                                  : constant_view(0, resample(batch, 1, 1, how).dtype(),
                                                                  {batch.extent(0), size[0], width, batch.extent(3)});
  return images.rank() == 4 ? result : result[0];
}

/// What TensorFlow 1 means by its two flags.
Resampling from_flags(ResizeMethod method, bool align_corners, bool half_pixel_centers) {
  require(!align_corners || !half_pixel_centers, "align_corners and half_pixel_centers can't both be true");
  Resampling how{.method = method, .align_corners = align_corners};
  if (half_pixel_centers) {
    how.grid = method == ResizeMethod::kNearest ? PixelGrid::kHalfPixelNn : PixelGrid::kHalfPixel;
    how.exclude_outside = true;
  } else {
    how.grid = method == ResizeMethod::kArea ? PixelGrid::kHalfPixel : PixelGrid::kAsymmetric;
    how.cubic_coefficient = -0.75;
  }
  if (align_corners) how.rounding = PixelRounding::kHalfUp;
  return how;
}

void size_among_integers(OpBuilder& op) {
  op.ints_arg("size").within(0, kLargestExtent).or_input().bool_arg("align_corners");
}

void size_as_array(OpBuilder& op) { op.ints_arg("size").within(0, kLargestExtent).in_list(ArgList::kNone).or_input(); }

NDOPS_OP(resize_bilinear)
    .doc(
        "Resizes [batch, height, width, channels], or one image, to size = (height, width) by linear interpolation. "
        "Along each axis, new pixel i lies at i * old / new; with align_corners at i * (old - 1) / (new - 1); with "
        "half_pixel_centers at (i + 0.5) * old / new - 0.5, as in PyTorch. Floats keep their type, and the rest "
        "become float32.")
    .input("images")
    .with(size_among_integers)
    .bool_arg("half_pixel_centers")
    .composite([](const NDArray& images, IntSpan size, bool align_corners, bool half_pixel_centers) {
      const NDArray result =
          resized(images, size, from_flags(ResizeMethod::kBilinear, align_corners, half_pixel_centers));
      return is_floating(images.dtype()) ? result.as_type(images.dtype()) : result;
    })
    .sample("[2,3,2,2] i=2,3 b=0,1")
    .sample("[2,2,1] int32[2]=3,4 b=1");

NDOPS_OP(resize_nearest_neighbor)
    .doc(
        "Resizes [batch, height, width, channels], or one image, to size = (height, width) by copying pixels. Along "
        "each axis, new pixel i is old pixel floor(i * old / new); with align_corners round(i * (old - 1) / (new - "
        "1)); with half_pixel_centers floor((i + 0.5) * old / new). These are computed in float32, as in TensorFlow.")
    .input("images")
    .with(size_among_integers)
    .bool_arg("half_pixel_centers")
    .adapter([](OpArgsHolder& call) {
      // libnd4j accepts a third integer, and ignores it.
      if (call.getNumIArgs() == 3) call.getIArgs().resize(2);
    })
    .composite([](const NDArray& images, IntSpan size, bool align_corners, bool half_pixel_centers) {
      return resized(images, size, from_flags(ResizeMethod::kNearest, align_corners, half_pixel_centers));
    })
    .sample("[2,3,2,2] i=2,3 b=0,1")
    .sample("[2,2,1] int32[2]=3,4 b=1");

NDOPS_OP(resize_bicubic)
    .doc(
        "resize_bilinear with Keys's cubic filter, at positions rounded to 1/1024 of a pixel; the result is float32. "
        "With half_pixel_centers the filter's coefficient is -0.5 and pixels beyond the edge are left out. Otherwise "
        "it is -0.75 and the edge is repeated.")
    .input("images", kNumeric)
    .with(size_among_integers)
    .bool_arg("half_pixel_centers")
    .composite([](const NDArray& images, IntSpan size, bool align_corners, bool half_pixel_centers) {
      const Resampling how = from_flags(ResizeMethod::kBicubic, align_corners, half_pixel_centers);
      return resized(images, size, how).as_type(kFloat32);
    })
    .sample("[1,3,2,2] int32[2]=2,3 b=0,1")
    .sample("[2,2,1] int32[2]=3,4");

NDOPS_OP(resize_area)
    .doc(
        "Resizes [batch, height, width, channels], or one image, to size = (height, width), in float32. Along each "
        "axis, new pixel i is the mean of the image from i * step to (i + 1) * step, where the step is old / new, or "
        "(old - 1) / (new - 1) with align_corners.")
    .input("images", kNumeric)
    .with(size_among_integers)
    .composite([](const NDArray& images, IntSpan size, bool align_corners) {
      return resized(images, size, from_flags(ResizeMethod::kArea, align_corners, false)).as_type(kFloat32);
    })
    .sample("[1,4,2,2] i=2,3")
    .sample("[3,2,1] int32[2]=2,4 b=1");

NDOPS_OP(resize_images)
    .doc(
        "resize_bilinear, resize_nearest_neighbor, resize_bicubic or resize_area, with a float32 result. "
        "preserve_aspect_ratio replaces the width with ceil(height * old width / old height). Without a size array, "
        "the height and width come before the method among the integer arguments.")
    .input("images", kNumeric)
    .with(size_as_array)
    .choice_arg("method", {"bilinear", "nearest", "bicubic", "area"})
    .or_input()
    .bool_arg("align_corners")
    .bool_arg("preserve_aspect_ratio")
    .adapter([](OpArgsHolder& call) {
      Dims& integers = call.getIArgs();
      if (call.getNumInArrs() != 1 || integers.size() < 2) return;
      call.getInArrs().push_back(NDArray::vector<int64_t>({integers[0], integers[1]}));
      integers = Dims(IntSpan(IntSpan(integers).subspan(2)));
    })
    .composite([](const NDArray& images, IntSpan size, ResizeMethod method, bool align_corners,
                  bool preserve_aspect_ratio) {
      return resized(images, size, from_flags(method, align_corners, false), preserve_aspect_ratio).as_type(kFloat32);
    })
    .sample("[1,2,3,1] i=3,1,0 b=1,1")
    .sample("[2,2,2] int32[2]=3,1 int32[]=1");

/// The choice that follows those of PixelGrid.
constexpr int64_t kAutoGrid = 3;

NDArray image_resize(const NDArray& images, IntSpan size, ResizeMethod method, int64_t coordinate_mode,
                     PixelRounding rounding, double cubic_coefficient, bool preserve_aspect_ratio, bool antialias,
                     bool exclude_outside) {
  const bool is_nearest = method == ResizeMethod::kNearest;
  const PixelGrid usual_grid = is_nearest ? PixelGrid::kHalfPixelNn : PixelGrid::kHalfPixel;
  const Resampling how{.method = method,
                       .grid = coordinate_mode == kAutoGrid ? usual_grid : static_cast<PixelGrid>(coordinate_mode),
                       .antialias = antialias,
                       .exclude_outside = exclude_outside,
                       .cubic_coefficient = cubic_coefficient,
                       .rounding = rounding};
  const bool takes_every_mode = is_nearest || (method == ResizeMethod::kBicubic && !antialias);
  require(takes_every_mode || (how.grid == PixelGrid::kHalfPixel && exclude_outside),
          "only nearest, and bicubic without antialias, can do without half_pixel coordinates and exclude_outside");
  require(std::isfinite(cubic_coefficient), "cubic_coefficient must be finite, not ", cubic_coefficient);
  const NDArray result = resized(images, size, how, preserve_aspect_ratio);
  return is_nearest ? result : result.as_type(kFloat32);
}

NDOPS_OP(image_resize)
    .doc(
        "TensorFlow 2's resize of [batch, height, width, channels], or one image, to size = (height, width). The "
        "result is float32, but nearest keeps the type. With step = old / new, new pixel i lies at i * step "
        "(asymmetric), (i + 0.5) * step - 0.5 (half_pixel) or (i + 0.5) * step (half_pixel_nn). auto is half_pixel, "
        "but half_pixel_nn for nearest, which rounds the position by nearest_mode. antialias widens the filter by the "
        "step when shrinking, as Pillow does. Bicubic without it rounds positions to 1/1024 of a pixel, and repeats "
        "the edge unless exclude_outside; only it and nearest take another coordinate_mode. preserve_aspect_ratio "
        "replaces the width with ceil(height * old width / old height).")
    .input("images", kNumeric)
    .with(size_as_array)
    .choice_arg("method",
                {"bilinear", "nearest", "bicubic", "area", "gaussian", "lanczos3", "lanczos5", "mitchellcubic"})
    .choice_arg("coordinate_mode", {"asymmetric", "half_pixel", "half_pixel_nn", "auto"}, kAutoGrid)
    .choice_arg("nearest_mode", {"floor", "round_prefer_floor", "round_prefer_ceil", "ceil"})
    .float_arg("cubic_coefficient", -0.5)
    .bool_arg("preserve_aspect_ratio")
    .bool_arg("antialias")
    .bool_arg("exclude_outside", true)
    .composite(&image_resize)
    .sample("[1,5,2,2] int32[2]=2,3 i=5 b=0,1")
    .sample("[2,3,1] int32[2]=3,2 i=1,1,2")
    .sample("[2,2,1] int32[2]=3,1 t=-0.75 i=2,0 b=1,0,0");

}  // namespace
}  // namespace ndops
