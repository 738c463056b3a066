// Ops on rectangles within images: cutting them out, and drawing their outlines.

#include "ndops/ops/math.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/window.h"

namespace ndops {
namespace {

void check_batch(const NDArray& images) {
  require(images.rank() == 4, "images must be [batch, height, width, channels], not ", images.shape());
}

/// Where the crops' pixels lie along one axis of the image. Those outside it are moved to 0.
struct CropAxis {
  NDArray at;
  NDArray is_inside;
};

/// `shape` is [boxes, count, 1] for rows and [boxes, 1, count] for columns.
CropAxis crop_axis(const NDArray& starts, const NDArray& ends, int64_t extent, IntSpan shape) {
  const int64_t count = shape[1] * shape[2];
  const int64_t steps = count > 1 ? count - 1 : 2;
  const NDArray serials = (count > 1 ? iota(count) : iota(1) + 1).as_type(kFloat64);
  // In this form, a box that ends on the image's edge isn't carried beyond it by rounding.
  const NDArray at = reshaped(((starts * (steps - serials)) + (ends * serials)) * (extent - 1) / steps, shape);
  const NDArray is_inside = at >= 0 && at <= extent - 1;
  return {where(is_inside, at, 0), is_inside};
}

enum class CropMethod : std::uint8_t { kBilinear, kNearest };

NDArray crop_and_resize(const NDArray& images, const NDArray& boxes, const NDArray& box_indices,
                        const NDArray& extrapolation_value, IntSpan size, CropMethod method) {
  check_batch(images);
  require(boxes.rank() == 2 && boxes.extent(1) == 4, "boxes must be [count, 4], not ", boxes.shape());
  const int64_t count = boxes.extent(0);
  require(box_indices.rank() == 1 && box_indices.size() == count, "the ", count,
          " boxes need one index each, but box_indices has shape ", box_indices.shape());
  require(size.size() == 2, "crop_size must be a height and a width, not ", size);
  const int64_t height = images.extent(1);
  const int64_t width = images.extent(2);
  require(height > 0 && width > 0, "images of shape ", images.shape(), " have no pixels to crop");

  const auto side = [&](int64_t k) { return narrow(boxes.as_type(kFloat64), 1, k, 1); };
  const CropAxis rows = crop_axis(side(0), side(2), height, {count, size[0], 1});
  const CropAxis columns = crop_axis(side(1), side(3), width, {count, 1, size[1]});
  const auto per_channel = [](const NDArray& x) { return expand_dims(x, -1); };
  const NDArray first_rows = reshaped(take(iota(images.extent(0)) * height, box_indices, 0), {count, 1, 1});
  const NDArray pixels = reshaped(images, {element_count(images.shape().first(3)), images.extent(3)});
  const auto read = [&](const NDArray& from, const NDArray& row, const NDArray& column) {
    return take(from, ((first_rows + row.as_type(kInt64)) * width) + column.as_type(kInt64), 0);
  };

  NDArray crops;
  if (method == CropMethod::kNearest) {
    crops = read(pixels, round(rows.at), round(columns.at));
  } else {
    const bool is_real = is_floating(images.dtype());
    const DataType dtype = is_real ? images.dtype() : kFloat64;
    const auto between = [&](const NDArray& at, const auto& value_at) {
      const NDArray low = value_at(floor(at));
      return low + ((value_at(ceil(at)) - low) * per_channel((at - floor(at)).as_type(dtype)));
    };
    crops = between(rows.at, [&](const NDArray& row) {
      return between(columns.at, [&](const NDArray& column) { return read(pixels, row, column).as_type(dtype); });
    });
    if (!is_real) crops = rint(crops).as_type(images.dtype());
  }
  return where(per_channel(rows.is_inside && columns.is_inside), crops, operand_as(extrapolation_value, crops.dtype()));
}

/// Halves are widened so that sums round once, and the result has the images' type whatever the other arrays' are.
NDArray widened(const NDArray& x) { return is_half(x.dtype()) ? x.as_type(kFloat32) : x; }

NDOPS_OP(crop_and_resize)
    .doc(
        "Cuts box k = (top, left, bottom, right) from image box_indices[k] of [batch, height, width, channels], and "
        "resizes it to crop_size = (height, width), corner to corner. 0 and 1 are the centres of the first and last "
        "pixels; a box whose sides are swapped is flipped, and places outside the image get extrapolation_value. The "
        "result is [boxes, height, width, channels] in the images' type, so integers are rounded.")
    .input("images", kNumeric)
    .input("boxes", kNumeric)
    .input("box_indices", kInteger)
    .ints_arg("crop_size")
    .within(1, int64_t{1} << 24)
    .in_list(ArgList::kNone)
    .or_input()
    .choice_arg("method", {"bilinear", "nearest"})
    .float_operand("extrapolation_value", 0)
    .composite([](const NDArray& images, const NDArray& boxes, const NDArray& box_indices, const NDArray& outside,
                  IntSpan size, CropMethod method) {
      return crop_and_resize(widened(images), boxes, box_indices, outside, size, method).as_type(images.dtype());
    })
    .sample("[2,3,3,2] [2,4]=0.1,0.2,0.8,0.7,0.9,-0.3,0.3,0.6 int32[2]=1,0 int32[2]=2,3 t=0.5")
    .sample("[1,3,2,1] [1,4]=0.1,0.2,1.3,0.9 int32[1]=0 int32[2]=3,1 i=1");

NDOPS_OP(extract_image_patches)
    .doc(
        "The pixels under a sliding window, from [batch, height, width, channels] to [batch, rows, columns, window_h * "
        "window_w * channels]. The padding `same` adds zeros for ceil(extent / stride) positions, with an odd one out "
        "at the end.")
    .input("images")
    .with([](OpBuilder& op) {
      for (const char* name : {"window_h", "window_w"}) op.int_arg(name).within(1, kLargestWindowArg);
      for (const char* name : {"stride_h", "stride_w", "dilation_h", "dilation_w"}) {
        op.int_arg(name, 1).within(1, kLargestWindowArg);
      }
    })
    .choice_arg("padding", {"valid", "same"})
    .composite([](const NDArray& images, int64_t window_h, int64_t window_w, int64_t stride_h, int64_t stride_w,
                  int64_t dilation_h, int64_t dilation_w, Padding padding) {
      check_batch(images);
      const Dims window = {window_h, window_w};
      const IntSpan extents = spatial_extents(images.shape());
      const Sliding sliding =
          make_sliding(extents, window, {stride_h, stride_w}, {0, 0}, {dilation_h, dilation_w}, padding);
      const Dims grid = sliding.output_extents(extents, window);
      // One row and one column of zeros stand for all the padding, however far the window reaches.
      const auto places = [&](int axis) {
        const NDArray starts = (iota(grid[axis]) * sliding.strides[axis]) - sliding.pad_before[axis];
        const NDArray at = expand_dims(starts, 1) + (iota(window[axis]) * sliding.dilations[axis]);
        return where(at >= 0 && at < extents[axis], at, extents[axis]);
      };
      const NDArray x = padding == Padding::kSame ? pad(widened(images), {0, 0, 0, 1, 0, 1, 0, 0}) : widened(images);
      const int64_t run = checked_multiply(window_w, x.extent(3));
      const NDArray runs = reshaped(take(x, places(1), 2), {x.extent(0), checked_multiply(x.extent(1), grid[1]), run});
      const NDArray chosen = (expand_dims(places(0), 1) * grid[1]) + expand_dims(iota(grid[1]), 1);
      const Dims shape = {x.extent(0), grid[0], grid[1], checked_multiply(window_h, run)};
      return reshaped(take(runs, chosen, 1), shape).as_type(images.dtype());
    })
    .sample("[1,3,4,2] i=2,2,1,2,2,1,0")
    .sample("[2,3,2,1] i=3,2,2,1,1,1,1");

/// Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, all opaque; or white for grey images.
NDArray default_colors(int64_t channels) {
  if (channels == 1) return NDArray::of<float>({1, 1}, {1});
  return NDArray::of<float>({10, 4}, {1,   1,   0, 1, 0,   0, 1, 1, 1, 0, 0,   1, 0, 1, 0, 1, 0.5, 0, 0.5, 1,
                                      0.5, 0.5, 0, 1, 0.5, 0, 0, 1, 0, 0, 0.5, 1, 0, 1, 1, 1, 1,   0, 1,   1});
}

/// For each pixel of [batch, height * width], the last box whose outline covers it, or -1.
NDArray outline_owners(const NDArray& boxes, int64_t height, int64_t width) {
  const int64_t batch = boxes.extent(0);
  const int64_t count = boxes.extent(1);
  const int64_t area = checked_multiply(height, width);
  // A fraction such as 0.7 lands on the pixel that it was meant for in float32, and just short of it in float64.
  const NDArray corners = reshaped(stop_gradient(boxes).as_type(kFloat32), {batch, count, 2, 2});
  const NDArray rows = trunc(narrow(corners, 3, 0, 1) * (height - 1)).as_type(kFloat64);
  const NDArray columns = trunc(narrow(corners, 3, 1, 1) * (width - 1)).as_type(kFloat64);
  const auto first = [](const NDArray& pair) { return narrow(pair, 2, 0, 1); };
  const auto last = [](const NDArray& pair) { return narrow(pair, 2, 1, 1); };

  // Pixels that aren't drawn go to a spare place at the end.
  NDArray owners = constant_view(-1, kInt64, {batch, checked_add(area, 1)});
  const auto draw = [&](const NDArray& lines, int64_t line_count, int64_t line_step, const NDArray& ends,
                        int64_t length, int64_t step) {
    const NDArray along = iota(length).as_type(kFloat64);
    const NDArray is_visible = first(lines) <= last(lines) && lines >= 0 && lines < line_count;
    const NDArray is_drawn = is_visible && (along >= first(ends) && along <= last(ends));
    const NDArray places = where(is_drawn, (lines * line_step) + (along * step), area).as_type(kInt64);
    owners = put(owners, places, broadcast(reshaped(iota(count), {count, 1, 1}), places.shape()), PutMode::kMax, 1, 1);
  };
  draw(rows, height, width, columns, width, 1);
  draw(columns, width, 1, rows, height, width);
  return narrow(owners, 1, 0, area);
}

NDOPS_OP(draw_bounding_boxes)
    .doc(
        "Images [batch, height, width, channels] with the outlines of boxes [batch, count, 4] drawn on them in order. "
        "A box is (top, left, bottom, right), where 0 and 1 are the first and last pixels; one whose sides are swapped "
        "isn't drawn. The boxes take the rows of colors [any, at least channels] in turn, or else ten RGBA colours.")
    .input("images", kFloating)
    .input("boxes", kFloating)
    .optional_input("colors", kFloating)
    .composite([](const NDArray& images, const NDArray& boxes, const NDArray& colors) {
      check_batch(images);
      require(boxes.rank() == 3 && boxes.extent(0) == images.extent(0) && boxes.extent(2) == 4, "images ",
              images.shape(), " need boxes of shape [", images.extent(0), ",count,4], not ", boxes.shape());
      const int64_t channels = images.extent(3);
      const NDArray palette = colors.defined() && colors.size() > 0 ? widened(colors) : default_colors(channels);
      require(palette.rank() == 2 && palette.extent(1) >= channels, "colors must be a matrix with at least ", channels,
              " columns, not ", palette.shape());
      const NDArray owners =
          reshaped(outline_owners(boxes, images.extent(1), images.extent(2)), images.shape().first(3));
      const NDArray paint = take(narrow(palette, 1, 0, channels), owners % palette.extent(0), 0);
      return where(expand_dims(owners >= 0, -1), paint.as_type(images.dtype()), images);
    })
    .sample("[1,5,3,2] [1,2,4]=0.1,0.1,0.8,1.2,0.3,-0.7,1.4,0.7 [2,3]")
    .sample("[2,3,3,1] [2,1,4]=0.1,0.1,0.7,0.7,0.7,0.1,0.1,0.7");

}  // namespace
}  // namespace ndops
