#pragma once

#include "ndops/ops/declarable_op.h"
#include "ndops/ops/kernel.h"
#include "ops/activation.h"
#include "ops/window.h"

// Ops that only the passes of ops/fusion.h make. They are steps of call lists and nothing else: they aren't listed,
// and have no shape rule or derivative. A back end offers one by registering a kernel under its name, and turns a call
// down with `accepts`. The steps that it replaces are its definition. The inputs of each have one floating type.

namespace NDOPS_API ndops {

/// What follows a product: activation(product + bias + residual). Every activation keeps NaN.
struct Epilogue {
  /// The inputs after the product's two, each of which may be absent. The bias is a vector along the result's last
  /// axis. The residual has the result's shape, and any strides.
  static constexpr int kBias = 2;
  static constexpr int kResidual = 3;

  Activation activation = Activation::kNone;
  double low = 0;  ///< kClamp's bounds, which may be infinite.
  double high = 0;

  /// Reads the arguments of `fused.product` or `fused.convolution`.
  static Epilogue from(const Args& args);
};

/// `fused.product`(a, b, bias, residual): `matrix_product` and an epilogue.
const DeclarableOp& fused_product_op();
Args fused_product_args(const Epilogue& epilogue);

/// `fused.convolution`(x, w, bias, residual): a forward `convolution` and an epilogue. It has all of that op's
/// arguments, with the first three first and Sliding's last, so the same code reads both.
const DeclarableOp& fused_convolution_op();
Args fused_convolution_args(const Args& of_convolution, const Epilogue& epilogue, bool allows_winograd);
/// Of either op's arguments. False for `convolution`.
bool allows_winograd(const Args& args);

/// `fused.attention`(q, k, v, mask): softmax(scale * q k' + mask) v along the last axis, where q is [..., M, D], k is
/// [..., N, D], v is [..., N, E] and the mask, which may be absent, is [..., M, N]. All have equal leading extents and
/// any strides. The result is [..., M, E]; a row whose scores are all -inf is NaN, as in `softmax`. Its one argument is
/// the scale. Its kernels take strided outputs, so a plan may lay the result out as the next step wants it.
const DeclarableOp& fused_attention_op();
/// `fused.select_attention` is the same, except that where the mask isn't 0 it replaces the score, even a NaN.
const DeclarableOp& fused_select_attention_op();

namespace detail {
/// An elementwise one's results keep their inputs' order in memory.
const DeclarableOp& make_fused_op(std::string name, std::vector<ArgSchema> args, bool is_elementwise = false);
}  // namespace detail

}  // namespace ndops
