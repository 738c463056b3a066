// Operators that fill a tensor, its margins or a part of it by a pattern.

#include <cmath>

#include "graph/onnx/operator.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/shapes.h"
#include "ops/rearranging.h"
#include "ops/selection.h"

namespace ndops::onnx {
namespace {

/// How many elements each axis gains at its two ends. A negative count removes some.
struct Margins {
  explicit Margins(int rank) : before(Dims::filled(rank)), after(Dims::filled(rank)) {}

  Dims before;
  Dims after;
};

/// The given axes in their order, counted from the front; all of them if there is no list.
Dims listed_axes(std::optional<Dims> axes, int rank) {
  if (!axes) return axis_range(0, rank);
  normalize_axes(*axes, rank);  // refuses a repeated one
  for (int64_t& axis : *axes) axis = normalize_axis(axis, rank);
  return *axes;
}

/// Cuts off what the negative margins remove, and leaves in `margins` what is still to be added.
NDArray cropped(const NDArray& x, Margins& margins) {
  Dims begin;
  Dims size;
  for (int axis = 0; axis < x.rank(); ++axis) {
    int64_t& before = margins.before[axis];
    int64_t& after = margins.after[axis];
    const int64_t extent = x.extent(axis);
    const int64_t total = checked_add(checked_add(extent, before), after);
    require(total >= 0, "the pads ", before, " and ", after, " remove more than axis ", axis, " of shape ", x.shape(),
            " has");
    const int64_t first = -std::clamp<int64_t>(before, -extent, 0);
    size.push_back(std::max<int64_t>(extent - first + std::min<int64_t>(after, 0), 0));
    begin.push_back(size.back() > 0 ? first : 0);
    before = std::clamp<int64_t>(before, 0, total - size.back());
    after = total - size.back() - before;
  }
  return x.shape() == size ? x : subarray(x, begin, size, Dims::filled(x.rank(), 1));
}

NDArray framed(const NDArray& given, Margins margins, const NDArray& value) {
  NDArray x = cropped(given, margins);
  Dims shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] += margins.before[axis] + margins.after[axis];
  if (x.shape() == shape) return x;
  const NDArray background = broadcast(operand_as(value, x.dtype()), shape);
  return x.size() == 0 ? background : overwrite_subarray(background, x, margins.before, Dims::filled(x.rank(), 1));
}

/// For positions beyond an axis, however far, those on it that they repeat.
NDArray sources_of(const NDArray& positions, int64_t extent, std::string_view mode) {
  if (mode == "edge") return minimum(maximum(positions, 0), extent - 1);
  if (mode == "wrap" || extent == 1) return positions % extent;
  const int64_t period = checked_multiply(2, extent - 1);
  const NDArray phase = positions % period;
  return minimum(phase, period - phase);
}

NDArray continued(const NDArray& given, Margins margins, std::string_view mode) {
  NDArray x = cropped(given, margins);
  // The last axis goes first, so that its single elements are picked while the array is smallest.
  for (int axis = x.rank(); axis-- > 0;) {
    const int64_t before = margins.before[axis];
    const int64_t after = margins.after[axis];
    if (before == 0 && after == 0) continue;
    const int64_t extent = x.extent(axis);
    require(extent > 0, "mode '", mode, "' repeats elements, but axis ", axis, " of shape ", given.shape(),
            " is left with none");
    const auto margin = [&](int64_t first, int64_t count) {
      return take(x, sources_of(iota(count) + first, extent, mode), axis);
    };
    x = concat({margin(-before, before), x, margin(extent, after)}, axis);
  }
  return x;
}

NDArray padded(const Node& node) {
  const NDArray& x = node[0];
  const Dims pads = node.opset() < 11 ? node.integers("pads") : node.ints_in(1);
  const Dims axes = listed_axes(node.has_input(3) ? std::optional(node.ints_in(3)) : std::nullopt, x.rank());
  require(pads.size() == 2 * axes.size(), "needs two pads for each of the axes ", IntSpan(axes), ", but got ",
          IntSpan(pads));
  Margins margins(x.rank());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    margins.before[axes[k]] = pads[k];
    margins.after[axes[k]] = pads[axes.size() + k];
  }
  const std::string mode = node.string("mode", "constant");
  if (mode != "constant") return continued(x, margins, mode);
  // Some exporters leave the value out by giving an empty tensor.
  const bool has_value = node.has_input(2) && node[2].size() > 0;
  return framed(x, margins, has_value ? node[2] : NDArray::scalar(node.real("value", 0), x.dtype()));
}

NDArray centred(const Node& node) {
  const NDArray& x = node[0];
  const Dims shape = node.ints_in(1);
  const Dims axes = listed_axes(node.has("axes") ? std::optional(node.integers("axes")) : std::nullopt, x.rank());
  require(shape.size() == axes.size(), "needs an extent for each of the axes ", IntSpan(axes), ", but got ",
          IntSpan(shape));
  element_count(shape);  // refuses a negative extent
  Margins margins(x.rank());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const int64_t gain = shape[k] - x.extent(axes[k]);
    margins.before[axes[k]] = gain / 2;
    margins.after[axes[k]] = gain - (gain / 2);
  }
  return framed(x, margins, NDArray::scalar(0, x.dtype()));
}

NDArray constant_of_shape(const Node& node) {
  const NDArray value = node.has("value") ? node.tensor("value") : NDArray::scalar(0.0F);
  return broadcast(operand_as(value, value.dtype()), node.ints_in(0));
}

NDArray stepped(const Node& node) {
  const DataType dtype = node[0].dtype();
  if (!is_floating(dtype)) {
    return range(node[0].item<int64_t>(), node[1].item<int64_t>(), node[2].item<int64_t>(), dtype);
  }
  // `range` never includes the limit, but ONNX's count does where the quotient rounds up.
  const auto start = node[0].item<double>();
  const auto limit = node[1].item<double>();
  const auto step = node[2].item<double>();
  require(step != 0, "the step is 0");
  const double count = std::ceil((dtype == kFloat64 ? limit - start : convert<float>(limit - start)) / step);
  require(count < 0x1p59, "the range from ", start, " to ", limit, " by ", step, " has no end");
  const NDArray steps = iota(static_cast<int64_t>(std::max(count, 0.0))).as_type(kFloat64);
  return ((steps * operand_as(node[2], kFloat64)) + operand_as(node[0], kFloat64)).as_type(dtype);
}

/// [rows, 1]: the column in which each row of x's matrices meets a diagonal.
NDArray diagonal_columns(const NDArray& x, const NDArray& offset) {
  const int64_t rows = x.extent(-2);
  return reshaped(iota(rows), {rows, 1}) + minimum(maximum(operand_as(offset, kInt64), -rows), x.extent(-1));
}

NDArray eye_like(const Node& node) {
  const NDArray& x = node[0];
  require(x.rank() == 2, "needs a matrix, not shape ", x.shape());
  const DataType dtype = node.type("dtype", x.dtype());
  if (x.size() == 0) return constant_view(0, dtype, x.shape());
  return (iota(x.extent(1)) == diagonal_columns(x, NDArray::scalar(node.integer("k", 0)))).as_type(dtype);
}

/// Unlike `triu` and `tril`, it doesn't read the offset.
NDArray triangle(const Node& node) {
  const NDArray& x = node[0];
  require(x.rank() >= 2, "needs a matrix or a batch of them, not shape ", x.shape());
  if (x.size() == 0) return x;
  const NDArray columns = iota(x.extent(-1));
  const NDArray edge = diagonal_columns(x, node.has_input(1) ? node[1] : NDArray::scalar(0));
  return where(node.flag("upper", true) ? columns >= edge : columns <= edge, x, NDArray::scalar(0, x.dtype()));
}

NDArray one_hot(const Node& node) {
  const auto depth = node[1].item<int64_t>();
  require(depth > 0, "the depth must be positive, not ", depth);
  require(node[2].size() == 2, "the values must be [off, on], but have shape ", node[2].shape());
  const NDArray values = flattened(node[2]);
  NDArray indices = is_floating(node[0].dtype()) ? node[0].as_type(kInt64) : as_int64_indices(node[0]);
  if (node.opset() >= 11) indices = where(indices < 0, indices + depth, indices);
  const int axis = normalize_axis(node.integer("axis", -1), indices.rank() + 1);
  Dims along_axis = Dims::filled(indices.rank() + 1, 1);
  along_axis[axis] = depth;
  return where(expand_dims(indices, axis) == reshaped(iota(depth), along_axis), values[1], values[0]);
}

const bool kDeclared = declare({
    {"Pad", 2, "mode:s=constant|reflect|edge|wrap pads:I value:f", &padded},
    {"CenterCropPad", 18, "axes:I", &centred},
    {"ConstantOfShape", 9, "value:t", &constant_of_shape},
    {"Range", 11, "", &stepped},
    {"EyeLike", 9, "dtype:d k:i", &eye_like},
    {"Trilu", 14, "upper:i", &triangle},
    {"OneHot", 9, "axis:i", &one_hot},
});

}  // namespace
}  // namespace ndops::onnx
