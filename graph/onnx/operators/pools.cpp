#include "graph/onnx/operators/spatial.h"
#include "ndops/ops/registry.h"
#include "ops/selection.h"

namespace ndops::onnx {
namespace {

Dims kernel_shape(const Node& node, std::size_t rank) {
  require(!node.integers("kernel_shape").empty(), "attribute 'kernel_shape' is missing");
  return window_attribute(node, "kernel_shape", rank, 1);
}

/// The windows of a pooling node.
struct Pooling {
  explicit Pooling(const Node& node)
      : x(channels_last(node[0])),
        input(spatial_extents(x.shape())),
        window(kernel_shape(node, input.size())),
        stated(padded_sliding(node, input, window)),
        sliding(stated) {
    if (!node.flag("ceil_mode")) return;
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      const int64_t stride = stated.strides[axis];
      const int64_t reach = dilated_extent(window[axis], stated.dilations[axis]);
      const int64_t end = checked_add(input[axis], stated.pad_before[axis]);
      const int64_t room = checked_add(end, stated.pad_after[axis]) - reach;
      if (room <= -stride) continue;  // no window fits, which the primitive reports
      int64_t last_start = checked_add(room, stride - 1) / stride * stride;
      if (last_start >= end && last_start > 0) last_start -= stride;  // it would see nothing but padding
      sliding.pad_after[axis] = std::max<int64_t>(last_start - end + reach, 0);
    }
  }

  NDArray run(PoolMode mode, const NDArray& a, const NDArray& b = {}) const {
    return find_op("pool").call({a, b}, sliding.after({mode, window, Dims{}})).front();
  }

  NDArray x;
  Dims input;
  Dims window;
  Sliding stated;
  /// With the further padding that ceil_mode needs.
  Sliding sliding;
};

/// Where each window's first maximum lies in the flattened input, or -1 if the window is all padding.
NDArray places_of_maxima(const Pooling& pooling, bool is_column_major) {
  constexpr int64_t kLargestExactInFloat32 = int64_t{1} << 24;
  const NDArray& x = pooling.x;
  const int64_t count = element_count(pooling.input);
  const DataType dtype = count <= kLargestExactInFloat32 ? promote(x.dtype(), kFloat32) : kFloat64;
  // Pixel numbers are routed like a gradient. They count from 1, because a window without pixels reads 0.
  const NDArray numbers =
      (iota(count) + 1).as_type(dtype).reshape(join({pooling.input, {1}}), is_column_major ? Order::kF : Order::kC);
  const NDArray pixels =
      pooling.run(PoolMode::kRoute, stop_gradient(x).as_type(dtype), broadcast(numbers, x.shape())).as_type(kInt64);
  const Dims planes = join({{x.extent(0)}, Dims::filled(pooling.input.size(), 1), {x.extent(-1)}});
  return where(pixels == 0, -1, pixels + reshaped((iota(element_count(planes)) * count) - 1, planes));
}

Arrays max_pool(const Node& node) {
  const Pooling pooling(node);
  const DataType dtype = pooling.x.dtype();
  require(is_floating(dtype) || dtype == kInt8 || dtype == kUInt8, "the input must be floating, int8 or uint8, not ",
          dtype);
  Arrays results = {channels_first(pooling.run(PoolMode::kMax, as_floating(pooling.x)).as_type(dtype))};
  if (node.output_count() > 1) results.push_back(channels_first(places_of_maxima(pooling, node.flag("storage_order"))));
  return results;
}

NDArray average_pool(const Node& node) {
  const Pooling pooling(node);
  const NDArray sums = pooling.run(PoolMode::kSum, pooling.x.as_type(promote(pooling.x.dtype(), kFloat32)));

  // Even where the padding counts, what ceil_mode adds to it doesn't.
  Dims counted = pooling.input;
  Sliding uncounted = pooling.sliding;
  for (std::size_t axis = 0; axis < counted.size() && node.flag("count_include_pad"); ++axis) {
    const int64_t after = std::min(pooling.stated.pad_after[axis], uncounted.pad_after[axis]);
    counted[axis] += std::exchange(uncounted.pad_before[axis], 0) + after;
    uncounted.pad_after[axis] -= after;
  }
  const bool are_all_whole = std::ranges::max(join({uncounted.pad_before, uncounted.pad_after})) == 0;
  const NDArray counts =
      are_all_whole
          ? NDArray::scalar(element_count(pooling.window), sums.dtype())
          : maximum(window_sums(constant_view(1, sums.dtype(), join({{1}, counted, {1}})), pooling.window, uncounted),
                    1);
  return channels_first((sums / counts).as_type(pooling.x.dtype()));
}

/// The p-th root of `sum(|x|^p)`. Its gradient at 0 is 0.
NDArray p_norm(const Node& node, const NDArray& x, const std::function<NDArray(const NDArray&)>& sum) {
  const int64_t p = node.integer("p", 2);
  require(p > 0, "p must be positive, not ", p);
  // Higher powers of ordinary values leave float32's range.
  const NDArray wide = x.as_type(promote(x.dtype(), p <= 2 ? kFloat32 : kFloat64));
  if (p == 1) return sum(abs(wide)).as_type(x.dtype());
  const NDArray sums = sum(p == 2 ? square(wide) : pow(abs(wide), p));
  const NDArray positive = where(sums == 0, 1, sums);
  return where(sums == 0, 0, p == 2 ? sqrt(positive) : pow(positive, 1 / static_cast<double>(p))).as_type(x.dtype());
}

NDArray lp_pool(const Node& node) {
  const Pooling pooling(node);
  return channels_first(p_norm(node, pooling.x, [&](const NDArray& x) { return pooling.run(PoolMode::kSum, x); }));
}

template <ReduceMode kMode>
NDArray over_all_pixels(const NDArray& x) {
  require(x.rank() >= 2, "the input must be [batch, channels, spatial...], not ", x.shape());
  return reduce(x, kMode, axis_range(2, x.rank()), true);
}

/// The indices are MaxPool's, so they count the elements of the result, whichever way its shape is given.
NDArray max_unpool(const Node& node) {
  const NDArray& x = node[0];
  require(x.rank() >= 3 && x.shape() == node[1].shape(),
          "the input and the indices must have one shape, [batch, channels, spatial...], not ", x.shape(), " and ",
          node[1].shape());
  const std::size_t rank = x.rank() - 2;
  const Dims window = kernel_shape(node, rank);
  const Dims strides = window_attribute(node, "strides", rank, 1);
  const Dims pads = window_attribute(node, "pads", 2 * rank, 0);
  Dims shape = x.shape();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    shape[axis + 2] = checked_add(checked_multiply(shape[axis + 2] - 1, strides[axis]),
                                  window[axis] - pads[axis] - pads[rank + axis]);
  }
  if (node.has_input(2)) shape = node.ints_in(2);
  require(shape.size() == rank + 2, "output_shape must have the input's rank ", x.rank(), ", but is ", IntSpan(shape));
  const int64_t size = element_count(shape);
  const NDArray zeros = constant_view(0, x.dtype(), {size});
  return reshaped(put(zeros, ids_below(node[1], size, "indices"), x, PutMode::kReplace, 0), shape);
}

const bool kDeclared = declare({
    {"MaxPool", 1, with_window_attributes("ceil_mode:i storage_order:i").c_str(), max_pool},
    {"AveragePool", 1, with_window_attributes("ceil_mode:i count_include_pad:i").c_str(), average_pool},
    {"LpPool", 2, with_window_attributes("ceil_mode:i p:i").c_str(), lp_pool},
    {"GlobalMaxPool", 1, "", [](const Node& node) { return over_all_pixels<ReduceMode::kMax>(node[0]); }},
    {"GlobalAveragePool", 1, "", [](const Node& node) { return over_all_pixels<ReduceMode::kMean>(node[0]); }},
    {"GlobalLpPool", 2, "p:i",
     [](const Node& node) { return p_norm(node, node[0], over_all_pixels<ReduceMode::kSum>); }},
    {"MaxUnpool", 9, "kernel_shape:I strides:I pads:I", max_unpool},
});

}  // namespace
}  // namespace ndops::onnx
