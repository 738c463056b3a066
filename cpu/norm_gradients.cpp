// Fused float32 kernels for the gradients of layer_norm and rms_norm along the last axis. They work out a row's moments
// again while it is in the cache.

#include <cmath>

#include "cpu/backward_call.h"
#include "cpu/isa.h"
#include "cpu/registration.h"
#include "cpu/threshold.h"
#include "ops/dense.h"
#include "ops/last_axis.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm_gradients.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/vector_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

struct Job {
  const float* x;
  const float* gain;
  const float* incoming;
  float* of_x;  ///< Null if it isn't wanted.
  int64_t length;
  float epsilon;
  bool centres;
};

/// Rows take each step in groups, so that one's sums and square root needn't end before the next one's start.
constexpr int64_t kMostRowsInGroup = 8;

/// Adds the rows' shares of the parameters' gradients to `of_gain` and `of_bias`.
template <class D>
void go_back(D d, const Job job, int64_t first, int64_t rows, float* of_gain, float* of_bias) {
  const int64_t length = job.length;
  const double share = 1 / static_cast<double>(length);
  std::array<float, kMostRowsInGroup> origins = {};
  std::array<float, kMostRowsInGroup> means = {};
  std::array<float, kMostRowsInGroup> scales;
  const auto centred = [&](int64_t row) HWY_ATTR {
    return [d, from = job.x + ((first + row) * length), origin = hn::Set(d, origins[row]),
            mean = hn::Set(d, means[row])](int64_t k)
               HWY_ATTR { return hn::Sub(hn::Sub(hn::LoadU(d, from + k), origin), mean); };
  };
  const auto incoming = [&](int64_t row, int64_t k)
                            HWY_ATTR { return hn::LoadU(d, job.incoming + ((first + row) * length) + k); };
  for (int64_t row = 0; job.centres && row < rows; ++row) {
    origins[row] = job.x[(first + row) * length];  // as in the forward pass
    means[row] = static_cast<float>(sum_over(d, length, centred(row)) * share);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const double squares = sum_over(d, length, [x = centred(row)](int64_t k) HWY_ATTR { return hn::Mul(x(k), x(k)); });
    const float power = static_cast<float>(squares * share) + job.epsilon;
    scales[row] = power == 0 ? 0 : 1 / std::sqrt(power);
  }
  const auto standard = [&](int64_t row) HWY_ATTR {
    return [x = centred(row), scale = hn::Set(d, scales[row])](int64_t k) HWY_ATTR { return hn::Mul(x(k), scale); };
  };
  write_row(d, of_gain, length, false, [&](int64_t k) HWY_ATTR {
    auto sum = hn::Zero(d);
    for (int64_t row = 0; row < rows; ++row) sum = hn::MulAdd(incoming(row, k), standard(row)(k), sum);
    return hn::Add(sum, hn::LoadU(d, of_gain + k));
  });
  write_row(d, of_bias, length, false, [&](int64_t k) HWY_ATTR {
    auto sum = hn::Zero(d);
    for (int64_t row = 0; row < rows; ++row) sum = hn::Add(incoming(row, k), sum);
    return hn::Add(sum, hn::LoadU(d, of_bias + k));
  });
  for (int64_t row = 0; job.of_x != nullptr && row < rows; ++row) {
    const auto y = standard(row);
    const auto of_y = [&](int64_t k) HWY_ATTR { return hn::Mul(incoming(row, k), hn::LoadU(d, job.gain + k)); };
    const auto mean_of = [&](const auto& term)
                             HWY_ATTR { return hn::Set(d, static_cast<float>(sum_over(d, length, term) * share)); };
    const auto level = job.centres ? mean_of(of_y) : hn::Zero(d);
    const auto slope = mean_of([&](int64_t k) HWY_ATTR { return hn::Mul(of_y(k), y(k)); });
    const auto scale = hn::Set(d, scales[row]);
    write_row(d, job.of_x + ((first + row) * length), length, false,
              [&](int64_t k) HWY_ATTR { return hn::Mul(hn::NegMulAdd(y(k), slope, hn::Sub(of_y(k), level)), scale); });
  }
}

/// `sums` gets the two parameters' gradients for these rows, one after the other.
void go_back_through_block(const Job& job, int64_t begin, int64_t end, float* sums) {
  constexpr int64_t kElementsInGroup = 2048;
  const hn::ScalableTag<float> d;
  const int64_t group = std::clamp<int64_t>(kElementsInGroup / job.length, 1, kMostRowsInGroup);
  std::fill_n(sums, 2 * job.length, 0.0F);
  for (int64_t first = begin; first < end; first += group) {
    const int64_t rows = std::min(group, end - first);
    if (job.length >= lanes_of(d)) {
      go_back(d, job, first, rows, sums, sums + job.length);
    } else {
      go_back(hn::CappedTag<float, 1>(), job, first, rows, sums, sums + job.length);
    }
  }
}

/// Does nothing without `out`.
void add_blocks(const float* sums, int64_t blocks, int64_t length, float* out) {
  constexpr int64_t kWidth = 256;
  const int64_t strips = out != nullptr ? ceil_div(length, kWidth) : 0;
  parallel_for(strips, grain_for(blocks * kWidth), [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t first = begin * kWidth; first < end * kWidth; first += kWidth) {
      const int64_t width = std::min(kWidth, length - first);
      std::array<double, kWidth> totals = {};
      for (int64_t block = 0; block < blocks; ++block) {
        for (int64_t k = 0; k < width; ++k) totals[k] += sums[(2 * block * length) + first + k];
      }
      for (int64_t k = 0; k < width; ++k) out[first + k] = static_cast<float>(totals[k]);
    }
  });
}

void norm_backward(const KernelCall& call, bool centres) {
  const Dense x(call.inputs[0], kFloat32);
  const Dense gain(call.inputs[1], kFloat32);
  const Dense incoming(call.inputs.back(), kFloat32);
  const int64_t length = x.view().shape().back();
  const int64_t rows = x.view().size() / length;
  const Job job{x.as<float>(),
                gain.as<float>(),
                incoming.as<float>(),
                gradient_of(call, 0),
                length,
                static_cast<float>(call.arg("epsilon").as_float()),
                centres};
  // Each block of rows has sums of its own, so the bits don't depend on which thread takes it.
  const int64_t block_rows = kMostRowsInGroup * std::clamp<int64_t>(rows / (32 * kMostRowsInGroup), 1, 16);
  const int64_t blocks = ceil_div(rows, block_rows);
  const Scratch sums = Scratch::of<float>(2 * blocks * length);
  parallel_for(blocks, grain_for(8 * block_rows * (length + 32)), [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      go_back_through_block(job, block * block_rows, std::min(rows, (block + 1) * block_rows),
                            sums.as<float>() + (2 * block * length));
    }
  });
  add_blocks(sums.as<float>(), blocks, length, gradient_of(call, 1));
  if (centres) add_blocks(sums.as<float>() + length, blocks, length, gradient_of(call, 2));
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(norm_backward);

bool is_along_last_axis(ArraySpan arrays, const Args& args) {
  const auto is_float32 = [](const NDArray& array) { return !array.defined() || array.dtype() == kFloat32; };
  return has_plain_gradient(arrays) && std::ranges::all_of(arrays, is_float32) && arrays[1].defined() &&
         norms_last_axis(arrays[0], args);
}

bool has_channels_last(ArraySpan arrays, const Args& args) {
  return is_along_last_axis(arrays, args) && is_layer_norm_of_rows(arrays[0], args);
}

template <bool kCentres>
void norm_vjp(const KernelCall& call) {
  NDOPS_DISPATCH(norm_backward)(call, kCentres);
}

// They take strides so that the forward result, which they don't read, isn't copied.
NDOPS_CPU_KERNEL(layer_norm_vjp, {.run = norm_vjp<true>, .strided_inputs = true, .accepts = has_channels_last});
NDOPS_CPU_KERNEL(rms_norm_vjp, {.run = norm_vjp<false>, .strided_inputs = true, .accepts = is_along_last_axis});

}  // namespace
}  // namespace ndops::cpu
#endif
