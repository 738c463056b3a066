// The fused float32 kernel for the gradient of gelu_erf. The slope is Phi(x) + x * phi(x), and the forward result has
// the costly part: Phi(x) is y / x. The op's own derivative can't say so, since that form's derivative cancels near 0.

#include <numbers>

#include "cpu/backward_call.h"
#include "cpu/isa.h"
#include "cpu/map.h"
#include "cpu/registration.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gelu_gradient.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/softmax_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE void write_gradient(D d, const float* input, const float* result, const float* incoming, float* out) {
  constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const auto x = hn::LoadU(d, input);
  const auto is_tiny = hn::Lt(hn::Abs(x), splat(d, 0x1p-30));
  const auto below = hn::IfThenElse(is_tiny, splat(d, 0.5), hn::Div(hn::LoadU(d, result), x));
  const auto bell = excessive_exp(d, hn::Mul(hn::Mul(x, splat(d, -0.5)), x));
  const auto slope = hn::MulAdd(hn::Mul(x, splat(d, kPeak / kExcess<float>)), bell, below);
  hn::StoreU(hn::Mul(slope, hn::LoadU(d, incoming)), d, out);
}

void gradient_row(void* out, const void* const* in, unsigned /*scalars*/, int64_t count) {
  const hn::ScalableTag<float> d;
  const auto* const x = static_cast<const float*>(in[0]);
  const auto* const y = static_cast<const float*>(in[1]);
  const auto* const incoming = static_cast<const float*>(in[2]);
  auto* const results = static_cast<float*>(out);
  int64_t k = 0;
  for (; k + lanes_of(d) <= count; k += lanes_of(d)) write_gradient(d, x + k, y + k, incoming + k, results + k);
  for (; k < count; ++k) write_gradient(hn::CappedTag<float, 1>(), x + k, y + k, incoming + k, results + k);
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(gradient_row);

bool is_float32(ArraySpan arrays, const Args& /*args*/) {
  return has_plain_gradient(arrays) && arrays[0].dtype() == kFloat32;
}

void gelu_vjp(const KernelCall& call) {
  constexpr int kCost = 6;
  map({NDOPS_DISPATCH(gradient_row), kFloat32, {kFloat32, kFloat32, kFloat32}, 0, kCost}, call.outputs[0], call.inputs);
}

NDOPS_CPU_KERNEL(
    gelu_erf_vjp,
    {.run = gelu_vjp, .strided_inputs = true, .strided_outputs = true, .in_place_inputs = 3, .accepts = is_float32});

}  // namespace
}  // namespace ndops::cpu
#endif
