#include "ndops/ops/math.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

/// The rectifiers' derivatives ask this of the result, so that the product before one needn't store the input.
NDArray is_above(const NDArray& y, double cutoff) { return y > NDArray::scalar(cutoff, y.dtype()); }

NDOPS_OP(relu)
    .doc("The larger of x and the cutoff. The gradient at the cutoff is 0.")
    .aliases({"RELU"})
    .input("x", kNumeric)
    .float_arg("cutoff", 0)
    .or_input()
    .composite([](const NDArray& x, double cutoff) { return maximum(x, NDArray::scalar(cutoff, x.dtype())); })
    .derivative([](const Backward& d, double cutoff) { return where(is_above(d.out, cutoff), d.grad, 0); })
    .bp_aliases({"ReluGrad"})
    .sample("[3,4]")
    .sample("[4] t=1")
    .sample("[4] []=1");

NDOPS_OP(relu6)
    .doc("relu, limited to 6.")
    .aliases({"RELU6"})
    .input("x", kNumeric)
    .float_arg("cutoff", 0)
    .or_input()
    .composite([](const NDArray& x, double cutoff) { return minimum(relu(x, cutoff), 6); })
    .derivative([](const Backward& d, double cutoff) { return where(is_above(d.out, cutoff) && d.out < 6, d.grad, 0); })
    .sample("[3,4]:-3..9");

NDOPS_OP(lrelu)
    .doc("x where it is positive, alpha * x elsewhere.")
    .aliases({"LeakyRELU", "leakyrelu"})
    .input("x", kFloating)
    .float_arg("alpha", 0.01)
    .or_input()
    .composite([](const NDArray& x, double alpha) { return where(x > 0, x, alpha * x); })
    .sample("[3,4]")
    .sample("[4] t=0.3");

NDOPS_OP(elu)
    .doc("x where it is positive, alpha * (exp(x) - 1) elsewhere.")
    .aliases({"ELU"})
    .input("x", kFloating)
    .float_arg("alpha", 1)
    .or_input()
    .in_float32()
    .composite([](const NDArray& x, double alpha) {
      // The branch that isn't taken must stay finite, or its zero gradient would become NaN.
      const NDArray positive = x > 0;
      return where(positive, x, alpha * expm1(where(positive, 0, x)));
    })
    .sample("[3,4]")
    .sample("[4] t=0.5");

NDOPS_OP(selu)
    .doc("elu with the scale and alpha that keep activations at unit variance.")
    .aliases({"SELU"})
    .input("x", kFloating)
    .in_float32()
    .composite([](const NDArray& x) { return 1.0507009873554805 * elu(x, 1.6732632423543772); })
    .sample("[3,4]");

NDOPS_OP(sigmoid)
    .doc("1 / (1 + exp(-x)).")
    .aliases({"Sigmoid"})
    .input("x")
    .elementwise(ResultType::kReal)
    .derivative([](const Backward& d) { return d.grad * d.out * (1 - d.out); })
    .sample("[3,4]");

NDOPS_OP(tanh)
    .doc("The hyperbolic tangent.")
    .aliases({"Tanh"})
    .input("x")
    .elementwise(ResultType::kReal)
    .derivative([](const Backward& d) { return d.grad * (1 - square(d.out)); })
    .bp_aliases({"TanhGrad"})
    .sample("[3,4]");

NDOPS_OP(softplus)
    .doc("log(1 + exp(x)).")
    .aliases({"SoftPlus"})
    .input("x", kFloating)
    .in_float32()
    .composite([](const NDArray& x) { return relu(x) + log1p(exp(-abs(x))); })
    .derivative([](const Backward& d, const NDArray& x) { return d.grad * sigmoid(x); })
    .bp_aliases({"SoftplusGrad"})
    .sample("[3,4]");

NDOPS_OP(softsign)
    .doc("x / (1 + |x|).")
    .aliases({"SoftSign"})
    .input("x", kFloating)
    .in_float32()
    .composite([](const NDArray& x) { return x / (1 + abs(x)); })
    .derivative([](const Backward& d, const NDArray& x) { return d.grad / square(1 + abs(x)); })
    .bp_aliases({"SoftsignGrad"})
    .sample("[3,4]");

NDOPS_OP(thresholdedrelu)
    .doc("x where it is above the threshold, 0 elsewhere.")
    .input("x", kNumeric)
    .float_arg("threshold", 0)
    .composite([](const NDArray& x, double threshold) { return where(x <= threshold, 0, x); })
    .sample("[3,4]")
    .sample("[4] t=1");

NDOPS_OP(crelu)
    .doc("relu(x) and relu(-x), joined along the last axis, which doubles.")
    .input("x", kFloating)
    .composite([](const NDArray& x) {
      require(x.rank() > 0, "x must have an axis to join along, but has rank 0");
      return concat({relu(x), relu(-x)}, -1);
    })
    .sample("[3,4]");

NDOPS_OP(prelu)
    .doc(
        "alpha * x where x is negative, x elsewhere. alpha has an element for each place along the axes of x after the "
        "first, apart from the shared axes, and may have any shape of that size. As in libnd4j, a shared axis of 0 is "
        "the last axis and -1 the one before it.")
    .input("x", kNumeric)
    .input("alpha", kFloating)
    .ints_arg("shared_axes")
    .composite([](const NDArray& x, const NDArray& alpha, IntSpan shared_axes) {
      require(x.rank() >= 2, "x must have a batch axis and at least one more, but its shape is ", x.shape());
      const int64_t last = x.rank() - 1;
      Dims shape(x.shape().subspan(1));
      for (const int64_t axis : shared_axes) {
        require(axis > -last && axis <= last, "a shared axis must be from ", 1 - last, " to ", last, ", not ", axis);
        shape[(axis > 0 ? axis : axis + last) - 1] = 1;
      }
      require(alpha.size() == element_count(shape), "alpha has shape ", alpha.shape(), " but x, of shape ", x.shape(),
              ", needs the elements of ", IntSpan(shape));
      return x * where(x < 0, reshaped(alpha, shape), 1);
    })
    .sample("[2,3,2] [3,2]")
    .sample("[2,3,2] [3] i=0")
    .sample("[2,2,1,3] [1,1,3] i=1,-1");

NDOPS_OP(hardtanh)
    .doc("x, limited to the interval from -1 to 1. The gradient passes at the ends too.")
    .aliases({"HardTanh"})
    .input("x", kFloating)
    .composite([](const NDArray& x) { return minimum(maximum(x, -1), 1); })
    .derivative([](const Backward& d, const NDArray& x) { return where(abs(x) <= 1, d.grad, 0); })
    .sample("[3,4]");

NDOPS_OP(hardsigmoid)
    .doc("0.2 * x + 0.5, limited to the interval from 0 to 1. The gradient passes at the ends too.")
    .aliases({"HardSigmoid", "hard_sigmoid"})
    .input("x", kFloating)
    .in_float32()
    .composite([](const NDArray& x) { return minimum(maximum((0.2 * x) + 0.5, 0), 1); })
    .derivative([](const Backward& d, const NDArray& x) { return where(abs(x) <= 2.5, 0.2 * d.grad, 0); })
    .sample("[3,4]:-5..5");

NDOPS_OP(rectifiedtanh)
    .doc("relu(tanh(x)).")
    .aliases({"RectifiedTanh", "rectified_tanh"})
    .input("x", kFloating)
    .composite([](const NDArray& x) { return tanh(relu(x)); })
    .sample("[3,4]");

NDOPS_OP(rationaltanh)
    .doc(
        "An approximation of 1.7159 * tanh(y) for y = 2x / 3: 1.7159 * sign(y) * (1 - 1 / (1 + |y| + y^2 + 1.41645 "
        "y^4)).")
    .aliases({"RationalTanh", "rational_tanh"})
    .input("x", kFloating)
    .in_float32()
    .composite([](const NDArray& x) {
      // The result is at its limit long before the fourth power would overflow.
      const NDArray y = minimum(maximum(x * (2.0 / 3), -1e5), 1e5);
      return 1.7159 * softsign(y * (1 + (abs(y) * (1 + (1.41645 * square(y))))));
    })
    .sample("[3,4]");

}  // namespace

NDArray relu(const NDArray& x, double cutoff) { return relu_op({&x, 1}, {cutoff}); }
NDArray relu6(const NDArray& x, double cutoff) { return relu6_op({&x, 1}, {cutoff}); }
NDArray lrelu(const NDArray& x, double alpha) { return lrelu_op({&x, 1}, {alpha}); }
NDArray elu(const NDArray& x, double alpha) { return elu_op({&x, 1}, {alpha}); }
NDArray selu(const NDArray& x) { return selu_op({&x, 1}); }
NDArray sigmoid(const NDArray& x) { return sigmoid_op({&x, 1}); }
NDArray tanh(const NDArray& x) { return tanh_op({&x, 1}); }
NDArray softplus(const NDArray& x) { return softplus_op({&x, 1}); }
NDArray softsign(const NDArray& x) { return softsign_op({&x, 1}); }

NDArray hardtanh(const NDArray& x) { return hardtanh_op({&x, 1}); }
NDArray hardsigmoid(const NDArray& x) { return hardsigmoid_op({&x, 1}); }

}  // namespace ndops
