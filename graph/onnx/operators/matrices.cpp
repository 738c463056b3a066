// Matrix products and determinants.

#include "graph/onnx/operator.h"
#include "graph/onnx/operators/numbers.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/linalg.h"
#include "ndops/ops/nn.h"
#include "ops/primitives.h"

namespace ndops::onnx {
namespace {

NDArray lower_matmul(const Node& node) {
  require_one_type(node.inputs());
  return matmul(node[0], node[1]);
}

NDArray scaled(const NDArray& x, double factor) { return factor == 1 ? x : as_working_reals(x) * factor; }

NDArray lower_gemm(const Node& node) {
  require_one_type(node.inputs());
  require(node[0].rank() == 2 && node[1].rank() == 2, "A and B must be matrices, but have shapes ", node[0].shape(),
          " and ", node[1].shape());
  const NDArray a = node.flag("transA") ? node[0].transpose() : node[0];
  const NDArray b = node.flag("transB") ? node[1].transpose() : node[1];
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  if (!node.has_input(2) || beta == 0) return scaled(matmul(a, b), alpha).as_type(a.dtype());
  const NDArray c = scaled(node[2], beta);
  if (alpha == 1) return xw_plus_b(a, b, c).as_type(a.dtype());
  const NDArray product = scaled(matmul(a, b), alpha);
  return (product + broadcast(c, product.shape())).as_type(a.dtype());
}

NDArray lower_einsum(const Node& node) {
  require_one_type(node.inputs());
  return einsum(node.string("equation"), node.inputs());
}

[[maybe_unused]] const bool kIsDeclared = declare({
    {"MatMul", 1, "", lower_matmul},
    {"Gemm", 7, "alpha:f beta:f transA:i transB:i", lower_gemm},
    {"Einsum", 12, "equation:s", lower_einsum},
    {"Det", 11, "", [](const Node& node) { return matrix_determinant(node[0]); }},
});

}  // namespace
}  // namespace ndops::onnx
