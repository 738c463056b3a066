// Operators that read shapes, and that reshape, cut and join tensors. Exported models do their shape arithmetic with
// these, again for each new length, so they call as few ops as they can.

#include "ndops/ops/shapes.h"

#include <limits>

#include "graph/onnx/operator.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/registry.h"
#include "ops/primitives.h"

namespace ndops::onnx {
namespace {

/// A list that older opsets give as an attribute and newer ones as an input.
Dims list_of(const Node& node, std::string_view attribute, std::size_t input) {
  return node.has_input(input) ? node.ints_in(input) : node.integers(attribute);
}

int64_t from_front(int64_t position, int64_t extent) { return position < 0 ? position + extent : position; }

NDArray extents(const Node& node) {
  const IntSpan shape = node[0].shape();
  const int64_t rank = std::ssize(shape);
  const int64_t start = std::clamp<int64_t>(from_front(node.integer("start", 0), rank), 0, rank);
  const int64_t end = std::clamp(from_front(node.integer("end", rank), rank), start, rank);
  return NDArray::vector<int64_t>({shape.begin() + start, shape.begin() + end});
}

NDArray reshape(const Node& node) {
  const NDArray& x = node[0];
  const Dims asked = node.ints_in(1);
  Dims shape = asked;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 0 || node.flag("allowzero")) continue;
    require(axis < x.rank(), "extent ", axis, " of ", IntSpan(asked), " is 0, but shape ", x.shape(),
            " has none there to copy");
    shape[axis] = x.extent(axis);
  }
  Dims known = shape;
  int64_t* const unknown = std::ranges::find(known, -1);
  const bool infers = unknown != known.end();
  if (infers) *unknown = 1;
  require(std::ranges::all_of(known, [](int64_t extent) { return extent >= 0; }), "shape ", IntSpan(asked),
          " may have one -1, and no other negative extent");
  const int64_t count = element_count(known);
  if (infers && count == 0) return x.reshape(shape);
  if (infers ? x.size() % count == 0 : x.size() == count) {
    if (infers) *unknown = x.size() / count;
    return reshaped(x, known);
  }
  const bool batch_differs = x.rank() > 0 && count > 0 && !shape.empty() && shape[0] > 0 && shape[0] != x.extent(0) &&
                             x.size() % (count / shape[0]) == 0;
  fail("can't reshape ", x.shape(), " to ", IntSpan(asked),
       batch_differs ? "; the first extent differs, so the batch size was probably fixed at export"
                     : "; the model may have been exported for one batch size or length");
}

NDArray squeezed(const Node& node) {
  const NDArray& x = node[0];
  const Dims axes = list_of(node, "axes", 1);
  for (const int64_t axis : axes) {
    require(x.extent(axis) == 1, "axis ", axis, " of shape ", x.shape(), " can't be dropped, as its extent isn't 1");
  }
  return squeeze(x, axes);
}

NDArray unsqueezed(const Node& node) {
  require(node.has("axes") || node.has_input(1), "the axes are missing");
  const Dims axes = list_of(node, "axes", 1);
  Dims shape = node[0].shape();
  const std::size_t rank = shape.size() + axes.size();
  require(rank <= kMaxRank, "the result would have rank ", rank, ", but the most is ", kMaxRank);
  for (const int64_t axis : normalize_axes(axes, static_cast<int>(rank))) shape.insert_at(axis, 1);
  return reshaped(node[0], shape);
}

NDArray expanded(const Node& node) {
  const Dims shape = node.ints_in(1);
  element_count(shape);  // refuses a negative extent
  return broadcast(node[0], broadcast_shapes(node[0].shape(), shape));
}

NDArray tiled(const Node& node) {
  const Dims repeats = node.ints_in(1);
  require(std::ssize(repeats) == node[0].rank(), "needs a count for each axis of shape ", node[0].shape(), ", but got ",
          IntSpan(repeats));
  return tile(node[0], repeats);
}

/// Inputs that add nothing along the axis are left out, so joining an empty cache copies nothing.
NDArray joined(const Node& node) {
  const int64_t axis = node.integer("axis");
  Arrays parts;
  for (std::size_t k = 0; k < node.inputs().size(); ++k) {
    if (node[k].shape() != IntSpan{0} && node[k].extent(axis) > 0) parts.push_back(node[k]);
  }
  if (parts.size() == 1) return parts[0];
  return concat(parts.empty() ? node.inputs() : ArraySpan(parts), axis);
}

Arrays parts(const Node& node) {
  const NDArray& x = node[0];
  const int64_t axis = node.integer("axis", 0);
  const int64_t count = node.output_count();
  constexpr int64_t kMostParts = int64_t{1} << 20U;  // a damaged .ndg file can state any count
  require(count <= kMostParts, "it can have at most ", kMostParts, " outputs, not ", count);
  require(node.integer("num_outputs", count) == count, "num_outputs is ", node.integer("num_outputs", count),
          ", but the node has ", count, " outputs");
  Dims sizes = list_of(node, "split", 1);
  if (sizes.empty()) {
    int64_t left = x.extent(axis);
    if (node.opset() < 18 || left % count == 0) return split(x, count, axis);
    const int64_t most = (left / count) + 1;
    for (; std::ssize(sizes) < count; left -= sizes.back()) sizes.push_back(std::min(most, left));
  }
  require(std::ssize(sizes) == count && std::ranges::min(sizes) >= 0, "needs a size of 0 or more for each of its ",
          count, " outputs, but got ", IntSpan(sizes));
  return split_v(x, sizes, axis);
}

/// The first position and the number of elements. Unlike in Python, a backward slice that starts before the axis
/// starts at its first element.
std::pair<int64_t, int64_t> run_of(int64_t start, int64_t end, int64_t step, int64_t extent) {
  require(step != 0, "a step is 0");
  if (extent == 0) return {0, 0};
  // Exporters write the greatest integer for "to the end", and ONNX Runtime reads it so in both directions.
  const bool is_open = end == std::numeric_limits<std::int32_t>::max() || end == std::numeric_limits<int64_t>::max();
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t first = std::clamp<int64_t>(from_front(start, extent), 0, extent + lowest);
  const int64_t stop = is_open && step < 0 ? -1 : std::clamp(from_front(end, extent), lowest, extent + lowest);
  if (step > 0 ? stop <= first : stop >= first) return {0, 0};
  return {first, ((stop - first + (step > 0 ? -1 : 1)) / step) + 1};
}

NDArray sliced(const Node& node) {
  const NDArray& x = node[0];
  const Dims starts = list_of(node, "starts", 1);
  const Dims ends = list_of(node, "ends", 2);
  Dims axes = list_of(node, "axes", 3);
  if (axes.empty()) axes = axis_range(0, std::ssize(starts));
  const Dims steps = node.has_input(4) ? node.ints_in(4) : Dims::filled(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(), "starts ",
          IntSpan(starts), ", ends ", IntSpan(ends), ", axes ", IntSpan(axes), " and steps ", IntSpan(steps),
          " differ in length");
  normalize_axes(axes, x.rank());  // refuses a repeated one
  Dims begin = Dims::filled(x.rank());
  Dims size = x.shape();
  Dims step = Dims::filled(x.rank(), 1);
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const int axis = normalize_axis(axes[k], x.rank());
    std::tie(begin[axis], size[axis]) = run_of(starts[k], ends[k], steps[k], x.extent(axis));
    if (size[axis] > 1) step[axis] = steps[k];
  }
  return subarray(x, begin, size, step);
}

NDArray depth_to_space(const Node& node) {
  const int64_t block = node.integer("blocksize");
  NDArray x = node[0];
  require(x.rank() == 4 && block > 0 && x.extent(1) % checked_multiply(block, block) == 0, "shape ", x.shape(),
          " must be [batch, channels, height, width], with channels for whole square blocks of size ", block);
  const int64_t batch = x.extent(0);
  const int64_t channels = x.extent(1) / block / block;
  const int64_t rows = x.extent(2);
  const int64_t columns = x.extent(3);
  x = node.string("mode", "DCR") == "DCR"
          ? reshaped(x, {batch, block, block, channels, rows, columns}).permute({0, 3, 4, 1, 5, 2})
          : reshaped(x, {batch, channels, block, block, rows, columns}).permute({0, 1, 4, 2, 5, 3});
  return reshaped(x, {batch, channels, checked_multiply(rows, block), checked_multiply(columns, block)});
}

NDArray space_to_depth(const Node& node) {
  return call_op("space_to_depth", {node[0]}, {{"block_size", node.integer("blocksize")}, {"data_format", "NCHW"}})[0];
}

const bool kDeclared = declare({
    {"Shape", 1, "start:i end:i", &extents},
    {"Size", 1, "", [](const Node& node) { return NDArray::scalar(node[0].size()); }},
    {"Reshape", 5, "allowzero:i", &reshape},
    {"Flatten", 1, "axis:i", [](const Node& node) { return flatten_2d(node[0], node.integer("axis", 1)); }},
    {"Squeeze", 1, "axes:I", &squeezed},
    {"Unsqueeze", 1, "axes:I", &unsqueezed},
    {"Transpose", 1, "perm:I", [](const Node& node) { return node[0].permute(node.integers("perm")); }},
    {"Expand", 8, "", &expanded},
    {"Tile", 6, "", &tiled},
    {"Concat", 4, "axis:i", &joined},
    {"Split", 2, "axis:i split:I num_outputs:i", &parts},
    {"Slice", 1, "starts:I ends:I axes:I", &sliced},
    {"DepthToSpace", 1, "blocksize:i mode:s=DCR|CRD", &depth_to_space},
    {"SpaceToDepth", 1, "blocksize:i", &space_to_depth},
});

}  // namespace
}  // namespace ndops::onnx
