// Linear quantization, and matrix products of quantized numbers.

#include "graph/onnx/operator.h"
#include "graph/onnx/operators/numbers.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/reductions.h"
#include "ndops/ops/shapes.h"
#include "ops/primitives.h"

namespace ndops::onnx {
namespace {

/// A scale or a zero point for the whole of input 0, for each place along its axis, or for each block along it, in a
/// shape that broadcasts to the input's. Undefined if it is left out.
NDArray spread(const Node& node, std::size_t position) {
  if (!node.has_input(position)) return {};
  const NDArray& x = node[0];
  const NDArray& given = node[position];
  if (given.size() == 1) return reshaped(given, {});
  const int axis = normalize_axis(node.integer("axis", 1), x.rank());
  const int64_t extent = x.extent(axis);
  const int64_t block = node.integer("block_size", 0);
  require(block >= 0, "block_size must be at least 0, not ", block);
  Dims needed = {extent};
  if (block > 0) {
    needed = x.shape();
    needed[axis] = (extent / block) + (extent % block == 0 ? 0 : 1);
  }
  require(given.shape() == needed, "input ", position, " has shape ", given.shape(), ", but axis ", axis, " of shape ",
          x.shape(), " needs one number or shape ", IntSpan(needed));
  if (block > 0) return take(given, iota(extent) / block, axis);
  return reshaped(given, join({needed, Dims::filled(x.rank() - 1 - axis, 1)}));
}

/// The conversion to integers saturates.
NDArray quantized(const NDArray& steps, const NDArray& zero_point, DataType dtype) {
  require(is_integer(dtype), "quantized numbers are integers, not ", dtype);
  const NDArray whole = rint(as_working_reals(steps));
  return (zero_point.defined() ? whole + zero_point.as_type(whole.dtype()) : whole).as_type(dtype);
}

NDArray centred(const NDArray& x, const NDArray& zero_point, DataType dtype) {
  require_one_type({x, zero_point});
  return zero_point.defined() ? x.as_type(dtype) - broadcast(zero_point.as_type(dtype), x.shape()) : x.as_type(dtype);
}

NDArray lower_quantize(const Node& node) {
  const DataType dtype = node.type("output_dtype", node.has_input(2) ? node[2].dtype() : kUInt8);
  // Only since opset 23 does the scale's type decide how precise the division is.
  const DataType of_scale = is_floating(node[1].dtype()) ? node[1].dtype() : kFloat64;
  const DataType precision = node.type("precision", node.opset() < 23 ? promote(of_scale, kFloat32) : of_scale);
  return quantized(node[0].as_type(precision) / spread(node, 1).as_type(precision), spread(node, 2), dtype);
}

NDArray lower_dequantize(const Node& node) {
  const DataType of_scale = node[1].dtype();
  const DataType dtype = node.type("output_dtype", of_scale);
  return (centred(node[0], spread(node, 2), promote(of_scale, kFloat32)) * spread(node, 1)).as_type(dtype);
}

Arrays lower_dynamic_quantize(const Node& node) {
  const NDArray& x = node[0];
  const NDArray least = minimum(reduce_min(x), 0);
  const NDArray width = maximum(reduce_max(x), 0) - least;
  const NDArray scale = where(width == 0, 1, width / 255);
  const NDArray zero_point = quantized(-least / scale, {}, kUInt8);
  return {quantized(x / scale, zero_point, kUInt8), scale, zero_point};
}

/// A scale or a zero point of the right operand or, if it is for rows, of the left one.
NDArray for_matrix(const NDArray& given, bool is_for_rows) {
  if (!given.defined()) return {};
  if (given.size() == 1) return reshaped(given, {});
  return is_for_rows && given.rank() == 1 ? expand_dims(given, 1) : given;
}

/// The exact int32 product of 8-bit operands less their zero points. Floats have the fast kernels, and a sum of 256
/// such products stays below 2^24, so float32 holds it exactly.
NDArray integer_product(const NDArray& a, const NDArray& a_zero, const NDArray& b, const NDArray& b_zero) {
  constexpr int64_t kStretch = 256;
  constexpr int64_t kMostStretches = 64;
  require(size_of(a.dtype()) == 1 && size_of(b.dtype()) == 1, "the operands must have 8 bits, but are ", a.dtype(),
          " and ", b.dtype());
  const int b_axis = std::max(b.rank() - 2, 0);
  require(a.rank() > 0 && b.rank() > 0 && a.extent(-1) == b.extent(b_axis), "can't multiply shapes ", a.shape(),
          " and ", b.shape());
  const int64_t depth = a.extent(-1);
  const DataType working = depth <= kStretch * kMostStretches ? kFloat32 : kFloat64;
  const NDArray left = centred(a, for_matrix(a_zero, true), working);
  const NDArray right = centred(b, for_matrix(b_zero, false), working);
  // Going through int64 makes an overflow wrap, as a sum in int32 would.
  if (working == kFloat64) return matmul(left, right).as_type(kInt64).as_type(kInt32);
  const auto part_from = [&](int64_t begin) {
    const int64_t size = std::min(kStretch, depth - begin);
    return matmul(narrow(left, a.rank() - 1, begin, size), narrow(right, b_axis, begin, size)).as_type(kInt32);
  };
  NDArray total = part_from(0);
  for (int64_t begin = kStretch; begin < depth; begin += kStretch) total = total + part_from(begin);
  return total;
}

NDArray lower_matmul_integer(const Node& node) {
  return integer_product(node[0], node.optional(2), node[1], node.optional(3));
}

NDArray lower_qlinear_matmul(const Node& node) {
  const NDArray product = integer_product(node[0], node[2], node[3], node[5]);
  // The scales of rows and columns need the axis that a vector's product lacks.
  NDArray matrices = node[3].rank() == 1 ? expand_dims(product, -1) : product;
  if (node[0].rank() == 1) matrices = expand_dims(matrices, -2);
  const auto scale = [&](std::size_t position) { return as_working_reals(for_matrix(node[position], position == 1)); };
  const NDArray steps = matrices * (scale(1) * scale(4) / scale(6));
  return reshaped(quantized(steps, for_matrix(node[7], false), node[7].dtype()), product.shape());
}

[[maybe_unused]] const bool kIsDeclared = declare({
    {"QuantizeLinear", 10, "axis:i block_size:i output_dtype:d precision:d saturate:i", lower_quantize},
    {"DequantizeLinear", 10, "axis:i block_size:i output_dtype:d", lower_dequantize},
    {"DynamicQuantizeLinear", 11, "", lower_dynamic_quantize},
    {"MatMulInteger", 10, "", lower_matmul_integer},
    {"QLinearMatMul", 10, "", lower_qlinear_matmul},
});

}  // namespace
}  // namespace ndops::onnx
