#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// Swaps the last two axes; a vector has none to swap.
NDArray transposed(const NDArray& x, bool wanted = true) { return wanted && x.rank() > 1 ? move_axis(x, -1, -2) : x; }

IntSpan batch_of(const NDArray& x) { return x.shape().first(x.rank() - 2); }

void flag_among_integers(OpBuilder& op, std::initializer_list<const char*> names) {
  for (const char* name : names) op.bool_arg(name).in_list(ArgList::kI);
}

NDOPS_OP(matrix_product)
    .doc("[..., M, K] times [..., K, N], with equal types and leading axes.")
    .input("a", kNumeric)
    .input("b", kNumeric)
    .shapes([](const NDArray& a, const NDArray& b) {
      const bool fit = a.rank() >= 2 && a.rank() == b.rank() && a.dtype() == b.dtype() && batch_of(a) == batch_of(b) &&
                       a.extent(-1) == b.extent(-2);
      if (!fit) fail("can't multiply ", a.spec(), " by ", b.spec());
      return ArraySpec{a.dtype(), join({batch_of(a), {a.extent(-2), b.extent(-1)}})};
    })
    .derivative([](const Call& call, const Backward& d, const NDArray& a, const NDArray& b) {
      return Arrays{call.op.call({d.grad, transposed(b)}).front(), call.op.call({transposed(a), d.grad}).front()};
    })
    .sample("[3,4] [4,2]")
    .sample("[2,1,3] [2,3,4]");

NDArray product(const NDArray& x, const NDArray& y) {
  require(x.rank() > 0 && y.rank() > 0, "can't multiply shapes ", x.shape(), " and ", y.shape(), ": one has rank 0");
  const DataType dtype = promote(x.dtype(), y.dtype());
  const NDArray a = (x.rank() == 1 ? expand_dims(x, 0) : x).as_type(dtype);
  const NDArray b = (y.rank() == 1 ? expand_dims(y, 1) : y).as_type(dtype);
  require(a.extent(-1) == b.extent(-2), "the left operand has ", a.extent(-1), " columns (shape ", x.shape(),
          ") but the right one has ", b.extent(-2), " rows (shape ", y.shape(), "), after any transposes");
  Dims shape = broadcast_shapes(batch_of(a), batch_of(b));
  NDArray result;
  if (b.rank() == 2) {
    // One tall product, whose gradient for b needs no sum over the batch.
    result = matrix_product_op({flatten_2d(a, -1), b});
  } else {
    result = matrix_product_op(
        {broadcast(a, join({shape, a.shape().last(2)})), broadcast(b, join({shape, b.shape().last(2)}))});
  }
  if (x.rank() > 1) shape.push_back(a.extent(-2));
  if (y.rank() > 1) shape.push_back(b.extent(-1));
  return reshaped(result, shape);
}

NDOPS_OP(matmul)
    .doc(
        "alpha * x @ y + beta * z. Leading axes broadcast, and a vector is a row on the left and a column on the "
        "right. To accumulate, pass the output as z too.")
    .aliases({"dot", "gemm", "gemv", "mMul", "mmul"})
    .input("x", kNumeric)
    .input("y", kNumeric)
    .optional_input("z", kNumeric)
    .with([](OpBuilder& op) { flag_among_integers(op, {"transpose_x", "transpose_y", "transpose_result"}); })
    .float_arg("alpha", 1)
    .float_arg("beta", 0)
    .bp_adapter([](OpArgsHolder& call) {
      // libnd4j passes beta on without z, and the gradients of x and y don't depend on either.
      if (call.getNumInArrs() == 3 && call.getNumTArgs() > 1) call.getTArgs()[1] = 0;
    })
    .composite([](const NDArray& x, const NDArray& y, const NDArray& z, bool transpose_x, bool transpose_y,
                  bool transpose_result, double alpha, double beta) {
      NDArray result = product(transposed(x, transpose_x), transposed(y, transpose_y));
      result = transposed(result, transpose_result && x.rank() > 1 && y.rank() > 1);
      if (alpha != 1) result = result * alpha;
      if (beta == 0) return result;
      require(z.defined(), "beta is ", beta, ", so the array that it scales must be given as a third input");
      return result + broadcast(z, result.shape()) * beta;
    })
    .sample("[3,4] [4,2]")
    .sample("[4,3] [2,4] i=1,1,1 t=0.5")
    .sample("[2,3,4] [4,2]")
    .sample("[2,1,3,4] [3,4,2]")
    .sample("[4] [2,4,3]")
    .sample("[3,4] [4]")
    .sample("[4] [4]")
    .sample("[2,3] [3,2] [2,2] t=1,2");

NDOPS_OP(xw_plus_b)
    .doc("x @ weights + bias. The second flag says that the weights are [outputs, inputs].")
    .input("x", kNumeric)
    .input("weights", kNumeric)
    .input("bias", kNumeric)
    .with([](OpBuilder& op) { flag_among_integers(op, {"transpose_x", "transpose_weights", "transpose_bias"}); })
    .composite([](const NDArray& x, const NDArray& weights, const NDArray& bias, bool transpose_x,
                  bool transpose_weights, bool transpose_bias) {
      const NDArray result = product(transposed(x, transpose_x), transposed(weights, transpose_weights));
      return result + broadcast(transposed(bias, transpose_bias), result.shape());
    })
    .sample("[2,3] [3,4] [4]")
    .sample("[2,3] [4,3] [4] i=0,1")
    .sample("[3,2] [3,4] [4,1] i=1,0,1");

NDOPS_OP(relu_layer)
    .doc("relu(x @ weights + bias). With may_drop_nan, a device may give 0 for NaN if that is faster.")
    .input("x", kNumeric)
    .input("weights", kNumeric)
    .input("bias", kNumeric)
    .float_arg("cutoff", 0)
    .bool_arg("may_drop_nan")
    .composite([](const NDArray& x, const NDArray& weights, const NDArray& bias, double cutoff) {
      return relu(xw_plus_b(x, weights, bias), cutoff);
    })
    .sample("[2,3] [3,4] [4]")
    .sample("[2,3] [3,4] [4] b=1")
    .sample("[2,3] [3,4] [4] t=0.5");

NDOPS_OP(biasadd)
    .doc("x plus a vector along its last axis, or along axis 1 if channels_first.")
    .aliases({"bias_add"})
    .input("x", kNumeric)
    .input("bias", kNumeric)
    .bool_arg("channels_first")
    .composite([](const NDArray& x, const NDArray& bias, bool channels_first) {
      const int axis = normalize_axis(channels_first ? 1 : -1, x.rank());
      require(bias.shape() == IntSpan{x.extent(axis)}, "the bias has shape ", bias.shape(), " but x has ",
              x.extent(axis), " channels (shape ", x.shape(), ", axis ", axis, ")");
      return x + reshaped(bias, join({bias.shape(), Dims::filled(x.rank() - 1 - axis, 1)}));
    })
    .bp_aliases({"BiasAddGrad"})
    .sample("[2,3,4] [4]")
    .sample("[2,3,2,2] [3] b=1");

}  // namespace

NDArray matmul(const NDArray& x, const NDArray& y, const MatmulOptions& options) {
  return matmul_op({x, y, {}}, {options.transpose_x, options.transpose_y, false, options.alpha});
}

NDArray xw_plus_b(const NDArray& x, const NDArray& weights, const NDArray& bias) {
  return xw_plus_b_op({x, weights, bias});
}

NDArray relu_layer(const NDArray& x, const NDArray& weights, const NDArray& bias, bool may_drop_nan) {
  return relu_layer_op({x, weights, bias}, {0.0, may_drop_nan});
}

NDArray biasadd(const NDArray& x, const NDArray& bias, DataFormat data_format) {
  return biasadd_op({x, bias}, {data_format == DataFormat::kNCHW});
}

}  // namespace ndops
