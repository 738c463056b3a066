#include "ndops/ops/math.h"
#include "ops/built_in_ops.h"
#include "ops/operands.h"

namespace ndops {
namespace {

/// sqrt(x * x + y * y), without overflow or underflow in the squares. The scale cancels, so it needs no gradient.
NDArray hypotenuse(const NDArray& x, const NDArray& y) {
  const NDArray scale = stop_gradient(maximum(abs(x), abs(y)));
  return where(is_inf(scale), scale, scale * sqrt(square(x / scale) + square(y / scale)));
}

NDOPS_OP(sin)
    .doc("The sine of an angle in radians.")
    .aliases({"Sin"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad * cos(x); })
    .sample("[2,3]");

NDOPS_OP(cos)
    .doc("The cosine of an angle in radians.")
    .aliases({"Cosine"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return -(d.grad * sin(x)); })
    .sample("[2,3]");

NDOPS_OP(tan)
    .doc("The tangent of an angle in radians.")
    .aliases({"Tan"})
    .with(real_function)
    .derivative([](const Backward& d) { return d.grad * (1 + square(d.out)); })
    .sample("[2,3]:-1.2..1.2");

NDOPS_OP(asin)
    .doc("The angle from -pi/2 to pi/2 whose sine is x.")
    .aliases({"ASin"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad / sqrt((1 - x) * (1 + x)); })
    .sample("[2,3]:-0.9..0.9");

NDOPS_OP(acos)
    .doc("The angle from 0 to pi whose cosine is x.")
    .aliases({"ACos"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return -d.grad / sqrt((1 - x) * (1 + x)); })
    .sample("[2,3]:-0.9..0.9");

NDOPS_OP(atan)
    .doc("The angle from -pi/2 to pi/2 whose tangent is x.")
    .aliases({"ATan"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad / (1 + square(x)); })
    .sample("[2,3]");

NDOPS_OP(tf_atan2)
    .doc("The angle of the point (x, y), from -pi to pi; y comes first. The gradients at the origin are 0.")
    .aliases({"atan2"})
    .input("y")
    .input("x")
    .elementwise(ResultType::kReal)
    .derivative([](const Backward& d, const NDArray& rise, const NDArray& run) {
      const NDArray y = rise.as_type(d.out.dtype());
      const NDArray x = run.as_type(d.out.dtype());
      const NDArray radius = hypotenuse(where(x == 0 && y == 0, 1, x), y);
      const NDArray scaled = d.grad / radius;
      return Arrays{scaled * (x / radius), -(scaled * (y / radius))};
    })
    .sample("[2,3] [3]")
    .sample("[2,1] [2,3]");

NDOPS_OP(reverse_atan2)
    .doc("The angle of the point (x, y), from -pi to pi; x comes first, as in libnd4j's legacy Atan2.")
    .aliases({"Atan2"})
    .input("x")
    .input("y")
    .composite([](const NDArray& x, const NDArray& y) { return atan2(y, x); })
    .sample("[2,3] [3]");

NDOPS_OP(sinh)
    .doc("The hyperbolic sine.")
    .aliases({"Sinh"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad * cosh(x); })
    .sample("[2,3]");

NDOPS_OP(cosh)
    .doc("The hyperbolic cosine.")
    .aliases({"Cosh"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad * sinh(x); })
    .sample("[2,3]");

NDOPS_OP(asinh)
    .doc("The inverse of sinh.")
    .aliases({"ASinh"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) {
      return d.grad / hypotenuse(x, NDArray::scalar(1, x.dtype()));
    })
    .sample("[2,3]");

NDOPS_OP(acosh)
    .doc("The inverse of cosh that isn't negative; NaN below 1.")
    .aliases({"ACosh"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad / (sqrt(x - 1) * sqrt(x + 1)); })
    .sample("[2,3]:1.2..4");

NDOPS_OP(atanh)
    .doc("The inverse of tanh.")
    .aliases({"ATanh"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad / ((1 - x) * (1 + x)); })
    .sample("[2,3]:-0.9..0.9");

}  // namespace

NDArray sin(const NDArray& x) { return sin_op({&x, 1}); }
NDArray cos(const NDArray& x) { return cos_op({&x, 1}); }
NDArray tan(const NDArray& x) { return tan_op({&x, 1}); }
NDArray asin(const NDArray& x) { return asin_op({&x, 1}); }
NDArray acos(const NDArray& x) { return acos_op({&x, 1}); }
NDArray atan(const NDArray& x) { return atan_op({&x, 1}); }
NDArray sinh(const NDArray& x) { return sinh_op({&x, 1}); }
NDArray cosh(const NDArray& x) { return cosh_op({&x, 1}); }
NDArray asinh(const NDArray& x) { return asinh_op({&x, 1}); }
NDArray acosh(const NDArray& x) { return acosh_op({&x, 1}); }
NDArray atanh(const NDArray& x) { return atanh_op({&x, 1}); }
NDArray atan2(const Operand& y, const Operand& x) { return call_arithmetic(tf_atan2_op, y, x); }

}  // namespace ndops
