// Fused float32 kernels for the gradients of softmax and log_softmax along the last axis, and for the two softmax
// cross-entropies and their gradients, which never store the log-probabilities. Each row goes through all its steps
// while it is in the cache.

#include <cmath>

#include "cpu/backward_call.h"
#include "cpu/isa.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ops/dense.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/softmax_gradients.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/softmax_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// Calls `body(d, row, first)` for each row of x, where `first` is the place of its first element.
template <class Body>
void for_each_row(const ArrayView& x, int64_t cost, const Body& body) {
  constexpr int64_t kCostOfRow = 128;
  const int64_t length = x.shape().back();
  parallel_for(x.size() / length, grain_for((cost * length) + kCostOfRow), [&](int64_t begin, int64_t end) HWY_ATTR {
    const hn::ScalableTag<float> d;
    for (int64_t row = begin; row < end; ++row) {
      if (length >= lanes_of(d)) {
        body(d, row, row * length);
      } else {
        body(hn::CappedTag<float, 1>(), row, row * length);
      }
    }
  });
}

void softmax_backward(const KernelCall& call, bool logarithm) {
  const Dense result(call.inputs[1], kFloat32);
  const Dense incoming(call.inputs[2], kFloat32);
  const int64_t length = result.view().shape().back();
  for_each_row(result.view(), logarithm ? 8 : 3, [&](auto d, int64_t /*row*/, int64_t first) HWY_ATTR {
    const auto y = [d, from = result.as<float>() + first](int64_t k) HWY_ATTR { return hn::LoadU(d, from + k); };
    const auto g = [d, from = incoming.as<float>() + first](int64_t k) HWY_ATTR { return hn::LoadU(d, from + k); };
    float* const out = call.outputs[0].as<float>() + first;
    if (logarithm) {
      const auto total = splat(d, sum_over(d, length, g));
      write_row(d, out, length, false,
                [=](int64_t k) HWY_ATTR { return hn::NegMulAdd(vector_form(functors::Exp(), d, y(k)), total, g(k)); });
    } else {
      const auto total = splat(d, sum_over(d, length, [=](int64_t k) HWY_ATTR { return hn::Mul(y(k), g(k)); }));
      write_row(d, out, length, false, [=](int64_t k) HWY_ATTR { return hn::Mul(y(k), hn::Sub(g(k), total)); });
    }
  });
}

constexpr int64_t kCostOfPowers = 6;

/// A row's log-probabilities are x - greatest - log_sum. The greatest may drop NaN, which the sum keeps.
struct Normalizer {
  float greatest;
  float log_sum;
};

template <class D>
Normalizer normalizer_of(D d, const float* x, int64_t length) {
  const float greatest = greatest_of(d, x, length);
  const double sum = sum_over(d, length, [=, most = hn::Set(d, greatest)](int64_t k) HWY_ATTR {
    return excessive_exp(d, hn::Sub(hn::LoadU(d, x + k), most));
  });
  return {greatest, static_cast<float>(std::log(sum / kExcess<float>))};
}

/// Writes the row's softmax times a number, and gives that number.
template <class D>
double write_powers(D d, const float* x, float* out, int64_t length) {
  return sum_over(d, length, [=, most = hn::Set(d, greatest_of(d, x, length))](int64_t k) HWY_ATTR {
    const auto power = excessive_exp(d, hn::Sub(hn::LoadU(d, x + k), most));
    hn::StoreU(power, d, out + k);
    return power;
  });
}

void sparse_loss(const KernelCall& call, const int64_t* classes) {
  const ArrayView& logits = call.inputs[1];
  const int64_t length = logits.shape().back();
  for_each_row(logits, kCostOfPowers, [&](auto d, int64_t row, int64_t first) HWY_ATTR {
    const float* const x = logits.as<float>() + first;
    const auto [greatest, log_sum] = normalizer_of(d, x, length);
    call.outputs[0].as<float>()[row] = log_sum - (x[classes[row] + (classes[row] < 0 ? length : 0)] - greatest);
  });
}

void sparse_backward(const KernelCall& call, const int64_t* classes) {
  const ArrayView& logits = call.inputs[1];
  const int64_t length = logits.shape().back();
  for_each_row(logits, kCostOfPowers, [&](auto d, int64_t row, int64_t first) HWY_ATTR {
    float* const out = call.outputs[0].as<float>() + first;
    const float incoming = call.inputs[3].as<float>()[row];
    const double sum = write_powers(d, logits.as<float>() + first, out, length);
    // In one factor, a small gradient would underflow.
    write_row(d, out, length, false, [=, scale = splat(d, 1 / sum)](int64_t k) HWY_ATTR {
      return hn::Mul(hn::Mul(hn::LoadU(d, out + k), scale), hn::Set(d, incoming));
    });
    out[classes[row] + (classes[row] < 0 ? length : 0)] -= incoming;
  });
}

void dense_loss(const KernelCall& call) {
  const ArrayView& logits = call.inputs[0];
  const int64_t length = logits.shape().back();
  for_each_row(logits, kCostOfPowers, [&](auto d, int64_t row, int64_t first) HWY_ATTR {
    const float* const x = logits.as<float>() + first;
    const float* const labels = call.inputs[1].as<float>() + first;
    const Normalizer normalizer = normalizer_of(d, x, length);
    const double sum = sum_over(d, length, [=](int64_t k) HWY_ATTR {
      const auto label = hn::LoadU(d, labels + k);
      const auto lowered = hn::Sub(hn::LoadU(d, x + k), hn::Set(d, normalizer.greatest));
      const auto log = hn::Sub(lowered, hn::Set(d, normalizer.log_sum));
      const auto is_masked = hn::And(hn::Eq(label, hn::Zero(d)), hn::Eq(log, splat(d, -kInfinity)));
      return hn::IfThenZeroElse(is_masked, hn::Mul(label, log));
    });
    call.outputs[0].as<float>()[row] = static_cast<float>(0 - sum);
  });
}

void dense_backward(const KernelCall& call) {
  const ArrayView& logits = call.inputs[0];
  const int64_t length = logits.shape().back();
  for_each_row(logits, kCostOfPowers, [&](auto d, int64_t row, int64_t first) HWY_ATTR {
    float* const out = call.outputs[0].as<float>() + first;
    const auto label = [d, from = call.inputs[1].as<float>() + first](int64_t k)
                           HWY_ATTR { return hn::LoadU(d, from + k); };
    const auto incoming = hn::Set(d, call.inputs[3].as<float>()[row]);
    const auto scale = splat(d, 1 / write_powers(d, logits.as<float>() + first, out, length));
    const auto total = splat(d, sum_over(d, length, label));
    write_row(d, out, length, false, [=](int64_t k) HWY_ATTR {
      return hn::Mul(hn::MulSub(hn::Mul(hn::LoadU(d, out + k), scale), total, label(k)), incoming);
    });
  });
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(softmax_backward);
HWY_EXPORT(sparse_loss);
HWY_EXPORT(sparse_backward);
HWY_EXPORT(dense_loss);
HWY_EXPORT(dense_backward);

/// The composites do better on many short rows, which they take several at a time.
bool has_suitable_rows(const NDArray& x, int64_t axis) {
  constexpr int64_t kShortest = 8;
  constexpr int64_t kFewElements = 512;
  return x.dtype() == kFloat32 && x.rank() > 0 && x.size() > 0 && normalize_axis(axis, x.rank()) == x.rank() - 1 &&
         (x.extent(-1) >= kShortest || x.size() <= kFewElements);
}

bool takes_softmax(ArraySpan arrays, const Args& args) {
  return has_plain_gradient(arrays) && has_suitable_rows(arrays[1], args[0].as_int());
}

bool takes_dense(ArraySpan arrays, const Args& args) {
  return has_suitable_rows(arrays[0], args[0].as_int()) && arrays[1].dtype() == kFloat32;
}

bool takes_dense_backward(ArraySpan arrays, const Args& args) {
  return takes_dense(arrays, args) && has_plain_gradient(arrays) && !is_wanted(args, 1);
}

bool takes_sparse(ArraySpan arrays, const Args& /*args*/) {
  return has_suitable_rows(arrays[1], -1) && arrays[0].dtype() != kUInt64;
}

bool takes_sparse_backward(ArraySpan arrays, const Args& args) {
  return takes_sparse(arrays, args) && has_plain_gradient(arrays) && !is_wanted(args, 0);
}

template <bool kLogarithm>
void softmax_vjp(const KernelCall& call) {
  NDOPS_DISPATCH(softmax_backward)(call, kLogarithm);
}

template <bool kIsBackward>
void sparse(const KernelCall& call) {
  const Dense classes(call.inputs[0], kInt64);
  const IntSpan shape = call.inputs[1].shape();
  for (const int64_t index : std::span(classes.as<int64_t>(), call.inputs[0].size())) {
    if (index >= -shape.back() && index < shape.back()) continue;
    fail("index ", index, " is out of range for axis ", shape.size() - 1, " of shape ", shape);
  }
  (kIsBackward ? NDOPS_DISPATCH(sparse_backward) : NDOPS_DISPATCH(sparse_loss))(call, classes.as<int64_t>());
}

template <bool kIsBackward>
void dense(const KernelCall& call) {
  (kIsBackward ? NDOPS_DISPATCH(dense_backward) : NDOPS_DISPATCH(dense_loss))(call);
}

// These two take strides so that x, which they don't read, isn't copied.
NDOPS_CPU_KERNEL(softmax_vjp, {.run = softmax_vjp<false>, .strided_inputs = true, .accepts = takes_softmax});
NDOPS_CPU_KERNEL(log_softmax_vjp, {.run = softmax_vjp<true>, .strided_inputs = true, .accepts = takes_softmax});
NDOPS_CPU_KERNEL(softmax_cross_entropy_loss_with_logits, {.run = dense<false>, .accepts = takes_dense});
NDOPS_CPU_KERNEL(softmax_cross_entropy_loss_with_logits_vjp, {.run = dense<true>, .accepts = takes_dense_backward});
NDOPS_CPU_KERNEL(sparse_softmax_cross_entropy_loss_with_logits, {.run = sparse<false>, .accepts = takes_sparse});
NDOPS_CPU_KERNEL(sparse_softmax_cross_entropy_loss_with_logits_vjp,
                 {.run = sparse<true>, .accepts = takes_sparse_backward});

}  // namespace
}  // namespace ndops::cpu
#endif
