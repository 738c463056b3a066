// The operators that pool rectangles of images, which another input gives.

#include "array/memory_ceiling.h"
#include "graph/onnx/operators/spatial.h"
#include "graph/run_checks.h"
#include "ndops/ops/math.h"
#include "ndops/ops/shapes.h"
#include "ops/selection.h"
#include "ops/taps.h"

namespace ndops::onnx {
namespace {

/// Rows, then columns.
using Pair = std::array<NDArray, 2>;

/// Images whose regions are cut into bins. In each bin a grid of samples is read.
struct Regions {
  Regions(const NDArray& x, const NDArray& image_numbers, Size2d bin_counts) : bins(bin_counts) {
    require(x.rank() == 4 && x.extent(2) > 0 && x.extent(3) > 0,
            "the input must be [batch, channels, height, width] with some pixels, not ", x.shape());
    require(bins[0] > 0 && bins[1] > 0, "each region must give some pixels, not ", IntSpan(bins));
    // Sorting the regions by their grids takes memory that the allocator doesn't see, and they may be a broadcast view.
    constexpr double kBytesPerRegion = sizeof(Size2d) + (3 * sizeof(int64_t));
    require_host_memory(kBytesPerRegion * static_cast<double>(image_numbers.size()));
    extents = {x.extent(2), x.extent(3)};
    // Without this copy, each read would transpose a channels-first image again.
    pixels = reshaped(channels_last(x), {element_count({x.extent(0), extents[0], extents[1]}), x.extent(1)}).dup();
    first_rows = ids_below(image_numbers, x.extent(0), "the batch indices").as_type(kInt64) * extents[0];
  }

  /// From the `chosen` regions' rows and columns, each [regions, bins, samples], to their pixels.
  NDArray read(const NDArray& chosen, const NDArray& rows, const NDArray& columns) const {
    const NDArray starts = (reshaped(take(first_rows, chosen, 0), {chosen.size(), 1, 1}) + rows) * extents[1];
    return take(pixels, spread(starts, 0) + spread(columns, 1), 0);
  }

  /// [regions, bins, samples] along one axis, shaped for [regions, row samples, column samples, row bins, column bins].
  static NDArray spread(const NDArray& x, int axis) {
    return expand_dims(expand_dims(move_axis(x, 2, 1), 2 - axis), 4 - axis);
  }

  /// Calls `pool(chosen regions, samples)` for regions with equal grids, and joins its [regions, bins..., channels].
  NDArray pooled(const std::vector<Size2d>& grids, const std::function<NDArray(const NDArray&, Size2d)>& pool) const {
    std::map<Size2d, std::vector<int64_t>> alike;
    for (int64_t k = 0; k < std::ssize(grids); ++k) alike[grids[k]].push_back(k);
    if (alike.empty()) return constant_view(0, pixels.dtype(), {0, pixels.extent(1), bins[0], bins[1]});

    // A few at a time bound the memory. Each part's gradient is as large as the images, so parts are no smaller.
    const int64_t most_values = std::max(pixels.size(), int64_t{1} << 20);
    Arrays parts;
    std::vector<int64_t> places(grids.size());
    int64_t done = 0;
    for (const auto& [grid, members] : alike) {
      const int64_t values =
          element_count({grid[0], grid[1], bins[0], bins[1], std::max<int64_t>(pixels.extent(1), 1)});
      const int64_t step = std::max<int64_t>(most_values / values, 1);
      for (int64_t first = 0; first < std::ssize(members); first += step) {
        throw_if_cancelled();
        const auto begin = members.begin() + first;
        parts.push_back(pool(NDArray::vector<int64_t>({begin, begin + std::min(step, members.end() - begin)}), grid));
      }
      for (const int64_t member : members) places[member] = done++;
    }
    const NDArray joined = parts.size() == 1 ? parts[0] : concat(parts, 0);
    return channels_first(alike.size() == 1 ? joined : take(joined, NDArray::vector(places), 0));
  }

  /// Reads how many samples each region needs, which decides the shapes of the work.
  static std::vector<Size2d> grids_for(const Pair& samples) {
    const std::vector<int64_t> rows = samples[0].to_vector<int64_t>();
    const std::vector<int64_t> columns = samples[1].to_vector<int64_t>();
    std::vector<Size2d> grids(rows.size());
    for (std::size_t k = 0; k < rows.size(); ++k) {
      grids[k] = {std::max<int64_t>(rows[k], 1), std::max<int64_t>(columns[k], 1)};
    }
    return grids;
  }

  Size2d bins;
  Size2d extents = {};
  NDArray pixels;
  NDArray first_rows;
};

/// The two pixels around each position. Up to a pixel beyond the edge counts as on it, and further out as 0.
std::array<Taps, 2> neighbours_of(const NDArray& positions, const NDArray& counts, int64_t extent) {
  const NDArray is_inside = counts && positions >= -1 && positions <= extent;
  const NDArray at = clipbyvalue(where(is_inside, positions, 0), 0, static_cast<double>(extent - 1));
  const NDArray below = floor(at).as_type(kInt64);
  const NDArray fraction = at - floor(at);
  return {Taps{below, where(is_inside, 1 - fraction, 0)}, Taps{minimum(below + 1, extent - 1), fraction}};
}

NDArray roi_align(const Node& node) {
  const NDArray& x = node[0];
  require(node[1].rank() == 2 && node[1].extent(1) == 4 && node[2].shape() == IntSpan{node[1].extent(0)},
          "the rois must be [count, 4] and the batch indices [count], not ", node[1].shape(), " and ", node[2].shape());
  const Regions regions(x, node[2], {node.integer("output_height", 1), node.integer("output_width", 1)});
  const bool is_shifted =
      node.string("coordinate_transformation_mode", node.opset() >= 16 ? "half_pixel" : "") == "half_pixel";
  const NDArray corners =
      (node[1].as_type(promote(x.dtype(), kFloat32)) * node.real("spatial_scale", 1)) - (is_shifted ? 0.5 : 0);
  const Pair starts = {corners(Slice{}, 1), corners(Slice{}, 0)};
  const auto bin_size = [&](int axis) {
    const NDArray size = corners(Slice{}, 3 - axis) - starts[axis];
    return (is_shifted ? size : maximum(size, 1)) / regions.bins[axis];
  };
  const Pair sizes = {bin_size(0), bin_size(1)};

  const int64_t ratio = node.integer("sampling_ratio", 0);
  require(ratio >= 0, "sampling_ratio must be at least 0, not ", ratio);
  const std::vector<Size2d> grids = ratio > 0 ? std::vector(node[1].extent(0), Size2d{ratio, ratio})
                                              : Regions::grids_for({ceil(sizes[0]), ceil(sizes[1])});
  for (const Size2d& grid : grids) {
    const int64_t most = (4 * std::max(regions.extents[0], regions.extents[1])) + 256;
    require(std::max(grid[0], grid[1]) <= most, "a bin of a region would need ", IntSpan(grid),
            " samples, but in images of ", IntSpan(regions.extents), " pixels the most along an axis is ", most);
  }
  const bool takes_maximum = node.string("mode", "avg") == "max";
  return regions.pooled(grids, [&](const NDArray& chosen, Size2d grid) {
    const auto neighbours = [&](int axis) {
      const auto own = [&](const Pair& values) {
        return reshaped(take(values[axis], chosen, 0), {chosen.size(), 1, 1});
      };
      const NDArray size = own(sizes);
      const NDArray middles = iota(grid[axis]).as_type(size.dtype()) + 0.5;
      const NDArray positions =
          own(starts) + (expand_dims(iota(regions.bins[axis]), 1) * size) + (middles * size / grid[axis]);
      return neighbours_of(positions, ratio > 0 ? NDArray::scalar(true) : size > 0, regions.extents[axis]);
    };
    // ONNX's maximum is over the four weighted pixels too, not over their sum.
    NDArray values;
    const std::array<Taps, 2> columns = neighbours(1);
    for (const Taps& row : neighbours(0)) {
      for (const Taps& column : columns) {
        const NDArray weights = Regions::spread(row.weights, 0) * Regions::spread(column.weights, 1);
        const NDArray term = regions.read(chosen, row.pixels, column.pixels) * expand_dims(weights, -1);
        if (values.defined()) {
          values = takes_maximum ? maximum(values, term) : values + term;
        } else {
          values = term;
        }
      }
    }
    return reduce(values, takes_maximum ? ReduceMode::kMax : ReduceMode::kMean, {1, 2}, false).as_type(x.dtype());
  });
}

NDArray max_roi_pool(const Node& node) {
  const Dims shape = node.integers("pooled_shape");
  require(shape.size() == 2, "pooled_shape must be a height and a width, not ", IntSpan(shape));
  require(node[1].rank() == 2 && node[1].extent(1) == 5, "the rois must be [count, 5], not ", node[1].shape());
  const NDArray rois = stop_gradient(node[1]).as_type(promote(node[1].dtype(), kFloat32));
  const Regions regions(node[0], rois(Slice{}, 0), {shape[0], shape[1]});
  const NDArray corners = round(rois * node.real("spatial_scale", 1));

  // Where each bin begins, and how many pixels it has: [regions, bins, 1].
  Pair begins;
  Pair lengths;
  for (const int axis : {0, 1}) {
    const auto corner = [&](int column) { return expand_dims(narrow(corners, 1, column, 1), 2); };
    const NDArray start = corner(2 - axis);
    const NDArray size = maximum(corner(4 - axis) - start + 1, 1) / shape[axis];
    const NDArray serials = expand_dims(iota(shape[axis]), 1);
    const auto bounded = [&](const NDArray& at) {
      return minimum(maximum((start + at).as_type(kInt64), 0), regions.extents[axis]);
    };
    begins[axis] = bounded(floor(serials * size));
    lengths[axis] = bounded(ceil((serials + 1) * size)) - begins[axis];
  }
  const auto longest = [&](int axis) { return reduce(lengths[axis], ReduceMode::kMax, {1, 2}, false); };
  return regions.pooled(Regions::grids_for({longest(0), longest(1)}), [&](const NDArray& chosen, Size2d grid) {
    const Pair own = {take(lengths[0], chosen, 0), take(lengths[1], chosen, 0)};
    // Shorter bins read their last pixel again.
    const auto lines = [&](int axis) {
      return maximum(take(begins[axis], chosen, 0) + minimum(iota(grid[axis]), own[axis] - 1), 0);
    };
    const NDArray maxima = reduce(regions.read(chosen, lines(0), lines(1)), ReduceMode::kMax, {1, 2}, false);
    return where(expand_dims(own[0] > 0, 2) && expand_dims(own[1] > 0, 1), maxima, 0);
  });
}

const bool kDeclared = declare({
    {"RoiAlign", 10,
     "coordinate_transformation_mode:s=half_pixel|output_half_pixel mode:s=avg|max output_height:i output_width:i "
     "sampling_ratio:i spatial_scale:f",
     roi_align},
    {"MaxRoiPool", 1, "pooled_shape:I spatial_scale:f", max_roi_pool},
});

}  // namespace
}  // namespace ndops::onnx
