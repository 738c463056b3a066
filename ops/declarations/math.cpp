#include "ndops/ops/math.h"

#include "ops/built_in_ops.h"
#include "ops/operands.h"

namespace ndops {
namespace {

void keeps_type(OpBuilder& op) { op.input("x").elementwise(ResultType::kPromoted).sample("[2,3]"); }
void step_function(OpBuilder& op) { op.with(keeps_type).not_differentiable(); }

NDOPS_OP(neg).doc("-x.").aliases({"Neg"}).with(keeps_type).derivative([](const Backward& d) { return -d.grad; });

NDOPS_OP(abs).doc("|x|.").aliases({"Abs"}).with(keeps_type).derivative([](const Backward& d, const NDArray& x) {
  return d.grad * sign(x);
});

NDOPS_OP(sign).doc("-1, 0 or 1; NaN for NaN.").aliases({"Sign"}).with(step_function);
NDOPS_OP(Floor).doc("x rounded down.").aliases({"floor"}).with(step_function);
NDOPS_OP(ceil).doc("x rounded up.").aliases({"Ceiling"}).with(step_function);
NDOPS_OP(rint)
    .doc("x rounded to the nearest whole number, halves to the even one.")
    .aliases({"Rint"})
    .with(step_function);

NDOPS_OP(square)
    .doc("x * x.")
    .aliases({"Square"})
    .input("x")
    .composite([](const NDArray& x) { return x * x; })
    .sample("[2,3]");

NDOPS_OP(sqrt)
    .doc("The square root.")
    .aliases({"Sqrt"})
    .with(real_function)
    .derivative([](const Backward& d) { return d.grad / (d.out + d.out); })
    .sample("[2,3]:0.2..4");

NDOPS_OP(exp)
    .doc("e to the power x.")
    .aliases({"Exp"})
    .with(real_function)
    .derivative([](const Backward& d) { return d.grad * d.out; })
    .sample("[2,3]");

NDOPS_OP(expm1)
    .doc("exp(x) - 1, accurate near 0.")
    .aliases({"Expm1"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad * exp(x); })
    .sample("[2,3]");

NDOPS_OP(log)
    .doc("The natural logarithm.")
    .aliases({"Log"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad / x; })
    .sample("[2,3]:0.2..4");

NDOPS_OP(Log1p)
    .doc("log(1 + x), accurate near 0.")
    .aliases({"log1p"})
    .with(real_function)
    .derivative([](const Backward& d, const NDArray& x) { return d.grad / (x + 1); })
    .sample("[2,3]:-0.8..3");

NDOPS_OP(round)
    .doc("x rounded to the nearest whole number, halves away from zero.")
    .aliases({"Round"})
    .with(step_function);

NDOPS_OP(trunc)
    .doc("x rounded towards zero.")
    .input("x")
    .not_differentiable()
    .composite([](const NDArray& x) { return is_floating(x.dtype()) ? where(x < 0, ceil(x), floor(x)) : x; })
    .sample("[2,3]");

NDOPS_OP(cube)
    .doc("x * x * x.")
    .aliases({"Cube"})
    .input("x")
    .in_float32()
    .composite([](const NDArray& x) { return x * x * x; })
    .sample("[2,3]");

NDOPS_OP(reciprocal)
    .doc("1 / x. As in divide, integers truncate.")
    .aliases({"Reciprocal"})
    .input("x", kNumeric)
    .composite([](const NDArray& x) { return 1 / x; })
    .sample("[2,3]:0.3..3");

NDOPS_OP(rsqrt)
    .doc("1 / sqrt(x).")
    .aliases({"RSqrt"})
    .input("x")
    .in_float32()
    .composite([](const NDArray& x) { return 1 / sqrt(x); })
    .sample("[2,3]:0.3..4");

}  // namespace

NDArray neg(const NDArray& x) { return neg_op({&x, 1}); }
NDArray abs(const NDArray& x) { return abs_op({&x, 1}); }
NDArray sign(const NDArray& x) { return sign_op({&x, 1}); }
NDArray floor(const NDArray& x) { return Floor_op({&x, 1}); }
NDArray ceil(const NDArray& x) { return ceil_op({&x, 1}); }
NDArray rint(const NDArray& x) { return rint_op({&x, 1}); }
NDArray square(const NDArray& x) { return square_op({&x, 1}); }
NDArray sqrt(const NDArray& x) { return sqrt_op({&x, 1}); }
NDArray exp(const NDArray& x) { return exp_op({&x, 1}); }
NDArray expm1(const NDArray& x) { return expm1_op({&x, 1}); }
NDArray log(const NDArray& x) { return log_op({&x, 1}); }
NDArray log1p(const NDArray& x) { return Log1p_op({&x, 1}); }

NDArray round(const NDArray& x) { return round_op({&x, 1}); }
NDArray trunc(const NDArray& x) { return trunc_op({&x, 1}); }
NDArray reciprocal(const NDArray& x) { return reciprocal_op({&x, 1}); }
NDArray rsqrt(const NDArray& x) { return rsqrt_op({&x, 1}); }

}  // namespace ndops
