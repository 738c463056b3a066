// The operators that read an image at points that another input gives.

#include <cmath>

#include "graph/onnx/operators/spatial.h"
#include "ndops/ops/math.h"
#include "ndops/ops/shapes.h"
#include "ops/selection.h"
#include "ops/taps.h"

namespace ndops::onnx {
namespace {

enum class Filter : std::uint8_t { kNearest, kLinear, kCubic };
/// What lies beyond the image. A mirror stands on the centres or on the outer edges of the outermost pixels.
enum class Beyond : std::uint8_t { kZeros, kBorder, kMirrorOnCentres, kMirrorOnEdges };

/// The pixels that stand for these ones along an axis. Beyond::kZeros leaves them as they are.
NDArray brought_inside(const NDArray& pixels, int64_t extent, Beyond beyond) {
  if (beyond == Beyond::kZeros) return pixels;
  if (beyond == Beyond::kBorder || extent == 1) return minimum(maximum(pixels, 0), extent - 1);
  const int64_t period = 2 * (beyond == Beyond::kMirrorOnEdges ? extent : extent - 1);
  const NDArray phase = pixels % period;
  return minimum(phase, (beyond == Beyond::kMirrorOnEdges ? period - 1 : period) - phase);
}

/// Interpolates in images [batch, spatial..., channels].
class PointSampler {
 public:
  PointSampler(const NDArray& images, Filter filter, Beyond beyond)
      : extents_(spatial_extents(images.shape())),
        count_(element_count(extents_)),
        filter_(filter),
        beyond_(beyond),
        pixels_(reshaped(images, {images.extent(0), count_, images.extent(-1)})) {
    // Each combination of taps is a call of its own.
    constexpr std::size_t kMostCubicAxes = 5;
    const std::size_t most_axes = filter == Filter::kCubic ? kMostCubicAxes : 2 * kMostCubicAxes;
    require(filter == Filter::kNearest || extents_.size() <= most_axes, "it interpolates along at most ", most_axes,
            " axes, not ", extents_.size());
    require(count_ > 0, "images of ", IntSpan(extents_), " pixels have none to read");
    if (beyond == Beyond::kZeros) {
      pixels_ = concat({pixels_, constant_view(0, images.dtype(), {images.extent(0), 1, images.extent(-1)})}, 1);
    } else if (filter != Filter::kNearest) {
      pixels_ = pixels_.dup();  // or each tap would transpose a channels-first image again
    }
  }

  /// From a position [batch, points...] for each axis, counted in pixels, to [batch, points..., channels].
  NDArray at(ArraySpan positions) const {
    std::vector<std::vector<Taps>> axes(positions.size());
    for (std::size_t axis = 0; axis < positions.size(); ++axis) axes[axis] = taps_along(axis, positions[axis]);
    return sum_over(axes, {});
  }

 private:
  /// One tap each, whose pixels are offsets into the flattened image. Those of zeros are its size or more.
  std::vector<Taps> taps_along(std::size_t axis, const NDArray& position) const {
    constexpr double kFarAway = 1e15;  // keeps infinities out of the weights
    const NDArray at = clipbyvalue(position, -kFarAway, kFarAway);
    const int64_t extent = extents_[axis];
    const int64_t step = element_count(IntSpan(extents_).subspan(axis + 1));
    const auto offsets = [&](const NDArray& unbounded) {
      const NDArray pixel = brought_inside(unbounded, extent, beyond_);
      return beyond_ == Beyond::kZeros ? where(pixel >= 0 && pixel < extent, pixel * step, count_) : pixel * step;
    };
    if (filter_ == Filter::kNearest) return {{offsets(rint(at).as_type(kInt64)), {}}};
    const NDArray below = floor(at).as_type(kInt64);
    const NDArray fraction = at - floor(at);
    if (filter_ == Filter::kLinear) return {{offsets(below), 1 - fraction}, {offsets(below + 1), fraction}};
    std::vector<Taps> taps;
    for (int k = -1; k <= 2; ++k) {
      taps.push_back({offsets(below + k), cubic_filter(k <= 0 ? fraction - k : k - fraction, 0, 0.75) / 6});
    }
    return taps;
  }

  NDArray sum_over(std::span<const std::vector<Taps>> axes, const Taps& chosen) const {
    if (axes.empty()) {
      const NDArray values = take(pixels_, minimum(chosen.pixels, count_), 1, 1);
      return chosen.weights.defined() ? values * expand_dims(chosen.weights, -1) : values;
    }
    NDArray sum;
    for (Taps tap : axes.front()) {
      if (chosen.pixels.defined()) tap.pixels = tap.pixels + chosen.pixels;
      if (chosen.weights.defined()) tap.weights = tap.weights * chosen.weights;
      const NDArray part = sum_over(axes.subspan(1), tap);
      sum = sum.defined() ? sum + part : part;
    }
    return sum;
  }

  Dims extents_;
  int64_t count_;
  Filter filter_;
  Beyond beyond_;
  NDArray pixels_;
};

NDArray grid_sample(const Node& node) {
  const NDArray x = channels_last(node[0]);
  const int rank = x.rank() - 2;
  require(node[1].rank() == x.rank() && node[1].extent(0) == x.extent(0) && node[1].extent(-1) == rank,
          "the grid must have the rank and batch of the input ", node[0].shape(), " and a last extent of ", rank,
          ", not shape ", node[1].shape());
  const bool aligns_corners = node.flag("align_corners");
  const std::string mode = node.string("mode", "linear");
  Filter filter = mode.ends_with("cubic") ? Filter::kCubic : Filter::kLinear;
  if (mode == "nearest") filter = Filter::kNearest;
  const std::string padding = node.string("padding_mode", "zeros");
  Beyond beyond = padding == "zeros" ? Beyond::kZeros : Beyond::kBorder;
  if (padding == "reflection") beyond = aligns_corners ? Beyond::kMirrorOnCentres : Beyond::kMirrorOnEdges;

  const bool is_wide = filter != Filter::kNearest && size_of(x.dtype()) >= 4 && x.dtype() != kFloat32;
  const NDArray grid = move_axis(node[1].as_type(promote(node[1].dtype(), is_wide ? kFloat64 : kFloat32)), -1, 0);
  Arrays positions;
  for (int axis = 0; axis < rank; ++axis) {
    const NDArray doubled = grid[rank - 1 - axis] + 1;
    const int64_t extent = x.extent(axis + 1);
    positions.push_back(aligns_corners ? doubled / 2 * (extent - 1) : ((doubled * extent) - 1) / 2);
  }
  return channels_first(PointSampler(x, filter, beyond).at(positions).as_type(x.dtype()));
}

NDArray affine_grid(const Node& node) {
  const NDArray& theta = node[0];
  const Dims size = node.ints_in(1);
  const int64_t rank = std::ssize(size) - 2;
  require((rank == 2 || rank == 3) && theta.shape() == IntSpan{size[0], rank, rank + 1},
          "needs a theta of [N,2,3] with a size of (N,C,H,W), or [N,3,4] with (N,C,D,H,W), not ", theta.shape(),
          " with ", IntSpan(size));
  const DataType dtype = promote(theta.dtype(), kFloat32);
  const auto column = [&](int64_t k) {
    return reshaped(theta(Slice{}, Slice{}, k), join({{size[0]}, Dims::filled(rank, 1), {rank}}));
  };
  NDArray grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t extent = size[axis + 2];
    const NDArray serials = iota(extent).as_type(kFloat64);
    const int64_t span = std::max<int64_t>(node.flag("align_corners") ? extent - 1 : extent, 1);
    const NDArray places = ((serials * 2) - (extent - 1)) / span;
    grid = grid +
           (column(rank - 1 - axis) * reshaped(places, join({{extent}, Dims::filled(rank - axis, 1)})).as_type(dtype));
  }
  return grid.as_type(theta.dtype());
}

NDArray deformable_conv(const Node& node) {
  const NDArray x = channels_last(node[0]);
  const Dims window = filter_window(node, x, node[1]);
  const IntSpan input = spatial_extents(x.shape());
  const int64_t rank = std::ssize(input);
  const Sliding sliding = stated_sliding(node, rank);
  const Dims output = sliding.output_extents(input, window);
  const int64_t batch = x.extent(0);
  const int64_t channels = x.extent(-1);
  const int64_t groups = node.integer("offset_group", 1);
  require(groups > 0 && channels % groups == 0, channels, " channels can't be split into ", groups, " offset groups");
  const int64_t taps = element_count(window);
  const int64_t places = element_count(output);
  const int64_t images = checked_multiply(batch, groups);
  const DataType dtype = promote(x.dtype(), kFloat32);
  // As [numbers, batch * offset groups, places, taps].
  const auto per_tap = [&](std::size_t position, std::string_view name, int64_t numbers) {
    const Dims needed = join({{batch, element_count({groups, taps, numbers})}, output});
    require(node[position].shape() == needed, "the ", name, " must have shape ", IntSpan(needed), ", not ",
            node[position].shape());
    return permuted(reshaped(node[position], {images, taps, numbers, places}), {2, 0, 3, 1}).as_type(dtype);
  };

  const NDArray offsets = per_tap(2, "offset", rank);
  Arrays positions;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto coordinates = [&](IntSpan extents) {
      return (iota(element_count(extents)) / element_count(extents.subspan(axis + 1))) % extents[axis];
    };
    const NDArray starts = (coordinates(output) * sliding.strides[axis]) - sliding.pad_before[axis];
    positions.push_back(offsets[axis] + (expand_dims(starts, 1) + (coordinates(window) * sliding.dilations[axis])));
  }
  const NDArray grouped = move_axis(reshaped(x, join({{batch}, input, {groups, channels / groups}})), -2, 1);
  const PointSampler sampler(reshaped(grouped, join({{images}, input, {channels / groups}})), Filter::kLinear,
                             Beyond::kZeros);
  NDArray values = sampler.at(positions);
  if (node.has_input(4)) values = values * expand_dims(per_tap(4, "mask", 1)[0], -1);

  // The taps of each place are a little image, which the filters cover exactly.
  const NDArray patches = move_axis(reshaped(values, {batch, groups, places, taps, channels / groups}), 1, -2);
  const NDArray filters = reshaped(window_first(node[1].as_type(dtype)), {taps, node[1].extent(1), node[1].extent(0)});
  const NDArray y = convolve(ConvMode::kForward, reshaped(patches, {checked_multiply(batch, places), taps, channels}),
                             filters, {{1}, {1}, {0}, {0}}, node.integer("group", 1), {});
  const NDArray biased = with_channel_bias(reshaped(y, join({{batch}, output, {y.extent(-1)}})), node.optional(3));
  return channels_first(biased.as_type(x.dtype()));
}

const bool kDeclared = declare({
    {"GridSample", 16,
     "align_corners:i mode:s=nearest|linear|cubic|bilinear|bicubic padding_mode:s=zeros|border|reflection",
     grid_sample},
    {"AffineGrid", 20, "align_corners:i", affine_grid},
    {"DeformConv", 19, "dilations:I group:i kernel_shape:I offset_group:i pads:I strides:I", deformable_conv},
});

}  // namespace
}  // namespace ndops::onnx
