#include "cuda/cudnn_convolution.h"

#include <algorithm>
#include <bit>

#include "cuda/capture.h"
#include "cuda/cudnn_support.h"
#include "ops/lru_cache.h"

namespace ndops::cuda::cudnn {
namespace {

constexpr std::size_t kLargestWorkspace = std::size_t{1} << 30U;
constexpr std::size_t kCachedPlans = 1024;

// FFT and Winograd algorithms mix neighbouring windows, which spreads a NaN or a large value's rounding error to
// outputs that it doesn't feed.
bool is_direct(cudnnConvolutionFwdAlgo_t algorithm) { return algorithm <= CUDNN_CONVOLUTION_FWD_ALGO_DIRECT; }
bool is_direct(cudnnConvolutionBwdDataAlgo_t algorithm) { return algorithm <= CUDNN_CONVOLUTION_BWD_DATA_ALGO_1; }
bool is_direct(cudnnConvolutionBwdFilterAlgo_t algorithm) {
  return algorithm <= CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 || algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3;
}

class Plan {
 public:
  Plan(cudnnHandle_t handle, const Convolution& c, bool tf32)
      : mode_(c.mode),
        dtype_(c.dtype),
        x_(tensor(c.dtype, c.geometry.images, c.geometry.channels, spatial(c.geometry, c.geometry.input))),
        y_(tensor(c.dtype, c.geometry.images, c.outputs, spatial(c.geometry, c.geometry.output))),
        w_(make(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor)),
        operation_(make(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor)) {
    if (!describe(c, tf32)) return;
    if (mode_ == ConvMode::kForward) {
      choose<cudnnConvolutionFwdAlgoPerf_t>(handle, cudnnGetConvolutionForwardAlgorithm_v7,
                                            cudnnGetConvolutionForwardWorkspaceSize, x_.get(), w_.get(), y_.get());
    } else if (mode_ == ConvMode::kInputGradient) {
      choose<cudnnConvolutionBwdDataAlgoPerf_t>(handle, cudnnGetConvolutionBackwardDataAlgorithm_v7,
                                                cudnnGetConvolutionBackwardDataWorkspaceSize, w_.get(), y_.get(),
                                                x_.get());
    } else {
      choose<cudnnConvolutionBwdFilterAlgoPerf_t>(handle, cudnnGetConvolutionBackwardFilterAlgorithm_v7,
                                                  cudnnGetConvolutionBackwardFilterWorkspaceSize, x_.get(), y_.get(),
                                                  w_.get());
    }
  }

  /// An algorithm that cuDNN ranked may still refuse to run, and then the next one gets its turn.
  bool run(cudnnHandle_t handle, void* x, void* w, void* y, Device device) {
    for (; !choices_.empty(); choices_.erase_at(0)) {
      const Scratch workspace(choices_[0].workspace_bytes, device);
      if (is_supported(queue(handle, choices_[0], workspace.as<void>(), x, w, y))) return true;
      // The capture may be the only reason, and then the algorithm is still the best one outside it.
      Capture::forbid(device.index, "change its algorithm");
    }
    return false;
  }

 private:
  struct Choice {
    int algorithm;
    std::size_t workspace_bytes;
  };

  bool describe(const Convolution& c, bool tf32) {
    const Geometry& g = c.geometry;
    Ints filter{static_cast<int>(c.outputs), static_cast<int>(g.channels / c.groups)};
    filter.append(spatial(g, g.window));
    const int rank = static_cast<int>(filter.size());
    // cuDNN's default lets float32 use TF32; only FMA math rules that out.
    const cudnnMathType_t plain = c.dtype == kFloat32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH;
    return is_supported(
               cudnnSetFilterNdDescriptor(w_.get(), type_of(c.dtype), CUDNN_TENSOR_NHWC, rank, filter.data())) &&
           is_supported(cudnnSetConvolutionNdDescriptor(operation_.get(), rank - 2, spatial(g, g.pad).data(),
                                                        spatial(g, g.stride).data(), spatial(g, g.dilation).data(),
                                                        CUDNN_CROSS_CORRELATION,
                                                        c.dtype == kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT)) &&
           is_supported(cudnnSetConvolutionGroupCount(operation_.get(), static_cast<int>(c.groups))) &&
           is_supported(
               cudnnSetConvolutionMathType(operation_.get(), tf32 || is_half(c.dtype) ? CUDNN_TENSOR_OP_MATH : plain));
  }

  /// Keeps the algorithms that work with the math type set, in the order of cuDNN's heuristics, except that
  /// those whose result varies from run to run come last.
  template <class Result, class Rank, class Measure, class First, class Second, class Third>
  void choose(cudnnHandle_t handle, Rank rank, Measure measure, First first, Second second, Third third) {
    std::array<Result, 16> ranked{};
    int count = 0;
    if (!is_supported(rank(handle, first, second, operation_.get(), third, static_cast<int>(ranked.size()), &count,
                           ranked.data()))) {
      return;
    }
    std::stable_partition(ranked.begin(), ranked.begin() + count,
                          [](const Result& result) { return result.determinism == CUDNN_DETERMINISTIC; });
    for (const Result& result : std::span(ranked).first(count)) {
      std::size_t bytes = 0;
      if (result.status != CUDNN_STATUS_SUCCESS || !is_direct(result.algo) ||
          !is_supported(measure(handle, first, second, operation_.get(), third, result.algo, &bytes))) {
        continue;
      }
      if (bytes <= kLargestWorkspace) choices_.push_back({result.algo, bytes});
    }
  }

  cudnnStatus_t queue(cudnnHandle_t handle, Choice choice, void* workspace, void* x, void* w, void* y) const {
    const Factor one(1, dtype_);
    const Factor zero(0, dtype_);
    if (mode_ == ConvMode::kForward) {
      return cudnnConvolutionForward(handle, one, x_.get(), x, w_.get(), w, operation_.get(),
                                     static_cast<cudnnConvolutionFwdAlgo_t>(choice.algorithm), workspace,
                                     choice.workspace_bytes, zero, y_.get(), y);
    }
    if (mode_ == ConvMode::kInputGradient) {
      return cudnnConvolutionBackwardData(handle, one, w_.get(), w, y_.get(), y, operation_.get(),
                                          static_cast<cudnnConvolutionBwdDataAlgo_t>(choice.algorithm), workspace,
                                          choice.workspace_bytes, zero, x_.get(), x);
    }
    return cudnnConvolutionBackwardFilter(handle, one, x_.get(), x, y_.get(), y, operation_.get(),
                                          static_cast<cudnnConvolutionBwdFilterAlgo_t>(choice.algorithm), workspace,
                                          choice.workspace_bytes, zero, w_.get(), w);
  }

  ConvMode mode_;
  DataType dtype_;
  Owned<cudnnTensorDescriptor_t> x_;
  Owned<cudnnTensorDescriptor_t> y_;
  Owned<cudnnFilterDescriptor_t> w_;
  Owned<cudnnConvolutionDescriptor_t> operation_;
  SmallVector<Choice, 4> choices_;
};

/// Guarded by the device's Handle.
LruCache<Plan>& plans_of(Device device) {
  static auto* const caches = [&] {
    auto* const all = new std::vector<LruCache<Plan>>;
    for (int k = 0; k < backend_of(device).device_count(); ++k) all->emplace_back(kCachedPlans);
    return all;
  }();
  return (*caches)[device.index];
}

}  // namespace

bool convolve(const Convolution& convolution, void* x, void* w, void* y, Device device) {
  const bool tf32 = convolution.dtype == kFloat32 && allows_tf32();
  CallKey key;
  key.add(IntSpan{static_cast<int64_t>(convolution.mode), static_cast<int64_t>(convolution.dtype), convolution.groups,
                  convolution.outputs, tf32 ? 1 : 0});
  key.add(std::bit_cast<std::array<int64_t, sizeof(Geometry) / sizeof(int64_t)>>(convolution.geometry));
  const Handle handle(device);
  std::shared_ptr<Plan> plan = plans_of(device).find(key);
  if (!plan) plans_of(device).insert(key, plan = std::make_shared<Plan>(handle, convolution, tf32));
  return plan->run(handle, x, w, y, device);
}

}  // namespace ndops::cuda::cudnn
