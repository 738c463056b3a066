#pragma once

#include "ndops/ops/elementwise.h"

// More elementwise ops: trigonometry, special functions, smooth activations and bits. Operands broadcast, and the
// real functions give float32 for integers.

namespace NDOPS_API ndops {

NDArray sin(const NDArray& x);
NDArray cos(const NDArray& x);
NDArray tan(const NDArray& x);
NDArray asin(const NDArray& x);
NDArray acos(const NDArray& x);
NDArray atan(const NDArray& x);
/// The angle of the point (x, y). The op's name is `tf_atan2`.
NDArray atan2(const Operand& y, const Operand& x);
NDArray sinh(const NDArray& x);
NDArray cosh(const NDArray& x);
NDArray asinh(const NDArray& x);
NDArray acosh(const NDArray& x);
NDArray atanh(const NDArray& x);

NDArray rsqrt(const NDArray& x);
NDArray reciprocal(const NDArray& x);
/// Halves go away from zero; `rint` takes them to the even neighbour.
NDArray round(const NDArray& x);
NDArray trunc(const NDArray& x);
/// The remainder has the sign of x.
NDArray fmod(const Operand& x, const Operand& y);
/// x / y, but 0 where y is 0.
NDArray divide_no_nan(const NDArray& x, const NDArray& y);
NDArray is_nan(const NDArray& x);
NDArray is_inf(const NDArray& x);

NDArray erf(const NDArray& x);
NDArray erfc(const NDArray& x);
NDArray lgamma(const NDArray& x);
NDArray digamma(const NDArray& x);
NDArray polygamma(const NDArray& n, const NDArray& x);
NDArray zeta(const NDArray& x, const NDArray& q);
NDArray igamma(const NDArray& a, const NDArray& x);
NDArray igammac(const NDArray& a, const NDArray& x);
NDArray betainc(const NDArray& a, const NDArray& b, const NDArray& x);

enum class GeluForm : std::uint8_t { kExact, kTanh };
NDArray gelu(const NDArray& x, GeluForm form = GeluForm::kExact);
NDArray silu(const NDArray& x);
NDArray mish(const NDArray& x);
NDArray logsigmoid(const NDArray& x);
NDArray hardsigmoid(const NDArray& x);
NDArray hardtanh(const NDArray& x);

NDArray bitwise_and(const Operand& x, const Operand& y);
NDArray bitwise_or(const Operand& x, const Operand& y);
NDArray bitwise_xor(const Operand& x, const Operand& y);
NDArray toggle_bits(const NDArray& x);
/// A count that is negative, or not less than the type's width, shifts every bit out.
NDArray shift_bits(const Operand& x, const Operand& count);
/// Signed types keep their sign.
NDArray rshift_bits(const Operand& x, const Operand& count);
/// The same bytes as another type. If the widths differ, a last axis holds the parts of each wider element.
NDArray bitcast(const NDArray& x, DataType dtype);

}  // namespace ndops
