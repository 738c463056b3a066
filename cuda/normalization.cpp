// Fused kernels for softmax, layer norm and batch norm.

#include "cuda/backend.h"
#include "cuda/cudnn_support.h"
#include "cuda/families.h"
#include "cuda/map.h"
#include "ops/compute_type.h"
#include "ops/dense.h"
#include "ops/last_axis.h"

namespace ndops::cuda {
namespace {

/// A thread's float32 sum over a longer row would drift, and so few rows wouldn't fill the card.
constexpr int64_t kLongestRow = int64_t{1} << 18;

bool suits_rows(const NDArray& x, int64_t axis) {
  return x.rank() > 0 && normalize_axis(axis, x.rank()) == x.rank() - 1 && x.extent(-1) <= kLongestRow;
}

RowsJob rows_of(const KernelCall& call) {
  const ArrayView& x = call.inputs[0];
  const int64_t length = x.shape().back();
  return {x.dtype(),         x.data, call.outputs[0].data,
          x.size() / length, length, group_size_for(length, size_of(x.dtype()))};
}

void add_softmax(const char* name, bool logarithm) {
  add_kernel(name,
             {.run = [logarithm](const KernelCall& call) { softmax(queue_of(call.device), rows_of(call), logarithm); },
              .takes_halves = true,
              .in_place_inputs = 1,
              .accepts = [](ArraySpan inputs, const Args& args) { return suits_rows(inputs[0], args[0].as_int()); }});
}

bool have_one_type(ArraySpan inputs) {
  return std::all_of(inputs.begin(), inputs.end(),
                     [&](const NDArray& x) { return !x.defined() || x.dtype() == inputs[0].dtype(); });
}

bool accepts_layer_norm(ArraySpan inputs, const Args& args) {
  return have_one_type(inputs) && is_layer_norm_of_rows(inputs[0], args) && suits_rows(inputs[0], -1);
}

void layer_norm_kernel(const KernelCall& call) {
  layer_norm(queue_of(call.device), rows_of(call), call.inputs[1].data, call.inputs[2].data,
             call.arg("epsilon").as_float());
}

int channel_axis(int rank, const Args& args) {
  const IntSpan axes = args[2].as_ints();
  return normalize_axis(axes.empty() ? -1 : axes[0], rank);
}

bool accepts_batchnorm(ArraySpan inputs, const Args& args) {
  constexpr int64_t kMostImages = 65535;  // cuDNN gives each its own row of the launch grid
  const NDArray& x = inputs[0];
  const int axis = channel_axis(x.rank(), args);
  return have_one_type(inputs) && x.dtype() != kBFloat16 && args[2].as_ints().size() <= 1 && cudnn::fits({x.size()}) &&
         args[3].as_float() >= CUDNN_BN_MIN_EPSILON &&
         (axis == x.rank() - 1 || element_count(x.shape().first(axis)) <= kMostImages);
}

/// Batch norm of x[outer, channels, inner]. The parameters are contiguous, and of x's compute type.
struct BatchNorm {
  bool try_cudnn(const ArrayView& x, const ArrayView& out, Device device) const {
    if (!cudnn::is_aligned(x.data) || !cudnn::is_aligned(out.data)) return false;
    if (!std::ranges::all_of(std::array{mean, variance, gamma, beta}, cudnn::is_aligned)) return false;
    const DataType dtype = compute_type(x.dtype());
    const bool channels_last = inner == 1;
    const auto layout = cudnn::tensor(x.dtype(), channels_last ? 1 : outer, channels,
                                      {static_cast<int>(channels_last ? outer : inner), 1}, channels_last);
    const auto parameter_layout = cudnn::tensor(dtype, 1, channels, {1, 1}, false);
    return cudnn::is_supported(cudnnBatchNormalizationForwardInference(
        cudnn::Handle(device), CUDNN_BATCHNORM_SPATIAL, cudnn::Factor(1, dtype), cudnn::Factor(0, dtype), layout.get(),
        x.data, layout.get(), out.data, parameter_layout.get(), gamma, beta, mean, variance, epsilon));
  }

  void run_in_steps(const ArrayView& x, const ArrayView& out, Device device) const {
    const DataType dtype = compute_type(x.dtype());
    const ShapeInfo whole(x.dtype(), {outer, channels, inner});
    const ShapeInfo column(dtype, {channels, 1});
    const auto combine = [&](Functor functor, const ArrayView& to, const ArrayView& a, void* parameter) {
      map(functor, to, std::array{a, ArrayView{parameter, &column}}, device);
    };
    const Dense scale(dtype, column.shape(), device);
    fill(queue_of(device), scale.view().data, dtype, channels, epsilon);
    combine(Functor::kAdd, scale.view(), scale.view(), variance);
    map(Functor::kSqrt, scale.view(), std::array{scale.view()}, device);
    combine(Functor::kDivide, scale.view(), {gamma, &column}, scale.view().data);
    const Dense y({out.data, &whole}, dtype, device, Dense::Start::kUninitialised);
    combine(Functor::kSubtract, y.view(), {x.data, &whole}, mean);
    combine(Functor::kMultiply, y.view(), y.view(), scale.view().data);
    combine(Functor::kAdd, y.view(), y.view(), beta);
    y.copy_back();
  }

  int64_t outer;
  int64_t channels;
  int64_t inner;
  void* mean;
  void* variance;
  void* gamma;
  void* beta;
  double epsilon;
};

void batchnorm_kernel(const KernelCall& call) {
  const ArrayView& x = call.inputs[0];
  const int axis = channel_axis(x.rank(), call.args);
  const int64_t channels = x.shape()[axis];
  const int64_t outer = element_count(x.shape().first(axis));

  // cuDNN wants all four parameters, and in float32 for halves.
  const DataType dtype = compute_type(x.dtype());
  std::array<std::optional<Dense>, 4> parameters;
  const auto parameter = [&](int k, bool applies, double neutral) {
    const ArrayView& given = call.inputs[k + 1];
    if (applies && given.defined()) return parameters[k].emplace(given, dtype, call.device).view().data;
    void* const data = parameters[k].emplace(dtype, IntSpan{channels}, call.device).view().data;
    fill(queue_of(call.device), data, dtype, channels, neutral);
    return data;
  };
  const BatchNorm norm{outer,
                       channels,
                       x.size() / (outer * channels),
                       parameter(0, true, 0),
                       parameter(1, true, 1),
                       parameter(2, call.arg("applies_gamma").as_bool(), 1),
                       parameter(3, call.arg("applies_beta").as_bool(), 0),
                       call.arg("epsilon").as_float()};
  if (!norm.try_cudnn(x, call.outputs[0], call.device)) norm.run_in_steps(x, call.outputs[0], call.device);
}

}  // namespace

void add_normalization_kernels() {
  add_softmax("softmax", false);
  add_softmax("log_softmax", true);
  add_kernel("layer_norm", {.run = layer_norm_kernel, .takes_halves = true, .accepts = accepts_layer_norm});
  add_kernel("batchnorm", {.run = batchnorm_kernel, .takes_halves = true, .accepts = accepts_batchnorm});
}

}  // namespace ndops::cuda
